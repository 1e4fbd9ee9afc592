//! Finds the statements in SQL that destroy data wholesale.

use std::collections::HashSet;

use super::erasure::{Erased, Erasure};
use super::sql_lexer::SqlToken::{Bare, Meta, Quoted, Sign, Text};
use super::sql_lexer::{self, SqlFlavor, SqlToken};
use crate::shell::syntax::word::Word;

/// Strings that are run as SQL are followed this deep.
const MAX_DEPTH: usize = 3;

pub fn erasures(text: &str, flavor: SqlFlavor) -> Vec<Erasure> {
    let mut session = SqlSession {
        flavor,
        database: None,
        found: Vec::new(),
        committed: None,
        scratch_tables: HashSet::new(),
        is_in_routine: false,
        depth: 0,
    };
    session.run(text);
    session.found
}

/// What the script's queries print, as far as they spell it out. It may be SQL for another client.
pub fn selected_text(text: &str, flavor: SqlFlavor) -> String {
    let mut printed = String::new();
    for tokens in sql_lexer::statements(text, flavor) {
        if tokens.first().is_some_and(|first| first.is("select")) {
            let end = tokens.iter().position(|token| token.is("from"));
            printed += &joined_strings(&tokens[..end.unwrap_or(tokens.len())]);
            printed += "\n;\n";
        }
    }
    printed
}

/// The strings in an expression, with a marker for whatever is joined to them.
fn joined_strings(tokens: &[SqlToken]) -> String {
    let mut text = String::new();
    for token in tokens {
        match token {
            Text(piece) => text += piece,
            Sign('|' | '+') if !text.ends_with(&unknown_name()) => {
                text += &unknown_name();
            }
            _ => {}
        }
    }
    text
}

struct SqlSession {
    flavor: SqlFlavor,
    /// The one that the script has switched to.
    database: Option<String>,
    found: Vec<Erasure>,
    /// In a transaction, how many of those a rollback leaves.
    committed: Option<usize>,
    /// Those that the script has made itself, in lower case.
    scratch_tables: HashSet<String>,
    /// The body of a trigger or procedure is only stored.
    is_in_routine: bool,
    depth: usize,
}

impl SqlSession {
    fn run(&mut self, text: &str) {
        for statement in sql_lexer::statements(text, self.flavor) {
            if self.is_in_routine {
                self.is_in_routine = !matches!(&statement[..], [end] if end.is("end"));
            } else {
                self.statement(&statement);
            }
        }
    }

    fn statement(&mut self, tokens: &[SqlToken]) {
        match tokens {
            [Meta(line)] => self.client_command(line),
            [query @ .., Meta(line)] if line.starts_with("\\gexec") => self.generated(query),
            [first, rest @ ..] if first.is("drop") => self.drop(rest),
            [first, rest @ ..] if first.is("truncate") => self.truncate(rest),
            [first, rest @ ..] if first.is("delete") => self.delete(rest),
            [first, rest @ ..] if first.is("create") => self.create(rest),
            [first, rest @ ..] if first.is("use") => self.database = name_at(rest).0.pop(),
            [first, rest @ ..] if first.is("with") => self.deletes_among(rest),
            // With `ANALYZE`, the statement is really run.
            [first, rest @ ..] if first.is("explain") => {
                if rest.iter().take(4).any(|option| option.is("analyze")) {
                    self.deletes_among(rest);
                }
            }
            [first, .., Text(body)] | [first, Text(body), ..] if first.is("do") => self.block(body),
            [first, rest @ ..] if first.is("exec execute") => self.generated(rest),
            [first, rest @ ..] => self.transaction(first, rest),
            [] => {}
        }
    }

    fn transaction(&mut self, first: &SqlToken, rest: &[SqlToken]) {
        if first.is("begin start") {
            self.committed.get_or_insert(self.found.len());
        } else if first.is("commit end") {
            self.committed = None;
        } else if first.is("rollback abort")
            && !rest.iter().any(|token| token.is("to"))
            && let Some(committed) = self.committed.take()
        {
            self.found.truncate(committed);
        }
    }

