//! Object ids, and how they are computed.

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
