//! What an editor's extension relies on.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::sandbox::{BINARY, Sandbox, files};

/// Its stdin stays open for as long as the child is not waited for.
fn start(sandbox: &Sandbox, arguments: &[&str]) -> Child {
    let mut command = sandbox.command(BINARY);
    command.args(arguments).stdin(Stdio::piped());
    command.stdout(Stdio::piped()).stderr(Stdio::null());
    command.spawn().unwrap()
}

fn write_and_await_snapshot(sandbox: &Sandbox, path: &str, content: &str) {
    sandbox.write(path, content);
    sandbox.until(|| sandbox.cb(&format!("show latest {path}")).out == content);
}

#[test]
fn a_save_during_a_script_is_left_alone_whoever_sees_it_first() {
    for order in ["editor", "snapshot", "hook"] {
        let sandbox = Sandbox::ready();
        sandbox.prompt("tidy up");
        let call = sandbox.begin_command("./tidy.sh");
        sandbox.run("rm README.md; echo theirs > src/app.py");
        sandbox.write("notes.txt", "mine\n");
        sandbox.run("mkdir new; echo mine > new/idea.txt");
        let tell = || sandbox.json("edited notes.txt new/idea.txt ../elsewhere");
        if order == "snapshot" {
            sandbox.ok("save --no-push");
            sandbox.write("docs/guide.md", "theirs\n");
        }
        let told = (order != "hook").then(tell);
        call.end();
        let told = told.unwrap_or_else(tell);
        assert_eq!(told["recorded"], json!(["new/idea.txt", "notes.txt"]));
        sandbox.ok("undo").says("you saved it in your editor");
        sandbox.run("test -f README.md; grep edited src/app.py");
        sandbox.run("grep -x mine notes.txt; grep mine new/idea.txt");
    }
}

#[test]
fn the_scripts_lines_go_and_the_users_stay_in_one_file() {
    let sandbox = Sandbox::ready();
    sandbox.write("list", "1\n2\n3\n4\n5\n6\n7\n");
    let call = sandbox.begin_command("./renumber.sh");
    sandbox.write("list", "one\n2\n3\n4\n5\n6\n7\n");
    sandbox.ok("save --no-push");
    sandbox.write("list", "one\n2\n3\n4\n5\n6\nmine\n");
    sandbox.ok("edited list");
    call.end();
    assert_eq!(
        sandbox.ok("show --after 1 list").out,
        "one\n2\n3\n4\n5\n6\n7\n"
    );
    sandbox.ok("undo");
    assert_eq!(sandbox.read("list").unwrap(), "1\n2\n3\n4\n5\n6\nmine\n");
}

#[test]
fn a_save_does_not_end_a_call_that_the_user_interrupts() {
    for has_stopped in [false, true] {
        let sandbox = Sandbox::ready();
        sandbox.prompt("tidy up");
        let _interrupted = sandbox.begin_command("./tidy.sh");
        sandbox.write("notes.txt", "mine\n");
        sandbox.ok("edited notes.txt");
        sandbox.run("rm README.md");
        if has_stopped {
            sandbox.event("Stop").exits(0);
        }
        sandbox.run("cb undo --turn; test -f README.md; grep -x mine notes.txt");
    }
}

#[test]
fn an_edit_that_the_agent_had_the_editor_save_is_still_the_agents() {
    let sandbox = Sandbox::ready();
    let before = files(&sandbox.project);
    let call = sandbox.begin("one", "Edit", json!({"file_path": "notes.txt"}));
    sandbox.write("notes.txt", "theirs\n");
    sandbox.ok("edited notes.txt");
    call.end();
    sandbox.ok("undo");
    assert_eq!(files(&sandbox.project), before);
}

#[test]
fn what_changed_beside_a_save_gets_an_action_of_its_own() {
    let sandbox = Sandbox::ready();
    assert_eq!(sandbox.json("edited notes.txt")["recorded"], json!([]));
    sandbox.run("echo mine > notes.txt; rm README.md; cb edited notes.txt");
    assert_eq!(
        sandbox.logged("--no-turn", "changed"),
        json!([["README.md"], ["notes.txt"]])
    );
    sandbox.run("cb undo; test -f README.md; grep -x mine notes.txt");
    sandbox.cb("undo").exits(1);
    sandbox.run("cb undo 1; grep -x notes notes.txt");
}

#[test]
fn shared_watches_take_turns_and_end_with_their_stdin() {
    let sandbox = Sandbox::ready();
    let mut first = start(&sandbox, &["watch", "--shared"]);
    write_and_await_snapshot(&sandbox, "notes.txt", "1");
    let mut second = start(&sandbox, &["watch", "--shared"]);
    let mut third = start(&sandbox, &["watch", "--shared"]);
    assert!(third.wait().unwrap().success());
    write_and_await_snapshot(&sandbox, "notes.txt", "2");
    sandbox.write("notes.txt", "last");
    assert!(first.wait().unwrap().success());
    assert_eq!(sandbox.ok("show latest notes.txt").out, "last");
    write_and_await_snapshot(&sandbox, "notes.txt", "3");

    // Neither a run nor a later setting is kept out.
    sandbox.ok("run -- git rm -qf README.md");
    assert_eq!(
        sandbox.logged("--agent run", "changed"),
        json!([["README.md"]])
    );
    sandbox.configure(json!({"local_only": ["diary"]}));
    write_and_await_snapshot(&sandbox, "diary", "private");
    assert_eq!(sandbox.json("show latest diary")["local_only"], true);
    assert!(second.wait().unwrap().success());
}

