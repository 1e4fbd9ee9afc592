//! Prints what a `restore`, `recover` or `undo` did.

use anyhow::Result;

use super::context::{DONE, FAILED};
use super::output::{GREEN, Output, RED, YELLOW, first_lines, paint};
use crate::restore::{RestoreReport, Skipped, Step, Verb};
use crate::text;

const SHOWN_CHANGES: usize = 20;
const SHOWN_FAILURES: usize = 50;

/// `verb` starts the summary, as in "Restored". Returns the exit code.
pub fn print(out: &Output, report: &RestoreReport, verb: &str) -> Result<i32> {
    let steps = report.notable_changes();
    let mut lines: Vec<_> = steps.iter().map(|step| step_line(step)).collect();
    for line in &report.git {
        lines.push(format!("{}  {line}", paint(GREEN, "git    ")));
    }
    if !lines.is_empty() {
        if report.dry_run {
            out.data(first_lines(lines, usize::MAX));
        } else {
            out.say(first_lines(lines, SHOWN_CHANGES));
        }
    }
    out.say(summary(report, steps.len(), verb));
    if let (Some(safety), Some(action)) = (report.safety, report.action) {
        out.say(format!("The state before this is snapshot {safety}; `claude-backup undo {action}` goes back to it."));
    }
    for note in &report.notes {
        out.say(text::printable(note));
    }
    out.warn_all(&report.warnings);
    print_skipped(out, &report.skipped);
    for problem in &report.unrecorded {
        out.error(problem);
    }
    out.result(report)?;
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
    if report.is_empty() && report.warnings.is_empty() {
        return "Nothing to do: it is all there already.".into();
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
    let numbers: Vec<_> = report
        .from
        .iter()
        .filter_map(|source| source.0)
        .map(|seq| seq.to_string())
        .collect();
    if !numbers.is_empty() {
        amount += &format!(" from snapshot {}", numbers.join(", "));
    }
    if report.skipped.is_empty() {
        format!("{verb} {amount}.")
    } else {
        format!("Only partly done: {amount}.")
    }
}
