//! age keys. Only recipients are ever stored.

#![allow(
    deprecated,
    reason = "X25519 is the kind that the age in today's distributions can decrypt"
)]

use std::fs::File;
use std::io::Read;
use std::path::Path;

use age::secrecy::ExposeSecret;
use anyhow::{Context, Result};

use crate::text;

pub type Identities = Vec<Box<dyn age::Identity + Send + Sync>>;

pub fn recipient(text: &str) -> Option<Box<dyn age::Recipient>> {
    match text.parse::<age::x25519::Recipient>() {
        Ok(classic) => Some(Box::new(classic)),
        Err(_) => Some(Box::new(text.parse::<age::pq::Recipient>().ok()?)),
    }
}

/// A new secret identity, and its recipient.
pub fn generate() -> (String, String) {
    let identity = age::x25519::Identity::generate();
    let secret = identity.to_string().expose_secret().into();
    (secret, identity.to_public().to_string())
}

/// Takes every key in the file, so that the whole output of `keygen` will do.
pub fn read_identities(path: &Path) -> Result<Identities> {
    let name = text::show_path(path);
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(text::MB).read_to_end(&mut bytes))
        .with_context(|| format!("could not read the identity file {name}"))?;
    parse_identities(&text::decode(&bytes)).with_context(|| {
        format!(
            "{name} holds no valid age identity. It needs the line that starts with \
             AGE-SECRET-KEY-, as `keygen` printed it"
        )
    })
}

/// The parser's own error is dropped, since it could repeat part of a secret key.
fn parse_identities(content: &str) -> Option<Identities> {
    let is_separator = |character: char| !character.is_ascii_alphanumeric() && character != '-';
    let keys: Vec<&str> = content
        .split(is_separator)
        .filter(|word| word.starts_with("AGE-SECRET-KEY-"))
        .collect();
    if keys.is_empty() {
        return None;
    }
    let file = age::IdentityFile::from_buffer(keys.join("\n").as_bytes()).ok()?;
    file.into_identities().ok()
}
