//! The promises.

use std::path::Path;

use serde_json::{Value, json};

use super::machine::{Files, IDENTITY, SECRET, files_in};
use super::{Host, World};

impl World {
    /// Nothing private is readable on the remote.
    pub(super) fn check_privacy(&mut self) {
        assert!(!self.machine().sandbox.is_on_remote(SECRET));
    }

    /// What was called safe can be rescued: the shared files, and with no gap, everything.
    pub(super) fn check_what_is_called_safe(&mut self) {
        let machine = self.machine();
        let Some(status) = machine.answer("status") else {
            return;
        };
        let is_whole = status["gaps"] == json!([]);
        assert!(!(is_whole && machine.has_shut_folder), "{status:#}");
        if status["safe"] != true {
            assert!(!is_whole, "{status:#}");
            return;
        }
        let folder = machine.empty_folder();
        machine
            .cb(&format!(
                "rescue $REMOTE app ~/out --at {} {IDENTITY}",
                machine.last_pushed()
            ))
            .exits(0);
        let (mut here, rescued) = (machine.files(), files_in(&folder));
        assert_eq!(
            shared_content(&rescued, &status),
            shared_content(&here, &status)
        );
        if is_whole {
            if !machine.has_key() {
                drop_ignored_folders(&mut here, &rescued);
            }
            assert_eq!(rescued, here);
            let commits = machine.commits_in(&machine.sandbox.project);
            assert_eq!(machine.commits_in(&folder), commits);
            self.count("rescued whole");
        }
        self.count("rescued");
    }

    pub(super) fn check_gate(&mut self, command: &str) {
        if self.random.u8(0..3) == 0 {
            self.run_as_agent(command);
        } else {
            self.check_gate_and_undo(command);
        }
    }

    /// What passed the gate can be undone.
    pub(super) fn check_gate_and_undo(&mut self, command: &str) {
        let machine = self.machine();
        let project = machine.sandbox.project.clone();
        let before = (machine.files(), machine.commits_in(&project));
        if !self.run_as_agent(command) {
            return;
        }
        let machine = self.machine();
        if (machine.files(), machine.commits_in(&project)) == before {
            return;
        }
        let after = machine.files();
        machine.cb("undo").exits(0);
        assert_eq!(machine.files(), before.0);
        let commits = machine.commits_in(&project);
        assert!(before.1.iter().all(|commit| commits.contains(commit)));
        self.count("undone");
        if self.random.bool() {
            let machine = self.machine();
            machine.cb("redo").exits(0);
            assert_eq!(machine.files(), after);
            machine.cb("undo").exits(0);
            assert_eq!(machine.files(), before.0);
            self.count("redone");
        }
    }

    /// What an edit tool has written can be undone, whatever else has changed since the last scan.
    pub(super) fn check_edit_tool(&mut self, path: &str) {
        let (content, is_undone) = (self.random.u32(..), self.random.bool());
        let machine = self.machine();
        let before = machine.files();
        let mut payload =
            machine
                .sandbox
                .payload("PreToolUse", "Write", json!({"file_path": path}));
        machine.hook(&payload).exits(0);
        machine.work(&format!(
            "mkdir -p $(dirname {path}); echo {content} > {path}"
        ));
        payload["hook_event_name"] = json!("PostToolUse");
        machine.hook(&payload).exits(0);
        if is_undone && !machine.is_damaged {
            machine.cb("undo").exits(0);
            assert_eq!(machine.files(), before);
            self.count("edit undone");
        }
    }

    /// Returns whether the hook let it run. Only a fault is a reason not to.
    fn run_as_agent(&mut self, command: &str) -> bool {
        let is_refused = self.host != Host::Accepts;
        let machine = self.machine();
        let input = json!({"command": command});
        let mut payload = machine.sandbox.payload("PreToolUse", "Bash", input);
        let verdict = machine.hook(&payload);
        if verdict.code != 0 || verdict.out.contains("permissionDecision") {
            let has_fault = is_refused || machine.is_damaged || machine.has_shut_folder;
            assert!(has_fault, "{verdict:?}");
            self.count("stopped");
            return false;
        }
        if command == "git branch -D wip" {
            let wip = machine
                .sandbox
                .bash("git rev-parse -q --verify wip || true");
            assert!(wip.is_empty() || machine.has_key() || machine.sandbox.is_on_remote(&wip));
        }
        machine.work(command);
        payload["hook_event_name"] = json!("PostToolUse");
        machine.hook(&payload).exits(0);
        true
    }

