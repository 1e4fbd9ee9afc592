//! `browse`: the timeline in a terminal.

mod draw;
mod keys;
mod model;
mod rows;
#[cfg(test)]
mod tests;

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEventKind};

use self::model::Browser;
use super::context::{Context, DONE};
use crate::error::usage;
use crate::platform;

pub fn run(context: &Context) -> Result<i32> {
    if !std::io::stdout().is_terminal() || !std::io::stdin().is_terminal() {
        return Err(usage(
            "browse needs a terminal. `claude-backup list` and `claude-backup log` work in a pipe",
        ));
    }
    let workspace = context.workspace_for_recovery()?;
    let mut browser = Browser::new(&workspace, workspace.store()?)?;
    let is_stopped = Arc::new(AtomicBool::new(false));
    let flag = is_stopped.clone();
    platform::on_stop_signal(Arc::default(), move || flag.store(true, Ordering::SeqCst))?;
    // This also gives the terminal back on a panic.
    let terminal = ratatui::try_init()?;
    let outcome = interact(terminal, &mut browser, &is_stopped);
    // After a hang-up there is no terminal left to give back.
    let _ = ratatui::try_restore();
    outcome.map(|()| DONE)
}

fn interact(
    mut terminal: DefaultTerminal,
    browser: &mut Browser,
    is_stopped: &AtomicBool,
) -> Result<()> {
    let mut needs_drawing = true;
    while !is_stopped.load(Ordering::SeqCst) {
        // Keys that are held down come faster than diffs can be made, so waiting keys go first.
        if needs_drawing && !event::poll(Duration::ZERO)? {
            browser.load_details();
            terminal.draw(|frame| draw::draw(frame, browser))?;
            needs_drawing = false;
        }
        if !event::poll(Duration::from_millis(200))? {
            continue;
        }
        needs_drawing = true;
        if let Event::Key(key) = event::read()?
            && key.kind == KeyEventKind::Press
            && keys::press(browser, key).is_break()
        {
            break;
        }
    }
    Ok(())
}
