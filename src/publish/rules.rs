//! The rules that travel with an encrypted backup, so that what was private stays so on another machine.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::Settings;
use crate::config::json_file::JsonObject;
use crate::store::Store;
use crate::{capture, text};

/// Their name in a state tree.
pub const RULES_FILE: &str = "rules";
/// These may hold a password, and whoever reads the backup knows where it is.
const LEFT_BEHIND: [&str; 2] = ["remote_url", "remotes"];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TravellingRules {
    pub settings: JsonObject,
    /// The lines of the global ignore file, each in the form of [`text::quote`].
    pub ignore: Vec<String>,
}

impl TravellingRules {
    pub fn of(store: &Store, settings: &Settings) -> Self {
        let mut written = settings.written.clone();
        written.retain(|key, _| !LEFT_BEHIND.contains(&key.as_str()));
        // What an unreadable file governs is local-only, and each such path travels with its reason.
        let lines = capture::outer_ignore_lines(store).unwrap_or_else(|error| {
            store.log(&format!("the ignore rules are not pushed: {error:#}"));
            Vec::new()
        });
        Self {
            settings: written,
            ignore: lines.iter().map(|line| text::quote(line)).collect(),
        }
    }

    /// Takes the `newer` settings, and keeps all that either of them makes private.
    pub fn tighten(&mut self, mut newer: Self) {
        let lines = |rules: &Self| {
            let listed = rules.settings.get("local_only").and_then(Value::as_array);
            listed.cloned().unwrap_or_default()
        };
        let (mut local_only, newer_lines) = (lines(self), lines(&newer));
        local_only.retain(|line| !newer_lines.contains(line));
        if !local_only.is_empty() {
            local_only.extend(newer_lines);
            newer
                .settings
                .insert("local_only".into(), local_only.into());
        }
        self.settings = newer.settings;
        self.ignore.retain(|line| !newer.ignore.contains(line));
        self.ignore.append(&mut newer.ignore);
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        Ok(serde_json::to_vec_pretty(self)?)
    }

    pub fn decode(content: &[u8]) -> Result<Self> {
        serde_json::from_slice(content).context("their rules are damaged")
    }
}
