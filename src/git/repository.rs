//! A project's repository, read as plain files. Nothing here writes, or runs what the project
//! configures.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, bail};
use bstr::{BStr, BString, ByteSlice};
use gix::ObjectId;
use gix::hash::Kind::{Sha1, Sha256};
use gix::index::entry::Mode as IndexMode;
use gix::objs::FindExt;

use super::command::Git;
use super::config;
use super::remote::Remote;
use crate::platform;

/// As many as git follows.
const MAX_SYMBOLIC_REFS: usize = 5;

/// A stash's commit, time and message.
type LoggedStash = (ObjectId, i64, BString);

/// What is read at most once. A failure is kept too, and reported to everyone who asks.
struct ReadOnce<T>(OnceLock<Result<T, String>>);

impl<T> ReadOnce<T> {
    fn new() -> Self {
        Self(OnceLock::new())
    }

    fn get(&self, read: impl FnOnce() -> Result<T>) -> Result<&T> {
        let describe = |error| format!("{error:#}");
        match self.0.get_or_init(|| read().map_err(describe)) {
            Ok(value) => Ok(value),
            Err(cause) => Err(anyhow!("{cause}")),
        }
    }
}

pub struct Repository {
    pub work_dir: PathBuf,
    pub git_dir: PathBuf,
    /// Differs from `git_dir` in a linked worktree.
    pub common_dir: PathBuf,
    /// Without any file that is broken. [`Self::values`] fails on an unreadable one instead.
    pub config: gix::config::File,
    pub hash: gix::hash::Kind,
    index: ReadOnce<gix::index::File>,
    folded_paths: ReadOnce<Vec<(BString, IndexMode)>>,
    objects: ReadOnce<Arc<gix::odb::Store>>,
    regular_objects: ReadOnce<()>,
    head_tree: ReadOnce<Option<ObjectId>>,
}

impl Repository {
    /// The git folder that `work_dir/.git` is or points to. `None` if it is known not to be one.
    pub fn locate(work_dir: &Path) -> Result<Option<PathBuf>> {
        let dot_git = work_dir.join(".git");
        let mut git_dir = dot_git.clone();
        if is_file(&dot_git)? {
            let Ok(target) = gix::discover::path::from_gitdir_file(&dot_git) else {
                // A file that can be read and has no `gitdir:` line is an ordinary one.
                platform::require_openable(&dot_git)?;
                return Ok(None);
            };
            git_dir = target;
        }
        if !is_file(&git_dir.join("HEAD"))? {
            return Ok(None);
        }
        Ok(Some(platform::resolve(&git_dir)))
    }

    /// The folder that holds the objects and branches of the repository at `git_dir`.
    pub fn common_dir_of(git_dir: &Path) -> Result<PathBuf> {
        let file = git_dir.join("commondir");
        let line = platform::read_regular(&file).with_context(|| platform::cannot_read(&file))?;
        Ok(match line {
            Some(line) => platform::resolve(&git_dir.join(platform::bytes_path(line.trim_end()))),
            None => git_dir.into(),
        })
    }

    pub fn open(work_dir: &Path) -> Result<Option<Self>> {
        let Some(git_dir) = Self::locate(work_dir)? else {
            return Ok(None);
        };
        let common_dir = Self::common_dir_of(&git_dir)?;
        let config = config::repository_config(&git_dir, &common_dir);
        let hash = match config.string("extensions.objectFormat") {
            Some(name) if name == "sha256" => Sha256,
            _ => Sha1,
        };
        Ok(Some(Self {
            work_dir: work_dir.into(),
            git_dir,
            common_dir,
            config,
            hash,
            index: ReadOnce::new(),
            folded_paths: ReadOnce::new(),
            objects: ReadOnce::new(),
            regular_objects: ReadOnce::new(),
            head_tree: ReadOnce::new(),
        }))
    }

    /// Whether the setting is there and says yes.
    pub fn flag(&self, key: &str) -> bool {
        matches!(self.config.boolean(key), Ok(Some(true)))
    }

    pub fn require_readable_config(&self) -> Result<()> {
        config::require_readable(&self.git_dir, &self.common_dir)
    }

