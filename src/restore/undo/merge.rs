//! Takes one change out of a text that has been edited since, with a three-way merge.

use std::borrow::Cow;
use std::collections::HashMap;

use anyhow::Result;
use bstr::ByteSlice;
use gix::diff::blob::{Algorithm, InternedInput};
use gix::merge::blob::Resolution;
use gix::merge::blob::builtin_driver::text::{Conflict, ConflictStyle, Labels, Merge};

use crate::store::{Id, Objects, Store, Writer};
use crate::text::{self, MB};

const MAX_BYTES: u64 = 32 * MB;
const SHOWN_OVERLAPS: usize = 3;
const SHOWN_LINES: usize = 8;
const SHOWN_WIDTH: usize = 160;
/// Longer than any line of signs that a text is likely to hold, such as git's own markers.
const MARKER_LENGTH: u8 = 203;

/// Three versions of one file.
#[derive(Clone, Copy)]
pub struct Versions<T> {
    pub before: T,
    pub after: T,
    pub now: T,
}

#[derive(Debug, PartialEq)]
pub enum MergeOutcome<T> {
    Clean(T),
    /// In `forced`, the lines that overlap are as they were before. `lines` shows them.
    Overlap {
        forced: T,
        lines: Vec<String>,
    },
    Binary,
    TooLarge,
}

/// Merges saved files, and keeps the results until it is known which are needed.
pub struct Merger<'a> {
    objects: &'a Objects,
    results: HashMap<Id, Vec<u8>>,
}

impl<'a> Merger<'a> {
    pub fn new(objects: &'a Objects) -> Self {
        Self {
            objects,
            results: HashMap::new(),
        }
    }

    pub fn revert(&mut self, ids: Versions<Id>) -> Result<MergeOutcome<Id>> {
        let (Some(before), Some(after), Some(now)) = (
            self.read(ids.before)?,
            self.read(ids.after)?,
            self.read(ids.now)?,
        ) else {
            return Ok(MergeOutcome::TooLarge);
        };
        let contents = Versions {
            before: &before[..],
            after: &after[..],
            now: &now[..],
        };
        Ok(match revert_text(contents) {
            MergeOutcome::Clean(content) => MergeOutcome::Clean(self.keep(content)?),
            MergeOutcome::Overlap { forced, lines } => MergeOutcome::Overlap {
                forced: self.keep(forced)?,
                lines,
            },
            MergeOutcome::Binary => MergeOutcome::Binary,
            MergeOutcome::TooLarge => MergeOutcome::TooLarge,
        })
    }

    /// `None` if it is too large.
    fn read(&self, id: Id) -> Result<Option<Vec<u8>>> {
        if let Some(merged) = self.results.get(&id) {
            return Ok(Some(merged.clone()));
        }
        if self.objects.file_size(id)? > MAX_BYTES {
            return Ok(None);
        }
        // This checks the bytes against their id. Nothing later could, once they are part of a new file.
        self.objects.file_content(id).map(Some)
    }

    fn keep(&mut self, content: Vec<u8>) -> Result<Id> {
        let id = Writer::hash(&mut &content[..], content.len() as u64)?;
        self.results.insert(id, content);
        Ok(id)
    }

    /// Puts those of `wanted` that are results into the store, whose lock the caller holds.
    pub fn save(&self, store: &Store, wanted: impl Iterator<Item = Id>) -> Result<()> {
        let writer = store.writer();
        for content in wanted.filter_map(|id| self.results.get(&id)) {
            writer.blob(content)?;
        }
        writer.finish()
    }
}

