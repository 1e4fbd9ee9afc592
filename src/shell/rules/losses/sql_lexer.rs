//! Splits SQL into statements and tokens, leaving out its comments.

use crate::shell::syntax::scan::{before, closing};
use crate::shell::syntax::word::is_marker;

#[derive(Clone, Copy, PartialEq)]
pub enum SqlFlavor {
    Postgres,
    /// Also ClickHouse, which shares its comments, escapes and names.
    MySql,
    SqlServer,
    Sqlite,
    /// Cassandra's, in which a keyspace is the database.
    Cql,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SqlToken<'a> {
    /// A keyword, name or number.
    Bare(&'a str),
    /// A name in quotes or brackets.
    Quoted(&'a str),
    Text(&'a str),
    Sign(char),
    /// A line for the client itself, such as `\c shop`. It ends a statement.
    Meta(&'a str),
}

impl SqlToken<'_> {
    /// Whether it is one of the keywords.
    pub fn is(&self, keywords: &str) -> bool {
        let Self::Bare(word) = self else { return false };
        let mut keywords = keywords.split(' ');
        keywords.any(|keyword| keyword.eq_ignore_ascii_case(word))
    }
}

pub fn statements(text: &str, flavor: SqlFlavor) -> Vec<Vec<SqlToken<'_>>> {
    let mut lexer = SqlLexer {
        flavor,
        delimiter: ";",
        done: Vec::new(),
        current: Vec::new(),
    };
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        rest = rest.get(lexer.take(first, rest)..).unwrap_or_default();
    }
    lexer.end_statement();
    lexer.done
}

/// Each `take` method is given the text that is left, and returns how many bytes of it it used.
struct SqlLexer<'a> {
    flavor: SqlFlavor,
    delimiter: &'a str,
    done: Vec<Vec<SqlToken<'a>>>,
    current: Vec<SqlToken<'a>>,
}

impl<'a> SqlLexer<'a> {
    fn take(&mut self, first: char, rest: &'a str) -> usize {
        if rest.starts_with(self.delimiter) {
            return self.take_delimiter(rest);
        }
        if let Some(length) = self.comment_length(rest) {
            return length;
        }
        match first {
            _ if first.is_whitespace() => first.len_utf8(),
            '\'' => self.take_quoted(rest, '\'', SqlToken::Text),
            '"' | '`' => self.take_quoted(rest, first, SqlToken::Quoted),
            '[' if matches!(self.flavor, SqlFlavor::SqlServer | SqlFlavor::Sqlite) => {
                self.take_quoted(rest, ']', SqlToken::Quoted)
            }
            '$' if let Some(length) = self.take_dollar_quoted(rest) => length,
            '\\' => self.take_meta(rest),
            '.' if self.current.is_empty() => self.take_meta(rest),
            _ if is_name_part(first) => self.take_word(rest),
            _ => {
                self.current.push(SqlToken::Sign(first));
                first.len_utf8()
            }
        }
    }

    fn end_statement(&mut self) {
        if !self.current.is_empty() {
            self.done.push(std::mem::take(&mut self.current));
        }
    }

    /// The rows of a `COPY ... FROM stdin` follow it, up to a line with `\.`.
    fn take_delimiter(&mut self, rest: &str) -> usize {
        let has_rows = self.current.first().is_some_and(|first| first.is("copy"))
            && self.current.iter().any(|token| token.is("stdin"));
        self.end_statement();
        if has_rows {
            return rest.find("\n\\.").map_or(rest.len(), |at| at + 3);
        }
        self.delimiter.len()
    }

    fn comment_length(&self, rest: &str) -> Option<usize> {
        let is_line_comment = rest.starts_with("--")
            || (self.flavor == SqlFlavor::MySql && rest.starts_with('#'))
            || (self.flavor == SqlFlavor::Cql && rest.starts_with("//"));
        if is_line_comment {
            return Some(before(rest, &['\n']).len());
        }
        // MySQL runs what is in `/*!40000 ... */`.
        if let Some(code) = rest.strip_prefix("/*!") {
            let code = code.trim_start_matches(|letter: char| letter.is_ascii_digit());
            return Some(rest.len() - code.len());
        }
        let inside = rest.strip_prefix("/*")?;
        Some(inside.find("*/").map_or(rest.len(), |at| at + 4))
    }

    /// A doubled quote reads as two strings in a row, which hides just as much.
    fn take_quoted(
        &mut self,
        rest: &'a str,
        end: char,
        token: fn(&'a str) -> SqlToken<'a>,
    ) -> usize {
        let inside = &rest[1..];
        let follows_e = self.current.last().is_some_and(|last| last.is("e"));
        let length = if self.flavor == SqlFlavor::MySql || follows_e {
            closing(inside, end)
        } else {
            before(inside, &[end]).len()
        };
        self.current.push(token(&inside[..length]));
        length + 2
    }

    /// Takes `$tag$ ... $tag$`.
    fn take_dollar_quoted(&mut self, rest: &'a str) -> Option<usize> {
        let after_tag = rest[1..].trim_start_matches(|c: char| c.is_alphabetic() || c == '_');
        if self.flavor != SqlFlavor::Postgres || !after_tag.starts_with('$') {
            return None;
        }
        let (tag, inside) = rest.split_at(rest.len() - after_tag.len() + 1);
        let length = inside.find(tag).unwrap_or(inside.len());
        self.current.push(SqlToken::Text(&inside[..length]));
        Some(length + 2 * tag.len())
    }

    fn take_meta(&mut self, rest: &'a str) -> usize {
        let line = before(rest, &['\n', ';']);
        // These belong to the query before them.
        if !line.starts_with("\\g") {
            self.end_statement();
        }
        self.current.push(SqlToken::Meta(line));
        self.end_statement();
        line.len()
    }

    fn take_word(&mut self, rest: &'a str) -> usize {
        let length = rest.find(|letter| !is_name_part(letter));
        let word = SqlToken::Bare(&rest[..length.unwrap_or(rest.len())]);
        let length = length.unwrap_or(rest.len());
        if self.current.is_empty() && word.is("delimiter") {
            let line = before(rest, &['\n']);
            self.delimiter = line.split_whitespace().nth(1).unwrap_or(";");
            return line.len();
        }
        // SQL Server needs nothing between two statements.
        let starts_statement = word.is("go use truncate rollback commit select insert print")
            || (word.is("drop delete") && !self.is_in_clause());
        let is_in_routine = self.current.first().is_some_and(|first| first.is("create"))
            && self
                .current
                .iter()
                .take(4)
                .any(|token| token.is("proc procedure trigger"));
        // Nor does MySQL's client after `use shop`.
        let follows_use = matches!(&self.current[..], [first, _] if first.is("use"));
        let splits = starts_statement && (!is_in_routine || word.is("go"));
        if follows_use || (self.flavor == SqlFlavor::SqlServer && splits) {
            self.end_statement();
        }
        if !(self.flavor == SqlFlavor::SqlServer && word.is("go")) {
            self.current.push(word);
        }
        length
    }

    /// As in `ON DELETE CASCADE` or `GRANT DELETE`.
    fn is_in_clause(&self) -> bool {
        self.current.last().is_some_and(|last| {
            last.is("on then grant deny revoke") || *last == SqlToken::Sign(',')
        })
    }
}

fn is_name_part(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '#' || is_marker(letter)
}