    /// Every value of a setting, with the one that counts last.
    pub fn values(&self, key: &str) -> Result<Vec<BString>> {
        self.require_readable_config()?;
        Ok(self.config.strings(key).into_iter().flatten().collect())
    }

    /// Git in this repository, for plumbing that reads no working file and so runs no filter.
    pub fn git(&self) -> Git<'static> {
        Git::at(&self.git_dir)
    }

    pub fn remote(&self, name: &str) -> Result<Option<Remote>> {
        let Some(url) = self.values(&format!("remote.{name}.url"))?.pop() else {
            return Ok(None);
        };
        // A value that is no address names no remote.
        Ok(Remote::parse(&url.to_string(), &self.work_dir).ok())
    }

    pub fn remote_names(&self) -> BTreeSet<String> {
        let sections = self.config.sections_by_name("remote").into_iter().flatten();
        sections
            .filter_map(|section| Some(section.header().subsection_name()?.to_string()))
            .collect()
    }

    /// Whether the remote of that name is one that we added, and not the user's own.
    pub fn is_our_remote(&self, name: &str) -> bool {
        self.flag(&config::mark_of_our_remote(name))
    }

    /// Oldest first. A garbled line of the log is skipped, as git skips it.
    pub fn stashes(&self) -> Result<Vec<LoggedStash>> {
        if self.uses_reftable() {
            return self.stashes_from_git();
        }
        let Some(log) = platform::read_file(&self.common_dir.join("logs/refs/stash"))? else {
            return Ok(Vec::new());
        };
        Ok(log.lines().filter_map(parse_reflog_line).collect())
    }

    fn stashes_from_git(&self) -> Result<Vec<LoggedStash>> {
        if self.resolve_with_git("refs/stash")?.is_none() {
            return Ok(Vec::new());
        }
        let log = self
            .git()
            .args(["log", "-g", "--no-show-signature", "--format=%H %ct %gs"])
            .args(["refs/stash", "--"])
            .read()?;
        let parse = |line: &[u8]| {
            let (hex, rest) = line.split_once_str(" ")?;
            let (time, message) = rest.split_once_str(" ")?;
            parse_stash(hex, time, message)
        };
        Ok(log.lines().rev().filter_map(parse).collect())
    }

    /// `None` if there is no such ref, which is the one failure that git is silent about.
    fn resolve_with_git(&self, name: &str) -> Result<Option<ObjectId>> {
        let git = self.git().args(["rev-parse", "--quiet", "--verify", name]);
        let output = git.run()?;
        if output.success {
            return Ok(Some(ObjectId::from_hex(output.stdout.trim_end())?));
        }
        if !output.stderr.is_empty() {
            bail!("could not read {name}: {}", output.complaint());
        }
        Ok(None)
    }

    /// Changes whenever what is tracked or committed may have.
    pub fn stamp(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for name in ["index", "HEAD", "logs/HEAD", "reftable/tables.list"] {
            // A file that is out of reach changes the stamp once it can be looked at again.
            let stat = platform::lstat(&self.git_dir.join(name)).ok();
            stat.hash(&mut hasher);
        }
        hasher.finish()
    }

    pub fn index(&self) -> Result<&gix::index::File> {
        self.index.get(|| {
            let path = self.git_dir.join("index");
            let hash = self.hash;
            let open = || gix::index::File::at_or_default(&path, hash, true, Default::default());
            // The decoder is told to skip the checksum, so a damaged file can make it panic.
            let cause = match std::panic::catch_unwind(open) {
                Ok(Ok(index)) => return Ok(index),
                Ok(Err(error)) => error.to_string(),
                Err(_) => "it is damaged".into(),
            };
            bail!("could not read {}: {cause}", path.display())
        })
    }

    /// A name on disk as git spells it: macOS may hand back decomposed accents.
    pub fn spelling<'a>(&self, path: &'a [u8]) -> Cow<'a, BStr> {
        let path = Cow::Borrowed(path.as_bstr());
        if !path.is_ascii() && self.flag("core.precomposeUnicode") {
            gix::utils::str::precompose_bstr(path)
        } else {
            path
        }
    }

    /// Whether the index has a file or link at the path.
    pub fn tracks(&self, path: &[u8]) -> Result<bool> {
        Ok(self
            .index_mode(path)?
            .is_some_and(|mode| !mode.is_submodule()))
    }

    pub fn tracks_submodule(&self, path: &[u8]) -> Result<bool> {
        Ok(self
            .index_mode(path)?
            .is_some_and(|mode| mode.is_submodule()))
    }

    fn index_mode(&self, path: &[u8]) -> Result<Option<IndexMode>> {
        let path = self.spelling(path);
        let index = self.index()?;
        if let Ok(at) = index.entry_index_by_path(&path) {
            return Ok(Some(index.entry(at).mode));
        }
        let lower = BString::from(path.to_ascii_lowercase());
        let folded = self.folded_paths()?;
        let found = folded.binary_search_by(|(path, _)| path.cmp(&lower));
        Ok(found.ok().map(|at| folded[at].1))
    }

    /// What the index has at the path.
    pub fn staged(&self, path: &[u8]) -> Result<Option<ObjectId>> {
        let entry = self.index()?.entry_by_path(&self.spelling(path));
        Ok(entry.map(|entry| entry.id))
    }

    pub fn tracks_under(&self, folder: &[u8]) -> Result<bool> {
        let prefix = BString::from([self.spelling(folder).as_bytes(), b"/"].concat());
        let entries = self.index()?.prefixed_entries(prefix.as_bstr());
        if entries.is_some_and(|entries| !entries.is_empty()) {
            return Ok(true);
        }
        let lower = BString::from(prefix.to_ascii_lowercase());
        let folded = self.folded_paths()?;
        let first = folded.get(folded.partition_point(|(path, _)| *path < lower));
        Ok(first.is_some_and(|(path, _)| path.starts_with(&lower)))
    }

    /// The index's paths in lower case, sorted. Empty unless the file system ignores case.
    fn folded_paths(&self) -> Result<&Vec<(BString, IndexMode)>> {
        self.folded_paths.get(|| {
            let mut paths = Vec::new();
            if self.flag("core.ignoreCase") {
                let index = self.index()?;
                for entry in index.entries() {
                    let lower = BString::from(entry.path(index).to_ascii_lowercase());
                    paths.push((lower, entry.mode));
                }
                paths.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            }
            Ok(paths)
        })
    }

    /// Its own `objects`, and those that it borrows from.
    pub fn object_folders(&self) -> Result<Vec<PathBuf>> {
        let own = self.common_dir.join("objects");
        let borrowed = gix::odb::alternate::resolve(own.clone(), &self.common_dir)
            .with_context(|| platform::cannot_read(&own.join("info/alternates")))?;
        Ok([vec![own], borrowed].concat())
    }

    /// Fails if a FIFO or a device stands among the objects. Whoever opened it would wait for ever.
    pub fn require_regular_objects(&self) -> Result<()> {
        self.require_regular_objects_since(None)
    }

    /// Leaves out the folders of loose objects that have not changed since a check at that time,
    /// in nanoseconds.
    pub fn require_regular_objects_since(&self, checked: Option<i64>) -> Result<()> {
        let check = || {
            // The first also covers the file that names the others.
            require_no_special_file(&self.common_dir.join("objects"), checked)?;
            let folders = self.object_folders()?;
            folders[1..]
                .iter()
                .try_for_each(|folder| require_no_special_file(folder, None))
        };
        self.regular_objects.get(check).copied()
    }

    pub(super) fn objects(&self) -> Result<gix::odb::store::Handle<Arc<gix::odb::Store>>> {
        let store = self.objects.get(|| {
            self.require_regular_objects()?;
            let options = gix::odb::store::init::Options {
                current_dir: Some(self.git_dir.clone()),
                ..Default::default()
            };
            let folder = self.common_dir.join("objects");
            let failed = platform::cannot_read(&folder);
            let no_replacements = &mut std::iter::empty();
            let store = gix::odb::Store::at_opts(folder, self.hash, no_replacements, options);
            Ok(Arc::new(store.context(failed)?))
        })?;
        Ok(store.to_handle_arc())
    }

    pub fn uses_reftable(&self) -> bool {
        let storage = self.config.string("extensions.refStorage");
        storage.is_some_and(|storage| storage == "reftable")
    }

    pub fn refs(&self) -> gix::refs::file::Store {
        let git_dir = self.git_dir.clone();
        if git_dir == self.common_dir {
            gix::refs::file::Store::at(git_dir, self.hash)
        } else {
            gix::refs::file::Store::for_linked_worktree(git_dir, self.common_dir.clone(), self.hash)
        }
    }

    /// `None` on a branch that has no commit yet.
    pub fn head(&self) -> Result<Option<ObjectId>> {
        if self.uses_reftable() {
            return self.resolve_with_git("HEAD");
        }
        let refs = self.refs();
        let mut found = refs.try_find("HEAD").context("could not read HEAD")?;
        for _ in 0..MAX_SYMBOLIC_REFS {
            let name = match found.map(|reference| reference.target) {
                None => return Ok(None),
                Some(gix::refs::Target::Object(id)) => return Ok(Some(id)),
                Some(gix::refs::Target::Symbolic(name)) => name,
            };
            let next = refs.try_find(name.as_ref());
            found = next.context("could not read the current branch")?;
        }
        bail!("HEAD leads through too many symbolic refs")
    }

    pub fn head_tree(&self) -> Result<Option<ObjectId>> {
        let tree = self.head_tree.get(|| {
            let Some(head) = self.head()? else {
                return Ok(None);
            };
            let mut buffer = Vec::new();
            let mut commit = self.objects()?.find_commit_iter(&head, &mut buffer)?;
            Ok(Some(commit.tree_id()?))
        });
        tree.copied()
    }

    /// The first commit on the first-parent line. A shallow clone does not know its own.
    pub fn root_commit(&self) -> Result<Option<String>> {
        if self.head()?.is_none() || platform::exists(&self.common_dir.join("shallow"))? {
            return Ok(None);
        }
        self.require_regular_objects()?;
        let lines = self
            .git()
            .args([
                "rev-list",
                "--first-parent",
                "--max-parents=0",
                "HEAD",
                "--",
            ])
            .read()
            .context("could not find the first commit")?;
        Ok(lines.lines().next().map(|id| id.to_str_lossy().into()))
    }
}

