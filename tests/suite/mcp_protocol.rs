//! The MCP server's side of the protocol, message by message. The live suite has a real client.

use serde_json::{Value, json};

use crate::sandbox::{BINARY, Sandbox, output};

fn request(id: impl Into<Value>, method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params}).to_string()
}

fn hello(version: &str) -> String {
    request(0, "initialize", json!({"protocolVersion": version}))
}

fn exchange(sandbox: &Sandbox, lines: &[String]) -> Vec<Value> {
    let mut server = sandbox.command(BINARY);
    server.arg("mcp");
    let ran = output(server, lines.join("\r\n").as_bytes());
    assert!(ran.status.success(), "{ran:?}");
    let replies = String::from_utf8(ran.stdout).unwrap();
    let parse = |line| serde_json::from_str(line).unwrap();
    replies.lines().map(parse).collect()
}

#[test]
fn a_version_is_agreed_once_or_named_in_each_request() {
    let sandbox = Sandbox::empty();
    for (asked, agreed) in [("2024-11-05", "2024-11-05"), ("2099-01-01", "2025-11-25")] {
        let replies = exchange(&sandbox, &[hello(asked)]);
        assert_eq!(replies[0]["result"]["protocolVersion"], agreed);
    }
    let named = |version| json!({"_meta": {"io.modelcontextprotocol/protocolVersion": version}});
    let lines = [
        request(1, "server/discover", named("2099-01-01")),
        request(2, "server/discover", named("2026-07-28")),
        request(3, "tools/list", named("2026-07-28")),
        request(4, "tools/list", json!({})),
    ];
    let replies = exchange(&sandbox, &lines);
    assert_eq!(replies[0]["error"]["code"], -32022);
    let supported = &replies[0]["error"]["data"]["supported"];
    assert_eq!(supported[4], "2026-07-28");
    assert_eq!(&replies[1]["result"]["supportedVersions"], supported);
    assert_eq!(replies[2]["result"]["resultType"], "complete");
    assert_eq!(replies[3]["error"]["code"], -32602);
}

#[test]
fn bad_messages_get_errors_and_the_server_goes_on() {
    let lines = [
        hello("2025-06-18"),
        "not JSON".into(),
        String::new(),
        r#"{"jsonrpc": "2.0", "id": 9, "result": {}}"#.into(),
        r#"{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 9}}"#
            .into(),
        "[]".into(),
        request(1, "resources/list", Value::Null),
        request(2, "tools/call", json!({"name": "none"})),
        request(3, "tools/call", json!({"name": "undo", "arguments": 3})),
        request(4, "tools/call", json!([])),
        request("last", "ping", Value::Null),
    ];
    let replies = exchange(&Sandbox::empty(), &lines);
    let codes = replies[1..6].iter().map(|one| one["error"]["code"].clone());
    assert_eq!(
        Vec::from_iter(codes),
        [-32600, -32601, -32602, -32602, -32602]
    );
    let pong = json!({"jsonrpc": "2.0", "id": "last", "result": {}});
    assert_eq!(replies[6..], [pong]);
}

#[test]
fn calls_run_to_their_end_and_a_cancelled_one_is_not_answered() {
    let sandbox = Sandbox::ready();
    sandbox.run("echo unsaved-work > new.txt");
    // The push outlasts the reading of the lines that follow.
    sandbox.set_remote_hook("sleep 1");
    let lines = [
        hello("2025-06-18"),
        request(1, "tools/call", json!({"name": "checkpoint"})),
        r#"{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}"#
            .into(),
        request(2, "ping", Value::Null),
        request(3, "tools/call", json!({"name": "list"})),
    ];
    let replies = exchange(&sandbox, &lines);
    let ids = replies.iter().map(|reply| reply["id"].clone());
    assert_eq!(Vec::from_iter(ids), [0, 2, 3]);
    assert!(sandbox.is_on_remote("unsaved-work"));
}
