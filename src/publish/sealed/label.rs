//! What a sealed commit says of itself: a label for those with a key, and a few numbers for anybody.

use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use crate::publish::message;
use crate::store::{Commit, Id};

pub const LABEL_FILE: &str = "about.age";
const INNER: &str = "Inner";
const SNAPSHOTS: &str = "Snapshots";

/// The encrypted file that says whose branch this is.
#[derive(Clone)]
pub struct SealLabel {
    pub project: String,
    pub project_id: String,
    pub store: String,
    pub machine: String,
    /// The name that the inner branch would have in the clear, and its tip.
    pub branch: String,
    pub tip: Id,
    pub subject: String,
}

impl SealLabel {
    pub fn encode(&self) -> String {
        let fields = [
            ("project", &self.project),
            ("project-id", &self.project_id),
            ("store", &self.store),
            ("machine", &self.machine),
            ("branch", &self.branch),
            ("tip", &self.tip.to_string()),
            ("subject", &self.subject),
        ];
        fields
            .map(|(key, value)| format!("{key} {value}\n"))
            .concat()
    }

    pub fn decode(content: &[u8]) -> Result<Self> {
        let content = content.to_str_lossy();
        let field = |key: &str| {
            let mut lines = content.lines();
            let value = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(' '));
            value.map(String::from).context("its label is damaged")
        };
        Ok(Self {
            project: field("project")?,
            project_id: field("project-id")?,
            store: field("store")?,
            machine: field("machine")?,
            branch: field("branch")?,
            tip: field("tip")?.parse()?,
            subject: field("subject")?,
        })
    }
}

/// All that a sealed commit's message holds. The writer needs it to go on, and to prune, without a key.
pub struct SealedSpan {
    pub inner: Id,
    /// The numbers of the snapshots that it carries. `None` if it has only a part of one.
    pub snapshots: Option<RangeInclusive<u64>>,
}

impl SealedSpan {
    pub fn message(&self) -> String {
        let range = self.snapshots.as_ref();
        let numbers = range.map(|range| format!("{} {}", range.start(), range.end()));
        let trailers = [
            (INNER, self.inner.to_string()),
            (SNAPSHOTS, numbers.unwrap_or_default()),
        ];
        message::compose("encrypted", &trailers)
    }

    /// `None` for a commit that is not a sealed one.
    pub fn of(commit: &Commit) -> Option<Self> {
        let range = |numbers: &str| {
            let (first, last) = numbers.split_once(' ')?;
            Some(first.parse().ok()?..=last.parse().ok()?)
        };
        Some(Self {
            inner: commit.trailer(INNER)?.parse().ok()?,
            snapshots: commit.trailer(SNAPSHOTS).and_then(range),
        })
    }
}
