//! Sends the git objects that snapshots name. A few ride along with the state; many go up in a resumable
//! upload that holds no lock which a push of the files needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::record::{PushStatus, StateRecord, audience};
use super::{Publisher, packs, refusal, state};
use crate::git::Git;
use crate::git::transfer::{Failure, Reply, Update};
use crate::store::repo_state::RepoState;
use crate::store::{
    self, Closure, Entry, HASH, HistoryCopy, Id, Journal, Kind, Lock, Writer, join,
};
use crate::text::MB;
use crate::{platform, text};

const FEW_OBJECTS: usize = 3000;
const FEW_BYTES: u64 = 4 * MB;
const UPLOAD_BATCH: u64 = 100 * MB;

/// Objects of one history that the remote lacks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Owed {
    key: String,
    sha256: bool,
    /// A digest of the commits at which history is cut off. Empty if it is whole.
    shallow: String,
    #[serde(skip)]
    ids: Vec<Id>,
}

impl Owed {
    fn history(&self) -> Result<HistoryCopy> {
        HistoryCopy::named(
            &self.key,
            if self.sha256 {
                gix::hash::Kind::Sha256
            } else {
                HASH
            },
        )
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Upload {
    /// A tree with the chunks under `packs`, and each history's ids under its key.
    #[serde(with = "store::hex")]
    pub held: Option<Id>,
    sent_chunks: usize,
    owed: Vec<Owed>,
    through: u64,
    #[serde(with = "store::hex")]
    git: Option<Id>,
}

/// What one remote has of one history, whichever worktree sent it.
pub struct Registry {
    path: PathBuf,
    pub holders: Holders,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Holders {
    pub branches: BTreeSet<String>,
    shallow: String,
}

pub fn withheld_because(path: &str) -> String {
    format!(
        "The git history is not pushed, because it holds {path}, which is local-only. It is kept on this machine; \
         `claude-backup keygen` lets it be pushed encrypted."
    )
}

/// Has the newest snapshot's history looked at again.
pub fn owe_again(state: &mut StateRecord) {
    state.history_through = state
        .history_through
        .min(state.sent.through.saturating_sub(1));
    (state.history_of, state.upload) = (None, None);
    state.withheld.clear();
}

impl Publisher<'_> {
    fn registry_of(&self, history: &HistoryCopy) -> Registry {
        let path = history.dir.join(format!(
            "sent/{}-{}",
            self.connection.remote.key(),
            audience(self.settings)
        ));
        Registry {
            holders: store::lax_read_json(&path.with_extension("json")),
            path,
        }
    }

    pub(super) fn registry(&self, state: &RepoState) -> Result<Registry> {
        Ok(self.registry_of(&HistoryCopy::named(&state.about.history, state.hash())?))
    }

    /// Forgets what was sent on a branch that no longer has it. Returns whether there was any.
    pub(super) fn check_registries(
        &self,
        branches: &BTreeMap<String, Id>,
        is_own_lost: bool,
    ) -> Result<bool> {
        let Some(latest) = self.store.lax_latest(&self.objects)? else {
            return Ok(false);
        };
        let is_lost = |branch: &String| {
            !branches.contains_key(branch) || (is_own_lost && *branch == self.state_branch())
        };
        let mut has_lost = false;
        for state in RepoState::read_all(&self.objects, latest.parts(&self.objects)?.git)? {
            let registry = self.registry(&state)?;
            let is_withheld = self.state.withheld.contains_key(&state.about.history);
            let is_forgotten =
                registry.holders.branches.is_empty() && !is_withheld && !state.roots().is_empty();
            if registry.holders.branches.iter().any(is_lost) {
                std::fs::remove_file(registry.path.with_extension("json"))?;
                has_lost = true;
            }
            has_lost |= is_forgotten && self.state.upload.is_none();
        }
        Ok(has_lost)
    }

    pub(super) fn register(&self, owed: &Owed) -> Result<()> {
        let history = owed.history()?;
        let _lock = history.lock()?;
        let Registry { path, mut holders } = self.registry_of(&history);
        platform::create_private_dir(&path.with_file_name(""))?;
        let mut ids = owed.ids.clone();
        ids.sort_unstable();
        let (journal, segment) = (
            Journal::read_cache(&path),
            ids.iter()
                .flat_map(|id| id.as_slice())
                .copied()
                .collect::<Vec<_>>(),
        );
        if holders.branches.is_empty() {
            journal.replace(&segment)
        } else {
            journal.append(&segment)
        }?;
        if holders.branches.insert(self.state_branch()) || holders.shallow != owed.shallow {
            holders.shallow.clone_from(&owed.shallow);
            store::write_json(&path.with_extension("json"), &holders)?;
        }
        Ok(())
    }

    /// What the published snapshots up to `through` need, which `record` then counts as sent. With
    /// `only_few`, `None` if that is too much to wait for.
    pub(super) fn owed_history(
        &self,
        record: &mut StateRecord,
        through: u64,
        is_sent: &dyn Fn(u64) -> bool,
        only_few: bool,
    ) -> Result<Option<Vec<Owed>>> {
        if only_few && record.upload.is_some() {
            return Ok(None);
        }
        let (mut states, mut last) = (BTreeMap::<String, Vec<RepoState>>::new(), record.history_of);
        let rules = text::digest(format!(
            "{} {:?}",
            self.withheld.digest(),
            self.files.pruned
        ));
        if record.withheld.values().any(|(old, _)| *old != rules) {
            last = None;
        }
        for snapshot in self
            .store
            .lax_snapshots_after(&self.objects, record.history_through)?
        {
            let git = snapshot.parts(&self.objects)?.git;
            if snapshot.seq <= through && is_sent(snapshot.seq) && last.replace(git) != Some(git) {
                for state in self.sendable_states(git)? {
                    states
                        .entry(state.about.history.clone())
                        .or_default()
                        .push(state);
                }
            }
        }
        let mut all = Vec::new();
        for (key, states) in states {
            match self.find_owed(&states, only_few)? {
                Found::TooMuch => return Ok(None),
                Found::Objects(owed, None) => {
                    record.withheld.remove(&key);
                    all.push(owed);
                }
                Found::Objects(owed, Some(path)) => {
                    if record
                        .withheld
                        .insert(key, (rules.clone(), path.clone()))
                        .is_none()
                    {
                        self.store.notify(&withheld_because(&path));
                    }
                    all.push(owed);
                }
            }
        }
        all.retain(|owed| !owed.ids.is_empty());
        (record.history_through, record.history_of) = (through.max(record.history_through), last);
        Ok(Some(all))
    }

    /// `states` are those of one history, oldest first.
    fn find_owed(&self, states: &[RepoState], only_few: bool) -> Result<Found> {
        let about = &states[0].about;
        let mut owed = Owed {
            key: about.history.clone(),
            sha256: about.sha256,
            ..Owed::default()
        };
        let history = owed.history()?;
        history.create()?;
        let (objects, registry) = (history.objects()?, self.registry_of(&history));
        let journal = if registry.holders.branches.is_empty() {
            Journal::default()
        } else {
            Journal::read_cache(&registry.path)
        };
        let is_sent = |id: Id| {
            journal
                .segments()
                .any(|sorted| holds(sorted, id.as_slice()))
        };
        let (mut found, mut private_path) = (BTreeSet::new(), None);
        owed.shallow = registry.holders.shallow;
        for state in states {
            let (shallow, base) = (state.shallow(&self.objects)?, state.path());
            let cut = if shallow.is_empty() {
                String::new()
            } else {
                text::digest(format!("{:?}", BTreeSet::from_iter(&shallow)))
            };
            let is_clear = self.settings.encrypt_to.is_empty();
            let is_private = |path: &[u8], is_dir| {
                let path = join(&base, path);
                (is_clear && self.withheld.names(&path, is_dir))
                    || self.pruned_prefix(&path).is_some()
            };
            let is_known = |id| is_sent(id) || found.contains(&id);
            let mut closure = Closure::new(&objects);
            closure.is_known = &is_known;
            // A commit that went up without its parents no longer stands for all that is behind it.
            closure.rewalks_commits = !owed.shallow.is_empty() && owed.shallow != cut;
            closure.limit = if only_few { FEW_OBJECTS } else { usize::MAX };
            if (is_clear && !self.withheld.is_empty()) || !self.files.pruned.is_empty() {
                closure.is_private = Some(&is_private);
            }
            closure.add(state.roots(), &shallow)?;
            private_path = closure
                .private_path
                .as_ref()
                .map(|path| text::printable(join(&base, path)));
            if private_path.is_some() {
                continue;
            }
            let size = |id: &Id| objects.size(*id).unwrap_or(0);
            if closure.is_cut_short()
                || (only_few
                    && closure.found.iter().chain(&owed.ids).map(size).sum::<u64>() > FEW_BYTES)
            {
                return Ok(Found::TooMuch);
            }
            let new = closure.found;
            found.extend(new.iter().copied());
            owed.ids.extend(new);
            owed.shallow = cut;
        }
        Ok(Found::Objects(owed, private_path))
    }

    pub(super) fn pack_history(&self, writer: &Writer, owed: &Owed) -> Result<Vec<Entry>> {
        let history = owed.history()?;
        let scratch = platform::temp_dir(&history.dir)?;
        let git = ["core.fsync=none", "pack.packSizeLimit=0"]
            .into_iter()
            .fold(Git::at(&history.dir), Git::config);
        let git = git
            .args([
                "pack-objects",
                "-q",
                "--delta-base-offset",
                "--window-memory=32m",
            ])
            .arg(scratch.path().join("out"));
        let name = git
            .input(
                owed.ids
                    .iter()
                    .map(|id| format!("{id}\n"))
                    .collect::<String>(),
            )
            .read()?;
        let mut pack = std::fs::File::open(
            scratch
                .path()
                .join(format!("out-{}.pack", name.trim().as_bstr())),
        )?;
        let size = packs::CHUNK.min(self.batch_limit() / 2).max(MB / 32);
        packs::store_chunks(writer, self.settings, &owed.key, size, |output| {
            Ok(std::io::copy(&mut pack, output).map(drop)?)
        })
    }

    /// Uploads what was too much to send along. `false` if the branches have to be looked at again first.
    pub(super) fn send_history(&mut self) -> Result<bool, Failure> {
        if self.state_lock.is_none() {
            // Once the upload under way has ended, the state that it kept waiting is next.
            let _upload = self.store.lax_wait_for(
                "state",
                Lock::patience() + std::time::Duration::from_secs(86_400),
            )?;
            return Ok(false);
        }
        let outcome = self.upload();
        self.state.failure = outcome.clone().err().map(|failure| (text::now(), failure));
        if let Err(failure) = &outcome {
            self.store.log(&format!(
                "upload of git history to {} failed: {failure}",
                self.connection.remote
            ));
        }
        self.state.save(self.store, self.connection.remote)?;
        // Pushes of the files went ahead meanwhile.
        let files = PushStatus::lax_read(self.store, self.connection.remote).files;
        Ok(outcome?
            && (self.state.refusal.is_some() || files.sent.through <= self.state.sent.through))
    }

    pub(super) fn owes_history(&self) -> bool {
        self.state.refusal.is_none() && self.state.history_through < self.state.sent.through
    }

    fn upload(&mut self) -> Result<bool, Failure> {
        while self.owes_history() {
            let mut upload = match self
                .state
                .upload
                .clone()
                .filter(|upload| upload.held.is_some_and(|held| self.objects.has(held)))
            {
                Some(upload) => upload,
                None => self.prepare_upload()?,
            };
            let held = upload.held.unwrap_or(HASH.empty_tree());
            let mut chunks = self.objects.files(held)?;
            chunks.retain(|chunk| chunk.name.starts_with(b"packs/"));
            while upload.sent_chunks < chunks.len() {
                self.state.upload = Some(upload.clone());
                self.state.save(self.store, self.connection.remote)?;
                let (limit, mut bytes) = (self.batch_limit().min(UPLOAD_BATCH), 0);
                let mut fits = |chunk: &&Entry| {
                    bytes += self.objects.size(chunk.id).unwrap_or(0);
                    bytes <= limit
                };
                let rest = &chunks[upload.sent_chunks..];
                let batch = &rest[..rest.iter().take_while(&mut fits).count().max(1)];
                let writer = self.store.writer();
                let commit = state::commit_chunks(
                    &writer,
                    self.state.tip,
                    batch.to_vec(),
                    text::now(),
                    self.part_message("git history"),
                )?;
                writer.finish()?;
                match self.connection.push(&[&Update {
                    branch: self.state_branch(),
                    commit,
                    expected: self.state.tip,
                }])? {
                    Reply::Accepted(bytes) => {
                        self.count_sent(bytes);
                        (self.state.tip, upload.sent_chunks) =
                            (Some(commit), upload.sent_chunks + batch.len());
                    }
                    Reply::Moved => return Ok(false),
                    Reply::Refused(failure)
                        if refusal::is_about_size(&failure) && bytes.min(limit) > MB / 4 =>
                    {
                        self.files.batch_limit = Some(bytes.min(limit) / 2);
                        if batch.len() == 1 {
                            self.state.upload = None;
                            return self.upload();
                        }
                    }
                    Reply::Refused(failure) => {
                        self.refuse_state(failure);
                        return Ok(true);
                    }
                }
            }
            for mut owed in upload.owed {
                let listed = self
                    .objects
                    .lookup(held, owed.key.as_bytes())?
                    .context("the list of uploaded objects is missing")?;
                owed.ids = self
                    .objects
                    .blob(listed.id)?
                    .lines()
                    .filter_map(|line| Id::from_hex(line).ok())
                    .collect();
                self.register(&owed)?;
            }
            (
                self.state.history_through,
                self.state.history_of,
                self.state.upload,
            ) = (upload.through, upload.git, None);
        }
        Ok(true)
    }

    /// The chunks stay in the store until they are all sent, so that an interrupted upload goes on.
    fn prepare_upload(&mut self) -> Result<Upload> {
        (self.options.progress)("Packing the git history");
        let mut after = self.state.clone();
        let owed = self
            .owed_history(
                &mut after,
                self.state.sent.through,
                &|seq| self.state.sent.contains(seq),
                false,
            )?
            .unwrap_or_default();
        self.state.withheld = after.withheld;
        let (writer, mut entries) = (self.store.writer(), Vec::new());
        for owed in &owed {
            entries.extend(self.pack_history(&writer, owed)?);
            let ids: String = owed.ids.iter().map(|id| format!("{id}\n")).collect();
            entries.push(Entry {
                name: owed.key.as_str().into(),
                kind: Kind::File,
                id: writer.blob(ids.as_bytes())?,
            });
        }
        let held = writer.nested_tree(entries)?;
        writer.finish()?;
        Ok(Upload {
            held: Some(held),
            sent_chunks: 0,
            owed,
            through: after.history_through,
            git: after.history_of,
        })
    }
}

enum Found {
    /// With the private path that keeps the newest state's objects back, if there is one.
    Objects(Owed, Option<String>),
    TooMuch,
}

fn holds(sorted: &[u8], id: &[u8]) -> bool {
    let (mut low, mut high) = (0, sorted.len() / id.len());
    while low < high {
        let middle = (low + high) / 2;
        match sorted[middle * id.len()..][..id.len()].cmp(id) {
            std::cmp::Ordering::Less => low = middle + 1,
            std::cmp::Ordering::Greater => high = middle,
            std::cmp::Ordering::Equal => return true,
        }
    }
    false
}
