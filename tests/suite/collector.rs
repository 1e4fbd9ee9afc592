//! Housekeeping frees what nothing needs, and nothing else, also when it cannot read all that there is.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::sandbox::{Sandbox, finish};

const REPOSITORY: &str = "git init -q -b main; echo $PWD > f; git add -A; git commit -qm first";
/// Leaves snapshot 1 as the only thing that needs a commit, and snapshot 2 as the newest.
const DROPPED_BRANCH: &str = "
    git checkout -qb side; echo side > side; git add side; git commit -qm side; git checkout -q main
    git rev-parse side > ../side; cb save; git branch -qD side; git reflog expire --expire=now --all; cb save";

fn store_of(sandbox: &Sandbox, name: &str) -> PathBuf {
    let projects = sandbox.json("projects");
    let is_named = |project: &&Value| project["path"].as_str().unwrap().ends_with(name);
    let project = projects.as_array().unwrap().iter().find(is_named).unwrap();
    project["store"].as_str().unwrap().into()
}

fn packs(git_dir: &Path) -> Vec<PathBuf> {
    let files = std::fs::read_dir(git_dir.join("objects/pack")).unwrap();
    let mut files: Vec<PathBuf> = files.map(|file| file.unwrap().path()).collect();
    files.retain(|file| {
        file.extension()
            .is_some_and(|extension| extension == "pack")
    });
    files.sort();
    files
}

fn only_history(sandbox: &Sandbox) -> PathBuf {
    sandbox.run("echo ~/data/history/*.git").into()
}

fn history_has_side(sandbox: &Sandbox) -> bool {
    sandbox
        .try_run("git -C ~/data/history/*.git cat-file -e $(cat ~/side)")
        .code
        == 0
}

#[cfg(unix)]
#[test]
fn a_store_that_cannot_be_read_keeps_its_history_from_another_projects_gc() {
    let harms = [
        ("chmod 0 refs/snapshots", "chmod 700 refs/snapshots"),
        ("chmod 0 refs/snapshots/1", "chmod 600 refs/snapshots/1"),
        ("chmod 0 project.json", "chmod 600 project.json"),
        ("chmod 0 objects/pack", "chmod 700 objects/pack"),
        ("chmod 0 objects/pack/*.idx", "chmod 600 objects/pack/*.idx"),
        ("chmod 0 $store", "chmod 700 $store"),
        ("mv project.json ~/kept", "mv ~/kept project.json"),
        (
            "mv refs/snapshots/1 ~/kept; echo junk > refs/snapshots/1",
            "mv ~/kept refs/snapshots/1",
        ),
        (
            "mv refs/snapshots/1 ~/kept; echo junk > packed-refs",
            "rm packed-refs; mv ~/kept refs/snapshots/1",
        ),
    ];
    for (harm, mend) in harms {
        let sandbox = Sandbox::with(REPOSITORY);
        sandbox.run(&format!(
            "cb save; mkdir ../gone; cd ../gone; {REPOSITORY}; cb save; rm -rf ../gone"
        ));
        let store = store_of(&sandbox, "gone");
        let script = format!(
            "store='{}'; cd $store; {harm}
            claude-backup -C ~/app gc || echo \"gc ended with $?\"
            {mend}; cd ~; claude-backup -C gone restore; git -C gone fsck; git -C gone log --oneline",
            store.display()
        );
        let ran = sandbox.as_a_user(&script);
        assert_eq!(ran.code, 0, "{harm}: {ran:?}");
        ran.says("gc ended with 1")
            .says("no git history was freed")
            .says("first");
    }
}

#[cfg(unix)]
#[test]
fn a_pin_that_cannot_be_read_still_holds() {
    let sandbox = Sandbox::with(REPOSITORY);
    sandbox.run("for n in 1 2 3; do echo $n > f; cb save; done; cb pin 1");
    let marks = sandbox.store().join("marks");
    let script = format!(
        "chmod 0 '{0}'; claude-backup gc --keep 1 || echo \"gc ended with $?\"; chmod 700 '{0}'
        claude-backup show 1 f; claude-backup show 2 f",
        marks.display()
    );
    let ran = sandbox.as_a_user(&script).exits(0).says("could not read");
    assert_eq!(ran.out, "gc ended with 1\n1\n2\n");
}

