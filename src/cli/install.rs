use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::{Context, DONE};
use crate::agent::{self, Agent};
use crate::config::Settings;
use crate::project::Project;
use crate::{platform, text};

#[derive(clap::Args)]
pub struct Target {
    /// The agent
    agent: Agent,
    /// Use the project's settings instead of the user's
    #[arg(long)]
    project: bool,
}

#[derive(clap::Args)]
pub struct Install {
    #[command(flatten)]
    target: Target,
    /// Only show the hooks
    #[arg(long)]
    print: bool,
}

impl Target {
    fn file(&self, context: &Context) -> Result<PathBuf> {
        let project = self
            .project
            .then(|| Project::find(&context.folder))
            .transpose()?;
        self.agent
            .settings_file(project.as_ref().map(|project| project.root.as_path()))
            .context("there is no home folder. Use --project")
    }
}

/// This binary, for a shell. An agent started from a desktop may lack the PATH that would find it.
fn program(agent: Agent) -> Result<String> {
    let own = dunce::canonicalize(std::env::current_exe()?)?;
    // A package manager's link outlives the version that it points to.
    let linked = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join("claude-backup"))
        .find(|link| link.is_absolute() && platform::resolve(link) == own);
    let path = String::from_utf8(platform::path_bytes(&linked.unwrap_or(own)).into())
        .context("this program's path is not UTF-8. Move it")?;
    let quoted = shell_words::quote(&path);
    // On Windows the others run hooks in PowerShell, where a quoted path alone is only a string.
    Ok(
        if platform::IS_WINDOWS && agent != Agent::ClaudeCode && quoted != path {
            format!("& {quoted}")
        } else {
            quoted.into()
        },
    )
}

pub fn install(context: &Context, Install { target, print }: Install) -> Result<i32> {
    let (out, adapter, settings) = (&context.out, target.agent.adapter(), Settings::load()?);
    let snippet = agent::snippet(target.agent, &program(target.agent)?, &settings);
    if print {
        out.raw((serde_json::to_string_pretty(&snippet)? + "\n").as_bytes());
        return Ok(DONE);
    }
    let file = target.file(context)?;
    let (changed, name) = (agent::install(&file, snippet)?, text::show_path(&file));
    out.say(if changed {
        format!("Added the hooks to {name}.")
    } else {
        format!("The hooks are in {name} already.")
    });
    out.say(adapter.after_install);
    if !settings.is_enabled() {
        out.say("They do nothing until `claude-backup init` has chosen a remote.");
    }
    out.result(
        &json!({"agent": adapter.name, "file": name, "changed": changed, "next": adapter.after_install}),
    )
    .map(|()| DONE)
}

pub fn uninstall(context: &Context, target: Target) -> Result<i32> {
    let (out, file) = (&context.out, target.file(context)?);
    let (changed, name) = (agent::uninstall(&file)?, text::show_path(&file));
    out.say(if changed {
        format!("Took the hooks out of {name}. Your snapshots are kept.")
    } else {
        format!("{name} has no hooks of ours.")
    });
    out.result(&json!({"agent": target.agent.adapter().name, "file": name, "changed": changed}))
        .map(|()| DONE)
}
