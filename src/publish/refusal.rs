//! Reads what a host says when it refuses a push, and tells the user what stays behind.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};

use crate::git::transfer::Failure;
use crate::store::{Entry, prefixes};
use crate::text;

const WORKFLOWS: &[u8] = b".github/workflows/";
const SIZE_PHRASES: [&str; 4] = [
    "exceeds maximum allowed size",
    "http 413",
    "error: 413",
    "entity too large",
];

/// The host's words, on one line of a notice.
pub fn quote(failure: &Failure) -> String {
    text::shorten(&text::printable(failure.detail.replace('\n', "; ")), 300)
}

pub fn state_refused(failure: &Failure) -> String {
    format!(
        "The files are pushed, but the remote refused the branch with the git state, modes and \
         private files, which stay on this machine: {}",
        quote(failure)
    )
}

/// `pruned` has the digests of the paths that may not be pushed even encrypted.
pub fn history_withheld(path: &str, pruned: &BTreeSet<String>) -> String {
    let is_pruned = |prefix: &&[u8]| pruned.contains(&text::digest(prefix));
    let Some(pruned) = prefixes(path.as_bytes()).find(is_pruned) else {
        return format!(
            "The git history is not pushed, because it holds {path}, which is local-only. It is kept \
             on this machine; `claude-backup keygen` lets it be pushed encrypted."
        );
    };
    format!(
        "The git history is not pushed, because it holds {path}, which has been pruned from the \
         remote. It is kept on this machine. To resume, take the path out of every commit and \
         stash, as `git filter-repo` does, or run `claude-backup push --allow {}`.",
        text::shell_word(pruned)
    )
}

pub fn is_about_size(failure: &Failure) -> bool {
    let detail = failure.detail.to_lowercase();
    SIZE_PHRASES.iter().any(|phrase| detail.contains(phrase))
}

pub fn is_workflow(path: &BString) -> bool {
    path.starts_with(WORKFLOWS)
}

/// Those of the offered files that the host's message names, by path or by object id.
pub fn named_paths(offered: &[&Entry], failure: &Failure) -> BTreeSet<BString> {
    // Git's own summary names branches and hooks, never files.
    let is_summary = |line: &str| line.starts_with("To ") || line.ends_with("hook declined)");
    let lines = failure.detail.lines().filter(|line| !is_summary(line));
    let said = Vec::from_iter(lines).join("\n");
    let said = said.as_bytes();

    let mut named = BTreeSet::new();
    for file in offered {
        // Azure DevOps starts a path with a slash.
        let rooted = [b"/", file.name.as_bytes()].concat();
        let id = file.id.to_string();
        let spellings = [file.name.as_bytes(), &rooted, id.as_bytes()];
        if spellings.iter().any(|word| mentions(said, word)) {
            named.insert(file.name.clone());
        }
    }
    // A bare word such as `file` may be the host's prose, so names that look like paths come first.
    let looks_like_path = |path: &BString| path.contains(&b'/') || path.contains(&b'.');
    if named.iter().any(looks_like_path) {
        named.retain(looks_like_path);
    }
    // GitHub names one workflow, and would refuse each of the others in turn.
    if named.iter().any(is_workflow) && said.contains_str("refusing to allow") {
        let paths = offered.iter().map(|file| file.name.clone());
        named.extend(paths.filter(is_workflow));
    }
    named
}

/// Whether `word` stands by itself somewhere in `said`.
fn mentions(said: &[u8], word: &[u8]) -> bool {
    let is_edge = |byte: Option<&u8>| {
        byte.is_none_or(|byte| byte.is_ascii_whitespace() || b"'\"`:,;()[]<>".contains(byte))
    };
    said.find_iter(word).any(|start| {
        let after = &said[start + word.len()..];
        let ends_sentence = after.first() == Some(&b'.') && is_edge(after.get(1));
        is_edge(said[..start].last()) && (is_edge(after.first()) || ends_sentence)
    })
}
