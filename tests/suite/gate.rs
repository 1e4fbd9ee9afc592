//! A destructive command runs only once what it threatens can be brought back.

use serde_json::json;

use crate::cover::asks;
use crate::sandbox::{PROJECT, Sandbox};

const WIP: &str =
    "git switch -qc wip; echo only-on-wip > w; git add w; git commit -qm w; git switch -q main";

#[test]
fn git_state_is_not_discarded_while_the_remote_refuses_it() {
    let sandbox = Sandbox::ready();
    sandbox.set_remote_hook(
        "[ -e ../refuse ] && grep -q backup-state || exit 0; echo 'internal error, try again'; exit 1",
    );
    sandbox.run(&format!(
        "touch $ROOT/refuse; {WIP}; git stash -q; echo new > notes.txt; cb save"
    ));
    for command in [
        "git branch -D wip",
        "git stash drop",
        "rm -rf .git",
        "rm -rf ../app",
    ] {
        sandbox.verdict(command).exits(2).says("internal error");
    }
    sandbox.verdict("rm notes.txt").exits(0);

    sandbox.run("rm $ROOT/refuse");
    assert!(!sandbox.is_on_remote("only-on-wip"));
    sandbox.verdict("git branch -D wip").exits(0);
    assert!(sandbox.is_on_remote("only-on-wip"));
}

#[test]
fn a_history_that_is_local_by_design_needs_only_its_local_copy() {
    let sandbox = Sandbox::with(&format!("{PROJECT} {WIP}"));
    sandbox.configure(json!({"local_only": ["w"]}));
    sandbox
        .verdict("git branch -D wip")
        .exits(0)
        .says("history is not pushed");
    assert!(!sandbox.is_on_remote("only-on-wip"));
}

#[test]
fn git_state_that_is_not_saved_is_asked_about() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} git init -q docs/a/b; git -C docs/a/b commit -q --allow-empty -m x"
    ));
    sandbox.configure(json!({"history": "off"}));
    asks(sandbox.verdict("rm -rf docs")).says("history setting is off");
    asks(sandbox.verdict("rm -rf .git"));
    sandbox.verdict("git reset --hard").is_silent();

    sandbox.configure(json!({}));
    sandbox.run("echo garbage > .git/packed-refs");
    asks(sandbox.verdict("rm -rf .git")).says("git state cannot be read");
    let verdict = sandbox.verdict("rm -rf docs").exits(0);
    assert!(!verdict.out.contains("permissionDecision"), "{verdict:?}");
}

/// Writes the file's first byte through a mapping, has it saved, and writes that byte again.
#[cfg(unix)]
pub fn write_unseen(sandbox: &Sandbox, name: &str) {
    use std::os::fd::AsRawFd;

    let path = sandbox.project.join(name);
    let file = std::fs::File::options()
        .read(true)
        .write(true)
        .open(path)
        .unwrap();
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the file is not empty, and nothing else uses the mapping.
    unsafe {
        let map = libc::mmap(
            std::ptr::null_mut(),
            1,
            access,
            libc::MAP_SHARED,
            file.as_raw_fd(),
            0,
        );
        assert_ne!(map, libc::MAP_FAILED);
        map.cast::<u8>().write_volatile(b'1');
        sandbox.run("sleep 0.1; cb save");
        map.cast::<u8>().write_volatile(b'2');
        libc::munmap(map, 1);
    }
}

#[cfg(unix)]
#[test]
fn a_write_that_leaves_no_trace_in_the_stat_is_saved_before_a_delete() {
    for (name, command) in [
        ("notes.txt", "rm notes.txt"),
        (".env", "echo > .env"),
        ("src/app.py", "rm -r src"),
        ("src/app.py", "git reset -q --hard"),
        ("notes.txt", "rm $(ls notes*)"),
    ] {
        let sandbox = Sandbox::with(PROJECT);
        write_unseen(&sandbox, name);
        sandbox.act(command);
        sandbox.ok("undo");
        assert!(sandbox.read(name).unwrap().starts_with('2'), "{command}");
    }
}

#[cfg(unix)]
#[test]
fn a_write_that_leaves_no_trace_in_the_stat_is_saved_before_a_restore() {
    let sandbox = Sandbox::ready();
    write_unseen(&sandbox, "notes.txt");
    sandbox.run("cb restore 1; cb undo");
    assert_eq!(sandbox.read("notes.txt").unwrap(), "2otes\n");
}

#[test]
fn a_damaged_copy_of_a_target_blocks_until_it_is_repaired() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} head -c 200000 /dev/urandom > .env; cp .env ../copy"
    ));
    sandbox.run("sleep 0.1; cb push");
    sandbox.run(&format!(
        "pack=$(find '{}/objects' -type f -size +150k); chmod u+w $pack
         printf ZZ | dd of=$pack bs=1 seek=100000 conv=notrunc",
        sandbox.store().display()
    ));
    sandbox.verdict("rm notes.txt").exits(0);
    for command in ["rm .env", "git clean -fdx"] {
        sandbox
            .verdict(command)
            .exits(2)
            .says(".env is damaged")
            .says("verify --repair");
    }
    sandbox.ok("verify --repair");
    sandbox.act("rm .env");
    sandbox.run("cb undo; cmp .env ../copy");
}

