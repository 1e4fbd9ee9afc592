//! The parallel walk. It reads what changed, and reports each folder that differs from its record.
//!
//! In the results here, the outer error ends the scan. The inner one means that one file or folder
//! cannot be read, and it is omitted with that reason.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result, bail};
use gix::glob::pattern::Case;
use rayon::prelude::*;

use super::cache::{EntryRecord, FolderRecord};
use super::clock;
use super::context::ScanContext;
use super::judge::PathJudge;
use super::listing::{FolderListing, SeenEntry};
use super::read::{self, FileToStore};
use super::rules::{self, RuleLayer};
use super::scope::{EnclosingRepository, FolderScope};
use super::verdict::{Inherited, NameMatch, NameMatches};
use super::visit::{FolderVisit, OpenFolder};
use super::walked::WalkedTree;
use crate::git::{self, Repository};
use crate::platform::{self, Folder, Stat};
use crate::store::{HASH, Keep, Reason, WholeBlobs, join};
use crate::text;

/// How rules treat upper and lower case where no repository says.
const SYSTEM_CASE: Case = if cfg!(any(target_os = "macos", windows)) {
    Case::Fold
} else {
    Case::Sensitive
};

pub fn walk<'a>(context: &ScanContext<'a>) -> Result<WalkedTree<'a>> {
    let project = &context.store.project;
    let unreadable = || format!("could not read {}", text::show_path(&project.root));
    let stat = platform::lstat(&project.root).with_context(unreadable)?;
    let folder = Folder::open(&project.root).with_context(unreadable)?;
    // In a repository the user's rule files are added later, since its config may name others.
    let rules = if project.is_repository() {
        RuleLayer::default()
    } else {
        RuleLayer::of_user(None, b"", &git::user_config(), &project.root)
    };
    let scope = FolderScope {
        rules: &rules,
        repository: None,
        case: SYSTEM_CASE,
        inherited: Inherited::default(),
        fingerprint: rules.fingerprint(context.policy.fingerprint(), &context.clock),
        depth: 0,
        focus: context.focus,
    };
    let walker = TreeWalker {
        context,
        walked: Mutex::new(WalkedTree::new(context.cache)),
    };
    let root = OpenFolder {
        handle: &folder,
        path: b"",
        stat,
    };
    walker.visit(root, scope)?.with_context(unreadable)?;

    // A project that was deleted or shut during the walk must not be saved as an empty one.
    folder.stat(b".").with_context(unreadable)?;
    project.require_present()?;
    Ok(walker.walked.into_inner().expect("no holder panics"))
}

struct TreeWalker<'a, 'c> {
    context: &'c ScanContext<'a>,
    walked: Mutex<WalkedTree<'a>>,
}

