//! The git objects that snapshots name. They travel on the state branch: a few along with the
//! state, and many in a resumable upload that holds no lock which a push of the files needs.

mod owed;
mod registry;
mod upload;

pub use owed::{HistorySearch, OwedHistory, SearchLimit};
pub use registry::SentRegistry;
pub use upload::{HistoryUpload, UploadEnd};
