//! The remote that the user gave Claude Code when it installed the plugin.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::json_file;
use super::locations::{self, DataFile};
use crate::{platform, text};

pub struct PluginOption {
    pub url: String,
    /// Claude Code's settings file, which holds it.
    pub source: PathBuf,
}

/// Why the remote was not written to our settings.
#[derive(Serialize, Deserialize)]
pub struct OptionRefusal {
    pub reason: String,
    /// `None` if only the user can put it right.
    pub retry_at: Option<i64>,
}

impl PluginOption {
    /// Only the plugin's hooks are given it.
    pub fn is_offered() -> bool {
        offered().is_some()
    }

    /// A cloned project can set a hook's environment, so the value counts only if the user's own
    /// Claude Code settings hold it too.
    pub fn confirmed() -> Result<Option<Self>> {
        let (Some(url), Some(folder)) = (offered(), locations::claude_dir()) else {
            return Ok(None);
        };
        let source = folder.join("settings.json");
        let Some(content) = json_file::read(&source)? else {
            return Ok(None);
        };
        let settings: Value = json_file::parse(&source, &content)?;
        let mut plugins = settings["pluginConfigs"].as_object().into_iter().flatten();
        let is_stored = plugins.any(|(id, config)| {
            let stored = config["options"]["remote"].as_str().map(str::trim);
            id.starts_with("agent-backup@") && stored == Some(url.as_str())
        });
        Ok(is_stored.then_some(Self { url, source }))
    }

    pub fn refusal(&self) -> Result<Option<OptionRefusal>> {
        let path = self.refusal_file()?;
        let content = json_file::read(&path)?;
        content
            .map(|content| json_file::parse(&path, &content))
            .transpose()
    }

    pub fn refuse(&self, refusal: &OptionRefusal) -> Result<()> {
        platform::create_private_dir(&locations::data_dir()?)?;
        let content = serde_json::to_vec(refusal)?;
        Ok(platform::write_durably(&self.refusal_file()?, &content)?)
    }

    /// What to tell a user who has named this remote, and so believes that it is in use.
    pub fn explain_disuse(&self) -> Result<String> {
        let reason = match self.refusal()? {
            Some(refusal) => refusal.reason,
            None => "it could not be checked".into(),
        };
        Ok(format!(
            "the remote given to the plugin is not in use: {}. Run /agent-backup:setup, or \
             `claude-backup init --remote URL`",
            reason.trim_end_matches('.')
        ))
    }

    fn refusal_file(&self) -> Result<PathBuf> {
        DataFile::RefusedOption(&text::digest(&self.url)).path()
    }
}

fn offered() -> Option<String> {
    let value = std::env::var("CLAUDE_PLUGIN_OPTION_REMOTE").ok()?;
    let url = value.trim();
    (!url.is_empty()).then(|| url.into())
}
