//! Reads any agent's payload. Fields that we do not need are skipped unparsed, however large or deep.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use bstr::BString;
use serde_json::value::RawValue;

use super::Agent;
use crate::config::locations;
use crate::guard::{Event, Intent, Moment, ToolCall};
use crate::shell::Dialect;
use crate::{platform, text};

#[derive(Default)]
struct Fields<'a>(HashMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    /// Read as bytes, so that half a surrogate pair costs one character and not the whole command.
    fn text(&self, key: &str) -> Option<String> {
        let raw = self.0.get(key)?.get();
        raw.starts_with('"')
            .then(|| serde_json::from_str::<BString>(raw).ok())?
            .map(|bytes| bytes.to_string())
    }

    fn first(&self, keys: &[&str]) -> Option<String> {
        keys.iter()
            .find_map(|key| self.text(key).filter(|value| !value.is_empty()))
    }

    fn list(&self, key: &str) -> Option<Vec<String>> {
        serde_json::from_str(self.0.get(key)?.get()).ok()
    }

    fn object(&self, key: &str) -> Self {
        Self(
            self.0
                .get(key)
                .and_then(|raw| serde_json::from_str(raw.get()).ok())
                .unwrap_or_default(),
        )
    }
}

/// `None` for an event that is none of our business. `named` is the agent that the hook was installed for.
pub fn parse(input: &[u8], named: Option<Agent>) -> Result<Option<(Agent, Event)>> {
    let input = text::decode(input);
    let fields = Fields(serde_json::from_str(&input).context("it is not a JSON object")?);
    let name = fields
        .text("hook_event_name")
        .context("it has no hook_event_name")?;
    // Cursor also runs Claude Code's hooks, and Codex its plugins, so the payload has the last word.
    let agent = match () {
        () if name.starts_with(char::is_lowercase) || fields.0.contains_key("cursor_version") => {
            Agent::Cursor
        }
        () if fields.0.contains_key("turn_id") => Agent::Codex,
        () if ["BeforeTool", "AfterTool", "AfterAgent"].contains(&name.as_str()) => Agent::Gemini,
        () => named.unwrap_or(Agent::ClaudeCode),
    };
    let mut events = Agent::ALL.iter().flat_map(|agent| agent.adapter().events);
    let Some(&(_, mut moment, _)) = events.find(|(known, ..)| *known == name) else {
        return Ok(None);
    };
    if moment == Moment::After
        && agent == Agent::Gemini
        && fields
            .object("tool_response")
            .0
            .get("error")
            .is_some_and(|error| error.get() != "null")
    {
        moment = Moment::AfterFailure;
    }
    // On Windows, Cursor writes `/C:/Users/...`.
    let native = |root: String| {
        PathBuf::from(if platform::IS_WINDOWS && root.get(2..3) == Some(":") {
            &root[1..]
        } else {
            &root
        })
    };
    let root = fields
        .list("workspace_roots")
        .and_then(|roots| roots.into_iter().next())
        .map(native);
    let from_env = || {
        [
            "CLAUDE_PROJECT_DIR",
            "GEMINI_PROJECT_DIR",
            "CURSOR_PROJECT_DIR",
        ]
        .into_iter()
        .find_map(locations::from_env)
    };
    let cwd = fields.first(&["cwd"]).map(PathBuf::from).or(root.clone());
    let Some(cwd) = cwd
        .or_else(|| from_env().filter(|_| agent == Agent::Cursor))
        .filter(|cwd| cwd.has_root())
    else {
        bail!("it has no absolute cwd")
    };
    let is_call = matches!(
        moment,
        Moment::Before | Moment::After | Moment::AfterFailure
    );
    let event = Event {
        moment,
        agent: agent.adapter().name,
        can_ask: agent.adapter().can_ask,
        session: text::shorten(
            &text::printable(
                fields
                    .first(&["session_id", "conversation_id"])
                    .unwrap_or("unknown".into()),
            ),
            200,
        ),
        cwd,
        launch: root.or_else(from_env),
        call: is_call.then(|| call(&fields, agent, &name)).transpose()?,
    };
    Ok(Some((agent, event)))
}

fn call(fields: &Fields, agent: Agent, event: &str) -> Result<ToolCall> {
    let nested = fields.object("tool_input");
    let (tool, input) = match event {
        "beforeShellExecution" | "afterShellExecution" => ("Shell".into(), fields),
        "afterFileEdit" => ("Write".into(), fields),
        _ => (
            fields.text("tool_name").context("it has no tool_name")?,
            &nested,
        ),
    };
    let command = || {
        input
            .text("command")
            .or_else(|| input.list("command").map(shell_words::join))
    };
    let path = || {
        Vec::from_iter(
            input
                .first(&["file_path", "notebook_path", "path"])
                .map(PathBuf::from),
        )
    };
    let shell = |dialect| {
        let folder = input
            .first(&["dir_path", "working_directory", "workdir", "cwd"])
            .unwrap_or_default()
            .into();
        command().map_or(Intent::Other, |command| Intent::Shell {
            command,
            dialect,
            folder,
        })
    };
    let intent = match tool.as_str() {
        "PowerShell" => shell(Dialect::Powershell),
        // On Windows, only Claude Code's Bash is bash.
        "Bash" | "Monitor" | "Shell" | "run_shell_command" => {
            shell(if platform::IS_WINDOWS && agent != Agent::ClaudeCode {
                Dialect::Powershell
            } else {
                Dialect::Bash
            })
        }
        "apply_patch" | "ApplyPatch" => patch(
            &command()
                .or_else(|| input.first(&["input", "patch"]))
                .unwrap_or_default(),
        ),
        "Write" | "Edit" | "MultiEdit" | "StrReplace" | "NotebookEdit" | "write_file"
        | "replace" => Intent::Edit {
            writes: path(),
            deletes: Vec::new(),
        },
        "Delete" => Intent::Edit {
            writes: Vec::new(),
            deletes: path(),
        },
        "ExitWorktree" if input.text("action").as_deref() == Some("remove") => {
            Intent::RemoveWorktree
        }
        "WebFetch" | "WebSearch" | "web_fetch" | "google_web_search" => {
            Intent::Fetch(input.first(&["url", "query", "prompt"]).unwrap_or_default())
        }
        "Read" | "Glob" | "Grep" | "LS" | "read_file" | "read_many_files" | "list_directory"
        | "glob" | "grep_search" => Intent::Read,
        _ => Intent::Other,
    };
    // Cursor reports one call through two events, and only one of them has an id.
    let id = fields
        .text("tool_use_id")
        .filter(|_| agent != Agent::Cursor)
        .unwrap_or_default();
    let tidy = |text: String| text::shorten(&text::printable(text), 100);
    Ok(ToolCall {
        id: tidy(id).replace(' ', "_"),
        tool: tidy(tool),
        intent,
    })
}

/// Codex's patch format. A moved file is deleted where it was.
fn patch(text: &str) -> Intent {
    let (mut writes, mut deletes) = (Vec::<PathBuf>::new(), Vec::new());
    for (verb, path) in text
        .lines()
        .filter_map(|line| line.trim().strip_prefix("*** ")?.split_once(": "))
    {
        match verb {
            "Add File" | "Update File" => writes.push(path.into()),
            "Delete File" => deletes.push(path.into()),
            "Move to" => {
                deletes.extend(writes.pop());
                writes.push(path.into());
            }
            _ => {}
        }
    }
    Intent::Edit { writes, deletes }
}
