//! An undo keeps what was done after the action, or says exactly why it cannot.

use serde_json::json;

use crate::sandbox::{Sandbox, files};
use crate::system::mode;

fn numbered(ending: &str) -> Vec<String> {
    (1..=40)
        .map(|number| format!("line {number}{ending}"))
        .collect()
}

#[test]
fn one_action_of_many_is_taken_out_of_a_file_exactly() {
    let sandbox = Sandbox::ready();
    for (path, ending) in [("unix", "\n"), ("windows", "\r\n"), (".env", " \t\n")] {
        let mut lines = numbered(ending);
        lines.push("no end of line".into());
        sandbox.write(path, lines.concat());
        let deleted = lines.remove(9);
        sandbox.agent_writes("one", path, lines.concat());
        let id = sandbox.logged("-n 1", "id")[0].clone();
        for at in [2, 20, 30] {
            lines[at] = format!("later {at}{ending}");
            sandbox.agent_writes("one", path, lines.concat());
        }
        let latest = lines.concat();
        sandbox.run(&format!("chmod 640 {path}"));
        let mode_before = mode(&sandbox.project.join(path)).unwrap();
        lines.insert(9, deleted);
        sandbox.ok(&format!("undo {id}")).says("later edits kept");
        assert_eq!(sandbox.read(path).unwrap(), lines.concat());
        assert_eq!(mode(&sandbox.project.join(path)).unwrap(), mode_before);

        sandbox.ok("redo");
        assert_eq!(sandbox.read(path).unwrap(), latest);
        for _ in 0..2 {
            sandbox.ok(&format!("undo {id}"));
            assert_eq!(sandbox.read(path).unwrap(), lines.concat());
        }
    }
    sandbox.run("cb push; cb verify");
    assert!(!sandbox.is_on_remote("later 20 \t"));
}

#[test]
fn a_turn_and_a_session_keep_the_users_edits_between_their_actions() {
    for selection in ["--turn", "--session one"] {
        let sandbox = Sandbox::ready();
        let mut wanted = numbered("\n");
        let mut lines = wanted.clone();
        sandbox.write("file", lines.concat());
        sandbox.prompt("edit it");
        for at in [0, 10, 20] {
            lines[at] = "agent\n".into();
            sandbox.agent_writes("one", "file", lines.concat());
            lines[at + 5] = "user\n".into();
            wanted[at + 5] = "user\n".into();
            sandbox.write("file", lines.concat());
        }
        sandbox.ok(&format!("undo {selection}"));
        assert_eq!(sandbox.read("file").unwrap(), wanted.concat());
    }
}

/// One action changes five files, and four of them then change in ways that cannot be kept.
#[cfg(unix)]
fn with_conflicts() -> Sandbox {
    let sandbox = Sandbox::with(
        "seq 20 > text; printf 'a\\0\\n1\\n2\\n3\\n' > binary; echo a > clean; echo a > gone",
    );
    sandbox.act(r"seq 20 | sed 's/^5$/five/' > text; printf 'b\0\n1\n2\n3\n' > binary; echo b > clean; echo b > made; rm gone");
    sandbox
        .run(r"seq 21 | sed 's/^5$/FIVE/' > text; printf 4 >> binary; echo c >> made; mkfifo gone");
    sandbox
}

#[cfg(unix)]
#[test]
fn each_conflict_says_what_it_is_and_nothing_changes() {
    let sandbox = with_conflicts();
    let look = "cksum binary clean made text; test -p gone";
    let before = sandbox.bash(look);
    sandbox
        .cb("undo")
        .exits(3)
        .says("text: the same lines have been changed since\n    near line 5, it now has:\n      | FIVE\n    and the undo would put:\n      | 5\n")
        .says("binary: it has been changed since, and a binary file cannot be merged")
        .says("made: the undo would delete it, and it has been changed since")
        .says("gone: what is there cannot be saved");
    assert_eq!(sandbox.bash(look), before);
}

#[cfg(unix)]
#[test]
fn skipping_does_the_rest_and_forcing_overwrites_only_what_overlaps() {
    let sandbox = with_conflicts();
    sandbox
        .ok("undo --skip-conflicts")
        .says("these are not undone");
    sandbox.run("grep a clean; grep FIVE text; grep c made");
    sandbox.ok("log").says("partly undone");
    sandbox.cb("undo --skip-conflicts").exits(3);
    sandbox.run("rm gone; cb undo --force; seq 21 | cmp - text; test ! -e made; grep a gone");
    assert_eq!(sandbox.json("log 1")["undone"], json!(true));
}

#[test]
fn a_skipped_path_keeps_what_depends_on_it() {
    let sandbox = Sandbox::with("mkdir d; echo 1 > d/a; echo 1 > f; echo 1 > other");
    sandbox.act("rm -r d f other; mkdir f");
    sandbox.run("echo mine > d; echo mine > f/new; cb undo --skip-conflicts; test -f other; grep mine d f/new");
}

#[test]
fn only_takes_a_part_and_the_parts_add_up() {
    let sandbox = Sandbox::ready();
    let original = files(&sandbox.project);
    sandbox.agent_writes("one", "earlier", "stays\n");
    sandbox.act("rm -r src docs");
    sandbox
        .cb("undo 2 --only README.md")
        .exits(1)
        .says("not among what that changed");
    sandbox.run(
        "cb undo --only src/app.py; test -f src/app.py; test ! -e src/util.py; test ! -e docs",
    );
    sandbox.run("cd src; cb undo --only util.py --only docs");
    assert_eq!(sandbox.json("log 2")["undone"], true);
    sandbox.ok("undo").says("Undoing action 1");
    assert_eq!(files(&sandbox.project), original);
}

