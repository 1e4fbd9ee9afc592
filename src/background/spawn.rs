//! Starts detached processes, which go on when the hook has ended or has been killed.

use std::process::{ChildStdout, Command, Stdio};

use anyhow::{Context, Result};

use crate::config::locations;
use crate::platform;
use crate::project::Project;

/// What a detached process is started for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum WorkerMode {
    /// Takes requests, pushes when the throttle allows, and does the upkeep.
    Serve,
    /// Takes the snapshot that a hook had no time for, then serves.
    CatchUp,
    Upkeep,
    /// One push that a command waits for.
    Push,
    /// The same, including a large upload of git history.
    PushWithHistory,
    /// Tries again the pushes of other projects that failed to reach this project's remote.
    RetryOthers,
    CopyBulk,
}

impl WorkerMode {
    const ALL: [Self; 7] = [
        Self::Serve,
        Self::CatchUp,
        Self::Upkeep,
        Self::Push,
        Self::PushWithHistory,
        Self::RetryOthers,
        Self::CopyBulk,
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
        }
    }

    pub(super) fn from_argument(argument: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|mode| mode.argument() == argument)
    }
}

pub(super) fn spawn(project: &Project, mode: WorkerMode) -> Result<()> {
    spawn_with(project, mode, Stdio::null(), Stdio::null()).map(drop)
}

pub(super) fn spawn_with(
    project: &Project,
    mode: WorkerMode,
    input: Stdio,
    output: Stdio,
) -> Result<Option<ChildStdout>> {
    let data = locations::data_dir()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["worker", mode.argument()]).arg(&project.root);
    // It must not keep the project's folder in use, so relative settings are made absolute for it.
    command.current_dir(&data).env("CLAUDE_BACKUP_HOME", &data);
    if let Some(file) = locations::settings_file() {
        command.env("CLAUDE_BACKUP_CONFIG", file);
    }
    command.stdin(input).stdout(output).stderr(Stdio::null());
    platform::spawn_detached(&mut command).context("could not start the worker")
}
