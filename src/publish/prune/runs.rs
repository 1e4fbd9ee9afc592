//! Which packs of a state branch only the dropped snapshots need.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::age::AgeVerdicts;
use crate::publish::message::{AFRESH, FILES_TREE};
use crate::publish::names::{PACKS_FOLDER, STATE_OWNER};
use crate::publish::packs::PackName;
use crate::publish::read::state_commits;
use crate::publish::runs::Afresh;
use crate::store::{Commit, Id, Objects};
use crate::text::MB;

/// A git history up to this size is sent again whenever that frees anything at once.
const SMALL_HISTORY_BYTES: u64 = 32 * MB;

/// Whether a branch's packs of git history may go. They may only if this store is the one that wrote
/// them, has sent all that it owes, and shares them with no other worktree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HistoryPacks {
    Stay,
    MayGo,
}

struct PackOnBranch {
    /// The position of the last commit that has a chunk of it.
    position: usize,
    owner: String,
    bytes: u64,
}

pub struct StateRuns {
    commits: Vec<(Id, Commit)>,
    packs: BTreeMap<String, PackOnBranch>,
    /// The positions of the snapshots that stay.
    kept: Vec<usize>,
    history: HistoryPacks,
}

impl StateRuns {
    pub fn read(
        objects: &Objects,
        tip: Id,
        ages: &AgeVerdicts,
        history: HistoryPacks,
    ) -> Result<Self> {
        let commits = state_commits(objects, tip)?;
        let mut packs = BTreeMap::new();
        for (position, (_, commit)) in commits.iter().enumerate() {
            for file in objects.files(commit.tree)? {
                let path = file.name.to_string();
                if let Some((folder, _)) = path
                    .strip_prefix(PACKS_FOLDER)
                    .and_then(|rest| rest.split_once('/'))
                    && let Some(name) = PackName::parse(folder)
                {
                    let owner = name.owner.into();
                    let new = PackOnBranch {
                        position,
                        owner,
                        bytes: 0,
                    };
                    let pack = packs.entry(folder.to_string()).or_insert(new);
                    pack.position = position;
                    pack.bytes += objects.size(file.id)?;
                }
            }
        }
        let is_snapshot = |at: &usize| commits[*at].1.trailer(FILES_TREE).is_some();
        let mut kept = Vec::from_iter((0..commits.len()).filter(is_snapshot));
        let newest = kept.last().copied();
        kept.retain(|at| Some(*at) == newest || !ages.drops(commits[*at].0, &commits[*at].1));
        Ok(Self {
            commits,
            packs,
            kept,
            history,
        })
    }

    /// Those from before the last full pack that comes no later than the first snapshot that stays.
    pub fn spent_packs(&self) -> BTreeSet<String> {
        let state_start = self.start_of_run(Afresh::State);
        let mut history_start = 0;
        if self.history == HistoryPacks::MayGo {
            history_start = self.start_of_run(Afresh::All);
        }
        let is_spent = |pack: &PackOnBranch| match pack.owner.as_str() {
            STATE_OWNER => pack.position < state_start,
            _ => pack.position < history_start,
        };
        let spent = self.packs.iter().filter(|(_, pack)| is_spent(pack));
        spent.map(|(name, _)| name.clone()).collect()
    }

    fn start_of_run(&self, extent: Afresh) -> usize {
        let first_kept = self.kept.first().copied().unwrap_or(0);
        (0..=first_kept)
            .rfind(|at| self.starts(*at, extent))
            .unwrap_or(0)
    }

    fn starts(&self, position: usize, extent: Afresh) -> bool {
        let word = self.commits[position].1.trailer(AFRESH);
        word == Some(extent.word()) || word == Some(Afresh::All.word())
    }

    /// What the branch's writer should send whole, so that this prune or a later one can free more.
    pub fn wanted_start(&self) -> Option<Afresh> {
        let spent = self.spent_packs();
        let mut sizes = BTreeMap::<&str, Vec<u64>>::new();
        for (_, pack) in self.packs.iter().filter(|(name, _)| !spent.contains(*name)) {
            sizes.entry(&pack.owner).or_default().push(pack.bytes);
        }
        let state_packs = sizes.remove(STATE_OWNER).map_or(0, |packs| packs.len());
        let total: u64 = sizes.values().flatten().sum();
        let first_packs: u64 = sizes.values().filter_map(|packs| packs.iter().max()).sum();
        let has_doubled = total >= 2 * first_packs;
        let is_only_newest_kept = self.kept.len() == 1;
        let is_history_worth_it = if is_only_newest_kept {
            total > first_packs && (total <= SMALL_HISTORY_BYTES || has_doubled)
        } else {
            let was_restarted = self.kept.iter().any(|at| self.starts(*at, Afresh::All));
            has_doubled && total > SMALL_HISTORY_BYTES && !was_restarted
        };
        if self.history == HistoryPacks::MayGo && is_history_worth_it {
            return Some(Afresh::All);
        }
        (is_only_newest_kept && state_packs > 1).then_some(Afresh::State)
    }
}
