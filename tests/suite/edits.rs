//! Round an edit tool only its targets are saved at once, and the rest in the background.

use serde_json::{Value, json};

use crate::sandbox::{PROJECT, Sandbox, files, random_edits};

const PRIVATE: &str = "a private line that no scan has seen";

/// With enough files for a scan to be worth putting off.
fn pushed(project: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!(
        "{project}\nmkdir filler; cd filler; touch $(seq 260)"
    ));
    sandbox.ok("push");
    sandbox
}

fn edit_of(sandbox: &Sandbox, path: &str) -> Value {
    let input = json!({"file_path": sandbox.project.join(path), "content": ""});
    sandbox.payload("PreToolUse", "Write", input)
}

/// While this is held, nothing happens in the background.
fn hold_worker(sandbox: &Sandbox) -> std::fs::File {
    let lock = std::fs::File::create(sandbox.store().join("locks/worker")).unwrap();
    lock.lock().unwrap();
    lock
}

fn newest(sandbox: &Sandbox, path: &str) -> String {
    sandbox.cb(&format!("show latest {path}")).out
}

#[test]
fn the_targets_are_saved_at_once_and_the_rest_follows() {
    let sandbox = pushed(PROJECT);
    let held = hold_worker(&sandbox);
    sandbox.run(
        "echo mine > src/util.py; echo beside > src/app.py; echo far > docs/guide.md; rm notes.txt",
    );
    sandbox.between(edit_of(&sandbox, "src/util.py"), "echo agent > src/util.py");
    sandbox.between(
        edit_of(&sandbox, "new/deep/f"),
        "mkdir -p new/deep; echo made > new/deep/f",
    );
    assert_eq!(newest(&sandbox, "src/util.py"), "agent\n");
    assert_eq!(newest(&sandbox, "new/deep/f"), "made\n");
    assert_eq!(newest(&sandbox, "src/app.py"), "app\nedited\n");
    assert_eq!(newest(&sandbox, "notes.txt"), "notes\n");

    drop(held);
    sandbox.until(|| newest(&sandbox, "docs/guide.md") == "far\n");
    assert_eq!(sandbox.json("save --no-push")["created"], false);
    sandbox.ok("undo");
    sandbox.ok("undo");
    assert_eq!(sandbox.read("src/util.py").unwrap(), "mine\n");
    assert_eq!(sandbox.read("src/app.py").unwrap(), "beside\n");
    assert!(!sandbox.project.join("new").exists());
}

#[test]
fn a_later_destructive_command_gets_the_whole_tree_pushed() {
    let sandbox = pushed(PROJECT);
    let _held = hold_worker(&sandbox);
    sandbox.run("echo far > docs/guide.md; echo mine > README.md");
    sandbox.between(edit_of(&sandbox, "README.md"), "echo agent > README.md");
    sandbox.verdict("rm -r docs").is_silent();
    assert_eq!(sandbox.there("show backup/app:docs/guide.md"), "far");
    assert_eq!(sandbox.there("show backup/app~2:README.md"), "mine");
}

#[test]
fn a_copy_of_a_private_file_that_no_scan_has_seen_is_not_pushed() {
    let afterwards = [
        "",
        "undo --dry-run",
        "overwrite",
        "add to it",
        "edit the original",
    ];
    for then in afterwards {
        for pusher in ["push", "projects --push"] {
            let sandbox = pushed(PROJECT);
            let _held = hold_worker(&sandbox);
            sandbox.run(&format!("echo {PRIVATE} > docs/.env; sleep 0.05"));
            sandbox.between(edit_of(&sandbox, "src/copy"), "cp docs/.env src/copy");
            match then {
                "" => {}
                "overwrite" => {
                    sandbox.between(edit_of(&sandbox, "src/copy"), "echo other > src/copy")
                }
                "add to it" => {
                    sandbox.between(edit_of(&sandbox, "src/copy"), "echo more >> src/copy")
                }
                "edit the original" => sandbox.between(edit_of(&sandbox, "docs/.env"), "true"),
                command => drop(sandbox.ok(command)),
            }
            sandbox.between(edit_of(&sandbox, "README.md"), "echo agent > README.md");
            sandbox.cb(pusher);
            assert_eq!(sandbox.there("show backup/app:README.md"), "agent");
            assert!(!sandbox.is_on_remote(PRIVATE), "{then}, {pusher}");
        }
    }
}

