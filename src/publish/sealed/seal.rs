//! Turns inner commits into the age files of one sealed commit.

use std::collections::HashSet;
use std::io::{Read, Seek};
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Result, ensure};

use super::label::{LABEL_FILE, SealLabel};
use crate::git::Git;
use crate::publish::encryption::Encryption;
use crate::publish::message::SNAPSHOT_NUMBER;
use crate::publish::names::Cargo;
use crate::store::{self, Closure, Entry, HASH, Id, Kind, Objects, Writer};
use crate::text::MB;

const CHUNK_BYTES: u64 = 10 * MB;

/// A file that is ciphertext from its first byte to its last. Only this module can make one.
pub struct SealedFile(Entry);

impl SealedFile {
    pub fn entry(&self) -> &Entry {
        &self.0
    }
}

pub struct Sealer<'a> {
    /// The repository that has the inner commits, its objects, and a writer to it.
    pub git_dir: &'a Path,
    pub objects: &'a Objects,
    pub writer: &'a Writer,
    pub encryption: Encryption<'a>,
}

impl Sealer<'_> {
    /// The label, and a pack of all that its tip has and the inner commit `base` lacks.
    pub fn files(
        &self,
        label: &SealLabel,
        cargo: Cargo,
        base: Option<Id>,
    ) -> Result<Vec<SealedFile>> {
        let mut pack = tempfile::tempfile_in(self.git_dir)?;
        match cargo {
            Cargo::Files => self.pack_as_deltas(label.tip, base, pack.try_clone()?)?,
            Cargo::State => self.pack_whole(label.tip, base, &pack)?,
        }
        pack.rewind()?;
        let mut files = vec![self.file(LABEL_FILE.into(), label.encode().as_bytes())?];
        loop {
            let mut chunk = Vec::new();
            if (&pack).take(CHUNK_BYTES).read_to_end(&mut chunk)? == 0 {
                return Ok(files);
            }
            files.push(self.file(format!("{:05}.age", files.len()), &chunk)?);
        }
    }

    /// The host cannot find the difference between two versions of a file, so that is done here.
    fn pack_as_deltas(&self, tip: Id, base: Option<Id>, output: std::fs::File) -> Result<()> {
        let known = base.map(|base| format!("^{base}\n")).unwrap_or_default();
        Git::at(self.git_dir)
            .with_large_deltas()
            .config("pack.useBitmaps=false")
            .args(["pack-objects", "-q", "--revs", "--thin", "--stdout"])
            .args(["--delta-base-offset", "--window-memory=128m"])
            .input(format!("{tip}\n{known}"))
            .output_to(output)
            .read()?;
        Ok(())
    }

    /// A state commit holds only what is new, and that is encrypted already.
    fn pack_whole(&self, tip: Id, base: Option<Id>, output: &std::fs::File) -> Result<()> {
        let is_known = |id| Some(id) == base;
        let mut closure = Closure::new(self.objects);
        closure.is_known = &is_known;
        closure.add([tip], &HashSet::new())?;
        if let Some(id) = closure.missing.first() {
            anyhow::bail!("the object {id} is missing or damaged");
        }
        let mut output = std::io::BufWriter::new(output);
        store::write_pack(self.objects, HASH, &closure.found, &mut output)?;
        Ok(std::io::Write::flush(&mut output)?)
    }

    fn file(&self, name: String, content: &[u8]) -> Result<SealedFile> {
        ensure!(
            self.encryption.is_on(),
            "there is no recipient to encrypt for"
        );
        Ok(SealedFile(Entry {
            name: name.into(),
            kind: Kind::File,
            id: self.writer.blob(&self.encryption.wrapped(content)?)?,
        }))
    }

    /// The numbers of the snapshots from `base` to `tip`.
    pub fn snapshots(&self, tip: Id, base: Option<Id>) -> Result<Option<RangeInclusive<u64>>> {
        let mut numbers = Vec::new();
        let mut next = Some(tip);
        while let Some(id) = next.filter(|id| Some(*id) != base && self.objects.has(*id)) {
            let commit = self.objects.commit(id)?;
            numbers.extend(
                commit
                    .trailer(SNAPSHOT_NUMBER)
                    .and_then(|seq| seq.parse::<u64>().ok()),
            );
            next = commit.parents.first().copied();
        }
        let ends = numbers.iter().min().zip(numbers.iter().max());
        Ok(ends.map(|(first, last)| *first..=*last))
    }
}
