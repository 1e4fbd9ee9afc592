//! The keys and credentials that the user's own git settings choose for one project.

use std::path::Path;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::command::{Git, GitSetting};
use super::config::user_config;
use super::repository::Repository;
use super::rule_files::as_conditions_spell_it;

/// How the keys start that say how to reach a host. People pick a key by rewriting the host to an alias too.
const ACCESS_KEYS: [&str; 5] = ["core.sshcommand", "ssh.", "credential.", "http.", "url."];
/// How the keys end whose values add up.
const LIST_KEYS: [&str; 3] = [".helper", ".extraheader", "insteadof"];

/// What an `includeIf` of the user's brings in for `project`, and not for our own `git_dir`.
pub fn settings_for(project: &Path, git_dir: &Path) -> Result<Vec<GitSetting>> {
    let config = user_config();
    let mut conditions = config.sections_by_name("includeIf").into_iter().flatten();
    if conditions.next().is_none() {
        return Ok(Vec::new());
    }
    // A project whose repository is broken meets no condition, and still has to be pushed.
    let Ok(Some(repository)) = Repository::open(project) else {
        return Ok(Vec::new());
    };
    let listed = repository
        .require_readable_config()
        .and_then(|()| users_settings(&as_conditions_spell_it(&config, &repository.git_dir)));
    let Ok(there) = listed else {
        return Ok(Vec::new());
    };
    let here = users_settings(git_dir)?;
    let mut added = Vec::new();
    for (at, setting) in there.iter().enumerate() {
        let key = &setting.0;
        let is_list = LIST_KEYS.iter().any(|end| key.ends_with_str(end));
        let mut later = there[at + 1..].iter().filter(|(other, _)| other == key);
        let counts = if is_list {
            // An empty value clears the list, and what follows it then has to be given again.
            let was_cleared = added.contains(&(key.clone(), BString::default()));
            let is_cleared_later = later.any(|(_, value)| value.is_empty());
            !is_cleared_later && (was_cleared || setting.1.is_empty() || !here.contains(setting))
        } else {
            later.next().is_none() && here.iter().rfind(|(other, _)| other == key) != Some(setting)
        };
        if counts {
            added.push(setting.clone());
        }
    }
    Ok(added)
}

/// In git's order, without those of the repository itself.
fn users_settings(git_dir: &Path) -> Result<Vec<GitSetting>> {
    let query = ["config", "-z", "--show-scope", "--list"];
    let listed = Git::at(git_dir).args(query).read()?;
    let mut fields = listed.split_str("\0");
    let mut settings = Vec::new();
    while let (Some(scope), Some(entry)) = (fields.next(), fields.next()) {
        let (key, value) = entry.split_once_str("\n").unwrap_or((entry, b"true"));
        let is_users = matches!(scope, b"system" | b"global" | b"command");
        if is_users && ACCESS_KEYS.iter().any(|start| key.starts_with_str(start)) {
            settings.push((key.into(), value.into()));
        }
    }
    Ok(settings)
}
