//! Words to paths: wildcards, the current folder and symlinks.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::word::{Word, has_wildcard, unescape};
use crate::platform;

/// Folder entries that one word may look at.
const LIMIT: usize = 50_000;

/// What the word matches, or the word itself if nothing does. `None` if there is too much to look at.
pub fn expand(word: &Word, cwd: Option<&Path>) -> Option<Vec<Word>> {
    let text = word.text();
    if !word.is_glob() || word.known().is_none() || (cwd.is_none() && !Path::new(&text).has_root())
    {
        return Some(vec![word.clone()]);
    }
    let (base, mut budget) = (cwd.unwrap_or(Path::new("/")), LIMIT);
    let fixed = fixed_part(word);
    let mut found = vec![platform::bytes_path(unescape(fixed).as_bytes())];
    for part in word.escaped()[fixed.len()..]
        .split('/')
        .filter(|part| !part.is_empty())
    {
        let mut next = Vec::new();
        while let Some(folder) = found.pop() {
            if !has_wildcard(part) {
                next.push(folder.join(unescape(part)));
                continue;
            }
            for entry in std::fs::read_dir(base.join(&folder))
                .into_iter()
                .flatten()
                .flatten()
            {
                budget = budget.checked_sub(1)?;
                let name = entry.file_name();
                if matches(part, name.as_encoded_bytes()) {
                    // In zsh `**/` goes to any depth, which takes in what bash would match.
                    if part == "**" && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                        found.push(folder.join(&name));
                    }
                    next.push(folder.join(name));
                }
            }
            next.extend((part == "**" && !word.escaped().ends_with("**")).then_some(folder));
        }
        found = next;
    }
    let wants_folders = text.ends_with('/');
    found.retain(|path| {
        if wants_folders {
            base.join(path).is_dir()
        } else {
            base.join(path).symlink_metadata().is_ok()
        }
    });
    found.sort();
    found.dedup();
    let to_word = |path: PathBuf| {
        let text = platform::path_bytes(&path)
            .to_string()
            .replace(super::word::is_marker, "?");
        let mut word = Word::literal(&(text + if wants_folders { "/" } else { "" }));
        word.exact = Some(path);
        word
    };
    Some(if found.is_empty() {
        vec![Word::literal(&text)]
    } else {
        found.into_iter().map(to_word).collect()
    })
}

fn matches(pattern: &str, name: &[u8]) -> bool {
    let is_hidden = name.starts_with(b".") && !pattern.starts_with('.');
    !is_hidden
        && gix::glob::wildmatch(
            pattern.into(),
            name.as_bstr(),
            gix::glob::wildmatch::Mode::empty(),
        )
}

/// The leading folders that hold no wildcard, with their last slash.
fn fixed_part(word: &Word) -> &str {
    let escaped = word.escaped();
    let ends = escaped.match_indices('/').map(|(at, _)| at + 1);
    &escaped[..ends
        .take_while(|end| !has_wildcard(&escaped[..*end]))
        .last()
        .unwrap_or(0)]
}

/// The folder under which everything that the word matches lies.
pub fn base(word: &Word) -> Word {
    Word::pattern(format!("{}.", fixed_part(word)))
}

/// Whether the wildcards take in all of [`base`], as `*`, `.*` and `*/*` do.
pub fn sweeps(word: &Word) -> bool {
    let rest = word.escaped()[fixed_part(word).len()..]
        .replace("[!.]", "")
        .replace("[^.]", "");
    rest.contains('*') && rest.chars().all(|character| "*.?/".contains(character))
}

/// The absolute path that the word names. Its last component is followed only if `follow` is set or the
/// word ends in a slash, since deleting a link leaves its target alone.
pub fn locate(word: &Word, cwd: Option<&Path>, follow: bool) -> Option<PathBuf> {
    let text = word.known().filter(|text| !text.is_empty())?;
    let written = word.exact.clone().unwrap_or_else(|| native(&text));
    let path = if written.is_absolute() {
        written
    } else {
        cwd?.join(written)
    };
    let is_followed = follow || text.ends_with('/') || text.ends_with("/.") || text == ".";
    Some(match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) if !is_followed && path.is_symlink() => {
            platform::resolve(parent).join(name)
        }
        _ => platform::resolve(&path),
    })
}

/// Git Bash writes `C:\Users` as `/c/Users`, and has a `/tmp`.
fn native(text: &str) -> PathBuf {
    match text.as_bytes() {
        [b'/', drive, b'/', ..] | [b'/', drive]
            if platform::IS_WINDOWS && drive.is_ascii_alphabetic() =>
        {
            format!(
                "{}:/{}",
                char::from(*drive),
                text.get(3..).unwrap_or_default()
            )
            .into()
        }
        _ if platform::IS_WINDOWS && Path::new(text).starts_with("/tmp") => {
            std::env::temp_dir().join(text[4..].trim_start_matches('/'))
        }
        _ => text.into(),
    }
}

/// The command with a `*` for each extended pattern, such as `!(keep)`, if it has any.
pub fn widen_extended(command: &str) -> Option<String> {
    let pattern = ["!(", "@(", "+(", "*(", "?("]
        .iter()
        .any(|start| command.contains(start))
        .then_some(r"[!@+*?]\([^()\s]*\)")?;
    Some(
        regex_lite::Regex::new(pattern)
            .ok()?
            .replace_all(command, "*")
            .into_owned(),
    )
}
