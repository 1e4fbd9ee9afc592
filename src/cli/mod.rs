//! The command line: arguments in, text or JSON out.

mod bisect;
mod browse;
mod check;
mod checks;
mod context;
mod definition;
mod diff;
mod doctor;
mod doctor_hooks;
mod doctor_privacy;
mod editor;
mod export;
mod files;
mod find;
mod gaps;
mod gc;
mod help;
mod import;
mod init;
mod install;
mod keygen;
mod list;
mod log;
mod log_tables;
mod marks;
mod output;
mod pause;
mod projects;
mod prune;
mod push;
mod remote_listing;
mod report;
mod rescue;
mod rescue_all;
mod restore;
mod run;
mod save;
mod show;
mod stats;
mod status;
mod table;
mod undo;
mod uninstall;
mod verify;
mod welcome;

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::sync::Arc;

use anyhow::Result;
use clap::FromArgMatches;

use self::context::{Context, DONE, FAILED, from_shell};
use self::definition::{Cli, CliCommand};
use self::output::Output;
use crate::agent::{self, Agent};
use crate::error::{Refusal, usage};
use crate::{background, mcp, platform, publish};

const USAGE: i32 = 2;
const CONFLICT: i32 = 3;

/// Returns the exit code.
pub fn main() -> i32 {
    platform::survive_file_size_limit();
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let wants_help = arguments
        .iter()
        .any(|word| word == "-h" || word == "--help");
    match &arguments[..] {
        // The hook skips the parser for speed, and because exit code 2 means a block to an agent.
        [name, rest @ ..] if name == "hook" && !wants_help => {
            // Whatever stops this also stops the hook from loading the settings, which it reports.
            let _ = publish::adopt_plugin_option(&from_shell(".".as_ref()));
            agent::hook(rest)
        }
        // Only we start the worker, so it is in no help.
        [name, mode, root] if name == "worker" => worker(mode, root),
        _ => parse_and_run(&arguments),
    }
}

fn worker(mode: &OsStr, root: &OsStr) -> i32 {
    // The hook that started it may have stopped listening.
    let answer = |line: &str| _ = io::stdout().write_all(format!("{line}\n").as_bytes());
    match background::run_worker(&mode.to_string_lossy(), root.as_ref(), &answer) {
        Ok(_) => DONE,
        Err(_) => FAILED,
    }
}

fn parse(arguments: &[OsString]) -> Cli {
    let matches = help::command().try_get_matches();
    let parsed = matches.and_then(|matches| Cli::from_arg_matches(&matches));
    parsed.unwrap_or_else(|error| {
        let mut options = arguments.iter().take_while(|word| *word != "--");
        let mut out = Output::default();
        out.json = error.use_stderr() && options.any(|word| word == "--json");
        out.error_as_result(&usage(
            error.to_string().trim_start_matches("error: ").trim(),
        ));
        error.exit()
    })
}

fn parse_and_run(arguments: &[OsString]) -> i32 {
    let cli = parse(arguments);
    let mut out = Output::default();
    out.json = cli.json;
    out.quiet = cli.quiet;
    let mut context = Context {
        folder: from_shell(&cli.directory.unwrap_or_default()),
        identities: Arc::default(),
        out,
    };
    if let Err(error) = agent::refresh_lasting_copy() {
        context
            .out
            .warn(&format!("the hooks still run an older version: {error:#}"));
    }
    let outcome = context
        .read_identities(cli.identity.as_deref())
        .and_then(|()| dispatch(&context, cli.command))
        .and_then(|code| context.out.finish().map(|()| code));
    match outcome {
        Ok(code) => code,
        // The reader has closed the pipe, as `head` does when it has seen enough.
        Err(error) if is_broken_pipe(&error) => DONE,
        Err(error) => {
            context.out.error(&format!("{error:#}"));
            context.out.error_as_result(&error);
            match error.downcast_ref() {
                Some(Refusal::Usage(_)) => USAGE,
                Some(Refusal::Conflict(_)) => CONFLICT,
                _ => FAILED,
            }
        }
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let mut io_errors = error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>());
    io_errors.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

fn dispatch(context: &Context, command: CliCommand) -> Result<i32> {
    match command {
        CliCommand::Init(args) => init::run(context, args),
        CliCommand::Install(args) => install::run(context, args),
        CliCommand::Uninstall(args) => uninstall::run(context, args),
        CliCommand::Doctor => doctor::run(context),
        CliCommand::Keygen(args) => keygen::run(context, args),
        CliCommand::Pause(args) => pause::pause(context, args),
        CliCommand::Resume => pause::resume(context),
        CliCommand::Completions(args) => help::completions(context, args),
        CliCommand::Save(args) => save::run(context, args),
        CliCommand::Push(args) => push::run(context, args),
        CliCommand::Run(args) => run::run(context, args),
        CliCommand::Watch(args) => run::watch(context, args),
        CliCommand::Status(args) => status::run(context, args),
        CliCommand::List(args) => list::run(context, args),
        CliCommand::Files(args) => files::run(context, args),
        CliCommand::Show(args) => show::run(context, args),
        CliCommand::Diff(args) => diff::run(context, args),
        CliCommand::Find(args) => find::run(context, args),
        CliCommand::Bisect(args) => bisect::run(context, args),
        CliCommand::Log(args) => log::run(context, args),
        CliCommand::Browse => browse::run(context),
        CliCommand::Projects(args) => projects::run(context, args),
        CliCommand::Check(args) => check::run(context, args),
        CliCommand::Restore(args) => restore::restore(context, args),
        CliCommand::Recover(args) => restore::recover(context, args),
        CliCommand::Undo(args) => undo::undo(context, args),
        CliCommand::Redo(args) => undo::redo(context, args),
        CliCommand::Rescue(args) => rescue::run(context, args),
        CliCommand::Export(args) => export::run(context, args),
        CliCommand::Import(args) => import::run(context, args),
        CliCommand::Name(args) => marks::name(context, args),
        CliCommand::Pin(args) => marks::pin(context, args),
        CliCommand::Unpin(args) => marks::unpin(context, args),
        CliCommand::Gc(args) => gc::run(context, args),
        CliCommand::Prune(args) => prune::run(context, args),
        CliCommand::Verify(args) => verify::run(context, args),
        CliCommand::Stats(args) => stats::run(context, args),
        CliCommand::Hook { agent } => Ok(hook(agent)),
        CliCommand::Mcp => mcp::serve(&context.folder).map(|()| DONE),
        CliCommand::Edited(args) => editor::edited(context, args),
        CliCommand::Follow => editor::follow(context),
    }
}

fn hook(agent: Option<Agent>) -> i32 {
    let flag = agent.map(|agent| format!("--agent={}", agent.name).into());
    agent::hook(flag.as_slice())
}
