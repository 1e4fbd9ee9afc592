//! Turns the chunks on state branches back into packs that git can read.

use std::collections::{BTreeMap, btree_map};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::ancestry::ancestry;
use super::gauge::TreeGauge;
use super::joining::JoinedPack;
use crate::config::keys::Identities;
use crate::git::Git;
use crate::platform;
use crate::publish::encryption::{self, Wrapping};
use crate::publish::names::{self, PACKS_FOLDER};
use crate::publish::packs::PackName;
use crate::store::{Commit, GitFile, Id, Objects};

/// One pack's chunks, by their names.
type PackChunks = BTreeMap<BString, Id>;
/// Packs, by the names of their folders.
pub type RemotePacks = BTreeMap<String, PackChunks>;

/// The commits of a state branch, each after its parents. Their trees are small enough to list.
pub fn state_commits(objects: &Objects, tip: Id) -> Result<Vec<(Id, Commit)>> {
    let commits = ancestry(objects, tip)?;
    let trees = Vec::from_iter(commits.iter().map(|(_, commit)| commit.tree));
    let mut gauge = TreeGauge::new(objects);
    gauge.require_within_limits(&trees)?;
    for tree in trees {
        for file in objects.files(tree)? {
            gauge.require_small(file.id)?;
        }
    }
    Ok(commits)
}

pub fn packs_on(objects: &Objects, tip: Id) -> Result<RemotePacks> {
    let mut packs = RemotePacks::new();
    for (_, commit) in state_commits(objects, tip)? {
        for file in objects.files(commit.tree)? {
            if let Some(rest) = file.name.strip_prefix(PACKS_FOLDER.as_bytes())
                && let Some((pack, number)) = rest.split_once_str("/")
            {
                let chunks = packs.entry(pack.to_str_lossy().into()).or_default();
                chunks.insert(number.into(), file.id);
            }
        }
    }
    Ok(packs)
}

pub struct Unpacker<'a> {
    /// Where the chunks are.
    pub fetched: &'a Objects,
    pub identities: &'a Identities,
    /// The repository to unpack into, and its kind of hash.
    pub git_dir: &'a Path,
    pub hash: gix::hash::Kind,
}

impl Unpacker<'_> {
    /// Joins all of one owner's whole packs into one, and returns the path of its index. An upload that
    /// never finished is passed over, and so is one for other recipients.
    pub fn unpack(&self, packs: &RemotePacks, owner: &str) -> Result<PathBuf> {
        let file_name = format!("pack-{}.pack", names::random_name());
        let path = GitFile::Packs.within(self.git_dir).join(file_name);
        let mut joined = JoinedPack::new(platform::private_file().open(&path)?, self.hash)?;
        for (folder, chunks) in packs {
            if let Some(name) = PackName::parse(folder)
                && name.owner == owner
                && let Some(pack) = self.assemble(chunks, name.wrapping)?
            {
                joined.add(pack)?;
            }
        }
        drop(joined.finish()?);
        Git::at(self.git_dir).arg("index-pack").arg(&path).read()?;
        Ok(path.with_extension("idx"))
    }

    /// `None` if it cannot be decrypted.
    fn assemble(&self, chunks: &PackChunks, wrapping: Wrapping) -> Result<Option<File>> {
        let mut file = tempfile::tempfile_in(self.git_dir)?;
        let source = ChunkReader {
            objects: self.fetched,
            ids: chunks.values(),
            current: io::Cursor::default(),
        };
        match wrapping.open(source, self.identities, &mut file) {
            Ok(()) => Ok(Some(file)),
            Err(error) if encryption::is_undecryptable(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// Reads blobs one after another, as one stream.
struct ChunkReader<'a> {
    objects: &'a Objects,
    ids: btree_map::Values<'a, BString, Id>,
    current: io::Cursor<Vec<u8>>,
}

impl Read for ChunkReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.current.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let Some(id) = self.ids.next() else {
                return Ok(0);
            };
            let chunk = self.objects.blob(*id).map_err(io::Error::other)?;
            self.current = io::Cursor::new(chunk);
        }
    }
}
