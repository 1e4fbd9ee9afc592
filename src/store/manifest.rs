//! What a git tree cannot say about a snapshot: permissions, empty folders, and what was held back and why.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::entry::Kind;
use crate::text::{quote, unquote};

/// Permission bits. Only those that differ from the most common ones are listed, and empty folders.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Modes {
    /// For files, executables and folders.
    pub usual: [u32; 3],
    /// A folder's key ends in `/`, and the root's is `/`.
    pub listed: BTreeMap<BString, u32>,
}

impl Default for Modes {
    fn default() -> Self {
        Self {
            usual: [0o644, 0o755, 0o755],
            listed: BTreeMap::new(),
        }
    }
}

impl Modes {
    /// The kind's place in `usual`. Links have no permissions.
    pub fn slot(kind: Kind) -> Option<usize> {
        [Kind::File, Kind::Executable, Kind::Dir]
            .iter()
            .position(|known| *known == kind.whole())
    }

    pub fn key(path: &[u8], kind: Kind) -> BString {
        if kind == Kind::Dir {
            [path, b"/"].concat().into()
        } else {
            path.into()
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let [file, executable, folder] = self.usual;
        let mut lines = format!("usual {file:o} {executable:o} {folder:o}\n");
        for (path, mode) in &self.listed {
            lines += &format!("{mode:o} {}\n", quote(path));
        }
        lines.into_bytes()
    }

    pub fn decode(content: &[u8]) -> Result<Self> {
        let mut modes = Self::default();
        for line in content.lines() {
            modes
                .read_line(line)
                .context("a list of permissions is damaged")?;
        }
        Ok(modes)
    }

    /// `None` if the line is damaged.
    fn read_line(&mut self, line: &[u8]) -> Option<()> {
        let (first, rest) = line.split_once_str(" ")?;
        if first == b"usual" {
            let usual: Vec<u32> = rest.fields().map(parse_mode).collect::<Option<_>>()?;
            self.usual = usual.try_into().ok()?;
        } else {
            self.listed.insert(unquote(rest).ok()?, parse_mode(first)?);
        }
        Some(())
    }
}

fn parse_mode(octal: &[u8]) -> Option<u32> {
    let mode = u32::from_str_radix(octal.to_str().ok()?, 8).ok()?;
    (mode <= 0o7777).then_some(mode)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Keep {
    Shared,
    LocalOnly(Reason),
    Omitted(Reason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    Ignored,
    WasIgnored,
    Copy,
    Filtered,
    Setting,
    Unwelcome,
    LfsPointer,
    Refused,
    TooLargeForHosts,
    Rebuildable,
    LargeIgnoredFolder,
    LargeIgnoredFile,
    LargeUntracked,
    Excluded,
    Unreadable,
    Special,
    Ours,
    GitFolder,
    TooDeep,
    /// Written by a later version.
    Other,
    // The scan cache stores these as numbers, so new ones come last.
    UnreadableRules,
    /// A repair could not bring it back. With the empty path, it is not known what is missing.
    Lost,
    Secret,
    Pruned,
    AlwaysSaved,
    /// A database that kept changing, and whose lock could not be had.
    Busy,
    // These say why bulk data is not held.
    Behind,
    PastDataLimit,
    TooManyFiles,
    NoRoom,
    /// A file whose content a cloud drive has taken off the disk.
    Placeholder,
}

/// Each reason's word in a snapshot, and its explanation.
const REASONS: &[(Reason, &str, &str)] = &[
    (Reason::Ignored, "ignored", "ignored by git"),
    (
        Reason::WasIgnored,
        "was-ignored",
        "was ignored or private earlier, and is not committed",
    ),
    (
        Reason::Copy,
        "copy",
        "an uncommitted copy of a local-only file",
    ),
    (
        Reason::Filtered,
        "filtered",
        "under a git filter, such as git-crypt or one that strips notebooks",
    ),
    (Reason::Setting, "local-only", "matches local_only"),
    (
        Reason::Unwelcome,
        "unwelcome",
        "git hosts refuse this name or content",
    ),
    (
        Reason::LfsPointer,
        "lfs-pointer",
        "an LFS pointer, which hosts refuse without its content",
    ),
    (Reason::Refused, "refused", "refused by the remote"),
    (
        Reason::TooLargeForHosts,
        "over-100-mb",
        "over 100 MB, which hosts refuse",
    ),
    (Reason::Rebuildable, "rebuildable", "rebuildable"),
    (
        Reason::LargeIgnoredFolder,
        "large-ignored-folder",
        "an ignored folder past 2,000 files or 100 MB",
    ),
    (
        Reason::LargeIgnoredFile,
        "large-ignored-file",
        "ignored and larger than max_ignored_mb",
    ),
    (
        Reason::LargeUntracked,
        "large-untracked",
        "untracked and larger than max_file_mb",
    ),
    (
        Reason::Excluded,
        "excluded",
        "matches exclude or skip_paths",
    ),
    (Reason::Unreadable, "unreadable", "unreadable"),
    (Reason::Special, "special", "a FIFO, socket or device"),
    (
        Reason::Ours,
        "ours",
        "a backup store or remote, or a mount of the home folder",
    ),
    (
        Reason::GitFolder,
        "git-folder",
        "a .git that is damaged or inside an ignored folder",
    ),
    (Reason::TooDeep, "too-deep", "more than 200 folders deep"),
    (
        Reason::Other,
        "other",
        "for a reason that a later version knows",
    ),
    (
        Reason::UnreadableRules,
        "unreadable-rules",
        "under an ignore or attributes file that cannot be read",
    ),
    (Reason::Lost, "lost", "lost to damage in the store"),
    (
        Reason::Secret,
        "secret",
        "holds a credential that is not committed",
    ),
    (
        Reason::Pruned,
        "pruned",
        "pruned from the remote, so not pushed even encrypted",
    ),
    (
        Reason::AlwaysSaved,
        "always-save",
        "too large to share, and matches always_save",
    ),
    (
        Reason::Busy,
        "busy",
        "a database that was too busy to be read in one piece",
    ),
    (
        Reason::Behind,
        "behind",
        "bulk data whose copy was not current",
    ),
    (
        Reason::PastDataLimit,
        "past-data-limit",
        "bulk data past max_data_gb",
    ),
    (
        Reason::TooManyFiles,
        "too-many-files",
        "an ignored folder past 100,000 files",
    ),
    (
        Reason::NoRoom,
        "no-room",
        "bulk data for which max_store_gb or the disk left no room",
    ),
    (
        Reason::Placeholder,
        "placeholder",
        "only in the cloud, and not downloaded",
    ),
];

impl Reason {
    pub fn from_number(number: u8) -> Option<Self> {
        REASONS
            .iter()
            .map(|(reason, ..)| *reason)
            .find(|reason| *reason as u8 == number)
    }

    fn row(self) -> &'static (Reason, &'static str, &'static str) {
        REASONS
            .iter()
            .find(|(reason, ..)| *reason == self)
            .expect("every reason has a row")
    }

    /// Whether it keeps a path out of the shared and local-only files, and makes it bulk.
    pub fn makes_bulk(self) -> bool {
        matches!(
            self,
            Self::LargeIgnoredFolder
                | Self::LargeIgnoredFile
                | Self::LargeUntracked
                | Self::GitFolder
        )
    }

    pub fn is_about_bulk(self) -> bool {
        self.makes_bulk() || self.leaves_out_bulk()
    }

    pub fn leaves_out_bulk(self) -> bool {
        matches!(
            self,
            Self::Behind | Self::PastDataLimit | Self::TooManyFiles | Self::NoRoom
        )
    }

    pub fn explanation(self) -> &'static str {
        self.row().2
    }
}

/// A path that is not shared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub path: BString,
    pub omitted: bool,
    pub reason: Reason,
}

