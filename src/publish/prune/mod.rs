//! Rewrites a project's branches on the remote, without old snapshots or without a path.

mod age;
mod plan;
mod rewrite;
mod search;

pub use plan::{PrunePlan, plan_prune};
