//! Decides whether one path is shared, local-only or omitted.

use std::cell::Cell;

use bstr::ByteSlice;
use gix::glob::pattern::Case;

use super::hosts;
use super::policy::{self, MAX_DEPTH};
use super::rules::Layer;
use super::secrets::Until;
use super::walk::Scan;
use crate::git::Repository;
use crate::platform::{Folder, Stat};
use crate::store::{Id, Keep, Reason, WholeBlobs};

const IGNORED: u8 = 1;
const FILTERED: u8 = 2;
const EXCLUDED: u8 = 4;
const LOCAL_SETTING: u8 = 8;
const UNWELCOME: u8 = 16;
const REFUSED: u8 = 32;
const OURS: u8 = 64;

/// What a folder passes down to everything in it.
#[derive(Clone, Copy, Default, Hash)]
pub struct Inherited {
    pub ignored: bool,
    pub was_ignored: bool,
    /// The folder is omitted, and entered only for the files in it that git tracks.
    pub omitted: bool,
    pub local_only: Option<Reason>,
}

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub rules: &'a Layer<'a>,
    pub repository: Option<&'a Repository>,
    /// What the repository holds ready compressed.
    pub packed: Option<&'a WholeBlobs>,
    /// The length of the path prefix that leads to the repository.
    pub repository_base: usize,
    pub repository_stamp: u64,
    pub case: Case,
    pub inherited: Inherited,
    pub fingerprint: u64,
    pub depth: usize,
}

pub struct Judge<'a> {
    scan: &'a Scan<'a>,
    scope: &'a Scope<'a>,
    path: &'a [u8],
    pub matches: u8,
    pub answers: Cell<u8>,
}

impl<'a> Judge<'a> {
    /// `matches` and `answers` are last time's, where what they rest on has not changed.
    pub fn new(
        scan: &'a Scan<'a>,
        scope: &'a Scope<'a>,
        path: &'a [u8],
        stat: &Stat,
        matches: Option<u8>,
        answers: u8,
    ) -> Self {
        let matches = matches.unwrap_or_else(|| {
            let (policy, is_dir) = (&scan.policy, stat.is_dir());
            let name = path.rsplit(|byte| *byte == b'/').next().unwrap_or(path);
            let spelled = scope.repository.map(|repository| repository.spelling(path));
            let spelled: &[u8] = spelled.as_ref().map_or(path, |spelled| spelled);
            let is_ignored = |path| scope.rules.is_ignored(path, is_dir, scope.case);
            let flags = [
                (
                    IGNORED,
                    is_ignored(path) || (spelled != path && is_ignored(spelled)),
                ),
                (
                    FILTERED,
                    stat.is_file() && scope.rules.is_filtered(spelled, scope.case),
                ),
                (EXCLUDED, policy.is_excluded(path, is_dir)),
                (
                    LOCAL_SETTING,
                    policy.settings.local_only.matches(path, is_dir),
                ),
                (
                    UNWELCOME,
                    hosts::is_unwelcome_name(name, stat.is_symlink(), is_dir),
                ),
                (REFUSED, policy.is_refused(path)),
                (OURS, policy.is_ours(path)),
            ];
            flags
                .into_iter()
                .filter(|(_, is_set)| *is_set)
                .map(|(flag, _)| flag)
                .sum()
        });
        Self {
            scan,
            scope,
            path,
            matches,
            answers: Cell::new(answers),
        }
    }

