//! Actions as OTLP JSON spans, named by OpenTelemetry's conventions for generative AI.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::action::Action;
use super::log::LogEntry;
use crate::text;

const TRACE_ID_DIGITS: usize = 32;
const SPAN_ID_DIGITS: usize = 16;

/// Each session is a trace, with an `invoke_agent` span over its `execute_tool` spans.
pub fn to_otlp(store_id: &str, actions: &[(Action, LogEntry)]) -> Value {
    let mut sessions = BTreeMap::<&str, Vec<_>>::new();
    for call in actions.iter().rev() {
        sessions.entry(&call.0.session).or_default().push(call);
    }
    let mut spans = Vec::new();
    for (session, calls) in sessions {
        let trace = SessionTrace {
            store_id,
            session,
            agent: &calls[0].0.agent,
        };
        for (action, entry) in &calls {
            spans.push(trace.tool_span(action, entry));
        }
        spans.push(trace.root_span(&calls));
    }
    let scope = json!({"name": "claude-backup", "version": env!("CARGO_PKG_VERSION")});
    json!({"resourceSpans": [{
        "resource": {"attributes": [string_attribute("service.name", "claude-backup")]},
        "scopeSpans": [{"scope": scope, "spans": spans}],
    }]})
}

struct SessionTrace<'a> {
    store_id: &'a str,
    session: &'a str,
    agent: &'a str,
}

impl SessionTrace<'_> {
    /// Ids are derived and not random, so that exporting twice gives the same spans.
    fn id(&self, seed: &str, digits: usize) -> String {
        let part = |round| text::digest(format!("{round} {} {seed}", self.store_id));
        let mut id: String = (0..3).map(part).collect();
        id.truncate(digits);
        id
    }

    fn trace_id(&self) -> String {
        self.id(&format!("trace {}", self.session), TRACE_ID_DIGITS)
    }

    fn root_id(&self) -> String {
        self.id(&format!("session {}", self.session), SPAN_ID_DIGITS)
    }

    fn common_attributes(&self) -> [Value; 2] {
        [
            string_attribute("gen_ai.conversation.id", self.session),
            string_attribute("gen_ai.agent.name", self.agent),
        ]
    }

    fn tool_span(&self, action: &Action, entry: &LogEntry) -> Value {
        let mut attributes = vec![
            string_attribute("gen_ai.operation.name", "execute_tool"),
            string_attribute("gen_ai.tool.name", &action.tool),
            string_attribute("gen_ai.tool.call.id", &call_id(action)),
            string_attribute("claude_backup.kind", &action.kind.name()),
            string_attribute("claude_backup.summary", &action.summary),
            int_attribute("claude_backup.action", action.id),
            int_attribute("claude_backup.changed", entry.paths.changed_count),
        ];
        attributes.extend(self.common_attributes());
        if action.failed {
            attributes.push(string_attribute("error.type", "tool_error"));
        }
        json!({
            "traceId": self.trace_id(),
            "spanId": self.id(&format!("action {}", action.id), SPAN_ID_DIGITS),
            "parentSpanId": self.root_id(),
            "name": format!("execute_tool {}", action.tool),
            "kind": 1,
            "startTimeUnixNano": nanoseconds(action.started),
            "endTimeUnixNano": nanoseconds(end(action)),
            "attributes": attributes,
            "status": {"code": if action.failed { 2 } else { 0 }},
        })
    }

    fn root_span(&self, calls: &[&(Action, LogEntry)]) -> Value {
        let started = calls.iter().map(|(action, _)| action.started).min();
        let ended = calls.iter().map(|(action, _)| end(action)).max();
        let mut attributes = vec![string_attribute("gen_ai.operation.name", "invoke_agent")];
        attributes.extend(self.common_attributes());
        json!({
            "traceId": self.trace_id(),
            "spanId": self.root_id(),
            "name": format!("invoke_agent {}", self.agent),
            "kind": 1,
            "startTimeUnixNano": nanoseconds(started.unwrap_or(0)),
            "endTimeUnixNano": nanoseconds(ended.unwrap_or(0)),
            "attributes": attributes,
        })
    }
}

/// The agent's own id for the call is the second word of the key, if it gave one.
fn call_id(action: &Action) -> String {
    match action.key.split(' ').nth(1) {
        None | Some("") => action.id.to_string(),
        Some(id) => id.into(),
    }
}

fn end(action: &Action) -> i64 {
    action.ended.unwrap_or(action.started).max(action.started)
}

fn nanoseconds(milliseconds: i64) -> String {
    (i128::from(milliseconds) * 1_000_000).to_string()
}

fn string_attribute(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}

fn int_attribute(key: &str, value: impl ToString) -> Value {
    json!({"key": key, "value": {"intValue": value.to_string()}})
}
