//! Pushing, fetching and listing, with each failure put into words that say what to do.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use bstr::ByteSlice;
use gix::ObjectId;
use serde::{Deserialize, Serialize};

use super::{Git, Limits, Output, Progress, Remote};
use crate::{platform, text};

/// Where a fetch leaves its branches.
pub const FETCHED_REFS: &str = "refs/fetched";
/// The folder, in the repository that is pushed from, that holds our `pre-push` hook.
pub const HOOKS_FOLDER: &str = "hooks";

/// Stops a push before any data is sent unless each branch is where we last saw it. Git alone would also
/// accept a branch that was deleted or wound back, and so return to the remote what was purged from it.
const PRE_PUSH: &str = r#"#!/bin/sh
while read -r _ _ branch tip; do
  case "$tip" in *[!0]*) ;; *) tip=none ;; esac
  case " $CLAUDE_BACKUP_EXPECTED " in
    *" $branch=$tip "*) ;;
    *) echo "claude-backup: the branch has moved" >&2; exit 1 ;;
  esac
done
"#;
const MOVED: &str = "claude-backup: the branch has moved";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Unreachable,
    Stalled,
    Missing,
    Credentials,
    HostKey,
    Refused,
    Deadline,
    /// The trouble is on this machine.
    Local,
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub cause: Cause,
    /// In git's or the host's own words, without credentials.
    pub detail: String,
}

impl Failure {
    pub fn new(cause: Cause, detail: impl Into<String>) -> Self {
        Self {
            cause,
            detail: detail.into(),
        }
    }

    fn of(output: &Output) -> Self {
        let detail = output.complaint();
        let lower = detail.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let cause = match () {
            () if output.stalled => Cause::Stalled,
            () if tells_of_damage(&detail) => Cause::Local,
            () if says(&[
                "host key verification failed",
                "remote host identification has changed",
            ]) =>
            {
                Cause::HostKey
            }
            () if says(&[
                "permission denied (",
                "authentication failed",
                "could not read username",
                "could not read password",
            ]) || says(&[
                "unable to get password",
                "error: 401",
                "error: 403",
                "http 401",
                "http 403",
                "access denied",
            ]) || says(&[
                "permission to ",
                "not authorized",
                "too many authentication failures",
                "invalid username",
            ]) =>
            {
                Cause::Credentials
            }
            () if says(&[
                "does not appear to be a git repository",
                "repository not found",
                "' not found",
                "error: 404",
            ]) =>
            {
                Cause::Missing
            }
            () if says(&["exceeds maximum allowed size", "http 413", "fsck error"]) => {
                Cause::Refused
            }
            () if says(&[
                "could not resolve",
                "connect",
                "timed out",
                "unreachable",
                "no route",
                "hung up",
                "broken pipe",
            ]) || says(&[
                "error: 5",
                "http 5",
                "early eof",
                "rpc failed",
                "empty reply",
                "could not read from remote",
            ]) =>
            {
                Cause::Unreachable
            }
            () => Cause::Other,
        };
        Self { cause, detail }
    }

    pub fn headline(&self) -> &'static str {
        match self.cause {
            Cause::Unreachable => "the remote cannot be reached",
            Cause::Stalled => "the remote stopped answering",
            Cause::Missing => "there is no repository at the remote's address",
            Cause::Credentials => "the remote did not accept the credentials",
            Cause::HostKey => "the remote's SSH host key is unknown or has changed",
            Cause::Refused => "the remote refused the push",
            Cause::Deadline => "the backup did not finish before the deadline",
            Cause::Local => "the backup could not be made",
            Cause::Other => "the transfer failed",
        }
    }

    pub fn remedy(&self) -> &'static str {
        match self.cause {
            Cause::Unreachable | Cause::Stalled => {
                "Check the network and that the host is up, then try again."
            }
            Cause::Missing => "Create the repository or mount its drive, or correct remote_url.",
            Cause::Credentials => {
                "Make `git ls-remote <remote_url>` work without a prompt: load the key with ssh-add, or store a \
                 token with write access in a credential helper."
            }
            Cause::HostKey => {
                "Connect once with ssh in a terminal, and accept the host key if its fingerprint is right."
            }
            Cause::Refused => {
                "Lift the rule on the host, or list the files it objects to in local_only."
            }
            Cause::Deadline => {
                "It goes on in the background, so try again shortly, or raise deadline_seconds."
            }
            Cause::Local if tells_of_damage(&self.detail) => {
                "Run `claude-backup verify --repair`, then `claude-backup push`."
            }
            Cause::Local | Cause::Other => "Correct that, then run `claude-backup push`.",
        }
    }
}

