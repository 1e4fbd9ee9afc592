//! Private keys, whatever their file is called.

use bstr::ByteSlice;

use super::tokens::is_placeholder;

pub const ANCHOR: &str = "PRIVATE KEY";
/// `BEGIN SSH2 ENCRYPTED ` is the longest start.
const LONGEST_START: usize = 24;
const SHORTEST_BODY: usize = 16;
/// A shorter word after a quote is more likely a name in a program that builds a key.
const SHORTEST_QUOTED_BODY: usize = 40;

/// The body of a PEM, OpenSSH or PGP key, also inside a string. The first line alone is only code that
/// deals with keys.
pub fn armoured_key(before: &[u8], after: &[u8]) -> Option<Vec<u8>> {
    let start = &before[before.len().saturating_sub(LONGEST_START)..];
    let kind = &start[start.rfind("BEGIN ")?..];
    let rest = after.strip_prefix(b" BLOCK").unwrap_or(after).trim_start();
    if kind.contains(&b'-') || !rest.starts_with(b"----") {
        return None;
    }
    let rest = rest.trim_start_with(|start| start == '-');
    let armoured = &rest[..rest.find("----").unwrap_or(rest.len())];
    let unescaped = armoured.replace("\\r", "").replace("\\n", "\n");
    let is_header = |line: &&[u8]| line.contains_str(": ") && !line.contains_str("\"");
    let lines = unescaped.lines().filter(|line| !is_header(line));
    let body = bstr::join("\n", lines);

    let first = body.find_not_byteset(b" \t\r\n\"'`+,\\#>*/")?;
    let is_quoted = body[..first].find_byteset(b"\"'`").is_some();
    let word = body[first..].iter().take_while(|byte| is_in_body(**byte));
    let shortest = if is_quoted {
        SHORTEST_QUOTED_BODY
    } else {
        SHORTEST_BODY
    };
    let word: Vec<u8> = word.copied().collect();
    let is_key = word.len() >= shortest && !is_placeholder(&word);
    is_key.then(|| body.into_iter().filter(u8::is_ascii_alphanumeric).collect())
}

fn is_in_body(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=-_".contains(&byte)
}

/// The whole of a key in DER, PKCS #12 or PuTTY's format.
pub fn binary_key(content: &[u8]) -> Option<Vec<u8>> {
    let is_key = content.starts_with(b"PuTTY-User-Key-File-") || is_der_key(content);
    is_key.then(|| content.to_vec())
}

/// A key is one sequence that starts with a version number. A certificate starts with another sequence.
fn is_der_key(content: &[u8]) -> bool {
    let (length, fields) = match content {
        [0x30, 0x82, high, low, fields @ ..] => (u16::from_be_bytes([*high, *low]), fields),
        [0x30, 0x81, length, fields @ ..] | [0x30, length @ ..=0x7f, fields @ ..] => {
            (u16::from(*length), fields)
        }
        _ => return false,
    };
    let has_version = matches!(
        fields,
        [2, 1, 0, 2 | 0x30, ..] | [2, 1, 1, 4 | 0x30, ..] | [2, 1, 3, 0x30, ..]
    );
    has_version && fields.len() == usize::from(length)
}
