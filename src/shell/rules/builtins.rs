//! Builtins that change the shell's own folder or variables.

use std::path::PathBuf;

use super::analysis::Analysis;
use super::invocation::Invocation;
use super::variables;
use crate::shell::syntax::disk::PathState;
use crate::shell::syntax::env::{Env, Flow};
use crate::shell::syntax::glob::{self, FinalLink};
use crate::shell::syntax::listener::VariableScope;
use crate::shell::syntax::word::{Value, Word};

pub fn change_folder(analysis: &mut Analysis, call: &Invocation) -> Flow {
    let folder = match call.arguments.operands.first() {
        Some(word) if word.text() == "-" => variable_as_word("OLDPWD", call.env),
        Some(word) => word.clone(),
        None => variable_as_word("HOME", call.env),
    };
    let mut moved = call.env.clone();
    moved.earlier_dirs.push(call.env.cwd.clone());
    moved.cwd = destination(call, &folder);
    moved.cwd_if_unset = match moved.cwd {
        Some(_) => None,
        None => destination_if_unset(&folder, call.env),
    };
    let cannot_fail = moved.cwd.as_ref().is_some_and(|path| {
        let is_new = analysis.new_folders.iter().any(|new| new.starts_with(path));
        is_new || PathState::at(path) == PathState::Folder
    });
    let failed = if cannot_fail {
        Vec::new()
    } else {
        vec![call.env.clone()]
    };
    Flow {
        succeeded: vec![moved],
        failed,
    }
}

fn variable_as_word(name: &str, env: &Env) -> Word {
    match env.get(name) {
        Value::Text(text) => Word::literal(&text),
        Value::Matches(word) => word,
    }
}

fn destination(call: &Invocation, folder: &Word) -> Option<PathBuf> {
    if folder.is_glob() {
        return None;
    }
    let text = folder.known()?;
    // The shell first takes `..` to undo the last name, even if that was a symlink.
    if let Some(cwd) = &call.env.cwd
        && let Some(logical) = gix::path::normalize(cwd.join(text).into(), cwd)
        && PathState::at(&logical) == PathState::Folder
    {
        return Some(logical.into_owned());
    }
    call.locate(folder)
}

/// An unquoted variable that is empty sends `cd` home, and a quoted one leaves it where it is.
fn destination_if_unset(folder: &Word, env: &Env) -> Option<PathBuf> {
    let bare = folder.if_unset()?;
    let bare = match bare.escaped() {
        "" if folder.may_split() => variable_as_word("HOME", env),
        "" => Word::here(),
        _ => bare,
    };
    glob::locate(&bare, env.folder_if_unset(), FinalLink::Follow)
}

pub fn pop_folder(_: &mut Analysis, call: &Invocation) -> Flow {
    let mut env = call.env.clone();
    env.cwd = env.earlier_dirs.pop().flatten();
    Flow::either(vec![env])
}

/// No state goes on to the next command.
pub fn exit(_: &mut Analysis, _: &Invocation) -> Flow {
    Flow::default()
}

pub fn read(analysis: &mut Analysis, call: &Invocation) -> Flow {
    let line = match analysis.listed_folders {
        Some(_) => Value::Matches(Word::listed()),
        None => Value::unknown_output(),
    };
    assign(analysis, call, call.arguments.operands.iter(), &line)
}

pub fn printf(analysis: &mut Analysis, call: &Invocation) -> Flow {
    let names = call.arguments.values("-v");
    assign(analysis, call, names, &Value::unknown_output())
}

fn assign<'a>(
    analysis: &mut Analysis,
    call: &Invocation,
    names: impl Iterator<Item = &'a Word>,
    value: &Value,
) -> Flow {
    let mut env = call.env.clone();
    for name in names {
        // A name that is not known could be any, so it is judged as the most dangerous one.
        let judged_name = name.known().unwrap_or("PATH".into());
        variables::judge(analysis, &judged_name, VariableScope::Shell);
        env.set(&name.text(), value.clone());
    }
    Flow::either(vec![env])
}
