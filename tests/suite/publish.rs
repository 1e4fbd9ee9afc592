use serde_json::json;

use crate::sandbox::{PROJECT, Sandbox};

/// Gives the remote a `pre-receive` hook that runs `check` for each new commit of each branch.
fn police(sandbox: &Sandbox, check: &str) {
    let script = format!(
        "while read old new ref; do for commit in $(git rev-list $new --not --all); do\n{check}\ndone; done; exit 0\n"
    );
    sandbox.set_remote_hook(&script);
}

/// Whether each snapshot is listed as pushed, newest first.
fn pushed_flags(sandbox: &Sandbox) -> Vec<bool> {
    let listed = sandbox.json("list");
    let snapshots = listed.as_array().unwrap().iter();
    snapshots
        .map(|snapshot| snapshot["pushed"] == true)
        .collect()
}

#[test]
fn snapshots_form_a_chain_behind_a_readme() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.run(
        "cb save --no-push -m one
        echo x > .env
        cb save --no-push -m private
        echo 2 > notes.txt
        cb save -m two",
    );
    assert_eq!(sandbox.there("log --format=%s backup/app"), "two\none");
    assert_eq!(sandbox.there("ls-tree --name-only main"), "README.md");
    assert_eq!(pushed_flags(&sandbox), [true, true, true]);
    let older = sandbox.there("rev-parse backup/app~");
    let shown = sandbox.ok(&format!("show {} notes.txt", &older[..10]));
    assert_eq!(shown.out.trim_end(), "notes");
}

#[test]
fn eight_clones_pushing_at_once_all_arrive() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.run("for n in 1 2 3 4 5 6 7 8; do git clone -q . ../$n/app; done");
    for round in ["first", "second"] {
        std::thread::scope(|scope| {
            for n in 1..=8 {
                let steps =
                    format!("cd ../{n}/app; echo {round} {n} > mine; cb save -m {round}-{n}");
                let sandbox = &sandbox;
                scope.spawn(move || sandbox.run(&steps));
            }
        });
        assert_eq!(
            sandbox
                .there("log --format=%s backup/app")
                .matches(round)
                .count(),
            8
        );
    }
    assert_ne!(sandbox.there("rev-list --count --merges backup/app"), "0");
    sandbox.there("fsck --strict");
}

