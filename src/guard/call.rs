//! A tool call, in terms that are the same for every agent.

use std::path::{Path, PathBuf};

use crate::config::locations;
use crate::project::Project;
use crate::shell::{self, Class, Dialect, Footprint, Reach, Risk, Target};
use crate::timeline::{self, ActionKind};
use crate::{platform, text};

const DELETING_PROGRAMS: [&str; 7] = [
    "rm",
    "rmdir",
    "unlink",
    "shred",
    "del",
    "remove-item",
    "git rm",
];
/// The start of a command is enough to tell it from the others of its session.
const KEYED_BYTES: usize = 65_536;
const SUMMARY_PATHS: usize = 20;

pub struct ToolCall {
    /// Empty where the agent gives none.
    pub id: String,
    pub tool: String,
    pub intent: Intent,
    /// Whether the agent lets it run on after reporting its end.
    pub is_background: bool,
    /// If not, its intent is a guess from its input, and it may do more.
    pub is_known: bool,
}

pub enum Intent {
    /// `folder` is relative to the event's own.
    Shell {
        command: String,
        dialect: Dialect,
        folder: PathBuf,
    },
    Edit {
        writes: Vec<PathBuf>,
        deletes: Vec<PathBuf>,
    },
    /// Removes the worktree that the agent is in, with its branch.
    RemoveWorktree,
    Fetch(String),
    Read,
    /// Anything else, such as an MCP tool.
    Other,
}

impl ToolCall {
    pub fn assess(&self, cwd: &Path) -> (Risk, Footprint) {
        let risk = match &self.intent {
            Intent::Shell {
                command,
                dialect,
                folder,
            } => {
                let folder = platform::resolve(&cwd.join(folder));
                let (mut risk, mut footprint) =
                    shell::assess_with_footprint(command, *dialect, &folder);
                if !self.is_known {
                    risk.class = risk.class.max(Class::Unknown);
                    footprint.is_complete = false;
                }
                return (risk, footprint);
            }
            Intent::Edit { writes, deletes } => {
                let class = if deletes.is_empty() {
                    Class::Unknown
                } else {
                    Class::Destructive
                };
                self.known_risk(class, edit_targets(writes, deletes, cwd))
            }
            Intent::RemoveWorktree => self.worktree_removal_risk(cwd),
            Intent::Fetch(_) => Risk {
                uses_network: true,
                ..self.known_risk(Class::ReadOnly, Vec::new())
            },
            Intent::Read => self.known_risk(Class::ReadOnly, Vec::new()),
            Intent::Other => self.known_risk(Class::Unknown, Vec::new()),
        };
        let mut footprint = Footprint {
            is_complete: matches!(self.intent, Intent::Edit { .. }) && !risk.targets.is_empty(),
            ..Footprint::default()
        };
        footprint.add_targets(&risk.targets);
        (risk, footprint)
    }

    fn known_risk(&self, class: Class, targets: Vec<Target>) -> Risk {
        Risk {
            class,
            targets,
            program: self.tool.clone(),
            ..Risk::read_only()
        }
    }

    fn worktree_removal_risk(&self, cwd: &Path) -> Risk {
        let cwd = platform::resolve(cwd);
        let path = match Project::enclosing(&cwd) {
            Ok(Some(project)) => project.root,
            // Saving the target meets the same error, and reports it.
            Ok(None) | Err(_) => cwd,
        };
        self.known_risk(
            Class::Destructive,
            vec![Target {
                path,
                reach: Reach::Whole,
            }],
        )
    }

    /// The same before and after the call, and for two installations of the hook.
    pub fn key(&self, session: &str) -> String {
        let what = match &self.intent {
            Intent::Shell { command, .. } | Intent::Fetch(command) => {
                text::digest(&command[..command.floor_char_boundary(KEYED_BYTES)])
            }
            Intent::Edit { writes, deletes } => {
                text::digest(format!("{} {}", keyed_paths(writes), keyed_paths(deletes)))
            }
            _ => text::digest(&self.tool),
        };
        format!("{} {} {what}", text::digest(session), self.id)
    }

    pub fn kind(&self, risk: &Risk) -> ActionKind {
        let exists = |target: &Target| target.path.symlink_metadata().is_ok();
        let program = risk.program.to_lowercase();
        match &self.intent {
            Intent::Edit { deletes, .. } if !deletes.is_empty() => ActionKind::FileDelete,
            Intent::Edit { .. } if risk.targets.iter().any(exists) => ActionKind::FileWrite,
            Intent::Edit { .. } => ActionKind::FileCreate,
            Intent::RemoveWorktree => ActionKind::FileDelete,
            _ if DELETING_PROGRAMS.contains(&program.as_str()) => ActionKind::FileDelete,
            _ if risk.uses_network && risk.class != Class::Destructive => ActionKind::Network,
            _ => ActionKind::Command,
        }
    }

    pub fn summary(&self, risk: &Risk, project: &Project) -> String {
        match &self.intent {
            Intent::Shell { command, .. } => timeline::summarize(command),
            Intent::Fetch(what) => timeline::summarize(&format!("{} {what}", self.tool)),
            _ => {
                let mut summary = self.tool.clone();
                for target in risk.targets.iter().take(SUMMARY_PATHS) {
                    summary += &format!(" {}", project.display(&target.path));
                }
                timeline::summarize(&summary)
            }
        }
    }
}

fn edit_targets(writes: &[PathBuf], deletes: &[PathBuf], cwd: &Path) -> Vec<Target> {
    let absolute = |path: &Path| cwd.join(locations::expand_home(path));
    let written = writes.iter().map(|path| Target {
        path: platform::resolve(&absolute(path)),
        reach: Reach::Content,
    });
    let deleted = deletes.iter().map(|path| Target {
        path: platform::resolve_parent(&absolute(path)),
        reach: Reach::Whole,
    });
    written.chain(deleted).collect()
}

/// Such as `["a", "b"]`. Keys are stored, and a call may begin under one release and end under the next.
fn keyed_paths(paths: &[PathBuf]) -> String {
    let quoted = |path: &PathBuf| serde_json::Value::from(path.to_string_lossy()).to_string();
    let paths: Vec<String> = paths.iter().map(quoted).collect();
    format!("[{}]", paths.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_its_released_key() {
        let writes = vec![PathBuf::from("/a/it's \"é\""), PathBuf::from("b\\c")];
        let intent = Intent::Edit {
            writes,
            deletes: Vec::new(),
        };
        let call = ToolCall {
            id: "id".into(),
            tool: "Edit".into(),
            intent,
            is_background: false,
            is_known: true,
        };
        let released = text::digest(r#"["/a/it's \"é\"", "b\\c"] []"#);
        assert_eq!(
            call.key("s"),
            format!("{} id {released}", text::digest("s"))
        );
    }
}
