//! Repacking. The slow part runs with no lock held, so that no hook waits for it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use super::{Id, Lock, Store};
use crate::git::Git;
use crate::platform;

/// A temporary file this old belongs to no live process.
const LEFTOVER_SECONDS: u64 = 3600;

/// The repository's complete packs, by the path of their `.pack` file.
pub fn pack_files(git_dir: &Path) -> Vec<PathBuf> {
    let all: BTreeSet<_> = platform::lax_children(&git_dir.join("objects/pack"))
        .into_iter()
        .collect();
    let is_pack = |path: &&PathBuf| {
        path.extension()
            .is_some_and(|extension| extension == "pack")
    };
    all.iter()
        .filter(is_pack)
        .filter(|path| all.contains(&path.with_extension("idx")))
        .cloned()
        .collect()
}

/// The index goes first, since it is what readers look for.
pub fn remove_packs(packs: impl IntoIterator<Item = PathBuf>) {
    for pack in packs {
        for extension in ["idx", "rev", "keep", "pack"] {
            // Windows refuses while a reader has it mapped; the next round gets it.
            let _ = std::fs::remove_file(pack.with_extension(extension));
        }
    }
}

fn pack_objects(git_dir: &Path, options: &[String], input: String) -> Result<Vec<PathBuf>> {
    let base = git_dir.join("objects/pack/pack");
    let names = [
        "core.fsync=pack,pack-metadata",
        "pack.writeReverseIndex=false",
        "pack.packSizeLimit=0",
        "pack.useSparse=false",
    ]
    .into_iter()
    .fold(Git::at(git_dir), Git::config)
    .args([
        "pack-objects",
        "-q",
        "--delta-base-offset",
        "--non-empty",
        "--threads=1",
        "--window-memory=64m",
    ])
    .args(options)
    .arg(&base)
    .input(input)
    .read()?;
    platform::sync_dir(&git_dir.join("objects/pack"))?;
    Ok(names
        .lines()
        .map(|name| base.with_file_name(format!("pack-{}.pack", name.as_bstr())))
        .collect())
}

/// Joins the small packs into one with deltas, leaving each other pack at least twice the size of all that
/// are smaller. No object is dropped. Returns the packs that are now redundant.
pub fn merge_small_packs(git_dir: &Path) -> Result<Vec<PathBuf>> {
    let size = |pack: PathBuf| (platform::lstat(&pack).map_or(0, |stat| stat.size), pack);
    let mut packs: Vec<_> = pack_files(git_dir).into_iter().map(size).collect();
    packs.sort();
    let (mut total, mut split) = (0, 0);
    for (at, (size, _)) in packs.iter().enumerate() {
        if *size < 2 * total {
            split = at + 1;
        }
        total += size;
    }
    if split < 2 {
        return Ok(Vec::new());
    }
    let line = |(at, (_, pack)): (usize, &(u64, PathBuf))| {
        format!(
            "{}{}\n",
            if at < split { "" } else { "^" },
            platform::file_name(pack).as_bstr()
        )
    };
    let merged = pack_objects(
        git_dir,
        &["--stdin-packs".into()],
        packs.iter().enumerate().map(line).collect(),
    )?;
    Ok(packs
        .into_iter()
        .take(split)
        .map(|(_, pack)| pack)
        .filter(|pack| !merged.contains(pack))
        .collect())
}

/// Removes what killed processes left in a store or history. With `is_quiet`, no writer can be at work.
pub fn remove_leftovers(git_dir: &Path, is_quiet: bool) {
    let folders = [
        "",
        "objects/pack",
        "refs/snapshots",
        "refs/published",
        "remotes",
        "marks",
        "inbox",
        "hooks",
        "sent",
    ];
    for path in folders
        .iter()
        .flat_map(|folder| platform::lax_children(&git_dir.join(folder)))
    {
        let name = platform::file_name(&path);
        let is_half_pack = name.starts_with(b"pack-")
            && !["idx", "pack"]
                .iter()
                .all(|extension| path.with_extension(extension).exists());
        let is_temporary = [platform::TEMP_PREFIX, "tmp_", ".tmp-", "shallow_"]
            .iter()
            .any(|start| name.starts_with(start.as_bytes()));
        let is_abandoned = (is_quiet
            && path.parent().is_some_and(|folder| folder.ends_with("pack")))
            || platform::age(&path).is_some_and(|age| age > LEFTOVER_SECONDS);
        if (is_half_pack || is_temporary) && is_abandoned {
            let _ = std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path));
        }
    }
}

