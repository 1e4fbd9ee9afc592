//! Pushing, fetching and listing.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use gix::ObjectId;

use super::command::{Git, GitSetting, PARAMETERS, as_parameters};
use super::failure::cause_told_by;
pub use super::failure::{Cause, Failure};
use super::output::{GitOutput, Progress, TransferWatch};
use super::remote::{Remote, mask_urls};
use super::{access, ssh};
use crate::platform;

/// Where a fetch leaves its branches.
pub const FETCHED_REFS: &str = "refs/fetched";
/// The folder, in the repository that is pushed from, that holds our `pre-push` hook.
pub const HOOKS_FOLDER: &str = "hooks";

/// Stops a push before any data is sent unless each branch is where we last saw it. Git alone
/// would also accept a branch that was deleted or wound back, and so return to the remote what was
/// purged from it.
const PRE_PUSH: &str = r#"#!/bin/sh
while read -r _ _ branch tip; do
  case "$tip" in *[!0]*) ;; *) tip=none ;; esac
  case " $CLAUDE_BACKUP_EXPECTED " in
    *" $branch=$tip "*) ;;
    *) echo "claude-backup: the branch has moved" >&2; exit 1 ;;
  esac
done
"#;
/// The pieces of our own packs are compressed or encrypted, so a search for deltas among them is wasted.
const ATTRIBUTES: &str = "\
packs/*.*/[0-9][0-9][0-9][0-9][0-9] -delta
/[0-9][0-9][0-9][0-9][0-9].age -delta
";

const MOVED: &str = "claude-backup: the branch has moved";

/// What a host says if the branch is not where we thought, or another push won a race with ours.
const MOVED_PHRASES: &[&str] = &[
    "shallow update not allowed",
    "but expected",
    "already exists",
    "incorrect old value",
];
/// What a host says if a branch is locked: with loose refs, and with a reftable.
const LOCKED_PHRASES: &[&str] = &[".lock': File exists", "cannot lock references"];
/// Another push holds a branch's lock for an instant. One that lasts this long was left by a crash.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);
/// What a host says if it cannot write. Offering it less would not help.
const DISK_PHRASES: &[&str] = &[
    "No space left",
    "Disk quota",
    "Quota exceeded",
    "unable to create temporary",
    "insufficient permission",
    "Read-only file",
];

/// Git sends a push that is larger than `http.postBuffer` in chunks. These answers come from a host
/// or proxy that takes none, and from any host to Apple's git 2.39.
const CHUNK_PHRASES: &[&str] = &["HTTP 400", "HTTP 411"];
const WHOLE_POST: &str = "http.postBuffer=512m";

/// Each branch's tip, by its name under `refs/heads/`.
pub type Branches = BTreeMap<String, ObjectId>;

pub struct RefUpdate<'a> {
    pub branch: &'a str,
    pub commit: ObjectId,
    /// Where the branch was last seen; `None` if it did not exist.
    pub expected: Option<ObjectId>,
    pub load: PushLoad,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum PushLoad {
    #[default]
    Ordinary,
    /// A remote that unpacks these compresses them again and loses their deltas. Its `git gc` finds only some again.
    LargeFiles,
    /// A search for deltas among unrelated files would take most of the push's time, and save little.
    ManyNewFiles,
}

impl RefUpdate<'_> {
    fn refspec(&self) -> String {
        format!("{}:refs/heads/{}", self.commit, self.branch)
    }

    /// In the form that [`PRE_PUSH`] reads.
    fn expectation(&self) -> String {
        match self.expected {
            Some(id) => format!("refs/heads/{}={id}", self.branch),
            None => format!("refs/heads/{}=none", self.branch),
        }
    }

    fn lease(&self) -> String {
        let expected = self.expected.map_or(String::new(), |id| id.to_string());
        format!("--force-with-lease=refs/heads/{}:{expected}", self.branch)
    }
}

