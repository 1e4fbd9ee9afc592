//! The command line: arguments in, text or JSON out.

mod bisect;
mod browse;
mod check;
mod diff;
mod doctor;
mod export;
mod files;
mod find;
mod gc;
mod help;
mod import;
mod init;
mod install;
mod keygen;
mod list;
mod log;
mod marks;
mod output;
mod pause;
mod projects;
mod prune;
mod push;
mod rescue;
mod restore;
mod run;
mod save;
mod show;
mod stats;
mod status;
mod undo;
mod verify;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{FromArgMatches, Parser, Subcommand};

use self::output::Output;
use crate::config::locations;
use crate::error::Refusal;
use crate::workspace::Workspace;
use crate::{agent, mcp, platform};

const DONE: i32 = 0;
const FAILED: i32 = 1;

/// Snapshots your work to a separate git remote before a coding agent can destroy it.
#[derive(Parser)]
#[command(
    name = "claude-backup",
    bin_name = "claude-backup",
    version,
    arg_required_else_help = true,
    max_term_width = 100
)]
struct Cli {
    /// Act on the project in DIR, even a deleted one
    #[arg(
        short = 'C',
        value_name = "DIR",
        global = true,
        help_heading = "Everywhere"
    )]
    directory: Option<PathBuf>,
    /// Print only errors, warnings and data that was asked for
    #[arg(short, long, global = true, help_heading = "Everywhere")]
    quiet: bool,
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "Everywhere")]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Choose the backup remote, and push a first snapshot
    Init(init::Args),
    /// Add the hooks to an agent's settings
    Install(install::Install),
    /// Take the hooks out of an agent's settings
    Uninstall(install::Target),
    /// Check the whole chain, from the hooks to the remote
    Doctor,
    /// Make a key, so that private files are pushed encrypted
    Keygen,
    /// Turn blocks into warnings for a while
    Pause(pause::Args),
    /// End a pause
    Resume,
    /// Print shell completions, or the manual page
    Completions(help::Args),
    /// Take a snapshot, and push it
    Save(save::Args),
    /// Take a snapshot, check the remote, and push all that is waiting
    Push(push::Args),
    /// Run an agent that has no hooks, with snapshots around and during it
    Run(run::Args),
    /// Take snapshots whenever files change
    Watch,
    /// Am I safe? What is pushed, what has changed, and what is not saved
    Status(status::Args),
    /// List the snapshots
    List(list::Args),
    /// List the files in a snapshot
    Files(files::Args),
    /// Print a file from a snapshot
    Show(show::Args),
    /// Compare two snapshots, or one with the working tree
    Diff(diff::Args),
    /// Find every version of a file, by name or content
    Find(find::Args),
    /// Find the newest snapshot in which a command succeeds
    Bisect(bisect::Args),
    /// List what agents did, or show one action as a diff
    Log(log::Args),
    /// Explore the timeline in the terminal
    Browse,
    /// List the projects that have snapshots, deleted ones too
    Projects,
    /// Show how risky a shell command is, without running it
    Check(check::Args),
    /// Bring back a snapshot's files, saving the present ones first
    Restore(restore::Args),
    /// Bring back files from the newest snapshot that has them
    Recover(restore::Recover),
    /// Revert one action or a whole session, keeping later work
    Undo(undo::Args),
    /// Rebuild a project from the remote alone
    Rescue(rescue::Args),
    /// Write a snapshot as a tar archive
    Export(export::Args),
    /// Make a snapshot from a tar archive
    Import(import::Args),
    /// Give a snapshot a name
    Name(marks::Name),
    /// Keep a snapshot for good
    Pin(marks::Pin),
    /// Let a snapshot expire again
    Unpin(marks::Pin),
    /// Drop snapshots from this machine, and free their space
    Gc(gc::Args),
    /// Remove old snapshots or a leaked path from the remote
    Prune(prune::Args),
    /// Prove that every snapshot can be restored
    Verify(verify::Args),
    /// Show where the space goes
    Stats(stats::Args),
    /// Handle an agent's event, given as JSON on stdin
    Hook {
        /// The agent that calls, where its payload does not tell
        #[arg(long)]
        agent: Option<agent::Agent>,
    },
    /// Serve the recovery tools to an agent, over stdio
    Mcp,
}

/// What every command gets.
struct Context {
    /// The folder given with `-C`, else the current one.
    folder: PathBuf,
    out: Output,
}

impl Context {
    fn warned(&self, workspace: Workspace) -> Workspace {
        workspace
            .settings
            .warnings
            .iter()
            .for_each(|warning| self.out.warn(warning));
        workspace
    }

