//! What every command gets.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::output::Output;
use crate::config::keys::{self, Identities};
use crate::config::locations;
use crate::git::Progress;
use crate::platform;
use crate::workspace::Workspace;

pub const DONE: i32 = 0;
pub const FAILED: i32 = 1;

/// The rows that a terminal gets unless `--limit` says otherwise.
const SCREENFUL: usize = 30;

pub struct Context {
    /// The folder given with `-C`, else the current one.
    pub folder: PathBuf,
    /// The keys given with `--identity`.
    pub identities: Arc<Identities>,
    pub out: Output,
}

impl Context {
    pub fn read_identities(&mut self, file: Option<&Path>) -> Result<()> {
        if let Some(file) = file {
            self.identities = Arc::new(keys::read_identities(file)?);
        }
        Ok(())
    }

    pub fn workspace(&self) -> Result<Workspace> {
        Ok(self.equip(Workspace::open(&self.folder)?))
    }

    pub fn workspace_for_recovery(&self) -> Result<Workspace> {
        Ok(self.equip(Workspace::open_for_recovery(&self.folder)?))
    }

    /// The same, once the snapshots have the bulk data that they are owed.
    pub fn workspace_for_restoring(&self) -> Result<Workspace> {
        let workspace = self.workspace_for_recovery()?;
        let wait = |progress: Progress| workspace.wait_for_bulk(progress);
        self.out
            .warn_all(&Vec::from_iter(self.out.with_progress("Reading", wait)));
        Ok(workspace)
    }

    fn equip(&self, mut workspace: Workspace) -> Workspace {
        self.out.warn_all(&workspace.settings.warnings);
        workspace.identities = Arc::clone(&self.identities);
        workspace
    }

    /// Asks a person at a terminal. `None` if there is nobody to ask, or the answer is neither yes nor no.
    pub fn ask(&self, question: &str) -> Result<Option<bool>> {
        Ok(
            match self
                .ask_for_text(question)?
                .unwrap_or_default()
                .to_lowercase()
                .as_str()
            {
                "y" | "yes" => Some(true),
                "n" | "no" => Some(false),
                _ => None,
            },
        )
    }

    /// `None` if there is nobody to ask.
    pub fn ask_for_text(&self, question: &str) -> Result<Option<String>> {
        if !std::io::stdin().is_terminal() {
            return Ok(None);
        }
        self.out.tell_regardless(question);
        let mut answer = String::new();
        let is_answered = std::io::stdin().read_line(&mut answer)? > 0;
        Ok(is_answered.then(|| answer.trim().into()))
    }

    /// Whether a person is reading, and can answer.
    pub fn is_interactive(&self) -> bool {
        let has_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
        has_terminal && !self.out.json && !self.out.quiet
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
