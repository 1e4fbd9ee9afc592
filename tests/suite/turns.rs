//! Prompts begin turns, which `log` lists and `undo` takes back.

use serde_json::json;

use crate::sandbox::{PROJECT, Sandbox, files};

#[test]
fn undo_takes_back_one_prompts_work_at_a_time() {
    let sandbox = Sandbox::ready();
    let mut states = vec![files(&sandbox.project)];
    sandbox.prompt("add a cart");
    sandbox.agent_writes("one", "src/cart.py", "cart\n");
    sandbox.event("Stop").exits(0);
    // Neither a stop nor a background task's report is a prompt of the user's.
    sandbox.prompt("<task-notification>done</task-notification>");
    sandbox.act("echo cart >> README.md");
    states.push(files(&sandbox.project));
    sandbox.prompt("tidy up");
    sandbox.act("rm -r docs");
    sandbox.act("mv src lib");
    sandbox.prompt("what did you do?");

    assert_eq!(
        sandbox.logged("--turns", "prompt"),
        json!(["what did you do?", "tidy up", "add a cart"])
    );
    assert_eq!(
        sandbox.logged("--turns", "actions"),
        json!([[], [3, 4], [1, 2]])
    );
    assert_eq!(
        sandbox.logged("--turns", "changed")[2],
        json!(["src/cart.py", "README.md"])
    );
    assert_eq!(sandbox.logged("--turn 2", "id"), json!([4, 3]));
    sandbox.cb("undo --turn 3").exits(1).says("no change left");
    sandbox.cb("undo --turn 9").exits(1).says("no turn 9");
    sandbox.ok("undo --turn").says("Undoing turn 2: tidy up");
    assert_eq!(files(&sandbox.project), states[1]);
    sandbox.ok("undo --turn 1");
    assert_eq!(files(&sandbox.project), states[0]);
    assert_eq!(
        sandbox.logged("--turns", "undone"),
        json!([false, true, true])
    );
    sandbox.cb("undo --turn").exits(1);
    sandbox.ok("redo");
    assert_eq!(files(&sandbox.project), states[1]);
}

#[test]
fn a_prompt_is_masked_and_shortened_takes_no_snapshot_and_stays_here() {
    let sandbox = Sandbox::ready();
    sandbox.write("unsaved", "new\n");
    sandbox.prompt(&format!(
        "zebra\x1b[2J with API_KEY=hunter2\n{}",
        "and more ".repeat(100_000)
    ));
    assert_eq!(sandbox.numbers(), [1]);
    let prompt = sandbox.logged("--turns", "prompt")[0]
        .as_str()
        .unwrap()
        .to_string();
    assert!(
        prompt.starts_with("zebra") && prompt.contains("API_KEY=***"),
        "{prompt}"
    );
    assert!(prompt.len() < 250 && !prompt.contains('\x1b'), "{prompt}");
    sandbox.act("rm -r src");
    sandbox.run("cb undo --turn; cb push; ! grep -q hunter2 $(find ~/data -type f)");
    assert!(!sandbox.ok("log --otel").out.contains("zebra"));
    assert!(!sandbox.is_on_remote("zebra"));
}

#[test]
fn the_prompts_hook_is_silent_whatever_is_wrong() {
    let sandbox = Sandbox::ready();
    for payload in [
        json!({"hook_event_name": "UserPromptSubmit"}),
        json!({"hook_event_name": "UserPromptSubmit", "cwd": sandbox.home, "prompt": 7}),
        json!({"hook_event_name": "UserPromptSubmit", "cwd": "/no/such/folder", "prompt": "x"}),
    ] {
        sandbox.hook(&payload).is_silent();
    }
    sandbox.run("rm -r ~/data; echo > ~/data");
    sandbox.prompt("with no room for data");
    std::fs::write(sandbox.config(), "{").unwrap();
    sandbox.prompt("with broken settings");
}

#[test]
fn each_agents_prompt_begins_a_turn_and_two_installations_make_one() {
    let sandbox = Sandbox::ready();
    for (event, extra) in [
        ("UserPromptSubmit", "turn_id"),
        ("BeforeAgent", "timestamp"),
        ("beforeSubmitPrompt", "generation_id"),
    ] {
        let payload = json!({"hook_event_name": event, "cwd": sandbox.project, "session_id": event, "prompt": "hello", extra: "1"});
        std::thread::scope(|scope| {
            scope.spawn(|| sandbox.hook(&payload).is_silent());
            sandbox.hook(&payload).is_silent();
        });
    }
    assert_eq!(
        sandbox.logged("--turns", "agent"),
        json!(["cursor", "gemini", "codex"])
    );
    for file in ["a", "b"] {
        sandbox.prompt("go on");
        sandbox.agent_writes("one", file, file);
    }
    assert_eq!(
        sandbox.logged("--turns --session one", "changed"),
        json!([["b"], ["a"]])
    );
}

