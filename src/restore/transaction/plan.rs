//! Decides each step of a transaction by comparing what is wanted with the disk. It changes nothing.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::ErrorKind;
use std::path::Path;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::platform::{self, Stat};
use crate::restore::disk::{NameCheck, OnDisk, Trust, folder_of, is_safe_path, under};
use crate::restore::report::{Skipped, Step, Verb};
use crate::store::{Kind, join};
use crate::text;
use crate::timeline::{Change, Item, View};

pub struct Plan {
    /// In order of their paths.
    pub steps: Vec<Step>,
    pub skipped: Vec<Skipped>,
    /// The databases that it would change under an open connection. With any, it cannot be carried out.
    pub in_use: Vec<BString>,
}

impl Plan {
    /// `present` is what a scan holds of `root`. Nothing else there is replaced or deleted.
    pub(super) fn new(
        root: &Path,
        present: &View,
        mut wanted: Vec<Change>,
        trust: Trust,
        names: NameCheck,
    ) -> Result<Self> {
        if trust == Trust::Foreign {
            drop_special_bits(&mut wanted);
        }
        let mut planner = Planner::new(root, present, &wanted);
        let mut skipped = Vec::new();
        for change in wanted {
            let planned = if is_safe_under(root, &change.path, names) {
                planner.add(&change)
            } else {
                Err(Obstacle::InTheWay(
                    "this name is not safe to write here".into(),
                ))
            };
            match planned {
                Ok(()) => {}
                Err(Obstacle::InTheWay(reason)) => skipped.push(Skipped {
                    path: change.path,
                    reason,
                }),
                Err(Obstacle::UnreadableScan(error)) => return Err(error),
            }
        }
        Ok(Self {
            steps: planner.steps.into_values().collect(),
            skipped,
            in_use: Vec::new(),
        })
    }

    /// Leaves the files at these paths as they are.
    pub(super) fn spare_only_copies(&mut self, paths: &HashSet<BString>) {
        let spared = self.steps.extract_if(.., |step| {
            matches!(step.verb, Verb::Replace | Verb::Delete) && paths.contains(&step.path)
        });
        self.skipped.extend(spared.map(|step| {
            Skipped {
                path: step.path,
                reason: "its saved copy is damaged, so it was left as it is. \
                Run `claude-backup verify --repair` and try again"
                    .into(),
            }
        }));
    }
}

/// A stranger's file must not come back set-user-id.
fn drop_special_bits(changes: &mut [Change]) {
    for change in changes {
        if let Some(item) = &mut change.new
            && !item.is_dir()
        {
            item.mode &= 0o777;
        }
    }
}

fn is_safe_under(root: &Path, path: &[u8], check: NameCheck) -> bool {
    // On Windows, paths from the root of the file system start with a drive, as in `C:/`.
    let names = if platform::IS_WINDOWS && root.parent().is_none() {
        path.get(3..).unwrap_or_default()
    } else {
        path
    };
    names.is_empty() || is_safe_path(names, check)
}

/// Why a change cannot be planned.
enum Obstacle {
    /// Something on the disk forbids this one change, for the reason given.
    InTheWay(String),
    /// The scan itself cannot be read, so no change can be judged.
    UnreadableScan(anyhow::Error),
}

/// The state of a folder that something is to be written in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FolderState {
    Present,
    ToBeMade,
}

struct Planner<'a> {
    root: &'a Path,
    present: &'a View<'a>,
    steps: BTreeMap<(BString, Verb), Step>,
    folders: HashMap<BString, FolderState>,
    wanted_folders: HashMap<BString, Item>,
    /// Folded, since some volumes take other spellings for the same name.
    deleted: HashSet<Vec<u8>>,
}

impl<'a> Planner<'a> {
    fn new(root: &'a Path, present: &'a View<'a>, wanted: &[Change]) -> Self {
        let mut wanted_folders = HashMap::new();
        let mut deleted = HashSet::new();
        for change in wanted {
            match change.new {
                Some(item) if item.is_dir() => _ = wanted_folders.insert(change.path.clone(), item),
                Some(_) => {}
                None => _ = deleted.insert(platform::folded(&change.path)),
            }
        }
        Self {
            root,
            present,
            steps: BTreeMap::new(),
            folders: HashMap::new(),
            wanted_folders,
            deleted,
        }
    }

    fn add(&mut self, change: &Change) -> Result<(), Obstacle> {
        let Change { path, old, new } = change;
        match (*old, *new) {
            (None, None) => Ok(()),
            (Some(old), None) => {
                self.remove(path, old);
                Ok(())
            }
            (old, Some(new)) if new.is_dir() || new.kind == Kind::Gitlink => {
                self.add_folder(path, old, new)
            }
            (old, Some(new)) => self.add_file(path, old.filter(|old| !old.is_dir()), new),
        }
    }

    fn add_folder(&mut self, path: &[u8], old: Option<Item>, new: Item) -> Result<(), Obstacle> {
        let state = self.require_folder(path)?;
        if state == FolderState::Present && new.is_dir() && old.is_some_and(|old| old.is_dir()) {
            self.step(path, Verb::SetMode, old, Some(new));
        }
        Ok(())
    }

