use std::ffi::OsString;

use anyhow::{Result, anyhow};
use serde_json::json;

use super::output::{GREEN, RED, YELLOW, first_lines, paint};
use super::{Context, DONE};
use crate::shell::{self, Dialect};
use crate::{platform, text};

#[derive(clap::Args)]
pub struct Args {
    /// The shell that would run it
    #[arg(long, default_value = "bash")]
    shell: Dialect,
    /// The command as one argument, or word by word
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let command = args
        .command
        .iter()
        .map(|word| word.to_string_lossy())
        .collect::<Vec<_>>()
        .join(" ");
    let folder = context.folder.clone();
    let assess = std::thread::Builder::new()
        .stack_size(64 << 20)
        .spawn(move || shell::assess(&command, args.shell, &folder))?;
    let risk = assess
        .join()
        .map_err(|_| anyhow!("the command could not be analysed, and a hook would block it"))?;
    let mut targets: Vec<String> = risk
        .targets
        .iter()
        .map(|target| text::json_path(&platform::path_bytes(&target.path)))
        .collect();
    let mut seen = std::collections::HashSet::new();
    targets.retain(|target| seen.insert(target.clone()));
    context.out.data(format!(
        "{}: {}",
        paint(
            [GREEN, YELLOW, RED][risk.class as usize].bold(),
            risk.class.name()
        ),
        risk.reason
    ));
    let unknown = risk
        .unresolved
        .then(|| "(and targets that cannot be known without running it)".to_string());
    if !targets.is_empty() || unknown.is_some() {
        context.out.say(first_lines(
            targets.iter().map(text::printable).chain(unknown),
            20,
        ));
    }
    context.out.result(&json!({"class": risk.class, "reason": risk.reason, "targets": targets, "unresolved": risk.unresolved})).map(|()| DONE)
}
