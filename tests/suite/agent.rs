//! An agent's calls, for the tests in which the order of its hooks matters.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// A tool call whose first hook has run.
pub struct Call<'a> {
    sandbox: &'a Sandbox,
    payload: Value,
}

impl Call<'_> {
    #[track_caller]
    pub fn end(self) {
        self.end_with(json!({}));
    }

    #[track_caller]
    pub fn end_with(mut self, response: Value) {
        self.payload["hook_event_name"] = json!("PostToolUse");
        self.payload["tool_response"] = response;
        self.sandbox.hook(&self.payload).exits(0);
    }
}

impl Sandbox {
    #[track_caller]
    pub fn begin(&self, session: &str, tool: &str, input: Value) -> Call<'_> {
        let mut payload = self.payload("PreToolUse", tool, input);
        payload["session_id"] = json!(session);
        self.hook(&payload).exits(0);
        Call {
            sandbox: self,
            payload,
        }
    }

    #[track_caller]
    pub fn begin_command(&self, command: &str) -> Call<'_> {
        self.begin("one", "Bash", json!({"command": command}))
    }

    /// The agent's own tool for writing a file.
    #[track_caller]
    pub fn agent_writes(&self, session: &str, path: &str, content: impl AsRef<[u8]>) {
        let path = self.project.join(path);
        let call = self.begin(session, "Write", json!({"file_path": path}));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        call.end();
    }

    /// Somebody who is no agent.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.project.join(path), content).unwrap();
    }

    #[track_caller]
    pub fn prompt(&self, text: &str) {
        let payload = json!({"session_id": "one", "cwd": self.project, "hook_event_name": "UserPromptSubmit", "prompt": text});
        self.hook(&payload).is_silent();
    }

    /// One field of each row that `log` gives, newest first.
    #[track_caller]
    pub fn logged(&self, arguments: &str, field: &str) -> Value {
        let rows = self.json(&format!("log {arguments}"));
        rows.as_array()
            .unwrap()
            .iter()
            .map(|row| row[field].clone())
            .collect()
    }
}