impl<'a> TreeWalker<'a, '_> {
    /// Lists the folder, adds its repository and rule files to the scope, and judges its entries.
    fn visit(&self, folder: OpenFolder, scope: FolderScope) -> Result<io::Result<()>> {
        let path = folder.path;
        let clock = &self.context.clock;
        let old = self.context.cache.folder(path);
        let mut listing = match FolderListing::of_names(folder.handle, folder.stat, old.as_ref()) {
            Ok(listing) => listing,
            Err(error) => return Ok(Err(error)),
        };

        let mut scope = scope;
        let repository = self.open_repository(path, &listing, scope.inherited);
        let user_rules;
        let repository_rules;
        let packed;
        if let Ok(Some(git)) = &repository {
            user_rules = RuleLayer::of_user(Some(scope.rules), path, &git.config, &git.work_dir);
            repository_rules = RuleLayer::of_repository(&user_rules, path, git);
            packed = (git.hash == HASH).then(|| WholeBlobs::new(&git.common_dir, HASH));
            scope = scope.under(&user_rules, clock);
            scope = scope.under(&repository_rules, clock);
            scope.case = rules::case_of(git);
            let stamp = git.stamp();
            scope.repository = Some(EnclosingRepository {
                git,
                packed: packed.as_ref(),
                prefix_length: rules::prefix_length(path),
                stamp,
                has_changed: old.as_ref().is_none_or(|old| old.repository != Some(stamp)),
            });
        }
        let unknown_rules = self.unknown_rules(path, &repository, scope.rules);
        if let Some(unknown_rules) = &unknown_rules {
            scope = scope.under(unknown_rules, clock);
        }
        if is_copy_of_git_folder(path, &listing, &scope) {
            scope.inherited.local_only = Some(Reason::Copy);
        }
        let own_rules = self.own_rules(path, &listing, scope.rules);
        if let Some(own_rules) = &own_rules {
            scope = scope.under(own_rules, clock);
        }

        let visit = FolderVisit::new(self.context, folder, scope, old.as_ref());
        if let Err(error) = self.look(&visit, &mut listing, old.as_ref()) {
            return Ok(Err(error));
        }
        self.judge_entries(&visit, &listing, old.as_ref()).map(Ok)
    }

    fn look<'r>(
        &self,
        visit: &FolderVisit,
        listing: &mut FolderListing<'a, 'r>,
        old: Option<&'r FolderRecord<'a>>,
    ) -> io::Result<()> {
        listing.look(
            visit.folder.handle,
            old,
            &self.context.clock,
            |name, old| visit.attention_for(name, old),
        )?;
        if let Some(paths) = self.context.reread {
            listing.forget(visit.folder.path, paths);
        }
        if listing.is_disturbed {
            self.walked().is_disturbed = true;
        }
        Ok(())
    }

    /// A repository in a folder that is or may be ignored is not opened, or it would be pushed.
    fn open_repository(
        &self,
        path: &[u8],
        listing: &FolderListing,
        inherited: Inherited,
    ) -> Result<Option<Arc<Repository>>> {
        let is_hidden = inherited.ignored || inherited.was_ignored || inherited.may_be_ignored;
        if is_hidden || !listing.has(b".git") {
            return Ok(None);
        }
        let Some(repository) = Repository::open(&self.context.policy.on_disk(path))? else {
            return Ok(None);
        };
        let repository = Arc::new(repository);
        let found = (path.into(), repository.clone());
        self.walked().repositories.push(found);
        Ok(Some(repository))
    }

    /// A `.git` or a git config that cannot be read may hold, or name, any rules.
    fn unknown_rules<'r>(
        &self,
        path: &'r [u8],
        repository: &Result<Option<Arc<Repository>>>,
        above: &'r RuleLayer<'r>,
    ) -> Option<RuleLayer<'r>> {
        let layer = |error: &anyhow::Error| {
            let dot_git = self.context.policy.on_disk(&join(path, b".git"));
            RuleLayer::of_unreadable_repository(above, path, &dot_git, error)
        };
        match repository {
            Ok(None) => None,
            Ok(Some(git)) => git.require_readable_config().as_ref().err().map(layer),
            Err(error) => Some(layer(error)),
        }
    }

    fn own_rules<'r>(
        &self,
        path: &'r [u8],
        listing: &FolderListing,
        above: &'r RuleLayer<'r>,
    ) -> Option<RuleLayer<'r>> {
        let file_named = |name: &[u8]| {
            if !listing.has(name) {
                return None;
            }
            Some(self.context.policy.on_disk(&join(path, name)))
        };
        let ignore = file_named(b".gitignore");
        let attributes = file_named(b".gitattributes");
        if ignore.is_none() && attributes.is_none() {
            return None;
        }
        Some(RuleLayer::of_folder(above, path, ignore, attributes))
    }

    /// Judges the entries that need it, and reports the folder if its record has changed.
    fn judge_entries(
        &self,
        visit: &FolderVisit,
        listing: &FolderListing<'a, '_>,
        old: Option<&FolderRecord<'a>>,
    ) -> Result<()> {
        let FolderVisit { folder, scope, .. } = *visit;
        // Most entries are unchanged files, which cost nothing more. The others go to the threads.
        let mut unsettled = Vec::new();
        let mut uses_repository = visit.is_top_of_repository();
        for seen in &listing.entries {
            match visit.settled(seen) {
                Some(old) => uses_repository |= old.depends_on_repository(),
                None => unsettled.push(seen),
            }
        }
        let judged = unsettled
            .par_iter()
            .map(|seen| self.judge_entry(visit, seen))
            .collect::<Result<Vec<_>>>()?;
        let mut present = judged.iter().flatten();
        uses_repository |= present.any(EntryRecord::depends_on_repository);

        let unreadable_rules = self.report_unreadable_rules(scope.rules)?;
        let mut record = FolderRecord {
            stat: match old {
                // Its names have not all been looked at, which the next scan has to see.
                Some(old) if visit.is_passing_through => old.stat,
                _ => self.context.clock.for_cache(folder.stat),
            },
            rules: (unreadable_rules == 0).then(|| scope.verdict_fingerprint()),
            repository: uses_repository.then(|| scope.repository_stamp()),
            ..FolderRecord::default()
        };
        let is_unchanged = old.is_some_and(|old| has_same_outline(old, &record, listing))
            && are_judged_as_before(&unsettled, &judged);
        if !is_unchanged {
            record.entries = visit.merge_entries(listing, judged);
            self.walked().changed.insert(folder.path.into(), record);
        }
        Ok(())
    }

    /// Returns how many of the rule files in force could not be read.
    fn report_unreadable_rules(&self, rules: &RuleLayer) -> Result<usize> {
        let mut count = 0;
        for file in rules.unreadable_files() {
            if file.is_exhaustion {
                bail!("{}", file.failure());
            }
            let key = (file.path.clone(), file.folder.clone());
            self.walked().unreadable_rules.insert(key, file.clone());
            count += 1;
        }
        Ok(count)
    }

    /// `None` if the entry has vanished.
    fn judge_entry(
        &self,
        visit: &FolderVisit,
        seen: &SeenEntry<'a, '_>,
    ) -> Result<Option<EntryRecord<'a>>> {
        let stat = match &seen.stat {
            Ok(stat) => *stat,
            Err(error) => return visit.unreadable_entry(seen, error),
        };
        if *seen.name == *b".git" {
            return Ok(Some(visit.dot_git_entry(seen)));
        }
        let path = join(visit.folder.path, &seen.name);
        let earlier = visit.earlier_facts(seen.old, &stat);
        let judge = PathJudge::new(self.context, &visit.scope, &path, stat, earlier)?;
        let outcome = if stat.is_dir() {
            self.enter_folder(visit, seen, &path, stat, &judge)?
        } else {
            self.keep_file(visit, seen, &path, stat, &judge)?
        };
        match outcome {
            Ok(record) => Ok(Some(EntryRecord {
                matches: judge.matches(),
                answers: judge.answers(),
                ..record
            })),
            Err(error) => {
                self.walked().is_disturbed |= platform::is_absent(&error);
                visit.unreadable_entry(seen, &error)
            }
        }
    }

    fn enter_folder(
        &self,
        visit: &FolderVisit,
        seen: &SeenEntry<'a, '_>,
        path: &[u8],
        stat: Stat,
        judge: &PathJudge,
    ) -> Result<io::Result<EntryRecord<'a>>> {
        let handle = &match visit.folder.handle.child(&seen.name) {
            Ok(handle) => handle,
            Err(error) => return Ok(Err(error)),
        };
        let verdict = judge.folder(handle);
        if let Some(inherited) = verdict.inside {
            let scope = FolderScope {
                inherited,
                depth: visit.scope.depth + 1,
                focus: visit.focus.map(|focus| focus.inside(&seen.name)),
                ..visit.scope
            };
            if let Err(error) = self.visit(OpenFolder { handle, path, stat }, scope)? {
                return Ok(Err(error));
            }
        }
        Ok(Ok(EntryRecord {
            // The folder's own record has the rest of its stat.
            stat: Stat {
                mode: stat.mode,
                ..Stat::default()
            },
            keep: verdict.keep,
            entered: verdict.inside.is_some(),
            ..EntryRecord::blank(seen.name.clone())
        }))
    }

    fn keep_file(
        &self,
        visit: &FolderVisit,
        seen: &SeenEntry<'a, '_>,
        path: &[u8],
        stat: Stat,
        judge: &PathJudge,
    ) -> Result<io::Result<EntryRecord<'a>>> {
        let mut record = EntryRecord::blank(seen.name.clone());
        record.stat = self.context.clock.for_cache(stat);
        record.keep = judge.file();
        if judge.awaits_git() {
            record.stat = clock::never_matching(stat);
        }
        if !matches!(record.keep, Some(Keep::Shared | Keep::LocalOnly(_))) {
            return Ok(Ok(record));
        }
        if let Some(old) = seen.old
            && can_reuse_content(old, stat, record.keep, NameMatches(judge.matches()))
        {
            record.blob = old.blob;
            record.chunks = old.chunks;
            record.is_database = old.is_database;
            record.fresh = old.keep != record.keep;
            return Ok(Ok(record));
        }
        if stat.is_placeholder() {
            record.keep = Some(Keep::Omitted(Reason::Placeholder));
            return Ok(Ok(record));
        }
        let same_size = seen
            .old
            .filter(|old| old.stat.size == stat.size && old.chunks.is_none());
        let source = FileToStore {
            folder: visit.folder.handle,
            name: &seen.name,
            path,
            stat,
            repository: visit.scope.repository,
            is_screened: record.keep == Some(Keep::Shared) && self.context.policy.holds_secrets(),
            keep: record.keep,
            likely: same_size.and_then(|old| old.blob),
        };
        let content = match read::store_file(self.context, source)? {
            Ok(content) => content,
            Err(error) => return Ok(Err(error)),
        };
        if record.keep == Some(Keep::Shared) {
            record.keep = match content.objection {
                Some(reason) => Some(Keep::LocalOnly(reason)),
                None => judge.content(content.id, &content.credentials),
            };
        }
        record.stat.size = content.size;
        record.blob = Some(content.id);
        record.chunks = content.chunks;
        record.is_database = content.is_database;
        record.fresh = true;
        Ok(Ok(record))
    }

    fn walked(&self) -> MutexGuard<'_, WalkedTree<'a>> {
        self.walked.lock().expect("no holder panics")
    }
}

