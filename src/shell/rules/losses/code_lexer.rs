//! Splits JavaScript, Python, Ruby or PHP into statements, so that a call can be told from a mention of one.

use crate::shell::syntax::scan::{before, closing};
use crate::shell::syntax::word::Word;

/// What is left in the code of each string.
pub const STRING: &str = "\"\"";

#[derive(Default)]
pub struct CodeStatement {
    /// Without blanks or comments, and with [`STRING`] for each string.
    pub code: String,
    pub strings: Vec<String>,
}

impl CodeStatement {
    /// The string that starts at this place in the code, if it is a whole argument. Otherwise a marker.
    pub fn string_at(&self, at: usize) -> String {
        let string = self.strings.get(self.code[..at].matches(STRING).count());
        match string.filter(|_| self.code[at..].starts_with("\"\")")) {
            Some(string) => string.clone(),
            None => Word::unknown().text(),
        }
    }

    pub fn argument_of(&self, function: &str) -> Option<String> {
        Some(self.string_at(self.code.rfind(function)? + function.len()))
    }
}

/// `comment` starts one that runs to the end of its line.
pub fn statements(text: &str, comment: &str) -> Vec<CodeStatement> {
    let mut done = Vec::new();
    let mut current = CodeStatement::default();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        match first {
            _ if rest.starts_with(comment) => length = before(rest, &['\n']).len(),
            '/' if rest.starts_with("/*") => {
                length = rest.find("*/").map_or(rest.len(), |at| at + 2)
            }
            '\'' | '"' | '`' => {
                let (string, quote_length) = string_starting(rest, first);
                current.strings.push(string.into());
                current.code += STRING;
                length = string.len() + 2 * quote_length;
            }
            // A call may go on in the next line.
            '\n' if current.code.ends_with(['(', '{', '.']) || continues_call(rest) => {}
            ';' | '\n' => done.push(std::mem::take(&mut current)),
            // MongoDB's `use shop` has no parentheses.
            ' ' if current.code == "use" => current.code.push(' '),
            _ if first.is_whitespace() => {}
            _ => current.code.push(first),
        }
        rest = rest.get(length..).unwrap_or_default();
    }
    done.push(current);
    done
}

/// The string that `text` starts with, and how many quotes stand on each side of it.
fn string_starting(text: &str, quote: char) -> (&str, usize) {
    let triple = quote.to_string().repeat(3);
    match text.strip_prefix(&triple) {
        Some(inside) => (&inside[..inside.find(&triple).unwrap_or(inside.len())], 3),
        None => (&text[1..][..closing(&text[1..], quote)], 1),
    }
}

fn continues_call(from_line_end: &str) -> bool {
    let next = from_line_end[1..].trim_start_matches([' ', '\t']);
    next.starts_with(['.', ')'])
}
