//! What background work has to say, having no terminal: notices for the user, and a small log.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use bstr::ByteSlice;

use super::handle::Store;
use super::layout::StoreFile;
use crate::{git, platform, text};

const LOG_LIMIT: u64 = 256 * 1024;

impl Store {
    /// Leaves a message for the next hook or command to show. The same text is kept once.
    pub fn notify(&self, message: &str) {
        let path = self.path(StoreFile::Notice(&text::digest(message)));
        // If the notice cannot be written, the log is the only other place for it.
        let _ = platform::write_disposable(&path, message.as_bytes());
        self.log(message);
    }

    /// The waiting notices. If they cannot be read, the one notice says so.
    pub fn take_notices(&self) -> Vec<String> {
        let mut notices = Vec::new();
        if let Err(error) = self.move_notices_to(&mut notices) {
            notices.push(format!(
                "Messages from the background are waiting: {error:#}."
            ));
        }
        notices
    }

    fn move_notices_to(&self, notices: &mut Vec<String>) -> Result<()> {
        for path in platform::children(&self.path(StoreFile::Inbox))? {
            let is_temporary = platform::file_name(&path).starts_with(b".");
            if is_temporary {
                continue;
            }
            // Of several processes that read a notice, the one that removes its file shows it.
            if let Some(notice) = platform::read_file(&path)?
                && std::fs::remove_file(&path).is_ok()
            {
                notices.push(notice.to_str_lossy().into_owned());
            }
        }
        Ok(())
    }

    pub fn log_file(&self) -> PathBuf {
        self.path(StoreFile::WorkerLog)
    }

    /// A failure to log has nowhere to be reported, so it is ignored.
    pub fn log(&self, message: &str) {
        let path = self.log_file();
        if platform::lstat(&path).is_ok_and(|stat| stat.size > LOG_LIMIT) {
            let _ = std::fs::rename(&path, self.path(StoreFile::OldWorkerLog));
        }
        let time = text::timestamp(text::now());
        let line = format!("{time} {}\n", text::printable(git::mask_urls(message)));
        if let Ok(mut log) = platform::private_file().append(true).open(path) {
            let _ = log.write_all(line.as_bytes());
        }
    }
}
