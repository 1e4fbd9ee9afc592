//! What MCP's methods mean, in each version of the protocol.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use anyhow::anyhow;
use serde_json::{Map, Value, json};

use super::catalog::{TOOLS, ToolSpec};
use super::rpc::RpcError;
use super::{render, tools};
use crate::git::mask_urls;

const INSTRUCTIONS: &str = "Snapshots of the user's project, taken before commands and edits. After a loss, stop writing, \
    look with `log` or `find`, preview with dry_run, and restore the least that puts it right.";

/// The versions that are agreed once, by `initialize`. The newest is last.
const HANDSHAKE_VERSIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
/// The version that has no handshake, and is named in every request.
const STATELESS_VERSION: &str = "2026-07-28";
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const UNSUPPORTED_VERSION: i32 = -32022;

#[derive(Clone, Copy, PartialEq)]
enum McpEra {
    Handshake,
    Stateless,
}

#[derive(Default)]
pub struct McpSession {
    is_initialized: bool,
}

pub enum McpReply {
    Ready(Value),
    /// It is known once the tool has run, which can take long.
    Later(PendingCall),
}

pub struct PendingCall {
    spec: &'static ToolSpec,
    arguments: Map<String, Value>,
    era: McpEra,
}

impl McpSession {
    pub fn answer(&mut self, method: &str, params: &Value) -> Result<McpReply, RpcError> {
        let result = match method {
            "ping" => json!({}),
            "initialize" => self.initialize(params)?,
            "server/discover" if self.era_of(params)? == McpEra::Stateless => discover(),
            "tools/list" => list_tools(self.era_of(params)?),
            "tools/call" => {
                return PendingCall::parse(params, self.era_of(params)?).map(McpReply::Later);
            }
            _ => return Err(RpcError::no_such_method(method)),
        };
        Ok(McpReply::Ready(result))
    }

    fn initialize(&mut self, params: &Value) -> Result<Value, RpcError> {
        let Some(asked) = params["protocolVersion"].as_str() else {
            return Err(RpcError::invalid_params("initialize needs protocolVersion"));
        };
        let [.., newest] = HANDSHAKE_VERSIONS;
        let known = HANDSHAKE_VERSIONS.into_iter().find(|one| *one == asked);
        self.is_initialized = true;
        Ok(json!({
            "protocolVersion": known.unwrap_or(newest),
            "capabilities": {"tools": {}},
            "serverInfo": server_info(),
            "instructions": INSTRUCTIONS,
        }))
    }

    fn era_of(&self, params: &Value) -> Result<McpEra, RpcError> {
        match params["_meta"][VERSION_KEY].as_str() {
            Some(STATELESS_VERSION) => Ok(McpEra::Stateless),
            Some(version) if HANDSHAKE_VERSIONS.contains(&version) => Ok(McpEra::Handshake),
            Some(version) => Err(RpcError {
                code: UNSUPPORTED_VERSION,
                message: "Unsupported protocol version".into(),
                data: json!({"requested": version, "supported": all_versions()}),
            }),
            None if self.is_initialized => Ok(McpEra::Handshake),
            None => Err(RpcError::invalid_params(format!(
                "send initialize first, or give {VERSION_KEY} in the request's _meta"
            ))),
        }
    }
}

fn all_versions() -> Vec<&'static str> {
    [&HANDSHAKE_VERSIONS[..], &[STATELESS_VERSION]].concat()
}

fn server_info() -> Value {
    json!({"name": "claude-backup", "version": env!("CARGO_PKG_VERSION")})
}

fn discover() -> Value {
    never_cached(json!({
        "supportedVersions": all_versions(),
        "capabilities": {"tools": {}},
        "instructions": INSTRUCTIONS,
        "_meta": {"io.modelcontextprotocol/serverInfo": server_info()},
    }))
}

fn list_tools(era: McpEra) -> Value {
    let result = json!({"tools": Vec::from_iter(TOOLS.iter().map(ToolSpec::describe))});
    match era {
        McpEra::Handshake => result,
        McpEra::Stateless => never_cached(result),
    }
}

fn never_cached(mut result: Value) -> Value {
    result["resultType"] = "complete".into();
    result["ttlMs"] = 0.into();
    result["cacheScope"] = "private".into();
    result
}

impl PendingCall {
    fn parse(params: &Value, era: McpEra) -> Result<Self, RpcError> {
        let Some(name) = params["name"].as_str() else {
            return Err(RpcError::invalid_params("tools/call needs a tool's name"));
        };
        let Some(spec) = TOOLS.iter().find(|spec| spec.name == name) else {
            let message = format!("there is no tool named {name}");
            return Err(RpcError::invalid_params(message));
        };
        let arguments = match &params["arguments"] {
            Value::Object(arguments) => arguments.clone(),
            Value::Null => Map::new(),
            _ => return Err(RpcError::invalid_params("arguments must be an object")),
        };
        Ok(Self {
            spec,
            arguments,
            era,
        })
    }

    /// A tool's failure is a result and no protocol error, so that the model reads it.
    pub fn run(self, folder: &Path) -> Value {
        let call = AssertUnwindSafe(|| tools::call(self.spec, folder, self.arguments));
        let outcome = catch_unwind(call).unwrap_or_else(|_| {
            Err(anyhow!(
                "the tool crashed. `claude-backup verify` checks the store for damage"
            ))
        });
        let is_error = outcome.is_err();
        let texts = match outcome {
            // Each warning is a block of its own, so that the first block stays whole JSON.
            Ok(answer) => {
                let warnings = answer.warnings.iter();
                let warnings = warnings.map(|warning| mask_urls(&format!("Warning: {warning}")));
                [answer.value].into_iter().chain(warnings).collect()
            }
            Err(error) => vec![mask_urls(&render::cap(format!("{error:#}")))],
        };
        let blocks = texts
            .iter()
            .map(|text| json!({"type": "text", "text": text}));
        let mut result = json!({"content": Vec::from_iter(blocks), "isError": is_error});
        if self.era == McpEra::Stateless {
            result["resultType"] = "complete".into();
        }
        result
    }
}
