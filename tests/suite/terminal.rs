//! What needs a terminal: the questions of `init` and of a hook, and `browse`, which gives it back as it was.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::process::Child;
use std::ptr::null_mut;
use std::sync::Mutex;

use crate::sandbox::{BINARY, PROJECT, Sandbox};

const LEAVE_FULL_SCREEN: &str = "\x1b[?1049l";
const SHOW_CURSOR: &str = "\x1b[?25h";

/// Returns the terminal's own end, then the program's.
fn open_terminal() -> (File, File) {
    let (mut outer, mut inner) = (0, 0);
    let mut size = libc::winsize {
        ws_row: 24,
        ws_col: 80,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: the pointers are valid or null, and each descriptor gets one owner.
    unsafe {
        assert_eq!(
            libc::openpty(
                &mut outer,
                &mut inner,
                null_mut(),
                null_mut(),
                &raw mut size
            ),
            0
        );
        for end in [outer, inner] {
            libc::fcntl(end, libc::F_SETFD, libc::FD_CLOEXEC);
        }
        (File::from_raw_fd(outer), File::from_raw_fd(inner))
    }
}

fn echoes(terminal: &File) -> bool {
    // SAFETY: all zeros are valid settings, and the call fills them in.
    unsafe {
        let mut settings = std::mem::zeroed();
        assert_eq!(libc::tcgetattr(terminal.as_raw_fd(), &mut settings), 0);
        settings.c_lflag & libc::ECHO != 0
    }
}

fn read_until(terminal: &mut File, text: &str) -> String {
    let mut shown = Vec::new();
    while !String::from_utf8_lossy(&shown).contains(text) {
        let mut buffer = [0; 4096];
        let length = terminal.read(&mut buffer).unwrap();
        assert_ne!(length, 0, "no {text:?} in {}", shown.escape_ascii());
        shown.extend(&buffer[..length]);
    }
    String::from_utf8_lossy(&shown).into()
}

/// The program is in a session of its own, with no controlling terminal, so a hang-up sends it no signal.
fn browse(sandbox: &Sandbox) -> (Child, File) {
    let (mut outer, inner) = open_terminal();
    let mut command = sandbox.command(BINARY);
    command
        .arg("browse")
        .stdin(inner.try_clone().unwrap())
        .stdout(inner.try_clone().unwrap())
        .stderr(inner);
    // SAFETY: `setsid` may be called between fork and exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(&mut command, || {
            libc::setsid();
            Ok(())
        });
    }
    let child = command.spawn().unwrap();
    drop(command);
    read_until(&mut outer, "\x1b[?25l");
    (child, outer)
}

fn assert_ends(sandbox: &Sandbox, child: Child) {
    let child = Mutex::new(child);
    sandbox.until(|| child.lock().unwrap().try_wait().unwrap().is_some());
    assert!(child.lock().unwrap().wait().unwrap().success());
}

#[test]
fn browse_ends_when_its_terminal_closes() {
    let sandbox = Sandbox::ready();
    let (child, terminal) = browse(&sandbox);
    drop(terminal);
    assert_ends(&sandbox, child);
}

#[test]
fn browse_ends_on_a_signal_and_gives_the_terminal_back() {
    let sandbox = Sandbox::ready();
    for signal in ["TERM", "HUP", "INT"] {
        let (child, mut terminal) = browse(&sandbox);
        assert!(!echoes(&terminal));
        sandbox.bash(&format!("kill -{signal} {}", child.id()));
        assert!(read_until(&mut terminal, SHOW_CURSOR).contains(LEAVE_FULL_SCREEN));
        assert!(echoes(&terminal), "{signal}");
        assert_ends(&sandbox, child);
    }
}

