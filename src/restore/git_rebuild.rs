//! Rebuilds a repository that is missing.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bstr::{BString, ByteSlice};

use super::plan::{Skipped, is_safe_path};
use super::{Report, git_index, git_trust};
use crate::git::{Git, Repository};
use crate::store::repo_state::{PROGRESS_FILES, RefValue, RepoState, Stash};
use crate::store::{self, Closure, HistoryCopy, Kind, Objects, is_within, join};
use crate::{platform, text};

/// Where saved states and their objects are.
pub struct GitSource<'a> {
    pub objects: &'a Objects,
    pub histories: PathBuf,
    /// It comes from our own store, and not from a remote.
    pub is_trusted: bool,
    /// It goes back where it was, so its ties to other worktrees still hold.
    pub is_in_place: bool,
}

/// Git with an identity for the reflog, whether or not the user has one.
pub fn git_at(git_dir: &Path) -> Git<'static> {
    Git::at(git_dir)
        .env("GIT_COMMITTER_NAME", "claude-backup")
        .env("GIT_COMMITTER_EMAIL", "claude-backup@localhost")
}

pub fn push_stash(git_dir: &Path, stash: &Stash) -> Result<()> {
    let git = git_at(git_dir).env(
        "GIT_COMMITTER_DATE",
        format!("@{} +0000", stash.time.max(1)),
    );
    let message = if stash.message.is_empty() {
        std::ffi::OsStr::new("stash").into()
    } else {
        stash.message.to_os_str_lossy()
    };
    git.args(["update-ref", "--create-reflog", "-m"])
        .arg(message)
        .args(["refs/stash", &stash.id.to_string()])
        .read()
        .map(drop)
}

