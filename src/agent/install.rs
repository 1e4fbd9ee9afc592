//! Puts our hooks into an agent's settings, takes them out, and says whether they are in force.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Agent;
use crate::config::json_file::{self, Object};
use crate::config::{Settings, locations};
use crate::guard::Moment;
use crate::{platform, store, text};

/// The agent runs the command when a hook times out, so its limit has to be longer than ours.
const SPARE_SECONDS: u64 = 15;

/// Our hooks, as a settings file that holds nothing else. `program` is ready for a shell.
pub fn snippet(agent: Agent, program: &str, settings: &Settings) -> Object {
    let adapter = agent.adapter();
    let command = format!("{program} hook --agent {}", adapter.name);
    let entry = |(event, moment, matcher): &(&str, Moment, &str)| {
        // Codex allows no more for the end of a session, where we only start the worker.
        let seconds = if *moment == Moment::SessionEnd && agent == Agent::Codex {
            3
        } else {
            (settings.deadline().as_secs() + SPARE_SECONDS).max(60)
        };
        let timeout = seconds * adapter.timeout_units_per_second;
        let handler = json!({"type": "command", "command": command, "timeout": timeout});
        let entry = match (adapter.has_groups, *matcher) {
            (false, _) => json!({"command": command, "timeout": timeout}),
            (true, "") => json!({"hooks": [handler]}),
            (true, matcher) => json!({"matcher": matcher, "hooks": [handler]}),
        };
        (event.to_string(), json!([entry]))
    };
    let version = (agent == Agent::Cursor).then(|| ("version".to_string(), json!(1)));
    version
        .into_iter()
        .chain([(
            "hooks".into(),
            Value::Object(adapter.events.iter().map(entry).collect()),
        )])
        .collect()
}

/// The program that a handler runs, if it is ours.
fn our_program(handler: &Value) -> Option<PathBuf> {
    let words = shell_words::split(handler["command"].as_str()?.trim_start_matches("& ")).ok()?;
    let program = PathBuf::from(words.first()?);
    let own = std::env::current_exe().ok();
    let is_ours = program.file_stem()? == "claude-backup" || own.is_some_and(|own| own == program);
    let rest: Vec<&str> = words[1..].iter().map(String::as_str).collect();
    (is_ours && matches!(rest[..], ["hook"] | ["hook", "--agent", _])).then_some(program)
}

fn handlers(entry: &Value) -> Vec<&Value> {
    entry["hooks"]
        .as_array()
        .map_or(vec![entry], |group| group.iter().collect())
}

/// Returns whether the list held any of ours.
fn remove_ours(entries: &mut Vec<Value>) -> bool {
    let before = entries.clone();
    entries.retain_mut(|entry| {
        let is_all_ours = !handlers(entry).is_empty()
            && handlers(entry)
                .into_iter()
                .all(|handler| our_program(handler).is_some());
        entry
            .get_mut("hooks")
            .and_then(Value::as_array_mut)
            .into_iter()
            .for_each(|group| group.retain(|handler| our_program(handler).is_none()));
        !is_all_ours
    });
    *entries != before
}

/// Lists what a settings file had before we came, so that `uninstall` leaves even an empty list of the user's.
fn memory_of(path: &Path) -> Result<PathBuf> {
    Ok(locations::data_dir()?.join(format!(
        "installed/{}.json",
        text::digest(platform::path_bytes(path))
    )))
}

/// Returns whether the file changed.
pub fn install(path: &Path, mut wanted: Object) -> Result<bool> {
    let misshapen = |what: &str| {
        format!(
            "{}: {what}, so the file was left as it is. Correct it",
            text::show_path(path)
        )
    };
    let (mut existing, mut had_ours) = (
        BTreeSet::from_iter(path.exists().then(|| "file".to_string())),
        false,
    );
    let changed = json_file::edit(path, |settings| {
        existing.extend(
            ["hooks", "version"]
                .into_iter()
                .filter(|key| settings.contains_key(*key))
                .map(String::from),
        );
        let Some(Value::Object(events)) = wanted.shift_remove("hooks") else {
            return Ok(());
        };
        wanted
            .into_iter()
            .for_each(|(key, value)| _ = settings.entry(key).or_insert(value));
        let hooks = settings
            .entry("hooks")
            .or_insert(json!({}))
            .as_object_mut()
            .with_context(|| misshapen("\"hooks\" is not an object"))?;
        existing.extend(hooks.keys().cloned());
        for (event, ours) in events {
            let entries = hooks
                .entry(&event)
                .or_insert(json!([]))
                .as_array_mut()
                .with_context(|| misshapen(&format!("\"{event}\" is not a list")))?;
            had_ours |= entries.contains(&ours[0]);
            if !entries.contains(&ours[0]) {
                had_ours |= remove_ours(entries);
                entries.push(ours[0].clone());
            }
        }
        Ok(())
    })?;
    if changed && !had_ours {
        store::write_json(&memory_of(path)?, &Some(existing))?;
    }
    Ok(changed)
}

