//! The parallel walk. It reads what changed, and reports each folder that differs from its cached record.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result, bail};
use bstr::BString;
use gix::glob::pattern::Case;
use rayon::prelude::*;

use super::Clock;
use super::cache::{Cache, Entry, Folder as Record};
use super::judge::{Inherited, Judge, Scope};
use super::policy::Policy;
use super::read::Source;
use super::rules::Layer;
use super::secrets::Secrets;
use crate::git::{self, Progress, Repository};
use crate::platform::{self, Folder, Stat};
use crate::store::{HASH, Id, Keep, Reason, Store, WholeBlobs, Writer, join};
use crate::text;

pub struct Scan<'a> {
    pub store: &'a Store,
    pub policy: Policy<'a>,
    pub cache: &'a Cache<'a>,
    pub writer: &'a Writer,
    /// The shared tree of the previous snapshot.
    pub previous: Option<Id>,
    pub focus: Option<&'a HashSet<BString>>,
    pub clock: Clock,
    pub progress: Progress<'a>,
    pub secrets: OnceLock<Secrets>,
    pub files_read: AtomicU64,
}

/// What a walk found.
#[derive(Default)]
pub struct Findings<'a> {
    pub changed: HashMap<BString, Record<'a>>,
    /// By the path of their working tree.
    pub repositories: Vec<(BString, Arc<Repository>)>,
}

type Found<'a> = Mutex<Findings<'a>>;

/// An entry whose stat has been taken, with its cached self.
struct Seen<'a, 'b> {
    name: Cow<'a, [u8]>,
    stat: io::Result<Stat>,
    old: Option<&'b Entry<'a>>,
}

/// One folder being visited.
struct Here<'b> {
    folder: &'b Folder,
    path: &'b [u8],
    scope: Scope<'b>,
    same_rules: bool,
    same_repository: bool,
}

impl<'a> Scan<'a> {
    pub fn secrets(&self) -> &Secrets {
        self.secrets.get_or_init(|| Secrets::load(self.store))
    }

    pub fn was_shared(&self, path: &[u8], id: Id) -> bool {
        let lookup = |tree| self.store.objects().ok()?.lookup(tree, path).ok()?;
        self.previous
            .and_then(lookup)
            .is_some_and(|entry| entry.id == id)
    }

