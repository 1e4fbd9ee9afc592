//! A remote that is away, hangs or is locked, and how soon work goes on afterwards.

use serde_json::json;

use crate::cover::asks;
use crate::sandbox::{PROJECT, Sandbox};

#[cfg(unix)]
#[test]
fn offline_lifts_only_the_wait_and_ends_with_the_first_push() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.use_ssh(json!({}));
    sandbox.run("cb push; touch $ROOT/down; echo new > notes.txt; truncate -s 2G ../disk.img");
    sandbox
        .verdict("rm notes.txt")
        .exits(2)
        .says("claude-backup pause --offline");

    sandbox.ok("pause --offline");
    assert!(sandbox.json("status")["offline_seconds"].as_u64().unwrap() > 3600);
    sandbox.verdict("rm notes.txt").exits(0).says("offline");
    sandbox.act("rm -rf notes.txt .git");
    sandbox.run("cb undo; git fsck; test $(cat notes.txt) = new");
    asks(sandbox.verdict("rm ../disk.img"));
    sandbox.run("ln -s .claude-backupignore .claude-backupignore");
    sandbox.verdict("rm notes.txt").exits(2);
    sandbox.run("rm .claude-backupignore");

    sandbox.cb("push").exits(1);
    assert!(sandbox.gaps().contains(&"paused".into()));
    sandbox.run("rm $ROOT/down; cb push; touch $ROOT/down; echo newer > notes.txt");
    assert!(!sandbox.gaps().contains(&"paused".into()));
    sandbox.verdict("rm notes.txt").exits(2);

    sandbox.run("cb pause --offline 1h; cb resume");
    sandbox.verdict("rm notes.txt").exits(2);
}

#[cfg(unix)]
#[test]
fn a_retry_takes_over_from_a_push_that_has_stalled() {
    let sandbox = Sandbox::with_bash(PROJECT);
    // This hangs the push after git has begun to report progress, which earns it the longest patience.
    sandbox.bash(
        r#"cb push; mkdir -p "$REMOTE/hooks"; touch $ROOT/stall; echo new > notes.txt
        printf '#!/bin/sh\n[ -e "%s/stall" ] || exit 0\necho $$ >> "%s/stalled"; exec sleep 280\n' $ROOT $ROOT > "$REMOTE/hooks/pre-receive"
        chmod +x "$REMOTE/hooks/pre-receive""#,
    );
    sandbox.configure(json!({"deadline_seconds": 1}));
    for _ in 0..3 {
        sandbox.verdict("rm notes.txt").exits(2).says("deadline");
    }
    sandbox.until(|| sandbox.root.join("stalled").exists());
    let pushers = format!(
        "ps -A -o args= | grep -c '[w]orker push {}' || true",
        sandbox.project.display()
    );
    sandbox.until(|| sandbox.bash(&pushers).parse::<u32>().unwrap() <= 1);

    sandbox.bash("rm $ROOT/stall");
    sandbox.configure(json!({"deadline_seconds": 120}));
    sandbox.verdict("rm notes.txt").exits(0);
    assert_eq!(sandbox.there("show backup/app:notes.txt"), "new");
}

#[test]
fn a_lock_left_on_the_remote_is_named() {
    let sandbox = Sandbox::ready();
    sandbox.run("touch $REMOTE/refs/heads/backup/app.lock; echo new > notes.txt");
    sandbox
        .verdict("rm notes.txt")
        .exits(2)
        .says("is locked")
        .says("refs/heads/backup/app.lock");
    std::thread::scope(|scope| {
        scope.spawn(|| sandbox.run("sleep 1; rm $REMOTE/refs/heads/backup/app.lock"));
        sandbox.verdict("rm notes.txt").exits(0);
    });
}

/// Two more projects whose pushes have failed, one of them since deleted, and a clone that is somebody else's.
fn with_failed_pushes() -> Sandbox {
    let sandbox = Sandbox::ready();
    sandbox.run(
        "mv $REMOTE $ROOT/away; cd
        for name in kept gone theirs; do git init -q $name; echo $name > $name/f; done
        cb -C kept save || true; cb -C gone save || true; rm -rf gone; mv $ROOT/away $REMOTE",
    );
    sandbox.verdict("rm -rf ../theirs").exits(0);
    sandbox
}

#[test]
fn failed_pushes_are_retried_when_another_project_reaches_the_remote() {
    let sandbox = with_failed_pushes();
    sandbox.ok("push");
    sandbox.until(|| {
        ["kept", "gone"]
            .iter()
            .all(|name| sandbox.there("branch").contains(name))
    });
    assert!(!sandbox.there("branch").contains("theirs"));
}

#[test]
fn projects_push_sends_all_that_waits() {
    let sandbox = with_failed_pushes();
    sandbox.run("echo new > notes.txt; cb save --no-push; mv $REMOTE $ROOT/away");
    sandbox
        .cb("projects --push")
        .exits(1)
        .says("kept was not pushed")
        .says("app was not pushed");

    sandbox.run("mv $ROOT/away $REMOTE; cd; cb projects --push");
    assert_eq!(
        sandbox.there("show backup/kept:f backup/gone:f backup/app:notes.txt"),
        "kept\ngone\nnew"
    );
    assert!(!sandbox.there("branch").contains("theirs"));
}