/// Whether git, or our own reader, met an object on this machine that it cannot read.
fn tells_of_damage(detail: &str) -> bool {
    let signs = [
        "is damaged",
        "or damaged",
        "is corrupt",
        "bad packed object",
        "error: inflate:",
    ];
    let mut own_lines = detail.lines().filter(|line| !line.starts_with("remote:"));
    own_lines.any(|line| signs.iter().any(|sign| line.contains(sign)))
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let is_filler = |line: &&str| {
            line.starts_with("Please make sure you have")
                || line.starts_with("and the repository exists")
        };
        let lines: Vec<_> = self
            .detail
            .lines()
            .filter(|line| !is_filler(line))
            .map(|line| line.trim_end_matches('.'))
            .collect();
        let detail = text::shorten(&text::printable(lines.join("; ")), 600);
        let detail = if detail.is_empty() {
            detail
        } else {
            format!(" ({detail})")
        };
        write!(formatter, "{}{detail}. {}", self.headline(), self.remedy())
    }
}

impl std::error::Error for Failure {}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| {
            Self::new(Cause::Local, super::mask_urls(&format!("{error:#}")))
        })
    }
}

pub struct Update {
    pub branch: String,
    pub commit: ObjectId,
    /// Where the branch was last seen; `None` if it did not exist.
    pub expected: Option<ObjectId>,
}

impl Update {
    fn refspec(&self) -> String {
        format!("{}:refs/heads/{}", self.commit, self.branch)
    }
}

/// How much of a branch to fetch.
#[derive(Clone, Copy)]
pub enum Extent {
    Whole,
    Depth(u32),
    /// The newest commit, without its files where the host can leave them out.
    TipMessages,
}

#[derive(Clone, Debug)]
pub enum Reply {
    /// With the number of bytes sent.
    Accepted(u64),
    /// Somebody else pushed, or the branch is gone.
    Moved,
    Refused(Failure),
}

/// A repository of ours, and the remote it talks to.
pub struct Connection<'a> {
    pub git_dir: &'a Path,
    pub remote: &'a Remote,
    /// How long to wait for the first sign of life.
    pub patience: Duration,
    pub progress: Progress<'a>,
}

