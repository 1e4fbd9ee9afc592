//! `doctor`'s checks of the agents' hooks.

use anyhow::{Result, anyhow, bail};

use super::checks::Checks;
use crate::agent::{self, Agent, HookTrial, Presence};
use crate::config::Settings;
use crate::project::Project;
use crate::text;

pub fn check_hooks(checks: &mut Checks, project: Option<&Project>, settings: &Settings) {
    let root = project.map(|project| project.root.as_path());
    let mut is_found = false;
    for agent in Agent::all() {
        let title = agent.title;
        let (place, source) = match agent::presence(agent, root, settings) {
            Presence::Absent => continue,
            Presence::Installed { place, source } => (place, source),
            Presence::Broken(why) => {
                checks.add("hooks", Err(anyhow!("{title}: {why}")));
                is_found = true;
                continue;
            }
        };
        is_found = true;
        let found = format!("{title}, through {place}");
        // Without a remote the hook does nothing, which the check of the settings has said.
        match settings
            .is_enabled()
            .then(|| agent::try_hook(agent, &source, settings))
        {
            None => checks.add("hooks", Ok(found)),
            Some(Ok(HookTrial::Blocked)) => {
                checks.add("hooks", Ok(format!("{found}; it blocked a test command")))
            }
            Some(Ok(HookTrial::NotRun(why))) => {
                checks.warn("hooks", format!("{found}; it was not run, since {why}"))
            }
            Some(Err(error)) => checks.add("hooks", Err(error.context(found))),
        }
        if matches!(agent::lacks_prompt_hook(agent, root, settings), Ok(true)) {
            checks.warn("prompts", about_prompt_hook(agent));
        }
    }
    if !is_found {
        checks.add("hooks", plugin());
    }
}

fn about_prompt_hook(agent: Agent) -> String {
    format!(
        "{} has no hook for prompts ({}), so its turns are listed without them. Run \
         `claude-backup install {}` again, with --project if the hooks are the project's",
        agent.title,
        agent.prompt_event(),
        agent.name
    )
}

fn plugin() -> Result<String> {
    let Some(root) = agent::launching_plugin() else {
        bail!("no agent has them. Run `claude-backup install`, or install the plugin");
    };
    Ok(format!("the plugin at {}", text::show_path(&root)))
}