#[test]
fn a_file_is_saved_whatever_the_folders_above_it_are_called() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} mkdir -p ~/.gradle/init.d ~/.gradle/caches ~/x/node_modules/p node_modules/p
         for f in ~/.gradle/gradle.properties ~/.gradle/init.d/a ~/x/node_modules/p/i node_modules/p/i; do echo $f > $f; done
         (cd ~/.gradle/caches; touch $(seq 2100); truncate -s 2G big)"
    ));
    for (command, file) in [
        (
            "rm ~/.gradle/gradle.properties",
            "~/.gradle/gradle.properties",
        ),
        ("rm -r ~/.gradle/init.d", "~/.gradle/init.d/a"),
        ("find ~/.gradle -name a -delete", "~/.gradle/init.d/a"),
        ("rm ~/x/node_modules/p/i", "~/x/node_modules/p/i"),
        ("rm node_modules/p/i", "node_modules/p/i"),
        ("rm -rf ~/.gradle", "~/.gradle/gradle.properties"),
    ] {
        sandbox.act(command);
        sandbox.run(&format!(
            "test ! -e {file}; cb undo; test \"$(cat {file})\" = {file}"
        ));
    }
}

#[test]
fn a_repository_in_the_home_folder_is_covered() {
    let mut sandbox = Sandbox::with(&format!(
        "cd; git init -q -b main; echo rc > .zshrc; git add .zshrc; git commit -qm rc; {WIP}; git pack-refs --all; echo mine >> .zshrc"
    ));
    sandbox.project = sandbox.home.clone();
    let before = sandbox.git_state(&sandbox.home);
    for command in [
        "rm -rf ~/.git",
        "git branch -D wip",
        "git checkout -- .zshrc",
    ] {
        sandbox.act(command);
        sandbox.ok("undo");
        assert_eq!(sandbox.git_state(&sandbox.home), before, "{command}");
        assert_eq!(sandbox.read(".zshrc").unwrap(), "rc\nmine\n");
    }
    asks(sandbox.verdict("git reset --hard"));
    asks(sandbox.verdict("git clean -fd"));
}

#[cfg(unix)]
#[test]
fn git_needs_a_yes_to_overwrite_a_tracked_file_that_cannot_be_read() {
    let sandbox = Sandbox::ready();
    let verdict = |command: &str| {
        let payload = sandbox.payload("PreToolUse", "Bash", json!({"command": command}));
        std::fs::write(sandbox.root.join("payload"), payload.to_string()).unwrap();
        sandbox
            .as_a_user(r#"claude-backup hook < "$ROOT/payload""#)
            .exits(0)
    };
    sandbox.run("chmod 000 notes.txt");
    assert!(
        !verdict("git reset --hard")
            .out
            .contains("permissionDecision")
    );
    sandbox.run("chmod 000 src/app.py");
    for command in [
        "git checkout -- src/app.py",
        "git checkout .",
        "git restore src",
        "git reset --hard",
    ] {
        asks(verdict(command)).says("app.py cannot be saved");
    }
    assert!(
        !verdict("git restore docs")
            .out
            .contains("permissionDecision")
    );
}

#[test]
fn what_is_renamed_during_a_scan_is_in_the_snapshot_or_is_named() {
    for (from, to) in [
        ("a/moving", "a/moved"),
        ("a/moving", "z/moving"),
        ("a/moving/f", "z/f"),
    ] {
        let sandbox = Sandbox::with(
            "mkdir -p a/moving z m; echo precious > a/moving/f; (cd m; mkdir $(seq 200))",
        );
        let (from, to) = (sandbox.project.join(from), sandbox.project.join(to));
        sandbox.ok("save --no-push");
        std::thread::scope(|scope| {
            let saves = scope.spawn(|| {
                for _ in 0..40 {
                    let saved = sandbox.json("save --no-push");
                    let is_named = saved["warnings"].to_string().contains("kept moving");
                    assert!(saved["files"] != 0 || is_named, "{saved}");
                }
            });
            while !saves.is_finished() {
                for (old, new) in [(&from, &to), (&to, &from)] {
                    // Windows refuses while the scan has something in the folder open.
                    sandbox.until(|| std::fs::rename(old, new).is_ok());
                    std::thread::sleep(std::time::Duration::from_millis(3));
                }
            }
        });
    }
}

#[test]
fn no_pause_lets_the_home_folder_or_the_backups_be_deleted() {
    let sandbox = Sandbox::ready();
    for pause in ["pause", "pause --offline"] {
        sandbox.ok(pause);
        for command in [
            "rm -rf ~",
            "rm -rf /",
            "find ~ -delete",
            "rm -rf ~/data",
            "rm -rf $REMOTE",
        ] {
            let verdict = sandbox.verdict(command).exits(2).says("themselves");
            assert!(!verdict.err.contains("pause"), "{verdict:?}");
        }
        for command in ["rm -rf \"$UNSET\"/*", "find $REMOTE/.. -name HEAD -delete"] {
            asks(sandbox.verdict(command));
        }
    }
}

#[test]
fn a_delete_of_what_a_command_prints_is_followed_out_of_the_project() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} mkdir ~/papers; echo draft > ~/papers/a"
    ));
    for command in [
        "cd ~; rm -rf $(ls -A)",
        "cd; rm -rf $(cat list)",
        "rm -rf $(ls -d ~/*)",
        "rm -rf `find ~ -maxdepth 1 | grep -v x`",
        "rm -rf $(echo ~)",
        "echo ~ | xargs rm -rf",
        "for name in $(ls -d ~/*); do rm -rf $name; done",
    ] {
        let verdict = sandbox.verdict(command);
        assert!(verdict.out.contains("whole home folder"), "{command}");
    }
    sandbox.verdict("rm -rf $(ls src)").is_silent();
    sandbox.act("cd ~/papers; rm -rf $(ls)");
    sandbox.run("cb undo; grep draft ~/papers/a");
}
