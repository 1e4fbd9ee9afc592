//! Decides each step of a restore by comparing what is wanted with the disk. It changes nothing.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::{BString, ByteSlice};
use gix::validate::path::component;
use serde::Serialize;

use crate::store::{Id, Kind, Writer, join};
use crate::timeline::{Change, Item, View};
use crate::{platform, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Delete,
    RemoveFolder,
    CreateFolder,
    Create,
    Replace,
    SetMode,
}

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    #[serde(serialize_with = "text::serialize_path")]
    pub path: BString,
    #[serde(rename = "action")]
    pub verb: Verb,
    /// What has to be there still, for a step that destroys it.
    #[serde(skip)]
    pub old: Option<Item>,
    #[serde(skip)]
    pub new: Option<Item>,
}

impl Verb {
    pub fn word(self) -> &'static str {
        match self {
            Self::Delete | Self::RemoveFolder => "delete",
            Self::Create | Self::CreateFolder => "create",
            Self::Replace => "replace",
            Self::SetMode => "chmod",
        }
    }
}

impl Step {
    pub fn shown_path(&self) -> String {
        let is_folder = matches!(self.verb, Verb::CreateFolder | Verb::RemoveFolder);
        text::printable(if self.path.is_empty() {
            b"."
        } else {
            self.path.as_slice()
        }) + if is_folder { "/" } else { "" }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Skipped {
    #[serde(serialize_with = "text::serialize_path")]
    pub path: BString,
    pub reason: String,
}

pub struct Plan {
    pub root: PathBuf,
    pub steps: Vec<Step>,
    pub skipped: Vec<Skipped>,
}

/// Whether writing at the path stays inside the root and outside `.git`. With `is_strict`, on any file system.
pub fn is_safe_path(path: &[u8], is_strict: bool) -> bool {
    let is_strict = is_strict || cfg!(any(target_os = "macos", windows));
    let options = component::Options {
        protect_windows: platform::IS_WINDOWS,
        protect_hfs: true,
        protect_ntfs: true,
    };
    let is_safe = |name: &[u8]| {
        let is_plain = !matches!(name, b"" | b"." | b".." | b".git") && !name.contains(&0);
        let is_disguised = || {
            name.split_str("\\").any(|part| {
                matches!(
                    component(part.as_bstr(), None, options),
                    Err(component::Error::DotGitDir)
                )
            })
        };
        let is_illegal =
            || platform::IS_WINDOWS && component(name.as_bstr(), None, options).is_err();
        is_plain && !(is_strict && (is_disguised() || is_illegal()))
    };
    path.split_str("/").all(is_safe)
}

/// What is at `path`, as a snapshot would hold it.
pub fn on_disk(path: &Path) -> std::io::Result<Option<(Kind, Id)>> {
    let stat = match platform::lstat(path) {
        Err(error) if platform::is_absent(&error) => return Ok(None),
        stat => stat?,
    };
    let id = if stat.is_symlink() {
        let target = platform::link_bytes(path)?;
        Writer::hash(&mut target.as_slice(), target.len() as u64)?
    } else if stat.is_file() {
        Writer::hash(&mut std::fs::File::open(path)?, stat.size)?
    } else {
        crate::store::HASH.null()
    };
    Ok(Some((Kind::of(&stat), id)))
}

pub fn is_same_content(found: Option<(Kind, Id)>, item: Item) -> bool {
    found.is_some_and(|(kind, id)| {
        id == item.id && (kind == Kind::Link) == (item.kind == Kind::Link)
    })
}

/// The state of a folder that something is to be written in.
#[derive(Clone)]
enum Ground {
    There,
    ToBeMade,
    Blocked(String),
}

struct Planner<'a> {
    root: &'a Path,
    present: &'a View<'a>,
    steps: BTreeMap<(BString, Verb), Step>,
    grounds: HashMap<BString, Ground>,
    folder_modes: HashMap<BString, Item>,
    /// In lower case, since some file systems ignore it.
    deleted: HashSet<Vec<u8>>,
}

impl Plan {
    /// `present` is what a snapshot holds of `root`: nothing else there is replaced or deleted.
    pub fn new(
        root: &Path,
        present: &View,
        wanted: Vec<Change>,
        is_untrusted: bool,
    ) -> Result<Self> {
        let folders = wanted
            .iter()
            .filter_map(|change| Some((change.path.clone(), change.new.filter(Item::is_dir)?)));
        let deleted = wanted
            .iter()
            .filter(|change| change.new.is_none())
            .map(|change| change.path.to_lowercase());
        let (folder_modes, deleted) = (folders.collect(), deleted.collect());
        let mut planner = Planner {
            root,
            present,
            steps: BTreeMap::new(),
            grounds: HashMap::new(),
            folder_modes,
            deleted,
        };
        let mut skipped = Vec::new();
        for mut change in wanted {
            // A stranger's file must not come back set-user-id.
            change
                .new
                .iter_mut()
                .filter(|_| is_untrusted)
                .for_each(|item| item.mode &= if item.is_dir() { 0o7777 } else { 0o777 });
            // The outside store's paths start with a drive on Windows.
            let checked = if root.parent().is_none() && platform::IS_WINDOWS {
                change.path.get(3..).unwrap_or_default()
            } else {
                &change.path
            };
            let outcome = match checked.is_empty() || is_safe_path(checked, is_untrusted) {
                true => planner.add(&change)?,
                false => Err("this name is not safe to write here".into()),
            };
            skipped.extend(outcome.err().map(|reason| Skipped {
                path: change.path,
                reason,
            }));
        }
        Ok(Self {
            root: root.into(),
            steps: planner.steps.into_values().collect(),
            skipped,
        })
    }
}

impl Planner<'_> {
    fn disk(&self, path: &[u8]) -> PathBuf {
        self.root.join(platform::bytes_path(path))
    }

