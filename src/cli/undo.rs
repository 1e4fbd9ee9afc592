//! `undo`: reverts an action or a session.

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;

use super::context::Context;
use super::output::{BOLD, first_lines, paint};
use super::report;
use crate::restore::{self, RunMode, UndoRequest, UndoSelection};
use crate::text;
use crate::timeline::Action;

#[derive(clap::Args)]
pub struct UndoArgs {
    /// Its number in `log`. If left out, the newest that changed something and is not undone
    action: Option<i64>,
    /// Revert all of the session whose id starts with ID, or nothing
    #[arg(long, value_name = "ID", conflicts_with = "action")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    session: Option<String>,
    /// Only print the plan
    #[arg(long)]
    dry_run: bool,
    /// Go on even where a path has changed since, saving the present state first
    #[arg(long)]
    force: bool,
}

pub fn run(context: &Context, args: UndoArgs) -> Result<i32> {
    let workspace = context.workspace_for_recovery()?;
    let selection = match (args.action, args.session) {
        (Some(id), _) => UndoSelection::Action(id),
        (None, Some(session)) => UndoSelection::Session(session),
        (None, None) => UndoSelection::Last,
    };
    let request = UndoRequest {
        selection,
        mode: RunMode::from_flag(args.dry_run),
        force: args.force,
        agent: "cli",
    };
    let (actions, report) = restore::undo(&workspace.store()?, &workspace.settings, &request)?;
    context.out.say(heading(&actions));
    report::print(&context.out, &report, "Put back")
}

fn heading(actions: &[Action]) -> String {
    if let [only] = actions {
        let title = paint(BOLD, format!("Undoing action {}:", only.id));
        return format!("{title} {}", text::printable(&only.summary));
    }
    let title = paint(BOLD, format!("Undoing {} actions:", actions.len()));
    let line = |action: &Action| format!("{}: {}", action.id, text::printable(&action.summary));
    format!("{title}\n{}\n", first_lines(actions.iter().map(line), 10))
}
