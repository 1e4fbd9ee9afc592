//! What the classifier answers.

use std::path::PathBuf;

use serde::Serialize;

/// The default is `Destructive`, so that a class that nobody set never lets a command run unsaved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    ReadOnly,
    Unknown,
    #[default]
    Destructive,
}

impl Class {
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::Unknown => "unknown",
            Self::Destructive => "destructive",
        }
    }
}

/// How much of what is at a path is in danger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// The file or link, or the folder with all that is in it.
    Whole,
    /// As much as `Whole`, but it is kept under another name.
    Moved,
    /// A file's content. A symlink is followed.
    Content,
    /// Some of the files under it. Which ones is not known.
    Part,
    /// The files under it that git tracks.
    Tracked,
    /// The files under it that git neither tracks nor ignores.
    Untracked,
    /// The files under it that git does not track, including the ignored ones.
    UntrackedAndIgnored,
    /// The refs, stashes or index of the repository that it is in.
    GitState,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    /// Absolute, with symlinks resolved as the command would resolve them.
    pub path: PathBuf,
    pub reach: Reach,
}

#[derive(Clone, Debug)]
pub struct Risk {
    pub class: Class,
    pub reason: String,
    /// The program that decided the class, such as `git reset`. Never other text from the command.
    pub program: String,
    pub targets: Vec<Target>,
    /// Some target cannot be known without running the command.
    pub unresolved: bool,
    /// Folders that a wildcard would empty.
    pub emptied: Vec<PathBuf>,
    /// What would be deleted or emptied if the unknown variables were empty.
    pub if_unset: Vec<PathBuf>,
    /// The names that each `find` looks for, or `*`. They narrow the targets that are hit in part.
    pub sought: Vec<String>,
    pub uses_network: bool,
    /// A call of this program that weakens the protection, such as `claude-backup pause`.
    pub weakens: Option<String>,
}

impl Risk {
    /// The risk of something that changes no file. An analysis starts here and only raises it.
    pub(crate) fn read_only() -> Self {
        Self {
            class: Class::ReadOnly,
            reason: String::new(),
            program: String::new(),
            targets: Vec::new(),
            unresolved: false,
            emptied: Vec::new(),
            if_unset: Vec::new(),
            sought: Vec::new(),
            uses_network: false,
            weakens: None,
        }
    }
}

/// The risk of a command that has not been analysed: it may destroy anything.
impl Default for Risk {
    fn default() -> Self {
        Self {
            class: Class::Destructive,
            unresolved: true,
            ..Self::read_only()
        }
    }
}
