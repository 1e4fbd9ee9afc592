//! Turns words into paths: wildcards, the current folder and symlinks.

use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix::glob::wildmatch;

use super::disk::{self, PathState};
use super::word::{WildcardCase, Word, has_wildcard, is_marker, unescape};
use crate::platform;

/// How many folder entries one word may look at.
const MAX_ENTRIES: usize = 50_000;

pub struct WildcardMatches {
    /// What the word matches, or the word itself if nothing does.
    pub words: Vec<Word>,
    /// A folder could not be read, so there may be more.
    pub missed_a_folder: bool,
}

impl WildcardMatches {
    /// The words, followed by an unknown one if there may be more.
    pub fn with_missed(mut self) -> Vec<Word> {
        if self.missed_a_folder {
            self.words.push(Word::unknown());
        }
        self.words
    }
}

/// Matches the word's wildcards against the disk. `None` if there is too much to look at.
pub fn expand(word: &Word, cwd: Option<&Path>) -> Option<WildcardMatches> {
    let text = word.text();
    let has_start = cwd.is_some() || Path::new(&text).has_root();
    if !word.is_glob() || word.known().is_none() || !has_start {
        return Some(WildcardMatches {
            words: vec![word.clone()],
            missed_a_folder: false,
        });
    }
    let mut search = WildcardSearch {
        word,
        cwd: cwd.unwrap_or(Path::new("/")),
        entries_seen: 0,
        missed_a_folder: false,
    };
    let paths = search.run()?;
    let mut words = Vec::new();
    if paths.is_empty() {
        words.push(Word::literal(&text));
    }
    let suffix = if text.ends_with('/') { "/" } else { "" };
    words.extend(paths.into_iter().map(|path| word_for(path, suffix)));
    Some(WildcardMatches {
        words,
        missed_a_folder: search.missed_a_folder,
    })
}

/// Like [`expand`], with an unknown word for whatever was not looked at.
pub fn expand_or_unknown(word: &Word, cwd: Option<&Path>) -> Vec<Word> {
    match expand(word, cwd) {
        Some(matches) => matches.with_missed(),
        None => vec![Word::unknown()],
    }
}

fn word_for(path: PathBuf, suffix: &str) -> Word {
    let text = platform::path_bytes(&path).to_string();
    let mut word = Word::literal(&(text.replace(is_marker, "?") + suffix));
    word.exact = Some(path);
    word
}

struct WildcardSearch<'a> {
    word: &'a Word,
    cwd: &'a Path,
    entries_seen: usize,
    missed_a_folder: bool,
}

impl WildcardSearch<'_> {
    /// The paths that match, sorted. `None` if there is too much to look at.
    fn run(&mut self) -> Option<Vec<PathBuf>> {
        let fixed = fixed_part(self.word);
        let rest = &self.word.escaped()[fixed.len()..];
        let mut paths = vec![platform::native_path(&unescape(fixed))];
        for component in rest.split('/').filter(|component| !component.is_empty()) {
            paths = self.descend(paths, component)?;
        }
        paths.retain(|path| self.is_there(path));
        paths.sort();
        paths.dedup();
        Some(paths)
    }

    /// A word that ends in a slash matches only folders. Any other also matches a broken symlink.
    fn is_there(&mut self, path: &Path) -> bool {
        let path = self.cwd.join(path);
        let wants_folder = self.word.escaped().ends_with('/');
        let found = if wants_folder {
            PathState::at(&path)
        } else {
            PathState::without_following(&path)
        };
        match found {
            PathState::Folder => true,
            PathState::File | PathState::Special => !wants_folder,
            PathState::Absent => false,
            PathState::Unreadable => {
                self.missed_a_folder = true;
                false
            }
        }
    }

    /// What one component of the word matches in each of the folders.
    fn descend(&mut self, mut folders: Vec<PathBuf>, component: &str) -> Option<Vec<PathBuf>> {
        if !has_wildcard(component) {
            let name = unescape(component);
            return Some(folders.iter().map(|folder| folder.join(&name)).collect());
        }
        let mut matched = Vec::new();
        while let Some(folder) = folders.pop() {
            let listed = self.list(&folder, component, &mut matched, &mut folders);
            self.missed_a_folder |= listed.is_err();
            if self.entries_seen > MAX_ENTRIES {
                return None;
            }
            // `**/` also matches no folder at all.
            if matches!(component, "**" | "***") && !self.word.escaped().ends_with("**") {
                matched.push(folder);
            }
        }
        Some(matched)
    }

    /// Adds the entries of `folder` that match to `matched`, and those to look into to `pending`.
    fn list(
        &mut self,
        folder: &Path,
        component: &str,
        matched: &mut Vec<PathBuf>,
        pending: &mut Vec<PathBuf>,
    ) -> io::Result<()> {
        let Some(entries) = disk::open_folder(&self.cwd.join(folder))? else {
            return Ok(());
        };
        for entry in entries {
            let entry = entry?;
            self.entries_seen += 1;
            if self.entries_seen > MAX_ENTRIES {
                break;
            }
            let name = entry.file_name();
            let is_match = match self.word.case {
                WildcardCase::Exact => matches(component, name.as_encoded_bytes()),
                WildcardCase::Ignored => matches(
                    &component.to_lowercase(),
                    &name.as_encoded_bytes().to_lowercase(),
                ),
            };
            if !is_match {
                continue;
            }
            matched.push(folder.join(&name));
            // In zsh `**/` goes to any depth, which includes all that bash would match. `***/` follows links too.
            let goes_deeper = match component {
                "**" => entry.file_type()?.is_dir(),
                "***" => PathState::at(&entry.path()).may_be_folder(),
                _ => false,
            };
            if goes_deeper {
                pending.push(folder.join(&name));
            }
        }
        Ok(())
    }
}

