use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::sandbox::{BINARY, PROJECT, SOURCE, Sandbox, shown, tree};

const FILES: [(&str, &str); 4] = [
    ("claude-code", ".claude/settings.json"),
    ("codex", ".codex/hooks.json"),
    ("gemini", ".gemini/settings.json"),
    ("cursor", ".cursor/hooks.json"),
];

fn source(path: &str) -> String {
    std::fs::read_to_string(format!("{SOURCE}/{path}")).unwrap()
}

#[test]
fn init_keeps_other_settings_and_a_bad_remote_changes_nothing() {
    let sandbox = Sandbox::empty();
    sandbox.run(&format!(
        r#"{PROJECT} echo '{{"throttle_minutes": 1}}' > ~/.claude/backup-config.json"#
    ));
    sandbox
        .cb("init --remote /no/such.git")
        .exits(1)
        .says("git init --bare");
    sandbox
        .ok("init")
        .says("same disk")
        .says(".env")
        .says("history");
    sandbox.try_run(r#"cb init --remote "$REMOTE""#).exits(0);
    assert_eq!(
        serde_json::from_str::<Value>(&sandbox.run("cat ~/.claude/backup-config.json")).unwrap(),
        json!({"throttle_minutes": 1, "remote_url": sandbox.remote})
    );
    assert_eq!(sandbox.there("show backup/app:notes.txt"), "notes");
}

#[test]
fn save_works_with_no_settings() {
    let sandbox = Sandbox::empty();
    sandbox.run("echo x > x");
    let saved = sandbox.json("save");
    assert_eq!(saved["seq"], 1);
    assert_eq!(saved["created"], true);
    assert_eq!(saved["files"], 1);
    assert_eq!(saved["pushed"], false);
}

#[cfg(unix)]
#[test]
fn uninstall_takes_out_exactly_what_install_added() {
    let sandbox = Sandbox::with(PROJECT);
    let theirs = "{\n    \"z\": 1,\n    \"hooks\": {\n        \"Stop\": [],\n        \"SessionStart\": [\n            {\n                \"command\": \"echo claude-backup hook\"\n            }\n        ]\n    },\n    \"a\": 2\n}\n";
    for (agent, file) in FILES {
        sandbox.run(&format!("cb install {agent} --project; grep -q 'hook --agent {agent}' {file}; cb uninstall {agent} --project; test ! -e {file}"));
        std::fs::write(sandbox.home.join("dotfile"), theirs).unwrap();
        sandbox.run(&format!("cd; mkdir -p {file}; rmdir {file}; ln -s ../dotfile {file}; cb install {agent} --print; cb install {agent}; test -L {file}; cp dotfile once; cb install {agent}; cmp dotfile once"));
        let installed = sandbox.read("../dotfile").unwrap();
        assert!(installed.starts_with("{\n    \"z\": 1,"));
        assert!(installed.contains(BINARY));
        sandbox.ok(&format!("uninstall {agent}"));
        assert_eq!(sandbox.read("../dotfile").unwrap(), theirs);
        for broken in ["{ note }", "{\"hooks\": 3}", "[]"] {
            std::fs::write(sandbox.home.join("dotfile"), broken).unwrap();
            sandbox.cb(&format!("install {agent}")).exits(1).says(file);
            assert_eq!(sandbox.read("../dotfile").unwrap(), broken);
        }
    }
    assert_eq!(
        sandbox.ok("install gemini --print").json()["hooks"]["BeforeTool"][0]["hooks"][0]["timeout"],
        60_000
    );
}

#[test]
fn doctor_names_each_broken_link_and_leaves_nothing_behind() {
    let sandbox = Sandbox::ready();
    sandbox.cb("doctor").exits(1).says("claude-backup install");
    sandbox.ok("install claude-code");
    let state = || {
        (
            sandbox.there("for-each-ref"),
            tree(&sandbox.project, &[]),
            tree(&sandbox.root.join("tmp"), &[]),
            sandbox.json("projects"),
        )
    };
    let before = state();
    sandbox.ok("doctor").says("and none of it a lost machine");
    assert_eq!(state(), before);
    for (damage, repair, remedy) in [
        ("cb pause", "cb resume", "resume"),
        (
            r#"mkdir .claude; echo '{"disableAllHooks": true}' > .claude/settings.json"#,
            "rm -r .claude",
            "disabled",
        ),
        (
            r#"mv "$REMOTE" ../away"#,
            r#"mv ../away "$REMOTE""#,
            "no repository",
        ),
        (
            "mv ~/.claude/backup-config.json ~",
            "mv ~/backup-config.json ~/.claude",
            "claude-backup init",
        ),
    ] {
        sandbox.run(damage);
        sandbox.cb("doctor").exits(1).says(remedy);
        sandbox.run(repair);
    }
}

#[test]
fn the_shipped_files_match_the_binary() {
    let sandbox = Sandbox::empty();
    assert_eq!(
        sandbox.ok("completions markdown").out,
        source("docs/commands.md"),
        "run: claude-backup completions markdown > docs/commands.md"
    );
    let parse = |text: String| serde_json::from_str::<Value>(&text).unwrap();
    let printed = sandbox.ok("install claude-code --print").out.replace(
        &shown(dunce::canonicalize(BINARY).unwrap()),
        "claude-backup",
    );
    assert_eq!(
        parse(source("settings-snippet.json")),
        parse(printed.clone())
    );
    let as_plugin = printed
        .replace(
            "claude-backup hook --agent claude-code",
            r#"sh \"${CLAUDE_PLUGIN_ROOT}/hooks/run.sh\""#,
        )
        .replace(": 60", ": 300");
    assert_eq!(parse(source("hooks/hooks.json")), parse(as_plugin));
    assert_eq!(
        parse(source(".claude-plugin/plugin.json"))["version"],
        env!("CARGO_PKG_VERSION")
    );
    #[cfg(unix)]
    sandbox.bash("cb completions bash | bash -n");
    sandbox.run(
        "for kind in bash zsh fish powershell man; do cb completions $kind | grep -q recover; done",
    );
}

#[cfg(unix)]
#[test]
fn the_launcher_builds_a_missing_binary_refreshes_it_and_prefers_a_bundled_one() {
    let sandbox = Sandbox::with_bash(
        r#"mkdir -p ~/plugin ~/tools; cp -R "$SOURCE/hooks" "$SOURCE/.claude-plugin" "$SOURCE/Cargo.toml" ~/plugin
        for tool in sh cat tr sed grep find mkdir rm rmdir cp; do ln -s "$(command -v $tool)" ~/tools; done
        printf '#!/bin/sh\necho built "$@"\n' > ~/built; printf '#!/bin/sh\necho >> ~/builds; mkdir -p bin; cp ~/built bin/claude-backup\n' > ~/cargo; chmod +x ~/built ~/cargo"#,
    );
    let launch = || {
        sandbox
            .bash("PATH=~/tools CLAUDE_PLUGIN_ROOT=~/plugin CLAUDE_PLUGIN_DATA=~/kept sh ~/plugin/hooks/run.sh")
    };
    assert!(launch().contains("NOTHING IS PROTECTED"));
    sandbox.bash("mv ~/cargo ~/tools");
    sandbox.until(|| launch() == "built hook");
    sandbox.bash(r#"echo '{"version": "9.9.9"}' > ~/plugin/.claude-plugin/plugin.json"#);
    sandbox.until(|| {
        launch() == "built hook" && sandbox.read("../kept/version").as_deref() == Some("9.9.9\n")
    });
    sandbox.bash("mkdir ~/plugin/bin; sed s/built/bundled/ ~/built > ~/plugin/bin/claude-backup; chmod +x ~/plugin/bin/*");
    assert_eq!(launch(), "bundled hook");
    sandbox.bash("rm -r ~/plugin/bin ~/kept ~/.claude/backup-config.json");
    assert_eq!(launch(), "");
}

/// The server, and a way to call its tools that gives whether they succeeded and what they said.
fn serve(
    sandbox: &Sandbox,
) -> (
    std::process::Child,
    impl FnMut(&str, Value) -> (bool, String),
) {
    let mut server = sandbox
        .command(BINARY)
        .arg("mcp")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = server.stdin.take().unwrap();
    let mut output = BufReader::new(server.stdout.take().unwrap()).lines();
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}});
    writeln!(
        input,
        "{}",
        json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello})
    )
    .unwrap();
    output.next().unwrap().unwrap();
    writeln!(
        input,
        "{}",
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"})
    )
    .unwrap();
    let call = move |name: &str, arguments: Value| {
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}})).unwrap();
        let reply: Value = serde_json::from_str(&output.next().unwrap().unwrap()).unwrap();
        assert!(!reply.to_string().contains("s3cr3t"), "{reply}");
        (
            reply["result"]["isError"] != true,
            reply["result"]["content"][0]["text"]
                .as_str()
                .unwrap()
                .to_string(),
        )
    };
    (server, call)
}

