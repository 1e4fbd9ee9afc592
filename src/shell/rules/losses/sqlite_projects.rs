//! Reads from a framework's settings whether its whole database is SQLite, and in which files. Each answers
//! `None` at the least doubt, a file that cannot be read included, and the user is then asked.

use std::path::{Path, PathBuf};

use super::call::LossCall;
use crate::platform;
use crate::shell::syntax::disk::PathState;
use crate::shell::syntax::scan::before;
use crate::shell::syntax::word::is_marker;

/// The text of a file that has to be there.
fn required(call: &LossCall, path: &Path) -> Option<String> {
    call.settings_file(path).ok()?
}

/// The text of a file that need not be there, without the lines that are comments.
fn optional(call: &LossCall, path: &Path) -> Option<String> {
    let text = call.settings_file(path).ok()?;
    Some(without_comments(&text.unwrap_or_default()))
}

fn without_comments(text: &str) -> String {
    let is_comment = |line: &&str| line.trim().starts_with('#') || line.trim().starts_with("//");
    let lines: Vec<&str> = text.lines().filter(|line| !is_comment(line)).collect();
    lines.join("\n")
}

/// Every value that the variable may have. The environment overrides the files in `folders`.
fn values_of(call: &LossCall, name: &str, folders: &[&Path], files: &str) -> Option<Vec<String>> {
    let inherited = std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
    if let Some(value) = call.variable(name).or(inherited) {
        return Some(vec![value]);
    }
    let mut values = Vec::new();
    for folder in folders {
        for file in files.split(' ') {
            for line in optional(call, &folder.join(file))?.lines() {
                let line = line.trim().trim_start_matches("export ");
                if let Some((key, value)) = line.split_once('=')
                    && key.trim() == name
                {
                    values.push(unquoted(value).into());
                }
            }
        }
    }
    Some(values)
}

/// A value without its quotes, or the comment after it.
fn unquoted(value: &str) -> &str {
    let value = value.trim();
    match value.strip_prefix(['"', '\'']) {
        Some(inside) => before(inside, &['"', '\'']),
        None => before(value, &['#']).trim(),
    }
}

/// The file, unless its name is worked out when the program runs.
fn plain_file(folder: &Path, name: &str) -> Option<PathBuf> {
    let name = before(name, &['?']);
    let is_computed = name.contains(['$', '<', '{', '%', '*']) || name.contains(is_marker);
    (!name.is_empty() && !is_computed).then(|| platform::resolve(&folder.join(name)))
}

fn non_empty(mut files: Vec<PathBuf>) -> Option<Vec<PathBuf>> {
    files.sort();
    files.dedup();
    (!files.is_empty()).then_some(files)
}

/// The value after `key =` or `key:` in the first line that starts with the key.
fn setting<'t>(text: &'t str, key: &str) -> Option<&'t str> {
    let mut values = text.lines().filter_map(|line| {
        let rest = line.trim().strip_prefix(key)?;
        rest.trim_start().strip_prefix(['=', ':'])
    });
    Some(values.next()?.trim())
}

pub fn prisma(call: &LossCall) -> Option<Vec<PathBuf>> {
    let root = call.locate(".")?;
    let config = optional(call, &root.join("prisma.config.ts"))?;
    let package = optional(call, &root.join("package.json"))?;
    let has_own_schema = package.contains("\"schema\"")
        || (config.contains("schema") && !config.contains("prisma/schema.prisma"));
    if call.line.has("--config") || config.contains("adapter") || has_own_schema {
        return None;
    }
    let schema = match call.line.value("--schema") {
        Some(path) => call.locate(path)?,
        None if PathState::at(&root.join("schema.prisma")).may_exist() => {
            root.join("schema.prisma")
        }
        None => root.join("prisma/schema.prisma"),
    };
    let text = without_comments(&required(call, &schema)?);
    let source = before(text.split_once("datasource ")?.1, &['}']).replace('{', "\n");
    if unquoted(setting(&source, "provider")?) != "sqlite" {
        return None;
    }
    let folder = schema.parent()?;
    let url = setting(&source, "url").or_else(|| setting(&config, "url"))?;
    let urls = match url.split_once("env") {
        Some((start, name)) if !start.contains(['"', '\'']) => {
            let name = name.trim_matches(|letter: char| !letter.is_alphanumeric());
            values_of(call, name, &[&root, folder], ".env")?
        }
        _ => vec![unquoted(url).into()],
    };
    let mut files = Vec::new();
    for url in urls {
        let name = url.strip_prefix("file:")?;
        files.push(plain_file(folder, name)?);
        // Versions differ in which folder the name is relative to.
        files.extend(plain_file(&root, name).filter(|path| PathState::at(path).may_exist()));
    }
    non_empty(files)
}

