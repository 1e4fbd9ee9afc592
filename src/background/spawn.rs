//! Starts detached processes, which go on when the hook has ended or has been killed.

use std::process::{ChildStdout, Command, Stdio};

use anyhow::{Context, Result};

use super::ticket;
use crate::config::locations;
use crate::platform;
use crate::project::Project;

/// What a detached process is started for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum WorkerMode {
    /// Takes requests, pushes when the throttle allows, and does the upkeep.
    Serve,
    /// Asks for the snapshot that a hook had no time for.
    CatchUp,
    Upkeep,
    /// One push that a command waits for.
    Push,
    /// The same, including a large upload of git history.
    PushWithHistory,
    /// Tries again the pushes of other projects that failed to reach this project's remote.
    RetryOthers,
    CopyBulk,
    /// Tells hooks what has changed.
    Watcher,
}

impl WorkerMode {
    const ALL: [Self; 8] = [
        Self::Serve,
        Self::CatchUp,
        Self::Upkeep,
        Self::Push,
        Self::PushWithHistory,
        Self::RetryOthers,
        Self::CopyBulk,
        Self::Watcher,
    ];

    fn argument(self) -> &'static str {
        match self {
            Self::Serve => "serve",
            Self::CatchUp => "catch-up",
            Self::Upkeep => "upkeep",
            Self::Push => "push",
            Self::PushWithHistory => "push-all",
            Self::RetryOthers => "retry-others",
            Self::CopyBulk => "copy-bulk",
            Self::Watcher => "watcher",
        }
    }

    pub(super) fn from_argument(argument: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|mode| mode.argument() == argument)
    }
}

pub(super) fn spawn(project: &Project, mode: WorkerMode) -> Result<()> {
    start(&mut command_for(project, mode)?).map(drop)
}

pub(super) fn spawn_serving(project: &Project, ticket: &str) -> Result<()> {
    let mut command = command_for(project, WorkerMode::Serve)?;
    start(command.env(ticket::VARIABLE, ticket)).map(drop)
}

pub(super) fn spawn_with(
    project: &Project,
    mode: WorkerMode,
    input: Stdio,
    output: Stdio,
) -> Result<Option<ChildStdout>> {
    start(command_for(project, mode)?.stdin(input).stdout(output))
}

fn command_for(project: &Project, mode: WorkerMode) -> Result<Command> {
    let data = locations::data_dir()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["worker", mode.argument()]).arg(&project.root);
    // It must not keep the project's folder in use, so relative settings are made absolute for it.
    command.current_dir(&data).env("CLAUDE_BACKUP_HOME", &data);
    if let Some(file) = locations::settings_file() {
        command.env("CLAUDE_BACKUP_CONFIG", file);
    }
    command.env(ticket::VARIABLE, "none");
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    Ok(command)
}

fn start(command: &mut Command) -> Result<Option<ChildStdout>> {
    platform::spawn_detached(command).context("could not start the worker")
}
