//! Reads any agent's payload. Fields that we do not need are skipped unparsed, however large or deep.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use bstr::BString;
use serde_json::value::RawValue;

use super::adapter::Agent;
use crate::config::locations;
use crate::guard::{Event, Intent, Moment, ToolCall};
use crate::shell::Dialect;
use crate::{platform, text};

const LAUNCH_FOLDER_VARIABLES: [&str; 3] = [
    "CLAUDE_PROJECT_DIR",
    "GEMINI_PROJECT_DIR",
    "CURSOR_PROJECT_DIR",
];

/// A JSON object whose values are parsed on demand. A value of the wrong type counts as missing.
#[derive(Default)]
struct PayloadFields<'a>(HashMap<String, &'a RawValue>);

impl PayloadFields<'_> {
    fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    fn is_set(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|raw| raw.get() != "null")
    }

    fn is_true(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|raw| raw.get() == "true")
    }

    /// Read as bytes, so that half a surrogate pair costs one character and not the whole command.
    fn text(&self, key: &str) -> Option<String> {
        let raw = self.0.get(key)?.get();
        // A list of numbers would pass for bytes too.
        if !raw.starts_with('"') {
            return None;
        }
        let bytes: BString = serde_json::from_str(raw).ok()?;
        Some(bytes.to_string())
    }

    /// The first of these keys that holds some text.
    fn first(&self, keys: &[&str]) -> Option<String> {
        keys.iter()
            .find_map(|key| self.text(key).filter(|value| !value.is_empty()))
    }

    fn list(&self, key: &str) -> Option<Vec<String>> {
        serde_json::from_str(self.0.get(key)?.get()).ok()
    }

    fn object(&self, key: &str) -> Self {
        let Some(raw) = self.0.get(key) else {
            return Self::default();
        };
        Self(serde_json::from_str(raw.get()).unwrap_or_default())
    }
}

/// `None` for an event that we do not handle. `named` is the agent that the hook was installed for.
pub fn parse(input: &[u8], named: Option<Agent>) -> Result<Option<(Agent, Event)>> {
    let input = text::decode(input);
    let fields = PayloadFields(serde_json::from_str(&input).context("it is not a JSON object")?);
    let name = fields
        .text("hook_event_name")
        .context("it has no hook_event_name")?;
    let agent = sender(&fields, &name, named);
    let Some(moment) = moment(&fields, agent, &name) else {
        return Ok(None);
    };
    let root = workspace_root(&fields);
    let cwd = working_folder(&fields, agent, root.clone());
    let prompt = (moment == Moment::Prompt).then(|| fields.text("prompt").unwrap_or_default());
    // The hook for prompts has nothing to say, whatever it is given.
    if prompt
        .as_deref()
        .is_some_and(|prompt| cwd.is_none() || is_not_the_users(prompt))
    {
        return Ok(None);
    }
    let cwd = cwd.context("it has no absolute cwd")?;
    let call = match moment {
        Moment::Before | Moment::After | Moment::AfterFailure => {
            Some(tool_call(&fields, agent, &name)?)
        }
        _ => None,
    };
    let session = fields.first(&["session_id", "conversation_id"]);
    let event = Event {
        moment,
        agent: agent.adapter().name,
        can_ask: agent.adapter().can_ask,
        session: tidy(session.as_deref().unwrap_or("unknown"), 200),
        cwd,
        launch: root.or_else(launch_folder_from_env),
        call,
        prompt,
    };
    Ok(Some((agent, event)))
}

/// Claude Code also submits a prompt of its own when a background task reports back.
fn is_not_the_users(prompt: &str) -> bool {
    prompt.trim_start().starts_with("<task-notification>")
}

/// Cursor also runs Claude Code's hooks, and Codex its plugins, so the payload counts for more than
/// the name that the hook was installed with.
fn sender(fields: &PayloadFields, event: &str, named: Option<Agent>) -> Agent {
    if event.starts_with(char::is_lowercase) || fields.has("cursor_version") {
        Agent::Cursor
    } else if fields.has("turn_id") {
        Agent::Codex
    } else if ["BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"].contains(&event) {
        Agent::Gemini
    } else {
        named.unwrap_or(Agent::ClaudeCode)
    }
}

fn moment(fields: &PayloadFields, agent: Agent, event: &str) -> Option<Moment> {
    let mut known = Agent::ALL.iter().flat_map(|agent| agent.adapter().events);
    let &(_, moment, _) = known.find(|(name, ..)| *name == event)?;
    // Gemini has one event for after a tool, whether or not that failed.
    if moment == Moment::After
        && agent == Agent::Gemini
        && fields.object("tool_response").is_set("error")
    {
        return Some(Moment::AfterFailure);
    }
    Some(moment)
}

