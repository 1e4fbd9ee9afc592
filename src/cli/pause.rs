use anyhow::Result;
use serde_json::json;

use super::context::{Context, DONE};
use crate::config::Pause;
use crate::error::usage;
use crate::text;

const LONGEST_SECONDS: u64 = 365 * 86_400;

#[derive(clap::Args)]
pub struct PauseArgs {
    /// How long, such as 90s, 15m or 2h [default: 15m, or 12h with --offline]
    duration: Option<String>,
    /// Lift only the wait for the push, and only until a push succeeds
    #[arg(long)]
    offline: bool,
}

pub fn pause(context: &Context, args: PauseArgs) -> Result<i32> {
    let out = &context.out;
    let usual_length = if args.offline { "12h" } else { "15m" };
    let length = text::parse_duration(args.duration.as_deref().unwrap_or(usual_length))?;
    if length.as_secs() > LONGEST_SECONDS {
        return Err(usage(
            "a pause lasts a year at most. `claude-backup uninstall` removes the hooks for good",
        ));
    }
    let span = text::length(length);
    if args.offline {
        Pause::Offline.start(length)?;
        // Otherwise more would be lifted than the user has just been told.
        Pause::Full.end()?;
        out.say(format!(
            "Offline for up to {span}: a destructive command still needs its snapshot on this machine, \
             but does not wait for the push. The first push that succeeds ends this, as does \
             `claude-backup resume`."
        ));
    } else {
        Pause::Full.start(length)?;
        out.say(format!(
            "Paused for {span}: snapshots go on, but only deleting the home folder or the backups is \
             blocked. `claude-backup resume` ends it."
        ));
    }
    let until = text::timestamp(text::now() + length.as_secs() as i64);
    out.result(&json!({"paused": true, "offline": args.offline, "until": until}))?;
    Ok(DONE)
}

pub fn resume(context: &Context) -> Result<i32> {
    let out = &context.out;
    let pauses = [Pause::Full, Pause::Offline];
    let was_paused = pauses.iter().any(|pause| pause.remaining().is_some());
    for pause in pauses {
        pause.end()?;
    }
    if was_paused {
        out.say("Resumed: destructive commands wait for their backup again.");
    } else {
        out.say("It was not paused.");
    }
    out.result(&json!({"paused": false}))?;
    Ok(DONE)
}
