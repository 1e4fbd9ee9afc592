//! `backup-state/<project>/<store>`: all of a snapshot but its shared files. Local-only files are
//! part of it only when it is encrypted.

mod batch;
mod branch;

pub use batch::StateBatch;
pub use branch::StateBranch;
