//! Lists the projects on a remote.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::catalog::{RemoteAccess, SealedRun};
use super::reader::RemoteReader;
use crate::git::transfer::FetchExtent;
use crate::publish::message::{MACHINE, STORE_ID};
use crate::publish::names::{self, Cargo};
use crate::text;

/// A project, with the newest commit of its files branch.
#[derive(Serialize)]
pub struct RemoteProject {
    pub project: String,
    pub commit: String,
    #[serde(serialize_with = "text::serialize_time")]
    pub time: i64,
    pub message: String,
    pub machine: String,
    /// Whether it has a state branch.
    pub state: bool,
    /// Whether that commit is on a sealed branch.
    pub encrypted: bool,
}

pub fn list_projects(access: &RemoteAccess) -> Result<Vec<RemoteProject>> {
    let mut reader = RemoteReader::connect(access, &std::env::temp_dir(), &|_| {})?;
    let clear = Vec::from_iter(reader.clear_projects().map(String::from));
    let branches = Vec::from_iter(clear.iter().map(|name| names::files_branch(name)));
    reader.download.fetch(&branches, FetchExtent::TipMessages)?;
    let objects = reader.objects()?;
    let mut projects = BTreeMap::new();
    for (project, branch) in clear.into_iter().zip(branches) {
        let tip = reader.tip(&branch);
        let commit = objects.commit(tip)?;
        let machine = commit.trailer(MACHINE).or(commit.trailer(STORE_ID));
        let row = RemoteProject {
            commit: tip.to_string(),
            time: commit.time,
            message: commit.subject().into(),
            machine: machine.unwrap_or("").into(),
            state: !reader.state_branches(&project).is_empty(),
            encrypted: false,
            project: project.clone(),
        };
        projects.insert(project, row);
    }
    for (project, runs) in &reader.catalog.projects {
        let clear = projects.remove(project);
        let rows = clear.into_iter().chain(sealed_row(project, runs));
        projects.extend(
            rows.max_by_key(|row| row.time)
                .map(|row| (project.clone(), row)),
        );
    }
    Ok(projects.into_values().collect())
}

fn sealed_row(project: &str, runs: &[SealedRun]) -> Option<RemoteProject> {
    let files = runs.iter().filter(|run| run.cargo == Cargo::Files);
    let newest = files.max_by_key(|run| run.time)?;
    Some(RemoteProject {
        project: project.into(),
        commit: newest.label.tip.to_string(),
        time: newest.time,
        message: newest.label.subject.clone(),
        machine: newest.label.machine.clone(),
        state: runs.iter().any(|run| run.cargo == Cargo::State),
        encrypted: true,
    })
}
