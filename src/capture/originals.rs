//! A copy of a project starts its own history, but with the original's memory of what is private. Without
//! that, a secret that only that memory holds back would be pushed from the copy.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::{Context, Result};
use bstr::BString;

use super::cache::FolderRecord;
use super::elsewhere;
use super::once_private::OncePrivate;
use super::walked::WalkedTree;
use crate::config::Settings;
use crate::git::Repository;
use crate::project::{FormerFolder, Project, StoreRecord};
use crate::store::repo_state::{RefValue, RepoState};
use crate::store::{
    Id, Kind, Objects, Parts, PathList, Reason, Snapshot, Store, StoreFile, Writer, join, space,
};
use crate::text::MB;
use crate::{platform, text};

/// How many files, and how many refs, of another project are looked for in this one.
const SAMPLE: usize = 32;
const FORMER_FOLDERS: usize = 8;
const MAX_SAMPLED_BYTES: u64 = MB;

/// For a scan that holds the store's lock. If the project is new, or another folder than at the last scan,
/// it takes over what each project that it may be a copy of keeps private. Returns whether there was one.
pub fn inherit_if_new_folder(store: &Store, latest: Option<&Snapshot>) -> Result<bool> {
    let folder = store.project.folder_id();
    let is_first = latest.is_none();
    if (store.record.folder == folder && !is_first) || store.is_temporary()? {
        return Ok(false);
    }
    // A caller that has run for long holds an old record.
    let Some(mut record) = StoreRecord::load(&store.dir)? else {
        return Ok(false);
    };
    let is_another_folder = record.folder.is_some() && record.folder != folder;
    let has_inherited = (is_first || is_another_folder) && inherit(store)?;
    if record.folder != folder {
        if let (Some(folder), Some(latest)) = (record.folder, latest) {
            let snapshot = latest.seq;
            record
                .former_folders
                .insert(0, FormerFolder { folder, snapshot });
            record.former_folders.truncate(FORMER_FOLDERS);
        }
        record.folder = folder;
        space::unless_full(record.write(&store.dir))?;
    }
    Ok(has_inherited)
}

/// A project that is moved into another becomes a folder of that, whose own memory knows nothing of it.
/// Returns whether the walk came across one, and so has to be made again.
pub fn inherit_from_inner_projects(
    store: &Store,
    walked: &WalkedTree,
    settings: &Settings,
) -> Result<bool> {
    let is_new = |(path, record): &(&BString, &FolderRecord)| {
        let known = walked.cache.folder(path);
        !path.is_empty() && known.is_none_or(|known| known.stat.inode != record.stat.inode)
    };
    let mut arrivals = walked.changed.iter().filter(is_new).peekable();
    if arrivals.peek().is_none() || store.is_temporary()? {
        return Ok(false);
    }
    let mut others = Store::all()?.readable;
    others.retain(|other| other.dir != store.dir && other.record.folder.is_some());
    if others.is_empty() {
        return Ok(false);
    }
    let mut has_inherited = false;
    for (path, _) in arrivals {
        let folder = Project::at(store.project.path_of(path)).folder_id();
        for inner in others.iter().filter(|other| other.record.folder == folder) {
            let objects = inner.objects()?;
            if let Some(latest) = inner.latest_readable(&objects)? {
                let notes = latest.parts(&objects)?.read_notes(&objects)?;
                elsewhere::keep_private_locked(store, path, &Vec::from_iter(&notes), settings)?;
                has_inherited |= !notes.is_empty();
            }
        }
    }
    Ok(has_inherited)
}

fn inherit(store: &Store) -> Result<bool> {
    let mut has_inherited = false;
    let others = Store::all()?;
    for error in others.unreadable {
        store.notify(&format!(
            "If this is a copy of a project whose store cannot be read, what used to be ignored \
             there is not known here: {error:#}."
        ));
    }
    for other in others.readable {
        if other.dir == store.dir || other.project.is_outside() {
            continue;
        }
        let original = text::show_path(&other.project.root);
        match may_be_original(&other, store) {
            Ok(false) => {}
            Ok(true) => {
                take_over(store, &other).with_context(|| {
                    format!("this looks like a copy of {original}, and what is private there could not be taken over")
                })?;
                has_inherited = true;
            }
            // Damage to one store must not keep every new project from being saved.
            Err(error) => store.notify(&format!(
                "If this is a copy of {original}, what used to be ignored there is not known here: {error:#}."
            )),
        }
    }
    Ok(has_inherited)
}