impl GitSource<'_> {
    pub fn restore_into(
        &self,
        root: &Path,
        state: &RepoState,
        lost: Option<&RepoState>,
        report: &mut Report,
    ) {
        match self.restore(root, state, lost, false) {
            Ok(done) => report.git.extend(done),
            Err(error) => report.skipped.push(Skipped {
                path: join(&state.path(), b".git"),
                reason: format!("{error:#}"),
            }),
        }
    }

    /// Rebuilds the repository if it is missing. Otherwise adds what it lacks of `lost`, or of all of `state`.
    pub fn restore(
        &self,
        root: &Path,
        state: &RepoState,
        lost: Option<&RepoState>,
        dry_run: bool,
    ) -> Result<Vec<String>> {
        let path = state.path();
        let work_dir = real_folder(root, &path, !self.is_trusted)?;
        let prefix = if path.is_empty() {
            String::new()
        } else {
            format!("{}: ", text::printable(&path))
        };
        let done = match Repository::open(&work_dir) {
            Some(repository) if self.is_trusted => self.mend(&repository, state, lost, dry_run)?,
            Some(_) => bail!("a repository is there already"),
            None if dry_run => vec!["rebuild .git".into()],
            None => self.rebuild(root, &work_dir, state)?,
        };
        Ok(done
            .into_iter()
            .map(|line| format!("{prefix}{line}"))
            .collect())
    }

    fn rebuild(&self, root: &Path, work_dir: &Path, state: &RepoState) -> Result<Vec<String>> {
        std::fs::create_dir_all(work_dir)?;
        if let Some(done) = self.relink_worktree(work_dir, state)? {
            return Ok(done);
        }
        let scratch = platform::temp_dir(work_dir)?;
        let built = scratch.path().join("git");
        let formats = [format!("--object-format={}", state.hash())]
            .into_iter()
            .chain(state.about.reftable.then(|| "--ref-format=reftable".into()));
        let init = Git::at(&built)
            .env("GIT_DEFAULT_REF_FORMAT", "files")
            .args(["init", "-q", "--bare", "--template="]);
        init.args(formats).read()?;
        let mut notes = self.copy_history(&built, state, state)?;
        self.write_progress(&built, state, true)?;
        let objects = Objects::open(&built, state.hash())?.frozen();
        let restored = write_refs(&built, state, &objects)?;
        let stashes: Vec<_> = state
            .stashes
            .iter()
            .filter(|stash| objects.has(stash.id))
            .collect();
        stashes
            .iter()
            .try_for_each(|stash| push_stash(&built, stash))?;
        let base = state
            .about
            .index_base
            .filter(|tree| objects.has(*tree) || tree.is_empty_tree());
        git_index::write(
            &built,
            state.hash(),
            &git_index::expand(&objects, base, &state.index)?,
            None,
        )?;
        drop(objects);
        let submodule = self.submodule_folder(root, state);
        notes.extend(self.configure(&built, state, submodule.is_some())?);

        let dot_git = work_dir.join(".git");
        let destination = submodule.as_ref().map_or(dot_git.clone(), |folder| {
            root.join(platform::bytes_path(folder))
        });
        if dot_git.symlink_metadata().is_ok() && std::fs::remove_dir(&dot_git).is_err() {
            std::fs::rename(&dot_git, built.join("replaced"))?;
            notes.extend(
                built
                    .join("replaced")
                    .is_dir()
                    .then(|| "what was left of the old .git is in .git/replaced".into()),
            );
        }
        std::fs::create_dir_all(destination.with_file_name(""))?;
        std::fs::rename(&built, &destination)?;
        if let Some(folder) = submodule {
            let up = "../".repeat(state.path().split_str("/").count());
            std::fs::write(
                dot_git,
                [b"gitdir: ", up.as_bytes(), &folder, b"\n"].concat(),
            )?;
        }
        let stashed = if stashes.len() == 1 {
            "1 stash".into()
        } else {
            format!("{} stashes", stashes.len())
        };
        Ok([
            vec![format!(
                "rebuilt .git, with {}, {stashed} and the index",
                text::count(restored, "ref")
            )],
            notes,
        ]
        .concat())
    }

    /// Where a submodule's git folder goes: a free place under the `modules` of a repository that exists.
    fn submodule_folder(&self, root: &Path, state: &RepoState) -> Option<BString> {
        let folder = text::unquote(state.about.git_dir.as_ref()?.as_bytes()).ok()?;
        let (above, name) = folder.split_once_str(".git/modules/")?;
        let outer = real_folder(
            root,
            if above.is_empty() {
                above
            } else {
                above.strip_suffix(b"/")?
            },
            true,
        )
        .ok()?
        .join(".git");
        let is_free =
            real_folder(&outer, &join(b"modules", name), true).is_ok_and(|place| !place.exists());
        (platform::lstat(&outer).ok()?.is_dir() && is_free && !state.path().is_empty())
            .then_some(folder.clone())
    }

    /// Ties a linked worktree to its repository again, if that still exists.
    fn relink_worktree(&self, work_dir: &Path, state: &RepoState) -> Result<Option<Vec<String>>> {
        let Some(linked) = self
            .objects
            .lookup(state.private, b"linked")?
            .filter(|_| self.is_trusted && self.is_in_place)
        else {
            return Ok(None);
        };
        let (git_dir, dot_git) = (
            platform::bytes_path(&self.objects.blob(linked.id)?),
            work_dir.join(".git"),
        );
        let owner = std::fs::read(git_dir.join("gitdir"))
            .map(|line| platform::resolve(&git_dir.join(platform::bytes_path(line.trim_end()))));
        let has_main = git_dir
            .ancestors()
            .nth(2)
            .is_some_and(|common| common.join("objects").is_dir());
        if !has_main
            || dot_git.is_dir()
            || state.about.reftable && owner.is_err()
            || owner.as_ref().is_ok_and(|owner| *owner != dot_git)
        {
            return Ok(None);
        }
        if owner.is_err() {
            let head = match state
                .refs
                .get(b"HEAD".as_bstr())
                .context("the saved state has no HEAD")?
            {
                RefValue::Symbolic(name) => [b"ref: ", name.as_slice()].concat(),
                RefValue::Object(id) => id.to_string().into_bytes(),
            };
            std::fs::create_dir_all(&git_dir)?;
            for (name, line) in [
                ("HEAD", head),
                ("commondir", b"../..".into()),
                ("gitdir", platform::path_bytes(&dot_git).into()),
            ] {
                std::fs::write(git_dir.join(name), [&line[..], b"\n"].concat())?;
            }
        }
        std::fs::write(
            &dot_git,
            [
                b"gitdir: ",
                platform::path_bytes(&git_dir).as_slice(),
                b"\n",
            ]
            .concat(),
        )?;
        let mut done = vec!["linked the worktree to its repository again".into()];
        if !git_dir.join("index").exists() {
            let mut own = RepoState {
                stashes: Vec::new(),
                private: store::HASH.empty_tree(),
                ..state.clone()
            };
            own.refs.retain(|name, _| {
                state.refs.get(b"HEAD".as_bstr()) == Some(&RefValue::Symbolic(name.clone()))
            });
            let open = || Repository::open(work_dir).context("the worktree cannot be opened");
            done.extend(self.mend(
                &open()?,
                state,
                Some(&RepoState {
                    index: Vec::new(),
                    ..own
                }),
                false,
            )?);
            let (repository, objects) =
                (open()?, Objects::open(&open()?.common_dir, state.hash())?);
            git_index::write(
                &git_dir,
                state.hash(),
                &git_index::expand(&objects, repository.head_tree(), &state.index)?,
                None,
            )?;
        }
        Ok(Some(done))
    }

    /// Copies what `wanted` needs and the repository lacks. `state` says where history is cut off.
    pub(super) fn copy_history(
        &self,
        common_dir: &Path,
        state: &RepoState,
        wanted: &RepoState,
    ) -> Result<Vec<String>> {
        let history = HistoryCopy::within(&self.histories, &state.about.history, state.hash());
        std::fs::create_dir_all(common_dir.join("objects/pack"))?;
        let (saved, held) = (
            history
                .objects()
                .context("its history is not in the backup")?,
            Objects::open(common_dir, state.hash())?.frozen(),
        );
        let is_held = |id| held.has(id);
        let mut closure = Closure::new(&saved);
        closure.is_known = &is_held;
        closure.add(wanted.roots(), &state.shallow(self.objects)?)?;
        if wanted
            .head()
            .is_some_and(|head| closure.missing.contains(&head))
        {
            bail!(
                "its history is not in the backup: it was withheld or pruned, or its upload never finished"
            );
        }
        let pack = store::copy_objects(&history.dir, common_dir, &closure.found)?;
        let mut notes = Vec::from_iter(
            state
                .about
                .unpushed_only
                .then(|| "older history was not saved: `git fetch --unshallow` gets it".into()),
        );
        match pack.filter(|_| state.about.promisor.is_some()) {
            Some(pack) => std::fs::write(pack.with_extension("promisor"), "")?,
            None if closure.missing.iter().any(|id| !id.is_empty_blob()) => notes.push(format!(
                "{} not in the backup",
                text::count(closure.missing.len(), "git object")
            )),
            None => {}
        }
        Ok(notes)
    }

    /// The files of a merge, rebase or bisect in progress and, for a new repository, `shallow`.
    pub(super) fn write_progress(
        &self,
        git_dir: &Path,
        state: &RepoState,
        with_shallow: bool,
    ) -> Result<()> {
        for file in self.objects.files(state.files)? {
            let is_known = PROGRESS_FILES
                .iter()
                .any(|known| is_within(&file.name, known.as_bytes()))
                || (with_shallow && file.name == "shallow");
            let content = self.objects.blob(file.id)?;
            let content = if self.is_trusted {
                Some(content)
            } else {
                git_trust::disarm(&file.name, content)
            };
            if let Some(content) = content.filter(|_| is_known) {
                write_file(git_dir, &file.name, Kind::File, &content)?;
            }
        }
        Ok(())
    }

    fn configure(
        &self,
        git_dir: &Path,
        state: &RepoState,
        is_submodule: bool,
    ) -> Result<Vec<String>> {
        let (mut notes, mut has_config, mut has_hooks) = (Vec::new(), false, false);
        for file in self.objects.files(state.private)? {
            let (place, kind) = match self.is_trusted {
                true => (
                    Some(file.name.clone()).filter(|name| {
                        name != "linked" && (self.is_in_place || !name.starts_with(b"worktrees/"))
                    }),
                    file.kind,
                ),
                false => (git_trust::place_private(&file.name), Kind::File),
            };
            (has_config, has_hooks) = (
                has_config || file.name == "config",
                has_hooks || file.name.starts_with(b"hooks/"),
            );
            place.map_or(Ok(()), |place| {
                write_file(git_dir, &place, kind, &self.objects.blob(file.id)?)
            })?;
        }
        if !self.is_trusted && has_config && git_trust::adopt_inert_settings(git_dir)? {
            notes.push(
                "settings that could run programs, such as filters, are off: review .git/config.rescued"
                    .into(),
            );
        }
        notes.extend(
            (!self.is_trusted && has_hooks)
                .then(|| "hooks are off: review .git/hooks.rescued".into()),
        );
        notes.extend(
            (!has_config).then(|| "its config, with the remotes, is not in the backup".into()),
        );
        let config = gix::config::File::from_path_no_includes(
            git_dir.join("config"),
            gix::config::Source::Local,
        )?;
        if config.boolean("core.bare").ok().flatten() != Some(false) {
            git_trust::set_config(git_dir, "--replace-all", "core.bare", "false")?;
        }
        if config.string("core.worktree").is_some() && !is_submodule {
            Git::anywhere()
                .args(["config", "--file"])
                .arg(git_dir.join("config"))
                .args(["--unset-all", "core.worktree"])
                .read()?;
        }
        if let Some(promisor) = state.about.promisor.as_ref().filter(|_| !self.is_trusted) {
            git_trust::set_promisor(git_dir, promisor)?;
        }
        if !has_config && git_dir.join("info/sparse-checkout").exists() {
            git_trust::set_config(git_dir, "--replace-all", "core.sparseCheckout", "true")?;
        }
        // The other worktrees' indexes died with the folder, and without one git takes all files for deleted.
        for worktree in platform::lax_children(&git_dir.join("worktrees")) {
            let _ = Git::at(&worktree)
                .args(["read-tree", "--no-sparse-checkout", "HEAD"])
                .read();
        }
        Ok(notes)
    }
}

