//! `browse`: the timeline in a terminal.

mod draw;
mod model;

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use self::model::{Browser, Mode};
use super::{Context, DONE};
use crate::error::usage;
use crate::platform;

pub fn run(context: &Context) -> Result<i32> {
    if !std::io::stdout().is_terminal() || !std::io::stdin().is_terminal() {
        return Err(usage(
            "browse needs a terminal. `claude-backup list` and `claude-backup log` work in a pipe",
        ));
    }
    let workspace = context.workspace_for_recovery()?;
    let mut browser = Browser::new(&workspace)?;
    let is_stopped = Arc::new(AtomicBool::new(false));
    let flag = is_stopped.clone();
    platform::on_stop_signal(Arc::default(), move || flag.store(true, Ordering::SeqCst))?;
    // This also gives the terminal back on a panic.
    let mut terminal = ratatui::try_init()?;
    let mut interact = || {
        let mut is_stale = true;
        while !is_stopped.load(Ordering::SeqCst) {
            // Keys that are held down come faster than diffs can be made.
            if is_stale && !event::poll(Duration::ZERO)? {
                browser.load_details();
                terminal.draw(|frame| draw::draw(frame, &mut browser))?;
                is_stale = false;
            }
            if event::poll(Duration::from_millis(200))? {
                is_stale = true;
                if let Event::Key(
                    key @ KeyEvent {
                        kind: KeyEventKind::Press,
                        ..
                    },
                ) = event::read()?
                    && !press(&mut browser, key)
                {
                    break;
                }
            }
        }
        Ok(DONE)
    };
    let outcome = interact();
    drop(terminal);
    let _ = ratatui::try_restore();
    outcome
}

/// Returns whether to go on.
fn press(browser: &mut Browser, key: KeyEvent) -> bool {
    if key.modifiers.contains(KeyModifiers::CONTROL) {
        return key.code != KeyCode::Char('c');
    }
    browser.message.clear();
    let outcome = match (std::mem::take(&mut browser.mode), key.code) {
        (Mode::Searching(query), KeyCode::Enter) => browser.search(query),
        (Mode::Searching(_), KeyCode::Esc) => Ok(()),
        (Mode::Searching(mut query), code) => {
            match code {
                KeyCode::Char(letter) => query.push(letter),
                KeyCode::Backspace => _ = query.pop(),
                _ => {}
            }
            browser.mode = Mode::Searching(query);
            Ok(())
        }
        (Mode::Confirming(deed, _), KeyCode::Char('y' | 'Y')) => browser.carry_out(&deed),
        (Mode::Confirming(..) | Mode::Helping, _) => Ok(()),
        (_, KeyCode::Esc) if !browser.query.is_empty() => browser.search(String::new()),
        (_, KeyCode::Char('q') | KeyCode::Esc) => return false,
        (_, KeyCode::Char('r')) => browser.propose_restore(),
        (_, KeyCode::Char('u')) => browser.propose_undo(),
        (_, code) => {
            navigate(browser, code);
            Ok(())
        }
    };
    if let Err(error) = outcome {
        browser.message = format!("{error:#}");
    }
    true
}

fn navigate(browser: &mut Browser, code: KeyCode) {
    match code {
        KeyCode::Down | KeyCode::Char('j') => browser.step(1),
        KeyCode::Up | KeyCode::Char('k') => browser.step(-1),
        KeyCode::Home | KeyCode::Char('g') => browser.step(isize::MIN),
        KeyCode::End | KeyCode::Char('G') => browser.step(isize::MAX),
        KeyCode::PageDown | KeyCode::Char(' ') => browser.scroll += 10,
        KeyCode::PageUp | KeyCode::Char('b') => browser.scroll = browser.scroll.saturating_sub(10),
        KeyCode::Tab | KeyCode::BackTab | KeyCode::Enter => {
            browser.is_in_files = !browser.is_in_files
        }
        KeyCode::Right | KeyCode::Char('l') => browser.is_in_files = true,
        KeyCode::Left | KeyCode::Char('h') => browser.is_in_files = false,
        KeyCode::Char('/') => browser.mode = Mode::Searching(String::new()),
        KeyCode::Char('?') => browser.mode = Mode::Helping,
        _ => {}
    }
}
