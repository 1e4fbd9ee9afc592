//! Patterns for places on the machine, as in `skip_paths` and `remotes`.

use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;

use super::locations::expand_home;
use crate::platform;

/// A folder and everything under it. It may start with `~` and hold wildcards.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct PlacePattern {
    pub written: String,
    literal: PathBuf,
    wildcards: Option<GlobMatcher>,
}

impl PlacePattern {
    pub fn contains(&self, resolved: &Path) -> bool {
        self.depth_of(resolved).is_some()
    }

    /// How many components deep the match is, so that the most specific place can win.
    pub fn depth_of(&self, resolved: &Path) -> Option<usize> {
        let matched = resolved.ancestors().find(|path| self.names(path))?;
        Some(matched.components().count())
    }

    fn names(&self, path: &Path) -> bool {
        let wildcards = self.wildcards.as_ref();
        path == self.literal || wildcards.is_some_and(|glob| glob.is_match(path))
    }
}

impl TryFrom<String> for PlacePattern {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let path = expand_home(Path::new(&written));
        if !path.has_root() && !written.starts_with("**") {
            return Err(format!(
                "'{written}' must be a full path, or start with ~ or **"
            ));
        }
        let parts: Vec<Component> = path.components().collect();
        // The home folder's own name is never a pattern.
        let mut home_parts = 0;
        if written.starts_with('~') {
            let after_tilde = Path::new(&written).components().count() - 1;
            home_parts = parts.len().saturating_sub(after_tilde);
        }
        let first_wild = (home_parts..parts.len()).find(|at| has_wildcard(parts[*at]));
        let wildcards = match first_wild {
            Some(at) => Some(compile(&parts[..at], &parts[at..])?),
            None => None,
        };
        Ok(Self {
            literal: platform::resolve(&path),
            wildcards,
            written,
        })
    }
}

fn has_wildcard(part: Component) -> bool {
    let Component::Normal(name) = part else {
        return false;
    };
    name.to_string_lossy().contains(['*', '?', '[', '{'])
}

/// The symlinks in the `fixed` part are resolved, as they are in the paths to be matched.
fn compile(fixed: &[Component], wild: &[Component]) -> Result<GlobMatcher, String> {
    let mut pattern = platform::path_bytes(&PathBuf::from_iter(wild)).to_string();
    if !fixed.is_empty() {
        let resolved = platform::resolve(&PathBuf::from_iter(fixed));
        let resolved = platform::path_bytes(&resolved).to_string();
        let escaped = globset::escape(resolved.trim_end_matches('/'));
        pattern = format!("{escaped}/{pattern}");
    }
    let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
    Ok(glob.map_err(|error| error.to_string())?.compile_matcher())
}
