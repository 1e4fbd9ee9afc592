//! Patterns for paths inside a project.

use std::collections::BTreeSet;
use std::path::Path;

use bstr::{BString, ByteSlice};
use gix::glob::pattern::{Case, Mode};
use gix::glob::{Pattern, wildmatch};
use serde::Deserialize;

use super::stored_form;
use crate::platform::NameMatching;
use crate::{platform, text};

/// Lines in `.gitignore` syntax, matched against paths relative to some folder. The last line that
/// matches decides.
#[derive(Clone, Debug, Default, Hash, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Globs {
    patterns: Vec<Pattern>,
    case: Case,
}

/// Whether a line can match something in a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lead {
    None,
    /// It can match in any folder there, as `*.csv` does.
    Anywhere,
    /// It spells out the way through this one.
    ByName,
}

impl Globs {
    pub fn parse(lines: &[u8]) -> Self {
        let dollar_marks_precious = false;
        let parsed = gix::ignore::parse(lines, dollar_marks_precious);
        Self {
            patterns: parsed.map(|(pattern, _, _)| pattern).collect(),
            case: Case::Sensitive,
        }
    }

    pub fn extend(&mut self, later: Self) {
        self.patterns.extend(later.patterns);
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// `None` if no line matches the path, `Some(false)` if the last one that does is a `!` line.
    pub fn verdict(&self, path: &[u8], is_dir: bool, case: Case) -> Option<bool> {
        let mut last_first = self.patterns.iter().rev();
        let last = last_first.find(|pattern| glob_matches(pattern, path, is_dir, case))?;
        Some(!last.is_negative())
    }

    pub fn matches(&self, path: &[u8], is_dir: bool) -> bool {
        self.verdict(path, is_dir, self.case) == Some(true)
    }

    /// The same, and also in any other spelling that the volume takes for the path.
    pub fn matches_on(&self, names: NameMatching, path: &[u8], is_dir: bool) -> bool {
        let matches_folded = |form: &BString| self.verdict(form, is_dir, Case::Fold) == Some(true);
        self.matches(path, is_dir)
            || (names == NameMatching::Folded
                && platform::unicode_forms(path).iter().any(matches_folded))
    }

    /// How they are to be matched under `root`. The volume is not asked if there is nothing to match.
    pub fn matching_in(&self, root: &Path) -> NameMatching {
        if self.is_empty() {
            return NameMatching::Exact;
        }
        NameMatching::in_folder(root)
    }

    /// The same lines, ignoring case if the volume of `root` does.
    pub fn as_under(&self, root: &Path) -> Self {
        let case = match self.matching_in(root) {
            NameMatching::Exact => Case::Sensitive,
            NameMatching::Folded => Case::Fold,
        };
        Self {
            patterns: self.patterns.clone(),
            case,
        }
    }

    /// Whether the file, or a folder above it, matches.
    pub fn covers_file(&self, path: &[u8]) -> bool {
        let mut ends = path.find_iter("/").chain([path.len()]);
        ends.any(|end| {
            let is_dir = end < path.len();
            self.matches(&path[..end], is_dir)
        })
    }

    /// The same for a file or folder, where a `!` line for something nearer to it has the last word.
    pub fn includes(&self, path: &[u8], is_dir: bool) -> bool {
        let above = path.rfind_iter("/").map(|end| (&path[..end], true));
        let mut nearest_first = [(path, is_dir)].into_iter().chain(above);
        !self.is_empty()
            && nearest_first.find_map(|(path, is_dir)| self.verdict(path, is_dir, self.case))
                == Some(true)
    }

    /// Whether a `!` line has the last word on the file.
    pub fn leaves_out(&self, path: &[u8]) -> bool {
        self.verdict(path, false, self.case) == Some(false)
    }

    pub fn lead_into(&self, folder: &[u8]) -> Lead {
        let wanted = self
            .patterns
            .iter()
            .filter(|pattern| !pattern.is_negative());
        wanted
            .map(|pattern| lead_of(pattern, folder, self.case))
            .max()
            .unwrap_or(Lead::None)
    }

    /// Its `!` lines, without their `!`.
    pub fn exceptions(&self) -> Self {
        let negative = self.patterns.iter().filter(|pattern| pattern.is_negative());
        let turned = |pattern: &Pattern| Pattern {
            mode: pattern.mode - Mode::NEGATIVE,
            ..pattern.clone()
        };
        Self {
            patterns: negative.map(turned).collect(),
            case: self.case,
        }
    }

    /// The text that stands for these patterns in a stored digest. It must never change.
    pub fn stored_form(&self) -> String {
        let patterns: Vec<String> = self.patterns.iter().map(stored_form::of_pattern).collect();
        format!("Globs([{}])", patterns.join(", "))
    }
}

fn lead_of(pattern: &Pattern, folder: &[u8], case: Case) -> Lead {
    if pattern.mode.contains(Mode::NO_SUB_DIR) && !pattern.mode.contains(Mode::ABSOLUTE) {
        return Lead::Anywhere;
    }
    let mut mode = wildmatch::Mode::empty();
    mode.set(wildmatch::Mode::IGNORE_CASE, case == Case::Fold);
    let mut parts = pattern.text.split_str("/");
    for name in folder.split_str("/") {
        match parts.next() {
            Some(b"**") => return Lead::Anywhere,
            Some(part) if wildmatch(part.into(), name.into(), mode) => {}
            _ => return Lead::None,
        }
    }
    parts.next().map_or(Lead::None, |_| Lead::ByName)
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
