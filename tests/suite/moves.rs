//! A project that moves keeps its store. A copy starts its own, and knows what is private.

use serde_json::json;

use crate::sandbox::{PROJECT, Sandbox, shown};

/// Only the store remembers that `notes.db` was ignored.
fn with_remembered_secret(script: &str) -> Sandbox {
    let sandbox = Sandbox::with(script);
    sandbox.run("echo hush-hush > notes.db; cb push; : > .gitignore; cb push");
    sandbox
}

const PLAIN_FOLDER: &str = "mkdir src; echo app > src/app.py; echo '*.db' > .gitignore";

#[test]
fn a_moved_project_keeps_its_history_its_branch_and_its_secrets() {
    for script in [PROJECT, PLAIN_FOLDER] {
        let mut sandbox = with_remembered_secret(script);
        sandbox.act("rm src/app.py");
        let (store, numbers) = (sandbox.store(), sandbox.numbers());
        sandbox.run("mkdir ~/code; mv ~/app ~/code/storefront; cd ~/code/storefront/src; cb log | grep 'rm src'");
        // This is still the old path.
        sandbox.ok("list").says("moved to");
        sandbox.ok("undo --only src/app.py");

        sandbox.project = sandbox.home.join("code/storefront");
        assert_eq!(sandbox.store(), store);
        assert!(sandbox.numbers().ends_with(&numbers));
        sandbox
            .run("test -f src/app.py; test ! -e ~/app; echo hush-more >> notes.db; echo new > new");
        sandbox.act("rm new");
        sandbox.run("cb push; cb verify --remote; cb gc; cb rescue $REMOTE app ~/rescued; test -f ~/rescued/src/app.py");
        assert_eq!(sandbox.there("branch --list backup/*").trim(), "backup/app");
        assert!(!sandbox.is_on_remote("hush"));
    }
}

#[test]
fn projects_finds_a_renamed_one_and_it_can_move_back() {
    let sandbox = Sandbox::ready();
    for (from, to) in [("app", "shop"), ("shop", "store"), ("store", "app")] {
        sandbox.run(&format!("cd; mv {from} {to}"));
        let projects = sandbox.json("projects");
        assert_eq!(projects.as_array().unwrap().len(), 1);
        assert_eq!(projects[0]["path"], shown(sandbox.home.join(to)));
        assert_eq!(projects[0]["exists"], true);
        assert_eq!(sandbox.numbers(), [1]);
    }
}

#[test]
fn a_new_project_at_the_old_path_starts_afresh() {
    let sandbox = Sandbox::ready();
    sandbox.run("git init -q ~/user; cd ~/user; cb save");
    let mut payload = sandbox.payload("PreToolUse", "Bash", json!({"command": "rm -r ~/app/src"}));
    payload["cwd"] = json!(sandbox.home.join("user"));
    sandbox.between(payload, "rm -r src");
    sandbox.run("cd; mv app shop; cb -C shop list; mkdir app; cd app; echo other > other; cb save --no-push");
    assert_eq!(sandbox.numbers(), [1]);
    sandbox.run("cb -C ~/user undo; test -f ~/shop/src/app.py; test ! -e src");
}

#[test]
fn a_copy_has_its_own_history_and_the_originals_secrets() {
    let ways = [
        "cp -R app copy",
        "cp -R app copy; rm -r app",
        "cp -R app copy; echo hush-edited > copy/notes.db",
        "mkdir copy; echo x > copy/x; cb -C copy save --no-push; rm -r copy; mv app copy",
    ];
    for script in [PROJECT, PLAIN_FOLDER] {
        for way in ways {
            let mut sandbox = with_remembered_secret(script);
            let original = sandbox.store();
            sandbox.run(&format!("cd; {way}; cd copy; echo public > added; cb push"));
            sandbox.project = sandbox.home.join("copy");
            assert_ne!(sandbox.store(), original, "{way}");
            assert!(
                sandbox.is_on_remote("public") && !sandbox.is_on_remote("hush"),
                "{way}"
            );
        }
    }
}

#[test]
fn an_unrelated_project_inherits_nothing() {
    let sandbox = with_remembered_secret(PROJECT);
    sandbox.run("git init -q ~/other; cd ~/other; echo meant-for-all > notes.db; cb push");
    assert!(sandbox.is_on_remote("meant-for-all"));
}

#[test]
fn a_project_that_made_way_for_another_keeps_its_secrets() {
    for (place, keeps_history) in [("old", true), ("deep/old", false)] {
        let mut sandbox = with_remembered_secret(PROJECT);
        let store = sandbox.store();
        sandbox.run(&format!(
            "cd; mkdir deep; mv app {place}; git init -q app; echo a > app/a; cb -C app save --no-push
            cd {place}; echo public > added; cb push"
        ));
        sandbox.project = sandbox.home.join(place);
        assert_eq!(sandbox.store() == store, keeps_history);
        assert!(
            sandbox.is_on_remote("public") && !sandbox.is_on_remote("hush"),
            "{place}"
        );
    }
}

#[test]
fn a_project_that_is_moved_into_another_keeps_its_secrets() {
    for script in [PROJECT, PLAIN_FOLDER] {
        let sandbox = with_remembered_secret(script);
        sandbox.run("git init -q ~/mono; cd ~/mono; echo a > a; cb push; mkdir all; mv ~/app all; echo public > all/app/added; cb push");
        assert!(sandbox.is_on_remote("public") && !sandbox.is_on_remote("hush"));
    }
}

#[test]
fn undo_at_the_old_path_of_an_unnoticed_move_is_no_success() {
    let sandbox = Sandbox::ready();
    sandbox.act("touch made");
    sandbox.run("cd; mkdir deep; mv app deep");
    sandbox.cb("undo").exits(1).says("new place");
    sandbox.run("cd ~/deep/app; cb undo; test ! -e made");
}

#[test]
fn undo_at_the_old_name_does_not_start_a_second_project_there() {
    let sandbox = Sandbox::ready();
    sandbox.act("rm README.md");
    sandbox.run("cd; mv app shop");
    sandbox.cb("undo").exits(1).says("renamed");
    sandbox.ok("undo");
    sandbox.run("test -f ~/shop/README.md; test ! -e ~/app");
}
