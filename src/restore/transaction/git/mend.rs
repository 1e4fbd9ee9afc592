//! Adds what an existing repository has lost. No ref that exists is ever moved.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use bstr::{BString, ByteSlice};

use super::backup::GitBackup;
use super::index::{self, IndexEntries};
use super::recovered::{RecoveredRef, is_free, names_to_try, short_name};
use super::write::{add_setting, git_at, parse_settings, push_stash, write_file};
use crate::git::Repository;
use crate::restore::disk::under;
use crate::restore::report::RunMode;
use crate::store::repo_state::RepoState;
use crate::store::{Entry, Id, Objects};
use crate::{platform, text};

/// The files that show that a merge, cherry-pick, revert or rebase is in progress.
const OPERATIONS: [&str; 5] = [
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
];

/// With `lost`, only that much of `state` comes back, into the index as it is now.
pub fn mend(
    backup: &GitBackup,
    repository: &Repository,
    state: &RepoState,
    lost: Option<&RepoState>,
    mode: RunMode,
) -> Result<Vec<String>> {
    if repository.hash != state.hash() {
        bail!(
            "the repository there uses another kind of object id. Move its .git away and try again"
        );
    }
    let mut mender = Mender {
        backup,
        repository,
        state,
        lost,
        mode,
        done: Vec::new(),
        advice: Vec::new(),
    };
    mender.add_objects()?;
    let refs = mender.add_refs()?;
    mender.add_private_files()?;
    mender.add_stashes(&refs)?;
    mender.add_index()?;
    mender.add_operation_in_progress()?;
    let verb = match mode {
        RunMode::DryRun => "bring back",
        RunMode::Write => "brought back",
    };
    let done = mender.done.iter().map(|what| format!("{verb} {what}"));
    Ok(done.chain(mender.advice).collect())
}

struct Mender<'a> {
    backup: &'a GitBackup<'a>,
    repository: &'a Repository,
    state: &'a RepoState,
    lost: Option<&'a RepoState>,
    mode: RunMode,
    done: Vec<String>,
    /// How the user can do what we will not.
    advice: Vec<String>,
}

