//! Gathers the facts about one path for `verdict`, and records what the verdict says to remember.

use std::cell::Cell;

use anyhow::Result;
use bstr::ByteSlice;

use super::context::ScanContext;
use super::once_private::{OncePrivate, PrivateUntil};
use super::rules::RuleAnswer;
use super::scope::{EnclosingRepository, FolderScope};
use super::secrets::Credentials;
use super::suspicion::{ContentSuspicion, InLastCommit, suspected_file};
use super::verdict::{
    FileToJudge, FolderFact, FolderToJudge, FolderVerdict, NameMatch, NameMatches, PathCase,
    PathFact, PathFacts, PrivacyChange,
};
use super::{hosts, rebuildable};
use crate::config::Lead;
use crate::git::Repository;
use crate::platform::{Folder, Stat};
use crate::store::{Id, Keep, Reason, split_name};

/// What people add to the name of a file when they make a spare copy of it. Digits may follow.
const SPARE_COPY_SUFFIXES: &[&str] = &[".bak", ".old", ".orig", ".backup", ".copy", ".save", "~"];

/// What an earlier scan found out about a path, as far as it still holds.
#[derive(Clone, Copy, Default)]
pub struct EarlierFacts {
    pub matches: Option<NameMatches>,
    pub answers: u8,
}

/// A question for the repository. Each takes two bits: whether it was asked, then the answer.
#[derive(Clone, Copy)]
enum RepositoryQuestion {
    Tracked = 1,
    TracksInside = 4,
    Committed = 16,
}

pub struct PathJudge<'a> {
    context: &'a ScanContext<'a>,
    once_private: &'a OncePrivate,
    scope: &'a FolderScope<'a>,
    path: &'a [u8],
    stat: Stat,
    matches: NameMatches,
    may_be_ignored: bool,
    may_be_filtered: bool,
    answers: Cell<u8>,
}

impl<'a> PathJudge<'a> {
    pub fn new(
        context: &'a ScanContext<'a>,
        scope: &'a FolderScope<'a>,
        path: &'a [u8],
        stat: Stat,
        earlier: EarlierFacts,
    ) -> Result<Self> {
        let mut judge = Self {
            context,
            once_private: context.once_private()?,
            scope,
            path,
            stat,
            matches: earlier.matches.unwrap_or_default(),
            may_be_ignored: false,
            may_be_filtered: false,
            answers: Cell::new(earlier.answers),
        };
        if earlier.matches.is_none() {
            judge.match_git_rules();
            judge.match_settings();
        }
        let opinion = &context.second_opinion;
        let is_ignored = opinion.ignored.contains(path.as_bstr());
        judge.matches.set(NameMatch::Ignored, is_ignored);
        judge.may_be_ignored |= opinion.unanswered.contains(path.as_bstr());
        Ok(judge)
    }

    fn match_git_rules(&mut self) {
        let FolderScope { rules, case, .. } = *self.scope;
        let is_dir = self.stat.is_dir();
        // Git may spell accents differently from the file system.
        let repository = self.scope.repository;
        let respelled = repository.map(|repository| repository.git.spelling(self.path));
        let spelled: &[u8] = respelled.as_ref().map_or(self.path, |spelled| spelled);

        self.note_ignored(rules.ignores(self.path, is_dir, case));
        if spelled != self.path {
            self.note_ignored(rules.ignores(spelled, is_dir, case));
        }
        if self.stat.is_file() {
            self.note_filtered(rules.filters(spelled, case));
        }
    }

    fn note_ignored(&mut self, answer: RuleAnswer) {
        let is_ignored = answer == RuleAnswer::Yes;
        self.matches.set(NameMatch::Ignored, is_ignored);
        self.may_be_ignored |= answer == RuleAnswer::Unknown;
    }

    fn note_filtered(&mut self, answer: RuleAnswer) {
        let is_filtered = answer == RuleAnswer::Yes;
        self.matches.set(NameMatch::Filtered, is_filtered);
        self.may_be_filtered = answer == RuleAnswer::Unknown;
    }

    fn match_settings(&mut self) {
        let policy = &self.context.policy;
        let path = self.path;
        let is_dir = self.stat.is_dir();
        let is_local_only = policy.is_set_local_only(path, is_dir);
        let is_unwelcome = hosts::is_unwelcome_name(self.name(), &self.stat);
        let matches = &mut self.matches;
        matches.set(NameMatch::Excluded, policy.is_excluded(path, is_dir));
        matches.set(NameMatch::LocalOnlySetting, is_local_only);
        matches.set(NameMatch::Unwelcome, is_unwelcome);
        matches.set(NameMatch::Refused, policy.is_listed(path));
        matches.set(
            NameMatch::Ignored,
            policy.was_ignored_elsewhere(path, is_dir),
        );
        matches.set(NameMatch::Screened, policy.holds_secrets());
        matches.set(NameMatch::Ours, policy.is_ours(path));
    }

