//! `edited` and `follow`, which an editor's extension calls.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::context::{Context, DONE};
use crate::background::{Outlook, StdinEnd};
use crate::config::locations;
use crate::project::Project;
use crate::{platform, text};

const LOOK_EVERY: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct EditedArgs {
    /// The files. Those outside the project are passed over
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

pub fn edited(context: &Context, args: EditedArgs) -> Result<i32> {
    let out = &context.out;
    let saves = context.workspace()?.record_saves(&args.paths)?;
    if saves.recorded.is_empty() {
        out.say("No snapshot shows a recent change to that, so nothing was recorded.");
    } else {
        let names = text::first_names(&saves.recorded, 5);
        out.say(format!("Recorded as your own work: {names}."));
    }
    out.result(&saves)?;
    Ok(DONE)
}

pub fn follow(context: &Context) -> Result<i32> {
    let out = &context.out;
    let project = Project::find(&context.folder)?;
    let shown = |path: &PathBuf| text::json_path(&platform::path_bytes(path));
    let line = json!({
        "project": shown(&project.root),
        "settings_file": locations::settings_file().as_ref().map(shown),
    });
    let end = StdinEnd::listen();
    let mut last = None;
    loop {
        let outlook = Some(Outlook::of(&project)?);
        if outlook != last {
            out.raw(format!("{line}\n").as_bytes());
            out.finish()?;
            last = outlook;
        }
        if end.comes_within(LOOK_EVERY) {
            return Ok(DONE);
        }
    }
}
