//! The remote that Claude Code asks for when it installs the plugin.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::sandbox::{BINARY, PROJECT, Ran, Sandbox, finish};

fn unconfigured() -> Sandbox {
    let sandbox = Sandbox::empty();
    sandbox.run(PROJECT);
    sandbox
}

fn store_option(folder: &Path, remote: &Path) {
    let options = json!({"options": {"remote": remote}});
    let settings = json!({"pluginConfigs": {"agent-backup@claude-backup": options}});
    std::fs::create_dir_all(folder).unwrap();
    std::fs::write(folder.join("settings.json"), settings.to_string()).unwrap();
}

fn ask_to_delete(sandbox: &Sandbox, option: &Path, variables: &[(&str, PathBuf)]) -> Ran {
    let mut hook = sandbox.command(BINARY);
    hook.arg("hook").env("CLAUDE_PLUGIN_OPTION_REMOTE", option);
    hook.envs(variables.iter().cloned());
    let payload = sandbox.payload("PreToolUse", "Bash", json!({"command": "rm -r src"}));
    finish(hook, payload.to_string().as_bytes())
}

fn settings(sandbox: &Sandbox) -> Value {
    serde_json::from_slice(&std::fs::read(sandbox.config()).unwrap()).unwrap()
}

#[test]
fn the_option_is_written_down_and_the_first_delete_waits_for_it() {
    let sandbox = unconfigured();
    sandbox.configure(json!({"remote_url": "", "keep_days": 7}));
    store_option(&sandbox.home.join(".claude"), &sandbox.remote);
    ask_to_delete(&sandbox, &sandbox.remote, &[]).exits(0);
    let expected = json!({"remote_url": sandbox.remote, "keep_days": 7});
    assert_eq!(settings(&sandbox), expected);
    assert!(sandbox.is_on_remote("edited"));
}

#[test]
fn a_remote_that_is_set_is_kept() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.run("git init -q --bare ~/other.git");
    let other = sandbox.home.join("other.git");
    store_option(&sandbox.home.join(".claude"), &other);
    ask_to_delete(&sandbox, &other, &[]).exits(0);
    assert_eq!(settings(&sandbox), json!({"remote_url": sandbox.remote}));
    assert_eq!(sandbox.run("git -C ~/other.git for-each-ref"), "");
}

#[test]
fn a_project_cannot_choose_the_remote() {
    let sandbox = unconfigured();
    let its_own = sandbox.project.join(".claude");
    store_option(&its_own, &sandbox.remote);
    ask_to_delete(&sandbox, &sandbox.remote, &[]).is_silent();
    store_option(&sandbox.home.join(".claude"), Path::new("other.git"));
    ask_to_delete(&sandbox, &sandbox.remote, &[]).is_silent();
    let redirected = [
        ("CLAUDE_CONFIG_DIR", its_own),
        ("CLAUDE_BACKUP_CONFIG", sandbox.config()),
    ];
    let refused = ask_to_delete(&sandbox, &sandbox.remote, &redirected);
    refused.exits(2).says("part of this project");
    assert!(!sandbox.config().exists());
    assert_eq!(sandbox.there("for-each-ref"), "");
}

#[test]
fn a_projects_origin_is_refused_for_good() {
    let sandbox = unconfigured();
    sandbox.run("git remote add origin $REMOTE");
    store_option(&sandbox.home.join(".claude"), &sandbox.remote);
    let refused = ask_to_delete(&sandbox, &sandbox.remote, &[]);
    refused.exits(2).says("own origin");
    sandbox.run("git remote remove origin");
    ask_to_delete(&sandbox, &sandbox.remote, &[]).exits(2);
    assert!(!sandbox.config().exists());
    assert_eq!(sandbox.there("for-each-ref"), "");
}

#[test]
fn a_remote_that_does_not_answer_blocks_until_init_names_one() {
    let sandbox = unconfigured();
    let mistyped = sandbox.root.join("mistyped.git");
    store_option(&sandbox.home.join(".claude"), &mistyped);
    let refused = ask_to_delete(&sandbox, &mistyped, &[]);
    refused.exits(2).says("init --remote");
    assert!(!sandbox.config().exists());
    sandbox.run("cb init --remote $REMOTE");
    ask_to_delete(&sandbox, &mistyped, &[]).exits(0);
}
