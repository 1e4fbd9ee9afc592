//! The questions with which `init` does the whole set-up on a terminal.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, bail};

use super::context::{Context, from_shell};
use super::install::install_unless_plugin;
use crate::agent::Agent;
use crate::config::Settings;
use crate::git::{Git, Remote};
use crate::{platform, text};

const REPOSITORY_NAME: &str = "claude-backups";

/// `None` stands for the folder on this disk.
pub fn ask_for_remote(context: &Context) -> Result<Option<String>> {
    context
        .out
        .say("Backups need a private git repository of their own.");
    let offer =
        format!("Make one on GitHub, with `gh repo create {REPOSITORY_NAME} --private`? [y/N]");
    if gh(&["auth", "status"]).is_ok() && context.ask(&offer)? == Some(true) {
        match github_repository() {
            Ok(url) => return Ok(Some(url)),
            Err(error) => context.out.warn(&format!("{error:#}")),
        }
    }
    let question = "Give its URL or path, or press Enter to keep backups on this disk alone:";
    match context.ask_for_text(question)? {
        Some(answer) if answer.is_empty() => Ok(None),
        Some(answer) => offer_to_create(context, &answer).map(|()| Some(answer)),
        None => bail!("no remote was chosen, so the settings were not changed"),
    }
}

fn offer_to_create(context: &Context, answer: &str) -> Result<()> {
    let remote = Remote::parse(answer, &from_shell(Path::new(".")))?;
    let Some(path) = remote.path else {
        return Ok(());
    };
    let question = format!(
        "There is nothing at {}. Make a repository there? [y/N]",
        text::show_path(&path)
    );
    let is_missing =
        !platform::exists(&path)? && !platform::exists(&path.with_added_extension("git"))?;
    if is_missing && context.ask(&question)? == Some(true) {
        Git::init_bare(&path)?;
    }
    Ok(())
}

/// On a second machine it is there already. `init` goes on to check that it is private.
fn github_repository() -> Result<String> {
    let created = gh(&["repo", "create", REPOSITORY_NAME, "--private"]).or_else(|error| {
        gh(&[
            "repo",
            "view",
            REPOSITORY_NAME,
            "--json",
            "url",
            "--jq",
            ".url",
        ])
        .map_err(|_| error)
    })?;
    let url = created.split_whitespace().find(|word| word.contains("://"));
    let url = url.context("gh did not say where the new repository is")?;
    if gh(&["config", "get", "git_protocol", "--host", "github.com"]).is_ok_and(|way| way == "ssh")
    {
        return gh(&["repo", "view", url, "--json", "sshUrl", "--jq", ".sshUrl"]);
    }
    Ok(url.into())
}

fn gh(arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(platform::program_in(Path::new(""), Path::new("gh")));
    let output = command.args(arguments).stdin(Stdio::null()).output()?;
    if !output.status.success() {
        bail!(
            "gh failed: {}",
            text::printable(text::decode(&output.stderr).trim())
        );
    }
    Ok(text::decode(&output.stdout).trim().into())
}

pub fn offer_hooks(context: &Context) -> Result<()> {
    let out = &context.out;
    let settings = Settings::load()?;
    let found = Agent::found()?;
    if found.is_empty() {
        out.say("\nNo agent was found. `claude-backup install AGENT` adds the hooks to one.");
        return Ok(());
    }
    let titles = Vec::from_iter(found.iter().map(|agent| agent.title)).join(", ");
    let answer = context.ask_for_text(&format!("\nAdd the hooks to {titles}? [Y/n]"))?;
    if !answer.is_some_and(|answer| ["", "y", "yes"].contains(&answer.to_lowercase().as_str())) {
        return Ok(());
    }
    for agent in found {
        if let Err(error) = install_unless_plugin(out, agent, None, &settings) {
            out.warn(&format!("{}: {error:#}", agent.title));
        }
    }
    Ok(())
}
