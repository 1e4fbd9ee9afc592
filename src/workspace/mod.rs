//! A project as the CLI and the MCP server see it: both turn their arguments into calls on [`Workspace`].
//!
//! Its methods are in layers, and each file calls only those in the layers above it:
//!
//! 1. `open`: the project, its store and its remote.
//! 2. `paths`: arguments to paths. `inherited`: the snapshots of the machine that it was rescued from.
//! 3. `revisions` and `search`: arguments to snapshots.
//! 4. `look`, `actions`, `save`, `status`, `restore` and `recover`: the commands.
//!
//! `overview` is about all projects at once.

mod actions;
mod answer;
mod inherited;
mod look;
mod open;
mod overview;
mod paths;
mod recover;
mod restore;
mod revisions;
mod save;
mod search;
mod status;
mod viewer;

pub use actions::ActionSide;
pub use answer::Answer;
pub use look::{DiffDetail, FileRow, FindRequest};
pub use open::{ONLY_HERE, Workspace};
pub use overview::{Overview, ProjectRow};
pub use save::SaveRequest;
pub use status::{HeldPath, ProjectStatus, StatusFacts};
pub use viewer::Viewer;