    /// A restore brings back what was saved, and can itself be undone.
    pub(super) fn check_restore(&mut self) {
        let Some(listed) = self.machine().answer("list") else {
            return;
        };
        let numbers = listed
            .as_array()
            .unwrap()
            .iter()
            .map(|one| one["seq"].as_u64().unwrap());
        let known: Vec<u64> = numbers
            .filter(|seq| self.machine().saved.contains_key(seq))
            .collect();
        let Some(seq) = self.random.choice(known) else {
            return;
        };
        self.check_snapshot(seq);
        let machine = self.machine();
        let before = machine.files();
        if machine.is_damaged || machine.has_shut_folder || seq <= machine.damaged_through {
            return;
        }
        machine.cb(&format!("restore {seq}")).exits(0);
        let after = machine.files();
        for (path, expected) in &machine.saved[&seq] {
            assert_eq!(after.get(path), Some(expected), "{path:?}");
        }
        if after != before {
            machine.cb("undo").exits(0);
            assert_eq!(machine.files(), before);
        }
    }

    /// A snapshot comes back exactly, or else after damage it says that it cannot.
    pub(super) fn check_snapshot(&mut self, seq: u64) {
        let machine = self.machine();
        let folder = machine.empty_folder();
        let restored = machine.cb(&format!("restore {seq} --into ~/out"));
        if restored.code != 0 && (machine.is_damaged || seq <= machine.damaged_through) {
            return;
        }
        let warnings = restored.exits(0).err;
        let (found, saved) = (files_in(&folder), &machine.saved[&seq]);
        if machine.losses.iter().any(|loss| loss["seq"] == seq) {
            check_what_is_left(&found, saved, &warnings);
        } else {
            assert_eq!(&found, saved, "snapshot {seq}");
        }
        self.count("restored");
    }
}

/// Without a key, an ignored folder's name stays on the machine, and only the files in it make a gap.
fn drop_ignored_folders(here: &mut Files, rescued: &Files) {
    let files = content_of(here);
    let may_be_ignored = |path: &Path| path.iter().any(|name| name == "b" || name == "keys");
    here.retain(|path, _| {
        files.contains_key(path) || rescued.contains_key(path) || !may_be_ignored(path)
    });
}

/// After a repair that reported a loss, each file comes back with its content, or is warned of.
fn check_what_is_left(found: &Files, saved: &Files, warnings: &str) {
    let (found, saved) = (content_of(found), content_of(saved));
    for (path, content) in &found {
        assert_eq!(saved.get(path), Some(content), "{path:?}");
    }
    let named = warnings.split_once("in the store: ").unwrap_or_default().1;
    let named = named.split_once(". `").unwrap_or_default().0;
    for path in saved.keys().filter(|path| !found.contains_key(*path)) {
        let explains = |lost: &str| {
            lost == "a list of its files" || (!lost.is_empty() && path.starts_with(lost))
        };
        assert!(named.split(", ").any(explains), "{path:?}: {warnings}");
    }
}

/// Without folders and modes, which travel with the git state, and without what `status` calls local-only.
fn shared_content(files: &Files, status: &Value) -> Files {
    let held = status["local_only"].as_array().unwrap().iter();
    let held: Vec<&Path> = held
        .map(|one| Path::new(one["path"].as_str().unwrap()))
        .collect();
    let mut shared = content_of(files);
    shared.retain(|path, _| !held.iter().any(|held| path.starts_with(held)));
    shared
}

/// Without folders and modes.
fn content_of(files: &Files) -> Files {
    let mut contents = Files::new();
    for (path, description) in files {
        let content = match description.split_once("}) ") {
            Some((_mode, content)) => content,
            None if description.starts_with("->") => description,
            None => continue,
        };
        contents.insert(path.clone(), content.into());
    }
    contents
}
