//! What a watcher of folders reports, in the same terms on every system.

use bstr::BString;

/// Paths start at the watched root.
#[derive(Debug, PartialEq)]
pub enum FolderEvent {
    /// A file was made, changed or deleted.
    Altered(BString),
    /// A file left this path or came to it.
    Renamed(BString),
    /// A folder came, went or changed hands. Nothing at or under the path is watched any more.
    Replaced(BString),
}

impl FolderEvent {
    /// For when events have been lost.
    pub(super) fn everything() -> Self {
        Self::Replaced(BString::default())
    }

    pub fn path(&self) -> &BString {
        let (Self::Altered(path) | Self::Renamed(path) | Self::Replaced(path)) = self;
        path
    }
}
