use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use serde_json::{Value, json};

pub use crate::trees::{files, random_edits, tree};

pub const BINARY: &str = env!("CARGO_BIN_EXE_claude-backup");
pub const SOURCE: &str = env!("CARGO_MANIFEST_DIR");

/// A small repository with something in every state.
pub const PROJECT: &str = "
    git init -q -b main; mkdir -p src docs empty
    echo app > src/app.py; echo util > src/util.py; echo guide > docs/guide.md; echo readme > README.md
    printf '#!/bin/sh\\n' > run.sh; chmod 755 run.sh; ln -s docs link
    printf '.env\\n*.db\\nnode_modules/\\n.worktrees/\\n' > .gitignore
    git add -A; git commit -qm first
    echo edited >> src/app.py; echo notes > notes.txt; echo KEY=s3cr3t-value > .env; chmod 600 .env
";

pub struct Sandbox {
    pub root: PathBuf,
    pub home: PathBuf,
    /// Where commands run.
    pub project: PathBuf,
    pub remote: PathBuf,
    pub data: PathBuf,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(!text.is_empty(), "every output holds the empty text");
        assert!(
            self.out.contains(text) || self.err.contains(text),
            "no {text:?} in:\n{}\n{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn is_silent(&self) {
        assert_eq!(
            (self.code, self.out.as_str(), self.err.as_str()),
            (0, "", "")
        );
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

/// A path as the product prints it, with `/` on every system.
pub fn shown(path: impl AsRef<Path>) -> String {
    let text = path.as_ref().to_str().unwrap();
    text.replace(std::path::MAIN_SEPARATOR, "/")
}

/// A command line that runs `script` in the shell that git has on every system.
pub fn in_gits_shell(script: &str) -> String {
    shell_words::join(["git", "-c", &format!("alias.script=!{script}"), "script"])
}

pub fn finish(command: Command, input: &[u8]) -> Ran {
    output(command, input).into()
}

pub fn output(mut command: Command, input: &[u8]) -> std::process::Output {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    })
}

impl Sandbox {
    pub fn empty() -> Self {
        crate::system::use_default_permissions();
        let root = dunce::canonicalize(
            tempfile::Builder::new()
                .prefix("cb")
                .tempdir()
                .unwrap()
                .keep(),
        )
        .unwrap();
        let home = root.join("home");
        let sandbox = Self {
            project: home.join("app"),
            remote: root.join("remote.git"),
            data: home.join("data"),
            home,
            root,
        };
        for folder in [
            &sandbox.project,
            &sandbox.root.join("tmp"),
            &sandbox.home.join(".claude"),
        ] {
            std::fs::create_dir_all(folder).unwrap();
        }
        sandbox.git(&[
            "init",
            "-q",
            "--bare",
            "-b",
            "main",
            sandbox.remote.to_str().unwrap(),
        ]);
        sandbox
    }

    /// With a project that `script` builds, and the remote configured.
    pub fn with(script: &str) -> Self {
        let sandbox = Self::empty();
        sandbox.run(script);
        sandbox.configure(json!({}));
        sandbox
    }

    /// With the usual project, pushed once.
    pub fn ready() -> Self {
        let sandbox = Self::with(PROJECT);
        sandbox.ok("push");
        sandbox
    }

    pub fn configure(&self, mut settings: Value) {
        settings
            .as_object_mut()
            .unwrap()
            .entry("remote_url")
            .or_insert(json!(self.remote));
        std::fs::write(self.config(), settings.to_string()).unwrap();
    }

    /// Reaches the remote as if it were on another host, which is down while the file `down` exists.
    pub fn use_ssh(&self, mut settings: Value) {
        // Git runs this with its own shell, which it brings on Windows.
        let transport = r#"cd ~/../..
            if [ -e ~/../down ]; then echo "ssh: connect to host: Network is unreachable" >&2; exit 255; fi
            exec sh -c "$2""#;
        std::fs::write(self.home.join("transport"), transport).unwrap();
        self.git(&["config", "--global", "core.sshCommand", "sh ~/transport"]);
        self.git(&["config", "--global", "ssh.variant", "simple"]);
        settings["remote_url"] = json!(format!("host.invalid:{}", self.remote_from_host()));
        self.configure(settings);
    }

