//! Classifies one whole command line.

use std::collections::BTreeSet;
use std::path::Path;

use super::footprint::{Footprint, Touch};
use super::out_of_reach::Aim;
use super::risk::{Class, Reach, Risk, Target};
use super::rules::analysis::Analysis;
use super::syntax::bash::subscript;
use super::syntax::dialect::{Dialect, ShellReading};
use super::syntax::disk::PathState;
use super::syntax::env::Env;
use super::syntax::glob;
use super::syntax::word::{MAX_TEXT_BYTES, is_marker};
use super::wiring;

/// How much is read at each end of a command that is too long.
const END_BYTES: usize = 16 * 1024;

pub fn assess(command: &str, dialect: Dialect, cwd: &Path) -> Risk {
    assess_with_footprint(command, dialect, cwd).0
}

pub fn assess_with_footprint(command: &str, dialect: Dialect, cwd: &Path) -> (Risk, Footprint) {
    let mut analysis = wiring::new_analysis();
    read_line(&mut analysis, command, dialect, cwd, ShellReading::Bash);
    if !analysis.shells_differ {
        return finish(analysis);
    }
    let mut as_zsh = wiring::new_analysis();
    as_zsh.deadline = analysis.deadline;
    read_line(&mut as_zsh, command, dialect, cwd, ShellReading::Zsh);
    cover_both(finish(analysis), finish(as_zsh))
}

/// Adds to bash's reading what only zsh would do.
fn cover_both(bash: (Risk, Footprint), zsh: (Risk, Footprint)) -> (Risk, Footprint) {
    let (mut risk, mut footprint) = bash;
    let (other, other_footprint) = zsh;
    if other.class > risk.class {
        risk.class = other.class;
        risk.reason = format!("in zsh, {}", other.reason);
        risk.program = other.program;
    }
    // A list of names that zsh takes for one name is nearly always no path at all.
    let known: BTreeSet<&Target> = risk.targets.iter().collect();
    let mut added = other.targets;
    added.retain(|target| {
        !known.contains(target) && PathState::without_following(&target.path).may_exist()
    });
    let mut touched = other_footprint.paths.iter();
    let makes_others =
        touched.any(|path| path.touch != Touch::Removes && !footprint.paths.contains(path));
    footprint.is_complete &= other_footprint.is_complete && added.is_empty() && !makes_others;
    footprint.add_targets(&added);
    risk.targets.extend(added);
    risk.unresolved |= other.unresolved;
    risk.uses_network |= other.uses_network;
    risk.weakens = risk.weakens.or(other.weakens);
    for loss in other_footprint.out_of_reach {
        if !footprint
            .out_of_reach
            .iter()
            .any(|known| known.is_same_as(&loss))
        {
            footprint.out_of_reach.push(loss);
        }
    }
    add_missing(&mut risk.emptied, other.emptied);
    add_missing(&mut risk.if_unset, other.if_unset);
    add_missing(&mut risk.sought, other.sought);
    (risk, footprint)
}

fn add_missing<T: Ord>(list: &mut Vec<T>, mut more: Vec<T>) {
    let known: BTreeSet<&T> = list.iter().collect();
    more.retain(|item| !known.contains(item));
    list.extend(more);
}

fn read_line(
    analysis: &mut Analysis,
    command: &str,
    dialect: Dialect,
    cwd: &Path,
    reading: ShellReading,
) {
    analysis.start = cwd.into();
    let start = Env {
        cwd: Some(cwd.into()),
        reading,
        ..Env::default()
    };
    if command.len() > MAX_TEXT_BYTES {
        analysis.give_up("the command is over 1 MB");
        for end in ends_of(command) {
            analysis.script(&end.replace(is_marker, ""), dialect, &start);
        }
        return;
    }
    analysis.allow_for(command);
    // This variable holds the last argument of the command before.
    if command.contains("$_") || command.contains("${_") {
        analysis.named_paths.doubt_flow();
    }
    if command.contains(is_marker) {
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
        && reading == ShellReading::Bash
        && analysis.risk.class == Class::Destructive
        && let Some(widened) = glob::widen_extended(command)
    {
        analysis.doubt_footprint();
        analysis.allow_for(&widened);
        analysis.script(&widened, dialect, &start);
    }
}

/// The whole words at the start, and the whole commands at the end. What makes a command this long is
/// nearly always data in its middle.
fn ends_of(command: &str) -> [&str; 2] {
    let start = &command[..command.floor_char_boundary(END_BYTES)];
    let end = &command[command.floor_char_boundary(command.len() - END_BYTES)..];
    [
        start.trim_end_matches(|letter: char| !letter.is_whitespace()),
        end.trim_start_matches(|letter| !"\n;&|".contains(letter))
            .trim_start_matches([';', '&', '|']),
    ]
}

/// A loss in SQLite files is one of files after all, and so they are saved first.
fn add_losses(analysis: &mut Analysis) {
    let losses = std::mem::take(&mut analysis.losses).distinct();
    for loss in &losses {
        analysis.doubt_footprint();
        if let Aim::SqliteFiles(files) = &loss.aim {
            let reason = format!("it destroys {}", loss.what);
            analysis.raise(Class::Destructive, "", &reason);
            analysis
                .risk
                .targets
                .extend(files.iter().map(|path| Target {
                    path: path.clone(),
                    reach: Reach::Content,
                }));
        }
    }
    analysis.footprint.out_of_reach = losses;
}

/// Gives a read-only risk its reason, drops repeated targets, and adds the others to the footprint.
fn finish(mut analysis: Analysis) -> (Risk, Footprint) {
    add_losses(&mut analysis);
    let named = &analysis.named_paths;
    named.add_to(&mut analysis.risk, &analysis.start);
    let Analysis {
        mut risk,
        mut footprint,
        ..
    } = analysis;
    if risk.class == Class::ReadOnly {
        risk.reason = "every part is known to change no file".into();
    }
    let mut seen = BTreeSet::new();
    risk.targets.retain(|target| seen.insert(target.clone()));
    footprint.add_targets(&risk.targets);
    footprint.is_complete &= !risk.unresolved;
    (risk, footprint)
}
