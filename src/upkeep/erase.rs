//! Deletes all that we keep on this machine, when the user has asked for exactly that.

use std::path::Path;

use anyhow::{Context, Result};

use crate::config::locations::{self, DataFile};
use crate::store::LockName;
use crate::{platform, text};

/// Returns whether there was any. What else is in the folder stays.
pub fn delete_all_data() -> Result<bool> {
    let data = locations::data_dir()?;
    let mut ours = platform::children(&data)?;
    ours.retain(|path| {
        path.file_name()
            .and_then(|name| name.to_str())
            .is_some_and(DataFile::is_ours)
    });
    for path in &ours {
        remove(path).with_context(|| format!("could not remove {}", text::show_path(path)))?;
    }
    if platform::exists(&DataFile::ProgramVersion.path()?)? {
        platform::remove_if_present(&DataFile::Program.path()?)?;
        platform::remove_if_present(&DataFile::ProgramVersion.path()?)?;
    }
    for lock in LockName::IN_DATA_FOLDER {
        platform::remove_if_present(&lock.within(&data))?;
    }
    for folder in [data.join("bin"), data] {
        // This fails for one that holds something of somebody else's.
        let _ = platform::remove_dir(&folder);
    }
    Ok(!ours.is_empty())
}

fn remove(path: &Path) -> std::io::Result<()> {
    if platform::lstat(path)?.is_dir() {
        std::fs::remove_dir_all(path)
    } else {
        std::fs::remove_file(path)
    }
}
