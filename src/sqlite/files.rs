//! Which files make up a database, and whether a program is using it.

use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bstr::BString;

use crate::platform;

pub const HEADER: &[u8; 16] = b"SQLite format 3\0";
/// A write-ahead log in either byte order, a journal, and a journal that is not synced yet or is spent.
const LOG_STARTS: [&[u8]; 4] = [
    b"\x37\x7f\x06\x82",
    b"\x37\x7f\x06\x83",
    b"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7",
    &[0; 8],
];

pub(super) const WAL: &str = "-wal";
pub(super) const JOURNAL: &str = "-journal";
/// The index of the write-ahead log. SQLite makes it anew, so it is worth nothing in a backup.
pub const INDEX: &str = "-shm";
pub const LOGS: [&str; 2] = [WAL, JOURNAL];
/// The suffixes of the files that hold rows. The database itself has none, and comes first.
pub const MEMBERS: [&str; 3] = ["", WAL, JOURNAL];
pub const COMPANIONS: [&str; 3] = [WAL, JOURNAL, INDEX];

/// The bytes of a database that SQLite locks: all of them, those that a writer holds, and those of readers.
const ALL_LOCKS: Range<u64> = 0x4000_0000..0x4000_0200;
pub(super) const WRITER_LOCK: Range<u64> = 0x4000_0001..0x4000_0002;
pub(super) const READER_LOCK: Range<u64> = 0x4000_0002..0x4000_0200;
/// In the index: the last of the readers' slots, and the byte that every connection holds.
pub(super) const LOG_READER_LOCK: Range<u64> = 127..128;
const CONNECTION_LOCK: Range<u64> = 128..129;

pub fn has_header(content: &[u8]) -> bool {
    content.starts_with(HEADER)
}

/// What cannot be read is not known to be one. Reading it for its content reports that.
pub fn is_database(path: &Path) -> bool {
    start_of(path).is_some_and(|start| has_header(&start))
}

/// Whether it starts as a write-ahead log or a rollback journal does.
pub fn is_log(path: &Path) -> bool {
    start_of(path).is_some_and(|start| LOG_STARTS.iter().any(|known| start.starts_with(known)))
}

fn start_of(path: &Path) -> Option<[u8; HEADER.len()]> {
    platform::lstat(path).ok().filter(|stat| stat.is_file())?;
    let mut start = [0; HEADER.len()];
    platform::open_to_read(path)
        .ok()?
        .read_exact(&mut start)
        .ok()?;
    Some(start)
}

/// The path of the database that a file of this name would belong to.
pub fn database_named_by(path: &[u8]) -> Option<&[u8]> {
    let mut stripped = COMPANIONS
        .iter()
        .filter_map(|suffix| path.strip_suffix(suffix.as_bytes()));
    stripped.find(|database| !matches!(database, [] | [.., b'/']))
}

pub fn with_suffix(database: &[u8], suffix: &str) -> BString {
    [database, suffix.as_bytes()].concat().into()
}

pub fn members_of(database: &[u8]) -> [BString; 3] {
    MEMBERS.map(|suffix| with_suffix(database, suffix))
}

pub fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// Whether a connection is open. An idle one holds a lock only if the database has a write-ahead log, and
/// one in a container may show only by its lock.
pub fn is_in_use(database: &Path) -> bool {
    let is_locked = |path: &Path, bytes| {
        path.is_file()
            && platform::open_to_read(path)
                .is_ok_and(|file| platform::are_bytes_locked(&file, bytes))
    };
    is_locked(database, ALL_LOCKS)
        || is_locked(&beside(database, INDEX), CONNECTION_LOCK)
        || platform::is_open_elsewhere(database)
}
