//! sed, whose scripts can write files and run commands.

use super::analysis::Analysis;
use super::invocation::Invocation;
use crate::shell::syntax::scan::closing;
use crate::shell::syntax::word::Word;

pub fn judge(analysis: &mut Analysis, call: &Invocation) {
    let mut scripts: Vec<&Word> = call.arguments.values("-e --expression").collect();
    if scripts.is_empty() {
        // GNU's `-l` takes a value and BSD's takes none, so either operand may be the script.
        let candidates = if call.arguments.has("-l") { 2 } else { 1 };
        scripts.extend(call.arguments.operands.iter().take(candidates));
    }
    for script in scripts {
        let mut outputs = Vec::new();
        let is_understood = script
            .known()
            .is_some_and(|text| read_script(&text, &mut outputs));
        if !is_understood {
            analysis.may_change(call, "has a script that may write or run something");
        }
        for file in &outputs {
            analysis.overwrite(call.program, file, call.env);
        }
    }
}

/// Whether the script surely writes no other file, and runs nothing.
pub fn only_edits(script: &Word) -> bool {
    let mut outputs = Vec::new();
    let is_understood = script
        .known()
        .is_some_and(|text| read_script(&text, &mut outputs));
    is_understood && outputs.is_empty()
}

/// Collects the files that the script writes, and returns whether all of it was understood.
fn read_script(script: &str, outputs: &mut Vec<Word>) -> bool {
    let is_address_or_separator =
        |letter: char| letter.is_ascii_digit() || " \t\n;,$~+!{}".contains(letter);
    let mut rest = script;
    loop {
        let mut characters = rest.trim_start_matches(is_address_or_separator).chars();
        let Some(command) = characters.next() else {
            return true;
        };
        match after_command(command, characters.as_str(), outputs) {
            Some(after) => rest = after,
            None => return false,
        }
    }
}

/// The script after one command or pattern. `None` if it is not understood, or runs a program.
fn after_command<'a>(command: char, rest: &'a str, outputs: &mut Vec<Word>) -> Option<&'a str> {
    let after = match command {
        '/' => after_pattern(rest, '/')?.trim_start_matches(['I', 'M']),
        '\\' => {
            let delimiter = rest.chars().next()?;
            after_pattern(rest.get(1..)?, delimiter)?.trim_start_matches(['I', 'M'])
        }
        's' | 'y' => after_substitution(rest)?,
        'w' | 'W' => {
            let (file, after) = split_line(rest);
            outputs.push(Word::literal(file.trim_start()));
            after
        }
        'a' | 'i' | 'c' | 'r' | 'R' | '#' => split_line(rest).1,
        ':' | 'b' | 't' | 'T' => {
            let label = rest.trim_start_matches([' ', '\t']);
            label.trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '_')
        }
        _ if "pPdDnNgGhHxlqQzF=".contains(command) => rest,
        _ => return None,
    };
    Some(after)
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// What follows `/old/new/` and its harmless flags. A `w` or `e` flag is then read as a command.
fn after_substitution(text: &str) -> Option<&str> {
    let delimiter = text.chars().next().filter(char::is_ascii)?;
    let replacement = after_pattern(&text[1..], delimiter)?;
    let flags = replacement.get(closing(replacement, delimiter) + 1..)?;
    Some(flags.trim_start_matches(|flag: char| flag.is_ascii_digit() || "gpiImM".contains(flag)))
}

/// What follows a regular expression. A delimiter inside brackets does not end it.
fn after_pattern(text: &str, delimiter: char) -> Option<&str> {
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            found if found == delimiter => return Some(characters.as_str()),
            '\\' => _ = characters.next()?,
            '[' => characters = after_brackets(characters.as_str())?.chars(),
            _ => {}
        }
    }
}

/// What follows the `]` that closes a set such as `[^]a[:digit:]]`, given the text after its `[`.
fn after_brackets(text: &str) -> Option<&str> {
    let mut inside = text.strip_prefix('^').unwrap_or(text);
    inside = inside.strip_prefix(']').unwrap_or(inside);
    loop {
        let end = inside.find(']')?;
        match inside[..end].find("[:") {
            Some(class) => inside = inside[class..].split_once(":]")?.1,
            None => return Some(&inside[end + 1..]),
        }
    }
}