#[test]
fn an_agent_can_recover_through_mcp_but_never_sees_a_private_file() {
    let sandbox = Sandbox::ready();
    let (mut server, mut call) = serve(&sandbox);
    assert!(call("checkpoint", json!({"name": "good"})).0);
    sandbox.act("rm -r src .env");
    assert!(!call("read_file", json!({"path": ".env"})).0);
    assert!(!call("restore", json!({"ref": "good", "dryrun": true})).0);
    assert!(!call("undo", json!({"force": true})).0);
    let (_, diff) = call("diff", json!({"from": "good", "paths": ["."]}));
    assert!(diff.contains("-edited"));
    let (_, log) = call("log", json!({"action": 1}));
    assert!(log.contains("-edited"));
    assert_eq!(call("find", json!({"content": "KEY="})).1, "[]");
    assert!(call("recover", json!({"paths": ["src", ".env"]})).0);
    assert!(sandbox.read(".env").is_some());

    sandbox.prompt("change the key");
    sandbox.act("echo KEY=s3cr3t-agent > .env; rm README.md");
    sandbox.write(".env", "KEY=s3cr3t-user\n");
    assert!(
        call("log", json!({"turns": true}))
            .1
            .contains("change the key")
    );
    let (is_done, refusal) = call("undo", json!({"turn": "last"}));
    assert!(!is_done && refusal.contains(".env"), "{refusal}");
    assert!(call("undo", json!({"turn": 2, "skip_conflicts": true})).0);
    assert!(sandbox.read("README.md").is_some());
    assert!(call("redo", json!({})).0);
    assert!(sandbox.read("README.md").is_none());
    drop(call);
    assert!(server.wait().unwrap().success());
}

