//! Reads a saved file by its id, whether that names a blob or a tree of chunks.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};

use super::chunks::{read_chunks, read_size};
use super::id::{HASH, Id, blob_hasher};
use super::objects::Objects;

impl Objects {
    fn is_chunked(&self, file: Id) -> Result<bool> {
        Ok(!file.is_empty_blob() && self.kind(file)?.is_tree())
    }

    pub fn file_size(&self, file: Id) -> Result<u64> {
        if file.is_empty_blob() {
            Ok(0)
        } else if self.is_chunked(file)? {
            read_size(self, file)
        } else {
            self.size(file)
        }
    }

    /// Writes it out without holding it in memory, and fails if it is not what its id says.
    pub fn copy_file(&self, file: Id, output: &mut dyn Write) -> Result<()> {
        if !self.is_chunked(file)? {
            return self.copy_blob(file, output);
        }
        let groups = self.tree(file)?.into_iter().map(|group| group.id);
        for tree in groups.chain([file]) {
            ensure!(self.is_sound(tree), "the list of chunks {tree} is damaged");
        }
        for chunk in read_chunks(self, file)? {
            self.copy_chunk(chunk.id, chunk.length as u64, output)?;
        }
        Ok(())
    }

    /// At least its first few kilobytes, which are not checked.
    pub fn file_start(&self, file: Id) -> Result<Vec<u8>> {
        if !self.is_chunked(file)? {
            return self.blob_start(file);
        }
        let first = |tree| {
            anyhow::Ok(
                self.tree(tree)?
                    .first()
                    .context("a list of chunks is empty")?
                    .id,
            )
        };
        self.blob_start(first(first(file)?)?)
    }

    pub fn file_content(&self, file: Id) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        self.copy_file(file, &mut content)?;
        Ok(content)
    }

    /// Whether all of it is there, and hashes to its id.
    pub fn is_file_sound(&self, file: Id) -> bool {
        // gix trusts a pack's offsets, and panics on some damaged ones.
        let copy = std::panic::AssertUnwindSafe(|| self.copy_file(file, &mut io::sink()));
        matches!(std::panic::catch_unwind(copy), Ok(Ok(())))
    }

    /// Whether the store has every object of it. None is read but the lists of chunks.
    pub fn has_file(&self, file: Id) -> bool {
        if !self.has(file) {
            return false;
        }
        match self.is_chunked(file) {
            Ok(true) => read_chunks(self, file)
                .is_ok_and(|chunks| chunks.iter().all(|chunk| self.has(chunk.id))),
            Ok(false) => true,
            Err(_) => false,
        }
    }

    /// The id that its content has as one blob.
    pub fn blob_id_of(&self, file: Id) -> Result<Id> {
        if !self.is_chunked(file)? {
            return Ok(file);
        }
        let mut hashed = gix::hash::io::Write::new(io::sink(), HASH);
        hashed.hash = blob_hasher(HASH, self.file_size(file)?);
        self.copy_file(file, &mut hashed)?;
        Ok(hashed.hash.try_finalize()?)
    }
}
