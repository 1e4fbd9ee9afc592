//! One hook from top to bottom. Each step returns a value to the next.

use std::time::Instant;

use super::call::ToolCall;
use super::decide::{Backup, Danger, Decision, Facts, GatePolicy, Verdict, decide};
use super::event::{Event, Moment};
use super::hook_run::HookRun;
use super::save::Saved;
use super::warning::Warnings;
use super::{after, assess, push, record, save, sort};
use crate::config::{Pause, Settings};
use crate::git::transfer::Failure;
use crate::platform;
use crate::project::Project;
use crate::shell::Class;

/// What the agent is told.
#[derive(Debug)]
pub struct Outcome {
    pub verdict: Verdict,
    pub warnings: Vec<String>,
}

impl Outcome {
    pub(super) fn silent() -> Self {
        Self {
            verdict: Verdict::Proceed,
            warnings: Vec::new(),
        }
    }
}

pub struct HookInput {
    pub event: Event,
    /// The defaults, if the user's cannot be read.
    pub settings: Settings,
    pub settings_error: Option<String>,
    pub deadline: Instant,
}

/// Takes the facts each time that they grow, so that a verdict can be given if a later step never ends.
pub type FactReport<'a> = &'a dyn Fn(&Facts);

pub fn run(input: &HookInput, report: FactReport) -> Outcome {
    let HookInput {
        event, settings, ..
    } = input;
    let (risk, footprint) = assess::risk_of(event);
    let mut facts = assess::facts_of_risk(event, &risk, settings);

    let hook = HookRun {
        event,
        settings,
        risk: &risk,
        footprint: &footprint,
        deadline: input.deadline,
    };
    if event.moment == Moment::Before && !footprint.out_of_reach.is_empty() {
        facts.out_of_reach = Saved::default().out_of_reach(&hook);
    }
    report(&facts);
    let mut warnings = Warnings::default();
    let decision = if let Some(error) = &input.settings_error {
        facts.backup = Backup::BrokenSettings(error.clone());
        decide_now(&facts, settings)
    } else if needs_no_backup(&hook, &facts) {
        facts.backup = Backup::Done;
        decide_now(&facts, settings)
    } else {
        prepare(&hook, &mut warnings);
        match &event.call {
            Some(call) if event.moment == Moment::Before => {
                gate(&hook, call, facts, report, &mut warnings)
            }
            _ => observe(&hook, facts, &mut warnings),
        }
    };
    warnings.extend(decision.warnings);
    Outcome {
        verdict: decision.verdict,
        warnings: warnings.into_new(&event.session),
    }
}

/// Before a tool call that may change something.
fn gate(
    hook: &HookRun,
    call: &ToolCall,
    mut facts: Facts,
    report: FactReport,
    warnings: &mut Warnings,
) -> Decision {
    let own = hook.own_project(warnings);
    let action = hook.action(call, own.as_ref().unwrap_or(&Project::outside()));
    let mut cover = sort::sort_targets(hook, own.as_ref());
    if facts.danger == Danger::WorkAtRisk && !hook.has_unknown_targets() && !cover.has_targets() {
        facts.danger = Danger::NothingAtRisk;
    }
    cover.hand_findings_to(&mut facts);
    report(&facts);

    let saved = save::save(hook, own.as_ref(), &mut cover, warnings).map_err(Failure::from);
    cover.hand_findings_to(&mut facts);
    if let Ok(saved) = &saved
        && facts.out_of_reach.is_some()
    {
        facts.out_of_reach = saved.out_of_reach(hook);
    }
    report(&facts);

    // If the wait is cut short, it is known that the work is saved on this machine.
    let report_wait = |backup| {
        report(&Facts {
            backup,
            ..facts.clone()
        })
    };
    facts.backup = match &saved {
        Ok(saved) => push::wait_for_remote(hook, saved, &report_wait, warnings),
        Err(error) => Backup::NotSaved(error.clone()),
    };
    report(&facts);

    let decision = decide_now(&facts, hook.settings);
    if let Ok(saved) = saved {
        record::record(
            hook,
            action,
            saved,
            &facts.backup,
            &decision.verdict,
            warnings,
        );
    }
    decision
}

/// At any other event.
fn observe(hook: &HookRun, mut facts: Facts, warnings: &mut Warnings) -> Decision {
    facts.backup = match after::observe(hook, warnings) {
        Ok(()) => Backup::Done,
        Err(error) => Backup::NotSaved(error.into()),
    };
    decide_now(&facts, hook.settings)
}

/// The command changes nothing, or it is not going to run.
fn needs_no_backup(hook: &HookRun, facts: &Facts) -> bool {
    let is_read_only = hook.event.moment == Moment::Before && hook.risk.class == Class::ReadOnly;
    is_read_only || facts.forbidden.is_some()
}

fn prepare(hook: &HookRun, warnings: &mut Warnings) {
    // This comes first, so that the other threads are up by the time that there is work for them.
    if hook.risk.class != Class::ReadOnly {
        platform::join_threads();
    }
    for warning in &hook.settings.warnings {
        warnings.once(warning, warning);
    }
}

/// The pause is read last, so that one begun during a long wait counts.
pub fn decide_now(facts: &Facts, settings: &Settings) -> Decision {
    let policy = GatePolicy {
        pause: Pause::Full.remaining(),
        offline: Pause::Offline.remaining(),
        ..GatePolicy::unpaused(settings)
    };
    decide(facts, &policy)
}
