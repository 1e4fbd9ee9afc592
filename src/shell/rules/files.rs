//! Small rules for programs that create, rewrite or delete files.

use std::path::Path;

use super::analysis::Analysis;
use super::invocation::Invocation;
use crate::config::locations;
use crate::shell::risk::{Reach, Target};
use crate::shell::syntax::disk::PathState;
use crate::shell::syntax::word::Word;

pub fn make_folders(analysis: &mut Analysis, call: &Invocation) {
    analysis.may_change(call, "creates a folder");
    for word in &call.arguments.operands {
        analysis.new_folders.extend(call.locate(word));
    }
}

/// The operands that are files get rewritten. The others are taken for the script.
pub fn edit_in_place(analysis: &mut Analysis, call: &Invocation) {
    let has_script_option = call.arguments.has("-e -E --expression -f");
    let mut files = Vec::new();
    for (position, word) in call.arguments.operands.iter().enumerate() {
        let is_script = position == 0 && !has_script_option;
        let may_be_file = match call.on_disk(word) {
            Some(found) => found.may_be_file(),
            None => !is_script && !word.escaped().is_empty(),
        };
        if may_be_file {
            files.push(word.clone());
        }
    }
    analysis.destructive(call.program, "rewrites files in place");
    analysis.destroy(call, &files, Reach::Content);
    analysis.risk.unresolved |= files.is_empty();
}

/// Overwrites files under the current folder that the command line does not name.
pub fn somewhere_here(analysis: &mut Analysis, call: &Invocation) {
    analysis.destroy(call, &[Word::here()], Reach::Part);
}

pub fn cargo_clean(analysis: &mut Analysis, call: &Invocation) {
    analysis.destructive(call.program, "deletes build output");
    let ancestors = call.env.cwd.iter().flat_map(|cwd| cwd.ancestors());
    for path in ancestors.map(|folder| folder.join("target")) {
        match PathState::at(&path) {
            PathState::Folder => {
                let reach = Reach::Whole;
                analysis.risk.targets.push(Target { path, reach });
                // An argument such as `--target-dir` can point it elsewhere.
                analysis.risk.unresolved |= !call.words.is_empty();
                return;
            }
            PathState::Unreadable => analysis.risk.unresolved = true,
            PathState::Absent | PathState::File | PathState::Special => {}
        }
    }
    analysis.risk.unresolved = true;
}

pub fn dd(analysis: &mut Analysis, call: &Invocation) {
    analysis.destructive(call.program, "overwrites its output");
    for text in call.words.iter().map(Word::text) {
        if let Some(output) = text.strip_prefix("of=")
            && output != "/dev/null"
        {
            let path = locations::expand_home(Path::new(output));
            let word = Word::literal(&path.to_string_lossy());
            analysis.add_target(&word, call.env, Reach::Content);
        }
    }
}

/// An operand that is no `+format` sets the clock, unless `-j` is given.
pub fn date(analysis: &mut Analysis, call: &Invocation) {
    let is_format = |word: &Word| word.text().starts_with('+');
    if !call.arguments.has("-j") && !call.arguments.operands.iter().all(is_format) {
        analysis.may_change(call, "sets the clock");
    }
}