/// Such a copy holds the config, and perhaps stashes of private files. One that git tracks is a
/// test fixture or the like.
fn is_copy_of_git_folder(path: &[u8], listing: &FolderListing, scope: &FolderScope) -> bool {
    let is_tracked = |around: EnclosingRepository| {
        matches!(around.git.tracks_under(around.relative(path)), Ok(true))
    };
    !path.is_empty() && listing.looks_like_git_folder() && !scope.repository.is_some_and(is_tracked)
}

/// A file that becomes shared is read again, since its content has not been checked for that.
fn can_reuse_content(
    old: &EntryRecord,
    stat: Stat,
    keep: Option<Keep>,
    matches: NameMatches,
) -> bool {
    let becomes_screened =
        matches.has(NameMatch::Screened) && !NameMatches(old.matches).has(NameMatch::Screened);
    let becomes_shared = keep == Some(Keep::Shared) && (old.keep != keep || becomes_screened);
    let has_same_form = old.chunks.is_some() == read::is_for_chunks(keep, stat.size);
    // Taking a file's content off the disk changes neither its size nor when it was modified.
    let is_evicted =
        stat.is_placeholder() && old.stat.size == stat.size && old.stat.mtime == stat.mtime;
    (old.stat == stat || is_evicted) && old.blob.is_some() && has_same_form && !becomes_shared
}

/// Compares all of a folder's record but the entries themselves.
fn has_same_outline(old: &FolderRecord, new: &FolderRecord, listing: &FolderListing) -> bool {
    old.stat == new.stat
        && old.rules == new.rules
        && old.repository == new.repository
        && old.entries.len() == listing.entries.len()
}

fn are_judged_as_before<'a>(
    seen: &[&SeenEntry<'a, '_>],
    judged: &[Option<EntryRecord<'a>>],
) -> bool {
    let mut pairs = seen.iter().zip(judged);
    pairs.all(|(seen, new)| new.is_some() && seen.old == new.as_ref())
}
