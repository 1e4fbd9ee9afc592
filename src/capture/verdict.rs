//! Decides whether a path is shared, local-only or omitted, and why. Nothing here reads or writes:
//! facts come in, and a verdict goes out with what should be remembered of it.
//!
//! A path is *hidden* if git ignores it now, or if it was private earlier and has not been committed
//! since. A hidden path is never shared.

#[cfg(test)]
mod tests;

use super::hosts;
use super::once_private::PrivateUntil;
use super::rebuildable::MAX_DEPTH;
use crate::store::{Keep, Reason};

/// What the rules and settings say of a path's name.
#[derive(Clone, Copy, Debug)]
pub enum NameMatch {
    Ignored,
    Filtered,
    Excluded,
    LocalOnlySetting,
    Unwelcome,
    /// It is on one of the store's lists.
    Refused,
    Ours,
    /// Its content is searched for credentials.
    Screened,
}

/// A set of [`NameMatch`], in the byte that the scan cache stores.
#[derive(Clone, Copy, Debug, Default)]
pub struct NameMatches(pub u8);

impl NameMatches {
    pub fn set(&mut self, which: NameMatch, is_match: bool) {
        self.0 |= u8::from(is_match) << which as u8;
    }

    pub fn has(self, which: NameMatch) -> bool {
        self.0 & (1 << which as u8) != 0
    }
}

/// What a folder passes down to everything in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Inherited {
    pub ignored: bool,
    pub was_ignored: bool,
    /// An ignore file that cannot be read may name the folder.
    pub may_be_ignored: bool,
    /// The folder is omitted, and entered only for the files in it that git tracks or `always_save` names.
    pub omitted: bool,
    /// It is, or is in, a folder that a build makes again.
    pub rebuildable: bool,
    pub local_only: Option<Reason>,
}

/// The facts that cost a look-up, and so are asked for only when the verdict depends on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathFact {
    /// The index has the path, as a file for a file and as a submodule for a folder.
    Tracked,
    /// The index has something inside the folder.
    TracksInside,
    /// The last commit has the path, as a file for a file and as a folder for a folder.
    Committed,
    /// It is named like `.env.bak`, after something private.
    SpareCopy,
    /// It has the inode, time and size of an ignored file that was too large to read.
    HasPrivateStat,
    /// An ignore file that cannot be read may name it.
    MayBeIgnored,
    /// An attributes file that cannot be read may give it a filter.
    MayBeFiltered,
    /// `always_save` matches it or a folder above it.
    AlwaysSaved,
    /// A line there matches the folder itself.
    NamedToSave,
    /// A line there spells out the way into the folder.
    LeadsToSaved,
    /// A line there, such as `*.csv`, may match anything in the folder.
    MayHoldSaved,
}

pub trait PathFacts {
    fn is(&self, fact: PathFact) -> bool;
    /// Whether the path was private in an earlier scan.
    fn private_until(&self) -> Option<PrivateUntil>;
}

/// The facts that take a look inside a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FolderFact {
    Rebuildable,
    /// Rebuildable even if no ignore rule names it.
    SurelyRebuildable,
    PastIgnoredLimits,
}

/// How the list of once-private paths changes for the path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrivacyChange {
    Remember(PrivateUntil),
    /// Remember it until it is committed, and its stat too, by which it is known after a rename.
    RememberWithStat,
    /// Hold it for as long as its rule file cannot be read.
    Hold,
    Release,
}

#[derive(Clone, Copy, Debug)]
pub struct FileToJudge {
    pub size: u64,
    /// A FIFO, socket or device.
    pub is_special: bool,
    pub max_file_bytes: u64,
    pub max_ignored_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileVerdict {
    /// `None` for a file in an omitted folder, which needs no note of its own.
    pub keep: Option<Keep>,
    pub change: Option<PrivacyChange>,
}

#[derive(Clone, Copy, Debug)]
pub struct FolderToJudge {
    pub depth: usize,
    pub is_in_repository: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FolderVerdict {
    /// `None` for a folder in an omitted folder, which needs no note of its own.
    pub keep: Option<Keep>,
    /// What its entries inherit. `None` if it is not to be entered.
    pub inside: Option<Inherited>,
    pub change: Option<PrivacyChange>,
}

/// One path, and all that is known of it.
pub struct PathCase<'a, F> {
    pub matches: NameMatches,
    pub above: Inherited,
    pub facts: &'a F,
}

/// Whether a path is hidden.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Hiding {
    Ignored,
    WasIgnored,
    /// It was private, and a commit has ended that.
    JustCommitted,
    Visible,
}

impl Hiding {
    fn reason(self) -> Option<Reason> {
        match self {
            Self::Ignored => Some(Reason::Ignored),
            Self::WasIgnored => Some(Reason::WasIgnored),
            Self::JustCommitted | Self::Visible => None,
        }
    }

    fn change(self) -> Option<PrivacyChange> {
        (self == Self::JustCommitted).then_some(PrivacyChange::Release)
    }
}

