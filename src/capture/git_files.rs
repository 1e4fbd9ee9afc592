//! Reads a git folder's refs, stashes and small files, noting each path that it depended on.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use crate::git::{self, Repository};
use crate::platform::{self, Stat};
use crate::store::repo_state::{PROGRESS_FILES, RefValue, Stash};
use crate::store::{Id, Kind, Objects, join};
use crate::text::MB;

/// A larger file, such as a compiled hook, is left out.
const MAX_FILE: u64 = 32 * MB;
/// The files that linked worktrees share, and that never leave the machine in the clear.
const PRIVATE_COMMON: &[&str] = &[
    "config",
    "info/exclude",
    "info/attributes",
    "hooks",
    "git-crypt/keys",
];
/// How the names of the files that hold object ids end.
const ID_FILE_ENDINGS: &[&str] = &[
    "HEAD",
    "head",
    "onto",
    "todo",
    "done",
    "sha",
    "amend",
    "list",
    "commit",
    "START",
    "safety",
    "autostash",
    "AUTOSTASH",
];

/// By path in the git folder.
pub type GitFolderFiles = BTreeMap<BString, (Kind, Vec<u8>)>;

pub struct GitFolderReader<'a> {
    repository: &'a Repository,
    /// Each with its stat from before it was read. `None` if nothing was there.
    pub watched: Vec<(PathBuf, Option<Stat>)>,
}

impl<'a> GitFolderReader<'a> {
    pub fn new(repository: &'a Repository) -> Self {
        Self {
            repository,
            watched: Vec::new(),
        }
    }

    pub fn watch(&mut self, path: &Path) -> Result<Option<Stat>> {
        let stat = platform::stat_if_present(path)?;
        self.watched.push((path.into(), stat));
        Ok(stat)
    }

    pub fn watch_head_and_index(&mut self) -> Result<()> {
        for name in ["HEAD", "index", "reftable/tables.list"] {
            self.watch(&self.repository.git_dir.join(name))?;
        }
        Ok(())
    }

    /// Git replaces a ref by renaming, which shows in the stat of its folder.
    fn watch_folders(&mut self, path: &Path) -> Result<()> {
        self.watch(path)?;
        for folder in subfolders(path).with_context(|| platform::cannot_read(path))? {
            self.watch_folders(&folder)?;
        }
        Ok(())
    }

    pub fn refs(&mut self) -> Result<BTreeMap<BString, RefValue>> {
        let repository = self.repository;
        for name in ["packed-refs", "reftable/tables.list", "objects/pack"] {
            self.watch(&repository.common_dir.join(name))?;
        }
        for git_dir in BTreeSet::from([&repository.common_dir, &repository.git_dir]) {
            self.watch_folders(&git_dir.join("refs"))?;
        }
        if repository.uses_reftable() {
            reftable_refs(repository)
        } else {
            file_refs(repository)
        }
    }

    /// `newest` is `refs/stash`, which is the only stash once its log has been expired.
    pub fn stashes(&mut self, newest: Option<Id>) -> Result<Vec<Stash>> {
        self.watch(&self.repository.common_dir.join("logs/refs/stash"))?;
        let Some(newest) = newest else {
            return Ok(Vec::new());
        };
        let logged = self.repository.stashes();
        let mut stashes = Vec::new();
        for (id, time, message) in logged.context("could not read the list of stashes")? {
            stashes.push(Stash { id, time, message });
        }
        if stashes.last().is_none_or(|stash| stash.id != newest) {
            stashes.push(Stash {
                id: newest,
                time: 0,
                message: "stash".into(),
            });
        }
        Ok(stashes)
    }

    /// The files of a merge, rebase or the like in progress, and `shallow`.
    pub fn files(&mut self) -> Result<GitFolderFiles> {
        let repository = self.repository;
        let mut files = GitFolderFiles::new();
        for name in PROGRESS_FILES {
            self.add(&repository.git_dir, name.as_bytes(), &mut files)?;
        }
        self.add(&repository.common_dir, b"shallow", &mut files)?;
        Ok(files)
    }

    pub fn private_files(&mut self) -> Result<GitFolderFiles> {
        let repository = self.repository;
        let mut files = GitFolderFiles::new();
        for name in PRIVATE_COMMON {
            self.add(&repository.common_dir, name.as_bytes(), &mut files)?;
        }
        self.add(&repository.git_dir, b"config.worktree", &mut files)?;
        if repository.git_dir == repository.common_dir {
            self.add_linked_worktrees(&mut files)?;
        } else {
            let git_dir = platform::path_bytes(&repository.git_dir);
            files.insert("linked".into(), (Kind::File, git_dir.into()));
        }
        Ok(files)
    }

    fn add_linked_worktrees(&mut self, files: &mut GitFolderFiles) -> Result<()> {
        let common_dir = &self.repository.common_dir;
        let worktrees = common_dir.join("worktrees");
        self.watch(&worktrees)?;
        for worktree in platform::children(&worktrees)? {
            let folder = join(b"worktrees", platform::file_name(&worktree));
            for name in ["HEAD", "gitdir", "commondir"] {
                self.add(common_dir, &join(&folder, name.as_bytes()), files)?;
            }
        }
        Ok(())
    }

