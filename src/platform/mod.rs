//! Everything that differs between operating systems, behind one set of names.

#[cfg(unix)]
mod crash;
mod paths;
mod read;
mod stat;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
mod threads;
mod write;

#[cfg(unix)]
pub use crash::*;
pub use paths::*;
pub use read::*;
pub use stat::Stat;
pub use system::*;
pub use threads::{join_threads, threads};
pub use write::*;
