//! The commands and their arguments, from which the parser and all help are made.

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};

use super::{
    bisect, check, diff, editor, export, files, find, gc, import, init, install, keygen, list, log,
    marks, pause, projects, prune, push, rescue, restore, run, save, show, stats, status, undo,
    uninstall, verify,
};
use crate::agent;

/// Snapshots your work to a separate git remote before a coding agent can destroy it.
#[derive(Parser)]
#[command(
    name = "claude-backup",
    bin_name = "claude-backup",
    version,
    arg_required_else_help = true,
    max_term_width = 100
)]
pub struct Cli {
    /// Act on the project in DIR, even a deleted one
    #[arg(
        short = 'C',
        value_name = "DIR",
        global = true,
        help_heading = "Everywhere"
    )]
    pub directory: Option<PathBuf>,
    /// Print only errors, warnings and data that was asked for
    #[arg(short, long, global = true, help_heading = "Everywhere")]
    pub quiet: bool,
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "Everywhere")]
    pub json: bool,
    /// The file with the key that `keygen` printed, to read what is encrypted on the remote
    #[arg(long, value_name = "FILE", global = true, help_heading = "Everywhere")]
    pub identity: Option<PathBuf>,
    #[command(subcommand)]
    pub command: CliCommand,
}

#[derive(Subcommand)]
pub enum CliCommand {
    /// Choose the backup remote, and push a first snapshot. On a terminal, do the whole set-up
    Init(init::InitArgs),
    /// Add the hooks to an agent's settings
    Install(install::InstallArgs),
    /// Take the hooks out of an agent's settings
    Uninstall(uninstall::UninstallArgs),
    /// Check the whole chain, from the hooks to the remote
    Doctor,
    /// Make a key, so that private files are pushed encrypted, or prove one
    Keygen(keygen::KeygenArgs),
    /// Turn blocks into warnings for a while
    Pause(pause::PauseArgs),
    /// End a pause
    Resume,
    /// Print shell completions, or the manual page
    Completions(CompletionsArgs),
    /// Take a snapshot, and push it
    Save(save::SaveArgs),
    /// Take a snapshot, check the remote, and push all that is waiting
    Push(push::PushArgs),
    /// Run an agent that has no hooks, with snapshots around and during it
    Run(run::RunArgs),
    /// Take snapshots whenever files change
    Watch(run::WatchArgs),
    /// Am I safe? What would survive which loss, and what to do about each gap
    Status(status::StatusArgs),
    /// List the snapshots
    List(list::ListArgs),
    /// List the files in a snapshot
    Files(files::FilesArgs),
    /// Print a file from a snapshot
    Show(show::ShowArgs),
    /// Compare two snapshots, or one with the working tree
    Diff(diff::DiffArgs),
    /// Find every version of a file, by name or content
    Find(find::FindArgs),
    /// Find the newest snapshot in which a command succeeds
    Bisect(bisect::BisectArgs),
    /// List what agents did, by action, prompt or session, or show one action as a diff
    Log(log::LogArgs),
    /// Explore the timeline in the terminal
    Browse,
    /// List the projects that have snapshots, deleted ones too, with their protection
    Projects(projects::ProjectsArgs),
    /// Show how risky a shell command is, without running it
    Check(check::CheckArgs),
    /// Bring back a snapshot's files, saving the present ones first
    Restore(restore::RestoreArgs),
    /// Bring back files from the newest snapshot that has them
    Recover(restore::RecoverArgs),
    /// Take back a prompt's work, an action or a session, keeping later work
    #[command(after_help = undo::RULES)]
    Undo(undo::UndoArgs),
    /// Take back the newest undo
    Redo(undo::MannerArgs),
    /// Rebuild a project from the remote alone
    Rescue(rescue::RescueArgs),
    /// Write a snapshot as a tar archive
    Export(export::ExportArgs),
    /// Make a snapshot from a tar archive
    Import(import::ImportArgs),
    /// Give a snapshot a name
    Name(marks::NameArgs),
    /// Keep a snapshot for good
    Pin(marks::PinArgs),
    /// Let a snapshot expire again
    Unpin(marks::PinArgs),
    /// Drop snapshots from this machine, and free their space
    Gc(gc::GcArgs),
    /// Remove old snapshots or a leaked path from the remote
    Prune(prune::PruneArgs),
    /// Prove that every snapshot can be restored
    Verify(verify::VerifyArgs),
    /// Show where the space goes
    Stats(stats::StatsArgs),
    /// Handle an agent's event, given as JSON on stdin
    Hook {
        /// The agent that calls, where its payload does not tell
        #[arg(long)]
        agent: Option<agent::Agent>,
    },
    /// Serve the recovery tools to an agent, over stdio
    Mcp,
    /// Record that you have just saved files in an editor, so that undo leaves that alone
    Edited(editor::EditedArgs),
    /// Print a line of JSON whenever the timeline or the settings change, until stdin closes
    Follow,
}

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// A shell, `man` or `markdown` for the reference, or `schema` for the settings' JSON schema
    #[arg(value_name = "SHELL")]
    pub format: HelpFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum HelpFormat {
    Bash,
    Zsh,
    Fish,
    Powershell,
    Elvish,
    Man,
    Markdown,
    Schema,
}
