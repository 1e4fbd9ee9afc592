//! Classifies one whole command line.

use std::collections::BTreeSet;
use std::path::Path;

use super::risk::{Class, Risk};
use super::syntax::bash::subscript;
use super::syntax::dialect::Dialect;
use super::syntax::env::Env;
use super::syntax::glob;
use super::syntax::word::{MAX_TEXT_BYTES, is_marker};
use super::wiring;

pub fn assess(command: &str, dialect: Dialect, cwd: &Path) -> Risk {
    let mut analysis = wiring::new_analysis();
    analysis.allow_for(command);
    let start = Env {
        cwd: Some(cwd.into()),
        ..Env::default()
    };
    if command.len() > MAX_TEXT_BYTES {
        analysis.give_up("the command is over 1 MB");
    } else if command.contains(is_marker) {
        analysis.unknown("the command holds control characters");
        analysis.script(&command.replace(is_marker, ""), dialect, &start);
    } else {
        analysis.script(command, dialect, &start);
    }
    // Words are checked for subscripts as they are expanded. This catches those outside any word.
    if command.contains("[$(") || command.contains("[`") {
        analysis.unknown(subscript::REASON);
    }
    // Extended patterns are not matched, so a second pass with `*` for each finds the targets.
    if dialect == Dialect::Bash
        && analysis.risk.class == Class::Destructive
        && let Some(widened) = glob::widen_extended(command)
    {
        analysis.allow_for(&widened);
        analysis.script(&widened, dialect, &start);
    }
    finish(analysis.risk)
}

/// Gives a read-only risk its reason, and drops repeated targets.
fn finish(mut risk: Risk) -> Risk {
    if risk.class == Class::ReadOnly {
        risk.reason = "every part is known to change no file".into();
    }
    let mut seen = BTreeSet::new();
    risk.targets.retain(|target| seen.insert(target.clone()));
    risk
}
