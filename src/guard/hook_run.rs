//! What every step of one hook is given, and the few things that several of them do.

use std::time::Instant;

use anyhow::{Result, bail};
use bstr::BString;

use super::bulk_need::BulkTargets;
use super::call::{Intent, ToolCall};
use super::event::{Event, Moment};
use super::warning::Warnings;
use crate::capture::{self, BulkWait, CaptureOutcome, CaptureRequest, Sight};
use crate::config::Settings;
use crate::project::Project;
use crate::shell::{Aim, Class, Footprint, Risk};
use crate::store::{Store, StoreFile};
use crate::timeline::{Action, Claim, TurnStart};
use crate::{background, platform, publish, text};

/// How many targets are offered for a snapshot's subject.
const SUBJECT_PATHS: usize = 20;

pub struct HookRun<'a> {
    pub event: &'a Event,
    pub settings: &'a Settings,
    pub risk: &'a Risk,
    pub footprint: &'a Footprint,
    pub deadline: Instant,
}

impl HookRun<'_> {
    /// The project that the agent works in. `None` if the user has excluded it, or there is none.
    pub fn own_project(&self, warnings: &mut Warnings) -> Option<Project> {
        if self.settings.skips(&platform::resolve(&self.event.cwd)) {
            return None;
        }
        match self.find_project() {
            Ok(project) => Some(project),
            Err(error) => {
                warnings.once(
                    "no project",
                    format!("No project is being saved: {error:#}."),
                );
                None
            }
        }
    }

    fn find_project(&self) -> Result<Project> {
        let project = Project::for_agent(&self.event.cwd, self.event.launch.as_deref())?;
        if self.is_backup_clone(&project) {
            let root = text::show_path(&project.root);
            bail!("{root} is a clone of the backup repository itself");
        }
        Ok(project)
    }

    /// What cannot be read here is reported by the steps that need the store and the remote.
    fn is_backup_clone(&self, project: &Project) -> bool {
        // A project that has been pushed is not one, which spares most hooks the question.
        let was_pushed = project
            .store_dir()
            .is_ok_and(|dir| StoreFile::Remotes.within(&dir).exists());
        if was_pushed {
            return false;
        }
        match publish::remote_for(project, self.settings) {
            Ok(Some(remote)) => publish::is_backup_clone(project, &remote),
            Ok(None) | Err(_) => false,
        }
    }

    /// Such as "before rm". It is published, so it names only the program or the tool.
    pub fn subject(&self, when: &str) -> String {
        let what = match &self.event.call {
            Some(call) if self.risk.program.is_empty() => &call.tool,
            _ => &self.risk.program,
        };
        text::shorten(&format!("{when} {what}"), 60)
    }

    pub fn snapshot(
        &self,
        store: &Store,
        subject: &str,
        warnings: &mut Warnings,
    ) -> Result<CaptureOutcome> {
        self.snapshot_with(store, self.request(subject, None), warnings)
    }

    /// `sole_targets` are all that has to be saved now, if that is known.
    pub fn request<'r>(
        &self,
        subject: &'r str,
        sole_targets: Option<&'r [BString]>,
    ) -> CaptureRequest<'r> {
        let is_at_risk =
            self.risk.class == Class::Destructive && self.event.moment == Moment::Before;
        let sight = match sole_targets {
            Some(targets) => Sight::Targets(targets),
            None if is_at_risk => Sight::Whole,
            None => Sight::Watched,
        };
        CaptureRequest {
            sight,
            ..CaptureRequest::new(subject)
        }
    }

    pub fn snapshot_with(
        &self,
        store: &Store,
        request: CaptureRequest,
        warnings: &mut Warnings,
    ) -> Result<CaptureOutcome> {
        background::close_abandoned(store, self.settings);
        let targets = self.risk.targets.iter().take(SUBJECT_PATHS);
        let mut paths: Vec<BString> = targets
            .filter_map(|target| store.project.relative(&target.path))
            .collect();
        paths.dedup();
        let targets = BulkTargets::new(self.risk, &store.project);
        let need = |path: &[u8], reason| targets.need_for(path, reason);
        let bulk = match self.risk.class {
            // The other half of the time is for the push.
            Class::Destructive => BulkWait::For {
                need: &need,
                deadline: self.deadline - self.settings.deadline() / 2,
            },
            Class::Unknown | Class::ReadOnly => BulkWait::Briefly,
        };
        let request = CaptureRequest {
            paths: &paths,
            bulk,
            deadline: self.deadline,
            ..request
        };
        let capture = capture::snapshot_tree(store, self.settings, &request)?;
        if let Err(error) = background::request_bulk_copy(store) {
            warnings.once("bulk", format!("Bulk data is not being copied: {error:#}."));
        }
        if !matches!(request.sight, Sight::Whole)
            && let Err(error) = background::request_watcher(store, self.settings, &capture)
        {
            store.log(&format!("could not start the watcher: {error:#}"));
        }
        for warning in &capture.warnings {
            warnings.once(warning, format!("{warning}."));
        }
        Ok(capture)
    }

    /// The call as the ledger holds it, as yet without snapshots.
    pub fn action(&self, call: &ToolCall, project: &Project) -> Action {
        let mut claim = Claim::new(self.footprint, project);
        claim.is_shell = matches!(call.intent, Intent::Shell { .. });
        let losses = self.footprint.out_of_reach.iter();
        let beyond_files = losses.filter(|loss| !matches!(loss.aim, Aim::SqliteFiles(_)));
        claim.out_of_reach = beyond_files.map(|loss| loss.what.clone()).collect();
        Action {
            claim: (self.risk.class != Class::ReadOnly).then_some(claim),
            key: call.key(&self.event.session),
            started: Action::now(),
            session: self.event.session.clone(),
            agent: self.event.agent.into(),
            kind: call.kind(self.risk),
            tool: call.tool.clone(),
            summary: call.summary(self.risk, project),
            destructive: self.risk.class == Class::Destructive,
            unresolved: self.risk.unresolved,
            failed: self.event.moment == Moment::AfterFailure,
            ..Action::default()
        }
    }

    /// The turn that a new action belongs to. If that cannot be told, it is recorded in none.
    pub fn turn(&self, warnings: &mut Warnings) -> Option<TurnStart> {
        let present = TurnStart::present(&self.event.session, self.event.agent);
        let warn = |error| {
            let message = format!("`undo --turn` will not know this action: {error:#}.");
            warnings.once("turn", message);
        };
        present.map_err(warn).ok()
    }

    /// Whether the command may hit anything in the agent's project, whatever its known targets are.
    pub fn has_unknown_targets(&self) -> bool {
        self.risk.unresolved || self.risk.targets.is_empty()
    }
}
