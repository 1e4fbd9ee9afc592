//! The losses found so far in a line, and the surroundings of the command now being judged.

use std::path::PathBuf;

use crate::shell::out_of_reach::{Aim, OutOfReach};
use crate::shell::syntax::word::{self, Word, is_marker};

const MAX_LOSSES: usize = 100;
/// No `covers` pattern is written for a longer command.
const MAX_SPELLING_BYTES: usize = 16 * 1024;

/// Where a command runs. Each is further away than the one before.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunSite {
    #[default]
    Here,
    /// In one of the project's own containers. Its paths are not ours.
    Container,
    Remote,
}

/// The environment that a command works on. Each is less certain than the one before.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum AppStage {
    #[default]
    Usual,
    /// Development too, but from another file than `.env`.
    Variant,
    Test,
    Other,
}

impl AppStage {
    pub fn named(name: &str) -> Self {
        match name.to_lowercase().as_str() {
            "" | "dev" | "development" | "local" => Self::Usual,
            "test" | "testing" => Self::Test,
            _ => Self::Other,
        }
    }

    /// `None` if the word does not name a file of variables.
    pub fn of_file(word: &str) -> Option<Self> {
        let name = word.rsplit(['/', '=']).next()?;
        let stage = match name.strip_prefix(".env.") {
            _ if name == ".env" => return Some(Self::Usual),
            Some("example" | "sample" | "template") => return None,
            Some(stage) => stage.trim_end_matches(".local"),
            None => name.strip_suffix(".env")?,
        };
        Some(Self::named(stage).max(Self::Variant))
    }
}

#[derive(Clone, Default)]
pub struct Surroundings {
    pub site: RunSite,
    /// That of the variables which the line has loaded from files.
    pub stage: AppStage,
    /// The line has opened a tunnel, or changed its settings in a way that is not followed.
    pub may_be_redirected: bool,
    /// The files of settings that the wrappers choose in place of the usual ones.
    pub chosen_settings: Vec<String>,
    /// What the command line mounts in this container, each as `source:folder`.
    pub mounts: Vec<String>,
    /// The scripts of a `package.json` that are running, each with its folder.
    pub open_scripts: Vec<(PathBuf, String)>,
}

#[derive(Default)]
pub struct FoundLosses {
    pub all: Vec<OutOfReach>,
    /// How many scripts of a `package.json` have been read.
    pub scripts_read: usize,
    /// The files that `terraform plan -destroy` has written.
    pub destroy_plans: Vec<String>,
}

impl FoundLosses {
    pub fn add(&mut self, loss: OutOfReach) {
        if self.all.len() < MAX_LOSSES {
            self.all.push(loss);
        } else if let Some(last) = self.all.last_mut() {
            // No dump may pass a line of which some losses are not listed.
            last.aim = Aim::Elsewhere;
        }
    }

    /// Adds a way to write the command behind each loss after the first `earlier`.
    pub fn spell(&mut self, earlier: usize, words: &[Word]) {
        if self.all.len() == earlier {
            return;
        }
        let spelling = word::join(words).replace(is_marker, "?");
        for loss in &mut self.all[earlier..] {
            if spelling.len() <= MAX_SPELLING_BYTES && !loss.spellings.contains(&spelling) {
                loss.spellings.push(spelling.clone());
            }
        }
    }

    /// A command is judged once for each state that the shell may be in.
    pub fn distinct(self) -> Vec<OutOfReach> {
        let mut distinct = Vec::new();
        for loss in self.all {
            if !distinct.contains(&loss) {
                distinct.push(loss);
            }
        }
        distinct
    }
}
