//! A word after expansion, in which marker characters stand for what cannot be known.

use std::path::PathBuf;

use super::scan::before;
use crate::text;

/// The longest command that is analysed, and the longest word that an expansion may build.
pub const MAX_TEXT_BYTES: usize = text::MB as usize;

/// Stands for a variable that may hold anything, or nothing.
pub(super) const VARIABLE: char = '\u{1}';
/// Stands for the output of a command.
pub(super) const OUTPUT: char = '\u{2}';
/// Stands for text that is unknown but is no option, such as a number or a commit id.
pub(super) const NO_OPTION: char = '\u{3}';
/// Follows one of the above where the shell would split it into more words.
pub(super) const SPLITS: char = '\u{4}';
/// Stands for a path that a listing such as `find` prints.
const LISTED: char = '\u{5}';
/// The characters that keep a backslash before them when they were quoted.
const SPECIAL: &[char] = &['\\', '*', '?', '[', ']', '{', '}', ',', ' ', '\t', '\n'];

pub fn is_marker(character: char) -> bool {
    ('\0'..=LISTED).contains(&character)
}

/// An expanded word. Quoted wildcards have a backslash before them, and unknown parts are markers.
#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    escaped: String,
    /// The exact path, if it came from the disk, where names need not be text.
    pub exact: Option<PathBuf>,
    pub(super) case: WildcardCase,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum WildcardCase {
    Exact,
    /// As in PowerShell and cmd.
    Ignored,
}

/// What a variable holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Text(String),
    /// Any one of the paths that the word matches, as in a loop over a wildcard.
    Matches(Word),
}

impl Value {
    /// The value of a variable that the command does not set. It may be empty.
    pub fn unknown() -> Self {
        Self::Text(VARIABLE.into())
    }

    /// A value that is only worked out when the command runs.
    pub fn unknown_output() -> Self {
        Self::Text(OUTPUT.into())
    }

    /// A value that is not known, but cannot be an option.
    pub(super) fn no_option() -> Self {
        Self::Text(NO_OPTION.into())
    }
}

impl Word {
    pub fn literal(text: &str) -> Self {
        Self::pattern(escape(text))
    }

    pub(super) fn pattern(escaped: String) -> Self {
        Self {
            escaped,
            exact: None,
            case: WildcardCase::Exact,
        }
    }

    /// For programs and shells in which quoting does not turn wildcards off.
    pub fn with_wildcards(text: &str) -> Self {
        Self::pattern(escape(text).replace("\\*", "*").replace("\\?", "?"))
    }

    /// Any number of words with any content.
    pub fn unknown() -> Self {
        Self::pattern(format!("{OUTPUT}{SPLITS}"))
    }

    /// The current folder.
    pub fn here() -> Self {
        Self::literal(".")
    }

    /// One of the paths that a listing such as `find` prints.
    pub fn listed() -> Self {
        Self::pattern(LISTED.into())
    }

    pub fn is_listed(&self) -> bool {
        self.escaped.starts_with(LISTED)
    }

    /// Whether it starts with what a command prints.
    pub fn is_output(&self) -> bool {
        self.escaped.starts_with([OUTPUT, NO_OPTION])
    }

    pub fn escaped(&self) -> &str {
        &self.escaped
    }

    /// The word without quoting. Markers stay.
    pub fn text(&self) -> String {
        unescape(&self.escaped)
    }

    /// The text, if all of it is known.
    pub fn known(&self) -> Option<String> {
        if self.escaped.contains(is_marker) {
            return None;
        }
        Some(self.text())
    }

    pub fn is_glob(&self) -> bool {
        has_wildcard(&self.escaped)
    }

    /// Whether it could turn out to be, or to hold, an option.
    pub fn may_be_option(&self) -> bool {
        let name = before(&self.escaped, &['=']);
        let has_unknown_name = name.starts_with('-') && name.contains([VARIABLE, OUTPUT]);
        self.escaped.starts_with([VARIABLE, OUTPUT]) || self.may_split() || has_unknown_name
    }

    pub fn may_split(&self) -> bool {
        self.escaped.contains(SPLITS)
    }

    /// The word with its unknown variables empty, if nothing else in it is unknown.
    pub fn if_unset(&self) -> Option<Self> {
        if self.escaped.contains([OUTPUT, NO_OPTION, LISTED]) {
            return None;
        }
        Some(Self::pattern(self.escaped.replace([VARIABLE, SPLITS], "")))
    }

    /// The part after the first `count` bytes of the text, which are an option's name.
    pub fn skip(&self, count: usize) -> Self {
        let text = self.text();
        Self::literal(text.get(count..).unwrap_or_default())
    }

    pub fn replace(&self, placeholder: &str, with: &Word) -> Self {
        let text = self.text();
        if text.contains(placeholder) {
            Self::literal(&text.replace(placeholder, &with.text()))
        } else {
            self.clone()
        }
    }
}

/// The texts of the words, with a space between them.
pub fn join(words: &[Word]) -> String {
    let texts: Vec<String> = words.iter().map(Word::text).collect();
    texts.join(" ")
}

pub(super) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        push_escaped(&mut escaped, character);
    }
    escaped
}

pub(super) fn push_escaped(escaped: &mut String, character: char) {
    if SPECIAL.contains(&character) {
        escaped.push('\\');
    }
    escaped.push(character);
}

pub(super) fn unescape(escaped: &str) -> String {
    let mut text = String::with_capacity(escaped.len());
    let mut characters = escaped.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => text.push(characters.next().unwrap_or('\\')),
            _ => text.push(character),
        }
    }
    text
}

pub(super) fn has_wildcard(escaped: &str) -> bool {
    let mut characters = escaped.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            '*' | '?' => return true,
            '[' if characters.as_str().contains(']') => return true,
            _ => {}
        }
    }
    false
}
