//! `undo` takes back the agent's changes, and nobody else's.

use serde_json::json;

use crate::sandbox::{PROJECT, Sandbox, files};

#[test]
fn the_users_edit_during_an_action_with_known_effects_stays() {
    let sandbox = Sandbox::ready();
    let commands = [
        "rm -rf src",
        "mv src/app.py docs/",
        "mv src lib",
        "cp README.md docs/copy.md",
        "cp -r src backup",
        "mkdir -p a/b && cp src/*.py a/b",
        "cd src && echo x > new.py && echo y >> app.py",
        "printf 'new\\n' > docs/guide.md",
        "echo x | tee one two",
        "touch empty/file; chmod 600 README.md; ln -s src alias",
    ];
    for (round, command) in commands.into_iter().enumerate() {
        let mine = format!("mine {round}\n");
        sandbox.write("notes.txt", &mine);
        let wanted = files(&sandbox.project);
        sandbox.write("notes.txt", "before\n");
        let call = sandbox.begin_command(command);
        sandbox.run(command);
        sandbox.write("notes.txt", &mine);
        call.end();
        let undone = sandbox.ok("undo").says("Left alone: notes.txt");
        assert!(!undone.out.contains("presumed"), "{command}: {undone:?}");
        assert_eq!(files(&sandbox.project), wanted, "{command}");
    }
}

#[test]
fn an_edit_tool_owns_only_its_file_and_only_takes_the_rest() {
    let sandbox = Sandbox::ready();
    let call = sandbox.begin("one", "Edit", json!({"file_path": "src/app.py"}));
    sandbox.run("echo agent > src/app.py; echo mine > notes.txt; rm README.md");
    call.end();
    assert_eq!(sandbox.logged("", "changed"), json!([["src/app.py"]]));
    assert_eq!(
        sandbox.logged("", "others"),
        json!([["README.md", "notes.txt"]])
    );
    sandbox.ok("undo").says("undo 1 --only README.md");
    sandbox.run("grep edited src/app.py; grep mine notes.txt; test ! -e README.md");
    sandbox.run("cb undo 1 --only notes.txt; grep -x notes notes.txt; test ! -e README.md");
}

/// The danger in knowing a command's effects is to know them wrongly, and leave one of its own changes.
#[cfg(unix)]
#[test]
fn what_a_command_does_alone_is_always_its_own_or_presumed() {
    let sandbox = Sandbox::with_bash(
        "mkdir -p d/e f; echo 1 > a; echo 2 > d/b; echo 3 > d/e/c; ln -s d l; ln -s a k",
    );
    let original = files(&sandbox.project);
    let mut random = fastrand::Rng::with_seed(15);
    let paths = [
        "a", "d", "d/", "d/.", "d/b", "d/e", "f", "f/n", "k", "l", "l/b", "n", "n/m", "n*", "d/*",
    ];
    let forms = [
        "rm -rf 1",
        "mv 1 2",
        "cp 1 2",
        "cp -R 1 2",
        "ln -s 1 2",
        "ln -sf 1 2",
        "mkdir -p 1",
        "touch 1",
        "echo x > 1",
        "echo y >> 1",
        "cat 1 | tee 2",
        "chmod 700 1",
        "rmdir 1",
        "cd d",
        "sed -i.b s/1/9/ 1",
    ];
    let mut known = 0;
    for _ in 0..60 {
        let part = |_| {
            let words = random
                .choice(forms)
                .unwrap()
                .split(' ')
                .map(|word| match word {
                    "1" | "2" => random.choice(paths).unwrap(),
                    word => word,
                });
            Vec::from_iter(words).join(" ")
        };
        let command = Vec::from_iter((0..3).map(part)).join("; ");
        let call = sandbox.begin_command(&command);
        sandbox.bash(&format!("set +e; {command}; true"));
        call.end();
        let action = &sandbox.json("log -n 1")[0];
        assert_eq!(action["others"], json!([]), "{command}");
        if files(&sandbox.project) != original {
            known += usize::from(action["presumed"] == json!([]));
            sandbox.ok(&format!("undo {}", action["id"]));
            assert_eq!(files(&sandbox.project), original, "{command}");
        }
    }
    assert!(known > 20, "{known}");
}

