//! The settings that an organisation imposes on Claude Code.

use std::path::PathBuf;

use anyhow::Result;

use crate::config::locations;
use crate::platform;

/// Later ones override earlier ones, and all of them the user's.
pub(super) fn managed_files() -> Result<Vec<PathBuf>> {
    let folder = locations::from_env("CLAUDE_CODE_MANAGED_SETTINGS_PATH")
        .unwrap_or(platform::CLAUDE_MANAGED_FOLDER.into());
    let mut files = platform::children(&folder.join("managed-settings.d"))?;
    files.retain(|file| {
        file.extension()
            .is_some_and(|extension| extension == "json")
    });
    files.insert(0, folder.join("managed-settings.json"));
    // The copy of what a server has sent.
    files.extend(locations::claude_dir().map(|own| own.join("remote-settings.json")));
    Ok(files)
}
