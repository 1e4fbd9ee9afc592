//! Reading and rewriting a JSON file that a person also edits.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::platform;
use crate::text::{self, MB, show_path};

pub type Object = Map<String, Value>;

/// The file's text, or `None` if there is no file.
pub fn read(path: &Path) -> Result<Option<String>> {
    let name = show_path(path);
    match std::fs::metadata(path) {
        Err(error) if platform::is_absent(&error) => return Ok(None),
        Ok(metadata) if !metadata.is_file() => {
            bail!("{name} is not a file. Move it away and try again")
        }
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
    serde_json::from_str(content).map_err(|error| {
        let (line, column) = (error.line(), error.column().max(1));
        let message = error.to_string();
        let cause = message
            .rsplit_once(" at line ")
            .map_or(message.as_str(), |(cause, _)| cause);
        let hint = match cause {
            "invalid escape" => " (write a backslash as \\\\, or use /)",
            "key must be a string" | "expected value" => {
                " (JSON needs straight double quotes, and has no comments)"
            }
            _ => "",
        };
        anyhow!(
            "{}, line {line}, column {column}: {cause}{hint}. Correct the file",
            show_path(path)
        )
    })
}

/// Applies `change` and writes the file back if that made a difference, which it returns. Other keys,
/// their order, the indentation, the file's mode and a symlink to it all stay.
pub fn edit(path: &Path, change: impl FnOnce(&mut Object) -> Result<()>) -> Result<bool> {
    let content = read(path)?.unwrap_or_default();
    let before: Object = if content.trim().is_empty() {
        Object::new()
    } else {
        parse(path, &content)?
    };
    let mut after = before.clone();
    change(&mut after)?;
    if after == before {
        return Ok(false);
    }
    let second_line = content.lines().nth(1).unwrap_or_default();
    let indent = &second_line[..second_line.len() - second_line.trim_start().len()];
    let indent = if indent.is_empty() { "  " } else { indent };
    let mut bytes = Vec::new();
    let formatter = serde_json::ser::PrettyFormatter::with_indent(indent.as_bytes());
    after.serialize(&mut serde_json::Serializer::with_formatter(
        &mut bytes, formatter,
    ))?;
    let line_end = if content.contains("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    let rewritten = (String::from_utf8(bytes)? + "\n").replace('\n', line_end);
    replace(path, rewritten.as_bytes())
        .with_context(|| format!("could not write {}", show_path(path)))?;
    Ok(true)
}

fn replace(path: &Path, content: &[u8]) -> std::io::Result<()> {
    // `read_link` as well, since a link whose target is yet to be made does not resolve.
    let linked =
        std::fs::read_link(path).map_or(path.into(), |target| path.with_file_name("").join(target));
    let real = platform::resolve(&linked);
    let mode = platform::lstat(&real).map(|stat| stat.permissions());
    real.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    platform::write_durably(&real, content)?;
    mode.map_or(Ok(()), |mode| platform::set_permissions(&real, mode))
}
