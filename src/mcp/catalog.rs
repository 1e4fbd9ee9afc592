//! The tools as an agent sees them.

use rmcp::model::{Tool, ToolAnnotations};
use serde_json::{Map, Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Impact {
    ReadOnly,
    Additive,
    Destructive,
}

/// A name, a JSON type (`strings` for a list), and a description.
pub type Parameter = (&'static str, &'static str, &'static str);

pub struct Spec {
    pub name: &'static str,
    description: &'static str,
    impact: Impact,
    parameters: &'static [Parameter],
    pub required: &'static [&'static str],
}

const REF: Parameter = (
    "ref",
    "ref",
    "A snapshot: its number, id, name, `latest`, `~2`, or a time such as `@10m`",
);
const PATHS: Parameter = (
    "paths",
    "strings",
    "Files or folders, relative to the project",
);
const LIMIT: Parameter = ("limit", "integer", "At most this many; 30 if left out");
const DRY_RUN: Parameter = ("dry_run", "boolean", "Only return the plan");
const DIRECTORY: Parameter = (
    "directory",
    "string",
    "The project's folder, if it is not the one the session started in, as in a worktree",
);

pub const TOOLS: &[Spec] = &[
    Spec {
        name: "status",
        description: "Whether the work is backed up, what has changed since a snapshot, and which paths are not saved.",
        impact: Impact::ReadOnly,
        parameters: &[REF],
        required: &[],
    },
    Spec {
        name: "checkpoint",
        description: "Take a snapshot now, as before a risky change.",
        impact: Impact::Additive,
        parameters: &[
            (
                "name",
                "string",
                "A name to use as its ref later; not all digits",
            ),
            ("message", "string", "A note, which is pushed too"),
        ],
        required: &[],
    },
    Spec {
        name: "list",
        description: "List snapshots, newest first, with what triggered each and how many files it added, removed or modified.",
        impact: Impact::ReadOnly,
        parameters: &[
            LIMIT,
            (
                "grep",
                "string",
                "Only those whose message or name holds this",
            ),
            ("since", "string", "Only those since, such as `2h`"),
        ],
        required: &[],
    },
    Spec {
        name: "files",
        description: "List the files in a snapshot.",
        impact: Impact::ReadOnly,
        parameters: &[REF, PATHS],
        required: &[],
    },
    Spec {
        name: "read_file",
        description: "Read a text file from a snapshot or, with no ref, from the newest that has it. Local-only files such as .env are not shown.",
        impact: Impact::ReadOnly,
        parameters: &[
            ("path", "string", "The file"),
            REF,
            ("offset", "integer", "The number of characters to skip"),
        ],
        required: &["path"],
    },
    Spec {
        name: "diff",
        description: "Compare two snapshots, or one with the working tree. With paths, it gives unified diffs.",
        impact: Impact::ReadOnly,
        parameters: &[
            ("from", "ref", "The older snapshot; `latest` if left out"),
            ("to", "ref", "The newer one; the working tree if left out"),
            PATHS,
        ],
        required: &[],
    },
    Spec {
        name: "find",
        description: "Find every saved version of a file, newest first, by name or by content.",
        impact: Impact::ReadOnly,
        parameters: &[
            (
                "pattern",
                "string",
                "A path, a folder, part of a name, or a glob",
            ),
            ("content", "string", "Text that the version holds"),
            LIMIT,
        ],
        required: &[],
    },
    Spec {
        name: "log",
        description: "List recorded commands and edits, newest first, with the paths that each changed. With an action, its diff.",
        impact: Impact::ReadOnly,
        parameters: &[
            ("action", "integer", "An action's id"),
            ("session", "string", "Only this session's"),
            LIMIT,
        ],
        required: &[],
    },
    Spec {
        name: "restore",
        description: "Write a snapshot's files into the project. The present state is saved first, so it can be undone.",
        impact: Impact::Destructive,
        parameters: &[
            REF,
            PATHS,
            (
                "exact",
                "boolean",
                "Also delete files that the snapshot does not have",
            ),
            DRY_RUN,
        ],
        required: &[],
    },
    Spec {
        name: "recover",
        description: "Bring deleted files or folders back, each from the newest snapshot that has it. The present state is saved first.",
        impact: Impact::Destructive,
        parameters: &[
            (
                "paths",
                "strings",
                "Paths, folders, parts of names, or globs",
            ),
            DRY_RUN,
        ],
        required: &["paths"],
    },
    Spec {
        name: "undo",
        description: "Revert the paths that one action or session changed, keeping later work. It changes nothing if one has changed since.",
        impact: Impact::Destructive,
        parameters: &[
            (
                "action",
                "integer",
                "An id from `log`; the newest change if left out",
            ),
            ("session", "string", "A whole session instead"),
            DRY_RUN,
        ],
        required: &[],
    },
];

impl Spec {
    pub fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().chain([&DIRECTORY])
    }

    pub fn describe(&self) -> Tool {
        let property = |(name, kind, description): &Parameter| {
            let schema = match *kind {
                "strings" => {
                    json!({"type": "array", "items": {"type": "string"}, "description": description})
                }
                "ref" => json!({"type": "string", "description": description}),
                kind => json!({"type": kind, "description": description}),
            };
            (name.to_string(), schema)
        };
        let properties: Map<String, Value> = self.parameters().map(property).collect();
        let schema = [
            ("type", json!("object")),
            ("properties", properties.into()),
            ("required", json!(self.required)),
            ("additionalProperties", json!(false)),
        ];
        let hints = ToolAnnotations::new()
            .read_only(self.impact == Impact::ReadOnly)
            .destructive(self.impact == Impact::Destructive)
            .open_world(false);
        Tool::new(
            self.name,
            self.description,
            schema
                .into_iter()
                .map(|(key, value)| (key.into(), value))
                .collect::<Map<_, _>>(),
        )
        .with_annotations(hints)
    }
}
