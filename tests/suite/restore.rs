use serde_json::json;

use crate::sandbox::{PROJECT, Sandbox, files, random_edits, tree};

#[test]
fn an_exact_rewind_gives_the_original_and_undo_gives_the_damage_back() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let sandbox = Sandbox::with(&format!(
            "echo '*.db' > .gitignore; {}",
            random_edits(&mut random, 25)
        ));
        let original = files(&sandbox.project);
        sandbox.run(&format!(
            "cb save; touch damage; {}",
            random_edits(&mut random, 12)
        ));
        let damaged = files(&sandbox.project);
        sandbox.ok("restore 1 --clean");
        assert_eq!(files(&sandbox.project), original, "seed {seed}");
        sandbox.ok("undo");
        assert_eq!(files(&sandbox.project), damaged, "seed {seed}");
    }
}

#[test]
fn restore_is_additive_narrows_to_paths_and_leaves_git_alone() {
    let sandbox = Sandbox::ready();
    sandbox
        .run("rm -r src docs empty link; echo new > new.txt; git commit -qam gone; chmod 644 .env");
    let git = tree(&sandbox.project.join(".git"), &[]);
    let damaged = files(&sandbox.project);
    sandbox.ok("restore 1 --dry-run").says("src/app.py");
    assert_eq!(
        (files(&sandbox.project), sandbox.numbers()),
        (damaged, vec![1])
    );
    sandbox.ok("restore 1 src");
    assert!(sandbox.read("src/app.py").is_some() && sandbox.read("docs/guide.md").is_none());
    sandbox.run("cb restore 1; test -d empty -a -f new.txt");
    #[cfg(unix)]
    sandbox.bash("test -L link; ls -l .env | grep -q '^-rw-------'");
    assert_eq!(tree(&sandbox.project.join(".git"), &[]), git);
}

#[test]
fn what_no_snapshot_holds_is_never_deleted_or_overwritten() {
    let sandbox = Sandbox::with(&format!("{PROJECT} echo small > grown; echo file > spot"));
    sandbox.configure(json!({"max_file_mb": 0.001, "max_ignored_mb": 0}));
    sandbox.run("cb save; seq 9999 > grown; seq 9999 > huge; echo '*.log' >> .gitignore; echo log > a.log; rm spot notes.txt; mkdir spot; seq 9999 > spot/big");
    sandbox
        .cb("restore 1 --clean")
        .exits(1)
        .says("grown")
        .says("spot/big");
    sandbox.run("for file in grown huge spot/big; do seq 9999 | cmp - $file; done; test -f a.log -a -f .env -a -f notes.txt");
}

#[cfg(unix)]
#[test]
fn nothing_is_written_through_a_link() {
    let sandbox = Sandbox::ready();
    sandbox.run("mkdir ../elsewhere; echo theirs > ../elsewhere/app.py; rm -r src docs notes.txt; ln -s ../elsewhere src; ln -s .git docs; ln -s ../elsewhere/app.py notes.txt");
    let outside = [
        tree(&sandbox.home.join("elsewhere"), &[]),
        tree(&sandbox.project.join(".git"), &[]),
    ];
    sandbox
        .run("cb restore 1 src/app.py; cb restore 1; test ! -L src -a ! -L docs -a ! -L notes.txt");
    assert_eq!(
        [
            tree(&sandbox.home.join("elsewhere"), &[]),
            tree(&sandbox.project.join(".git"), &[])
        ],
        outside
    );
    sandbox.run("cb undo; test -L docs");
}

#[test]
fn a_bare_restore_after_the_damage_points_to_the_snapshot_before_it() {
    let sandbox = Sandbox::ready();
    sandbox.act("rm -rf src");
    sandbox.run("echo mine >> notes.txt");
    sandbox
        .cb("restore")
        .exits(1)
        .says("claude-backup restore 1");
    sandbox.act("echo x > later.txt");
    sandbox
        .cb("restore")
        .exits(1)
        .says("claude-backup restore 1");
    sandbox
        .cb("restore src")
        .exits(1)
        .says("claude-backup recover src");
}

#[test]
fn a_deleted_project_comes_back_whole() {
    let sandbox = Sandbox::ready();
    let before = (files(&sandbox.project), sandbox.git_state(&sandbox.project));
    sandbox.run("cd ..; rm -rf app");
    sandbox.ok("projects").says("deleted");
    sandbox.ok("restore");
    assert_eq!(
        (files(&sandbox.project), sandbox.git_state(&sandbox.project)),
        before
    );
}

#[test]
fn into_writes_elsewhere_and_overwrites_nothing_there() {
    let sandbox = Sandbox::ready();
    sandbox.run("mkdir ../out; echo mine > ../out/notes.txt");
    sandbox
        .cb("restore 1 --into ../out --clean")
        .exits(1)
        .says("notes.txt");
    assert_eq!(
        [
            sandbox.read("../out/notes.txt"),
            sandbox.read("../out/README.md")
        ],
        [Some("mine\n".into()), Some("readme\n".into())]
    );
}

