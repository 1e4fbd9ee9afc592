//! The user's own ignore and attributes files, found as git finds them.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use bstr::ByteSlice;
use gix::config::File as Config;

use super::command::Git;
use crate::config::locations;
use crate::platform;

const OPTIONAL: &[u8] = b":(optional)";
/// An included file with none of these words has no say in which rules hold.
const TELLING_WORDS: [&str; 3] = ["excludesfile", "attributesfile", "include"];

#[derive(Clone, Copy)]
pub enum RuleFileSetting {
    Excludes,
    Attributes,
}

impl RuleFileSetting {
    fn name(self) -> &'static str {
        match self {
            Self::Excludes => "excludesFile",
            Self::Attributes => "attributesFile",
        }
    }

    fn key(self) -> String {
        format!("core.{}", self.name())
    }

    fn default_file(self) -> Option<PathBuf> {
        let name = match self {
            Self::Excludes => "ignore",
            Self::Attributes => "attributes",
        };
        gix::path::env::xdg_config(name, &mut gix::path::env::var)
    }
}

/// A relative path starts at `work_dir`, since git works from there.
pub fn user_rule_file(
    config: &Config,
    setting: RuleFileSetting,
    work_dir: &Path,
) -> Option<PathBuf> {
    let values = config.strings(setting.key().as_str()).unwrap_or_default();
    for value in values.iter().rev() {
        let Some(optional) = value.strip_prefix(OPTIONAL) else {
            return Some(work_dir.join(expanded(value)));
        };
        let file = work_dir.join(expanded(optional));
        if platform::exists(&file).unwrap_or(true) {
            return Some(file);
        }
    }
    setting.default_file()
}

fn needs_git_to_expand(value: &[u8]) -> bool {
    let is_others_home = value.starts_with(b"~") && !value.starts_with(b"~/");
    value.starts_with(b"%(prefix)/") || is_others_home
}

fn expanded(value: &[u8]) -> PathBuf {
    let written = platform::bytes_path(value);
    if !needs_git_to_expand(value) {
        return locations::expand_home(&written);
    }
    let mut setting = std::ffi::OsString::from("expand.path=");
    setting.push(&written);
    let query = ["config", "--null", "--type=path", "--get", "expand.path"];
    match Git::anywhere().config(setting).args(query).read() {
        Ok(path) => platform::bytes_path(path.trim_end_with(|end| end == '\0')),
        // Git then fails in the project too, and so confirms no new path.
        Err(_) => written,
    }
}

/// Only git itself judges every kind of include rightly, so it is asked wherever one could matter.
pub(super) fn settle_includes(config: &mut Config, git_dir: &Path) {
    if !has_telling_include(config) {
        return;
    }
    let git = Git::at(&as_conditions_spell_it(config, git_dir));
    // If git cannot read the settings, it confirms no new path either.
    let _ = take_from_git(config, git);
}

fn has_telling_include(config: &Config) -> bool {
    let sections = |name| config.sections_by_name(name).into_iter().flatten();
    let is_unusual = |path: &[u8]| path.starts_with(OPTIONAL) || needs_git_to_expand(path);
    for section in sections("include").chain(sections("includeIf")) {
        let is_conditional = section.header().subsection_name().is_some();
        let including = section.meta().path.clone().unwrap_or_default();
        for path in section.values("path") {
            let file = || including.with_file_name("").join(expanded(&path));
            if is_unusual(&path) || (is_conditional && may_tell(&file())) {
                return true;
            }
        }
    }
    false
}

fn may_tell(file: &Path) -> bool {
    match platform::read_regular(file) {
        Ok(None) => false,
        Ok(Some(content)) => {
            let content = content.to_ascii_lowercase();
            TELLING_WORDS.iter().any(|word| content.contains_str(word))
        }
        Err(_) => true,
    }
}

/// The user's git also matches `gitdir:` against the path by which they came, links and all.
pub(super) fn as_conditions_spell_it(config: &Config, git_dir: &Path) -> PathBuf {
    for section in config.sections_by_name("includeIf").into_iter().flatten() {
        let condition = section.header().subsection_name().unwrap_or_default();
        let Some((b"gitdir" | b"gitdir/i", pattern)) = condition.split_once_str(":") else {
            continue;
        };
        let folder = expanded(pattern.trim_end_with(|end| end == '*'));
        let resolved = platform::resolve(&folder);
        if folder.is_absolute()
            && resolved != folder
            && let Ok(rest) = git_dir.strip_prefix(&resolved)
        {
            return folder.join(rest);
        }
    }
    git_dir.into()
}

fn take_from_git(config: &mut Config, git: Git) -> Result<()> {
    let pattern = r"^core\.(excludes|attributes)file$";
    let output = git.args(["config", "-z", "--get-regexp", pattern]).run()?;
    // It fails in silence if neither is set.
    if !output.success && !output.stderr.is_empty() {
        bail!("git failed: {}", output.complaint());
    }
    let mut section = config.new_section("core", None)?;
    for setting in [RuleFileSetting::Excludes, RuleFileSetting::Attributes] {
        let default = setting.default_file().unwrap_or_default();
        section.push(
            setting.name(),
            Some(platform::path_bytes(&default).as_bstr()),
        )?;
        let start = format!("{}\n", setting.key().to_lowercase());
        for entry in output.stdout.split_str("\0") {
            if let Some(value) = entry.strip_prefix(start.as_bytes()) {
                section.push(setting.name(), Some(value.as_bstr()))?;
            }
        }
    }
    Ok(())
}
