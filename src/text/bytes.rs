//! Paths and other bytes as text: for a terminal, a record, JSON or a shell.

use std::path::Path;

use anyhow::Result;
use bstr::{BString, ByteSlice};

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
            text.push_str(&format!("\\x{byte:02x}"));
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

/// Such as "a, b, c and 4 more".
pub fn first_names(names: &[impl AsRef<[u8]>], most: usize) -> String {
    let named: Vec<_> = names.iter().take(most).map(printable).collect();
    match names.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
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

/// The reverse of [`decode`], for a file that held `original`.
pub fn encode_like(original: &[u8], text: &str) -> Vec<u8> {
    let Some((encoding, _)) = encoding_rs::Encoding::for_bom(original) else {
        return text.into();
    };
    let marked = format!("\u{feff}{text}");
    match encoding.name() {
        "UTF-16LE" => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "UTF-16BE" => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => marked.into(),
    }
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
    let plain = printable(path);
    if plain.as_bytes() == path {
        return shell_words::quote(&format!("{dot}{plain}")).into();
    }
    let mut escaped = String::new();
    for byte in path {
        if byte.is_ascii_alphanumeric() {
            escaped.push(char::from(*byte));
        } else {
            escaped.push_str(&format!("\\x{byte:02x}"));
        }
    }
    format!("$'{dot}{escaped}'")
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
