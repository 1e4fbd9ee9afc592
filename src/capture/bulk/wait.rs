//! How long a scan waits for bulk data.

use std::collections::HashMap;
use std::time::Instant;

use bstr::BString;

use super::cache::CopiedFile;
use crate::store::Reason;

/// By the path of each one's first file.
pub type CopiedUnits = HashMap<BString, Vec<CopiedFile>>;

#[derive(Clone, Copy)]
pub enum BulkWait<'a> {
    /// Under a second. The snapshot says what was not current by then.
    Briefly,
    /// For a command that destroys something. `need` is given each file's path, and why that is bulk.
    For {
        need: &'a (dyn Fn(&[u8], Reason) -> BulkNeed + Sync),
        deadline: Instant,
    },
    ForAll,
    /// Briefly, but these have just been read, and are taken even if they have changed again.
    Taking(&'a CopiedUnits),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BulkNeed {
    None,
    /// It may be destroyed, so it is waited for if it is within `max_data_gb`.
    Awaited,
    /// It is about to be destroyed, so it is saved even past that.
    Threatened,
}
