//! Finding a project's root, what it is called, and where its store is.

mod find;
mod identity;
mod moves;
mod names;
mod place;
mod record;
mod root;

pub use find::can_be_project;
pub use identity::project_id;
pub use moves::present_path;
pub use record::{FORMAT, FormerFolder, StoreRecord};
pub use root::Project;
