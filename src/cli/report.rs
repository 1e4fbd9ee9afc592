//! Prints what a `restore`, `recover` or `undo` did.

use std::collections::HashMap;

use anyhow::Result;
use bstr::BString;
use serde::Serialize;

use super::context::{DONE, FAILED};
use super::output::{GREEN, Output, RED, YELLOW, first_lines, paint};
use crate::restore::{RestoreReport, Skipped, Step, Verb};
use crate::text;

pub const SHOWN_CHANGES: usize = 20;
const SHOWN_FAILURES: usize = 50;

/// What to say beside some of the paths.
pub type StepLabels<'a> = HashMap<&'a BString, Vec<&'static str>>;

/// `verb` starts the summary, as in "Restored". Returns the exit code.
pub fn print(out: &Output, report: &RestoreReport, verb: &str) -> Result<i32> {
    print_steps(out, report, &StepLabels::new());
    print_outcome(out, report, verb);
    print_notes(out, report);
    conclude(out, report, report)
}

pub fn print_steps(out: &Output, report: &RestoreReport, labels: &StepLabels) {
    let lines = step_lines(report, labels);
    if report.dry_run {
        if !lines.is_empty() {
            out.data(first_lines(lines, usize::MAX));
        }
        print_git_lines(report, |lines| out.data(lines));
    } else {
        if !lines.is_empty() {
            out.say(first_lines(lines, SHOWN_CHANGES));
        }
        print_git_lines(report, |lines| out.say(lines));
    }
}

/// Those with a label come first, so that they are the last to be cut off.
pub fn step_lines(report: &RestoreReport, labels: &StepLabels) -> Vec<String> {
    let mut steps = report.notable_changes();
    steps.sort_by_key(|step| !labels.contains_key(&step.path));
    let line = |step: &Step| match labels.get(&step.path) {
        Some(labels) => format!("{} ({})", step_line(step), labels.join(", ")),
        None => step_line(step),
    };
    steps.into_iter().map(line).collect()
}

/// None is ever cut off: each may be the only word on where a commit has gone.
pub fn print_git_lines(report: &RestoreReport, print: impl Fn(String)) {
    for line in &report.git {
        print(format!("  {}  {line}", paint(GREEN, "git    ")));
    }
    for name in &report.dumps {
        print(format!(
            "  {}  the dump {}",
            paint(YELLOW, "load   "),
            text::printable(name)
        ));
    }
}

pub fn print_outcome(out: &Output, report: &RestoreReport, verb: &str) {
    out.say(summary(report, report.notable_changes().len(), verb));
    if let (Some(safety), Some(action)) = (report.safety, report.action) {
        out.say(format!("The state before this is snapshot {safety}; `claude-backup undo {action}` goes back to it."));
    }
}

pub fn print_notes(out: &Output, report: &RestoreReport) {
    for note in &report.notes {
        out.say(text::printable(note));
    }
}

/// Prints what went wrong, and `result` if JSON was asked for. Returns the exit code.
pub fn conclude(out: &Output, report: &RestoreReport, result: &impl Serialize) -> Result<i32> {
    out.warn_all(&report.warnings);
    print_skipped(out, &report.skipped);
    for Skipped { path, reason } in report.outdated.iter().take(SHOWN_FAILURES) {
        out.error(&format!(
            "{} is not its last version: {reason}",
            text::printable(path)
        ));
    }
    for problem in &report.unrecorded {
        out.error(problem);
    }
    out.result(result)?;
    Ok(if report.is_success() { DONE } else { FAILED })
}

pub fn print_skipped(out: &Output, skipped: &[Skipped]) {
    for skipped in skipped.iter().take(SHOWN_FAILURES) {
        out.error(&skipped.message());
    }
    if skipped.len() > SHOWN_FAILURES {
        let more = skipped.len() - SHOWN_FAILURES;
        out.error(&format!("{more} more were not restored (--json lists all)"));
    }
}

fn step_line(step: &Step) -> String {
    let style = match step.verb {
        Verb::Delete | Verb::RemoveFolder => RED,
        Verb::Create | Verb::CreateFolder => GREEN,
        Verb::Replace | Verb::SetMode => YELLOW,
    };
    let verb = paint(style, format!("{:7}", step.verb.word()));
    format!("{verb}  {}", step.shown_path())
}

fn summary(report: &RestoreReport, paths: usize, verb: &str) -> String {
    if report.is_empty()
        && report.warnings.is_empty()
        && report.left_bulk.is_empty()
        && report.outdated.is_empty()
    {
        return "Nothing to do: it is all there already.".into();
    }
    if report.is_empty() && !report.left_bulk.is_empty() {
        return "No file was changed.".into();
    }
    if report.is_empty() {
        return "Nothing to do: all that can be brought back is there already.".into();
    }
    if report.dry_run {
        return "Nothing was changed: this was a dry run.".into();
    }
    let mut amount = text::count(paths, "path");
    if paths == 0 && !report.git.is_empty() {
        amount = "the git state".into();
    }
    if !report.dumps.is_empty() {
        let dumps = text::count(report.dumps.len(), "dump");
        amount = if paths == 0 && report.git.is_empty() {
            dumps
        } else {
            format!("{amount} and {dumps}")
        };
    }
    let numbers: Vec<_> = report
        .from
        .iter()
        .filter_map(|source| source.0)
        .map(|seq| seq.to_string())
        .collect();
    if !numbers.is_empty() {
        amount += &format!(" from snapshot {}", numbers.join(", "));
    }
    if report.skipped.is_empty() && report.outdated.is_empty() {
        format!("{verb} {amount}.")
    } else {
        format!("Only partly done: {amount}.")
    }
}