impl Connection<'_> {
    fn git(&self) -> Git<'_> {
        let limits = Limits {
            before_first_output: self.patience,
            between_outputs: Duration::from_secs(300),
        };
        let git = Git::at(self.git_dir)
            .watched(limits, self.progress)
            .hiding(self.remote.password());
        match super::ssh::command(self.remote) {
            Some(command) => git.env("GIT_SSH_COMMAND", command),
            None => git,
        }
    }

    /// Every branch, by its name under `refs/heads/`.
    pub fn branches(&self) -> Result<BTreeMap<String, ObjectId>, Failure> {
        let output = succeeded(
            self.git()
                .args(["ls-remote", "--heads", "--", &self.remote.url])
                .run()?,
        )?;
        let parse = |line: &[u8]| {
            let (id, name) = line.split_once_str("\trefs/heads/")?;
            Some((
                name.to_str().ok()?.to_string(),
                ObjectId::from_hex(id).ok()?,
            ))
        };
        let branches: BTreeMap<_, _> = output.stdout.lines().filter_map(parse).collect();
        if branches
            .values()
            .any(|id| id.kind() != gix::hash::Kind::Sha1)
        {
            return Err(Failure::new(
                Cause::Other,
                "the remote is a SHA-256 repository, and backups need a SHA-1 one",
            ));
        }
        Ok(branches)
    }

    /// Fetches each branch to `refs/fetched/<its position>`. `false` if one does not exist.
    pub fn fetch(&self, branches: &[&str], extent: Extent) -> Result<bool, Failure> {
        let refspecs = branches
            .iter()
            .enumerate()
            .map(|(at, name)| format!("+refs/heads/{name}:{FETCHED_REFS}/{at}"));
        let options = match extent {
            Extent::Whole => Vec::new(),
            Extent::Depth(depth) => vec![format!("--depth={depth}")],
            Extent::TipMessages => vec!["--depth=1".into(), "--filter=tree:0".into()],
        };
        let git = [
            "fetch.unpackLimit=1",
            "fetch.fsckObjects=false",
            "fetch.writeCommitGraph=false",
            "core.fsync=all",
        ];
        let git = git.into_iter().fold(self.git(), Git::config);
        let git = git.args([
            "fetch",
            "--progress",
            "--no-tags",
            "--no-prune",
            "--no-write-fetch-head",
        ]);
        let output = git
            .args(options)
            .args(["--", &self.remote.url])
            .args(refspecs)
            .run()?;
        if output.stderr.contains_str("couldn't find remote ref") {
            return Ok(false);
        }
        succeeded(output).map(|_| true)
    }

    /// Fast-forwards all of the branches or none, over one connection.
    pub fn push(&self, updates: &[&Update]) -> Result<Reply, Failure> {
        let expectation = |update: &&Update| {
            format!(
                "refs/heads/{}={}",
                update.branch,
                update.expected.map_or("none".into(), |id| id.to_string())
            )
        };
        let mut hooks = std::ffi::OsString::from("core.hooksPath=");
        hooks.push(self.install_pre_push().map_err(anyhow::Error::from)?);
        let expected = updates
            .iter()
            .map(expectation)
            .collect::<Vec<_>>()
            .join(" ");
        let git = || {
            self.git()
                .config(&hooks)
                .env("CLAUDE_BACKUP_EXPECTED", &expected)
        };
        let refspecs: Vec<_> = updates.iter().map(|update| update.refspec()).collect();
        self.send(&git, &[], &refspecs)
    }

    /// Replaces the branches, but only if each is still where it is expected.
    pub fn replace(&self, updates: &[&Update]) -> Result<Reply, Failure> {
        let lease = |update: &&Update| {
            let expected = update.expected.map(|id| id.to_string()).unwrap_or_default();
            format!("--force-with-lease=refs/heads/{}:{expected}", update.branch)
        };
        let leases: Vec<_> = updates.iter().map(lease).collect();
        self.send(
            &|| self.git(),
            &leases,
            &updates
                .iter()
                .map(|update| update.refspec())
                .collect::<Vec<_>>(),
        )
    }

    pub fn delete(&self, branch: &str) -> Result<Reply, Failure> {
        self.send(&|| self.git(), &[], &[format!(":refs/heads/{branch}")])
    }

    fn send<'g>(
        &self,
        git: &dyn Fn() -> Git<'g>,
        options: &[String],
        refspecs: &[String],
    ) -> Result<Reply, Failure> {
        let run = |is_atomic: bool| {
            [
                "push.pushOption=",
                "push.negotiate=false",
                "pack.useBitmaps=false",
                "pack.windowMemory=32m",
            ]
            .into_iter()
            .fold(git(), Git::config)
            .args([
                "push",
                "--porcelain",
                "--progress",
                "--no-follow-tags",
                "--no-signed",
            ])
            .args(
                ["--recurse-submodules=no"]
                    .into_iter()
                    .chain(is_atomic.then_some("--atomic")),
            )
            .args(self.local_receiver())
            .args(options)
            .args(["--", &self.remote.url])
            .args(refspecs)
            .run()
        };
        let mut output = run(refspecs.len() > 1)?;
        if output.stderr.contains_str("does not support --atomic") {
            output = run(false)?;
        }
        if output.success {
            return Ok(Reply::Accepted(bytes_sent(&output.stderr).unwrap_or(0)));
        }
        if output.stderr.contains_str(MOVED) {
            return Ok(Reply::Moved);
        }
        let rejections = output
            .stdout
            .lines()
            .filter(|line| line.starts_with(b"!\t"));
        let summaries: Vec<_> = rejections
            .filter_map(|line| Some(line.splitn_str(3, "\t").nth(2)?.to_str_lossy()))
            .collect();
        match Failure::of(&output) {
            _ if !summaries.is_empty() => rejection(&summaries.join("\n"), &output),
            failure if failure.cause == Cause::Refused => Ok(Reply::Refused(failure)),
            failure => Err(failure),
        }
    }

    /// A remote on this machine is served by the user's own git, which would run their global hooks in it
    /// and leave loose objects unsynced. Hooks that the remote itself has still run.
    fn local_receiver(&self) -> Option<String> {
        let path = self.remote.path.as_ref()?;
        let own = gix::config::File::from_path_no_includes(
            path.join("config"),
            gix::config::Source::Local,
        );
        let has_own_hooks = own.is_ok_and(|config| config.string("core.hooksPath").is_some());
        let hooks = if has_own_hooks {
            ""
        } else {
            "-c core.hooksPath=hooks "
        };
        Some(format!(
            "--receive-pack=git {hooks}-c core.fsync=committed -c core.fsyncMethod=batch receive-pack"
        ))
    }

    fn install_pre_push(&self) -> std::io::Result<std::path::PathBuf> {
        let folder = self.git_dir.join(HOOKS_FOLDER);
        let script = folder.join("pre-push");
        let is_runnable = platform::IS_WINDOWS
            || platform::lstat(&script).is_ok_and(|stat| stat.mode & 0o100 != 0);
        if !is_runnable || std::fs::read(&script).ok().as_deref() != Some(PRE_PUSH.as_bytes()) {
            platform::create_private_dir(&folder)?;
            platform::write_durably(&script, PRE_PUSH.as_bytes())?;
            platform::set_permissions(&script, 0o700)?;
        }
        Ok(folder)
    }
}

