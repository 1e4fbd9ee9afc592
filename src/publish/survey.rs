//! Looks at the remote, and brings the records in line with what is there.

use std::collections::{BTreeMap, HashSet};

use super::record::{FilesRecord, Sent, StateRecord};
use super::{Publisher, destination, files_branch, history, state_folder};
use crate::git::transfer::{Cause, Connection, Extent, Failure, Update};
use crate::store::{Commit, Id, Kind, Writer};
use crate::text;

type Branches = BTreeMap<String, Id>;

/// The commit is the same on every machine, so two that race push the same one.
pub fn push_readme(connection: &Connection) -> Result<(), Failure> {
    let writer = Writer::new(connection.git_dir);
    let readme = writer.blob(include_bytes!("remote-readme.md"))?;
    let tree = writer.tree([(&b"README.md"[..], Kind::File, readme)])?;
    let message = "How to get your files back\n\n[skip ci]\n".into();
    let commit = writer.commit(&Commit {
        tree,
        parents: Vec::new(),
        time: 1_767_225_600,
        message,
    })?;
    writer.finish()?;
    // A host that protects `main` may refuse it, and the backups matter more.
    connection
        .push(&[&Update {
            branch: "main".into(),
            commit,
            expected: None,
        }])
        .map(drop)
}

fn nonce() -> String {
    text::digest(fastrand::u128(..).to_le_bytes())
}

