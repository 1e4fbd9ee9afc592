//! Reads one file into the store.
//!
//! In the results here, the outer error is the store's and ends the scan. The inner one is the
//! file's, which is then omitted as unreadable.

use std::fs::File;
use std::io::{self, Read, Seek};

use anyhow::Result;

use super::context::ScanContext;
use super::hosts;
use super::scope::EnclosingRepository;
use super::secrets::{CredentialTap, Credentials};
use crate::platform::{Folder, Stat};
use crate::sqlite;
use crate::store::{BlobHashing, CHUNKED_ABOVE, Id, Keep, Reason, WholeBlobs, Writer};

/// A scan that has read this many files is a checkout or the like, whose content git has packed.
const MANY_FILES: u64 = 200;
/// A larger file is streamed instead of being held in memory.
const SMALL_BYTES: u64 = CHUNKED_ABOVE;
/// How often a file that shrinks while it is read is tried.
const ATTEMPTS: usize = 3;

pub struct FileToStore<'a> {
    pub folder: &'a Folder,
    pub name: &'a [u8],
    pub path: &'a [u8],
    pub stat: Stat,
    pub repository: Option<EnclosingRepository<'a>>,
    /// Whether it is searched for credentials.
    pub is_screened: bool,
    /// The content that it may still have, which a large file is checked for first.
    pub likely: Option<Id>,
    pub keep: Option<Keep>,
}

pub struct StoredContent {
    pub id: Id,
    pub chunks: Option<Id>,
    pub size: u64,
    pub is_database: bool,
    /// Why a git host would refuse it.
    pub objection: Option<Reason>,
    pub credentials: Credentials,
}

/// The files branch has to stay plain, so only what is never on it is cut into chunks.
pub fn is_for_chunks(keep: Option<Keep>, size: u64) -> bool {
    keep != Some(Keep::Shared) && size > CHUNKED_ABOVE
}

/// Stores a file or link.
pub fn store_file(context: &ScanContext, source: FileToStore) -> Result<io::Result<StoredContent>> {
    let count = context.count_file_read();
    let donor = if context.previous.is_none() || count > MANY_FILES {
        source.repository.and_then(|repository| repository.packed)
    } else {
        None
    };
    let storing = FileStoring {
        context,
        writer: context.writer,
        source,
        donor,
    };
    storing.run()
}

struct FileStoring<'a> {
    context: &'a ScanContext<'a>,
    writer: &'a Writer,
    source: FileToStore<'a>,
    /// The project's packs, where compressed copies are worth looking for.
    donor: Option<&'a WholeBlobs>,
}

impl FileStoring<'_> {
    fn run(&self) -> Result<io::Result<StoredContent>> {
        let FileToStore { folder, name, .. } = self.source;
        if self.source.stat.is_symlink() {
            return self.store_small(folder.read_link(name));
        }
        match folder.open_file(name) {
            Ok(file) => self.store_open(file),
            Err(error) => Ok(Err(error)),
        }
    }

    /// A file that grows is taken up to the size that it had. Its new stat gets it read next time.
    fn store_open(&self, mut file: File) -> Result<io::Result<StoredContent>> {
        let mut size = self.source.stat.size;
        for _ in 0..ATTEMPTS {
            if size <= SMALL_BYTES {
                let mut content = Vec::with_capacity(size as usize);
                let read = file.take(size).read_to_end(&mut content);
                return self.store_small(read.map(|_| content));
            }
            match self.store_streamed(&mut file, size)? {
                Ok(content) => return Ok(Ok(content)),
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
                Err(error) => return Ok(Err(error)),
            }
            match file.rewind().and(file.metadata()) {
                Ok(shrunk) => size = size.min(shrunk.len()),
                Err(error) => return Ok(Err(error)),
            }
        }
        Ok(Err(io::Error::other("it keeps shrinking")))
    }

    fn store_streamed(&self, file: &mut File, size: u64) -> Result<io::Result<StoredContent>> {
        let mut start = [0; sqlite::HEADER.len()];
        if let Err(error) = file.read_exact(&mut start).and_then(|()| file.rewind()) {
            return Ok(Err(error));
        }
        let content = |id, chunks, credentials| StoredContent {
            id,
            chunks,
            size,
            is_database: sqlite::has_header(&start),
            objection: None,
            credentials,
        };
        if !is_for_chunks(self.source.keep, size) {
            let stored = self.store_large(file, size)?;
            return Ok(stored.map(|(id, credentials)| content(id, None, credentials)));
        }
        // A copy under a shared name is known by the id of the whole, so that is worked out too.
        let mut source = BlobHashing::new(file, size);
        let stored = self.writer.chunked(
            &mut source,
            size,
            &mut self.context.guide_for(self.source.path),
        )?;
        Ok(stored.and_then(|chunks| {
            Ok(content(
                source.finish()?,
                Some(chunks),
                Credentials::default(),
            ))
        }))
    }

    fn store_small(&self, content: io::Result<Vec<u8>>) -> Result<io::Result<StoredContent>> {
        let content = match content {
            Ok(content) => content,
            Err(error) => return Ok(Err(error)),
        };
        let mut credentials = Credentials::default();
        if self.source.is_screened && self.source.stat.is_file() {
            credentials = Credentials::in_file(self.source.name, &content);
        }
        Ok(Ok(StoredContent {
            credentials,
            id: self.writer.blob_with(&content, self.donor)?,
            chunks: None,
            size: content.len() as u64,
            is_database: self.source.stat.is_file() && sqlite::has_header(&content),
            objection: hosts::objection(self.source.name, &content),
        }))
    }

    /// Tries two cheap ways first. If either cannot read the file, the last way reports it.
    fn store_large(&self, file: &mut File, size: u64) -> Result<io::Result<(Id, Credentials)>> {
        if let Some(likely) = self.source.likely {
            let (hashed, credentials) = self.tap(file, |source| Writer::hash(source, size));
            if hashed.is_ok_and(|hashed| hashed == likely) {
                return Ok(Ok((likely, credentials)));
            }
        }
        // The index only says where to look. The bytes are compared and hashed all the same.
        if let Some(donor) = self.donor
            && let Some(repository) = self.source.repository
            && let Ok(Some(staged)) = repository.git.staged(repository.relative(self.source.path))
            && file.rewind().is_ok()
        {
            let adopt = |source: &mut dyn Read| self.writer.adopt(source, size, donor, staged);
            let (is_adopted, credentials) = self.tap(file, adopt);
            if is_adopted? {
                return Ok(Ok((staged, credentials)));
            }
        }
        if let Err(error) = file.rewind() {
            return Ok(Err(error));
        }
        let (stored, credentials) = self.tap(file, |source| self.writer.stream(source, size));
        Ok(stored?.map(|id| (id, credentials)))
    }

    /// Runs `read`, and searches what it reads.
    fn tap<T>(&self, file: &mut File, read: impl FnOnce(&mut dyn Read) -> T) -> (T, Credentials) {
        if !self.source.is_screened {
            return (read(file), Credentials::default());
        }
        let mut tap = CredentialTap::new(file, self.source.name);
        (read(&mut tap), tap.finish())
    }
}
