//! What background work has to say, having no terminal: notices for the user, and a small log.

use std::io::Write;
use std::path::PathBuf;

use super::Store;
use crate::{platform, text};

const LOG_LIMIT: u64 = 256 * 1024;

impl Store {
    /// Leaves a message for the next hook or command to show. The same text is kept once.
    pub fn notify(&self, message: &str) {
        let _ = platform::write_disposable(
            &self.dir.join("inbox").join(text::digest(message)),
            message.as_bytes(),
        );
        self.log(message);
    }

    /// Each notice goes to the one caller that removes its file.
    pub fn take_notices(&self) -> Vec<String> {
        let take = |path: PathBuf| {
            std::fs::read_to_string(&path)
                .ok()
                .filter(|_| std::fs::remove_file(&path).is_ok())
        };
        let files = platform::lax_children(&self.dir.join("inbox")).into_iter();
        files
            .filter(|path| !platform::file_name(path).starts_with(b"."))
            .filter_map(take)
            .collect()
    }

    pub fn log_file(&self) -> PathBuf {
        self.dir.join("worker.log")
    }

    pub fn log(&self, message: &str) {
        let path = self.log_file();
        if platform::lstat(&path).is_ok_and(|stat| stat.size > LOG_LIMIT) {
            let _ = std::fs::rename(&path, path.with_extension("log.old"));
        }
        let line = format!(
            "{} {}\n",
            text::timestamp(text::now()),
            text::printable(crate::git::mask_urls(message))
        );
        let _ = platform::private_file()
            .append(true)
            .open(path)
            .and_then(|mut log| log.write_all(line.as_bytes()));
    }
}