    /// Its path from the folder that holds all sandboxes, which reads alike on every system.
    fn remote_from_host(&self) -> String {
        shown(
            self.remote
                .strip_prefix(self.root.parent().unwrap())
                .unwrap(),
        )
    }

    /// The kinds of the gaps that `status` gives.
    pub fn gaps(&self) -> Vec<String> {
        let status = self.json("status");
        let gaps = status["gaps"].as_array().unwrap().iter();
        gaps.map(|gap| gap["kind"].as_str().unwrap().into())
            .collect()
    }

    pub fn config(&self) -> PathBuf {
        self.home.join(".claude/backup-config.json")
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let inherited = std::env::var_os("PATH").unwrap();
        let path = [Path::new(BINARY).parent().unwrap().into()]
            .into_iter()
            .chain(std::env::split_paths(&inherited));
        command
            .env_clear()
            .env("PATH", std::env::join_paths(path).unwrap())
            .envs(std::env::var_os("SYSTEMROOT").map(|root| ("SYSTEMROOT", root)));
        command.envs([
            ("HOME", &self.home),
            ("USERPROFILE", &self.home),
            ("CLAUDE_BACKUP_HOME", &self.data),
            ("REMOTE", &self.remote),
            ("ROOT", &self.root),
            ("CLAUDE_CODE_MANAGED_SETTINGS_PATH", &self.root),
        ]);
        command
            .envs(["TMPDIR", "TEMP", "TMP"].map(|name| (name, self.root.join("tmp"))))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("SOURCE", SOURCE);
        command.envs(
            [
                "GIT_AUTHOR_NAME",
                "GIT_AUTHOR_EMAIL",
                "GIT_COMMITTER_NAME",
                "GIT_COMMITTER_EMAIL",
            ]
            .map(|name| (name, "test")),
        );
        command.current_dir(if self.project.is_dir() {
            &self.project
        } else {
            &self.root
        });
        command
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut command = self.command("git");
        command.args(arguments);
        finish(command, b"").exits(0).out.trim_end().into()
    }

    /// Git in the remote.
    #[track_caller]
    pub fn there(&self, arguments: &str) -> String {
        self.git(
            &[
                &["-C", self.remote.to_str().unwrap()],
                &arguments.split(' ').collect::<Vec<_>>()[..],
            ]
            .concat(),
        )
    }

    pub fn try_run(&self, steps: &str) -> Ran {
        crate::steps::run(self, steps)
    }

    #[track_caller]
    pub fn run(&self, steps: &str) -> String {
        self.try_run(steps).exits(0).out.trim_end().into()
    }

    /// Gives the remote a `pre-receive` hook, which git runs with its own shell.
    pub fn set_remote_hook(&self, script: &str) {
        std::fs::write(self.root.join("hook"), format!("#!/bin/sh\n{script}\n")).unwrap();
        // Git's shell sets the mode, which Windows has no call for and the git behind Wine needs.
        self.run(
            "git -C $ROOT -c 'alias.allow=!chmod +x hook' allow
            mkdir -p $REMOTE/hooks; mv $ROOT/hook $REMOTE/hooks/pre-receive",
        );
    }

    pub fn cb(&self, arguments: &str) -> Ran {
        let mut command = self.command(BINARY);
        command
            .arg("-C")
            .arg(&self.project)
            .args(shell_words::split(arguments).unwrap());
        finish(command, b"")
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str) -> Ran {
        self.cb(arguments).exits(0)
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.ok(&format!("--json {arguments}")).json()
    }

    pub fn send(&self, payload: &[u8]) -> Ran {
        let mut command = self.command(BINARY);
        command.arg("hook").current_dir(&self.root);
        finish(command, payload)
    }

    pub fn payload(&self, event: &str, tool: &str, input: Value) -> Value {
        static CALLS: AtomicU32 = AtomicU32::new(0);
        let id = format!("call-{}", CALLS.fetch_add(1, Ordering::Relaxed));
        json!({"session_id": "one", "cwd": self.project, "hook_event_name": event, "tool_name": tool, "tool_input": input, "tool_use_id": id})
    }

