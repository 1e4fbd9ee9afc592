//! What a rule is given.

use std::path::PathBuf;

use super::options::ParsedArguments;
use crate::shell::syntax::disk::PathState;
use crate::shell::syntax::env::Env;
use crate::shell::syntax::glob::{self, FinalLink};
use crate::shell::syntax::word::Word;

/// One call of a program whose rule has been found.
pub struct Invocation<'a> {
    /// With its subcommands, as in `git stash drop`.
    pub program: &'a str,
    /// The words after that, with wildcards matched.
    pub words: &'a [Word],
    /// The same words, sorted into options and operands.
    pub arguments: ParsedArguments,
    pub env: &'a Env,
    /// The text of a here-document or here-string.
    pub stdin: Option<&'a str>,
}

impl Invocation<'_> {
    /// The absolute path that the word names, with symlinks followed, if that can be known.
    pub fn locate(&self, word: &Word) -> Option<PathBuf> {
        glob::locate(word, self.env.cwd.as_deref(), FinalLink::Follow)
    }

    /// What is at the path that the word names. `None` if the path cannot be known.
    pub fn on_disk(&self, word: &Word) -> Option<PathState> {
        Some(PathState::at(&self.locate(word)?))
    }

    /// Whether any word, be it an option, a value or an operand, is one of these.
    pub fn has_word(&self, texts: &[&str]) -> bool {
        self.words
            .iter()
            .any(|word| texts.contains(&word.text().as_str()))
    }
}
