//! Reads a database and its logs so that they fit together, while a program goes on writing.
//!
//! It takes the read locks that any reader takes, on files that are open only for reading. With a rollback
//! journal, those keep commits waiting. With a write-ahead log they keep nobody waiting, and only stop the
//! log from starting over. The database is read before its logs, so whatever was written into it meanwhile
//! is in them too.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::files::{
    INDEX, JOURNAL, LOG_READER_LOCK, LOGS, MEMBERS, READER_LOCK, WAL, WRITER_LOCK, beside,
};
use crate::platform::{self, Stat};

const ATTEMPTS: usize = 6;
const LOCK_PATIENCE: Duration = Duration::from_millis(100);
/// A writer that commits all the while lets go only for an instant.
const LOCK_POLL: Duration = Duration::from_micros(20);

/// Where each log has the random bytes that it gets whenever it starts over.
const WAL_SALT: Range<usize> = 16..24;
const JOURNAL_SALT: Range<usize> = 12..16;

/// The database, whose suffix is empty, or one of its logs.
pub struct DatabaseFile<T> {
    pub suffix: &'static str,
    pub stat: Stat,
    pub taken: T,
}

/// Is given each file with its suffix. The outer error ends everything, and the inner one is the file's.
pub type TakeFile<'a, T> = &'a mut dyn FnMut(&'static str, File, Stat) -> Result<io::Result<T>>;

type ReadFiles<T> = Result<io::Result<Vec<DatabaseFile<T>>>>;

/// Takes no lock, so the files fit together only if [`are_as_read`] says so afterwards.
pub fn read_plainly<T>(database: &Path, take: TakeFile<T>) -> ReadFiles<T> {
    read_in_order(database, &LOGS, take)
}

pub fn are_as_read<T>(database: &Path, files: &[DatabaseFile<T>]) -> bool {
    MEMBERS.into_iter().all(|suffix| {
        let read = files.iter().find(|file| file.suffix == suffix);
        let now = platform::lstat(&beside(database, suffix)).ok();
        now.filter(Stat::is_file) == read.map(|file| file.stat)
    })
}

/// The inner error is [`ErrorKind::ResourceBusy`] if no attempt gave files that are sure to fit.
pub fn read_steadily<T>(database: &Path, take: TakeFile<T>) -> ReadFiles<T> {
    for _ in 0..ATTEMPTS {
        match read_once(database, take)? {
            Ok(Some(files)) => return Ok(Ok(files)),
            Ok(None) => {}
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {}
            Err(error) => return Ok(Err(error)),
        }
    }
    Ok(Err(io::Error::new(
        ErrorKind::ResourceBusy,
        "the database is too busy to be read in one piece",
    )))
}

/// `None` if the files may not fit together.
fn read_once<T>(
    database: &Path,
    take: TakeFile<T>,
) -> Result<io::Result<Option<Vec<DatabaseFile<T>>>>> {
    let reader = share(database, READER_LOCK);
    let _log_reader = share(&beside(database, INDEX), LOG_READER_LOCK);
    let salts = || {
        [
            salt(database, WAL, WAL_SALT),
            salt(database, JOURNAL, JOURNAL_SALT),
        ]
    };
    let [wal_before, journal_before] = salts();
    // Under our lock, a writer that is alive has not touched the database, so its journal has no part in it.
    let is_writing = |file: &File| platform::are_bytes_locked(file, WRITER_LOCK);
    let logs = if reader.as_ref().is_some_and(is_writing) {
        &[WAL][..]
    } else {
        &LOGS
    };
    let files = match read_in_order(database, logs, take)? {
        Ok(files) => files,
        Err(error) => return Ok(Err(error)),
    };
    let [wal_after, journal_after] = salts();
    let is_unwritten = platform::lstat(database).is_ok_and(|now| now == files[0].stat);
    let fit_together = if wal_before.is_some() || wal_after.is_some() {
        wal_before == wal_after
    } else if reader.is_some() {
        is_unwritten
    } else {
        // One transaction that lasts throughout has all that it overwrote in its journal.
        (journal_before.is_some() && journal_before == journal_after)
            || are_as_read(database, &files)
    };
    Ok(Ok(fit_together.then_some(files)))
}

fn read_in_order<T>(database: &Path, logs: &[&'static str], take: TakeFile<T>) -> ReadFiles<T> {
    let mut files = Vec::new();
    for &suffix in [""].iter().chain(logs) {
        let (file, stat) = match open_regular(&beside(database, suffix)) {
            Ok(opened) => opened,
            Err(error) if platform::is_absent(&error) && !suffix.is_empty() => continue,
            Err(error) => return Ok(Err(error)),
        };
        match take(suffix, file, stat)? {
            Ok(taken) => files.push(DatabaseFile {
                suffix,
                stat,
                taken,
            }),
            Err(error) => return Ok(Err(error)),
        }
    }
    Ok(Ok(files))
}

/// Anything but a regular file is none of SQLite's, and counts as absent.
fn open_regular(path: &Path) -> io::Result<(File, Stat)> {
    let stat = platform::lstat(path)?;
    if !stat.is_file() {
        return Err(ErrorKind::NotFound.into());
    }
    Ok((platform::open_to_read(path)?, stat))
}

/// `None` if there is no such file, or the lock could not be had.
fn share(path: &Path, bytes: Range<u64>) -> Option<File> {
    let (file, _) = open_regular(path).ok()?;
    let give_up = Instant::now() + LOCK_PATIENCE;
    while !platform::try_share_bytes(&file, bytes.clone()) {
        if Instant::now() > give_up {
            return None;
        }
        std::thread::sleep(LOCK_POLL);
    }
    Some(file)
}

/// `None` for a log that is missing, empty or wiped.
fn salt(database: &Path, suffix: &str, place: Range<usize>) -> Option<Vec<u8>> {
    let mut header = vec![0; place.end];
    let (mut file, _) = open_regular(&beside(database, suffix)).ok()?;
    file.read_exact(&mut header).ok()?;
    Some(header.split_off(place.start)).filter(|salt| salt.iter().any(|byte| *byte != 0))
}