#[cfg(unix)]
#[test]
fn a_pack_that_cannot_be_opened_is_never_removed() {
    for git_dir in ["~/data/stores/app-*", "~/data/history/*.git"] {
        for command in ["gc --keep 1", "verify --repair"] {
            let sandbox = Sandbox::with(REPOSITORY);
            sandbox.run(DROPPED_BRANCH);
            let script = format!(
                "chmod 0 {git_dir}/objects/pack/*.pack; claude-backup {command} || echo \"ended with $?\"
                chmod 600 {git_dir}/objects/pack/*.pack; claude-backup verify"
            );
            let ran = sandbox.as_a_user(&script);
            assert_eq!(ran.code, 0, "{git_dir} {command}: {ran:?}");
            ran.says("ended with 1");
        }
    }
}

#[test]
fn history_goes_with_the_last_snapshot_that_needs_it_and_comes_back_when_needed() {
    let sandbox = Sandbox::with(REPOSITORY);
    sandbox.run(DROPPED_BRANCH);
    sandbox.ok("gc");
    assert!(history_has_side(&sandbox));
    let all_needed = packs(&only_history(&sandbox));
    sandbox.ok("gc");
    assert_eq!(packs(&only_history(&sandbox)), all_needed);

    sandbox.ok("gc 1");
    assert!(!history_has_side(&sandbox));
    sandbox.run("cb verify; git branch side $(cat ~/side); cb save --no-push; cb verify");
    assert!(history_has_side(&sandbox));
}

#[test]
fn history_with_a_hole_is_left_whole() {
    let sandbox = Sandbox::with(REPOSITORY);
    sandbox.ok("save");
    let first = packs(&only_history(&sandbox)).remove(0);
    sandbox.run(&format!(
        "git commit -q --allow-empty -m second; {DROPPED_BRANCH}"
    ));
    std::fs::remove_file(first.with_extension("idx")).unwrap();
    sandbox.ok("gc 1 2").says("lacks objects");
    assert!(history_has_side(&sandbox) && first.exists());
}

#[test]
fn a_shallow_state_does_not_cut_the_history_that_a_whole_one_needs() {
    let sandbox = Sandbox::with(&format!(
        "{REPOSITORY}; git commit -q --allow-empty -m second"
    ));
    sandbox.run(DROPPED_BRANCH);
    sandbox.run("git rev-parse HEAD > .git/shallow; cb save; cb gc 1; cb verify; cb restore 2 --git --into ../whole");
    assert!(!history_has_side(&sandbox));
    assert_eq!(
        sandbox.run("git -C ../whole log --format=%s"),
        "second\nfirst"
    );
}

/// Runs `gc 1`, with `meanwhile` run just after its first copying of packs in `git_dir`.
#[cfg(unix)]
fn gc_interrupted_by(sandbox: &Sandbox, git_dir: &str, meanwhile: &str) {
    sandbox.bash(&format!(
        r#"mkdir ~/bin; cat > ~/bin/git <<END
#!/bin/sh
$(command -v git) "\$@" || exit
case "\$*" in *pack-objects*{git_dir}*) mkdir ~/once 2>/dev/null && (
    for name in \$(env | sed -n 's/^\(GIT_[A-Z_]*\)=.*/\1/p' | grep -v 'AUTHOR\|COMMITTER'); do unset \$name; done
    cd ~/app; {meanwhile}
) </dev/null >/dev/null
esac
exit 0
END
        chmod +x ~/bin/git; PATH=~/bin:$PATH cb gc 1; test -d ~/once"#
    ));
}

