//! What an action said beforehand that it would do. It tells its changes from everybody else's.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::change::Change;
use crate::project::Project;
use crate::shell::{Footprint, FootprintPath, Touch};
use crate::store::prefixes;
use crate::text;

/// A footprint as the ledger holds it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    paths: Vec<ClaimedPath>,
    pub is_complete: bool,
    pub is_background: bool,
    /// A shell can delete more than its command line shows.
    pub is_shell: bool,
    /// What it destroys that no file snapshot covers, such as "the database shop".
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub out_of_reach: Vec<String>,
    /// The names of the dumps that were taken for it, into the snapshot before it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dumps: Vec<String>,
    /// For an undo: whether it loads the dumps of the actions that it reverts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub loads_dumps: bool,
}

/// Paths in the acting project are relative, so that they hold after it has moved.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct ClaimedPath {
    path: String,
    touch: Touch,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    moved_from: Option<String>,
}

impl Claim {
    pub fn new(footprint: &Footprint, acting: &Project) -> Self {
        let stored = |path: &Path| text::quote(&acting.display(path));
        let claimed = |known: &FootprintPath| ClaimedPath {
            path: stored(&known.path),
            touch: known.touch,
            moved_from: known.moved_from.as_deref().map(stored),
        };
        Self {
            paths: footprint.paths.iter().map(claimed).collect(),
            is_complete: footprint.is_complete,
            is_background: footprint.is_background,
            ..Self::default()
        }
    }

    pub fn names_paths(&self) -> bool {
        !self.paths.is_empty()
    }

    pub fn paths(&self, acting: &Project) -> Result<Vec<PathBuf>> {
        let paths = self.paths.iter();
        paths
            .map(|claimed| absolute(acting, &claimed.path))
            .collect()
    }

    /// What it says of the paths in `project`.
    pub fn within(&self, acting: &Project, project: &Project) -> Result<ClaimIndex> {
        let absolute = |stored: &str| absolute(acting, stored);
        let mut index = ClaimIndex::default();
        for claimed in &self.paths {
            let path = absolute(&claimed.path)?;
            let relative = match project.relative(&path) {
                Some(relative) => relative.to_lowercase(),
                None if claimed.touch != Touch::Writes && project.root.starts_with(&path) => {
                    Vec::new()
                }
                None => continue,
            };
            index.on_the_way.extend(prefixes(&relative).map(Vec::from));
            let moved_from = claimed.moved_from.as_deref().map(absolute).transpose()?;
            let touches = index.touches.entry(relative).or_default();
            touches.push((claimed.touch, moved_from));
        }
        Ok(index)
    }
}

fn absolute(acting: &Project, stored: &str) -> Result<PathBuf> {
    Ok(acting.path_of(&text::unquote(stored.as_bytes())?))
}

/// How well a claim accounts for a change, from worst to best.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Unnamed,
    /// It is in a folder in which the action changes something.
    Nearby,
    /// The action removes the path, and yet something is there afterwards.
    Remade,
    /// The action moves this other path there.
    MovedFrom(PathBuf),
    Exact,
}

/// A claim on one project. Paths are in lower case, since a command may spell a name in another case than
/// a file system that ignores it has stored.
#[derive(Default)]
pub struct ClaimIndex {
    touches: HashMap<Vec<u8>, Vec<(Touch, Option<PathBuf>)>>,
    /// The claimed paths, and the folders above them.
    on_the_way: HashSet<Vec<u8>>,
}

impl ClaimIndex {
    pub fn fit(&self, change: &Change) -> Fit {
        if self.touches.is_empty() {
            return Fit::Unnamed;
        }
        let path = change.path.to_lowercase();
        // Folders come and go with what is written in them.
        let is_folder_alone = !change.is_of_file() && change.old.is_some() != change.new.is_some();
        if is_folder_alone && self.on_the_way.contains(&path) {
            return Fit::Exact;
        }
        let mut best = Fit::Unnamed;
        for (depth, claimed) in [&b""[..]].into_iter().chain(prefixes(&path)).enumerate() {
            let is_itself = claimed.len() == path.len();
            for (touch, moved_from) in self.touches.get(claimed).into_iter().flatten() {
                let fit = match (touch, moved_from) {
                    (Touch::Writes, _) if !is_itself => Fit::Unnamed,
                    (Touch::Removes, _) if change.new.is_some() => Fit::Remade,
                    (Touch::Somewhere, _) if change.new.is_some() && !is_itself => Fit::Nearby,
                    (Touch::Fills, Some(source)) if change.old.is_none() => {
                        Fit::MovedFrom(source_of(&change.path, depth, source))
                    }
                    _ => Fit::Exact,
                };
                best = best.max(fit);
            }
        }
        best
    }

    /// Whether it names the path, a folder above it, or something in it.
    pub fn may_touch(&self, path: &[u8]) -> bool {
        let path = path.to_lowercase();
        let mut above = [&b""[..]].into_iter().chain(prefixes(&path));
        self.on_the_way.contains(&path) || above.any(|folder| self.touches.contains_key(folder))
    }

    /// Whether the path is among those that it surely removes or writes.
    pub fn aims_at(&self, path: &[u8]) -> bool {
        let path = path.to_lowercase();
        let is_sure = |(touch, _): &(Touch, _)| *touch != Touch::Somewhere;
        let mut touches = prefixes(&path).filter_map(|claimed| self.touches.get(claimed));
        touches.any(|touches| touches.iter().any(is_sure))
    }

    /// Whether it names a repository's own files.
    pub fn names_git_folder(&self) -> bool {
        let is_in_one = |path: &Vec<u8>| path.split_str("/").any(|name| name == b".git");
        self.touches.keys().any(is_in_one)
    }
}

/// Where `path` was before its first `depth` names were moved from `source`.
fn source_of(path: &[u8], depth: usize, source: &Path) -> PathBuf {
    let rest = path.split_str("/").skip(depth);
    rest.fold(source.into(), |so_far, name| {
        so_far.join(name.to_path_lossy())
    })
}
