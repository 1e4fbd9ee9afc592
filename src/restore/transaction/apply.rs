//! Carries a plan out. Each file is checked again just before it goes, and each new one appears whole.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, bail};
use bstr::{BString, ByteSlice};
use rayon::prelude::*;

use super::hard_links::take_hard_links;
use crate::platform::{self, PendingFile, Stat};
use crate::restore::disk::{OnDisk, folder_of, under};
use crate::restore::report::{Skipped, Step, Verb};
use crate::store::{HASH, Kind, Objects, join};
use crate::text;
use crate::timeline::Item;

const CHANGED: &str = "it changed while the restore ran, and was left as it is";
/// FAT keeps times in steps of this length.
const COARSEST_TICK: Duration = Duration::from_secs(2);

pub struct Applied<'a> {
    pub attempts: Vec<StepAttempt<'a>>,
    /// These still have to be set.
    pub folder_modes: FolderModes,
}

pub struct StepAttempt<'a> {
    pub step: &'a Step,
    pub outcome: Result<WriteProof>,
}

/// What is known of a step's result without reading it back.
pub enum WriteProof {
    /// The bytes were hashed as they went into the file that had this stat.
    Hashed(Stat),
    None,
}

/// The modes that folders get at the end, since a folder's own mode may forbid writing in it.
pub struct FolderModes(BTreeMap<PathBuf, u32>);

impl FolderModes {
    /// Works from the inside out, and returns the failures.
    pub fn set(self) -> Vec<Skipped> {
        let mut failures = Vec::new();
        for (folder, mode) in self.0.iter().rev() {
            if let Err(error) = platform::set_permissions(folder, *mode) {
                failures.push(Skipped {
                    path: platform::path_bytes(folder),
                    reason: format!("could not set its mode: {error}"),
                });
            }
        }
        failures
    }
}

/// `content_dir` is the git folder that holds the content. One step's failure stops no other.
pub fn write_files<'a>(root: &Path, content_dir: &Path, steps: &'a [Step]) -> Applied<'a> {
    let with_verb = |verbs: &[Verb]| -> Vec<&Step> {
        steps
            .iter()
            .filter(|step| verbs.contains(&step.verb))
            .collect()
    };
    let mut folder_modes = open_folders(root, steps);

    let deletions = with_verb(&[Verb::Delete]).into_par_iter();
    let mut attempts: Vec<_> = deletions
        .map(|step| unproven(step, delete(root, step)))
        .collect();

    for step in with_verb(&[Verb::RemoveFolder]).into_iter().rev() {
        match remove_folder(root, step) {
            Ok(FolderRemoval::Left) => {}
            Ok(FolderRemoval::Removed) => {
                folder_modes.0.remove(&under(root, &step.path));
                attempts.push(unproven(step, Ok(())));
            }
            Err(error) => attempts.push(unproven(step, Err(error))),
        }
    }

    let removed = HashSet::from_iter(
        with_verb(&[Verb::RemoveFolder])
            .iter()
            .map(|step| &step.path),
    );
    for step in with_verb(&[Verb::CreateFolder, Verb::SetMode]) {
        let outcome = match step.new {
            Some(item) if !item.is_dir() => set_file_mode(root, step, item),
            _ => make_folder(root, step, &removed, &mut folder_modes),
        };
        attempts.push(unproven(step, outcome));
    }

    let mut writes = with_verb(&[Verb::Create, Verb::Replace]);
    let linked = take_hard_links(root, &mut writes);
    attempts.extend(write_share(root, content_dir, &linked, Placing::InPlace));
    // Small shares, since most of a tree's bytes may lie in a few neighbouring folders.
    let share = writes
        .len()
        .div_ceil(4 * rayon::current_num_threads())
        .clamp(64, 256);
    let shares = writes.par_chunks(share).with_max_len(1);
    attempts.par_extend(
        shares.flat_map_iter(|steps| write_share(root, content_dir, steps, Placing::ByRename)),
    );

    attempts.sort_by(|a, b| a.step.path.cmp(&b.step.path));
    Applied {
        attempts,
        folder_modes,
    }
}

fn unproven(step: &Step, outcome: Result<()>) -> StepAttempt<'_> {
    StepAttempt {
        step,
        outcome: outcome.map(|()| WriteProof::None),
    }
}

/// Makes the folders that the steps work in writable, and returns the modes to put back. A folder that
/// cannot be opened is passed over here, because each step in it then fails with its own message.
fn open_folders(root: &Path, steps: &[Step]) -> FolderModes {
    let folders: BTreeMap<&[u8], &Step> = steps
        .iter()
        .map(|step| (folder_of(&step.path), step))
        .collect();
    let mut closed = BTreeMap::new();
    for (folder, step) in folders {
        let folder = under(root, folder);
        let Ok(stat) = platform::lstat(&folder) else {
            continue;
        };
        if !stat.is_dir() || require_real_folders(root, step).is_err() {
            continue;
        }
        let mode = stat.permissions();
        if mode & 0o300 != 0o300 && platform::set_permissions(&folder, mode | 0o700).is_ok() {
            closed.insert(folder.clone(), mode);
        }
        // Our leftovers do no harm where they cannot be removed.
        let _ = remove_leftovers(&folder);
    }
    FolderModes(closed)
}

