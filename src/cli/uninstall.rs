use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use serde_json::json;

use super::context::{Context, DONE, FAILED};
use super::install::settings_file;
use crate::agent::{self, Agent};
use crate::config::locations::{self, DataFile};
use crate::project::Project;
use crate::store::Store;
use crate::{platform, publish, text, upkeep};

#[derive(clap::Args)]
pub struct UninstallArgs {
    /// The agent
    #[arg(required_unless_present = "all")]
    agent: Option<Agent>,
    /// Use the project's settings instead of the user's
    #[arg(long)]
    project: bool,
    /// Every agent's hooks, and our remote's entry in every project
    #[arg(long, conflicts_with_all = ["agent", "project"])]
    all: bool,
    /// Also delete every snapshot on this machine
    #[arg(long, conflicts_with = "agent")]
    delete_data: bool,
}

pub fn run(context: &Context, args: UninstallArgs) -> Result<i32> {
    let Some(agent) = args.agent else {
        return uninstall_all(context, &args);
    };
    let out = &context.out;
    let project = args
        .project
        .then(|| Project::find(&context.folder))
        .transpose()?;
    let root = project.as_ref().map(|project| project.root.as_path());
    let file = settings_file(agent, root)?;
    let mut changed = take_out(agent, &file)?;
    for other in agent.settings_files(root) {
        if other != file && mentions_us(&other)? {
            changed |= take_out(agent, &other)?;
        }
    }

    let name = text::show_path(&file);
    if changed {
        out.say(format!(
            "Took the hooks out of {name}. Your snapshots are kept."
        ));
    } else {
        out.say(format!("{name} has no hooks of ours."));
    }
    out.result(&json!({"agent": agent.name, "file": name, "changed": changed}))?;
    Ok(DONE)
}

/// One failure does not stop the rest.
#[derive(Default)]
struct Removal {
    removed: Vec<String>,
    failed: Vec<String>,
}

impl Removal {
    fn note(&mut self, what: String, outcome: Result<bool>) {
        match outcome {
            Ok(true) => self.removed.push(what),
            Ok(false) => {}
            Err(error) => self.failed.push(format!("{what}: {error:#}")),
        }
    }

    fn project_roots(&mut self, here: &Path) -> Result<Vec<PathBuf>> {
        let stores = Store::all()?;
        for error in stores.unreadable {
            self.note("What a project has of ours".into(), Err(error));
        }
        let known = stores.readable.into_iter().map(|store| store.project);
        // The current folder need not be a project.
        let all = known.chain(Project::find(here).ok());
        let mut roots = Vec::from_iter(
            all.filter(|project| !project.is_outside())
                .map(|project| project.root),
        );
        roots.sort();
        roots.dedup();
        Ok(roots)
    }

    fn remove_hooks(&mut self, agent: Agent, roots: &[PathBuf]) -> Result<()> {
        let places = roots.iter().map(|root| Some(root.as_path())).chain([None]);
        let mut files = Vec::from_iter(places.flat_map(|root| agent.settings_files(root)));
        let edited = agent::edited_files()?.into_iter();
        files.extend(
            edited
                .filter(|(name, _)| name == agent.name)
                .map(|(_, file)| file),
        );
        files.sort();
        files.dedup();
        for file in files {
            let name = text::show_path(&file);
            match mentions_us(&file) {
                Ok(true) => {}
                other => {
                    self.note(format!("The hooks in {name}"), other);
                    continue;
                }
            }
            self.note(format!("The hooks in {name}"), take_out(agent, &file));
            if agent == Agent::CLAUDE_CODE {
                self.note(
                    format!("The plugin in {name}"),
                    agent::remove_plugin_settings(&file),
                );
            }
        }
        Ok(())
    }
}

/// Returns whether the file changed.
fn take_out(agent: Agent, file: &Path) -> Result<bool> {
    let changed = agent::uninstall(agent, file)?;
    let left = platform::read_file(file)?.unwrap_or_default();
    let left = text::decode(&left);
    if left.contains("claude-backup") && left.contains(" hook --agent ") {
        bail!(
            "{} has a hook of ours whose command was edited, so it was left. Remove it by hand",
            text::show_path(file)
        );
    }
    Ok(changed)
}

/// A broken file that has nothing of ours is none of our business.
fn mentions_us(file: &Path) -> Result<bool> {
    let content = platform::read_file(file)?.unwrap_or_default();
    let content = text::decode(&content);
    Ok(content.contains("-backup") || content.contains(" hook --agent "))
}

fn uninstall_all(context: &Context, args: &UninstallArgs) -> Result<i32> {
    let out = &context.out;
    let data = locations::data_dir()?;
    let question = format!(
        "Delete every snapshot in {}, and the remote there if `init` made one? They may have no other copy. [y/N]",
        text::show_path(&data)
    );
    if args.delete_data && context.is_interactive() && context.ask(&question)? != Some(true) {
        bail!("nothing was changed. Without --delete-data the snapshots are kept");
    }
    let mut removal = Removal::default();
    let roots = removal.project_roots(&context.folder)?;
    if data.is_dir() {
        platform::write_durably(&DataFile::Uninstalled.path()?, b"")
            .with_context(|| format!("could not write in {}", text::show_path(&data)))?;
    }
    for agent in Agent::all() {
        removal.remove_hooks(agent, &roots)?;
    }
    for root in &roots {
        let what = format!("The remote entry in {}", text::show_path(root));
        removal.note(what, publish::remove_remote_entries(root));
    }
    // The data says where to look for whatever has failed, so it stays for the next try.
    if args.delete_data && removal.failed.is_empty() {
        removal.note(
            format!("The data in {}", text::show_path(&data)),
            upkeep::delete_all_data(),
        );
    }
    let left = what_is_left(&roots)?;
    for (heading, lines) in [("Removed", &removal.removed), ("Left", &left)] {
        if !lines.is_empty() {
            out.say(format!("{heading}:\n  {}", lines.join("\n  ")));
        }
    }
    out.warn_all(&removal.failed);
    out.result(&json!({"removed": removal.removed, "left": left, "failed": removal.failed}))?;
    Ok(if removal.failed.is_empty() {
        DONE
    } else {
        FAILED
    })
}

fn what_is_left(roots: &[PathBuf]) -> Result<Vec<String>> {
    let mut left = agent::plugin_leftovers()?;
    for root in roots.iter().filter(|root| !root.is_dir()) {
        left.push(format!(
            "Whatever {} has of ours, since it is not there now",
            text::show_path(root)
        ));
    }
    if platform::exists(&DataFile::Stores.path()?)? {
        let data = text::show_path(&locations::data_dir()?);
        left.push(format!(
            "The snapshots in {data}: --delete-data deletes them"
        ));
    }
    if let Some(file) = locations::settings_file().filter(|file| file.exists()) {
        left.push(format!(
            "The settings, {}, and the backups on any remote outside the data folder",
            text::show_path(&file)
        ));
    }
    left.push(format!(
        "This program, {}",
        text::show_path(&std::env::current_exe()?)
    ));
    Ok(left)
}