fn write_refs(git_dir: &Path, state: &RepoState, objects: &Objects) -> Result<usize> {
    let is_legal = |name: &BString| {
        let is_root_ref = name.ends_with(b"HEAD")
            && name
                .iter()
                .all(|byte| byte.is_ascii_uppercase() || *byte == b'_');
        (is_root_ref || name.starts_with(b"refs/"))
            && gix::validate::reference::name(name.as_bstr()).is_ok()
    };
    let (mut head, mut others) = (Vec::new(), Vec::new());
    for (name, value) in state.refs.iter().filter(|(name, _)| is_legal(name)) {
        match value {
            RefValue::Object(id) if objects.has(*id) => {
                let command = [b"update ", name.as_slice(), format!(" {id}\n").as_bytes()].concat();
                if name.starts_with(b"refs/") {
                    &mut others
                } else {
                    &mut head
                }
                .push(command);
            }
            RefValue::Symbolic(target) if is_legal(target) => {
                git_at(git_dir)
                    .args(["symbolic-ref", "--"])
                    .arg(name.to_os_str_lossy())
                    .arg(target.to_os_str_lossy())
                    .read()?;
            }
            _ => {}
        }
    }
    // Apart, since git refuses to touch HEAD and the branch it names in one go.
    for batch in [&others, &head]
        .iter()
        .map(|lines| lines.concat())
        .filter(|batch| !batch.is_empty())
    {
        git_at(git_dir)
            .args(["update-ref", "--no-deref", "--stdin"])
            .input(batch)
            .read()?;
    }
    Ok(others.len())
}

