//! A hook that hangs or crashes still gives the right verdict.

use std::fs::File;
use std::io::Write;
use std::process::{Child, Stdio};

use serde_json::json;

use crate::sandbox::{BINARY, Ran, Sandbox};

/// Starts a hook and gives it all of its payload but the last byte. The payload is larger than a pipe
/// holds, so the hook is reading it by the time that this returns.
fn start_hook(sandbox: &Sandbox, event: &str, command: &str) -> Child {
    let input = json!({"command": command, "padding": "x".repeat(1 << 20)});
    let payload = sandbox.payload(event, "Bash", input).to_string();
    let mut hook = sandbox.command(BINARY);
    hook.arg("hook")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let hook = hook.spawn().unwrap();
    let most = &payload.as_bytes()[..payload.len() - 1];
    hook.stdin.as_ref().unwrap().write_all(most).unwrap();
    hook
}

fn end_payload(hook: &mut Child) {
    hook.stdin.take().unwrap().write_all(b"}").unwrap();
}

#[cfg(unix)]
fn crash(sandbox: &Sandbox, hook: Child, signal: &str) -> Ran {
    sandbox.bash(&format!("kill -{signal} {}", hook.id()));
    Ran::from(hook.wait_with_output().unwrap())
}

fn hold(sandbox: &Sandbox, lock: &str) -> File {
    let file = File::open(sandbox.store().join("locks").join(lock)).unwrap();
    file.lock().unwrap();
    file
}

/// Crashes a hook while it waits for the store, which is after it has judged the command.
#[cfg(unix)]
fn crash_in_save(sandbox: &Sandbox, event: &str, command: &str) -> Ran {
    let _write = hold(sandbox, "write");
    // A hook lays out the store again, and so restores this file, just before it waits.
    let head = sandbox.store().join("HEAD");
    std::fs::remove_file(&head).unwrap();
    let mut hook = start_hook(sandbox, event, command);
    end_payload(&mut hook);
    sandbox.until(|| head.exists());
    crash(sandbox, hook, "SEGV")
}

#[cfg(unix)]
#[test]
fn any_crash_blocks_even_before_the_command_is_known() {
    let sandbox = Sandbox::with(crate::sandbox::PROJECT);
    for signal in ["SEGV", "ABRT", "BUS", "ILL", "FPE", "TRAP"] {
        let mut hook = start_hook(&sandbox, "PreToolUse", "rm -rf src");
        let _open = hook.stdin.take();
        crash(&sandbox, hook, signal)
            .exits(2)
            .says("crashed")
            .says("claude-backup pause");
    }
}

#[cfg(unix)]
#[test]
fn a_crash_is_judged_like_any_other_failed_backup() {
    let sandbox = Sandbox::with(crate::sandbox::PROJECT);
    sandbox.ok("save --no-push");
    crash_in_save(&sandbox, "PreToolUse", "rm -rf src")
        .exits(2)
        .says("crashed");
    for (event, command) in [("PreToolUse", "make"), ("PostToolUse", "rm -rf src")] {
        crash_in_save(&sandbox, event, command)
            .exits(0)
            .says("No snapshot was taken");
    }
    sandbox.ok("pause");
    crash_in_save(&sandbox, "PreToolUse", "rm -rf src")
        .exits(0)
        .says("paused for another");
}

/// The lock is held until the hook has answered, so a hook that waited for it would never end.
#[test]
fn the_answer_after_the_deadline_does_not_wait_for_the_store() {
    let sandbox = Sandbox::ready();
    sandbox.configure(json!({"deadline_seconds": 2}));
    let setup = hold(&sandbox, "setup");
    std::fs::remove_file(sandbox.store().join("HEAD")).unwrap();
    sandbox.run("echo late > notes.txt");
    let mut hook = start_hook(&sandbox, "PreToolUse", "rm notes.txt");
    end_payload(&mut hook);
    let hook = std::cell::RefCell::new(hook);
    sandbox.until(|| hook.borrow_mut().try_wait().unwrap().is_some());
    Ran::from(hook.into_inner().wait_with_output().unwrap())
        .exits(2)
        .says("deadline");

    drop(setup);
    sandbox.until(|| sandbox.there("show backup/app:notes.txt") == "late");
}

#[test]
fn a_push_that_did_not_take_this_snapshot_is_no_proof() {
    let sandbox = Sandbox::ready();
    sandbox.run(r#"echo new > notes.txt; git init -q --bare "$ROOT/other.git""#);
    let write = hold(&sandbox, "write");
    let head = sandbox.store().join("HEAD");
    std::fs::remove_file(&head).unwrap();
    let mut hook = start_hook(&sandbox, "PreToolUse", "rm notes.txt");
    end_payload(&mut hook);
    sandbox.until(|| head.exists());

    // The pushing process reads the settings afresh, and so succeeds with another remote.
    sandbox.configure(json!({"remote_url": sandbox.root.join("other.git")}));
    drop(write);
    Ran::from(hook.wait_with_output().unwrap())
        .exits(2)
        .says("has not confirmed");
}
