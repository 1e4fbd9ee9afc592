//! Rebuilds a project from a remote alone.
//!
//! `choice` picks the machine and the snapshot, `inheritance` sets this machine up to keep private what
//! was private, and `one` then writes the project into its `folder`.

mod choice;
mod folder;
mod inheritance;
mod one;
mod request;

pub use choice::pick_point;
pub use folder::folder_name;
pub use one::{RescueOutcome, rescue, rescue_unless_done};
pub use request::{RescueReport, RescueRequest};
