//! Follows npm and its like into the scripts of `package.json`, and into the programs that they run.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::context::RunSite;
use super::line::ToolLine;
use super::runners::skip_options;
use crate::shell::rules::analysis::Analysis;
use crate::shell::syntax::dialect::Dialect;
use crate::shell::syntax::disk::{self, PathState};
use crate::shell::syntax::env::Env;
use crate::shell::syntax::glob::{self, FinalLink};
use crate::shell::syntax::listener::SimpleCommand;
use crate::shell::syntax::scan::is_among;
use crate::shell::syntax::word::Word;

const MAX_SCRIPTS: usize = 200;
const MAX_WORKSPACES: usize = 200;
const FOLDER_OPTIONS: &str = "--prefix -C --dir --cwd";
const WORKSPACE_OPTIONS: &str = "-w --workspace -F --filter";
const NPM_VALUED: &str = "--prefix -C -w --workspace";
const OTHERS_VALUED: &str = "--prefix -C --dir --cwd -F --filter";
/// Where repositories keep their workspaces.
const WORKSPACE_PATTERNS: &str = "*/package.json apps/*/package.json packages/*/package.json \
    services/*/package.json libs/*/package.json";
/// A manager's own commands, which no script of the same name overrides.
const BUILT_IN: &str = "install i add remove rm update up upgrade why info list ls outdated audit";

pub fn look_inside(analysis: &mut Analysis, manager: &str, call: &SimpleCommand) {
    if is_among("run-s run-p npm-run-all", manager) {
        for name in &call.words[1..] {
            run_script(analysis, &name.text(), &[], call.env);
        }
    } else if is_among("npm pnpm yarn bun", manager) {
        follow_manager(analysis, manager, call);
    }
}

fn follow_manager(analysis: &mut Analysis, manager: &str, call: &SimpleCommand) {
    let mut options = ToolLine::default();
    let words = own_words(manager, &call.words[1..], &mut options);
    let mut workspace = options.value(WORKSPACE_OPTIONS).map(String::from);
    let mut words = words.as_slice();
    if let [first, name, rest @ ..] = words
        && first.escaped() == "workspace"
    {
        workspace = Some(name.text());
        words = rest;
    }
    let Some((first, rest)) = words.split_first().filter(|_| !options.has("--help -h")) else {
        return;
    };
    let env = in_package(
        call.env,
        options.value(FOLDER_OPTIONS),
        workspace.as_deref(),
    );
    let subcommand = first.text();
    let rest = skip_options(&mut options, rest, OTHERS_VALUED);
    match subcommand.as_str() {
        // The rules for files follow these.
        "exec" | "dlx" if call.words[1] == *first && manager != "bun" => {}
        "exec" | "dlx" | "x" => run_program(analysis, rest, &env),
        "run" | "run-script" => run_script_or_program(analysis, manager, rest, &env),
        _ if manager == "npm" && !is_among("test start", &subcommand) => {}
        _ if is_among(BUILT_IN, &subcommand) => {}
        _ => run_script_or_program(analysis, manager, words, &env),
    }
}

/// The words that are not the manager's options. npm takes its own from anywhere before `--`.
fn own_words(manager: &str, mut words: &[Word], options: &mut ToolLine) -> Vec<Word> {
    if manager != "npm" {
        return skip_options(options, words, OTHERS_VALUED).to_vec();
    }
    let dashes = words.iter().position(|word| word.escaped() == "--");
    let passed_on = dashes.map_or(&[][..], |at| &words[at + 1..]);
    words = &words[..dashes.unwrap_or(words.len())];
    let mut operands = Vec::new();
    while let Some((first, rest)) = skip_options(options, words, NPM_VALUED).split_first() {
        operands.push(first.clone());
        words = rest;
    }
    operands.extend_from_slice(passed_on);
    operands
}

fn in_package(outer: &Env, folder: Option<&str>, workspace: Option<&str>) -> Env {
    let mut env = outer.clone();
    if let Some(folder) = folder {
        env.cwd = glob::locate(
            &Word::literal(folder),
            env.cwd.as_deref(),
            FinalLink::Follow,
        );
    }
    if let Some(name) = workspace {
        env.cwd = env.cwd.and_then(|root| find_workspace(&root, name));
    }
    env
}

/// A workspace is called by its folder or by its package's name, with or without the scope.
fn find_workspace(root: &Path, name: &str) -> Option<PathBuf> {
    if PathState::at(&root.join(name).join("package.json")) == PathState::File {
        return Some(root.join(name).components().collect());
    }
    let patterns = WORKSPACE_PATTERNS.split_whitespace();
    let files = patterns
        .flat_map(|pattern| glob::expand_or_unknown(&Word::with_wildcards(pattern), Some(root)));
    let mut folders = files
        .take(MAX_WORKSPACES)
        .filter_map(|file| Some(root.join(file.exact?.parent()?)));
    folders.find(|folder| {
        let Some(package) = read_package(folder) else {
            return false;
        };
        let own = package["name"].as_str();
        own.is_some_and(|own| own == name || own.rsplit('/').next() == Some(name))
    })
}

/// A file that cannot be read leaves the command unknown, as any other script does.
fn read_package(folder: &Path) -> Option<Json> {
    let text = disk::small_text(&folder.join("package.json")).ok()??;
    serde_json::from_str(&text).ok()
}

fn run_script_or_program(analysis: &mut Analysis, manager: &str, words: &[Word], env: &Env) {
    let Some((name, arguments)) = words.split_first() else {
        return;
    };
    if !run_script(analysis, &name.text(), arguments, env) && manager != "npm" {
        run_program(analysis, words, env);
    }
}

fn run_program(analysis: &mut Analysis, words: &[Word], env: &Env) {
    analysis.for_losses_only(|inner| {
        inner.command(&SimpleCommand {
            words,
            env,
            stdin: None,
        });
    });
}

/// The nearest folder with a `package.json`. A container or a server is taken to have the project's.
fn package_folder(analysis: &Analysis, env: &Env) -> Option<PathBuf> {
    let cwd = match analysis.surroundings.site {
        RunSite::Here => env.cwd.as_ref()?,
        RunSite::Container | RunSite::Remote => &analysis.start,
    };
    let has_package = |folder: &&Path| PathState::at(&folder.join("package.json")).may_exist();
    cwd.ancestors().find(has_package).map(PathBuf::from)
}

/// Returns whether there is such a script.
fn run_script(analysis: &mut Analysis, name: &str, arguments: &[Word], env: &Env) -> bool {
    if analysis.losses.scripts_read >= MAX_SCRIPTS {
        return false;
    }
    analysis.losses.scripts_read += 1;
    let Some(folder) = package_folder(analysis, env) else {
        return false;
    };
    let Some(package) = read_package(&folder) else {
        return false;
    };
    let script = |prefix: &str| package["scripts"][format!("{prefix}{name}")].as_str();
    let key = (folder.clone(), name.to_string());
    let is_running = analysis.surroundings.open_scripts.contains(&key);
    let Some(main) = script("").filter(|_| !is_running) else {
        return false;
    };
    let passed = arguments.iter().map(Word::text).filter(|word| word != "--");
    let main = format!("{main} {}", shell_words::join(passed));
    let mut env = env.clone();
    if analysis.surroundings.site == RunSite::Here {
        env.cwd = Some(folder);
    }
    analysis.for_losses_only(|inner| {
        inner.surroundings.open_scripts.push(key);
        for text in [script("pre"), Some(&main), script("post")]
            .into_iter()
            .flatten()
        {
            inner.script(text, Dialect::Bash, &env);
        }
    });
    true
}
