//! Passes the usual read-only command without the parser. It runs outside the hook's deadline, so
//! it must not look at the paths that a command names: one on a dead mount would hang the hook.

use super::risk::Class;
use super::rules::lookup;
use super::syntax::bash::subscript;
use super::syntax::env::Env;
use super::syntax::listener::SimpleCommand;
use super::syntax::word::{Value, Word};
use super::wiring;

const MAX_BYTES: usize = 400;
const SILENCERS: &[&str] = &["2>/dev/null", ">/dev/null", "2>&1"];

/// For bash. `false` only means that [`assess`](super::assess()) has to decide.
pub fn is_plainly_read_only(command: &str) -> bool {
    if !is_short_and_plain(command) {
        return false;
    }
    let Some(line) = mask_quotes(command) else {
        return false;
    };
    line.split("&&")
        .flat_map(|part| part.split(['|', ';']))
        .all(is_read_only_call)
}

fn is_short_and_plain(command: &str) -> bool {
    let is_plain = |byte: u8| matches!(byte, b' '..=b'~') && byte != b'`';
    command.len() <= MAX_BYTES
        && command.bytes().all(is_plain)
        && !subscript::may_run_command(&command.replace(['\'', '"'], ""))
}

/// Puts a `*` for each quoted text. Like a wildcard, it stands for an argument of any content.
/// `None` if a quote is not closed, or if the shell would expand something in it.
fn mask_quotes(command: &str) -> Option<String> {
    let mut masked = String::new();
    let mut rest = command;
    while let Some(at) = rest.find(['\'', '"']) {
        let quote = &rest[at..=at];
        let (quoted, after) = rest[at + 1..].split_once(quote)?;
        if quote == "\"" && (quoted.contains('$') || quoted.ends_with('\\')) {
            return None;
        }
        masked.push_str(&rest[..at]);
        masked.push('*');
        rest = after;
    }
    Some(masked + rest)
}

fn is_read_only_call(part: &str) -> bool {
    let mut words = part.split_whitespace();
    let Some(name) = words.next().filter(|name| is_made_of(name, "_-")) else {
        return false;
    };
    let arguments = without_silencers(words.collect());
    // The other calls are judged with no current folder, so where `cd` goes does not matter.
    let is_cd =
        name == "cd" && matches!(arguments[..], [folder] if !folder.starts_with(['-', '*']));
    if is_cd || lookup::is_always_harmless(name) {
        return arguments.iter().all(|word| is_made_of(word, "_-./:,=+*?"));
    }
    // With no current folder and no absolute path, the rules have nothing to look up on disk.
    let needs_no_disk = |word: &&str| is_made_of(word, "_-./:,=+") && is_relative(word);
    arguments.iter().all(needs_no_disk) && is_read_only_by_rule(name, &arguments)
}

/// Drops the redirects at the end that only hide output.
fn without_silencers(mut arguments: Vec<&str>) -> Vec<&str> {
    // The parser distrusts a lone `-` before a redirect, and the shortcut must never pass more.
    if arguments.contains(&"-") {
        return arguments;
    }
    while arguments
        .last()
        .is_some_and(|last| SILENCERS.contains(last))
    {
        arguments.pop();
    }
    arguments
}

/// Whether the word holds only letters, digits and the given signs.
fn is_made_of(word: &str, signs: &str) -> bool {
    word.chars()
        .all(|character| character.is_ascii_alphanumeric() || signs.contains(character))
}

fn is_relative(word: &str) -> bool {
    match word.split_once('/') {
        Some((first, _)) => !first.is_empty() && is_made_of(first, "_."),
        None => true,
    }
}

fn is_read_only_by_rule(name: &str, arguments: &[&str]) -> bool {
    let mut words = vec![Word::literal(name)];
    words.extend(arguments.iter().copied().map(Word::literal));
    // Otherwise a bare `cd` would find these in the environment and look at the disk.
    let mut env = Env::default();
    env.set("HOME", Value::unknown());
    env.set("OLDPWD", Value::unknown());
    let mut analysis = wiring::new_analysis();
    analysis.command(&SimpleCommand {
        words: &words,
        env: &env,
        stdin: None,
    });
    analysis.risk.class == Class::ReadOnly
}
