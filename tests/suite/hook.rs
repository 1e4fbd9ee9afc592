use serde_json::{Value, json};

use crate::sandbox::{PROJECT, SOURCE, Sandbox, shown, tree};

fn payloads(sandbox: &Sandbox) -> Vec<(String, String)> {
    let folders = ["claude-code", "codex"]
        .map(|agent| std::fs::read_dir(format!("{SOURCE}/tests/data/payloads/{agent}")).unwrap());
    let read = |file: std::path::PathBuf| {
        let payload = std::fs::read_to_string(&file)
            .unwrap()
            .replace("/home/dev/project", &shown(&sandbox.project));
        (
            file.display().to_string(),
            payload.replace("/home/dev", &shown(&sandbox.home)),
        )
    };
    folders
        .into_iter()
        .flatten()
        .map(|entry| read(entry.unwrap().path()))
        .collect()
}

#[test]
fn unconfigured_hooks_do_nothing() {
    let sandbox = Sandbox::empty();
    sandbox.run(PROJECT);
    for config in [None, Some(r#"{"remote_url": ""}"#)] {
        config.inspect(|config| std::fs::write(sandbox.config(), config).unwrap());
        let before = tree(&sandbox.root, &[]);
        payloads(&sandbox)
            .iter()
            .for_each(|(_, payload)| sandbox.send(payload.as_bytes()).is_silent());
        sandbox.send(b"not json").is_silent();
        assert_eq!(tree(&sandbox.root, &[]), before);
    }
}

#[test]
fn every_captured_payload_is_understood() {
    let sandbox = Sandbox::with(&format!("{PROJECT} mkdir -p sub .claude/worktrees/feat"));
    for (name, payload) in payloads(&sandbox) {
        let ran = sandbox.send(payload.as_bytes()).exits(0);
        assert!(
            ran.out.is_empty() || name.contains("project-deleted"),
            "{name}: {ran:?}"
        );
    }
}

#[test]
fn a_read_only_command_touches_nothing() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.verdict("grep -rn rm src/").is_silent();
    assert!(!sandbox.data.exists());
}

#[test]
fn a_destructive_command_waits_for_the_push_and_names_no_secret() {
    let sandbox = Sandbox::with(PROJECT);
    let before = tree(&sandbox.project, &["config"]);
    sandbox.verdict("TOKEN=hunter2 rm -rf src .env").is_silent();
    assert_eq!(sandbox.there("show backup/app:src/app.py"), "app\nedited");
    let message = sandbox.there("log -1 --format=%B backup/app");
    assert!(
        message.starts_with("before rm src\n\n[skip ci]\n")
            && message.contains("\nSnapshot-Id: ")
            && message.contains("\nProject-Id: "),
        "{message}"
    );
    assert!(
        !sandbox.is_on_remote("hunter2") && sandbox.there("branch").contains("backup-state/app/")
    );
    assert_eq!(tree(&sandbox.project, &["config"]), before);
    assert_eq!(
        sandbox.run("git config remote.claude-backup.fetch"),
        "+refs/heads/backup/app:refs/remotes/claude-backup/backup/app"
    );
}

