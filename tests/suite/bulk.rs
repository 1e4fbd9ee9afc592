//! Bulk data comes back, and what was not saved is never called nothing.

use serde_json::json;

use crate::agent::Call;
use crate::data::{MB, noise};
use crate::sandbox::Sandbox;

/// A hook has under a second to list a bulk folder, so a busy machine may need another try.
const TRIES: usize = 5;

#[test]
fn a_large_ignored_file_that_a_script_deletes_comes_back_and_is_never_pushed() {
    let sandbox = Sandbox::for_data(json!({"max_ignored_mb": 10}));
    sandbox.ok("keygen");
    let content = noise(1, 12 * MB);
    sandbox.put("dev.db", &content);
    sandbox.saved();
    sandbox.script(|| sandbox.remove("dev.db"));
    assert_eq!(sandbox.logged("", "changed"), json!([["dev.db"]]));
    sandbox.ok("undo");
    sandbox.holds("dev.db", &content);
    sandbox.ok("push");
    assert!(crate::data::size_of(&sandbox.remote) < MB);
    let status = sandbox.json("status");
    assert_eq!(status["bulk"]["saved_bytes"], 12 * MB);
    assert_eq!(status["safe"], true);
    assert_eq!(status["omitted"], json!([]));
    assert!(sandbox.gaps().contains(&"private-not-pushed".into()));
    sandbox.store_is_sound();
}

#[test]
fn a_small_file_in_a_large_ignored_folder_comes_back() {
    let sandbox = Sandbox::for_data(json!({}));
    sandbox.fill_data_folder();
    std::fs::create_dir(sandbox.project.join("data/empty")).unwrap();
    sandbox.put("data/node_modules/x.js", "x");
    let was_in_time = (0..TRIES).any(|_| {
        sandbox.put("data/labels.csv", "cat,dog\n");
        sandbox.saved();
        sandbox.script(|| sandbox.put("data/labels.csv", ""));
        sandbox.logged("--limit 1", "changed") == json!([["data/labels.csv"]])
    });
    assert!(was_in_time, "{}", sandbox.ok("log").out);
    sandbox.ok("undo");
    sandbox.holds("data/labels.csv", b"cat,dog\n");

    sandbox.runs("rm -rf data", || sandbox.remove("data"));
    sandbox.ok("undo").says("data/node_modules (rebuildable)");
    sandbox.holds("data/many/2000", b"2000");
    assert!(sandbox.has("data/empty"));
}

#[test]
fn always_save_and_exceptions_make_local_only_what_would_be_left_out() {
    let lines = [
        "data/labels.csv",
        "*.keep",
        "node_modules/mine/",
        "app.py",
        "big.bin",
    ];
    let sandbox = Sandbox::for_data(json!({"max_data_gb": 0, "always_save": lines}));
    sandbox.fill_data_folder();
    sandbox.put(".claude-backupignore", "!dev.db\n");
    for path in [
        "data/many/a.keep",
        "node_modules/mine/a/b.js",
        "node_modules/other/c.keep",
    ] {
        sandbox.put(path, path);
    }
    for (seed, path) in ["dev.db", "other.db", "big.bin"].into_iter().enumerate() {
        sandbox.put(path, noise(seed as u64, 5 * MB));
    }
    sandbox.saved();
    let paths = |field: &str| {
        let status = sandbox.json("status");
        json!(Vec::from_iter(
            status[field]
                .as_array()
                .unwrap()
                .iter()
                .map(|held| held["path"].clone())
        ))
    };
    let local = [
        "big.bin",
        "data/labels.csv",
        "data/many/a.keep",
        "dev.db",
        "node_modules/mine/a/b.js",
    ];
    assert_eq!(paths("local_only"), json!(local));
    assert_eq!(
        paths("omitted"),
        json!(["data", "node_modules", "other.db"])
    );
    assert_eq!(
        sandbox.there("ls-tree -r --name-only backup/app"),
        ".claude-backupignore\n.gitignore\napp.py"
    );
}

