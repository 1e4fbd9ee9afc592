//! Rewrites a project's branches on the remote, without old snapshots or without a path.

mod age;
mod clear;
mod plan;
mod request;
mod rewrite;
mod runs;
mod scope;
mod sealed;
mod search;

pub use plan::{PrunePlan, plan_prune};
pub use request::PruneRequest;
