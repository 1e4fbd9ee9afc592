//! The tools as an agent sees them.

use serde_json::{Map, Value, json};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum McpTool {
    Status,
    Checkpoint,
    List,
    Files,
    ReadFile,
    Diff,
    Find,
    Log,
    Restore,
    Recover,
    Undo,
    Redo,
}

#[derive(Clone, Copy, PartialEq)]
enum ToolImpact {
    ReadOnly,
    Additive,
    Destructive,
}

pub struct ToolSpec {
    pub tool: McpTool,
    pub name: &'static str,
    description: &'static str,
    impact: ToolImpact,
    parameters: &'static [ToolParameter],
    pub required: &'static [&'static str],
}

pub struct ToolParameter {
    pub name: &'static str,
    pub kind: ParameterType,
    description: &'static str,
}

#[derive(Clone, Copy)]
pub enum ParameterType {
    String,
    Strings,
    /// A string, for which an agent may also give a bare snapshot number.
    Ref,
    /// A number, or `last`. An agent may also write those as a string, and as `true`.
    Turn,
    Integer,
    Boolean,
}

const fn parameter(
    name: &'static str,
    kind: ParameterType,
    description: &'static str,
) -> ToolParameter {
    ToolParameter {
        name,
        kind,
        description,
    }
}

const REF: ToolParameter = parameter(
    "ref",
    ParameterType::Ref,
    "A snapshot: its number, id, name, `latest`, `~2`, or a time such as `@10m`",
);
const PATHS: ToolParameter = parameter(
    "paths",
    ParameterType::Strings,
    "Files or folders, relative to the project",
);
const LIMIT: ToolParameter = parameter(
    "limit",
    ParameterType::Integer,
    "At most this many; 30 if left out",
);
const SINCE: ToolParameter = parameter(
    "since",
    ParameterType::String,
    "Only those since, such as `2h`",
);
const SKIP_CONFLICTS: ToolParameter = parameter(
    "skip_conflicts",
    ParameterType::Boolean,
    "Leave the paths whose later work would be lost, and do the rest",
);
const DRY_RUN: ToolParameter = parameter("dry_run", ParameterType::Boolean, "Only return the plan");
const DIRECTORY: ToolParameter = parameter(
    "directory",
    ParameterType::String,
    "The project's folder, if it is not the one the session started in, as in a worktree",
);