#[test]
fn an_ignored_clone_comes_back_with_its_unpushed_commits() {
    let sandbox = Sandbox::for_data(json!({}));
    sandbox.put("vendor/lib/a.txt", "work");
    let inner = |arguments: &[&str]| sandbox.git(&[&["-C", "vendor/lib"], arguments].concat());
    inner(&["init", "-q", "-b", "target"]);
    inner(&["add", "-A"]);
    inner(&["commit", "-qm", "unpushed"]);
    let first = sandbox.saved();
    for command in ["python3 job.py", "rm -rf vendor"] {
        sandbox.runs(command, || sandbox.remove("vendor"));
        sandbox.ok("undo");
        assert_eq!(inner(&["log", "--format=%s"]), "unpushed");
        assert_eq!(inner(&["status", "--short"]), "");
        inner(&["fsck", "--strict"]);
    }
    sandbox.store_is_sound();

    // Neither an undo nor a restore winds back a repository that has gone on.
    sandbox.script(|| {
        sandbox.put("app.py", "two\n");
        inner(&["commit", "-qm", "later", "--allow-empty"]);
        inner(&["pack-refs", "--all"]);
    });
    sandbox.ok("undo");
    sandbox
        .ok(&format!("restore {first} vendor --clean"))
        .says("vendor/lib/.git");
    assert_eq!(inner(&["log", "--format=%s"]), "later\nunpushed");
}

#[test]
fn a_file_that_outgrows_the_limit_stays_in_the_one_timeline() {
    for max_data_gb in [2, 0] {
        let sandbox = Sandbox::for_data(json!({"max_data_gb": max_data_gb}));
        sandbox.put("dev.db", "small");
        sandbox.saved();
        let grown = noise(2, 3 * MB);
        sandbox.put("dev.db", &grown);
        sandbox.runs("rm dev.db", || sandbox.remove("dev.db"));
        sandbox.ok("recover dev.db");
        sandbox.holds("dev.db", &grown);

        let command = format!("rm -rf '{}'", sandbox.project.display());
        sandbox.runs(&command, || sandbox.remove(""));
        assert_eq!(sandbox.json("find dev.db")[0]["bytes"], 3 * MB);
        sandbox.ok("restore");
        sandbox.holds("dev.db", &grown);
    }
}

#[test]
fn what_was_not_saved_is_said_and_an_older_version_is_no_success() {
    let sandbox = Sandbox::for_data(json!({"max_data_gb": 0}));
    sandbox.put("dev.db", "small");
    sandbox.agent_writes("one", "app.py", "good\n");
    sandbox.put("dev.db", noise(3, 3 * MB));
    sandbox.script(|| sandbox.put("dev.db", noise(4, 3 * MB)));
    sandbox.script(|| sandbox.remove("dev.db"));
    assert_eq!(
        sandbox.logged("", "unsaved"),
        json!([["dev.db"], ["dev.db"], []])
    );
    assert!(
        !sandbox
            .ok("log")
            .says("not saved: dev.db")
            .out
            .contains("nothing")
    );
    let refusal = sandbox.cb("undo").exits(3).says("dev.db");
    assert!(!refusal.err.contains("nothing"));
    sandbox.cb("undo 2").exits(1).says("dev.db");
    sandbox.holds("app.py", b"good\n");
    sandbox
        .cb("recover dev.db")
        .exits(1)
        .says("not its last version");
    sandbox.holds("dev.db", b"small");
}

#[test]
fn a_change_where_no_snapshot_looks_is_not_called_nothing() {
    let sandbox = Sandbox::for_data(json!({"exclude": ["secret.txt"]}));
    sandbox.put("secret.txt", "one");
    sandbox.script(|| sandbox.put("secret.txt", "two"));
    sandbox.script(|| sandbox.remove("secret.txt"));
    sandbox.script(|| {});
    let log = sandbox.ok("log").out;
    let endings = ["nothing", "not saved: secret.txt", "no saved file"];
    for (line, ending) in log.lines().skip(1).zip(endings) {
        assert!(line.ends_with(ending), "{log}");
    }
}

