use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde_json::json;

use super::context::{Context, DONE};
use crate::agent::{self, Agent};
use crate::config::Settings;
use crate::project::Project;
use crate::{platform, text};

#[derive(clap::Args)]
pub struct AgentSettingsArgs {
    /// The agent
    agent: Agent,
    /// Use the project's settings instead of the user's
    #[arg(long)]
    project: bool,
}

#[derive(clap::Args)]
pub struct InstallArgs {
    #[command(flatten)]
    target: AgentSettingsArgs,
    /// Only show the hooks
    #[arg(long)]
    print: bool,
}

impl AgentSettingsArgs {
    fn file(&self, context: &Context) -> Result<PathBuf> {
        let file = if self.project {
            let project = Project::find(&context.folder)?;
            self.agent.settings_file(Some(&project.root))
        } else {
            self.agent.settings_file(None)
        };
        file.context("there is no home folder. Use --project")
    }
}

pub fn install(context: &Context, args: InstallArgs) -> Result<i32> {
    let out = &context.out;
    let agent = args.target.agent;
    let settings = Settings::load()?;
    let snippet = agent::snippet(agent, &program(agent)?, &settings);
    if args.print {
        out.raw((serde_json::to_string_pretty(&snippet)? + "\n").as_bytes());
        return Ok(DONE);
    }
    let file = args.target.file(context)?;
    let changed = agent::install(&file, snippet)?;

    let name = text::show_path(&file);
    let adapter = agent.adapter();
    if changed {
        out.say(format!("Added the hooks to {name}."));
    } else {
        out.say(format!("The hooks are in {name} already."));
    }
    out.say(adapter.after_install);
    if !settings.is_enabled() {
        out.say("They do nothing until `claude-backup init` has chosen a remote.");
    }
    out.result(&json!({
        "agent": adapter.name,
        "file": name,
        "changed": changed,
        "next": adapter.after_install,
    }))?;
    Ok(DONE)
}

pub fn uninstall(context: &Context, args: AgentSettingsArgs) -> Result<i32> {
    let out = &context.out;
    let file = args.file(context)?;
    let changed = agent::uninstall(&file)?;

    let name = text::show_path(&file);
    if changed {
        out.say(format!(
            "Took the hooks out of {name}. Your snapshots are kept."
        ));
    } else {
        out.say(format!("{name} has no hooks of ours."));
    }
    out.result(&json!({"agent": args.agent.adapter().name, "file": name, "changed": changed}))?;
    Ok(DONE)
}

/// This binary's full path, for a shell. An agent started from a desktop may lack the `PATH` that
/// would find it.
fn program(agent: Agent) -> Result<String> {
    let own = dunce::canonicalize(std::env::current_exe()?)?;
    let path = link_on_path(&own).unwrap_or(own);
    let path = String::from_utf8(platform::path_bytes(&path).into())
        .context("this program's path is not UTF-8. Move it")?;
    let quoted = shell_words::quote(&path);
    // On Windows the others run hooks in PowerShell, where a quoted path alone is only a string.
    if platform::IS_WINDOWS && agent != Agent::ClaudeCode && quoted != path {
        return Ok(format!("& {quoted}"));
    }
    Ok(quoted.into())
}

/// A package manager's link is the better name, since it outlives the version that it points to.
fn link_on_path(own: &Path) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join("claude-backup"))
        .find(|link| link.is_absolute() && platform::resolve(link) == own)
}
