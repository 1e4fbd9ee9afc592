//! awk, whose programs can write files and run commands.

use super::analysis::Analysis;
use super::invocation::Invocation;
use crate::shell::syntax::dialect::Dialect;
use crate::shell::syntax::scan::closing;
use crate::shell::syntax::word::{Word, is_marker};

/// Each `print` costs a scan of the rest of the program, so their number is limited.
const MAX_PRINTS: usize = 1000;

pub fn judge(analysis: &mut Analysis, call: &Invocation) {
    let Some((program, inputs)) = call.arguments.operands.split_first() else {
        return;
    };
    let program = program.text();
    let is_option = |text: String| text.len() > 1 && text.starts_with('-');
    if may_run_something(&program) || inputs.iter().map(Word::text).any(is_option) {
        analysis.may_change(call, "has a script that may run something");
    }
    judge_system_calls(analysis, call, &program);
    for (at, _) in program.match_indices("print").take(MAX_PRINTS) {
        match output_of_print(&program[at..]) {
            PrintOutput::Standard => {}
            PrintOutput::Overwrites(file) => analysis.overwrite(call.program, &file, call.env),
            PrintOutput::Other => analysis.may_change(call, "writes to a file or command"),
        }
    }
    if program.matches("print").count() > MAX_PRINTS {
        analysis.may_change(call, "has a script too long to check");
    }
}

fn may_run_something(program: &str) -> bool {
    let reads_command = program.contains("getline") && program.contains('|');
    let directives = ["@load", "@include", "@namespace"];
    let loads_code = directives.iter().any(|word| program.contains(word));
    // In gawk, `@name()` calls the function whose name a variable holds.
    let calls_indirectly =
        program.contains('@') && program.contains('(') && !program.contains("\"@\"");
    program.contains(is_marker)
        || program.contains("system")
        || reads_command
        || loads_code
        || calls_indirectly
}

/// Classifies the command of each `system("...")`.
fn judge_system_calls(analysis: &mut Analysis, call: &Invocation, program: &str) {
    for (at, opener) in program.match_indices("system(\"") {
        let text = &program[at + opener.len()..];
        let (command, after) = text.split_at(closing(text, '"'));
        // If more is joined to the string, an unset variable stands for it.
        let more = if after.starts_with("\")") {
            ""
        } else {
            "$rest"
        };
        analysis.script(&format!("{command}{more}"), Dialect::Bash, call.env);
    }
}

enum PrintOutput {
    Standard,
    Overwrites(Word),
    /// It appends or pipes, or the statement cannot be read well enough to tell.
    Other,
}

/// Where the print statement at the start of `text` sends its output.
fn output_of_print(text: &str) -> PrintOutput {
    let mut at = 0;
    let mut depth = 0;
    // A slash may open a regular expression, in which brackets and separators mean nothing.
    let mut has_slash = false;
    while let Some(rest) = text.get(at..)
        && let Some(character) = rest.chars().next()
    {
        match character {
            '"' => at += closing(&rest[1..], '"') + 1,
            '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            '|' if rest.starts_with("||") => at += 1,
            '>' if depth <= 0 && !rest.starts_with(">>") => {
                return PrintOutput::Overwrites(file_named_by(&rest[1..]));
            }
            '>' | '|' if depth <= 0 || has_slash => return PrintOutput::Other,
            '/' => has_slash = true,
            '#' => return output_anywhere_in(rest),
            ';' | '}' | '\n' if has_slash => return output_anywhere_in(rest),
            ';' | '}' => break,
            '\n' if depth <= 0 && !continues_on_next_line(&text[..at]) => break,
            _ => {}
        }
        at += character.len_utf8();
    }
    PrintOutput::Standard
}

/// For a statement whose end cannot be found: any later `>` or `|` may be its redirect.
fn output_anywhere_in(rest: &str) -> PrintOutput {
    if rest.contains(['>', '|']) {
        PrintOutput::Other
    } else {
        PrintOutput::Standard
    }
}

fn continues_on_next_line(line: &str) -> bool {
    line.trim_end().ends_with([',', '\\', '&', '|', '?', ':'])
}

/// The file that the text after a `>` names. It is known only if it is one string literal.
fn file_named_by(text: &str) -> Word {
    let Some(quoted) = text.trim_start().strip_prefix('"') else {
        return Word::unknown();
    };
    let end = closing(quoted, '"');
    let after = quoted.get(end + 1..).unwrap_or_default().trim_start();
    if after.is_empty() || after.starts_with([';', '}']) {
        Word::literal(&quoted[..end])
    } else {
        Word::unknown()
    }
}