    fn client_command(&mut self, line: &str) {
        let words: Vec<&str> = line.split_whitespace().collect();
        match words[..] {
            ["\\c" | "\\connect" | "\\u", name] => {
                self.database = Some(name.trim_matches(['"', '\'']).into());
            }
            ["\\c" | "\\connect" | ".open", _, ..] => self.database = Some(unknown_name()),
            _ => {}
        }
    }

    /// The body of a `DO`, in which statements follow keywords such as `LOOP`.
    fn block(&mut self, body: &str) {
        if self.depth >= MAX_DEPTH {
            return;
        }
        self.depth += 1;
        for tokens in sql_lexer::statements(body, self.flavor) {
            let is_opener = |token: &SqlToken| token.is("begin loop then else");
            let start = tokens.iter().rposition(is_opener).map_or(0, |at| at + 1);
            if tokens
                .get(start)
                .is_some_and(|first| first.is("drop truncate delete execute create"))
            {
                self.statement(&tokens[start..]);
            }
        }
        self.depth -= 1;
    }

    /// Strings that are put together and run, as in `EXECUTE 'DROP TABLE ' || name`.
    fn generated(&mut self, tokens: &[SqlToken]) {
        if self.depth >= MAX_DEPTH {
            return;
        }
        self.depth += 1;
        self.run(&joined_strings(tokens));
        self.depth -= 1;
    }

    fn drop(&mut self, tokens: &[SqlToken]) {
        let Some((object, rest)) = tokens.split_first() else {
            return;
        };
        let erased = match object {
            _ if object.is("database keyspace") => Erased::Database,
            _ if object.is("schema") && self.flavor == SqlFlavor::MySql => Erased::Database,
            _ if object.is("schema") => Erased::Schema,
            _ if object.is("table tables") => Erased::Table,
            _ if object.is("owned") => Erased::Owned,
            _ => return,
        };
        self.erase_each(erased, after_keywords(rest, "if exists by"));
        self.commit_implicitly();
    }

    fn truncate(&mut self, tokens: &[SqlToken]) {
        // ClickHouse can empty all the tables of a database.
        let is_database = tokens.first().is_some_and(|first| first.is("database all"));
        let names = after_keywords(tokens, "table only if exists database all tables from");
        match names.first() {
            None | Some(Sign('-' | '(')) => {}
            _ if is_database => self.erase_each(Erased::Database, names),
            _ => self.erase_each(Erased::Rows, names),
        }
        self.commit_implicitly();
    }

    /// MySQL cannot roll back a change of schema, and commits all that came before it.
    fn commit_implicitly(&mut self) {
        if matches!(self.flavor, SqlFlavor::MySql | SqlFlavor::Cql) {
            self.committed = None;
        }
    }

    fn delete(&mut self, tokens: &[SqlToken]) {
        let condition = match tokens.iter().position(|token| token.is("where")) {
            Some(at) => &tokens[at + 1..],
            None => &[],
        };
        let is_limited = tokens.iter().any(|token| token.is("limit top join"));
        let from = tokens.iter().position(|token| token.is("from"));
        let table = after_keywords(&tokens[from.map_or(0, |at| at + 1)..], "only");
        if !is_limited && !table.is_empty() && always_holds(condition) {
            self.erase(Erased::Rows, name_at(table).0);
        }
    }

    /// Each `DELETE` in a longer statement, up to the parenthesis that closes it.
    fn deletes_among(&mut self, tokens: &[SqlToken]) {
        let mut rest = tokens;
        while let Some(at) = rest.iter().position(|token| token.is("delete")) {
            rest = &rest[at + 1..];
            let mut depth = 0;
            let closes = |token: &SqlToken| {
                depth += i32::from(*token == Sign('(')) - i32::from(*token == Sign(')'));
                depth < 0
            };
            let (own, later) = rest.split_at(rest.iter().position(closes).unwrap_or(rest.len()));
            if own.first().is_some_and(|first| first.is("from")) {
                self.delete(own);
            }
            rest = later;
        }
    }

