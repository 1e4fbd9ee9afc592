//! Carries out a tool call, through the same workspace as the CLI.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::catalog::Spec;
use crate::error::Refusal;
use crate::restore::{self, Options, Report, Selection, Undo};
use crate::text::{self, MB};
use crate::timeline::{self, Listing, LogFilter};
use crate::workspace::{Save, Workspace};

const MAX_CHARACTERS: usize = 40_000;
const MAX_ITEMS: usize = 200;

struct Arguments(Map<String, Value>);

impl Arguments {
    /// A misspelt `dry_run` must not lead to a real restore, so nothing unknown is let through.
    fn check(spec: &Spec, mut given: Map<String, Value>) -> Result<Self> {
        given.retain(|_, value| !value.is_null());
        for (name, value) in &given {
            let Some((_, kind, _)) = spec.parameters().find(|(known, ..)| known == name) else {
                let known: Vec<_> = spec.parameters().map(|(name, ..)| *name).collect();
                bail!(
                    "{} has no argument '{name}'. It takes: {}",
                    spec.name,
                    known.join(", ")
                );
            };
            let (is_right, expected) = match *kind {
                "strings" => (
                    value
                        .as_array()
                        .is_some_and(|items| items.iter().all(Value::is_string)),
                    "a list of strings",
                ),
                "integer" => (value.is_u64(), "a whole number"),
                "boolean" => (value.is_boolean(), "true or false"),
                kind => (
                    value.is_string() || (kind == "ref" && value.is_u64()),
                    "a string",
                ),
            };
            if !is_right {
                bail!("'{name}' must be {expected}");
            }
        }
        match spec
            .required
            .iter()
            .find(|name| given.get(**name).is_none_or(|value| *value == json!([])))
        {
            Some(name) => bail!("{} needs '{name}'", spec.name),
            None => Ok(Self(given)),
        }
    }

    fn text(&self, name: &str) -> Option<String> {
        self.0
            .get(name)
            .map(|value| value.as_str().map_or(value.to_string(), String::from))
            .filter(|text| !text.is_empty())
    }

    fn number(&self, name: &str) -> Option<u64> {
        self.0.get(name)?.as_u64()
    }

    fn flag(&self, name: &str) -> bool {
        self.0.get(name) == Some(&Value::Bool(true))
    }

    fn paths(&self) -> Vec<PathBuf> {
        self.0
            .get("paths")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .map(PathBuf::from)
            .collect()
    }
}

pub fn call(spec: &Spec, folder: &Path, given: Map<String, Value>) -> Result<String> {
    let arguments = Arguments::check(spec, given)?;
    let folder = folder.join(arguments.text("directory").unwrap_or_default());
    let workspace = if spec.name == "checkpoint" {
        Workspace::open(&folder)
    } else {
        Workspace::open_for_recovery(&folder)
    }?;
    let (reference, paths, limit) = (
        arguments.text("ref"),
        arguments.paths(),
        arguments.number("limit").unwrap_or(30) as usize,
    );
    let options = Options {
        clean: arguments.flag("exact"),
        dry_run: arguments.flag("dry_run"),
        agent: "mcp",
        ..Options::default()
    };
    let action = arguments.number("action").map(|id| id as i64);
    match spec.name {
        "status" => render(&workspace.status(reference.as_deref())?),
        "checkpoint" => {
            let (name, message) = (
                arguments.text("name"),
                arguments.text("message").unwrap_or("checkpoint".into()),
            );
            render(&workspace.save(
                &Save {
                    name: name.as_deref(),
                    message: Some(&message),
                    ..Save::default()
                },
                &|_| {},
            )?)
        }
        "list" => {
            let since = arguments
                .text("since")
                .map(|since| timeline::parse_time(since.trim_start_matches('@')))
                .transpose()?;
            render(&workspace.list(&Listing {
                since,
                grep: arguments.text("grep"),
                limit: Some(limit),
                ..Listing::default()
            })?)
        }
        "files" => render(&workspace.files(reference.as_deref().unwrap_or("latest"), &paths)?),
        "read_file" => read_file(&workspace, &arguments),
        "diff" => {
            let store = workspace.store()?;
            let old = workspace.snapshot(
                &store,
                arguments.text("from").as_deref().unwrap_or("latest"),
            )?;
            let new = arguments.text("to").map_or_else(
                || workspace.present(&store),
                |to| workspace.snapshot(&store, &to).map(Some),
            )?;
            let comparison = workspace.diff(&old, new.as_ref(), &paths, !paths.is_empty(), true)?;
            comparison
                .patch
                .clone()
                .filter(|patch| !patch.is_empty())
                .map_or_else(|| render(&comparison), |patch| Ok(cap(patch)))
        }
        "find" => {
            let (pattern, content) = (
                arguments.text("pattern").map(PathBuf::from),
                arguments.text("content"),
            );
            if pattern.is_none() && content.is_none() {
                bail!("find needs 'pattern' or 'content'");
            }
            render(&workspace.find(
                pattern.as_deref(),
                content.as_ref().map(String::as_bytes),
                true,
                limit,
            )?)
        }
        "log" => match action {
            Some(id) => workspace
                .action(id, true)
                .and_then(|(entry, patch)| Ok(cap(format!("{}\n{patch}", render(&entry)?)))),
            None => {
                let actions = workspace.log(&LogFilter {
                    session: arguments.text("session"),
                    limit: Some(limit),
                    ..LogFilter::default()
                })?;
                render(
                    &actions
                        .into_iter()
                        .map(|(_, entry)| entry)
                        .collect::<Vec<_>>(),
                )
            }
        },
        "restore" => {
            let snapshot = reference
                .map(|reference| workspace.snapshot(&workspace.store()?, &reference))
                .transpose()?;
            conclude(&workspace.restore(snapshot, &paths, &options)?)
        }
        "recover" => conclude(&workspace.recover(&paths, &options)?),
        _ => {
            let selection = match (action, arguments.text("session")) {
                (Some(_), Some(_)) => bail!("give 'action' or 'session', not both"),
                (action, session) => action
                    .map(Selection::Action)
                    .or(session.map(Selection::Session))
                    .unwrap_or(Selection::Last),
            };
            let request = Undo {
                selection,
                dry_run: options.dry_run,
                force: false,
                agent: "mcp",
            };
            let explain = |error: anyhow::Error| match error.downcast_ref() {
                Some(Refusal::Conflict(_)) => {
                    anyhow!("{error}. Only the user may decide that: ask them")
                }
                _ => error,
            };
            conclude(
                &restore::undo(&workspace.store()?, &workspace.settings, &request)
                    .map_err(explain)?
                    .1,
            )
        }
    }
}