    /// The name's matches, for the cache.
    pub fn matches(&self) -> u8 {
        self.matches.0
    }

    /// The repository's answers so far, for the cache.
    pub fn answers(&self) -> u8 {
        self.answers.get()
    }

    /// The verdict on a file or link, before its content is known.
    pub fn file(&self) -> Option<Keep> {
        let settings = self.context.policy.settings;
        let verdict = self.case().file(FileToJudge {
            size: self.stat.size,
            is_special: !self.stat.is_file() && !self.stat.is_symlink(),
            max_file_bytes: settings.max_file_bytes(),
            max_ignored_bytes: settings.max_ignored_bytes(),
        });
        self.record(verdict.change);
        match verdict.keep {
            Some(Keep::LocalOnly(Reason::Refused)) => self
                .context
                .policy
                .why_listed(self.path)
                .map(Keep::LocalOnly),
            keep => keep,
        }
    }

    /// Whether the verdict rests on an answer that git may still give, and so must not be cached.
    pub fn awaits_git(&self) -> bool {
        let unanswered = &self.context.second_opinion.unanswered;
        unanswered.contains(self.path.as_bstr())
    }

    /// The verdict on a file that would be shared by its path, now that its content is known.
    pub fn content(&self, id: Id, credentials: &Credentials) -> Option<Keep> {
        let keep = self.as_possible_copy(id);
        let is_held =
            || self.has_uncommitted(credentials, id) || self.copies_a_held_file(credentials, id);
        if keep == Some(Keep::Shared) && is_held() {
            return Some(Keep::LocalOnly(Reason::Secret));
        }
        keep
    }

    /// Such a copy has lost the name that gave it away.
    fn copies_a_held_file(&self, credentials: &Credentials, id: Id) -> bool {
        credentials.is_empty()
            && self.context.policy.holds_secrets()
            && self.once_private.has_credential_file(id)
            && !self.context.was_shared(self.path, id)
            && !matches!(self.in_last_commit(id), InLastCommit::SameContent)
    }

    fn has_uncommitted(&self, credentials: &Credentials, id: Id) -> bool {
        let are_committed = |repository: EnclosingRepository| {
            credentials.are_committed(repository.git, repository.relative(self.path), id)
        };
        if credentials.is_empty() {
            return false;
        }
        // Asking first makes the cached verdict depend on the repository.
        !(self.is(PathFact::Committed) && self.scope.repository.is_some_and(are_committed))
    }

    fn as_possible_copy(&self, id: Id) -> Option<Keep> {
        let suspicion = if self.private_until() == Some(PrivateUntil::CommittedAsIs) {
            ContentSuspicion::ListedPath
        } else if self.once_private.has_content(id) {
            ContentSuspicion::PrivateContent
        } else {
            return Some(Keep::Shared);
        };
        let was_shared = || self.context.was_shared(self.path, id);
        let verdict = suspected_file(suspicion, self.in_last_commit(id), was_shared);
        self.record(verdict.change);
        verdict.keep
    }

    pub fn folder(&self, folder: &Folder) -> FolderVerdict {
        let position = FolderToJudge {
            depth: self.scope.depth,
            is_in_repository: self.scope.repository.is_some(),
        };
        let contents = |fact| match fact {
            FolderFact::Rebuildable => rebuildable::is_rebuildable(self.name(), folder),
            FolderFact::SurelyRebuildable => {
                rebuildable::is_surely_rebuildable(self.name(), folder)
            }
            FolderFact::PastIgnoredLimits => rebuildable::is_too_large(folder),
        };
        let verdict = self.case().folder(position, contents);
        self.record(verdict.change);
        verdict
    }

