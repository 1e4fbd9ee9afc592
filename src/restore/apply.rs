//! Carries a plan out. Each file is checked again just before it goes, and each new one appears whole.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;
use rayon::prelude::*;

use super::Report;
use super::plan::{Plan, Skipped, Step, Verb, is_same_content, on_disk};
use crate::platform;
use crate::store::{HASH, Kind, Objects};
use crate::timeline::Item;

const CHANGED: &str = "it changed while the restore ran, and was left as it is";

impl Plan {
    /// `git_dir` holds the content. What was done, and what was not, is added to `report`.
    pub fn apply(&self, git_dir: &Path, report: &mut Report) -> Result<()> {
        platform::threads()?.install(|| self.carry_out(git_dir, report))
    }

    fn carry_out(&self, git_dir: &Path, report: &mut Report) -> Result<()> {
        let of = |verbs: &'static [Verb]| {
            self.steps
                .iter()
                .filter(move |step| verbs.contains(&step.verb))
        };
        let mut outcomes: Vec<(&Step, Result<()>)> = Vec::new();
        let mut folder_modes = self.open_folders();

        let deletes: Vec<_> = of(&[Verb::Delete]).collect();
        outcomes.par_extend(deletes.par_iter().map(|step| (*step, self.delete(step))));
        for step in of(&[Verb::RemoveFolder]).rev() {
            // One that still holds something unsaved stays, which is no failure.
            if self.require_real_folders(step).is_ok()
                && std::fs::remove_dir(self.disk(&step.path)).is_ok()
            {
                folder_modes.remove(&self.disk(&step.path));
                outcomes.push((step, Ok(())));
            }
        }
        for step in of(&[Verb::CreateFolder, Verb::SetMode]) {
            let outcome = match step.new {
                Some(item) if !item.is_dir() => self.set_file_mode(step, item),
                _ => self.make_folder(step),
            };
            folder_modes.extend(
                step.new
                    .filter(|item| item.is_dir() && outcome.is_ok())
                    .map(|item| (self.disk(&step.path), item.mode)),
            );
            outcomes.push((step, outcome));
        }

        let writes: Vec<_> = of(&[Verb::Create, Verb::Replace]).collect();
        // Small shares, since most of a tree's bytes may lie in a few neighbouring folders.
        let share = writes
            .len()
            .div_ceil(4 * rayon::current_num_threads())
            .clamp(64, 256);
        let written = writes.par_chunks(share).with_max_len(1).map(|steps| {
            let objects = Objects::open(git_dir, HASH)?;
            let mut outcomes = Vec::new();
            for siblings in steps.chunk_by(|a, b| folder_of(&a.path) == folder_of(&b.path)) {
                let ground = self
                    .require_real_folders(siblings[0])
                    .map_err(|error| error.to_string());
                let write = |step: &Step| {
                    ground
                        .clone()
                        .map_err(anyhow::Error::msg)
                        .and_then(|()| self.write(&objects, step))
                };
                outcomes.extend(siblings.iter().map(|step| (*step, write(step))));
            }
            Ok(outcomes)
        });
        outcomes.extend(written.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        // Last, and from the inside out, since a folder's own mode may forbid writing in it.
        for (folder, mode) in folder_modes.iter().rev() {
            if let Err(error) = platform::set_permissions(folder, *mode) {
                report.skipped.push(Skipped {
                    path: platform::path_bytes(folder),
                    reason: format!("could not set its mode: {error}"),
                });
            }
        }

        outcomes.sort_by(|a, b| a.0.path.cmp(&b.0.path));
        report.skipped.extend(self.skipped.iter().cloned());
        for (step, outcome) in outcomes {
            match outcome {
                Ok(()) => report.changes.push(step.clone()),
                Err(error) => report.skipped.push(Skipped {
                    path: step.path.clone(),
                    reason: format!("{error:#}"),
                }),
            }
        }
        Ok(())
    }

    fn disk(&self, path: &[u8]) -> PathBuf {
        self.root
            .join(platform::bytes_path(path))
            .components()
            .collect()
    }

