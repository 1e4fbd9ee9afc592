//! The options between `git` and its subcommand.

use crate::shell::risk::Class;
use crate::shell::rules::analysis::Analysis;
use crate::shell::rules::options::ParsedArguments;
use crate::shell::rules::rule::{ProgramRule, RuleEffect, rule};
use crate::shell::syntax::env::Env;
use crate::shell::syntax::glob::{self, FinalLink};
use crate::shell::syntax::listener::SimpleCommand;
use crate::shell::syntax::word::{Value, Word};

const OPTIONS: ProgramRule = rule("git", RuleEffect::Unknown).options_first().only(
    "-C= -c= -P -v --no-pager --git-dir= --work-tree= --no-optional-locks --literal-pathspecs \
     --no-replace-objects --version --help",
);
/// The starts of settings that cannot make git write or run anything.
const HARMLESS_SETTINGS: &[&str] = &[
    "color.",
    "core.quotepath=",
    "core.abbrev=",
    "log.date=",
    "diff.renames=",
    "safe.directory=",
];

pub struct SubcommandLine {
    /// The subcommand and its arguments.
    pub words: Vec<Word>,
    /// With the folder that the options point git at.
    pub env: Env,
}

/// Judges the options at the start of git's arguments, and returns the rest.
pub fn read(analysis: &mut Analysis, command: &SimpleCommand) -> SubcommandLine {
    let arguments = OPTIONS.parse(command.words);
    if !arguments.are_all_understood() || !arguments.values("-c").all(is_harmless_setting) {
        let reason = "git has an option that may make it run something";
        analysis.raise(Class::Unknown, "git", reason);
    }
    let mut env = command.env.clone();
    let work_tree = work_tree(&arguments, &env);
    for folder in arguments.values("-C").chain(&work_tree) {
        if !folder.escaped().is_empty() {
            env.cwd = glob::locate(folder, env.cwd.as_deref(), FinalLink::Follow);
        }
    }
    SubcommandLine {
        words: arguments.operands,
        env,
    }
}

fn is_harmless_setting(setting: &Word) -> bool {
    let Some(setting) = setting.known() else {
        return false;
    };
    let setting = setting.to_lowercase();
    let is_listed = HARMLESS_SETTINGS
        .iter()
        .any(|start| setting.starts_with(start));
    is_listed || setting == "core.pager=cat"
}

/// The working tree, if the command names one or its git folder.
fn work_tree(arguments: &ParsedArguments, env: &Env) -> Option<Word> {
    if let Some(folder) = arguments.value("--work-tree") {
        return Some(folder.clone());
    }
    if let Some(Value::Text(folder)) = env.variables.get("GIT_WORK_TREE") {
        return Some(Word::literal(folder));
    }
    let git_dir = arguments.value("--git-dir")?;
    Some(Word::literal(&format!("{}/..", git_dir.text())))
}
