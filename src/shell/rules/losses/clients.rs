//! Database clients: where each takes its queries from, and which database they hit.

use super::call::{LossCall, LossFinding};
use super::erasure::{Erased, Erasure};
use super::sql_lexer::SqlFlavor;
use super::{documents, inline_code, names, sql};
use crate::shell::out_of_reach::{Aim, LossKind};
use crate::shell::syntax::scan::{before, is_among};
use crate::shell::syntax::word::{Word, is_marker};

/// The words with which a client is told to run a file.
const INCLUDES: &str = "\\i \\ir \\include \\. source SOURCE .read :r";
const MAX_INCLUDES: usize = 16;
const MAX_ERASURES: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum QueryLanguage {
    Sql(SqlFlavor),
    Mongo,
    Redis,
    Cypher,
    /// A language for programs, whose comments start with this.
    Code(&'static str),
}

/// What a client's operands are.
#[derive(Clone, Copy, PartialEq)]
pub enum ClientOperands {
    /// The first is the database.
    Database,
    DatabaseThenQueries,
    /// The same, where the database is a file.
    FileThenQueries,
    /// The database, and files that end in `.js`.
    DatabaseAndScripts,
    /// Together they are one query.
    Query,
    /// Any of them points at a server.
    Server,
}

#[derive(Clone, Copy)]
pub struct QueryClient {
    language: QueryLanguage,
    operands: ClientOperands,
    texts: &'static str,
    files: &'static str,
    /// The options and the variable that name the database.
    database: &'static str,
}

pub const fn client(language: QueryLanguage, operands: ClientOperands) -> QueryClient {
    QueryClient {
        language,
        operands,
        texts: "",
        files: "",
        database: "",
    }
}

impl QueryClient {
    /// Options whose value is a query.
    pub const fn texts(mut self, options: &'static str) -> Self {
        self.texts = options;
        self
    }

    /// Options whose value is a file of queries.
    pub const fn files(mut self, options: &'static str) -> Self {
        self.files = options;
        self
    }

    pub const fn database(mut self, options_and_variable: &'static str) -> Self {
        self.database = options_and_variable;
        self
    }

    pub fn findings(&self, call: &LossCall) -> Vec<LossFinding> {
        let script = with_included_files(call, &self.script(call));
        let mut erasures = match self.language {
            QueryLanguage::Sql(flavor) => sql::erasures(&script, flavor),
            QueryLanguage::Mongo => documents::in_mongo_script(&script),
            QueryLanguage::Redis => documents::in_redis_commands(&script, &call.input()),
            QueryLanguage::Cypher => documents::in_cypher(&script),
            QueryLanguage::Code(comment) => inline_code::erasures(&script, comment),
        };
        let is_cut_short = erasures.len() > MAX_ERASURES;
        erasures.truncate(MAX_ERASURES);
        let is_code = matches!(self.language, QueryLanguage::Code(_));
        let is_aim_unknown = is_cut_short || (is_code && inline_code::chooses_database(&script));
        let connection = self.connection(call);
        let mut findings = Vec::new();
        for group in grouped(erasures) {
            let aim = match self.operands {
                _ if is_aim_unknown => Some(Aim::Elsewhere),
                ClientOperands::FileThenQueries => aim_at_file(call, &group, &script),
                ClientOperands::Server if !call.operands.is_empty() => Some(Aim::Elsewhere),
                _ => Some(aim_at_server(&group, connection.as_deref())),
            };
            findings.extend(aim.map(|aim| LossFinding {
                kind: LossKind::Database,
                what: self.describe(&group, connection.as_deref()),
                aim,
            }));
        }
        findings
    }

    /// What it prints that a later command may turn into a loss.
    pub fn output(&self, call: &LossCall) -> Option<String> {
        match self.language {
            QueryLanguage::Sql(flavor) => Some(sql::selected_text(&self.script(call), flavor)),
            QueryLanguage::Redis => {
                let scans_all = call.line.has("--scan")
                    && call.line.value("--pattern").is_none_or(|keys| keys == "*");
                let lists_all = self.script(call).eq_ignore_ascii_case("keys *");
                (scans_all || lists_all).then(|| documents::EVERY_KEY.into())
            }
            _ => None,
        }
    }

    /// All that the client runs, in order. It reads its input only if it is given nothing else.
    fn script(&self, call: &LossCall) -> String {
        let mut pieces = Vec::new();
        for (name, value) in &call.line.options {
            match value {
                Some(text) if is_among(self.texts, name) => pieces.push(call.query(text)),
                Some(path) if is_among(self.files, name) => pieces.push(call.script_file(path)),
                _ => {}
            }
        }
        let operands = call.operand_texts();
        match self.operands {
            ClientOperands::DatabaseThenQueries | ClientOperands::FileThenQueries => {
                pieces.extend(operands.skip(1).map(|text| call.query(text)));
            }
            ClientOperands::DatabaseAndScripts => {
                let scripts = operands.filter(|name| name.ends_with(".js"));
                pieces.extend(scripts.map(|path| call.script_file(path)));
            }
            ClientOperands::Query if !call.operands.is_empty() => {
                pieces.push(operands.collect::<Vec<_>>().join(" "));
            }
            _ => {}
        }
        // SQLite's `-cmd` runs before the input, and not in its place.
        if pieces.is_empty() || call.line.has("-cmd -init") {
            pieces.push(call.input());
        }
        pieces.join("\n;\n")
    }

    /// The database that it connects to, as it is written.
    fn connection(&self, call: &LossCall) -> Option<String> {
        let operand = match self.operands {
            ClientOperands::Query | ClientOperands::Server => None,
            ClientOperands::Database => call.operand(0),
            _ => call.operand_texts().find(|name| !name.ends_with(".js")),
        };
        let mut variables = self.database.split_whitespace();
        let named = call.line.value(self.database).or(operand);
        named
            .map(String::from)
            .or_else(|| variables.find_map(|name| call.variable(name)))
    }

    fn describe(&self, group: &ErasureGroup, connection: Option<&str>) -> String {
        let written = group.database.as_deref().or(connection);
        let database = match self.operands {
            ClientOperands::FileThenQueries => connection.map(String::from),
            _ => written.and_then(database_in),
        };
        let database = Vec::from_iter(database);
        let phrase = group.erased.phrase(group.names.len());
        match group.erased {
            Erased::Database if database.is_empty() => "a whole database".into(),
            Erased::Database => names::fill(phrase, &database),
            _ if database.is_empty() || group.erased == Erased::Server => {
                names::fill(phrase, &group.names)
            }
            _ => names::fill(phrase, &group.names) + &names::fill(" in the database {}", &database),
        }
    }
}

fn with_included_files(call: &LossCall, script: &str) -> String {
    let mut whole = String::new();
    let mut included = 0;
    for line in script.lines() {
        match included_file(line) {
            Some((path, later)) if included < MAX_INCLUDES => {
                included += 1;
                whole += &call.script_file(path);
                whole.push(';');
                whole += later;
            }
            _ => whole += line,
        }
        whole.push('\n');
    }
    whole
}

/// The file that a line runs, and the rest of the line. A column called `source` may start a line too.
fn included_file(line: &str) -> Option<(&str, &str)> {
    let (word, rest) = line.trim().split_once(' ')?;
    let (path, later) = rest.split_once(';').unwrap_or((rest, ""));
    let path = path.trim().trim_matches(['\'', '"']);
    let is_path = path.contains('.') && !path.contains([' ', '=']);
    (is_among(INCLUDES, word) && is_path).then_some((path, later))
}

/// Erasures of one kind in one database.
struct ErasureGroup {
    erased: Erased,
    database: Option<String>,
    names: Vec<String>,
}

fn grouped(erasures: Vec<Erasure>) -> Vec<ErasureGroup> {
    let mut groups: Vec<ErasureGroup> = Vec::new();
    for erasure in erasures {
        let is_alike = |group: &&mut ErasureGroup| {
            group.erased == erasure.erased && group.database == erasure.database
        };
        match groups.iter_mut().find(is_alike) {
            Some(group) => {
                let new = erasure.name.filter(|name| !group.names.contains(name));
                group.names.extend(new);
            }
            None => groups.push(ErasureGroup {
                erased: erasure.erased,
                database: erasure.database,
                names: Vec::from_iter(erasure.name),
            }),
        }
    }
    groups
}

/// Whether it is more than a name: a URL, `host/name` or `host=... dbname=...`.
fn names_server(connection: &str) -> bool {
    connection.contains([':', '/', '='])
}

/// The database's own name in what a client connects to.
fn database_in(connection: &str) -> Option<String> {
    if !names_server(connection) {
        return Some(connection.into());
    }
    let mut settings = connection.split_whitespace();
    if let Some(name) = settings.find_map(|setting| setting.strip_prefix("dbname=")) {
        return Some(name.into());
    }
    let url = names::without_credentials(connection).filter(|url| !url.contains('='))?;
    let place = url.split_once("://").map_or(url.as_str(), |(_, rest)| rest);
    let (_, name) = place.split_once('/')?;
    (!name.is_empty()).then(|| name.into())
}

fn aim_at_server(group: &ErasureGroup, connection: Option<&str>) -> Aim {
    let database = group.database.as_deref().or(connection);
    let is_vague = |name: &str| names_server(name) || name.contains(is_marker);
    let has_unknown_name = group.names.iter().any(|name| name.contains(is_marker));
    match database {
        _ if has_unknown_name || connection.is_some_and(is_vague) => Aim::Elsewhere,
        _ if group.erased == Erased::Server => Aim::Default,
        Some(name) if is_vague(name) => Aim::Elsewhere,
        Some(name) => Aim::Databases(vec![name.into()]),
        None => Aim::Default,
    }
}

/// `None` if the database is only in memory.
fn aim_at_file(call: &LossCall, group: &ErasureGroup, script: &str) -> Option<Aim> {
    let opens_others =
        script.to_lowercase().contains("attach ") || group.database == Some(Word::unknown().text());
    if opens_others {
        return Some(Aim::Elsewhere);
    }
    let file = call.operand(0)?;
    let file = match file.strip_prefix("file:") {
        Some(uri) => before(uri, &['?']),
        None => file,
    };
    if matches!(file, "" | ":memory:") {
        return None;
    }
    // DuckDB takes `md:shop` for a hosted database.
    let path = call.locate(file).filter(|_| !file.starts_with("md:"));
    Some(path.map_or(Aim::Elsewhere, |path| Aim::SqliteFiles(vec![path])))
}
