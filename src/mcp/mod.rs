//! The MCP server. An agent gets no force option, no way to delete a snapshot, and no local-only content.

mod arguments;
mod catalog;
mod render;
mod tools;

use std::path::{Path, PathBuf};

use anyhow::Result;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use crate::git::mask_urls;

const INSTRUCTIONS: &str = "Snapshots of the user's project, taken before commands and edits. After a loss, stop writing, \
    look with `log` or `find`, preview with dry_run, and restore the least that puts it right.";

struct McpServer {
    folder: PathBuf,
}

pub fn serve(folder: &Path) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?;
    let server = McpServer {
        folder: folder.into(),
    };
    let served = runtime.block_on(async {
        match server.serve(rmcp::transport::stdio()).await {
            Ok(service) => _ = service.waiting().await?,
            // The client went away before it had said hello.
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    });
    // The reader of stdin cannot be cancelled, so it is not waited for.
    runtime.shutdown_timeout(std::time::Duration::from_secs(2));
    served
}

impl ServerHandler for McpServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(
                "claude-backup",
                env!("CARGO_PKG_VERSION"),
            ))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            catalog::TOOLS
                .iter()
                .map(catalog::ToolSpec::describe)
                .collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let spec = catalog::TOOLS.iter().find(|spec| spec.name == request.name);
        let spec = spec.ok_or_else(|| {
            ErrorData::invalid_params(format!("there is no tool named {}", request.name), None)
        })?;
        let folder = self.folder.clone();
        let work = tokio::task::spawn_blocking(move || {
            tools::call(spec, &folder, request.arguments.unwrap_or_default())
        });
        let result = match work.await.unwrap_or_else(|error| Err(error.into())) {
            // Each warning is a block of its own, so that the first block stays whole JSON.
            Ok(answer) => {
                let mut blocks = vec![ContentBlock::text(answer.value)];
                for warning in answer.warnings {
                    blocks.push(ContentBlock::text(mask_urls(&format!(
                        "Warning: {warning}"
                    ))));
                }
                CallToolResult::success(blocks)
            }
            Err(error) => {
                let message = mask_urls(&render::cap(format!("{error:#}")));
                CallToolResult::error(vec![ContentBlock::text(message)])
            }
        };
        Ok(result.into())
    }
}
