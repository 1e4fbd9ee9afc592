//! Our plugin, as Claude Code and Codex record it.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use super::adapter::Agent;
use crate::config::json_file;
use crate::{platform, text};

/// The marketplace's name follows.
const PLUGIN_ID: &str = "agent-backup@";
const MARKETPLACE: &str = "claude-backup";

/// `--plugin-dir` leaves no trace in the settings, but the plugin's launcher tells us where it is.
pub fn launching_plugin() -> Option<PathBuf> {
    std::env::var_os("CLAUDE_BACKUP_PLUGIN").map(PathBuf::from)
}

/// `None` if these settings do not name the plugin.
pub(super) fn plugin_switch(settings: &Value) -> Option<bool> {
    let plugins = settings["enabledPlugins"].as_object()?;
    let (_, switch) = plugins.iter().find(|(id, _)| id.starts_with(PLUGIN_ID))?;
    Some(switch == true)
}

/// The text of the agent's file of trusted hooks and plugins. It is empty if there is none.
pub(super) fn read_trust_file(agent: Agent) -> Result<String> {
    let (Some(name), Some(folder)) = (agent.trust_file, agent.folder(None)) else {
        return Ok(String::new());
    };
    let content = platform::read_file(&folder.join(name))?.unwrap_or_default();
    Ok(text::decode(&content).into())
}

pub(super) fn names_plugin(trust_file: &str) -> bool {
    trust_file.contains(&format!("\"{PLUGIN_ID}"))
}

/// For all of the user's projects.
pub fn is_plugin_enabled(agent: Agent) -> Result<bool> {
    let settings = match agent.settings_file(None) {
        Some(file) if agent == Agent::CLAUDE_CODE => json_file::read_value(&file)?,
        _ => None,
    };
    let is_switched_on = settings.as_ref().and_then(plugin_switch) == Some(true);
    Ok((is_switched_on && has_plugins_files()?) || names_plugin(&read_trust_file(agent)?))
}

/// Settings that came from another machine, or with a project, can enable a plugin that is not here.
pub(super) fn has_plugins_files() -> Result<bool> {
    if launching_plugin().is_some() {
        return Ok(true);
    }
    installed_plugin()?.map_or(Ok(false), |[root, _]| platform::exists(&root))
}

/// Claude Code's copy of the plugin, and the folder that it gives the plugin for its own files.
pub(super) fn installed_plugin() -> Result<Option<[PathBuf; 2]>> {
    let Some(plugins) = Agent::CLAUDE_CODE
        .folder(None)
        .map(|own| own.join("plugins"))
    else {
        return Ok(None);
    };
    let record =
        json_file::read_value(&plugins.join("installed_plugins.json"))?.unwrap_or_default();
    let mut installed = record["plugins"].as_object().into_iter().flatten();
    Ok(installed.find_map(|(id, copies)| {
        let root = copies[0]["installPath"].as_str()?;
        let data = plugins.join("data").join(id.replace('@', "-"));
        id.starts_with(PLUGIN_ID).then(|| [root.into(), data])
    }))
}

/// Turns the plugin off, and takes out its options and its marketplace. Returns whether the file changed.
pub fn remove_plugin_settings(file: &std::path::Path) -> Result<bool> {
    json_file::edit(file, |settings| {
        for key in ["enabledPlugins", "pluginConfigs", "extraKnownMarketplaces"] {
            let Some(Value::Object(named)) = settings.get_mut(key) else {
                continue;
            };
            let count = named.len();
            named.retain(|name, _| !name.starts_with(PLUGIN_ID) && name != MARKETPLACE);
            if count > 0 && named.is_empty() {
                settings.shift_remove(key);
            }
        }
        Ok(())
    })
}

/// What only the agents themselves can remove, with how.
pub fn plugin_leftovers() -> Result<Vec<String>> {
    let mut left = Vec::new();
    if installed_plugin()?.is_some() {
        left.push(format!(
            "Claude Code's copy of the plugin, now turned off: `claude plugin marketplace remove {MARKETPLACE}` removes it"
        ));
    }
    for agent in Agent::all() {
        if names_plugin(&read_trust_file(agent)?) {
            left.push(format!(
                "The plugin in {}, which is still on: `{} plugin remove {PLUGIN_ID}{MARKETPLACE}` removes it",
                agent.title, agent.program
            ));
        }
    }
    Ok(left)
}
