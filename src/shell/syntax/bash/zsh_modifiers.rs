//! What zsh reads after a variable's name, as in `$file:h`. To bash it is plain text.

use crate::shell::syntax::env::{Env, path_value};
use crate::shell::syntax::glob::{self, FinalLink};
use crate::shell::syntax::word::{Value, Word, is_marker};

const MODIFIERS: &str = "htreluaAPcqQs&";

/// The value after the modifiers that start `rest`, and their length. `None` if there are none, or
/// if the value is unknown with or without them.
pub fn apply(value: &Value, rest: &str, env: &Env) -> Option<(Value, usize)> {
    if matches!(value, Value::Text(text) if text.contains(is_marker)) {
        return None;
    }
    if rest.starts_with('[') {
        return Some((Value::unknown_output(), 0));
    }
    let mut modified = None;
    let mut length = 0;
    while let Some(letter) = modifier_at(&rest[length..]) {
        modified = Some(match modified.as_ref().unwrap_or(value) {
            Value::Text(text) if !text.contains(is_marker) => modify(text, letter, env),
            _ => Value::unknown_output(),
        });
        length += ":h".len();
    }
    Some((modified?, length))
}

fn modifier_at(text: &str) -> Option<char> {
    let after = text.strip_prefix(':')?;
    let letter = after.chars().next()?;
    (MODIFIERS.contains(letter) || after.starts_with("gs")).then_some(letter)
}

fn modify(text: &str, letter: char, env: &Env) -> Value {
    let trimmed = text.trim_end_matches('/');
    let extension = text.rsplit_once('.').filter(|(_, end)| !end.contains('/'));
    let result = match letter {
        'h' => head(text),
        't' => trimmed.rsplit_once('/').map_or(trimmed, |(_, name)| name),
        'r' => extension.map_or(text, |(stem, _)| stem),
        'e' => extension.map_or("", |(_, end)| end),
        'l' => &text.to_lowercase(),
        'u' => &text.to_uppercase(),
        'P' => {
            let path = glob::locate(&Word::literal(text), env.cwd.as_deref(), FinalLink::Follow);
            return path.map_or_else(Value::unknown_output, |path| path_value(&path));
        }
        _ => return Value::unknown_output(),
    };
    Value::Text(result.into())
}

fn head(path: &str) -> &str {
    let folder = match path.trim_end_matches('/').rsplit_once('/') {
        Some((folder, _)) => folder.trim_end_matches('/'),
        None => "",
    };
    match folder {
        "" if path.starts_with('/') => "/",
        "" => ".",
        _ => folder,
    }
}
