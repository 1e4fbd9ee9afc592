//! What every command gets.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::output::Output;
use crate::config::locations;
use crate::platform;
use crate::workspace::Workspace;

pub const DONE: i32 = 0;
pub const FAILED: i32 = 1;

/// The rows that a terminal gets unless `--limit` says otherwise.
const SCREENFUL: usize = 30;

pub struct Context {
    /// The folder given with `-C`, else the current one.
    pub folder: PathBuf,
    pub out: Output,
}

impl Context {
    pub fn workspace(&self) -> Result<Workspace> {
        let workspace = Workspace::open(&self.folder)?;
        self.out.warn_all(&workspace.settings.warnings);
        Ok(workspace)
    }

    pub fn workspace_for_recovery(&self) -> Result<Workspace> {
        let workspace = Workspace::open_for_recovery(&self.folder)?;
        self.out.warn_all(&workspace.settings.warnings);
        Ok(workspace)
    }

    /// A program that reads the output gets every row.
    pub fn default_limit(&self) -> Option<usize> {
        let is_for_a_person = !self.out.json && std::io::stdout().is_terminal();
        is_for_a_person.then_some(SCREENFUL)
    }
}

/// Resolves an argument that is no path in the project, such as an archive. It starts from the shell's
/// folder, whatever `-C` says.
pub fn from_shell(path: &Path) -> PathBuf {
    // The shell may still stand in a folder that has been deleted.
    let here = std::env::current_dir()
        .unwrap_or_else(|_| std::env::var_os("PWD").unwrap_or_default().into());
    platform::resolve(&here.join(locations::expand_home(path)))
}