/// In development, Rails empties the test database too.
pub fn rails(call: &LossCall) -> Option<Vec<PathBuf>> {
    let root = call.locate(".")?;
    let env_files = ".env .env.local .env.development .env.development.local";
    let has_url = !values_of(call, "DATABASE_URL", &[&root], env_files)?.is_empty();
    let inherited = std::env::var_os("RAILS_ENV");
    if has_url || inherited.is_some_and(|stage| stage != "development") {
        return None;
    }
    let text = without_comments(&required(call, &root.join("config/database.yml"))?);
    let mut section = "";
    let mut has_adapter = false;
    let mut files = Vec::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        if !line.starts_with(' ') {
            section = before(line, &[':']);
        }
        if matches!(section, "production" | "staging") && !line.contains('&') {
            continue;
        }
        match line.trim().split_once(':') {
            Some(("adapter", name)) if unquoted(name) == "sqlite3" => has_adapter = true,
            Some(("adapter" | "url", _)) => return None,
            Some(("database", name)) => files.push(plain_file(&root, unquoted(name))?),
            _ if matches!(section, "production" | "staging") || section.starts_with("<%") => {
                return None;
            }
            _ => {}
        }
    }
    non_empty(files).filter(|_| has_adapter)
}

pub fn laravel(call: &LossCall) -> Option<Vec<PathBuf>> {
    let root = folder_of_program(call)?;
    let values = |name| values_of(call, name, &[&root], ".env");
    // Cached settings override `.env`.
    let is_cached = PathState::at(&root.join("bootstrap/cache/config.php")).may_exist();
    let has_url = !values("DB_URL")?.is_empty() || !values("DATABASE_URL")?.is_empty();
    if is_cached || has_url || values("DB_CONNECTION")? != ["sqlite"] {
        return None;
    }
    match &values("DB_DATABASE")?[..] {
        [] => Some(vec![plain_file(&root, "database/database.sqlite")?]),
        [name] => Some(vec![plain_file(&root, name)?]),
        _ => None,
    }
}

fn folder_of_program(call: &LossCall) -> Option<PathBuf> {
    Some(call.locate(&call.program.text())?.parent()?.into())
}

/// Only for settings as `startproject` writes them.
pub fn django(call: &LossCall) -> Option<Vec<PathBuf>> {
    const VARIABLE: &str = "DJANGO_SETTINGS_MODULE";
    let root = folder_of_program(call)?;
    let manage = required(call, &root.join("manage.py"))?;
    let (_, after) = manage.split_once(VARIABLE)?;
    let module = unquoted(after.split_once(',')?.1);
    let path = plain_file(&root, &format!("{}.py", module.replace('.', "/")))?;
    let text = without_comments(&required(call, &path)?);
    let code = text.replace(char::is_whitespace, "").replace('"', "'");
    let is_plain = code.matches("DATABASES").count() == 1
        && code.matches("'ENGINE'").count() == 1
        && code.contains("'ENGINE':'django.db.backends.sqlite3'")
        && !code.contains("import*");
    let has_usual_base = text.lines().any(|line| {
        line.trim_end() == "BASE_DIR = Path(__file__).resolve().parent.parent"
            || line.starts_with("BASE_DIR = os.path.dirname(os.path.dirname(os.path.abspath(")
    });
    if !is_plain || !has_usual_base || !values_of(call, VARIABLE, &[&root], ".env")?.is_empty() {
        return None;
    }
    let (_, value) = code.split_once("DATABASES")?.1.split_once("'NAME':")?;
    let quoted = value
        .strip_prefix("BASE_DIR/'")
        .or_else(|| value.strip_prefix("os.path.join(BASE_DIR,'"))?;
    let (name, after) = quoted.split_once('\'')?;
    let file = plain_file(path.parent()?.parent()?, name)?;
    let is_whole = after.starts_with([',', '}', ')']) && !after.starts_with(",'");
    (is_whole || after.starts_with(",'OPTIONS'")).then(|| vec![file])
}

/// For tools that take `sqlite:path` or a bare file name from `DATABASE_URL`.
pub fn by_database_url(call: &LossCall) -> Option<Vec<PathBuf>> {
    let root = call.locate(".")?;
    let [url] = &values_of(call, "DATABASE_URL", &[&root], ".env")?[..] else {
        return None;
    };
    let name = match url.split_once(':') {
        Some(("sqlite" | "sqlite3" | "file", name)) => name.trim_start_matches("//"),
        Some(_) => return None,
        None => url,
    };
    // Tools differ in how they read the slashes, so the file has to be there.
    let file = plain_file(&root, name)?;
    (PathState::at(&file) == PathState::File).then(|| vec![file])
}
