//! Runs git so that it cannot prompt, hang, or be steered by the caller's repository and hooks.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;

use crate::{platform, text};

/// Receives git's latest line of progress.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

/// The `GIT_*` variables that say how to reach a host or find git itself. All others are dropped.
const KEPT_VARIABLES: &[&str] = &[
    "GIT_SSH",
    "GIT_SSL_",
    "GIT_PROXY_",
    "GIT_HTTP_",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_KEY_",
    "GIT_CONFIG_VALUE_",
    "GIT_EXEC_PATH",
    "GIT_ALLOW_PROTOCOL",
];

const FIXED_CONFIG: &[&str] = &[
    "core.fsmonitor=false",
    "core.askPass=",
    "core.longpaths=true",
    "credential.interactive=false",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "color.ui=false",
    "color.remote=false",
];

/// How long git may stay silent. Transfers report progress, so only a stall reaches these.
#[derive(Clone, Copy)]
pub struct Limits {
    pub before_first_output: Duration,
    pub between_outputs: Duration,
}

pub struct Output {
    pub success: bool,
    pub stalled: bool,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    /// What git said, without progress lines, hints or passwords.
    pub fn complaint(&self) -> String {
        let is_noise = |line: &str| {
            let line = line.trim_start_matches("remote:").trim();
            let counters = [
                "Enumerating",
                "Counting",
                "Compressing",
                "Writing",
                "Receiving",
                "Resolving",
            ];
            let chatter = [
                "hint:",
                "Delta compression",
                "Total ",
                "error: failed to push some refs",
            ];
            line.is_empty()
                || counters
                    .iter()
                    .chain(&chatter)
                    .any(|start| line.starts_with(start))
        };
        let stderr = self.stderr.to_str_lossy();
        let lines: Vec<_> = stderr
            .split(['\n', '\r'])
            .map(str::trim)
            .filter(|line| !is_noise(line))
            .collect();
        super::mask_urls(&lines.join("\n"))
    }
}

pub struct Git<'a> {
    command: Command,
    input: Option<Vec<u8>>,
    limits: Option<Limits>,
    progress: Option<Progress<'a>>,
    secret: Option<String>,
}

impl<'a> Git<'a> {
    /// Git outside any repository.
    pub fn anywhere() -> Self {
        Self::at(Path::new(platform::NULL_DEVICE))
    }

