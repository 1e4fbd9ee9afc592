//! What is newest follows from the order of the work, whatever the clocks said.

use serde_json::json;

use crate::machines::OTHER;
use crate::sandbox::{PROJECT, Sandbox};

/// `at OFFSET ARGUMENTS` runs the program with its clock set wrong.
const AT: &str = r#"at() { offset=$1; shift; NO_FAKE_STAT=1 DONT_FAKE_MONOTONIC=1 faketime -f "$offset" claude-backup "$@"; }
"#;

#[test]
#[ignore = "needs faketime; .ci/run includes it"]
fn rescue_and_restore_take_the_last_snapshot() {
    for offsets in [
        ["+0d", "-1d", "-2d"],
        ["+9d", "+0d", "+5d"],
        ["-1d", "+400d", "-400d"],
    ] {
        for change in ["true", "echo $n > notes.txt"] {
            let sandbox = Sandbox::with_bash(PROJECT);
            sandbox.bash("cb keygen > ../key");
            for (n, offset) in offsets.iter().enumerate() {
                sandbox.bash(&format!(
                    "{AT} n={n}; echo $n > .env; git branch b$n; {change}; at {offset} push"
                ));
            }
            let newest = sandbox.git_state(&sandbox.project);
            sandbox.bash(r#"cb rescue "$REMOTE" app ../new --identity ../key; cb rescue "$REMOTE" app ../old --at '~1' --identity ../key
                cb verify --remote; cd; rm -rf app; cb -C app restore"#);
            assert_eq!(
                sandbox.bash("cat .env ../new/.env ../old/.env | xargs"),
                "2 2 1",
                "{offsets:?}"
            );
            assert_eq!(sandbox.git_state(&sandbox.home.join("new")), newest);
            assert_eq!(sandbox.git_state(&sandbox.project), newest);
        }
    }
}

#[test]
#[ignore = "needs faketime; .ci/run includes it"]
fn the_machine_that_pushed_last_wins_with_the_slower_clock() {
    let sandbox = Sandbox::with_bash(PROJECT);
    sandbox.bash(&format!(
        r#"{AT}{OTHER} at +30d push; git branch fast; at +30d push
        (other; git branch slow; echo slow > notes.txt; at -30d push)
        cb rescue "$REMOTE" app ../out"#
    ));
    assert_eq!(
        sandbox.bash("cd ../out; git branch --list slow fast | xargs; cat notes.txt"),
        "slow\nslow"
    );
}

#[test]
#[ignore = "needs faketime; .ci/run includes it"]
fn log_and_undo_follow_the_order_of_the_actions() {
    let sandbox = Sandbox::ready();
    for (n, (start, end)) in [("+0d", "+2d"), ("+1d", "-1d"), ("-3d", "-3d")]
        .iter()
        .enumerate()
    {
        let command = format!("echo {n} > notes.txt");
        let before = sandbox.payload("PreToolUse", "Bash", json!({"command": command}));
        let mut after = before.clone();
        after["hook_event_name"] = json!("PostToolUse");
        sandbox.bash(&format!(
            "{AT} echo '{before}' | at {start} hook; {command}; echo '{after}' | at {end} hook"
        ));
    }
    let log = sandbox.json("log");
    assert_eq!([&log[0]["id"], &log[1]["id"], &log[2]["id"]], [3, 2, 1]);
    for expected in ["1\n", "0\n", "notes\n"] {
        let undone = sandbox.try_bash(&format!("{AT} at -9d undo")).exits(0);
        assert!(!format!("{undone:?}").contains("overlapped"), "{undone:?}");
        assert_eq!(sandbox.read("notes.txt").unwrap(), expected);
    }
}

#[test]
#[ignore = "needs faketime; .ci/run includes it"]
fn a_file_that_is_being_written_is_not_swept_by_a_clock_that_is_ahead() {
    let sandbox = Sandbox::ready();

    sandbox.bash(&format!(
        "{AT} fresh='{0}/.claude-backup-tmp-a' old='{0}/.claude-backup-tmp-b'; touch $fresh; touch -t 202001010000 $old
        at +9d gc; test -e $fresh -a ! -e $old",
        sandbox.store().display()
    ));
}

#[test]
#[ignore = "needs faketime; .ci/run includes it"]
fn prune_drops_only_what_came_before_the_first_recent_snapshot() {
    let sandbox = Sandbox::with_bash(PROJECT);
    sandbox.bash(&format!(
        "{AT} for offset in -90d -80d +0d -70d -60d; do echo $offset > notes.txt; at $offset push; done
        cb prune --older-than 30d --yes"
    ));
    let kept = sandbox.try_bash(r#"cb --json rescue "$REMOTE" app"#).json();
    let numbers = kept
        .as_array()
        .unwrap()
        .iter()
        .map(|point| point["seq"].as_u64().unwrap());
    assert_eq!(Vec::from_iter(numbers), [5, 4, 3]);
    sandbox.bash("echo next > notes.txt; cb push; cb verify --remote");
}
