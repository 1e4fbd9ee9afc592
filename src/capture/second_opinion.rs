//! Has git itself confirm that the paths which a walk newly shares are not ignored. Our own reading of
//! the rules may differ from git's, and a mistake there would publish a file.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

use super::cache::EntryRecord;
use super::walked::WalkedTree;
use crate::git::{self, Repository, RuleFileSetting};
use crate::store::{Keep, join, prefixes};
use crate::{platform, text};

/// For more new paths than this, reading the index to leave out the tracked ones is the quicker way.
const MANY_PATHS: usize = 200;

/// What git has said so far in one scan. The next walk goes by it.
#[derive(Clone, Default)]
pub struct SecondOpinion {
    pub ignored: HashSet<BString>,
    /// The files about which git failed to answer. They are local-only until it does.
    pub unanswered: HashSet<BString>,
    pub warnings: Vec<String>,
    asked: HashSet<BString>,
}

struct NewPath {
    path: BString,
    /// How many of its bytes lead to its repository.
    prefix_length: usize,
    is_dir: bool,
}

impl NewPath {
    fn inside(&self) -> &[u8] {
        &self.path[self.prefix_length..]
    }

    /// No ignore rule applies to what git tracks. An index that cannot be read tracks nothing.
    fn is_tracked(&self, repository: &Repository) -> bool {
        let tracked = if self.is_dir {
            let dot_git = platform::bytes_path(&join(self.inside(), b".git"));
            let is_checked_out =
                |is_submodule| is_submodule && repository.work_dir.join(dot_git).exists();
            repository
                .tracks_submodule(self.inside())
                .map(is_checked_out)
        } else {
            repository.tracks(self.inside())
        };
        matches!(tracked, Ok(true))
    }

    /// The files in a folder are asked about too, so one that git has files of can be left out.
    fn is_known_to(&self, repository: &Repository) -> bool {
        let has_files = || matches!(repository.tracks_under(self.inside()), Ok(true));
        self.is_tracked(repository) || (self.is_dir && has_files())
    }
}

impl SecondOpinion {
    /// Asks each repository about its new paths. Returns whether the walk has to be made again.
    pub fn ask(&mut self, walked: &WalkedTree) -> bool {
        let objections = self.ignored.len() + self.unanswered.len();
        let mut by_repository = HashMap::<&Path, (&Repository, Vec<NewPath>)>::new();
        for (path, is_dir) in newly_shared(walked) {
            if !self.asked.contains(&path)
                && let Some((repository, inside)) = walked.repository_of(&path)
            {
                let prefix_length = path.len() - inside.len();
                let own = by_repository.entry(&repository.work_dir);
                own.or_insert((repository, Vec::new())).1.push(NewPath {
                    path,
                    prefix_length,
                    is_dir,
                });
            }
        }
        for (repository, paths) in by_repository.into_values() {
            self.ask_repository(repository, paths);
        }
        self.ignored.len() + self.unanswered.len() > objections
    }

    fn ask_repository(&mut self, repository: &Repository, mut paths: Vec<NewPath>) {
        if paths.len() > MANY_PATHS {
            paths.retain(|new| !new.is_known_to(repository));
        }
        keep_answerable(repository, &mut paths);
        if paths.is_empty() {
            return;
        }
        self.asked.extend(paths.iter().map(|new| new.path.clone()));
        let answer = repository.ignored_among(&Vec::from_iter(paths.iter().map(NewPath::inside)));
        let objections = match answer {
            Ok(ignored) => {
                let ignored = HashSet::<BString>::from_iter(ignored);
                paths.retain(|new| ignored.contains(new.inside().as_bstr()));
                paths.retain(|new| !new.is_tracked(repository));
                &mut self.ignored
            }
            Err(error) => {
                paths.retain(|new| !new.is_dir && !new.is_tracked(repository));
                self.warnings.extend(paths.first().map(|_| {
                    format!(
                        "git cannot say what it ignores in {} ({}). New untracked files there are \
                         local-only until it can",
                        text::show_path(&repository.work_dir),
                        text::printable(format!("{error:#}"))
                    )
                }));
                &mut self.unanswered
            }
        };
        objections.extend(paths.into_iter().map(|new| new.path));
    }
}

/// Each with whether it is a folder.
fn newly_shared(walked: &WalkedTree) -> Vec<(BString, bool)> {
    let is_shared = |entry: &EntryRecord| entry.keep == Some(Keep::Shared);
    let mut new = Vec::new();
    for (folder, record) in &walked.changed {
        let old = walked.cache.folder(folder).unwrap_or_default();
        let was_shared = |entry: &EntryRecord| {
            let old = old.entry(&entry.name);
            old.is_some_and(|old| is_shared(old) && old.entered == entry.entered)
        };
        for entry in &record.entries {
            if is_shared(entry) && (entry.fresh || entry.entered) && !was_shared(entry) {
                new.push((join(folder, &entry.name), entry.entered));
            }
        }
    }
    new
}

/// Git would wait for ever on a FIFO in the place of a rule file, so there our own verdict stands.
fn keep_answerable(repository: &Repository, paths: &mut Vec<NewPath>) {
    let work_dir = &repository.work_dir;
    let users = git::user_rule_file(&repository.config, RuleFileSetting::Excludes, work_dir);
    let own = [
        repository.common_dir.join("info/exclude"),
        work_dir.join(".gitignore"),
    ];
    if own.into_iter().chain(users).any(is_special) {
        return paths.clear();
    }
    let mut has_special = HashMap::<BString, bool>::new();
    paths.retain(|new| {
        let mut folders = prefixes(new.inside()).filter(|folder| *folder != new.inside());
        !folders.any(|folder| {
            let file = || work_dir.join(platform::bytes_path(&join(folder, b".gitignore")));
            *has_special
                .entry(folder.into())
                .or_insert_with(|| is_special(file()))
        })
    });
}

fn is_special(file: PathBuf) -> bool {
    file != Path::new(platform::NULL_DEVICE) && file.metadata().is_ok_and(|found| !found.is_file())
}
