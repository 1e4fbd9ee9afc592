//! Whether an agent's settings have our hooks in force.

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::adapter::{Agent, HookLayout};
use super::handler::{
    handler_in_script, handlers, is_our_handler, needed_timeout_seconds, our_program,
};
use super::managed::managed_files;
use super::plugin::{
    has_plugins_files, launching_plugin, names_plugin, plugin_switch, read_trust_file,
};
use crate::config::{Settings, json_file};
use crate::guard::Moment;
use crate::protection::HookCoverage;
use crate::{platform, text};

/// As in `hooks/hooks.json`.
const PLUGIN_TIMEOUT_SECONDS: u64 = 300;

pub enum Presence {
    Absent,
    Installed {
        place: String,
        source: HookSource,
    },
    /// Says what is wrong, and what to do.
    Broken(String),
}

/// Where the hook before a command comes from, with its command line.
pub enum HookSource {
    User(String),
    Project(String),
    Plugin,
}

#[derive(Clone, Copy, PartialEq)]
enum SettingsScope {
    User,
    Project,
    Managed,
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

pub fn hook_coverage(project: Option<&Path>, settings: &Settings) -> HookCoverage {
    let mut coverage = HookCoverage {
        is_any_in_force: launching_plugin().is_some(),
        broken: Vec::new(),
    };
    for agent in Agent::all() {
        match presence(agent, project, settings) {
            Presence::Absent => {}
            Presence::Installed { .. } => coverage.is_any_in_force = true,
            Presence::Broken(why) => {
                let why = why.trim_end_matches('.');
                coverage.broken.push(format!("{}: {why}.", agent.title));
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
    /// The file that turns off all hooks but the organisation's.
    restricted_in: Option<String>,
    /// Whether the organisation's settings have our hooks or our plugin.
    is_managed: bool,
    is_trusted: bool,
}

impl<'a> HookEvidence<'a> {
    fn gather(agent: Agent, project: Option<&Path>, settings: &'a Settings) -> Result<Self> {
        let trusted = read_trust_file(agent)?;
        let mut evidence = Self {
            agent,
            settings,
            installed: Presence::Absent,
            has_prompt_hook: false,
            is_plugin_enabled: names_plugin(&trusted),
            disabled_in: None,
            restricted_in: None,
            is_managed: false,
            is_trusted: agent.trust_file.is_none()
                || (trusted.contains(":pre_tool_use:") && trusted.contains("trusted_hash")),
        };
        evidence.read_folder(None, SettingsScope::User)?;
        if project.is_some() {
            evidence.read_folder(project, SettingsScope::Project)?;
        }
        if agent == Agent::CLAUDE_CODE {
            for path in managed_files()? {
                let content = json_file::read_value(&path)?.unwrap_or_default();
                evidence.note_file(&path, &content, SettingsScope::Managed);
            }
            if evidence.is_plugin_enabled && !has_plugins_files()? {
                evidence.note_missing_plugin();
            }
        }
        Ok(evidence)
    }

    fn note_missing_plugin(&mut self) {
        self.is_plugin_enabled = false;
        if matches!(self.installed, Presence::Absent) {
            let advice = "the plugin is enabled, but it is not installed on this machine. Install it \
                with `/plugin`, or run `claude-backup install claude-code`";
            self.installed = Presence::Broken(advice.into());
        }
    }

    fn read_folder(&mut self, project: Option<&Path>, scope: SettingsScope) -> Result<()> {
        let in_force = self.agent.settings_file(project);
        let is_overridden = in_force.is_some_and(|file| self.agent.has_events_at_top(&file));
        for path in self.agent.settings_files(project) {
            let Some(mut content) = read_agent_settings(self.agent, &path)? else {
                continue;
            };
            if self.agent.has_events_at_top(&path) {
                content = json!({"hooks": content});
            } else if is_overridden && let Value::Object(content) = &mut content {
                content.shift_remove("hooks");
            }
            self.note_file(&path, &content, scope);
        }
        Ok(())
    }

    fn note_file(&mut self, path: &Path, content: &Value, scope: SettingsScope) {
        let name = &text::show_path(path);
        for (pointer, off) in self.agent.off_switches {
            if let Some(value) = content.pointer(pointer).and_then(Value::as_bool) {
                self.disabled_in = (value == *off).then(|| name.into());
            }
        }
        if scope == SettingsScope::Managed
            && let Some(is_restricted) = content["allowManagedHooksOnly"].as_bool()
        {
            self.restricted_in = is_restricted.then(|| name.into());
        }
        if let Some(is_enabled) = plugin_switch(content) {
            self.is_plugin_enabled = is_enabled;
            self.is_managed |= is_enabled && scope == SettingsScope::Managed;
        }
        for (event, moment, tools) in self.agent.events {
            for entry in content["hooks"][event].as_array().into_iter().flatten() {
                if *moment == Moment::Prompt {
                    self.has_prompt_hook |= handlers(entry).iter().any(is_our_handler);
                } else if *moment == Moment::Before {
                    let shell_tool = tools.split('|').next().unwrap_or(tools);
                    self.note_entry(name, entry, shell_tool, scope);
                }
            }
        }
    }

    fn note_entry(&mut self, file: &str, entry: &Value, shell_tool: &str, scope: SettingsScope) {
        for handler in handlers(entry)
            .iter()
            .filter(|handler| is_our_handler(handler))
        {
            if applies_to(entry, shell_tool) {
                self.installed = self.judge_handler(file, handler, scope);
                self.is_managed |= scope == SettingsScope::Managed;
            } else if matches!(self.installed, Presence::Absent) {
                self.installed = Presence::Broken(format!(
                    "the matcher in {file} leaves out {shell_tool}. Run `claude-backup install {}` again",
                    self.agent.name
                ));
            }
        }
    }

    fn judge_handler(&self, file: &str, handler: &Value, scope: SettingsScope) -> Presence {
        let again = format!("Run `claude-backup install {}` again", self.agent.name);
        let program = our_program(handler).unwrap_or_default();
        if !platform::is_runnable(&program) {
            let program = text::show_path(&program);
            return Presence::Broken(format!(
                "{file} runs {program}, which is not there. {again}"
            ));
        }
        if ["async", "asyncRewake"]
            .iter()
            .any(|key| handler[key] == true)
        {
            return Presence::Broken(format!(
                "the hook in {file} is async, so commands do not wait for it. {again}"
            ));
        }
        let mut timeouts = self.agent.timeout_keys.iter();
        let seconds = match timeouts.find_map(|key| handler[key].as_f64()) {
            Some(timeout) => timeout / self.agent.timeout_units_per_second as f64,
            None => self.agent.default_timeout_seconds as f64,
        };
        if seconds <= self.settings.deadline().as_secs_f64() {
            return Presence::Broken(format!(
                "the timeout in {file} is not above deadline_seconds, so a slow push would let a \
                 command run. {again}"
            ));
        }
        let line = handler["command"].as_str().unwrap_or_default().into();
        Presence::Installed {
            place: file.into(),
            source: match scope {
                SettingsScope::Project => HookSource::Project(line),
                SettingsScope::User | SettingsScope::Managed => HookSource::User(line),
            },
        }
    }

    fn conclude(self) -> Presence {
        let found = if self.is_plugin_enabled {
            plugin_presence(self.settings)
        } else {
            self.installed
        };
        if !matches!(found, Presence::Installed { .. }) {
            return found;
        }
        match (self.disabled_in, self.restricted_in) {
            _ if !self.is_trusted => Presence::Broken(self.agent.after_install.into()),
            (Some(file), _) => {
                let switches =
                    Vec::from_iter(self.agent.off_switches.iter().map(|(key, _)| &key[1..]));
                let switch = switches.join(" or ");
                Presence::Broken(format!(
                    "all hooks are disabled in {file}. Remove {switch} there"
                ))
            }
            (None, Some(file)) if !self.is_managed => Presence::Broken(format!(
                "allowManagedHooksOnly in {file} turns your own hooks and plugins off. Ask its \
                 administrator to add what `claude-backup install claude-code --print` shows"
            )),
            (None, _) => found,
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
    Presence::Installed {
        place: "the agent-backup plugin".into(),
        source: HookSource::Plugin,
    }
}

/// We read more kinds of JSON than some agents do.
pub fn require_syntax_of(agent: Agent, path: &Path) -> Result<()> {
    if agent.needs_plain_json && !json_file::is_plain(&json_file::read(path)?.unwrap_or_default()) {
        bail!(
            "{} has comments or trailing commas, so {} passes over all of it, our hooks included. Remove them",
            text::show_path(path),
            agent.title
        );
    }
    Ok(())
}

/// `None` if there is no file. One that is broken and never mentions us is passed over too.
fn read_agent_settings(agent: Agent, path: &Path) -> Result<Option<Value>> {
    if let HookLayout::Script(_) = agent.layout {
        let handler = handler_in_script(&json_file::read(path)?.unwrap_or_default());
        let events = |handler| {
            agent
                .events
                .iter()
                .map(move |(event, ..)| (*event, json!([handler])))
        };
        return Ok(handler
            .as_ref()
            .map(|handler| json!({"hooks": Value::from_iter(events(handler))})));
    }
    let error = match require_syntax_of(agent, path).and_then(|()| json_file::read_value(path)) {
        Ok(content) => return Ok(content),
        Err(error) => error,
    };
    let bytes = platform::read_file(path)?.unwrap_or_default();
    if text::decode(&bytes).contains("-backup") {
        return Err(error);
    }
    Ok(None)
}
