//! A machine that has nothing but the remote and the key.

use serde_json::json;

use crate::leaks::new_laptop;
use crate::sandbox::{PROJECT, Sandbox, files};

/// Private files alone, and everything.
const WAYS_TO_ENCRYPT: [&str; 2] = [
    "cb keygen > ~/key; cb push",
    "cb init --encrypt | grep AGE-SECRET-KEY > ~/key",
];

#[test]
fn one_command_brings_back_every_project_and_can_be_run_again() {
    for encrypt in WAYS_TO_ENCRYPT {
        let old = Sandbox::with(PROJECT);
        old.run(&format!("{encrypt}; for name in two three; do mkdir ~/$name; cd ~/$name; echo $name > f; cb init; done"));
        let new = new_laptop(&old);
        let rescue = "cb rescue $REMOTE --all ~/code --identity ~/key";
        new.run("mkdir -p ~/code/three; echo mine > ~/code/three/f");
        new.try_run(rescue)
            .exits(1)
            .says("[3/3] two")
            .says("three was not rescued");
        assert_eq!(files(&new.home.join("code/app")), files(&old.project));

        new.run("grep mine ~/code/three/f; rm -r ~/code/three; echo edited > ~/code/two/f");
        new.try_run(rescue).exits(0).says("Left as it is");
        assert_eq!(new.run("cat ~/code/{two,three}/f"), "edited\nthree");
        let rows = new.try_run(&format!("{rescue} --json")).exits(0).json();
        assert_eq!(rows[0]["result"], "done_before");
    }
}

#[test]
fn names_from_the_remote_lead_nowhere_else() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} for name in a/b a-b; do git push -q $REMOTE main:refs/heads/backup/$name; done"
    ));
    let folders =
        sandbox.run("cb -q rescue $REMOTE --all ~/code >&2; ls ~/code/*/README.md | wc -l");
    assert_eq!(folders.trim(), "2");
}

#[test]
fn only_settings_that_tighten_privacy_are_taken_from_the_remote() {
    let old = Sandbox::with(PROJECT);
    let planted = Sandbox::empty().json("keygen")["recipient"].clone();
    old.configure(json!({"encrypt_to": [planted], "secrets": "push", "local_only": ["docs/**"]}));
    old.run("cb keygen > ~/key; cb init --encrypt");
    let new = new_laptop(&old);
    new.try_run("cb rescue $REMOTE app ~/app --identity ~/key")
        .exits(0)
        .says("not applied")
        .says("secrets");

    let settings: serde_json::Value =
        serde_json::from_slice(&std::fs::read(new.config()).unwrap()).unwrap();
    let own = new.run("grep -o 'age1.*' ~/key");
    assert_eq!(
        settings,
        json!({"encrypt_to": [own], "encrypt_all": true, "local_only": ["docs/**"]})
    );
    new.run("cb init --remote $REMOTE; echo aft3rwards > notes.txt; cb push");
    assert!(!new.is_on_remote("aft3rwards"));
    let newest =
        new.run("cb -q rescue $REMOTE app ~/again --identity ~/key; cat ~/again/notes.txt");
    assert_eq!(newest, "aft3rwards");
}

fn teammate_of(mine: &Sandbox, encrypt: &str) -> Sandbox {
    let mut theirs = Sandbox::empty();
    theirs.remote = mine.remote.clone();
    theirs.git(&["clone", "-q", mine.project.to_str().unwrap(), "."]);
    theirs.configure(json!({}));
    theirs.run(&format!(
        "echo theirs > notes.txt; echo KEY=theirs > .env; {encrypt}"
    ));
    theirs
}

#[test]
fn the_key_picks_my_machine_and_a_teammates_can_be_named() {
    for encrypt in ["cb push", WAYS_TO_ENCRYPT[0]] {
        let mine = Sandbox::with(PROJECT);
        mine.run(WAYS_TO_ENCRYPT[0]);
        let _theirs = teammate_of(&mine, encrypt);
        let new = new_laptop(&mine);
        new.run("cb rescue $REMOTE app ~/app --identity ~/key");
        assert_eq!(files(&new.project), files(&mine.project));

        let points = new.try_run("cb --json rescue $REMOTE app").exits(0).json();
        let (newest, mine) = (&points[0]["machine"], &points[1]["machine"]);
        assert_ne!(newest, mine);
        new.try_run("cb rescue $REMOTE")
            .exits(0)
            .says(newest.as_str().unwrap());
        new.run(&format!(
            "cb rescue $REMOTE app ~/theirs --machine {newest}; grep theirs ~/theirs/notes.txt"
        ));
        new.try_run("cb rescue $REMOTE app ~/none --machine nobody")
            .exits(1)
            .says(mine.as_str().unwrap());
    }
}

