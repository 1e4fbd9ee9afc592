//! The wrapper round the bytes of a state branch or a sealed branch.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;

use crate::config::Settings;
use crate::config::keys::{self, Identities};
use crate::text;

const SUFFIX: &str = ".age";

/// Whether local-only files and git state are pushed encrypted.
pub fn encrypts(settings: &Settings) -> bool {
    Encryption::of(settings).is_on()
}

/// Adds recipients to the settings file, and returns where that is.
pub fn add_recipients(new: &[String]) -> Result<PathBuf> {
    Settings::update(|settings| {
        let value = settings.entry("encrypt_to").or_insert(json!([]));
        let recipients = value.as_array_mut().context("encrypt_to is not a list")?;
        for recipient in new {
            if !recipients.contains(&json!(recipient)) {
                recipients.push(json!(recipient));
            }
        }
        Ok(())
    })
}

/// Whether the identities open what is encrypted under these settings, tried on a few bytes.
pub fn can_open(identities: &Identities, settings: &Settings) -> Result<bool> {
    const SAMPLE: &[u8] = b"claude-backup";
    let encrypted = Encryption::of(settings).wrapped(SAMPLE)?;
    let mut opened = Vec::new();
    match Wrapping::Encrypted.open(&encrypted[..], identities, &mut opened) {
        Ok(()) => Ok(opened == SAMPLE),
        Err(error) if is_undecryptable(&error) => Ok(false),
        Err(error) => Err(error),
    }
}

/// How bytes are wrapped on their way out. With no recipient they pass through unchanged.
#[derive(Clone, Copy)]
pub struct Encryption<'a> {
    recipients: &'a [String],
}

impl<'a> Encryption<'a> {
    pub fn of(settings: &'a Settings) -> Self {
        Self {
            recipients: &settings.encrypt_to,
        }
    }

    pub fn is_on(self) -> bool {
        !self.recipients.is_empty()
    }

    /// Stands for who can read what is sent. Records hold it, so that a change is noticed.
    pub fn audience(self) -> String {
        if self.is_on() {
            text::digest(self.recipients.join(" "))
        } else {
            "clear".into()
        }
    }

    /// What the name of a wrapped file or pack ends in.
    pub fn suffix(self) -> &'static str {
        if self.is_on() { SUFFIX } else { "" }
    }

    pub fn wrapped(self, content: &[u8]) -> Result<Vec<u8>> {
        let mut wrapped = Vec::new();
        self.wrap(&mut wrapped, |output| Ok(output.write_all(content)?))?;
        Ok(wrapped)
    }

    /// Runs `fill` with a stream that leads to `output`.
    pub fn wrap(
        self,
        output: &mut dyn Write,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        if !self.is_on() {
            return fill(output);
        }
        let mut recipients = Vec::new();
        for line in self.recipients {
            recipients.push(keys::recipient(line).context("encrypt_to has an invalid recipient")?);
        }
        let encryptor = age::Encryptor::with_recipients(recipients.iter().map(Box::as_ref))
            .context("the recipients in encrypt_to cannot be used together")?;
        let mut encrypted = encryptor.wrap_output(output)?;
        fill(&mut encrypted)?;
        encrypted.finish()?;
        Ok(())
    }
}

/// How a file or pack on a remote was wrapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrapping {
    Clear,
    Encrypted,
}

impl Wrapping {
    /// Splits a name into its stem and what its suffix says.
    pub fn split(name: &str) -> (&str, Self) {
        match name.strip_suffix(SUFFIX) {
            Some(stem) => (stem, Self::Encrypted),
            None => (name, Self::Clear),
        }
    }

    /// Copies the original bytes to `output`.
    pub fn open(
        self,
        mut source: impl Read,
        identities: &Identities,
        output: &mut impl Write,
    ) -> Result<()> {
        match self {
            Self::Clear => io::copy(&mut source, output)?,
            Self::Encrypted => {
                let keys = identities.keys();
                io::copy(&mut age::Decryptor::new(source)?.decrypt(keys)?, output)?
            }
        };
        Ok(())
    }
}

/// Whether [`Wrapping::open`] failed because the bytes are cut short, garbled or meant for other
/// keys, and not because of trouble on this machine.
pub fn is_undecryptable(error: &anyhow::Error) -> bool {
    match error.downcast_ref::<io::Error>().map(io::Error::kind) {
        Some(io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof) => true,
        Some(_) => false,
        None => error.is::<age::DecryptError>(),
    }
}
