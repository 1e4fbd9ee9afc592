//! The two kinds of pattern in the settings: paths inside a project, and places on the machine.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix::glob::pattern::Case;
use gix::glob::{Pattern, wildmatch};
use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;

use super::locations::expand_home;
use crate::platform;

/// Lines in `.gitignore` syntax, matched against paths relative to some folder. The last match decides.
#[derive(Clone, Debug, Default, Hash, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Globs(Vec<Pattern>);

impl Globs {
    pub fn parse(lines: &[u8]) -> Self {
        Self(
            gix::ignore::parse(lines, false)
                .map(|(pattern, _, _)| pattern)
                .collect(),
        )
    }

    pub fn extend(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` if no line speaks of the path, `Some(false)` if a `!` line has the last word.
    pub fn verdict(&self, path: &[u8], is_dir: bool, case: Case) -> Option<bool> {
        self.0
            .iter()
            .rev()
            .find(|pattern| glob_matches(pattern, path, is_dir, case))
            .map(|p| !p.is_negative())
    }

    pub fn matches(&self, path: &[u8], is_dir: bool) -> bool {
        self.verdict(path, is_dir, Case::Sensitive) == Some(true)
    }

    /// Whether the path, or a folder above it, matches.
    pub fn covers(&self, path: &[u8], is_dir: bool) -> bool {
        path.find_iter("/")
            .any(|end| self.matches(&path[..end], true))
            || self.matches(path, is_dir)
    }
}

pub fn glob_matches(pattern: &Pattern, path: &[u8], is_dir: bool, case: Case) -> bool {
    let name_start = path.rfind_byte(b'/').map(|slash| slash + 1);
    let mode = wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
    pattern.matches_repo_relative_path(path.as_bstr(), name_start, Some(is_dir), case, mode)
}

impl TryFrom<Vec<String>> for Globs {
    type Error = String;

    fn try_from(lines: Vec<String>) -> Result<Self, String> {
        let mut globs = Self::default();
        for line in &lines {
            // A typo in `local_only` would publish a secret, so it is an error instead of no match.
            globset::Glob::new(line).map_err(|error| error.to_string())?;
            let line = if platform::IS_WINDOWS {
                line.replace('\\', "/")
            } else {
                line.clone()
            };
            let line = line
                .strip_prefix("./")
                .map_or(line.clone(), |rest| format!("/{rest}"));
            for alternative in crate::text::expand_braces(&line) {
                // Accents can be typed, and stored on disk, in either of two forms.
                let forms = [gix::utils::str::precompose, gix::utils::str::decompose]
                    .map(|form| form(alternative.as_str().into()).into_owned());
                let forms: std::collections::BTreeSet<_> =
                    forms.iter().chain([&alternative]).collect();
                forms
                    .into_iter()
                    .for_each(|form| globs.extend(Self::parse(form.as_bytes())));
            }
        }
        Ok(globs)
    }
}

/// A folder and everything under it. It may start with `~` and hold wildcards.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Place {
    pub written: String,
    literal: PathBuf,
    wildcards: Option<GlobMatcher>,
}

impl Place {
    pub fn contains(&self, resolved: &Path) -> bool {
        self.depth_of(resolved).is_some()
    }

    /// How many components deep the match is, so that the most specific place can win.
    pub fn depth_of(&self, resolved: &Path) -> Option<usize> {
        let is_match = |path: &&Path| {
            *path == self.literal
                || self
                    .wildcards
                    .as_ref()
                    .is_some_and(|glob| glob.is_match(path))
        };
        resolved
            .ancestors()
            .find(is_match)
            .map(|path| path.components().count())
    }
}

impl TryFrom<String> for Place {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let path = expand_home(Path::new(&written));
        if !path.has_root() && !written.starts_with("**") {
            return Err(format!(
                "'{written}' must be a full path, or start with ~ or **"
            ));
        }
        let is_wild = |part: &std::path::Component| {
            part.as_os_str()
                .to_string_lossy()
                .contains(['*', '?', '[', '{'])
        };
        let parts: Vec<_> = path.components().collect();
        // The home folder's own name is never a pattern.
        let expanded = parts
            .len()
            .saturating_sub(Path::new(&written).components().count() - 1);
        let start = if written.starts_with('~') {
            expanded
        } else {
            0
        };
        let first_wild = parts
            .iter()
            .skip(start)
            .position(|part| is_wild(part) && matches!(part, std::path::Component::Normal(_)));
        let wildcards = first_wild.map(|offset| {
            let (fixed, wild) = parts.split_at(start + offset);
            let fixed =
                platform::path_bytes(&platform::resolve(&fixed.iter().collect::<PathBuf>()));
            let fixed = globset::escape(fixed.to_string().trim_end_matches('/'));
            let wild = platform::path_bytes(&wild.iter().collect::<PathBuf>());
            let pattern = if start + offset == 0 {
                wild.to_string()
            } else {
                format!("{fixed}/{wild}")
            };
            GlobBuilder::new(&pattern)
                .literal_separator(true)
                .build()
                .map(|glob| glob.compile_matcher())
        });
        let wildcards = wildcards.transpose().map_err(|error| error.to_string())?;
        Ok(Self {
            literal: platform::resolve(&path),
            wildcards,
            written,
        })
    }
}
