//! What a redirect does to its file.

use super::analysis::{Analysis, SINKS};
use crate::shell::risk::Class;
use crate::shell::syntax::env::Env;
use crate::shell::syntax::word::Word;

pub fn judge(analysis: &mut Analysis, operator: &str, file: &Word, env: &Env) {
    let text = file.text();
    match operator {
        "<" | "<&" => {}
        ">&" if is_descriptor(&text) => {}
        _ if SINKS.contains(&text.as_str()) => {}
        ">>" | "&>>" | "<>" => {
            let reason = format!("a redirect appends to {text}");
            analysis.named_paths.doubt_flow();
            analysis.note_write(file, env);
            analysis.accounted_for(|analysis| analysis.raise(Class::Unknown, "redirect", &reason));
        }
        _ => {
            analysis.note_write(file, env);
            analysis.accounted_for(|analysis| analysis.overwrite("redirect", file, env));
            // What goes into the file cannot have chosen its name.
            analysis.named_paths.doubt_flow();
        }
    }
}

/// Whether the word after `>&` copies, moves or closes a descriptor, as `2`, `2-` and `-` do.
fn is_descriptor(text: &str) -> bool {
    let number = text.trim_end_matches('-');
    !text.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit())
}