    fn step(&mut self, path: &[u8], verb: Verb, old: Option<Item>, new: Option<Item>) {
        self.steps.insert(
            (path.into(), verb),
            Step {
                path: path.into(),
                verb,
                old,
                new,
            },
        );
    }

    fn unsaved(&self, path: &[u8]) -> String {
        let why = self
            .present
            .omission(path)
            .map(|note| format!(" ({})", note.reason.explanation()))
            .unwrap_or_default();
        format!(
            "{} is in the way, and no snapshot holds it{why}. Move it away and try again",
            text::printable(path)
        )
    }

    /// The inner error says why the change cannot be made.
    fn add(&mut self, Change { path, old, new }: &Change) -> Result<Result<(), String>> {
        let Some(new) = *new else {
            self.step(
                path,
                if old.is_some_and(|old| old.is_dir()) {
                    Verb::RemoveFolder
                } else {
                    Verb::Delete
                },
                *old,
                None,
            );
            return Ok(Ok(()));
        };
        if new.is_dir() || new.kind == Kind::Gitlink {
            match self.ground(path)? {
                Ground::Blocked(reason) => return Ok(Err(reason)),
                Ground::There if new.is_dir() && old.is_some_and(|old| old.is_dir()) => {
                    self.step(path, Verb::SetMode, *old, Some(new))
                }
                _ => {}
            }
            return Ok(Ok(()));
        }
        let stat = match self.ground(&path[..path.rfind_byte(b'/').unwrap_or(0)])? {
            Ground::Blocked(reason) => return Ok(Err(reason)),
            Ground::ToBeMade => None,
            Ground::There => platform::lstat(&self.disk(path)).ok(),
        };
        match (stat, old.filter(|old| !old.is_dir())) {
            (None, _) => self.step(path, Verb::Create, None, Some(new)),
            (Some(stat), _) if stat.is_dir() => {
                let mut contents = Vec::new();
                if let Some(unsaved) = self.contents(path, &mut contents)? {
                    return Ok(Err(self.unsaved(&unsaved)));
                }
                for (inner, item) in contents {
                    self.step(
                        &inner,
                        if item.is_dir() {
                            Verb::RemoveFolder
                        } else {
                            Verb::Delete
                        },
                        Some(item),
                        None,
                    );
                }
                self.step(path, Verb::Create, None, Some(new));
            }
            (_, Some(old)) if is_same_content(Some((old.kind, old.id)), new) => {
                self.step(path, Verb::SetMode, Some(old), Some(new))
            }
            (_, Some(old)) => self.step(path, Verb::Replace, Some(old), Some(new)),
            _ if self.deleted.contains(&path.to_lowercase()) => {
                self.step(path, Verb::Create, None, Some(new))
            }
            _ if is_same_content(on_disk(&self.disk(path)).unwrap_or(None), new) => {}
            _ => return Ok(Err(self.unsaved(path))),
        }
        Ok(Ok(()))
    }

    /// Lists a folder with all that is in it, or stops at the first path that no snapshot holds.
    fn contents(
        &self,
        folder: &[u8],
        listed: &mut Vec<(BString, Item)>,
    ) -> Result<Option<BString>> {
        listed.push((folder.into(), Item::folder(0)));
        for child in platform::lax_children(&self.disk(folder)) {
            let path = join(folder, platform::file_name(&child));
            match self.present.item(&path)? {
                Some(item) if !item.is_dir() => listed.push((path, item)),
                Some(_) => {
                    if let Some(unsaved) = self.contents(&path, listed)? {
                        return Ok(Some(unsaved));
                    }
                }
                None => return Ok(Some(path)),
            }
        }
        Ok(None)
    }

    /// Plans for `folder` to be a real folder, never a link to one.
    fn ground(&mut self, folder: &[u8]) -> Result<Ground> {
        if let Some(known) = self.grounds.get(folder.as_bstr()) {
            return Ok(known.clone());
        }
        let above = if folder.is_empty() {
            Ground::There
        } else {
            self.ground(&folder[..folder.rfind_byte(b'/').unwrap_or(0)])?
        };
        let stat = matches!(above, Ground::There)
            .then(|| platform::lstat(&self.disk(folder)).ok())
            .flatten();
        let ground = match (above, stat) {
            (Ground::Blocked(reason), _) => Ground::Blocked(reason),
            (_, None) => Ground::ToBeMade,
            (_, Some(stat)) if stat.is_dir() => Ground::There,
            _ => match self.present.item(folder)?.filter(|item| !item.is_dir()) {
                Some(item) => {
                    self.step(folder, Verb::Delete, Some(item), None);
                    Ground::ToBeMade
                }
                None => Ground::Blocked(self.unsaved(folder)),
            },
        };
        if matches!(ground, Ground::ToBeMade) {
            self.step(
                folder,
                Verb::CreateFolder,
                None,
                self.folder_modes.get(folder.as_bstr()).copied(),
            );
        }
        self.grounds.insert(folder.into(), ground.clone());
        Ok(ground)
    }
}
