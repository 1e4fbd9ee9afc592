//! Finding agents: by name, and on this machine.

use std::path::Path;

use anyhow::Result;
use clap::builder::PossibleValue;

use super::adapter::Agent;
use super::table::{AGENTS, CLAUDE_CODE};
use crate::config::locations;
use crate::platform;

impl Agent {
    pub const CLAUDE_CODE: Self = Self(&CLAUDE_CODE);

    pub fn all() -> impl Iterator<Item = Self> {
        AGENTS.iter().copied()
    }

    /// Those that this user has.
    pub fn found() -> Result<Vec<Self>> {
        let mut found = Vec::new();
        for agent in Self::all() {
            if platform::is_runnable(Path::new(agent.program)) || agent.has_left_traces()? {
                found.push(agent);
            }
        }
        Ok(found)
    }

    /// A folder that holds only what we have put there is no trace.
    fn has_left_traces(self) -> Result<bool> {
        let (Some(home), Some(folder)) = (locations::home(), self.user_folder.path()) else {
            return Ok(false);
        };
        let traces = self.user_folder.traces;
        if !traces.is_empty() {
            return Ok(traces.iter().any(|trace| home.join(trace).is_dir()));
        }
        if !folder.is_dir() {
            return Ok(false);
        }
        let is_ours = |path: &Path| {
            let is_ours_below = |agent: Self| {
                let file = agent.settings_file(None);
                agent != self && file.is_some_and(|file| file.starts_with(path))
            };
            Some(path) == locations::settings_file().as_deref() || Self::all().any(is_ours_below)
        };
        let entries = platform::children(&folder)?;
        Ok(entries.is_empty() || !entries.iter().all(|path| is_ours(path)))
    }
}

impl clap::ValueEnum for Agent {
    fn value_variants<'a>() -> &'a [Self] {
        &AGENTS
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name).aliases(self.aliases))
    }
}
