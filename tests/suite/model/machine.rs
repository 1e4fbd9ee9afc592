//! One user's machine, and what the model knows of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox, tree};

pub const IGNORE_RULES: &str = "printf '.env\\nkeys/\\n' > .gitignore";
/// Every private file's content starts with this.
pub const SECRET: &str = "s3cr3t";

/// The flag for the machine's key, if it has one.
pub const IDENTITY: &str = "$([ ! -e ~/key ] || echo --identity ~/key)";

pub type Files = BTreeMap<PathBuf, String>;

pub struct Machine {
    pub sandbox: Sandbox,
    /// What each snapshot that the model asked for has to hold.
    pub saved: BTreeMap<u64, Files>,
    pub pinned: Option<u64>,
    /// Whether a bit in the store has been flipped since the last repair.
    pub is_damaged: bool,
    /// The snapshots up to this one may have lost something to a flipped bit.
    pub damaged_through: u64,
    /// What repairs have reported as lost.
    pub losses: Vec<Value>,
    /// Whether the project has a folder that cannot be read. It is called `shut`.
    pub has_shut_folder: bool,
    pub clock_hours: i32,
}

impl Machine {
    pub fn first() -> Self {
        let sandbox = Sandbox::with_bash(&format!(
            "git init -q -b main; {IGNORE_RULES}; mkdir a; echo 1 > a/b; git add -A; git commit -qm first"
        ));
        Self::on(sandbox, "off")
    }

    pub fn cloned_from(other: &Self) -> Self {
        let mut sandbox = Sandbox::empty();
        sandbox.remote = other.sandbox.remote.clone();
        sandbox.git(&["clone", "-q", other.sandbox.project.to_str().unwrap(), "."]);
        // With so many files, an edit tool's hooks save its target alone.
        sandbox
            .bash("mkdir .filler; cd .filler; touch $(seq 260); git add .; git commit -qm filler");
        Self::on(sandbox, "on")
    }

    fn on(sandbox: Sandbox, watcher: &str) -> Self {
        sandbox.use_ssh(json!({"throttle_minutes": 0.02, "watcher": watcher}));
        sandbox.bash("cb install claude-code; git -C $REMOTE config receive.autogc false");
        Self {
            sandbox,
            saved: BTreeMap::new(),
            pinned: None,
            is_damaged: false,
            damaged_through: 0,
            losses: Vec::new(),
            has_shut_folder: false,
            clock_hours: 0,
        }
    }

    pub fn encrypt(&self) {
        self.sandbox.bash("cb keygen > ~/key");
    }

    pub fn encrypt_all(&self) {
        self.sandbox.bash("cb init --encrypt > ~/key");
    }

    pub fn has_key(&self) -> bool {
        self.sandbox.home.join("key").exists()
    }

    /// Runs the product by this machine's clock.
    pub fn cb(&self, arguments: &str) -> Ran {
        let clock = match self.clock_hours {
            0 => String::new(),
            hours => format!("NO_FAKE_STAT=1 DONT_FAKE_MONOTONIC=1 faketime -f {hours:+}h"),
        };
        let ran = self
            .sandbox
            .try_bash(&format!("{clock} claude-backup {arguments}"));
        eprintln!("  {arguments}: {} {}", ran.code, ran.err.trim_end());
        ran
    }

    /// The same, for a command that only damage to the store may fail.
    #[track_caller]
    pub fn answer(&self, arguments: &str) -> Option<Value> {
        let ran = self.cb(&format!("--json {arguments}"));
        if ran.code != 0 && self.is_damaged {
            return None;
        }
        Some(ran.exits(0).json())
    }

    pub fn hook(&self, payload: &Value) -> Ran {
        std::fs::write(self.sandbox.root.join("payload"), payload.to_string()).unwrap();
        self.cb("hook < $ROOT/payload")
    }

    /// Runs the user's own commands, any of which may find nothing to do.
    pub fn work(&self, script: &str) {
        self.sandbox.bash(&format!("set +e\n{script}\ntrue"));
    }

    pub fn files(&self) -> Files {
        files_in(&self.sandbox.project)
    }

    /// The commits that the branches and stashes name, whatever they are called.
    pub fn commits_in(&self, folder: &Path) -> Vec<String> {
        let listed = self.sandbox.bash(&format!(
            "cd '{}'; git for-each-ref --format='%(objectname)' refs/heads; git stash list --format=%H",
            folder.display()
        ));
        listed.lines().map(String::from).collect()
    }

    /// The id of this machine's newest snapshot on the remote. One that changed nothing there has no commit.
    pub fn last_pushed(&self) -> String {
        let store = self
            .sandbox
            .bash(r#"sed -n 's/.*"id": *"\(.*\)".*/\1/p' ~/data/stores/app*/project.json"#);
        let own = self.cb(&format!(
            "--json rescue $REMOTE app {IDENTITY} --machine {store}"
        ));
        own.exits(0).json()[0]["id"].as_str().unwrap().into()
    }

    pub fn empty_folder(&self) -> PathBuf {
        self.sandbox.bash("rm -rf ~/out");
        self.sandbox.home.join("out")
    }
}

pub fn files_in(folder: &Path) -> Files {
    tree(folder, &[".git", "shut"])
}
