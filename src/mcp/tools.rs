//! Carries out a tool call, through the same workspace as the CLI.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use serde::Serialize;
use serde_json::{Map, Value};

use super::arguments::ToolArguments;
use super::catalog::{McpTool, ToolSpec};
use super::render;
use crate::agent;
use crate::error::Refusal;
use crate::restore::{
    OnConflict, RestoreOptions, RestoreReport, RunMode, UndoRequest, UndoSelection,
};
use crate::text::{self, MB};
use crate::timeline::{ListFilter, LogFilter};
use crate::workspace::{Answer, DiffDetail, FindRequest, Overview, SaveRequest, Viewer, Workspace};

/// Who asks, for the ledger.
const AGENT: &str = "mcp";
const LARGEST_FILE: u64 = 64 * MB;

pub fn call(spec: &ToolSpec, folder: &Path, given: Map<String, Value>) -> Result<Answer<String>> {
    let arguments = ToolArguments::check(spec, given)?;
    let folder = folder.join(arguments.text("directory").unwrap_or_default());
    if spec.tool == McpTool::Status && arguments.text("ref").is_none() && Overview::is_for(&folder)
    {
        return as_json(Answer::certain(Overview::gather(agent::hook_coverage)?));
    }
    let workspace = if spec.tool == McpTool::Checkpoint {
        Workspace::open(&folder)?
    } else {
        Workspace::open_for_recovery(&folder)?
    };
    let restores = matches!(
        spec.tool,
        McpTool::Restore | McpTool::Recover | McpTool::Undo | McpTool::Redo
    );
    let warning = restores.then(|| workspace.wait_for_bulk(&|_| {})).flatten();
    let tool = match spec.tool {
        McpTool::Status => status,
        McpTool::Checkpoint => checkpoint,
        McpTool::List => list,
        McpTool::Files => files,
        McpTool::ReadFile => read_file,
        McpTool::Diff => diff,
        McpTool::Find => find,
        McpTool::Log => log,
        McpTool::Restore => restore,
        McpTool::Recover => recover,
        McpTool::Undo => undo,
        McpTool::Redo => redo,
    };
    let mut answer = tool(&workspace, &arguments)?;
    answer.warnings.extend(warning);
    Ok(answer)
}

fn status(workspace: &Workspace, arguments: &ToolArguments) -> Result<Answer<String>> {
    let status = workspace.status(arguments.text("ref").as_deref(), agent::hook_coverage)?;
    as_json(Answer::certain(status))
}

fn checkpoint(workspace: &Workspace, arguments: &ToolArguments) -> Result<Answer<String>> {
    let name = arguments.text("name");
    let message = arguments.text("message").unwrap_or("checkpoint".into());
    let request = SaveRequest {
        name: name.as_deref(),
        message: Some(&message),
        ..SaveRequest::default()
    };
    as_json(Answer::certain(workspace.save(&request, &|_| {})?))
}

fn list(workspace: &Workspace, arguments: &ToolArguments) -> Result<Answer<String>> {
    let filter = ListFilter {
        grep: arguments.text("grep"),
        since: arguments.since()?,
        limit: Some(arguments.limit()),
        ..ListFilter::default()
    };
    as_json(workspace.list(&filter)?)
}

fn files(workspace: &Workspace, arguments: &ToolArguments) -> Result<Answer<String>> {
    let reference = arguments.text("ref").unwrap_or("latest".into());
    as_json(Answer::certain(
        workspace.files(&reference, &arguments.paths())?,
    ))
}

fn read_file(workspace: &Workspace, arguments: &ToolArguments) -> Result<Answer<String>> {
    let path = arguments.text("path").unwrap_or_default();
    let Answer {
        value: file,
        warnings,
    } = workspace.file(
        arguments.text("ref").as_deref(),
        path.as_ref(),
        Viewer::Agent,
    )?;
    if file.is_private {
        bail!(
            "{path} is local-only and may hold secrets, so its content is not shown. `recover` can still \
             bring it back"
        );
    }
    let objects = file.store.objects()?;
    let size = objects.file_size(file.blob)?;
    let not_text = || {
        anyhow!(
            "{path} is binary or very large ({}), so it is not shown. `recover` can still bring it back",
            text::size(size)
        )
    };
    if size > LARGEST_FILE {
        return Err(not_text());
    }
    let bytes = objects.file_content(file.blob)?;
    let content = text::decode(&bytes);
    if content.contains('\0') {
        return Err(not_text());
    }
    let offset = arguments.number("offset").unwrap_or(0) as usize;
    let value = render::cap(content.chars().skip(offset).collect());
    Ok(Answer { value, warnings })
}

fn diff(workspace: &Workspace, arguments: &ToolArguments) -> Result<Answer<String>> {
    let store = workspace.store()?;
    let from = arguments.text("from").unwrap_or("latest".into());
    let old = workspace.revision(&store, &from)?;
    let new = match arguments.text("to") {
        Some(to) => Some(workspace.revision(&store, &to)?),
        None => workspace.working_tree(&store)?,
    };
    let paths = arguments.paths();
    let detail = if paths.is_empty() {
        DiffDetail::Paths
    } else {
        DiffDetail::Patches
    };
    let comparison = workspace.diff(&old, new.as_ref(), &paths, detail, Viewer::Agent)?;
    match comparison.patch {
        Some(patch) if !patch.is_empty() => Ok(Answer::certain(render::cap(patch))),
        _ => as_json(Answer::certain(comparison)),
    }
}

