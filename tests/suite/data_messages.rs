//! What the commands say about data is true, and the next step that they name works.

use serde_json::json;

use crate::data::{MB, noise};
use crate::databases::{add_rows, kill, open, rows_in};
use crate::sandbox::{Ran, Sandbox};

/// Runs the first command that the output suggests.
#[track_caller]
fn follow(sandbox: &Sandbox, advice: &Ran) {
    let said = format!("{}{}", advice.out, advice.err);
    let (_, rest) = said.split_once("`claude-backup ").expect(&said);
    let mut words = shell_words::split(rest.split('`').next().unwrap()).unwrap();
    for word in words.iter_mut().filter(|word| *word == "~") {
        *word = sandbox.home.to_str().unwrap().into();
    }
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_claude-backup"));
    command.current_dir(&sandbox.project).args(words);
    crate::sandbox::finish(command, b"").exits(0);
}

/// It has 200 rows, half of them only in the log.
fn with_saved_database() -> Sandbox {
    let sandbox = Sandbox::for_data(json!({}));
    let path = sandbox.project.join("d.db");
    add_rows(&open(&path, "WAL"), 100, 100);
    let connection = open(&path, "WAL");
    add_rows(&connection, 100, 100);
    kill(connection);
    sandbox.saved();
    sandbox
}

#[test]
fn an_exported_database_is_whole_whichever_of_its_files_is_named() {
    let sandbox = with_saved_database();
    for name in ["d.db", "d.db-wal"] {
        let archive = sandbox.root.join("out.tar");
        sandbox
            .ok(&format!("export '{}' latest {name}", archive.display()))
            .says("2 local-only files");
        let folder = sandbox.root.join(name);
        let archive = std::fs::File::open(archive).unwrap();
        tar::Archive::new(archive).unpack(&folder).unwrap();
        assert_eq!(rows_in(&folder.join("d.db")), 200);
    }
}

#[test]
fn show_warns_of_a_log_and_names_the_way_to_the_whole_database() {
    let sandbox = with_saved_database();
    for command in ["show d.db", "show latest d.db"] {
        let mut shown = sandbox.ok(command);
        assert!(shown.err.contains("d.db-wal"), "{}", shown.err);
        shown.out.clear();
        follow(&sandbox, &shown);
    }
    assert_eq!(rows_in(&sandbox.project.join("DIR/d.db")), 200);

    assert_eq!(rows_in(&sandbox.project.join("d.db")), 200);
    sandbox.saved();
    assert_eq!(sandbox.ok("show latest d.db").err, "");
}

#[cfg(unix)]
#[test]
fn recover_follows_a_link_to_what_is_missing_or_overwritten() {
    let sandbox = Sandbox::for_data(json!({}));
    sandbox.run("mkdir ~/dot; echo mine > ~/dot/zshrc; ln -s dot/zshrc ~/.zshrc");
    for damage in ["rm ~/dot/zshrc", "rm -r ~/dot ~/.zshrc"] {
        sandbox.script(|| _ = sandbox.run(damage));
        sandbox.ok("recover ~/.zshrc");
        sandbox.run("test -L ~/.zshrc && grep mine ~/.zshrc");
    }
    sandbox.script(|| _ = sandbox.run("echo theirs > ~/.zshrc"));
    let advice = sandbox.ok("recover ~/.zshrc");
    sandbox.run("grep theirs ~/.zshrc");
    follow(&sandbox, &advice);
    sandbox.run("test -L ~/.zshrc && grep mine ~/.zshrc");
}

#[cfg(unix)]
#[test]
fn recover_names_a_target_that_no_snapshot_has_and_gets_out_of_a_circle() {
    let sandbox = Sandbox::for_data(json!({}));
    sandbox.run("ln -s nowhere link; ln -s a b; ln -s b a");
    sandbox.saved();
    sandbox.ok("recover link").says("nowhere, which is missing");
    sandbox.ok("recover a");
}