impl Store {
    /// Holds off everything that writes objects. `None` while a long upload is under way.
    pub fn quiet(&self) -> Result<Option<[Lock; 3]>> {
        let patience = std::time::Instant::now() + std::time::Duration::from_secs(30);
        let wait = |name| Lock::acquire(&self.dir.join("locks").join(name), patience);
        while let Some(push) = wait("push")? {
            if let Some(state) = self.lax_try_lock("state")? {
                return Ok(wait("write")?.map(|write| [write, state, push]));
            }
            // Pushes go on while the upload is waited for.
            drop(push);
            if wait("state")?.is_none() || std::time::Instant::now() > patience {
                break;
            }
        }
        Ok(None)
    }

    /// Frees every object that no snapshot and no pushed tip needs. `false` if the store was too busy.
    pub fn collect(&self) -> Result<bool> {
        let (old, first_roots) = (pack_files(&self.dir), self.roots()?);
        let mut fresh = pack_objects(&self.dir, &["--revs".into()], self.revisions(&first_roots)?)?;
        let Some(_quiet) = self.quiet()? else {
            return Ok(false);
        };
        // What was added meanwhile may lean on objects that only the old packs have.
        let roots = self.roots()?;
        let known: BTreeSet<_> = first_roots.into_iter().collect();
        let added: Vec<Id> = roots
            .iter()
            .copied()
            .filter(|id| !known.contains(id))
            .collect();
        if !added.is_empty() {
            let keep =
                |pack: &PathBuf| format!("--keep-pack={}", platform::file_name(pack).as_bstr());
            let options: Vec<_> = fresh.iter().map(keep).chain(["--revs".into()]).collect();
            fresh.extend(pack_objects(&self.dir, &options, self.revisions(&added)?)?);
        }
        let shallow: String = self
            .chain_tips()?
            .iter()
            .map(|id| format!("{id}\n"))
            .collect();
        for name in self.refs_in("refs/fetched")?.keys() {
            self.delete_loose_ref(&format!("refs/fetched/{name}"))?;
        }
        match shallow.is_empty() {
            true => _ = std::fs::remove_file(self.dir.join("shallow")),
            false => platform::write_durably(&self.dir.join("shallow"), shallow.as_bytes())?,
        }
        let superseded = old.into_iter().chain(pack_files(&self.dir));
        remove_packs(superseded.filter(|pack| !fresh.contains(pack)));
        remove_leftovers(&self.dir, true);
        Ok(true)
    }

    /// Newest first, which is the order that gives the best deltas.
    fn roots(&self) -> Result<Vec<Id>> {
        let objects = self.objects()?;
        let held = self
            .refs_in("refs/published")?
            .into_values()
            .filter(|id| objects.has(*id));
        Ok(self
            .snapshot_ids()?
            .into_values()
            .rev()
            .chain(held)
            .collect())
    }

    /// The pushed commits whose ancestors the remote has, and we do not need.
    fn chain_tips(&self) -> Result<BTreeSet<Id>> {
        let objects = self.objects()?;
        let has_parents = |id: &Id| {
            objects
                .commit(*id)
                .is_ok_and(|commit| !commit.parents.is_empty())
        };
        Ok(self
            .refs_in("refs/published")?
            .into_values()
            .filter(has_parents)
            .collect())
    }

    fn revisions(&self, roots: &[Id]) -> Result<String> {
        let objects = self.objects()?;
        let has_parents = |id: &&Id| {
            objects
                .commit(**id)
                .is_ok_and(|commit| !commit.parents.is_empty())
        };
        let cuts = roots
            .iter()
            .filter(has_parents)
            .map(|id| format!("--shallow {id}\n"));
        Ok(cuts
            .chain(roots.iter().map(|id| format!("{id}\n")))
            .collect())
    }
}
