//! What is in force in the folder that the walk is in.

use std::hash::{DefaultHasher, Hash, Hasher};

use gix::glob::pattern::Case;

use super::clock::ScanClock;
use super::focus::Focus;
use super::rules::RuleLayer;
use super::verdict::Inherited;
use crate::git::Repository;
use crate::store::WholeBlobs;

#[derive(Clone, Copy)]
pub struct FolderScope<'a> {
    pub rules: &'a RuleLayer<'a>,
    /// The innermost repository.
    pub repository: Option<EnclosingRepository<'a>>,
    pub case: Case,
    pub inherited: Inherited,
    /// Of the settings and of every file in `rules`.
    pub fingerprint: u64,
    pub depth: usize,
    /// `None` if all of the folder is to be looked at.
    pub focus: Option<&'a Focus>,
}

#[derive(Clone, Copy)]
pub struct EnclosingRepository<'a> {
    pub git: &'a Repository,
    /// The blobs that it holds ready compressed, if it uses the same hash as the store.
    pub packed: Option<&'a WholeBlobs>,
    /// How many bytes of a path in the project lead to its working tree.
    pub prefix_length: usize,
    /// Changes whenever what is tracked or committed may have.
    pub stamp: u64,
    /// Whether the cache has another stamp.
    pub has_changed: bool,
}

impl EnclosingRepository<'_> {
    /// A path in the project, as a path in the repository.
    pub fn relative<'p>(&self, path: &'p [u8]) -> &'p [u8] {
        path.get(self.prefix_length..).unwrap_or_default()
    }
}

impl<'a> FolderScope<'a> {
    /// The scope with one more layer of rules, whose parent is the present one.
    pub fn under(self, rules: &'a RuleLayer<'a>, clock: &ScanClock) -> Self {
        Self {
            rules,
            fingerprint: rules.fingerprint(self.fingerprint, clock),
            ..self
        }
    }

    /// A fingerprint of all that the verdicts in the folder rest on, apart from the repository.
    pub fn verdict_fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.fingerprint.hash(&mut hasher);
        self.inherited.hash(&mut hasher);
        (self.case == Case::Fold).hash(&mut hasher);
        hasher.finish()
    }

    /// Outside any repository every answer is no, and that has a stamp as well.
    pub fn repository_stamp(&self) -> u64 {
        const NO_REPOSITORY: u64 = 1;
        self.repository
            .map_or(NO_REPOSITORY, |repository| repository.stamp)
    }
}