/// Removes the temporary files of a restore that was killed.
fn remove_leftovers(folder: &Path) -> Result<()> {
    for path in platform::children(folder)? {
        if platform::file_name(&path).starts_with(platform::TEMP_PREFIX.as_bytes()) {
            // A rescue's download is a folder with such a name. It has to stay, and this fails on it.
            let _ = platform::remove_file(&path);
        }
    }
    Ok(())
}

/// The first folder above the step's path that is missing, or whose place a file or link has taken.
fn first_non_folder(root: &Path, step: &Step) -> Result<Option<PathBuf>> {
    for end in step.path.find_iter("/") {
        let folder = under(root, &step.path[..end]);
        if !platform::stat_if_present(&folder)?.is_some_and(|stat| stat.is_dir()) {
            return Ok(Some(folder));
        }
    }
    Ok(None)
}

/// Keeps a step from reaching through a link.
fn require_real_folders(root: &Path, step: &Step) -> Result<()> {
    match first_non_folder(root, step)? {
        Some(folder) => bail!("{} is not a folder", text::show_path(&folder)),
        None => Ok(()),
    }
}

fn delete(root: &Path, step: &Step) -> Result<()> {
    let path = under(root, &step.path);
    let old = step.old.context("nothing to delete")?;
    let found = OnDisk::read(&path, old.kind)?;
    if found == OnDisk::Nothing {
        return Ok(());
    }
    if !found.holds(old) {
        bail!(CHANGED);
    }
    require_real_folders(root, step)?;
    // On Windows a link to a folder is removed like a folder.
    match platform::remove_file(&path) {
        Err(error) if platform::remove_dir(&path).is_err() => Err(error.into()),
        _ => Ok(()),
    }
}

enum FolderRemoval {
    Removed,
    /// It holds something that no snapshot has, or is no longer there. Neither is a failure.
    Left,
}

fn remove_folder(root: &Path, step: &Step) -> Result<FolderRemoval> {
    if first_non_folder(root, step)?.is_some() {
        return Ok(FolderRemoval::Left);
    }
    let path = under(root, &step.path);
    let Err(error) = platform::remove_dir(&path) else {
        return Ok(FolderRemoval::Removed);
    };
    let is_in_use = matches!(
        error.kind(),
        ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists
    );
    // A system may report a missing permission first, even for a folder that would have stayed.
    if is_in_use || platform::is_absent(&error) || !platform::children(&path)?.is_empty() {
        return Ok(FolderRemoval::Left);
    }
    Err(error).context("could not remove the folder")
}

fn make_folder(
    root: &Path,
    step: &Step,
    removed: &HashSet<&BString>,
    modes: &mut FolderModes,
) -> Result<()> {
    require_real_folders(root, step)?;
    let path = under(root, &step.path);
    if step.path.is_empty() {
        platform::create_users_folders(&path)?;
    }
    let is_folder =
        || anyhow::Ok(platform::stat_if_present(&path)?.is_some_and(|stat| stat.is_dir()));
    // The folder that was to make way stays if it holds something that no snapshot has.
    if step.verb == Verb::CreateFolder
        && !step.path.is_empty()
        && is_folder()?
        && let Some(other) = platform::other_spelling(&path)?
        && removed.contains(&join(folder_of(&step.path), &other))
    {
        platform::rename(&path.with_file_name(platform::bytes_path(&other)), &path)?;
    }
    let create = |mode| {
        platform::create_dir(&path, mode).and_then(|()| platform::inherit_owner(&path, None))
    };
    let Some(wanted) = step.new else {
        if !is_folder()? {
            create(0o777)?;
        }
        return Ok(());
    };
    if !is_folder()? {
        // It is never more open than it will be, and mostly right at once, in case we are killed.
        let created = create(wanted.mode & 0o777 | 0o700);
        if !is_folder()? {
            created?;
            bail!(CHANGED);
        }
    }
    modes.0.insert(path, wanted.mode);
    Ok(())
}

fn set_file_mode(root: &Path, step: &Step, item: Item) -> Result<()> {
    require_real_folders(root, step)?;
    if item.kind == Kind::Link {
        return Ok(());
    }
    let path = under(root, &step.path);
    if !platform::lstat(&path)?.is_file() {
        bail!(CHANGED);
    }
    Ok(platform::set_permissions(&path, item.mode)?)
}

#[derive(Clone, Copy)]
enum Placing {
    ByRename,
    /// So that the file's other names get the content too.
    InPlace,
}

