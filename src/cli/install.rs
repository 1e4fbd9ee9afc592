use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use serde_json::{Value, json};

use super::context::{Context, DONE, FAILED};
use super::output::Output;
use crate::agent::{self, Agent, HookProgram};
use crate::config::Settings;
use crate::config::locations::DataFile;
use crate::error::not_found;
use crate::project::Project;
use crate::{platform, text};

#[derive(clap::Args)]
pub struct InstallArgs {
    /// The agent. Without one, all that are found
    agent: Option<Agent>,
    /// Use the project's settings instead of the user's
    #[arg(long)]
    project: bool,
    /// Only show the hooks
    #[arg(long, requires = "agent")]
    print: bool,
}

pub fn run(context: &Context, args: InstallArgs) -> Result<i32> {
    let out = &context.out;
    let settings = Settings::load()?;
    let project = args
        .project
        .then(|| Project::find(&context.folder))
        .transpose()?;
    let root = project.as_ref().map(|project| project.root.as_path());
    let code = match args.agent {
        Some(agent) if args.print => {
            out.raw(agent::snippet(agent, &HookProgram::alone()?, &settings).as_bytes());
            return Ok(DONE);
        }
        Some(agent) => {
            out.result(&install(out, agent, root, &settings)?)?;
            DONE
        }
        None => install_found(out, root, &settings)?,
    };
    if !settings.is_enabled() {
        out.say("They do nothing until `claude-backup init` has chosen a remote.");
    }
    Ok(code)
}

fn install_found(out: &Output, root: Option<&Path>, settings: &Settings) -> Result<i32> {
    let found = Agent::found()?;
    if found.is_empty() {
        let names = Vec::from_iter(Agent::all().map(|agent| agent.name)).join(", ");
        bail!(not_found(format!(
            "no agent was found on this machine. Name one: {names}"
        )));
    }
    let mut installed = Vec::new();
    let mut failed = Vec::new();
    for agent in found {
        match install_unless_plugin(out, agent, root, settings) {
            Ok(result) => installed.extend(result),
            Err(error) => {
                out.warn(&format!("{}: {error:#}", agent.title));
                failed.push(json!({"agent": agent.name, "error": format!("{error:#}")}));
            }
        }
    }
    out.result(&json!({"installed": installed, "failed": failed}))?;
    Ok(if failed.is_empty() { DONE } else { FAILED })
}

pub fn install_unless_plugin(
    out: &Output,
    agent: Agent,
    root: Option<&Path>,
    settings: &Settings,
) -> Result<Option<Value>> {
    if agent::is_plugin_enabled(agent)? {
        out.say(format!("{} has the plugin already.", agent.title));
        return Ok(None);
    }
    install(out, agent, root, settings).map(Some)
}

fn install(out: &Output, agent: Agent, root: Option<&Path>, settings: &Settings) -> Result<Value> {
    let file = settings_file(agent, root)?;
    let changed = agent::install(agent, &file, &HookProgram::prepare()?, settings)?;
    platform::remove_if_present(&DataFile::Uninstalled.path()?)?;

    let name = text::show_path(&file);
    if changed {
        out.say(format!("Added the hooks to {name}."));
    } else {
        out.say(format!("The hooks are in {name} already."));
    }
    if root.is_some() && changed {
        out.aside("They name this machine's paths, so in a teammate's clone they do nothing.");
    }
    let next = match agent::require_syntax_of(agent, &file) {
        Ok(()) => {
            out.say(agent.after_install);
            agent.after_install.to_string()
        }
        Err(error) => {
            out.warn(&format!("they are not in force: {error:#}."));
            format!("{error:#}.")
        }
    };
    Ok(json!({
        "agent": agent.name,
        "file": name,
        "changed": changed,
        "next": next,
    }))
}

pub fn settings_file(agent: Agent, root: Option<&Path>) -> Result<PathBuf> {
    let file = agent.settings_file(root);
    file.context("there is no home folder. Use --project")
}
