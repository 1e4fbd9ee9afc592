//! Finding a project's root, what it is called, and where its store is.

mod find;
mod identity;
mod names;
mod record;
mod root;

pub use find::can_be_project;
pub use identity::project_id;
pub use record::{FORMAT, RECORD_FILE, StoreRecord};
pub use root::Project;

// SHIM: use `DataFile::Stores.path()`
pub fn stores_dir() -> anyhow::Result<std::path::PathBuf> {
    crate::config::locations::DataFile::Stores.path()
}
