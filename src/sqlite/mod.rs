//! Users' SQLite databases, as files. A database and its logs are one thing: any of them without the
//! others is a different database, or a broken one. SQLite itself is never run on them, since it writes.

mod files;
mod steady;
mod wal;

pub use files::{
    HEADER, INDEX, LOGS, MEMBERS, beside, database_named_by, has_header, is_database, is_in_use,
    is_log, members_of, with_suffix,
};
pub use steady::{DatabaseFile, are_as_read, read_plainly, read_steadily};
pub use wal::CommittedPages;
