//! Where the shell would end a word or a here-document, going by the text alone.

use crate::shell::syntax::scan::{balanced, closing};

/// Given the offset of a `$(`, `${` or `<(` in a word, says where it ends, if the parser knows.
pub type SubstitutionEnds<'a> = &'a dyn Fn(usize) -> Option<usize>;

/// For text that has no parse tree. Its substitutions are ended by counting brackets.
pub const NO_TREE: SubstitutionEnds<'static> = &|_| None;

/// The length of the word at the start of `text`, or `None` if a quote in it is never closed.
pub fn word_length(text: &str, ends: SubstitutionEnds) -> Option<usize> {
    let mut at = 0;
    let mut in_double_quotes = false;
    while let Some(character) = text.get(at..)?.chars().next() {
        let rest = &text[at + character.len_utf8()..];
        let after_brackets = |open, close| match ends(at) {
            Some(end) if end > at => end,
            _ => at + 3 + balanced(&rest[1..], open, close),
        };
        at = match character {
            '\\' => at + 1 + rest.chars().next().map_or(0, char::len_utf8),
            '`' => at + 2 + closing(rest, '`'),
            '$' if rest.starts_with('(') => after_brackets('(', ')'),
            '$' if rest.starts_with('{') => after_brackets('{', '}'),
            '"' => {
                in_double_quotes = !in_double_quotes;
                at + 1
            }
            _ if in_double_quotes => at + character.len_utf8(),
            '$' if rest.starts_with('\'') => at + 3 + closing(&rest[1..], '\''),
            '\'' => at + 2 + rest.find('\'')?,
            '<' | '>' if rest.starts_with('(') => after_brackets('(', ')'),
            ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>' => break,
            _ => at + character.len_utf8(),
        };
    }
    if in_double_quotes { None } else { Some(at) }
}

/// The text of a here-document or here-string.
#[derive(Clone, Copy)]
pub struct Heredoc<'a> {
    pub body: &'a str,
    /// Quotes keep the shell from expanding the body.
    pub is_quoted: bool,
}

/// What opens a here-document, such as `<<-'EOF'`.
pub struct HeredocOpener<'a> {
    /// As it was written, with any quotes.
    pub delimiter: &'a str,
    pub strips_tabs: bool,
}

impl HeredocOpener<'_> {
    /// The here-document whose body starts `text`, and the offset after its closing line.
    pub fn read<'t>(&self, text: &'t str) -> (Heredoc<'t>, usize) {
        let is_quoted = self.delimiter.contains(['\'', '"', '\\']);
        // A delimiter with an unclosed quote makes the command unknown anyway. It is taken for
        // empty, so that the lines after the first blank one are still judged.
        let delimiter = shell_words::split(self.delimiter).unwrap_or_default();
        let delimiter = delimiter.concat();
        let mut at = 0;
        for line in text.split_inclusive('\n') {
            let mut content = line.trim_end_matches('\n');
            if self.strips_tabs {
                content = content.trim_start_matches('\t');
            }
            if content == delimiter {
                let body = &text[..at];
                return (Heredoc { body, is_quoted }, at + line.len());
            }
            at += line.len();
        }
        let body = text;
        (Heredoc { body, is_quoted }, text.len())
    }
}
