//! Working tree to snapshot. It only ever reads the project.

mod assemble;
mod cache;
mod git_files;
mod git_index;
mod git_state;
mod hosts;
mod judge;
mod outside;
mod policy;
mod privacy;
mod read;
mod rules;
mod secrets;
mod walk;

use std::collections::HashSet;
use std::time::Instant;

use anyhow::Result;
use bstr::ByteSlice;

pub use self::git_state::standing_warnings;
pub use self::outside::{OutsideFiles, capture_outside};
pub use self::policy::{is_in_rebuildable, own_folders};

use self::assemble::Assembly;
use self::cache::Cache;
use self::policy::Policy;
use self::walk::Scan;
use crate::config::Settings;
use crate::git::Progress;
use crate::platform::{self, Stat};
use crate::store::{Draft, Journal, Keep, Lock, Modes, Parts, Snapshot, Store, retention};

pub struct Request<'a> {
    /// What triggered it. It is published, so it must hold no secret.
    pub subject: &'a str,
    /// Paths to add to the subject, if they are shared: the names of the others are private too.
    pub paths: &'a [bstr::BString],
    /// The only folders to look into, for a caller that scanned a moment ago and knows what it changed.
    pub focus: Option<&'a HashSet<bstr::BString>>,
    /// Makes a snapshot even of an unchanged tree.
    pub force: bool,
    /// Off for the snapshots around a restore, which must work on the worst day too.
    pub respects_limits: bool,
    /// For the wait on another process's lock.
    pub deadline: Instant,
    pub progress: Progress<'a>,
}

impl<'a> Request<'a> {
    pub fn new(subject: &'a str) -> Self {
        Self {
            subject,
            paths: &[],
            focus: None,
            force: false,
            respects_limits: true,
            deadline: Lock::patience(),
            progress: &|_| {},
        }
    }
}

pub struct Capture {
    /// The working tree as it is now.
    pub snapshot: Snapshot,
    pub created: bool,
    /// The snapshot before it, if it is new.
    pub previous: Option<Snapshot>,
    /// What could not be saved of a repository's state.
    pub warnings: Vec<String>,
}

/// Makes sure that the newest snapshot is the working tree.
pub fn capture(store: &Store, settings: &Settings, request: &Request) -> Result<Capture> {
    let lock = store.lock(request.deadline)?;
    scan(store, settings, request, &lock, true)
}

/// The same, for a caller that holds the lock.
pub fn capture_locked(
    store: &Store,
    settings: &Settings,
    request: &Request,
    lock: &Lock,
) -> Result<Capture> {
    scan(store, settings, request, lock, true)
}

/// Keeps a file that we wrote from private ones local-only, until it is committed.
pub fn keep_private(store: &Store, path: &[u8]) -> Result<()> {
    let (_lock, secrets) = (store.lock(Lock::patience())?, secrets::Secrets::load(store));
    secrets.add(path, secrets::Until::Committed);
    secrets.save()
}

/// Makes the next scan read everything again.
pub fn forget_cache(store: &Store) {
    for name in [cache::FILE, git_state::CACHE] {
        let _ = std::fs::remove_file(store.dir.join(name));
    }
}

/// The working tree, compared with the newest snapshot.
#[derive(Clone, Debug)]
pub enum Preview {
    /// Nothing has changed since this one.
    Saved(Snapshot),
    /// Its objects are in the store, and are sure to stay there only while the store's lock is held.
    Unsaved(Draft),
}

impl Preview {
    pub fn tree(&self) -> crate::store::Id {
        match self {
            Self::Saved(snapshot) => snapshot.tree,
            Self::Unsaved(draft) => draft.tree,
        }
    }
}

/// Looks at the working tree without adding a snapshot.
pub fn preview(store: &Store, settings: &Settings, lock: &Lock) -> Result<Preview> {
    let snapshot = lax_preview(store, settings, lock)?;
    if snapshot.seq != 0 {
        return Ok(Preview::Saved(snapshot));
    }
    Ok(Preview::Unsaved(Draft {
        tree: snapshot.tree,
        subject: snapshot.subject,
        files: snapshot.files,
        bytes: snapshot.bytes,
        origin: snapshot.origin,
    }))
}

/// The working tree as a snapshot that has no number and no ref. Its objects are sure to exist while
/// `lock` is held. If nothing has changed it is the newest snapshot.
pub fn lax_preview(store: &Store, settings: &Settings, lock: &Lock) -> Result<Snapshot> {
    Ok(scan(store, settings, &Request::new("working tree"), lock, false)?.snapshot)
}

