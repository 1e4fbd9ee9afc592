//! A tool call, in terms that are the same for every agent.

use std::path::{Path, PathBuf};

use crate::config::locations;
use crate::project::Project;
use crate::shell::{self, Class, Dialect, Reach, Risk, Target};
use crate::timeline::{self, ActionKind};
use crate::{platform, text};

pub struct ToolCall {
    /// Empty where the agent gives none.
    pub id: String,
    pub tool: String,
    pub intent: Intent,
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
    pub fn risk(&self, cwd: &Path) -> Risk {
        let risk = |class, targets| Risk {
            class,
            targets,
            program: self.tool.clone(),
            ..Risk::read_only()
        };
        let absolute = |path: &Path| cwd.join(locations::expand_home(path));
        match &self.intent {
            Intent::Shell {
                command,
                dialect,
                folder,
            } => shell::assess(command, *dialect, &platform::resolve(&cwd.join(folder))),
            Intent::Edit { writes, deletes } => {
                let written = writes.iter().map(|path| Target {
                    path: platform::resolve(&absolute(path)),
                    reach: Reach::Content,
                });
                let deleted = deletes.iter().map(|path| Target {
                    path: platform::resolve_parent(&absolute(path)),
                    reach: Reach::Whole,
                });
                risk(
                    if deletes.is_empty() {
                        Class::Unknown
                    } else {
                        Class::Destructive
                    },
                    written.chain(deleted).collect(),
                )
            }
            Intent::RemoveWorktree => {
                let cwd = platform::resolve(cwd);
                let path = Project::known_around(&cwd).map_or(cwd, |project| project.root);
                risk(
                    Class::Destructive,
                    vec![Target {
                        path,
                        reach: Reach::Whole,
                    }],
                )
            }
            Intent::Fetch(_) => Risk {
                uses_network: true,
                ..risk(Class::ReadOnly, Vec::new())
            },
            Intent::Read => risk(Class::ReadOnly, Vec::new()),
            Intent::Other => risk(Class::Unknown, Vec::new()),
        }
    }

    /// The same before and after the call, and for two installations of the hook.
    pub fn key(&self, session: &str) -> String {
        let what = match &self.intent {
            Intent::Shell { command, .. } | Intent::Fetch(command) => {
                text::digest(&command[..command.floor_char_boundary(65_536)])
            }
            Intent::Edit { writes, deletes } => text::digest(format!("{writes:?} {deletes:?}")),
            _ => text::digest(&self.tool),
        };
        format!("{} {} {what}", text::digest(session), self.id)
    }

    pub fn kind(&self, risk: &Risk) -> ActionKind {
        let exists = |target: &Target| target.path.symlink_metadata().is_ok();
        match &self.intent {
            Intent::Edit { deletes, .. } if !deletes.is_empty() => ActionKind::FileDelete,
            Intent::Edit { .. } if risk.targets.iter().any(exists) => ActionKind::FileWrite,
            Intent::Edit { .. } => ActionKind::FileCreate,
            Intent::RemoveWorktree => ActionKind::FileDelete,
            _ if [
                "rm",
                "rmdir",
                "unlink",
                "shred",
                "del",
                "remove-item",
                "git rm",
            ]
            .contains(&risk.program.to_lowercase().as_str()) =>
            {
                ActionKind::FileDelete
            }
            _ if risk.uses_network && risk.class != Class::Destructive => ActionKind::Network,
            _ => ActionKind::Command,
        }
    }

    pub fn summary(&self, risk: &Risk, project: &Project) -> String {
        timeline::summarize(&match &self.intent {
            Intent::Shell { command, .. } => return timeline::summarize(command),
            Intent::Fetch(what) => format!("{} {what}", self.tool),
            _ => risk
                .targets
                .iter()
                .take(20)
                .fold(self.tool.clone(), |all, target| {
                    format!("{all} {}", project.display(&target.path))
                }),
        })
    }
}
