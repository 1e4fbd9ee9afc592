use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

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

pub fn finish(mut command: Command, input: &[u8]) -> Ran {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    Ran::from(output)
}

impl Sandbox {
    pub fn empty() -> Self {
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
        sandbox.sh(script);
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
        self.sh(r#"cat > ~/transport <<END
if [ -e "$ROOT/down" ]; then echo "ssh: connect to host: Network is unreachable" >&2; exit 255; fi
exec sh -c "\$2"
END
            git config --global core.sshCommand "sh $HOME/transport"; git config --global ssh.variant simple"#);
        settings["remote_url"] = json!(format!("host.invalid:{}", self.remote.display()));
        self.configure(settings);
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

    pub fn try_sh(&self, script: &str) -> Ran {
        let mut command = self.command("bash");
        command.args([
            "-ec",
            &format!("umask 022; cb() {{ claude-backup \"$@\"; }}\n{script}"),
        ]);
        finish(command, b"")
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.try_sh(script).exits(0).out.trim_end().into()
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
        self.sh(script);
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
            .find(|project| project["path"] == json!(self.project));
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
        let script = format!(
            r#"rm -rf "$ROOT/look"; git clone -q --bare --no-local "$REMOTE" "$ROOT/look"; cd "$ROOT/look"; mkdir x
            for commit in $(git rev-list --branches='backup-state/*'); do git archive "$commit" | tar -xf - -C x; done
            for pack in x/packs/*; do cat "$pack"/* | git index-pack --stdin >/dev/null 2>&1 || true; done
            git cat-file --batch-all-objects --batch > all; grep -acF -- '{text}' all || true"#
        );
        self.sh(&script) != "0"
    }

    /// All of a repository's state that has to come back.
    pub fn git_state(&self, folder: &Path) -> String {
        self.sh(&format!(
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
            let _ = Command::new("chmod")
                .arg("-R")
                .arg("u+rwx")
                .arg(&self.root)
                .stderr(Stdio::null())
                .status();
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

/// Every path under `root` with its mode and content, leaving out anything named in `without`.
pub fn tree(root: &Path, without: &[&str]) -> BTreeMap<PathBuf, String> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![root.to_path_buf()]);
    while let Some(folder) = pending.pop() {
        for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let (path, metadata) = (entry.path(), entry.metadata().unwrap());
            let description = match () {
                () if without.iter().any(|name| entry.file_name() == *name) => continue,
                () if metadata.is_symlink() => {
                    format!("-> {:?}", std::fs::read_link(&path).unwrap())
                }
                () if metadata.is_file() => {
                    format!(
                        "{:?} {}",
                        metadata.permissions(),
                        std::fs::read(&path).unwrap().escape_ascii()
                    )
                }
                () => format!("{:?}", metadata.permissions()),
            };
            pending.extend(metadata.is_dir().then(|| path.clone()));
            found.insert(path.strip_prefix(root).unwrap().into(), description);
        }
    }
    found
}

pub fn files(root: &Path) -> BTreeMap<PathBuf, String> {
    tree(root, &[".git"])
}

/// A shell script of random edits to a small tree, in which names collide on purpose.
pub fn random_edits(random: &mut fastrand::Rng, count: usize) -> String {
    let edit = |_| {
        let mut path = || {
            (0..random.usize(1..4))
                .map(|_| random.choice(["a", "b", "c d", "x.db"]).unwrap())
                .collect::<Vec<_>>()
                .join("/")
        };
        let (path, other, number) = (path(), path(), random.u32(..));
        // Links are never followed, so that no edit leaves the tree.
        let make_room = format!("room '{path}'");
        match random.u8(0..12) {
            0..4 => format!("{make_room}; echo {number} > '{path}'"),
            4 => format!("{make_room}; mkdir '{path}'"),
            5 => format!("{make_room}; ln -s 'nowhere/{other}' '{path}'"),
            6 | 7 => format!("rm -rf '{path}'"),
            8 => format!(
                "[ ! -e '{path}' ] || chmod {} '{path}'",
                random.choice(["700", "755", "750"]).unwrap()
            ),
            9 => format!(
                "[ ! -f '{path}' ] || chmod {} '{path}'",
                random.choice(["600", "644"]).unwrap()
            ),
            10 => format!("mv '{path}' '{other}' 2>/dev/null || true"),
            _ => format!("[ ! -f '{path}' ] || echo {number} >> '{path}'"),
        }
    };
    let room = r#"room() { p=$1; while p=$(dirname "$p"); [ "$p" != . ]; do [ -d "$p" ] || rm -f "$p" 2>/dev/null || true; done; mkdir -p "$(dirname "$1")"; rm -rf "$1"; }"#;
    format!(
        "{room}\n{}",
        (0..count)
            .map(edit)
            .map(|line| format!("{{ {line}; }} 2>/dev/null || true\n"))
            .collect::<String>()
    )
}
