//! `browse`: the timeline in a terminal.

mod draw;
mod keys;
mod model;
mod rows;
#[cfg(test)]
mod tests;

use std::io::IsTerminal;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Result, bail};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEventKind};

use self::model::Browser;
use super::context::{Context, DONE};
use crate::error::usage;
use crate::platform;

/// How often to look whether we have been told to stop, or the terminal is gone.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
const WAITING_EVENTS: usize = 256;

pub fn run(context: &Context) -> Result<i32> {
    if !has_terminal() {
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
    // Dropping it would panic after a hang-up, as it tries to say that it cannot show the cursor.
    let mut terminal = ManuallyDrop::new(ratatui::try_init()?);
    let outcome = interact(&mut terminal, &mut browser, &is_stopped);
    if !has_terminal() {
        return Ok(DONE);
    }
    let restored = ratatui::try_restore().and(terminal.show_cursor());
    outcome?;
    restored?;
    Ok(DONE)
}

/// A terminal that has been closed no longer counts as one.
fn has_terminal() -> bool {
    std::io::stdout().is_terminal() && std::io::stdin().is_terminal()
}

/// The library never returns from reading a terminal that has been closed, so it gets a thread of its own,
/// which ends with the process.
fn read_events() -> Receiver<std::io::Result<Event>> {
    let (sender, events) = mpsc::sync_channel(WAITING_EVENTS);
    std::thread::spawn(move || while sender.send(event::read()).is_ok() {});
    events
}

fn interact(
    terminal: &mut DefaultTerminal,
    browser: &mut Browser,
    is_stopped: &AtomicBool,
) -> Result<()> {
    let events = read_events();
    let mut needs_drawing = true;
    while !is_stopped.load(Ordering::SeqCst) && has_terminal() {
        // Keys that are held down come faster than diffs can be made, so waiting keys go first.
        let wait = if needs_drawing {
            Duration::ZERO
        } else {
            LOOK_INTERVAL
        };
        match events.recv_timeout(wait) {
            Ok(event) => {
                needs_drawing = true;
                if let Event::Key(key) = event?
                    && key.kind == KeyEventKind::Press
                    && keys::press(browser, key).is_break()
                {
                    break;
                }
            }
            Err(RecvTimeoutError::Timeout) if needs_drawing => {
                browser.load_details();
                terminal.draw(|frame| draw::draw(frame, browser))?;
                needs_drawing = false;
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => bail!("the keyboard can no longer be read"),
        }
    }
    Ok(())
}
