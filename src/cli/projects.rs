use anyhow::Result;
use serde::Serialize;

use super::output::{BOLD, DIM, PLAIN, RED, table};
use super::{Context, DONE};
use crate::store::Store;
use crate::{platform, text};

#[derive(Serialize)]
struct Known {
    path: String,
    exists: bool,
    /// It holds the files that were saved from outside any project.
    outside: bool,
    snapshots: usize,
    /// Of the newest snapshot.
    #[serde(serialize_with = "text::serialize_time")]
    time: i64,
    store: String,
}

pub fn run(context: &Context) -> Result<i32> {
    let describe = |store: Store| {
        Some(Known {
            path: text::json_path(&platform::path_bytes(&store.project.root)),
            exists: store.project.root.is_dir(),
            outside: store.project.is_outside(),
            snapshots: store.snapshot_ids().ok()?.len(),
            time: store.lax_latest(&store.objects().ok()?).ok()??.time,
            store: text::json_path(&platform::path_bytes(&store.dir)),
        })
    };
    let mut known: Vec<Known> = Store::all()?.into_iter().filter_map(describe).collect();
    known.sort_by_key(|project| std::cmp::Reverse(project.time));
    let row = |project: &Known| {
        let note = if project.outside {
            (DIM, "files outside any project".into())
        } else {
            (RED, if project.exists { "" } else { "deleted" }.into())
        };
        vec![
            (BOLD, project.path.clone()),
            (PLAIN, project.snapshots.to_string()),
            (PLAIN, text::ago(project.time)),
            note,
        ]
    };
    match known.is_empty() {
        true => context.out.say("No project has snapshots on this machine. `claude-backup rescue REMOTE` lists those on a remote."),
        false => context.out.data(table(&["project", ">snapshots", "newest", ""], known.iter().map(row))),
    }
    if known.iter().any(|project| !project.exists) {
        context
            .out
            .say("\n`claude-backup -C PROJECT restore` brings a deleted one back.");
    }
    context.out.result(&known).map(|()| DONE)
}
