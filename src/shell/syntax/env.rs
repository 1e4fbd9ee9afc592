//! The folder and variables that a part of a command may run with.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::dialect::ShellReading;
use super::word::{Value, Word, is_marker};
use crate::config::locations;
use crate::platform;

/// How many possible states are followed apart.
pub(super) const MAX_STATES: usize = 32;

/// What a shell knows at one point of a command.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Env {
    /// `None` once it cannot be known.
    pub cwd: Option<PathBuf>,
    /// Where it would be if the unknown variables were empty.
    pub cwd_if_unset: Option<PathBuf>,
    /// The folders that `cd` has left, oldest first.
    pub earlier_dirs: Vec<Option<PathBuf>>,
    /// The variables that the command itself has set.
    pub variables: Rc<BTreeMap<String, Value>>,
    pub reading: ShellReading,
}

impl Env {
    pub fn set(&mut self, name: &str, value: Value) {
        Rc::make_mut(&mut self.variables).insert(name.into(), value);
    }

    /// Takes a word that a wrapper such as `env` reads as `NAME=value`. One that is not known may set anything.
    pub fn assign(&mut self, word: &Word) {
        if let Some((name, value)) = word.text().split_once('=') {
            self.set(name, Value::Text(value.into()));
        }
        if word.known().is_none() {
            self.set(&Word::unknown().text(), Value::unknown());
        }
    }

    /// Whether the command has set a variable whose name is not known.
    pub fn may_set_any_variable(&self) -> bool {
        self.variables.keys().any(|name| name.contains(is_marker))
    }

    /// The value that the command has set, or else the one that the shell starts with.
    pub fn get(&self, name: &str) -> Value {
        match self.variables.get(name) {
            Some(value) => value.clone(),
            None => self.inherited(name).unwrap_or_else(Value::unknown),
        }
    }

    fn inherited(&self, name: &str) -> Option<Value> {
        match name {
            "PWD" => self.cwd.as_deref().map(path_value),
            "OLDPWD" => self.earlier_dirs.last()?.as_deref().map(path_value),
            "HOME" => locations::home().as_deref().map(path_value),
            "RANDOM" | "SECONDS" | "LINENO" | "UID" => Some(Value::no_option()),
            "_" | "" => None,
            _ => match std::env::var(name) {
                Ok(value) if !value.contains(is_marker) => Some(Value::Text(value)),
                _ => None,
            },
        }
    }

    /// The same variables, in a folder that cannot be known.
    pub fn in_unknown_folder(&self) -> Self {
        Self {
            cwd: None,
            ..self.clone()
        }
    }

    /// The current folder, supposing that the unknown variables are empty.
    pub fn folder_if_unset(&self) -> Option<&Path> {
        self.cwd.as_deref().or(self.cwd_if_unset.as_deref())
    }
}

pub(super) fn path_value(path: &Path) -> Value {
    Value::Text(platform::path_bytes(path).to_string())
}

/// The states in which a command can end.
#[derive(Default)]
pub struct Flow {
    pub succeeded: Vec<Env>,
    pub failed: Vec<Env>,
}

impl Flow {
    /// The command may succeed or fail in any of these states.
    pub fn either(envs: Vec<Env>) -> Self {
        Self {
            succeeded: envs.clone(),
            failed: envs,
        }
    }

    /// The command leaves the shell as it was.
    pub fn unchanged(env: &Env) -> Self {
        Self::either(vec![env.clone()])
    }

    pub(super) fn all(&self) -> Vec<Env> {
        merge(&[&self.succeeded, &self.failed])
    }

    pub(super) fn add(&mut self, other: Self) {
        self.succeeded = merge(&[&self.succeeded, &other.succeeded]);
        self.failed = merge(&[&self.failed, &other.failed]);
    }

    pub(super) fn negated(self) -> Self {
        Self {
            succeeded: self.failed,
            failed: self.succeeded,
        }
    }
}

/// Joins lists of states without repeats. Too many become one, which keeps what they agree on.
pub(super) fn merge(lists: &[&[Env]]) -> Vec<Env> {
    let mut distinct: Vec<Env> = Vec::new();
    for env in lists.iter().copied().flatten() {
        if !distinct.contains(env) {
            distinct.push(env.clone());
        }
    }
    if distinct.len() <= MAX_STATES {
        return distinct;
    }
    vec![common_to(&distinct)]
}

fn common_to(envs: &[Env]) -> Env {
    let first = &envs[0];
    let mut common = first.clone();
    for env in envs {
        if env.cwd != common.cwd {
            common.cwd = None;
        }
        for name in env.variables.keys().chain(first.variables.keys()) {
            if env.variables.get(name) != common.variables.get(name) {
                common.set(name, Value::unknown());
            }
        }
    }
    common
}
