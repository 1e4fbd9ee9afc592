//! Lists the projects on a remote.

use anyhow::Result;
use serde::Serialize;

use super::reader::RemoteReader;
use crate::git::Remote;
use crate::git::transfer::FetchExtent;
use crate::publish::names;
use crate::text;

/// A command line has a limit.
const BRANCHES_PER_FETCH: usize = 100;

/// A project, with the newest commit of its files branch.
#[derive(Serialize)]
pub struct RemoteProject {
    pub project: String,
    pub commit: String,
    #[serde(serialize_with = "text::serialize_time")]
    pub time: i64,
    pub message: String,
    /// Whether it has a state branch.
    pub state: bool,
}

pub fn list_projects(remote: &Remote) -> Result<Vec<RemoteProject>> {
    let mut reader = RemoteReader::connect(remote, &std::env::temp_dir(), &|_| {})?;
    let project_names: Vec<String> = reader.projects().map(String::from).collect();
    for group in project_names.chunks(BRANCHES_PER_FETCH) {
        let branches: Vec<_> = group.iter().map(|name| names::files_branch(name)).collect();
        reader.fetch(&branches, FetchExtent::TipMessages)?;
    }
    let objects = reader.objects()?;
    let mut projects = Vec::new();
    for project in project_names {
        let tip = reader.tip(&names::files_branch(&project));
        let commit = objects.commit(tip)?;
        projects.push(RemoteProject {
            commit: tip.to_string(),
            time: commit.time,
            message: commit.subject().into(),
            state: !reader.state_branches(&project).is_empty(),
            project,
        });
    }
    Ok(projects)
}
