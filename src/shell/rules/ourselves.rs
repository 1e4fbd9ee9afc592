//! Calls of `claude-backup` itself.

use super::analysis::Analysis;
use super::invocation::Invocation;
use crate::shell::syntax::env::Env;
use crate::shell::syntax::listener::SimpleCommand;
use crate::shell::syntax::word::Word;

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
        "pause" | "prune" | "gc" | "uninstall" | "keygen" => {
            analysis.risk.weakens = Some(format!("claude-backup {subcommand}"));
        }
        "undo" if call.arguments.has("--force") => {
            analysis.risk.weakens = Some("claude-backup undo --force".into());
        }
        _ => {}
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