/// Answers each question in turn, and returns all that was shown. Only git and `~/bin` are on `PATH`.
fn init_on_terminal(sandbox: &Sandbox, dialogue: &[(&str, &str)]) -> String {
    sandbox.bash("mkdir -p ~/bin; for tool in git sh; do ln -s $(command -v $tool) ~/bin; done");
    let (mut outer, inner) = open_terminal();
    let mut command = sandbox.command("sh");
    command
        .args(["-c", r#""$0" init; echo "exit $?.""#, BINARY])
        .env("PATH", sandbox.home.join("bin"))
        .stdin(inner.try_clone().unwrap())
        .stdout(inner.try_clone().unwrap())
        .stderr(inner);
    let child = command.spawn().unwrap();
    drop(command);
    let mut shown = String::new();
    for (question, answer) in dialogue {
        shown += &read_until(&mut outer, question);
        writeln!(outer, "{answer}").unwrap();
    }
    shown += &read_until(&mut outer, "exit 0.");
    assert_ends(sandbox, child);
    shown
}

#[test]
fn init_offers_a_key_on_a_terminal() {
    for (answer, wants_key) in [("y", true), ("", false)] {
        let sandbox = Sandbox::with_bash(PROJECT);
        let shown = init_on_terminal(&sandbox, &[("Make one now?", answer)]);
        assert_eq!(shown.contains("AGE-SECRET-KEY-1"), wants_key);
        if wants_key {
            std::fs::write(sandbox.home.join("key"), shown).unwrap();
            sandbox.bash("cb rescue $REMOTE app ~/out --identity ~/key; cmp .env ~/out/.env");
        }
    }
}

#[test]
fn init_offers_to_make_the_repository_at_a_path() {
    let sandbox = Sandbox::empty();
    sandbox.bash(PROJECT);
    let dialogue = [
        ("URL or path", "~/new.git"),
        ("repository there?", "y"),
        ("Make one now?", ""),
    ];
    init_on_terminal(&sandbox, &dialogue);
    sandbox.bash("git -C ~/new.git cat-file -e backup/app:notes.txt");
}

#[test]
fn init_on_a_terminal_is_the_whole_set_up() {
    let sandbox = Sandbox::empty();
    sandbox.run(&format!("{PROJECT} mkdir ~/.qwen"));
    let dialogue = [
        ("URL or path", sandbox.remote.to_str().unwrap()),
        ("Make one now?", "n"),
        ("Qwen Code? [Y/n]", ""),
    ];
    let shown = init_on_terminal(&sandbox, &dialogue);
    assert!(shown.contains("it blocked a test command"), "{shown}");
    assert!(!shown.contains("gh repo create"), "{shown}");
    assert_eq!(sandbox.there("show backup/app:notes.txt"), "notes");
}

#[test]
fn init_makes_a_private_repository_with_gh_only_when_told_to() {
    for (answer, is_made) in [("y", true), ("", false)] {
        let sandbox = Sandbox::empty();
        sandbox.run(&format!("{PROJECT} mkdir ~/bin"));
        let gh = r#"#!/bin/sh
            echo "$*" >> ~/calls
            [ "$2" != create ] || echo "file://$REMOTE""#;
        sandbox.write("../bin/gh", gh);
        sandbox.run("chmod +x ~/bin/gh");
        let mut dialogue = vec![("--private`? [y/N]", answer), ("Make one now?", "n")];
        if !is_made {
            dialogue.insert(1, ("URL or path", ""));
        }
        init_on_terminal(&sandbox, &dialogue);
        let calls = sandbox.run("cat ~/calls");
        assert_eq!(
            calls.contains("repo create claude-backups --private"),
            is_made
        );
        assert_eq!(
            sandbox.there("for-each-ref").contains("backup/app"),
            is_made
        );
    }
}

/// Types `answer` ahead, and returns the exit code with all that was shown.
fn undo_on_terminal(sandbox: &Sandbox, arguments: &[&str], answer: &str) -> (i32, String) {
    let (mut outer, inner) = open_terminal();
    outer.write_all(answer.as_bytes()).unwrap();
    let mut command = sandbox.command("sh");
    command
        .args([
            "-c",
            "claude-backup undo \"$@\"; code=$?; echo the end; exit $code",
            "sh",
        ])
        .args(arguments)
        .stdin(inner.try_clone().unwrap())
        .stdout(inner.try_clone().unwrap())
        .stderr(inner.try_clone().unwrap());
    let mut child = command.spawn().unwrap();
    let shown = read_until(&mut outer, "the end");
    (child.wait().unwrap().code().unwrap(), shown)
}

#[test]
fn undo_asks_on_a_terminal_only_where_it_guesses() {
    let sandbox = Sandbox::ready();
    sandbox.act("rm README.md");
    let (code, shown) = undo_on_terminal(&sandbox, &[], "n\n");
    assert!(code == 0 && !shown.contains("[y/N]"), "{shown}");

    for (commands, reason) in [
        (["true", "echo x > $(echo made)"], "presumed"),
        (["touch made", "git status"], "Passing over"),
    ] {
        for command in commands {
            sandbox.act(command);
        }
        let (code, shown) = undo_on_terminal(&sandbox, &[], "\n");
        let plan = shown.split("[y/N]").next().unwrap();
        assert!(
            code == 1 && plan.contains(reason) && plan.contains("made"),
            "{shown}"
        );
        assert!(sandbox.read("made").is_some());
        assert_eq!(undo_on_terminal(&sandbox, &[], "y\n").0, 0);
        assert!(sandbox.read("made").is_none());
        sandbox.ok("redo");
        assert_eq!(undo_on_terminal(&sandbox, &["--yes"], "n\n").0, 0);
    }
}

#[test]
fn gemini_gets_a_question_only_if_somebody_can_answer_it() {
    let sandbox = Sandbox::ready();
    let call = serde_json::json!({"command": "dropdb shop"});
    let payload = sandbox.payload("BeforeTool", "run_shell_command", call);
    sandbox.write("../payload", payload.to_string());
    if cfg!(target_os = "linux") {
        // Many containers have no `ps` that works.
        sandbox.bash("mkdir ~/slim; echo 'exit 1' > ~/slim/ps; chmod +x ~/slim/ps");
    }
    let hook_under = |flag: &str| {
        let (_outer, inner) = open_terminal();
        let agent = r#"export GEMINI_SESSION_ID=1 PATH="$HOME/slim:$PATH"
            sh -c 'claude-backup hook --agent gemini < ~/payload; exit $?'; exit $?"#;
        let mut command = sandbox.command("sh");
        command.args(["-c", agent, "gemini", flag]).stdin(inner);
        // SAFETY: both calls may be made between fork and exec.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut command, || {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                Ok(())
            });
        }
        let output = command.output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.code(), said)
    };
    let (code, said) = hook_under("--yolo");
    assert!(code == Some(0) && said.contains(r#""ask""#), "{said}");
    for flag in ["-p", "--prompt=tidy"] {
        let (code, said) = hook_under(flag);
        assert!(
            code == Some(2) && said.contains("nobody is there"),
            "{said}"
        );
    }
}