#[test]
fn a_missing_remote_blocks_unless_the_state_is_confirmed_or_the_user_says_otherwise() {
    let sandbox = Sandbox::ready();
    sandbox.run(r#"mv "$REMOTE" "$ROOT/away""#);
    sandbox.verdict("rm -rf src").is_silent();
    sandbox.run("echo more >> notes.txt");
    sandbox
        .verdict("rm -rf src")
        .exits(2)
        .says("claude-backup pause")
        .says("Do not work around");
    sandbox.verdict("make").exits(0);
    sandbox.event("Stop").exits(0);
    sandbox.ok("pause");
    sandbox.verdict("rm -rf src").exits(0).says("systemMessage");
    sandbox.ok("resume");
    sandbox.verdict("rm -rf src").exits(2);
    sandbox.configure(json!({"block_on_push_failure": false}));
    sandbox.verdict("rm -rf src").exits(0);
    assert_eq!(sandbox.ok("show notes.txt").out, "notes\nmore\n");
}

/// Makes pushes wait until the returned file is removed. After 30 seconds the remote removes it
/// itself, so that a test which waits for the push fails and does not hang.
fn hold_pushes(sandbox: &Sandbox) -> std::path::PathBuf {
    sandbox.set_remote_hook(
        "for _ in $(seq 300); do [ -e hold ] || exit 0; sleep 0.1; done; rm -f hold",
    );
    sandbox.run("touch $REMOTE/hold");
    sandbox.remote.join("hold")
}

#[test]
fn a_stalled_push_blocks_at_the_deadline_and_finishes_behind() {
    let sandbox = Sandbox::ready();
    sandbox.configure(json!({"deadline_seconds": 2}));
    let hold = hold_pushes(&sandbox);
    sandbox.run("echo late > notes.txt");
    sandbox.verdict("rm notes.txt").exits(2).says("deadline");
    std::fs::remove_file(hold).unwrap();
    sandbox.until(|| sandbox.there("show backup/app:notes.txt") == "late");
    sandbox.configure(json!({}));
    sandbox.verdict("rm notes.txt").exits(0);
}

#[test]
fn a_throttled_push_is_put_off_and_not_dropped() {
    let sandbox = Sandbox::ready();
    sandbox.act("echo one > new.txt");
    assert_eq!(sandbox.json("status")["unpushed"], 1);
    sandbox.configure(json!({"throttle_minutes": 0.02}));
    sandbox.until(|| sandbox.json("status")["unpushed"] == 0);
    assert_eq!(sandbox.there("show backup/app:new.txt"), "one");
}

#[test]
fn the_end_of_a_session_is_saved_and_pushed_by_the_worker() {
    let sandbox = Sandbox::ready();
    sandbox.run("echo last > notes.txt");
    sandbox.event("SessionEnd").is_silent();
    sandbox.until(|| sandbox.there("show backup/app:notes.txt") == "last");
}

/// A wrapper may wait for the end of any pipe that it gave the hook, not only the standard three.
#[cfg(unix)]
#[test]
fn the_worker_holds_no_pipe_of_the_hooks_caller() {
    let sandbox = Sandbox::ready();
    let hold = hold_pushes(&sandbox);
    let payload = sandbox.payload("SessionEnd", "", json!({}));
    std::fs::write(sandbox.root.join("payload"), payload.to_string()).unwrap();

    sandbox.bash(r#"echo last > notes.txt; cb hook < "$ROOT/payload" 7>&1 | cat"#);

    assert!(hold.exists(), "the pipe stayed open until the push ended");
    std::fs::remove_file(hold).unwrap();
    sandbox.until(|| sandbox.there("show backup/app:notes.txt") == "last");
}

#[test]
fn a_failed_background_push_is_reported_once() {
    let sandbox = Sandbox::ready();
    sandbox.run(r#"mv "$REMOTE" "$ROOT/away""#);
    sandbox.event("SessionStart").is_silent();
    sandbox.until(|| !sandbox.json("status")["failure"].is_null());
    sandbox.verdict("make").exits(0).says("last good push");
    sandbox.verdict("make").is_silent();
    sandbox.ok("status").says("worker.log");
}

#[test]
fn a_broken_config_is_located_and_blocks_only_destructive_commands() {
    let sandbox = Sandbox::ready();
    std::fs::write(sandbox.config(), "{\n  \"remote_url\": oops\n}").unwrap();
    sandbox
        .verdict("rm -rf src")
        .exits(2)
        .says("line 2, column 17");
    sandbox.verdict("make").exits(0).says("line 2");
    sandbox.event("Stop").exits(0);
    sandbox.run("rm -r src; cb recover src; cb pause");
    sandbox.verdict("rm -rf src").exits(0);
}

#[test]
fn settings_read_the_same_however_they_were_saved() {
    let sandbox = Sandbox::with(PROJECT);
    let text = format!(
        "\u{feff}{{\r\n\"remote_url\": {},\r\n\"throtle_minutes\": 1}}\r\n",
        json!(sandbox.remote)
    );
    for bytes in [
        text.clone().into_bytes(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        std::fs::write(sandbox.config(), bytes).unwrap();
        sandbox.ok("push").says("Did you mean \"throttle_minutes\"");
    }
}

#[test]
fn hooks_after_a_deleted_project_never_fall_back_to_the_home_folder() {
    let sandbox = Sandbox::ready();
    sandbox.run(r#"cd; git init -q; echo private > .bashrc; rm -rf app"#);
    for cwd in [
        sandbox.project.clone(),
        sandbox.home.clone(),
        sandbox.home.join(".claude-empty-x/shell"),
    ] {
        let mut payload = sandbox.payload("PreToolUse", "Bash", json!({"command": "rm -rf src"}));
        payload["cwd"] = json!(cwd);
        sandbox.hook(&payload).exits(0);
    }
    assert_eq!(
        (
            sandbox.json("projects").as_array().unwrap().len(),
            sandbox.numbers()
        ),
        (1, vec![1])
    );
}

#[test]
fn a_plain_folder_stays_local_until_it_is_pushed_by_hand() {
    let sandbox = Sandbox::with("echo x > x");
    sandbox.verdict("rm x").is_silent();
    assert_eq!(
        (sandbox.there("branch"), sandbox.numbers()),
        (String::new(), vec![1])
    );
    sandbox.run("cb push; echo y > x");
    sandbox.verdict("rm x").is_silent();
    assert_eq!(sandbox.there("show backup/app:x"), "y");
}

#[test]
fn skipped_projects_and_clones_of_the_backups_are_left_alone() {
    let mut sandbox = Sandbox::ready();
    sandbox.run(r#"git clone -q "$REMOTE" ../look; mkdir ../work ../workshop; touch ../work/f ../workshop/f"#);
    sandbox.configure(json!({"skip_paths": ["~/work"]}));
    sandbox.project = sandbox.home.join("look");
    sandbox
        .verdict("rm README.md")
        .exits(0)
        .says("clone of the backup");
    for folder in ["work", "workshop"] {
        sandbox.project = sandbox.home.join(folder);
        sandbox.verdict("rm f").is_silent();
    }
    let projects = sandbox.json("projects").to_string();
    assert!(
        projects.contains("/workshop\"")
            && !projects.contains("/work\"")
            && !sandbox.there("branch").contains("look")
    );
}

#[test]
fn two_installations_record_an_action_once() {
    let sandbox = Sandbox::ready();
    let mut payload = sandbox.payload("PreToolUse", "Bash", json!({"command": "rm notes.txt"}));
    for event in ["PreToolUse", "PostToolUse"] {
        payload["hook_event_name"] = json!(event);
        std::thread::scope(|scope| {
            (0..2).for_each(|_| _ = scope.spawn(|| sandbox.hook(&payload).is_silent()))
        });
        sandbox.run("rm -f notes.txt");
    }
    assert_eq!(
        (
            sandbox.json("log").as_array().unwrap().len(),
            sandbox.numbers()
        ),
        (1, vec![2, 1])
    );
}

#[test]
fn each_agent_is_blocked_in_its_own_terms() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.configure(json!({"remote_url": sandbox.root.join("missing")}));
    let cwd = &sandbox.project;
    let payloads: [Value; 4] = [
        json!({"hook_event_name": "PreToolUse", "turn_id": "1", "cwd": cwd, "tool_name": "apply_patch", "tool_input": {"command": "*** Delete File: README.md"}}),
        json!({"hook_event_name": "BeforeTool", "cwd": cwd, "tool_name": "run_shell_command", "tool_input": {"command": "rm app.py", "dir_path": "src"}}),
        json!({"hook_event_name": "beforeShellExecution", "conversation_id": "c", "workspace_roots": [cwd], "cwd": "", "command": "rm -rf src"}),
        json!({"hook_event_name": "preToolUse", "workspace_roots": [cwd], "tool_name": "Delete", "tool_input": {"file_path": cwd.join("README.md")}}),
    ];
    for (at, payload) in payloads.iter().enumerate() {
        let ran = sandbox.hook(payload).exits(2);
        assert!(ran.err.starts_with("claude-backup blocked"));
        assert!(if at < 2 {
            ran.out.is_empty()
        } else {
            ran.json()["permission"] == "deny"
        });
    }
}

#[cfg(unix)]
#[test]
fn unreadable_or_huge_input_gets_an_answer() {
    let sandbox = Sandbox::ready();
    for payload in [
        "",
        "{\"hook_event_name\": \"PreTo",
        "[]",
        "{}",
        &"[".repeat(100_000),
    ] {
        sandbox
            .send(payload.as_bytes())
            .exits(0)
            .says("systemMessage");
    }
    sandbox
        .try_bash("echo '{}' | claude-backup hook --nonsense")
        .exits(0)
        .says("systemMessage");
    let with_command = |command: &str| {
        sandbox
            .payload(
                "PreToolUse",
                "Bash",
                json!({"command": command, "extra": "HERE"}),
            )
            .to_string()
    };
    let deep =
        with_command("make").replace("\"HERE\"", &("[".repeat(100_000) + &"]".repeat(100_000)));
    let cap = if cfg!(target_os = "linux") {
        "ulimit -v 2097152;"
    } else {
        ""
    };
    let nested = format!("{}ls{}", "$(".repeat(100_000), ")".repeat(100_000));
    for (at, payload) in [
        deep,
        with_command(&nested),
        with_command("HUGE").replace("HUGE", &"ls a;".repeat(20 << 20)),
    ]
    .iter()
    .enumerate()
    {
        std::fs::write(sandbox.root.join("payload"), payload).unwrap();
        sandbox.bash(&format!(
            "echo {at} > notes.txt; {cap} claude-backup hook < \"$ROOT/payload\""
        ));
        assert_eq!(
            sandbox.ok("show notes.txt").out,
            format!("{at}\n"),
            "it was taken for read-only"
        );
    }
}
