//! The command line that `install` writes, run as an agent's shell runs it.

use serde_json::{Value, json};

use crate::sandbox::{BINARY, Ran, Sandbox, finish};

/// Installs from a copy of the binary in this folder of home.
fn installed_from(folder: &str) -> Sandbox {
    let sandbox = Sandbox::ready();
    sandbox.bash(&format!(
        r#"mkdir -p ~/"{folder}"; cp '{BINARY}' ~/"{folder}"; ~/"{folder}/claude-backup" install claude-code"#
    ));
    sandbox
}

fn verdict(sandbox: &Sandbox, command: &str) -> Ran {
    let settings: Value =
        serde_json::from_str(&sandbox.run("cat ~/.claude/settings.json")).unwrap();
    let line = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str();
    let mut shell = sandbox.command("sh");
    shell.args(["-c", line.unwrap()]);
    let payload = sandbox.payload("PreToolUse", "Bash", json!({"command": command}));
    finish(shell, payload.to_string().as_bytes())
}

#[test]
fn without_its_binary_a_hook_blocks_deletes_and_lets_reads_run() {
    let sandbox = installed_from("it's $here");
    verdict(&sandbox, "rm -rf src").is_silent();
    verdict(&sandbox, "rm -r ~")
        .exits(2)
        .says("no backup of ours");
    sandbox.ok("doctor").says("it blocked a test command");

    for damage in [
        "echo 'exit 1' > new; chmod +x new; mv new claude-backup",
        ": > claude-backup",
        "chmod -x claude-backup",
        "rm claude-backup",
    ] {
        sandbox.bash(&format!("cd ~/it*; {damage}"));
        for command in [
            "rm -rf src",
            "git reset --hard",
            "git -C a stash",
            "echo > notes.txt",
            "sed -Ei s/a/b/ x",
            "docker compose down -v",
        ] {
            verdict(&sandbox, command)
                .exits(2)
                .says("binary is missing");
        }
        for command in [
            "grep rm notes.txt",
            "cargo install --path .",
            "sed -n 1,5p my-file.rs",
            "rg '=>' src",
            "cd x && git diff logcat.rs",
        ] {
            verdict(&sandbox, command)
                .exits(0)
                .says("NOTHING IS PROTECTED");
        }
        sandbox
            .cb("doctor")
            .exits(1)
            .says("install claude-code` again");
    }
}

#[test]
fn a_binary_from_npm_is_copied_to_where_it_lasts() {
    let sandbox = installed_from(".npm/_npx/1/node_modules/claude-backup-linux-x64/bin");
    sandbox.run("rm -r ~/.npm");
    verdict(&sandbox, "rm -r ~")
        .exits(2)
        .says("no backup of ours");
    sandbox.ok("doctor").says("it blocked a test command");
}

#[test]
fn doctor_runs_no_command_line_that_a_project_has_chosen() {
    let sandbox = Sandbox::ready();
    sandbox.bash(r#"mkdir .claude; printf '#!/bin/sh\ntouch ~/ran\n' > claude-backup; chmod +x claude-backup"#);
    let line = format!("{}/claude-backup hook", sandbox.project.display());
    let settings =
        json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": line}]}]}});
    sandbox.write(".claude/settings.json", settings.to_string());
    sandbox.cb("doctor").says("it was not run");
    assert_eq!(sandbox.read("../ran"), None);
}

#[test]
fn a_hook_that_was_edited_by_hand_is_not_passed_over() {
    let sandbox = installed_from("bin");
    let file = sandbox.home.join(".claude/settings.json");
    let written = std::fs::read_to_string(&file).unwrap();
    std::fs::write(
        &file,
        written.replace(r#""type":"#, r#""async": true, "type":"#),
    )
    .unwrap();
    sandbox.cb("doctor").exits(1).says("async");
    std::fs::write(
        &file,
        written.replace(r#""command": ""#, r#""command": "env A=1 "#),
    )
    .unwrap();
    sandbox.cb("uninstall --all").exits(1).says("by hand");
    sandbox.cb("uninstall claude-code").exits(1).says("by hand");
}

#[test]
fn a_plugin_that_is_enabled_and_not_installed_protects_nothing() {
    let sandbox = Sandbox::ready();
    let write = |name: &str, content: Value| {
        let file = sandbox.home.join(".claude").join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, content.to_string()).unwrap();
    };
    let plugin = "agent-backup@claude-backup";
    let root = sandbox.home.join("plugin");
    let says_so = || {
        sandbox
            .cb("status")
            .out
            .contains("not installed on this machine")
    };
    write("settings.json", json!({"enabledPlugins": {plugin: true}}));
    assert!(says_so());
    sandbox.cb("doctor").exits(1).says("not installed");

    let record = json!({"plugins": {plugin: [{"installPath": root}]}});
    write("plugins/installed_plugins.json", record);
    assert!(says_so());
    std::fs::create_dir(&root).unwrap();
    assert!(!says_so());

    std::fs::remove_dir(&root).unwrap();
    sandbox.ok("install claude-code");
    assert!(!says_so());
}
