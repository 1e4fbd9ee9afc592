//! A verdict in an agent's own terms.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::adapter::{Agent, ReplyForm};
use crate::guard::{Outcome, Verdict};
use crate::platform;

/// The only exit code at which no agent runs the command.
const BLOCK: i32 = 2;

/// Returns the exit code.
pub(super) fn reply(agent: Agent, outcome: Outcome) -> i32 {
    let warnings = outcome.warnings.iter();
    let mut lines = Vec::from_iter(warnings.map(|warning| format!("claude-backup: {warning}")));
    let verdict = match outcome.verdict {
        Verdict::Ask(question) if would_wait_for_ever(agent) => Verdict::Block(format!(
            "claude-backup blocked this command, since nobody is there to answer its question. {question}"
        )),
        verdict => verdict,
    };
    let mut answer = match verdict {
        Verdict::Block(reason) => {
            if let Some(denial) = denial(agent.reply, &reason) {
                say(io::stdout(), &denial.to_string());
            }
            lines.insert(0, reason);
            say(io::stderr(), &lines.join("\n"));
            return BLOCK;
        }
        Verdict::Ask(reason) => {
            // Gemini CLI shows only its message beside the question.
            if agent.reply == ReplyForm::Gemini {
                lines.insert(0, reason.clone());
            }
            decision(agent.reply, "ask", &reason)
        }
        Verdict::Proceed => json!({}),
    };
    match agent.reply {
        _ if lines.is_empty() => {}
        // Cursor blocks on output that it does not understand.
        ReplyForm::Cursor => say(io::stderr(), &lines.join("\n")),
        _ => answer["systemMessage"] = lines.join("\n").into(),
    }
    if answer != json!({}) {
        say(io::stdout(), &answer.to_string());
    }
    0
}

fn would_wait_for_ever(agent: Agent) -> bool {
    let Some((variable, flags)) = agent.asks_unattended else {
        return false;
    };
    if std::env::var_os(variable).is_none() {
        return false;
    }
    let has_flag = |line: &String| line.split([' ', '=']).any(|word| flags.contains(&word));
    std::env::var_os("CI").is_some_and(|value| value == "true")
        || !platform::may_have_terminal()
        || platform::callers().iter().any(has_flag)
}

/// For the agents that do not pass stderr on.
fn denial(form: ReplyForm, reason: &str) -> Option<Value> {
    match form {
        ReplyForm::Claude | ReplyForm::Gemini => None,
        ReplyForm::Cursor => Some(decision(form, "deny", reason)),
        // Beside the nested form, it drops the reason.
        ReplyForm::Copilot => Some(permission("deny", reason)),
    }
}

fn permission(word: &str, reason: &str) -> Value {
    json!({"permissionDecision": word, "permissionDecisionReason": reason})
}

fn decision(form: ReplyForm, word: &str, reason: &str) -> Value {
    let mut plain = permission(word, reason);
    let mut specific = plain.clone();
    specific["hookEventName"] = json!("PreToolUse");
    match form {
        ReplyForm::Claude => json!({"hookSpecificOutput": specific}),
        ReplyForm::Gemini => json!({"decision": word, "reason": reason}),
        ReplyForm::Cursor => {
            json!({"permission": word, "user_message": reason, "agent_message": reason})
        }
        // VS Code runs Copilot CLI's hooks too, and reads only the nested form.
        ReplyForm::Copilot => {
            plain["hookSpecificOutput"] = specific;
            plain
        }
    }
}

/// If the agent has stopped listening, the exit code is all that is left to give it.
fn say(mut stream: impl Write, line: &str) {
    let _ = writeln!(stream, "{line}");
}
