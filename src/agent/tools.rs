//! What a tool call is meant to do, from the tool's name and input.

use std::path::PathBuf;

use super::adapter::{Agent, ToolKind};
use super::fields::PayloadFields;
use crate::config::locations;
use crate::guard::Intent;
use crate::platform;
use crate::shell::Dialect;

const PATH_KEYS: [&str; 4] = ["file_path", "notebook_path", "filePath", "path"];
const COMMAND_KEYS: &[&str] = &[
    "command",
    "cmd",
    "commandLine",
    "command_line",
    "CommandLine",
    "shell_command",
    "shellCommand",
];
/// These hold code of any language, so something else has to say that it is a shell's.
const SCRIPT_KEYS: &[&str] = &["script", "code", "input"];
const SHELL_WORDS: [&str; 5] = ["sh", "bash", "zsh", "shell", "terminal"];
const FOLDER_KEYS: &[&str] = &[
    "dir_path",
    "directory",
    "working_directory",
    "workingDirectory",
    "working_dir",
    "workingDir",
    "workdir",
    "cwd",
    "Cwd",
];

/// Agents take over each other's names, so every row is asked.
pub(super) fn kind_of(tool: &str, agent: Agent) -> Option<ToolKind> {
    [agent]
        .into_iter()
        .chain(Agent::all())
        .find_map(|agent| agent.tool(tool))
}

/// A tool that we do not know is taken for a shell if it is given a command.
pub(super) fn intent(
    tool: &str,
    kind: Option<ToolKind>,
    input: &PayloadFields,
    agent: Agent,
) -> Intent {
    match kind {
        Some(ToolKind::PowerShell) => shell_intent(tool, input, Dialect::Powershell),
        Some(ToolKind::Shell | ToolKind::BackgroundShell) | None => match agent.runs_powershell() {
            true => shell_intent(tool, input, Dialect::Powershell),
            false => shell_intent(tool, input, Dialect::Bash),
        },
        Some(ToolKind::Edit) if !named_files(input).is_empty() => Intent::Edit {
            writes: named_files(input),
            deletes: Vec::new(),
        },
        // Copilot CLI reports its patches under the name of an edit.
        Some(ToolKind::Patch | ToolKind::Edit) => {
            let patch = command(input).or_else(|| input.first(&["input", "patch", "patchText"]));
            patch_intent(&patch.unwrap_or_default())
        }
        Some(ToolKind::Delete) => Intent::Edit {
            writes: Vec::new(),
            deletes: named_files(input),
        },
        Some(ToolKind::LeaveWorktree) if input.text("action").as_deref() == Some("remove") => {
            Intent::RemoveWorktree
        }
        Some(ToolKind::LeaveWorktree) => Intent::Other,
        Some(ToolKind::Fetch) => {
            Intent::Fetch(input.first(&["url", "query", "prompt"]).unwrap_or_default())
        }
        Some(ToolKind::Read) => Intent::Read,
    }
}

fn shell_intent(tool: &str, input: &PayloadFields, dialect: Dialect) -> Intent {
    let task = input.object("task");
    let input = if command(&task).is_some() {
        &task
    } else {
        input
    };
    let Some(command) = command(input).or_else(|| script(tool, input)) else {
        return Intent::Other;
    };
    let folder = platform::native_path(&input.first(FOLDER_KEYS).unwrap_or_default());
    Intent::Shell {
        command,
        dialect,
        folder: locations::expand_home(&folder),
    }
}

/// The command, whether it comes as one string, as a list of words or of lines, or as a program with its arguments.
fn command(input: &PayloadFields) -> Option<String> {
    let as_text = |key: &&str| match input.list(key).as_deref() {
        Some([line]) => Some(line.clone()),
        Some(words) => Some(shell_words::join(words)),
        None => input.first(&[key]),
    };
    let Some(command) = COMMAND_KEYS.iter().find_map(as_text) else {
        return input.list("commands").map(|lines| lines.join("\n"));
    };
    let as_words = |key: &&str| {
        input
            .list(key)
            .map(shell_words::join)
            .or_else(|| input.text(key))
    };
    Some(match ["args", "arguments"].iter().find_map(as_words) {
        Some(arguments) => format!("{command} {arguments}"),
        None => command,
    })
}

/// The input of a tool whose name or `language` says that it is a shell.
fn script(tool: &str, input: &PayloadFields) -> Option<String> {
    let telling = input
        .first(&["language"])
        .unwrap_or(tool.into())
        .to_lowercase();
    let mut words = telling.split(|letter: char| !letter.is_alphanumeric());
    let is_shell = words.any(|word| SHELL_WORDS.contains(&word));
    let script = input.first(SCRIPT_KEYS).filter(|_| is_shell)?;
    // Copilot CLI names the keys that it types into a running shell.
    Some(script.replace("{enter}", "\n"))
}

fn named_files(input: &PayloadFields) -> Vec<PathBuf> {
    let replacements = input.objects("replacements");
    let edits = [input].into_iter().chain(&replacements);
    let mut paths = Vec::from_iter(edits.filter_map(|edit| edit.first(&PATH_KEYS)));
    paths.extend(input.list("files").unwrap_or_default());
    paths.dedup();
    paths
        .iter()
        .map(|path| platform::native_path(path))
        .collect()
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