#[cfg(unix)]
#[test]
fn unreadable_settings_are_an_error_and_never_the_defaults() {
    for shut in ["~/.claude/backup-config.json", "~/.claude"] {
        let sandbox = Sandbox::with(PROJECT);
        let ran = sandbox.with_modes(&format!("chmod 000 {shut}; cb save"));
        ran.exits(1)
            .says("could not read")
            .says("backup-config.json");
    }
}

#[cfg(unix)]
#[test]
fn doctor_does_not_vouch_for_hooks_that_an_unreadable_file_may_turn_off() {
    let sandbox = Sandbox::ready();
    let ran = sandbox.with_modes(
        r#"cb install claude-code; cb doctor > /dev/null
        mkdir .claude; echo '{"disableAllHooks": true}' > .claude/settings.local.json
        chmod 000 .claude/settings.local.json; cb doctor"#,
    );
    let ran = ran.exits(1).says("could not read");
    ran.says(".claude/settings.local.json");
}

#[cfg(unix)]
#[test]
fn install_and_uninstall_change_nothing_if_they_cannot_read() {
    for (shut, command) in [
        ("~/.claude/settings.json", "install"),
        ("~/.claude/settings.json", "uninstall"),
        ("~/data/installed/*", "uninstall"),
    ] {
        let sandbox = Sandbox::with(PROJECT);
        let script = format!(
            "cb install claude-code; cp ~/.claude/settings.json ~/before
            chmod 200 {shut}; cb {command} claude-code"
        );
        sandbox.with_modes(&script).exits(1).says("could not read");
        sandbox.run(&format!(
            "chmod 600 {shut}; cmp ~/before ~/.claude/settings.json"
        ));
    }
}

#[cfg(unix)]
#[test]
fn resume_fails_if_a_pause_may_be_out_of_its_reach() {
    let sandbox = Sandbox::with(PROJECT);
    let ran = sandbox.with_modes("cb pause; chmod 000 ~/data; cb resume");
    ran.exits(1).says("could not read").says("data/paused");
    sandbox.with_modes("cb pause").exits(0);
}

#[test]
fn a_switch_in_the_place_of_a_choice_is_not_blamed_on_the_quotes() {
    let sandbox = Sandbox::ready();
    for key in ["watcher", "secrets", "history", "uncovered", "out_of_reach"] {
        sandbox.configure(json!({key: false}));
        sandbox.cb("status").exits(1).says("takes a word in quotes");
    }
    std::fs::write(sandbox.config(), r#"{"watcher": “off”}"#).unwrap();
    sandbox.cb("status").exits(1).says("straight double quotes");
}
