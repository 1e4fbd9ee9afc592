//! The bytes that all projects together have sent to a remote.

use std::io::{Read, Seek, Write};

use anyhow::Result;
use bstr::ByteSlice;

use crate::config::locations::DataFile;
use crate::git::Remote;
use crate::store::Store;
use crate::text::MB;
use crate::{platform, text};

const GB: u64 = 1024 * MB;

pub fn bytes_sent(remote: &Remote) -> Result<u64> {
    let content = platform::read_file(&DataFile::Sent(&remote.unsealed().key()).path()?)?;
    Ok(content.map_or(0, |digits| parse_total(&digits)))
}

/// Adds to the total, and warns at each gigabyte. The push has succeeded, so a failure to count it
/// is only logged.
pub fn count_sent(store: &Store, remote: &Remote, bytes: u64) {
    match add_to_total(remote, bytes) {
        Ok(total) if total / GB > (total - bytes) / GB => store.notify(&format!(
            "{} has been sent to {remote}. Hosts limit a repository's size; \
             `claude-backup prune --older-than 30d` shortens a project's history there.",
            text::size(total)
        )),
        Ok(_) => {}
        Err(error) => store.log(&format!("could not count the bytes sent: {error:#}")),
    }
}

fn add_to_total(remote: &Remote, bytes: u64) -> Result<u64> {
    let mut file =
        platform::private_file().open(DataFile::Sent(&remote.unsealed().key()).path()?)?;
    // The counter is its own lock. Nothing else is waited for while it is held.
    file.lock()?;
    let mut digits = Vec::new();
    file.read_to_end(&mut digits)?;
    let total = parse_total(&digits).saturating_add(bytes);
    file.rewind()?;
    file.write_all(format!("{total:20}\n").as_bytes())?;
    Ok(total)
}

/// A new or garbled counter starts at zero, which only puts off the next warning.
fn parse_total(digits: &[u8]) -> u64 {
    digits.to_str_lossy().trim().parse().unwrap_or(0)
}
