//! What each event does: the snapshots, the pushes and the ledger.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::Result;
use bstr::BString;

use super::cover::{Cover, Stake};
use super::{Event, Findings, Intent, Moment, SHORT_WAIT, ToolCall};
use crate::background::worker::{self, Job};
use crate::background::{close_abandoned, note_vanished};
use crate::capture::{self, Capture, Request};
use crate::config::{Settings, pause};
use crate::project::Project;
use crate::publish::{self, PushStatus};
use crate::shell::{Class, Risk};
use crate::store::{Snapshot, Store};
use crate::timeline::{Action, Checkpoint, Ledger, Touched, View};
use crate::{platform, restore, text};

pub struct Session<'a> {
    pub event: &'a Event,
    pub settings: &'a Settings,
    pub risk: &'a Risk,
    pub deadline: Instant,
    /// Whether a failure, or the deadline, has to stop the command.
    pub must_wait: &'a AtomicBool,
    pub findings: Findings,
}

impl Session<'_> {
    pub fn run(&mut self) -> Result<()> {
        // First, so that the other threads are up by the time that there is work for them.
        if self.risk.class != Class::ReadOnly {
            platform::join_threads();
        }
        let project = self.project();
        match (self.event.moment, &self.event.call, project) {
            (Moment::Before, Some(call), project) => self.before(call, project),
            (Moment::After | Moment::AfterFailure, Some(call), project) => {
                self.after(call, project)
            }
            (Moment::SessionEnd, _, Some(project)) => {
                worker::hand_over(&project, self.settings, "session end")
            }
            (moment, _, Some(project)) => {
                let (store, is_start) = (Store::create(&project)?, moment == Moment::SessionStart);
                let capture = self.capture(
                    &store,
                    if is_start {
                        "session start"
                    } else {
                        "end of turn"
                    },
                    true,
                )?;
                if !is_start {
                    self.close_unreported(&store, capture.snapshot.seq);
                }
                self.follow_up(&store, &capture, is_start.then_some(Job::Check));
                Ok(())
            }
            (.., None) => Ok(()),
        }
    }

    fn project(&mut self) -> Option<Project> {
        if self.settings.skips(&platform::resolve(&self.event.cwd)) {
            return None;
        }
        let found =
            Project::for_agent(&self.event.cwd, self.event.launch.as_deref()).and_then(|project| {
                // Only a project that has never been pushed can be one, which spares the others the question.
                let is_new = || {
                    project
                        .store_dir()
                        .is_ok_and(|dir| !dir.join("remotes").exists())
                };
                match publish::remote_for(&project, self.settings) {
                    Ok(Some(remote)) if is_new() && publish::is_backup_clone(&project, &remote) => {
                        anyhow::bail!(
                            "{} is a clone of the backup repository itself",
                            text::show_path(&project.root)
                        )
                    }
                    _ => Ok(project),
                }
            });
        found
            .map_err(|error| {
                self.findings.warn(
                    "no project",
                    format!("No project is being saved: {error:#}."),
                )
            })
            .ok()
    }

    fn subject(&self, word: &str) -> String {
        let tool = self.event.call.as_ref().map_or("", |call| &call.tool);
        text::shorten(
            &format!(
                "{word} {}",
                if self.risk.program.is_empty() {
                    tool
                } else {
                    &self.risk.program
                }
            ),
            60,
        )
    }

    /// With `is_unexplained`, no action accounts for what has changed since the last snapshot.
    fn capture(&mut self, store: &Store, subject: &str, is_unexplained: bool) -> Result<Capture> {
        close_abandoned(store, self.settings);
        let mut paths: Vec<BString> = self
            .risk
            .targets
            .iter()
            .take(20)
            .filter_map(|target| store.project.relative(&target.path))
            .collect();
        paths.dedup();
        let capture = capture::capture(
            store,
            self.settings,
            &Request {
                paths: &paths,
                deadline: self.deadline,
                ..Request::new(subject)
            },
        )?;
        capture
            .warnings
            .iter()
            .for_each(|warning| self.findings.warn(warning, format!("{warning}.")));
        if is_unexplained {
            note_vanished(store, &capture);
        }
        Ok(capture)
    }

    fn action(&self, call: &ToolCall, project: &Project) -> Action {
        Action {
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

    fn before(&mut self, call: &ToolCall, own: Option<Project>) -> Result<()> {
        let is_destructive = self.risk.class == Class::Destructive;
        let (subject, mut action) = (
            self.subject("before"),
            self.action(call, own.as_ref().unwrap_or(&Project::outside())),
        );
        // Part of the time is left for saving what the survey finds.
        let mut cover = Cover::new(
            self.risk,
            own.as_ref(),
            self.settings,
            self.deadline - self.settings.deadline() / 2,
        );
        let is_blind = self.risk.unresolved || self.risk.targets.is_empty();
        let exists = |(_, targets): &(Project, Vec<_>)| !targets.is_empty();
        self.must_wait.store(
            is_destructive
                && (is_blind || cover.pending.iter().any(exists) || !cover.outside.is_empty()),
            Ordering::SeqCst,
        );

        let mut saved: Vec<(Store, Capture, Stake)> = Vec::new();
        let mut opening = None;
        while !cover.pending.is_empty() {
            let (project, targets) = cover.pending.remove(0);
            let is_own = own.as_ref() == Some(&project);
            let known = saved
                .iter()
                .position(|(store, ..)| store.project == project);
            if known.is_none() {
                match Store::create(&project)
                    .inspect(|store| {
                        if is_own {
                            opening = Some(Ledger::open_ahead(store))
                        }
                    })
                    .and_then(|store| Ok((self.capture(&store, &subject, is_own)?, store)))
                {
                    Ok((capture, store)) => saved.push((
                        store,
                        capture,
                        Stake {
                            is_hit: is_own && is_blind,
                            needs_state: false,
                        },
                    )),
                    Err(error) if is_own => {
                        self.findings.uncovered.append(&mut cover.uncovered);
                        return Err(error);
                    }
                    Err(error) => {
                        cover.cannot_save(&project.root, &format!("{error:#}"));
                        continue;
                    }
                }
            }
            let at = known.unwrap_or(saved.len() - 1);
            let (store, capture, stake) = &mut saved[at];
            if !targets.is_empty() {
                let objects = store.objects()?;
                let found =
                    cover.examine(&project, &View::of(&objects, &capture.snapshot)?, &targets)?;
                (stake.is_hit, stake.needs_state) = (
                    stake.is_hit || found.is_hit,
                    stake.needs_state || found.needs_state,
                );
            }
        }
        self.save_outside(&mut cover, &subject, &mut action);
        self.findings.uncovered.append(&mut cover.uncovered);

        for (store, capture, stake) in &saved {
            let is_own = own.as_ref() == Some(&store.project);
            // Somebody else's clone must not be uploaded because it is about to be deleted.
            if is_destructive
                && stake.is_hit
                && (if is_own {
                    publish::lax_is_opted_in(store)
                } else {
                    publish::lax_was_published(store)
                })
            {
                self.push(store, &capture.snapshot, stake.needs_state)?;
            }
            match is_own {
                true => action.before = Some(capture.snapshot.seq.into()),
                false => action.touched.push(Touched {
                    root: text::quote_path(&store.project.root),
                    before: capture.snapshot.seq.into(),
                    after: None,
                    paths: Vec::new(),
                }),
            }
        }
        let is_blocked = self.findings.failure.is_some()
            && self.settings.block_on_push_failure
            && pause::remaining().is_none();
        let is_refused = !self.findings.uncovered.is_empty()
            && super::blocks_uncovered(self.event, self.settings)
            && pause::remaining().is_none();
        let acting = saved
            .iter()
            .find(|(store, ..)| own.as_ref() == Some(&store.project));
        if !is_blocked && !is_refused && (acting.is_some() || !action.touched.is_empty()) {
            let store = match acting {
                Some((store, ..)) => store,
                None => &Store::create(&own.unwrap_or(Project::outside()))?,
            };
            self.record(store, &mut opening.and_then(|opened| opened()), |ledger| {
                ledger.add(&action).map(drop)
            });
        }
        if let Some((store, capture, _)) = acting.filter(|_| !is_blocked) {
            self.follow_up(store, capture, None);
        }
        Ok(())
    }

    fn save_outside(&mut self, cover: &mut Cover, subject: &str, action: &mut Action) {
        if cover.survey.is_empty() {
            return;
        }
        let save = || {
            let store = Store::outside()?;
            crate::store::retention::require_room(&store.dir)?;
            capture::capture_outside(
                &store,
                &store.lock(self.deadline)?,
                &cover.survey,
                &cover.outside,
                subject,
            )
        };
        match save() {
            Ok(snapshot) => action.touched.push(Touched {
                root: text::quote_path(&Project::outside().root),
                before: snapshot.seq.into(),
                after: None,
                paths: cover
                    .outside
                    .iter()
                    .map(|path| text::quote_path(path))
                    .collect(),
            }),
            Err(error) => cover.cannot_save(&cover.outside[0].clone(), &format!("{error:#}")),
        }
    }

    fn push(&mut self, store: &Store, snapshot: &Snapshot, with_history: bool) -> Result<()> {
        let Some(remote) = publish::remote_for(&store.project, self.settings)? else {
            return Ok(());
        };
        let is_done = |standing: PushStatus| {
            standing.is_pushed(snapshot.seq)
                && standing.is_settled(snapshot.seq, self.settings, with_history)
        };
        if is_done(PushStatus::lax_read(store, &remote)) {
            return Ok(());
        }
        let patience = pause::remaining().map(|_| SHORT_WAIT);
        if let Err(failure) = worker::push_now(store, with_history, patience) {
            let (seq, name) = (snapshot.seq, store.project.folder_name());
            self.findings.failure = Some(format!(
                "{failure} The work is saved on this machine as snapshot {seq} of {name}, but it is not on {remote} yet."
            ));
        }
        Ok(())
    }

    fn after(&mut self, call: &ToolCall, own: Option<Project>) -> Result<()> {
        let key = call.key(&self.event.session);
        if matches!(call.intent, Intent::Read) {
            return Ok(());
        }
        // The project may be what the command deleted.
        let place = own
            .clone()
            .or_else(|| Project::known_around(&platform::resolve(&self.event.cwd)))
            .unwrap_or(Project::outside());
        let store = if own.is_some() {
            Some(Store::create(&place)?)
        } else {
            Store::open(&place)?
        };
        let Some(store) = store else { return Ok(()) };
        let (subject, is_read_only) = (self.subject("after"), self.risk.class == Class::ReadOnly);
        let (kept, mut capture) = (&mut None, None);
        if own.is_some() && !is_read_only {
            let opened = Ledger::open_ahead(&store);
            capture = Some(self.capture(&store, &subject, false)?);
            *kept = opened();
        }
        let open = Ledger::with_kept(&store, kept, |ledger| ledger.newest_with_key(&key))
            .ok()
            .flatten();
        let is_twin = open
            .as_ref()
            .is_some_and(|action| action.ended.is_some() && !call.id.is_empty());
        let open = open.filter(|action| action.ended.is_none());
        if open.is_none() && is_read_only {
            let action = Action {
                ended: Some(Action::now()),
                ..self.action(call, &place)
            };
            if own.is_some() && !is_twin {
                self.record(&store, kept, |ledger| ledger.add(&action).map(drop));
                self.pass_on_news(&store);
            }
            return Ok(());
        }
        // It was not read-only before it ran.
        if own.is_some() && is_read_only {
            capture = Some(self.capture(&store, &subject, false)?);
        }
        let after = capture
            .as_ref()
            .map_or(Checkpoint::Gone, |capture| capture.snapshot.seq.into());
        if let Some(mut action) = open {
            action
                .touched
                .iter_mut()
                .for_each(|touched| touched.after = self.capture_touched(touched, &subject).ok());
            let action = Action {
                after: action.before.map(|_| after),
                failed: self.event.moment == Moment::AfterFailure,
                ..action
            };
            self.record(&store, kept, |ledger| ledger.close(&action));
        } else if let Some(capture) = capture.as_ref().filter(|_| !is_twin) {
            let before = capture
                .previous
                .as_ref()
                .map_or(after, |previous| previous.seq.into());
            let action = Action {
                before: Some(before),
                after: Some(after),
                ended: Some(Action::now()),
                ..self.action(call, &place)
            };
            self.record(&store, kept, |ledger| ledger.add(&action).map(drop));
        }
        capture
            .iter()
            .for_each(|capture| self.follow_up(&store, capture, None));
        Ok(())
    }

    fn capture_touched(&self, touched: &Touched, subject: &str) -> Result<Checkpoint> {
        let store = Store::create(&Project::from_stored_name(&touched.root)?)?;
        let paths = touched
            .paths
            .iter()
            .map(|path| text::unquote_path(path))
            .collect::<Result<Vec<_>>>()?;
        restore::snapshot_after(
            &store,
            self.settings,
            &store.lock(self.deadline)?,
            &paths,
            subject,
        )
    }

    /// A call that the user declined or interrupted reports no end. The turn's end is the latest that it can be.
    fn close_unreported(&mut self, store: &Store, now: u64) {
        let kept = &mut None;
        let open =
            Ledger::with_kept(store, kept, |ledger| ledger.open_actions()).unwrap_or_default();
        for mut action in open
            .into_iter()
            .filter(|action| action.session == self.event.session)
        {
            action.touched.iter_mut().for_each(|touched| {
                touched.after = self.capture_touched(touched, "end of turn").ok()
            });
            self.record(store, kept, |ledger| {
                ledger.close(&Action {
                    after: Some(ledger.next_start(&action)?.unwrap_or(now.into())),
                    ..action.clone()
                })
            });
        }
    }

    /// The snapshots are safe either way, so a ledger that fails never stops a command.
    fn record(
        &mut self,
        store: &Store,
        kept: &mut Option<Ledger>,
        write: impl FnMut(&mut Ledger) -> Result<()>,
    ) {
        if let Err(error) = Ledger::with_kept(store, kept, write) {
            self.findings.warn(
                "ledger",
                format!("This action was not recorded, so `undo` will not know it: {error:#}."),
            );
        }
    }

    fn follow_up(&mut self, store: &Store, capture: &Capture, job: Option<Job>) {
        self.pass_on_news(store);
        if let Err(error) = worker::nudge(store, self.settings, capture, job) {
            self.findings.warn(
                "worker",
                format!("Nothing is being pushed in the background: {error:#}."),
            );
        }
    }

    fn pass_on_news(&mut self, store: &Store) {
        store
            .take_notices()
            .into_iter()
            .for_each(|notice| self.findings.warn("", notice));
        let Ok(Some(remote)) = publish::remote_for(&store.project, self.settings) else {
            return;
        };
        let standing = PushStatus::lax_read(store, &remote);
        if let Some((_, failure)) = standing
            .failure()
            .filter(|_| self.findings.failure.is_none())
        {
            let last = standing
                .last_push()
                .map_or("No push has succeeded yet".into(), |time| {
                    format!("The last good push was {}", text::ago(time))
                });
            self.findings.warn(
                failure.headline(),
                format!(
                    "The backup push failed: {failure} {last}; snapshots are kept on this machine meanwhile."
                ),
            );
        }
    }
}
