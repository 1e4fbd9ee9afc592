//! A rescue or restore that did not get to its end finishes when it is run again.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use crate::git_state::RICH;
use crate::sandbox::{BINARY, PROJECT, Sandbox, files};

/// Run after this, git runs `fault` and fails when it is asked to write a ref.
fn with_broken_git(fault: &str) -> String {
    format!(
        r#"mkdir -p ~/bin; printf '#!/bin/sh\ncase "$*" in *update-ref*) {fault}; exit 1 ;; esac\nexec "$REAL" "$@"\n' > ~/bin/git
        chmod +x ~/bin/git; export REAL=$(command -v git); PATH=~/bin:$PATH; "#
    )
}

const FAULTS: [&str; 2] = ["echo no room >&2", "kill -9 $PPID"];
const RESCUE: &str = r#"cd; cb rescue "$REMOTE" app out --identity key"#;

fn pushed() -> Sandbox {
    let sandbox = Sandbox::with_bash(&format!("{PROJECT} {RICH} chmod 750 docs"));
    sandbox.bash("cb keygen > ../key; cb push; cp -a ~/app ~/original");
    sandbox
}

#[track_caller]
fn assert_whole(sandbox: &Sandbox, folder: &str) {
    let [found, original] = [folder, "original"].map(|name| sandbox.home.join(name));
    assert_eq!(files(&found), files(&original));
    assert_eq!(sandbox.git_state(&found), sandbox.git_state(&original));
}

#[track_caller]
fn fail(sandbox: &Sandbox, fault: &str, command: &str) {
    let ran = sandbox.try_bash(&(with_broken_git(fault) + command));
    assert_ne!(ran.code, 0, "{ran:?}");
}

#[test]
fn a_rescue_that_failed_finishes_and_then_is_not_repeated() {
    for fault in FAULTS {
        let sandbox = pushed();
        fail(&sandbox, fault, RESCUE);
        assert!(sandbox.read("../out/notes.txt").is_some());
        sandbox.bash(RESCUE);
        assert_whole(&sandbox, "out");
        sandbox
            .try_bash(RESCUE)
            .exits(1)
            .says("not an empty folder");
    }
}

#[test]
fn a_rescue_that_is_killed_at_any_moment_finishes() {
    let sandbox = pushed();
    let mark = sandbox.home.join("out/.claude-backup-tmp-rescue");
    let mut delay = std::time::Duration::from_millis(5);
    loop {
        sandbox.bash("rm -rf ../out");
        let mut command = sandbox.command(BINARY);
        command
            .arg("rescue")
            .arg(&sandbox.remote)
            .args(["app", "../out", "--identity", "../key"]);
        let mut child = command
            .process_group(0)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(delay);
        // SAFETY: the group is the child's own, and the child has not been waited for.
        unsafe { libc::killpg(child.id() as i32, libc::SIGKILL) };
        let has_finished = child.wait().unwrap().success();
        if mark.exists() || sandbox.read("../out/notes.txt").is_none() {
            sandbox.bash(RESCUE);
        }
        assert_whole(&sandbox, "out");
        if has_finished {
            return;
        }
        delay = delay.mul_f64(1.3);
    }
}

#[test]
fn a_second_rescue_leaves_what_the_user_has_put_there() {
    let sandbox = pushed();
    fail(&sandbox, FAULTS[1], RESCUE);
    sandbox.bash("cd ~/out; echo mine | tee extra > notes.txt; git init -q; rm -r src; mkdir ../elsewhere; ln -s ../elsewhere src");
    sandbox
        .try_bash(RESCUE)
        .exits(1)
        .says("notes.txt is in the way")
        .says("another repository");
    assert_eq!(
        sandbox.bash("cd ~/out; cat extra notes.txt; ls -A src/"),
        "mine\nmine"
    );
    sandbox.bash(&format!(
        "cd ~/out; rm -rf notes.txt src .git; {RESCUE}; rm out/extra"
    ));
    assert_whole(&sandbox, "out");
}