    fn create(&mut self, tokens: &[SqlToken]) {
        let is_temporary = tokens.iter().take(2).any(|word| word.is("temp temporary"));
        let kind = after_keywords(tokens, "global local temp temporary unlogged");
        if let [table, rest @ ..] = kind
            && table.is("table")
        {
            // With `IF NOT EXISTS`, the table may be an old one.
            let names = after_keywords(rest, "if not exists");
            if is_temporary || names.len() == rest.len() {
                let name = name_at(names).0.join(".").to_lowercase();
                self.scratch_tables.insert(self.qualified(&name));
            }
            return;
        }
        let is_open = tokens
            .iter()
            .any(|token| token.is("trigger procedure function event"))
            && tokens.iter().any(|token| token.is("begin"))
            && !tokens.last().is_some_and(|last| last.is("end"));
        self.is_in_routine = is_open && self.flavor != SqlFlavor::SqlServer;
    }

    fn qualified(&self, table: &str) -> String {
        format!("{} {table}", self.database.as_deref().unwrap_or_default())
    }

    /// For names with commas between them.
    fn erase_each(&mut self, erased: Erased, mut tokens: &[SqlToken]) {
        loop {
            let (parts, rest) = name_at(tokens);
            self.erase(erased, parts);
            match rest {
                [Sign(','), later @ ..] => tokens = later,
                _ => return,
            }
        }
    }

    fn erase(&mut self, erased: Erased, mut parts: Vec<String>) {
        let whole = parts.join(".").to_lowercase();
        let is_scratch = whole.starts_with('#')
            || whole.starts_with("pg_temp.")
            || whole.starts_with("temp.")
            || self.scratch_tables.contains(&self.qualified(&whole));
        if is_scratch && matches!(erased, Erased::Table | Erased::Rows) {
            return;
        }
        let parts_with_database = match (erased, self.flavor) {
            (Erased::Database, _) => 1,
            (_, SqlFlavor::MySql | SqlFlavor::Cql | SqlFlavor::Sqlite) => 2,
            _ => 3,
        };
        let database = if parts.len() >= parts_with_database {
            Some(parts.remove(0))
        } else {
            self.database.clone()
        };
        self.found.push(Erasure {
            erased,
            name: (!parts.is_empty()).then(|| parts.join(".")),
            database,
        });
    }
}

fn unknown_name() -> String {
    Word::unknown().text()
}

fn after_keywords<'t, 'a>(tokens: &'t [SqlToken<'a>], keywords: &str) -> &'t [SqlToken<'a>] {
    &tokens[tokens.iter().take_while(|token| token.is(keywords)).count()..]
}

/// The parts of a name such as `a.b`, and the tokens after it. A client's variable is an unknown name.
fn name_at<'t, 'a>(mut tokens: &'t [SqlToken<'a>]) -> (Vec<String>, &'t [SqlToken<'a>]) {
    let mut parts = Vec::new();
    loop {
        let [Bare(part) | Quoted(part) | Text(part), rest @ ..] = tokens else {
            parts.push(unknown_name());
            return (parts, &[]);
        };
        parts.push(part.to_string());
        match rest {
            [Sign('.'), later @ ..] => tokens = later,
            _ => return (parts, rest),
        }
    }
}

/// Whether there is no condition, or one such as `1 = 1`.
fn always_holds(condition: &[SqlToken]) -> bool {
    let is_end = |token: &SqlToken| token.is("returning") || matches!(token, Meta(_));
    let own = condition.iter().take_while(|token| !is_end(token));
    let bare: Vec<&SqlToken> = own
        .filter(|token| !matches!(token, Sign('(' | ')')))
        .collect();
    match bare[..] {
        [] => true,
        [only] => only.is("true 1"),
        [left, Sign('='), right] => left == right,
        _ => false,
    }
}