fn take_over(store: &Store, original: &Store) -> Result<()> {
    for list in PathList::ALL {
        list.add(store, list.read(original)?)?;
    }
    let ignores = store.path(StoreFile::InheritedIgnores);
    if !platform::exists(&ignores)?
        && let Some(lines) = platform::read_file(&original.path(StoreFile::InheritedIgnores))?
    {
        platform::write_durably(&ignores, &lines)?;
    }
    OncePrivate::load(store)?.take_over(store, original)
}

/// A wrong yes only keeps some files on this machine, which `status` shows, so a little likeness is enough.
fn may_be_original(other: &Store, store: &Store) -> Result<bool> {
    let objects = other.objects()?;
    let mut snapshots = Vec::from_iter(other.latest_readable(&objects)?);
    for former in &other.record.former_folders {
        if Some(former.folder) == store.project.folder_id() {
            return Ok(true);
        }
        snapshots.extend(other.snapshot(&objects, former.snapshot)?);
    }
    for snapshot in snapshots {
        if resembles(store, &objects, snapshot.parts(&objects)?)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn resembles(store: &Store, objects: &Objects, parts: Parts) -> Result<bool> {
    let root = &store.project.root;
    let is_here = |path: &[u8]| platform::lstat(&store.project.path_of(path)).is_ok();

    let mut sample = Vec::new();
    for note in parts.read_notes(objects)? {
        let is_by_memory = !note.omitted && note.reason != Reason::Ignored;
        if is_by_memory && sample.len() < SAMPLE && is_here(&note.path) {
            let entry = objects.lookup(parts.local, &note.path)?;
            sample.extend(
                entry
                    .filter(|entry| !entry.kind.is_tree())
                    .map(|entry| (note.path, entry.id)),
            );
        }
    }
    let has_remembered_path = !sample.is_empty();
    add_topmost_files(objects, parts, &mut sample)?;
    let is_same = |(path, id): &&(BString, Id)| holds(&store.project.path_of(path), *id);
    let same = sample.iter().filter(is_same).count();
    if same > 0 && (has_remembered_path || same * 2 >= sample.len()) {
        return Ok(true);
    }
    shares_a_commit(root, &RepoState::read_all(objects, parts.git)?)
}

fn add_topmost_files(
    objects: &Objects,
    parts: Parts,
    sample: &mut Vec<(BString, Id)>,
) -> Result<()> {
    let mut folders =
        VecDeque::from([parts.shared, parts.local].map(|tree| (BString::default(), tree)));
    while let Some((folder, tree)) = folders.pop_front() {
        for entry in objects.tree(tree)? {
            let path = join(&folder, &entry.name);
            match entry.kind {
                _ if sample.len() >= SAMPLE => return Ok(()),
                Kind::Dir => folders.push_back((path, entry.id)),
                Kind::File | Kind::Executable if !entry.id.is_empty_blob() => {
                    sample.push((path, entry.id))
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// A file that cannot be read is no sign of a copy.
fn holds(path: &Path, id: Id) -> bool {
    let hash = |size| Writer::hash(&mut platform::open_to_read(path)?, size);
    platform::lstat(path).is_ok_and(|stat| {
        stat.is_file()
            && stat.size <= MAX_SAMPLED_BYTES
            && hash(stat.size).is_ok_and(|found| found == id)
    })
}

fn shares_a_commit(root: &Path, states: &[RepoState]) -> Result<bool> {
    let Some(state) = states.iter().find(|state| state.path().is_empty()) else {
        return Ok(false);
    };
    // The scan itself reports a repository that cannot be read.
    let Ok(Some(repository)) = Repository::open(root) else {
        return Ok(false);
    };
    if repository.hash != state.hash() {
        return Ok(false);
    }
    let Ok(objects) = Objects::open(&repository.common_dir, repository.hash) else {
        return Ok(false);
    };
    let objects = objects.frozen();
    let mut tips = state
        .refs
        .values()
        .filter_map(RefValue::object)
        .take(SAMPLE);
    Ok(tips.any(|id| objects.has(id)))
}
