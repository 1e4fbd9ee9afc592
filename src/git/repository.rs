//! A project's repository, read as plain files. Nothing here writes, or runs what the project configures.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use bstr::{BStr, BString, ByteSlice};
use gix::ObjectId;
use gix::config::file::{Metadata, includes, init};
use gix::config::{File as Config, Source};
use gix::objs::FindExt;

use super::{Git, Remote};
use crate::config::locations;
use crate::platform;

pub struct Repository {
    pub work_dir: PathBuf,
    pub git_dir: PathBuf,
    /// Differs from `git_dir` in a linked worktree.
    pub common_dir: PathBuf,
    pub config: Config,
    pub hash: gix::hash::Kind,
    index: OnceLock<Result<gix::index::File, String>>,
    folded_paths: OnceLock<Vec<BString>>,
    objects: OnceLock<Option<Arc<gix::odb::Store>>>,
    head_tree: OnceLock<Option<ObjectId>>,
}

impl Repository {
    /// The git folder that `work_dir/.git` is or points to, if it is one.
    pub fn locate(work_dir: &Path) -> Option<PathBuf> {
        let dot_git = work_dir.join(".git");
        let metadata = std::fs::metadata(&dot_git).ok()?;
        let git_dir = if metadata.is_file() {
            gix::discover::path::from_gitdir_file(&dot_git).ok()?
        } else {
            dot_git
        };
        git_dir
            .join("HEAD")
            .is_file()
            .then(|| platform::resolve(&git_dir))
    }

    /// The folder that holds the objects and branches of the repository at `git_dir`.
    pub fn common_dir_of(git_dir: &Path) -> PathBuf {
        match platform::read_regular(&git_dir.join("commondir")) {
            Ok(Some(line)) => {
                platform::resolve(&git_dir.join(platform::bytes_path(line.trim_end())))
            }
            _ => git_dir.into(),
        }
    }

    pub fn open(work_dir: &Path) -> Option<Self> {
        let git_dir = Self::locate(work_dir)?;
        let common_dir = Self::common_dir_of(&git_dir);
        let own = [
            (Source::Local, common_dir.join("config")),
            (Source::Worktree, git_dir.join("config.worktree")),
        ];
        let mut config = load_config(own.into(), Some(&git_dir));
        // These two kinds of include can bring ignore rules, and only git itself judges them rightly.
        let mut conditions = config
            .sections_by_name("includeIf")
            .into_iter()
            .flatten()
            .filter_map(|section| section.header().subsection_name().map(BString::from));
        let needs_git = conditions.any(|condition| {
            condition.starts_with(b"hasconfig:") || condition.starts_with(b"onbranch:")
        });
        drop(conditions);
        if needs_git
            && let Ok(file) = Git::at(&git_dir)
                .args(["config", "--get", "core.excludesFile"])
                .read()
        {
            let _ = config.new_section("core", None).map(|mut section| {
                section
                    .push("excludesFile", Some(file.trim_end().as_bstr()))
                    .map(drop)
            });
        }
        let is_sha256 = config
            .string("extensions.objectFormat")
            .is_some_and(|name| name == "sha256");
        Some(Self {
            work_dir: work_dir.into(),
            git_dir,
            common_dir,
            hash: if is_sha256 {
                gix::hash::Kind::Sha256
            } else {
                gix::hash::Kind::Sha1
            },
            config,
            index: OnceLock::new(),
            folded_paths: OnceLock::new(),
            objects: OnceLock::new(),
            head_tree: OnceLock::new(),
        })
    }

    pub fn flag(&self, key: &str) -> bool {
        self.config.boolean(key).ok().flatten().unwrap_or(false)
    }