#[test]
fn a_second_rescue_never_mixes_two_snapshots() {
    let sandbox = pushed();
    fail(&sandbox, FAULTS[1], RESCUE);
    sandbox.bash("echo newer | tee added > notes.txt; cb push");
    sandbox
        .try_bash(&format!("{RESCUE} --at 2"))
        .exits(1)
        .says("part of another snapshot");
    sandbox.try_bash(RESCUE).exits(0).says("a newer snapshot");
    assert_whole(&sandbox, "out");
}

#[test]
fn a_deleted_project_comes_back_whole_at_the_second_try() {
    for fault in FAULTS {
        for arguments in ["", "latest", "1"] {
            let sandbox = pushed();
            let restore = format!("cd; cb -C app restore {arguments}");
            fail(&sandbox, fault, &format!("rm -rf ~/app; {restore}"));
            fail(&sandbox, fault, &restore);
            sandbox.bash(&format!("rm README.md; cb save --no-push; {restore}"));
            assert_whole(&sandbox, "app");
        }
    }
}

#[test]
fn the_repositories_inside_a_project_come_back_at_the_second_try() {
    let sandbox = Sandbox::with_bash(&format!(
        "{PROJECT} git init -q ../up; git -C ../up commit -q --allow-empty -m up
        git -c protocol.file.allow=always submodule -q add ../up lib; git clone -q ../up docs/clone"
    ));
    sandbox.bash("cb keygen > ../key; cb push; cp -a ~/app ~/original");
    // The outer repository is finished by then.
    let fault = r#"case "$PWD $* $GIT_DIR" in */lib/*|*/clone/*) kill -9 $PPID ;; *) exec "$REAL" "$@" ;; esac"#;
    for (command, folder) in [(RESCUE, "out"), ("cd; cb -C app restore", "app")] {
        fail(&sandbox, fault, &format!("cd; rm -rf {folder}; {command}"));
        sandbox.bash(&format!("test -d ~/{folder}/.git; {command}"));
        assert_whole(&sandbox, folder);
        for inner in ["lib", "docs/clone"] {
            let [found, original] =
                [folder, "original"].map(|name| sandbox.home.join(name).join(inner));
            assert_eq!(sandbox.git_state(&found), sandbox.git_state(&original));
        }
    }
}

#[test]
fn a_file_that_could_not_be_written_comes_back_at_the_second_try() {
    let sandbox = Sandbox::with_bash(&format!("{PROJECT} head -c 3000000 /dev/zero > src/big"));
    sandbox.bash("cb push; cp -a ~/app ~/original");
    sandbox
        .try_bash("cd; rm -rf app; trap '' XFSZ; ulimit -f 2000; cb -C app restore")
        .exits(1)
        .says("src/big");
    sandbox.ok("restore");
    assert_whole(&sandbox, "app");
}

#[test]
fn a_second_restore_leaves_what_the_user_has_done_since() {
    for arguments in ["", "1"] {
        let sandbox = pushed();
        fail(&sandbox, FAULTS[0], "cd; rm -rf app; cb -C app restore");
        sandbox.bash("echo mine | tee extra > notes.txt; git init -q -b fresh; git commit -q --allow-empty -m mine");
        sandbox
            .ok(&format!("restore {arguments}"))
            .says("left alone")
            .says("notes.txt");
        assert_eq!(
            sandbox.bash(
                "cat extra notes.txt; git log -1 --format=%s; git log -1 --format=%s feature"
            ),
            "mine\nmine\nmine\nfirst"
        );
        sandbox.ok("restore 1");
        assert_eq!(sandbox.read("notes.txt").unwrap(), "notes\n");
    }
}

#[test]
fn a_restore_that_was_left_long_ago_is_not_taken_up() {
    let sandbox = pushed();
    fail(&sandbox, FAULTS[0], "cd; rm -rf app; cb -C app restore");
    sandbox.bash("rm README.md; for n in $(seq 21); do echo $n > notes.txt; cb save --no-push; done; rm notes.txt; cb restore");
    assert_eq!(
        (
            sandbox.read("notes.txt").unwrap().as_str(),
            sandbox.read("README.md")
        ),
        ("21\n", None)
    );
}
