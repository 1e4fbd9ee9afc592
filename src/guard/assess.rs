//! The first step: what a tool call can do, found without reading any store.

use std::path::Path;

use super::call::Intent;
use super::decide::{Danger, Facts};
use super::event::{Event, Moment};
use super::places::holds_home;
use crate::config::Settings;
use crate::project::Project;
use crate::shell::{self, Class, Dialect, Footprint, Reach, Risk, Target, Touch};
use crate::{capture, platform, text};

/// A quick look that spares the most frequent commands the parser. `false` only means "not sure".
pub fn is_plainly_read_only(event: &Event) -> bool {
    let known = event.call.as_ref().filter(|call| call.is_known);
    let intent = known.map(|call| &call.intent);
    let Some(Intent::Shell {
        command,
        dialect: Dialect::Bash,
        ..
    }) = intent
    else {
        return false;
    };
    let look = || shell::is_plainly_read_only(command);
    event.moment == Moment::Before && std::panic::catch_unwind(look).unwrap_or(false)
}

pub fn risk_of(event: &Event) -> (Risk, Footprint) {
    let Some(call) = &event.call else {
        let unknown = Risk {
            class: Class::Unknown,
            ..Risk::read_only()
        };
        return (unknown, Footprint::default());
    };
    let (mut risk, mut footprint) = call.assess(&event.cwd);
    move_to_own_place(&mut risk, &mut footprint, &event.cwd);
    spell_as_listed(&mut risk, &mut footprint);
    footprint.is_background |= call.is_background;
    let mut written = footprint
        .paths
        .iter()
        .filter(|known| known.touch == Touch::Writes);
    if footprint.is_complete && written.any(|known| platform::may_lead_elsewhere(&known.path)) {
        footprint.is_complete = false;
    }
    // Afterwards, wildcards and destinations no longer read as they did when the command ran.
    if event.moment != Moment::Before && matches!(call.intent, Intent::Shell { .. }) {
        footprint.is_complete = false;
    }
    (risk, footprint)
}

/// The agent's project may be mounted twice, and its snapshots know only one of the places.
fn move_to_own_place(risk: &mut Risk, footprint: &mut Footprint, cwd: &Path) {
    let mut paths = Vec::from_iter(risk.targets.iter_mut().map(|target| &mut target.path));
    paths.extend(&mut risk.emptied);
    for known in &mut footprint.paths {
        paths.push(&mut known.path);
        paths.extend(&mut known.moved_from);
    }
    paths.retain(|path| !path.starts_with(cwd));
    if paths.is_empty() {
        return;
    }
    let root = match Project::enclosing(cwd) {
        Ok(Some(project)) => project.root,
        // If the project cannot be read, the next step says so.
        Ok(None) | Err(_) => cwd.into(),
    };
    let places = platform::other_places(&root);
    for path in paths.into_iter().filter(|path| !path.starts_with(&root)) {
        if let Some(inside) = places
            .iter()
            .find_map(|place| path.strip_prefix(place).ok())
        {
            *path = root.join(inside).components().collect();
        }
    }
}

/// On a Mac `rm -r SRC` takes `src`, which is the name that snapshots know.
fn spell_as_listed(risk: &mut Risk, footprint: &mut Footprint) {
    let mut spellings = platform::Spellings::default();
    let targets = risk.targets.iter_mut().map(|target| &mut target.path);
    for path in targets.chain(&mut risk.emptied).chain(&mut risk.if_unset) {
        *path = spellings.as_listed(path);
    }
    for known in &mut footprint.paths {
        let listed = spellings.as_listed(&known.path);
        // The command may leave either spelling behind. `mv src SRC` reads as a move into itself.
        let source = known.moved_from.as_deref();
        let is_into_itself = source.is_some_and(|source| listed.starts_with(source));
        footprint.is_complete &= listed == known.path && !is_into_itself;
        known.path = listed;
    }
}

/// What is known before the command has been parsed. Until then, any command may destroy work.
pub fn facts_of_event(event: &Event) -> Facts {
    let danger = match event.moment {
        Moment::Before => Danger::WorkAtRisk,
        _ => Danger::NotDestructive,
    };
    Facts {
        danger,
        can_ask: event.can_ask,
        ..Facts::default()
    }
}

pub fn facts_of_risk(event: &Event, risk: &Risk, settings: &Settings) -> Facts {
    let mut facts = facts_of_event(event);
    if event.moment != Moment::Before {
        return facts;
    }
    if risk.class != Class::Destructive {
        facts.danger = Danger::NotDestructive;
    }
    if let Some(command) = &risk.weakens {
        facts
            .uncovered
            .push(format!("`{command}` weakens the protection of your work"));
    }
    facts.forbidden = why_forbidden(risk, settings);
    facts
}

/// No backup makes up for the loss of the home folder, or of the backups themselves.
fn why_forbidden(risk: &Risk, settings: &Settings) -> Option<String> {
    if risk.targets.is_empty() && risk.emptied.is_empty() {
        return None;
    }
    let is_taken_whole = |target: &&Target| matches!(target.reach, Reach::Whole | Reach::Moved);
    let whole = risk
        .targets
        .iter()
        .filter(is_taken_whole)
        .map(|target| &target.path);
    if let Some(path) = whole.chain(&risk.emptied).find(|path| holds_home(path)) {
        let path = text::show_path(path);
        return Some(format!(
            "it would delete everything in {path}, which no backup of ours can make up for."
        ));
    }
    for folder in capture::own_folders(settings) {
        if may_exist(&folder) && risk.targets.iter().any(|target| hits(target, &folder)) {
            let folder = text::show_path(&folder);
            return Some(format!(
                "it would delete or change {folder}, where the backups themselves are kept."
            ));
        }
    }
    None
}

fn hits(target: &Target, folder: &Path) -> bool {
    if target.path.starts_with(folder) {
        return may_exist(&target.path);
    }
    let takes_all = matches!(
        target.reach,
        Reach::Whole | Reach::Moved | Reach::UntrackedAndIgnored
    );
    takes_all && folder.starts_with(&target.path)
}

fn may_exist(path: &Path) -> bool {
    platform::exists(path).unwrap_or(true)
}