    pub fn at(git_dir: &Path) -> Self {
        let mut command = Command::new("git");
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if upper.starts_with("GIT_")
                && !KEPT_VARIABLES.iter().any(|kept| upper.starts_with(kept))
            {
                command.env_remove(name);
            }
        }
        command
            .env("GIT_DIR", git_dir)
            .envs([
                ("GIT_TERMINAL_PROMPT", "0"),
                ("GCM_INTERACTIVE", "never"),
                ("GIT_ASKPASS", ""),
            ])
            .envs([
                ("SSH_ASKPASS_REQUIRE", "never"),
                ("GIT_OPTIONAL_LOCKS", "0"),
            ])
            .envs([
                ("GIT_NO_REPLACE_OBJECTS", "1"),
                ("GIT_NO_LAZY_FETCH", "1"),
                ("LC_MESSAGES", "C"),
            ])
            .env_remove("SSH_ASKPASS")
            .env_remove("LC_ALL")
            .env_remove("LANGUAGE")
            // Our own folder may have been deleted, and git refuses to start in one that is gone.
            .current_dir(if git_dir.is_dir() {
                git_dir.into()
            } else {
                std::env::temp_dir()
            })
            .stdout(Stdio::piped());
        let git = Self {
            command,
            input: None,
            limits: None,
            progress: None,
            secret: None,
        };
        FIXED_CONFIG
            .iter()
            .fold(git, Self::config)
            .config(format!("core.hooksPath={}", platform::NULL_DEVICE))
    }

    /// Creates a bare repository that any snapshot can be pushed to, whatever the user's defaults.
    pub fn init_bare(path: &Path) -> Result<()> {
        platform::create_private_dir(path)
            .with_context(|| format!("could not create {}", text::show_path(path)))?;
        Git::at(path)
            .args([
                "init",
                "--bare",
                "--template=",
                "--object-format=sha1",
                "-b",
                "main",
            ])
            .env("GIT_DEFAULT_REF_FORMAT", "files")
            .read()
            .map(drop)
    }

    /// Sets `key=value`. It must come before the subcommand.
    pub fn config(self, setting: impl AsRef<OsStr>) -> Self {
        self.arg("-c").arg(setting)
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn args(self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        arguments.into_iter().fold(self, Self::arg)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Lets git read the objects of another repository, without linking the two on disk.
    pub fn borrowing(self, git_dir: &Path) -> Self {
        let path = platform::path_bytes(&git_dir.join("objects"))
            .replace("\\", "\\\\")
            .replace("\"", "\\\"");
        let quoted = [&b"\""[..], &path, b"\""].concat();
        self.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted.to_os_str_lossy())
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    pub fn watched(mut self, limits: Limits, progress: Progress<'a>) -> Self {
        (self.limits, self.progress) = (Some(limits), Some(progress));
        self
    }

    /// Standard output, or an error with git's complaint.
    pub fn read(self) -> Result<Vec<u8>> {
        let output = self.run()?;
        if !output.success {
            bail!("git failed: {}", output.complaint());
        }
        Ok(output.stdout)
    }

    /// Keeps a password out of what git says, even where ssh repeats it with no URL around it.
    pub fn hiding(self, password: Option<String>) -> Self {
        Self {
            secret: password.map(|password| format!(":{password}@")),
            ..self
        }
    }

    pub fn run(mut self) -> Result<Output> {
        let secret = self.secret.take();
        let output = self.run_to_end()?;
        Ok(Output {
            stderr: secret
                .map(|secret| output.stderr.replace(secret, ":***@"))
                .unwrap_or(output.stderr),
            ..output
        })
    }

    fn run_to_end(mut self) -> Result<Output> {
        self.command.stdin(if self.input.is_some() {
            Stdio::piped()
        } else {
            Stdio::null()
        });
        platform::isolate(self.command.stderr(Stdio::piped()));
        let mut child = self
            .command
            .spawn()
            .context("could not start git. Install it and put it on PATH")?;
        if let (Some(mut stdin), Some(input)) = (child.stdin.take(), self.input.take()) {
            std::thread::spawn(move || stdin.write_all(&input));
        }
        let (sender, chunks) = mpsc::channel();
        forward(child.stdout.take(), Stream::Out, sender.clone());
        forward(child.stderr.take(), Stream::Err, sender);

        const TICK: Duration = Duration::from_millis(100);
        let mut output = Output {
            success: false,
            stalled: false,
            stdout: Vec::new(),
            stderr: Vec::new(),
        };
        let mut patience = self.limits.map(|limits| limits.before_first_output);
        loop {
            match chunks.recv_timeout(TICK) {
                Ok((Stream::Out, chunk)) => output.stdout.extend(chunk),
                Ok((Stream::Err, chunk)) => {
                    let line = chunk
                        .trim()
                        .rsplit(|byte| matches!(byte, b'\r' | b'\n'))
                        .next()
                        .unwrap_or_default();
                    if let Some(progress) = self.progress.filter(|_| line.contains(&b'%')) {
                        progress(&text::printable(line));
                    }
                    output.stderr.extend(chunk);
                }
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
                // A shared SSH connection or a credential daemon can hold the pipes after git has ended.
                Err(_) if child.try_wait()?.is_some() => {
                    for (stream, chunk) in std::iter::from_fn(|| chunks.recv_timeout(TICK).ok()) {
                        if stream == Stream::Out {
                            &mut output.stdout
                        } else {
                            &mut output.stderr
                        }
                        .extend(chunk);
                    }
                    break;
                }
                Err(_) if patience == Some(Duration::ZERO) => {
                    platform::kill_tree(&mut child);
                    return Ok(Output {
                        stalled: true,
                        ..output
                    });
                }
                Err(_) => {
                    patience = patience.map(|left| left.saturating_sub(TICK));
                    continue;
                }
            }
            patience = self.limits.map(|limits| limits.between_outputs);
        }
        Ok(Output {
            success: child.wait()?.success(),
            ..output
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Out,
    Err,
}

fn forward(
    pipe: Option<impl Read + Send + 'static>,
    stream: Stream,
    sender: mpsc::Sender<(Stream, Vec<u8>)>,
) {
    let Some(mut pipe) = pipe else { return };
    std::thread::spawn(move || {
        let mut buffer = vec![0; 32 * 1024];
        while let Ok(length @ 1..) = pipe.read(&mut buffer) {
            if sender.send((stream, buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    });
}
