//! Names, flags and programs that only Windows has.

use std::fs::File;
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;
use windows_sys::Win32::Storage::FileSystem::{FILE_ATTRIBUTE_OFFLINE, FILE_SHARE_READ};

use crate::capture::reason;
use crate::cover::asks;
use crate::sandbox::{PROJECT, Sandbox};

/// `C:\Users` as Git Bash writes it.
fn in_git_bash(path: &Path) -> String {
    let text = path.to_str().unwrap().replace('\\', "/");
    format!("/{}{}", text[..1].to_lowercase(), &text[2..])
}

/// The form in which Windows takes any name as it is written.
fn verbatim(sandbox: &Sandbox, name: &str) -> PathBuf {
    sandbox.project.canonicalize().unwrap().join(name)
}

#[test]
fn a_wildcard_after_a_git_bash_path_is_expanded() {
    let sandbox = Sandbox::with(&format!("{PROJECT} mkdir ~/old; echo draft > ~/old/a"));
    let old = in_git_bash(&sandbox.home.join("old"));
    sandbox.runs(&format!("rm -rf \"{old}\"/*"), || {
        sandbox.remove("../old/a")
    });
    sandbox.run("cb undo; grep draft ~/old/a");

    let remote = in_git_bash(&sandbox.remote);
    let refused = sandbox.verdict(&format!("rm -rf \"{remote}\"/*")).exits(2);
    refused.says("the backups themselves");
}

#[test]
fn a_powershell_wildcard_ignores_case() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} mkdir ~/pictures; echo 1 > ~/pictures/IMG_1.JPG"
    ));
    let command = json!({"command": r"Remove-Item ~\pictures\*.jpg"});
    sandbox.between(
        sandbox.payload("PreToolUse", "PowerShell", command),
        "rm ~/pictures/IMG_1.JPG",
    );
    sandbox.run("cb undo; grep 1 ~/pictures/IMG_1.JPG");
}

#[test]
fn a_payload_may_give_its_folder_as_git_bash_does() {
    let sandbox = Sandbox::with(PROJECT);
    let mut payload = sandbox.payload("PreToolUse", "Bash", json!({"command": "rm notes.txt"}));
    payload["cwd"] = json!(in_git_bash(&sandbox.project));
    sandbox.hook(&payload).exits(0);
    assert_eq!(sandbox.there("show backup/app:notes.txt"), "notes");
}

#[test]
fn a_target_in_another_case_is_pushed_first_and_its_rename_is_undone() {
    let sandbox = Sandbox::ready();
    sandbox.run("echo new > notes.txt");
    sandbox.verdict("rm NOTES.TXT").exits(0);
    assert_eq!(sandbox.there("show backup/app:notes.txt"), "new");

    sandbox.runs("mv src SRC", || {
        drop(sandbox.run("mv src other; mv other SRC"))
    });
    sandbox.run("cb undo; ls | grep -x src; grep edited src/app.py");
}

#[test]
fn the_read_only_flag_comes_back() {
    let sandbox = Sandbox::with(&format!("{PROJECT} chmod 444 notes.txt"));
    let is_read_only = || {
        sandbox
            .project
            .join("notes.txt")
            .metadata()
            .unwrap()
            .permissions()
            .readonly()
    };
    sandbox.runs("rm -f notes.txt", || {
        drop(sandbox.run("chmod 644 notes.txt; rm notes.txt"))
    });
    sandbox.ok("undo");
    assert!(is_read_only());

    sandbox.run("chmod 644 notes.txt; echo other > notes.txt; chmod 444 notes.txt; cb restore 1");
    sandbox.holds("notes.txt", b"notes\n");
    assert!(is_read_only());
}

#[test]
fn names_of_devices_and_long_paths_are_undone() {
    let sandbox = Sandbox::ready();
    let long = format!(r"src\{0}\{0}\file", "d".repeat(150));
    let names = [r"src\nul", r"src\aux.c", r"src\dot.", r"src\con\x", &long];
    for name in names {
        std::fs::create_dir_all(verbatim(&sandbox, name).parent().unwrap()).unwrap();
        std::fs::write(verbatim(&sandbox, name), name).unwrap();
    }
    sandbox.runs("rm -rf src", || {
        std::fs::remove_dir_all(verbatim(&sandbox, "src")).unwrap()
    });
    sandbox.ok("undo");
    for name in names {
        assert_eq!(
            std::fs::read_to_string(verbatim(&sandbox, name)).unwrap(),
            name
        );
    }

    sandbox.script(|| std::fs::write(verbatim(&sandbox, "nul"), "noise").unwrap());
    sandbox.run("cb undo; ! ls | grep -x nul");
}

#[test]
fn a_batch_file_is_found_by_its_bare_name() {
    let sandbox = Sandbox::with("mkdir ~/bin; echo good > state; cb init --remote $REMOTE");
    sandbox.write("../bin/tool.cmd", "@if exist broken exit 7\r\n@exit 0\r\n");
    let path = r#"export "PATH=$HOME/bin;$PATH""#;
    sandbox.run(&format!("{path}; cb run -- tool; touch broken; cb save"));
    sandbox.try_run(&format!("{path}; cb run -- tool")).exits(7);
    let good = sandbox.run(&format!("{path}; cb bisect -- tool"));
    assert_eq!(good, sandbox.json("list")[1]["id"]);
}

/// It is held until the restore has its new content ready, and so is about to rename it.
#[test]
fn a_file_that_is_open_for_a_moment_is_replaced_afterwards() {
    let sandbox = Sandbox::ready();
    sandbox.write("notes.txt", "other");
    let mut options = File::options();
    options.read(true).share_mode(FILE_SHARE_READ);
    let held = options.open(sandbox.project.join("notes.txt")).unwrap();
    std::thread::scope(|scope| {
        let restore = scope.spawn(|| sandbox.ok("restore 1"));
        let is_pending = || sandbox.try_run("ls -A | grep claude-backup-tmp").code == 0;
        sandbox.until(|| is_pending() || restore.is_finished());
        drop(held);
    });
    sandbox.holds("notes.txt", b"notes\n");
}

#[test]
fn a_cloud_placeholder_is_not_read_and_is_asked_about() {
    let sandbox = Sandbox::with(PROJECT);
    let mut options = File::options();
    options
        .write(true)
        .create_new(true)
        .attributes(FILE_ATTRIBUTE_OFFLINE);
    options.open(sandbox.project.join("far.txt")).unwrap();
    sandbox.ok("push");
    assert!(reason(&sandbox.json("status"), "omitted", "far.txt").contains("cloud"));
    assert_eq!(sandbox.there("ls-tree backup/app far.txt"), "");
    asks(sandbox.verdict("rm far.txt")).says("only in the cloud");
}