#[test]
fn a_scripts_changes_are_presumed_and_so_is_any_loss_during_a_command() {
    let sandbox = Sandbox::ready();
    let original = files(&sandbox.project);
    let call = sandbox.begin_command("./build");
    sandbox.run("echo new > out; echo other > README.md");
    call.end();
    sandbox
        .ok("undo")
        .says("README.md (presumed)")
        .says("out (presumed)");

    let call = sandbox.begin_command("rm README.md");
    sandbox.run("rm README.md notes.txt; : > src/app.py");
    call.end();
    assert_eq!(
        sandbox.json("undo")["presumed"],
        json!(["notes.txt", "src/app.py"])
    );
    assert_eq!(files(&sandbox.project), original);
}

#[test]
fn what_another_agent_writes_during_a_long_build_is_its_own() {
    let sandbox = Sandbox::ready();
    let build = sandbox.begin("A", "Bash", json!({"command": "make"}));
    sandbox.run("echo built > a.out");
    sandbox.agent_writes("B", "lib/b.js", "b\n");
    build.end();
    sandbox
        .ok("undo --session A")
        .says("lib/b.js (action 2 changed it)");
    sandbox.run("test -f lib/b.js; test ! -e a.out; cb undo --session B; test ! -e lib");
}

#[test]
fn a_file_that_both_changed_gives_each_its_part() {
    let sandbox = Sandbox::ready();
    for sessions in [["A", "B"], ["same", "same"]] {
        let build = sandbox.begin(sessions[0], "Bash", json!({"command": "make clean"}));
        sandbox.agent_writes(sessions[1], "README.md", "by the other\n");
        sandbox.run("rm README.md");
        build.end();
        sandbox.ok(&format!("undo --session {}", sessions[0]));
        if sessions[0] != sessions[1] {
            sandbox.run("grep other README.md; cb undo --session B");
        }
        assert_eq!(sandbox.read("README.md").unwrap(), "readme\n");
    }
}

#[cfg(unix)]
#[test]
fn a_servers_log_is_left_to_the_server() {
    for command in ["rm -rf src", "sh ./clean"] {
        let sandbox = Sandbox::with_bash(&format!(
            "{PROJECT} echo dev.log >> .gitignore; echo up > dev.log; echo rm -r src > clean"
        ));
        let call = sandbox.begin_command(command);
        sandbox.bash(&format!("{command}; echo during >> dev.log"));
        call.end();
        sandbox.bash("exec 3>> dev.log; echo after >&3; cb undo; echo later >&3; cb redo; cb undo; test -f src/app.py");
        assert_eq!(
            sandbox.read("dev.log").unwrap(),
            "up\nduring\nafter\nlater\n"
        );
    }
}

#[test]
fn a_script_that_alone_appends_is_undone() {
    let sandbox = Sandbox::ready();
    for _ in 0..2 {
        sandbox.act("echo more >> $(echo .env)");
    }
    sandbox.ok("undo --session one");
    assert_eq!(sandbox.read(".env").unwrap(), "KEY=s3cr3t-value\n");
}

#[test]
fn a_command_in_the_background_owns_what_it_deletes_later() {
    let ways = [
        (
            json!({"command": "rm -rf src ~/papers", "run_in_background": true}),
            json!({}),
        ),
        (
            json!({"command": "(sleep 1; rm -rf src ~/papers) &"}),
            json!({}),
        ),
        (
            json!({"command": "sleep 999; rm -rf src ~/papers"}),
            json!({"backgroundTaskId": "b1"}),
        ),
    ];
    for (round, (input, response)) in ways.into_iter().enumerate() {
        let sandbox = Sandbox::ready();
        sandbox.run("mkdir ~/papers; echo draft > ~/papers/a");
        sandbox.agent_writes("one", "good.txt", "good\n");
        sandbox.begin("one", "Bash", input).end_with(response);
        sandbox.run("rm -rf src ~/papers; echo mine > notes.txt");
        if round > 0 {
            sandbox.event("Stop").exits(0);
        }
        sandbox.ok("log").says("src/app.py");
        sandbox.run("cb undo; test -f good.txt; test -f src/app.py; test -f ~/papers/a; grep mine notes.txt");
    }
}

