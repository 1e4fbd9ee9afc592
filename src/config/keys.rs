//! age keys. Only recipients are ever stored.

#![allow(
    deprecated,
    reason = "X25519 is the kind that the age in today's distributions can decrypt"
)]

use std::path::Path;

use age::secrecy::ExposeSecret;
use anyhow::{Context, Result, anyhow};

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
    (
        identity.to_string().expose_secret().into(),
        identity.to_public().to_string(),
    )
}

/// Takes every key in the file, so that the whole output of `keygen` will do.
pub fn read_identities(path: &Path) -> Result<Identities> {
    let name = text::show_path(path);
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| {
            std::io::Read::read_to_end(&mut std::io::Read::take(file, text::MB), &mut bytes)
        })
        .with_context(|| format!("could not read the identity file {name}"))?;
    let content = text::decode(&bytes);
    let words =
        content.split(|character: char| !character.is_ascii_alphanumeric() && character != '-');
    let keys: Vec<_> = words
        .filter(|word| word.starts_with("AGE-SECRET-KEY-"))
        .collect();
    let file = age::IdentityFile::from_buffer(keys.join("\n").as_bytes())
        .ok()
        .filter(|_| !keys.is_empty());
    file.and_then(|file| file.into_identities().ok()).ok_or(anyhow!(
        "{name} holds no valid age identity. It needs the line that starts with AGE-SECRET-KEY-, as `keygen` printed it"
    ))
}