#[test]
fn the_smallest_files_are_kept_and_a_size_limit_alone_keeps_none() {
    let sandbox = Sandbox::for_data(json!({"max_data_gb": 8.0 / 1024.0}));
    for size in [3, 4, 5] {
        sandbox.put(&format!("{size}.db"), noise(size, size as usize * MB));
    }
    sandbox.saved();
    let status = sandbox.json("status");
    assert_eq!(
        status["omitted"],
        json!([{"path": "5.db", "reason": "bulk data past max_data_gb"}])
    );
    assert_eq!(status["bulk"]["unsaved_bytes"], 5 * MB);
    assert!(sandbox.gaps().contains(&"not-saved".into()));

    sandbox.configure(json!({"max_ignored_mb": 2}));
    sandbox.saved();
    assert_eq!(sandbox.json("status")["bulk"]["saved_bytes"], 0);
}

#[test]
fn restore_overwrites_bulk_data_only_where_named_and_never_deletes_it() {
    let sandbox = Sandbox::for_data(json!({}));
    let [old, new] = [5, 6].map(|seed| noise(seed, 3 * MB));
    sandbox.put("changed.db", &old);
    sandbox.put("missing.db", &old);
    let good = sandbox.saved();
    sandbox.put("added.db", &new);
    sandbox.saved();
    sandbox.put("changed.db", &new);
    sandbox.put("app.py", "bad\n");
    sandbox.remove("missing.db");
    let report = sandbox.json(&format!("restore {good} --clean"));
    assert_eq!(report["left_bulk"], json!(["added.db", "changed.db"]));
    sandbox.holds("app.py", b"one\n");
    sandbox.holds("missing.db", &old);
    sandbox.holds("changed.db", &new);
    sandbox
        .ok(&format!("restore {good} added.db changed.db --clean"))
        .says("added.db");
    sandbox.holds("added.db", &new);
    sandbox.holds("changed.db", &old);
    sandbox.ok("undo");
    sandbox.holds("changed.db", &new);
}

#[test]
fn a_first_copy_that_is_too_long_for_a_hook_is_filled_in_from_the_background() {
    let sandbox = Sandbox::for_data(json!({}));
    let content = noise(7, MB).repeat(70);
    sandbox.put("dev.db", &content);
    let call = sandbox.begin_command("python3 job.py");
    let id = sandbox.json("list")[0]["id"].as_str().unwrap().to_string();
    sandbox.until(|| sandbox.cb("files 1 dev.db").code == 0);
    sandbox.remove("dev.db");
    call.end();
    assert_eq!(sandbox.json("list")[1]["id"], id);
    sandbox.ok(&format!("files {id}")).says("dev.db");
    sandbox.ok("undo");
    sandbox.holds("dev.db", &content);
}

#[test]
fn a_snapshot_says_what_was_not_current_and_a_delete_waits_for_it() {
    let sandbox = Sandbox::for_data(json!({}));
    sandbox.saved();
    // While this is held, nothing is copied in the background.
    let lock = std::fs::File::create(sandbox.store().join("locks/bulk")).unwrap();
    lock.lock().unwrap();
    let content = noise(8, MB).repeat(70);
    sandbox.put("lost.db", &content);
    sandbox.put("kept.db", &content);
    sandbox.script(|| sandbox.remove("lost.db"));
    assert_eq!(sandbox.json("status")["bulk"]["pending_bytes"], 70 * MB);
    sandbox.ok("status").says("70.0 MB still to copy");
    sandbox.runs("rm kept.db", || sandbox.remove("kept.db"));
    drop(lock);
    sandbox.ok("undo");
    sandbox.holds("kept.db", &content);
    sandbox.ok("log 1").says("lost.db");
}

#[test]
fn git_commands_that_take_more_than_they_name_wait_for_it() {
    let sandbox = Sandbox::for_data(json!({"max_data_gb": 0}));
    let content = noise(9, 5 * MB);
    sandbox.put("data/one", "1");
    sandbox.put("data/sibling", &content);
    sandbox.put("video.mp4", &content);
    sandbox.runs("git clean -fdX -- data/one", || {
        drop(sandbox.git(&["clean", "-fdX", "--", "data/one"]))
    });
    sandbox.ok("undo");
    sandbox.holds("data/sibling", &content);
    sandbox.runs("git stash -u && git stash drop", || {
        sandbox.git(&["stash", "-u"]);
        sandbox.git(&["stash", "drop"]);
    });
    sandbox.ok("undo");
    sandbox.holds("video.mp4", &content);
}

