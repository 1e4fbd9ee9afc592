//! The list of `doctor`'s findings.

use anyhow::Result;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Health,
    /// For a failure, with its remedy.
    pub detail: String,
}

#[derive(Default)]
pub struct Checks(pub Vec<Check>);

impl Checks {
    pub fn add(&mut self, name: &'static str, outcome: Result<String>) {
        let (status, detail) = match outcome {
            Ok(detail) => (Health::Ok, detail),
            Err(error) => (Health::Failed, format!("{error:#}")),
        };
        self.0.push(Check {
            name,
            status,
            detail,
        });
    }

    pub fn warn(&mut self, name: &'static str, detail: String) {
        self.0.push(Check {
            name,
            status: Health::Warning,
            detail,
        });
    }
}