    /// Adds the file `name` of `git_dir`, or all files under it if it is a folder.
    fn add(&mut self, git_dir: &Path, name: &[u8], files: &mut GitFolderFiles) -> Result<()> {
        let path = git_dir.join(platform::bytes_path(name));
        let unreadable = || platform::cannot_read(&path);
        let Some(stat) = self.watch(&path)? else {
            return Ok(());
        };
        if stat.is_dir() {
            for child in platform::children(&path)? {
                let child = platform::file_name(&child);
                if !child.ends_with(b".sample") {
                    self.add(git_dir, &join(name, child), files)?;
                }
            }
        } else if stat.is_symlink() && name.starts_with(b"hooks/") {
            let target = platform::link_bytes(&path).with_context(unreadable)?;
            files.insert(name.into(), (Kind::Link, target.into()));
        } else if stat.size <= MAX_FILE
            // A socket or the like holds nothing to save.
            && let Some(content) = platform::read_regular(&path).with_context(unreadable)?
        {
            let kind = if stat.is_symlink() {
                Kind::File
            } else {
                Kind::of(&stat)
            };
            files.insert(name.into(), (kind, content));
        }
        Ok(())
    }
}

/// Git removes a folder of refs when its last ref goes, so one that has just vanished is empty.
fn subfolders(path: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = match std::fs::read_dir(path) {
        Err(error) if platform::is_absent(&error) => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut folders = Vec::new();
    for entry in entries {
        let entry = entry?;
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => folders.push(entry.path()),
            Err(error) if !platform::is_absent(&error) => return Err(error),
            _ => {}
        }
    }
    Ok(folders)
}

fn reftable_refs(repository: &Repository) -> Result<BTreeMap<BString, RefValue>> {
    let format = "--format=%(refname) %(objectname) %(symref)";
    let arguments = ["for-each-ref", "--include-root-refs", format];
    let mut refs = BTreeMap::new();
    for line in repository.git().args(arguments).read()?.lines() {
        let (name, value) = match line.fields().collect::<Vec<_>>()[..] {
            [b"AUTO_MERGE", ..] => continue,
            [name, _, target] => (name, RefValue::Symbolic(target.into())),
            [name, hex] => (name, RefValue::Object(Id::from_hex(hex)?)),
            _ => continue,
        };
        refs.insert(name.into(), value);
    }
    // The list lacks a HEAD whose branch has no commit yet. This fails if HEAD is detached.
    if let Ok(target) = repository.git().args(["symbolic-ref", "HEAD"]).read() {
        refs.insert("HEAD".into(), RefValue::Symbolic(target.trim().into()));
    }
    Ok(refs)
}

/// A ref that is garbled, or was deleted just now, is skipped as git skips it. One that cannot be
/// read is an error.
fn file_refs(repository: &Repository) -> Result<BTreeMap<BString, RefValue>> {
    let store = repository.refs();
    let mut refs = BTreeMap::new();
    for reference in store.iter()?.all()?.chain([store.find("HEAD")]) {
        let reference = match reference {
            Ok(reference) => reference,
            Err(error) => match error.downcast_any_ref::<io::Error>() {
                Some(cause) if !platform::is_absent(cause) => {
                    let refs = repository.common_dir.join("refs");
                    return Err(error).context(platform::cannot_read(&refs));
                }
                _ => continue,
            },
        };
        let value = match reference.target {
            gix::refs::Target::Object(id) => RefValue::Object(id),
            gix::refs::Target::Symbolic(name) => RefValue::Symbolic(name.into_inner()),
        };
        refs.insert(reference.name.into_inner(), value);
    }
    Ok(refs)
}

/// Leaves our own remote out, so that adding or fetching it changes no snapshot. The saved config itself has
/// to say whether it is ours, since a worker may have added it after the repository was opened.
pub fn leave_out_our_remote(
    name: &str,
    private_files: &mut GitFolderFiles,
    refs: &mut BTreeMap<BString, RefValue>,
) {
    if let Some((_, config)) = private_files.get_mut(b"config".as_bstr())
        && git::marks_as_ours(config, name)
    {
        *config = without_remote(config, name);
        let ours = format!("refs/remotes/{name}/");
        refs.retain(|name, _| !name.starts_with(ours.as_bytes()));
    }
}

fn without_remote(config: &[u8], remote_name: &str) -> Vec<u8> {
    let header = format!("[remote \"{remote_name}\"]");
    let mut is_in_section = false;
    let mut kept = Vec::new();
    for line in config.lines_with_terminator() {
        if line.trim().starts_with(b"[") {
            is_in_section = line.trim() == header.as_bytes();
        }
        if !is_in_section {
            kept.extend(line);
        }
    }
    kept
}

/// The objects that an operation in progress, or another worktree's HEAD, refers to.
pub fn mentioned(files: &GitFolderFiles, objects: &Objects) -> BTreeSet<Id> {
    const SHORTEST_ID: usize = 7;
    let mut ids = BTreeSet::new();
    for (path, (_, content)) in files {
        let ends_with = |ending: &&str| path.ends_with(ending.as_bytes());
        if !ID_FILE_ENDINGS.iter().any(ends_with) {
            continue;
        }
        for line in content.lines().filter(|line| !line.starts_with(b"#")) {
            // In a rebase's list, the id follows a verb and perhaps an option.
            let words = line.fields().take(3);
            let long_enough = words.filter(|word| word.len() >= SHORTEST_ID);
            ids.extend(long_enough.filter_map(|word| objects.complete(word.to_str().ok()?)));
        }
    }
    ids
}