impl Publisher<'_> {
    pub(super) fn survey(&mut self) -> Result<(), Failure> {
        // Only a fetch that was killed can have left these, since we hold the lock under which fetches run.
        let _ = std::fs::remove_file(self.store.dir.join("shallow.lock"));
        let _ = std::fs::remove_dir_all(self.store.dir.join("refs/fetched"));
        self.save()?;
        let branches = self.connection.branches()?;
        if branches.is_empty() {
            push_readme(&self.connection)?;
        }
        let found = branches.get(&files_branch(&self.files.name)).copied();
        let is_continued = match self.files.tip {
            None => false,
            Some(_) if found == self.files.seen => true,
            Some(tip) => found.is_some() && self.follow(tip)?,
        };
        if !is_continued {
            self.start_anew(&branches)?;
        }
        if self.state_lock.is_some() {
            self.survey_state(&branches)?;
        }
        Ok(self.save()?)
    }

    fn fetch(&self, branch: &str, depth: u32) -> Result<Option<(Id, Commit)>, Failure> {
        if !self.connection.fetch(&[branch], Extent::Depth(depth))? {
            return Ok(None);
        }
        let tip = self.store.read_ref("refs/fetched/0")?;
        Ok(tip
            .map(|id| self.objects.commit(id).map(|commit| (id, commit)))
            .transpose()?)
    }

    /// Whether the branch still grows from `ours`. Merging with one that does not would undo a purge.
    fn follow(&mut self, ours: Id) -> Result<bool, Failure> {
        for depth in [2, 32, 512, 8192] {
            let Some((tip, commit)) = self.fetch(&files_branch(&self.files.name), depth)? else {
                return Ok(false);
            };
            self.learn_pruned(&commit);
            if commit.trailer("Replaces") == Some(&ours.to_string()) {
                let cutoff = commit
                    .trailer("Pruned-Before")
                    .and_then(|time| time.parse().ok())
                    .unwrap_or(i64::MIN);
                let snapshots = self.store.lax_snapshots_after(&self.objects, 0)?;
                let first_kept = snapshots
                    .iter()
                    .find(|snapshot| snapshot.time >= cutoff)
                    .map(|snapshot| snapshot.seq);
                self.files
                    .sent
                    .forget_before(first_kept.unwrap_or(u64::MAX).min(self.files.sent.through));
                (self.files.tip, self.files.seen, self.files.tree) =
                    (Some(tip), Some(tip), Some(commit.tree));
                return Ok(true);
            }
            match self.descends(tip, ours) {
                Some(true) => {
                    self.files.seen = Some(tip);
                    return Ok(true);
                }
                Some(false) => break,
                None => {}
            }
        }
        Ok(false)
    }

    /// `None` if the commits that we have do not reach far enough to tell.
    fn descends(&self, tip: Id, ancestor: Id) -> Option<bool> {
        let (mut pending, mut seen, mut is_complete) = (vec![tip], HashSet::new(), true);
        while let Some(id) = pending.pop() {
            if id == ancestor {
                return Some(true);
            }
            match self.objects.commit(id) {
                Ok(commit) => pending.extend(
                    commit
                        .parents
                        .into_iter()
                        .filter(|parent| seen.insert(*parent)),
                ),
                Err(_) => is_complete = false,
            }
        }
        is_complete.then_some(false)
    }

    fn learn_pruned(&mut self, tip: &Commit) {
        self.files.pruned.extend(
            tip.trailer("Withheld")
                .unwrap_or_default()
                .split_whitespace()
                .map(String::from),
        );
    }

    /// Picks the branch, and builds on whatever it holds.
    fn start_anew(&mut self, branches: &Branches) -> Result<(), Failure> {
        let identity = destination::identity(self.store);
        let own_state = format!("/{}", self.store.record.id);
        let used_before = branches
            .keys()
            .find_map(|name| name.strip_prefix("backup-state/")?.strip_suffix(&own_state));
        let suffix = text::digest(&identity.project_id);
        let suffixed = [6, 12].map(|length| format!("{}-{}", identity.name, &suffix[..length]));
        let mut candidates = used_before
            .map(String::from)
            .into_iter()
            .chain([identity.name.clone()])
            .chain(suffixed);
        let (name, tip) = loop {
            let name = candidates.next().ok_or(Failure::new(
                Cause::Other,
                "the remote has no free name for the branch",
            ))?;
            let branch = files_branch(&name);
            // On a file system that ignores case, `backup/API` and `backup/api` would be one file.
            let (lower, below) = (branch.to_lowercase(), format!("{branch}/"));
            if branches.keys().any(|other| {
                *other != branch && (other.to_lowercase() == lower || other.starts_with(&below))
            }) {
                continue;
            }
            let tip = if branches.contains_key(&branch) {
                self.fetch(&branch, 1)?
            } else {
                None
            };
            let owner = tip
                .as_ref()
                .and_then(|(_, commit)| commit.trailer("Project-Id"));
            if owner.is_none_or(|owner| owner == identity.project_id) || used_before == Some(&name)
            {
                break (name, tip);
            }
        };
        if self.files.tip.is_some() {
            self.store.notify(&format!(
                "{} was gone or rewritten on {}. It starts again from the newest snapshot; `claude-backup push --all` \
                 sends the older ones.",
                files_branch(&name),
                self.connection.remote
            ));
        }
        let snapshots = self.store.lax_snapshots_after(&self.objects, 0)?;
        let newest = snapshots
            .iter()
            .rfind(|snapshot| !snapshot.is_imported())
            .map_or(0, |snapshot| snapshot.seq);
        let is_first_ever = !destination::lax_was_published(self.store) && used_before.is_none();
        let id = tip.as_ref().map(|(id, _)| *id);
        self.files = FilesRecord {
            name,
            project_id: identity.project_id,
            chain: nonce(),
            tip: id,
            seen: id,
            tree: None,
            sent: Sent::starting_at(if is_first_ever { 0 } else { newest }),
            ..std::mem::take(&mut self.files)
        };
        if let Some((_, commit)) = tip {
            self.learn_pruned(&commit);
            // Our own push, whose answer never reached us.
            let pushed = snapshots
                .iter()
                .find(|snapshot| commit.trailer("Snapshot-Id") == Some(&snapshot.id.to_string()));
            if let Some(snapshot) = pushed {
                self.files.tree = Some(commit.tree);
                let first = if is_first_ever { 1 } else { snapshot.seq };
                (first..=snapshot.seq).for_each(|seq| self.files.sent.add(seq));
            }
        }
        Ok(())
    }

    pub(super) fn state_branch(&self) -> String {
        format!("{}{}", state_folder(&self.files.name), self.store.record.id)
    }

    fn survey_state(&mut self, branches: &Branches) -> Result<(), Failure> {
        let branch = self.state_branch();
        let (found, ours) = (branches.get(&branch).copied(), self.state.tip);
        let mut is_continued = found
            .zip(ours)
            .is_some_and(|(found, ours)| self.descends(found, ours) == Some(true));
        self.state.tip = found;
        if !is_continued && found.is_some() {
            let tip = self.fetch(&branch, 1)?;
            self.state.tip = tip.as_ref().map(|(id, _)| *id);
            is_continued = tip.zip(ours).is_some_and(|((_, commit), ours)| {
                commit.trailer("Replaces") == Some(&ours.to_string())
            });
        }
        let has_lost_packs = self.check_registries(branches, !is_continued)?;
        if !is_continued {
            let newest = self.files.sent.through;
            let sent = Sent::starting_at(if self.files.sent.contains(newest) {
                newest
            } else {
                newest + 1
            });
            let (tip, refusal) = (self.state.tip, self.state.refusal.take());
            self.state = StateRecord {
                chain: nonce(),
                tip,
                history_through: sent.through,
                sent,
                refusal,
                ..StateRecord::default()
            };
        } else if has_lost_packs {
            history::owe_again(&mut self.state);
        }
        Ok(())
    }
}
