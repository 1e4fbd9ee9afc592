//! The subcommands of git that need more than a line in the table.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::discard::{self, whole_tree};
use crate::git::Repository;
use crate::platform;
use crate::shell::risk::{Reach, Target};
use crate::shell::rules::analysis::Analysis;
use crate::shell::rules::invocation::Invocation;
use crate::shell::syntax::dialect::Dialect;
use crate::shell::syntax::disk::{self, PathState};
use crate::shell::syntax::glob;
use crate::shell::syntax::word::{self, Word};

pub fn checkout(analysis: &mut Analysis, call: &Invocation) {
    let arguments = &call.arguments;
    if arguments.has("-f --force -B -p --patch --pathspec-from-file") {
        return discard::work(analysis, call);
    }
    let operands = &arguments.operands;
    let revision_count = match (arguments.before_separator, operands.first()) {
        (Some(count), _) => count,
        _ if arguments.has("-b --orphan") => operands.len(),
        (None, Some(first)) if !may_be_pathspec(call, first) => 1,
        (None, _) => 0,
    };
    let pathspecs = &operands[revision_count..];
    if pathspecs.is_empty() {
        return analysis.may_change(call, "may change files");
    }
    destroy_pathspecs(analysis, call, pathspecs, Reach::Tracked);
    // Checking files out of a revision also overwrites what is staged.
    if revision_count > 0 {
        discard::state(analysis, call);
    }
}

/// A word is taken for a branch only if it is certain that no file has that name.
fn may_be_pathspec(call: &Invocation, word: &Word) -> bool {
    word.text().contains(['*', ':']) || call.on_disk(word).is_none_or(PathState::may_exist)
}

/// With no pathspecs, the whole working tree is the target.
fn destroy_pathspecs(analysis: &mut Analysis, call: &Invocation, pathspecs: &[Word], reach: Reach) {
    let mut paths: Vec<Word> = pathspecs.iter().map(|word| widen(call, word)).collect();
    if paths.is_empty() {
        paths.push(whole_tree(call.env));
    }
    analysis.destroy(call, &paths, reach);
}

/// Git matches wildcards and `:magic` itself, at any depth. This path holds all the matches.
fn widen(call: &Invocation, pathspec: &Word) -> Word {
    let text = pathspec.text();
    if text.starts_with(':') {
        return whole_tree(call.env);
    }
    if text.contains(['*', '?', '['])
        && !call.on_disk(pathspec).is_some_and(PathState::surely_exists)
    {
        return glob::base(&Word::with_wildcards(&text.replace('[', "*")));
    }
    pathspec.clone()
}

/// `git restore` and `git rm`, each of which changes the working tree, the index or both.
pub fn restore(analysis: &mut Analysis, call: &Invocation) {
    let arguments = &call.arguments;
    let is_index_only = arguments.has("--cached")
        || (arguments.has("-S --staged") && !arguments.has("-W --worktree"));
    if !is_index_only {
        destroy_pathspecs(analysis, call, &arguments.operands, Reach::Tracked);
    }
    if is_index_only || arguments.has("-S --staged -f --force") {
        discard::state(analysis, call);
    }
}

pub fn clean(analysis: &mut Analysis, call: &Invocation) {
    let reach = if call.arguments.has("-x -X") {
        Reach::UntrackedAndIgnored
    } else {
        Reach::Untracked
    };
    let earlier = analysis.risk.targets.len();
    match call.arguments.operands.as_slice() {
        [] => destroy_pathspecs(analysis, call, &[Word::here()], reach),
        pathspecs => destroy_pathspecs(analysis, call, pathspecs, reach),
    }
    if call.arguments.has("-X")
        && widen_to_untracked(call, &mut analysis.risk.targets[earlier..]).is_err()
    {
        analysis.add_target(&whole_tree(call.env), call.env, reach);
    }
}