/// Returns whether the file changed.
pub fn uninstall(path: &Path) -> Result<bool> {
    let existing: BTreeSet<String> = store::lax_read_json::<Option<_>>(&memory_of(path)?)
        .unwrap_or_else(|| ["file", "version"].map(String::from).into());
    let mut is_empty = false;
    let changed = json_file::edit(path, |settings| {
        let Some(hooks) = settings.get_mut("hooks").and_then(Value::as_object_mut) else {
            return Ok(());
        };
        let before = hooks.clone();
        hooks.retain(|event, entries| {
            !entries.as_array_mut().is_some_and(|entries| {
                remove_ours(entries) && entries.is_empty() && !existing.contains(event)
            })
        });
        if *hooks != before {
            let added: &[&str] = if hooks.is_empty() {
                &["hooks", "version"]
            } else {
                &["version"]
            };
            settings.retain(|key, _| existing.contains(key) || !added.contains(&key.as_str()));
        }
        is_empty = settings.is_empty();
        Ok(())
    })?;
    if changed && is_empty && !existing.contains("file") && !path.is_symlink() {
        std::fs::remove_file(path)?;
    }
    let _ = std::fs::remove_file(memory_of(path)?);
    Ok(changed)
}

pub enum Presence {
    Absent,
    /// Says where.
    Installed(String),
    /// Says what is wrong, and what to do.
    Broken(String),
}

pub fn presence(agent: Agent, project: Option<&Path>, settings: &Settings) -> Presence {
    let (adapter, own) = (
        agent.adapter(),
        project.and_then(|root| agent.settings_file(Some(root))),
    );
    let local = own
        .as_ref()
        .filter(|_| agent == Agent::ClaudeCode)
        .map(|file| file.with_file_name("settings.local.json"));
    let (mut found, mut disabled, mut plugin) = (Presence::Absent, None, None);
    // Later files override earlier ones.
    for path in [agent.settings_file(None), own, local]
        .into_iter()
        .flatten()
    {
        let name = text::show_path(&path);
        let content = match json_file::read(&path).and_then(|content| {
            content
                .map(|content| json_file::parse::<Value>(&path, &content))
                .transpose()
        }) {
            Ok(content) => content.unwrap_or_default(),
            Err(error)
                if std::fs::read(&path)
                    .is_ok_and(|bytes| text::decode(&bytes).contains("-backup")) =>
            {
                return Presence::Broken(format!("{error:#}"));
            }
            Err(_) => continue,
        };
        if let Some(is_off) =
            content["disableAllHooks"]
                .as_bool()
                .or(content["hooksConfig"]["enabled"]
                    .as_bool()
                    .map(|is_on| !is_on))
        {
            disabled = is_off.then(|| name.clone());
        }
        let mut plugins = content["enabledPlugins"].as_object().into_iter().flatten();
        plugin = plugins
            .find(|(id, _)| id.starts_with("agent-backup@"))
            .map(|(_, is_on)| *is_on == true)
            .or(plugin);
        let before = adapter
            .events
            .iter()
            .filter(|(_, moment, _)| *moment == Moment::Before);
        let entries = before
            .filter_map(|(event, ..)| content["hooks"][event].as_array())
            .flatten();
        for (handler, program) in entries
            .flat_map(handlers)
            .filter_map(|handler| Some((handler, our_program(handler)?)))
        {
            let timeout = handler["timeout"]
                .as_f64()
                .map(|timeout| timeout / adapter.timeout_units_per_second as f64);
            let again = format!("Run `claude-backup install {}` again", adapter.name);
            found = match () {
                () if !platform::is_runnable(&program) => Presence::Broken(format!(
                    "{name} runs {}, which is not there. {again}",
                    text::show_path(&program)
                )),
                () if timeout
                    .is_some_and(|timeout| timeout <= settings.deadline().as_secs_f64()) =>
                {
                    Presence::Broken(format!(
                        "the timeout in {name} is not above deadline_seconds, so a slow push would let a command run. {again}"
                    ))
                }
                () => Presence::Installed(name.clone()),
            };
        }
    }
    let codex_config = agent
        .settings_file(None)
        .filter(|_| agent == Agent::Codex)
        .and_then(|file| std::fs::read_to_string(file.with_file_name("config.toml")).ok());
    if plugin == Some(true)
        || codex_config
            .as_ref()
            .is_some_and(|config| config.contains("\"agent-backup@"))
    {
        found = match settings.deadline().as_secs() + SPARE_SECONDS {
            ..=PLUGIN_TIMEOUT => Presence::Installed("the agent-backup plugin".into()),
            _ => Presence::Broken(format!(
                "the plugin's hooks time out after {PLUGIN_TIMEOUT} seconds. Lower deadline_seconds"
            )),
        };
    }
    let is_trusted = codex_config
        .is_some_and(|config| config.contains(":pre_tool_use:") && config.contains("trusted_hash"));
    match (found, disabled) {
        (Presence::Installed(_), _) if agent == Agent::Codex && !is_trusted => {
            Presence::Broken(adapter.after_install.into())
        }
        (Presence::Installed(_), Some(file)) => Presence::Broken(format!(
            "all hooks are disabled in {file}. Remove that setting"
        )),
        (found, _) => found,
    }
}

/// As in `hooks/hooks.json`.
const PLUGIN_TIMEOUT: u64 = 300;
