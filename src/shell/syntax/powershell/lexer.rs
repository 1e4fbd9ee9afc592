//! Splits PowerShell text into statements and tokens.

use super::token::{StatementEnd, Token};
use crate::shell::syntax::scan::{balanced_with, before};

pub struct Statement {
    pub tokens: Vec<Token>,
    pub end: StatementEnd,
}

pub struct SplitScript {
    /// `None` if a quote, comment or `${` is never closed.
    pub statements: Option<Vec<Statement>>,
    /// The text of each `$(...)` inside a string.
    pub subexpressions: Vec<String>,
}

pub fn split(text: &str) -> SplitScript {
    // PowerShell takes typographic quotes and dashes for plain ones.
    let text = text
        .replace(['\u{2018}', '\u{2019}', '\u{201a}', '\u{201b}'], "'")
        .replace(['\u{201c}', '\u{201d}', '\u{201e}'], "\"")
        .replace(['\u{2013}', '\u{2014}'], "-");
    let mut lexer = Lexer::default();
    let statements = lexer.take_all(&text);
    SplitScript {
        statements,
        subexpressions: lexer.subexpressions,
    }
}

/// Each `take` method is given the text that is left, and returns how many bytes of it it used.
#[derive(Default)]
struct Lexer {
    statements: Vec<Statement>,
    /// Those of the statement that is being read.
    tokens: Vec<Token>,
    subexpressions: Vec<String>,
    /// Nothing has ended the last token, so more text is added to it.
    is_in_token: bool,
}

impl Lexer {
    fn take_all(&mut self, text: &str) -> Option<Vec<Statement>> {
        let mut rest = text;
        while let Some(character) = rest.chars().next() {
            rest = &rest[self.take(character, rest)?..];
        }
        self.end_statement(StatementEnd::Other);
        Some(std::mem::take(&mut self.statements))
    }

    fn take(&mut self, character: char, rest: &str) -> Option<usize> {
        let length = match character {
            '<' if rest.starts_with("<#") => self.skip(rest.find("#>")? + 2),
            '#' if !self.is_in_token => self.skip(before(rest, &['\n', '\r']).len()),
            '@' if rest[1..].starts_with(['\'', '"']) => self.take_here_string(rest)?,
            '\'' | '"' => self.take_string(character, rest)?,
            '`' => self.take_escape(rest),
            '$' if rest.starts_with("${") => {
                let length = rest.find('}')? + 1;
                self.append(&rest[..length], None);
                length
            }
            '>' => self.take_redirect(rest),
            '1'..='6' | '*' if !self.is_in_token && rest[1..].starts_with('>') => {
                1 + self.take_redirect(&rest[1..])
            }
            '&' if self.tokens.is_empty() && !rest.starts_with("&&") => {
                self.push_alone("&", None);
                1
            }
            ';' | '|' | '&' | '\n' | '\r' | '(' | ')' | '{' | '}' => {
                self.end_statement(ending_at(character));
                if rest.starts_with("&&") { 2 } else { 1 }
            }
            _ if character == ',' || character.is_whitespace() => self.skip(character.len_utf8()),
            _ => self.take_plain(character),
        };
        Some(length)
    }

    fn skip(&mut self, length: usize) -> usize {
        self.is_in_token = false;
        length
    }

    fn end_statement(&mut self, end: StatementEnd) {
        let tokens = std::mem::take(&mut self.tokens);
        self.statements.push(Statement { tokens, end });
        self.is_in_token = false;
    }

    /// Adds a token that joins neither the text before it nor the text after it.
    fn push_alone(&mut self, text: &str, quote: Option<char>) {
        self.tokens.push(Token {
            text: text.into(),
            is_quoted: quote.is_some(),
            is_verbatim: quote == Some('\''),
        });
        self.is_in_token = false;
    }

    /// Adds text to the token that is being read, or starts one.
    fn append(&mut self, text: &str, quote: Option<char>) {
        match self.tokens.last_mut() {
            Some(last) if self.is_in_token => {
                last.text += text;
                last.is_verbatim &= quote == Some('\'');
            }
            _ => self.push_alone(text, quote),
        }
        self.is_in_token = true;
    }

    /// Takes `@'...'@` or `@"..."@`.
    fn take_here_string(&mut self, rest: &str) -> Option<usize> {
        let quote = &rest[1..2];
        let end = rest.find(&format!("\n{quote}@"))?;
        let content = &rest[2..end];
        if quote == "\""
            && let Some((_, code)) = content.split_once("$(")
        {
            self.subexpressions.push(code.into());
        }
        self.push_alone(content, Some('\''));
        Some(end + 3)
    }

    fn take_string(&mut self, quote: char, rest: &str) -> Option<usize> {
        let end = if quote == '"' {
            self.end_of_double_quotes(rest)?
        } else {
            1 + rest[1..].find('\'')?
        };
        self.append(&rest[1..end], Some(quote));
        Some(end + 1)
    }

    /// The offset of the closing quote. Subexpressions on the way are collected.
    fn end_of_double_quotes(&mut self, rest: &str) -> Option<usize> {
        let mut characters = rest.char_indices().skip(1);
        loop {
            match characters.next()? {
                (at, '"') => return Some(at),
                (_, '`') => _ = characters.next(),
                (at, '$') if rest[at + 1..].starts_with('(') => {
                    let start = at + 2;
                    // A backslash hides nothing in PowerShell.
                    let end = start + balanced_with(&rest[start..], '(', ')', None);
                    self.subexpressions.push(rest[start..end].into());
                    characters.find(|(next, _)| *next >= end)?;
                }
                _ => {}
            }
        }
    }

    /// Takes a backtick, which escapes a character or continues the line.
    fn take_escape(&mut self, rest: &str) -> usize {
        let after = &rest[1..];
        if after.starts_with("\r\n") {
            return self.skip(3);
        }
        if after.starts_with(['\n', '\r']) {
            return self.skip(2);
        }
        let length = after.chars().next().map_or(0, char::len_utf8);
        self.append(&after[..length], None);
        1 + length
    }

    /// Takes `>` or `>>`, and a `&1` or `&2` after it.
    fn take_redirect(&mut self, rest: &str) -> usize {
        let operator = if rest.starts_with(">>") { ">>" } else { ">" };
        self.push_alone(operator, None);
        let after = &rest[operator.len()..];
        if after.starts_with("&1") || after.starts_with("&2") {
            self.push_alone("&1", None);
            return operator.len() + 2;
        }
        operator.len()
    }

    fn take_plain(&mut self, character: char) -> usize {
        // In `$a=1` the sign is a token of its own. In `--format=x` it is not.
        let follows_variable =
            matches!(&self.tokens[..], [only] if only.text.starts_with(['$', '[']));
        if character == '=' && follows_variable {
            self.push_alone("=", None);
            return 1;
        }
        match self.tokens.last_mut() {
            Some(last) if self.is_in_token => last.text.push(character),
            _ => self.append(&character.to_string(), None),
        }
        character.len_utf8()
    }
}

fn ending_at(character: char) -> StatementEnd {
    match character {
        '|' => StatementEnd::Pipe,
        '(' => StatementEnd::OpenParenthesis,
        '{' => StatementEnd::OpenBrace,
        '}' => StatementEnd::CloseBrace,
        ';' | '&' | '\n' => StatementEnd::Separator,
        _ => StatementEnd::Other,
    }
}
