//! Whether an agent's settings have our hooks in force.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::adapter::Agent;
use super::install::{handlers, needed_timeout_seconds, our_program};
use crate::config::{Settings, json_file};
use crate::guard::Moment;
use crate::protection::HookCoverage;
use crate::{platform, text};

/// As in `hooks/hooks.json`.
const PLUGIN_TIMEOUT_SECONDS: u64 = 300;

pub enum Presence {
    Absent,
    /// Says where.
    Installed(String),
    /// Says what is wrong, and what to do.
    Broken(String),
}

/// A settings file that cannot be read counts as broken, since it could turn the hooks off.
pub fn presence(agent: Agent, project: Option<&Path>, settings: &Settings) -> Presence {
    match HookEvidence::gather(agent, project, settings) {
        Ok(evidence) => evidence.conclude(),
        Err(error) => Presence::Broken(format!("{error:#}")),
    }
}

/// Whether the hooks were installed without the one for prompts, as the first release did.
pub fn lacks_prompt_hook(
    agent: Agent,
    project: Option<&Path>,
    settings: &Settings,
) -> Result<bool> {
    let evidence = HookEvidence::gather(agent, project, settings)?;
    Ok(!evidence.is_plugin_enabled && !evidence.has_prompt_hook)
}

/// `--plugin-dir` leaves no trace in the settings, but the plugin's launcher tells us where it is.
pub fn launching_plugin() -> Option<PathBuf> {
    std::env::var_os("CLAUDE_BACKUP_PLUGIN").map(PathBuf::from)
}

pub fn hook_coverage(project: Option<&Path>, settings: &Settings) -> HookCoverage {
    let mut coverage = HookCoverage {
        is_any_in_force: launching_plugin().is_some(),
        broken: Vec::new(),
    };
    for agent in Agent::ALL {
        match presence(agent, project, settings) {
            Presence::Absent => {}
            Presence::Installed(_) => coverage.is_any_in_force = true,
            Presence::Broken(why) => {
                let why = why.trim_end_matches('.');
                coverage
                    .broken
                    .push(format!("{}: {why}.", agent.adapter().title));
            }
        }
    }
    coverage
}

/// What an agent's settings files say about our hooks. Later files override earlier ones.
struct HookEvidence<'a> {
    agent: Agent,
    settings: &'a Settings,
    /// By the handlers that `install` writes.
    installed: Presence,
    has_prompt_hook: bool,
    is_plugin_enabled: bool,
    /// The file that turns all hooks off.
    disabled_in: Option<String>,
    /// Only Codex asks for trust.
    is_trusted: bool,
}

impl<'a> HookEvidence<'a> {
    fn gather(agent: Agent, project: Option<&Path>, settings: &'a Settings) -> Result<Self> {
        let mut evidence = Self {
            agent,
            settings,
            installed: Presence::Absent,
            has_prompt_hook: false,
            is_plugin_enabled: false,
            disabled_in: None,
            is_trusted: agent != Agent::Codex,
        };
        for path in settings_files(agent, project) {
            if let Some(content) = read_agent_settings(&path)? {
                evidence.note_file(&text::show_path(&path), &content);
            }
        }
        if agent == Agent::Codex
            && let Some(hooks_file) = agent.settings_file(None)
            && let Some(config) = platform::read_file(&hooks_file.with_file_name("config.toml"))?
        {
            let config = text::decode(&config);
            evidence.is_plugin_enabled |= config.contains("\"agent-backup@");
            evidence.is_trusted =
                config.contains(":pre_tool_use:") && config.contains("trusted_hash");
        }
        Ok(evidence)
    }

    fn note_file(&mut self, name: &str, content: &Value) {
        let gemini_is_on = content["hooksConfig"]["enabled"].as_bool();
        let is_off = content["disableAllHooks"].as_bool();
        if let Some(is_off) = is_off.or(gemini_is_on.map(|is_on| !is_on)) {
            self.disabled_in = is_off.then(|| name.into());
        }
        if let Some(plugins) = content["enabledPlugins"].as_object()
            && let Some(id) = plugins.keys().find(|id| id.starts_with("agent-backup@"))
        {
            self.is_plugin_enabled = plugins[id] == true;
        }
        for (event, moment, tools) in self.agent.adapter().events {
            let Some(entries) = content["hooks"][event].as_array() else {
                continue;
            };
            if *moment == Moment::Prompt {
                let mut all = entries.iter().flat_map(handlers);
                self.has_prompt_hook |= all.any(|handler| our_program(handler).is_some());
            } else if *moment == Moment::Before {
                let shell_tool = tools.split('|').next().unwrap_or(tools);
                for entry in entries {
                    self.note_entry(name, entry, shell_tool);
                }
            }
        }
    }

