use anyhow::Result;

use super::context::{Context, DONE};
use super::output::{DIM, Output, PLAIN};
use super::table::table;
use crate::config::Settings;
use crate::publish;
use crate::text::{self, MB, size};
use crate::upkeep::{self, Stats};

#[derive(clap::Args)]
pub struct StatsArgs {
    /// Print Markdown tables
    #[arg(long)]
    markdown: bool,
}

/// Each measure's label and value.
type Measures = [(&'static str, String); 7];

pub fn run(context: &Context, args: StatsArgs) -> Result<i32> {
    let out = &context.out;
    let workspace = context.workspace_for_recovery()?;
    let stats = upkeep::stats(&workspace.store()?)?;
    let sent = match workspace.remote()? {
        Some(remote) => publish::bytes_sent(&remote)?,
        None => 0,
    };
    let measures = measures(&stats, &workspace.settings, sent);
    if args.markdown {
        print_markdown(out, &measures, &stats);
    } else {
        print_tables(out, measures, &stats);
    }
    if sent > 1024 * MB {
        out.warn(
            "over 1 GB has been sent to the remote. `claude-backup prune --older-than 30d` shortens a project's \
             history there",
        );
    }
    let mut described = serde_json::to_value(&stats)?;
    described["sent_bytes"] = sent.into();
    out.result(&described)?;
    Ok(DONE)
}

fn measures(stats: &Stats, settings: &Settings, sent: u64) -> Measures {
    let used = size(stats.all_stores_bytes);
    let allowed = size(settings.max_store_bytes());
    [
        ("Snapshots", stats.snapshots.to_string()),
        ("On disk", size(stats.disk_bytes)),
        ("Git history on disk", size(stats.history_bytes)),
        ("Logical size, as plain copies", size(stats.logical_bytes)),
        ("Saved by deduplication", size(stats.deduplicated_bytes)),
        ("All projects on disk", format!("{used} of {allowed}")),
        ("Sent to the remote, all projects", size(sent)),
    ]
}

fn largest_files(stats: &Stats) -> impl Iterator<Item = [String; 3]> {
    stats.largest.iter().map(|file| {
        let path = text::printable(&file.path);
        [path, file.versions.to_string(), size(file.bytes)]
    })
}

fn print_tables(out: &Output, measures: Measures, stats: &Stats) {
    let rows = measures.map(|(label, value)| vec![(DIM, label.into()), (PLAIN, value)]);
    out.data(table(&["", ""], rows));
    let rows = largest_files(stats).map(|cells| cells.map(|cell| (PLAIN, cell)).into());
    out.data(format!(
        "\n{}",
        table(&["largest", ">versions", ">size"], rows)
    ));
}

fn print_markdown(out: &Output, measures: &Measures, stats: &Stats) {
    let mut page = String::from("| Measure | Value |\n|---|--:|\n");
    for (label, value) in measures {
        page += &format!("| {label} | {value} |\n");
    }
    page += "\n| Largest | Versions | Size |\n|---|--:|--:|";
    for [path, versions, bytes] in largest_files(stats) {
        page += &format!("\n| {} | {versions} | {bytes} |", escape_markdown(&path));
    }
    out.data(page);
}

fn escape_markdown(cell: &str) -> String {
    let mut escaped = String::new();
    for letter in cell.chars() {
        if "\\|`*_[]<>".contains(letter) {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}
