//! One way in which the user is not protected.

use serde::{Serialize, Serializer};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Gap {
    pub kind: GapKind,
    pub message: String,
    /// The next step.
    pub fix: String,
}

/// Programs go by these names, so none may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapKind {
    BadSettings,
    NoRemote,
    NoHooks,
    Paused,
    NotBlocking,
    SameDisk,
    RemoteMissing,
    Skipped,
    NotPublished,
    Unpushed,
    PrivateNotPushed,
    NotSaved,
    NoRoom,
    Damaged,
}

impl GapKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::BadSettings => "bad-settings",
            Self::NoRemote => "no-remote",
            Self::NoHooks => "no-hooks",
            Self::Paused => "paused",
            Self::NotBlocking => "not-blocking",
            Self::SameDisk => "same-disk",
            Self::RemoteMissing => "remote-missing",
            Self::Skipped => "skipped",
            Self::NotPublished => "not-published",
            Self::Unpushed => "unpushed",
            Self::PrivateNotPushed => "private-not-pushed",
            Self::NotSaved => "not-saved",
            Self::NoRoom => "no-room",
            Self::Damaged => "damaged",
        }
    }

    pub fn gap(self, message: impl Into<String>, fix: impl Into<String>) -> Gap {
        Gap {
            kind: self,
            message: message.into(),
            fix: fix.into(),
        }
    }
}

impl Serialize for GapKind {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(self.name())
    }
}
