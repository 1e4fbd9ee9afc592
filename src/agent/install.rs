//! Puts our hooks into an agent's settings, and takes them out.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::adapter::{Agent, HookLayout};
use super::handler::{HookProgram, entries, handler_in_script, handlers, is_our_handler, snippet};
use super::prior::{self, EditedFile, PriorContents};
use crate::config::Settings;
use crate::config::json_file::{self, JsonObject};
use crate::{platform, text};

/// Returns whether the file changed.
pub fn install(
    agent: Agent,
    path: &Path,
    program: &HookProgram,
    settings: &Settings,
) -> Result<bool> {
    let before = json_file::read(path)?;
    let old = before.as_deref().unwrap_or_default();
    let mut prior = PriorContents::default();
    if before.is_some() {
        prior.note(PriorContents::FILE);
    }
    let mut had_ours = false;
    let new = if let HookLayout::Script(_) = agent.layout {
        had_ours = handler_in_script(old).is_some();
        if before.is_some() && !had_ours {
            bail!(
                "{} is not ours, so it was left as it is. Rename it",
                text::show_path(path)
            );
        }
        snippet(agent, program, settings)
    } else {
        json_file::edited(path, old, |file| {
            let hooks = hooks_to_add_to(agent, path, file, &mut prior)?;
            had_ours = add_hooks(path, hooks, entries(agent, program, settings))?;
            Ok(())
        })?
    };
    if new == old {
        return Ok(false);
    }
    let mut edited = EditedFile {
        agent: agent.name.into(),
        path: path.into(),
        original: before.clone(),
        digest: text::digest(&new),
        made_folders: prior::folders_made_for(path)?,
    };
    // After an earlier `install`, the records from that time are the true ones.
    if had_ours {
        let earlier = EditedFile::load(path)?;
        let original = earlier
            .as_ref()
            .and_then(|earlier| earlier.original_of(old));
        edited.original = original.map(String::from);
    } else {
        prior.save(path)?;
    }
    edited.save()?;
    json_file::write(path, &new)?;
    Ok(true)
}

fn misshapen(path: &Path, key: &str, expected: &str) -> String {
    let name = text::show_path(path);
    format!("{name}: \"{key}\" is not {expected}, so the file was left as it is. Correct it")
}

fn hooks_to_add_to<'a>(
    agent: Agent,
    path: &Path,
    file: &'a mut JsonObject,
    prior: &mut PriorContents,
) -> Result<&'a mut JsonObject> {
    prior.note_keys(file);
    if agent.has_events_at_top(path) {
        return Ok(file);
    }
    if agent.layout != HookLayout::Groups {
        file.entry("version").or_insert(json!(1));
    }
    let hooks = file.entry("hooks").or_insert(json!({})).as_object_mut();
    let hooks = hooks.with_context(|| misshapen(path, "hooks", "an object"))?;
    prior.note_keys(hooks);
    Ok(hooks)
}

/// Returns whether there were hooks of ours already.
fn add_hooks(path: &Path, hooks: &mut JsonObject, wanted: JsonObject) -> Result<bool> {
    let mut had_ours = false;
    for (event, ours) in wanted {
        let entries = hooks.entry(&event).or_insert(json!([])).as_array_mut();
        let entries = entries.with_context(|| misshapen(path, &event, "a list"))?;
        if entries.contains(&ours) {
            had_ours = true;
        } else {
            had_ours |= remove_ours(entries);
            entries.push(ours);
        }
    }
    Ok(had_ours)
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

/// Returns whether the file changed.
pub fn uninstall(agent: Agent, path: &Path) -> Result<bool> {
    let Some(old) = json_file::read(path)? else {
        prior::forget(path)?;
        return Ok(false);
    };
    let prior = PriorContents::load(path)?;
    let edited = EditedFile::load(path)?;
    let new = match agent.layout {
        HookLayout::Script(_) => handler_in_script(&old).is_none().then(|| old.clone()),
        _ => without_hooks(agent, path, &old, &prior)?,
    };
    if new.as_ref() == Some(&old) {
        return Ok(false);
    }
    match new {
        Some(new) => {
            let original = edited.as_ref().and_then(|edited| edited.original_of(&old));
            json_file::write(path, original.unwrap_or(&new))?;
        }
        None => platform::remove_if_present(path)?,
    }
    for folder in edited.iter().flat_map(|edited| &edited.made_folders) {
        // One that has been put to other use since is not empty, and stays.
        let _ = platform::remove_dir(folder);
    }
    prior::forget(path)?;
    Ok(true)
}

/// `None` if the file was made for our hooks, and holds nothing else.
fn without_hooks(
    agent: Agent,
    path: &Path,
    old: &str,
    prior: &PriorContents,
) -> Result<Option<String>> {
    let new = json_file::edited(path, old, |file| {
        if agent.has_events_at_top(path) {
            remove_hooks(file, prior);
        } else {
            remove_hooks_key(file, prior);
        }
        Ok(())
    })?;
    let is_empty = String::from_iter(new.split_whitespace()) == "{}";
    let is_spare = new != old && is_empty && !prior.had(PriorContents::FILE) && !path.is_symlink();
    Ok((!is_spare).then_some(new))
}

fn remove_hooks_key(file: &mut JsonObject, prior: &PriorContents) {
    let Some(Value::Object(hooks)) = file.get_mut("hooks") else {
        return;
    };
    if !remove_hooks(hooks, prior) {
        return;
    }
    let has_others = !hooks.is_empty();
    if !has_others && !prior.had("hooks") {
        file.shift_remove("hooks");
    }
    if !has_others && !prior.had("version") {
        file.shift_remove("version");
    }
}

/// Returns whether there were any.
fn remove_hooks(hooks: &mut JsonObject, prior: &PriorContents) -> bool {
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
    had_ours
}
