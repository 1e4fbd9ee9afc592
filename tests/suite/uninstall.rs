//! `uninstall --all`.

use crate::agent_settings::AGENT_FILES;
use crate::sandbox::{PROJECT, Sandbox, tree};

#[test]
fn nothing_of_ours_stays_in_any_agent_or_project_and_the_snapshots_do() {
    let sandbox = Sandbox::with(&format!("{PROJECT} mkdir ~/other; cd ~/other; {PROJECT}"));
    let state = || {
        let configs = sandbox.run("cat .git/config ~/other/.git/config; git for-each-ref");
        (configs, tree(&sandbox.home, &["data", ".git"]))
    };
    let before = state();
    sandbox.run("cb push; git fetch -q claude-backup; cd ~/other; cb push");
    for (agent, _) in AGENT_FILES {
        sandbox.run(&format!(
            "cb install {agent}; cd ~/other; cb install {agent} --project"
        ));
    }
    sandbox.ok("uninstall --all").says("--delete-data");
    assert_eq!(state(), before);
    assert_eq!(sandbox.ok("show 1 .env").out, "KEY=s3cr3t-value\n");
    assert_eq!(
        sandbox.json("uninstall --all")["removed"],
        serde_json::json!([])
    );
}

#[test]
fn a_remote_of_the_same_name_that_is_the_users_stays() {
    let sandbox = Sandbox::with(&format!("{PROJECT} git remote add claude-backup ../theirs"));
    sandbox.run("cb push; cb uninstall --all; git remote | grep -x claude-backup");
}

#[test]
fn data_is_deleted_only_when_all_else_is_gone_and_strangers_in_its_folder_stay() {
    let sandbox = Sandbox::ready();
    sandbox.run("cb install gemini; cp ~/.gemini/settings.json ~/whole; echo mine > ~/data/mine");
    sandbox.run("echo '{' >> ~/.gemini/settings.json");
    let refused = sandbox.cb("uninstall --all --delete-data").exits(1);
    refused.says("settings.json");
    assert_eq!(sandbox.numbers(), [1]);

    sandbox.run("cp ~/whole ~/.gemini/settings.json; cb uninstall --all --delete-data");
    assert_eq!(sandbox.run("ls -A ~/data"), "mine");
    assert_eq!(sandbox.there("show backup/app:notes.txt"), "notes");
}

#[test]
fn data_is_never_deleted_for_one_agent() {
    let sandbox = Sandbox::ready();
    sandbox.cb("uninstall gemini --delete-data").exits(2);
    sandbox.cb("uninstall --delete-data").exits(2);
    assert_eq!(sandbox.numbers(), [1]);
}
