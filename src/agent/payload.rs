//! Reads any agent's payload.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::adapter::{Agent, SenderSign, ToolKind};
use super::fields::PayloadFields;
use super::tools;
use crate::config::locations;
use crate::guard::{Event, Moment, ToolCall};
use crate::{platform, text};

const LAUNCH_FOLDER_VARIABLES: [&str; 4] = [
    "CLAUDE_PROJECT_DIR",
    "GEMINI_PROJECT_DIR",
    "CURSOR_PROJECT_DIR",
    "FACTORY_PROJECT_DIR",
];
const TOOL_KEYS: [&str; 2] = ["tool_name", "toolName"];
const BACKGROUND_KEYS: [&str; 5] = [
    "run_in_background",
    "is_background",
    "isBackground",
    "detach",
    "fireAndForget",
];
/// An exit code is among the last lines of a result. What is further up is the command's own output.
const RESULT_LINES: usize = 5;

/// `None` for an event that we do not handle. `named` is the agent that the hook was installed for.
pub fn parse(input: &[u8], named: Option<Agent>) -> Result<Option<(Agent, Event)>> {
    let input = text::decode(input);
    let fields = PayloadFields::parse(&input).context("it is not a JSON object")?;
    let name = event_name(&fields).context("it has no hook_event_name")?;
    let agent = sender(&fields, &name, named);
    let Some(moment) = moment(&fields, agent, &name) else {
        return Ok(None);
    };
    let root = workspace_root(&fields);
    let cwd = working_folder(&fields, agent, root.clone());
    let prompt = (moment == Moment::Prompt).then(|| fields.text("prompt").unwrap_or_default());
    // The hook for prompts has nothing to say, whatever it is given.
    if prompt
        .as_deref()
        .is_some_and(|prompt| cwd.is_none() || is_not_the_users(&fields, prompt))
    {
        return Ok(None);
    }
    let cwd = cwd.context("it has no absolute cwd")?;
    let call = match moment {
        Moment::Before | Moment::After | Moment::AfterFailure => {
            Some(tool_call(&fields, agent, &name)?)
        }
        _ => None,
    };
    let session = fields.first(&["session_id", "sessionId", "conversation_id"]);
    let event = Event {
        moment,
        agent: agent.name,
        can_ask: agent.can_ask,
        session: tidy(session.as_deref().unwrap_or("unknown"), 200),
        cwd,
        launch: root.or_else(launch_folder_from_env),
        call,
        prompt,
    };
    Ok(Some((agent, event)))
}

/// Copilot CLI's own form names no event.
fn event_name(fields: &PayloadFields) -> Option<String> {
    fields
        .first(&["hook_event_name", "hookEventName"])
        .or(match () {
            () if fields.has("toolResult") => Some("PostToolUse".into()),
            () if fields.has("toolArgs") => Some("PreToolUse".into()),
            () => None,
        })
}

/// Claude Code submits a prompt of its own when a background task reports back, and Qwen Code an empty
/// one after each tool.
fn is_not_the_users(fields: &PayloadFields, prompt: &str) -> bool {
    prompt.trim_start().starts_with("<task-notification>")
        || (prompt.is_empty() && fields.has("prompt_id") && !fields.has("submitted_prompt"))
}

/// Several agents run other ones' hooks, so the payload can count for more than the name that the hook
/// was installed with.
fn sender(fields: &PayloadFields, event: &str, named: Option<Agent>) -> Agent {
    if let Some(agent) = named.filter(|agent| !agent.is_read_by_others) {
        return agent;
    }
    let tool = fields.first(&TOOL_KEYS).unwrap_or_default();
    let is_given_away = |agent: &Agent| {
        agent.signs.iter().any(|sign| match sign {
            SenderSign::Field(key) => fields.has(key),
            SenderSign::Variable(name) => std::env::var_os(name).is_some(),
            SenderSign::OwnTool => agent.tool(&tool).is_some(),
        })
    };
    let has_event = |agent: &Agent| agent.events.iter().any(|(name, ..)| *name == event);
    Agent::all()
        .find(is_given_away)
        .or(named.filter(|agent| *agent != Agent::CLAUDE_CODE))
        .or_else(|| Agent::all().find(has_event))
        .unwrap_or(Agent::CLAUDE_CODE)
}

