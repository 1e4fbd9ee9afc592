//! A tree's entries, and how their names are stored.

use std::borrow::Cow;

use bstr::BString;

use super::id::Id;
use crate::platform::Stat;

/// To git a file in chunks is a folder. These prefixes of its name tell the two apart.
const CHUNKED_FILE: &[u8] = b".claude-backup-chunks.";
const CHUNKED_EXECUTABLE: &[u8] = b".claude-backup-xchunks.";
/// The prefix of a name that git would object to, or that could be taken for one with a prefix.
const LITERAL: &[u8] = b".claude-backup-name.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    File,
    Executable,
    Link,
    Dir,
    /// A submodule's commit. We never write one, but a project's or a stranger's tree may have it.
    Gitlink,
    /// The id of these two is that of a tree of chunks.
    ChunkedFile,
    ChunkedExecutable,
}

impl Kind {
    pub fn git_mode(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
            Self::Dir | Self::ChunkedFile | Self::ChunkedExecutable => "40000",
            Self::Gitlink => "160000",
        }
    }

    pub fn of(stat: &Stat) -> Self {
        if stat.is_dir() {
            Self::Dir
        } else if stat.is_symlink() {
            Self::Link
        } else if stat.mode & 0o100 != 0 {
            Self::Executable
        } else {
            Self::File
        }
    }

    /// Whether it is a regular file, however that is stored.
    pub fn is_file(self) -> bool {
        matches!(self.whole(), Self::File | Self::Executable)
    }

    pub fn is_chunked(self) -> bool {
        self != self.whole()
    }

    /// Whether its object is a tree.
    pub fn is_tree(self) -> bool {
        self == Self::Dir || self.is_chunked()
    }

    /// The kind of the same thing when it is not in chunks.
    pub fn whole(self) -> Self {
        match self {
            Self::ChunkedFile => Self::File,
            Self::ChunkedExecutable => Self::Executable,
            other => other,
        }
    }

    pub fn in_chunks(self) -> Self {
        match self {
            Self::File => Self::ChunkedFile,
            Self::Executable => Self::ChunkedExecutable,
            other => other,
        }
    }

    /// The same kind, stored in the way that `other` is.
    pub fn stored_like(self, other: Self) -> Self {
        if other.is_chunked() {
            self.in_chunks()
        } else {
            self.whole()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: BString,
    pub kind: Kind,
    pub id: Id,
}

pub(super) fn stored_name(name: &[u8], kind: Kind) -> Cow<'_, [u8]> {
    let has_prefix = || read_name(name, Kind::Dir).0 != name;
    let prefix = match kind {
        Kind::ChunkedFile => CHUNKED_FILE,
        Kind::ChunkedExecutable => CHUNKED_EXECUTABLE,
        _ if name == b".git" || has_prefix() => LITERAL,
        _ => return name.into(),
    };
    [prefix, name].concat().into()
}

/// `kind` is what git takes the entry for.
pub(super) fn read_name(stored: &[u8], kind: Kind) -> (&[u8], Kind) {
    if !stored.starts_with(b".claude-backup-") {
        return (stored, kind);
    }
    let prefixes = [
        (LITERAL, kind),
        (CHUNKED_FILE, Kind::ChunkedFile),
        (CHUNKED_EXECUTABLE, Kind::ChunkedExecutable),
    ];
    let read = |(prefix, meant): (&[u8], Kind)| {
        let name = stored.strip_prefix(prefix)?;
        (meant.is_tree() == kind.is_tree() && !name.is_empty()).then_some((name, meant))
    };
    prefixes
        .into_iter()
        .find_map(read)
        .unwrap_or((stored, kind))
}
