//! Reads a project back from a remote, into a scratch repository. Nothing on the remote is trusted.

mod ancestry;
mod catalog;
mod download;
mod gauge;
mod joining;
mod older_state;
mod points;
mod projects;
mod reader;
mod state;
mod unpack;
mod unseal;

pub use ancestry::ancestry;
pub use catalog::{RemoteAccess, SealedRun};
pub use download::Download;
pub use gauge::TreeGauge;
pub use points::RestorePoint;
pub use projects::{RemoteProject, list_projects};
pub use reader::RemoteReader;
pub use state::{FetchedParts, KeyFit, UnpackedPoint, read_state};
pub use unpack::{RemotePacks, Unpacker, packs_on, state_commits};
pub use unseal::unseal;
