//! One use of a tool: its options, operands and streams.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Streams {
    pub input: Vec<u8>,
    pub out: Vec<u8>,
    pub err: Vec<u8>,
}

pub struct Call<'a> {
    pub folder: &'a Path,
    pub operands: Vec<String>,
    pub streams: &'a mut Streams,
    options: BTreeMap<char, String>,
}

impl<'a> Call<'a> {
    pub fn new(folder: &'a Path, words: &[String], streams: &'a mut Streams) -> Self {
        Self {
            folder,
            operands: words.to_vec(),
            streams,
            options: BTreeMap::new(),
        }
    }

    /// Takes the leading options out of the operands. In `known`, a colon follows one with a value.
    pub fn accept(&mut self, known: &str) {
        while let Some(word) = self.operands.first().filter(|word| word.starts_with('-')) {
            let letters = word[1..].to_string();
            if letters.is_empty() || self.operands.remove(0) == "--" {
                return;
            }
            for (at, letter) in letters.char_indices() {
                let is_known = known.contains(letter);
                assert!(is_known, "-{letter} needs `Sandbox::bash`");
                if !known.contains(&format!("{letter}:")) {
                    self.options.insert(letter, String::new());
                    continue;
                }
                let value = match &letters[at + 1..] {
                    "" => self.operands.remove(0),
                    joined => joined.into(),
                };
                self.options.insert(letter, value);
                break;
            }
        }
    }

    pub fn has(&self, option: char) -> bool {
        self.options.contains_key(&option)
    }

    pub fn value(&self, option: char) -> Option<&str> {
        self.options.get(&option).map(String::as_str)
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        let paths = self.operands.iter().map(|path| self.folder.join(path));
        paths.collect()
    }

    pub fn read(&mut self, operand: &str) -> io::Result<Vec<u8>> {
        match operand {
            "-" => Ok(std::mem::take(&mut self.streams.input)),
            path => std::fs::read(self.folder.join(path)),
        }
    }

    /// The operands' contents, or the input if there are none.
    pub fn content(&mut self) -> io::Result<Vec<u8>> {
        if self.operands.is_empty() {
            return self.read("-");
        }
        let contents = self.operands.clone().into_iter();
        let contents: io::Result<Vec<_>> = contents.map(|path| self.read(&path)).collect();
        Ok(contents?.concat())
    }

    pub fn text(&mut self) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.content()?).into())
    }

    pub fn say(&mut self, line: impl std::fmt::Display) {
        self.streams.out.extend(format!("{line}\n").into_bytes());
    }
}

pub type Tool = fn(&mut Call) -> io::Result<()>;

pub fn require(is_met: bool, failure: impl std::fmt::Display) -> io::Result<()> {
    match is_met {
        true => Ok(()),
        false => Err(io::Error::other(failure.to_string())),
    }
}
