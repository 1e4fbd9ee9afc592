//! Proves an installed command line by running it, with a command that it has to block. That command is not run.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::adapter::Agent;
use super::handler::HookProgram;
use super::plugin::installed_plugin;
use super::presence::HookSource;
use crate::config::Settings;
use crate::guard::Moment;
use crate::{platform, text};

/// No setting or pause lets it pass, and the hook refuses it before it saves anything.
const FORBIDDEN: &str = "rm -r ~";
const POLL: Duration = Duration::from_millis(10);

pub enum HookTrial {
    Blocked,
    /// Says why.
    NotRun(&'static str),
}

pub fn try_hook(agent: Agent, source: &HookSource, settings: &Settings) -> Result<HookTrial> {
    let hook = match source {
        HookSource::Project(line) if !is_as_we_write_it(agent, line)? => {
            let why = "it comes from the project, and is not what `install` would write";
            return Ok(HookTrial::NotRun(why));
        }
        HookSource::User(line) | HookSource::Project(line) => in_shell(agent, line),
        HookSource::Plugin => match installed_plugin()?.filter(|_| agent == Agent::CLAUDE_CODE) {
            Some([root, data]) => launcher(&root, &data),
            None => return Ok(HookTrial::NotRun("the plugin's folder is not known")),
        },
    };
    let said = run(hook, agent, settings)?;
    if said.contains("claude-backup blocked") && !said.contains("binary is missing") {
        return Ok(HookTrial::Blocked);
    }
    let said = Vec::from_iter(said.split_whitespace()).join(" ");
    bail!(
        "its hook was run, and did not judge a test command. It said \"{}\". Run `claude-backup install {}` again",
        text::shorten(&text::printable(said), 200),
        agent.name
    )
}

/// A cloned project must not get a command of its choice run.
fn is_as_we_write_it(agent: Agent, line: &str) -> Result<bool> {
    let programs = [HookProgram::alone()?, HookProgram::as_prepared()?];
    let is_ours = |program: &HookProgram| program.command(agent, Moment::Before) == line;
    Ok(
        programs.iter().any(is_ours)
            || line == format!("claude-backup hook --agent {}", agent.name),
    )
}

fn in_shell(agent: Agent, line: &str) -> Command {
    if agent.runs_powershell() {
        let mut powershell = Command::new("powershell");
        powershell.args(["-NoProfile", "-NonInteractive", "-Command", line]);
        return powershell;
    }
    let mut shell = Command::new(platform::posix_shell());
    shell.args(["-c", line]);
    shell
}

fn launcher(root: &Path, data: &Path) -> Command {
    let mut shell = Command::new(platform::posix_shell());
    shell.arg(root.join("hooks/run.sh"));
    shell
        .env("CLAUDE_PLUGIN_ROOT", root)
        .env("CLAUDE_PLUGIN_DATA", data);
    shell
}

/// Returns what it wrote to stderr, and nothing if it let the command pass.
fn run(mut hook: Command, agent: Agent, settings: &Settings) -> Result<String> {
    let folder = platform::temp_dir(&std::env::temp_dir())?;
    let mut before = agent
        .events
        .iter()
        .filter(|(_, moment, _)| *moment == Moment::Before);
    let payload = json!({
        "hook_event_name": before.next_back().map(|(name, ..)| name),
        "session_id": "doctor",
        "cwd": folder.path(),
        "tool_name": "Bash",
        "tool_input": {"command": FORBIDDEN},
    });
    let mut input = tempfile::tempfile_in(folder.path())?;
    input.write_all(payload.to_string().as_bytes())?;
    input.rewind()?;
    let errors = platform::temp_file(folder.path())?;
    hook.stdin(input)
        .stdout(Stdio::null())
        .stderr(errors.reopen()?);
    platform::isolate(hook.current_dir(folder.path()));
    let mut child = hook
        .spawn()
        .context("no shell could be started to try its hook")?;
    let deadline = Instant::now() + settings.deadline();
    while Instant::now() < deadline {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(String::new()),
            Some(_) => return Ok(text::decode(&std::fs::read(errors.path())?).into()),
            None => std::thread::sleep(POLL),
        }
    }
    platform::kill_tree(&mut child);
    bail!("its hook was run, and gave no answer within deadline_seconds")
}