fn succeeded(output: Output) -> Result<Output, Failure> {
    if output.success {
        Ok(output)
    } else {
        Err(Failure::of(&output))
    }
}

/// Makes sense of the summary of a `!` line.
fn rejection(summary: &str, output: &Output) -> Result<Reply, Failure> {
    let detail = format!("{}\n{}", output.complaint(), super::mask_urls(summary))
        .trim()
        .to_string();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| detail.contains(phrase));
    // The last three are another push winning the race after ours had begun.
    let lost_race = [
        "shallow update not allowed",
        "but expected",
        "already exists",
        "File exists",
        "incorrect old value",
    ];
    if summary.starts_with("[rejected]") || says(&lost_race) {
        return Ok(Reply::Moved);
    }
    if says(&[
        "No space left",
        "Disk quota",
        "unable to create temporary",
        "insufficient permission",
        "Read-only file",
    ]) {
        return Err(Failure::new(Cause::Other, detail));
    }
    match Failure::of(output) {
        failure if summary.starts_with("[remote failure]") && failure.cause != Cause::Refused => {
            Err(failure)
        }
        _ => Ok(Reply::Refused(Failure::new(Cause::Refused, detail))),
    }
}

/// From the last line like `Writing objects: 100% (3/3), 1.50 KiB | 1.50 MiB/s, done.`
fn bytes_sent(stderr: &[u8]) -> Option<u64> {
    let line = &stderr[stderr.rfind("Writing objects: 100%")?..];
    let mut words = line.split_once_str("), ")?.1.fields();
    let (number, unit) = (
        words.next()?.to_str().ok()?.parse::<f64>().ok()?,
        words.next()?,
    );
    let power = ["KiB", "MiB", "GiB"]
        .iter()
        .position(|known| unit.starts_with(known.as_bytes()));
    Some((number * 1024f64.powi(power.map_or(0, |power| power as i32 + 1))) as u64)
}
