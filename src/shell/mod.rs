//! Command text to risk and targets, without running anything.
//!
//! Calling a harmful command read-only is the one mistake that loses data, so every doubt raises the class.

mod apply;
mod bash;
mod code;
mod expansion;
mod files;
mod git;
mod glob;
mod loose;
mod options;
mod powershell;
mod programs;
mod rule;
mod runners;
mod scripts;
mod shortcut;
mod trust;
mod word;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde::Serialize;

pub use shortcut::is_plainly_read_only;

use crate::text;

const MAX_BYTES: usize = text::MB as usize;
const MAX_NESTING: usize = 64;
const SUBSCRIPT: &str = "an array subscript may run a command";
const TIME_LIMIT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    #[default]
    ReadOnly,
    Unknown,
    Destructive,
}

impl Class {
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::Unknown => "unknown",
            Self::Destructive => "destructive",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Dialect {
    Bash,
    Powershell,
}

/// How much of what is at a path is in danger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// The file or link, or the folder with all that is in it.
    Whole,
    /// The same, but it lives on under another name.
    Moved,
    /// A file's content. A symlink is followed.
    Content,
    /// Some of the files under it, and there is no telling which.
    Part,
    /// The files under it that git tracks.
    Tracked,
    /// Those that git does not track, without or with the ignored ones.
    Untracked,
    UntrackedAndIgnored,
    /// The refs, stashes or index of the repository that it is in.
    GitState,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    /// Absolute, with symlinks resolved as the command would resolve them.
    pub path: PathBuf,
    pub reach: Reach,
}

#[derive(Clone, Debug, Default)]
pub struct Risk {
    pub class: Class,
    pub reason: String,
    /// The program that decided the class, such as `git reset`. Never other text from the command.
    pub program: String,
    pub targets: Vec<Target>,
    /// Some target cannot be known without running the command.
    pub unresolved: bool,
    /// Folders that a wildcard would empty.
    pub emptied: Vec<PathBuf>,
    /// What would be deleted or emptied if the unknown variables were empty.
    pub if_unset: Vec<PathBuf>,
    /// The names that each `find` looks for, or `*`. They narrow the targets that are hit in part.
    pub sought: Vec<String>,
    pub uses_network: bool,
    /// A call of ours that weakens the protection, such as `claude-backup pause`.
    pub weakens: Option<String>,
}

pub fn assess(command: &str, dialect: Dialect, cwd: &Path) -> Risk {
    let mut analysis = Analysis::new();
    let start = Env {
        cwd: Some(cwd.into()),
        ..Env::default()
    };
    match dialect {
        _ if command.len() > MAX_BYTES => analysis.unknown("the command is over 1 MB"),
        _ if command.contains(word::is_marker) => {
            analysis.unknown("the command holds control characters");
            analysis.script(&command.replace(word::is_marker, ""), dialect, &start);
        }
        _ => analysis.script(command, dialect, &start),
    }
    // Not all text is expanded as a word.
    if command.contains("[$(") || command.contains("[`") {
        analysis.unknown(SUBSCRIPT);
    }
    if dialect == Dialect::Bash
        && analysis.risk.class == Class::Destructive
        && let Some(widened) = glob::widen_extended(command)
    {
        analysis.script(&widened, dialect, &start);
    }
    let mut risk = analysis.risk;
    if risk.class == Class::ReadOnly {
        risk.reason = "every part is known to change no file".into();
    }
    let mut seen = std::collections::BTreeSet::new();
    risk.targets.retain(|target| seen.insert(target.clone()));
    risk
}

/// Arithmetic and `test -v` run what an array subscript holds, even one that was quoted or pieced together.
fn may_run_in_subscript(text: &str) -> bool {
    text.split_once('[')
        .is_some_and(|(_, rest)| ["$(", "${", "`"].iter().any(|start| rest.contains(start)))
}

