//! Patterns for paths inside a project.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use gix::glob::pattern::Case;
use gix::glob::{Pattern, wildmatch};
use serde::Deserialize;

use super::stored_form;
use crate::{platform, text};

/// Lines in `.gitignore` syntax, matched against paths relative to some folder. The last line that
/// matches decides.
#[derive(Clone, Debug, Default, Hash, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Globs(Vec<Pattern>);

impl Globs {
    pub fn parse(lines: &[u8]) -> Self {
        let dollar_marks_precious = false;
        let parsed = gix::ignore::parse(lines, dollar_marks_precious);
        Self(parsed.map(|(pattern, _, _)| pattern).collect())
    }

    pub fn extend(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` if no line matches the path, `Some(false)` if the last one that does is a `!` line.
    pub fn verdict(&self, path: &[u8], is_dir: bool, case: Case) -> Option<bool> {
        let mut last_first = self.0.iter().rev();
        let last = last_first.find(|pattern| glob_matches(pattern, path, is_dir, case))?;
        Some(!last.is_negative())
    }

    pub fn matches(&self, path: &[u8], is_dir: bool) -> bool {
        self.verdict(path, is_dir, Case::Sensitive) == Some(true)
    }

    /// Whether the file, or a folder above it, matches.
    pub fn covers_file(&self, path: &[u8]) -> bool {
        let mut ends = path.find_iter("/").chain([path.len()]);
        ends.any(|end| {
            let is_dir = end < path.len();
            self.matches(&path[..end], is_dir)
        })
    }

    /// The text that stands for these patterns in a stored digest. It must never change.
    pub fn stored_form(&self) -> String {
        let patterns: Vec<String> = self.0.iter().map(stored_form::of_pattern).collect();
        format!("Globs([{}])", patterns.join(", "))
    }
}

pub fn glob_matches(pattern: &Pattern, path: &[u8], is_dir: bool, case: Case) -> bool {
    let name_start = path.rfind_byte(b'/').map(|slash| slash + 1);
    let mode = wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
    pattern.matches_repo_relative_path(path.as_bstr(), name_start, Some(is_dir), case, mode)
}

/// For the lists in the settings, which also allow `./`, braces and, on Windows, backslashes.
impl TryFrom<Vec<String>> for Globs {
    type Error = String;

    fn try_from(lines: Vec<String>) -> Result<Self, String> {
        let mut globs = Self::default();
        for line in lines {
            // A typo in `local_only` would publish a secret, so it is an error instead of no match.
            globset::Glob::new(&line).map_err(|error| error.to_string())?;
            for alternative in text::expand_braces(&in_git_syntax(line)) {
                for spelling in accent_spellings(alternative) {
                    globs.extend(Self::parse(spelling.as_bytes()));
                }
            }
        }
        Ok(globs)
    }
}

fn in_git_syntax(mut line: String) -> String {
    if platform::IS_WINDOWS {
        line = line.replace('\\', "/");
    }
    match line.strip_prefix("./") {
        Some(rest) => format!("/{rest}"),
        None => line,
    }
}

/// Accents can be typed, and stored on disk, in either of two forms.
fn accent_spellings(line: String) -> BTreeSet<String> {
    let composed = gix::utils::str::precompose(line.as_str().into()).into_owned();
    let decomposed = gix::utils::str::decompose(line.as_str().into()).into_owned();
    BTreeSet::from([composed, decomposed, line])
}