#[test]
fn a_damaged_list_of_such_copies_stops_pushes_and_is_not_called_sound() {
    let sandbox = pushed(PROJECT);
    let _held = hold_worker(&sandbox);
    sandbox.run(&format!("echo {PRIVATE} > docs/.env; sleep 0.05"));
    sandbox.between(edit_of(&sandbox, "src/copy"), "cp docs/.env src/copy");
    sandbox.ok("save --no-push");
    let list = sandbox.store().join("late-copies");
    assert!(list.exists());
    std::fs::write(&list, "garbled").unwrap();
    for command in ["verify", "verify --repair", "push"] {
        sandbox.cb(command).exits(1).says("late-copies to push");
    }
    sandbox.cb("verify --repair").says("a repair cannot mend");
    assert!(!sandbox.is_on_remote(PRIVATE));
    std::fs::remove_file(list).unwrap();
    sandbox.run("cb verify; cb push");
}

#[test]
fn a_file_that_an_edit_has_given_a_second_name_is_saved_under_both() {
    let sandbox = pushed(PROJECT);
    let _held = hold_worker(&sandbox);
    let (first, second) = (
        sandbox.project.join("README.md"),
        sandbox.project.join("src/twin"),
    );
    std::fs::hard_link(first, second).unwrap();
    sandbox.between(edit_of(&sandbox, "src/twin"), "echo both >> src/twin");
    assert!(newest(&sandbox, "README.md").contains("both"));
}

#[test]
fn a_source_that_a_build_copies_afterwards_is_pushed() {
    let sandbox = pushed(PROJECT);
    let _held = hold_worker(&sandbox);
    sandbox.between(edit_of(&sandbox, "src/page"), "echo page > src/page");
    sandbox.run("sleep 0.05; cp src/page built.db");
    sandbox.ok("push");
    assert_eq!(sandbox.there("show backup/app:src/page"), "page");
}

#[test]
fn an_edit_of_the_rules_first_sees_what_they_hide() {
    for rules in [".gitignore", ".git/info/exclude"] {
        let sandbox = pushed(&format!(
            "git init -q; mkdir -p docs .git/info; echo hidden > {rules}; echo r > r"
        ));
        let _held = hold_worker(&sandbox);
        sandbox.run(&format!("echo {PRIVATE} > docs/hidden"));
        sandbox.between(edit_of(&sandbox, rules), &format!("echo other > {rules}"));
        sandbox.ok("push");
        assert!(!sandbox.is_on_remote(PRIVATE), "{rules}");
    }
}

#[test]
fn bulk_data_stays_in_the_snapshot_and_is_saved_if_it_is_the_target() {
    let sandbox = pushed(PROJECT);
    sandbox.configure(json!({"max_ignored_mb": 0.001, "max_data_gb": 1}));
    sandbox.run("seq 1000 > big.db");
    sandbox.ok("save");
    let _held = hold_worker(&sandbox);
    let count = sandbox.json("list")[0]["files"].clone();
    sandbox.between(edit_of(&sandbox, "README.md"), "echo agent > README.md");
    assert_eq!(sandbox.json("list")[0]["files"], count);
    assert_eq!(Some(newest(&sandbox, "big.db")), sandbox.read("big.db"));

    sandbox.run("echo mine >> big.db; sleep 0.05");
    let before = sandbox.read("big.db");
    sandbox.between(edit_of(&sandbox, "big.db"), "seq 2000 > big.db; sleep 0.05");
    sandbox.ok("undo");
    assert_eq!(sandbox.read("big.db"), before);
}