/// What a shell knows at one point of a command.
#[derive(Clone, Debug, Default, PartialEq)]
struct Env {
    /// `None` once it cannot be known.
    cwd: Option<PathBuf>,
    /// Where it would be if the unknown variables were empty.
    cwd_if_unset: Option<PathBuf>,
    earlier_dirs: Vec<Option<PathBuf>>,
    variables: Rc<BTreeMap<String, word::Value>>,
}

impl Env {
    fn set(&mut self, name: &str, value: word::Value) {
        Rc::make_mut(&mut self.variables).insert(name.into(), value);
    }
}

/// The states in which a command can end.
#[derive(Default)]
struct Flow {
    succeeded: Vec<Env>,
    failed: Vec<Env>,
}

impl Flow {
    fn either(envs: Vec<Env>) -> Self {
        Self {
            succeeded: envs.clone(),
            failed: envs,
        }
    }

    fn all(self) -> Vec<Env> {
        merge([self.succeeded, self.failed].concat())
    }

    fn add(&mut self, other: Self) {
        self.succeeded = merge([std::mem::take(&mut self.succeeded), other.succeeded].concat());
        self.failed = merge([std::mem::take(&mut self.failed), other.failed].concat());
    }
}

const MAX_STATES: usize = 32;

/// Drops repeats. Past a limit, the states become one, which knows only what they agree on.
fn merge(envs: Vec<Env>) -> Vec<Env> {
    let mut distinct: Vec<Env> = Vec::new();
    for env in envs {
        if !distinct.contains(&env) {
            distinct.push(env);
        }
    }
    if distinct.len() <= MAX_STATES {
        return distinct;
    }
    let mut common = distinct[0].clone();
    for env in &distinct {
        common.cwd = common.cwd.filter(|cwd| env.cwd.as_ref() == Some(cwd));
        for name in env.variables.keys().chain(distinct[0].variables.keys()) {
            if env.variables.get(name) != common.variables.get(name) {
                common.set(name, word::Value::unknown());
            }
        }
    }
    vec![common]
}

struct Analysis {
    risk: Risk,
    depth: usize,
    deadline: Instant,
    /// Where the last `find` looked, for an `xargs` after it.
    piped: Option<Vec<PathBuf>>,
    /// Folders that the command itself creates.
    made: Vec<PathBuf>,
}

impl Analysis {
    fn new() -> Self {
        Self {
            risk: Risk::default(),
            depth: 0,
            deadline: Instant::now() + TIME_LIMIT,
            piped: None,
            made: Vec::new(),
        }
    }

    fn script(&mut self, text: &str, dialect: Dialect, env: &Env) {
        match dialect {
            Dialect::Bash => _ = self.bash(text, env),
            Dialect::Powershell => self.powershell(text, env),
        }
    }

    fn raise(&mut self, class: Class, program: &str, reason: impl FnOnce() -> String) {
        if class > self.risk.class {
            (self.risk.class, self.risk.program) = (class, program.into());
            self.risk.reason = text::shorten(&text::printable(reason()), 200);
        } else if self.risk.program.is_empty() && class == self.risk.class {
            self.risk.program = program.into();
        }
    }

    fn unknown(&mut self, reason: &str) {
        self.raise(Class::Unknown, "", || reason.into());
    }

    /// Takes a word or a value as the shell would have it.
    fn check_subscript(&mut self, text: &str) {
        if may_run_in_subscript(text) {
            self.unknown(SUBSCRIPT);
        }
    }

    /// Runs `inner` one level deeper, unless the command is past the limits.
    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth > MAX_NESTING || self.is_out_of_time() {
            self.unknown("the command nests more than 64 deep");
            self.risk.unresolved = true;
            return None;
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        Some(result)
    }

    fn is_out_of_time(&mut self) -> bool {
        let is_late = Instant::now() > self.deadline;
        if is_late {
            self.unknown("the command takes too long to analyse");
            self.risk.unresolved = true;
        }
        is_late
    }
}