/// How much of a branch to fetch.
#[derive(Clone, Copy)]
pub enum FetchExtent {
    Whole,
    Depth(u32),
    /// The newest commit, without its files where the host can leave them out.
    TipMessages,
    /// The same for every commit.
    Messages,
    /// The newest commit, with at least its small files.
    TipLabels,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Fetched {
    All,
    /// One of the branches does not exist, so none was fetched.
    BranchMissing,
}

#[derive(Clone, Debug)]
pub enum PushReply {
    Accepted {
        bytes: u64,
    },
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
    /// Whether another push waits for this connection, which then gives up sooner on a silent remote.
    pub is_in_the_way: &'a (dyn Fn() -> bool + Sync),
    pub progress: Progress<'a>,
}

impl Connection<'_> {
    fn access(&self) -> anyhow::Result<Vec<GitSetting>> {
        match &self.remote.project {
            Some(project) if self.remote.path.is_none() => {
                access::settings_for(project, self.git_dir)
            }
            _ => Ok(Vec::new()),
        }
    }

    fn git(&self) -> Git<'_> {
        let watch = TransferWatch {
            before_first_output: self.patience,
            between_outputs: Duration::from_secs(300),
            is_in_the_way: self.is_in_the_way,
            progress: self.progress,
        };
        Git::at(self.git_dir)
            .watched(watch)
            .hiding(self.remote.password())
    }

    fn run(&self, mut git: Git) -> Result<GitOutput, Failure> {
        let access = self.access()?;
        if let Some(command) = ssh::command(self.remote, &access) {
            git = git.env("GIT_SSH_COMMAND", command);
        }
        let output = git.with_settings(access.clone()).run()?;
        if output.stalled {
            ssh::abandon_connection(self.remote, &access);
        }
        Ok(output)
    }

    pub fn branches(&self) -> Result<Branches, Failure> {
        let arguments = ["ls-remote", "--heads", "--", &self.remote.url];
        let output = self.run(self.git().args(arguments))?;
        require_success(&output)?;
        let mut branches = Branches::new();
        for line in output.stdout.lines() {
            let Some((hex, name)) = line.split_once_str("\trefs/heads/") else {
                continue;
            };
            let id = ObjectId::from_hex(hex).map_err(anyhow::Error::from)?;
            if id.kind() != gix::hash::Kind::Sha1 {
                let detail = "the remote is a SHA-256 repository, and backups need a SHA-1 one";
                return Err(Failure::new(Cause::Other, detail));
            }
            // A name that is not UTF-8 is none of ours.
            if let Ok(name) = name.to_str() {
                branches.insert(name.into(), id);
            }
        }
        Ok(branches)
    }

    /// Fetches each branch to `refs/fetched/<its position>`.
    pub fn fetch(&self, branches: &[&str], extent: FetchExtent) -> Result<Fetched, Failure> {
        let refspec = |(at, name)| format!("+refs/heads/{name}:{FETCHED_REFS}/{at}");
        let options = match extent {
            FetchExtent::Whole => Vec::new(),
            FetchExtent::Depth(depth) => vec![format!("--depth={depth}")],
            FetchExtent::TipMessages => vec!["--depth=1".into(), "--filter=tree:0".into()],
            FetchExtent::Messages => vec!["--filter=tree:0".into()],
            FetchExtent::TipLabels => vec!["--depth=1".into(), "--filter=blob:limit=256k".into()],
        };
        let fetch = self
            .git()
            .config("fetch.unpackLimit=1")
            .config("fetch.fsckObjects=false")
            .config("fetch.writeCommitGraph=false")
            .config("core.fsync=all")
            .args(["fetch", "--progress"])
            .args(["--no-tags", "--no-prune", "--no-write-fetch-head"])
            .args(options)
            .args(["--", &self.remote.url])
            .args(branches.iter().enumerate().map(refspec));
        let output = self.run(fetch)?;
        if output.stderr.contains_str("couldn't find remote ref") {
            return Ok(Fetched::BranchMissing);
        }
        require_success(&output)?;
        Ok(Fetched::All)
    }

    /// Fast-forwards all of the branches or none, over one connection.
    pub fn push(&self, updates: &[RefUpdate]) -> Result<PushReply, Failure> {
        let mut hooks = OsString::from("core.hooksPath=");
        hooks.push(self.install_pre_push().map_err(anyhow::Error::from)?);
        let expectations: Vec<_> = updates.iter().map(RefUpdate::expectation).collect();
        let load = updates.iter().map(|update| update.load).max();
        let no_deltas =
            (load == Some(PushLoad::ManyNewFiles)).then(|| ("pack.window".into(), "0".into()));
        let git = || {
            self.git()
                .with_settings(no_deltas.clone())
                .config(&hooks)
                // From git 2.55 the user's settings can switch off every hook of an event.
                .with_settings([("hook.pre-push.enabled".into(), "true".into())])
                .env("CLAUDE_BACKUP_EXPECTED", expectations.join(" "))
        };
        let refspecs: Vec<_> = updates.iter().map(RefUpdate::refspec).collect();
        let receiver = self.local_receiver(load.unwrap_or_default())?;
        self.send(&git, receiver.as_slice(), &refspecs)
    }

    /// Replaces the branches, but only if each is still where it is expected.
    pub fn replace(&self, updates: &[RefUpdate]) -> Result<PushReply, Failure> {
        let leases: Vec<_> = updates.iter().map(RefUpdate::lease).collect();
        let refspecs: Vec<_> = updates.iter().map(RefUpdate::refspec).collect();
        self.send_plainly(leases, &refspecs)
    }

    /// Deletes the branches, but only if each is still at the given commit.
    pub fn remove(&self, branches: &Branches) -> Result<PushReply, Failure> {
        let lease = |(name, id)| format!("--force-with-lease=refs/heads/{name}:{id}");
        let leases = Vec::from_iter(branches.iter().map(lease));
        let refspecs = Vec::from_iter(branches.keys().map(|name| format!(":refs/heads/{name}")));
        self.send_plainly(leases, &refspecs)
    }

    pub fn delete(&self, branch: &str) -> Result<PushReply, Failure> {
        self.send_plainly(Vec::new(), &[format!(":refs/heads/{branch}")])
    }

    fn send_plainly(
        &self,
        mut options: Vec<String>,
        refspecs: &[String],
    ) -> Result<PushReply, Failure> {
        options.extend(self.local_receiver(PushLoad::Ordinary)?);
        self.send(&|| self.git(), &options, refspecs)
    }

    fn send<'g>(
        &self,
        git: &dyn Fn() -> Git<'g>,
        options: &[String],
        refspecs: &[String],
    ) -> Result<PushReply, Failure> {
        self.install_attributes();
        let mut give_up = None;
        loop {
            let failure = match self.send_once(git, options, refspecs) {
                Err(failure) if failure.cause == Cause::Locked => failure,
                outcome => return outcome,
            };
            if Instant::now() > *give_up.get_or_insert_with(|| Instant::now() + LOCK_PATIENCE) {
                return Err(failure);
            }
            std::thread::sleep(Duration::from_millis(fastrand::u64(50..500)));
        }
    }

    fn send_once<'g>(
        &self,
        git: &dyn Fn() -> Git<'g>,
        options: &[String],
        refspecs: &[String],
    ) -> Result<PushReply, Failure> {
        let push = |git: Git, extra_options: &[&str]| {
            let push = git
                .config("push.pushOption=")
                .config("push.negotiate=false")
                .config("pack.useBitmaps=false")
                .config("pack.windowMemory=32m")
                .with_large_deltas()
                .args(["push", "--porcelain", "--progress"])
                .args(["--no-follow-tags", "--no-signed", "--recurse-submodules=no"])
                .args(extra_options)
                .args(options)
                .args(["--", &self.remote.url])
                .args(refspecs);
            self.run(push)
        };
        let run = |extra_options: &[&str]| {
            let output = push(git(), extra_options)?;
            let says = |phrase: &&str| output.stderr.contains_str(phrase);
            if !output.success && CHUNK_PHRASES.iter().any(says) {
                return push(git().config(WHOLE_POST), extra_options);
            }
            Ok(output)
        };
        if refspecs.len() > 1 {
            let output = run(&["--atomic"])?;
            if !output.stderr.contains_str("does not support --atomic") {
                return read_reply(&output);
            }
        }
        read_reply(&run(&[])?)
    }

    /// A remote on this machine is served by the user's own git, which would run their global hooks
    /// in it and leave loose objects unsynced. Hooks that the remote itself has still run.
    fn local_receiver(&self, load: PushLoad) -> anyhow::Result<Option<String>> {
        let Some(path) = &self.remote.path else {
            return Ok(None);
        };
        let file = path.join("config");
        let config = gix::config::File::from_path_no_includes(file, gix::config::Source::Local);
        // If the config is there and cannot be read, the receiving git fails on it too.
        let has_own_hooks = config.is_ok_and(|config| config.string("core.hooksPath").is_some());
        let hooks = if has_own_hooks {
            ""
        } else {
            "-c core.hooksPath=hooks "
        };
        let durability = "-c core.fsync=committed -c core.fsyncMethod=batch";
        let unpacking = match load {
            PushLoad::Ordinary => "",
            PushLoad::LargeFiles | PushLoad::ManyNewFiles => "-c receive.unpackLimit=1 ",
        };
        let switches = as_parameters(&Git::anywhere().hook_switches()?).to_string();
        let switches = shell_words::quote(&switches);
        Ok(Some(format!(
            "--receive-pack={PARAMETERS}={switches} git {hooks}{unpacking}{durability} receive-pack"
        )))
    }

    /// Without it a push only takes longer, so a failure is passed over.
    fn install_attributes(&self) {
        let file = self.git_dir.join("info/attributes");
        if !std::fs::read(&file).is_ok_and(|old| old == ATTRIBUTES.as_bytes()) {
            let _ = platform::write_disposable(&file, ATTRIBUTES.as_bytes());
        }
    }

    /// Returns the hook's folder. A script that cannot be read is written anew.
    fn install_pre_push(&self) -> std::io::Result<PathBuf> {
        let folder = self.git_dir.join(HOOKS_FOLDER);
        let script = folder.join("pre-push");
        let is_runnable = platform::IS_WINDOWS
            || platform::lstat(&script).is_ok_and(|stat| stat.mode & 0o100 != 0);
        let is_current = std::fs::read(&script).is_ok_and(|old| old == PRE_PUSH.as_bytes());
        if !is_runnable || !is_current {
            platform::create_private_dir(&folder)?;
            platform::write_durably(&script, PRE_PUSH.as_bytes())?;
            platform::set_permissions(&script, 0o700)?;
        }
        Ok(folder)
    }
}