/// What cannot be listed is passed over, and left for whoever reads the objects to report.
fn require_no_special_file(folder: &Path, checked: Option<i64>) -> Result<()> {
    let is_unchanged = |inner: &Path| {
        let is_fan_out = platform::file_name(inner).len() == 2;
        let is_older = |time| platform::lstat(inner).is_ok_and(|stat| stat.ctime < time);
        is_fan_out && checked.is_some_and(is_older)
    };
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let Ok(mut kind) = entry.file_type() else {
            continue;
        };
        if kind.is_dir() && !is_unchanged(&entry.path()) {
            require_no_special_file(&entry.path(), None)?;
        } else if kind.is_symlink() {
            kind = std::fs::metadata(entry.path()).map_or(kind, |target| target.file_type());
        }
        if !kind.is_file() && !kind.is_dir() && !kind.is_symlink() {
            bail!(
                "{} is not a regular file. Remove it",
                entry.path().display()
            );
        }
    }
    Ok(())
}

/// Follows links, as git does for these files.
fn is_file(path: &Path) -> Result<bool> {
    match std::fs::metadata(path) {
        Ok(metadata) => Ok(metadata.is_file()),
        Err(error) if platform::is_absent(&error) => Ok(false),
        Err(error) => Err(error).with_context(|| platform::cannot_read(path)),
    }
}

/// A line is `<old> <new> <author> <time> <zone><tab><message>`.
fn parse_reflog_line(line: &[u8]) -> Option<LoggedStash> {
    let (header, message) = line.split_once_str("\t").unwrap_or((line, b""));
    match header.fields().collect::<Vec<_>>()[..] {
        [_, hex, .., time, _] => parse_stash(hex, time, message),
        _ => None,
    }
}

fn parse_stash(hex: &[u8], time: &[u8], message: &[u8]) -> Option<LoggedStash> {
    let id = ObjectId::from_hex(hex).ok()?;
    let time = time.to_str().ok()?.parse().ok()?;
    Some((id, time, message.into()))
}
