//! Turns command text into a risk and its targets, without running anything.
//!
//! Calling a harmful command read-only is the one mistake that loses data, so every doubt raises
//! the class. `syntax` finds the commands in a line, `rules` knows what each program does, and
//! `wiring` joins the two. docs/shell-rules.md explains how to add a rule.

mod assess;
mod engine;
mod footprint;
mod out_of_reach;
mod risk;
mod rules;
mod shortcut;
mod syntax;
mod wiring;

pub use assess::assess;
pub(crate) use assess::assess_with_footprint;
pub(crate) use engine::DatabaseEngine;
pub(crate) use footprint::{Footprint, FootprintPath, MAX_FOOTPRINT_PATHS, Touch};
pub(crate) use out_of_reach::{Aim, LossKind, OutOfReach};
pub use risk::{Class, Reach, Risk, Target};
pub use shortcut::is_plainly_read_only;
pub use syntax::dialect::Dialect;