/// With `-X`, git takes the whole of an ignored folder that a pathspec leads into. Any folder with no tracked
/// file may be one.
fn widen_to_untracked(call: &Invocation, targets: &mut [Target]) -> Result<()> {
    let cwd = call.env.cwd.as_ref().context("the folder is not known")?;
    let Some(root) = disk::git_top_level(&platform::resolve(cwd))? else {
        return Ok(());
    };
    let repository = Repository::open(&root)?.context("the git folder cannot be read")?;
    for target in targets {
        let Ok(inside) = target.path.strip_prefix(&root) else {
            continue;
        };
        let mut widest = inside;
        for folder in inside.ancestors().skip(1) {
            if folder.as_os_str().is_empty()
                || repository.tracks_under(&platform::path_bytes(folder))?
            {
                break;
            }
            widest = folder;
        }
        target.path = root.join(widest).components().collect();
    }
    Ok(())
}

pub fn stash(analysis: &mut Analysis, call: &Invocation) {
    // A stash keeps the untracked files that it takes, so large ones need no extra copy.
    // `Untracked` would ask for one.
    let reach = if call.arguments.has("-u -a --include-untracked --all") {
        Reach::Part
    } else {
        Reach::Tracked
    };
    analysis.destructive(call.program, "takes changes out of the working tree");
    let root = whole_tree(call.env);
    analysis.add_target(&root, call.env, reach);
    if reach == Reach::Part {
        let reach = if call.arguments.has("-a --all") {
            Reach::UntrackedAndIgnored
        } else {
            Reach::Untracked
        };
        let taken = call.locate(&root).map(|path| Target { path, reach });
        analysis.stashed.extend(taken);
    }
}

/// A stash that the same line has made is in no snapshot, so the files in it are lost with it.
pub fn drop_stash(analysis: &mut Analysis, call: &Invocation) {
    discard::state(analysis, call);
    analysis.risk.targets.append(&mut analysis.stashed);
}

pub fn remove_worktree(analysis: &mut Analysis, call: &Invocation) {
    let mut folders = Vec::new();
    for word in &call.arguments.operands {
        if call.on_disk(word).is_some_and(PathState::surely_exists) {
            folders.push(word.clone());
            continue;
        }
        match worktree_named(call, &word.text()) {
            Ok(Some(folder)) => folders.push(folder),
            Ok(None) => folders.push(word.clone()),
            // Without the list of worktrees, the name could stand for any folder.
            Err(_) => folders.extend([word.clone(), Word::unknown()]),
        }
    }
    analysis.destroy(call, &folders, Reach::Whole);
}

/// Git also accepts the last components of a worktree's path as its name.
fn worktree_named(call: &Invocation, name: &str) -> Result<Option<Word>> {
    let Some(cwd) = &call.env.cwd else {
        return Ok(None);
    };
    let Some(root) = disk::git_top_level(cwd)? else {
        return Ok(None);
    };
    let git_dir = Repository::locate(&root)?.context("the git folder cannot be read")?;
    let list = Repository::common_dir_of(&git_dir)?.join("worktrees");
    for entry in disk::names_in(&list)? {
        let Some(line) = platform::read_regular(&list.join(entry).join("gitdir"))? else {
            continue;
        };
        let dot_git = Path::new(str::from_utf8(&line)?.trim_end());
        let folder: PathBuf = dot_git.with_file_name("").components().collect();
        if folder.ends_with(name) {
            return Ok(Some(Word::literal(&folder.to_string_lossy())));
        }
    }
    Ok(None)
}

pub fn in_each_submodule(analysis: &mut Analysis, call: &Invocation) {
    let script = word::join(&call.arguments.operands);
    analysis.script(&script, Dialect::Bash, &call.env.in_unknown_folder());
}

pub fn push(analysis: &mut Analysis, call: &Invocation) {
    let forces_or_deletes = |refspec: &Word| refspec.text().starts_with(['+', ':']);
    if call.arguments.operands.iter().any(forces_or_deletes) {
        analysis.destructive(call.program, "overwrites or deletes a remote branch");
    }
    analysis.may_change(call, "changes refs");
}
