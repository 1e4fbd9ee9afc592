use serde_json::json;

use crate::data::size_of;
use crate::sandbox::{PROJECT, Sandbox, files};

pub const RICH: &str = "
    git branch feature; git tag -a v1 -m one; git tag light
    for n in 1 2; do echo $n >> README.md; git stash push -q -m \"wip $n\" README.md; done
    echo staged > src/util.py; git add src/util.py; echo unstaged > src/util.py; git rm -q --cached docs/guide.md; git add -N notes.txt
";
const UP: &str = "git init -q -b main ../up; (cd ../up; git config uploadpack.allowFilter true; for n in 1 2 3; do echo $n > f; git add f; git commit -qm $n; done)\n";
const FORK: &str = "git commit -qam edit; git checkout -qb topic; for n in 1 2; do echo t$n > README.md; git commit -qam t$n; done
    git checkout -q main; echo m > README.md; git commit -qam m\n";

/// Loses the project twice: once to be restored from the store, once with the whole home folder. `check`
/// runs on each copy.
#[track_caller]
fn survives(script: &str, repositories: &[&str], check: &str) {
    let sandbox = Sandbox::with(script);
    let state = || {
        let git_state = |path: &&str| sandbox.git_state(&sandbox.project.join(path));
        let git_states: Vec<_> = repositories.iter().map(git_state).collect();
        (files(&sandbox.project), git_states)
    };
    let before = state();
    sandbox.run(r#"cb keygen > "$ROOT/key"; cb push; cd ..; rm -rf app; cb -C app restore"#);
    assert_eq!(state(), before, "after restore");
    sandbox.run(check);
    sandbox.run(r#"cd; rm -rf app data .claude; cb rescue "$REMOTE" "$(git -C "$REMOTE" for-each-ref --format='%(refname:lstrip=3)' refs/heads/backup)" app --identity "$ROOT/key""#);
    assert_eq!(state(), before, "after rescue");
    sandbox.run(check);
}

#[test]
fn refs_stashes_and_the_index() {
    survives(
        &format!("{PROJECT}{RICH}"),
        &["."],
        "git status --short | grep ' A notes.txt'; git stash show -p stash@{1}",
    );
}

#[test]
fn sha256_and_reftable() {
    for format in ["--object-format=sha256", "--ref-format=reftable"] {
        survives(
            &format!("{PROJECT}{RICH}").replace("git init", &format!("git init {format}")),
            &["."],
            "git stash show -p stash@{1}",
        );
    }
}

#[test]
fn a_stopped_rebase_continues() {
    let check = "echo both > README.md; git add README.md; GIT_EDITOR=true git rebase --continue || { git add README.md; GIT_EDITOR=true git rebase --continue; }
        test \"$(git log --format=%s -3 topic | xargs)\" = 't2 t1 m'";
    survives(
        &format!("{PROJECT}{FORK} git checkout -q topic; ! git rebase main"),
        &["."],
        check,
    );
}

#[test]
fn a_merge_in_conflict_concludes() {
    survives(
        &format!("{PROJECT}{FORK} ! git merge topic"),
        &["."],
        "git add README.md; git commit -q --no-edit; git rev-parse HEAD^2",
    );
}

#[test]
fn unborn_detached_and_sparse() {
    survives(
        "git init -q -b trunk; echo x > x; git add x",
        &["."],
        "git commit -qm first",
    );
    survives(
        &format!("{PROJECT} git checkout -q --detach; git commit -qam loose"),
        &["."],
        "git log",
    );
    survives(
        &format!("{PROJECT} git sparse-checkout set --sparse-index src"),
        &["."],
        "test -z \"$(git status --short docs)\"",
    );
}

#[test]
fn shallow_and_partial_clones() {
    survives(
        &format!("{UP} git clone -q --depth 1 \"file://$HOME/up\" ."),
        &["."],
        "git fetch -q --unshallow; git cat-file -p HEAD~2:f",
    );
    survives(
        &format!("{UP} git clone -q --filter=blob:none \"file://$HOME/up\" ."),
        &["."],
        "git cat-file -p HEAD~2:f",
    );
}

#[test]
fn nested_repositories_and_submodules() {
    let script = format!("{UP}{PROJECT} git -c protocol.file.allow=always submodule -q add ../up lib/sub; (cd lib/sub; git commit -q --allow-empty -m own)
        git init -q inner; (cd inner; echo x > x; git add x; git commit -qm x)");
    survives(
        &script,
        &[".", "lib/sub", "inner"],
        "git submodule status; git -C lib/sub status",
    );
}

#[test]
fn a_linked_worktree() {
    survives(
        &format!("{UP} git -C ../up worktree add -q ../app; echo s > f; git add f; echo u > f"),
        &["."],
        "git status",
    );
}

#[test]
fn a_malformed_old_commit_passes_a_host_that_checks() {
    let script = format!(
        r#"{PROJECT} git -C "$REMOTE" config receive.fsckObjects true
        bad=$(printf 'tree %s\nauthor x <x> 1 +0\ncommitter x<x>1\n\nold\n' $(git write-tree) | git hash-object -t commit -w --literally --stdin); git update-ref refs/heads/old $bad"#
    );
    let sandbox = Sandbox::with(&script);
    assert_eq!(
        sandbox
            .run(r#"cb -q push; cb -q rescue "$REMOTE" app ../back >/dev/null; git -C ../back rev-parse old"#),
        sandbox.run("git rev-parse old")
    );
}

#[test]
fn deepening_a_shallow_clone_sends_what_is_behind() {
    let sandbox = Sandbox::with(&format!(
        "{UP} git clone -q --depth 1 \"file://$HOME/up\" .; git commit -q --allow-empty -m own"
    ));
    assert_eq!(sandbox.run(r#"cb -q push; git fetch -q --unshallow; cb -q push; cb rescue "$REMOTE" app ../back >/dev/null; git -C ../back fsck; git -C ../back rev-list --count HEAD"#), "4");
}

#[test]
fn restore_git_adds_what_is_missing_and_moves_nothing() {
    let sandbox = Sandbox::with(&format!("{PROJECT}{RICH} cb save"));
    let before = sandbox.git_state(&sandbox.project);
    sandbox.run("git branch -qD feature; git tag -d v1; git stash clear; git reset -q; git reflog expire --expire=now --all; git gc -q --prune=now; cb restore 1 --git");
    assert_eq!(sandbox.git_state(&sandbox.project), before);
    let old = sandbox.run("git rev-parse HEAD");
    let new = sandbox.run("git commit -q --amend -m amended; git rev-parse HEAD");
    assert_eq!(
        sandbox.run("cb -q restore 1 --git; git rev-parse main recovered/main"),
        format!("{new}\n{old}")
    );
}

#[test]
fn the_history_settings_are_honoured() {
    for (settings, commits) in [
        (json!({"history": "unpushed"}), "2"),
        (json!({"max_history_mb": 0}), "2"),
        (json!({}), "4"),
        (json!({"history": "off"}), "none"),
    ] {
        let sandbox = Sandbox::with(&format!(
            "{UP} git clone -q ../up .; echo own > f; git commit -qam own"
        ));
        sandbox.configure(settings);
        assert_eq!(sandbox.run(r#"cb -q push; cb rescue "$REMOTE" app ../back >/dev/null; cd ../back; git fsck >/dev/null && git rev-list --count HEAD || echo none"#), commits);
    }
}

#[test]
fn history_that_holds_a_local_only_path_is_withheld_until_it_can_be_encrypted() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} echo hush > id.pem; git add id.pem; git commit -qm key; git rm -q id.pem; git commit -qm gone"
    ));
    sandbox.configure(json!({"local_only": ["*.pem"]}));
    sandbox.ok("push").says("id.pem");
    sandbox.run(r#"cb rescue "$REMOTE" app ../a | grep withheld; cb keygen > ../key; cb push; cb rescue "$REMOTE" app ../b --identity ../key; git -C ../b show HEAD~:id.pem"#);
    assert!(!sandbox.is_on_remote("hush"));
}

#[test]
fn worktrees_share_one_copy_and_unchanged_files_are_not_sent_again() {
    let sandbox = Sandbox::with(&format!("{PROJECT} head -c 900000 /dev/urandom > old; git add old; git commit -qm big; git rm -q old; git commit -qm gone
        head -c 900000 /dev/urandom > data.db; git worktree add -q ../second"));
    let size = || size_of(&sandbox.remote.join("objects")) / 1024;
    sandbox.run("cb keygen > ../key; cb push");
    let before = size();
    sandbox.run(r#"echo x > .env; git commit -qam more; cb push; cd ../second; cb push; cb rescue "$REMOTE" app@second ../back --identity ../key; git -C ../back cat-file -e HEAD~:old"#);
    assert!(size() < before + 500, "{before} KB became {}", size());
    assert_eq!(sandbox.run("ls ~/data/history | wc -l").trim(), "1");
}

#[cfg(unix)]
#[test]
fn git_state_that_cannot_be_read_is_reported_and_saved_once_it_can_be() {
    for path in [
        "refs/tags",
        "refs/heads/feature",
        "logs/refs/stash",
        "worktrees",
        "hooks",
    ] {
        let sandbox = Sandbox::with(&format!("{PROJECT}{RICH} git worktree add -q ../second"));
        let script = format!(
            "chmod 000 .git/{path}; sleep 0.05; cb save --no-push
            chmod 700 .git/{path}; cb save --no-push > ../after 2>&1"
        );
        let ran = sandbox.with_modes(&script).exits(0);
        ran.says("the git state of")
            .says("is not saved: could not read");
        let after = sandbox.read("../after").unwrap();
        assert!(after.starts_with("Saved snapshot 2"), "{path}: {after}");
        assert!(!after.contains("is not saved"), "{path}: {after}");
    }
}

#[test]
fn a_garbled_ref_is_skipped_and_the_others_are_saved() {
    let sandbox = Sandbox::with(&format!("{PROJECT}{RICH} : > .git/refs/heads/torn"));
    sandbox.run("cb save --no-push; rm -rf .git; cb restore 1; git rev-parse --verify feature");
}
