//! Git's settings, read without running git where that is possible.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::BStr;
use gix::config::file::{Metadata, includes, init};
use gix::config::{File as Config, Source};

use super::rule_files;
use crate::config::locations;
use crate::platform;

/// The system's and the user's git settings.
pub fn user_config() -> Config {
    let home = locations::home();
    let includes = includes::Options::follow_without_conditional(home.as_deref());
    load(&[], includes)
}

/// The settings that hold in a repository. A file that cannot be read is left out, so
/// the caller asks [`require_readable`] too.
pub fn repository_config(git_dir: &Path, common_dir: &Path) -> Config {
    let home = locations::home();
    let interpolation = gix::config::path::interpolate::Context {
        home_dir: home.as_deref(),
        ..Default::default()
    };
    let conditions = includes::conditional::Context {
        git_dir: Some(git_dir),
        branch_name: None,
    };
    let includes = includes::Options::follow(interpolation, conditions);
    let mut config = load(&own_files(git_dir, common_dir), includes);
    rule_files::settle_includes(&mut config, git_dir);
    config
}

pub fn require_readable(git_dir: &Path, common_dir: &Path) -> Result<()> {
    let users =
        general_files().filter(|(source, file)| *source != Source::System && file.is_file());
    for (_, file) in users.chain(own_files(git_dir, common_dir)) {
        platform::read_regular(&file).with_context(|| platform::cannot_read(&file))?;
    }
    Ok(())
}

/// The setting that tells a remote that we added from the user's own.
pub fn mark_of_our_remote(name: &str) -> String {
    format!("remote.{name}.claudeBackup")
}

/// Whether this content of a config file says that the remote is ours. A broken one says nothing.
pub fn marks_as_ours(content: &[u8], name: &str) -> bool {
    let is_marked = |config: Config| {
        let mark = config.boolean(mark_of_our_remote(name).as_str());
        matches!(mark, Ok(Some(true)))
    };
    Config::try_from(BStr::new(content)).is_ok_and(is_marked)
}

fn general_files() -> impl Iterator<Item = (Source, PathBuf)> {
    let located =
        |source: Source| Some((source, source.storage_location(&mut gix::path::env::var)?));
    [Source::System, Source::Git, Source::User]
        .into_iter()
        .filter_map(located)
}

fn own_files(git_dir: &Path, common_dir: &Path) -> [(Source, PathBuf); 2] {
    [
        (Source::Local, common_dir.join("config")),
        (Source::Worktree, git_dir.join("config.worktree")),
    ]
}

/// A broken file is left out, and the others still apply. Git takes no rule from such a file
/// either, and a working tree has to be saved even when its git settings are broken.
fn load(own: &[(Source, PathBuf)], includes: includes::Options) -> Config {
    let options = init::Options {
        includes,
        ..Default::default()
    };
    let mut config = Config::default();
    // Appending fails only past a size that no real settings reach.
    for (source, path) in general_files().chain(own.iter().cloned()) {
        if path.is_file()
            && let Ok(Some(file)) =
                Config::from_paths_metadata([Metadata::from(source).at(path)], options)
        {
            let _ = config.append(file);
        }
    }
    if let Ok(overrides) = Config::from_environment_overrides() {
        let _ = config.append(overrides);
    }
    config
}