#[test]
fn the_users_git_setup_has_no_say() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.run(
        r#"mkdir ~/hooks
        for hook in pre-push pre-receive reference-transaction; do
            printf '#!/bin/sh\nexit 1' > ~/hooks/$hook
        done
        chmod +x ~/hooks/*
        printf '[core]\nhooksPath=~/hooks\n[commit]\ngpgSign=true\n[push]\ngpgSign=true\nfollowTags=true\n[user]\nuseConfigOnly=true\n' > ~/.gitconfig
        unset GIT_AUTHOR_NAME GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL
        GIT_DIR=/nowhere GIT_WORK_TREE=/ GIT_INDEX_FILE=$ROOT/index GIT_OBJECT_DIRECTORY=/nowhere GIT_NAMESPACE=x cb push
        test ! -e "$ROOT/index""#,
    );
    assert_eq!(sandbox.there("show backup/app:notes.txt"), "notes");
}

#[test]
fn somebody_elses_remote_is_never_repointed_and_origin_is_refused() {
    let sandbox = Sandbox::with(&format!("{PROJECT} git remote add claude-backup /theirs"));
    assert_eq!(
        sandbox.run("cb -q push; git remote get-url claude-backup"),
        "/theirs"
    );
    sandbox.run(r#"git remote add origin "$REMOTE/"; echo x > x"#);
    sandbox.cb("push").exits(1).says("own origin");
}

#[test]
fn a_wiped_remote_gets_only_the_newest_snapshot_until_all_are_asked_for() {
    let sandbox = Sandbox::ready();
    sandbox.run(
        r#"for n in 2 3; do echo $n > notes.txt; cb save -m $n; done
        cb gc
        rm -rf "$REMOTE"
        git init -q --bare "$REMOTE""#,
    );
    sandbox.event("SessionStart").exits(0);
    sandbox.until(|| sandbox.there("branch").contains("backup-state/"));
    assert_eq!(sandbox.there("log --format=%s backup/app"), "3");
    sandbox.run(
        r#"cb push --all
        cb rescue "$REMOTE" app ../back
        git -C ../back log
        cb rescue "$REMOTE" app ../old --at 1
        git -C ../old log"#,
    );
    assert_eq!(
        sandbox.there("log --format=%s backup/app"),
        "3\n2\nmanual push\n3"
    );
}

#[test]
fn a_rewritten_branch_is_not_merged_with_what_was_purged() {
    let sandbox = Sandbox::ready();
    sandbox.run("echo leaked > oops; cb save; rm oops");
    assert!(sandbox.is_on_remote("leaked"));
    sandbox.run(
        r#"git -C "$REMOTE" update-ref refs/heads/backup/app backup/app~
        echo new > notes.txt
        cb save"#,
    );
    assert!(!sandbox.is_on_remote("leaked"));
    assert_eq!(sandbox.there("show backup/app:notes.txt"), "new");
}

#[test]
fn a_path_that_the_host_names_becomes_local_only() {
    let sandbox = Sandbox::ready();
    police(
        &sandbox,
        r#"git cat-file -e $commit:src/key.txt 2>/dev/null &&
        echo "GH013: secret found at path: src/key.txt:1" && exit 1"#,
    );
    sandbox.run("echo AKIA-1 > src/key.txt");
    sandbox.verdict("rm -rf src").exits(0).says("src/key.txt");
    sandbox.run("echo later > fine.txt; cb save");
    assert_eq!(sandbox.there("show backup/app:fine.txt"), "later");
    assert!(!sandbox.is_on_remote("AKIA-1"));
    assert!(
        sandbox.json("status")["local_only"]
            .to_string()
            .contains("refused by the remote")
    );
}

#[test]
fn a_refused_snapshot_never_blocks_later_ones() {
    let sandbox = Sandbox::ready();
    police(
        &sandbox,
        "git cat-file -e $commit:bad 2>/dev/null && echo 'policy says no' && exit 1",
    );
    sandbox.run("touch bad");
    sandbox
        .verdict("rm notes.txt")
        .exits(2)
        .says("refused")
        .says("policy says no");
    sandbox.run("rm bad; echo good > notes.txt; cb save");
    assert_eq!(pushed_flags(&sandbox), [true, false, true]);
}

#[test]
fn a_refusal_of_the_state_alone_lets_files_be_deleted() {
    let sandbox = Sandbox::with(PROJECT);
    police(
        &sandbox,
        "case $ref in *backup-state*) echo 'branch rule'; exit 1;; esac",
    );
    sandbox.verdict("rm notes.txt").exits(0).says("branch rule");
    assert_eq!(sandbox.there("show backup/app:notes.txt"), "notes");
}

#[test]
fn pushes_are_split_to_fit_the_hosts_limit() {
    let sandbox = Sandbox::with(
        r#"git init -q
        for n in $(seq 12); do head -c 500000 /dev/urandom > f$n; done
        git add -A; git commit -qm big
        git -C "$REMOTE" config receive.maxInputSize 2000000"#,
    );
    assert_eq!(sandbox.ok("push").err, "");
    assert!(
        sandbox
            .there("log --format=%s backup/app")
            .contains("part of: ")
    );
    sandbox.run(
        r#"cb rescue "$REMOTE" app ../back
        for file in f*; do cmp $file ../back/$file; done
        git -C ../back fsck
        test "$(git -C ../back rev-parse HEAD)" = "$(git rev-parse HEAD)""#,
    );
}

#[test]
fn only_a_threat_to_git_state_waits_for_a_large_history() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} head -c 6000000 /dev/urandom > old
        git add old; git commit -qm big
        git rm -q old; git commit -qm gone"
    ));
    police(
        &sandbox,
        r#"git ls-tree -rl $commit | awk '$4 > 1000000 {found = 1} END {exit !found}' &&
        while [ -e hold ]; do sleep 0.1; done"#,
    );
    sandbox.run("touch $REMOTE/hold");
    sandbox.verdict("rm notes.txt").is_silent();
    sandbox.run("echo more > notes.txt");
    sandbox.verdict("rm notes.txt").is_silent();
    sandbox.configure(json!({"deadline_seconds": 2}));
    sandbox.verdict("rm -rf .git").exits(2);
    sandbox.configure(json!({}));
    sandbox.run("rm $REMOTE/hold");
    sandbox.verdict("rm -rf .git").exits(0);
    sandbox.run(
        r#"cb rescue "$REMOTE" app ../back
        git -C ../back cat-file -e HEAD~:old
        grep more ../back/notes.txt"#,
    );
}

#[test]
fn a_path_can_have_its_own_remote() {
    let sandbox = Sandbox::with(&format!("{PROJECT} git init -q --bare ../other.git"));
    sandbox.configure(json!({"remotes": {"~/app": "~/other.git"}}));
    assert_eq!(
        sandbox.run("cb -q push; git -C ../other.git show backup/app:notes.txt"),
        "notes"
    );
    assert_eq!(sandbox.there("branch"), "");
}

#[test]
fn each_gigabyte_sent_brings_a_warning() {
    let sandbox = Sandbox::ready();
    sandbox.run("echo 1073741800 > ~/data/sent-*; echo x > x");
    sandbox.ok("save").says("claude-backup prune");
    assert_eq!(sandbox.try_run("echo y > x; cb save").exits(0).err, "");
}

#[test]
fn a_snapshot_with_a_damaged_ref_is_passed_over() {
    let sandbox = Sandbox::ready();
    sandbox.run("for n in 2 3; do echo $n > notes.txt; cb save --no-push; done");
    let reference = sandbox.store().join("refs/snapshots/2");
    let sound = std::fs::read(&reference).unwrap();
    std::fs::write(&reference, "garbage").unwrap();
    sandbox.ok("push").says("Snapshot 2 is damaged");
    std::fs::write(&reference, sound).unwrap();
    assert_eq!(pushed_flags(&sandbox), [true, false, true]);
    sandbox.ok("push --all");
    assert_eq!(pushed_flags(&sandbox), [true, true, true]);
}

#[test]
fn a_snapshot_with_damaged_content_is_passed_over() {
    let sandbox = Sandbox::ready();
    let packs = || {
        let entries = std::fs::read_dir(sandbox.store().join("objects/pack")).unwrap();
        Vec::from_iter(entries.map(|entry| entry.unwrap().path()))
    };
    let before = packs();
    sandbox.run("echo doomed > doomed; cb save --no-push");
    let mut added = packs();
    added.retain(|path| !before.contains(path));
    sandbox.run("echo three > notes.txt; cb save --no-push");
    sandbox.run("rm doomed; echo four > notes.txt; cb save --no-push");
    // Snapshot 3 can still be listed, but lacks a file that it shares with snapshot 2.
    for file in added {
        std::fs::remove_file(file).unwrap();
    }
    sandbox.ok("push").says("Snapshot 3 is damaged");
    assert_eq!(sandbox.there("show backup/app:notes.txt"), "four");
    assert_eq!(pushed_flags(&sandbox), [true, false, true]);
}

#[test]
fn nothing_is_pushed_while_the_list_of_refused_paths_cannot_be_read() {
    let sandbox = Sandbox::ready();
    sandbox.run("echo later > notes.txt; cb save --no-push");
    let list = sandbox.store().join("refused");
    std::fs::create_dir(&list).unwrap();
    sandbox.cb("push").exits(1).says("refused. Check");
    assert_eq!(sandbox.there("show backup/app:notes.txt"), "notes");
}
