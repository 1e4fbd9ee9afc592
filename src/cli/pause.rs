use anyhow::Result;
use serde_json::json;

use super::context::{Context, DONE};
use crate::config::pause;
use crate::error::usage;
use crate::text;

const LONGEST_SECONDS: u64 = 365 * 86_400;

#[derive(clap::Args)]
pub struct PauseArgs {
    /// How long, such as 90s, 15m or 2h
    #[arg(default_value = "15m")]
    duration: String,
}

pub fn pause(context: &Context, args: PauseArgs) -> Result<i32> {
    let out = &context.out;
    let length = text::parse_duration(&args.duration)?;
    if length.as_secs() > LONGEST_SECONDS {
        return Err(usage(
            "a pause lasts a year at most. `claude-backup uninstall` removes the hooks for good",
        ));
    }
    pause::start(length)?;

    let span = text::span(length.as_secs());
    let until = text::timestamp(text::now() + length.as_secs() as i64);
    out.say(format!(
        "Paused for {span}: snapshots go on, but nothing is blocked. `claude-backup resume` ends it."
    ));
    out.result(&json!({"paused": true, "until": until}))?;
    Ok(DONE)
}

pub fn resume(context: &Context) -> Result<i32> {
    let out = &context.out;
    let was_paused = pause::remaining().is_some();
    pause::end()?;
    if was_paused {
        out.say("Resumed: destructive commands wait for their backup again.");
    } else {
        out.say("It was not paused.");
    }
    out.result(&json!({"paused": false}))?;
    Ok(DONE)
}
