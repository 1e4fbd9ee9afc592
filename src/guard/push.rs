//! The third step: waits until the remote has confirmed each snapshot that the command threatens.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::decide::Backup;
use super::hook_run::HookRun;
use super::save::{Saved, SavedProject};
use super::threat::Threat;
use crate::background;
use crate::config::pause;
use crate::git::Remote;
use crate::git::transfer::{Cause, Failure};
use crate::publish::{self, LargeHistory, PushStatus};
use crate::shell::Class;

/// How long a command waits for a push during a pause, when it will run either way.
const SHORT_WAIT: Duration = Duration::from_secs(5);

pub fn wait_for_remote(hook: &HookRun, saved: &Saved) -> Backup {
    let mut backup = Backup::Done;
    if hook.risk.class != Class::Destructive {
        return backup;
    }
    for project in &saved.projects {
        let remote = match remote_to_wait_for(hook, project) {
            Ok(Some(remote)) => remote,
            Ok(None) => continue,
            Err(error) => return Backup::NotSaved(error.into()),
        };
        if let Err(failure) = confirm(hook, project, &remote) {
            let seq = project.capture.snapshot.seq;
            let name = project.store.project.folder_name();
            backup = Backup::NotPushed(format!(
                "{failure} The work is saved on this machine as snapshot {seq} of {name}, but it is not on \
                 {remote} yet."
            ));
        }
    }
    backup
}

fn remote_to_wait_for(hook: &HookRun, project: &SavedProject) -> Result<Option<Remote>> {
    if project.threat == Threat::Nothing {
        return Ok(None);
    }
    // Somebody else's clone must not be uploaded just because it is about to be deleted.
    let may_upload = if project.is_own {
        publish::is_opted_in(&project.store)?
    } else {
        publish::was_published(&project.store)?
    };
    if !may_upload {
        return Ok(None);
    }
    publish::remote_for(&project.store.project, hook.settings)
}

/// Only the store's record of what the remote accepted counts as proof, never the pusher's own word.
fn confirm(hook: &HookRun, project: &SavedProject, remote: &Remote) -> Result<(), Failure> {
    let seq = project.capture.snapshot.seq;
    let history = if project.threat == Threat::FilesAndGitState {
        LargeHistory::Upload
    } else {
        LargeHistory::Defer
    };
    let is_settled = |status: &PushStatus| status.is_settled(seq, hook.settings, history);

    let status = PushStatus::read(&project.store, remote)?;
    if status.is_pushed(seq) && is_settled(&status) {
        return Ok(());
    }
    background::push_now(&project.store, history, patience(hook))?;

    // The state branch may lag behind another process's long upload, which a threat to files need not await.
    let status = PushStatus::read(&project.store, remote)?;
    if status.is_pushed(seq) && (project.threat == Threat::Files || is_settled(&status)) {
        return Ok(());
    }
    Err(Failure::new(
        Cause::Other,
        "the push ended, and the remote has not confirmed this snapshot",
    ))
}

fn patience(hook: &HookRun) -> Duration {
    let until_deadline = hook.deadline.saturating_duration_since(Instant::now());
    if pause::remaining().is_some() {
        return SHORT_WAIT;
    }
    // The supervisor ends the wait at the deadline, and hands the work over.
    until_deadline + SHORT_WAIT
}
