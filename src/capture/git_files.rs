//! Reads a git folder's refs, stashes and small files, noting each path that it depended on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::git::Repository;
use crate::platform::{self, Stat};
use crate::store::repo_state::{PROGRESS_FILES, RefValue, Stash};
use crate::store::{Id, Kind, Objects, join};
use crate::text::MB;

const MAX_FILE: u64 = 32 * MB;
const PRIVATE_COMMON: &[&str] = &[
    "config",
    "info/exclude",
    "info/attributes",
    "hooks",
    "git-crypt/keys",
];

/// By path in the git folder.
pub type Files = BTreeMap<BString, (Kind, Vec<u8>)>;

pub struct GitFolder<'a> {
    repository: &'a Repository,
    /// Each with its stat from before it was read.
    pub watched: Vec<(PathBuf, Option<Stat>)>,
}

impl<'a> GitFolder<'a> {
    pub fn new(repository: &'a Repository) -> Self {
        let mut folder = Self {
            repository,
            watched: Vec::new(),
        };
        for name in ["HEAD", "index", "reftable/tables.list"] {
            folder.watch(&repository.git_dir.join(name));
        }
        folder
    }

    pub fn watch(&mut self, path: &Path) -> Option<Stat> {
        let stat = platform::lstat(path).ok();
        self.watched.push((path.into(), stat));
        stat
    }

    /// Git replaces a ref by renaming, which shows in its folder's stat.
    fn watch_folders(&mut self, path: &Path) {
        self.watch(path);
        let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .for_each(|entry| self.watch_folders(&entry.path()));
    }

    pub fn refs(&mut self) -> Result<BTreeMap<BString, RefValue>> {
        let repository = self.repository;
        for name in ["packed-refs", "reftable/tables.list", "objects/pack"] {
            self.watch(&repository.common_dir.join(name));
        }
        BTreeSet::from([&repository.common_dir, &repository.git_dir])
            .iter()
            .for_each(|dir| self.watch_folders(&dir.join("refs")));
        let mut refs = BTreeMap::new();
        if repository.uses_reftable() {
            let format = "--format=%(refname) %(objectname) %(symref)";
            for line in repository
                .git()
                .args(["for-each-ref", "--include-root-refs", format])
                .read()?
                .lines()
            {
                match line.fields().collect::<Vec<_>>()[..] {
                    [b"AUTO_MERGE", ..] => None,
                    [name, _, target] => {
                        refs.insert(name.into(), RefValue::Symbolic(target.into()))
                    }
                    [name, hex] => refs.insert(name.into(), RefValue::Object(Id::from_hex(hex)?)),
                    _ => None,
                };
            }
            if let Ok(target) = repository.git().args(["symbolic-ref", "HEAD"]).read() {
                refs.insert("HEAD".into(), RefValue::Symbolic(target.trim().into()));
            }
        } else {
            let store = repository.refs();
            for reference in store.iter()?.all()?.flatten().chain(store.find("HEAD")) {
                let value = match reference.target {
                    gix::refs::Target::Object(id) => RefValue::Object(id),
                    gix::refs::Target::Symbolic(name) => RefValue::Symbolic(name.into_inner()),
                };
                refs.insert(reference.name.into_inner(), value);
            }
        }
        Ok(refs)
    }

    /// `newest` is `refs/stash`, which stands alone once its log has been expired.
    pub fn stashes(&mut self, newest: Option<Id>) -> Result<Vec<Stash>> {
        let log = self.repository.common_dir.join("logs/refs/stash");
        self.watch(&log);
        let Some(newest) = newest else {
            return Ok(Vec::new());
        };
        let mut stashes = self
            .repository
            .stashes()?
            .into_iter()
            .map(|(id, time, message)| Stash { id, time, message })
            .collect::<Vec<_>>();
        if stashes.last().is_none_or(|stash| stash.id != newest) {
            stashes.push(Stash {
                id: newest,
                time: 0,
                message: "stash".into(),
            });
        }
        Ok(stashes)
    }

