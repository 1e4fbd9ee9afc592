//! A word after expansion, in which markers stand for what cannot be known.

use std::path::PathBuf;

/// Stands for a variable that may hold anything, or nothing.
pub const VARIABLE: char = '\u{1}';
/// Stands for the output of a command.
pub const OUTPUT: char = '\u{2}';
/// Stands for text that is unknown but is no option, such as a number or a commit id.
pub const TAME: char = '\u{3}';
/// Follows one of the above where the shell would split it into more words.
pub const SPLITS: char = '\u{4}';
/// Stands for a path that `find` came upon.
const FOUND: char = '\u{5}';
const SPECIAL: &[char] = &['\\', '*', '?', '[', ']', '{', '}', ',', ' ', '\t', '\n'];

pub fn is_marker(character: char) -> bool {
    ('\0'..=FOUND).contains(&character)
}

/// An expanded word. Quoted wildcards have a backslash before them, and unknown parts are markers.
#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    escaped: String,
    /// The exact path, if it came from the disk, where names need not be text.
    pub exact: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Text(String),
    /// Each in turn of the many paths that match.
    Matches(Word),
}

impl Value {
    pub fn unknown() -> Self {
        Self::Text(VARIABLE.into())
    }

    pub fn unknown_line() -> Self {
        Self::Text(OUTPUT.into())
    }
}

impl Word {
    pub fn literal(text: &str) -> Self {
        Self::pattern(escape(text))
    }

    pub fn pattern(escaped: String) -> Self {
        Self {
            escaped,
            exact: None,
        }
    }

    /// For shells in which quoting does not turn wildcards off.
    pub fn with_wildcards(text: &str) -> Self {
        Self::pattern(escape(text).replace("\\*", "*").replace("\\?", "?"))
    }

    pub fn unknown() -> Self {
        Self::pattern(format!("{OUTPUT}{SPLITS}"))
    }

    pub fn unknown_variable() -> char {
        VARIABLE
    }

    pub fn found() -> Self {
        Self::pattern(FOUND.into())
    }

    pub fn is_found(&self) -> bool {
        self.escaped.starts_with(FOUND)
    }

    pub fn escaped(&self) -> &str {
        &self.escaped
    }

    /// Without quoting. Markers stay.
    pub fn text(&self) -> String {
        unescape(&self.escaped)
    }

    pub fn known(&self) -> Option<String> {
        (!self.escaped.contains(is_marker)).then(|| self.text())
    }

    pub fn is_glob(&self) -> bool {
        has_wildcard(&self.escaped)
    }

    /// Whether it could turn out to be, or to hold, an option.
    pub fn may_be_option(&self) -> bool {
        let is_open_option = self.escaped.starts_with('-')
            && self
                .escaped
                .split('=')
                .next()
                .is_some_and(|name| name.contains([VARIABLE, OUTPUT]));
        self.escaped.starts_with([VARIABLE, OUTPUT]) || self.may_split() || is_open_option
    }

    pub fn may_split(&self) -> bool {
        self.escaped.contains(SPLITS)
    }

    /// The word with its unknown variables empty, if nothing else in it is unknown.
    pub fn if_unset(&self) -> Option<Self> {
        let is_only_variables = !self.escaped.contains([OUTPUT, TAME, FOUND]);
        is_only_variables.then(|| Self::pattern(self.escaped.replace([VARIABLE, SPLITS], "")))
    }

    /// The part after the first `count` bytes of the text, which are an option's name.
    pub fn skip(&self, count: usize) -> Self {
        let text = self.text();
        let rest = text.get(count..).unwrap_or_default();
        Self::literal(rest)
    }

    pub fn replace(&self, placeholder: &str, with: &Word) -> Self {
        let placeholder = placeholder.to_string();
        let text = self.text();
        if text.contains(&placeholder) {
            Self::literal(&text.replace(&placeholder, &with.text()))
        } else {
            self.clone()
        }
    }
}

pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        escaped.extend(
            SPECIAL
                .contains(&character)
                .then_some('\\')
                .into_iter()
                .chain([character]),
        );
    }
    escaped
}

pub fn unescape(escaped: &str) -> String {
    let mut characters = escaped.chars();
    std::iter::from_fn(|| {
        characters.next().map(|next| {
            if next == '\\' {
                characters.next().unwrap_or('\\')
            } else {
                next
            }
        })
    })
    .collect()
}

pub fn has_wildcard(escaped: &str) -> bool {
    let mut rest = escaped;
    while let Some(at) = rest.find(['\\', '*', '?', '[']) {
        match (&rest[at..=at], &rest[at + 1..]) {
            ("\\", after) => {
                rest = after
                    .get(after.chars().next().map_or(0, char::len_utf8)..)
                    .unwrap_or_default()
            }
            ("[", after) if !after.contains(']') => rest = after,
            _ => return true,
        }
    }
    false
}
