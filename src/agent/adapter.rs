//! Each agent as a row of a table.

use std::path::{Path, PathBuf};

use crate::config::locations;
use crate::guard::Moment;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    #[value(alias = "claude")]
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
}

/// All that differs between agents, apart from the names of their tools.
pub struct Adapter {
    pub name: &'static str,
    pub title: &'static str,
    /// Its folder in the home folder or a project, and the file there.
    pub(super) folder: &'static str,
    pub(super) file: &'static str,
    /// Each event, with the tools that it is wanted for.
    pub(super) events: &'static [(&'static str, Moment, &'static str)],
    pub(super) timeout_units_per_second: u64,
    /// Whether handlers sit in groups under a matcher, or directly in the event's list.
    pub(super) has_groups: bool,
    /// Whether it can put a question to the user. One that cannot would run the command.
    pub(super) can_ask: bool,
    pub after_install: &'static str,
}

const CLAUDE_TOOLS: &str =
    "Bash|Monitor|PowerShell|Write|Edit|MultiEdit|NotebookEdit|ExitWorktree|mcp__.*";
const CLAUDE_TOOLS_AFTER: &str = "Bash|Monitor|PowerShell|Write|Edit|MultiEdit|NotebookEdit|ExitWorktree|WebFetch|WebSearch|mcp__.*";

const CLAUDE_CODE: Adapter = Adapter {
    name: "claude-code",
    title: "Claude Code",
    folder: ".claude",
    file: "settings.json",
    events: &[
        ("SessionStart", Moment::SessionStart, ""),
        ("UserPromptSubmit", Moment::Prompt, ""),
        ("PreToolUse", Moment::Before, CLAUDE_TOOLS),
        ("PostToolUse", Moment::After, CLAUDE_TOOLS_AFTER),
        (
            "PostToolUseFailure",
            Moment::AfterFailure,
            CLAUDE_TOOLS_AFTER,
        ),
        ("Stop", Moment::Stop, ""),
        ("SessionEnd", Moment::SessionEnd, ""),
    ],
    timeout_units_per_second: 1,
    has_groups: true,
    can_ask: true,
    after_install: "Start a new Claude Code session for it to take effect.",
};

const CODEX: Adapter = Adapter {
    name: "codex",
    title: "Codex",
    folder: ".codex",
    file: "hooks.json",
    events: &[
        ("SessionStart", Moment::SessionStart, ""),
        ("UserPromptSubmit", Moment::Prompt, ""),
        (
            "PreToolUse",
            Moment::Before,
            "Bash|apply_patch|Write|Edit|mcp__.*",
        ),
        (
            "PostToolUse",
            Moment::After,
            "Bash|apply_patch|Write|Edit|mcp__.*",
        ),
        ("Stop", Moment::Stop, ""),
        ("SessionEnd", Moment::SessionEnd, ""),
    ],
    timeout_units_per_second: 1,
    has_groups: true,
    can_ask: false,
    after_install: "Codex silently skips hooks until they are trusted: start it, open /hooks, and trust these.",
};

const GEMINI: Adapter = Adapter {
    name: "gemini",
    title: "Gemini CLI",
    folder: ".gemini",
    file: "settings.json",
    events: &[
        ("SessionStart", Moment::SessionStart, ""),
        ("BeforeAgent", Moment::Prompt, ""),
        (
            "BeforeTool",
            Moment::Before,
            "run_shell_command|write_file|replace|mcp_.*",
        ),
        (
            "AfterTool",
            Moment::After,
            "run_shell_command|write_file|replace|web_fetch|google_web_search|mcp_.*",
        ),
        ("AfterAgent", Moment::Stop, ""),
        ("SessionEnd", Moment::SessionEnd, ""),
    ],
    timeout_units_per_second: 1000,
    has_groups: true,
    can_ask: false,
    after_install: "Start a new Gemini CLI session. It runs hooks only in folders that you have trusted.",
};

const CURSOR: Adapter = Adapter {
    name: "cursor",
    title: "Cursor",
    folder: ".cursor",
    file: "hooks.json",
    events: &[
        ("sessionStart", Moment::SessionStart, ""),
        ("beforeSubmitPrompt", Moment::Prompt, ""),
        ("beforeShellExecution", Moment::Before, ""),
        ("preToolUse", Moment::Before, ""),
        ("afterShellExecution", Moment::After, ""),
        ("afterFileEdit", Moment::After, ""),
        ("postToolUse", Moment::After, ""),
        ("postToolUseFailure", Moment::AfterFailure, ""),
        ("stop", Moment::Stop, ""),
        ("sessionEnd", Moment::SessionEnd, ""),
    ],
    timeout_units_per_second: 1,
    has_groups: false,
    can_ask: false,
    after_install: "Restart Cursor for it to take effect.",
};

impl Adapter {
    pub fn prompt_event(&self) -> &'static str {
        let mut events = self.events.iter();
        let found = events.find(|(_, moment, _)| *moment == Moment::Prompt);
        found.map_or("", |(name, ..)| name)
    }
}

impl Agent {
    pub const ALL: [Self; 4] = [Self::ClaudeCode, Self::Codex, Self::Gemini, Self::Cursor];

    pub fn adapter(self) -> &'static Adapter {
        match self {
            Self::ClaudeCode => &CLAUDE_CODE,
            Self::Codex => &CODEX,
            Self::Gemini => &GEMINI,
            Self::Cursor => &CURSOR,
        }
    }

    /// The project's settings file, or with `None` the user's.
    pub fn settings_file(self, project: Option<&Path>) -> Option<PathBuf> {
        let Adapter { folder, file, .. } = self.adapter();
        if let Some(root) = project {
            return Some(root.join(folder).join(file));
        }
        let moved = match self {
            Self::ClaudeCode => locations::claude_dir(),
            Self::Codex => locations::from_env("CODEX_HOME"),
            Self::Gemini => locations::from_env("GEMINI_CLI_HOME").map(|home| home.join(folder)),
            Self::Cursor => None,
        };
        let users_folder = match moved {
            Some(moved) => moved,
            None => locations::home()?.join(folder),
        };
        Some(users_folder.join(file))
    }
}
