//! Fixtures with large files and databases. They need no shell.

use std::path::Path;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

pub const MB: usize = 1 << 20;

/// Bytes that do not compress.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut block = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut block);
    block
}

pub fn size_of(path: &Path) -> usize {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| size_of(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |found| found.len() as usize),
    }
}

impl Sandbox {
    /// A repository that ignores `*.db`, `data/`, `vendor/` and `node_modules/`. Ignored files are bulk from
    /// 2 MB on, and untracked ones from 4 MB.
    pub fn for_data(mut settings: Value) -> Self {
        let sandbox = Self::empty();
        sandbox.write(".gitignore", "*.db\ndata/\nvendor/\nnode_modules/\n");
        sandbox.write("app.py", "one\n");
        sandbox.git(&["init", "-q", "-b", "main"]);
        sandbox.git(&["add", "-A"]);
        sandbox.git(&["commit", "-qm", "first"]);
        for (key, value) in [
            ("max_ignored_mb", 2),
            ("max_file_mb", 4),
            ("max_data_gb", 2),
        ] {
            settings
                .as_object_mut()
                .unwrap()
                .entry(key)
                .or_insert(json!(value));
        }
        sandbox.configure(settings);
        sandbox
    }

    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.project.join(path).parent().unwrap()).unwrap();
        self.write(path, content);
    }

    pub fn remove(&self, path: &str) {
        let path = self.project.join(path);
        std::fs::remove_file(&path)
            .or_else(|_| std::fs::remove_dir_all(&path))
            .unwrap();
    }

    #[track_caller]
    pub fn holds(&self, path: &str, content: &[u8]) {
        let found = std::fs::read(self.project.join(path));
        assert!(
            found.is_ok_and(|found| found == content),
            "{path} is not as expected"
        );
    }

    pub fn has(&self, path: &str) -> bool {
        self.project.join(path).exists()
    }

    /// An ignored folder that is past the limit for its number of files.
    pub fn fill_data_folder(&self) {
        for number in 0..2001 {
            self.put(&format!("data/many/{number}"), number.to_string());
        }
        self.put("data/labels.csv", "cat,dog\n");
    }

    /// The agent runs `command`, whose effects are `effects`.
    #[track_caller]
    pub fn runs(&self, command: &str, effects: impl FnOnce()) {
        let mut payload = self.payload("PreToolUse", "Bash", json!({"command": command}));
        let before = self.hook(&payload).exits(0);
        assert!(!before.out.contains("permissionDecision"), "{before:?}");
        effects();
        payload["hook_event_name"] = json!("PostToolUse");
        self.hook(&payload).exits(0);
    }

    /// The agent runs a script, of which the hook knows nothing.
    #[track_caller]
    pub fn script(&self, effects: impl FnOnce()) {
        self.runs("python3 job.py", effects);
    }

    /// Returns the snapshot's number.
    #[track_caller]
    pub fn saved(&self) -> u64 {
        self.json("save")["seq"].as_u64().unwrap()
    }

    pub fn store_is_sound(&self) {
        self.git(&[
            "--git-dir",
            self.store().to_str().unwrap(),
            "fsck",
            "--strict",
        ]);
        self.ok("verify");
    }
}
