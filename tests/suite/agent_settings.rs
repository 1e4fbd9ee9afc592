//! `install` and `uninstall` on settings files as people keep them.

use serde_json::{Value, json};

use crate::sandbox::{PROJECT, Sandbox, tree};

/// Each agent with the file for its hooks, from the home folder.
pub const AGENT_FILES: [(&str, &str); 9] = [
    ("claude-code", ".claude/settings.json"),
    ("codex", ".codex/hooks.json"),
    ("gemini", ".gemini/settings.json"),
    ("cursor", ".cursor/hooks.json"),
    ("copilot", ".copilot/hooks/claude-backup.json"),
    ("qwen", ".qwen/settings.json"),
    ("opencode", ".config/opencode/plugins/claude-backup.js"),
    ("droid", ".factory/settings.json"),
    ("vscode", ".copilot/hooks/claude-backup-vscode.json"),
];

const KEPT_BY_HAND: [&str; 6] = [
    "// mine\n{\n\t\"size\": 1.50e2, /* why */\n\t\"list\": [1,2,\n 3,],\n\t\"text\": \"\\u00e9 // é\",\n}\n",
    "{\"hooks\":{\"Stop\":[{\"hooks\":[{\"command\":\"true\"}]}]},\"big\":123456789012345678901234567890}",
    "{\r\n  \"hooks\": {\r\n    // none yet\r\n  }\r\n}\r\n",
    "{ }",
    "// only a comment",
    "",
];

fn encodings(text: &str) -> [Vec<u8>; 4] {
    let marked = format!("\u{feff}{text}");
    let little = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    [text.into(), marked.into(), little, big]
}

#[test]
fn install_then_uninstall_gives_the_same_bytes() {
    let sandbox = Sandbox::with("mkdir ~/.gemini");
    let file = "../.gemini/settings.json";
    for content in KEPT_BY_HAND.into_iter().flat_map(encodings) {
        sandbox.write(file, &content);
        assert_eq!(sandbox.json("install gemini")["changed"], true);
        assert_eq!(sandbox.json("install gemini")["changed"], false);
        sandbox.ok("uninstall gemini");
        sandbox.holds(file, &content);
    }
}

#[test]
fn what_the_user_writes_between_the_two_stays_as_written() {
    let sandbox = Sandbox::with("mkdir ~/.gemini");
    let file = "../.gemini/settings.json";
    sandbox.write(file, KEPT_BY_HAND[0]);
    sandbox.ok("install gemini");
    let installed = sandbox.read(file).unwrap();
    assert!(installed.starts_with(KEPT_BY_HAND[0].trim_end_matches("}\n")));

    let amended = |text: &str| {
        text.replace("/* why */", "\"new\": [ 0x ], // later")
            .replace("0x", "1.0")
    };
    sandbox.write(file, amended(&installed));
    sandbox.ok("uninstall gemini");
    sandbox.holds(file, amended(KEPT_BY_HAND[0]).as_bytes());
}

#[test]
fn every_agent_is_installed_with_a_timeout_past_the_deadline_and_leaves_no_trace() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.configure(json!({"deadline_seconds": 700}));
    let before = tree(&sandbox.home, &["data"]);
    for (agent, file) in AGENT_FILES {
        sandbox.ok(&format!("install {agent}"));
        let written = sandbox.run(&format!("cat ~/{file}"));
        assert!(
            written.contains(&format!("hook --agent {agent}")),
            "{written}"
        );
        assert!(written.contains("715"), "{written}");
        // Codex's hooks are in force only once they are trusted.
        assert_eq!(
            sandbox.gaps().contains(&"no-hooks".into()),
            agent == "codex"
        );
        sandbox.ok(&format!("uninstall {agent}"));
        sandbox.ok(&format!("install {agent} --project"));
        sandbox.ok(&format!("uninstall {agent} --project"));
        assert_eq!(tree(&sandbox.home, &["data"]), before, "{agent}");
    }
}

#[test]
fn without_a_name_it_installs_for_the_agents_that_are_there() {
    let sandbox =
        Sandbox::with("mkdir ~/.qwen ~/.factory ~/.gemini; echo '[' > ~/.gemini/settings.json");
    let ran = sandbox
        .try_run("export PATH=$ROOT/none; cb install --json")
        .exits(1);
    let names = |key: &str| {
        Value::from_iter(
            ran.json()[key]
                .as_array()
                .unwrap()
                .iter()
                .map(|row| row["agent"].clone()),
        )
    };
    assert_eq!(names("installed"), json!(["qwen", "droid"]));
    assert_eq!(names("failed"), json!(["gemini"]));

    sandbox.run("rm -r ~/.qwen ~/.factory ~/.gemini");
    let none = sandbox.try_run("export PATH=$ROOT/none; cb install");
    none.exits(1).says("no agent was found");
}

#[test]
fn our_own_settings_take_comments_and_keep_them() {
    let sandbox = Sandbox::with(PROJECT);
    let written = "{\n  // slow link\n  \"$schema\": \"x\",\n  \"throttle_minutes\": 1.50,\n}\n";
    std::fs::write(sandbox.config(), written).unwrap();
    let ran = sandbox.try_run("cb init --remote $REMOTE").exits(0);
    assert!(!ran.err.contains("unknown key"), "{ran:?}");
    let edited = std::fs::read_to_string(sandbox.config()).unwrap();
    assert!(
        edited.starts_with(written.trim_end_matches("}\n")),
        "{edited}"
    );
    assert_eq!(sandbox.there("show backup/app:notes.txt"), "notes");
}

#[test]
fn doctor_notices_that_an_organisation_allows_only_its_own_hooks() {
    let sandbox = Sandbox::ready();
    sandbox.ok("install claude-code");
    let managed = sandbox.root.join("managed-settings.json");
    let mut settings = json!({"allowManagedHooksOnly": true});
    std::fs::write(&managed, settings.to_string()).unwrap();
    sandbox.cb("doctor").exits(1).says("allowManagedHooksOnly");
    assert!(sandbox.gaps().contains(&"no-hooks".into()));

    settings["hooks"] = sandbox.ok("install claude-code --print").json()["hooks"].take();
    std::fs::write(&managed, settings.to_string()).unwrap();
    assert!(!sandbox.gaps().contains(&"no-hooks".into()));
}
