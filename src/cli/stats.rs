use anyhow::Result;

use super::output::{DIM, PLAIN, table};
use super::{Context, DONE};
use crate::publish::PushStatus;
use crate::text::{self, MB, size};
use crate::upkeep;

#[derive(clap::Args)]
pub struct Args {
    /// Print Markdown tables
    #[arg(long)]
    markdown: bool,
}

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let (out, workspace) = (&context.out, context.workspace_for_recovery()?);
    let (stats, sent) = (
        upkeep::stats(&workspace.store()?)?,
        workspace
            .remote()?
            .map_or(0, |remote| PushStatus::bytes_sent(&remote)),
    );
    let totals = [
        ("Snapshots", stats.snapshots.to_string()),
        ("On disk", size(stats.disk_bytes)),
        ("Git history on disk", size(stats.history_bytes)),
        ("Logical size, as plain copies", size(stats.logical_bytes)),
        ("Saved by deduplication", size(stats.deduplicated_bytes)),
        (
            "All projects on disk",
            format!(
                "{} of {}",
                size(stats.all_stores_bytes),
                size(workspace.settings.max_store_bytes())
            ),
        ),
        ("Sent to the remote, all projects", size(sent)),
    ];
    let largest = stats.largest.iter().map(|file| {
        [
            text::printable(&file.path),
            file.versions.to_string(),
            size(file.bytes),
        ]
    });
    if args.markdown {
        let escape = |cell: String| {
            cell.chars()
                .flat_map(|letter| {
                    "\\|`*_[]<>"
                        .contains(letter)
                        .then_some('\\')
                        .into_iter()
                        .chain([letter])
                })
                .collect::<String>()
        };
        let totals: String = totals
            .iter()
            .map(|(label, value)| format!("| {label} | {value} |\n"))
            .collect();
        let largest: String = largest
            .map(|[path, versions, bytes]| format!("\n| {} | {versions} | {bytes} |", escape(path)))
            .collect();
        out.data(format!(
            "| Measure | Value |\n|---|--:|\n{totals}\n| Largest | Versions | Size |\n|---|--:|--:|{largest}"
        ));
    } else {
        out.data(table(
            &["", ""],
            totals.map(|(label, value)| vec![(DIM, label.into()), (PLAIN, value)]),
        ));
        out.data(format!(
            "\n{}",
            table(
                &["largest", ">versions", ">size"],
                largest.map(|cells| cells.map(|cell| (PLAIN, cell)).into())
            )
        ));
    }
    if sent > 1024 * MB {
        out.warn("over 1 GB has been sent to the remote. `claude-backup prune --older-than 30d` shortens a project's history there");
    }
    let mut described = serde_json::to_value(&stats)?;
    described["sent_bytes"] = sent.into();
    out.result(&described).map(|()| DONE)
}
