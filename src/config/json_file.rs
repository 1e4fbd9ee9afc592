//! Reading and rewriting a JSON file that a person also edits. It may have comments and trailing commas.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::jsonc;
use crate::platform;
use crate::text::{self, MB, show_path};

pub type JsonObject = Map<String, Value>;

/// The file's text, or `None` if there is no file.
pub fn read(path: &Path) -> Result<Option<String>> {
    let name = show_path(path);
    match std::fs::metadata(path) {
        Err(error) if platform::is_absent(&error) => return Ok(None),
        Ok(metadata) if !metadata.is_file() => {
            bail!("{name} is not a file. Move it away and try again")
        }
        // Opening the file reports any other error.
        _ => {}
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MB + 1).read_to_end(&mut bytes))
        .with_context(|| format!("could not read {name}"))?;
    if bytes.len() as u64 > MB {
        bail!(
            "{name} is over 1 MB, too large for a settings file. Check that it is the right file"
        );
    }
    let content = text::decode(&bytes);
    if let Some(at) = content.find(char::REPLACEMENT_CHARACTER) {
        let line = content[..at].matches('\n').count() + 1;
        bail!("{name}, line {line}: the text is not UTF-8. Save the file as UTF-8");
    }
    Ok(Some(content.into_owned()))
}

pub fn parse<T: DeserializeOwned>(path: &Path, content: &str) -> Result<T> {
    let plain = jsonc::as_plain_json(content);
    serde_json::from_str(&plain).map_err(|error| explain(path, &plain, &error))
}

/// Whether it has neither comments nor trailing commas.
pub fn is_plain(content: &str) -> bool {
    jsonc::as_plain_json(content) == content
}

/// `None` if there is no file.
pub fn read_value(path: &Path) -> Result<Option<Value>> {
    read(path)?.map(|content| parse(path, &content)).transpose()
}

fn explain(path: &Path, plain: &str, error: &serde_json::Error) -> anyhow::Error {
    let message = error.to_string();
    let cause = match message.rsplit_once(" at line ") {
        Some((cause, _position)) => cause,
        None => &message,
    };
    let hint = match cause {
        "invalid escape" => " (write a backslash as \\\\, or use /)",
        // That is all that serde says of `true` or a number in the place of a choice.
        "expected value" if serde_json::from_str::<Value>(plain).is_ok() => {
            " (this setting takes a word in quotes; `claude-backup completions schema` lists them)"
        }
        "key must be a string" | "expected value" => " (JSON needs straight double quotes)",
        _ => "",
    };
    let name = show_path(path);
    let line = error.line();
    let column = error.column().max(1);
    anyhow!("{name}, line {line}, column {column}: {cause}{hint}. Correct the file")
}

/// Applies `change`, and writes the file back if that made a difference, which it returns.
pub fn edit(path: &Path, change: impl FnOnce(&mut JsonObject) -> Result<()>) -> Result<bool> {
    let old = read(path)?.unwrap_or_default();
    let new = edited(path, &old, change)?;
    if new != old {
        write(path, &new)?;
    }
    Ok(new != old)
}

/// The file's text after `change`. All that it leaves alone stays as it is written.
pub fn edited(
    path: &Path,
    content: &str,
    change: impl FnOnce(&mut JsonObject) -> Result<()>,
) -> Result<String> {
    let before = if jsonc::as_plain_json(content).trim().is_empty() {
        JsonObject::new()
    } else {
        parse(path, content)?
    };
    let mut after = before.clone();
    change(&mut after)?;
    if after == before {
        return Ok(content.into());
    }
    let name = show_path(path);
    let new = jsonc::rewritten(content, &before, &after)
        .with_context(|| format!("{name} cannot be edited. Correct the file"))?;
    if parse::<JsonObject>(path, &new)? != after {
        bail!("{name} has a key twice, so it was left as it is. Correct the file");
    }
    Ok(new)
}

/// The file's encoding, its mode and a symlink to it all stay.
pub fn write(path: &Path, content: &str) -> Result<()> {
    let old = platform::read_file(path)?.unwrap_or_default();
    replace(path, &text::encode_like(&old, content))
        .with_context(|| format!("could not write {}", show_path(path)))
}

fn replace(path: &Path, content: &[u8]) -> Result<()> {
    // A link whose target is yet to be made does not resolve, so it is followed by hand first.
    let linked = match std::fs::read_link(path) {
        Ok(target) => path.with_file_name("").join(target),
        Err(_not_a_link) => path.into(),
    };
    let real = platform::resolve(&linked);
    let before = platform::stat_if_present(&real)?;
    if let Some(folder) = real.parent() {
        platform::create_users_folders(folder)?;
    }
    platform::write_users_file(&real, content)?;
    if let Some(before) = before {
        platform::set_permissions(&real, before.permissions())?;
    }
    Ok(())
}
