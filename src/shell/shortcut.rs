//! Passes the usual read-only command without the parser. It runs outside the hook's deadline, so it must
//! not look at the paths that a command names: one on a dead mount would hang the hook.

use super::apply::Call;
use super::word::{Value, Word};
use super::{Analysis, Class, Env, may_run_in_subscript, rule};

const MAX_BYTES: usize = 400;
const SILENCERS: &[&str] = &["2>/dev/null", ">/dev/null", "2>&1"];

/// For bash. `false` only means that [`super::assess`] has to decide.
pub fn is_plainly_read_only(command: &str) -> bool {
    let is_simple = command.len() <= MAX_BYTES
        && command
            .bytes()
            .all(|byte| matches!(byte, b' '..=b'~') && byte != b'`')
        && !may_run_in_subscript(&command.replace(['\'', '"'], ""));
    let masked = is_simple.then(|| mask_quotes(command)).flatten();
    masked.is_some_and(|line| {
        line.split("&&")
            .flat_map(|part| part.split(['|', ';']))
            .all(is_read_only_call)
    })
}

/// Puts a `*` for each quoted text: like a wildcard, it stands for an argument that we do not look into.
fn mask_quotes(command: &str) -> Option<String> {
    let (mut masked, mut rest) = (String::new(), command);
    while let Some(at) = rest.find(['\'', '"']) {
        let quote = &rest[at..=at];
        let (quoted, after) = rest[at + 1..].split_once(quote)?;
        if quote == "\"" && (quoted.contains('$') || quoted.ends_with('\\')) {
            return None;
        }
        masked.extend([&rest[..at], "*"]);
        rest = after;
    }
    Some(masked + rest)
}

fn is_read_only_call(part: &str) -> bool {
    let is_among = |word: &str, signs: &str| {
        word.chars()
            .all(|character| character.is_ascii_alphanumeric() || signs.contains(character))
    };
    let mut words = part.split_whitespace();
    let Some(name) = words.next().filter(|name| is_among(name, "_-")) else {
        return false;
    };
    let mut arguments: Vec<&str> = words.collect();
    // The parser distrusts a lone `-` before a redirect, and the two must never disagree.
    while !arguments.contains(&"-") && arguments.pop_if(|word| SILENCERS.contains(word)).is_some() {
    }
    // The other calls are judged with no current folder, so where `cd` goes does not matter.
    let is_cd =
        name == "cd" && matches!(arguments[..], [folder] if !folder.starts_with(['-', '*']));
    if is_cd || rule::is_always_harmless(name) {
        return arguments.iter().all(|word| is_among(word, "_-./:,=+*?"));
    }
    // With no current folder and no absolute path, the rules have nothing to look up.
    let is_relative = |word: &str| {
        word.split_once('/')
            .is_none_or(|(first, _)| !first.is_empty() && is_among(first, "_."))
    };
    if !arguments
        .iter()
        .all(|word| is_among(word, "_-./:,=+") && is_relative(word))
    {
        return false;
    }
    let words: Vec<_> = [name]
        .into_iter()
        .chain(arguments)
        .map(Word::literal)
        .collect();
    let (mut analysis, mut env) = (Analysis::new(), Env::default());
    ["HOME", "OLDPWD"]
        .iter()
        .for_each(|name| env.set(name, Value::unknown()));
    analysis.call(&Call {
        words: &words,
        env: &env,
        stdin: None,
    });
    analysis.risk.class == Class::ReadOnly
}
