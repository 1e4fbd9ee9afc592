use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use serde_json::json;

use super::context::{Context, DONE};
use super::output::{GREEN, RED, YELLOW, first_lines, paint};
use crate::shell::{self, Class, Dialect, Risk};
use crate::{platform, text};

/// The parser recurses as deep as the command is nested.
const STACK_BYTES: usize = 64 << 20;
const LINES_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct CheckArgs {
    /// The shell that would run it
    #[arg(long, default_value = "bash")]
    shell: Dialect,
    /// The command as one argument, or word by word
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(context: &Context, args: CheckArgs) -> Result<i32> {
    let out = &context.out;
    let words = args.command.iter().map(|word| word.to_string_lossy());
    let command = words.collect::<Vec<_>>().join(" ");
    let risk = assess(command, args.shell, context.folder.clone())?;
    let targets = distinct_targets(&risk);

    let colour = match risk.class {
        Class::ReadOnly => GREEN,
        Class::Unknown => YELLOW,
        Class::Destructive => RED,
    };
    let class = paint(colour.bold(), risk.class.name());
    out.data(format!("{class}: {}", risk.reason));
    let mut lines: Vec<String> = targets.iter().map(text::printable).collect();
    if risk.unresolved {
        lines.push("(and targets that cannot be known without running it)".into());
    }
    if !lines.is_empty() {
        out.say(first_lines(lines, LINES_SHOWN));
    }
    out.result(&json!({
        "class": risk.class,
        "reason": risk.reason,
        "targets": targets,
        "unresolved": risk.unresolved,
    }))?;
    Ok(DONE)
}

fn assess(command: String, dialect: Dialect, folder: PathBuf) -> Result<Risk> {
    let thread = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || shell::assess(&command, dialect, &folder))?;
    thread
        .join()
        .map_err(|_| anyhow!("the command could not be analysed, and a hook would block it"))
}

fn distinct_targets(risk: &Risk) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut targets = Vec::new();
    for target in &risk.targets {
        let path = text::json_path(&platform::path_bytes(&target.path));
        if seen.insert(path.clone()) {
            targets.push(path);
        }
    }
    targets
}
