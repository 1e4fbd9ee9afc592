//! Small conversions between values and the text that people read or type.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::error::usage;

pub const MB: u64 = 1024 * 1024;

/// Text that is safe on one terminal line: control characters and stray bytes become escapes.
pub fn printable(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::new();
    for chunk in bytes.as_ref().utf8_chunks() {
        for character in chunk.valid().chars() {
            let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if character.is_control() || reorders {
                text.extend(character.escape_default());
            } else {
                text.push(character);
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

/// Like [`printable`], for text whose line breaks and tabs are meant.
pub fn printable_lines(bytes: impl AsRef<[u8]>) -> String {
    let line = |line: &[u8]| {
        line.split_str("\t")
            .map(printable)
            .collect::<Vec<_>>()
            .join("\t")
    };
    bytes
        .as_ref()
        .split_str("\n")
        .map(line)
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn show_path(path: &Path) -> String {
    printable(path.as_os_str().as_encoded_bytes())
}

/// A path as one line of UTF-8: itself where that is unambiguous, otherwise quoted as git does.
pub fn quote(path: &[u8]) -> String {
    match path.to_str() {
        Ok(text) if !text.starts_with('"') && !text.bytes().any(|byte| byte.is_ascii_control()) => {
            text.into()
        }
        _ => gix::quote::ansi_c::quote(path.as_bstr()).to_string(),
    }
}

/// The reverse of [`quote`].
pub fn unquote(text: &[u8]) -> Result<BString> {
    Ok(gix::quote::ansi_c::undo(text.as_bstr())?.0.into_owned())
}

pub fn quote_path(path: &Path) -> String {
    quote(&crate::platform::path_bytes(path))
}

pub fn unquote_path(text: &str) -> Result<std::path::PathBuf> {
    unquote(text.as_bytes()).map(|bytes| crate::platform::bytes_path(&bytes))
}

/// A path for JSON: itself when it is UTF-8, otherwise quoted as git does.
pub fn json_path(path: &[u8]) -> String {
    path.to_str().map_or_else(|_| quote(path), String::from)
}

pub fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

/// Decodes a file as editors save it: UTF-8, or whatever its byte order mark says.
pub fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

pub fn size(bytes: u64) -> String {
    match bytes {
        0..1024 => format!("{bytes} B"),
        1024..MB => format!("{:.1} KB", bytes as f64 / 1024.0),
        _ if bytes < 1024 * MB => format!("{:.1} MB", bytes as f64 / MB as f64),
        _ => format!("{:.1} GB", bytes as f64 / (1024 * MB) as f64),
    }
}

/// Seconds since the Unix epoch.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub fn span(seconds: u64) -> String {
    match seconds {
        0..60 => count(seconds, "second"),
        60..7200 => count(seconds / 60, "minute"),
        7200..172_800 => count(seconds / 3600, "hour"),
        _ => count(seconds / 86_400, "day"),
    }
}

pub fn ago(time: i64) -> String {
    match now().saturating_sub(time) {
        ..5 => "just now".into(),
        seconds => format!("{} ago", span(seconds as u64)),
    }
}

pub fn local_time(time: i64) -> String {
    let zoned = jiff::Timestamp::from_second(time)
        .unwrap_or_default()
        .to_zoned_datetime(jiff::tz::TimeZone::system());
    zoned.strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// RFC 3339, in UTC.
pub fn timestamp(time: i64) -> String {
    jiff::Timestamp::from_second(time)
        .unwrap_or_default()
        .to_string()
}

pub fn serialize_time<S: serde::Serializer>(time: &i64, output: S) -> Result<S::Ok, S::Error> {
    output.serialize_str(&timestamp(*time))
}

pub fn serialize_path<S: serde::Serializer>(path: &BString, output: S) -> Result<S::Ok, S::Error> {
    output.serialize_str(&json_path(path))
}

pub fn serialize_paths<S: serde::Serializer>(
    paths: &[BString],
    output: S,
) -> Result<S::Ok, S::Error> {
    output.collect_seq(paths.iter().map(|path| json_path(path)))
}

/// A path as one word of a command that the user can paste.
pub fn shell_word(path: &[u8]) -> String {
    let dot = if path.starts_with(b"-") { "./" } else { "" };
    match printable(path) {
        plain if plain.as_bytes() == path => shell_words::quote(&format!("{dot}{plain}")).into(),
        _ => {
            let byte = |byte: &u8| {
                if byte.is_ascii_alphanumeric() {
                    char::from(*byte).into()
                } else {
                    format!("\\x{byte:02x}")
                }
            };
            format!("$'{dot}{}'", path.iter().map(byte).collect::<String>())
        }
    }
}

/// Reads `90s`, `15m`, `2h`, `1h30m`, `7d` or `2 weeks`.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let days = jiff::SpanRelativeTo::days_are_24_hours();
    let span = text
        .parse::<jiff::Span>()
        .and_then(|span| span.to_duration(days));
    span.and_then(Duration::try_from).map_err(|_| {
        usage(format!(
            "'{}' is not a length of time. Write it like 90s, 15m, 2h, 7d or 2w.",
            printable(text)
        ))
    })
}

/// Expands `a{b,c}` to `ab` and `ac`, and `{1..3}` to the numbers, as a shell does. A backslash hides
/// the character after it. Past 1,024 results, the remaining braces stay as they are.
pub fn expand_braces(text: &str) -> Vec<String> {
    const LIMIT: usize = 1024;
    let (mut done, mut pending) = (Vec::new(), vec![text.to_string()]);
    while let Some(word) = pending.pop() {
        match first_braces(&word)
            .filter(|(_, choices)| done.len() + pending.len() + choices.len() <= LIMIT)
        {
            Some((range, choices)) => {
                let (before, after) = (&word[..range.start], &word[range.end..]);
                pending.extend(
                    choices
                        .iter()
                        .rev()
                        .map(|choice| format!("{before}{choice}{after}")),
                );
            }
            None => done.push(word),
        }
    }
    done
}

fn first_braces(word: &str) -> Option<(std::ops::Range<usize>, Vec<String>)> {
    // For each open brace, its position and those of its commas.
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut bytes = word.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'{' => open.push(vec![at]),
            b',' => open.last_mut().into_iter().for_each(|marks| marks.push(at)),
            b'}' => {
                let Some(mut marks) = open.pop() else {
                    continue;
                };
                marks.push(at);
                let parts = marks
                    .windows(2)
                    .map(|pair| word[pair[0] + 1..pair[1]].to_string());
                let choices = if marks.len() > 2 {
                    Some(parts.collect())
                } else {
                    sequence(&word[marks[0] + 1..at])
                };
                if let Some(choices) = choices {
                    return Some((marks[0]..at + 1, choices));
                }
            }
            _ => {}
        }
    }
    None
}

fn sequence(range: &str) -> Option<Vec<String>> {
    let (from, to) = range
        .get(..range.len().min(12))
        .filter(|head| *head == range)?
        .split_once("..")?;
    if let (Ok(first), Ok(last)) = (from.parse::<u16>(), to.parse::<u16>()) {
        let width = if from.starts_with('0') { from.len() } else { 0 };
        return Some(
            (first.min(last)..=first.max(last))
                .map(|number| format!("{number:0width$}"))
                .collect(),
        );
    }
    let (first, last) = (from.parse::<char>().ok()?, to.parse::<char>().ok()?);
    (first.is_ascii_alphabetic() && last.is_ascii_alphabetic()).then(|| {
        (first.min(last)..=first.max(last))
            .map(String::from)
            .collect()
    })
}

/// A short, stable name for arbitrary bytes, safe in a file or ref name.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    let mut hasher = gix::hash::hasher(gix::hash::Kind::Sha256);
    hasher.update(bytes.as_ref());
    hasher
        .try_finalize()
        .expect("only SHA-1 can report a collision")
        .to_hex_with_len(12)
        .to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_path_survives_quoting_as_one_line() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet = b"a \"\\\n\t\x1b\xff\xe4\xb8\xad/";
        for _ in 0..2000 {
            let path: Vec<u8> = (0..random.usize(1..8))
                .map(|_| *random.choice(alphabet).unwrap())
                .collect();
            let quoted = quote(&path);
            assert!(!quoted.contains('\n'));
            assert_eq!(unquote(quoted.as_bytes()).unwrap(), path);
            assert!(!printable(&path).contains(char::is_control));
        }
    }
}
