//! One scan's bulk data: chooses what is held, and copies as much of that as the scan may wait for.

use std::collections::HashSet;
use std::hash::Hash;
use std::time::{Duration, Instant};

use anyhow::Result;
use bstr::BString;
use xxhash_rust::xxh3::Xxh3;

use super::assemble::{BulkAssembly, CapturedBulk};
use super::budget::DataBudget;
use super::cache::CopiedFile;
use super::copy::{BulkCopier, CopyOutcome};
use super::progress;
use super::shelf::FileClone;
use super::survey::{BulkUnit, Surveyor};
use super::wait::{BulkNeed, BulkWait};
use crate::capture::policy::PathPolicy;
use crate::store::{
    BulkStamps, Lock, LockName, Note, Objects, Parts, Reason, Stamp, Store, Writer,
};
use crate::text::MB;

/// Reading stops after the first, and cloning after the second. The rest of a second is for flushing.
const BRIEF_READING: Duration = Duration::from_millis(650);
const BRIEF_CLONING: Duration = Duration::from_millis(800);
/// More than this with no earlier version could not be read in that time, so it is not begun.
const BRIEF_NEW_BYTES: u64 = 64 * MB;
/// How much is saved past the limit because it is about to be destroyed.
const THREATENED_BYTES: u64 = 1024 * MB;

pub struct BulkPass<'a> {
    pub store: &'a Store,
    pub policy: &'a PathPolicy<'a>,
    pub objects: &'a Objects,
    /// The scan's own, which takes the trees and lists. If it is dry, no file is read.
    pub writer: &'a Writer,
    pub previous: Parts,
    pub wait: BulkWait<'a>,
    /// Files that are read whatever their stats say, and count as threatened.
    pub reread: Option<&'a HashSet<BString>>,
    /// The snapshot's most common permissions.
    pub usual_modes: [u32; 3],
    pub started: Instant,
}

/// What is known of the units before any is read. Each list has places among them.
#[derive(Default)]
struct CopyPlan {
    /// Those that are to be read count as behind until they have been.
    outcomes: Vec<CopyOutcome>,
    needed: Vec<usize>,
    others: Vec<usize>,
}