    pub fn files(&mut self) -> Result<Files> {
        let (repository, mut files) = (self.repository, Files::new());
        for name in PROGRESS_FILES {
            self.add(&repository.git_dir, name.as_bytes(), &mut files)?;
        }
        self.add(&repository.common_dir, b"shallow", &mut files)?;
        Ok(files)
    }

    /// Our own entry is left out of the config, so that adding it changes no snapshot.
    pub fn private_files(&mut self, remote_name: &str) -> Result<Files> {
        let (repository, mut files) = (self.repository, Files::new());
        for name in PRIVATE_COMMON {
            self.add(&repository.common_dir, name.as_bytes(), &mut files)?;
        }
        self.add(&repository.git_dir, b"config.worktree", &mut files)?;
        if let Some((_, config)) = files
            .get_mut(b"config".as_bstr())
            .filter(|_| repository.is_our_remote(remote_name))
        {
            let (header, mut is_ours) = (format!("[remote \"{remote_name}\"]"), false);
            let is_kept = |line: &&[u8]| {
                is_ours = if line.trim().starts_with(b"[") {
                    line.trim() == header.as_bytes()
                } else {
                    is_ours
                };
                !is_ours
            };
            *config = config
                .lines_with_terminator()
                .filter(is_kept)
                .flatten()
                .copied()
                .collect();
        }
        if repository.git_dir != repository.common_dir {
            files.insert(
                "linked".into(),
                (Kind::File, platform::path_bytes(&repository.git_dir).into()),
            );
            return Ok(files);
        }
        let worktrees = repository.common_dir.join("worktrees");
        self.watch(&worktrees);
        for worktree in platform::lax_children(&worktrees) {
            for name in ["HEAD", "gitdir", "commondir"] {
                let path = [
                    b"worktrees/",
                    platform::file_name(&worktree),
                    b"/",
                    name.as_bytes(),
                ]
                .concat();
                self.add(&repository.common_dir, &path, &mut files)?;
            }
        }
        Ok(files)
    }

    fn add(&mut self, folder: &Path, name: &[u8], files: &mut Files) -> Result<()> {
        let path = folder.join(platform::bytes_path(name));
        match self.watch(&path) {
            Some(stat) if stat.is_dir() => {
                let children = platform::lax_children(&path);
                let names = children
                    .iter()
                    .map(|child| platform::file_name(child))
                    .filter(|name| !name.ends_with(b".sample"));
                names
                    .into_iter()
                    .try_for_each(|child| self.add(folder, &join(name, child), files))?;
            }
            Some(stat) if stat.is_symlink() && name.starts_with(b"hooks/") => {
                files.insert(
                    name.into(),
                    (
                        Kind::Link,
                        platform::path_bytes(&std::fs::read_link(path)?).into(),
                    ),
                );
            }
            Some(stat) if stat.size <= MAX_FILE => {
                let kind = if stat.is_symlink() {
                    Kind::File
                } else {
                    Kind::of(&stat)
                };
                files.extend(
                    platform::read_regular(&path)?.map(|content| (name.into(), (kind, content))),
                );
            }
            _ => {}
        }
        Ok(())
    }
}

/// The objects that an operation in progress, or another worktree's HEAD, refers to.
pub fn mentioned(files: &Files, objects: &Objects) -> BTreeSet<Id> {
    let holds_ids = |path: &BString| {
        let name = path.rsplit_str("/").next().unwrap_or_default();
        let endings = [
            "HEAD", "head", "onto", "todo", "done", "sha", "amend", "list", "commit", "START",
            "safety",
        ];
        endings
            .iter()
            .chain(&["autostash", "AUTOSTASH"])
            .any(|end| name.ends_with(end.as_bytes()))
    };
    let lines = files
        .iter()
        .filter(|(path, _)| holds_ids(path))
        .flat_map(|(_, (_, content))| content.lines());
    let words = lines
        .filter(|line| !line.starts_with(b"#"))
        .flat_map(|line| line.fields().take(3));
    words
        .filter(|word| word.len() >= 7)
        .filter_map(|word| objects.complete(word.to_str().ok()?))
        .collect()
}
