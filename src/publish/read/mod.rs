//! Reads a project back from a remote, into a scratch repository. Nothing on the remote is trusted.

mod ancestry;
mod gauge;
mod points;
mod projects;
mod reader;
mod unpack;

pub use ancestry::ancestry;
pub use gauge::TreeGauge;
pub use points::RestorePoint;
pub use projects::list_projects;
pub use reader::{RemoteReader, read_state};
pub use unpack::{RemotePacks, Unpacker, packs_on, state_commits};
