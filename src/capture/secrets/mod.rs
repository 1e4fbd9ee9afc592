//! Finds credentials in a file, by exact formats and never by how random something looks.
//!
//! Each finding is the credential's own text, so that two versions of a file can be compared.

mod files;
mod private_keys;
#[cfg(test)]
mod tests;
mod tokens;
mod urls;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use crate::git::Repository;
use crate::store::Id;

/// A stream is searched in windows of this size.
const WINDOW_BYTES: usize = 256 * 1024;
/// No format looks further than this to either side of its first bytes.
const CONTEXT_BYTES: usize = 4096;
const UTF_16_MARKS: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];

/// Finds the fixed part of every format in one pass. The first three are those of keys and URLs.
static ANCHORS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let own = [private_keys::ANCHOR, urls::ANCHOR, urls::JSON_ANCHOR];
    let prefixes = tokens::FORMATS.iter().map(|format| format.prefix);
    let mut builder = AhoCorasick::builder();
    builder.match_kind(MatchKind::LeftmostLongest);
    builder.kind(Some(aho_corasick::AhoCorasickKind::ContiguousNFA));
    let built = builder.build(own.into_iter().chain(prefixes));
    built.expect("there are few anchors")
});

#[derive(Debug, Default, PartialEq)]
pub struct Credentials(BTreeSet<Vec<u8>>);

impl Credentials {
    /// `path` is the file's, or its name alone.
    pub fn in_file(path: &[u8], content: &[u8]) -> Self {
        let mut found = Self::default();
        let text = narrowed(content, is_utf_16(content));
        found.0.extend(files::marked_by_name(path, &text));
        found.0.extend(private_keys::binary_key(content));
        found.search(&text, 0..text.len());
        found
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn are_among(&self, others: &Self) -> bool {
        self.0.is_subset(&others.0)
    }

    /// Whether the last commit's version of the file has them all. `id` is that of the version that
    /// they are in. What cannot be read of the commit has none.
    pub fn are_committed(&self, repository: &Repository, path: &[u8], id: Id) -> bool {
        if matches!(repository.committed(path), Ok(Some(committed)) if committed == id) {
            return true;
        }
        match repository.committed_file(path) {
            Ok(Some((_, content))) => self.are_among(&Self::in_file(path, &content)),
            Ok(None) | Err(_) => self.is_empty(),
        }
    }

    /// Takes those whose anchor starts in `range`.
    fn search(&mut self, text: &[u8], range: Range<usize>) {
        let anchors = ANCHORS.find_iter(text);
        for anchor in anchors.filter(|anchor| range.contains(&anchor.start())) {
            let before = &text[..anchor.start()];
            let after = &text[anchor.end()..text.len().min(anchor.end() + CONTEXT_BYTES / 2)];
            self.0.extend(match anchor.pattern().as_usize() {
                0 => private_keys::armoured_key(before, after),
                1 | 2 => urls::password(before, after),
                later => tokens::FORMATS[later - 3].token(before, after),
            });
        }
    }
}

fn is_utf_16(start: &[u8]) -> bool {
    UTF_16_MARKS.iter().any(|mark| start.starts_with(mark))
}

/// Every format is ASCII, which UTF-16 only pads with zeros.
fn narrowed(content: &[u8], is_utf_16: bool) -> Cow<'_, [u8]> {
    if !is_utf_16 {
        return content.into();
    }
    let is_ascii = |byte: &u8| (1..0x80).contains(byte);
    content.iter().copied().filter(is_ascii).collect()
}

/// Searches a large file while somebody else reads it, so that both see the same bytes.
pub struct CredentialTap<'a, R> {
    source: R,
    path: &'a [u8],
    /// Known after the first read.
    is_utf_16: Option<bool>,
    window: Vec<u8>,
    /// The start of the window has been searched already, and is there for context.
    searched: usize,
    found: Credentials,
}

impl<'a, R: Read> CredentialTap<'a, R> {
    pub fn new(source: R, path: &'a [u8]) -> Self {
        Self {
            source,
            path,
            is_utf_16: None,
            window: Vec::new(),
            searched: 0,
            found: Credentials::default(),
        }
    }

    pub fn finish(mut self) -> Credentials {
        self.search_up_to(self.window.len());
        self.found
    }

    fn search_up_to(&mut self, end: usize) {
        if self.searched == 0 {
            let marks = files::marked_by_name(self.path, &self.window);
            self.found.0.extend(marks);
        }
        self.found.search(&self.window, self.searched..end);
    }
}

impl<R: Read> Read for CredentialTap<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        let bytes = &buffer[..length];
        let is_wide = *self.is_utf_16.get_or_insert_with(|| is_utf_16(bytes));
        self.window.extend_from_slice(&narrowed(bytes, is_wide));
        if self.window.len() >= WINDOW_BYTES {
            let end = self.window.len() - CONTEXT_BYTES;
            self.search_up_to(end);
            self.window.drain(..end - CONTEXT_BYTES);
            self.searched = CONTEXT_BYTES;
        }
        Ok(length)
    }
}