fn revert_text(contents: Versions<&[u8]>) -> MergeOutcome<Vec<u8>> {
    let form = TextForm::of(contents.now);
    let Versions { before, after, now } = contents;
    let [Some(before), Some(after), Some(now)] =
        [before, after, now].map(|content| form.lines_of(content))
    else {
        return MergeOutcome::Binary;
    };
    let mut input = InternedInput::default();
    let merge = Merge::new(&mut input, &now, &after, &before, Algorithm::Myers);
    let marked = Conflict::Keep {
        style: ConflictStyle::Merge,
        marker_size: MARKER_LENGTH.try_into().expect("it is not zero"),
    };
    let mut merged = Vec::new();
    if merge.run(&mut merged, Labels::default(), marked) == Resolution::Complete {
        return MergeOutcome::Clean(form.encode(merged));
    }
    let lines = overlaps(&merged);
    merge.run(&mut merged, Labels::default(), Conflict::ResolveWithTheirs);
    MergeOutcome::Overlap {
        forced: form.encode(merged),
        lines,
    }
}

/// Any encoding in which a line ends in one byte is merged as it is, so that every other byte stays.
#[derive(Clone, Copy, PartialEq)]
enum TextForm {
    Bytes,
    Utf16LittleEndian,
    Utf16BigEndian,
}

impl TextForm {
    fn of(content: &[u8]) -> Self {
        match content {
            [0xff, 0xfe, ..] => Self::Utf16LittleEndian,
            [0xfe, 0xff, ..] => Self::Utf16BigEndian,
            _ => Self::Bytes,
        }
    }

    /// `None` unless it is text in this form.
    fn lines_of(self, content: &[u8]) -> Option<Cow<'_, [u8]>> {
        let mut lines = Cow::Borrowed(content);
        if self != Self::Bytes {
            lines = Cow::Owned(text::decode(content).as_bytes().into());
        }
        let is_exact = self == Self::Bytes || self.encode(lines.to_vec()) == content;
        (is_exact && !lines.contains(&0)).then_some(lines)
    }

    fn encode(self, lines: Vec<u8>) -> Vec<u8> {
        let to_bytes = match self {
            Self::Bytes => return lines,
            Self::Utf16LittleEndian => u16::to_le_bytes,
            Self::Utf16BigEndian => u16::to_be_bytes,
        };
        let marked = format!("\u{feff}{}", lines.as_bstr());
        marked.encode_utf16().flat_map(to_bytes).collect()
    }
}

/// The first overlaps in a merge's result, for a person to read.
fn overlaps(marked: &[u8]) -> Vec<String> {
    let is_marker = |line: &[u8], sign: u8| line == [sign; MARKER_LENGTH as usize];
    let mut shown = Vec::new();
    let mut count = 0;
    let mut number = 1;
    let mut lines = marked.lines();
    while let Some(line) = lines.next() {
        if !is_marker(line, b'<') {
            number += 1;
            continue;
        }
        let now: Vec<_> = lines
            .by_ref()
            .take_while(|line| !is_marker(line, b'='))
            .collect();
        let before: Vec<_> = lines
            .by_ref()
            .take_while(|line| !is_marker(line, b'>'))
            .collect();
        count += 1;
        if count <= SHOWN_OVERLAPS {
            shown.extend(quoted(&format!("near line {number}, it now has"), &now));
            shown.extend(quoted("and the undo would put", &before));
        }
        number += now.len();
    }
    if count > SHOWN_OVERLAPS {
        shown.push(format!(
            "and {}",
            text::count(count - SHOWN_OVERLAPS, "more place")
        ));
    }
    shown
}

fn quoted(heading: &str, lines: &[&[u8]]) -> Vec<String> {
    if lines.is_empty() {
        return vec![format!("{heading} nothing")];
    }
    let quote = |line: &&[u8]| {
        format!(
            "  | {}",
            text::shorten(&text::printable_lines(line), SHOWN_WIDTH)
        )
    };
    let mut shown = vec![format!("{heading}:")];
    shown.extend(lines.iter().take(SHOWN_LINES).map(quote));
    if lines.len() > SHOWN_LINES {
        shown.push(format!(
            "  and {}",
            text::count(lines.len() - SHOWN_LINES, "more line")
        ));
    }
    shown
}

#[cfg(test)]
mod tests;
