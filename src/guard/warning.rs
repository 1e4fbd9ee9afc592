//! What a hook has to tell the user, and how often.

use std::io;

use anyhow::Result;

use crate::config::locations::DataFile;
use crate::{platform, text};

#[derive(Debug, PartialEq)]
enum Repeat {
    Always,
    /// Once in a session for all warnings that have this cause.
    OncePerCause(String),
}

#[derive(Debug, Default, PartialEq)]
pub struct Warnings(Vec<(Repeat, String)>);

impl Warnings {
    pub fn always(&mut self, message: impl Into<String>) {
        self.0.push((Repeat::Always, message.into()));
    }

    pub fn once(&mut self, cause: &str, message: impl Into<String>) {
        self.0
            .push((Repeat::OncePerCause(cause.into()), message.into()));
    }

    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    /// Every message, without a look at the disk.
    pub fn into_all(self) -> Vec<String> {
        self.0.into_iter().map(|(_, message)| message).collect()
    }

    /// The messages that the session has not been given yet. They count as given from now on.
    pub fn into_new(mut self, session: &str) -> Vec<String> {
        self.0.retain(|(repeat, _)| match repeat {
            Repeat::Always => true,
            // If the marker cannot be written, the warning is repeated rather than lost.
            Repeat::OncePerCause(cause) => mark_as_given(session, cause).unwrap_or(true),
        });
        self.into_all()
    }
}

/// Returns whether this is the first time.
fn mark_as_given(session: &str, cause: &str) -> Result<bool> {
    let folder = DataFile::Warned.path()?;
    platform::create_private_dir(&folder)?;
    let marker = folder.join(text::digest(format!("{session} {cause}")));
    match platform::private_file().create_new(true).open(marker) {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(error.into()),
    }
}
