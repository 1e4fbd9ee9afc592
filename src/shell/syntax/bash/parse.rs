//! Parses a bash script, and picks the way to read it: by its tree, or loosely.

use std::ops::ControlFlow;
use std::time::Instant;

use tree_sitter::{ParseOptions, Parser, Tree};

use super::{loose, trust, walk, zsh_syntax};
use crate::shell::syntax::dialect::ShellReading;
use crate::shell::syntax::env::Env;
use crate::shell::syntax::listener::{SyntaxListener, UNCERTAIN_PARSE, nested};

/// Text whose brackets go deeper is past the limits anyway, and parsing it would take most of the time.
const MAX_BRACKET_DEPTH: usize = 1000;

/// Tells the listener of everything that the script does.
pub fn read(listener: &mut dyn SyntaxListener, source: &str, env: &Env) {
    nested(listener, source, |listener| {
        let respelled = zsh_syntax::respell(source);
        if respelled.is_some() {
            listener.on_shells_differ();
        }
        let source = match (&respelled, env.reading) {
            (Some(text), ShellReading::Zsh) => text,
            _ => source,
        };
        match parse(source, listener.deadline()) {
            Some(tree) if trust::is_trusted(tree.root_node(), source) => {
                walk::read(listener, tree.root_node(), source, env);
            }
            _ => {
                listener.on_doubt(UNCERTAIN_PARSE);
                loose::read(listener, source, env);
            }
        }
    });
}

fn is_too_deep(source: &str) -> bool {
    let mut depth = 0usize;
    source.bytes().any(|byte| {
        match byte {
            b'(' | b'{' | b'[' => depth += 1,
            b')' | b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_BRACKET_DEPTH
    })
}

/// `None` if it is too deep, or takes more than half of the time left. The loose reading needs the other half.
fn parse(source: &str, deadline: Instant) -> Option<Tree> {
    if is_too_deep(source) {
        return None;
    }
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .expect("the grammar is built in");
    let now = Instant::now();
    let limit = now + deadline.saturating_duration_since(now) / 2;
    let mut stop_when_late = |_: &_| {
        if Instant::now() > limit {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let options = ParseOptions::new().progress_callback(&mut stop_when_late);
    parser.parse_with_options(
        &mut |at, _| source.as_bytes().get(at..).unwrap_or_default(),
        None,
        Some(options),
    )
}
