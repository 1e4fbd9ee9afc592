//! Where our files live.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::platform;

pub fn from_env(name: &str) -> Option<PathBuf> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    std::path::absolute(expand_home(Path::new(&value))).ok()
}

pub fn home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), home()) {
        (Ok(rest), Some(home)) => home.join(rest).components().collect(),
        _ => path.into(),
    }
}

/// Claude Code's own folder.
pub fn claude_dir() -> Option<PathBuf> {
    from_env("CLAUDE_CONFIG_DIR").or_else(|| Some(home()?.join(".claude")))
}

pub fn settings_file() -> Option<PathBuf> {
    from_env("CLAUDE_BACKUP_CONFIG").or_else(|| Some(claude_dir()?.join("backup-config.json")))
}

/// The folder that holds every store.
pub fn data_dir() -> Result<PathBuf> {
    let folder = from_env("CLAUDE_BACKUP_HOME")
        .or_else(|| Some(dirs::data_local_dir()?.join("claude-backup")));
    let folder =
        folder.context("there is no home folder to keep snapshots in. Set CLAUDE_BACKUP_HOME")?;
    Ok(platform::resolve(&folder))
}
