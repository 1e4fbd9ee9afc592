//! `undo` and `redo`.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;
use bstr::BString;
use clap::builder::NonEmptyStringValueParser;

use super::context::Context;
use super::output::{BOLD, Output, first_lines, paint};
use super::report::{self, StepLabels};
use crate::restore::{
    Consent, NamedAction, OnConflict, RunMode, UndoReport, UndoRequest, UndoSelection,
};
use crate::text;
use crate::workspace::Viewer;

const SHOWN_ACTIONS: usize = 10;
const SHOWN_PASSED_OVER: usize = 3;

pub const RULES: &str = "\
With no arguments, it takes the newest action that changed something and is not undone. If that
means passing over a newer action that changed no saved file, and that was destructive, reached a
database server or the like, or deleted what was not saved, it exits 3 and names both. Other newer
actions it passes over, saying so first. It never takes your own saves in an editor.

It reverts what an action is known or presumed to have changed, and leaves what others changed
meanwhile. Later edits to other lines are kept. On a terminal it asks first if any path is presumed,
or if it passes over an action. Elsewhere it never asks.";

#[derive(clap::Args)]
pub struct UndoArgs {
    /// Its number in `log`
    action: Option<i64>,
    /// Revert what the agent did for one prompt: the last, or number N in `log --turns`
    #[arg(long, value_name = "N", conflicts_with_all = ["action", "session"])]
    turn: Option<Option<i64>>,
    /// Revert all of the session whose id starts with ID
    #[arg(long, value_name = "ID", conflicts_with = "action")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    session: Option<String>,
    /// Revert only this file or folder, even if somebody else changed it. May be repeated
    #[arg(long, value_name = "PATH")]
    only: Vec<PathBuf>,
    #[command(flatten)]
    manner: MannerArgs,
}

#[derive(clap::Args)]
pub struct MannerArgs {
    /// Only print the plan
    #[arg(long)]
    dry_run: bool,
    /// Leave the paths whose later work would be lost, and do the rest
    #[arg(long, conflicts_with = "force")]
    skip_conflicts: bool,
    /// Overwrite later work that is in the way, saving the present state first
    #[arg(long)]
    force: bool,
    /// Also load the dumps that were taken first, after dumping the present state
    #[arg(long)]
    load_dumps: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

pub fn undo(context: &Context, args: UndoArgs) -> Result<i32> {
    let selection = match (args.action, args.turn, args.session) {
        (Some(id), ..) => UndoSelection::Action(id),
        (_, Some(Some(id)), _) => UndoSelection::Turn(id),
        (_, Some(None), _) => UndoSelection::LastTurn,
        (.., Some(session)) => UndoSelection::Session(session),
        (None, None, None) => UndoSelection::Last,
    };
    run(context, selection, args.only, &args.manner)
}

pub fn redo(context: &Context, args: MannerArgs) -> Result<i32> {
    run(context, UndoSelection::LastUndo, Vec::new(), &args)
}

fn run(
    context: &Context,
    selection: UndoSelection,
    only: Vec<PathBuf>,
    manner: &MannerArgs,
) -> Result<i32> {
    let out = &context.out;
    let workspace = context.workspace_for_restoring()?;
    let on_conflict = match (manner.force, manner.skip_conflicts) {
        (true, _) => OnConflict::Overwrite,
        (_, true) => OnConflict::Skip,
        _ => OnConflict::Refuse,
    };
    let request = UndoRequest {
        selection,
        only,
        mode: RunMode::from_flag(manner.dry_run),
        on_conflict,
        load_dumps: manner.load_dumps,
        agent: "cli",
    };
    let has_asked = std::cell::Cell::new(false);
    let ask = |plan: &UndoReport| {
        has_asked.set(true);
        show_plan(out, plan);
        Ok(context.ask("Go ahead? [y/N]")? == Some(true))
    };
    let is_watched = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    let consent = (is_watched && !out.json && !manner.yes).then_some(&ask as Consent);
    let undone = workspace.undo(&workspace.store()?, &request, Viewer::User, consent)?;
    if has_asked.get() {
        report::print_git_lines(&undone.report, |lines| out.say(lines));
        report::print_outcome(out, &undone.report, "Put back");
    } else {
        out.say(heading(&undone));
        report::print_steps(out, &undone.report, &labels(&undone));
        report::print_outcome(out, &undone.report, "Put back");
        report::print_notes(out, &undone.report);
    }
    report::conclude(out, &undone.report, &undone)
}

/// It is the ground for a question, so quiet does not hide it.
fn show_plan(out: &Output, plan: &UndoReport) {
    out.data(heading(plan));
    let lines = report::step_lines(&plan.report, &labels(plan));
    if !lines.is_empty() {
        out.data(first_lines(lines, 2 * report::SHOWN_CHANGES));
    }
    report::print_git_lines(&plan.report, |lines| out.data(lines));
    for note in &plan.report.notes {
        out.data(text::printable(note));
    }
    out.warn_all(&plan.report.warnings);
}

fn labels(undone: &UndoReport) -> StepLabels<'_> {
    fn all<'a>(
        paths: &'a [BString],
        label: &'static str,
    ) -> impl Iterator<Item = (&'a BString, &'static str)> {
        paths.iter().map(move |path| (path, label))
    }
    let mut labels = StepLabels::new();
    for (path, label) in
        all(&undone.presumed, "presumed").chain(all(&undone.merged, "later edits kept"))
    {
        labels.entry(path).or_default().push(label);
    }
    labels
}

fn heading(undone: &UndoReport) -> String {
    let mut heading = passing_over(&undone.passed_over);
    let line =
        |action: &NamedAction| format!("{}: {}", action.id, text::printable(&action.summary));
    let actions = first_lines(undone.actions.iter().map(line), SHOWN_ACTIONS);
    heading += &match (&undone.turn, &undone.actions[..]) {
        (Some(turn), _) => {
            let title = paint(BOLD, format!("Undoing turn {}:", turn.id));
            let prompt = text::printable(turn.prompt.as_deref().unwrap_or_default());
            format!("{}\n{actions}\n", format!("{title} {prompt}").trim_end())
        }
        (None, [only]) => {
            let title = paint(BOLD, format!("Undoing action {}:", only.id));
            format!("{title} {}", text::printable(&only.summary))
        }
        (None, all) => format!(
            "{}\n{actions}\n",
            paint(BOLD, format!("Undoing {} actions:", all.len()))
        ),
    };
    heading
}

fn passing_over(actions: &[NamedAction]) -> String {
    if actions.is_empty() {
        return String::new();
    }
    let name =
        |action: &NamedAction| format!("{} (`{}`)", action.id, text::shorten(&action.summary, 40));
    format!(
        "Passing over {} that changed no saved file: {}.\n",
        text::count(actions.len(), "newer action"),
        text::first_names(&Vec::from_iter(actions.iter().map(name)), SHOWN_PASSED_OVER)
    )
}
