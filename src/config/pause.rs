//! The way out of any block. It reads no settings, and writes no data: the end of the pause is the
//! modification time of an empty file, which even a full disk usually has room for.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};

use super::locations;
use crate::{platform, text};

/// The data folder may be read-only or out of inodes, so there are two more places.
fn markers() -> Vec<PathBuf> {
    let data = locations::data_dir().ok();
    let owner = text::digest(platform::path_bytes(data.as_deref().unwrap_or("".as_ref())));
    let name = format!("claude-backup-paused-{owner}");
    let beside_settings = locations::settings_file().map(|file| file.with_file_name(&name));
    [
        data.map(|data| data.join("paused")),
        beside_settings,
        Some(std::env::temp_dir().join(&name)),
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub fn start(length: Duration) -> Result<()> {
    let until = SystemTime::now() + length;
    // A marker that cannot be removed only matters if it outlasts the new one; `remaining` tells.
    let _ = end();
    let mut failure = anyhow!("no folder to write in");
    for marker in markers() {
        let written = marker
            .parent()
            .map_or(Ok(()), platform::create_private_dir)
            .and_then(|()| {
                platform::private_file()
                    .create_new(true)
                    .open(&marker)?
                    .set_modified(until)
            });
        match written {
            Ok(()) => return Ok(()),
            Err(error) => failure = anyhow!("{}: {error}", text::show_path(&marker)),
        }
    }
    Err(failure.context("could not record the pause"))
}

pub fn end() -> Result<()> {
    for (marker, _) in present() {
        std::fs::remove_file(&marker)
            .with_context(|| format!("could not remove {}", text::show_path(&marker)))?;
    }
    Ok(())
}

pub fn remaining() -> Option<Duration> {
    present()
        .filter_map(|(_, until)| until.duration_since(SystemTime::now()).ok())
        .max()
}

fn present() -> impl Iterator<Item = (PathBuf, SystemTime)> {
    markers().into_iter().filter_map(|marker| {
        let metadata = std::fs::symlink_metadata(&marker)
            .ok()
            .filter(platform::is_ours)?;
        Some((marker, metadata.modified().ok()?))
    })
}