pub const TOOLS: &[ToolSpec] = &[
    ToolSpec {
        tool: McpTool::Status,
        name: "status",
        description: "What would survive which loss, each gap in that with its fix, and what has changed since a snapshot.",
        impact: ToolImpact::ReadOnly,
        parameters: &[REF],
        required: &[],
    },
    ToolSpec {
        tool: McpTool::Checkpoint,
        name: "checkpoint",
        description: "Take a snapshot now, as before a risky change.",
        impact: ToolImpact::Additive,
        parameters: &[
            parameter(
                "name",
                ParameterType::String,
                "A name to use as its ref later; not all digits",
            ),
            parameter(
                "message",
                ParameterType::String,
                "A note, which is pushed too",
            ),
        ],
        required: &[],
    },
    ToolSpec {
        tool: McpTool::List,
        name: "list",
        description: "List snapshots, newest first, with what triggered each and how many files it added, removed or modified.",
        impact: ToolImpact::ReadOnly,
        parameters: &[
            LIMIT,
            parameter(
                "grep",
                ParameterType::String,
                "Only those whose message or name holds this",
            ),
            SINCE,
        ],
        required: &[],
    },
    ToolSpec {
        tool: McpTool::Files,
        name: "files",
        description: "List the files in a snapshot.",
        impact: ToolImpact::ReadOnly,
        parameters: &[REF, PATHS],
        required: &[],
    },
    ToolSpec {
        tool: McpTool::ReadFile,
        name: "read_file",
        description: "Read a text file from a snapshot or, with no ref, from the newest that has it. Local-only files such as .env are not shown.",
        impact: ToolImpact::ReadOnly,
        parameters: &[
            parameter("path", ParameterType::String, "The file"),
            REF,
            parameter(
                "offset",
                ParameterType::Integer,
                "The number of characters to skip",
            ),
        ],
        required: &["path"],
    },
    ToolSpec {
        tool: McpTool::Diff,
        name: "diff",
        description: "Compare two snapshots, or one with the working tree. With paths, it gives unified diffs.",
        impact: ToolImpact::ReadOnly,
        parameters: &[
            parameter(
                "from",
                ParameterType::Ref,
                "The older snapshot; `latest` if left out",
            ),
            parameter(
                "to",
                ParameterType::Ref,
                "The newer one; the working tree if left out",
            ),
            PATHS,
        ],
        required: &[],
    },
    ToolSpec {
        tool: McpTool::Find,
        name: "find",
        description: "Find every saved version of a file, newest first, by name or by content.",
        impact: ToolImpact::ReadOnly,
        parameters: &[
            parameter(
                "pattern",
                ParameterType::String,
                "A path, a folder, part of a name, or a glob",
            ),
            parameter(
                "content",
                ParameterType::String,
                "Text that the version holds",
            ),
            LIMIT,
        ],
        required: &[],
    },
    ToolSpec {
        tool: McpTool::Log,
        name: "log",
        description: "List recorded commands and edits, newest first, with the paths that each changed. With an action, its diff. With turns, the user's prompts instead, each with what was changed for it.",
        impact: ToolImpact::ReadOnly,
        parameters: &[
            parameter("action", ParameterType::Integer, "An action's id"),
            parameter("turns", ParameterType::Boolean, "List the turns"),
            parameter("sessions", ParameterType::Boolean, "List the sessions"),
            parameter("turn", ParameterType::Integer, "Only this turn's"),
            parameter("session", ParameterType::String, "Only this session's"),
            parameter(
                "path",
                ParameterType::String,
                "Only those that changed this file or folder",
            ),
            SINCE,
            LIMIT,
        ],
        required: &[],
    },
    ToolSpec {
        tool: McpTool::Restore,
        name: "restore",
        description: "Write a snapshot's files into the project. The present state is saved first, so it can be undone.",
        impact: ToolImpact::Destructive,
        parameters: &[
            REF,
            PATHS,
            parameter(
                "exact",
                ParameterType::Boolean,
                "Also delete files that the snapshot does not have",
            ),
            DRY_RUN,
        ],
        required: &[],
    },
    ToolSpec {
        tool: McpTool::Recover,
        name: "recover",
        description: "Bring deleted files or folders back, each from the newest snapshot that has it. The present state is saved first.",
        impact: ToolImpact::Destructive,
        parameters: &[
            parameter(
                "paths",
                ParameterType::Strings,
                "Paths, folders, parts of names, or globs",
            ),
            DRY_RUN,
        ],
        required: &["paths"],
    },
    ToolSpec {
        tool: McpTool::Undo,
        name: "undo",
        description: "Revert what one action, turn or session changed, keeping later work and what others changed meanwhile. It changes nothing if later work overlaps.",
        impact: ToolImpact::Destructive,
        parameters: &[
            parameter(
                "action",
                ParameterType::Integer,
                "An id from `log`; the newest change if left out",
            ),
            parameter("session", ParameterType::String, "A whole session instead"),
            parameter(
                "turn",
                ParameterType::Turn,
                "A whole turn instead: its id from `log` with turns, or `last` for the newest that changed something",
            ),
            parameter(
                "only",
                ParameterType::Strings,
                "Only these files or folders",
            ),
            SKIP_CONFLICTS,
            DRY_RUN,
        ],
        required: &[],
    },
    ToolSpec {
        tool: McpTool::Redo,
        name: "redo",
        description: "Take back the newest undo, keeping later work.",
        impact: ToolImpact::Destructive,
        parameters: &[SKIP_CONFLICTS, DRY_RUN],
        required: &[],
    },
];

impl ToolSpec {
    pub fn parameters(&self) -> impl Iterator<Item = &ToolParameter> {
        self.parameters.iter().chain([&DIRECTORY])
    }

    pub fn describe(&self) -> Value {
        let mut properties = Map::new();
        for parameter in self.parameters() {
            properties.insert(parameter.name.into(), parameter.schema());
        }
        json!({
            "name": self.name,
            "description": self.description,
            "inputSchema": {
                "type": "object",
                "properties": properties,
                "required": self.required,
                "additionalProperties": false,
            },
            "annotations": {
                "readOnlyHint": self.impact == ToolImpact::ReadOnly,
                "destructiveHint": self.impact == ToolImpact::Destructive,
                "openWorldHint": false,
            },
        })
    }
}

impl ToolParameter {
    fn schema(&self) -> Value {
        let mut schema = match self.kind {
            ParameterType::String | ParameterType::Ref => json!({"type": "string"}),
            ParameterType::Strings => json!({"type": "array", "items": {"type": "string"}}),
            ParameterType::Turn => json!({"anyOf": [{"type": "integer"}, {"type": "string"}]}),
            ParameterType::Integer => json!({"type": "integer"}),
            ParameterType::Boolean => json!({"type": "boolean"}),
        };
        schema["description"] = self.description.into();
        schema
    }
}
