//! Reads requests from stdin. Each tool runs on a thread of its own, so that a ping is answered meanwhile.

use std::io::{self, BufRead, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use serde_json::Value;

use super::protocol::{McpReply, McpSession};
use super::rpc::{self, RpcMessage};

/// Returns once stdin has ended and every tool has finished, since a restore is not to be left half done.
pub fn serve(folder: &Path) -> Result<()> {
    let awaited = &AwaitedCalls::default();
    let mut session = McpSession::default();
    std::thread::scope(|scope| {
        for line in io::stdin().lock().split(b'\n') {
            match RpcMessage::parse(&line.context("could not read a request")?) {
                RpcMessage::Request { id, method, params } => {
                    match session.answer(&method, &params) {
                        Ok(McpReply::Later(call)) => {
                            awaited.add(id.clone());
                            let work = move || awaited.answer(&id, call.run(folder));
                            std::thread::Builder::new()
                                .spawn_scoped(scope, work)
                                .context("could not start a thread")?;
                        }
                        Ok(McpReply::Ready(result)) => send(&rpc::response(&id, Ok(result)))?,
                        Err(error) => send(&rpc::response(&id, Err(error)))?,
                    }
                }
                // The tool runs to its end, and only its answer is dropped.
                RpcMessage::Notification { method, params }
                    if method == "notifications/cancelled" =>
                {
                    awaited.remove(&params["requestId"]);
                }
                RpcMessage::Invalid => send(&rpc::response_to_invalid())?,
                RpcMessage::Notification { .. } | RpcMessage::Noise => {}
            }
        }
        Ok(())
    })
}

/// The ids of the calls whose answers the client still wants.
#[derive(Default)]
struct AwaitedCalls(Mutex<Vec<Value>>);

impl AwaitedCalls {
    fn add(&self, id: Value) {
        let mut ids = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        ids.push(id);
    }

    fn remove(&self, id: &Value) -> Option<Value> {
        let mut ids = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let place = ids.iter().position(|awaited| awaited == id)?;
        Some(ids.swap_remove(place))
    }

    fn answer(&self, id: &Value, result: Value) {
        if self.remove(id).is_some() {
            // A client that has gone cannot be told, and the end of stdin stops the server.
            let _ = send(&rpc::response(id, Ok(result)));
        }
    }
}

fn send(message: &Value) -> io::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(format!("{message}\n").as_bytes())?;
    output.flush()
}