#[test]
fn recover_takes_each_from_the_newest_snapshot_that_has_it() {
    let sandbox = Sandbox::ready();
    sandbox.run("rm docs/guide.md; echo v2 > notes.txt; cb save; rm notes.txt src/util.py .env; cb save; rm README.md; cb save");
    sandbox.cb("recover notes.txt nothing-like-it").exits(1);
    assert_eq!(sandbox.read("notes.txt"), None);
    sandbox.run("cd docs; cb recover ../notes.txt guide src '*.md' .env");
    assert_eq!(
        sandbox.run("cat notes.txt docs/guide.md src/util.py README.md .env"),
        "v2\nguide\nutil\nreadme\nKEY=s3cr3t-value"
    );
}

#[test]
fn undo_keeps_later_work_and_refuses_to_lose_any() {
    let sandbox = Sandbox::ready();
    sandbox.act("rm -r docs; echo bad > README.md; echo junk > junk");
    sandbox.act("echo later > notes.txt");
    sandbox.run("echo mine > README.md");
    let before = files(&sandbox.project);
    sandbox.cb("undo 1").exits(3).says("README.md");
    assert_eq!(files(&sandbox.project), before);
    sandbox.ok("undo 1 --force");
    assert_eq!(
        sandbox.run("test ! -e junk; cat docs/guide.md README.md notes.txt"),
        "guide\nreadme\nlater"
    );
    sandbox.ok("undo 3");
    assert_eq!(files(&sandbox.project), before, "undoing an undo redoes");
}

#[test]
fn bare_undo_walks_back_even_when_the_agent_runs_it() {
    let sandbox = Sandbox::ready();
    let original = files(&sandbox.project);
    for command in [
        "echo 1 > notes.txt",
        "ls",
        "echo 2 > notes.txt",
        "true > /dev/null",
        "claude-backup undo",
        "claude-backup undo",
    ] {
        sandbox.act(command);
    }
    assert_eq!(files(&sandbox.project), original);
    sandbox.cb("undo").exits(1);
}

#[test]
fn a_session_is_undone_whole_or_not_at_all() {
    let sandbox = Sandbox::ready();
    sandbox.run("echo user > mine.txt");
    let original = files(&sandbox.project);
    for command in [
        "mv src lib",
        "echo x >> lib/app.py",
        "mkdir -p a/b; echo y > a/b/c",
        "rm README.md; chmod 700 run.sh",
    ] {
        sandbox.act(command);
    }
    sandbox.run("cp a/b/c ../c; echo changed > a/b/c");
    let before = files(&sandbox.project);
    sandbox.cb("undo --session one").exits(3);
    assert_eq!(files(&sandbox.project), before);
    sandbox.run("cp ../c a/b/c");
    sandbox.ok("undo --session one").says("beyond files");
    assert_eq!(files(&sandbox.project), original);
}

#[test]
fn overlapping_actions_are_said_to_overlap() {
    let sandbox = Sandbox::ready();
    let mut slow = sandbox.payload("PreToolUse", "Bash", json!({"command": "make"}));
    sandbox.hook(&slow).is_silent();
    sandbox.act("echo new > $(echo notes.txt)");
    slow["hook_event_name"] = json!("PostToolUseFailure");
    sandbox.hook(&slow).is_silent();
    sandbox
        .ok("undo 1 --dry-run")
        .says("overlapped with action 2");
}

#[test]
fn a_call_that_never_ran_is_not_credited_with_the_next_ones_changes() {
    let sandbox = Sandbox::ready();
    sandbox.verdict("make").is_silent();
    sandbox.act("touch a");
    sandbox.event("Stop").is_silent();
    assert_eq!(sandbox.json("log")[1]["changed"], json!([]));
}

#[test]
fn rewinding_one_folder_after_random_edits_touches_nothing_else() {
    for seed in 0..6 {
        let sandbox = Sandbox::with("git init -q");
        let mut random = fastrand::Rng::with_seed(seed);
        sandbox.run(&format!(
            "{}\n[ -d a ] || rm -f a; mkdir -p a; rm -rf a/b; mkdir -p a/b/a; echo 1 > a/b/a/f",
            random_edits(&mut random, 25)
        ));
        let seq = sandbox.json("save --no-push")["seq"].clone();
        let before = files(&sandbox.project);
        sandbox.run(&format!(
            "{}\n[ -d a ] || rm -f a; rm -rf a/b/a",
            random_edits(&mut random, 25)
        ));
        let after = files(&sandbox.project);
        sandbox.ok(&format!("restore {seq} a/b --clean"));
        let wanted = before.iter().filter(|(path, _)| path.starts_with("a/b"));
        let kept = after.iter().filter(|(path, _)| !path.starts_with("a/b"));
        let mut expected: std::collections::BTreeMap<_, _> = wanted
            .chain(kept)
            .map(|(path, what)| (path.clone(), what.clone()))
            .collect();
        expected
            .entry("a".into())
            .or_insert(before[std::path::Path::new("a")].clone());
        assert_eq!(files(&sandbox.project), expected, "seed {seed}");
    }
}

