//! Wide deletes are only ever put to the hook here. None is run.

use serde_json::json;

use crate::sandbox::{PROJECT, Ran, Sandbox, shown};

#[track_caller]
pub fn asks(ran: Ran) -> Ran {
    assert_eq!(
        ran.json()["hookSpecificOutput"]["permissionDecision"],
        "ask",
        "{ran:?}"
    );
    ran.exits(0)
}

#[test]
fn targets_follow_the_shell() {
    let sandbox = Sandbox::with(PROJECT);
    for (command, expected) in [
        (
            "cd src && rm *.py",
            vec!["app/src/app.py", "app/src/util.py"],
        ),
        ("D=docs; rm -r \"$D\" ~/x", vec!["app/docs", "x"]),
        (
            "rm src/{app,util}.py",
            vec!["app/src/app.py", "app/src/util.py"],
        ),
        #[cfg(unix)]
        (
            "rm link link/guide.md",
            vec!["app/link", "app/docs/guide.md"],
        ),
        ("git -C src clean -fd", vec!["app/src"]),
    ] {
        let expected: Vec<_> = expected
            .iter()
            .map(|path| shown(sandbox.home.join(path)))
            .collect();
        assert_eq!(
            sandbox.json(&format!("check -- {}", shell_words::quote(command)))["targets"],
            json!(expected),
            "{command}"
        );
    }
}

#[test]
fn home_the_root_and_the_backups_are_always_blocked() {
    let sandbox = Sandbox::ready();
    sandbox.configure(json!({"uncovered": "warn", "block_on_push_failure": false}));
    for command in [
        "rm -rf ~",
        "rm -rf /",
        "rm -rf ~/*",
        "cd && rm -rf ./*",
        "rm -rf \"$HOME/\"",
        "rm -rf ..",
        "sudo rm -rf /*",
        "rm -rf ~/!(app)",
        "rm -rf \"$(dirname \"$PWD\")\"",
        "rm -rf \"$(cd ..; pwd)\"",
        "rm -rf ~/data/stores",
        "rm -rf \"$REMOTE\"",
        "mv ~/data ~/x",
    ] {
        eprintln!("{command}");
        sandbox
            .verdict(command)
            .exits(2)
            .says("run the command themselves");
    }
}

#[test]
fn what_cannot_be_saved_follows_the_setting() {
    let sandbox = Sandbox::ready();
    std::fs::File::create(sandbox.home.join("disk.img"))
        .unwrap()
        .set_len(2 << 30)
        .unwrap();
    asks(sandbox.verdict("rm ../disk.img"))
        .says("disk.img")
        .says("2.0 GB");
    asks(sandbox.verdict("rm -rf \"$BUILD_DIR\"/*"));
    asks(sandbox.verdict("cd ~; ls | xargs rm -rf"));
    asks(sandbox.hook(&sandbox.payload(
        "PreToolUse",
        "PowerShell",
        json!({"command": "Get-ChildItem ~ | Remove-Item -Recurse"}),
    )));
    let mut codex = sandbox.payload("PreToolUse", "Bash", json!({"command": "rm ../disk.img"}));
    codex["turn_id"] = json!("1");
    sandbox.hook(&codex).exits(2);
    sandbox.configure(json!({"uncovered": "block"}));
    sandbox.verdict("rm ../disk.img").exits(2);
    sandbox.configure(json!({"uncovered": "warn"}));
    assert!(sandbox.verdict("rm ../disk.img").exits(0).json()["systemMessage"].is_string());
}