#[test]
fn the_old_machines_snapshots_are_seen_and_fetched_on_demand() {
    for encrypt in WAYS_TO_ENCRYPT {
        let old = Sandbox::with(&format!(
            "{PROJECT} echo early > gone.txt; echo private > gone.db"
        ));
        old.run(&format!(
            "{encrypt}; rm gone.txt gone.db; cb save -m tidied"
        ));
        let new = new_laptop(&old);
        new.run("cb rescue $REMOTE app ~/app --identity ~/key");
        new.run("cb init --remote $REMOTE");

        new.ok("list").says("tidied");
        new.cb("recover gone.db").exits(1).says("--identity");
        new.try_run("cb find gone.db --identity ~/key")
            .exits(0)
            .says("gone.db");
        new.run("cb recover gone.txt gone.db --identity ~/key");
        assert_eq!(new.run("cat gone.txt gone.db"), "early\nprivate");
        new.ok("verify");
    }
}

#[test]
fn shared_files_of_the_old_machine_need_no_key() {
    let old = Sandbox::with(&format!("{PROJECT} echo early > gone.txt"));
    old.run("cb push; rm gone.txt; cb push");
    let new = new_laptop(&old);
    new.run("cb rescue $REMOTE app ~/app");
    new.ok("find gone.txt").says("gone.txt");
    new.ok("recover gone.txt");
    assert_eq!(new.read("gone.txt").unwrap(), "early\n");
}

#[test]
fn an_older_snapshot_comes_with_the_newest_privacy_rules() {
    let old = Sandbox::ready();
    old.configure(json!({"local_only": ["*.csv"]}));
    old.run("cb init --encrypt | grep AGE-SECRET-KEY > ~/key; echo later > notes.txt; cb push");
    let new = new_laptop(&old);
    new.run("cb rescue $REMOTE app ~/app --at 1 --identity ~/key");
    new.run("echo pl4n > plan.txt; echo x > all.csv; cb init --remote $REMOTE");
    assert!(!new.is_on_remote("pl4n"));
    assert!(
        new.json("status")["local_only"]
            .to_string()
            .contains("all.csv")
    );
}

#[test]
fn two_clones_on_one_machine_can_be_told_apart() {
    let old = Sandbox::ready();
    old.run("git clone -q . ~/second/app; cd ~/second/app; cb push");
    let points = old.try_run("cb --json rescue $REMOTE app").exits(0).json();
    let first = points[1]["store"].as_str().unwrap();
    old.try_run("cb rescue $REMOTE --all ~/all")
        .exits(0)
        .says(first);
    old.run(&format!(
        "cb rescue $REMOTE app ~/out --machine {first}; cmp notes.txt ~/out/notes.txt"
    ));
}

#[test]
fn the_old_machines_branches_are_pruned_from_the_new_one() {
    let old = Sandbox::with(PROJECT);
    old.run(&format!(
        "{}; for n in 1 2 3 4 5; do head -c 300000 /dev/urandom > big; cb push; done",
        WAYS_TO_ENCRYPT[1]
    ));
    let new = new_laptop(&old);
    new.run("cb rescue $REMOTE app ~/app --identity ~/key");
    new.run("cb init --remote $REMOTE; sleep 2");
    new.ok("prune --older-than 1s --yes").says("Pruned");
    assert_eq!(new.numbers().len(), 2);

    new.run("cb prune --path notes.txt --yes --identity ~/key
        cb rescue $REMOTE app ~/out --identity ~/key --at 6; test -e ~/out/big -a ! -e ~/out/notes.txt");
    let third = new_laptop(&new);
    third.run("cb rescue $REMOTE app ~/app --identity ~/key");
    third.run(
        "echo again > notes.txt; cb init --remote $REMOTE
        cb rescue $REMOTE app ~/out --identity ~/key; test ! -e ~/out/notes.txt",
    );
}
