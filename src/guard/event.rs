//! What an agent tells a hook, in terms that are the same for every agent.

use std::path::PathBuf;

use super::call::ToolCall;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    SessionStart,
    Prompt,
    Before,
    After,
    AfterFailure,
    Stop,
    SessionEnd,
}

pub struct Event {
    pub moment: Moment,
    pub agent: &'static str,
    /// Whether the agent can put a question to the user.
    pub can_ask: bool,
    pub session: String,
    pub cwd: PathBuf,
    /// Where the agent was started.
    pub launch: Option<PathBuf>,
    pub call: Option<ToolCall>,
    /// What the user has just written.
    pub prompt: Option<String>,
}
