//! The paths that the strings in inline code spell, such as `Path.home() / "photos"`.

use std::path::Path;

use crate::config::locations;
use crate::shell::syntax::disk::PathState;
use crate::shell::syntax::scan::{closing, is_among};

/// Ways to ask for the home folder, in lower case.
const HOME_SIGNS: &[&str] = &["home", "userprofile", "'~'", "\"~\""];
/// Strings that stand for the home folder, or name the variable that does.
const HOME_STRINGS: &str = "~ ~/ HOME USERPROFILE";
const MAX_STRINGS: usize = 1000;

/// Each text that may be a path, with `home` filled in. A relative one is also tried under `home` if the
/// code asks for that folder, since it may be joined to it through any number of variables.
pub fn paths_in(code: &str, home: &str) -> Vec<String> {
    let lower = code.to_lowercase();
    let asks_for_home = HOME_SIGNS.iter().any(|sign| lower.contains(sign));
    let mut paths = Vec::new();
    for text in code.lines().flat_map(joined_strings).take(MAX_STRINGS) {
        if let Some(rest) = after_home(&text) {
            paths.push(format!("{home}/{rest}"));
            continue;
        }
        let text = text.replace("${", "{").replace("#{", "{");
        if asks_for_home {
            paths.push(format!("{home}/{text}"));
        }
        paths.push(text);
    }
    paths
}

/// What follows a leading `~`, `$HOME` or interpolation, which may well be the home folder.
fn after_home(text: &str) -> Option<&str> {
    let (first, rest) = text.split_once('/')?;
    (first == "~" || first.starts_with(['$', '{']) || first.starts_with("#{")).then_some(rest)
}

/// The strings of a line. Those that are joined as parts of a path become one, and also count alone if they
/// may be items of a list.
fn joined_strings(line: &str) -> Vec<String> {
    let mut texts = Vec::new();
    let mut joined = String::new();
    let mut rest = line;
    while let Some(start) = rest.find(['\'', '"', '`'])
        && texts.len() < MAX_STRINGS
    {
        let gap = rest[..start].trim();
        let inside = &rest[start + 1..];
        let end = closing(inside, char::from(rest.as_bytes()[start]));
        let string = inside[..end].replace("\\\\", "/");
        rest = inside.get(end + 1..).unwrap_or_default();
        let starts_path = string.starts_with('~') || (gap == "," && string.starts_with('/'));
        let continues = is_among("/ , + )/ ).joinpath(", &gap.replace(' ', "")) && !starts_path;
        if !continues || gap == "," {
            texts.push(joined.clone());
        }
        if is_among(HOME_STRINGS, &string) {
            joined.clear();
        } else if continues && !joined.is_empty() {
            joined = format!("{joined}/{string}");
            texts.extend((gap == ",").then_some(string));
        } else {
            joined = string;
        }
    }
    texts.push(joined);
    texts.retain(|text| !text.is_empty());
    without_mere_parents(texts)
}

/// `join(home, "Documents", "old")` is no reason to save all of `Documents`.
fn without_mere_parents(texts: Vec<String>) -> Vec<String> {
    let is_parent = |text: &String| {
        let prefix = format!("{text}/");
        let mut longer = texts.iter().filter(|other| other.starts_with(&prefix));
        longer.any(|other| exists_somewhere(other))
    };
    texts
        .iter()
        .filter(|text| !is_parent(text))
        .cloned()
        .collect()
}

fn exists_somewhere(text: &str) -> bool {
    let under_home = locations::expand_home(&Path::new("~").join(text.trim_start_matches("~/")));
    PathState::at(&under_home).may_exist()
}
