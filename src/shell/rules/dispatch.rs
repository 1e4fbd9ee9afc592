//! Works out which program and subcommand a command calls, and applies the rule for it.

use std::path::Path;

use super::analysis::Analysis;
use super::losses::context::RunSite;
use super::named_paths::CommandOutput;
use super::rule::{ProgramRule, RuleEffect};
use super::{apply, git, lookup, losses};
use crate::shell::risk::Class;
use crate::shell::syntax::env::Flow;
use crate::shell::syntax::listener::SimpleCommand;
use crate::shell::syntax::word::Word;

/// A program that is called by a path in one of these is the one that its name says.
const SYSTEM_FOLDERS: &[&str] = &[
    "/bin",
    "/sbin",
    "/usr/bin",
    "/usr/sbin",
    "/usr/local/bin",
    "/opt/homebrew/bin",
];
/// Wrappers that may return while their command still runs.
const DETACHING: &[&str] = &["setsid", "coproc"];
/// A rule is for at most this many words, as in `git stash drop`.
const MAX_RULE_WORDS: usize = 3;

pub fn judge(analysis: &mut Analysis, command: &SimpleCommand) -> Flow {
    let earlier = analysis.losses.all.len();
    let flow = judge_program(analysis, command);
    losses::judge::look_past_variables(analysis, command);
    analysis.losses.spell(earlier, command.words);
    flow.unwrap_or_else(|| Flow::unchanged(command.env))
}

/// `None` if the command leaves the shell's state as it was.
fn judge_program(analysis: &mut Analysis, command: &SimpleCommand) -> Option<Flow> {
    let (first, words) = command.words.split_first()?;
    let Some(written) = first.known().filter(|name| !first.is_glob() || name == "[") else {
        analysis.unknown("the program's name is not known until it runs");
        return None;
    };
    let file_name = written.rsplit(['/', '\\']).next().unwrap_or(&written);
    let name = rule_name(file_name);
    // The name goes into a pushed commit's subject, and the name of a script can be private.
    let has_rule = lookup::find("", &name).is_some();
    let public_name = if has_rule { name.as_str() } else { "" };
    // The rule still applies: a script called `ls` may do anything, but `./rm` may well be rm.
    if !is_standard_program(&written, file_name) {
        let reason = format!("{written} is not a program that we know");
        analysis.raise(Class::Unknown, public_name, &reason);
    }
    let arguments = SimpleCommand { words, ..*command };
    let output = match analysis.open_substitutions {
        0 => CommandOutput::Printed,
        _ => CommandOutput::Substituted,
    };
    let paths = &mut analysis.named_paths;
    paths.note_command(&name, command.words, output, command.env, &analysis.start);
    losses::carried::note_settings(analysis, &name, words);
    let flow = if name == "git" {
        analysis.nested(|analysis| judge_git(analysis, &arguments));
        Some(Flow::unchanged(command.env))
    } else {
        apply_closest_rule(analysis, "", &name, &arguments)
    };
    if flow.is_none() {
        let shown = if file_name.is_empty() {
            "a program with no name"
        } else {
            file_name
        };
        let reason = format!("{shown} may change files");
        analysis.raise(Class::Unknown, public_name, &reason);
    }
    // Nothing that is known to be read-only destroys anything, so the usual command pays nothing for this.
    if analysis.risk.class != Class::ReadOnly {
        losses::judge::judge(analysis, &name, command);
    }
    if analysis.surroundings.site == RunSite::Here || name != "cat" || words.is_empty() {
        analysis.streams.note_output(&name, &arguments);
    }
    flow
}

/// The name that the tables use: in lower case, without `.exe`, and `python` for `python3.12`.
fn rule_name(file_name: &str) -> String {
    let lower = file_name.to_lowercase();
    let name = lower.strip_suffix(".exe").unwrap_or(&lower);
    if name.starts_with("python") {
        let is_version = |letter: char| letter.is_ascii_digit() || letter == '.';
        return name.trim_end_matches(is_version).into();
    }
    name.into()
}

/// Whether the name, as written, surely runs the program that its rule describes.
fn is_standard_program(written: &str, file_name: &str) -> bool {
    let is_in_system_folder = match written.rsplit_once(['/', '\\']) {
        Some((folder, _)) => SYSTEM_FOLDERS.contains(&folder),
        None => true,
    };
    // Windows has a `sort` of its own, whose `/O` writes a file.
    is_in_system_folder && file_name == file_name.to_lowercase() && file_name != "sort.exe"
}

/// Git takes options before its subcommand, and some of them change the folder.
fn judge_git(analysis: &mut Analysis, arguments: &SimpleCommand) {
    let line = git::global_options::read(analysis, arguments);
    let Some((subcommand, words)) = line.words.split_first() else {
        return;
    };
    let arguments = SimpleCommand {
        words,
        env: &line.env,
        stdin: arguments.stdin,
    };
    if let Some(name) = subcommand.known()
        && apply_closest_rule(analysis, "git", &name, &arguments).is_some()
    {
        return;
    }
    let reason = format!("git {} may change files", subcommand.text());
    analysis.raise(Class::Unknown, "git", &reason);
}

/// Applies the rule for a subcommand of `name`, or else that for `name`. `None` if neither has one.
fn apply_closest_rule(
    analysis: &mut Analysis,
    parent: &str,
    name: &str,
    arguments: &SimpleCommand,
) -> Option<Flow> {
    // Joined to its parent, such a name would pass for another, as `'' ls` would for `ls`.
    if name.is_empty() || name.contains(char::is_whitespace) {
        return None;
    }
    let program = if parent.is_empty() {
        name.into()
    } else {
        format!("{parent} {name}")
    };
    let rule = lookup::find(parent, name);
    let later = rule.map_or(arguments.words, |rule| {
        rule.past_leading_options(arguments.words)
    });
    if program.split(' ').count() < MAX_RULE_WORDS
        && let Some((first, words)) = later.split_first()
        && let Some(subcommand) = first.known()
    {
        let rest = SimpleCommand {
            words,
            ..*arguments
        };
        if let Some(flow) = apply_closest_rule(analysis, &program, &subcommand, &rest) {
            return Some(flow);
        }
    }
    let rule = rule?;
    analysis.risk.uses_network |= rule.uses_network;
    analysis.footprint.is_background |= DETACHING.contains(&program.as_str());
    if program == "ls" {
        let is_path = |word: &&Word| !word.escaped().starts_with('-');
        analysis.note_listing(arguments.words.iter().filter(is_path), arguments.env);
    } else if matches!(
        program.as_str(),
        "echo" | "printf" | "realpath" | "readlink"
    ) {
        note_printed_paths(analysis, arguments);
    }
    if rule.is_harmless() || only_asks_for_help(rule, arguments.words) {
        return Some(Flow::unchanged(arguments.env));
    }
    Some(apply::apply(analysis, rule, &program, arguments))
}

/// Most of what such programs print is no path, so only words that lead out of the folder count.
fn note_printed_paths(analysis: &mut Analysis, arguments: &SimpleCommand) {
    let leads_out = |word: &&Word| {
        let escaped = word.escaped();
        escaped.starts_with("..") || Path::new(escaped).has_root()
    };
    let mut paths = arguments.words.iter().filter(leads_out).peekable();
    if paths.peek().is_some() {
        analysis.note_listing(paths, arguments.env);
    }
}

fn only_asks_for_help(rule: &ProgramRule, words: &[Word]) -> bool {
    let is_builtin = matches!(rule.effect, RuleEffect::Builtin(_));
    !is_builtin && matches!(words, [word] if matches!(word.escaped(), "--help" | "--version"))
}
