//! A project that is moved or renamed keeps its store. It has moved only if the folder is the very same,
//! by device, inode and birth time. In any doubt it is a copy, and gets a store of its own.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::place::PlaceRecord;
use super::record::StoreRecord;
use super::root::{Project, is_folder};
use crate::config::locations::DataFile;
use crate::platform::{self, FolderId};
use crate::text;

/// So that records that lead in a circle end.
const MOST_MOVES: usize = 100;

impl Project {
    /// If it has no store, and is a folder that had one at another path, gives it that store. Returns
    /// whether it did.
    pub fn claim_store_if_moved(&self) -> Result<bool> {
        claim_for_any(std::slice::from_ref(self))
    }

    /// For a project whose folder is gone, or is another one: looks whether it has only been renamed, and if
    /// so has its store follow. Returns whether it did.
    pub fn follow_rename(&self) -> Result<bool> {
        let recorded = StoreRecord::load(&self.store_dir()?)?.and_then(|record| record.folder);
        let (Some(recorded), Some(parent)) = (recorded, self.root.parent()) else {
            return Ok(false);
        };
        // What cannot be listed here is found once a command is given in it.
        for sibling in platform::list(parent).unwrap_or_default() {
            if sibling != self.root
                && FolderId::of(&sibling).is_ok_and(|found| found.is_surely(recorded))
            {
                return Self::at(sibling).claim_store_if_moved();
            }
        }
        Ok(false)
    }

    /// The project that was at this path when it had the store with this id, wherever it has gone since.
    pub fn followed_to_store(self, store_id: Option<&str>) -> Result<Self> {
        let mut project = self.clone();
        for _ in 0..MOST_MOVES {
            let record = StoreRecord::load(&project.store_dir()?)?;
            if record.is_some_and(|record| store_id.is_none_or(|id| id == record.id)) {
                return Ok(project);
            }
            match moved_to(&project.root)? {
                Some(root) => project = Self::at(root),
                None => break,
            }
        }
        Ok(self)
    }
}

/// Like [`Project::claim_store_if_moved`], for the first of these that has moved.
pub(super) fn claim_for_any(projects: &[Project]) -> Result<bool> {
    let mut storeless = Vec::new();
    for project in projects {
        if !project.is_outside()
            && !project.store_exists()?
            && let Ok(folder) = FolderId::of(&project.root)
        {
            storeless.push((project, folder));
        }
    }
    if storeless.is_empty() {
        return Ok(false);
    }
    for store_dir in platform::children(&DataFile::Stores.path()?)? {
        // A record that cannot be read leaves a doubt, which makes the project a copy.
        let Ok(Some(record)) = StoreRecord::load(&store_dir) else {
            continue;
        };
        for (project, folder) in &storeless {
            if record
                .folder
                .is_some_and(|recorded| recorded.is_surely(*folder))
                && let Some(former) = record.project()
                && (former == **project || has_left(&former.root, *folder))
            {
                hand_over(&store_dir, record, &former, project)?;
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// One folder can be at two paths, as through a bind mount. A name that only changed its case has left.
fn has_left(former: &Path, folder: FolderId) -> bool {
    match FolderId::of(former) {
        Ok(found) => found != folder || platform::resolve(former) != former,
        Err(error) => platform::is_absent(&error),
    }
}

/// The new path gets its store last, so a move that is cut short is found and made again.
fn hand_over(
    store_dir: &Path,
    mut record: StoreRecord,
    former: &Project,
    project: &Project,
) -> Result<()> {
    if former != project {
        let vacated = PlaceRecord {
            store: former.store_name(&format!("{:012x}", fastrand::u64(..1 << 48))),
            moved_to: Some(project.stored_name()),
        };
        vacated.write(&former.root)?;
        record.root = project.stored_name();
        record.write(store_dir)?;
    }
    let taken = PlaceRecord {
        store: String::from_utf8_lossy(platform::file_name(store_dir)).into(),
        moved_to: None,
    };
    taken.write(&project.root)
}

fn moved_to(root: &Path) -> Result<Option<PathBuf>> {
    let stored = PlaceRecord::of(root)?.and_then(|record| record.moved_to);
    stored.map(|stored| text::unquote_path(&stored)).transpose()
}

/// Where a folder is today, if it is gone because its project has moved. Otherwise the folder itself.
pub fn present_path(folder: &Path) -> Result<PathBuf> {
    let mut folder = platform::resolve(folder);
    for _ in 0..MOST_MOVES {
        match after_one_move(&folder)? {
            Some(moved) => folder = moved,
            None => break,
        }
    }
    Ok(folder)
}

fn after_one_move(folder: &Path) -> Result<Option<PathBuf>> {
    for root in folder.ancestors() {
        if is_folder(root)? || Project::at(root.into()).store_exists()? {
            break;
        }
        if let Some(new_root) = moved_to(root)? {
            let inside = folder.strip_prefix(root)?;
            return Ok(Some(new_root.join(inside).components().collect()));
        }
    }
    Ok(None)
}
