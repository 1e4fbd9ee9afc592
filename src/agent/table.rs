//! Every agent, as a row. Adding one needs no change elsewhere. `adapter.rs` says what the fields mean.

use super::adapter::{Adapter, Agent, HookLayout, ReplyForm, SenderSign, ToolKind, UserFolder};
use crate::guard::Moment::{After, AfterFailure, Before, Prompt, SessionEnd, SessionStart, Stop};

/// The first is assumed where nothing says otherwise.
pub static AGENTS: [Agent; 9] = [
    Agent(&CLAUDE_CODE),
    Agent(&CODEX),
    Agent(&GEMINI),
    Agent(&CURSOR),
    Agent(&COPILOT),
    Agent(&QWEN),
    Agent(&OPENCODE),
    Agent(&DROID),
    Agent(&VSCODE),
];

/// What most agents have taken over from Claude Code.
const USUAL: Adapter = Adapter {
    name: "",
    aliases: &[],
    title: "",
    program: "",
    user_folder: UserFolder::at(""),
    project_folder: "",
    file: "settings.json",
    other_files: &[],
    overriding_file: None,
    off_switches: &[],
    layout: HookLayout::Groups,
    needs_plain_json: false,
    is_read_by_others: false,
    may_omit_cwd: false,
    events: &[],
    timeout_keys: &["timeout"],
    timeout_units_per_second: 1,
    default_timeout_seconds: 60,
    session_end_seconds: None,
    uses_bash_on_windows: false,
    signs: &[],
    tools: &[],
    has_call_ids: true,
    exit_code_follows: None,
    reply: ReplyForm::Claude,
    can_ask: true,
    asks_unattended: None,
    trust_file: None,
    after_install: "Start a new session for it to take effect.",
};

const CLAUDE_TOOLS: &str =
    "Bash|Monitor|PowerShell|Write|Edit|MultiEdit|NotebookEdit|ExitWorktree|mcp__.*";
const CLAUDE_TOOLS_AFTER: &str = "Bash|Monitor|PowerShell|Write|Edit|MultiEdit|NotebookEdit|ExitWorktree|WebFetch|WebSearch|mcp__.*";

pub const CLAUDE_CODE: Adapter = Adapter {
    name: "claude-code",
    aliases: &["claude"],
    title: "Claude Code",
    program: "claude",
    user_folder: UserFolder::at(".claude").moved_by(&[("CLAUDE_CONFIG_DIR", "")]),
    project_folder: ".claude",
    other_files: &["settings.local.json"],
    needs_plain_json: true,
    off_switches: &[("/disableAllHooks", true)],
    is_read_by_others: true,
    events: &[
        ("SessionStart", SessionStart, ""),
        ("UserPromptSubmit", Prompt, ""),
        ("PreToolUse", Before, CLAUDE_TOOLS),
        ("PostToolUse", After, CLAUDE_TOOLS_AFTER),
        ("PostToolUseFailure", AfterFailure, CLAUDE_TOOLS_AFTER),
        ("Stop", Stop, ""),
        ("SessionEnd", SessionEnd, ""),
    ],
    default_timeout_seconds: 600,
    uses_bash_on_windows: true,
    tools: &[
        (ToolKind::Shell, "Bash"),
        (ToolKind::BackgroundShell, "Monitor"),
        (ToolKind::PowerShell, "PowerShell"),
        (ToolKind::Edit, "Write Edit MultiEdit NotebookEdit"),
        (ToolKind::LeaveWorktree, "ExitWorktree"),
        (ToolKind::Fetch, "WebFetch WebSearch"),
        (ToolKind::Read, "Read Glob Grep LS"),
    ],
    after_install: "Start a new Claude Code session for it to take effect.",
    ..USUAL
};

const CODEX_TOOLS: &str = "Bash|apply_patch|Write|Edit|mcp__.*";

const CODEX: Adapter = Adapter {
    name: "codex",
    title: "Codex",
    program: "codex",
    user_folder: UserFolder::at(".codex").moved_by(&[("CODEX_HOME", "")]),
    project_folder: ".codex",
    file: "hooks.json",
    needs_plain_json: true,
    events: &[
        ("SessionStart", SessionStart, ""),
        ("UserPromptSubmit", Prompt, ""),
        ("PreToolUse", Before, CODEX_TOOLS),
        ("PostToolUse", After, CODEX_TOOLS),
        ("Stop", Stop, ""),
        ("SessionEnd", SessionEnd, ""),
    ],
    default_timeout_seconds: 600,
    session_end_seconds: Some(3),
    signs: &[SenderSign::Field("turn_id")],
    tools: &[(ToolKind::Patch, "apply_patch")],
    can_ask: false,
    trust_file: Some("config.toml"),
    after_install: "Codex silently skips hooks until they are trusted: start it, open /hooks, and trust these.",
    ..USUAL
};

