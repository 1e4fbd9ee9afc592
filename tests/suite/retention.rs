//! What upkeep drops by itself, and what it never does.

use serde_json::json;

use crate::sandbox::{PROJECT, Sandbox};

const CHURN: &str = "for n in 1 2 3 4 5 6; do head -c 1000000 /dev/urandom > big.db; cb save; done";

#[test]
fn the_largest_project_pays_for_the_size_limit() {
    // The first limit can be met, and the second cannot.
    for limit in [0.0035, 0.0005] {
        let sandbox = Sandbox::with(PROJECT);
        sandbox.run(&format!(
            "cb save; echo KEY=2 > .env; cb save; mkdir ../large; cd ../large; {PROJECT} {CHURN}"
        ));
        sandbox.configure(json!({"max_store_gb": limit}));
        let ran = sandbox.ok("gc");
        assert_eq!(
            ran.err.contains("past max_store_gb"),
            limit < 0.001,
            "{ran:?}"
        );
        assert_eq!(sandbox.numbers(), [2, 1]);
        sandbox.run("cd ../large; cb show 6 big.db | cmp - big.db; test $(cb --json list | grep -c '\"seq\"') -le 3");
    }
}

#[test]
fn superseded_versions_go_first_and_a_last_copy_never() {
    let sandbox = Sandbox::with(&format!("{PROJECT} head -c 1000000 /dev/urandom > big.db"));
    sandbox.act("rm .env");
    sandbox.run(&format!("echo KEY=stand-in > .env; {CHURN}"));
    sandbox.configure(json!({"max_store_gb": 0.0025}));
    sandbox.ok("gc");
    assert_eq!(sandbox.numbers(), [8, 2, 1]);

    sandbox.configure(json!({"max_store_gb": 0.0015}));
    sandbox.ok("gc").says("last copy");
    assert_eq!(sandbox.numbers(), [8, 1]);
    assert_eq!(sandbox.run("cb show 1 .env"), "KEY=s3cr3t-value");
    sandbox.run("cb gc --keep 1; echo x > x; cb save");
    assert_eq!(sandbox.numbers(), [9, 8]);
}

#[test]
fn a_stand_in_under_the_same_name_does_not_make_a_last_copy_superseded() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.act("rm .env && cp README.md .env");
    sandbox.run(CHURN);
    sandbox.configure(json!({"max_store_gb": 0.002}));
    sandbox.run("cb gc; cb undo; grep s3cr3t .env");

    sandbox.run("cb gc --keep 1");
    sandbox.ok("log").says("no longer kept");
}

#[test]
fn renames_and_what_a_build_makes_anew_do_not_fill_the_limit() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.run("for n in 1 2 3 4; do head -c 1000000 /dev/urandom > big.db; cb save; rm big.db; cb save; done
        echo 1 > notes.txt; cb save; mv notes.txt moved.txt; cb save");
    sandbox.configure(json!({"max_store_gb": 0.001}));
    sandbox.ok("gc");
    assert_eq!(sandbox.numbers(), [10, 7, 1]);
}

#[test]
fn the_last_copy_of_a_file_from_outside_any_project_stays() {
    let sandbox = Sandbox::with(&format!("{PROJECT} echo one > ~/one; echo two > ~/two"));
    sandbox.act("rm ~/one");
    sandbox.act("rm ~/two");
    sandbox.configure(json!({"max_store_gb": 0.000_001}));
    sandbox.run("cb push; cb gc; cb -C ~ recover ~/one; grep one ~/one");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs faketime; .ci/run includes it"]
fn a_last_copy_stays_for_a_week_of_real_days_whatever_the_clock_says() {
    let sandbox = Sandbox::with_bash(PROJECT);
    sandbox.configure(json!({"keep_days": 1}));
    sandbox.bash(
        "cb save; echo KEY=last > .env; cb save; rm .env; cb save; echo 2 > notes.txt; cb save",
    );
    let gc_on_day = |day: i32| sandbox.bash(&format!("faketime -f {day:+}d claude-backup gc"));
    for day in [400, -400, 0, 400, 0, 2, 4, 6] {
        gc_on_day(day);
        assert_eq!(sandbox.numbers(), [4, 3, 2], "day {day}");
    }
    for day in [8, 10, 12, 14] {
        gc_on_day(day);
    }
    assert_eq!(sandbox.numbers(), [4]);
}

#[test]
fn the_private_journal_stays_short_and_forgets_nothing() {
    let sandbox = Sandbox::with(&format!("{PROJECT} echo out/ >> .gitignore"));
    sandbox.run(
        "long=$(printf %0100d 0); cp .env ../env; cb save; rm .env
        for build in $(seq 8); do
            rm -rf out; mkdir out; for n in $(seq 400); do echo s3cr3t $build $n > out/$build-$n-$long; done
            cb save --no-push
        done; cb push; cb gc --keep 1",
    );
    let size = |name| sandbox.store().join(name).metadata().unwrap().len();
    assert!(size("private") <= 128 * 1024 && size("private-older") < 60_000);

    sandbox.run(
        "rm -r .gitignore out; cp ../env renamed; echo s3cr3t-new > .env; echo s3cr3t 1 7 > copied
        echo public > fresh; cb push",
    );
    assert!(!sandbox.is_on_remote("s3cr3t"));
    assert_eq!(sandbox.there("show backup/app:fresh"), "public");
    sandbox.run("echo released > .env; git add .env; git commit -qm env; cb push");
    assert_eq!(sandbox.there("show backup/app:.env"), "released");
}
