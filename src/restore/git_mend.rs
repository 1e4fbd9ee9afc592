//! Adds what an existing repository has lost. No ref that exists is ever moved.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::git_index;
use super::git_rebuild::{GitSource, git_at, push_stash, write_file};
use super::git_trust::set_config;
use crate::git::{Git, Repository};
use crate::store::repo_state::RepoState;
use crate::store::{Id, Objects};
use crate::text;

impl GitSource<'_> {
    /// With `lost`, only that much of `state` comes back, into the index as it is now.
    pub(super) fn mend(
        &self,
        repository: &Repository,
        state: &RepoState,
        lost: Option<&RepoState>,
        dry_run: bool,
    ) -> Result<Vec<String>> {
        if repository.hash != state.hash() {
            anyhow::bail!(
                "the repository there uses another kind of object id. Move its .git away and try again"
            );
        }
        let (wanted, mut done) = (lost.unwrap_or(state), Vec::new());
        let is_hollow = state.head().is_some_and(|head| {
            !Objects::open(&repository.common_dir, state.hash())
                .is_ok_and(|objects| objects.has(head))
        });
        done.extend(is_hollow.then(|| "objects".to_string()));
        if !dry_run {
            std::fs::create_dir_all(repository.common_dir.join("refs"))?;
            self.copy_history(
                &repository.common_dir,
                state,
                if is_hollow { state } else { wanted },
            )?;
            self.keep_shallow(repository, state)?;
        }
        let mut refs = current_refs(repository).unwrap_or_default();
        let mut head = repository.head();
        for (name, id) in wanted
            .refs
            .iter()
            .filter_map(|(name, value)| Some((name, value.object()?)))
        {
            let Some(mut names) = homes(name).filter(|_| !(name == "HEAD" && head == Some(id)))
            else {
                continue;
            };
            let is_free = |name: &BString| {
                !refs.keys().any(|other| {
                    crate::store::is_within(other, name) || crate::store::is_within(name, other)
                })
            };
            let home = names
                .find(|name| refs.get(name) == Some(&id) || is_free(name))
                .context("no name is free for a branch")?;
            if refs.insert(home.clone(), id).is_none() {
                if !dry_run {
                    git_at(&repository.git_dir)
                        .args(["update-ref", "-m", "restored", "--"])
                        .arg(home.to_os_str_lossy())
                        .args([&id.to_string(), ""])
                        .read()?;
                }
                let kind = if home.starts_with(b"refs/tags/") {
                    "tag"
                } else {
                    "branch"
                };
                done.push(format!(
                    "{kind} {}",
                    text::printable(home.splitn_str(3, "/").last().unwrap_or_default())
                ));
                head = repository.head();
            }
        }
        // The log can outlive the ref, and then lists stashes that git no longer shows.
        let stashes = if refs.contains_key(b"refs/stash".as_bstr()) {
            repository.stashes()?
        } else {
            Vec::new()
        };
        if stashes.is_empty() && !wanted.stashes.is_empty() && !dry_run {
            let _ = std::fs::remove_file(repository.common_dir.join("logs/refs/stash"));
        }
        done.extend(self.mend_private(repository, wanted, dry_run)?);
        for stash in wanted
            .stashes
            .iter()
            .filter(|stash| !stashes.iter().any(|(id, ..)| *id == stash.id))
        {
            if !dry_run {
                push_stash(&repository.git_dir, stash)?;
            }
            done.push(format!("stash \"{}\"", text::printable(&stash.message)));
        }

        let is_same_head = head == state.head();
        // Where there is no index at all, there is nothing to add to.
        let lost = lost.filter(|_| repository.git_dir.join("index").exists());
        if (lost.is_none() && is_same_head) || (lost.is_some() && !wanted.index.is_empty()) {
            let objects = Objects::open(&repository.common_dir, state.hash())?;
            let old = repository.index().ok();
            let now = old
                .and_then(|index| git_index::entries_of(&objects, index).ok())
                .unwrap_or_default();
            let mut entries = now.clone();
            let filled = match lost {
                None => git_index::expand(&objects, state.about.index_base, &state.index)
                    .map(|all| entries = all),
                Some(lost) => git_index::overlay(&objects, &mut entries, &lost.index),
            };
            if filled.is_err() || entries != now {
                if !dry_run {
                    filled.and_then(|()| {
                        git_index::write(&repository.git_dir, state.hash(), &entries, old)
                    })?;
                }
                done.push("the index".into());
            }
        }
        let operations = [
            "MERGE_HEAD",
            "CHERRY_PICK_HEAD",
            "REVERT_HEAD",
            "rebase-merge",
            "rebase-apply",
        ];
        let was_busy = self
            .objects
            .tree(wanted.files)?
            .iter()
            .any(|entry| operations.iter().any(|name| entry.name == *name));
        let is_busy = operations
            .iter()
            .any(|name| repository.git_dir.join(name).exists());
        if is_same_head && was_busy && !is_busy {
            if !dry_run {
                self.write_progress(&repository.git_dir, state, false)?;
            }
            done.push("the merge or rebase in progress".into());
        }
        Ok(done
            .into_iter()
            .map(|what| {
                format!(
                    "{} {what}",
                    if dry_run {
                        "bring back"
                    } else {
                        "brought back"
                    }
                )
            })
            .collect())
    }

    /// Adds the hooks, keys and settings that are missing. None that exists is changed.
    fn mend_private(
        &self,
        repository: &Repository,
        wanted: &RepoState,
        dry_run: bool,
    ) -> Result<Vec<String>> {
        let (mut done, folder) = (Vec::new(), &repository.common_dir);
        let settings = |content: Vec<u8>| {
            Git::anywhere()
                .args(["config", "--no-includes", "--list", "-z", "--file", "-"])
                .input(content)
                .read()
        };
        let key = |line: &[u8]| {
            line.lines()
                .next()
                .unwrap_or_default()
                .to_str_lossy()
                .into_owned()
        };
        for file in self.objects.files(wanted.private)? {
            let path = folder.join(crate::platform::bytes_path(&file.name));
            if file.name == "config" && path.exists() {
                let (saved, present) = (
                    settings(self.objects.blob(file.id)?)?,
                    settings(std::fs::read(&path)?).unwrap_or_default(),
                );
                let present: Vec<String> = present.split_str("\0").map(key).collect();
                let is_missing = |line: &&[u8]| {
                    !line.is_empty()
                        && !present.contains(&key(line))
                        && !line.starts_with(b"extensions.")
                };
                let missing: Vec<_> = saved.split_str("\0").filter(is_missing).collect();
                for line in missing.iter().filter(|_| !dry_run) {
                    set_config(
                        folder,
                        "--add",
                        &key(line),
                        line.to_str_lossy()
                            .split_once('\n')
                            .map_or("true", |(_, value)| value),
                    )?;
                }
                done.extend((!missing.is_empty()).then(|| text::count(missing.len(), "setting")));
            } else if path.symlink_metadata().is_err()
                && !["linked", "worktrees/", "config."]
                    .iter()
                    .any(|start| file.name.starts_with(start.as_bytes()))
            {
                if !dry_run {
                    write_file(folder, &file.name, file.kind, &self.objects.blob(file.id)?)?;
                }
                done.push(format!(".git/{}", text::printable(&file.name)));
            }
        }
        Ok(done)
    }

    /// Marks the commits that came back without their parents, or git would take the repository for broken.
    fn keep_shallow(&self, repository: &Repository, state: &RepoState) -> Result<()> {
        let (objects, path) = (
            Objects::open(&repository.common_dir, state.hash())?,
            repository.common_dir.join("shallow"),
        );
        let mut lines = std::fs::read(&path).unwrap_or_default();
        let is_cut = |id: &Id| {
            objects
                .commit(*id)
                .is_ok_and(|commit| !commit.parents.iter().all(|parent| objects.has(*parent)))
        };
        let cut: Vec<_> = state
            .shallow(self.objects)?
            .into_iter()
            .filter(is_cut)
            .filter(|id| !lines.contains_str(id.to_string()))
            .collect();
        lines.extend(cut.iter().flat_map(|id| format!("{id}\n").into_bytes()));
        Ok(if cut.is_empty() {
            Ok(())
        } else {
            crate::platform::write_durably(&path, &lines)
        }?)
    }
}