/// One thread's share of the files. The folders above are checked once for all files in a folder.
fn write_share<'a>(
    root: &Path,
    content_dir: &Path,
    steps: &[&'a Step],
    placing: Placing,
) -> Vec<StepAttempt<'a>> {
    if steps.is_empty() {
        return Vec::new();
    }
    let objects = Objects::open(content_dir, HASH);
    let mut attempts = Vec::new();
    for siblings in steps.chunk_by(|a, b| folder_of(&a.path) == folder_of(&b.path)) {
        let folders = require_real_folders(root, siblings[0]);
        for step in siblings {
            let outcome = match (&objects, &folders) {
                (Ok(objects), Ok(())) => write(root, objects, step, placing),
                (Err(error), _) | (_, Err(error)) => Err(anyhow!("{error:#}")),
            };
            attempts.push(StepAttempt { step, outcome });
        }
    }
    attempts
}

fn write(root: &Path, objects: &Objects, step: &Step, placing: Placing) -> Result<WriteProof> {
    let path = under(root, &step.path);
    let new = step.new.context("nothing to write")?;
    let temporary = write_temporary(&path, objects, new, step.older_than)?;
    let proof = WriteProof::Hashed(platform::lstat(temporary.path())?);
    match step.old {
        Some(old) => replace(temporary, &path, old, new, placing)?,
        None => create(temporary, &path, new)?,
    }
    Ok(proof)
}

/// Fails if the stored content does not hash to its id.
fn write_temporary(
    path: &Path,
    objects: &Objects,
    item: Item,
    older_than: Option<i64>,
) -> Result<PendingFile> {
    let folder = path.parent().context("a file needs a folder")?;
    if item.kind == Kind::Link {
        let mut target = Vec::new();
        objects.copy_blob(item.id, &mut target)?;
        let pending = PendingFile::link(folder, &target)?;
        platform::inherit_owner(pending.path(), Some(path))?;
        return Ok(pending);
    }
    let (pending, mut file) = PendingFile::create(folder)?;
    platform::inherit_owner(pending.path(), Some(path))?;
    objects.copy_file(item.id, &mut file)?;
    if let Some(time) = older_than {
        // Some file systems let nobody set a time. The bytes matter more.
        let _ = backdate(&file, time);
    }
    platform::set_file_permissions(&file, item.mode)?;
    Ok(pending)
}

/// The file's own time counts too, since the file system's clock may be behind ours.
fn backdate(file: &File, time: i64) -> std::io::Result<()> {
    let time = UNIX_EPOCH + Duration::from_secs(time.max(0).unsigned_abs());
    file.set_modified(file.metadata()?.modified()?.min(time) - COARSEST_TICK)
}

fn create(temporary: PendingFile, path: &Path, new: Item) -> Result<()> {
    let Err(refusal) = temporary.place_new(path) else {
        return Ok(());
    };
    if OnDisk::has(path, new)? {
        return Ok(());
    }
    if refusal.kind() == ErrorKind::AlreadyExists {
        if let Some(other) = platform::other_spelling(path)? {
            bail!(
                "this volume takes it for {}, which is there. It is still in the snapshot: \
                 `claude-backup show SNAPSHOT PATH` prints it",
                text::printable(other)
            );
        }
        bail!(CHANGED);
    }
    Err(refusal.into())
}

fn replace(
    temporary: PendingFile,
    path: &Path,
    old: Item,
    new: Item,
    placing: Placing,
) -> Result<()> {
    let found = OnDisk::read(path, old.kind)?;
    if found != OnDisk::Nothing && !found.holds(old) && !OnDisk::has(path, new)? {
        bail!(CHANGED);
    }
    // Windows will not replace a read-only file. If this fails, the rename says so.
    if platform::IS_WINDOWS && old.kind != Kind::Link {
        let _ = platform::set_permissions(path, 0o644);
    }
    Ok(match placing {
        Placing::InPlace if found != OnDisk::Nothing => temporary.pour_into(path),
        _ => temporary.place_over(path),
    }?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remove(root: &Path, name: &str) -> Result<FolderRemoval> {
        let step = Step {
            path: name.into(),
            verb: Verb::RemoveFolder,
            old: Some(Item::folder(0o755)),
            new: None,
            older_than: None,
        };
        remove_folder(root, &step)
    }

    #[test]
    fn a_folder_stays_in_silence_only_if_it_holds_something_or_is_gone() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        std::fs::create_dir_all(root.join("outer/inner")).unwrap();
        assert!(matches!(remove(root, "outer"), Ok(FolderRemoval::Left)));
        assert!(matches!(
            remove(root, "gone/inner"),
            Ok(FolderRemoval::Left)
        ));
        assert!(matches!(
            remove(root, "outer/inner"),
            Ok(FolderRemoval::Removed)
        ));
        // The system refuses such a name for everybody, even root.
        assert!(remove(root, "a\0b").is_err());
    }
}
