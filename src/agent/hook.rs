//! `claude-backup hook`: a payload on stdin, a verdict in the agent's own terms.

use std::ffi::OsString;
use std::io::{self, Read};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use serde_json::json;

use super::adapter::Agent;
use super::payload;
use super::reply::reply;
use crate::config::Settings;
use crate::guard::{self, Event, Facts, Outcome, Verdict};
use crate::platform;
use crate::text::{self, MB};

const MAX_PAYLOAD: u64 = 256 * MB;
/// Starts the arguments with which a hook that crashes replaces itself. The agent and the facts follow.
const CRASHED: &str = "--crashed";

/// Returns the exit code. It reads its own arguments, since the exit code of a usage error would block.
pub fn hook(arguments: &[OsString]) -> i32 {
    if let [flag, agent, facts] = arguments
        && flag == CRASHED
    {
        return answer_for_crashed(&agent.to_string_lossy(), &facts.to_string_lossy());
    }
    let started = Instant::now();
    let settings = Settings::load();
    if settings
        .as_ref()
        .is_ok_and(|settings| !settings.is_enabled())
    {
        // Some agents report an error if their payload is not read.
        let _ = io::copy(&mut io::stdin().lock(), &mut io::sink());
        return 0;
    }
    // A panic is reported as a failed backup, and the agent shows only the first line of stderr.
    std::panic::set_hook(Box::new(|_| {}));
    let named = named_agent(arguments);
    let likely_agent = match named {
        Ok(Some(agent)) => agent,
        Ok(None) | Err(_) => Agent::CLAUDE_CODE,
    };
    prepare_for_crash(likely_agent, &Facts::default());

    match named.and_then(read_event) {
        Ok(Some((agent, event))) => {
            let on_facts = move |facts: &Facts| prepare_for_crash(agent, facts);
            reply(agent, guard::guard(event, settings, started, on_facts))
        }
        Ok(None) => 0,
        Err(error) => reply(likely_agent, unreadable_input(&error)),
    }
}

/// `None` for an event that is of no concern to us.
fn read_event(named: Option<Agent>) -> Result<Option<(Agent, Event)>> {
    let mut input = Vec::new();
    io::stdin()
        .lock()
        .take(MAX_PAYLOAD + 1)
        .read_to_end(&mut input)?;
    if input.len() as u64 > MAX_PAYLOAD {
        bail!("it is over 256 MB");
    }
    payload::parse(&input, named)
}

fn unreadable_input(error: &anyhow::Error) -> Outcome {
    let cause = text::shorten(&text::printable(format!("{error:#}")), 200);
    let warning = format!(
        "The hook's input cannot be read, so nothing was saved: {cause}. `claude-backup doctor` checks the setup."
    );
    Outcome {
        verdict: Verdict::Proceed,
        warnings: vec![warning],
    }
}

fn named_agent(arguments: &[OsString]) -> Result<Option<Agent>> {
    let arguments: Vec<_> = arguments
        .iter()
        .map(|word| word.to_string_lossy())
        .collect();
    let mut words: Vec<&str> = arguments
        .iter()
        .flat_map(|word| word.splitn(2, '='))
        .collect();
    words.retain(|word| !["-q", "--json"].contains(word));
    match words[..] {
        [] => Ok(None),
        ["--agent", name] => agent_called(name)
            .context("--agent names no agent that we know")
            .map(Some),
        _ => bail!("the only argument it takes is --agent NAME"),
    }
}

fn agent_called(name: &str) -> Option<Agent> {
    let ignores_case = true;
    Agent::from_str(name, ignores_case).ok()
}

/// Little can be done in a process that has crashed, so it starts afresh, and that process answers.
fn prepare_for_crash(agent: Agent, facts: &Facts) {
    let facts = json!(facts).to_string();
    platform::restart_on_crash(&["hook", CRASHED, agent.name, &facts]);
}

/// What cannot be read here gets the defaults, which block.
fn answer_for_crashed(agent: &str, facts: &str) -> i32 {
    platform::block_on_crash();
    let agent = agent_called(agent).unwrap_or(Agent::CLAUDE_CODE);
    let facts = serde_json::from_str(facts).unwrap_or_default();
    let settings = Settings::load().unwrap_or_default();
    reply(agent, guard::after_crash(facts, &settings))
}
