//! Puts our hooks into an agent's settings, and takes them out.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::adapter::Agent;
use crate::config::Settings;
use crate::config::json_file::{self, JsonObject};
use crate::config::locations::DataFile;
use crate::guard::Moment;
use crate::store::{self, Stored};
use crate::{platform, text};

/// The agent runs the command when a hook times out, so its limit has to be longer than ours.
const SPARE_SECONDS: u64 = 15;
const SHORTEST_TIMEOUT_SECONDS: u64 = 60;
/// Codex allows no more for the end of a session, where we only start the worker.
const CODEX_SESSION_END_SECONDS: u64 = 3;

/// Our hooks, as a settings file that holds nothing else. `program` is ready for a shell.
pub fn snippet(agent: Agent, program: &str, settings: &Settings) -> JsonObject {
    let adapter = agent.adapter();
    let command = format!("{program} hook --agent {}", adapter.name);
    let mut hooks = JsonObject::new();
    for (event, moment, matcher) in adapter.events {
        let seconds = if agent == Agent::Codex && *moment == Moment::SessionEnd {
            CODEX_SESSION_END_SECONDS
        } else {
            needed_timeout_seconds(settings).max(SHORTEST_TIMEOUT_SECONDS)
        };
        let timeout = seconds * adapter.timeout_units_per_second;
        let handler = json!({"type": "command", "command": command, "timeout": timeout});
        let entry = if !adapter.has_groups {
            json!({"command": command, "timeout": timeout})
        } else if matcher.is_empty() {
            json!({"hooks": [handler]})
        } else {
            json!({"matcher": matcher, "hooks": [handler]})
        };
        hooks.insert(event.to_string(), json!([entry]));
    }
    let mut file = JsonObject::new();
    if agent == Agent::Cursor {
        file.insert("version".into(), json!(1));
    }
    file.insert("hooks".into(), Value::Object(hooks));
    file
}

pub(super) fn needed_timeout_seconds(settings: &Settings) -> u64 {
    settings.deadline().as_secs() + SPARE_SECONDS
}

/// The program that a handler runs, if it is ours.
pub(super) fn our_program(handler: &Value) -> Option<PathBuf> {
    let command = handler["command"].as_str()?.trim_start_matches("& ");
    let words = shell_words::split(command).ok()?;
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let ([program, "hook"] | [program, "hook", "--agent", _]) = words[..] else {
        return None;
    };
    let program = PathBuf::from(program);
    let is_ours = program.file_stem()? == "claude-backup"
        || std::env::current_exe().is_ok_and(|own| own == program);
    is_ours.then_some(program)
}

fn is_our_handler(handler: &Value) -> bool {
    our_program(handler).is_some()
}

/// An entry in an event's list is a group of handlers, or a handler itself.
pub(super) fn handlers(entry: &Value) -> &[Value] {
    match entry["hooks"].as_array() {
        Some(group) => group,
        None => std::slice::from_ref(entry),
    }
}

/// Returns whether the list held any of ours.
fn remove_ours(entries: &mut Vec<Value>) -> bool {
    let had_ours = entries.iter().flat_map(handlers).any(is_our_handler);
    entries.retain(|entry| {
        let handlers = handlers(entry);
        handlers.is_empty() || !handlers.iter().all(is_our_handler)
    });
    for entry in entries {
        if let Some(Value::Array(group)) = entry.get_mut("hooks") {
            group.retain(|handler| !is_our_handler(handler));
        }
    }
    had_ours
}

/// What a settings file had before `install`, so that `uninstall` leaves even an empty list of the
/// user's: its keys and events by name, and [`Self::FILE`] if it existed at all.
struct PriorContents(BTreeSet<String>);

impl PriorContents {
    const FILE: &str = "file";

    fn place(settings_file: &Path) -> Result<PathBuf> {
        let digest = text::digest(platform::path_bytes(settings_file));
        DataFile::Installed(&digest).path()
    }

