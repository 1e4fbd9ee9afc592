//! `claude-backup hook`: a payload on stdin, a verdict in the agent's own terms.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::{Agent, payload};
use crate::config::Settings;
use crate::guard::{self, Outcome, Verdict};
use crate::text::{self, MB};

const MAX_PAYLOAD: u64 = 256 * MB;

/// Returns the exit code, which is 2 only to block. It reads its own arguments, since a usage error would block.
pub fn hook(arguments: &[OsString]) -> i32 {
    let (started, settings, mut input) = (Instant::now(), Settings::load(), Vec::new());
    if settings
        .as_ref()
        .is_ok_and(|settings| !settings.is_enabled())
    {
        let _ = std::io::copy(&mut std::io::stdin().lock(), &mut std::io::sink());
        return 0;
    }
    // A panic is reported as a failed backup, and the agent shows only the first line of stderr.
    std::panic::set_hook(Box::new(|_| {}));
    let mut read = || {
        std::io::stdin()
            .lock()
            .take(MAX_PAYLOAD + 1)
            .read_to_end(&mut input)?;
        if input.len() as u64 > MAX_PAYLOAD {
            bail!("it is over 256 MB");
        }
        payload::parse(&input, named_agent(arguments)?)
    };
    match read() {
        Ok(Some((agent, event))) => reply(agent, guard::guard(event, settings, started)),
        Ok(None) => 0,
        Err(error) => {
            let cause = text::shorten(&text::printable(format!("{error:#}")), 200);
            let warning = format!(
                "The hook's input cannot be read, so nothing was saved: {cause}. `claude-backup doctor` checks the setup."
            );
            reply(
                named_agent(arguments)
                    .ok()
                    .flatten()
                    .unwrap_or(Agent::ClaudeCode),
                Outcome {
                    verdict: Verdict::Proceed,
                    warnings: vec![warning],
                },
            )
        }
    }
}

fn named_agent(arguments: &[OsString]) -> Result<Option<Agent>> {
    let words: Vec<_> = arguments
        .iter()
        .map(|word| word.to_string_lossy())
        .collect();
    let words: Vec<&str> = words
        .iter()
        .flat_map(|word| word.splitn(2, '='))
        .filter(|word| !["-q", "--json"].contains(word))
        .collect();
    match words[..] {
        [] => Ok(None),
        ["--agent", name] => clap::ValueEnum::from_str(name, true)
            .ok()
            .context("--agent names no agent that we know")
            .map(Some),
        _ => bail!("the only argument it takes is --agent NAME"),
    }
}

fn reply(agent: Agent, Outcome { verdict, warnings }: Outcome) -> i32 {
    let (mut stdout, mut stderr) = (std::io::stdout().lock(), std::io::stderr().lock());
    let message = warnings
        .iter()
        .map(|warning| format!("claude-backup: {warning}"))
        .collect::<Vec<_>>()
        .join("\n");
    let mut answer = serde_json::Map::new();
    match verdict {
        Verdict::Block(reason) => {
            if agent == Agent::Cursor {
                let _ = writeln!(
                    stdout,
                    "{}",
                    json!({"permission": "deny", "user_message": reason, "agent_message": reason})
                );
            }
            let _ = writeln!(stderr, "{}", [reason, message].join("\n").trim_end());
            return 2;
        }
        Verdict::Ask(reason) => {
            let decision = json!({"hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": reason});
            answer.insert("hookSpecificOutput".into(), decision);
        }
        Verdict::Proceed => {}
    }
    match agent {
        _ if message.is_empty() => {}
        // Cursor blocks on output that it does not understand.
        Agent::Cursor => _ = writeln!(stderr, "{message}"),
        _ => _ = answer.insert("systemMessage".into(), message.into()),
    }
    if !answer.is_empty() {
        let _ = writeln!(stdout, "{}", serde_json::Value::Object(answer));
    }
    0
}
