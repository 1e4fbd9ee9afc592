//! Where hooks find this program.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::plugin::launching_plugin;
use crate::config::locations::DataFile;
use crate::{platform, text};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The full path, since an agent that is started from a desktop may lack the `PATH` that would find it.
/// It may not exist before [`refresh_lasting_copy`] or an install.
pub fn lasting_program() -> Result<PathBuf> {
    let own = own_path()?;
    if is_short_lived(&own) {
        return DataFile::Program.path();
    }
    Ok(link_on_path(&own).unwrap_or(own))
}

fn own_path() -> Result<PathBuf> {
    Ok(platform::resolve(&std::env::current_exe()?))
}

/// npm's caches, Node's versions, and the folders of plugins and of editors' extensions come and go.
fn is_short_lived(own: &Path) -> bool {
    own.iter()
        .any(|name| name == "node_modules" || name == "extensions")
        || launching_plugin().is_some_and(|root| own.starts_with(platform::resolve(&root)))
}

/// A package manager's link is the better name, since it outlives the version that it points to.
fn link_on_path(own: &Path) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join("claude-backup"))
        .find(|link| link.is_absolute() && platform::resolve(link) == own)
}

/// After an upgrade of the package, brings the copy that hooks run up to date.
pub fn refresh_lasting_copy() -> Result<()> {
    let own = own_path()?;
    if !is_short_lived(&own) {
        return Ok(());
    }
    let Some(copied) = platform::read_file(&DataFile::ProgramVersion.path()?)? else {
        return Ok(());
    };
    if numbers(&text::decode(&copied)) < numbers(VERSION) {
        copy_for_hooks(&own)?;
    }
    Ok(())
}

pub(super) fn make_lasting_copy() -> Result<()> {
    let own = own_path()?;
    if is_short_lived(&own) {
        copy_for_hooks(&own)?;
    }
    Ok(())
}

fn numbers(version: &str) -> Vec<u64> {
    let parts = version.trim().split(['.', '-']);
    parts.map_while(|part| part.parse().ok()).collect()
}

fn copy_for_hooks(own: &Path) -> Result<()> {
    let copy = DataFile::Program.path()?;
    let replace = || -> Result<()> {
        let content = std::fs::read(own)?;
        if platform::read_file(&copy)?.as_ref() != Some(&content) {
            platform::replace_program(&copy, &content)?;
        }
        Ok(platform::write_durably(
            &DataFile::ProgramVersion.path()?,
            VERSION.as_bytes(),
        )?)
    };
    replace().with_context(|| format!("could not copy this program to {}", text::show_path(&copy)))
}
