//! The worker that pushes in the background.

use serde_json::json;

use crate::sandbox::{BINARY, PROJECT, Sandbox, finish};

#[test]
fn a_push_has_the_environment_of_the_last_hook_and_not_of_an_earlier_one() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.set_remote_hook(r#"echo "$CLAUDE_CALLER" >> callers"#);
    sandbox.configure(json!({"throttle_minutes": 60}));
    sandbox.ok("push");
    let hook_of = |caller: &str, event: &str| {
        sandbox.run(&format!("echo {caller} > notes.txt"));
        let mut command = sandbox.command(BINARY);
        command.arg("hook").env("CLAUDE_CALLER", caller);
        let payload = sandbox.payload(event, "", json!({}));
        finish(command, payload.to_string().as_bytes()).exits(0);
    };
    hook_of("earlier", "Stop");
    let lock = std::fs::File::create(sandbox.store().join("locks/worker")).unwrap();
    sandbox.until(|| lock.try_lock().is_err() || lock.unlock().is_err());

    hook_of("later", "SessionEnd");
    sandbox.until(|| sandbox.there("show backup/app:notes.txt") == "later");
    let callers = std::fs::read_to_string(sandbox.remote.join("callers")).unwrap();
    assert_eq!(callers.lines().last(), Some("later"));
    assert!(!callers.contains("earlier"), "{callers}");
}

#[cfg(target_os = "linux")]
#[test]
fn one_worker_serves_all_hooks_and_ends_once_nothing_waits() {
    let sandbox = Sandbox::ready();
    // A hook that comes while the worker is still starting starts another, so this may take a second try.
    sandbox.until(|| {
        let before = sandbox.processes("serve");
        sandbox.act("echo more >> notes.txt");
        before.len() == 1 && sandbox.processes("serve") == before
    });

    sandbox.event("SessionEnd").is_silent();
    sandbox.until(|| sandbox.processes("serve").is_empty());
    assert_eq!(
        Some(sandbox.there("show backup/app:notes.txt") + "\n"),
        sandbox.read("notes.txt")
    );
    assert_eq!(sandbox.data.join("ssh").read_dir().unwrap().count(), 0);
}