#[test]
fn an_overwritten_file_at_home_is_found_and_its_earlier_version_is_named() {
    let sandbox = Sandbox::for_data(json!({}));
    let path = sandbox.home.join(".zshrc");
    std::fs::write(&path, "mine").unwrap();
    sandbox.script(|| std::fs::write(&path, "theirs").unwrap());
    for (arguments, versions) in [(".zshrc", 2), ("~/.zshrc", 2), ("--content mine", 1)] {
        let found = sandbox.json(&format!("find {arguments}"));
        assert_eq!(found.as_array().unwrap().len(), versions, "{found}");
    }
    sandbox.cb("find .bashrc").exits(1);
    follow(&sandbox, &sandbox.cb("recover .zshrc").exits(1));
    follow(&sandbox, &sandbox.ok("recover ~/.zshrc"));
    assert_eq!(std::fs::read_to_string(path).unwrap(), "mine");
}

#[test]
fn recover_names_an_earlier_version_in_a_folder_or_among_matches() {
    for argument in ["src", "*.txt"] {
        let sandbox = Sandbox::for_data(json!({}));
        sandbox.put("src/a.txt", "same");
        sandbox.put("src/b.txt", "mine");
        sandbox.script(|| sandbox.put("src/b.txt", "theirs"));
        follow(&sandbox, &sandbox.ok(&format!("recover {argument}")));
        sandbox.holds("src/b.txt", b"mine");
    }
}

#[test]
fn rescue_says_that_bulk_data_was_never_pushed() {
    let sandbox = Sandbox::for_data(json!({}));
    sandbox.put("big.db", noise(1, 3 * MB));
    sandbox.ok("push");
    let rescued = sandbox.ok(&format!(
        "rescue '{}' app '{}'",
        sandbox.remote.display(),
        sandbox.root.join("rescued").display()
    ));
    assert!(!rescued.says("never pushed").out.contains("never saved"));
}

#[test]
fn only_bulk_data_that_the_snapshot_has_is_suggested_for_naming() {
    let sandbox = Sandbox::for_data(json!({}));
    let old = noise(1, 3 * MB);
    sandbox.put("old.db", &old);
    let restore = format!("restore {} --clean", sandbox.saved());
    sandbox.put("new.db", noise(2, 3 * MB));
    let left = sandbox.ok(&restore).says("new.db");
    assert!(!left.out.contains("claude-backup restore"), "{left:?}");

    sandbox.put("old.db", noise(3, 3 * MB));
    follow(&sandbox, &sandbox.ok(&restore));
    sandbox.holds("old.db", &old);
}

#[test]
fn an_exact_restore_names_new_bulk_data_that_it_leaves_without_having_saved_it() {
    // The first is more than a scan takes on, and the others are past `max_data_gb`.
    for (max_data_gb, size) in [(2.0, 65 * MB), (0.001, 3 * MB), (0.0, 3 * MB)] {
        let sandbox = Sandbox::for_data(json!({"max_data_gb": max_data_gb}));
        sandbox.put("old.db", noise(1, 3 * MB));
        let seq = sandbox.saved();
        let left_by = |words| sandbox.json(&format!("restore {seq} {words}"))["left_bulk"].clone();
        sandbox.put("new.db", noise(3, size));
        assert_eq!(left_by("--clean"), json!(["new.db"]), "{max_data_gb}");
        assert!(
            left_by("--clean app.py")
                .as_array()
                .is_none_or(Vec::is_empty)
        );
        assert!(left_by("").as_array().is_none_or(Vec::is_empty));
        assert!(sandbox.has("new.db"));
    }
}

#[test]
fn force_is_not_suggested_for_an_open_database() {
    let sandbox = Sandbox::for_data(json!({}));
    let app = open(&sandbox.project.join("d.db"), "WAL");
    add_rows(&app, 10, 100);
    sandbox.script(|| app.execute_batch("DELETE FROM t").unwrap());
    for later_rows in [0, 1] {
        add_rows(&app, later_rows, 100);
        let refused = sandbox
            .cb("undo 1 --only d.db --skip-conflicts")
            .exits(3)
            .says("Stop the app");
        assert!(!refused.err.contains("--force"), "{refused:?}");
    }
}

#[cfg(unix)]
#[test]
fn a_load_that_fails_is_not_logged_as_nothing() {
    let sandbox = Sandbox::for_data(json!({}));
    let dump = json!({"save": "echo rows", "load": "sh -c 'cat > ../../server; exit 1'"});
    sandbox.configure(json!({"dumps": {"~/app": {"shop": dump}}}));
    sandbox.runs("dropdb shop", || {});
    sandbox.cb("undo --load-dumps").exits(1);
    sandbox.ok("log").says("what loading a dump wrote (failed)");
}
