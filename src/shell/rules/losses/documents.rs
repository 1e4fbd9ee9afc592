//! Finds what MongoDB's scripts, Redis's commands and Cypher destroy wholesale.

use super::code_lexer::{self, CodeStatement};
use super::erasure::{Erased, Erasure};
use crate::shell::syntax::word::Word;

/// Calls as they read once blanks are gone and strings are emptied.
const MONGO_CALLS: &[(&str, Erased)] = &[
    (".dropDatabase(", Erased::Database),
    ("Command({dropDatabase:", Erased::Database),
    (".drop(", Erased::Collection),
    ("Command({drop:", Erased::Collection),
    (".deleteMany({})", Erased::Documents),
    (".deleteMany({},", Erased::Documents),
    (".remove({})", Erased::Documents),
];
/// Of one call in one statement.
const MAX_ERASURES: usize = 50;

pub fn in_mongo_script(text: &str) -> Vec<Erasure> {
    let mut found = Vec::new();
    let mut database = None;
    for statement in code_lexer::statements(text, "//") {
        if let Some(name) = used_database(&statement) {
            database = Some(name);
        }
        for &(call, erased) in MONGO_CALLS {
            for (at, _) in statement.code.match_indices(call).take(MAX_ERASURES) {
                found.push(Erasure {
                    erased,
                    name: (erased != Erased::Database).then(|| collection_before(&statement, at)),
                    database: sibling(&statement).or_else(|| database.clone()),
                });
            }
        }
        // A handle on another database may be kept for later statements.
        if statement.code.starts_with("db=") {
            database = sibling(&statement).or(database);
        } else if statement.code.contains('=') && sibling(&statement).is_some() {
            database = Some(Word::unknown().text());
        }
    }
    found
}

fn used_database(statement: &CodeStatement) -> Option<String> {
    if statement.code.starts_with("use(") {
        return statement.argument_of("use(");
    }
    statement.code.strip_prefix("use ").map(String::from)
}

fn sibling(statement: &CodeStatement) -> Option<String> {
    if statement.code.contains("connect(") || statement.code.contains("Mongo(") {
        return Some(Word::unknown().text());
    }
    statement.argument_of("getSiblingDB(")
}

fn collection_before(statement: &CodeStatement, at: usize) -> String {
    let receiver = &statement.code[..at];
    if receiver.ends_with("getCollection(\"\")") {
        return statement.string_at(at - "\"\")".len());
    }
    match receiver.rsplit_once('.') {
        Some((_, name)) if !name.contains(['(', ')', '[']) && name != "run" => name.into(),
        _ => Word::unknown().text(),
    }
}

/// What stands for the output of a Redis command that lists every key.
pub const EVERY_KEY: &str = "(every key)";

/// There is one command in each line. `input` is what `xargs` may have added to a command.
pub fn in_redis_commands(text: &str, input: &str) -> Vec<Erasure> {
    let mut found = Vec::new();
    let mut database = None;
    for line in text.lines() {
        let mut words = line.split_whitespace();
        let erased = match words.next().map(str::to_lowercase).as_deref() {
            Some("flushall") => Erased::Server,
            Some("flushdb") => Erased::Keys,
            Some("del" | "unlink") if input.trim() == EVERY_KEY => Erased::Keys,
            Some("select") => {
                database = words.next().map(String::from);
                continue;
            }
            _ => continue,
        };
        found.push(Erasure {
            erased,
            name: None,
            database: database.clone(),
        });
    }
    found
}

/// Cypher's `MATCH (n) DETACH DELETE n`, with no label or condition.
pub fn in_cypher(text: &str) -> Vec<Erasure> {
    let takes_all = |statement: &str| {
        let bare = statement.replace(char::is_whitespace, "").to_lowercase();
        let parts = bare
            .strip_prefix("match(")
            .and_then(|rest| rest.split_once(")detachdelete"));
        parts.is_some_and(|(matched, deleted)| matched == deleted)
    };
    let erasure = Erasure {
        erased: Erased::Nodes,
        name: None,
        database: None,
    };
    Vec::from_iter(text.split(';').any(takes_all).then_some(erasure))
}
