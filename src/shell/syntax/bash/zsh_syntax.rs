//! Respells the syntax that only zsh has as bash that reaches at least the same paths.

use super::boundaries::{HeredocOpener, NO_TREE, word_length};
use crate::shell::syntax::scan::{before, is_among};

/// An operator comes before any other that it starts with.
const REDIRECTS: &[(&str, &str)] = &[
    (">>&!", "&>> "),
    (">>&|", "&>> "),
    (">>&", "&>> "),
    (">>!", ">> "),
    (">>|", ">> "),
    (">&!", "&> "),
    (">&|", "&> "),
    ("&>|", "&> "),
    (">!", "> "),
    ("<<<", "<<<"),
];
const BEFORE_COMMANDS: &str = "{ ! if then elif else while until do time";
/// A qualifier made of these only picks among the matches, or sorts them.
const NARROWING: &str = "./@=p*%rwxAIERWXsStFNnoOLlmachdkKUG^-,[]0123456789";
/// Stands for the paths that cannot be worked out.
const UNKNOWN_WORD: &str = " $(:)";
/// No longer range or group is looked for.
const MAX_PATTERN_BYTES: usize = 256;

/// `None` if the script has no such syntax.
pub fn respell(source: &str) -> Option<String> {
    if !source.contains(['<', '>', '(']) {
        return None;
    }
    let mut speller = ZshSpeller::default();
    let mut rest = source;
    while !rest.is_empty() {
        // After a quote that is never closed, no shell runs anything.
        let Some(length) = speller.take(rest) else {
            speller.output += rest;
            break;
        };
        rest = &rest[length..];
    }
    (speller.output != source).then_some(speller.output)
}

/// Each `take` method is given the text that is left, and returns how many bytes of it it used.
#[derive(Default)]
struct ZshSpeller<'a> {
    output: String,
    /// Where in the output the present word starts.
    word_start: usize,
    /// The first word of the present command, once that word has ended.
    program: Option<String>,
    heredocs: Vec<HeredocOpener<'a>>,
}

impl<'a> ZshSpeller<'a> {
    fn take(&mut self, rest: &'a str) -> Option<usize> {
        if let Some((zsh, bash)) = REDIRECTS.iter().find(|(zsh, _)| rest.starts_with(zsh)) {
            self.end_word(bash);
            return Some(zsh.len());
        }
        if let Some(length) = range_length(rest) {
            self.output += "[0-9]*";
            return Some(length);
        }
        if let Some(length) = self.take_group(rest) {
            return Some(length);
        }
        if rest.starts_with("<<") {
            return self.take_opener(rest);
        }
        if rest.starts_with('#') && self.word().is_empty() {
            let comment = before(rest, &['\n']);
            self.output += comment;
            self.word_start = self.output.len();
            return Some(comment.len());
        }
        match word_length(rest, NO_TREE)? {
            0 => Some(self.take_separator(rest)),
            length => {
                self.output += rest.get(..length)?;
                Some(length)
            }
        }
    }

    fn word(&self) -> &str {
        &self.output[self.word_start..]
    }

    fn end_word(&mut self, separator: &str) {
        let word = self.word();
        if self.program.is_none() && !word.is_empty() && !is_among(BEFORE_COMMANDS, word) {
            self.program = Some(word.into());
        }
        self.output += separator;
        self.word_start = self.output.len();
    }

    fn take_separator(&mut self, rest: &str) -> usize {
        let mut length = 1;
        if rest.starts_with('\n') {
            for opener in self.heredocs.drain(..) {
                length += opener.read(&rest[length..]).1;
            }
        }
        self.end_word(&rest[..length]);
        if rest.starts_with(['\n', ';', '&', '|', '(', ')']) {
            self.program = None;
        }
        length
    }

    fn take_opener(&mut self, rest: &'a str) -> Option<usize> {
        let after = rest[2..].trim_start_matches(['-', ' ', '\t']);
        let delimiter = after.get(..word_length(after, NO_TREE)?)?;
        self.heredocs.push(HeredocOpener {
            delimiter,
            strips_tabs: rest.starts_with("<<-"),
        });
        let length = rest.len() - after.len() + delimiter.len();
        self.end_word(&rest[..length]);
        Some(length)
    }

    /// Takes `(a|b)` in an argument, or a qualifier such as `(.)` at its end.
    fn take_group(&mut self, rest: &str) -> Option<usize> {
        let inside = enclosed(rest, b'(', b')')?;
        let has_own_brackets = is_among("[[ case", self.program.as_deref()?);
        let is_code = inside.is_empty() || inside.contains(['(', ';', '\n']);
        if has_own_brackets || is_code || self.word().ends_with('=') {
            return None;
        }
        let length = inside.len() + 2;
        let ends_word = word_length(&rest[length..], NO_TREE) == Some(0);
        if ends_word && !inside.contains('|') && !self.word().is_empty() {
            self.qualify(inside);
        } else if inside.contains([' ', '\t']) {
            return None;
        } else if inside.contains('|') && !inside.contains([',', '{', '}', '<']) {
            self.output += &format!("{{{}}}", inside.replace('|', ","));
        } else if ends_word && self.word().is_empty() {
            return None;
        } else {
            self.output.push('*');
        }
        Some(length)
    }

    /// All that the word matches is kept, since which of it the qualifier picks is not worked out.
    fn qualify(&mut self, qualifier: &str) {
        let name = self.word_start + self.word().rfind('/').map_or(0, |slash| slash + 1);
        if qualifier.contains('D') && self.output[name..].starts_with('*') {
            self.output.insert_str(name, "{,.}");
        }
        // Before a number `+` means "more than". Before a name it calls a function.
        let mut after_plus = qualifier.split('+').skip(1);
        let compares = after_plus.all(|rest| rest.starts_with(|next: char| next.is_ascii_digit()));
        let is_narrowing = |letter| letter == '+' || NARROWING.contains(letter);
        if !compares || !qualifier.chars().all(is_narrowing) {
            self.output += UNKNOWN_WORD;
        }
    }
}

/// The text between an `open` that starts `text` and the next `close`.
fn enclosed(text: &str, open: u8, close: u8) -> Option<&str> {
    let rest = text.strip_prefix(char::from(open))?;
    let mut bytes = rest.bytes().take(MAX_PATTERN_BYTES);
    Some(&rest[..bytes.position(|byte| byte == close)?])
}

/// The length of a range of numbers, such as `<1-5>` or `<->`, that starts the text.
fn range_length(text: &str) -> Option<usize> {
    let inside = enclosed(text, b'<', b'>')?;
    let (low, high) = inside.split_once('-')?;
    let mut digits = low.bytes().chain(high.bytes());
    digits
        .all(|byte| byte.is_ascii_digit())
        .then_some(inside.len() + 2)
}