#[test]
fn redo_walks_forward_as_undo_walks_back() {
    let sandbox = Sandbox::ready();
    sandbox.cb("redo").exits(1).says("no undo to take back");
    let mut states = vec![files(&sandbox.project)];
    for command in ["rm -r src", "echo new > README.md", "mv docs manual"] {
        sandbox.act(command);
        states.push(files(&sandbox.project));
    }
    let walk = [
        ("undo", 2),
        ("undo", 1),
        ("redo", 2),
        ("undo", 1),
        ("undo", 0),
        ("redo", 1),
        ("redo", 2),
        ("redo", 3),
    ];
    for (command, state) in walk {
        sandbox.ok(command);
        assert_eq!(
            files(&sandbox.project),
            states[state],
            "{command} to {state}"
        );
    }
    sandbox.cb("redo").exits(1);
}

#[test]
fn the_way_back_to_a_branch_is_never_cut_off_and_works() {
    let sandbox = Sandbox::ready();
    sandbox.run("git switch -qc pay; for n in $(seq 30); do echo $n > f$n; done; git add f*; git commit -qm pay
        git branch side; git tag v1; git commit -qm more --allow-empty");
    let refs = "git rev-parse pay side v1";
    let original = (sandbox.run(refs), files(&sandbox.project));
    sandbox.act("git reset -q --hard HEAD~2; git branch -f side main; git tag -f v1 main");
    let undone = sandbox
        .ok("undo")
        .says("more (--json")
        .says("branch recovered/pay");
    let commands = undone
        .out
        .split('`')
        .filter(|piece| piece.starts_with("git "));
    let commands = Vec::from_iter(commands);
    assert_eq!(commands.len(), 3, "{undone:?}");
    sandbox.run(&commands.join("\n"));
    assert_eq!((sandbox.run(refs), files(&sandbox.project)), original);
}

#[test]
fn a_restored_source_is_newer_than_a_restored_output() {
    let sandbox = Sandbox::with(
        "git init -q; printf 'z.out\\nbuild/\\n' > .gitignore; mkdir build; echo new > a.in; echo stale > z.out; echo stale > build/a",
    );
    sandbox.ok("push");
    let ways = [
        "cb undo",
        "cb restore 1",
        "cb recover a.in; cb recover z.out build",
    ];
    let is_stale = "test a.in -nt z.out; test a.in -nt build/a";
    for way in ways {
        sandbox.act("rm -r a.in z.out build");
        sandbox.run(&format!("{way}; {is_stale}"));
    }
    sandbox.run(&format!(
        "cb restore 1 --into ~/copy; cd ~/copy; {is_stale}"
    ));
}

#[cfg(unix)]
#[test]
fn bisect_has_the_dependencies_and_cannot_harm_them() {
    let sandbox = Sandbox::with(
        r#"git init -q; printf 'node_modules\n.venv\n*.db\n' > .gitignore; mkdir -p node_modules/tool node_modules/.bin .venv/bin
        printf '#!/bin/sh\ngrep -q good code\n' > node_modules/tool/run; chmod +x node_modules/tool/run
        ln -s ../tool/run node_modules/.bin/tool; ln -s "$PWD/node_modules/tool" node_modules/absolute
        echo "touch $PWD/.venv/installed" > .venv/bin/pip; head -c 20000000 /dev/zero > big.db"#,
    );
    sandbox.run("for state in good good2 bad bad2; do echo $state > code; cb save --no-push; done");
    let original = sandbox.run("find node_modules .venv; cat node_modules/tool/run");
    let harm = "sh $0; node_modules/.bin/tool; ok=$?; [ $ok = 0 ] || { echo exit 1 > node_modules/absolute/run; }; exit $ok";
    let found = sandbox
        .ok(&format!(
            "--json bisect sh -c '{harm}' {}/.venv/bin/pip",
            sandbox.project.display()
        ))
        .says("runs without big.db");
    assert_eq!(found.json()["seq"], 2);
    assert_eq!(
        sandbox.run("find node_modules .venv; cat node_modules/tool/run"),
        original
    );
}

#[test]
fn a_pause_is_never_said_to_be_shorter_than_it_is() {
    let sandbox = Sandbox::ready();
    for (length, words) in [
        ("3h", "3 hours"),
        ("150m", "2 hours 30 minutes"),
        ("3d", "3 days"),
    ] {
        sandbox.ok(&format!("pause {length}")).says(words);
        sandbox.cb("status").says(&format!("another {words}"));
    }
}

#[test]
fn advice_on_branches_is_given_only_where_it_holds() {
    let sandbox = Sandbox::ready();
    sandbox.run("git add -A; git commit -qm all; git branch side; git switch -qc pay; echo pay > README.md; git commit -qam pay");
    sandbox.act("git branch -D side");
    assert!(!sandbox.ok("undo").out.contains("`git "));

    sandbox.act("git clone -q . vendored");
    sandbox.ok("undo").says("vendored/.git, which stays");
    sandbox.run("rm -rf vendored");

    sandbox.act("git switch -q main");
    sandbox.ok("undo").says("`git switch --merge pay`");
    assert_eq!(
        sandbox.run("git switch -q --merge pay; git status --short"),
        ""
    );

    sandbox.act("git reset -q --hard HEAD~1");
    sandbox.run("git commit -qm later --allow-empty");
    sandbox.ok("undo").says("takes the newer commits");
}