    /// The verdict on a file or link, before its content is known. `None` if it deserves no mention.
    pub fn file(&self, stat: &Stat) -> Option<Keep> {
        let (settings, inherited) = (self.scan.policy.settings, self.scope.inherited);
        // An ignored file that was too large to read is known again, under a new name, by its stat.
        let is_renamed = || {
            stat.size > settings.max_ignored_bytes()
                && self.scan.secrets().has_content(identity(stat))
                && !self.is_committed()
        };
        let hidden = self
            .hidden()
            .or_else(|| is_renamed().then_some(Reason::WasIgnored));
        if inherited.omitted && (hidden.is_some() || !self.is_tracked()) {
            return None;
        }
        if let Some(reason) = self.left_alone() {
            return Some(Keep::Omitted(reason));
        }
        if !stat.is_file() && !stat.is_symlink() {
            return Some(Keep::Omitted(Reason::Special));
        }
        if let Some(reason) = hidden {
            self.scan.secrets().add(self.path, Until::Committed);
            let limit = settings.max_ignored_bytes();
            let fits = limit > 0 && stat.size <= limit;
            if !fits {
                self.scan.secrets().add_content(identity(stat));
            }
            return Some(if fits {
                Keep::LocalOnly(reason)
            } else {
                Keep::Omitted(Reason::LargeIgnoredFile)
            });
        }
        if stat.size > settings.max_file_bytes() && !self.is_tracked() {
            return Some(Keep::Omitted(Reason::LargeUntracked));
        }
        if self.has(FILTERED) {
            self.scan.secrets().add(self.path, Until::CommittedAsIs);
            return Some(Keep::LocalOnly(Reason::Filtered));
        }
        let too_large = (stat.size >= hosts::FILE_LIMIT).then_some(Reason::TooLargeForHosts);
        Some(
            self.local_only()
                .or(too_large)
                .map_or(Keep::Shared, Keep::LocalOnly),
        )
    }

    /// Why a file that would be shared by its path must not be, now that its content is known.
    pub fn content(&self, id: Id) -> Option<Reason> {
        let secrets = self.scan.secrets();
        let is_marked = secrets.until(self.path) == Some(Until::CommittedAsIs);
        if !is_marked && !secrets.has_content(id) {
            return None;
        }
        let committed = self.scope.repository.filter(|_| self.is_committed());
        let committed =
            committed.and_then(|repository| repository.committed(self.path_in_repository()));
        if committed.is_some_and(|committed| self.is_same_content(committed, id)) {
            if is_marked {
                secrets.release(self.path);
            }
            return None;
        }
        if !is_marked && self.scan.was_shared(self.path, id) {
            return None;
        }
        secrets.add(
            self.path,
            if committed.is_some() {
                Until::CommittedAsIs
            } else {
                Until::Committed
            },
        );
        Some(Reason::Copy)
    }

    fn is_same_content(&self, committed: Id, ours: Id) -> bool {
        committed == ours
            || self
                .scope
                .repository
                .is_some_and(|repository| repository.as_sha1(committed) == Some(ours))
    }

    /// The verdict on a folder, and what its entries inherit if it is to be entered.
    pub fn folder(&self, name: &[u8], folder: &Folder) -> (Option<Keep>, Option<Inherited>) {
        let above = self.scope.inherited;
        let too_deep = (self.scope.depth >= MAX_DEPTH).then_some(Reason::TooDeep);
        if let Some(reason) = self.left_alone().or(too_deep) {
            return ((!above.omitted).then_some(Keep::Omitted(reason)), None);
        }
        // A submodule is tracked as a whole, so the outer rules do not hide it.
        let is_ruled_out = (self.has(IGNORED) || above.ignored) && !self.is_tracked();
        let remembered = if is_ruled_out {
            None
        } else {
            self.remembered_folder()
        };
        let was_ignored =
            !is_ruled_out && (above.was_ignored || remembered.is_some()) && !self.is_tracked();
        let mut inherited = Inherited {
            ignored: is_ruled_out,
            was_ignored,
            omitted: false,
            local_only: self.local_only(),
        };
        let is_hidden = is_ruled_out || was_ignored;
        let is_outermost = is_hidden && !above.ignored && !above.was_ignored;

        let omission = if above.omitted && is_hidden {
            Some(None)
        } else if (is_hidden || self.scope.repository.is_none())
            && policy::is_rebuildable(name, folder)
        {
            Some(Some(Reason::Rebuildable))
        } else {
            (is_outermost && policy::is_too_large(folder))
                .then_some(Some(Reason::LargeIgnoredFolder))
        };
        if is_ruled_out && (is_outermost || omission.flatten().is_some()) {
            let until = if omission.is_some() {
                Until::EachFileCommitted
            } else {
                Until::Committed
            };
            self.scan.secrets().add(self.path, until);
        }
        if let Some(reason) = omission {
            inherited.omitted = true;
            let has_tracked = self.ask(Question::TrackedUnder, Repository::tracks_under);
            return (reason.map(Keep::Omitted), has_tracked.then_some(inherited));
        }
        let hidden = is_hidden.then_some(if is_ruled_out {
            Reason::Ignored
        } else {
            Reason::WasIgnored
        });
        (
            Some(
                hidden
                    .or(inherited.local_only)
                    .map_or(Keep::Shared, Keep::LocalOnly),
            ),
            Some(inherited),
        )
    }

