//! Windows shells and their commands, where another shell starts them.

use super::analysis::Analysis;
use super::invocation::Invocation;
use crate::shell::risk::Reach;
use crate::shell::syntax::cmd;
use crate::shell::syntax::dialect::Dialect;
use crate::shell::syntax::scan::is_among;
use crate::shell::syntax::word::Word;

/// The options of `powershell` that do not change what it runs.
const PLAIN_OPTIONS: &str = "-noprofile -nop -nologo -noninteractive";

/// `powershell -Command ...`
pub fn powershell(analysis: &mut Analysis, call: &Invocation) {
    let words: Vec<String> = call.words.iter().map(Word::text).collect();
    let is_plain = |word: &&String| is_among(PLAIN_OPTIONS, &word.to_lowercase());
    let is_command = |word: &String| word.len() > 1 && "-command".starts_with(&word.to_lowercase());
    let plain_count = words.iter().take_while(is_plain).count();
    let command_option = words.iter().position(is_command);
    if command_option != Some(plain_count) {
        analysis.may_change(call, "runs a script");
    }
    let start = command_option.map_or(plain_count, |at| at + 1);
    analysis.script(&words[start..].join(" "), Dialect::Powershell, call.env);
}

/// A cmdlet that was typed straight into bash.
pub fn cmdlet_in_bash(analysis: &mut Analysis, call: &Invocation) {
    analysis.may_change(call, "may change files");
    let line = format!("{} {}", call.program, join_quoted(call.words, '\''));
    analysis.script(&line, Dialect::Powershell, call.env);
}

/// `cmd /c ...`. Its commands are close enough to PowerShell's aliases to find the destructive
/// ones, but not to call any read-only.
pub fn cmd(analysis: &mut Analysis, call: &Invocation) {
    analysis.may_change(call, "runs a command");
    let starts_command = |word: &Word| is_among("/c /k /r //c //k", &word.text().to_lowercase());
    let words = match call.words.iter().position(starts_command) {
        Some(at) => &call.words[at + 1..],
        None => &[],
    };
    let line = match words {
        [whole_line] => whole_line.text(),
        _ => join_quoted(words, '"'),
    };
    analysis.script(&cmd::to_powershell(&line), Dialect::Powershell, call.env);
}

/// Joins the words into a line, with quotes around those that hold a space.
fn join_quoted(words: &[Word], quote: char) -> String {
    let mut texts: Vec<String> = words.iter().map(Word::text).collect();
    for text in &mut texts {
        if text.contains(' ') {
            *text = format!("{quote}{text}{quote}");
        }
    }
    texts.join(" ")
}

/// cmd's `del` and `rd`.
pub fn delete(analysis: &mut Analysis, call: &Invocation) {
    let mut paths = call.words.to_vec();
    paths.retain(|word| !is_delete_switch(&word.text()));
    analysis.destroy(call, &paths, Reach::Whole);
}

/// Such as `/s` or `/a:h`. In Git Bash it is written `//s`.
fn is_delete_switch(text: &str) -> bool {
    let is_one_letter = text.starts_with('/') && text.trim_start_matches('/').len() == 1;
    is_one_letter || text.to_lowercase().starts_with("/a:")
}