fn workspace_root(fields: &PayloadFields) -> Option<PathBuf> {
    let root = fields.list("workspace_roots")?.into_iter().next()?;
    // On Windows, Cursor writes `/C:/Users/...`.
    if platform::IS_WINDOWS && root.get(2..3) == Some(":") {
        return root.get(1..).map(PathBuf::from);
    }
    Some(root.into())
}

fn working_folder(fields: &PayloadFields, agent: Agent, root: Option<PathBuf>) -> Option<PathBuf> {
    let mut folder = fields
        .first(&["cwd"])
        .map(|cwd| platform::native_path(&cwd))
        .or(root);
    if folder.is_none() && agent == Agent::Cursor {
        folder = launch_folder_from_env();
    }
    folder.filter(|folder| folder.has_root())
}

fn launch_folder_from_env() -> Option<PathBuf> {
    LAUNCH_FOLDER_VARIABLES
        .into_iter()
        .find_map(locations::from_env)
}

fn tidy(value: &str, limit: usize) -> String {
    text::shorten(&text::printable(value), limit)
}

fn tool_call(fields: &PayloadFields, agent: Agent, event: &str) -> Result<ToolCall> {
    let nested = fields.object("tool_input");
    // Some of Cursor's events name no tool, and have its input at the top.
    let (tool, input) = match event {
        "beforeShellExecution" | "afterShellExecution" => ("Shell".into(), fields),
        "afterFileEdit" => ("Write".into(), fields),
        _ => {
            let tool = fields.text("tool_name").context("it has no tool_name")?;
            (tool, &nested)
        }
    };
    let id = match agent {
        // Cursor reports one call through two events, and only one of them has an id.
        Agent::Cursor => String::new(),
        _ => fields.text("tool_use_id").unwrap_or_default(),
    };
    // A command that runs for long can also be sent to the background, which only its result tells.
    let is_background = tool == "Monitor"
        || input.is_true("run_in_background")
        || input.is_true("is_background")
        || fields.object("tool_response").is_set("backgroundTaskId");
    Ok(ToolCall {
        is_background,
        id: tidy(&id, 100).replace(' ', "_"),
        tool: tidy(&tool, 100),
        intent: intent(&tool, input, agent),
    })
}

fn intent(tool: &str, input: &PayloadFields, agent: Agent) -> Intent {
    match tool {
        "PowerShell" => shell_intent(input, Dialect::Powershell),
        "Bash" | "Monitor" | "Shell" | "run_shell_command" => {
            shell_intent(input, usual_dialect(agent))
        }
        "apply_patch" | "ApplyPatch" => {
            let patch = command(input).or_else(|| input.first(&["input", "patch"]));
            patch_intent(&patch.unwrap_or_default())
        }
        "Write" | "Edit" | "MultiEdit" | "StrReplace" | "NotebookEdit" | "write_file"
        | "replace" => Intent::Edit {
            writes: named_file(input),
            deletes: Vec::new(),
        },
        "Delete" => Intent::Edit {
            writes: Vec::new(),
            deletes: named_file(input),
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
    }
}

/// On Windows, only Claude Code's `Bash` is bash.
fn usual_dialect(agent: Agent) -> Dialect {
    if platform::IS_WINDOWS && agent != Agent::ClaudeCode {
        Dialect::Powershell
    } else {
        Dialect::Bash
    }
}

fn shell_intent(input: &PayloadFields, dialect: Dialect) -> Intent {
    let Some(command) = command(input) else {
        return Intent::Other;
    };
    let folder = input.first(&["dir_path", "working_directory", "workdir", "cwd"]);
    Intent::Shell {
        command,
        dialect,
        folder: platform::native_path(&folder.unwrap_or_default()),
    }
}

/// The command, whether it comes as one string or as a list of words.
fn command(input: &PayloadFields) -> Option<String> {
    input
        .text("command")
        .or_else(|| input.list("command").map(shell_words::join))
}

fn named_file(input: &PayloadFields) -> Vec<PathBuf> {
    let path = input.first(&["file_path", "notebook_path", "path"]);
    Vec::from_iter(path.map(PathBuf::from))
}

/// Codex's patch format. A moved file is deleted where it was.
fn patch_intent(patch: &str) -> Intent {
    let mut writes: Vec<PathBuf> = Vec::new();
    let mut deletes = Vec::new();
    for line in patch.lines() {
        let header = line.trim().strip_prefix("*** ");
        match header.and_then(|header| header.split_once(": ")) {
            Some(("Add File" | "Update File", path)) => writes.push(path.into()),
            Some(("Delete File", path)) => deletes.push(path.into()),
            Some(("Move to", path)) => {
                deletes.extend(writes.pop());
                writes.push(path.into());
            }
            _ => {}
        }
    }
    Intent::Edit { writes, deletes }
}
