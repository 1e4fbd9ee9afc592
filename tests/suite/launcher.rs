//! How the plugin's scripts choose a binary, and what they do when it fails.

use serde_json::json;

use crate::sandbox::{Sandbox, finish};

#[test]
fn each_system_gets_its_own_binary() {
    let mac = "System/Library/CoreServices/x";
    let silicon = "System/Library/CoreServices/x System/Volumes/iSCPreboot/SFR";
    let linux = "proc/sys/kernel/ostype";
    let windows = "OS=Windows_NT PROCESSOR_ARCHITECTURE=AMD64 PROCESSOR_IDENTIFIER";
    let on_intel = format!("{windows}=Intel64");
    let on_arm = format!("{windows}=ARMv8");
    let sandbox = Sandbox::empty();
    #[rustfmt::skip]
    let systems = [
        (mac, "HOSTTYPE=x86_64", "x86_64-apple-darwin/claude-backup"),
        (mac, "HOSTTYPE=arm64", "aarch64-apple-darwin/claude-backup"),
        (silicon, "", "aarch64-apple-darwin/claude-backup"),
        (silicon, "HOSTTYPE=x86_64", "aarch64-apple-darwin/claude-backup"),
        ("proc/version", &on_intel, "x86_64-pc-windows-msvc/claude-backup.exe"),
        ("proc/version", &on_arm, "aarch64-pc-windows-msvc/claude-backup.exe"),
        ("proc/sys/kernel/arch", &on_intel, "aarch64-unknown-linux-musl/claude-backup"),
        ("proc/sys/kernel/arch lib64/ld-linux-x86-64.so.2", "", "aarch64-unknown-linux-musl/claude-backup"),
        ("lib64/ld-linux-x86-64.so.2", "", "x86_64-unknown-linux-musl/claude-backup"),
        ("lib/ld-linux-aarch64.so.1", "", "aarch64-unknown-linux-musl/claude-backup"),
        ("lib/ld-musl-x86_64.so.1", "", "x86_64-unknown-linux-musl/claude-backup"),
        ("lib/ld-musl-aarch64.so.1", "", "aarch64-unknown-linux-musl/claude-backup"),
        (linux, "HOSTTYPE=x86_64", "x86_64-unknown-linux-musl/claude-backup"),
        (linux, "HOSTTYPE=riscv64", ""),
        ("libexec/ld-elf.so.1", "HOSTTYPE=x86_64", ""),
    ];
    for (number, (files, variables, expected)) in systems.into_iter().enumerate() {
        // With no PATH, no other program can be started.
        let picked = sandbox.bash(&format!(
            r#"mkdir ~/{number}; cd ~/{number}
            for file in {files}; do mkdir -p "${{file%/*}}"; echo aarch64 > $file; done
            sh -c 'PATH=; unset HOSTTYPE; {variables}
                . "$SOURCE/hooks/bundled.sh"; pick_bundled ~/{number}; echo "$bundled"'"#
        ));
        assert_eq!(picked, expected, "{files} {variables}");
    }
}

#[test]
fn a_binary_that_fails_is_answered_for_only_as_the_hook() {
    let sandbox = Sandbox::with_bash(r#"mkdir -p ~/plugin/bin; cp -R "$SOURCE/hooks" ~/plugin"#);
    let launch = |binary: &str, arguments: &[&str], command: &str| {
        sandbox.bash(&format!(
            "cd ~/plugin/bin; printf '{binary}' > claude-backup; chmod +x claude-backup"
        ));
        let mut launcher = sandbox.command("sh");
        launcher.arg(sandbox.home.join("plugin/hooks/run.sh"));
        launcher.args(arguments);
        let payload = sandbox.payload("PreToolUse", "Bash", json!({"command": command}));
        finish(launcher, payload.to_string().as_bytes())
    };
    for broken in [
        r"#!/no/loader\n",
        r"#!/bin/sh\nexit 1",
        r"#!/bin/sh\nkill -9 $$",
    ] {
        let blocked = launch(broken, &[], "rm -r src");
        blocked.exits(2).says("missing or has failed");
        let warned = launch(broken, &[], "cat README.md");
        warned.exits(0).says("NOTHING IS PROTECTED");
    }
    let agrees = r"#!/bin/sh\ncat > /dev/null";
    launch(agrees, &[], "rm -r src").exits(0).is_silent();
    let objects = r"#!/bin/sh\necho its own reason >&2; exit 2";
    launch(objects, &[], "ls").exits(2).says("its own reason");
    launch(r"#!/bin/sh\nexit 3", &["undo"], "rm -r src").exits(3);
}

#[test]
fn an_empty_file_is_not_taken_for_the_binary() {
    for place in ["plugin/bin", "first on the path", ".cargo/bin"] {
        let sandbox = Sandbox::with_bash(&format!(
            r#"mkdir -p ~/plugin ~/'{place}'; cp -R "$SOURCE/hooks" ~/plugin
            cd ~/'{place}'; : > claude-backup; chmod +x claude-backup"#
        ));
        let launch = |path: &str| {
            let mut launcher = sandbox.command("sh");
            let line = format!(r#"PATH="$HOME/first on the path:{path}" sh ~/plugin/hooks/run.sh"#);
            launcher.args(["-c", &line]);
            let payload = sandbox.payload("PreToolUse", "Bash", json!({"command": "rm -r ~"}));
            finish(launcher, payload.to_string().as_bytes())
        };
        launch("$PATH").exits(2).says("no backup of ours");
        launch("/usr/bin:/bin").exits(2).says("binary is missing");
    }
}
