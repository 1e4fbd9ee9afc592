//! Programs that copy, move or link files, and so overwrite what is at the destination.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::analysis::Analysis;
use super::invocation::Invocation;
use crate::platform;
use crate::shell::risk::{Reach, Target};
use crate::shell::syntax::disk::{self, PathState};
use crate::shell::syntax::glob::{self, FinalLink};
use crate::shell::syntax::scan::before;
use crate::shell::syntax::word::Word;

/// The destination is the `-t` folder, or else the last operand.
pub fn sources_and_destination<'a>(call: &'a Invocation) -> Option<(&'a [Word], &'a Word)> {
    let arguments = &call.arguments;
    if let Some(folder) = arguments.value("-t --target-directory") {
        return Some((&arguments.operands, folder));
    }
    let (last, sources) = arguments.operands.split_last()?;
    // A lone operand names both only if the shell splits it.
    if sources.is_empty() && !last.may_split() {
        return None;
    }
    Some((sources, last))
}

/// `host:path` is on another machine, but `C:` is a drive.
fn is_remote(word: &Word) -> bool {
    let text = word.text();
    before(&text, &['/']).find(':').is_some_and(|at| at > 1)
}

pub fn rename(analysis: &mut Analysis, call: &Invocation) {
    let sources = match sources_and_destination(call) {
        Some((sources, _)) => sources,
        None => &call.arguments.operands,
    };
    analysis.destroy(call, sources, Reach::Moved);
    if !call.arguments.has("-n --no-clobber") {
        copy(analysis, call);
    }
}

pub fn copy(analysis: &mut Analysis, call: &Invocation) {
    analysis.may_change(call, "creates files");
    if let Some((sources, destination)) = sources_and_destination(call)
        && !is_remote(destination)
    {
        overwrite_destination(analysis, call, sources, destination);
    }
}

pub fn rsync(analysis: &mut Analysis, call: &Invocation) {
    copy(analysis, call);
    let Some((sources, destination)) = sources_and_destination(call) else {
        return;
    };
    if call.arguments.has("--remove-source-files") {
        analysis.destroy(call, sources, Reach::Moved);
    }
    let options = &call.arguments.options;
    if options.iter().any(|(name, _)| name.starts_with("--del")) {
        let mut mirrors = Vec::new();
        if !is_remote(destination) {
            mirrors.extend(sources.iter().map(|source| mirror_of(source, destination)));
        }
        analysis.destroy(call, &mirrors, Reach::Whole);
    }
}

/// The folder that `rsync --delete` makes equal to the source.
fn mirror_of(source: &Word, destination: &Word) -> Word {
    let source = source.text();
    let destination = destination.text();
    match Path::new(&source).file_name() {
        Some(name) if !source.ends_with('/') && !source.ends_with("/.") => {
            Word::literal(&format!("{destination}/{}", name.display()))
        }
        _ => Word::literal(&format!("{destination}/")),
    }
}

/// Records what is already at the paths that the sources will be written to.
pub fn overwrite_destination(
    analysis: &mut Analysis,
    call: &Invocation,
    sources: &[Word],
    destination: &Word,
) {
    if let Some(link) = replaced_link(call, destination) {
        return overwrite_path(analysis, call, link, Reach::Whole);
    }
    let folder = match call.locate(destination) {
        Some(path) if PathState::at(&path) == PathState::Folder => path,
        _ => return analysis.overwrite(call.program, destination, call.env),
    };
    for source in sources {
        let text = source.text();
        let mut names = Vec::from_iter(Path::new(&text).file_name().map(OsString::from));
        match other_names_written(call, source) {
            Some(others) => names.extend(others),
            None => fill_folder(analysis, call, destination),
        }
        for name in names {
            let path = platform::resolve(&folder.join(name));
            match PathState::at(&path) {
                PathState::Absent => {}
                PathState::Folder | PathState::Unreadable => {
                    overwrite_path(analysis, call, path, Reach::Part);
                }
                PathState::File | PathState::Special => {
                    overwrite_path(analysis, call, path, Reach::Content);
                }
            }
        }
    }
}

/// The destination, if it is a symlink that the program replaces and does not write through.
fn replaced_link(call: &Invocation, destination: &Word) -> Option<PathBuf> {
    let path = glob::locate(destination, call.env.cwd.as_deref(), FinalLink::Keep)?;
    if !path.is_symlink() {
        return None;
    }
    let is_replaced = match call.program {
        "cp" => false,
        "ln" if call.arguments.has("-n -h --no-dereference -T") => true,
        _ => PathState::at(&path) != PathState::Folder,
    };
    if is_replaced { Some(path) } else { None }
}

/// The names besides its own that a source puts in a folder. `None` if they cannot be known.
fn other_names_written(call: &Invocation, source: &Word) -> Option<Vec<OsString>> {
    let text = source.known()?;
    // `dir/.` means its contents everywhere, and `dir/` does to rsync and on macOS.
    let means_contents = text == "."
        || text.ends_with("/.")
        || text.ends_with('/')
        || call.arguments.has("-T --no-target-directory");
    if !means_contents {
        return Some(Vec::new());
    }
    if is_remote(source) {
        return None;
    }
    let folder = call.locate(source)?;
    if call.program == "mv" {
        return Some(Vec::new());
    }
    // A folder that cannot be listed may hold any name.
    disk::names_in(&folder).ok()
}

fn overwrite_path(analysis: &mut Analysis, call: &Invocation, path: PathBuf, reach: Reach) {
    let name = path.file_name().unwrap_or_default().display();
    analysis.destructive(call.program, &format!("overwrites {name}"));
    analysis.risk.targets.push(Target { path, reach });
}

/// Writes files of unknown names into a folder. That is destructive unless the folder is empty.
pub fn fill_folder(analysis: &mut Analysis, call: &Invocation, folder: &Word) {
    match call.locate(folder) {
        Some(path) if !disk::may_hold_anything(&path) => analysis.may_change(call, "creates files"),
        _ => analysis.destroy(call, std::slice::from_ref(folder), Reach::Part),
    }
}