impl<'a> Mender<'a> {
    fn wanted(&self) -> &'a RepoState {
        self.lost.unwrap_or(self.state)
    }

    fn writes(&self) -> bool {
        self.mode == RunMode::Write
    }

    fn is_at_saved_head(&self) -> bool {
        self.repository
            .head()
            .is_ok_and(|head| head == self.state.head())
    }

    fn open_objects(&self) -> Result<Objects> {
        Objects::open(&self.repository.common_dir, self.state.hash())
    }

    fn add_objects(&mut self) -> Result<()> {
        // Opening fails if the objects folder itself is gone. Copying only adds, so it is safe either way.
        let has_object = |id| self.open_objects().is_ok_and(|objects| objects.has(id));
        let mut needed = self.wanted();
        if self.state.head().is_some_and(|head| !has_object(head)) {
            needed = self.state;
            self.done.push("objects".into());
        }
        if self.writes() {
            let common_dir = &self.repository.common_dir;
            std::fs::create_dir_all(common_dir.join("refs"))?;
            self.backup.copy_history(common_dir, self.state, needed)?;
            self.mark_shallow_commits()?;
        }
        Ok(())
    }

    /// Marks the commits that came back without their parents, or git would take the repository for broken.
    fn mark_shallow_commits(&self) -> Result<()> {
        let objects = self.open_objects()?;
        let path = self.repository.common_dir.join("shallow");
        let mut lines = platform::read_file(&path)?.unwrap_or_default();
        let old_length = lines.len();
        for id in self.state.shallow(self.backup.objects)? {
            if !objects.has(id) || lines.contains_str(id.to_string()) {
                continue;
            }
            if !objects
                .commit(id)?
                .parents
                .iter()
                .all(|parent| objects.has(*parent))
            {
                lines.extend(format!("{id}\n").bytes());
            }
        }
        if lines.len() > old_length {
            platform::write_durably(&path, &lines)?;
        }
        Ok(())
    }

    /// Returns the refs that the repository has afterwards.
    fn add_refs(&mut self) -> Result<BTreeMap<BString, Id>> {
        let mut refs = match current_refs(self.repository) {
            // Git refuses a repository without a `refs` or `objects` folder, and a dry run has made none.
            Err(_) if !self.writes() => BTreeMap::new(),
            refs => refs?,
        };
        for (name, value) in &self.wanted().refs {
            let Some(id) = value.object() else {
                continue;
            };
            // Most refs are still there, and need no search for a name.
            if refs.get(name) == Some(&id) {
                continue;
            }
            let candidates = names_to_try(name);
            if candidates.is_empty()
                || (name == "HEAD" && self.repository.head().is_ok_and(|head| head == Some(id)))
            {
                continue;
            }
            let chosen = candidates
                .into_iter()
                .find(|name| refs.get(name) == Some(&id) || is_free(name, &refs))
                .context("no name is free for a branch")?;
            if refs.insert(chosen.clone(), id).is_none() {
                self.create_ref(&chosen, id)?;
                if let Some(present) = refs.get(name).filter(|_| chosen != *name) {
                    let lost = RecoveredRef {
                        name,
                        present: *present,
                        under: &chosen,
                        id,
                    };
                    self.advice.push(lost.way_back(self.repository)?);
                }
            }
        }
        Ok(refs)
    }

    fn create_ref(&mut self, name: &[u8], id: Id) -> Result<()> {
        if self.writes() {
            // The empty old value makes git refuse if the ref exists by now.
            git_at(&self.repository.git_dir)
                .args(["update-ref", "-m", "restored", "--"])
                .arg(name.to_os_str_lossy())
                .args([&id.to_string(), ""])
                .read()?;
        }
        let kind = if name.starts_with(b"refs/tags/") {
            "tag"
        } else {
            "branch"
        };
        self.done
            .push(format!("{kind} {}", text::printable(short_name(name))));
        Ok(())
    }

    /// Adds the hooks, keys and settings that are missing. None that exists is changed.
    fn add_private_files(&mut self) -> Result<()> {
        let common_dir = &self.repository.common_dir;
        for file in self.backup.objects.files(self.wanted().private)? {
            if platform::exists(&under(common_dir, &file.name))? {
                if file.name == "config" {
                    self.add_settings(&file)?;
                }
                continue;
            }
            let is_of_worktree = ["linked", "worktrees/", "config."]
                .iter()
                .any(|start| file.name.starts_with(start.as_bytes()));
            if is_of_worktree {
                continue;
            }
            if self.writes() {
                write_file(
                    common_dir,
                    &file.name,
                    file.kind,
                    &self.backup.objects.blob(file.id)?,
                )?;
            }
            self.done
                .push(format!(".git/{}", text::printable(&file.name)));
        }
        Ok(())
    }

    fn add_settings(&mut self, saved_config: &Entry) -> Result<()> {
        let common_dir = &self.repository.common_dir;
        let Some(present) = platform::read_file(&common_dir.join("config"))? else {
            return Ok(());
        };
        let present = parse_settings(present)?;
        let mut missing = parse_settings(self.backup.objects.blob(saved_config.id)?)?;
        // Extensions describe the old git folder's format, which this one need not share.
        missing.retain(|(key, _)| {
            !key.starts_with("extensions.") && present.iter().all(|(known, _)| known != key)
        });
        if self.writes() {
            for (key, value) in &missing {
                add_setting(common_dir, key, value)?;
            }
        }
        if !missing.is_empty() {
            self.done.push(text::count(missing.len(), "setting"));
        }
        Ok(())
    }

    fn add_stashes(&mut self, refs: &BTreeMap<BString, Id>) -> Result<()> {
        let wanted = &self.wanted().stashes;
        // The log can outlive the ref, and then lists stashes that git no longer shows.
        let present = if refs.contains_key(b"refs/stash".as_bstr()) {
            self.repository.stashes()?
        } else {
            Vec::new()
        };
        if self.writes() && present.is_empty() && !wanted.is_empty() {
            platform::remove_if_present(&self.repository.common_dir.join("logs/refs/stash"))?;
        }
        for stash in wanted {
            if present.iter().any(|(id, ..)| *id == stash.id) {
                continue;
            }
            if self.writes() {
                push_stash(&self.repository.git_dir, stash)?;
            }
            self.done
                .push(format!("stash \"{}\"", text::printable(&stash.message)));
        }
        Ok(())
    }

    /// Lost entries are added to the index as it is. The whole saved index fits only the saved HEAD.
    fn add_index(&mut self) -> Result<()> {
        let git_dir = &self.repository.git_dir;
        // Without an index there is nothing to add to, so the whole one is needed.
        let lost = if platform::exists(&git_dir.join("index"))? {
            self.lost
        } else {
            None
        };
        let is_needed = match lost {
            Some(lost) => !lost.index.is_empty(),
            None => self.is_at_saved_head(),
        };
        if !is_needed {
            return Ok(());
        }
        let old = self.present_index()?;
        match self.changed_index(old, lost) {
            Ok(None) => return Ok(()),
            Ok(Some(entries)) if self.writes() => {
                index::write(git_dir, self.state.hash(), &entries, old)?
            }
            Err(error) if self.writes() => return Err(error),
            // A dry run has not copied the trees that the index is expanded from.
            Ok(Some(_)) | Err(_) => {}
        }
        self.done.push("the index".into());
        Ok(())
    }

    /// `None` if it is garbled, and so may be replaced. One that cannot be read is an error.
    fn present_index(&self) -> Result<Option<&'a gix::index::File>> {
        if let Ok(index) = self.repository.index() {
            return Ok(Some(index));
        }
        platform::read_file(&self.repository.git_dir.join("index"))?;
        Ok(None)
    }

    /// `None` if the index already is as wanted.
    fn changed_index(
        &self,
        old: Option<&gix::index::File>,
        lost: Option<&RepoState>,
    ) -> Result<Option<IndexEntries>> {
        let objects = self.open_objects()?;
        let present = match old {
            Some(old) => index::entries_of(&objects, old),
            None => Ok(IndexEntries::new()),
        };
        let Some(lost) = lost else {
            let whole = index::expand(&objects, self.state.about.index_base, &self.state.index)?;
            let is_same = present.is_ok_and(|present| present == whole);
            return Ok((!is_same).then_some(whole));
        };
        let present = present?;
        let mut entries = present.clone();
        index::overlay(&objects, &mut entries, &lost.index)?;
        Ok((entries != present).then_some(entries))
    }

    fn add_operation_in_progress(&mut self) -> Result<()> {
        let git_dir = &self.repository.git_dir;
        let saved = self.backup.objects.tree(self.wanted().files)?;
        let was_busy = saved
            .iter()
            .any(|entry| OPERATIONS.iter().any(|name| entry.name == *name));
        if !was_busy || !self.is_at_saved_head() {
            return Ok(());
        }
        for name in OPERATIONS {
            if platform::exists(&git_dir.join(name))? {
                return Ok(());
            }
        }
        if self.writes() {
            self.backup.write_progress(git_dir, self.state)?;
        }
        self.done.push("the merge or rebase in progress".into());
        Ok(())
    }
}

fn current_refs(repository: &Repository) -> Result<BTreeMap<BString, Id>> {
    let listed = repository
        .git()
        .args(["for-each-ref", "--format=%(objectname) %(refname)"])
        .read()?;
    let mut refs = BTreeMap::new();
    for line in listed.lines() {
        let (hex, name) = line
            .split_once_str(" ")
            .context("git listed a ref without a name")?;
        refs.insert(name.into(), Id::from_hex(hex)?);
    }
    Ok(refs)
}