    /// Without a record, the file and its `version` are taken for the user's.
    fn load(settings_file: &Path) -> Result<Self> {
        let names = match store::read_json(&Self::place(settings_file)?)? {
            Stored::Whole(names) => names,
            Stored::Absent | Stored::Damaged => [Self::FILE, "version"].map(String::from).into(),
        };
        Ok(Self(names))
    }

    fn note(&mut self, settings: &JsonObject) {
        for key in ["hooks", "version"] {
            if settings.contains_key(key) {
                self.0.insert(key.into());
            }
        }
        if let Some(Value::Object(hooks)) = settings.get("hooks") {
            self.0.extend(hooks.keys().cloned());
        }
    }

    fn had(&self, name: &str) -> bool {
        self.0.contains(name)
    }
}

/// Returns whether the file changed. `wanted` is a [`snippet`].
pub fn install(path: &Path, wanted: JsonObject) -> Result<bool> {
    let mut prior = PriorContents(BTreeSet::new());
    if path
        .try_exists()
        .with_context(|| platform::cannot_read(path))?
    {
        prior.0.insert(PriorContents::FILE.into());
    }
    let mut had_ours = false;
    let changed = json_file::edit(path, |settings| {
        prior.note(settings);
        had_ours = add_hooks(path, settings, wanted)?;
        Ok(())
    })?;
    // After an earlier `install`, the record from that time is the true one.
    if changed && !had_ours {
        store::write_json(&PriorContents::place(path)?, &prior.0)?;
    }
    Ok(changed)
}

/// Returns whether the settings held hooks of ours already.
fn add_hooks(path: &Path, settings: &mut JsonObject, mut wanted: JsonObject) -> Result<bool> {
    let misshapen = |key: &str, expected: &str| {
        let name = text::show_path(path);
        format!("{name}: \"{key}\" is not {expected}, so the file was left as it is. Correct it")
    };
    let Some(Value::Object(events)) = wanted.shift_remove("hooks") else {
        return Ok(false);
    };
    for (key, value) in wanted {
        settings.entry(key).or_insert(value);
    }
    let hooks = settings.entry("hooks").or_insert(json!({}));
    let hooks = hooks
        .as_object_mut()
        .with_context(|| misshapen("hooks", "an object"))?;
    let mut had_ours = false;
    for (event, ours) in events {
        let entries = hooks.entry(&event).or_insert(json!([]));
        let entries = entries
            .as_array_mut()
            .with_context(|| misshapen(&event, "a list"))?;
        if entries.contains(&ours[0]) {
            had_ours = true;
        } else {
            had_ours |= remove_ours(entries);
            entries.push(ours[0].clone());
        }
    }
    Ok(had_ours)
}

/// Returns whether the file changed.
pub fn uninstall(path: &Path) -> Result<bool> {
    let prior = PriorContents::load(path)?;
    let mut is_empty = false;
    let changed = json_file::edit(path, |settings| {
        remove_hooks(settings, &prior);
        is_empty = settings.is_empty();
        Ok(())
    })?;
    if changed && is_empty && !prior.had(PriorContents::FILE) && !path.is_symlink() {
        platform::remove_if_present(path)?;
    }
    // The hooks are out. A record that stays behind is replaced by the next `install`.
    let _ = platform::remove_if_present(&PriorContents::place(path)?);
    Ok(changed)
}

fn remove_hooks(settings: &mut JsonObject, prior: &PriorContents) {
    let Some(Value::Object(hooks)) = settings.get_mut("hooks") else {
        return;
    };
    let mut had_ours = false;
    hooks.retain(|event, entries| {
        let Value::Array(entries) = entries else {
            return true;
        };
        let had_ours_here = remove_ours(entries);
        had_ours |= had_ours_here;
        let was_only_for_us = had_ours_here && entries.is_empty() && !prior.had(event);
        !was_only_for_us
    });
    if !had_ours {
        return;
    }
    if hooks.is_empty() && !prior.had("hooks") {
        settings.shift_remove("hooks");
    }
    if !prior.had("version") {
        settings.shift_remove("version");
    }
}