    /// Git in this repository, for plumbing that reads no working file and so runs no filter.
    pub fn git(&self) -> Git<'static> {
        Git::at(&self.git_dir)
    }

    pub fn remote(&self, name: &str) -> Option<Remote> {
        let url = self.config.string(format!("remote.{name}.url").as_str())?;
        Remote::parse(&url.to_string(), &self.work_dir).ok()
    }

    /// Whether the remote of that name is one that we added, and not the user's own.
    pub fn is_our_remote(&self, name: &str) -> bool {
        self.flag(&format!("remote.{name}.claudeBackup"))
    }

    /// Each stash's commit, time and message, oldest first.
    pub fn stashes(&self) -> Result<Vec<(ObjectId, i64, BString)>> {
        let number = |digits: &[u8]| digits.to_str().ok()?.parse().ok();
        if self.uses_reftable() {
            let log = self
                .git()
                .args([
                    "log",
                    "-g",
                    "--no-show-signature",
                    "--format=%H %ct %gs",
                    "refs/stash",
                    "--",
                ])
                .read();
            let parse = |line: &[u8]| {
                let [hex, time, message] = line
                    .splitn_str(3, " ")
                    .collect::<Vec<_>>()
                    .try_into()
                    .ok()?;
                Some((ObjectId::from_hex(hex).ok()?, number(time)?, message.into()))
            };
            let mut stashes: Vec<_> = log.unwrap_or_default().lines().filter_map(parse).collect();
            stashes.reverse();
            return Ok(stashes);
        }
        let parse = |line: &[u8]| {
            let (fields, message) = line.split_once_str("\t").unwrap_or((line, b""));
            let fields: Vec<_> = fields.fields().collect();
            Some((
                ObjectId::from_hex(fields.get(1)?).ok()?,
                number(fields[fields.len() - 2])?,
                message.into(),
            ))
        };
        let log =
            platform::read_regular(&self.common_dir.join("logs/refs/stash"))?.unwrap_or_default();
        Ok(log.lines().filter_map(parse).collect())
    }

    /// Changes whenever what is tracked or committed may have.
    pub fn stamp(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for name in ["index", "HEAD", "logs/HEAD", "reftable/tables.list"] {
            platform::lstat(&self.git_dir.join(name))
                .ok()
                .hash(&mut hasher);
        }
        hasher.finish()
    }

    pub fn index(&self) -> Result<&gix::index::File> {
        let index = self.index.get_or_init(|| {
            let path = self.git_dir.join("index");
            let hash = self.hash;
            let open = || gix::index::File::at_or_default(&path, hash, true, Default::default());
            // The decoder is told to skip the checksum, so a damaged file can make it panic.
            match std::panic::catch_unwind(open) {
                Ok(index) => index.map_err(|error| error.to_string()),
                Err(_) => Err("it is damaged".into()),
            }
        });
        let describe = |cause: &String| {
            anyhow::anyhow!(
                "could not read {}: {cause}",
                self.git_dir.join("index").display()
            )
        };
        index.as_ref().map_err(describe)
    }

    /// A name on disk as git spells it: macOS may hand back decomposed accents.
    pub fn spelling<'a>(&self, path: &'a [u8]) -> std::borrow::Cow<'a, BStr> {
        let path = std::borrow::Cow::Borrowed(path.as_bstr());
        if !path.is_ascii() && self.flag("core.precomposeUnicode") {
            gix::utils::str::precompose_bstr(path)
        } else {
            path
        }
    }

    /// Whether the index has the path. For a folder, that means as a submodule.
    pub fn tracks(&self, path: &[u8]) -> bool {
        let path = self.spelling(path);
        self.index()
            .is_ok_and(|index| index.entry_index_by_path(&path).is_ok())
            || self
                .folded()
                .binary_search(&path.to_ascii_lowercase().into())
                .is_ok()
    }

    /// What the index has at the path.
    pub fn staged(&self, path: &[u8]) -> Option<ObjectId> {
        Some(self.index().ok()?.entry_by_path(&self.spelling(path))?.id)
    }

    pub fn tracks_under(&self, folder: &[u8]) -> bool {
        let prefix = BString::from([self.spelling(folder).as_bytes(), b"/"].concat());
        let lower = BString::from(prefix.to_ascii_lowercase());
        let folded = self.folded();
        self.index().is_ok_and(|index| {
            index
                .prefixed_entries(prefix.as_bstr())
                .is_some_and(|all| !all.is_empty())
        }) || folded
            .get(folded.partition_point(|path| *path < lower))
            .is_some_and(|path| path.starts_with(&lower))
    }

    /// The index's paths in lower case, where the file system ignores case.
    fn folded(&self) -> &[BString] {
        self.folded_paths.get_or_init(|| {
            let Some(index) = self
                .flag("core.ignoreCase")
                .then(|| self.index().ok())
                .flatten()
            else {
                return Vec::new();
            };
            let mut paths: Vec<BString> = index
                .entries()
                .iter()
                .map(|entry| entry.path(index).to_ascii_lowercase().into())
                .collect();
            paths.sort_unstable();
            paths
        })
    }

    pub fn objects(&self) -> Option<gix::odb::store::Handle<Arc<gix::odb::Store>>> {
        let open = || {
            let options = gix::odb::store::init::Options {
                current_dir: Some(self.git_dir.clone()),
                ..Default::default()
            };
            let folder = self.common_dir.join("objects");
            gix::odb::Store::at_opts(folder, self.hash, &mut std::iter::empty(), options)
                .ok()
                .map(Arc::new)
        };
        Some(self.objects.get_or_init(open).as_ref()?.to_handle_arc())
    }

    pub fn uses_reftable(&self) -> bool {
        self.config
            .string("extensions.refStorage")
            .is_some_and(|storage| storage == "reftable")
    }

    pub fn refs(&self) -> gix::refs::file::Store {
        let (git_dir, common_dir) = (self.git_dir.clone(), self.common_dir.clone());
        if git_dir == common_dir {
            gix::refs::file::Store::at(git_dir, self.hash)
        } else {
            gix::refs::file::Store::for_linked_worktree(git_dir, common_dir, self.hash)
        }
    }

    pub fn head(&self) -> Option<ObjectId> {
        if self.uses_reftable() {
            let line = self
                .git()
                .args(["rev-parse", "--verify", "HEAD"])
                .read()
                .ok()?;
            return ObjectId::from_hex(line.trim_end()).ok();
        }
        let refs = self.refs();
        let mut target = refs.find("HEAD").ok()?.target;
        for _ in 0..5 {
            match target {
                gix::refs::Target::Object(id) => return Some(id),
                gix::refs::Target::Symbolic(name) => target = refs.find(name.as_ref()).ok()?.target,
            }
        }
        None
    }

    pub fn head_tree(&self) -> Option<ObjectId> {
        *self.head_tree.get_or_init(|| {
            self.objects()?
                .find_commit_iter(&self.head()?, &mut Vec::new())
                .ok()?
                .tree_id()
                .ok()
        })
    }

    /// What the last commit has at the path.
    pub fn committed(&self, path: &[u8]) -> Option<ObjectId> {
        let (objects, mut buffer) = (self.objects()?, Vec::new());
        self.spelling(path)
            .split_str("/")
            .try_fold(self.head_tree()?, |tree, name| {
                let mut entries = objects.find_tree_iter(&tree, &mut buffer).ok()?.flatten();
                entries
                    .find(|entry| entry.filename == name)
                    .map(|entry| entry.oid.to_owned())
            })
    }

    /// The id that one of this repository's blobs has in a store, where this one hashes differently.
    pub fn as_sha1(&self, blob: ObjectId) -> Option<ObjectId> {
        let (sha1, mut buffer) = (gix::hash::Kind::Sha1, Vec::new());
        let objects = self.objects().filter(|_| self.hash != sha1)?;
        gix::objs::compute_hash(
            sha1,
            gix::objs::Kind::Blob,
            objects.find_blob(&blob, &mut buffer).ok()?.data,
        )
        .ok()
    }

    /// The first commit on the first-parent line. A shallow clone does not know its own.
    pub fn root_commit(&self) -> Result<Option<String>> {
        if self.head().is_none() || self.common_dir.join("shallow").exists() {
            return Ok(None);
        }
        let lines = self
            .git()
            .args([
                "rev-list",
                "--first-parent",
                "--max-parents=0",
                "HEAD",
                "--",
            ])
            .read();
        Ok(lines
            .context("could not find the first commit")?
            .lines()
            .next()
            .map(|id| id.to_str_lossy().into()))
    }
}

