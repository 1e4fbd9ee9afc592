//! Decrypts a fetched sealed branch, and adds its inner commits to the scratch repository.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::download::Download;
use super::gauge::TreeGauge;
use super::joining::JoinedPack;
use super::unpack::state_commits;
use crate::config::keys::Identities;
use crate::git::Git;
use crate::publish::encryption::Wrapping;
use crate::publish::sealed::{LABEL_FILE, SealLabel};
use crate::store::{Commit, HASH, Id, Objects};
use crate::text::MB;

/// Smaller packs are joined, and their objects stored one by one. A run may have thousands of them.
const LARGE_PACK_BYTES: u64 = MB;

/// `None` if the commit has none.
pub fn read_label(
    objects: &Objects,
    commit: &Commit,
    identities: &Identities,
) -> Result<Option<SealLabel>> {
    let mut gauge = TreeGauge::new(objects);
    gauge.require_small(commit.tree)?;
    let entry = objects.lookup(commit.tree, LABEL_FILE.as_bytes())?;
    let Some(entry) = entry.filter(|entry| objects.has(entry.id)) else {
        return Ok(None);
    };
    gauge.require_small(entry.id)?;
    let mut content = Vec::new();
    Wrapping::Encrypted.open(&objects.blob(entry.id)?[..], identities, &mut content)?;
    // Anybody who can push can write a label, and one bad label must not hide the other projects.
    Ok(SealLabel::decode(&content).ok())
}

/// Returns the label of its tip.
pub fn unseal(download: &Download, branch: &str, identities: &Identities) -> Result<SealLabel> {
    (download.progress)("Decrypting");
    let unseal = || {
        let objects = download.objects()?;
        let commits = state_commits(&objects, download.tip(branch))?;
        let git_dir = download.dir();
        let mut small = new_join(git_dir)?;
        for (_, commit) in &commits {
            let pack = decrypt_pack(&objects, commit, identities, git_dir)?;
            if pack.metadata()?.len() < LARGE_PACK_BYTES {
                ensure!(small.add(pack)?, "one of its packs is damaged");
                continue;
            }
            take_small(std::mem::replace(&mut small, new_join(git_dir)?), git_dir)?;
            let git = scratch_git(git_dir).args(["index-pack", "--stdin", "--fix-thin"]);
            git.input_from(pack)?.read()?;
        }
        take_small(small, git_dir)?;
        let (_, tip) = commits.last().context("it is empty")?;
        read_label(&objects, tip, identities)?.context("its label is damaged")
    };
    unseal().with_context(|| format!("could not open {branch}"))
}

fn decrypt_pack(
    objects: &Objects,
    commit: &Commit,
    identities: &Identities,
    folder: &Path,
) -> Result<File> {
    let mut pack = tempfile::tempfile_in(folder)?;
    let chunks = objects.tree(commit.tree)?.into_iter();
    let chunks: Vec<Id> = chunks
        .filter(|file| file.name != LABEL_FILE)
        .map(|file| file.id)
        .collect();
    for chunk in chunks {
        Wrapping::Encrypted.open(&objects.blob(chunk)?[..], identities, &mut pack)?;
    }
    Ok(pack)
}

fn new_join(folder: &Path) -> Result<JoinedPack> {
    JoinedPack::new(tempfile::tempfile_in(folder)?, HASH)
}

/// An index would refuse an object that two of the packs have.
fn take_small(joined: JoinedPack, git_dir: &Path) -> Result<()> {
    if !joined.is_empty() {
        let git = scratch_git(git_dir).args(["unpack-objects", "-q"]);
        git.input_from(joined.finish()?)?.read()?;
    }
    Ok(())
}

fn scratch_git(git_dir: &Path) -> Git<'static> {
    Git::at(git_dir).config("core.fsync=none")
}
