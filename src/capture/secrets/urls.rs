//! Passwords in URLs.

use bstr::ByteSlice;

use super::tokens::is_placeholder;

pub const ANCHOR: &str = "://";
/// As some programs write it in JSON.
pub const JSON_ANCHOR: &str = r":\/\/";
const SHORTEST_PASSWORD: usize = 4;
/// What manuals, tests and local defaults use.
const STOCK_PASSWORDS: &str = "pass passwd password passwort secret test testing changeme \
    token apikey api_key access_token mypass mypassword mysecret mysecretpassword \
    redacted hidden guest admin root postgres mysql user username 1234 12345 123456 \
    key_1234";
/// A password that is made of nothing else is an example.
const FILLER_WORDS: [&[u8]; 4] = [b"foo", b"bar", b"baz", b"qux"];

/// `user:password`, if the text round `://` is a URL that has a real one.
pub fn password(before: &[u8], after: &[u8]) -> Option<Vec<u8>> {
    if !before.last()?.is_ascii_alphanumeric() {
        return None;
    }
    let is_end = |byte: &u8| !byte.is_ascii_graphic() || b"/\"'`\\".contains(byte);
    let authority = after.split(is_end).next()?;
    let (credentials, host) = authority.rsplit_once_str("@")?;
    let (user, password) = credentials.split_once_str(":")?;
    let is_real = !host.is_empty()
        && password.len() >= SHORTEST_PASSWORD
        && password != user
        && !is_template(password)
        && !is_stock(password);
    is_real.then(|| credentials.to_vec())
}

/// Such as `${PASSWORD}`, `<password>`, `%(password)s`, `****` or `DB_PASSWORD`.
fn is_template(password: &[u8]) -> bool {
    let is_constant = |byte: &u8| byte.is_ascii_uppercase() || *byte == b'_';
    password.starts_with(b"$")
        || [b"{}", b"<>", b"[]", b"()"]
            .iter()
            .any(|pair| pair.iter().all(|mark| password.contains(mark)))
        || password.iter().all(is_constant)
        || password.iter().all(|byte| b"*x.".contains(byte))
}

fn is_stock(password: &[u8]) -> bool {
    let lower = password.to_ascii_lowercase();
    let mut stock = STOCK_PASSWORDS.split_whitespace();
    let mut words = lower.split(|byte| !byte.is_ascii_alphanumeric());
    stock.any(|word| word.as_bytes() == lower)
        || words.all(|word| FILLER_WORDS.contains(&word))
        || is_placeholder(password)
}