    fn workspace(&self) -> Result<Workspace> {
        Ok(self.warned(Workspace::open(&self.folder)?))
    }

    fn workspace_for_recovery(&self) -> Result<Workspace> {
        Ok(self.warned(Workspace::open_for_recovery(&self.folder)?))
    }
}

/// An argument that is no path in the project, such as an archive, starts from where the user really is.
fn from_shell(path: &Path) -> PathBuf {
    // The shell may still stand in a folder that has been deleted.
    let here = std::env::current_dir()
        .ok()
        .or_else(|| std::env::var_os("PWD").map(PathBuf::from))
        .unwrap_or_default();
    platform::resolve(&here.join(locations::expand_home(path)))
}

/// Returns the exit code.
pub fn main() -> i32 {
    platform::survive_file_size_limit();
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let wants_help = arguments
        .iter()
        .any(|word| word == "-h" || word == "--help");
    // These two skip the parser: one for speed and its own exit codes, the other since it is not for people.
    match &arguments[..] {
        [name, rest @ ..] if name == "hook" && !wants_help => return agent::hook(rest),
        [name, mode, root] if name == "worker" => {
            let answer = |line: &str| {
                _ = std::io::Write::write_all(
                    &mut std::io::stdout(),
                    format!("{line}\n").as_bytes(),
                )
            };
            return i32::from(
                crate::background::run_worker(&mode.to_string_lossy(), root.as_ref(), &answer)
                    .is_err(),
            );
        }
        _ => {}
    }
    let cli =
        Cli::from_arg_matches(&help::command().get_matches()).unwrap_or_else(|error| error.exit());
    let context = Context {
        folder: from_shell(&cli.directory.unwrap_or_default()),
        out: Output::new(cli.json, cli.quiet),
    };
    match dispatch(&context, cli.command).and_then(|code| context.out.finish().map(|()| code)) {
        Ok(code) => code,
        // Whoever was reading has seen enough.
        Err(error)
            if error.chain().any(|cause| {
                cause
                    .downcast_ref::<std::io::Error>()
                    .is_some_and(|io| io.kind() == std::io::ErrorKind::BrokenPipe)
            }) =>
        {
            DONE
        }
        Err(error) => {
            context.out.error(&format!("{error:#}"));
            match error.downcast_ref() {
                Some(Refusal::Usage(_)) => 2,
                Some(Refusal::Conflict(_)) => 3,
                None => FAILED,
            }
        }
    }
}

fn dispatch(context: &Context, command: Command) -> Result<i32> {
    match command {
        Command::Init(args) => init::run(context, args),
        Command::Install(args) => install::install(context, args),
        Command::Uninstall(args) => install::uninstall(context, args),
        Command::Doctor => doctor::run(context),
        Command::Keygen => keygen::run(context),
        Command::Pause(args) => pause::pause(context, args),
        Command::Resume => pause::resume(context),
        Command::Completions(args) => help::completions(context, args),
        Command::Save(args) => save::run(context, args),
        Command::Push(args) => push::run(context, args),
        Command::Run(args) => run::run(context, args),
        Command::Watch => run::watch(context),
        Command::Status(args) => status::run(context, args),
        Command::List(args) => list::run(context, args),
        Command::Files(args) => files::run(context, args),
        Command::Show(args) => show::run(context, args),
        Command::Diff(args) => diff::run(context, args),
        Command::Find(args) => find::run(context, args),
        Command::Bisect(args) => bisect::run(context, args),
        Command::Log(args) => log::run(context, args),
        Command::Browse => browse::run(context),
        Command::Projects => projects::run(context),
        Command::Check(args) => check::run(context, args),
        Command::Restore(args) => restore::restore(context, args),
        Command::Recover(args) => restore::recover(context, args),
        Command::Undo(args) => undo::run(context, args),
        Command::Rescue(args) => rescue::run(context, args),
        Command::Export(args) => export::run(context, args),
        Command::Import(args) => import::run(context, args),
        Command::Name(args) => marks::name(context, args),
        Command::Pin(args) => marks::pin(context, args, true),
        Command::Unpin(args) => marks::pin(context, args, false),
        Command::Gc(args) => gc::run(context, args),
        Command::Prune(args) => prune::run(context, args),
        Command::Verify(args) => verify::run(context, args),
        Command::Stats(args) => stats::run(context, args),
        Command::Hook { agent } => {
            Ok(agent::hook(&Vec::from_iter(agent.map(|agent| {
                format!("--agent={}", agent.adapter().name).into()
            }))))
        }
        Command::Mcp => mcp::serve(&context.folder).map(|()| DONE),
    }
}