    /// `saved` is the file or link that the scan holds at the path.
    fn add_file(&mut self, path: &[u8], saved: Option<Item>, new: Item) -> Result<(), Obstacle> {
        let stat = match self.require_folder(folder_of(path))? {
            FolderState::ToBeMade => None,
            FolderState::Present => self.stat(path)?,
        };
        match (stat, saved) {
            (None, _) => {}
            (Some(stat), _) if stat.is_dir() => self.clear_folder(path)?,
            (Some(_), Some(saved)) => {
                let is_same = OnDisk::Blob(saved.kind, saved.id).holds(new);
                let verb = if is_same {
                    Verb::SetMode
                } else {
                    Verb::Replace
                };
                self.step(path, verb, Some(saved), Some(new));
                return Ok(());
            }
            (Some(_), None) => {
                return match OnDisk::has(&under(self.root, path), new) {
                    Ok(true) => Ok(()),
                    Ok(_) | Err(_) => Err(self.unsaved(path)),
                };
            }
        }
        self.step(path, Verb::Create, None, Some(new));
        Ok(())
    }

    /// Plans to remove a folder with all that is in it, provided that the scan holds all of that.
    fn clear_folder(&mut self, folder: &[u8]) -> Result<(), Obstacle> {
        let mut contents = Vec::new();
        self.list_saved(folder, &mut contents)?;
        for (path, item) in contents {
            self.remove(&path, item);
        }
        Ok(())
    }

    fn list_saved(&self, folder: &[u8], listed: &mut Vec<(BString, Item)>) -> Result<(), Obstacle> {
        listed.push((folder.into(), Item::folder(0)));
        let children = platform::children(&under(self.root, folder));
        for child in children.map_err(|error| Obstacle::InTheWay(format!("{error:#}")))? {
            let path = join(folder, platform::file_name(&child));
            match self.saved(&path)? {
                Some(item) if item.is_dir() => self.list_saved(&path, listed)?,
                Some(item) => listed.push((path, item)),
                None => return Err(self.unsaved(&path)),
            }
        }
        Ok(())
    }

    /// Plans for `folder` and those above it to be real folders, never links to one.
    fn require_folder(&mut self, folder: &[u8]) -> Result<FolderState, Obstacle> {
        if let Some(known) = self.folders.get(folder.as_bstr()) {
            return Ok(*known);
        }
        let may_exist =
            folder.is_empty() || self.require_folder(folder_of(folder))? == FolderState::Present;
        let stat = if may_exist { self.stat(folder)? } else { None };
        let state = match stat {
            None => FolderState::ToBeMade,
            Some(stat) if stat.is_dir() => FolderState::Present,
            Some(_) => {
                let saved = self.saved(folder)?.filter(|item| !item.is_dir());
                self.remove(folder, saved.ok_or_else(|| self.unsaved(folder))?);
                FolderState::ToBeMade
            }
        };
        if state == FolderState::ToBeMade {
            let wanted = self.wanted_folders.get(folder.as_bstr()).copied();
            self.step(folder, Verb::CreateFolder, None, wanted);
        }
        self.folders.insert(folder.into(), state);
        Ok(state)
    }

    /// What is there under another spelling, and is to be deleted, counts as gone.
    fn stat(&self, path: &[u8]) -> Result<Option<Stat>, Obstacle> {
        let may_be_respelled = self.deleted.contains(&platform::folded(path));
        let path = under(self.root, path);
        match platform::lstat(&path) {
            Ok(stat) if may_be_respelled => match platform::other_spelling(&path) {
                Ok(other) => Ok(other.is_none().then_some(stat)),
                Err(error) => Err(Obstacle::InTheWay(format!("{error:#}"))),
            },
            Ok(stat) => Ok(Some(stat)),
            Err(error) if platform::is_absent(&error) => Ok(None),
            // The folder above is closed, and is opened only when the plan is applied. Planning to create
            // the path is safe, because a creation never replaces what it finds.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(None),
            Err(error) => Err(Obstacle::InTheWay(format!(
                "{}: {error}",
                platform::cannot_read(&path)
            ))),
        }
    }

    fn saved(&self, path: &[u8]) -> Result<Option<Item>, Obstacle> {
        self.present.item(path).map_err(Obstacle::UnreadableScan)
    }

    fn unsaved(&self, path: &[u8]) -> Obstacle {
        let why = match self.present.omission(path) {
            Some(note) => format!(" ({})", note.reason.explanation()),
            None => String::new(),
        };
        Obstacle::InTheWay(format!(
            "{} is in the way, and no snapshot holds it{why}. Move it away and try again",
            text::printable(path)
        ))
    }

    fn remove(&mut self, path: &[u8], old: Item) {
        let verb = if old.is_dir() {
            Verb::RemoveFolder
        } else {
            Verb::Delete
        };
        self.step(path, verb, Some(old), None);
    }

    fn step(&mut self, path: &[u8], verb: Verb, old: Option<Item>, new: Option<Item>) {
        let step = Step {
            path: path.into(),
            verb,
            old,
            new,
            older_than: None,
        };
        self.steps.insert((path.into(), verb), step);
    }
}