fn matches(pattern: &str, name: &[u8]) -> bool {
    let is_hidden = name.starts_with(b".") && !pattern.starts_with('.');
    !is_hidden && wildmatch(pattern.into(), name.as_bstr(), wildmatch::Mode::empty())
}

/// The leading folders that hold no wildcard, with their last slash.
fn fixed_part(word: &Word) -> &str {
    let escaped = word.escaped();
    let mut fixed = "";
    for (slash, _) in escaped.match_indices('/') {
        if has_wildcard(&escaped[..=slash]) {
            break;
        }
        fixed = &escaped[..=slash];
    }
    fixed
}

/// The folder under which everything that the word matches lies.
pub fn base(word: &Word) -> Word {
    Word::pattern(format!("{}.", fixed_part(word)))
}

/// Whether the wildcards match everything in [`base`], as `*`, `.*` and `*/*` do.
pub fn matches_everything(word: &Word) -> bool {
    let rest = &word.escaped()[fixed_part(word).len()..];
    let rest = rest.replace("[!.]", "").replace("[^.]", "");
    rest.contains('*') && rest.chars().all(|character| "*.?/".contains(character))
}

/// What to do with a symlink at the end of a path.
#[derive(Clone, Copy, PartialEq)]
pub enum FinalLink {
    Follow,
    /// Deleting or moving a link leaves what it points to alone, unless the word ends in a slash.
    Keep,
}

/// The absolute path that the word names, if that can be known.
pub fn locate(word: &Word, cwd: Option<&Path>, final_link: FinalLink) -> Option<PathBuf> {
    let text = word.known().filter(|text| !text.is_empty())?;
    let written = word
        .exact
        .clone()
        .unwrap_or_else(|| platform::native_path(&text));
    let path = if written.is_absolute() {
        written
    } else {
        cwd?.join(written)
    };
    let names_folder = text.ends_with('/') || text.ends_with("/.") || text == ".";
    if final_link == FinalLink::Keep && !names_folder && path.is_symlink() {
        return Some(platform::resolve_parent(&path));
    }
    Some(platform::resolve(&path))
}

/// The command with a `*` for each extended pattern, such as `!(keep)`, if it has any.
pub fn widen_extended(command: &str) -> Option<String> {
    let openers = ["!(", "@(", "+(", "*(", "?("];
    if !openers.iter().any(|opener| command.contains(opener)) {
        return None;
    }
    let pattern = regex_lite::Regex::new(r"[!@+*?]\([^()\s]*\)").expect("the pattern is valid");
    Some(pattern.replace_all(command, "*").into_owned())
}
