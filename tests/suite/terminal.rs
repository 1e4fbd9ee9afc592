//! What needs a terminal: `init` asks about a key, and `browse` gives the terminal back as it was.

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

#[test]
fn init_offers_a_key_on_a_terminal() {
    for (answer, wants_key) in [("y\n", true), ("\n", false)] {
        let sandbox = Sandbox::with_bash(PROJECT);
        let (mut outer, inner) = open_terminal();
        let mut command = sandbox.command(BINARY);
        command
            .arg("init")
            .stdin(inner.try_clone().unwrap())
            .stdout(inner.try_clone().unwrap())
            .stderr(inner.try_clone().unwrap());
        let child = command.spawn().unwrap();
        read_until(&mut outer, "[y/N]");
        outer.write_all(answer.as_bytes()).unwrap();
        let shown = read_until(&mut outer, "is on the branch");
        assert_ends(&sandbox, child);

        assert_eq!(shown.contains("AGE-SECRET-KEY-1"), wants_key);
        if wants_key {
            std::fs::write(sandbox.home.join("key"), shown).unwrap();
            sandbox.bash("cb rescue $REMOTE app ~/out --identity ~/key; cmp .env ~/out/.env");
        }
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
