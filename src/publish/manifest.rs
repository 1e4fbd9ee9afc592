//! The file in a state commit that says which state tree belongs to it.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use crate::store::Id;

pub const MANIFEST_FILE: &str = "manifest";

pub struct StateManifest {
    pub state: Id,
    pub local_only: u64,
    pub omitted: u64,
    /// The state branches of other worktrees that hold part of the git history.
    pub other_branches: BTreeSet<String>,
}

impl StateManifest {
    pub fn encode(&self) -> String {
        let mut lines = format!(
            "state {}\nlocal-only {}\nomitted {}\n",
            self.state, self.local_only, self.omitted
        );
        for branch in &self.other_branches {
            lines += &format!("also {branch}\n");
        }
        lines
    }

    pub fn decode(content: &[u8]) -> Result<Self> {
        let content = content.to_str_lossy();
        let values = |key: &'static str| {
            let lines = content.lines();
            lines.filter_map(move |line| line.strip_prefix(key)?.strip_prefix(' '))
        };
        // The counts only feed a remark, so a garbled one must not cost the user the state.
        let count = |key| values(key).find_map(|count| count.parse().ok());
        let state = values("state").find_map(|hex| Id::from_hex(hex.as_bytes()).ok());
        Ok(Self {
            state: state.context("their manifest is damaged")?,
            local_only: count("local-only").unwrap_or(0),
            omitted: count("omitted").unwrap_or(0),
            other_branches: values("also").map(String::from).collect(),
        })
    }
}