fn scan(
    store: &Store,
    settings: &Settings,
    request: &Request,
    lock: &Lock,
    keep: bool,
) -> Result<Capture> {
    store.project.require_present()?;
    platform::raise_open_file_limit();
    // Another thread reads the cache while the store's packs are opened.
    let (threads, mut journal) = (platform::threads()?, Journal::default());
    let (objects, latest) = threads.in_place_scope(|scope| {
        scope.spawn(|_| journal = cache::open_journal(store));
        store
            .objects()
            .and_then(|objects| store.lax_latest(&objects).map(|latest| (objects, latest)))
    })?;
    let previous = latest
        .as_ref()
        .and_then(|latest| latest.parts(&objects).ok());
    let is_alive = |(seq, id)| {
        store
            .read_ref(&Store::snapshot_ref(seq))
            .is_ok_and(|found| found == Some(id))
            && objects.has(id)
    };
    let cache = Cache::load(&journal)
        .filter(|cache| cache.snapshot.is_some_and(is_alive))
        .unwrap_or_default();
    let writer = store.writer();
    let scan = Scan {
        store,
        policy: Policy::new(store, settings)?,
        cache: &cache,
        writer: &writer,
        previous: previous.map(|parts| parts.shared),
        focus: request.focus,
        clock: Clock::now(),
        progress: request.progress,
        secrets: Default::default(),
        files_read: Default::default(),
    };
    let mut findings = threads.install(|| scan.walk())?;

    let git = git_state::capture(
        &scan,
        &objects,
        &findings.repositories,
        previous.map(|parts| parts.git),
    )?;
    let (warnings, _histories) = (git.warnings, git.histories);

    let is_described = |latest: &&Snapshot| {
        cache.snapshot == Some((latest.seq, latest.id))
            && findings.changed.is_empty()
            && previous.is_some_and(|parts| parts.git == git.tree)
    };
    if let Some(latest) = latest
        .as_ref()
        .filter(is_described)
        .filter(|_| !request.force)
    {
        return Ok(Capture {
            snapshot: latest.clone(),
            created: false,
            previous: None,
            warnings,
        });
    }
    let guess = previous
        .and_then(|parts| parts.all_modes(&objects).ok())
        .unwrap_or_else(Modes::default)
        .usual;
    let (parts, summary) = Assembly {
        scan: &scan,
        findings: &mut findings,
    }
    .run(guess)?;
    scan.secrets
        .get()
        .map_or(Ok(()), |secrets| secrets.save())?;
    drop(scan);
    let shared_now = |path: &[u8]| {
        let (folder, name) = path.rsplit_once_str("/").unwrap_or((b"", path));
        let folder = findings
            .changed
            .get(folder.as_bstr())
            .cloned()
            .or_else(|| cache.folder(folder))?;
        folder
            .entries
            .iter()
            .find(|entry| *entry.name == *name)
            .map(|entry| entry.keep == Some(Keep::Shared))
    };

    let is_shared = |path: &&bstr::BString| {
        let was_shared =
            previous.is_some_and(|old| matches!(objects.lookup(old.shared, path), Ok(Some(_))));
        !path.is_empty() && shared_now(path).unwrap_or(was_shared)
    };
    let named = request.paths.iter().take(20).filter(is_shared).take(3);
    let subject = named.fold(request.subject.to_string(), |subject, path| {
        format!("{subject} {path}")
    });
    let draft = Draft {
        tree: Parts {
            git: git.tree,
            ..parts
        }
        .write(&writer)?,
        subject,
        files: summary.files,
        bytes: summary.bytes,
        origin: crate::store::Origin::WorkingTree {
            policy: store.lax_withheld(settings).digest(),
        },
    };
    let capture = match latest
        .clone()
        .filter(|latest| latest.tree == draft.tree && !latest.is_imported() && !request.force)
    {
        Some(snapshot) => {
            writer.finish()?;
            Capture {
                snapshot,
                created: false,
                previous: None,
                warnings,
            }
        }
        None if keep => {
            if request.respects_limits {
                retention::require_room(&store.dir)
                    .and_then(|()| retention::require_under_limit(settings))?;
            }
            Capture {
                snapshot: store.add_snapshot(lock, &writer, draft)?,
                created: true,
                previous: latest,
                warnings,
            }
        }
        None => {
            writer.finish()?;
            return Ok(Capture {
                snapshot: draft.lax_unnumbered(),
                created: false,
                previous: None,
                warnings,
            });
        }
    };
    // The snapshot is safe. A cache that cannot be written only makes the next scan slower.
    let _ = cache.save(
        &journal,
        (capture.snapshot.seq, capture.snapshot.id),
        &findings.changed,
        &summary.folders,
    );
    Ok(capture)
}

/// Reads bytes as each of the private files that a scan keeps.
#[cfg(any(test, fuzzing))]
pub fn decode_caches(data: &[u8]) {
    let _ = (
        cache::decode(data),
        secrets::Secrets::default().replay(data),
    );
    let segment = [cache::VERSION, data].concat();
    let framing = [segment.len() as u32, crc32fast::hash(&segment)].map(u32::to_le_bytes);
    let journal = Journal::parse([framing.as_flattened(), &segment].concat());
    let _ = Cache::load(&journal).map(|cache| cache.folder(b"").is_some());
}

/// When the scan began. A file stamped about then could change again without its stamp changing.
struct Clock {
    start: i64,
}

impl Clock {
    /// A change time that no file has, so that the entry never matches.
    const DISTRUSTED: i64 = i64::MIN;

    fn now() -> Self {
        Self {
            start: jiff::Timestamp::now().as_nanosecond() as i64,
        }
    }

    fn is_racy(&self, stat: &Stat) -> bool {
        const SECOND: i64 = 1_000_000_000;
        // File systems stamp with a clock that ticks every few milliseconds, or, like FAT, every two seconds.
        let tick = if stat.ctime % (SECOND / 100) == 0 {
            2 * SECOND + SECOND / 50
        } else {
            SECOND / 50
        };
        // On FAT the change time is the creation time, so a recent mtime counts too. One far ahead was set on purpose.
        let is_recent = |time: i64| time > self.start - tick;
        is_recent(stat.ctime) || (is_recent(stat.mtime) && stat.mtime < self.start + 3600 * SECOND)
    }

    fn trusted(&self, stat: Stat) -> Stat {
        if self.is_racy(&stat) {
            Stat {
                ctime: Self::DISTRUSTED,
                ..stat
            }
        } else {
            stat
        }
    }
}
