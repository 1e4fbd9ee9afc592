//! Losses that concern a whole repository.

use crate::shell::risk::Reach;
use crate::shell::rules::analysis::Analysis;
use crate::shell::rules::invocation::Invocation;
use crate::shell::syntax::disk;
use crate::shell::syntax::env::Env;
use crate::shell::syntax::word::Word;

/// The command discards refs, stashes or staged changes.
pub fn state(analysis: &mut Analysis, call: &Invocation) {
    analysis.destructive(call.program, "discards git state");
    analysis.add_target(&whole_tree(call.env), call.env, Reach::GitState);
}

/// The command discards those, and changes to tracked files anywhere in the working tree.
pub fn work(analysis: &mut Analysis, call: &Invocation) {
    analysis.destructive(call.program, "discards changes");
    let root = whole_tree(call.env);
    analysis.add_target(&root, call.env, Reach::GitState);
    analysis.add_target(&root, call.env, Reach::Tracked);
}

/// The root of the working tree, or the current folder if it is in none.
pub(super) fn whole_tree(env: &Env) -> Word {
    match env.cwd.as_deref().map(disk::git_top_level) {
        Some(Ok(root)) => {
            let mut word = Word::here();
            word.exact = root;
            word
        }
        Some(Err(_)) | None => Word::unknown(),
    }
}
