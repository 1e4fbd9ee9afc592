//! What each key does.

use std::ops::ControlFlow;

use anyhow::Result;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::model::{Browser, BrowserMode, Pane};

const PAGE: usize = 10;

/// Breaks when the user quits.
pub fn press(browser: &mut Browser, key: KeyEvent) -> ControlFlow<()> {
    if key.modifiers.contains(KeyModifiers::CONTROL) {
        return match key.code {
            KeyCode::Char('c') => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        };
    }
    browser.message.clear();
    // Every mode ends with this key, unless it is set again.
    let outcome = match (std::mem::take(&mut browser.mode), key.code) {
        (BrowserMode::Searching(query), code) => edit_query(browser, query, code),
        (BrowserMode::Confirming { proposal, .. }, KeyCode::Char('y' | 'Y')) => {
            browser.carry_out(&proposal)
        }
        (BrowserMode::Confirming { .. } | BrowserMode::Helping, _) => Ok(()),
        (_, KeyCode::Esc) if !browser.query.is_empty() => browser.search(String::new()),
        (_, KeyCode::Char('q') | KeyCode::Esc) => return ControlFlow::Break(()),
        (_, KeyCode::Char('r')) => browser.propose_restore(),
        (_, KeyCode::Char('u')) => browser.propose_undo(),
        (_, code) => {
            navigate(browser, code);
            Ok(())
        }
    };
    if let Err(error) = outcome {
        browser.message = format!("{error:#}")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
    }
    ControlFlow::Continue(())
}

fn edit_query(browser: &mut Browser, mut query: String, code: KeyCode) -> Result<()> {
    match code {
        KeyCode::Enter => return browser.search(query),
        KeyCode::Esc => return Ok(()),
        KeyCode::Char(letter) => query.push(letter),
        KeyCode::Backspace => _ = query.pop(),
        _ => {}
    }
    browser.mode = BrowserMode::Searching(query);
    Ok(())
}

fn navigate(browser: &mut Browser, code: KeyCode) {
    match code {
        KeyCode::Down | KeyCode::Char('j') => browser.step(1),
        KeyCode::Up | KeyCode::Char('k') => browser.step(-1),
        KeyCode::Home | KeyCode::Char('g') => browser.step(isize::MIN),
        KeyCode::End | KeyCode::Char('G') => browser.step(isize::MAX),
        KeyCode::PageDown | KeyCode::Char(' ') => browser.scroll += PAGE,
        KeyCode::PageUp | KeyCode::Char('b') => {
            browser.scroll = browser.scroll.saturating_sub(PAGE)
        }
        KeyCode::Tab | KeyCode::BackTab | KeyCode::Enter => browser.focus = browser.focus.other(),
        KeyCode::Right | KeyCode::Char('l') => browser.focus = Pane::Files,
        KeyCode::Left | KeyCode::Char('h') => browser.focus = Pane::Timeline,
        KeyCode::Char('/') => browser.mode = BrowserMode::Searching(String::new()),
        KeyCode::Char('?') => browser.mode = BrowserMode::Helping,
        _ => {}
    }
}