const GEMINI_TOOLS: &str = "run_shell_command|write_file|replace|mcp_.*";
const GEMINI_TOOLS_AFTER: &str =
    "run_shell_command|write_file|replace|web_fetch|google_web_search|mcp_.*";

const GEMINI: Adapter = Adapter {
    name: "gemini",
    title: "Gemini CLI",
    program: "gemini",
    user_folder: UserFolder::at(".gemini").moved_by(&[("GEMINI_CLI_HOME", ".gemini")]),
    project_folder: ".gemini",
    off_switches: &[("/hooksConfig/enabled", false)],
    events: &[
        ("SessionStart", SessionStart, ""),
        ("BeforeAgent", Prompt, ""),
        ("BeforeTool", Before, GEMINI_TOOLS),
        ("AfterTool", After, GEMINI_TOOLS_AFTER),
        ("AfterAgent", Stop, ""),
        ("SessionEnd", SessionEnd, ""),
    ],
    timeout_units_per_second: 1000,
    tools: &[
        (ToolKind::Shell, "run_shell_command"),
        (ToolKind::Edit, "write_file replace"),
        (ToolKind::Fetch, "web_fetch google_web_search"),
        (
            ToolKind::Read,
            "read_file read_many_files list_directory glob grep_search",
        ),
    ],
    exit_code_follows: Some(["tool_response", "llmContent", "Exit Code: "]),
    reply: ReplyForm::Gemini,
    asks_unattended: Some(("GEMINI_SESSION_ID", &["-p", "--prompt"])),
    after_install: "Start a new Gemini CLI session. It runs hooks only in folders that you have trusted.",
    ..USUAL
};

const CURSOR: Adapter = Adapter {
    name: "cursor",
    title: "Cursor",
    program: "cursor",
    may_omit_cwd: true,
    user_folder: UserFolder::at(".cursor"),
    project_folder: ".cursor",
    file: "hooks.json",
    layout: HookLayout::Untyped,
    events: &[
        ("sessionStart", SessionStart, ""),
        ("beforeSubmitPrompt", Prompt, ""),
        ("beforeShellExecution", Before, ""),
        ("preToolUse", Before, ""),
        ("afterShellExecution", After, ""),
        ("afterFileEdit", After, ""),
        ("postToolUse", After, ""),
        ("postToolUseFailure", AfterFailure, ""),
        ("stop", Stop, ""),
        ("sessionEnd", SessionEnd, ""),
    ],
    default_timeout_seconds: 30,
    signs: &[SenderSign::Field("cursor_version")],
    tools: &[
        (ToolKind::Shell, "Shell"),
        (ToolKind::Edit, "StrReplace"),
        (ToolKind::Patch, "ApplyPatch"),
        (ToolKind::Delete, "Delete"),
    ],
    // It reports one call through two events, and only one of them has an id.
    has_call_ids: false,
    reply: ReplyForm::Cursor,
    can_ask: false,
    after_install: "Restart Cursor for it to take effect.",
    ..USUAL
};

/// With these names for its events, it also gives its tools Claude Code's names.
const COPILOT: Adapter = Adapter {
    name: "copilot",
    title: "Copilot CLI",
    program: "copilot",
    user_folder: UserFolder::at(".copilot").moved_by(&[("COPILOT_HOME", "")]),
    project_folder: ".github",
    file: "hooks/claude-backup.json",
    other_files: &["config.json", "settings.json", "copilot/settings.json"],
    off_switches: &[("/disableAllHooks", true)],
    layout: HookLayout::Flat,
    is_read_by_others: true,
    events: CLAUDE_CODE.events,
    // VS Code reads the same files, and documents the other key.
    timeout_keys: &["timeoutSec", "timeout"],
    default_timeout_seconds: 30,
    signs: &[SenderSign::Variable("COPILOT_PROJECT_DIR")],
    tools: &[
        (ToolKind::Shell, "bash"),
        (ToolKind::PowerShell, "powershell"),
        (ToolKind::Edit, "create edit"),
        (
            ToolKind::Read,
            "view rg read_bash list_bash report_intent ask_user AskUserQuestion TodoWrite",
        ),
    ],
    exit_code_follows: Some(["tool_result", "text_result_for_llm", "with exit code "]),
    reply: ReplyForm::Copilot,
    ..USUAL
};

const QWEN_TOOLS: &str =
    "run_shell_command|monitor|write_file|edit|notebook_edit|exit_worktree|web_fetch|mcp__.*";

