//! The user's prompt, which begins a turn. They are waiting, so nothing is scanned here.

use anyhow::Result;

use super::event::Event;
use crate::config::Settings;
use crate::platform;
use crate::project::Project;
use crate::store::Store;
use crate::timeline::{Ledger, TurnStart};

/// `None` in a folder that the user has excluded.
pub fn begin_turn(event: &Event, settings: &Settings) -> Result<Option<TurnStart>> {
    if settings.skips(&platform::resolve(&event.cwd)) {
        return TurnStart::end(&event.session).map(|()| None);
    }
    let start = TurnStart::new(&event.session, event.agent, event.prompt.as_deref());
    start.begin()?;
    Ok(Some(start))
}

/// The first action would add it to the ledger too. This lists a turn in which the agent only talks.
pub fn list_turn(event: &Event, mut start: TurnStart) -> Result<()> {
    let project = Project::for_agent(&event.cwd, event.launch.as_deref())?;
    let token = Ledger::with(&Store::create(&project)?, |ledger| {
        ledger.begin_turn(&start)
    })?;
    if token != start.token {
        start.token = token;
        start.begin()?;
    }
    Ok(())
}