fn run_sql(sandbox: &Sandbox, sql: &str) {
    let ledger = rusqlite::Connection::open(sandbox.store().join("ledger.sqlite")).unwrap();
    ledger.execute_batch(sql).unwrap();
}

/// Makes the ledger refuse every `INSERT` or every `UPDATE`.
fn break_ledger(sandbox: &Sandbox, statement: &str) {
    let refusal = "SELECT RAISE(FAIL, 'no room')";
    run_sql(
        sandbox,
        &format!("CREATE TRIGGER refuse BEFORE {statement} ON actions BEGIN {refusal}; END"),
    );
}

#[cfg(unix)]
#[test]
fn a_result_that_cannot_be_saved_fails_the_command_and_keeps_the_files() {
    for command in ["restore 1", "recover notes.txt", "undo"] {
        let sandbox = Sandbox::ready();
        sandbox.act("rm notes.txt");
        let refs = sandbox.store().join("refs/snapshots");
        let script = format!("chmod 500 '{}'; claude-backup -q {command}", refs.display());
        sandbox
            .as_a_user(&script)
            .exits(1)
            .says("no snapshot of the result could be taken");
        assert_eq!(
            sandbox.read("notes.txt").as_deref(),
            Some("notes\n"),
            "{command}"
        );
    }
}

#[test]
fn an_end_that_cannot_be_recorded_fails_the_command_and_keeps_the_files() {
    for command in ["restore 1", "undo"] {
        let sandbox = Sandbox::ready();
        sandbox.act("rm notes.txt");
        break_ledger(&sandbox, "UPDATE");
        let report = sandbox
            .cb(&format!("--json {command}"))
            .exits(1)
            .says("could not be recorded")
            .json();
        assert_eq!(report["unrecorded"].as_array().unwrap().len(), 1);
        assert_eq!(
            sandbox.read("notes.txt").as_deref(),
            Some("notes\n"),
            "{command}"
        );
    }
}

#[test]
fn without_a_ledger_undo_changes_nothing_and_restore_says_that_it_is_unrecorded() {
    let sandbox = Sandbox::ready();
    sandbox.act("rm notes.txt");
    break_ledger(&sandbox, "INSERT");
    sandbox.cb("undo").exits(1).says("nothing was changed");
    assert_eq!(sandbox.read("notes.txt"), None);
    sandbox
        .cb("restore 1")
        .exits(1)
        .says("The state before it is snapshot 2");
    assert_eq!(sandbox.read("notes.txt").as_deref(), Some("notes\n"));
}

#[test]
fn a_garbled_ledger_row_is_never_half_undone() {
    for column in ["touched", "undoes"] {
        let sandbox = Sandbox::ready();
        sandbox.run("echo theirs > ../outside");
        sandbox.act("rm notes.txt ../outside");
        run_sql(&sandbox, &format!("UPDATE actions SET {column} = '[{{'"));
        sandbox
            .cb("undo")
            .exits(1)
            .says("ledger.sqlite is damaged")
            .says(column);
        assert_eq!(sandbox.read("notes.txt"), None);
        sandbox.ok("restore 1 notes.txt");
    }
}

#[cfg(unix)]
#[test]
fn a_folder_that_cannot_be_listed_is_not_replaced_by_a_file() {
    let sandbox = Sandbox::ready();
    sandbox.run("rm notes.txt; mkdir notes.txt; echo mine > notes.txt/mine; chmod 300 notes.txt");
    for flag in ["--dry-run", ""] {
        sandbox
            .as_a_user(&format!("claude-backup restore 1 notes.txt {flag}"))
            .exits(1)
            .says("could not read");
    }
    assert_eq!(sandbox.read("notes.txt/mine").as_deref(), Some("mine\n"));
}

#[cfg(unix)]
#[test]
fn files_come_back_into_a_folder_that_is_closed() {
    let sandbox = Sandbox::ready();
    sandbox.run("rm src/util.py; chmod 000 src");
    sandbox.as_a_user("claude-backup restore 1 src").exits(0);
    assert_eq!(sandbox.run("chmod 700 src; cat src/util.py"), "util");
}

#[test]
fn a_snapshot_with_no_files_gives_an_empty_folder_and_says_so() {
    let sandbox = Sandbox::with("");
    sandbox.ok("save --no-push");
    let out = sandbox.home.join("new/out");
    sandbox.ok("restore 1 --into ../new/out --dry-run");
    assert!(!out.exists());
    sandbox
        .ok("restore 1 --into ../new/out")
        .says("is an empty folder");
    assert_eq!(out.read_dir().unwrap().count(), 0);

    std::fs::remove_dir(&sandbox.project).unwrap();
    let mut restore = sandbox.command(crate::sandbox::BINARY);
    restore
        .current_dir(&sandbox.home)
        .args(["-C", "app", "restore", "1"]);
    crate::sandbox::finish(restore, b"").exits(0);
    assert!(sandbox.project.is_dir());
}