fn find(workspace: &Workspace, arguments: &ToolArguments) -> Result<Answer<String>> {
    let pattern = arguments.text("pattern").map(PathBuf::from);
    let content = arguments.text("content");
    if pattern.is_none() && content.is_none() {
        bail!("find needs 'pattern' or 'content'");
    }
    let request = FindRequest {
        pattern: pattern.as_deref(),
        content: content.as_ref().map(String::as_bytes),
        limit: Some(arguments.limit()),
        ..FindRequest::default()
    };
    as_json(workspace.find(&request, Viewer::Agent)?)
}

fn log(workspace: &Workspace, arguments: &ToolArguments) -> Result<Answer<String>> {
    let filter = LogFilter {
        session: arguments.text("session"),
        turn: arguments.number("turn").map(|id| id as i64),
        since: arguments.since()?,
        paths: Vec::from_iter(arguments.text("path").map(PathBuf::from)),
        limit: Some(arguments.limit()),
        ..LogFilter::default()
    };
    if let Some(id) = arguments.action() {
        let (entry, patch) = workspace.action(id, &filter, Viewer::Agent)?;
        let text = format!("{}\n{patch}", render::json(&entry)?);
        return Ok(Answer::certain(render::cap(text)));
    }
    match [arguments.flag("turns"), arguments.flag("sessions")] {
        [true, true] => bail!("give 'turns' or 'sessions', not both"),
        [true, _] => return as_json(workspace.log(&filter, |query| query.turns())?),
        [_, true] => return as_json(workspace.log(&filter, |query| query.sessions())?),
        _ => {}
    }
    let Answer { value, warnings } = workspace.log(&filter, |query| query.actions())?;
    let value: Vec<_> = value.into_iter().map(|(_, entry)| entry).collect();
    as_json(Answer { value, warnings })
}

fn restore(workspace: &Workspace, arguments: &ToolArguments) -> Result<Answer<String>> {
    let revision = match arguments.text("ref") {
        Some(reference) => Some(workspace.revision(&workspace.store()?, &reference)?),
        None => None,
    };
    let report = workspace.restore(revision, &arguments.paths(), &restore_options(arguments))?;
    conclude(&report, &report)
}

fn recover(workspace: &Workspace, arguments: &ToolArguments) -> Result<Answer<String>> {
    let report = workspace.recover(&arguments.paths(), &restore_options(arguments))?;
    conclude(&report, &report)
}

fn undo(workspace: &Workspace, arguments: &ToolArguments) -> Result<Answer<String>> {
    let mut named = Vec::from_iter(arguments.action().map(UndoSelection::Action));
    named.extend(arguments.text("session").map(UndoSelection::Session));
    named.extend(arguments.turn_to_undo());
    if named.len() > 1 {
        bail!("give only one of 'action', 'turn' and 'session'");
    }
    revert(
        workspace,
        arguments,
        named.pop().unwrap_or(UndoSelection::Last),
    )
}

fn redo(workspace: &Workspace, arguments: &ToolArguments) -> Result<Answer<String>> {
    revert(workspace, arguments, UndoSelection::LastUndo)
}

fn revert(
    workspace: &Workspace,
    arguments: &ToolArguments,
    selection: UndoSelection,
) -> Result<Answer<String>> {
    let request = UndoRequest {
        selection,
        only: arguments.paths_in("only"),
        mode: RunMode::from_flag(arguments.flag("dry_run")),
        on_conflict: if arguments.flag("skip_conflicts") {
            OnConflict::Skip
        } else {
            OnConflict::Refuse
        },
        load_dumps: false,
        agent: AGENT,
    };
    match workspace.undo(&workspace.store()?, &request, Viewer::Agent, None) {
        Ok(undone) => conclude(&undone.report, &undone),
        Err(error) if matches!(error.downcast_ref(), Some(Refusal::Conflict(_))) => {
            bail!("{error}. Only the user may decide that: ask them")
        }
        Err(error) => Err(error),
    }
}

fn restore_options(arguments: &ToolArguments) -> RestoreOptions {
    RestoreOptions {
        clean: arguments.flag("exact"),
        mode: RunMode::from_flag(arguments.flag("dry_run")),
        agent: AGENT,
        ..RestoreOptions::default()
    }
}

fn conclude(report: &RestoreReport, result: &impl Serialize) -> Result<Answer<String>> {
    let rendered = render::json(result)?;
    if !report.skipped.is_empty() {
        bail!("Some paths were not restored; see \"skipped\". {rendered}");
    }
    if !report.outdated.is_empty() {
        bail!(
            "Some files came back in an older version than their last; see \"outdated\". {rendered}"
        );
    }
    if !report.unrecorded.is_empty() {
        bail!(
            "The files were written, but that was not fully recorded; see \"unrecorded\". {rendered}"
        );
    }
    Ok(Answer::certain(rendered))
}

fn as_json(answer: Answer<impl Serialize>) -> Result<Answer<String>> {
    Ok(Answer {
        value: render::json(&answer.value)?,
        warnings: answer.warnings,
    })
}