    fn case(&self) -> PathCase<'_, Self> {
        PathCase {
            matches: self.matches,
            above: self.scope.inherited,
            facts: self,
        }
    }

    fn record(&self, change: Option<PrivacyChange>) {
        let list = self.once_private;
        match change {
            None => {}
            Some(PrivacyChange::Remember(until)) => list.add(self.path, until),
            Some(PrivacyChange::RememberWithStat) => {
                list.add(self.path, PrivateUntil::Committed);
                list.add_content(stat_as_id(&self.stat));
            }
            Some(PrivacyChange::Hold) => {
                // A hold outlives its rule file. One on a file that never existed would keep the
                // path private for no reason.
                let rule_files = self.scope.rules.unreadable_files();
                for rule_file in rule_files.filter(|file| file.is_known_to_exist) {
                    list.hold(self.path, &rule_file.path);
                }
            }
            Some(PrivacyChange::Release) => list.release(self.path),
        }
    }

    fn in_last_commit(&self, id: Id) -> InLastCommit {
        // Asking first makes the cached verdict depend on the repository.
        if self.is(PathFact::Committed)
            && let Some(repository) = self.scope.repository
            && let Ok(Some(committed)) = repository.git.committed(repository.relative(self.path))
        {
            if repository
                .git
                .as_sha1(committed)
                .is_ok_and(|same| same == id)
            {
                return InLastCommit::SameContent;
            }
            return InLastCommit::OtherContent;
        }
        InLastCommit::Nothing
    }

    /// A folder in the place of a submodule is that submodule only if it has a `.git`.
    fn is_bare_folder(&self) -> bool {
        let dot_git = || self.context.policy.on_disk(self.path).join(".git");
        self.stat.is_dir() && !dot_git().exists()
    }

    fn is_spare_copy(&self) -> bool {
        let original = original_of_spare_copy(self.path);
        original.is_some_and(|original| self.once_private.until(original).is_some())
    }

    /// Answers are remembered, since reading a large index costs more than all other judging.
    fn ask(&self, question: RepositoryQuestion) -> bool {
        let asked = question as u8;
        let yes = asked << 1;
        let mut answers = self.answers.get();
        if answers & asked == 0 {
            answers |= asked;
            if let Some(repository) = self.scope.repository
                && question.answer(repository.git, repository.relative(self.path), self.stat)
            {
                answers |= yes;
            }
            self.answers.set(answers);
        }
        answers & yes != 0
    }

    fn name(&self) -> &'a [u8] {
        let (_, name) = split_name(self.path);
        name
    }
}

impl PathFacts for PathJudge<'_> {
    fn is(&self, fact: PathFact) -> bool {
        let always_save = &self.context.policy.always_save;
        match fact {
            PathFact::Tracked => self.ask(RepositoryQuestion::Tracked) && !self.is_bare_folder(),
            PathFact::TracksInside => self.ask(RepositoryQuestion::TracksInside),
            PathFact::Committed => self.ask(RepositoryQuestion::Committed),
            PathFact::SpareCopy => self.is_spare_copy(),
            PathFact::HasPrivateStat => self.once_private.has_content(stat_as_id(&self.stat)),
            PathFact::MayBeIgnored => self.may_be_ignored,
            PathFact::MayBeFiltered => self.may_be_filtered,
            PathFact::AlwaysSaved => always_save.includes(self.path, self.stat.is_dir()),
            PathFact::NamedToSave => always_save.matches(self.path, self.stat.is_dir()),
            PathFact::LeadsToSaved => always_save.lead_into(self.path) == Lead::ByName,
            PathFact::MayHoldSaved => always_save.lead_into(self.path) == Lead::Anywhere,
        }
    }

    fn private_until(&self) -> Option<PrivateUntil> {
        self.once_private.until(self.path)
    }
}

impl RepositoryQuestion {
    /// What a damaged repository cannot tell counts as no, which never releases a private file.
    fn answer(self, repository: &Repository, path: &[u8], stat: Stat) -> bool {
        let answer = match self {
            Self::Tracked if stat.is_dir() => repository.tracks_submodule(path),
            Self::Tracked => repository.tracks(path),
            Self::TracksInside => repository.tracks_under(path),
            Self::Committed if stat.is_dir() => repository.has_committed_folder(path),
            Self::Committed => repository.committed(path).map(|id| id.is_some()),
        };
        matches!(answer, Ok(true))
    }
}

/// The path that this one is named after, as `.env.bak` is after `.env`.
pub fn original_of_spare_copy(path: &[u8]) -> Option<&[u8]> {
    let unnumbered = path.trim_end_with(|end| end.is_ascii_digit());
    let mut suffixes = SPARE_COPY_SUFFIXES.iter();
    suffixes.find_map(|suffix| unnumbered.strip_suffix(suffix.as_bytes()))
}

/// The parts of a stat that a rename keeps. They stand in for the id of a file that is never read.
fn stat_as_id(stat: &Stat) -> Id {
    let numbers = [stat.inode, stat.mtime as u64, stat.size].map(u64::to_le_bytes);
    Id::from_bytes_or_panic(&numbers.as_flattened()[..20])
}
