//! The commits of a fetched branch, in order.

use std::collections::HashSet;

use anyhow::Result;

use super::gauge::TreeGauge;
use crate::store::{Commit, Id, Objects};

enum AncestryStep {
    Read(Id),
    /// All of its parents have been listed.
    List(Id, Commit),
}

/// Every commit behind `tip`, each after its parents.
pub fn ancestry(objects: &Objects, tip: Id) -> Result<Vec<(Id, Commit)>> {
    let mut ordered = Vec::new();
    let mut gauge = TreeGauge::new(objects);
    let mut seen = HashSet::new();
    let mut pending = vec![AncestryStep::Read(tip)];
    while let Some(step) = pending.pop() {
        match step {
            AncestryStep::List(id, commit) => ordered.push((id, commit)),
            AncestryStep::Read(id) if seen.insert(id) => {
                gauge.require_small(id)?;
                let commit = objects.commit(id)?;
                let parents = commit.parents.clone();
                pending.push(AncestryStep::List(id, commit));
                // A merge's second parent was on the remote first, and so is listed first.
                pending.extend(parents.into_iter().map(AncestryStep::Read));
            }
            AncestryStep::Read(_) => {}
        }
    }
    Ok(ordered)
}