#[cfg(unix)]
#[test]
fn git_clean_needs_a_yes_for_a_file_that_cannot_be_read() {
    let sandbox = Sandbox::ready();
    let payload = sandbox.payload("PreToolUse", "Bash", json!({"command": "git clean -fd"}));
    std::fs::write(sandbox.root.join("payload"), payload.to_string()).unwrap();
    let verdict = || {
        sandbox
            .as_a_user(r#"claude-backup hook < "$ROOT/payload""#)
            .exits(0)
    };
    sandbox.run("mkdir -m 000 database");
    assert!(!verdict().out.contains("permissionDecision"));
    sandbox.run("echo work > shut; chmod 000 shut");
    asks(verdict()).says("shut cannot be saved");
}

#[test]
fn an_agent_needs_a_yes_to_weaken_the_protection() {
    let sandbox = Sandbox::ready();
    for command in [
        "pause",
        "prune --older-than 1d --yes",
        "-C . gc --keep 0",
        "uninstall codex",
        "keygen",
        "undo --force",
    ] {
        asks(sandbox.verdict(&format!("claude-backup {command}")));
    }
    sandbox.verdict("claude-backup undo").is_silent();
}

#[test]
fn what_needs_no_cover_never_prompts_or_waits_for_the_network() {
    let sandbox = Sandbox::with(&format!(
        r#"{PROJECT} mkdir -p node_modules/x ../skipped "$TMPDIR/t"; touch node_modules/x/i ../skipped/f a.tmp"#
    ));
    sandbox.configure(json!({"remote_url": sandbox.root.join("missing"), "skip_paths": ["~/skipped"], "exclude": ["*.tmp"]}));
    for command in [
        "rm -rf node_modules",
        "rm node_modules/x/i",
        "rm -rf nothing",
        "rm -rf $TMPDIR/t",
        "rm -r ../skipped",
        "rm a.tmp",
    ] {
        assert!(
            !sandbox
                .verdict(command)
                .exits(0)
                .out
                .contains("permissionDecision"),
            "{command}"
        );
    }
    sandbox.verdict("rm -rf node_modules src").exits(2);
    sandbox.verdict("rm -rf $(cat list)").exits(2);
}

#[test]
fn another_project_is_pushed_only_if_it_was_published_before() {
    let sandbox = Sandbox::ready();
    sandbox.run("for name in theirs ours; do git init -q ../$name; echo $name > ../$name/f; done; cb -C ../ours push; echo new > ../ours/f");
    sandbox.act("rm -rf ../theirs ../ours");
    assert!(
        sandbox.there("show backup/ours:f") == "new" && !sandbox.there("branch").contains("theirs")
    );
    assert_eq!(
        sandbox.json("log")[0]["changed"],
        json!(["theirs/f", "ours/f"].map(|path| shown(sandbox.home.join(path))))
    );
}

#[test]
fn a_target_that_snapshots_omit_for_its_size_is_saved_all_the_same() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} mkdir data; head -c 2000000 /dev/urandom > data/big.db; cp data/big.db ../copy"
    ));
    sandbox.configure(json!({"max_ignored_mb": 1}));
    sandbox.act("rm data/big.db");
    sandbox.run("cb recover data/big.db; cmp data/big.db ../copy");
    sandbox.act("rm -r data");
    sandbox.run("cb undo; cmp data/big.db ../copy");
}

#[test]
fn files_are_saved_even_when_the_agent_was_started_at_home() {
    let mut sandbox = Sandbox::with("echo rc > ~/.bashrc");
    sandbox.project = sandbox.home.clone();
    sandbox.act("rm .bashrc");
    sandbox.ok("undo");
    assert_eq!(sandbox.read(".bashrc").as_deref(), Some("rc\n"));
}

#[test]
fn files_that_vanish_unexplained_are_reported_with_the_way_back() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} mkdir many more; for n in $(seq 30); do echo $n > many/$n; echo $n > more/$n; done"
    ));
    sandbox.act("rm -r more");
    sandbox.verdict("make").is_silent();
    sandbox.event("Stop").is_silent();
    sandbox.run("rm -r many");
    sandbox
        .event("SessionStart")
        .exits(0)
        .says("30 files")
        .says("claude-backup restore 2");
}

#[test]
fn undoing_an_outside_delete_leaves_the_folders_above_as_they_are() {
    let sandbox = Sandbox::with("mkdir -p ~/a/b; echo x > ~/a/b/f; chmod 700 ~ ~/a");
    let before = crate::sandbox::tree(&sandbox.root, &["data", "tmp", "remote.git"]);
    sandbox.act("rm ~/a/b/f; sh -c 'rmdir $(echo ~/a/b)'");
    sandbox.ok("undo");
    assert_eq!(
        crate::sandbox::tree(&sandbox.root, &["data", "tmp", "remote.git"]),
        before
    );
}
