//! JSON-RPC 2.0, one message to a line.

use serde::Serialize;
use serde_json::{Value, json};

pub enum RpcMessage {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// JSON that is no message.
    Invalid,
    /// A response, though we ask nothing, or a line that is not JSON and so has nobody to answer.
    Noise,
}

#[derive(Serialize)]
pub struct RpcError {
    pub code: i32,
    pub message: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub data: Value,
}

impl RpcMessage {
    pub fn parse(line: &[u8]) -> Self {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let Ok(message) = serde_json::from_slice::<Value>(line) else {
            return Self::Noise;
        };
        if message["jsonrpc"] != "2.0" {
            return Self::Invalid;
        }
        let params = message["params"].clone();
        let is_response = message.get("result").or(message.get("error")).is_some();
        match (message["method"].as_str().map(String::from), &message["id"]) {
            (Some(method), Value::Null) => Self::Notification { method, params },
            (Some(method), id @ (Value::String(_) | Value::Number(_))) => Self::Request {
                id: id.clone(),
                method,
                params,
            },
            (None, _) if is_response => Self::Noise,
            _ => Self::Invalid,
        }
    }
}

impl RpcError {
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(-32602, message.into())
    }

    pub fn no_such_method(method: &str) -> Self {
        Self::new(-32601, method.into())
    }

    fn new(code: i32, message: String) -> Self {
        Self {
            code,
            message,
            data: Value::Null,
        }
    }
}

pub fn response(id: &Value, outcome: Result<Value, RpcError>) -> Value {
    match outcome {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
    }
}

/// It has no id, because MCP does not allow a null one.
pub fn response_to_invalid() -> Value {
    json!({"jsonrpc": "2.0", "error": RpcError::new(-32600, "Invalid request".into())})
}
