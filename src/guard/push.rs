//! The third step: waits until the remote has confirmed each snapshot that the command threatens.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::decide::{Backup, Unconfirmed};
use super::hook_run::HookRun;
use super::save::{Saved, SavedProject};
use super::threat::Threat;
use super::warning::Warnings;
use crate::background;
use crate::config::Pause;
use crate::git::Remote;
use crate::git::transfer::{Cause, Failure};
use crate::publish::{self, Confirmed, LargeHistory, PushStatus};
use crate::shell::Class;

/// How long a command waits for a push during a pause, when it will run either way.
const SHORT_WAIT: Duration = Duration::from_secs(5);

/// `report_wait` is told how things stand before each wait.
pub fn wait_for_remote(
    hook: &HookRun,
    saved: &Saved,
    report_wait: &dyn Fn(Backup),
    warnings: &mut Warnings,
) -> Backup {
    let mut backup = Backup::Done;
    if hook.risk.class != Class::Destructive {
        return backup;
    }
    for project in &saved.projects {
        let wait = |remote| {
            let wait = RemoteWait {
                hook,
                project,
                remote,
            };
            wait.run(report_wait, warnings)
        };
        match remote_to_wait_for(hook, project).and_then(|remote| remote.map(wait).transpose()) {
            Ok(None | Some(Backup::Done)) => {}
            Ok(Some(lacking)) => backup = lacking,
            Err(error) => return Backup::NotSaved(error.into()),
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

/// The wait for one project. Only the store's record of what the remote accepted counts as proof, never
/// the pusher's own word.
struct RemoteWait<'a> {
    hook: &'a HookRun<'a>,
    project: &'a SavedProject,
    remote: Remote,
}

impl RemoteWait<'_> {
    fn run(&self, report_wait: &dyn Fn(Backup), warnings: &mut Warnings) -> Result<Backup> {
        let mut status = self.status()?;
        let mut unconfirmed = Unconfirmed {
            whereabouts: self.whereabouts(&status),
            failure: None,
            earlier_failure: status.failure().map(|(_, failure)| failure.clone()),
        };
        if !self.is_met_by(&status) && Pause::Offline.remaining().is_none() {
            report_wait(Backup::NotPushed(unconfirmed.clone()));
            let pushed = background::push_now(&self.project.store, self.history(), self.patience());
            status = self.status()?;
            unconfirmed.whereabouts = self.whereabouts(&status);
            unconfirmed.failure = Some(pushed.err().unwrap_or_else(|| why_lacking(&status)));
        }
        if !self.is_met_by(&status) {
            return Ok(Backup::NotPushed(unconfirmed));
        }
        if self.project.threat == Threat::FilesAndGitState {
            for withheld in status.withheld_histories() {
                warnings.once(&withheld, &withheld);
            }
        }
        Ok(Backup::Done)
    }

    fn status(&self) -> Result<PushStatus> {
        PushStatus::read(&self.project.store, &self.remote)
    }

    fn seq(&self) -> u64 {
        self.project.capture.snapshot.seq
    }

    fn history(&self) -> LargeHistory {
        match self.project.threat {
            Threat::FilesAndGitState => LargeHistory::Upload,
            Threat::Files | Threat::Nothing => LargeHistory::Defer,
        }
    }

    /// A history that holds a private file is local by design, and so needs only its local copy.
    fn is_met_by(&self, status: &PushStatus) -> bool {
        let needed = match self.project.threat {
            Threat::FilesAndGitState => Confirmed::HistoryInPart,
            Threat::Files | Threat::Nothing => Confirmed::Files,
        };
        status.confirmed(self.seq(), self.hook.settings) >= needed
    }

    fn whereabouts(&self, status: &PushStatus) -> String {
        let seq = self.seq();
        let name = self.project.store.project.folder_name();
        let lacking = if status.is_pushed(seq) {
            "its git state and private files are"
        } else {
            "it is"
        };
        format!(
            "The work is saved on this machine as snapshot {seq} of {name}, but {lacking} not on {} yet.",
            self.remote
        )
    }

    fn patience(&self) -> Duration {
        if Pause::Full.remaining().is_some() {
            return SHORT_WAIT;
        }
        // The supervisor ends the wait at the deadline, and hands the work over.
        self.hook.deadline.saturating_duration_since(Instant::now()) + SHORT_WAIT
    }
}

/// For a push that ended without an error.
fn why_lacking(status: &PushStatus) -> Failure {
    let unexplained = "the push ended, and the remote has not confirmed this snapshot";
    match status.state_refusal() {
        Some(refusal) => refusal.clone(),
        None => Failure::new(Cause::Other, unexplained),
    }
}
