//! Object ids, and how they are computed.

use std::io::{self, Read};

pub use gix::ObjectId as Id;

/// The hash of every store. A project's own repository may use another.
pub const HASH: gix::hash::Kind = gix::hash::Kind::Sha1;

/// Content up to this size is held in memory; anything larger is streamed.
pub const STREAM_ABOVE: u64 = crate::text::MB;

/// A hasher that gives a blob's id once it has been fed the blob's `size` bytes.
pub fn blob_hasher(hash: gix::hash::Kind, size: u64) -> gix::hash::Hasher {
    let header = gix::objs::encode::loose_header(gix::objs::Kind::Blob, size);
    let mut hasher = gix::hash::hasher(hash);
    hasher.update(&header);
    hasher
}

/// Works out the id of the blob that is read through it.
pub struct BlobHashing<R> {
    source: R,
    hasher: gix::hash::Hasher,
}

impl<R> BlobHashing<R> {
    pub fn new(source: R, size: u64) -> Self {
        let hasher = blob_hasher(HASH, size);
        Self { source, hasher }
    }

    pub fn finish(self) -> io::Result<Id> {
        self.hasher.try_finalize().map_err(io::Error::other)
    }
}

impl<R: Read> Read for BlobHashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        self.hasher.update(&buffer[..length]);
        Ok(length)
    }
}