impl<F: PathFacts> PathCase<'_, F> {
    /// The verdict on a file or link, before its content is known. The first rule that applies wins.
    pub fn file(&self, file: FileToJudge) -> FileVerdict {
        let hiding = self.file_hiding(file);
        let hidden = hiding.reason();
        let plainly = |keep| FileVerdict {
            keep,
            change: hiding.change(),
        };
        let is_left_out = self.above.omitted && (hidden.is_some() || !self.is(PathFact::Tracked));
        if is_left_out && !self.is(PathFact::AlwaysSaved) {
            return plainly(None);
        }
        if let Some(reason) = self.left_alone() {
            return plainly(Some(Keep::Omitted(reason)));
        }
        if file.is_special {
            return plainly(Some(Keep::Omitted(Reason::Special)));
        }
        if let Some(reason) = hidden {
            return self.hidden_file(file, reason);
        }
        if is_left_out || (file.size > file.max_file_bytes && !self.is(PathFact::Tracked)) {
            if self.is(PathFact::AlwaysSaved) {
                return plainly(Some(Keep::LocalOnly(Reason::AlwaysSaved)));
            }
            return plainly(Some(Keep::Omitted(Reason::LargeUntracked)));
        }
        if self.matches.has(NameMatch::Filtered) {
            let change = PrivacyChange::Remember(PrivateUntil::CommittedAsIs);
            return local_only_file(Reason::Filtered, change);
        }
        if let Some(reason) = self.local_only() {
            return plainly(Some(Keep::LocalOnly(reason)));
        }
        if self.is(PathFact::MayBeFiltered) || self.may_be_ignored() {
            return local_only_file(Reason::UnreadableRules, PrivacyChange::Hold);
        }
        if file.size >= hosts::FILE_LIMIT {
            return plainly(Some(Keep::LocalOnly(Reason::TooLargeForHosts)));
        }
        plainly(Some(Keep::Shared))
    }

    fn hidden_file(&self, file: FileToJudge, reason: Reason) -> FileVerdict {
        let fits = file.max_ignored_bytes > 0 && file.size <= file.max_ignored_bytes;
        if fits || self.is(PathFact::AlwaysSaved) {
            return local_only_file(reason, PrivacyChange::Remember(PrivateUntil::Committed));
        }
        FileVerdict {
            keep: Some(Keep::Omitted(Reason::LargeIgnoredFile)),
            change: Some(PrivacyChange::RememberWithStat),
        }
    }

    fn file_hiding(&self, file: FileToJudge) -> Hiding {
        if self.is_ignored() {
            return Hiding::Ignored;
        }
        let is_listed = self.facts.private_until() == Some(PrivateUntil::Committed);
        let was_private = is_listed
            || self.above.was_ignored
            || self.is(PathFact::SpareCopy)
            || (file.size > file.max_ignored_bytes && self.is(PathFact::HasPrivateStat));
        if was_private && !self.is(PathFact::Committed) {
            Hiding::WasIgnored
        } else if is_listed {
            Hiding::JustCommitted
        } else {
            Hiding::Visible
        }
    }

    /// The verdict on a folder. `contents` looks inside it.
    pub fn folder(
        &self,
        folder: FolderToJudge,
        contents: impl Fn(FolderFact) -> bool,
    ) -> FolderVerdict {
        let too_deep = (folder.depth >= MAX_DEPTH).then_some(Reason::TooDeep);
        if let Some(reason) = self.left_alone().or(too_deep) {
            return FolderVerdict {
                keep: (!self.above.omitted).then_some(Keep::Omitted(reason)),
                inside: None,
                change: None,
            };
        }
        let hiding = self.folder_hiding();
        let is_hidden = hiding.reason().is_some();
        let inside = Inherited {
            ignored: hiding == Hiding::Ignored,
            was_ignored: hiding == Hiding::WasIgnored,
            may_be_ignored: !is_hidden && self.may_be_ignored(),
            omitted: false,
            rebuildable: false,
            local_only: self.local_only(),
        };
        if self.above.omitted && (is_hidden || inside.may_be_ignored || !folder.is_in_repository) {
            return self.omitted_folder(None, inside, None, contents);
        }
        let Some(reason) = self.reason_to_omit(folder, inside, &contents) else {
            return self.kept_folder(hiding, inside);
        };
        // Its files are never listed, so the folder is remembered in their place.
        let change = match hiding {
            Hiding::Ignored => Some(PrivacyChange::Remember(PrivateUntil::EachFileCommitted)),
            _ => hiding.change(),
        };
        self.omitted_folder(Some(reason), inside, change, contents)
    }

    fn folder_hiding(&self) -> Hiding {
        if self.is_ignored() {
            return Hiding::Ignored;
        }
        let is_listed = match self.facts.private_until() {
            Some(PrivateUntil::EachFileCommitted) => return self.was_ignored_unless_tracked(),
            Some(_) => true,
            None => self.is(PathFact::SpareCopy),
        };
        let is_released = is_listed && self.is(PathFact::Committed);
        if self.above.was_ignored || (is_listed && !is_released) {
            self.was_ignored_unless_tracked()
        } else if is_released {
            Hiding::JustCommitted
        } else {
            Hiding::Visible
        }
    }

    fn was_ignored_unless_tracked(&self) -> Hiding {
        if self.is(PathFact::Tracked) {
            Hiding::Visible
        } else {
            Hiding::WasIgnored
        }
    }

    fn reason_to_omit(
        &self,
        folder: FolderToJudge,
        inside: Inherited,
        contents: impl Fn(FolderFact) -> bool,
    ) -> Option<Reason> {
        let is_hidden = inside.ignored || inside.was_ignored;
        let is_rebuildable = if is_hidden || !folder.is_in_repository {
            contents(FolderFact::Rebuildable)
        } else {
            inside.may_be_ignored && contents(FolderFact::SurelyRebuildable)
        };
        if is_rebuildable && !self.is(PathFact::NamedToSave) {
            return Some(Reason::Rebuildable);
        }
        // The limits apply to the outermost hidden folder, whose count takes in those inside it.
        let has_limits =
            is_hidden && !self.is_in_hidden_folder() && !self.is(PathFact::AlwaysSaved);
        if has_limits && contents(FolderFact::PastIgnoredLimits) {
            return Some(Reason::LargeIgnoredFolder);
        }
        None
    }

    fn kept_folder(&self, hiding: Hiding, inside: Inherited) -> FolderVerdict {
        let unreadable = inside.may_be_ignored.then_some(Reason::UnreadableRules);
        let reason = hiding.reason().or(inside.local_only).or(unreadable);
        let change = if hiding == Hiding::Ignored && !self.is_in_hidden_folder() {
            Some(PrivacyChange::Remember(PrivateUntil::Committed))
        } else {
            hiding.change()
        };
        FolderVerdict {
            keep: Some(reason.map_or(Keep::Shared, Keep::LocalOnly)),
            inside: Some(inside),
            change,
        }
    }

    /// An omitted folder is still entered if git tracks something in it, or `always_save` may name that.
    fn omitted_folder(
        &self,
        reason: Option<Reason>,
        inside: Inherited,
        change: Option<PrivacyChange>,
        contents: impl Fn(FolderFact) -> bool,
    ) -> FolderVerdict {
        // A line such as `*.json` is not meant for installed packages, and every scan would have to walk them.
        let rebuildable = self.above.rebuildable || reason == Some(Reason::Rebuildable);
        let may_hold_saved =
            self.is(PathFact::AlwaysSaved) || (!rebuildable && self.is(PathFact::MayHoldSaved));
        let is_entered = self.is(PathFact::TracksInside)
            || self.is(PathFact::LeadsToSaved)
            || self.is(PathFact::NamedToSave)
            || (may_hold_saved && !contents(FolderFact::Rebuildable));
        let inside = Inherited {
            omitted: true,
            rebuildable,
            ..inside
        };
        FolderVerdict {
            keep: reason.map(Keep::Omitted),
            inside: is_entered.then_some(inside),
            change,
        }
    }

    /// Ignore rules do not apply to what git tracks, be it a file or a submodule.
    fn is_ignored(&self) -> bool {
        (self.matches.has(NameMatch::Ignored) || self.above.ignored) && !self.is(PathFact::Tracked)
    }

    fn may_be_ignored(&self) -> bool {
        (self.above.may_be_ignored || self.is(PathFact::MayBeIgnored))
            && !self.is(PathFact::Tracked)
    }

    fn is_in_hidden_folder(&self) -> bool {
        self.above.ignored || self.above.was_ignored
    }

    /// Why the path is not even looked at, if it is not.
    fn left_alone(&self) -> Option<Reason> {
        self.first_match(&[
            (NameMatch::Ours, Reason::Ours),
            (NameMatch::Excluded, Reason::Excluded),
        ])
    }

    /// Why the name, or that of a folder above it, may not be pushed in the clear.
    fn local_only(&self) -> Option<Reason> {
        let own = self.first_match(&[
            (NameMatch::LocalOnlySetting, Reason::Setting),
            (NameMatch::Refused, Reason::Refused),
            (NameMatch::Unwelcome, Reason::Unwelcome),
        ]);
        own.or(self.above.local_only)
    }

    fn first_match(&self, reasons: &[(NameMatch, Reason)]) -> Option<Reason> {
        let (_, reason) = reasons.iter().find(|(which, _)| self.matches.has(*which))?;
        Some(*reason)
    }

    fn is(&self, fact: PathFact) -> bool {
        self.facts.is(fact)
    }
}

pub fn local_only_file(reason: Reason, change: PrivacyChange) -> FileVerdict {
    FileVerdict {
        keep: Some(Keep::LocalOnly(reason)),
        change: Some(change),
    }
}
