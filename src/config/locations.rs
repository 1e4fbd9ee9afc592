//! Where our files live.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::{platform, text};

/// The path in an environment variable, made absolute. `None` if it is unset or empty.
pub fn from_env(name: &str) -> Option<PathBuf> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    std::path::absolute(expand_home(Path::new(&value))).ok()
}

pub fn home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), home()) {
        (Ok(rest), Some(home)) => home.join(rest).components().collect(),
        _ => path.into(),
    }
}

/// Claude Code's own folder.
pub fn claude_dir() -> Option<PathBuf> {
    from_env("CLAUDE_CONFIG_DIR").or_else(|| Some(home()?.join(".claude")))
}

pub fn settings_file() -> Option<PathBuf> {
    from_env("CLAUDE_BACKUP_CONFIG").or_else(|| Some(claude_dir()?.join("backup-config.json")))
}

/// The folder that holds every [`DataFile`].
pub fn data_dir() -> Result<PathBuf> {
    let folder = from_env("CLAUDE_BACKUP_HOME")
        .or_else(|| Some(dirs::data_local_dir()?.join("claude-backup")))
        .context("there is no home folder to keep snapshots in. Set CLAUDE_BACKUP_HOME")?;
    Ok(platform::resolve(&folder))
}

/// Every file and folder in the data folder, locks aside. These names are part of the released format.
#[derive(Clone, Copy, Debug)]
pub enum DataFile<'a> {
    Stores,
    /// One project's store, by its folder's name.
    Store(&'a str),
    /// The copies of git history.
    Histories,
    /// The remote that `init` makes when it is given none.
    DefaultRemote,
    /// One file for each warning that has been shown lately.
    Warned,
    /// One file for each session, with its present turn.
    Turns,
    /// Which store belongs to a path that a project has moved to or from, by a digest of the path.
    Place(&'a str),
    /// Its mtime is that of the last round of upkeep over all stores.
    UpkeepDone,
    /// Exists while the stores are past `max_store_gb`.
    OverLimit,
    /// Its mtime is the end of the pause.
    Paused,
    /// Its mtime is the latest end of `pause --offline`.
    Offline,
    /// When pushes were made to one remote, by the remote's key.
    Sent(&'a str),
    /// Exists once the user has insisted on a remote that anybody can read, by the remote's key.
    PublicAllowed(&'a str),
    /// Why the plugin's `remote` option was not taken, by a digest of its value.
    RefusedOption(&'a str),
    /// When `keygen --check` last proved a key, and which.
    KeyProof,
    /// Those of shared SSH connections, workers and watchers.
    Sockets,
    /// What an agent's settings file held before `install`, by a digest of its path.
    Installed(&'a str),
    AllEdited,
    /// Where that file is, and its text from before, by the same digest.
    Edited(&'a str),
    /// The copy of this program that hooks run, where its own place may not last.
    Program,
    ProgramVersion,
    /// What answers a hook when this program cannot.
    Fallback,
    /// Exists from `uninstall --all` until the next `init` or `install`.
    Uninstalled,
}

impl DataFile<'_> {
    pub fn path(self) -> Result<PathBuf> {
        Ok(self.within(&data_dir()?))
    }

    pub fn within(self, data_dir: &Path) -> PathBuf {
        match self {
            Self::Stores => data_dir.join("stores"),
            Self::Store(name) => Self::Stores.within(data_dir).join(name),
            Self::Histories => data_dir.join("history"),
            Self::DefaultRemote => data_dir.join("remote.git"),
            Self::Warned => data_dir.join("warned"),
            Self::Turns => data_dir.join("turns"),
            Self::Place(digest) => data_dir.join(format!("places/{digest}.json")),
            Self::UpkeepDone => data_dir.join("upkeep-done"),
            Self::OverLimit => data_dir.join("over-limit"),
            Self::Paused => data_dir.join("paused"),
            Self::Offline => data_dir.join("offline"),
            Self::Sent(key) => data_dir.join(format!("sent-{key}")),
            Self::PublicAllowed(key) => data_dir.join(format!("public-{key}")),
            Self::RefusedOption(digest) => data_dir.join(format!("refused-{digest}.json")),
            Self::KeyProof => data_dir.join("key-proof.json"),
            Self::Sockets => data_dir.join("ssh"),
            Self::Installed(digest) => data_dir.join(format!("installed/{digest}.json")),
            Self::AllEdited => data_dir.join("edited"),
            Self::Edited(digest) => Self::AllEdited
                .within(data_dir)
                .join(format!("{digest}.json")),
            Self::Program => {
                data_dir.join(format!("bin/claude-backup{}", std::env::consts::EXE_SUFFIX))
            }
            Self::ProgramVersion => data_dir.join("bin/version"),
            Self::Fallback => data_dir.join("hook-fallback.sh"),
            Self::Uninstalled => data_dir.join("uninstalled"),
        }
    }

    /// Whether this name, directly in the data folder, is one of ours. The folder may be shared with other things.
    pub fn is_ours(name: &str) -> bool {
        let fixed = [
            Self::Stores,
            Self::Histories,
            Self::DefaultRemote,
            Self::Warned,
            Self::Turns,
            Self::Place(""),
            Self::UpkeepDone,
            Self::OverLimit,
            Self::Paused,
            Self::Offline,
            Self::KeyProof,
            Self::Sockets,
            Self::Installed(""),
            Self::AllEdited,
            Self::Fallback,
            Self::Uninstalled,
        ];
        let key = name.split_once('-').map_or("", |(_, key)| key);
        let key = key.trim_end_matches(".json");
        let mut files = Vec::from(fixed);
        if key.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            files.extend(
                [
                    DataFile::Sent,
                    DataFile::PublicAllowed,
                    DataFile::RefusedOption,
                ]
                .map(|file| file(key)),
            );
        }
        files
            .iter()
            .any(|file| file.within(Path::new("")).starts_with(name))
    }
}

/// The places where a socket of that name can be, best first. The data folder's path may be too long for one.
pub fn sockets_named(name: &str) -> impl Iterator<Item = PathBuf> {
    let folders = data_dir().into_iter().flat_map(|data| {
        let short = format!("cb-{}", text::digest(platform::path_bytes(&data)));
        let temporary = [std::env::temp_dir(), "/tmp".into()].map(|folder| folder.join(&short));
        [DataFile::Sockets.within(&data)]
            .into_iter()
            .chain(temporary)
    });
    let sockets = folders.map(move |folder| folder.join(name));
    sockets.filter(|socket| platform::is_fit_for_socket(socket))
}
