//! The position in a word that is being expanded, and the result so far.

use super::boundaries::SubstitutionEnds;
use crate::shell::syntax::scan::{balanced, before, closing};
use crate::shell::syntax::word::{
    MAX_TEXT_BYTES, OUTPUT, SPLITS, VARIABLE, Value, escape, push_escaped,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    Unquoted,
    Double,
    /// Like double quotes, except that `"` is an ordinary character.
    Heredoc,
}

pub struct WordCursor<'a> {
    raw: &'a str,
    at: usize,
    ends: SubstitutionEnds<'a>,
    pub quoting: Quoting,
    /// In the escaped form that a `Word` holds.
    pub output: String,
}

impl<'a> WordCursor<'a> {
    pub fn new(raw: &'a str, ends: SubstitutionEnds<'a>, quoting: Quoting) -> Self {
        Self {
            raw,
            at: 0,
            ends,
            quoting,
            output: String::new(),
        }
    }

    pub fn rest(&self) -> &'a str {
        &self.raw[self.at..]
    }

    /// A closing quote or bracket may be missing, so this stops at the end of the word.
    pub fn advance(&mut self, length: usize) {
        self.at = (self.at + length).min(self.raw.len());
    }

    pub fn take_character(&mut self) -> Option<char> {
        let character = self.rest().chars().next()?;
        self.advance(character.len_utf8());
        Some(character)
    }

    /// Handles what follows a backslash.
    pub fn copy_escaped(&mut self) {
        match self.rest().chars().next() {
            Some('\n') => self.advance(1),
            Some(next) if self.quoting == Quoting::Unquoted || "$`\"\\".contains(next) => {
                self.advance(next.len_utf8());
                push_escaped(&mut self.output, next);
            }
            _ => push_escaped(&mut self.output, '\\'),
        }
    }

    /// Handles what follows an opening single quote.
    pub fn copy_single_quoted(&mut self) {
        let content = before(self.rest(), &['\'']);
        self.advance(content.len() + 1);
        self.output += &escape(content);
    }

    /// The text up to a closing quote that no backslash hides. The cursor moves past the quote.
    pub fn take_until(&mut self, quote: char) -> &'a str {
        let rest = self.rest();
        let length = closing(rest, quote);
        self.advance(length + 1);
        &rest[..length]
    }

    /// The inside of the parentheses that open here, just after a `$`, `<` or `>`.
    pub fn take_parenthesized(&mut self) -> &'a str {
        let from = self.at + 1;
        let to = match (self.ends)(self.at - 1) {
            Some(end) if end > from && self.raw.get(end - 1..end) == Some(")") => end - 1,
            _ => from + balanced(&self.raw[from..], '(', ')'),
        };
        self.advance(to + 1 - self.at);
        &self.raw[from..to]
    }

    /// The inside of the braces that open here, just after a `$`.
    pub fn take_braced(&mut self) -> &'a str {
        let from = self.at + 1;
        let to = match (self.ends)(self.at - 1) {
            Some(end) if end > from && self.raw.is_char_boundary(end - 1) => end - 1,
            _ => from + balanced(&self.raw[from..], '{', '}'),
        };
        self.advance(to + 1 - self.at);
        &self.raw[from..to]
    }

    /// Adds the value of a variable or substitution to the result.
    pub fn insert(&mut self, value: &Value) {
        match value {
            Value::Matches(word) => self.output += word.escaped(),
            // A value that doubles with each assignment must not exhaust memory.
            Value::Text(text) if self.output.len() + text.len() > MAX_TEXT_BYTES => {
                self.output.extend([OUTPUT, SPLITS]);
            }
            Value::Text(text) if self.quoting == Quoting::Unquoted => self.insert_unquoted(text),
            Value::Text(text) => self.output += &escape(text),
        }
    }

    /// The shell splits an unquoted value and matches its wildcards, but leaves its braces alone.
    fn insert_unquoted(&mut self, text: &str) {
        for character in text.chars() {
            match character {
                '\\' | '{' | '}' | ',' => self.output.extend(['\\', character]),
                VARIABLE | OUTPUT => self.output.extend([character, SPLITS]),
                _ => self.output.push(character),
            }
        }
    }
}