    pub fn walk(&self) -> Result<Findings<'a>> {
        let root = self.policy.root;
        let unreadable = || format!("could not read {}", text::show_path(root));
        let stat = platform::lstat(root).with_context(unreadable)?;
        let folder = Folder::open(root).with_context(unreadable)?;
        // A repository brings the user's rules with it, by way of its own config.
        let config = (!self.store.project.is_repository()).then(git::user_config);
        let rules = config.map_or(Layer::new(None, b"", None, None), |config| {
            user_layer(None, b"", &config)
        });
        let scope = Scope {
            rules: &rules,
            repository: None,
            packed: None,
            repository_base: 0,
            repository_stamp: 0,
            case: if cfg!(any(target_os = "macos", windows)) {
                Case::Fold
            } else {
                Case::Sensitive
            },
            inherited: Inherited::default(),
            fingerprint: rules.fingerprint(self.policy.fingerprint(), &self.clock),
            depth: 0,
        };
        let found = Found::default();
        self.visit(&folder, b"", stat, scope, &found)?
            .with_context(unreadable)?;
        folder.stat(b".").with_context(unreadable)?;
        self.store.project.require_present()?;
        Ok(found
            .into_inner()
            .expect("a panic would have ended the walk"))
    }

    /// The outer error is the store's; the inner one means that this folder cannot be listed.
    fn visit(
        &self,
        folder: &Folder,
        path: &[u8],
        stat: Stat,
        scope: Scope,
        found: &Found<'a>,
    ) -> Result<io::Result<()>> {
        let old = self.cache.folder(path);
        let old_entries = old.as_ref().map_or(&[][..], |old| &old.entries);
        let look = |name: Cow<'a, [u8]>, old| {
            let stat = folder.stat(&name);
            (!stat.as_ref().is_err_and(platform::is_absent)).then_some(Seen { name, stat, old })
        };
        let seen: Vec<Seen> = if old.as_ref().is_some_and(|old| old.stat == stat) {
            old_entries
                .iter()
                .filter_map(|old| look(old.name.clone(), Some(old)))
                .collect()
        } else {
            let mut names = match folder.names() {
                Ok(names) => names,
                Err(error) => return Ok(Err(error)),
            };
            // Half-written by a restore, and perhaps from a private file.
            names.retain(|name| !name.starts_with(platform::TEMP_PREFIX.as_bytes()));
            names.sort_unstable();
            names.dedup();
            let cached = |name: &[u8]| {
                old_entries
                    .binary_search_by(|old| (*old.name).cmp(name))
                    .ok()
                    .map(|at| &old_entries[at])
            };
            names
                .into_iter()
                .map(|name| (cached(&name), name))
                .filter_map(|(old, name)| look(name.into(), old))
                .collect()
        };

        let has = |name: &[u8]| seen.binary_search_by(|seen| (*seen.name).cmp(name)).is_ok();
        let on_disk = |name: &[u8]| {
            self.policy
                .root
                .join(platform::bytes_path(&join(path, name)))
        };
        let mut scope = scope;
        let is_hidden = scope.inherited.ignored || scope.inherited.was_ignored;
        let repository = (has(b".git") && !is_hidden)
            .then(|| Repository::open(&on_disk(b"")))
            .flatten()
            .map(Arc::new);
        let (user_rules, repository_rules, own_rules, packed);
        if let Some(repository) = &repository {
            let info = |name| Some(repository.common_dir.join("info").join(name));
            user_rules = user_layer(Some(scope.rules), path, &repository.config);
            repository_rules =
                Layer::new(Some(&user_rules), path, info("exclude"), info("attributes"));
            let fingerprint = user_rules.fingerprint(scope.fingerprint, &self.clock);
            packed =
                (repository.hash == HASH).then(|| WholeBlobs::new(&repository.common_dir, HASH));
            scope = Scope {
                rules: &repository_rules,
                repository: Some(repository),
                packed: packed.as_ref(),
                repository_base: if path.is_empty() { 0 } else { path.len() + 1 },
                repository_stamp: repository.stamp(),
                case: if repository.flag("core.ignoreCase") {
                    Case::Fold
                } else {
                    Case::Sensitive
                },
                fingerprint: repository_rules.fingerprint(fingerprint, &self.clock),
                ..scope
            };
            found
                .lock()
                .expect("no holder panics")
                .repositories
                .push((path.into(), repository.clone()));
        }
        // A copy of a git folder holds its config, and perhaps stashes of private files.
        let is_git_folder = !path.is_empty()
            && [&b"HEAD"[..], b"objects", b"refs", b"config"]
                .into_iter()
                .all(has);
        if is_git_folder
            && !scope.repository.is_some_and(|repository| {
                repository.tracks_under(path.get(scope.repository_base..).unwrap_or_default())
            })
        {
            scope.inherited.local_only = Some(Reason::Copy);
        }
        let [ignore, attributes] =
            [&b".gitignore"[..], b".gitattributes"].map(|name| has(name).then(|| on_disk(name)));
        if ignore.is_some() || attributes.is_some() {
            own_rules = Layer::new(Some(scope.rules), path, ignore, attributes);
            scope = Scope {
                rules: &own_rules,
                fingerprint: own_rules.fingerprint(scope.fingerprint, &self.clock),
                ..scope
            };
        }

        let mut hasher = DefaultHasher::new();
        (scope.fingerprint, scope.inherited, scope.case == Case::Fold).hash(&mut hasher);
        let rules = hasher.finish();
        let same_rules = old.as_ref().is_some_and(|old| old.rules == rules);
        let same_repository = old
            .as_ref()
            .is_some_and(|old| old.repository == scope.repository_stamp);
        let here = Here {
            folder,
            path,
            scope,
            same_rules,
            same_repository,
        };

        // Most entries are unchanged files, which cost nothing more. The rest is worth sharing out.
        let is_settled = |seen: &Seen| {
            seen.old.is_some_and(|old| {
                let is_out_of_focus = || {
                    self.focus
                        .is_some_and(|focus| !focus.contains(&join(path, &old.name)))
                };
                let is_same_file = seen.stat.as_ref().is_ok_and(|stat| match stat.is_dir() {
                    true => stat.mode == old.stat.mode && is_out_of_focus(),
                    false => *stat == old.stat,
                });
                is_same_file
                    && same_rules
                    && (same_repository || old.answers == 0)
                    && *old.name != *b".git"
            })
        };
        let open: Vec<&Seen> = seen.iter().filter(|seen| !is_settled(seen)).collect();
        let judged = open
            .par_iter()
            .map(|seen| self.entry(&here, seen, found))
            .collect::<Result<Vec<_>>>()?;

        let uses_repository = seen
            .iter()
            .any(|seen| is_settled(seen) && seen.old.is_some_and(|old| old.answers != 0))
            || judged.iter().flatten().any(|entry| entry.answers != 0);
        let repository = if uses_repository {
            scope.repository_stamp
        } else {
            0
        };
        let stat = self.clock.trusted(stat);
        let is_unchanged = old.as_ref().is_some_and(|old| {
            (old.stat, old.rules, old.repository, old.entries.len())
                == (stat, rules, repository, seen.len())
                && open
                    .iter()
                    .zip(&judged)
                    .all(|(seen, new)| new.is_some() && seen.old == new.as_ref())
        });
        if !is_unchanged {
            let mut judged = judged.into_iter();
            let entry = |seen: &Seen<'a, '_>| {
                if is_settled(seen) {
                    seen.old.cloned()
                } else {
                    judged.next().flatten()
                }
            };
            let record = Record {
                stat,
                rules,
                repository,
                entries: seen.iter().filter_map(entry).collect(),
                ..Record::default()
            };
            found
                .lock()
                .expect("no holder panics")
                .changed
                .insert(path.into(), record);
        }
        Ok(Ok(()))
    }

    /// `None` if the entry has vanished.
    fn entry(
        &self,
        here: &Here,
        seen: &Seen<'a, '_>,
        found: &Found<'a>,
    ) -> Result<Option<Entry<'a>>> {
        let name = seen.name.clone();
        let blank = Entry {
            name,
            stat: Stat::default(),
            matches: 0,
            answers: 0,
            keep: None,
            blob: None,
            entered: false,
            fresh: false,
        };
        let unreadable = |error: &io::Error, blank: Entry<'a>| {
            if platform::is_exhaustion(error) {
                bail!(
                    "could not read {}: {error}",
                    text::printable(join(here.path, &seen.name))
                );
            }
            let keep = (!here.scope.inherited.omitted).then_some(Keep::Omitted(Reason::Unreadable));
            Ok((!platform::is_absent(error)).then_some(Entry { keep, ..blank }))
        };
        let stat = match &seen.stat {
            Ok(stat) => *stat,
            Err(error) => return unreadable(error, blank),
        };
        if *seen.name == *b".git" {
            let starts_here = here.scope.repository.is_some()
                && here.scope.repository_base == join(here.path, b"x").len() - 1;
            let is_lost = !starts_here && !here.scope.inherited.omitted;
            return Ok(Some(Entry {
                keep: is_lost.then_some(Keep::Omitted(Reason::GitFolder)),
                ..blank
            }));
        }
        let path = join(here.path, &seen.name);
        let is_same_kind =
            |old: &&Entry| old.stat.mode != 0 && old.stat.mode >> 12 == stat.mode >> 12;
        let matches = seen
            .old
            .filter(is_same_kind)
            .filter(|_| here.same_rules)
            .map(|old| old.matches);
        let answers = seen
            .old
            .filter(|_| here.same_repository && here.same_rules)
            .map_or(0, |old| old.answers);
        let judge = Judge::new(self, &here.scope, &path, &stat, matches, answers);
        here.scope.rules.require_read()?;

        let outcome = if stat.is_dir() {
            self.enter(here, &judge, &path, stat, found, blank.clone())?
        } else {
            self.keep_file(here, &judge, seen, &path, stat, blank.clone())?
        };
        match outcome {
            Ok(entry) => Ok(Some(Entry {
                matches: judge.matches,
                answers: judge.answers.get(),
                ..entry
            })),
            Err(error) => unreadable(&error, blank),
        }
    }

    fn enter(
        &self,
        here: &Here,
        judge: &Judge,
        path: &[u8],
        stat: Stat,
        found: &Found<'a>,
        blank: Entry<'a>,
    ) -> Result<io::Result<Entry<'a>>> {
        let folder = match here.folder.child(&blank.name) {
            Ok(folder) => folder,
            Err(error) => return Ok(Err(error)),
        };
        let (keep, inherited) = judge.folder(&blank.name, &folder);
        let listed = match inherited {
            Some(inherited) => self.visit(
                &folder,
                path,
                stat,
                Scope {
                    inherited,
                    depth: here.scope.depth + 1,
                    ..here.scope
                },
                found,
            )?,
            None => Ok(()),
        };
        let stat = Stat {
            mode: stat.mode,
            ..Stat::default()
        };
        Ok(listed.map(|()| Entry {
            stat,
            keep,
            entered: inherited.is_some(),
            ..blank
        }))
    }

    fn keep_file(
        &self,
        here: &Here,
        judge: &Judge,
        seen: &Seen,
        path: &[u8],
        stat: Stat,
        blank: Entry<'a>,
    ) -> Result<io::Result<Entry<'a>>> {
        let keep = judge.file(&stat);
        let entry = Entry {
            stat: self.clock.trusted(stat),
            keep,
            ..blank
        };
        if !matches!(keep, Some(Keep::Shared | Keep::LocalOnly(_))) {
            return Ok(Ok(entry));
        }
        // Only content that was let through before may be shared without another look.
        let unchanged = seen
            .old
            .filter(|old| old.stat == stat && (old.keep == keep || keep != Some(Keep::Shared)));
        if let Some(old) = unchanged.filter(|old| old.blob.is_some()) {
            return Ok(Ok(Entry {
                blob: old.blob,
                fresh: old.keep != keep,
                ..entry
            }));
        }
        let likely = seen
            .old
            .filter(|old| old.stat.size == stat.size)
            .and_then(|old| old.blob);
        let source = Source {
            folder: here.folder,
            name: &seen.name,
            path,
            stat,
            likely,
        };
        Ok(self
            .read(source, &here.scope)?
            .map(|(id, size, objection)| {
                let reason = (keep == Some(Keep::Shared))
                    .then(|| objection.or_else(|| judge.content(id)))
                    .flatten();
                let stat = Stat { size, ..entry.stat };
                Entry {
                    stat,
                    keep: reason.map(Keep::LocalOnly).or(keep),
                    blob: Some(id),
                    fresh: true,
                    ..entry
                }
            }))
    }
}

pub fn user_layer<'a>(
    parent: Option<&'a Layer<'a>>,
    path: &[u8],
    config: &gix::config::File,
) -> Layer<'a> {
    let ignore = git::user_rule_file(config, "core.excludesFile", "ignore");
    Layer::new(
        parent,
        path,
        ignore,
        git::user_rule_file(config, "core.attributesFile", "attributes"),
    )
}