#[test]
fn a_watch_leaves_a_running_calls_changes_in_its_turn() {
    let sandbox = Sandbox::ready();
    let mut watch = start(&sandbox, &["watch", "--shared"]);
    write_and_await_snapshot(&sandbox, "notes.txt", "watched");
    let before = files(&sandbox.project);
    sandbox.prompt("tidy up");
    let _interrupted = sandbox.begin_command("./tidy.sh");
    sandbox.run("rm README.md");
    write_and_await_snapshot(&sandbox, "src/app.py", "theirs");
    assert!(watch.wait().unwrap().success());
    sandbox.ok("undo --turn");
    assert_eq!(files(&sandbox.project), before);
}

#[test]
fn a_declined_call_hides_no_change_that_it_did_not_name() {
    let sandbox = Sandbox::ready();
    let mut watch = start(&sandbox, &["watch", "--shared"]);
    write_and_await_snapshot(&sandbox, "notes.txt", "watched");
    let _declined = sandbox.begin_command("rm README.md");
    write_and_await_snapshot(&sandbox, "notes.txt", "somebody else's");
    assert!(watch.wait().unwrap().success());
    sandbox.run("cb undo; grep watched notes.txt");
}

#[test]
fn a_shared_watch_that_cannot_take_a_snapshot_ends() {
    let sandbox = Sandbox::ready();
    let mut watch = start(&sandbox, &["watch", "--shared"]);
    let _open_input = watch.stdin.take();
    write_and_await_snapshot(&sandbox, "notes.txt", "watched");
    std::fs::write(sandbox.config(), "{").unwrap();
    sandbox.write("notes.txt", "unsaved");
    assert_eq!(watch.wait().unwrap().code(), Some(1));
}

#[test]
fn a_save_counts_on_a_drive_whose_clock_is_ahead() {
    let sandbox = Sandbox::ready();
    sandbox.write("notes.txt", "mine\n");
    let file = std::fs::File::options()
        .write(true)
        .open(sandbox.project.join("notes.txt"));
    let ahead = std::time::SystemTime::now() + std::time::Duration::from_secs(3600);
    file.unwrap().set_modified(ahead).unwrap();
    assert_eq!(
        sandbox.json("edited notes.txt")["recorded"],
        json!(["notes.txt"])
    );
}

#[test]
fn follow_tells_of_a_snapshot_a_pause_and_a_setting() {
    let sandbox = Sandbox::ready();
    for change in ["save -f --no-push", "pause", "name 1 first", "keygen"] {
        let mut follow = start(&sandbox, &["follow"]);
        let mut lines = BufReader::new(follow.stdout.take().unwrap()).lines();
        let first: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
        assert!(first["project"].as_str().unwrap().ends_with("app"));
        sandbox.ok(change);
        assert!(lines.next().is_some(), "{change}");
        assert!(follow.wait().unwrap().success());
    }
}

#[test]
fn errors_under_json_have_a_kind() {
    let sandbox = Sandbox::ready();
    sandbox.agent_writes("one", "notes.txt", "theirs\n");
    sandbox.write("notes.txt", "later\n");
    let kind = |arguments: &str, code| {
        let error = &sandbox
            .cb(&format!("--json {arguments}"))
            .exits(code)
            .json()["error"];
        assert!(error["message"].as_str().unwrap().len() > 10);
        error["kind"].clone()
    };
    assert_eq!(kind("undo", 3), "conflict");
    assert_eq!(kind("list --no-such-flag", 2), "usage");
    assert_eq!(kind("save -n 12", 2), "usage");
    for missing in [
        "files 99",
        "undo 99",
        "undo --turn 99",
        "show 1 nowhere",
        "show nowhere",
    ] {
        assert_eq!(kind(missing, 1), "not-found", "{missing}");
    }
    assert_eq!(kind("redo", 1), "failed");
    // A result stands alone, even where the exit code is 1.
    assert_eq!(sandbox.cb("--json find nowhere").exits(1).json(), json!([]));
    std::fs::write(sandbox.config(), "{").unwrap();
    assert_eq!(kind("status", 1), "bad-settings");
}

#[test]
fn the_log_is_searched_and_gives_both_sides_of_each_file() {
    let sandbox = Sandbox::ready();
    sandbox.prompt("Rename the Notes");
    sandbox.act("mv notes.txt plans.txt");
    sandbox.prompt("something else");
    sandbox.agent_writes("one", "src/app.py", "theirs\n");
    sandbox.ok("save -f -n milestone");
    assert_eq!(sandbox.logged("--turn 1", "added"), json!([["plans.txt"]]));
    assert_eq!(
        sandbox.logged("--turn 1", "removed"),
        json!([["notes.txt"]])
    );
    for (text, turns) in [
        ("RENAME", json!([1])),
        ("app.py", json!([2])),
        ("absent", json!([])),
    ] {
        assert_eq!(
            sandbox.logged(&format!("--turns --grep {text}"), "id"),
            turns
        );
    }
    assert_eq!(sandbox.ok("show --before 1 notes.txt").out, "notes\n");
    assert_eq!(sandbox.ok("show --after 2 src/app.py").out, "theirs\n");
    sandbox.cb("show --after 1 notes.txt").exits(1);
    sandbox.cb("show --after 1 latest plans.txt").exits(2);

    let named = sandbox.json("list --named");
    assert_eq!(
        (named.as_array().unwrap().len(), &named[0]["name"]),
        (1, &json!("milestone"))
    );
    sandbox.run("echo last > plans.txt; cb save; rm plans.txt");
    let deleted = sandbox.json("find --deleted");
    let paths = Vec::from_iter(deleted.as_array().unwrap().iter().map(|row| &row["path"]));
    assert_eq!(paths, ["plans.txt", "notes.txt"]);
    assert_eq!(deleted[0]["bytes"], "last\n".len());
}
