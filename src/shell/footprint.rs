//! Every path that a command can create, change or remove. A risk's targets are only what it threatens.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::out_of_reach::OutOfReach;
use super::risk::{Reach, Target};

/// Past this many paths, the others count as not known.
pub const MAX_FOOTPRINT_PATHS: usize = 1000;

/// What happens at a path. The ledger stores these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Touch {
    /// It goes, with all that is in it.
    Removes,
    /// It is made or changed. If it is a folder, what is in it is not.
    Writes,
    /// It is made or replaced, with all that is in it. It may become a link.
    Fills,
    /// Some of what is under it changes. Which paths is not known.
    #[serde(other)]
    Somewhere,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FootprintPath {
    pub path: PathBuf,
    pub touch: Touch,
    /// For the destination of a move, the source, if that was there before the command.
    pub moved_from: Option<PathBuf>,
}

/// The default knows nothing.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    pub paths: Vec<FootprintPath>,
    /// Whether nothing can happen to any other path.
    pub is_complete: bool,
    /// Whether the command may go on after the shell has returned.
    pub is_background: bool,
    /// What it destroys that no path names.
    pub out_of_reach: Vec<OutOfReach>,
}

impl Footprint {
    /// Of something that changes no file. An analysis starts here.
    pub fn empty() -> Self {
        Self {
            is_complete: true,
            ..Self::default()
        }
    }

    pub fn add(&mut self, path: PathBuf, touch: Touch, moved_from: Option<PathBuf>) {
        if touch == Touch::Somewhere || self.paths.len() >= MAX_FOOTPRINT_PATHS {
            self.is_complete = false;
        }
        if self.paths.len() < MAX_FOOTPRINT_PATHS {
            self.paths.push(FootprintPath {
                path,
                touch,
                moved_from,
            });
        }
    }

    pub fn makes(&self, path: &Path) -> bool {
        let mut at_path = self.paths.iter().filter(|known| known.path == path);
        at_path.any(|known| matches!(known.touch, Touch::Writes | Touch::Fills))
    }

    pub fn add_targets(&mut self, targets: &[Target]) {
        for target in targets {
            let touch = match target.reach {
                Reach::Whole | Reach::Moved => Touch::Removes,
                Reach::Content => Touch::Writes,
                Reach::Part | Reach::Tracked | Reach::Untracked | Reach::UntrackedAndIgnored => {
                    Touch::Somewhere
                }
                Reach::GitState => continue,
            };
            self.add(target.path.clone(), touch, None);
        }
    }
}
