//! Reads a destructive command's targets afresh, and proves their stored copies. A scan trusts a file's
//! stat, which a write through a memory map need not change, and it never reads the store back.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail};
use bstr::BString;
use rayon::prelude::*;

use crate::platform;
use crate::shell::{Reach, Target};
use crate::store::{BulkParts, Id, Kind, Objects, Parts, Snapshot, Store, Writer};
use crate::text::{self, MB};
use crate::timeline::View;

#[derive(Clone, Copy)]
struct AuditBudget {
    files: usize,
    bytes: u64,
}

/// For what the command is sure to destroy.
const CERTAIN: AuditBudget = AuditBudget {
    files: 5000,
    bytes: 256 * MB,
};
/// For folders of which it destroys an unknown part, as `git reset --hard` does.
const POSSIBLE: AuditBudget = AuditBudget {
    files: 500,
    bytes: 32 * MB,
};
/// Each batch opens the store anew.
const BATCH: usize = 200;

struct AuditedFile {
    path: BString,
    id: Id,
    kind: Kind,
    /// Only a regular file can change and keep its stat.
    is_regular: bool,
    size: u64,
    rank: AuditRank,
}

/// The least comes first. A local-only file has no other copy, and one written lately is the likeliest
/// to be mapped.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct AuditRank {
    is_only_inside_a_target: bool,
    is_shared: bool,
    mtime: Reverse<i64>,
}

/// Returns the files whose content is not what the snapshot holds. A damaged copy is an error.
pub fn audit(store: &Store, snapshot: &Snapshot, targets: &[Target]) -> Result<HashSet<BString>> {
    let objects = store.objects()?;
    let view = View::of(&objects, snapshot)?;
    let mut certain = Vec::new();
    let mut possible = Vec::new();
    for target in targets {
        let scopes = match target.reach {
            Reach::Moved | Reach::GitState => continue,
            Reach::Whole | Reach::Content => &mut certain,
            _ if target.path.is_file() => &mut certain,
            _ => &mut possible,
        };
        scopes.extend(store.project.relative(&target.path));
    }
    let mut files = choose(store, &view, &certain, CERTAIN)?;
    // Bulk data would use up this small budget, and such commands seldom take it.
    let parts = Parts {
        bulk: BulkParts::default(),
        ..view.parts
    };
    files.extend(choose(
        store,
        &View::new(&objects, parts)?,
        &possible,
        POSSIBLE,
    )?);

    let stale: Vec<Vec<BString>> = platform::threads()?.install(|| {
        let check = |batch: &[AuditedFile]| stale_among(store, batch);
        files.par_chunks(BATCH).map(check).collect::<Result<_>>()
    })?;
    Ok(stale.into_iter().flatten().collect())
}

fn choose(
    store: &Store,
    view: &View,
    scopes: &[BString],
    mut budget: AuditBudget,
) -> Result<Vec<AuditedFile>> {
    let mut listed = BTreeMap::new();
    for scope in scopes {
        // Looking a file up keeps the folder's tree, which listing it would read again for each one.
        match view.item(scope)? {
            Some(item) if item.is_dir() => listed.extend(view.files(scope)?),
            Some(item) => listed.extend([(scope.clone(), item)]),
            None => {}
        }
    }
    let named: HashSet<&BString> = scopes.iter().collect();
    let mut files = Vec::new();
    for (path, item) in listed {
        // What has gone since the scan is not there for the command to destroy.
        let Ok(stat) = platform::lstat(&store.project.path_of(&path)) else {
            continue;
        };
        files.push(AuditedFile {
            rank: AuditRank {
                is_only_inside_a_target: !named.contains(&path),
                is_shared: !view.is_local_only(&path)?,
                mtime: Reverse(stat.mtime),
            },
            path,
            id: item.id,
            kind: item.kind,
            is_regular: stat.is_file(),
            size: stat.size,
        });
    }
    files.sort_by(|a, b| a.rank.cmp(&b.rank));
    files.retain(|file| budget.take(file.size));
    Ok(files)
}

impl AuditBudget {
    /// Returns whether there was room for a file of this size.
    fn take(&mut self, size: u64) -> bool {
        let has_room = self.files > 0 && size <= self.bytes;
        if has_room {
            self.files -= 1;
            self.bytes -= size;
        }
        has_room
    }
}

fn stale_among(store: &Store, files: &[AuditedFile]) -> Result<Vec<BString>> {
    let objects = store.objects()?;
    let mut stale = Vec::new();
    for file in files {
        if file.is_regular && !has_saved_content(store, file) {
            stale.push(file.path.clone());
        } else {
            require_sound(store, &objects, file)?;
        }
    }
    Ok(stale)
}

/// A file that cannot be read counts as changed, and the next scan reports it.
fn has_saved_content(store: &Store, file: &AuditedFile) -> bool {
    let opened = platform::open_to_read(&store.project.path_of(&file.path));
    let id = opened.and_then(|mut opened| Writer::hash_as(file.kind, &mut opened, file.size));
    id.is_ok_and(|id| id == file.id)
}

fn require_sound(store: &Store, objects: &Objects, file: &AuditedFile) -> Result<()> {
    if !objects.is_file_sound(file.id) {
        let path = text::show_path(&store.project.path_of(&file.path));
        bail!("the saved copy of {path} is damaged");
    }
    Ok(())
}
