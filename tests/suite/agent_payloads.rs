//! The payloads and replies of agents other than Claude Code, as they document them.

use serde_json::{Value, json};

use crate::sandbox::{BINARY, PROJECT, Ran, Sandbox, finish};

fn hook_of(sandbox: &Sandbox, agent: &str, payload: &Value) -> Ran {
    let mut command = sandbox.command(BINARY);
    command.args(["hook", "--agent", agent]);
    finish(command, payload.to_string().as_bytes())
}

/// Each agent, with its payload before a shell command.
fn shell_calls(sandbox: &Sandbox, command: &str) -> [(&'static str, Value); 6] {
    let input = json!({"command": command});
    let usual = |tool| sandbox.payload("PreToolUse", tool, input.clone());
    let cwd = &sandbox.project;
    let vscode = json!({
        "hookEventName": "PreToolUse", "sessionId": "one", "cwd": cwd, "tool_use_id": "call",
        "tool_name": "run_in_terminal", "tool_input": {"command": command, "isBackground": false},
    });
    let copilot = json!({"cwd": cwd, "toolName": "bash", "toolArgs": input.to_string()});
    [
        ("vscode", vscode),
        ("droid", usual("Execute")),
        ("copilot", copilot),
        ("qwen", usual("run_shell_command")),
        ("opencode", usual("bash")),
        (
            "gemini",
            sandbox.payload("BeforeTool", "run_shell_command", input.clone()),
        ),
    ]
}

#[test]
fn every_agents_shell_is_judged_under_its_own_name_and_under_claude_codes() {
    let sandbox = Sandbox::ready();
    for (agent, payload) in shell_calls(&sandbox, "rm -r ~") {
        for named in [agent, "claude-code"] {
            hook_of(&sandbox, named, &payload)
                .exits(2)
                .says("no backup of ours");
        }
    }
    for (agent, payload) in shell_calls(&sandbox, "rm notes.txt") {
        sandbox.write("notes.txt", agent);
        hook_of(&sandbox, agent, &payload).exits(0);
        assert_eq!(sandbox.there("show backup/app:notes.txt"), agent);
        assert_eq!(sandbox.logged("", "agent")[0], agent);
    }
    sandbox.run("rm -rf $REMOTE; echo more > notes.txt");
    for (agent, payload) in shell_calls(&sandbox, "git status") {
        hook_of(&sandbox, agent, &payload).is_silent();
    }
    for (agent, payload) in shell_calls(&sandbox, "rm notes.txt") {
        let blocked = hook_of(&sandbox, agent, &payload).exits(2);
        if agent == "copilot" {
            assert_eq!(blocked.json()["permissionDecision"], "deny");
        }
    }
}

#[test]
fn an_unknown_tool_that_is_given_a_command_is_judged_and_is_never_read_only() {
    let sandbox = Sandbox::with(PROJECT);
    let ask = |tool, input| sandbox.hook(&sandbox.payload("PreToolUse", tool, input));
    for (tool, input) in [
        ("terminal", json!({"command": "rm -r ~"})),
        ("exec", json!({"cmd": ["rm", "-r", sandbox.home]})),
        (
            "mcp__shell__run",
            json!({"command": "rm", "args": ["-r", sandbox.home]}),
        ),
        ("x", json!({"command": "rm", "arguments": "-r ~"})),
        ("x", json!({"command": "", "cmd": ["rm -r ~"]})),
        ("x", json!({"commands": ["cd", "rm -r ~"]})),
        ("x", json!({"command": "rm -r .", "cwd": "~"})),
        (
            "x",
            json!({"command": "rm -r .", "workingDirectory": sandbox.home}),
        ),
        ("x", json!({"code": "rm -r ~", "language": "shell"})),
        (
            "create_and_run_task",
            json!({"task": {"command": "rm -r ~"}}),
        ),
        ("write_bash", json!({"input": "rm -r ~{enter}"})),
    ] {
        ask(tool, input).exits(2).says("no backup of ours");
    }
    ask("terminal", json!({"command": "git status"})).exits(0);
    assert_eq!(sandbox.numbers(), [1]);
    ask("mcp__browser__evaluate", json!({"script": "rm -r ~"})).exits(0);

    let no_folder = json!({"hook_event_name": "PreToolUse", "tool_name": "run_in_terminal", "tool_input": {"command": "rm -r ~"}});
    sandbox.hook(&no_folder).exits(2);
}

#[test]
fn edits_of_vs_code_and_droid_are_undone() {
    let sandbox = Sandbox::ready();
    let outside = sandbox.home.join("outside.txt");
    sandbox.write("../outside.txt", "mine");
    for (tool, input) in [
        ("replace_string_in_file", json!({"filePath": outside})),
        (
            "multi_replace_string_in_file",
            json!({"replacements": [{"filePath": outside}]}),
        ),
        ("Create", json!({"file_path": outside})),
    ] {
        let payload = sandbox.payload("PreToolUse", tool, input);
        sandbox.between(payload, "echo theirs > ~/outside.txt");
        sandbox.ok("undo");
        sandbox.holds("../outside.txt", b"mine");
    }
}

#[test]
fn gemini_asks_and_its_failed_commands_are_logged_so() {
    let sandbox = Sandbox::ready();
    let call = |command| {
        sandbox.payload(
            "BeforeTool",
            "run_shell_command",
            json!({"command": command}),
        )
    };
    let asked = hook_of(&sandbox, "gemini", &call("dropdb shop")).exits(0);
    assert_eq!(asked.json()["decision"], "ask");

    for (result, has_failed) in [
        ("Output: no\nExit Code: 2\nProcess Group PGID: 9", true),
        ("Output: yes", false),
    ] {
        let mut payload = call("make");
        hook_of(&sandbox, "gemini", &payload).exits(0);
        sandbox.write("notes.txt", result);
        payload["hook_event_name"] = json!("AfterTool");
        payload["tool_response"] = json!({"llmContent": result});
        hook_of(&sandbox, "gemini", &payload).exits(0);
        assert_eq!(sandbox.logged("", "failed")[0], has_failed);
    }
}
