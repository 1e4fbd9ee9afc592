//! Actions as OTLP JSON spans, named by OpenTelemetry's conventions for generative AI.

use serde_json::{Value, json};

use super::{Action, LogEntry};
use crate::text;

/// Each session is a trace, with an `invoke_agent` span over its `execute_tool` spans.
pub fn to_otlp(store_id: &str, actions: &[(Action, LogEntry)]) -> Value {
    let id = |seed: String, length: usize| {
        (0..3)
            .map(|round| text::digest(format!("{round} {store_id} {seed}")))
            .collect::<String>()[..length]
            .to_string()
    };
    let text = |key: &str, value: &str| json!({"key": key, "value": {"stringValue": value}});
    let nanos = |milliseconds: i64| (i128::from(milliseconds) * 1_000_000).to_string();
    let end = |action: &Action| action.ended.unwrap_or(action.started).max(action.started);
    let mut sessions = std::collections::BTreeMap::<&str, Vec<_>>::new();
    actions
        .iter()
        .rev()
        .for_each(|pair| sessions.entry(&pair.0.session).or_default().push(pair));
    let mut spans = Vec::new();
    for (session, calls) in sessions {
        let (trace, root, agent) = (
            id(format!("trace {session}"), 32),
            id(format!("session {session}"), 16),
            &calls[0].0.agent,
        );
        let common = [
            text("gen_ai.conversation.id", session),
            text("gen_ai.agent.name", agent),
        ];
        let with_common = |own: Vec<Value>| [own, common.to_vec()].concat();
        for (action, entry) in &calls {
            let mut attributes = with_common(vec![
                text("gen_ai.operation.name", "execute_tool"),
                text("gen_ai.tool.name", &action.tool),
                text(
                    "gen_ai.tool.call.id",
                    action
                        .key
                        .split(' ')
                        .nth(1)
                        .filter(|id| !id.is_empty())
                        .unwrap_or(&action.id.to_string()),
                ),
                text("claude_backup.kind", &action.kind.name()),
                text("claude_backup.summary", &action.summary),
                json!({"key": "claude_backup.action", "value": {"intValue": action.id.to_string()}}),
                json!({"key": "claude_backup.changed", "value": {"intValue": entry.changed_count.to_string()}}),
            ]);
            attributes.extend(action.failed.then(|| text("error.type", "tool_error")));
            spans.push(json!({
                "traceId": trace, "spanId": id(format!("action {}", action.id), 16), "parentSpanId": root,
                "name": format!("execute_tool {}", action.tool), "kind": 1,
                "startTimeUnixNano": nanos(action.started), "endTimeUnixNano": nanos(end(action)),
                "attributes": attributes, "status": {"code": if action.failed { 2 } else { 0 }},
            }));
        }
        spans.push(json!({
            "traceId": trace, "spanId": root, "name": format!("invoke_agent {agent}"), "kind": 1,
            "startTimeUnixNano": nanos(calls.iter().map(|(action, _)| action.started).min().unwrap_or(0)),
            "endTimeUnixNano": nanos(calls.iter().map(|(action, _)| end(action)).max().unwrap_or(0)),
            "attributes": with_common(vec![text("gen_ai.operation.name", "invoke_agent")]),
        }));
    }
    json!({"resourceSpans": [{
        "resource": {"attributes": [text("service.name", "claude-backup")]},
        "scopeSpans": [{"scope": {"name": "claude-backup", "version": env!("CARGO_PKG_VERSION")}, "spans": spans}],
    }]})
}
