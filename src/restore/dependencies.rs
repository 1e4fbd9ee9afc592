//! Lends a scratch copy the project's installed dependencies, which no snapshot holds. They are copied, as
//! clones where the file system has those, so that the command cannot harm the real ones.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bstr::{BString, ByteSlice};

use super::disk::under;
use crate::platform;
use crate::store::{Note, Reason, space};
use crate::text::{self, MB};

/// What a build makes is not among these: it would be from another version of the source.
const DEPENDENCY_FOLDERS: [&str; 10] = [
    "node_modules",
    "bower_components",
    ".pnpm-store",
    ".yarn",
    "vendor",
    "deps",
    "Pods",
    ".dart_tool",
    ".venv",
    "venv",
];
const MAX_BYTES: u64 = 4096 * MB;
/// Launchers and the like name the project's folder. None is larger than this.
const MAX_LAUNCHER_BYTES: u64 = 64 * 1024;
const NAMED_PATHS: usize = 8;

pub struct Dependencies {
    project: PathBuf,
    /// Where each trial's copy of the project is.
    scratch: PathBuf,
    /// Each folder's path in the project, and where its copy waits between trials.
    folders: Vec<(BString, PathBuf)>,
}

impl Dependencies {
    /// `notes` are those of the working tree, and `shelf` is an empty folder beside `scratch`. Also returns
    /// warnings of what the copies will lack.
    pub fn copy<'a>(
        project: &Path,
        notes: impl Iterator<Item = &'a Note>,
        scratch: &Path,
        shelf: &Path,
    ) -> (Self, Vec<String>) {
        let mut copies = Self {
            project: project.into(),
            scratch: scratch.into(),
            folders: Vec::new(),
        };
        let mut warnings = Vec::new();
        let mut missing = Vec::new();
        let mut room = MAX_BYTES.min(space::available(shelf) / 2);
        for note in notes.filter(|note| note.omitted || note.is_bulk()) {
            let original = under(project, &note.path);
            if !is_dependency_folder(&original) {
                missing.extend((note.reason != Reason::Rebuildable).then_some(&note.path));
                continue;
            }
            let copy = shelf.join(copies.folders.len().to_string());
            match copies.copy_tree(&original, &copy, &mut room) {
                Ok(()) => copies.folders.push((note.path.clone(), copy)),
                Err(error) => {
                    // The whole shelf is removed in the end anyway.
                    let _ = fs::remove_dir_all(&copy);
                    let path = text::printable(&note.path);
                    warnings.push(format!("the command runs without {path}: {error:#}"));
                }
            }
        }
        if !missing.is_empty() {
            let paths = text::first_names(&missing, NAMED_PATHS);
            warnings.push(format!(
                "the command runs without {paths}, which no snapshot holds"
            ));
        }
        (copies, warnings)
    }

    /// The copy's path for one that is among the dependencies. Any other stays as it is.
    pub fn redirect(&self, path: &Path) -> PathBuf {
        let mut folders = self.folders.iter();
        if folders.any(|(folder, _)| path.starts_with(under(&self.project, folder))) {
            self.in_scratch(path)
        } else {
            path.into()
        }
    }

    fn in_scratch(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(&self.project) {
            Ok(inside) => self.scratch.join(inside),
            Err(_) => path.into(),
        }
    }

    /// Has the copies in their places while `run` runs. A snapshot that has such a folder keeps its own.
    pub fn lend<T>(&self, run: impl FnOnce() -> Result<T>) -> Result<T> {
        let scratch = platform::resolve(&self.scratch);
        let mut lent = Vec::new();
        for (path, copy) in &self.folders {
            let place = under(&scratch, path);
            // A link on the way could lead back into the real project.
            let has_real_parent = place
                .parent()
                .is_some_and(|parent| parent.is_dir() && platform::resolve(parent) == parent);
            if !has_real_parent || platform::exists(&place)? {
                continue;
            }
            if !platform::exists(copy)? {
                self.copy_tree(&under(&self.project, path), copy, &mut { MAX_BYTES })?;
            }
            fs::rename(copy, &place)
                .with_context(|| format!("could not provide {}", text::printable(path)))?;
            lent.push((stamp(&place)?, place, copy));
        }
        let outcome = run();
        for (as_lent, place, copy) in lent {
            // One that the command has changed or removed is copied again for the next trial.
            if platform::resolve(&place) == place && stamp(&place).is_ok_and(|now| now == as_lent) {
                let _ = fs::rename(place, copy);
            }
        }
        outcome
    }

    fn copy_tree(&self, from: &Path, to: &Path, room: &mut u64) -> Result<()> {
        let failed = || format!("could not copy {}", text::show_path(from));
        let stat = platform::lstat(from).with_context(failed)?;
        if stat.is_dir() {
            fs::create_dir(to).with_context(failed)?;
            for child in platform::list(from).with_context(failed)? {
                self.copy_tree(
                    &child,
                    &to.join(child.file_name().unwrap_or_default()),
                    room,
                )?;
            }
        } else if stat.is_symlink() {
            let target = self.in_scratch(&fs::read_link(from).with_context(failed)?);
            platform::symlink(&platform::path_bytes(&target), to).with_context(failed)?;
        } else if stat.is_file() {
            let Some(left) = room.checked_sub(stat.size) else {
                bail!("it is too large to copy");
            };
            *room = left;
            if stat.size <= MAX_LAUNCHER_BYTES && may_name_project(from) {
                fs::write(to, self.with_scratch_path(fs::read(from)?)).with_context(failed)?;
            } else {
                reflink_copy::reflink_or_copy(from, to).with_context(failed)?;
            }
            platform::set_permissions(to, stat.permissions()).with_context(failed)?;
        }
        Ok(())
    }

    /// Otherwise a virtual environment's `pip` would install into the real one, and an editable install
    /// would import today's source.
    fn with_scratch_path(&self, content: Vec<u8>) -> Vec<u8> {
        if content.contains(&0) {
            return content;
        }
        let [project, scratch] =
            [&self.project, &self.scratch].map(|path| path.as_os_str().as_encoded_bytes());
        let mut pieces = content.split_str(project);
        let mut rewritten = pieces.next().unwrap_or_default().to_vec();
        for rest in pieces {
            let is_longer_name = rest
                .first()
                .is_some_and(|next| next.is_ascii_alphanumeric() || b"-_.".contains(next));
            rewritten.extend(if is_longer_name { project } else { scratch });
            rewritten.extend(rest);
        }
        rewritten
    }
}

/// Differs after any change in the folder, but for the byte code that Python leaves wherever it reads.
fn stamp(folder: &Path) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    for child in platform::children(folder)? {
        let stat = platform::lstat(&child)?;
        if !stat.is_dir() {
            (&child, stat).hash(&mut hasher);
        } else if platform::file_name(&child) != b"__pycache__" {
            (&child, stamp(&child)?).hash(&mut hasher);
        }
    }
    Ok(hasher.finish())
}

fn is_dependency_folder(path: &Path) -> bool {
    let name = platform::file_name(path);
    let is_known = DEPENDENCY_FOLDERS
        .iter()
        .any(|known| known.as_bytes() == name);
    path.is_dir() && (is_known || path.join("pyvenv.cfg").exists())
}

fn may_name_project(file: &Path) -> bool {
    let name = platform::file_name(file);
    let folder = file.parent().map_or(&b""[..], platform::file_name);
    matches!(folder, b"bin" | b".bin" | b"Scripts")
        || name.starts_with(b"__editable__")
        || name.ends_with(b".pth")
        || name.ends_with(b".egg-link")
}