    fn remembered_folder(&self) -> Option<Until> {
        let until = self
            .scan
            .secrets()
            .until(self.path)
            .or_else(|| self.is_spare_copy().then_some(Until::Committed))?;
        if until != Until::EachFileCommitted && self.is_committed() {
            self.scan.secrets().release(self.path);
            return None;
        }
        Some(until)
    }

    /// Why the file counts as ignored, if it does.
    fn hidden(&self) -> Option<Reason> {
        let inherited = self.scope.inherited;
        if (self.has(IGNORED) || inherited.ignored) && !self.is_tracked() {
            return Some(Reason::Ignored);
        }
        let is_marked = self.scan.secrets().until(self.path) == Some(Until::Committed);
        if !is_marked && !inherited.was_ignored && !self.is_spare_copy() {
            return None;
        }
        if !self.is_committed() {
            return Some(Reason::WasIgnored);
        }
        if is_marked {
            self.scan.secrets().release(self.path);
        }
        None
    }

    /// Whether it is named like `.env.bak`, after something private.
    fn is_spare_copy(&self) -> bool {
        let path = self
            .path
            .trim_end_with(|character| character.is_ascii_digit());
        let original = [".bak", ".old", ".orig", ".backup", ".copy", ".save", "~"]
            .iter()
            .find_map(|suffix| path.strip_suffix(suffix.as_bytes()));
        original.is_some_and(|original| self.scan.secrets().until(original).is_some())
    }

    fn left_alone(&self) -> Option<Reason> {
        self.has(OURS)
            .then_some(Reason::Ours)
            .or(self.has(EXCLUDED).then_some(Reason::Excluded))
    }

    fn local_only(&self) -> Option<Reason> {
        let own = [
            (LOCAL_SETTING, Reason::Setting),
            (REFUSED, Reason::Refused),
            (UNWELCOME, Reason::Unwelcome),
        ];
        own.into_iter()
            .find(|(flag, _)| self.has(*flag))
            .map(|(_, reason)| reason)
            .or(self.scope.inherited.local_only)
    }

    fn has(&self, flag: u8) -> bool {
        self.matches & flag != 0
    }

    fn is_tracked(&self) -> bool {
        self.ask(Question::Tracked, Repository::tracks)
    }

    fn is_committed(&self) -> bool {
        self.ask(Question::Committed, |repository, path| {
            repository.committed(path).is_some()
        })
    }

    /// Answers are remembered, since reading a large index costs more than the rest of a scan's judging.
    fn ask(&self, question: Question, answer: impl FnOnce(&Repository, &[u8]) -> bool) -> bool {
        let (asked, yes) = (question as u8, (question as u8) << 1);
        if self.answers.get() & asked == 0 {
            let is_yes = self
                .scope
                .repository
                .is_some_and(|repository| answer(repository, self.path_in_repository()));
            self.answers
                .set(self.answers.get() | asked | if is_yes { yes } else { 0 });
        }
        self.answers.get() & yes != 0
    }

    fn path_in_repository(&self) -> &[u8] {
        &self.path[self.scope.repository_base..]
    }
}

/// What a rename leaves as it is, in the shape of an id.
fn identity(stat: &Stat) -> Id {
    let numbers = [stat.inode, stat.mtime as u64, stat.size].map(u64::to_le_bytes);
    Id::from_bytes_or_panic(&numbers.as_flattened()[..20])
}

/// Each takes two bits: whether it was asked, then the answer.
#[derive(Clone, Copy)]
enum Question {
    Tracked = 1,
    TrackedUnder = 4,
    Committed = 16,
}