#[test]
fn a_script_in_the_background_is_presumed_to_have_made_only_the_losses() {
    let sandbox = Sandbox::ready();
    sandbox
        .begin(
            "one",
            "Bash",
            json!({"command": "./clean", "run_in_background": true}),
        )
        .end();
    sandbox.run(
        "rm -r docs; echo mine > notes.txt; cb undo; test -f docs/guide.md; grep mine notes.txt",
    );
}

#[test]
fn a_call_that_the_user_denied_is_charged_with_nothing() {
    let calls = [
        ("Bash", json!({"command": "rm -rf src"})),
        ("Bash", json!({"command": "npm run build"})),
        ("Bash", json!({"command": "git reset --hard"})),
        ("Edit", json!({"file_path": "src/app.py"})),
    ];
    let sandbox = Sandbox::ready();
    for (round, (tool, input)) in calls.into_iter().enumerate() {
        sandbox.prompt("go on");
        let _never_ended = sandbox.begin("one", tool, input);
        sandbox.run(&format!(
            "echo {round} > src/app.py; echo {round} > src/new{round}"
        ));
        match round {
            0 => {}
            1 => sandbox.prompt("no, I did it myself"),
            _ => _ = sandbox.event("Stop").exits(0),
        }
        assert_eq!(sandbox.logged("-n 1", "changed"), json!([[]]), "{round}");
        sandbox.cb("undo").exits(1);
    }
}

#[test]
fn a_command_that_ran_and_never_reported_is_undone() {
    let sandbox = Sandbox::ready();
    let original = files(&sandbox.project);
    for command in [
        "rm -rf src",
        "sh -c './x || rm -r docs; echo y > README.md'",
    ] {
        let _never_ended = sandbox.begin_command(command);
        sandbox.run(command);
        sandbox.event("Stop").exits(0);
        sandbox.ok("undo");
        assert_eq!(files(&sandbox.project), original);
    }
}

#[test]
fn a_subagents_call_may_end_after_the_turn() {
    let sandbox = Sandbox::ready();
    let call = sandbox.begin_command("./generate");
    sandbox.event("Stop").exits(0);
    sandbox.write("made", "late\n");
    call.end();
    sandbox.run("cb undo; test ! -e made");
}

#[test]
fn a_version_control_tools_state_is_its_own_unless_it_is_the_target() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} mkdir -p .jj/heads; echo '/*' > .jj/.gitignore; echo 1 > .jj/heads/1; echo 1 > .jj/state"
    ));
    sandbox.act("rm -rf src");
    let call = sandbox.begin_command("jj status");
    sandbox.run("mv .jj/heads/1 .jj/heads/2; echo 2 > .jj/state");
    call.end();
    sandbox
        .ok("undo")
        .says("Passing over 1 newer action")
        .says("jj status");
    sandbox.run("test -f src/app.py; test -f .jj/heads/2; test ! -e .jj/heads/1; grep 2 .jj/state");
    for command in [
        "rm -rf .jj",
        "sh -c 'eval rm -r $(echo .jj)'",
        "echo 3 > .jj/state",
    ] {
        sandbox.act(command);
        sandbox.run("cb undo; grep 2 .jj/state");
    }
}

#[test]
fn bare_undo_stops_at_a_destructive_command_that_changed_nothing_saved() {
    let sandbox = Sandbox::ready();
    sandbox.run("mkdir node_modules; echo x > node_modules/x");
    sandbox.prompt("write it");
    sandbox.agent_writes("one", "good.txt", "good\n");
    sandbox.prompt("clean up");
    sandbox.act("rm -rf node_modules");
    sandbox.act("ls");
    for command in ["undo", "undo --force", "undo --dry-run"] {
        sandbox
            .cb(command)
            .exits(3)
            .says("action 2 (`rm -rf node_modules`)")
            .says("claude-backup undo 1");
    }
    sandbox.cb("undo --turn").exits(3).says("undo --turn 1");
    sandbox.run("test -f good.txt; cb undo 1; test ! -e good.txt");
    sandbox.ok("undo --help").says("exits 3 and names both");
}

