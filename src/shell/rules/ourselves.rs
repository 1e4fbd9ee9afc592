//! Calls of `claude-backup` itself.

use super::analysis::Analysis;
use super::invocation::Invocation;
use crate::shell::syntax::env::Env;
use crate::shell::syntax::listener::SimpleCommand;
use crate::shell::syntax::word::Word;

/// `init --encrypt` may make a key that only the agent gets to see.
const WEAKENING_FLAGS: [(&str, &str); 5] = [
    ("undo", "--force"),
    ("redo", "--force"),
    ("init", "--allow-public"),
    ("init", "--encrypt"),
    ("push", "--allow"),
];

pub fn judge(analysis: &mut Analysis, call: &Invocation) {
    let Some((subcommand, rest)) = call.arguments.operands.split_first() else {
        return;
    };
    let subcommand = subcommand.text();
    match subcommand.as_str() {
        "" | "status" | "list" | "files" | "show" | "diff" | "find" | "log" | "projects"
        | "check" | "stats" | "help" => {}
        "run" => run(analysis, call, rest, call.env),
        // It runs the command in a temporary copy of a snapshot.
        "bisect" => run(analysis, call, rest, &call.env.in_unknown_folder()),
        _ => analysis.may_change(call, "may change files"),
    }
    if call.has_word(&["--dry-run", "--help", "-h"]) {
        return;
    }
    match subcommand.as_str() {
        "keygen" if call.arguments.has("--check") => {}
        "pause" | "prune" | "gc" | "uninstall" | "keygen" => {
            analysis.risk.weakens = Some(format!("claude-backup {subcommand}"));
        }
        _ => {
            let is_given =
                |(name, flag): &&(&str, &str)| *name == subcommand && call.arguments.has(flag);
            if let Some((name, flag)) = WEAKENING_FLAGS.iter().find(is_given) {
                analysis.risk.weakens = Some(format!("claude-backup {name} {flag}"));
            }
        }
    }
}

fn run(analysis: &mut Analysis, call: &Invocation, words: &[Word], env: &Env) {
    analysis.may_change(call, "runs a command");
    analysis.command(&SimpleCommand {
        words,
        env,
        stdin: call.stdin,
    });
}
