use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use serde::Serialize;
use serde_json::json;

use super::context::{Context, DONE};
use super::output::{GREEN, RED, YELLOW, first_lines, paint};
use crate::shell::{self, Aim, Class, Dialect, Footprint, LossKind, OutOfReach, Risk};
use crate::{platform, text};

/// The parser recurses as deep as the command is nested.
const STACK_BYTES: usize = 64 << 20;
const LINES_SHOWN: usize = 20;

#[derive(Clone, Copy, clap::ValueEnum)]
enum CheckedShell {
    Bash,
    Zsh,
    Powershell,
    Cmd,
}

#[derive(clap::Args)]
pub struct CheckArgs {
    /// The shell that would run it
    #[arg(long, default_value = "bash")]
    shell: CheckedShell,
    /// The command as one argument, or word by word
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(context: &Context, args: CheckArgs) -> Result<i32> {
    let out = &context.out;
    let words = args.command.iter().map(|word| word.to_string_lossy());
    let command = words.collect::<Vec<_>>().join(" ");
    let folder = context.folder.clone();
    let (risk, footprint) = match args.shell {
        // The hook cannot tell these two apart, and this shows what the hook would see.
        CheckedShell::Bash | CheckedShell::Zsh => assess(command, Dialect::Bash, folder)?,
        CheckedShell::Powershell => assess(command, Dialect::Powershell, folder)?,
        CheckedShell::Cmd => {
            let line = shell_words::join(["cmd", "/c", &command]);
            assess(line, Dialect::Bash, folder)?
        }
    };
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
    let losses: Vec<ShownLoss> = footprint.out_of_reach.iter().map(ShownLoss::of).collect();
    let is_out_of_reach = |loss: &&ShownLoss| loss.aim != "sqlite-files";
    for loss in losses.iter().filter(is_out_of_reach) {
        let label = paint(RED.bold(), "out of reach");
        out.data(format!("{label}: it would destroy {}", loss.what));
    }
    out.result(&json!({
        "class": risk.class,
        "reason": risk.reason,
        "targets": targets,
        "unresolved": risk.unresolved,
        "out_of_reach": losses.iter().any(|loss| is_out_of_reach(&loss)),
        "would_lose": losses,
    }))?;
    Ok(DONE)
}

#[derive(Serialize)]
struct ShownLoss<'a> {
    kind: LossKind,
    what: &'a str,
    aim: &'static str,
    /// The names under which a dump covers it.
    databases: &'a [String],
    /// What a dump's `covers` is matched against. It is left out where no dump applies.
    spellings: &'a [String],
}

impl<'a> ShownLoss<'a> {
    fn of(loss: &'a OutOfReach) -> Self {
        let mut shown = Self {
            kind: loss.kind,
            what: &loss.what,
            aim: "default",
            databases: &[],
            spellings: &[],
        };
        match &loss.aim {
            Aim::Default => shown.spellings = &loss.spellings,
            Aim::Databases(names) => {
                shown.aim = "databases";
                shown.databases = names;
                shown.spellings = &loss.spellings;
            }
            Aim::Elsewhere => shown.aim = "elsewhere",
            Aim::SqliteFiles(_) => shown.aim = "sqlite-files",
        }
        shown
    }
}

fn assess(command: String, dialect: Dialect, folder: PathBuf) -> Result<(Risk, Footprint)> {
    let thread = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || shell::assess_with_footprint(&command, dialect, &folder))?;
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
