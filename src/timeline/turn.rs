//! A turn: the actions between one prompt of the user's and the next.
//!
//! Each session's present turn is in a small file of its own, and not in a project's ledger, since an agent
//! can move between projects within a turn.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::action::Action;
use super::mask::summarize;
use crate::config::locations::DataFile;
use crate::platform::{self, PendingFile};
use crate::store::{Stored, read_json};
use crate::text;

#[derive(Clone, Debug)]
pub struct Turn {
    /// Its number in one project's ledger.
    pub id: i64,
    pub start: TurnStart,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TurnStart {
    /// The same in every ledger that has the turn.
    pub token: String,
    /// In milliseconds.
    pub started: i64,
    pub session: String,
    pub agent: String,
    /// Shortened and masked. `None` where the agent has no hook for prompts.
    pub prompt: Option<String>,
}

impl TurnStart {
    pub fn new(session: &str, agent: &str, prompt: Option<&str>) -> Self {
        Self {
            token: format!("{:016x}", fastrand::u64(..)),
            started: Action::now(),
            session: session.into(),
            agent: agent.into(),
            prompt: prompt.map(summarize),
        }
    }

    /// Makes this its session's present turn.
    pub fn begin(&self) -> Result<()> {
        let file = file_of(&self.session)?;
        platform::write_disposable(&file, &serde_json::to_vec(self)?)
            .with_context(|| format!("could not write {}", text::show_path(&file)))
    }

    /// The session's present turn. If it has none, one without a prompt begins.
    pub fn present(session: &str, agent: &str) -> Result<Self> {
        let fresh = Self::new(session, agent, None);
        match read_json(&file_of(session)?)? {
            Stored::Whole(present) => Ok(present),
            Stored::Absent => fresh.begin_unless_begun(),
            Stored::Damaged => fresh.begin().map(|()| fresh),
        }
    }

    /// Hooks that run side by side have to agree on one turn.
    fn begin_unless_begun(self) -> Result<Self> {
        let folder = DataFile::Turns.path()?;
        platform::create_private_dir(&folder)?;
        let (pending, mut content) = PendingFile::create(&folder)?;
        content.write_all(&serde_json::to_vec(&self)?)?;
        drop(content);
        let file = file_of(&self.session)?;
        match pending.place_new(&file) {
            Ok(()) => Ok(self),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => match read_json(&file)? {
                Stored::Whole(other) => Ok(other),
                Stored::Absent | Stored::Damaged => Ok(self),
            },
            Err(error) => Err(error.into()),
        }
    }

    /// The agent has stopped. That ends a turn only if no prompt began it: otherwise the next prompt does,
    /// and what a subagent or a stop hook adds until then belongs to it.
    pub fn end_if_unprompted(session: &str) -> Result<()> {
        match read_json::<Self>(&file_of(session)?)? {
            Stored::Whole(present) if present.prompt.is_some() => Ok(()),
            _ => Self::end(session),
        }
    }

    pub fn end(session: &str) -> Result<()> {
        platform::remove_if_present(&file_of(session)?)
    }
}

fn file_of(session: &str) -> Result<PathBuf> {
    Ok(DataFile::Turns.path()?.join(text::digest(session)))
}
