//! What there is to know of an agent. The rows are in `table.rs`.

use std::path::{Path, PathBuf};

use crate::config::locations;
use crate::guard::Moment;

#[derive(Clone, Copy)]
pub struct Agent(pub(super) &'static Adapter);

pub struct Adapter {
    pub name: &'static str,
    pub(super) aliases: &'static [&'static str],
    pub title: &'static str,
    /// What it is called on `PATH`.
    pub(super) program: &'static str,
    pub(super) user_folder: UserFolder,
    pub(super) project_folder: &'static str,
    /// Where in either folder our hooks go.
    pub(super) file: &'static str,
    /// Its other settings there. Later ones override earlier ones.
    pub(super) other_files: &'static [&'static str],
    /// Where this file exists, it has the events at its top, and the hooks in `file` are ignored.
    pub(super) overriding_file: Option<&'static str>,
    /// Each is a JSON pointer, and the value there that turns all hooks off.
    pub(super) off_switches: &'static [(&'static str, bool)],
    pub(super) layout: HookLayout,
    /// Whether it passes over a whole file for a comment or a trailing comma, and runs on.
    pub(super) needs_plain_json: bool,
    /// Whether other agents run the hooks in its file too.
    pub(super) is_read_by_others: bool,
    pub(super) may_omit_cwd: bool,
    /// Each event, with the tools that it is wanted for. The first of those is its shell.
    pub(super) events: &'static [(&'static str, Moment, &'static str)],
    pub(super) timeout_keys: &'static [&'static str],
    pub(super) timeout_units_per_second: u64,
    pub(super) default_timeout_seconds: u64,
    /// The most that it allows for the end of a session, where we only start the worker.
    pub(super) session_end_seconds: Option<u64>,
    /// For commands and for hooks. The others use PowerShell there.
    pub(super) uses_bash_on_windows: bool,
    pub(super) signs: &'static [SenderSign],
    /// Names are parted by spaces. One that is not here is looked for in the other rows.
    pub(super) tools: &'static [(ToolKind, &'static str)],
    pub(super) has_call_ids: bool,
    /// Where a command's failure shows only in its result: the object, its text, and what precedes the code.
    pub(super) exit_code_follows: Option<[&'static str; 3]>,
    pub(super) reply: ReplyForm,
    /// Whether it can put a question to the user. One that cannot would run the command.
    pub(super) can_ask: bool,
    /// If it waits for an answer even with nobody there: a variable that it gives its hooks, and its flags for such a run.
    pub(super) asks_unattended: Option<(&'static str, &'static [&'static str])>,
    /// The file in which it notes the hooks that the user has trusted, and its plugins.
    pub(super) trust_file: Option<&'static str>,
    pub after_install: &'static str,
}

pub(super) struct UserFolder {
    in_home: &'static str,
    /// Each variable that moves it, and the path from that one's value.
    variables: &'static [(&'static str, &'static str)],
    /// What in the home folder shows that the agent is used, if the folder itself does not.
    pub traces: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum HookLayout {
    /// Each event has groups of handlers, under a matcher.
    Groups,
    /// Each event has handlers, and the file a `version`.
    Flat,
    /// The same, and a handler has no `type`.
    Untyped,
    /// The file is this program of ours, with a handler written into it.
    Script(&'static str),
}

/// What gives an agent away when it runs another one's hooks.
pub(super) enum SenderSign {
    Field(&'static str),
    Variable(&'static str),
    /// A tool that is in its row.
    OwnTool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ToolKind {
    Shell,
    BackgroundShell,
    PowerShell,
    Edit,
    Patch,
    Delete,
    LeaveWorktree,
    Fetch,
    Read,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ReplyForm {
    Claude,
    Gemini,
    Cursor,
    Copilot,
}

impl UserFolder {
    pub const fn at(in_home: &'static str) -> Self {
        Self {
            in_home,
            variables: &[],
            traces: &[],
        }
    }

    pub const fn moved_by(self, variables: &'static [(&'static str, &'static str)]) -> Self {
        Self { variables, ..self }
    }

    pub const fn shown_by(self, traces: &'static [&'static str]) -> Self {
        Self { traces, ..self }
    }

    pub fn path(&self) -> Option<PathBuf> {
        let moved = |(name, rest): &(&str, &str)| Some(locations::from_env(name)?.join(rest));
        let moved = self.variables.iter().find_map(moved);
        moved.or_else(|| Some(locations::home()?.join(self.in_home)))
    }
}

impl std::ops::Deref for Agent {
    type Target = Adapter;

    fn deref(&self) -> &Adapter {
        self.0
    }
}

impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Adapter {
    pub fn prompt_event(&self) -> &'static str {
        let mut events = self.events.iter();
        let found = events.find(|(_, moment, _)| *moment == Moment::Prompt);
        found.map_or("", |(name, ..)| name)
    }

    pub(super) fn tool(&self, name: &str) -> Option<ToolKind> {
        let mut tools = self.tools.iter();
        let (kind, _) = tools.find(|(_, names)| names.split(' ').any(|known| known == name))?;
        Some(*kind)
    }

    /// The project's, or with `None` the user's.
    pub(super) fn folder(&self, project: Option<&Path>) -> Option<PathBuf> {
        match project {
            Some(root) => Some(root.join(self.project_folder)),
            None => self.user_folder.path(),
        }
    }

    /// The file that hooks are read from.
    pub fn settings_file(&self, project: Option<&Path>) -> Option<PathBuf> {
        let folder = self.folder(project)?;
        let overriding = self.overriding_file.map(|name| folder.join(name));
        Some(
            overriding
                .filter(|file| file.exists())
                .unwrap_or(folder.join(self.file)),
        )
    }

    /// Every file that may have hooks of ours, or turn them off.
    pub fn settings_files(&self, project: Option<&Path>) -> Vec<PathBuf> {
        let others = self.other_files.iter().chain(&self.overriding_file);
        let names = [&self.file].into_iter().chain(others);
        let in_folder = |name| Some(self.folder(project)?.join(name));
        names.filter_map(in_folder).collect()
    }

    pub(super) fn has_events_at_top(&self, file: &Path) -> bool {
        self.overriding_file
            .is_some_and(|name| file.ends_with(name))
    }
}