    /// Makes the folders that we work in writable, and clears out what a killed restore left there. Returns
    /// the modes to put back.
    fn open_folders(&self) -> BTreeMap<PathBuf, u32> {
        let folders: BTreeMap<&[u8], &Step> = self
            .steps
            .iter()
            .map(|step| (folder_of(&step.path), step))
            .collect();
        let mut closed = BTreeMap::new();
        for (folder, step) in folders {
            let folder = self.disk(folder);
            let Some(stat) = platform::lstat(&folder)
                .ok()
                .filter(|_| self.require_real_folders(step).is_ok())
            else {
                continue;
            };
            if stat.is_dir()
                && stat.permissions() & 0o300 != 0o300
                && platform::set_permissions(&folder, stat.permissions() | 0o700).is_ok()
            {
                closed.insert(folder.clone(), stat.permissions());
            }
            let is_leftover = |path: &PathBuf| {
                platform::file_name(path).starts_with(platform::TEMP_PREFIX.as_bytes())
            };
            platform::lax_children(&folder)
                .into_iter()
                .filter(is_leftover)
                .for_each(|path| _ = std::fs::remove_file(path));
        }
        closed
    }

    /// Fails if a link has taken the place of a folder above the step's path.
    fn require_real_folders(&self, step: &Step) -> Result<()> {
        let folders: BTreeSet<_> = step
            .path
            .find_iter("/")
            .map(|end| self.disk(&step.path[..end]))
            .collect();
        match folders
            .iter()
            .find(|folder| !platform::lstat(folder).is_ok_and(|stat| stat.is_dir()))
        {
            Some(folder) => bail!("{} is not a folder", crate::text::show_path(folder)),
            None => Ok(()),
        }
    }

    fn delete(&self, step: &Step) -> Result<()> {
        let path = self.disk(&step.path);
        match on_disk(&path)? {
            None => Ok(()),
            found if step.old.is_some_and(|old| is_same_content(found, old)) => {
                self.require_real_folders(step)?;
                // On Windows a link to a folder is removed like one.
                Ok(std::fs::remove_file(&path)
                    .or_else(|error| std::fs::remove_dir(&path).map_err(|_| error))?)
            }
            _ => bail!(CHANGED),
        }
    }

    fn make_folder(&self, step: &Step) -> Result<()> {
        self.require_real_folders(step)?;
        let path = self.disk(&step.path);
        if step.path.is_empty() {
            std::fs::create_dir_all(&path)?;
        }
        match platform::lstat(&path) {
            Ok(stat) if stat.is_dir() => Ok(()),
            // It stays private until it gets its own mode.
            _ if step.new.is_some() => Ok(platform::create_private_dir(&path)
                .and_then(|()| platform::lstat(&path).and_then(real_folder))?),
            _ => Ok(std::fs::create_dir(&path)?),
        }
    }

    fn set_file_mode(&self, step: &Step, item: Item) -> Result<()> {
        self.require_real_folders(step)?;
        let path = self.disk(&step.path);
        if !platform::lstat(&path)?.is_file() {
            bail!(CHANGED);
        }
        Ok(platform::set_permissions(&path, item.mode)?)
    }

    fn write(&self, objects: &Objects, step: &Step) -> Result<()> {
        let (path, item) = (self.disk(&step.path), step.new.context("nothing to write")?);
        let folder = path.parent().unwrap_or(&self.root);
        let temporary = if item.kind == Kind::Link {
            let target = objects.blob(item.id)?;
            tempfile::Builder::new()
                .prefix(platform::TEMP_PREFIX)
                .make_in(folder, |link| platform::symlink(&target, link))?
                .into_temp_path()
        } else {
            let mut file = platform::temp_file(folder)?;
            objects.copy_blob(item.id, &mut file)?;
            platform::set_file_permissions(file.as_file(), item.mode)?;
            file.into_temp_path()
        };
        let Some(old) = step.old else {
            return match temporary.persist_noclobber(&path) {
                Err(_) if is_same_content(on_disk(&path)?, item) => Ok(()),
                Err(refusal) if refusal.error.kind() == std::io::ErrorKind::AlreadyExists => {
                    bail!(CHANGED)
                }
                outcome => Ok(outcome.map_err(|refusal| refusal.error)?),
            };
        };
        let found = on_disk(&path)?;
        if found.is_some() && !is_same_content(found, old) && !is_same_content(found, item) {
            bail!(CHANGED);
        }
        // Windows will not replace a read-only file.
        if platform::IS_WINDOWS && old.kind != Kind::Link {
            let _ = platform::set_permissions(&path, 0o644);
        }
        Ok(temporary.persist(&path).map_err(|refusal| refusal.error)?)
    }
}

fn real_folder(stat: platform::Stat) -> std::io::Result<()> {
    if stat.is_dir() {
        Ok(())
    } else {
        Err(std::io::Error::other(CHANGED))
    }
}

fn folder_of(path: &[u8]) -> &[u8] {
    &path[..path.rfind_byte(b'/').unwrap_or(0)]
}
