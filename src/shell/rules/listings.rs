//! What wildcards match, and where listings such as `find` look.

use std::path::PathBuf;

use super::analysis::Analysis;
use crate::shell::syntax::env::Env;
use crate::shell::syntax::glob::{self, FinalLink};
use crate::shell::syntax::word::Word;

/// Each later delete gets them all as targets, so their number has to be bounded.
const MAX_SUBSTITUTED: usize = 64;

impl Analysis {
    /// The words that the shell hands to a program.
    pub(super) fn match_wildcards(&mut self, patterns: &[Word], env: &Env) -> Vec<Word> {
        let mut words = Vec::new();
        for word in patterns {
            let Some(matches) = glob::expand(word, env.cwd.as_deref()) else {
                words.push(word.clone());
                continue;
            };
            // An unknown word in their place would shift the operands, and lose the known targets.
            if matches.missed_a_folder {
                self.give_up("a wildcard looks into a folder that cannot be read");
            }
            words.extend(matches.words);
        }
        words
    }

    pub(super) fn set_listed_folders(&mut self, folders: Option<Vec<PathBuf>>) {
        if self.open_substitutions > 0 && self.substituted_folders.len() < MAX_SUBSTITUTED {
            self.substituted_folders
                .extend(folders.iter().flatten().cloned());
        }
        self.listed_folders = folders;
    }

    /// Remembers where a listing of these paths looks, for a delete further down the pipeline.
    pub(super) fn note_listing<'w>(&mut self, paths: impl Iterator<Item = &'w Word>, env: &Env) {
        let mut folders = Vec::new();
        for word in paths {
            if word.is_glob() {
                folders.push(glob::base(word));
            } else {
                folders.push(word.clone());
            }
        }
        if folders.is_empty() {
            folders.push(Word::here());
        }
        let locate = |word| glob::locate(word, env.cwd.as_deref(), FinalLink::Follow);
        self.set_listed_folders(folders.iter().map(locate).collect());
    }

    /// Given words that are deleted or moved, records each folder that a wildcard empties.
    pub(super) fn note_emptied(&mut self, words: &[Word], env: &Env) {
        for word in words.iter().filter(|word| glob::matches_everything(word)) {
            let folder = glob::locate(&glob::base(word), env.cwd.as_deref(), FinalLink::Follow);
            self.risk.emptied.extend(folder);
        }
    }
}
