//! Finds the calls of drivers and ORMs with which code on the command line empties a database.

use super::code_lexer::{self, CodeStatement, STRING};
use super::erasure::{Erased, Erasure};
use super::sql;
use super::sql_lexer::SqlFlavor;
use crate::shell::syntax::word::Word;

/// Calls as they read once blanks are gone and strings are emptied.
const EMPTYING_CALLS: &[(&str, Erased)] = &[
    (".drop_all(", Erased::AllTables),
    (".drop_all,", Erased::AllTables),
    (".drop_all)", Erased::AllTables),
    (".sync({force:true", Erased::AllTables),
    ("::dropAllTables(", Erased::AllTables),
    (".drop_database(", Erased::Database),
    (".dropDatabase(", Erased::Database),
    (".drop_collection(", Erased::Collection),
    (".dropCollection(", Erased::Collection),
    (".objects.all().delete(", Erased::Rows),
    (".query.delete(", Erased::Rows),
    (".deleteMany()", Erased::Rows),
    (".deleteMany({})", Erased::Rows),
    ("::truncate()", Erased::Rows),
    ("->truncate()", Erased::Rows),
    (".delete_many({})", Erased::Documents),
    (".flushdb(", Erased::Keys),
    (".flushDb(", Erased::Keys),
    (".flushall(", Erased::Server),
    (".flushAll(", Erased::Server),
];
/// Active Record's, which take every row if they are called on the model itself.
const MODEL_CALLS: &[&str] = &[".delete_all", ".destroy_all"];
/// What stands before a string that is run as SQL.
const SQL_CALLS: &str = ".execute .execute(text .exec_driver_sql .query .raw .unsafe .$executeRaw \
    .$executeRawUnsafe .$queryRaw .$queryRawUnsafe .execute(sql awaitsql ::statement ::unprepared";
/// Their databases are files, which the snapshot before the command holds.
const FILE_DATABASES: &[&str] = &["sqlite", "duckdb"];
const SERVER_DATABASES: &[&str] = &["postgres", "psycopg", "asyncpg", "mysql", "mongo", "redis"];

/// `comment` starts a comment in the code's language.
pub fn erasures(text: &str, comment: &str) -> Vec<Erasure> {
    let lower = text.to_lowercase();
    let mentions = |names: &[&str]| names.iter().any(|name| lower.contains(name));
    if mentions(FILE_DATABASES) && !mentions(SERVER_DATABASES) {
        return Vec::new();
    }
    let mut found = Vec::new();
    let mut queries = Vec::new();
    for statement in code_lexer::statements(text, comment) {
        found.extend(by_calls(&statement.code));
        queries.extend(queries_in(&statement));
    }
    found.extend(sql::erasures(&queries.join("\n;\n"), SqlFlavor::Postgres));
    found
}

/// Whether the code may connect to another database than the app's own.
pub fn chooses_database(text: &str) -> bool {
    let lower = text.to_lowercase();
    let mut signs = ["://", "connect", "using", "client(", "environ", "redis"].iter();
    signs.any(|sign| lower.contains(sign))
}

fn by_calls(code: &str) -> Vec<Erasure> {
    let mut found = Vec::new();
    for &(call, erased) in EMPTYING_CALLS {
        if let Some((receiver, _)) = code.split_once(call) {
            let name = match erased {
                Erased::Rows | Erased::Documents => Some(last_name(receiver)),
                Erased::Collection => Some(Word::unknown().text()),
                _ => None,
            };
            found.push(Erasure {
                erased,
                name,
                database: None,
            });
        }
    }
    for (receiver, _) in MODEL_CALLS.iter().filter_map(|call| code.split_once(call)) {
        let model = last_name(
            receiver
                .trim_end_matches(".all")
                .trim_end_matches(".unscoped"),
        );
        // Without its blank, `puts User` is one word.
        let model = model.strip_prefix("puts").unwrap_or(&model);
        if model.starts_with(char::is_uppercase) {
            found.push(Erasure {
                erased: Erased::Rows,
                name: Some(model.into()),
                database: None,
            });
        }
    }
    found
}

/// The name that the code ends in, or else a marker.
fn last_name(code: &str) -> String {
    let start = code.trim_end_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
    match &code[start.len()..] {
        "" => Word::unknown().text(),
        name => name.into(),
    }
}

/// The strings that a statement runs as SQL. A marker stands for what is joined to one.
fn queries_in(statement: &CodeStatement) -> Vec<String> {
    let code = &statement.code;
    let mut queries = Vec::new();
    for ((at, _), string) in code.match_indices(STRING).zip(&statement.strings) {
        let callee = code[..at].trim_end_matches("(f").trim_end_matches('(');
        if !SQL_CALLS
            .split_whitespace()
            .any(|call| callee.ends_with(call))
        {
            continue;
        }
        let mut query = string.replace("\\\"", "\"").replace("\\n", "\n");
        if code[at + STRING.len()..].starts_with(['+', '"']) {
            // The rest may well be a condition.
            query += &format!("{} where x", Word::unknown().text());
        }
        queries.push(query);
    }
    queries
}