#[test]
fn after_edits_among_random_changes_the_next_scan_misses_nothing() {
    for seed in 0..3 {
        let sandbox = pushed("git init -q; echo x.db > .gitignore");
        let _held = hold_worker(&sandbox);
        let mut random = fastrand::Rng::with_seed(seed);
        for round in 0..5 {
            for _ in 0..3 {
                sandbox.run(&random_edits(&mut random, 4));
                let target = random.choice(["a/b", "b", "a/a/x.db", "c d/b"]).unwrap();
                sandbox.between(edit_of(&sandbox, target), "true");
            }
            sandbox.ok("save --no-push");
            let copy = sandbox.root.join(round.to_string());
            sandbox.ok(&format!("restore latest --into '{}'", copy.display()));
            assert_eq!(
                files(&copy),
                files(&sandbox.project),
                "seed {seed}, round {round}"
            );
            let listed = sandbox
                .ok("--json files latest")
                .json()
                .as_array()
                .unwrap()
                .len();
            assert_eq!(
                sandbox.json("list")[0]["files"],
                listed,
                "seed {seed}, round {round}"
            );
        }
    }
}

#[test]
fn an_edit_does_not_hide_what_an_interrupted_or_background_command_did() {
    let interrupted = |sandbox: &Sandbox| drop(sandbox.verdict("rm -r docs").exits(0));
    let in_background = |sandbox: &Sandbox| {
        let input = json!({"command": "rm -r docs", "run_in_background": true});
        sandbox.between(sandbox.payload("PreToolUse", "Bash", input), "true");
    };
    for begin in [interrupted, in_background] {
        let sandbox = pushed(PROJECT);
        let _held = hold_worker(&sandbox);
        begin(&sandbox);
        sandbox.run("rm -r docs");
        sandbox.between(edit_of(&sandbox, "README.md"), "echo agent > README.md");
        sandbox.ok("undo 1");
        assert_eq!(sandbox.read("docs/guide.md").unwrap(), "guide\n");
        assert_eq!(sandbox.read("README.md").unwrap(), "agent\n");
    }
}

#[test]
fn a_spare_copy_of_an_ignored_file_that_no_scan_has_seen_is_not_pushed() {
    let sandbox = pushed(PROJECT);
    let _held = hold_worker(&sandbox);
    sandbox.run(&format!("echo {PRIVATE} > docs/notes.db"));
    let copy = "cp docs/notes.db docs/notes.db.bak; echo more >> docs/notes.db.bak";
    sandbox.between(edit_of(&sandbox, "docs/notes.db.bak"), copy);
    sandbox.ok("push");
    assert!(!sandbox.is_on_remote(PRIVATE));
}

#[test]
fn files_that_vanished_before_an_edit_that_waits_for_leave_are_told_of() {
    let sandbox = pushed(PROJECT);
    sandbox.run("rm -r filler");
    let mut edit = edit_of(&sandbox, "README.md");
    sandbox.hook(&edit).exits(0);
    sandbox.until(|| sandbox.json("list")[0]["files"].as_u64() < Some(260));
    edit["hook_event_name"] = json!("PostToolUse");
    sandbox.until(|| sandbox.hook(&edit).out.contains("260 files have vanished"));
}

#[test]
fn an_edit_whose_end_is_not_reported_can_be_undone_after_the_next() {
    let sandbox = pushed(PROJECT);
    let _held = hold_worker(&sandbox);
    sandbox.hook(&edit_of(&sandbox, "docs/guide.md")).exits(0);
    sandbox.run("truncate -s 0 docs/guide.md");
    sandbox.between(edit_of(&sandbox, "README.md"), "echo agent > README.md");
    sandbox.ok("undo 1");
    assert_eq!(sandbox.read("docs/guide.md").unwrap(), "guide\n");
}
