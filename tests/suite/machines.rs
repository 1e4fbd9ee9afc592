//! One machine's prune leaves every other machine its newest snapshot.

use crate::sandbox::{PROJECT, Sandbox};

/// Run in a subshell, `other` goes to a second machine's clone of the project.
pub const OTHER: &str = r#"other() {
    [ -d ~/other/app ] || git clone -q ~/app ~/other/app
    cd ~/other/app; export CLAUDE_BACKUP_HOME=$HOME/other/data
}
"#;

/// The first machine's last snapshots change no shared file, so they lean on an older commit.
fn pruned_by_another(setup: &str) -> Sandbox {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.run(&format!(
        "{OTHER} {setup}; echo outdated > notes.txt; cb push; echo newest > notes.txt; cb push
        git branch wip; cb push; echo KEY=newest > .env; git tag last; cb push
        (other; for n in 1 2; do echo $n > theirs; cb push; done; sleep 2.1; cb prune --older-than 1s --yes)"
    ));
    sandbox
}

#[test]
fn each_machines_newest_snapshot_survives_a_prune() {
    for (setup, key, env) in [
        ("true", "", None),
        (
            "cb keygen > ../key",
            "--identity ../key",
            Some("KEY=newest\n"),
        ),
    ] {
        let sandbox = pruned_by_another(setup);
        let id = sandbox.json("list")[0]["id"].as_str().unwrap().to_string();
        sandbox.run(&format!(
            r#"cb rescue "$REMOTE" app ../ours --at {id} {key}; cb rescue "$REMOTE" app ../theirs {key}"#
        ));
        assert_eq!(
            sandbox.run("cat ../ours/notes.txt ../theirs/theirs"),
            "newest\n2"
        );
        assert_eq!(sandbox.read("../ours/.env").as_deref(), env);
        assert_eq!(
            sandbox.git_state(&sandbox.home.join("ours")),
            sandbox.git_state(&sandbox.project)
        );
        assert!(!sandbox.there("log -p backup/app").contains("outdated"));
        sandbox.ok("verify --remote");
    }
}

#[test]
fn a_machine_goes_on_after_a_prune_and_brings_back_nothing_pruned() {
    for prunes_again in [
        "true",
        "(other; echo 3 > theirs; cb push; sleep 2.1; cb prune --older-than 1s --yes)",
    ] {
        let sandbox = pruned_by_another("true");
        let pushed = sandbox
            .try_run(&format!(
                "{OTHER} {prunes_again}; echo next > notes.txt; cb push; cb status"
            ))
            .exits(0);
        assert!(!format!("{pushed:?}").contains("rewritten"), "{pushed:?}");
        assert!(!sandbox.there("log -p backup/app").contains("outdated"));
        sandbox.run(
            r#"cb verify --remote; cb rescue "$REMOTE" app ../out; cmp notes.txt ../out/notes.txt"#,
        );
        assert_eq!(
            sandbox.git_state(&sandbox.home.join("out")),
            sandbox.git_state(&sandbox.project)
        );
    }
}

#[test]
fn a_path_that_another_machine_has_pruned_is_a_gap_here() {
    let sandbox = Sandbox::with(&format!("{PROJECT} rm .env"));
    sandbox.run(&format!(
        "{OTHER} cb push; (other; cb push; cb prune --path notes.txt --yes); cb doctor || true"
    ));
    assert!(sandbox.gaps().contains(&"private-not-pushed".into()));
}