#[test]
fn a_turn_follows_the_agent_into_another_project() {
    let mut sandbox = Sandbox::ready();
    let first = sandbox.project.clone();
    sandbox.run("git init -q ~/second");
    sandbox.prompt("here");
    sandbox.agent_writes("one", "a", "a");
    sandbox.project = sandbox.home.join("second");
    sandbox.prompt("begun elsewhere");
    sandbox.project = first;
    sandbox.agent_writes("one", "b", "b");
    assert_eq!(
        sandbox.logged("--turns", "prompt"),
        json!(["begun elsewhere", "here"])
    );
    sandbox.run("cb undo --turn; test -f a; test ! -e b");
}

#[test]
fn an_install_without_the_hook_gets_turns_from_stop_and_advice_from_doctor() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.run("cb push; cb install claude-code");
    assert!(!sandbox.ok("doctor").out.contains("hook for prompts"));
    let file = sandbox.home.join(".claude/settings.json");
    let mut settings: serde_json::Value =
        serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    settings["hooks"]
        .as_object_mut()
        .unwrap()
        .remove("UserPromptSubmit")
        .unwrap();
    std::fs::write(&file, settings.to_string()).unwrap();
    sandbox
        .ok("doctor")
        .says("UserPromptSubmit")
        .says("claude-backup install claude-code");

    for files in [["a", "b"], ["c", "d"]] {
        for file in files {
            sandbox.agent_writes("one", file, file);
        }
        sandbox.event("Stop").exits(0);
    }
    assert_eq!(
        sandbox.logged("--turns", "changed"),
        json!([["c", "d"], ["a", "b"]])
    );
    sandbox.run("cb undo --turn; test -f b; test ! -e c; cb install claude-code");
    assert!(!sandbox.ok("doctor").out.contains("hook for prompts"));
}

#[test]
fn log_answers_who_changed_a_path_when_and_in_which_session() {
    let sandbox = Sandbox::ready();
    sandbox.prompt("first");
    sandbox.agent_writes("one", "src/a.ts", "1");
    sandbox.agent_writes("two", "src/a.tsx", "1");
    sandbox.act("for n in $(seq 1100); do : > f$n; done; rm src/a.ts");
    sandbox.agent_writes("two", "2026", "1");
    for arguments in ["src/a.ts", "--path src/a.ts", "--path ./src/../src/a.ts"] {
        assert_eq!(
            sandbox.logged(arguments, "id"),
            json!([3, 1]),
            "{arguments}"
        );
    }
    assert_eq!(sandbox.logged("src -n 2", "id"), json!([3, 2]));
    assert_eq!(sandbox.logged("src/*.tsx", "id"), json!([2]));
    assert_eq!(sandbox.logged("--path 2026", "id"), json!([4]));
    assert_eq!(
        sandbox.logged("--turns --path src/a.ts", "prompt"),
        json!(["first"])
    );
    sandbox.run("cd src; cb log a.tsx | grep two; cb log src/a.tsx | grep two");
    sandbox
        .ok("log notes.txt")
        .says("No recorded action changed notes.txt");
    assert_eq!(sandbox.logged("--since 1h", "id"), json!([4, 3, 2, 1]));
    assert_eq!(sandbox.logged("--since 2999-01-01", "id"), json!([]));
    sandbox.cb("log --since soon").exits(2).says("90s");
    assert_eq!(
        sandbox.logged("--sessions", "actions"),
        json!([[2, 4], [1, 3]])
    );
    assert_eq!(
        sandbox.logged("--sessions", "changed_count"),
        json!([2, 1101])
    );
}

#[test]
fn a_ledger_of_the_first_release_gains_turns_and_its_changes_are_presumed() {
    let sandbox = Sandbox::ready();
    sandbox.agent_writes("one", "old", "old\n");
    let ledger = rusqlite::Connection::open(sandbox.store().join("ledger.sqlite")).unwrap();
    ledger
        .execute_batch("DROP TABLE details; DROP TABLE turns; PRAGMA user_version = 1")
        .unwrap();
    sandbox.prompt("new");
    sandbox.agent_writes("one", "new", "new\n");
    // The first release adds its rows by position.
    let released = "INSERT INTO actions VALUES (NULL, '', 0, 0, 's', 'a', 'command', 't', 'ls', NULL, NULL, 0, 0, 0, '[]', '[]')";
    ledger.execute(released, []).unwrap();
    assert_eq!(sandbox.logged("", "presumed"), json!([[], [], ["old"]]));
    sandbox.run("cb undo --turn; test -f old; test ! -e new; cb undo; test ! -e old");
}

#[test]
fn a_garbled_turn_is_an_error_until_it_is_repaired() {
    let sandbox = Sandbox::ready();
    sandbox.prompt("write it");
    sandbox.agent_writes("one", "new", "new\n");
    let ledger = rusqlite::Connection::open(sandbox.store().join("ledger.sqlite")).unwrap();
    ledger
        .execute("UPDATE turns SET started = 'x'", [])
        .unwrap();
    sandbox.cb("undo --turn").exits(1).says("verify --repair");
    sandbox.run("cb verify --repair; cb undo; test ! -e new");
}
