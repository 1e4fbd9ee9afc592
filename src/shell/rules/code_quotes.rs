//! Rewrites Perl's and Ruby's other ways to quote, such as `q(a)` and `%w[a b]`, as plain strings.

use crate::shell::syntax::scan::{before, closing};

#[derive(Clone, Copy)]
enum QuotedText {
    String,
    Words,
    Command,
}

const PERL: &[(&str, QuotedText)] = &[
    ("qq", QuotedText::String),
    ("qw", QuotedText::Words),
    ("qx", QuotedText::Command),
    ("q", QuotedText::String),
];
const RUBY: &[(&str, QuotedText)] = &[
    ("%q", QuotedText::String),
    ("%Q", QuotedText::String),
    ("%w", QuotedText::Words),
    ("%W", QuotedText::Words),
    ("%x", QuotedText::Command),
    ("%", QuotedText::String),
];
const DELIMITERS: &str = "([{</|!#^~:'\"";

pub fn made_plain(program: &str, code: &str) -> String {
    let operators = match program {
        "perl" => PERL,
        "ruby" => RUBY,
        _ => return code.into(),
    };
    let mut plain = String::new();
    let mut rest = code;
    while let Some(first) = rest.chars().next() {
        let is_name_part = |letter: char| letter.is_alphanumeric() || "_$@%".contains(letter);
        let rewritten = match first {
            '<' => angle_glob(rest),
            _ if plain.ends_with(is_name_part) => None,
            _ => operators.iter().find_map(|one| quoted(rest, *one)),
        };
        if let Some((text, after)) = rewritten {
            plain += &text;
            rest = after;
        } else {
            let (kept, after) = rest.split_at(length_to_keep(rest, first));
            plain += kept;
            rest = after;
        }
    }
    plain
}

/// One character, an escape, or a plain string. That ends with its line, as it may be a comment's apostrophe.
fn length_to_keep(code: &str, first: char) -> usize {
    let length = match first {
        '\'' | '"' => before(&code[1..1 + closing(&code[1..], first)], &['\n']).len() + 2,
        '\\' => 2,
        _ => 1,
    };
    code.ceil_char_boundary(length)
}

/// The plain form of the quote that starts `code`, and what follows it.
fn quoted<'c>(code: &'c str, (operator, kind): (&str, QuotedText)) -> Option<(String, &'c str)> {
    let mut after = code.strip_prefix(operator)?;
    // Only Perl allows a space here. To Ruby, that is a remainder.
    if operator.starts_with('q') && after.trim_start().starts_with(['(', '[', '{']) {
        after = after.trim_start();
    }
    let open = after
        .chars()
        .next()
        .filter(|open| DELIMITERS.contains(*open))?;
    let inside = &after[1..];
    let end = end_of_quote(inside, open);
    let text = &inside[..end];
    let plain = match kind {
        QuotedText::String => as_string(text),
        QuotedText::Words => Vec::from_iter(text.split_whitespace().map(as_string)).join(", "),
        QuotedText::Command => format!("system({})", as_string(text)),
    };
    Some((plain, inside.get(end + 1..).unwrap_or_default()))
}

/// Brackets nest, and quotes inside them mean nothing.
fn end_of_quote(inside: &str, open: char) -> usize {
    let close = match open {
        '(' => ')',
        '[' => ']',
        '{' => '}',
        '<' => '>',
        _ => return closing(inside, open),
    };
    let mut depth = 1;
    let mut letters = inside.char_indices();
    while let Some((at, letter)) = letters.next() {
        match letter {
            '\\' => _ = letters.next(),
            _ if letter == open => depth += 1,
            _ if letter == close && depth == 1 => return at,
            _ if letter == close => depth -= 1,
            _ => {}
        }
    }
    inside.len()
}

/// Perl's `<~/photos/*>`.
fn angle_glob(code: &str) -> Option<(String, &str)> {
    let pattern = before(&code[1..], &['<', '>', ' ', '\n', '\'', '"']);
    let after = code[1 + pattern.len()..].strip_prefix('>')?;
    let is_path = pattern.contains('/');
    is_path.then(|| (format!(" glob({})", as_string(pattern)), after))
}

fn as_string(text: &str) -> String {
    if text.contains('\'') {
        format!("\"{}\"", text.replace('"', "\\\""))
    } else {
        format!("'{text}'")
    }
}