#[cfg(unix)]
#[test]
fn a_snapshot_taken_during_gc_keeps_objects_that_were_about_to_go() {
    let sandbox = Sandbox::with(REPOSITORY);
    sandbox.run("echo old > again.db; echo '*.db' > .gitignore; cb save; rm again.db; cb save");
    gc_interrupted_by(
        &sandbox,
        "stores",
        "echo old > again.db; claude-backup save --no-push",
    );
    assert_eq!(sandbox.run("cb -q verify; cb show 3 again.db"), "old");

    let sandbox = Sandbox::with(REPOSITORY);
    sandbox.run(DROPPED_BRANCH);
    gc_interrupted_by(
        &sandbox,
        "history",
        "git branch side $(cat ~/side); claude-backup save --no-push",
    );
    assert!(history_has_side(&sandbox));
    assert_eq!(sandbox.json("verify")["snapshots"], 2);
}

#[test]
fn after_gc_the_store_is_sound_to_git_and_can_go_on_pushing() {
    let sandbox = Sandbox::with(REPOSITORY);
    let store = || sandbox.store().display().to_string();
    sandbox.run(
        "for n in 1 2 3; do echo version $n > f; cb save; done; cb gc --keep 1; cb show 1 f; cb gc",
    );
    let old_version = sandbox.run("echo version 1 | git hash-object --stdin");
    let mut has_old = sandbox.command("git");
    has_old.args(["-C", &store(), "cat-file", "-e", &old_version]);
    finish(has_old, b"").exits(1);
    sandbox.run(&format!("git -C '{}' fsck; echo 4 > f; cb save", store()));
    assert_eq!(sandbox.there("rev-list --count backup/app"), "4");
}

#[test]
fn gc_clears_old_leftovers_and_leaves_a_live_processs_files() {
    let sandbox = Sandbox::with(REPOSITORY);
    sandbox.ok("save");
    let store = sandbox.store();
    sandbox.run(&format!(
        "cd '{}'; mkdir .claude-backup-tmp-old; touch .claude-backup-tmp-old/f .claude-backup-tmp-new objects/pack/tmp_pack_1
        touch -t 202001010000 .claude-backup-tmp-old project.json; cb -C ~/app gc",
        store.display()
    ));
    let exists = |name| store.join(name).exists();
    assert!(!exists(".claude-backup-tmp-old") && !exists("objects/pack/tmp_pack_1"));
    assert!(exists(".claude-backup-tmp-new") && exists("project.json"));
}

#[test]
fn many_small_packs_of_history_are_joined_and_nothing_is_lost() {
    let sandbox = Sandbox::with(REPOSITORY);
    sandbox.run("for n in $(seq 10); do echo $n > f; git commit -qam $n; cb save --no-push; done");
    assert_eq!(packs(&only_history(&sandbox)).len(), 10);
    sandbox.run("cb gc; cb verify");
    assert!(packs(&only_history(&sandbox)).len() < 5);
}

#[test]
fn a_repair_rebuilds_a_lost_index() {
    for git_dir in ["~/data/stores/app-*", "~/data/history/*.git"] {
        let sandbox = Sandbox::with(REPOSITORY);
        sandbox.run(&format!(
            "cb save --no-push; rm -rf .git f {git_dir}/objects/pack/*.idx"
        ));
        sandbox.cb("verify").exits(1);
        sandbox.run("cb verify --repair; cb restore 1; git fsck; git diff --exit-code");
    }
}

#[test]
fn a_history_is_kept_whole_for_the_snapshots_from_before_or_after_it_was_shallow() {
    for (clone, change, whole) in [("--depth 1", "--unshallow", 2), ("", "--depth 1", 1)] {
        let sandbox = Sandbox::with(&format!(
            "git init -q ~/origin; for n in 1 2 3; do echo $n > ~/origin/f; git -C ~/origin add f; git -C ~/origin commit -qm $n; done
            git clone -q {clone} file://$HOME/origin ."
        ));
        sandbox.run(&format!(
            "echo unneeded | git hash-object -w --stdin; cb save; git fetch -q {change}; cb save
            rm -rf .git ~/origin; cb gc; cb verify; cb restore {whole} --git --into ~/out"
        ));
        assert_eq!(
            sandbox.run("git -C ~/out log --format=%s -p -- f | grep -c '^+[123]'"),
            "3"
        );
    }
}
