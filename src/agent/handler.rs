//! Our hooks as an agent's settings hold them: writing one, and knowing one again.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::adapter::{Agent, HookLayout};
use super::program::{lasting_program, make_lasting_copy};
use crate::config::Settings;
use crate::config::json_file::JsonObject;
use crate::config::locations::{self, DataFile};
use crate::guard::Moment;
use crate::{platform, text};

/// The agent runs the command when a hook times out, so its limit has to be longer than ours.
const SPARE_SECONDS: u64 = 15;
const SHORTEST_TIMEOUT_SECONDS: u64 = 60;
const FALLBACK: &str = include_str!("../../hooks/fallback.sh");
/// How the line starts that has a script's handler.
const SCRIPT_HANDLER: &str = "const handler = ";

/// What hooks run.
pub struct HookProgram {
    binary: String,
    /// The script that answers when the binary cannot.
    fallback: Option<String>,
}

impl HookProgram {
    /// For hooks that are only shown, for which nothing is written.
    pub fn alone() -> Result<Self> {
        Ok(Self {
            binary: as_text(&lasting_program()?)?,
            fallback: None,
        })
    }

    /// Puts in place all that the hooks will run.
    pub fn prepare() -> Result<Self> {
        platform::create_private_dir(&locations::data_dir()?)?;
        make_lasting_copy()?;
        let fallback = DataFile::Fallback.path()?;
        platform::write_durably(&fallback, FALLBACK.as_bytes())
            .with_context(|| format!("could not write {}", text::show_path(&fallback)))?;
        Self::as_prepared()
    }

    pub(super) fn as_prepared() -> Result<Self> {
        Ok(Self {
            fallback: Some(as_text(&DataFile::Fallback.path()?)?),
            ..Self::alone()?
        })
    }

    pub(super) fn command(&self, agent: Agent, moment: Moment) -> String {
        let quoted = shell_words::quote(&self.binary);
        let hook = format!("{quoted} hook --agent {}", agent.name);
        if agent.runs_powershell() {
            // There a quoted path alone is only a string.
            let call = if quoted == self.binary { "" } else { "& " };
            return format!("{call}{hook}");
        }
        let Some(script) = self.fallback.as_deref().map(shell_words::quote) else {
            return hook;
        };
        let is_before = if moment == Moment::Before { "yes" } else { "" };
        // A crash or a full disk can leave the binary empty, and a shell runs an empty file with success.
        let succeeds = format!("{hook} && [ -s {quoted} ]");
        // Gemini CLI takes any code but 0 and 1 for a block, even of a prompt.
        format!(
            "{succeeds} || {{ code=$?; is_before={is_before}; [ ! -f {script} ] || . {script}; exit $((code == 2 ? 2 : 1)); }}"
        )
    }
}

fn as_text(path: &Path) -> Result<String> {
    String::from_utf8(platform::path_bytes(path).into())
        .with_context(|| format!("{} is not UTF-8. Move it", text::show_path(path)))
}

impl Agent {
    pub(super) fn runs_powershell(self) -> bool {
        platform::IS_WINDOWS && !self.uses_bash_on_windows
    }
}

pub(super) fn needed_timeout_seconds(settings: &Settings) -> u64 {
    settings.deadline().as_secs() + SPARE_SECONDS
}

fn handler(agent: Agent, moment: Moment, program: &HookProgram, settings: &Settings) -> Value {
    let seconds = match agent.session_end_seconds {
        Some(seconds) if moment == Moment::SessionEnd => seconds,
        _ => needed_timeout_seconds(settings).max(SHORTEST_TIMEOUT_SECONDS),
    };
    let mut handler = match agent.layout {
        HookLayout::Groups | HookLayout::Flat => json!({"type": "command"}),
        HookLayout::Untyped => json!({}),
        HookLayout::Script(_) => json!({"program": program.binary}),
    };
    handler["command"] = program.command(agent, moment).into();
    for key in agent.timeout_keys {
        handler[key] = json!(seconds * agent.timeout_units_per_second);
    }
    handler
}

/// Each event's one entry.
pub(super) fn entries(agent: Agent, program: &HookProgram, settings: &Settings) -> JsonObject {
    let entry = |&(event, moment, matcher): &(&str, Moment, &str)| {
        let handler = handler(agent, moment, program, settings);
        let entry = match (agent.layout, matcher) {
            (HookLayout::Groups, "") => json!({"hooks": [handler]}),
            (HookLayout::Groups, _) => json!({"matcher": matcher, "hooks": [handler]}),
            _ => handler,
        };
        (event.to_string(), entry)
    };
    agent.events.iter().map(entry).collect()
}

/// A file that holds our hooks and nothing else.
pub fn snippet(agent: Agent, program: &HookProgram, settings: &Settings) -> String {
    let as_list = |(event, entry)| (event, json!([entry]));
    let hooks = JsonObject::from_iter(entries(agent, program, settings).into_iter().map(as_list));
    match agent.layout {
        HookLayout::Groups => format!("{:#}\n", json!({"hooks": hooks})),
        HookLayout::Flat | HookLayout::Untyped => {
            format!("{:#}\n", json!({"version": 1, "hooks": hooks}))
        }
        HookLayout::Script(script) => {
            let handler = handler(agent, Moment::Before, program, settings);
            let filled = |line: &str| match line.starts_with(SCRIPT_HANDLER) {
                true => format!("{SCRIPT_HANDLER}{handler};\n"),
                false => format!("{line}\n"),
            };
            script.lines().map(filled).collect()
        }
    }
}

/// `None` if the script is not ours.
pub(super) fn handler_in_script(script: &str) -> Option<Value> {
    let line = script
        .lines()
        .find_map(|line| line.strip_prefix(SCRIPT_HANDLER))?;
    let handler = serde_json::from_str(line.trim_end_matches(';')).ok()?;
    our_program(&handler).map(|_| handler)
}

/// The program that a handler runs, if it is ours.
pub(super) fn our_program(handler: &Value) -> Option<PathBuf> {
    let command = handler["command"].as_str()?.trim_start_matches("& ");
    let words = shell_words::split(command).ok()?;
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let ([program, "hook"]
    | [program, "hook", "--agent", _]
    | [program, "hook", "--agent", _, "&&", "[", "-s", ..]) = words[..]
    else {
        return None;
    };
    let program = PathBuf::from(program);
    let is_ours = program.file_stem()? == "claude-backup"
        || std::env::current_exe().is_ok_and(|own| own == program);
    is_ours.then_some(program)
}

pub(super) fn is_our_handler(handler: &Value) -> bool {
    our_program(handler).is_some()
}

/// An entry in an event's list is a group of handlers, or a handler itself.
pub(super) fn handlers(entry: &Value) -> &[Value] {
    match entry["hooks"].as_array() {
        Some(group) => group,
        None => std::slice::from_ref(entry),
    }
}
