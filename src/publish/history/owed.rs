//! Finds the git objects that published snapshots name, and the remote lacks.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use bstr::BString;

use super::registry::SentRegistry;
use crate::publish::context::PushContext;
use crate::publish::packs::{Packer, StateFile};
use crate::publish::privacy::{Cleared, HistoryObject, HistoryVerdict};
use crate::publish::record::{FilesRecord, HistoryLabel, StateRecord};
use crate::publish::{digests, refusal};
use crate::store::repo_state::RepoState;
use crate::store::{Closure, Id};
use crate::text::{self, MB};

const FEW_OBJECTS: usize = 3000;
const FEW_BYTES: u64 = 4 * MB;

/// Objects of one history that the remote lacks.
pub struct OwedHistory {
    pub label: HistoryLabel,
    pub objects: Vec<Cleared<HistoryObject>>,
    /// The path that keeps the objects of the newest state back, if there is one.
    private_path: Option<BString>,
}

impl OwedHistory {
    pub fn pack(&self, packer: &Packer, files: &FilesRecord) -> Result<Vec<StateFile>> {
        packer.history(&self.label.copy()?, &self.objects, files.batch_bytes())
    }

    pub fn ids(&self) -> Vec<Id> {
        self.objects.iter().map(Cleared::id).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SearchLimit {
    /// Gives up at more than a hook should wait for.
    Few,
    Unlimited,
}

pub struct HistorySearch<'a> {
    pub context: &'a PushContext<'a>,
    pub files: &'a FilesRecord,
    pub limit: SearchLimit,
}

impl HistorySearch<'_> {
    /// What the published snapshots up to `through` need, which `record` then counts as sent. If
    /// that is past the limit, nothing is returned and `record` goes on owing it.
    pub fn run(
        &self,
        record: &mut StateRecord,
        through: u64,
        is_published: &dyn Fn(u64) -> bool,
    ) -> Result<Vec<OwedHistory>> {
        if self.limit == SearchLimit::Few && record.upload.is_some() {
            return Ok(Vec::new());
        }
        let check = self.context.privacy(self.files);
        let rules = check.rules_digest();
        let mut last_git = record.history_of;
        if record.withheld.values().any(|(old, _)| *old != rules) {
            last_git = None;
        }
        let readable = self.context.snapshots_after(record.history_through)?;
        // What a damaged snapshot names is unknown, so the remote cannot be said to have its state.
        for seq in readable.damaged {
            record.sent.remove(seq);
        }
        let mut by_history = BTreeMap::<String, Vec<RepoState>>::new();
        for snapshot in readable.snapshots {
            if snapshot.seq > through || !is_published(snapshot.seq) {
                continue;
            }
            let git = snapshot.parts(&self.context.objects)?.git;
            if last_git == Some(git) {
                continue;
            }
            last_git = Some(git);
            for state in check.repositories(git)? {
                let key = state.about.history.clone();
                by_history.entry(key).or_default().push(state);
            }
        }

        let mut all = Vec::new();
        for states in by_history.values() {
            let Some(owed) = self.search_history(states)? else {
                return Ok(Vec::new());
            };
            self.note_withholding(record, &owed, &rules);
            if !owed.objects.is_empty() {
                all.push(owed);
            }
        }
        record.history_through = record.history_through.max(through);
        record.history_of = last_git;
        Ok(all)
    }

    fn note_withholding(&self, record: &mut StateRecord, owed: &OwedHistory, rules: &str) {
        let key = &owed.label.key;
        let Some(path) = &owed.private_path else {
            record.withheld.remove(key);
            return;
        };
        let path = text::printable(path);
        if !record.withheld.contains_key(key) {
            let notice = refusal::history_withheld(&path, &self.files.pruned);
            self.context.store.notify(&notice);
        }
        record.withheld.insert(key.clone(), (rules.into(), path));
    }

    /// `states` are those of one history, oldest first. `None` if they need more than the limit.
    fn search_history(&self, states: &[RepoState]) -> Result<Option<OwedHistory>> {
        let mut owed = OwedHistory {
            label: HistoryLabel {
                key: states[0].about.history.clone(),
                sha256: states[0].about.sha256,
                shallow: String::new(),
            },
            objects: Vec::new(),
            private_path: None,
        };
        let history = owed.label.copy()?;
        history.create()?;
        let objects = history.objects()?;
        let registry = SentRegistry::open(self.context, &history)?;
        let sent = registry.objects()?;
        owed.label.shallow = registry.holders.shallow;

        let mut found = HashSet::new();
        let mut bytes = 0;
        for state in states {
            let cut = digests::of_shallow_commits(&state.shallow(&self.context.objects)?);
            let is_known = |id| sent.contains(id) || found.contains(&id);
            let mut closure = Closure::new(&objects);
            closure.is_known = &is_known;
            // Once a shallow clone is deepened, the commits that were sent have unsent parents.
            closure.rewalks_commits = !owed.label.shallow.is_empty() && owed.label.shallow != cut;
            if self.limit == SearchLimit::Few {
                closure.limit = FEW_OBJECTS;
            }
            let new = match self.context.privacy(self.files).history(closure, state)? {
                HistoryVerdict::Cleared(new) => new,
                HistoryVerdict::Unfinished => return Ok(None),
                HistoryVerdict::Private(path) => {
                    owed.private_path = Some(path);
                    continue;
                }
            };
            if self.limit == SearchLimit::Few {
                let sizes = new.iter().map(|object| objects.size(object.id()));
                bytes += sizes.sum::<Result<u64>>()?;
                if bytes > FEW_BYTES {
                    return Ok(None);
                }
            }
            found.extend(new.iter().map(Cleared::id));
            owed.objects.extend(new);
            owed.label.shallow = cut;
            owed.private_path = None;
        }
        Ok(Some(owed))
    }
}