const QWEN: Adapter = Adapter {
    name: "qwen",
    title: "Qwen Code",
    program: "qwen",
    user_folder: UserFolder::at(".qwen").moved_by(&[("QWEN_HOME", "")]),
    project_folder: ".qwen",
    off_switches: &[("/disableAllHooks", true)],
    events: &[
        ("SessionStart", SessionStart, ""),
        ("UserPromptSubmit", Prompt, ""),
        ("PreToolUse", Before, QWEN_TOOLS),
        ("PostToolUse", After, QWEN_TOOLS),
        ("PostToolUseFailure", AfterFailure, QWEN_TOOLS),
        ("Stop", Stop, ""),
        ("SessionEnd", SessionEnd, ""),
    ],
    // Newer versions count seconds, but still take 1,000 and over for milliseconds.
    timeout_units_per_second: 1000,
    tools: &[
        (ToolKind::BackgroundShell, "monitor"),
        (ToolKind::Edit, "edit notebook_edit"),
        (ToolKind::LeaveWorktree, "exit_worktree"),
    ],
    after_install: "Start a new Qwen Code session for it to take effect.",
    ..USUAL
};

const OPENCODE: Adapter = Adapter {
    name: "opencode",
    title: "OpenCode",
    program: "opencode",
    user_folder: UserFolder::at(".config/opencode").moved_by(&[("XDG_CONFIG_HOME", "opencode")]),
    project_folder: ".opencode",
    file: "plugins/claude-backup.js",
    layout: HookLayout::Script(include_str!("opencode.js")),
    events: CLAUDE_CODE.events,
    tools: &[
        (ToolKind::Edit, "write edit multiedit"),
        (ToolKind::Patch, "patch"),
        (ToolKind::Fetch, "webfetch websearch"),
        (ToolKind::Read, "read grep list todowrite todoread question"),
    ],
    can_ask: false,
    after_install: "Restart OpenCode for it to take effect.",
    ..USUAL
};

const DROID_TOOLS: &str = "Execute|Create|Edit|MultiEdit|ApplyPatch|FetchUrl|mcp__.*|.*___.*";

const DROID: Adapter = Adapter {
    name: "droid",
    title: "Droid",
    program: "droid",
    user_folder: UserFolder::at(".factory").moved_by(&[("FACTORY_HOME_OVERRIDE", ".factory")]),
    project_folder: ".factory",
    overriding_file: Some("hooks.json"),
    off_switches: &[("/hooksDisabled", true), ("/hooks/hooksDisabled", true)],
    events: &[
        ("SessionStart", SessionStart, ""),
        ("UserPromptSubmit", Prompt, ""),
        ("PreToolUse", Before, DROID_TOOLS),
        ("PostToolUse", After, DROID_TOOLS),
        ("Stop", Stop, ""),
        ("SessionEnd", SessionEnd, ""),
    ],
    signs: &[SenderSign::OwnTool],
    tools: &[
        (ToolKind::Shell, "Execute"),
        (ToolKind::Edit, "Create"),
        (ToolKind::Fetch, "FetchUrl"),
    ],
    after_install: "Restart Droid for it to take effect.",
    ..USUAL
};

const VSCODE_EDITS: &str = "create_file replace_string_in_file multi_replace_string_in_file \
    insert_edit_into_file edit_notebook_file editFiles createFile";
const VSCODE_READS: &str = "list_dir file_search semantic_search get_errors get_changed_files \
    get_terminal_output list_code_usages manage_todo_list";

const VSCODE: Adapter = Adapter {
    name: "vscode",
    title: "VS Code",
    program: "code",
    may_omit_cwd: true,
    user_folder: UserFolder::at(".copilot").shown_by(&[".vscode", ".vscode-server"]),
    project_folder: ".github",
    file: "hooks/claude-backup-vscode.json",
    layout: HookLayout::Flat,
    is_read_by_others: true,
    events: &[
        ("SessionStart", SessionStart, ""),
        ("UserPromptSubmit", Prompt, ""),
        ("PreToolUse", Before, ""),
        ("PostToolUse", After, ""),
        ("Stop", Stop, ""),
    ],
    timeout_keys: &["timeout", "timeoutSec"],
    default_timeout_seconds: 30,
    signs: &[SenderSign::Field("hookEventName"), SenderSign::OwnTool],
    tools: &[
        (ToolKind::Shell, "run_in_terminal runTerminalCommand"),
        (ToolKind::Edit, VSCODE_EDITS),
        (ToolKind::Delete, "deleteFile"),
        (ToolKind::Fetch, "fetch_webpage"),
        (ToolKind::Read, VSCODE_READS),
    ],
    after_install: "Start a new chat in VS Code. Its hooks are a preview, and need the setting chat.useHooks.",
    ..USUAL
};