/// `root/path`, provided that nothing on the way is a link or a file.
fn real_folder(root: &Path, path: &[u8], is_strict: bool) -> Result<PathBuf> {
    let is_real = |prefix: &[u8]| {
        platform::lstat(&root.join(platform::bytes_path(prefix))).map_or(true, |stat| stat.is_dir())
    };
    let is_safe =
        path.is_empty() || (is_safe_path(path, is_strict) && store::prefixes(path).all(is_real));
    if !is_safe {
        bail!(
            "{} is not a folder that is safe to write in",
            text::printable(path)
        );
    }
    Ok(root.join(platform::bytes_path(path)).components().collect())
}

pub fn write_file(git_dir: &Path, name: &[u8], kind: Kind, content: &[u8]) -> Result<()> {
    if !is_safe_path(name, true) {
        return Ok(());
    }
    let path = git_dir.join(platform::bytes_path(name));
    std::fs::create_dir_all(path.with_file_name(""))?;
    if kind == Kind::Link {
        return Ok(platform::symlink(content, &path)?);
    }
    platform::write_disposable(&path, content)?;
    let mode = if kind == Kind::Executable {
        0o755
    } else if name.starts_with(b"git-crypt/") {
        0o600
    } else {
        0o644
    };
    Ok(platform::set_permissions(&path, mode)?)
}
