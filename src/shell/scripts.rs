//! sed and awk, whose scripts can write files and run commands.

use super::apply::Use;
use super::expansion::closing;
use super::word::{Word, is_marker};
use super::{Analysis, Dialect};

pub fn sed(analysis: &mut Analysis, usage: &Use) {
    let mut scripts: Vec<&Word> = usage.arguments.values("-e --expression").collect();
    if scripts.is_empty() {
        scripts.extend(usage.arguments.operands.first());
    }
    for script in scripts {
        let mut outputs = Vec::new();
        if script.known().is_none() || read_sed(&script.text(), &mut outputs).is_none() {
            analysis.may_change(usage, "has a script that may write or run something");
        }
        outputs
            .iter()
            .for_each(|file| analysis.overwrite(usage.program, &Word::literal(file), usage.env));
    }
}

/// Collects the files that the script writes. `None` at anything that is not understood, or that runs a command.
fn read_sed(script: &str, outputs: &mut Vec<String>) -> Option<()> {
    let mut rest = script;
    let line = |rest: &mut &str| {
        let (first, after) = rest.split_once('\n').unwrap_or((rest, ""));
        *rest = after;
        first.trim_start().to_string()
    };
    loop {
        rest = rest.trim_start_matches(|letter: char| {
            letter.is_ascii_digit() || " \t\n;,$~+!{}".contains(letter)
        });
        let Some(command) = rest.chars().next() else {
            return Some(());
        };
        rest = &rest[command.len_utf8()..];
        match command {
            '/' => rest = after_pattern(rest, '/')?.trim_start_matches(['I', 'M']),
            '\\' => {
                rest = after_pattern(rest.get(1..)?, rest.chars().next()?)?
                    .trim_start_matches(['I', 'M'])
            }
            's' | 'y' => {
                let delimiter = rest.chars().next().filter(char::is_ascii)?;
                let replacement = after_pattern(&rest[1..], delimiter)?;
                rest = replacement.get(closing(replacement, delimiter) + 1..)?;
                rest = rest.trim_start_matches(|flag: char| {
                    flag.is_ascii_digit() || "gpiImM".contains(flag)
                });
            }
            'w' | 'W' => outputs.push(line(&mut rest)),
            'a' | 'i' | 'c' | 'r' | 'R' | '#' => _ = line(&mut rest),
            ':' | 'b' | 't' | 'T' => {
                rest = rest
                    .trim_start_matches([' ', '\t'])
                    .trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '_')
            }
            'p' | 'P' | 'd' | 'D' | 'n' | 'N' | 'g' | 'G' | 'h' | 'H' | 'x' | 'l' | 'q' | 'Q'
            | 'z' | 'F' | '=' => {}
            _ => return None,
        }
    }
}

/// What follows a regular expression. A delimiter inside brackets does not end it.
fn after_pattern(text: &str, delimiter: char) -> Option<&str> {
    let mut rest = text;
    loop {
        let mut characters = rest.chars();
        rest = match characters.next()? {
            found if found == delimiter => return Some(characters.as_str()),
            '\\' => characters.next().map(|_| characters.as_str())?,
            '[' => {
                let class = characters.as_str();
                let mut inside = class.strip_prefix('^').unwrap_or(class);
                inside = inside.strip_prefix(']').unwrap_or(inside);
                while let Some(named) = inside.find("[:").filter(|at| Some(*at) < inside.find(']'))
                {
                    inside = inside[named..].split_once(":]")?.1;
                }
                inside.split_once(']')?.1
            }
            _ => characters.as_str(),
        };
    }
}

pub fn awk(analysis: &mut Analysis, usage: &Use) {
    let Some(program) = usage.arguments.operands.first().map(Word::text) else {
        return;
    };
    let has_late_option = usage.arguments.operands[1..]
        .iter()
        .any(|word| word.text().len() > 1 && word.text().starts_with('-'));
    let reads_command = program.contains("getline") && program.contains('|');
    let loads_code = ["@load", "@include", "@namespace"]
        .iter()
        .any(|word| program.contains(word))
        || program.contains('@') && program.contains('(') && !program.contains("\"@\"");
    if program.contains(is_marker)
        || program.contains("system")
        || reads_command
        || loads_code
        || has_late_option
    {
        analysis.may_change(usage, "has a script that may run something");
    }
    for (at, _) in program.match_indices("system(\"") {
        let command = &program[at + 8..];
        let end = closing(command, '"');
        let more = if command
            .get(end..)
            .is_some_and(|rest| rest.starts_with("\")"))
        {
            ""
        } else {
            "$rest"
        };
        analysis.script(
            &format!("{}{more}", &command[..end]),
            Dialect::Bash,
            usage.env,
        );
    }
    for (at, _) in program.match_indices("print").take(1000) {
        match output_of_print(&program[at..]) {
            None => {}
            Some(rest) if rest.starts_with(">>") || rest.starts_with('|') => {
                analysis.may_change(usage, "writes to a file or command")
            }
            Some(rest) => {
                let name = rest[1..]
                    .trim_start()
                    .strip_prefix('"')
                    .map(|name| name.split_at(closing(name, '"')));
                let literal = name.filter(|(_, after)| {
                    after
                        .get(1..)
                        .unwrap_or_default()
                        .trim_start()
                        .chars()
                        .next()
                        .is_none_or(|next| ";}\n".contains(next))
                });
                analysis.overwrite(
                    usage.program,
                    &literal.map_or(Word::unknown(), |(name, _)| Word::literal(name)),
                    usage.env,
                );
            }
        }
    }
    if program.matches("print").count() > 1000 {
        analysis.may_change(usage, "has a script too long to check");
    }
}

/// The text from the `>` or `|` that redirects the print statement at the start of `text`.
fn output_of_print(text: &str) -> Option<&str> {
    let (mut at, mut depth, mut has_slash) = (0, 0, false);
    while let Some(character) = text.get(at..)?.chars().next() {
        let rest = &text[at..];
        match character {
            '"' => at += closing(&rest[1..], '"') + 1,
            '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            '|' if rest.starts_with("||") => at += 1,
            '>' | '|' if depth <= 0 => return Some(rest),
            '>' | '|' if has_slash => return Some("|"),
            '#' => return rest.contains(['>', '|']).then_some("|"),
            // A slash may open a regular expression, in which these end nothing.
            '/' => has_slash = true,
            ';' | '}' | '\n' if has_slash => return rest.contains(['>', '|']).then_some("|"),
            ';' | '}' => return None,
            '\n' if !text[..at]
                .trim_end()
                .ends_with([',', '\\', '&', '|', '?', ':'])
                && depth <= 0 =>
            {
                return None;
            }
            _ => {}
        }
        at += character.len_utf8();
    }
    None
}