fn moment(fields: &PayloadFields, agent: Agent, event: &str) -> Option<Moment> {
    let mut known = Agent::all().flat_map(|agent| agent.events);
    let &(_, moment, _) = known.find(|(name, ..)| *name == event)?;
    if moment == Moment::After && has_failed(fields, agent) {
        return Some(Moment::AfterFailure);
    }
    Some(moment)
}

fn has_failed(fields: &PayloadFields, agent: Agent) -> bool {
    let Some([object, key, lead]) = agent.exit_code_follows else {
        return false;
    };
    let result = fields.object(object);
    let has_code = |line: &str| {
        let code = line
            .split_once(lead)
            .map(|(_, code)| code.trim_end_matches('>'));
        code.is_some_and(|code| code.parse::<i64>().is_ok_and(|code| code != 0))
    };
    let text = result.text(key).unwrap_or_default();
    result.is_set("error") || text.lines().rev().take(RESULT_LINES).any(has_code)
}

fn workspace_root(fields: &PayloadFields) -> Option<PathBuf> {
    let root = fields.list("workspace_roots")?.into_iter().next()?;
    // On Windows, Cursor writes `/C:/Users/...`.
    if platform::IS_WINDOWS && root.get(2..3) == Some(":") {
        return root.get(1..).map(PathBuf::from);
    }
    Some(root.into())
}

/// Editors leave it out for a window that has no folder. Their agent then works where the hook is started.
fn working_folder(fields: &PayloadFields, agent: Agent, root: Option<PathBuf>) -> Option<PathBuf> {
    let named = fields
        .first(&["cwd"])
        .map(|cwd| platform::native_path(&cwd));
    let mut folder = named.or(root);
    if folder.is_none() && agent.may_omit_cwd {
        folder = launch_folder_from_env().or_else(|| std::env::current_dir().ok());
    }
    folder.filter(|folder| folder.has_root())
}

fn launch_folder_from_env() -> Option<PathBuf> {
    LAUNCH_FOLDER_VARIABLES
        .into_iter()
        .find_map(locations::from_env)
}

fn tidy(value: &str, limit: usize) -> String {
    text::shorten(&text::printable(value), limit)
}

fn tool_call(fields: &PayloadFields, agent: Agent, event: &str) -> Result<ToolCall> {
    let key = if fields.has("toolArgs") {
        "toolArgs"
    } else {
        "tool_input"
    };
    // An input that is text is JSON in its turn, or else a patch.
    let text = fields.text(key);
    let nested = match &text {
        Some(text) => PayloadFields::parse(text).unwrap_or(fields.only(key, "input")),
        None => fields.object(key),
    };
    // Some of Cursor's events name no tool, and have its input at the top.
    let (tool, input) = match event {
        "beforeShellExecution" | "afterShellExecution" => ("Shell".into(), fields),
        "afterFileEdit" => ("Write".into(), fields),
        _ => (
            fields.first(&TOOL_KEYS).context("it has no tool_name")?,
            &nested,
        ),
    };
    let id = fields.text("tool_use_id").filter(|_| agent.has_call_ids);
    let kind = tools::kind_of(&tool, agent);
    // A command that runs for long can also be sent to the background, which only its result tells.
    let is_background = kind == Some(ToolKind::BackgroundShell)
        || BACKGROUND_KEYS.iter().any(|key| input.is_true(key))
        || input.text("mode").is_some_and(|mode| mode == "async")
        || fields.object("tool_response").is_set("backgroundTaskId");
    Ok(ToolCall {
        is_background,
        is_known: kind.is_some(),
        id: tidy(&id.unwrap_or_default(), 100).replace(' ', "_"),
        tool: tidy(&tool, 100),
        intent: tools::intent(&tool, kind, input, agent),
    })
}