fn require_success(output: &GitOutput) -> Result<(), Failure> {
    if !output.success {
        return Err(Failure::of(output));
    }
    Ok(())
}

fn read_reply(output: &GitOutput) -> Result<PushReply, Failure> {
    if output.success {
        let bytes = output.bytes_written();
        return Ok(PushReply::Accepted { bytes });
    }
    if output.stderr.contains_str(MOVED) {
        return Ok(PushReply::Moved);
    }
    let lines = output.stdout.lines();
    let from_first = lines.skip_while(|line| !line.starts_with(b"!\t"));
    let summaries: Vec<_> = from_first.filter_map(rejection_summary).collect();
    if !summaries.is_empty() {
        return read_rejection(&summaries.join("\n"), output);
    }
    match Failure::of(output) {
        failure if failure.cause == Cause::Refused => Ok(PushReply::Refused(failure)),
        failure => Err(failure),
    }
}

/// From a line like `!<tab>from:to<tab>[rejected] (fetch first)`. Azure DevOps gives a reason of
/// several lines, and the later ones are taken whole.
fn rejection_summary(line: &[u8]) -> Option<String> {
    if line.get(1) != Some(&b'\t') && line != b"Done" {
        return Some(line.to_str_lossy().into());
    }
    let (_, summary) = line.strip_prefix(b"!\t")?.split_once_str("\t")?;
    Some(summary.to_str_lossy().into())
}

fn read_rejection(summary: &str, output: &GitOutput) -> Result<PushReply, Failure> {
    let detail = format!("{}\n{}", output.complaint(), mask_urls(summary));
    let detail = detail.trim();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| detail.contains(phrase));
    let tells_of_lock = |line: &&str| LOCKED_PHRASES.iter().any(|phrase| line.contains(phrase));
    if let Some(line) = detail.lines().find(tells_of_lock) {
        return Err(Failure::new(Cause::Locked, line));
    }
    if summary.starts_with("[rejected]") || says(MOVED_PHRASES) {
        return Ok(PushReply::Moved);
    }
    if cause_told_by(detail) == Cause::Full {
        return Err(Failure::new(Cause::Full, detail));
    }
    if says(DISK_PHRASES) {
        return Err(Failure::new(Cause::Other, detail));
    }
    let failure = Failure::of(output);
    if summary.starts_with("[remote failure]") && failure.cause != Cause::Refused {
        return Err(failure);
    }
    Ok(PushReply::Refused(Failure::new(Cause::Refused, detail)))
}
