//! Runs git so that it cannot prompt, hang, or be steered by the caller's repository and hooks.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use bstr::{BString, ByteSlice};

use super::output::{GitOutput, TransferWatch};
use crate::{platform, text};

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

const FIXED_VARIABLES: [(&str, &str); 8] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("GIT_ASKPASS", ""),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("LC_MESSAGES", "C"),
];

/// Subcommands that start no hook. Before any other, git is asked which hooks its settings name.
const HOOKLESS: &[&str] = &[
    "cat-file",
    "check-attr",
    "check-ignore",
    "config",
    "for-each-ref",
    "index-pack",
    "log",
    "ls-files",
    "ls-remote",
    "pack-objects",
    "rev-list",
    "rev-parse",
];
/// The variable in which git hands its `-c` settings on.
pub(super) const PARAMETERS: &str = "GIT_CONFIG_PARAMETERS";

/// A key of git's settings, and its value.
pub(super) type GitSetting = (BString, BString);

/// In the form of [`PARAMETERS`], which unlike `-c` allows `=` in a key.
pub(super) fn as_parameters(settings: &[GitSetting]) -> BString {
    let quote = |word: &BString| [b"'", &word.replace("'", "'\\''")[..], b"'"].concat();
    let assign = |(key, value): &GitSetting| [quote(key), quote(value)].join(&b'=');
    bstr::join(" ", settings.iter().map(assign)).into()
}

pub struct Git<'a> {
    command: Command,
    git_dir: PathBuf,
    settings: Vec<GitSetting>,
    input: Option<Vec<u8>>,
    watch: Option<TransferWatch<'a>>,
    password: Option<String>,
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
        // Our own folder may have been deleted, and git refuses to start in one that is gone.
        let folder = if git_dir.is_dir() {
            git_dir.into()
        } else {
            std::env::temp_dir()
        };
        command
            .env("GIT_DIR", git_dir)
            .envs(FIXED_VARIABLES)
            .env_remove("SSH_ASKPASS")
            .env_remove("LC_ALL")
            .env_remove("LANGUAGE")
            .current_dir(folder)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let git = Self {
            command,
            git_dir: git_dir.into(),
            settings: Vec::new(),
            input: None,
            watch: None,
            password: None,
        };
        let git = FIXED_CONFIG.iter().fold(git, Self::config);
        git.config(format!("core.hooksPath={}", platform::NULL_DEVICE))
    }

    /// Creates a bare repository that any snapshot can be pushed to, whatever the user's defaults.
    pub fn init_bare(path: &Path) -> Result<()> {
        platform::create_private_dir(path)
            .with_context(|| format!("could not create {}", text::show_path(path)))?;
        Git::at(path)
            .args(["init", "--bare", "--template=", "--object-format=sha1"])
            .args(["-b", "main"])
            .env("GIT_DEFAULT_REF_FORMAT", "files")
            .read()?;
        Ok(())
    }

    /// Sets `key=value`. It must come before the subcommand.
    pub fn config(self, setting: impl AsRef<OsStr>) -> Self {
        self.arg("-c").arg(setting)
    }

    /// For settings that may hold a secret, and so stay off the command line.
    pub(super) fn with_settings(mut self, settings: impl IntoIterator<Item = GitSetting>) -> Self {
        self.settings.extend(settings);
        self
    }

    /// The settings that switch off each hook that is named in git's config. `core.hooksPath` has
    /// no say over those, and git 2.54 has no switch for all of them.
    pub(super) fn hook_switches(self) -> Result<Vec<GitSetting>> {
        let query = ["config", "-z", "--name-only", "--get-regexp"];
        let output = self.args(query).arg(r"^hook\..*\.event$").run()?;
        // It fails in silence if there is none.
        if !output.success && !output.stderr.is_empty() {
            bail!("git failed: {}", output.complaint());
        }
        let keys = output.stdout.split_str("\0");
        let hooks = keys.filter_map(|key| key.strip_suffix(b".event"));
        let switch = |hook: &[u8]| ([hook, b".enabled"].concat().into(), "false".into());
        Ok(hooks.map(switch).collect())
    }

    fn may_start_hooks(&self) -> bool {
        let mut arguments = self.command.get_args();
        while let Some(argument) = arguments.next() {
            if argument != "-c" {
                return !HOOKLESS.iter().any(|name| argument == *name);
            }
            arguments.next();
        }
        false
    }

    /// Has every file that can be shared packed as a delta, where that is smaller. It must come before the
    /// subcommand.
    pub fn with_large_deltas(self) -> Self {
        self.config("core.bigFileThreshold=101m")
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

    /// For plumbing that has to see the working tree's paths.
    pub fn in_work_tree(mut self, folder: &Path) -> Self {
        self.command.current_dir(folder);
        self.env("GIT_WORK_TREE", folder)
    }

    /// Takes away every source of credentials. `home` is an empty folder.
    pub(super) fn like_a_stranger(mut self, home: &Path) -> Self {
        for name in ["NETRC", "GIT_SSL_CERT", "GIT_SSL_KEY", "GIT_CONFIG_COUNT"] {
            self.command.env_remove(name);
        }
        self.env("HOME", home)
            .env("USERPROFILE", home)
            .env("GIT_CONFIG_GLOBAL", platform::NULL_DEVICE)
            .config("credential.helper=")
            .config("http.extraHeader=")
            .config("http.emptyAuth=false")
    }

    /// For input that may be too large to hold in memory. It is read from its start.
    pub fn input_from(mut self, mut file: std::fs::File) -> Result<Self> {
        std::io::Seek::rewind(&mut file)?;
        self.command.stdin(file);
        Ok(self)
    }

    /// For output that may be too large to hold in memory.
    pub fn output_to(mut self, file: std::fs::File) -> Self {
        self.command.stdout(file);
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
        self.command.stdin(Stdio::piped());
        self.input = Some(bytes.into());
        self
    }

    pub fn watched(mut self, watch: TransferWatch<'a>) -> Self {
        self.watch = Some(watch);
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
    pub fn hiding(mut self, password: Option<String>) -> Self {
        self.password = password;
        self
    }

    pub fn run(mut self) -> Result<GitOutput> {
        if self.may_start_hooks() {
            self.settings
                .extend(Git::at(&self.git_dir).hook_switches()?);
        }
        if !self.settings.is_empty() {
            let parameters = as_parameters(&self.settings);
            self.command.env(PARAMETERS, parameters.to_os_str_lossy());
        }
        platform::isolate(&mut self.command);
        let started = self.command.spawn();
        let mut child = started.context("could not start git. Install it and put it on PATH")?;
        if let (Some(mut stdin), Some(input)) = (child.stdin.take(), self.input) {
            // A write fails only if git has stopped reading, and its exit status then says why.
            std::thread::spawn(move || stdin.write_all(&input));
        }
        let mut output = GitOutput::collect(child, self.watch)?;
        if let Some(password) = self.password {
            output.stderr = output.stderr.replace(format!(":{password}@"), ":***@");
        }
        Ok(output)
    }
}