impl BulkPass<'_> {
    /// `notes` are the walk's, and `taken` has the files under their paths that the walk has saved.
    pub fn run(&self, notes: &[Note], taken: &HashSet<BString>) -> Result<CapturedBulk> {
        let surveyor = Surveyor {
            policy: self.policy,
            taken,
            deadline: self.patience(),
        };
        let surveys = surveyor.survey(notes)?;
        let budget = DataBudget::of(self.store, self.policy.settings);
        let assembly = BulkAssembly::new(&surveys, self.rules(budget), self.usual_modes);
        // If these are damaged, the scan only has more to work out.
        let earlier = BulkStamps::read(self.objects, self.previous.bulk).unwrap_or_default();
        if self.reread.is_none()
            && let Some(same) = assembly.as_before(self.objects, self.previous.bulk, &earlier)
        {
            return Ok(same);
        }
        let units = surveyor.units(&surveys);
        let mut copier = BulkCopier::new(self.store, self.objects, self.previous);
        let mut plan = self.plan(&copier, &units, budget, earlier.rules);
        if !self.writer.is_dry() {
            self.copy(&mut copier, &units, &mut plan)?;
        }
        let captured = assembly.write(self.store, self.writer, &units, plan.outcomes)?;
        if captured.is_behind && !self.writer.is_dry() {
            progress::mark_behind(self.store)?;
        }
        Ok(captured)
    }

    /// When to give up on what is needed.
    fn patience(&self) -> Instant {
        match self.wait {
            _ if self.reread.is_some() || self.writer.is_dry() => Lock::patience(),
            BulkWait::Briefly => self.started + BRIEF_READING,
            BulkWait::For { deadline, .. } => deadline,
            BulkWait::ForAll | BulkWait::Taking(_) => Lock::patience(),
        }
    }

    fn rules(&self, budget: DataBudget) -> Stamp {
        let mut hasher = Xxh3::new();
        (budget, self.usual_modes).hash(&mut hasher);
        Stamp(hasher.digest128())
    }

    fn is_to_be_reread(&self, unit: &BulkUnit) -> bool {
        self.reread
            .is_some_and(|paths| unit.seen().any(|file| paths.contains(&file.path)))
    }

    fn need_for(&self, unit: &BulkUnit) -> BulkNeed {
        match self.wait {
            _ if self.is_to_be_reread(unit) => BulkNeed::Threatened,
            BulkWait::For { need, .. } => {
                let each = unit.seen().map(|file| need(&file.path, unit.reason));
                each.max().unwrap_or(BulkNeed::None)
            }
            BulkWait::ForAll => BulkNeed::Awaited,
            BulkWait::Briefly | BulkWait::Taking(_) => BulkNeed::None,
        }
    }

    fn plan(
        &self,
        copier: &BulkCopier,
        units: &[BulkUnit],
        budget: DataBudget,
        earlier_rules: Stamp,
    ) -> CopyPlan {
        let fitting = budget.count_fitting(units);
        let has_same_rules = earlier_rules == self.rules(budget);
        let mut spare = THREATENED_BYTES;
        let mut plan = CopyPlan::default();
        for (at, unit) in units.iter().enumerate() {
            let need = self.need_for(unit);
            let current = self.current(copier, unit);
            // Letting go of an unchanged copy would free nothing, and look like a deletion.
            let stays = has_same_rules && current.as_ref().is_some_and(|files| copier.holds(files));
            let mut is_wanted = at < fitting || stays;
            if !is_wanted && need == BulkNeed::Threatened && unit.size() <= spare {
                spare -= unit.size();
                is_wanted = true;
            }
            plan.outcomes.push(match current {
                _ if !is_wanted => Err(budget.reason_to_leave(unit)),
                Some(files) => Ok(files),
                None if need == BulkNeed::None => {
                    plan.others.push(at);
                    Err(Reason::Behind)
                }
                None => {
                    plan.needed.push(at);
                    Err(Reason::Behind)
                }
            });
        }
        plan
    }

    fn current(&self, copier: &BulkCopier, unit: &BulkUnit) -> Option<Vec<CopiedFile>> {
        match self.wait {
            _ if self.is_to_be_reread(unit) => None,
            BulkWait::Taking(copied) => copier
                .current(unit)
                .or_else(|| copied.get(&unit.first().path).cloned()),
            _ => copier.current(unit),
        }
    }

    fn copy(&self, copier: &mut BulkCopier, units: &[BulkUnit], plan: &mut CopyPlan) -> Result<()> {
        if plan.needed.is_empty() && plan.others.is_empty() {
            return Ok(());
        }
        let promising = self.promising(copier, units, &plan.others)?;
        for (places, deadline) in [
            (&promising, self.started + BRIEF_READING),
            (&plan.needed, self.patience()),
        ] {
            let chosen = Vec::from_iter(places.iter().map(|at| &units[*at]));
            let outcomes = copier.copy_all(&chosen, &|| Instant::now() < deadline)?;
            for (at, outcome) in places.iter().zip(outcomes) {
                plan.outcomes[*at] = outcome;
            }
        }
        copier.forget_all_but(units);
        copier.flush()?;
        let is_behind = |at: &&usize| matches!(plan.outcomes[**at], Err(Reason::Behind));
        self.shelve(plan.others.iter().filter(is_behind).map(|at| &units[*at]))
    }

    /// Those that stand a chance of being read in the short time that there is.
    fn promising(
        &self,
        copier: &BulkCopier,
        units: &[BulkUnit],
        places: &[usize],
    ) -> Result<Vec<usize>> {
        let is_being_copied = self.store.try_lock(LockName::Bulk)?.is_none();
        let mut new_bytes = 0;
        let mut promising = places.to_vec();
        promising.retain(|at| {
            let unit = &units[*at];
            if is_being_copied || copier.earlier_version(&unit.first().path).is_none() {
                new_bytes += unit.size();
                return new_bytes <= BRIEF_NEW_BYTES;
            }
            true
        });
        Ok(promising)
    }

    /// The largest come first, since the others are the sooner read.
    fn shelve<'u>(&self, units: impl DoubleEndedIterator<Item = &'u BulkUnit<'u>>) -> Result<()> {
        for unit in units.rev() {
            let path = &unit.first().path;
            if Instant::now() > self.started + BRIEF_CLONING || !unit.first().stat.is_file() {
                break;
            }
            let Some(clone) = FileClone::of(self.store, &self.policy.on_disk(path)) else {
                break;
            };
            clone.shelve(path, unit.stamp)?;
        }
        Ok(())
    }
}