#[test]
fn what_an_action_makes_outside_the_project_is_taken_back() {
    let sandbox = Sandbox::ready();
    sandbox.run("echo old > ~/.zshrc; echo picture > ~/in.png; git init -q ~/other");
    let look = "cd; ls -A . other; cat .zshrc in.png; ls app";
    let original = sandbox.run(look);
    let commands = [
        "echo x > ~/made",
        "mkdir -p ~/new/deep && cp README.md ~/new/deep",
        "cp -R src ~/copy",
        "echo more >> ~/.zshrc",
        "mv notes.txt ~/",
        "mv ~/in.png .",
        "mv ~/in.png ~/renamed.png",
        "echo x > ../other/made",
    ];
    for command in commands {
        sandbox.act(command);
        sandbox.ok("undo");
        assert_eq!(sandbox.run(look), original, "{command}");
    }
    sandbox.agent_writes("one", "../written", "by the agent\n");
    sandbox.run("echo mine >> ~/written");
    sandbox.cb("undo").exits(3).says("written");
    sandbox.run("cb undo --force; test ! -e ~/written; cb redo; grep mine ~/written");
}

#[test]
fn a_move_from_a_place_that_was_not_saved_is_not_undone_by_deleting() {
    let sandbox = Sandbox::ready();
    sandbox.run("mkdir ~/photos; echo 1 > ~/photos/a");
    for (command, place) in [
        ("mv ~/photos ~/album", "~/album/a"),
        ("mv ~/album .", "album/a"),
    ] {
        sandbox.act(command);
        sandbox.try_run("cb undo");
        sandbox.run(&format!("test -f {place}"));
    }
}

#[test]
fn one_earlier_append_of_the_users_makes_no_log() {
    let sandbox = Sandbox::ready();
    for file in ["notes.txt", ".env"] {
        sandbox.agent_writes("one", "README.md", file);
        sandbox.run(&format!("echo mine >> {file}"));
        sandbox.act(&format!("echo agent >> $(echo {file})"));
        sandbox.run(&format!(
            "cb undo; tail -1 {file} | grep mine; grep {file} README.md"
        ));
    }
}

#[cfg(unix)]
#[test]
fn a_write_through_a_link_is_the_actions() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} ln -s src/none dangling; ln notes.txt hard"
    ));
    let original = files(&sandbox.project);
    for command in ["echo hi > dangling", "echo hi >> hard"] {
        sandbox.act(command);
        sandbox.ok("undo");
        assert_eq!(files(&sandbox.project), original, "{command}");
    }
}

#[test]
fn what_a_script_in_the_background_may_have_written_is_named() {
    let sandbox = Sandbox::ready();
    sandbox.agent_writes("one", "good.txt", "good\n");
    let input = json!({"command": "./generate", "run_in_background": true});
    sandbox.begin("one", "Bash", input).end();
    sandbox.write("src/app.py", "generated\n");
    sandbox
        .ok("undo --dry-run")
        .says("undo 2 --only src/app.py");
    sandbox.run("cb undo 2 --only src/app.py; grep edited src/app.py");
}

#[test]
fn a_server_in_the_background_is_not_charged_with_the_next_script() {
    let sandbox = Sandbox::ready();
    let input = json!({"command": "npm run dev", "run_in_background": true});
    sandbox.begin("one", "Bash", input).end();
    sandbox.act("rm $(echo notes.txt)");
    assert_eq!(sandbox.logged("", "changed"), json!([["notes.txt"], []]));
}

#[test]
fn one_later_append_of_the_users_is_later_work_and_steady_growth_is_a_log() {
    let sandbox = Sandbox::ready();
    let append = "echo agent >> $(echo README.md)";
    sandbox.agent_writes("one", "good.txt", "good\n");
    sandbox.act(append);
    sandbox.run("echo mine >> README.md");
    sandbox.cb("undo").exits(3).says("README.md");

    sandbox.act(append);
    sandbox.run("echo more >> README.md");
    sandbox
        .ok("undo --dry-run")
        .says("README.md (something keeps appending to it)");
}