#[test]
fn names_that_look_like_our_own_come_back_as_they_were() {
    let sandbox = Sandbox::for_data(json!({}));
    let paths = [
        "data/.claude-backup-chunks.a/b",
        "data/.claude-backup-name.c",
        ".claude-backup-xchunks.d/e",
    ];
    for path in paths {
        sandbox.put(path, path);
    }
    sandbox.script(|| paths.into_iter().for_each(|path| sandbox.remove(path)));
    sandbox.ok("undo");
    for path in paths {
        sandbox.holds(path, path.as_bytes());
    }
}

#[test]
fn a_copy_of_bulk_data_under_a_shared_name_is_not_pushed() {
    let sandbox = Sandbox::for_data(json!({}));
    let content = noise(10, 3 * MB);
    sandbox.put("dev.db", &content);
    sandbox.fill_data_folder();
    sandbox.saved();
    sandbox.put("spare.sqlite", &content);
    sandbox.put("labels.csv", "cat,dog\n");
    sandbox.put("other.bin", noise(11, 3 * MB));
    for _ in 0..2 {
        sandbox.saved();
        assert_eq!(
            sandbox.there("ls-tree -r --name-only backup/app"),
            ".gitignore\napp.py\nother.bin"
        );
    }
}

/// Begins a script whose hook has more files before it than it takes on, and then lets the copy finish.
fn begin_with_late_files(sandbox: &Sandbox) -> (Call<'_>, u64) {
    let lock = std::fs::File::create(sandbox.store().join("locks/bulk")).unwrap();
    lock.lock().unwrap();
    // A hook takes on 64 MB of new files, which is fewer than half of these.
    for number in 0..2400 {
        sandbox.put(
            &format!("data/{number}"),
            format!("{number:06}").repeat(10_000),
        );
    }
    let call = sandbox.begin_command("python3 job.py");
    let seq = sandbox.json("list")[0]["seq"].as_u64().unwrap();
    drop(lock);
    sandbox.saved();
    (call, seq)
}

#[test]
fn a_folder_with_too_many_late_files_to_name_is_filled_in_whole() {
    let sandbox = Sandbox::for_data(json!({}));
    sandbox.saved();
    let filled_in = (0..TRIES).find_map(|_| {
        let (call, seq) = begin_with_late_files(&sandbox);
        let listed = sandbox.cb(&format!("files {seq} data")).out;
        if listed.matches("data/").count() == 2400 {
            return Some(call);
        }
        call.end();
        sandbox.remove("data");
        sandbox.saved();
        None
    });
    let call = filled_in.expect("no snapshot got the whole folder");
    sandbox.remove("data");
    call.end();
    sandbox.ok("undo");
    for number in 0..2400 {
        sandbox.holds(
            &format!("data/{number}"),
            format!("{number:06}").repeat(10_000).as_bytes(),
        );
    }
}

#[test]
fn a_file_that_an_action_took_past_the_limit_is_undone_unless_it_has_changed_since() {
    for start in [&b"plain text, and no database"[..], b"SQLite format 3\0"] {
        let sandbox = Sandbox::for_data(json!({"max_data_gb": 0}));
        let grow = |seed| sandbox.put("dev.db", [start, &noise(seed, 3 * MB)].concat());
        sandbox.put("dev.db", start);
        sandbox.script(|| grow(1));
        sandbox.ok("undo");
        sandbox.holds("dev.db", start);
        sandbox.script(|| grow(2));
        grow(3);
        sandbox
            .cb("undo")
            .exits(3)
            .says("may have been changed since");
    }
}

#[test]
fn bulk_data_that_is_moved_to_a_shared_name_is_not_pushed() {
    let sandbox = Sandbox::for_data(json!({}));
    sandbox.fill_data_folder();
    sandbox.saved();
    let at = |name| sandbox.project.join(name);
    sandbox.runs("mv data pub", || {
        std::fs::rename(at("data"), at("pub")).unwrap()
    });
    for _ in 0..2 {
        sandbox.saved();
        assert_eq!(
            sandbox.there("ls-tree -r --name-only backup/app"),
            ".gitignore\napp.py"
        );
    }
}
