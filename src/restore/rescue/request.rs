//! What a rescue is asked for, and what it reports.

use std::path::Path;

use bstr::BString;
use serde::Serialize;

use crate::publish::RemoteAccess;
use crate::restore::report::Skipped;
use crate::text;

pub struct RescueRequest<'a> {
    pub access: &'a RemoteAccess<'a>,
    pub project: &'a str,
    pub folder: &'a Path,
    /// A REF.
    pub at: &'a str,
    pub machine: Option<&'a str>,
}

#[derive(Serialize)]
pub struct RescueReport {
    pub snapshot: Option<String>,
    pub number: Option<u64>,
    #[serde(serialize_with = "text::serialize_time")]
    pub time: i64,
    pub message: String,
    pub machine: String,
    pub files: usize,
    pub git: Vec<String>,
    /// Points to an earlier snapshot, if this one looks as if it were taken after the damage.
    pub earlier: Option<String>,
    /// What the backup does not hold.
    pub not_restored: Vec<String>,
    /// The files that came back in an older version, because the newest held a credential.
    #[serde(serialize_with = "text::serialize_paths")]
    pub stale: Vec<BString>,
    /// What was added to this machine's settings, and the old machine's settings that were not.
    pub settings_applied: Vec<String>,
    pub settings_not_applied: Vec<String>,
    /// What it holds and could not be written. Any makes it a failure.
    pub skipped: Vec<Skipped>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}
