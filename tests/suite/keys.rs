//! Keys, and remotes that strangers can read.

use std::net::TcpListener;
use std::process::{Child, Stdio};

use crate::sandbox::{PROJECT, Sandbox};

#[test]
fn a_kept_key_can_be_proved_and_doctor_remembers() {
    let sandbox = Sandbox::ready();
    std::fs::write(
        sandbox.home.join("wrong"),
        Sandbox::empty().run("cb keygen"),
    )
    .unwrap();
    sandbox
        .try_run("cb keygen --check ~/wrong")
        .exits(1)
        .says("encrypt_to is empty");
    sandbox.run("cb keygen > ~/key; echo nonsense > ~/junk");
    let settings = std::fs::read(sandbox.config()).unwrap();
    sandbox
        .try_run("cb keygen --check ~/wrong")
        .exits(1)
        .says("cannot decrypt");
    sandbox
        .try_run("cb keygen --check ~/junk")
        .exits(1)
        .says("no valid age identity");
    sandbox.cb("doctor").says("never proved");

    for way in [
        "--check ~/key",
        "--check < ~/key",
        "--check --identity ~/key",
    ] {
        sandbox
            .try_run(&format!("cb keygen {way}"))
            .exits(0)
            .says("The key fits");
    }
    sandbox.cb("doctor").says("last proved");
    assert_eq!(std::fs::read(sandbox.config()).unwrap(), settings);
}

#[test]
fn a_new_recipient_covers_every_project_at_once() {
    for first_step in ["true", "cb keygen", "cb init --encrypt"] {
        let sandbox = Sandbox::ready();
        sandbox.run(&format!(
            "{first_step}; mkdir ~/other; cd ~/other; git init -q; echo .env > .gitignore; echo B=2 > .env; cb push
            cd; cb keygen > ~/key"
        ));
        assert_eq!(sandbox.run("grep -c . ~/key"), "2");
        let rescued = sandbox
            .run("cb -q rescue $REMOTE --all ~/all --identity ~/key; cat ~/all/{app,other}/.env");
        assert_eq!(rescued, "KEY=s3cr3t-value\nB=2", "{first_step}");
    }
}

#[test]
fn a_key_is_made_although_the_remote_is_down_and_the_next_push_anywhere_uses_it() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.use_ssh(serde_json::json!({}));
    let made = sandbox.try_run("cb push; touch $ROOT/down; cb keygen > ~/key; rm $ROOT/down");
    made.exits(0).says("not yet pushed for the key");
    sandbox.run("mkdir ~/other; cd ~/other; echo x > f; cb init");
    let has_env = "rm -rf ~/out; cb rescue $REMOTE app ~/out --identity ~/key; test -e ~/out/.env";
    sandbox.until(|| sandbox.try_run(has_env).code == 0);
}

/// Serves the sandbox's remote on loopback, to anybody.
struct OpenHost {
    daemon: Child,
    url: String,
}

impl OpenHost {
    fn start(sandbox: &Sandbox) -> Self {
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        // Started by its own name, so that it is no child of a `git` and ends when it is killed.
        let mut command = sandbox.command(format!("{}/git-daemon", sandbox.git(&["--exec-path"])));
        command.args([
            "--listen=127.0.0.1",
            "--export-all",
            "--enable=receive-pack",
        ]);
        command.arg(format!("--port={port}"));
        command.arg(format!("--base-path={}", sandbox.root.display()));
        let host = Self {
            daemon: command.stderr(Stdio::null()).spawn().unwrap(),
            url: format!("git://127.0.0.1:{port}/remote.git"),
        };
        sandbox.until(|| sandbox.try_run(&format!("git ls-remote {}", host.url)).code == 0);
        host
    }
}

impl Drop for OpenHost {
    fn drop(&mut self) {
        let _ = self.daemon.kill();
        let _ = self.daemon.wait();
    }
}

#[test]
fn a_public_remote_is_refused_unless_it_gets_ciphertext_or_the_user_insists() {
    for (flag, finding) in [
        ("--encrypt", "only ciphertext"),
        ("--allow-public", "as `init --allow-public` allowed"),
    ] {
        let sandbox = Sandbox::empty();
        sandbox.run(PROJECT);
        let host = OpenHost::start(&sandbox);
        let init = format!("init --remote {}", host.url);
        sandbox
            .cb(&init)
            .exits(1)
            .says("is public")
            .says("--allow-public");
        assert!(!sandbox.config().exists());
        assert_eq!(sandbox.there("for-each-ref"), "");

        sandbox.ok(&format!("{init} {flag}"));
        sandbox.ok("install claude-code");
        sandbox.ok("doctor").says(finding);
    }
}

#[test]
fn doctor_fails_a_remote_that_is_public() {
    let sandbox = Sandbox::with(&format!("{PROJECT} cb install claude-code"));
    let host = OpenHost::start(&sandbox);
    sandbox.configure(serde_json::json!({"remote_url": host.url}));
    sandbox.cb("doctor").exits(1).says("is public");
}

#[test]
fn an_agent_may_prove_a_key_but_not_loosen_privacy_unasked() {
    let sandbox = Sandbox::ready();
    for (arguments, is_asked) in [
        ("keygen --check key", false),
        ("push", false),
        ("init --allow-public", true),
        ("init --encrypt", true),
        ("push --allow=.env", true),
    ] {
        let verdict = sandbox
            .verdict(&format!("claude-backup {arguments}"))
            .exits(0);
        assert_eq!(verdict.out.contains(r#""ask""#), is_asked, "{arguments}");
    }
}
