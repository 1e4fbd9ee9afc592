//! Finds what MongoDB's scripts and Redis's commands destroy wholesale.

use super::erasure::{Erased, Erasure};
use crate::shell::syntax::scan::{before, closing};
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
    for statement in mongo_statements(text) {
        if let Some(name) = statement.used_database() {
            database = Some(name);
        }
        for &(call, erased) in MONGO_CALLS {
            for (at, _) in statement.code.match_indices(call).take(MAX_ERASURES) {
                found.push(Erasure {
                    erased,
                    name: (erased != Erased::Database).then(|| statement.collection_before(at)),
                    database: statement.sibling().or_else(|| database.clone()),
                });
            }
        }
        // A handle on another database may be kept for later statements.
        if statement.code.starts_with("db=") {
            database = statement.sibling().or(database);
        } else if statement.code.contains('=') && statement.sibling().is_some() {
            database = Some(Word::unknown().text());
        }
    }
    found
}

#[derive(Default)]
struct MongoStatement {
    /// Without blanks or comments, and with `""` for each string.
    code: String,
    strings: Vec<String>,
}

impl MongoStatement {
    /// The string whose quotes start at this place in the code.
    fn string_at(&self, at: usize) -> String {
        let string = self.strings.get(self.code[..at].matches("\"\"").count());
        match string.filter(|_| self.code[at..].starts_with("\"\")")) {
            Some(string) => string.clone(),
            None => Word::unknown().text(),
        }
    }

    fn argument_of(&self, function: &str) -> Option<String> {
        Some(self.string_at(self.code.rfind(function)? + function.len()))
    }

    fn used_database(&self) -> Option<String> {
        if self.code.starts_with("use(") {
            return self.argument_of("use(");
        }
        self.code.strip_prefix("use ").map(String::from)
    }

    fn sibling(&self) -> Option<String> {
        if self.code.contains("connect(") || self.code.contains("Mongo(") {
            return Some(Word::unknown().text());
        }
        self.argument_of("getSiblingDB(")
    }

    fn collection_before(&self, at: usize) -> String {
        let receiver = &self.code[..at];
        if receiver.ends_with("getCollection(\"\")") {
            return self.string_at(at - "\"\")".len());
        }
        match receiver.rsplit_once('.') {
            Some((_, name)) if !name.contains(['(', ')', '[']) && name != "run" => name.into(),
            _ => Word::unknown().text(),
        }
    }
}

fn mongo_statements(text: &str) -> Vec<MongoStatement> {
    let mut done = Vec::new();
    let mut current = MongoStatement::default();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        match first {
            '/' if rest.starts_with("//") => length = before(rest, &['\n']).len(),
            '/' if rest.starts_with("/*") => {
                length = rest.find("*/").map_or(rest.len(), |at| at + 2)
            }
            '\'' | '"' | '`' => {
                let end = 1 + closing(&rest[1..], first);
                current.strings.push(rest[1..end].into());
                current.code += "\"\"";
                length = end + 1;
            }
            // A call may go on in the next line.
            '\n' if current.code.ends_with(['(', '{', '.']) || continues_call(rest) => {}
            ';' | '\n' => done.push(std::mem::take(&mut current)),
            ' ' if current.code == "use" => current.code.push(' '),
            _ if first.is_whitespace() => {}
            _ => current.code.push(first),
        }
        rest = rest.get(length..).unwrap_or_default();
    }
    done.push(current);
    done
}

fn continues_call(from_line_end: &str) -> bool {
    let next = from_line_end[1..].trim_start_matches([' ', '\t']);
    next.starts_with(['.', ')'])
}

/// There is one command in each line.
pub fn in_redis_commands(text: &str) -> Vec<Erasure> {
    let mut found = Vec::new();
    let mut database = None;
    for line in text.lines() {
        let mut words = line.split_whitespace();
        let erased = match words.next().map(str::to_lowercase).as_deref() {
            Some("flushall") => Erased::Server,
            Some("flushdb") => Erased::Keys,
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
