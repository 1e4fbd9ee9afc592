//! Snapshots to a remote, and back.
//!
//! `push` drives one type for each thing that is sent: `FilesBranch`, `StateBranch`, and the
//! `HistoryUpload` that adds git objects to the state branch. Whatever they commit has passed
//! `privacy`, and is pushed by `outgoing`. `encryption` wraps the bytes of the state branch.

mod context;
mod destination;
mod digests;
mod encryption;
mod files;
mod history;
mod identity;
mod manifest;
mod message;
mod names;
mod outgoing;
mod packs;
mod privacy;
mod probe;
mod prune;
mod push;
mod queue;
mod read;
mod record;
mod refusal;
mod retreat;
mod state;
mod status;
mod traffic;

pub use destination::{add_remote_entry, is_backup_clone, remote_for};
pub use encryption::{add_recipient, encrypts};
pub use identity::{is_meant_for_remote, is_opted_in, opt_in, was_published};
pub use probe::{check_reachable, check_writable};
pub use prune::{PrunePlan, plan_prune};
pub use push::{Contact, PushOptions, note_remote_damage, publish, recheck};
pub use queue::Pusher;
pub use read::{RemoteReader, RestorePoint, TreeGauge, list_projects};
pub use status::{Confirmed, LargeHistory, PushStatus};
pub use traffic::bytes_sent;
