//! The programs whose every effect on files can be read off their command line. `undo` leaves alone what
//! else changes while they run, so any option that is not listed here means that their effects are not known.

use std::path::{Path, PathBuf};

use super::analysis::Analysis;
use super::invocation::Invocation;
use super::rule::RuleEffect::{Custom, Reads};
use super::rule::{ProgramRule, rule};
use super::{copying, sed};
use crate::platform;
use crate::shell::footprint::{MAX_FOOTPRINT_PATHS, Touch};
use crate::shell::syntax::disk::PathState;
use crate::shell::syntax::glob::{self, FinalLink};
use crate::shell::syntax::word::Word;

/// `Reads` here means that the program touches only the targets that its main rule finds.
#[rustfmt::skip]
static KNOWN: &[ProgramRule] = &[
    rule("rm grm unlink", Reads).only("-r -R -f -v -d -i -I --recursive --force --verbose --dir"),
    rule("rmdir", Reads).only("-v --verbose --ignore-fail-on-non-empty"),
    rule("truncate gtruncate", Custom(write_operands)).only("-c -s= --size= --no-create"),
    rule("touch", Custom(write_operands)).only("-a -m -c -d= -t= -r= --date= --reference="),
    rule("mkdir", Custom(write_operands)).only("-p -v -m= --parents --verbose --mode="),
    rule("tee sponge", Custom(write_operands)).only("-a -i -p --append"),
    rule("chmod", Custom(change_modes)).only("-v -f -c"),
    rule("sed gsed", Custom(edit_with_sed))
        .only("-n -E -r -s -e= -i? --in-place? --expression= --regexp-extended"),
    rule("mv gmv", Custom(move_files)).only("-f -i -n -v -t= --force --target-directory="),
    rule("cp gcp", Custom(copy_files))
        .only("-f -i -n -v -p -r -R -a -t= --force --recursive --archive --target-directory="),
    rule("ln", Custom(link_files)).only("-s -f -v --symbolic --force"),
];

/// Adds the paths that the call makes or changes. Returns whether those and its targets are all that it
/// can touch. `patterns` are its words before their wildcards were matched.
pub fn account_for(analysis: &mut Analysis, call: &Invocation, patterns: &[Word]) -> bool {
    let is_named = |known: &&ProgramRule| known.names.split(' ').any(|name| name == call.program);
    let Some(known) = KNOWN.iter().find(is_named) else {
        return false;
    };
    let call = Invocation {
        arguments: known.parse(call.words),
        ..*call
    };
    let may_match_more = patterns
        .iter()
        .any(|word| analysis.may_match_more(word, call.env));
    let is_too_long = call.words.len() > MAX_FOOTPRINT_PATHS;
    if may_match_more || is_too_long || !call.arguments.are_all_understood() {
        return false;
    }
    if let Custom(add_paths) = known.effect {
        add_paths(analysis, &call);
    }
    true
}

fn write_operands(analysis: &mut Analysis, call: &Invocation) {
    for word in &call.arguments.operands {
        analysis.note_write(word, call.env);
    }
}

/// The first operand is the mode.
fn change_modes(analysis: &mut Analysis, call: &Invocation) {
    for word in call.arguments.operands.iter().skip(1) {
        analysis.note_write(word, call.env);
    }
}

fn edit_with_sed(analysis: &mut Analysis, call: &Invocation) {
    let arguments = &call.arguments;
    // On macOS the suffix for a backup is a word of its own, and nearly always empty.
    let operands = match &arguments.operands[..] {
        [suffix, rest @ ..] if suffix.escaped().is_empty() => rest,
        all => all,
    };
    let mut scripts: Vec<&Word> = arguments.values("-e --expression").collect();
    let mut files = operands.iter();
    if scripts.is_empty() {
        scripts.extend(files.next());
    }
    let makes_backup = arguments.value("-i --in-place").is_some();
    if makes_backup || !scripts.into_iter().all(sed::only_edits) {
        return analysis.doubt_footprint();
    }
    if arguments.has("-i --in-place") {
        // The new file takes the place of a link.
        for file in files {
            match glob::locate(file, call.env.cwd.as_deref(), FinalLink::Keep) {
                Some(path) => analysis.note_touch(path, Touch::Writes, None),
                None => analysis.doubt_footprint(),
            }
        }
    }
}

fn move_files(analysis: &mut Analysis, call: &Invocation) {
    for (source, destination) in placements(analysis, call) {
        let moved_from = PathState::without_following(&source)
            .surely_exists()
            .then_some(source);
        analysis.note_touch(destination, Touch::Fills, moved_from);
    }
}

fn copy_files(analysis: &mut Analysis, call: &Invocation) {
    let is_recursive = call.arguments.has("-r -R -a --recursive --archive");
    for (_, destination) in placements(analysis, call) {
        let destination = platform::resolve(&destination);
        let touch = match PathState::at(&destination) {
            _ if !is_recursive => Touch::Writes,
            PathState::Folder | PathState::Unreadable => Touch::Somewhere,
            PathState::Absent | PathState::File | PathState::Special => Touch::Fills,
        };
        analysis.note_touch(destination, touch, None);
    }
}

fn link_files(analysis: &mut Analysis, call: &Invocation) {
    for (_, link) in placements(analysis, call) {
        analysis.note_touch(link, Touch::Fills, None);
    }
}

/// Each source with the path that it gets. If they cannot all be known there are none, and that is noted.
fn placements(analysis: &mut Analysis, call: &Invocation) -> Vec<(PathBuf, PathBuf)> {
    known_placements(analysis, call).unwrap_or_else(|| {
        analysis.doubt_footprint();
        Vec::new()
    })
}

fn known_placements(analysis: &Analysis, call: &Invocation) -> Option<Vec<(PathBuf, PathBuf)>> {
    let (sources, destination) = copying::sources_and_destination(call)?;
    let as_named = |word| glob::locate(word, call.env.cwd.as_deref(), FinalLink::Keep);
    let folder = call.locate(destination)?;
    let is_new = |new: &PathBuf| new.starts_with(&folder);
    if PathState::at(&folder) != PathState::Folder && !analysis.new_folders.iter().any(is_new) {
        let [source] = sources else {
            return None;
        };
        return Some(vec![(as_named(source)?, as_named(destination)?)]);
    }
    let place_in_folder = |source| {
        let text = Word::known(source)?;
        // To `cp`, such a name may stand for what is in the folder.
        let means_contents = text.ends_with("/.") || (text.ends_with('/') && call.program != "mv");
        let written = source.exact.as_deref().unwrap_or(Path::new(&text));
        let name = written.file_name().filter(|_| !means_contents)?;
        Some((as_named(source)?, folder.join(name)))
    };
    sources.iter().map(place_in_folder).collect()
}