    fn note_entry(&mut self, file: &str, entry: &Value, shell_tool: &str) {
        for handler in handlers(entry) {
            if applies_to(entry, shell_tool) {
                self.note_handler(file, handler);
            } else if our_program(handler).is_some() && matches!(self.installed, Presence::Absent) {
                self.installed = Presence::Broken(format!(
                    "the matcher in {file} leaves out {shell_tool}. Run `claude-backup install {}` again",
                    self.agent.adapter().name
                ));
            }
        }
    }

    fn note_handler(&mut self, file: &str, handler: &Value) {
        let Some(program) = our_program(handler) else {
            return;
        };
        let adapter = self.agent.adapter();
        let again = format!("Run `claude-backup install {}` again", adapter.name);
        let deadline = self.settings.deadline().as_secs_f64();
        let is_too_short = |timeout| timeout / adapter.timeout_units_per_second as f64 <= deadline;
        self.installed = if !platform::is_runnable(&program) {
            let program = text::show_path(&program);
            Presence::Broken(format!(
                "{file} runs {program}, which is not there. {again}"
            ))
        } else if handler["timeout"].as_f64().is_some_and(is_too_short) {
            Presence::Broken(format!(
                "the timeout in {file} is not above deadline_seconds, so a slow push would let a \
                 command run. {again}"
            ))
        } else {
            Presence::Installed(file.into())
        };
    }

    fn conclude(self) -> Presence {
        let found = if self.is_plugin_enabled {
            plugin_presence(self.settings)
        } else {
            self.installed
        };
        match (found, self.disabled_in) {
            (Presence::Installed(_), _) if !self.is_trusted => {
                Presence::Broken(self.agent.adapter().after_install.into())
            }
            (Presence::Installed(_), Some(file)) => Presence::Broken(format!(
                "all hooks are disabled in {file}. Remove that setting"
            )),
            (found, _) => found,
        }
    }
}

/// A matcher is a regular expression. None, an empty one and `*` take every tool.
fn applies_to(entry: &Value, tool: &str) -> bool {
    match entry["matcher"].as_str() {
        Some(matcher) if !matches!(matcher, "" | "*") && !tool.is_empty() => {
            regex_lite::Regex::new(matcher).is_ok_and(|pattern| pattern.is_match(tool))
        }
        _ => true,
    }
}

fn plugin_presence(settings: &Settings) -> Presence {
    if needed_timeout_seconds(settings) > PLUGIN_TIMEOUT_SECONDS {
        return Presence::Broken(format!(
            "the plugin's hooks time out after {PLUGIN_TIMEOUT_SECONDS} seconds. Lower \
             deadline_seconds"
        ));
    }
    Presence::Installed("the agent-backup plugin".into())
}

/// The user's file first, then the project's.
fn settings_files(agent: Agent, project: Option<&Path>) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(agent.settings_file(None));
    if let Some(own) = project.and_then(|root| agent.settings_file(Some(root))) {
        let local = own.with_file_name("settings.local.json");
        files.push(own);
        if agent == Agent::ClaudeCode {
            files.push(local);
        }
    }
    files
}

/// `None` if there is no file. One that is not plain JSON and never mentions us is passed over too,
/// since some agents allow comments.
fn read_agent_settings(path: &Path) -> Result<Option<Value>> {
    let error = match json_file::read(path) {
        Ok(None) => return Ok(None),
        Ok(Some(content)) => match json_file::parse(path, &content) {
            Ok(value) => return Ok(Some(value)),
            Err(error) => error,
        },
        Err(error) => error,
    };
    let bytes = platform::read_file(path)?.unwrap_or_default();
    if text::decode(&bytes).contains("-backup") {
        return Err(error);
    }
    Ok(None)
}
