//! Arithmetic and `test -v` run the commands in an array subscript such as `a[$(cmd)]`, even when
//! it was quoted or pieced together from variables.

use crate::shell::syntax::listener::SyntaxListener;

pub const REASON: &str = "an array subscript may run a command";

pub fn may_run_command(text: &str) -> bool {
    let Some((_, inside)) = text.split_once('[') else {
        return false;
    };
    ["$(", "${", "`"].iter().any(|start| inside.contains(start))
}

/// Checks a word or a value after its quotes were removed.
pub(super) fn check(listener: &mut dyn SyntaxListener, text: &str) {
    if may_run_command(text) {
        listener.on_doubt(REASON);
    }
}
