//! Reading and rewriting a JSON file that a person also edits.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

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
    serde_json::from_str(content).map_err(|error| explain(path, &error))
}

fn explain(path: &Path, error: &serde_json::Error) -> anyhow::Error {
    let message = error.to_string();
    let cause = match message.rsplit_once(" at line ") {
        Some((cause, _position)) => cause,
        None => &message,
    };
    let hint = match cause {
        "invalid escape" => " (write a backslash as \\\\, or use /)",
        "key must be a string" | "expected value" => {
            " (JSON needs straight double quotes, and has no comments)"
        }
        _ => "",
    };
    let name = show_path(path);
    let line = error.line();
    let column = error.column().max(1);
    anyhow!("{name}, line {line}, column {column}: {cause}{hint}. Correct the file")
}

/// Applies `change`, and writes the file back if that made a difference, which it returns. Other
/// keys, their order, the indentation, the file's mode and a symlink to it all stay.
pub fn edit(path: &Path, change: impl FnOnce(&mut JsonObject) -> Result<()>) -> Result<bool> {
    let content = read(path)?.unwrap_or_default();
    let before: JsonObject = if content.trim().is_empty() {
        JsonObject::new()
    } else {
        parse(path, &content)?
    };
    let mut after = before.clone();
    change(&mut after)?;
    if after == before {
        return Ok(false);
    }
    let rewritten = format_like(&content, &after)?;
    replace(path, rewritten.as_bytes())
        .with_context(|| format!("could not write {}", show_path(path)))?;
    Ok(true)
}

/// The object's text, with the indentation and line ends of `original`.
fn format_like(original: &str, object: &JsonObject) -> Result<String> {
    let second_line = original.lines().nth(1).unwrap_or_default();
    let indent = match second_line.len() - second_line.trim_start().len() {
        0 => "  ",
        length => &second_line[..length],
    };
    let mut bytes = Vec::new();
    let formatter = serde_json::ser::PrettyFormatter::with_indent(indent.as_bytes());
    let mut serializer = serde_json::Serializer::with_formatter(&mut bytes, formatter);
    object.serialize(&mut serializer)?;
    let formatted = String::from_utf8(bytes)? + "\n";
    if original.contains("\r\n") {
        return Ok(formatted.replace('\n', "\r\n"));
    }
    Ok(formatted)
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
