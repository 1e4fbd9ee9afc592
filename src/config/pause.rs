//! The way out of a block. It reads no settings and writes no data: the end of the pause is the
//! modification time of an empty file, for which even a full disk usually has room.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};

use super::locations::{self, DataFile};
use crate::{platform, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// Blocks become warnings.
    Full,
    /// Commands need their snapshot, but do not wait for its push.
    Offline,
}

impl Pause {
    /// Where it may be recorded. It is on while one of these belongs to this user and has an mtime in
    /// the future. There are three because the data folder may be read-only or out of inodes.
    fn markers(self) -> Vec<PathBuf> {
        let (file, word) = match self {
            Self::Full => (DataFile::Paused, "paused"),
            Self::Offline => (DataFile::Offline, "offline"),
        };
        let data = locations::data_dir().ok();
        let owner = platform::path_bytes(data.as_deref().unwrap_or(Path::new("")));
        let name = format!("claude-backup-{word}-{}", text::digest(owner));

        let mut markers = Vec::new();
        markers.extend(data.map(|data| file.within(&data)));
        markers.extend(locations::settings_file().map(|file| file.with_file_name(&name)));
        markers.push(std::env::temp_dir().join(&name));
        markers
    }

    pub fn start(self, length: Duration) -> Result<()> {
        let until = SystemTime::now() + length;
        // A pause must work when folders are out of reach. An old marker that stays behind matters only
        // if it outlasts the new one, and `remaining` then shows that.
        let _ = self.end();
        let mut failure = anyhow!("no folder to write in");
        for marker in self.markers() {
            match write_marker(&marker, until) {
                Ok(()) => return Ok(()),
                Err(error) => failure = anyhow!("{}: {error}", text::show_path(&marker)),
            }
        }
        Err(failure.context("could not record the pause"))
    }

    /// Removes every marker that it can. One that it cannot look for is an error, since it would pause
    /// the hooks again once it came within reach.
    pub fn end(self) -> Result<()> {
        let mut outcome = Ok(());
        for marker in self.markers() {
            outcome = outcome.and(remove_marker(&marker));
        }
        outcome
    }

    /// `None` if it is not on. A marker that cannot be read pauses nothing, which errs on the side of
    /// blocking.
    pub fn remaining(self) -> Option<Duration> {
        let ends = self.markers().into_iter();
        let until = ends
            .filter_map(|marker| paused_until(&marker).ok()?)
            .max()?;
        until.duration_since(SystemTime::now()).ok()
    }
}

fn write_marker(marker: &Path, until: SystemTime) -> io::Result<()> {
    if let Some(folder) = marker.parent() {
        platform::create_private_dir(folder)?;
    }
    let file = platform::private_file().create_new(true).open(marker)?;
    file.set_modified(until)
}

fn remove_marker(marker: &Path) -> Result<()> {
    let until = paused_until(marker).with_context(|| platform::cannot_read(marker))?;
    if until.is_some() {
        let failed = || format!("could not remove {}", text::show_path(marker));
        std::fs::remove_file(marker).with_context(failed)?;
    }
    Ok(())
}

/// Another user's file does not count, since anybody can write to the temporary folder.
fn paused_until(marker: &Path) -> io::Result<Option<SystemTime>> {
    match std::fs::symlink_metadata(marker) {
        Ok(metadata) if platform::is_ours(&metadata) => metadata.modified().map(Some),
        Ok(_) => Ok(None),
        Err(error) if platform::is_absent(&error) => Ok(None),
        Err(error) => Err(error),
    }
}
