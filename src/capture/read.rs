//! Reads one file into the store.

use std::io::{self, Read, Seek};
use std::sync::atomic::Ordering;

use anyhow::Result;

use super::hosts;
use super::judge::Scope;
use super::walk::Scan;
use crate::platform::{Folder, Stat};
use crate::store::{Id, Reason, Writer};
use crate::text;

/// A scan that has read this many files is a checkout or the like, whose content git has packed already.
const BULK: u64 = 200;

pub struct Source<'a> {
    pub folder: &'a Folder,
    pub name: &'a [u8],
    pub path: &'a [u8],
    pub stat: Stat,
    /// The content that it may still have, which a large file is checked for first.
    pub likely: Option<Id>,
}

impl Scan<'_> {
    /// Stores a file or link. Gives its id, its size, and what a host would object to in it.
    pub fn read(
        &self,
        source: Source,
        scope: &Scope,
    ) -> Result<io::Result<(Id, u64, Option<Reason>)>> {
        let Source {
            folder,
            name,
            path,
            stat,
            likely,
        } = source;
        let count = self.files_read.fetch_add(1, Ordering::Relaxed) + 1;
        if count.is_multiple_of(500) {
            (self.progress)(&format!("Reading: {count} files"));
        }
        let donor = scope
            .packed
            .filter(|_| self.previous.is_none() || count > BULK);
        let small = |content: io::Result<Vec<u8>>| match content {
            Ok(content) => {
                let id = self.writer.blob_with(&content, donor)?;
                Ok(Ok((
                    id,
                    content.len() as u64,
                    hosts::objection(name, &content),
                )))
            }
            Err(error) => Ok(Err(error)),
        };
        if stat.is_symlink() {
            return small(folder.read_link(name));
        }
        let mut file = match folder.open_file(name) {
            Ok(file) => file,
            Err(error) => return Ok(Err(error)),
        };
        // A file that grows is taken up to the size it had; its new stat gets it read again next time.
        let mut size = stat.size;
        for _ in 0..3 {
            if size <= text::MB {
                let mut content = Vec::with_capacity(size as usize);
                return small(file.take(size).read_to_end(&mut content).map(|_| content));
            }
            if let Some(id) =
                likely.filter(|id| Writer::hash(&mut file, size).is_ok_and(|hashed| hashed == *id))
            {
                return Ok(Ok((id, size, None)));
            }
            // The index only says where to look. The bytes are compared and hashed all the same.
            if let Some((donor, repository)) = donor.zip(scope.repository)
                && let Some(guess) = repository.staged(&path[scope.repository_base..])
                && file.rewind().is_ok()
                && self.writer.adopt(&mut file, size, donor, guess)?
            {
                return Ok(Ok((guess, size, None)));
            }
            let stored = match file.rewind() {
                Ok(()) => self.writer.stream(&mut file, size)?,
                Err(error) => Err(error),
            };
            match stored {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    match file.rewind().and(file.metadata()) {
                        Ok(shrunk) => size = shrunk.len().min(size),
                        Err(error) => return Ok(Err(error)),
                    }
                }
                stored => return Ok(stored.map(|id| (id, size, None))),
            }
        }
        Ok(Err(io::Error::other("it keeps shrinking")))
    }
}
