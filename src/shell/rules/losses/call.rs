//! What a rule for losses is given, and what it answers.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::context::RunSite;
use super::line::{LineOperand, ToolLine};
use crate::shell::out_of_reach::{Aim, LossKind};
use crate::shell::rules::analysis::Analysis;
use crate::shell::rules::streams::{NamedFile, StreamPart};
use crate::shell::syntax::disk;
use crate::shell::syntax::env::Env;
use crate::shell::syntax::glob::{self, FinalLink};
use crate::shell::syntax::word::{Value, Word};

pub struct LossCall<'a> {
    /// As it was written, perhaps with a path.
    pub program: &'a Word,
    pub line: &'a ToolLine,
    /// Those after the subcommand.
    pub operands: &'a [LineOperand],
    pub env: &'a Env,
    pub analysis: &'a Analysis,
}

/// A loss as the command's own words tell it. Its surroundings may yet change the aim.
pub struct LossFinding {
    pub kind: LossKind,
    pub what: String,
    pub aim: Aim,
}

impl LossCall<'_> {
    pub fn operand(&self, position: usize) -> Option<&str> {
        Some(&self.operands.get(position)?.text)
    }

    pub fn operand_texts(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.operands.iter().map(|operand| operand.text.as_str())
    }

    /// The operands that are hardly an option's value, or else the first of the others.
    pub fn names(&self) -> Vec<&str> {
        let sure = self
            .operands
            .iter()
            .filter(|word| !word.may_be_value || word.follows_switch);
        let mut names: Vec<&str> = sure.map(|word| word.text.as_str()).collect();
        if names.is_empty() {
            names.extend(self.operand(0));
        }
        names
    }

    /// Those that the line sets, and those among the operands, as `rake` takes them.
    pub fn variables(&self) -> Vec<(String, String)> {
        let mut variables = variables_set(self.env);
        let operands = self.line.operands.iter();
        for (name, value) in operands.filter_map(|word| word.text.split_once('=')) {
            variables.push((name.into(), value.into()));
        }
        variables
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        let mut variables = self.variables().into_iter();
        Some(variables.rfind(|(known, _)| known == name)?.1)
    }

    pub fn is_here(&self) -> bool {
        self.analysis.surroundings.site == RunSite::Here
    }

    /// `None` if the path is not known, or is on another system.
    pub fn locate(&self, path: &str) -> Option<PathBuf> {
        let cwd = self.env.cwd.as_deref();
        glob::locate(&Word::literal(path), cwd, FinalLink::Follow).filter(|_| self.is_here())
    }

    /// What is known of the command's standard input.
    pub fn input(&self) -> String {
        let streams = &self.analysis.streams;
        streams.text_of(&streams.input)
    }

    /// A query as it is written, or what is known of it if it is `$(cat file)` or the like.
    pub fn query(&self, text: &str) -> String {
        let streams = &self.analysis.streams;
        if Word::literal(text).is_output() {
            return streams.text_of(&streams.substituted) + text;
        }
        text.into()
    }

    /// What is known of a file that the command is told to run.
    pub fn script_file(&self, path: &str) -> String {
        if matches!(path, "-" | "/dev/stdin") {
            return self.input();
        }
        self.text_of(&Word::literal(path))
    }

    /// The same for the files in a folder that match the pattern.
    pub fn script_files(&self, folder: &str, pattern: &str) -> String {
        self.text_of(&Word::with_wildcards(&format!("{folder}/{pattern}")))
    }

    fn text_of(&self, files: &Word) -> String {
        if !self.is_here() {
            return String::new();
        }
        let file = NamedFile::new(files, self.env);
        self.analysis.streams.text_of(&[StreamPart::File(file)])
    }

    /// A file of the project's settings. It is an error if the line may have changed it by now.
    pub fn settings_file(&self, path: &Path) -> Result<Option<String>> {
        let mut targets = self.analysis.risk.targets.iter();
        let is_changed = self.analysis.streams.has_written(path)
            || targets.any(|target| path.starts_with(&target.path));
        ensure!(!is_changed, "the command changes it");
        Ok(disk::small_text(path)?)
    }
}

/// The variables that the line sets, in upper case and without PowerShell's `env:`.
pub fn variables_set(env: &Env) -> Vec<(String, String)> {
    let mut variables = Vec::new();
    for (name, value) in env.variables.iter() {
        let text = match value {
            Value::Text(text) => text.clone(),
            Value::Matches(_) => Word::unknown().text(),
        };
        // A name in lower case is the script's own, unless PowerShell has folded it.
        match name.strip_prefix("env:") {
            Some(name) => variables.push((name.to_uppercase(), text)),
            None if name.starts_with(char::is_uppercase) => variables.push((name.clone(), text)),
            None => {}
        }
    }
    variables
}
