//! Unified diffs.

use anyhow::Result;
use gix::diff::blob::unified_diff::{ConsumeHunk, ContextSize, DiffLineKind, HunkHeader};
use gix::diff::blob::{Algorithm, InternedInput, UnifiedDiff, diff_with_slider_heuristics};

use super::change::{Change, Item};
use crate::store::{HASH, Objects};
use crate::text::{self, MB};

const MAX_BYTES: u64 = 8 * MB;

/// Whether a diff may show a file's content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Disclosure {
    Content,
    /// Only its name, mode and size.
    HeaderOnly,
}

/// One file's diff, with no control characters in it.
pub fn patch(objects: &Objects, change: &Change, disclosure: Disclosure) -> Result<String> {
    let header = header(change);
    let [old_id, new_id] = change
        .files()
        .map(|side| side.map_or(HASH.empty_blob(), |item| item.id));
    if old_id == new_id {
        return Ok(header);
    }
    let old_size = objects.file_size(old_id)?;
    let new_size = objects.file_size(new_id)?;
    let summary = |what: &str| {
        format!(
            "{header}{what}: {} -> {}\n",
            text::size(old_size),
            text::size(new_size)
        )
    };
    if disclosure == Disclosure::HeaderOnly {
        return Ok(summary("Local-only file, content not shown"));
    }
    if old_size.max(new_size) > MAX_BYTES {
        return Ok(summary("Too large to compare"));
    }
    let old_bytes = objects.file_content(old_id)?;
    let new_bytes = objects.file_content(new_id)?;
    let old = text::decode(&old_bytes);
    let new = text::decode(&new_bytes);
    if old.contains('\0') || new.contains('\0') || old == new {
        return Ok(summary("Binary files differ"));
    }
    let input = InternedInput::new(old.as_bytes(), new.as_bytes());
    let diff = diff_with_slider_heuristics(Algorithm::Histogram, &input);
    Ok(UnifiedDiff::new(&diff, &input, Hunks(header), ContextSize::symmetrical(3)).consume()?)
}

fn header(change: &Change) -> String {
    let [old, new] = change.files();
    let label = |letter: &str, side: Option<Item>| match side {
        Some(_) => format!("{letter}/{}", text::printable(&change.path)),
        None => "/dev/null".into(),
    };
    let mut header = format!("--- {}\n+++ {}\n", label("a", old), label("b", new));
    if let (Some(old), Some(new)) = (old, new)
        && (old.kind.whole() != new.kind.whole() || old.mode != new.mode)
    {
        header += &format!("mode {} -> {}\n", mode_word(old), mode_word(new));
    }
    header
}

fn mode_word(item: Item) -> String {
    if item.mode == 0 {
        "symlink".into()
    } else {
        format!("{:o}", item.mode)
    }
}

/// An empty range is written as starting at the line before it.
fn range(start: u32, length: u32) -> String {
    let start = if length == 0 {
        start.saturating_sub(1)
    } else {
        start
    };
    format!("{start},{length}")
}

struct Hunks(String);

impl ConsumeHunk for Hunks {
    type Out = String;

    fn consume_hunk(
        &mut self,
        header: HunkHeader,
        lines: &[(DiffLineKind, &[u8])],
    ) -> std::io::Result<()> {
        let old = range(header.before_hunk_start, header.before_hunk_len);
        let new = range(header.after_hunk_start, header.after_hunk_len);
        self.0 += &format!("@@ -{old} +{new} @@\n");
        for (kind, line) in lines {
            self.0.push(kind.to_prefix());
            self.0 += &text::printable_lines(line);
            if !line.ends_with(b"\n") {
                self.0 += "\n\\ No newline at end of file\n";
            }
        }
        Ok(())
    }

    fn finish(self) -> String {
        self.0
    }
}
