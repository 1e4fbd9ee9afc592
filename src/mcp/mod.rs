//! The MCP server. An agent gets no force option, no way to delete a snapshot, and no local-only content.

mod arguments;
mod catalog;
mod protocol;
mod render;
mod rpc;
mod server;
mod tools;

#[cfg(any(test, fuzzing))]
pub use rpc::RpcMessage;
pub use server::serve;
