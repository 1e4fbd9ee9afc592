//! Small writes into a git folder.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use bstr::ByteSlice;

use crate::git::Git;
use crate::restore::disk::{NameCheck, is_safe_path, under};
use crate::store::repo_state::Stash;
use crate::store::{Kind, prefixes};
use crate::{platform, text};

/// Git with an identity for the reflog, whether or not the user has one.
pub fn git_at(git_dir: &Path) -> Git<'static> {
    Git::at(git_dir)
        .env("GIT_COMMITTER_NAME", "claude-backup")
        .env("GIT_COMMITTER_EMAIL", "claude-backup@localhost")
}

pub fn push_stash(git_dir: &Path, stash: &Stash) -> Result<()> {
    let message = if stash.message.is_empty() {
        OsStr::new("stash").into()
    } else {
        stash.message.to_os_str_lossy()
    };
    git_at(git_dir)
        .env(
            "GIT_COMMITTER_DATE",
            format!("@{} +0000", stash.time.max(1)),
        )
        .args(["update-ref", "--create-reflog", "-m"])
        .arg(message)
        .args(["refs/stash", &stash.id.to_string()])
        .read()?;
    Ok(())
}

pub fn add_setting(git_dir: &Path, key: &str, value: &str) -> Result<()> {
    edit_config(git_dir, &["--add", "--", key, value])
}

pub fn replace_setting(git_dir: &Path, key: &str, value: &str) -> Result<()> {
    edit_config(git_dir, &["--replace-all", "--", key, value])
}

pub fn remove_setting(git_dir: &Path, key: &str) -> Result<()> {
    edit_config(git_dir, &["--unset-all", key])
}

fn edit_config(git_dir: &Path, arguments: &[&str]) -> Result<()> {
    Git::anywhere()
        .args(["config", "--file"])
        .arg(git_dir.join("config"))
        .args(arguments)
        .read()?;
    Ok(())
}

/// The keys and values in a config file's content, without following its includes.
pub fn parse_settings(content: Vec<u8>) -> Result<Vec<(String, String)>> {
    let listed = Git::anywhere()
        .args(["config", "--no-includes", "--list", "-z", "--file", "-"])
        .input(content)
        .read()?;
    let mut settings = Vec::new();
    for setting in listed.split_str("\0").filter(|setting| !setting.is_empty()) {
        let setting = setting.to_str_lossy();
        // A key with no value means true.
        let (key, value) = setting.split_once('\n').unwrap_or((&setting, "true"));
        settings.push((key.into(), value.into()));
    }
    Ok(settings)
}

/// A name that would lead outside the git folder is left out.
pub fn write_file(git_dir: &Path, name: &[u8], kind: Kind, content: &[u8]) -> Result<()> {
    if !is_safe_path(name, NameCheck::AnySystem) {
        return Ok(());
    }
    let path = under(git_dir, name);
    std::fs::create_dir_all(path.with_file_name(""))?;
    let mode = match kind {
        Kind::Link => return Ok(platform::symlink(content, &path)?),
        Kind::Executable => 0o755,
        _ if name.starts_with(b"git-crypt/") => 0o600,
        _ => 0o644,
    };
    platform::write_disposable(&path, content)?;
    Ok(platform::set_permissions(&path, mode)?)
}

/// `root/path`, provided that nothing on the way is a link or a file. It need not exist.
pub fn real_folder(root: &Path, path: &[u8], check: NameCheck) -> Result<PathBuf> {
    if !is_real_folder(root, path, check)? {
        bail!(
            "{} is not a folder that is safe to write in",
            text::printable(path)
        );
    }
    Ok(under(root, path))
}

pub fn is_real_folder(root: &Path, path: &[u8], check: NameCheck) -> Result<bool> {
    if path.is_empty() {
        return Ok(true);
    }
    if !is_safe_path(path, check) {
        return Ok(false);
    }
    for prefix in prefixes(path) {
        if platform::stat_if_present(&under(root, prefix))?.is_some_and(|stat| !stat.is_dir()) {
            return Ok(false);
        }
    }
    Ok(true)
}