fn read_file(workspace: &Workspace, arguments: &Arguments) -> Result<String> {
    let path = arguments.text("path").unwrap_or_default();
    let (store, _, item, is_private) =
        workspace.file(arguments.text("ref").as_deref(), path.as_ref())?;
    let objects = store.objects()?;
    let size = objects.size(item.id)?;
    if is_private {
        bail!(
            "{path} is local-only and may hold secrets, so its content is not shown. `recover` can still bring it back"
        );
    }
    let bytes = if size <= 64 * MB {
        objects.blob(item.id)?
    } else {
        vec![0]
    };
    let content = text::decode(&bytes);
    if content.contains('\0') {
        bail!(
            "{path} is binary or very large ({}), so it is not shown. `recover` can still bring it back",
            text::size(size)
        );
    }
    Ok(cap(content
        .chars()
        .skip(arguments.number("offset").unwrap_or(0) as usize)
        .collect()))
}

fn conclude(report: &Report) -> Result<String> {
    let rendered = render(report)?;
    if report.skipped.is_empty() {
        Ok(rendered)
    } else {
        Err(anyhow!(
            "Some paths were not restored; see \"skipped\". {rendered}"
        ))
    }
}

/// JSON that stays whole: long lists are cut, each with a last item that says so.
fn render(result: &impl Serialize) -> Result<String> {
    fn trim(value: &mut Value, limit: usize) {
        match value {
            Value::Array(items) => {
                let dropped = items.drain(limit.min(items.len())..).count();
                items.iter_mut().for_each(|item| trim(item, limit / 10 + 1));
                items.extend((dropped > 0).then(|| {
                    json!(format!(
                        "[truncated: {dropped} more. Narrow the request to see them.]"
                    ))
                }));
            }
            Value::Object(fields) => fields.values_mut().for_each(|field| trim(field, limit)),
            _ => {}
        }
    }
    let whole = serde_json::to_value(result)?;
    let cut_to = |limit| {
        let mut value = whole.clone();
        trim(&mut value, limit);
        value.to_string()
    };
    Ok([MAX_ITEMS, 50]
        .into_iter()
        .map(cut_to)
        .find(|text| text.len() <= MAX_CHARACTERS)
        .unwrap_or_else(|| cap(cut_to(10))))
}

pub fn cap(text: String) -> String {
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!(
            "{}\n[truncated after {MAX_CHARACTERS} characters; {} more bytes. Narrow the request, or use offset.]",
            &text[..end],
            text.len() - end
        ),
        None => text,
    }
}
