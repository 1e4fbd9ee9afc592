use anyhow::Result;

use super::Context;
use super::output::{BOLD, first_lines, paint};
use crate::restore::{self, Selection, Undo};
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// Its number in `log`. If left out, the newest that changed something and is not undone
    action: Option<i64>,
    /// Revert all of the session whose id starts with ID, or nothing
    #[arg(long, value_name = "ID", conflicts_with = "action", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    session: Option<String>,
    /// Only print the plan
    #[arg(long)]
    dry_run: bool,
    /// Go on even where a path has changed since, saving the present state first
    #[arg(long)]
    force: bool,
}

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let (out, workspace) = (&context.out, context.workspace_for_recovery()?);
    let selection = args
        .action
        .map(Selection::Action)
        .or(args.session.map(Selection::Session))
        .unwrap_or(Selection::Last);
    let request = Undo {
        selection,
        dry_run: args.dry_run,
        force: args.force,
        agent: "cli",
    };
    let (actions, report) = restore::undo(&workspace.store()?, &workspace.settings, &request)?;
    match &actions[..] {
        [only] => out.say(format!(
            "{} {}",
            paint(BOLD, format!("Undoing action {}:", only.id)),
            text::printable(&only.summary)
        )),
        _ => {
            let lines = actions
                .iter()
                .map(|action| format!("{}: {}", action.id, text::printable(&action.summary)));
            out.say(format!(
                "{}\n{}\n",
                paint(BOLD, format!("Undoing {} actions:", actions.len())),
                first_lines(lines, 10)
            ));
        }
    }
    super::restore::print(out, &report, "Put back")
}