impl Note {
    pub fn omission(path: impl Into<BString>, reason: Reason) -> Self {
        Self {
            path: path.into(),
            omitted: true,
            reason,
        }
    }

    /// Whether the path is held as bulk data, apart from what other notes omit under it.
    pub fn is_bulk(&self) -> bool {
        !self.omitted && self.reason.makes_bulk()
    }

    /// Whether the path is bulk data, held or not.
    pub fn is_about_bulk(&self) -> bool {
        self.reason.is_about_bulk()
    }

    pub fn is_local_only(&self) -> bool {
        !self.omitted && !self.reason.makes_bulk()
    }
}

pub fn encode_notes(notes: &[Note]) -> Vec<u8> {
    let mut lines = String::new();
    for note in notes {
        let keep = if note.omitted { "omitted" } else { "local" };
        let (_, reason, _) = note.reason.row();
        lines += &format!("{keep} {reason} {}\n", quote(&note.path));
    }
    lines.into_bytes()
}

pub fn decode_notes(content: &[u8]) -> Result<Vec<Note>> {
    let read = |line: &[u8]| {
        let (keep, rest) = line.split_once_str(" ")?;
        let (word, path) = rest.split_once_str(" ")?;
        let reason = REASONS
            .iter()
            .find(|row| row.1.as_bytes() == word)
            .map_or(Reason::Other, |row| row.0);
        Some(Note {
            path: unquote(path).ok()?,
            omitted: keep == b"omitted",
            reason,
        })
    };
    content
        .lines()
        .map(read)
        .collect::<Option<_>>()
        .context("a list of omitted paths is damaged")
}