/// The names that a saved ref may come back under, best first. Other kinds of ref are not the user's work.
fn homes(name: &BString) -> Option<impl Iterator<Item = BString>> {
    let (folder, short) = match name.as_slice() {
        b"HEAD" => ("refs/heads/", &b"detached"[..]),
        _ => ["refs/heads/", "refs/tags/"]
            .into_iter()
            .find_map(|folder| Some((folder, name.strip_prefix(folder.as_bytes())?)))?,
    };
    let short = BString::from(short);
    let recovered = (1..100).map(move |number| match number {
        1 => [folder.as_bytes(), b"recovered/", &short].concat().into(),
        _ if number < 50 => [
            folder.as_bytes(),
            b"recovered/",
            &short,
            format!("-{number}").as_bytes(),
        ]
        .concat()
        .into(),
        _ => [
            folder.as_bytes(),
            format!("recovered-{}/", number - 48).as_bytes(),
            &short,
        ]
        .concat()
        .into(),
    });
    Some(
        (name != "HEAD")
            .then(|| name.clone())
            .into_iter()
            .chain(recovered),
    )
}

fn current_refs(repository: &Repository) -> Result<BTreeMap<BString, Id>> {
    let listed = repository
        .git()
        .args(["for-each-ref", "--format=%(objectname) %(refname)"])
        .read()?;
    let parse = |line: &[u8]| {
        line.split_once_str(" ")
            .and_then(|(hex, name)| Some((name.into(), Id::from_hex(hex).ok()?)))
    };
    Ok(listed.lines().filter_map(parse).collect())
}
