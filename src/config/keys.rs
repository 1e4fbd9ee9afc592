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
use serde::{Deserialize, Serialize};

use super::json_file;
use super::locations::{self, DataFile};
use crate::{platform, text};

/// The secret keys that the user has given to one command. There may be none.
#[derive(Default)]
pub struct Identities {
    keys: Vec<Box<dyn age::Identity + Send + Sync>>,
    recipients: Vec<String>,
}

impl Identities {
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn keys(&self) -> impl Iterator<Item = &dyn age::Identity> {
        self.keys.iter().map(|key| key.as_ref() as _)
    }

    /// Their public parts.
    pub fn recipients(&self) -> &[String] {
        &self.recipients
    }

    fn add(&mut self, word: &str) -> Option<()> {
        if let Ok(classic) = word.parse::<age::x25519::Identity>() {
            self.recipients.push(classic.to_public().to_string());
            self.keys.push(Box::new(classic));
        } else {
            let post_quantum: age::pq::Identity = word.parse().ok()?;
            self.recipients.push(post_quantum.to_public().to_string());
            self.keys.push(Box::new(post_quantum));
        }
        Some(())
    }
}

/// The last time that the user showed that they still have a key.
#[derive(Serialize, Deserialize)]
pub struct KeyProof {
    pub time: i64,
    pub recipients: Vec<String>,
}

impl KeyProof {
    pub fn record(identities: &Identities) -> Result<()> {
        let proof = Self {
            time: text::now(),
            recipients: identities.recipients.clone(),
        };
        platform::create_private_dir(&locations::data_dir()?)?;
        let content = serde_json::to_vec(&proof)?;
        Ok(platform::write_durably(
            &DataFile::KeyProof.path()?,
            &content,
        )?)
    }

    /// `None` too if the key that was proved is no longer among the `recipients`.
    pub fn read(recipients: &[String]) -> Result<Option<Self>> {
        let path = DataFile::KeyProof.path()?;
        let Some(content) = json_file::read(&path)? else {
            return Ok(None);
        };
        let proof: Self = json_file::parse(&path, &content)?;
        let is_current = proof.recipients.iter().any(|one| recipients.contains(one));
        Ok(is_current.then_some(proof))
    }
}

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
    let file = File::open(path).with_context(|| cannot_read(&name))?;
    read_identities_from(file, &name)
}

fn cannot_read(name: &str) -> String {
    format!("could not read the identity file {name}")
}

pub fn read_identities_from(source: impl Read, name: &str) -> Result<Identities> {
    let mut bytes = Vec::new();
    let read = source.take(text::MB).read_to_end(&mut bytes);
    read.with_context(|| cannot_read(name))?;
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
    let words = content.split(is_separator);
    let mut identities = Identities::default();
    for word in words.filter(|word| word.starts_with("AGE-SECRET-KEY-")) {
        identities.add(word)?;
    }
    (!identities.is_empty()).then_some(identities)
}