    pub fn hook(&self, payload: &Value) -> Ran {
        self.send(payload.to_string().as_bytes())
    }

    pub fn event(&self, event: &str) -> Ran {
        self.hook(&self.payload(event, "", json!({})))
    }

    /// Asks the hook about a command, and does not run it.
    pub fn verdict(&self, command: &str) -> Ran {
        self.hook(&self.payload("PreToolUse", "Bash", json!({"command": command})))
    }

    /// Runs `script` between the two hooks of a tool call.
    #[track_caller]
    pub fn between(&self, mut payload: Value, script: &str) {
        let before = self.hook(&payload).exits(0);
        assert!(!before.out.contains("permissionDecision"), "{before:?}");
        self.run(script);
        payload["hook_event_name"] = json!("PostToolUse");
        self.hook(&payload).exits(0);
    }

    #[track_caller]
    pub fn act(&self, command: &str) {
        self.between(
            self.payload("PreToolUse", "Bash", json!({"command": command})),
            command,
        );
    }

    pub fn read(&self, path: &str) -> Option<String> {
        std::fs::read_to_string(self.project.join(path)).ok()
    }

    pub fn store(&self) -> PathBuf {
        let projects = self.json("projects");
        let own = projects
            .as_array()
            .unwrap()
            .iter()
            .find(|project| project["path"] == shown(&self.project));
        own.unwrap()["store"].as_str().unwrap().into()
    }

    pub fn numbers(&self) -> Vec<u64> {
        self.json("list")
            .as_array()
            .unwrap()
            .iter()
            .map(|snapshot| snapshot["seq"].as_u64().unwrap())
            .collect()
    }

    /// Waits for background work. The limit only keeps a failure from hanging.
    #[track_caller]
    pub fn until(&self, is_done: impl Fn() -> bool) {
        let limit = Instant::now() + Duration::from_secs(120);
        while !is_done() {
            assert!(Instant::now() < limit, "it never happened");
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// Whether any object on the remote holds the text, even inside the state branches' packs.
    pub fn is_on_remote(&self, text: &str) -> bool {
        self.run("cd $ROOT; rm -rf look; git clone -q --bare --no-local $REMOTE look");
        let there = |arguments: &[&str], input: &[u8]| {
            let mut git = self.command("git");
            git.args(arguments).current_dir(self.root.join("look"));
            output(git, input).stdout
        };
        let mut packs = BTreeMap::<PathBuf, BTreeMap<PathBuf, Vec<u8>>>::new();
        for commit in self
            .run("git -C $ROOT/look rev-list --branches='backup-state/*'")
            .lines()
        {
            let archive = there(&["archive", commit], b"");
            for entry in tar::Archive::new(&archive[..]).entries().unwrap() {
                let mut entry = entry.unwrap();
                let path = entry.path().unwrap().into_owned();
                if path.starts_with("packs") && entry.header().entry_type().is_file() {
                    let parts = packs.entry(path.parent().unwrap().into()).or_default();
                    let mut part = Vec::new();
                    entry.read_to_end(&mut part).unwrap();
                    parts.insert(path, part);
                }
            }
        }
        for parts in packs.into_values() {
            // An encrypted pack is refused, and holds no text.
            there(
                &["index-pack", "--stdin"],
                &Vec::from_iter(parts.into_values()).concat(),
            );
        }
        there(&["cat-file", "--batch-all-objects", "--batch"], b"").contains_str(text)
    }

    /// All of a repository's state that has to come back.
    pub fn git_state(&self, folder: &Path) -> String {
        self.run(&format!(
            "cd '{}'; git symbolic-ref -q HEAD || git rev-parse HEAD; git for-each-ref refs/heads refs/tags
            git stash list --format='%H %gs'; git ls-files -s -t; git fsck --connectivity-only >/dev/null 2>&1",
            folder.display()
        ))
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // A worker may write once more before it notices that its store is gone.
        for _ in 0..20 {
            if std::fs::remove_dir_all(&self.root).is_ok() {
                return;
            }
            self.try_run("chmod -R 700 $ROOT");
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}