/// The system's and the user's git settings.
pub fn user_config() -> Config {
    load_config(Vec::new(), None)
}

/// The user's own ignore or attributes file: what `key` names, else `git/<name>` in the XDG folder.
pub fn user_rule_file(config: &Config, key: &str, name: &str) -> Option<PathBuf> {
    match config.string(key) {
        Some(path) => Some(locations::expand_home(&platform::bytes_path(&path))),
        None => gix::path::env::xdg_config(name, &mut gix::path::env::var),
    }
}

fn load_config(own: Vec<(Source, PathBuf)>, git_dir: Option<&Path>) -> Config {
    let home = locations::home();
    let includes = includes::Options::follow(
        gix::config::path::interpolate::Context {
            home_dir: home.as_deref(),
            ..Default::default()
        },
        includes::conditional::Context {
            git_dir,
            branch_name: None,
        },
    );
    let includes = if git_dir.is_some() {
        includes
    } else {
        includes::Options::follow_without_conditional(home.as_deref())
    };
    let options = init::Options {
        includes,
        ..Default::default()
    };
    let general = [Source::System, Source::Git, Source::User]
        .into_iter()
        .filter_map(|source| Some((source, source.storage_location(&mut gix::path::env::var)?)));
    let mut config = Config::default();
    // File by file, so that a broken one does not take the others' ignore rules with it.
    for (source, path) in general.chain(own).filter(|(_, path)| path.is_file()) {
        if let Ok(Some(file)) =
            Config::from_paths_metadata([Metadata::from(source).at(path)], options)
        {
            let _ = config.append(file);
        }
    }
    if let Ok(overrides) = Config::from_environment_overrides() {
        let _ = config.append(overrides);
    }
    config
}
