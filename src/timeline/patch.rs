//! Unified diffs.

use std::fmt::Write;

use anyhow::Result;
use gix::diff::blob::unified_diff::{ConsumeHunk, ContextSize, DiffLineKind, HunkHeader};
use gix::diff::blob::{Algorithm, InternedInput, UnifiedDiff, diff_with_slider_heuristics};

use super::{Change, Item};
use crate::store::{HASH, Objects};
use crate::text::{self, MB};

const MAX_BYTES: u64 = 8 * MB;

/// One file's diff, with no control characters in it. `hides_content` gives only its header.
pub fn patch(objects: &Objects, change: &Change, hides_content: bool) -> Result<String> {
    let sides = change.files();
    let label = |letter, side: Option<Item>| {
        side.map_or("/dev/null".into(), |_| {
            format!("{letter}/{}", text::printable(&change.path))
        })
    };
    let mut output = format!(
        "--- {}\n+++ {}\n",
        label("a", sides[0]),
        label("b", sides[1])
    );
    if let [Some(old), Some(new)] = sides
        && (old.kind, old.mode) != (new.kind, new.mode)
    {
        let mode = |item: Item| {
            if item.mode == 0 {
                "symlink".into()
            } else {
                format!("{:o}", item.mode)
            }
        };
        let _ = writeln!(output, "mode {} -> {}", mode(old), mode(new));
    }
    let ids = sides.map(|side| side.map_or(HASH.empty_blob(), |item| item.id));
    let [old_size, new_size] = ids.map(|id| {
        if id.is_empty_blob() {
            Ok(0)
        } else {
            objects.size(id)
        }
    });
    let (old_size, new_size) = (old_size?, new_size?);
    let summary = |what: &str| {
        format!(
            "{output}{what}: {} -> {}\n",
            text::size(old_size),
            text::size(new_size)
        )
    };
    match () {
        () if ids[0] == ids[1] => return Ok(output),
        () if hides_content => return Ok(summary("Local-only file, content not shown")),
        () if old_size.max(new_size) > MAX_BYTES => return Ok(summary("Too large to compare")),
        () => {}
    }
    let (old, new) = (objects.blob(ids[0])?, objects.blob(ids[1])?);
    let (old, new) = (text::decode(&old), text::decode(&new));
    if old.contains('\0') || new.contains('\0') || old == new {
        return Ok(summary("Binary files differ"));
    }
    let input = InternedInput::new(old.as_bytes(), new.as_bytes());
    let diff = diff_with_slider_heuristics(Algorithm::Histogram, &input);
    Ok(UnifiedDiff::new(&diff, &input, Hunks(output), ContextSize::symmetrical(3)).consume()?)
}

struct Hunks(String);

impl ConsumeHunk for Hunks {
    type Out = String;

    fn consume_hunk(
        &mut self,
        header: HunkHeader,
        lines: &[(DiffLineKind, &[u8])],
    ) -> std::io::Result<()> {
        let range = |start: u32, length: u32| {
            format!(
                "{},{length}",
                if length == 0 {
                    start.saturating_sub(1)
                } else {
                    start
                }
            )
        };
        let (old, new) = (
            range(header.before_hunk_start, header.before_hunk_len),
            range(header.after_hunk_start, header.after_hunk_len),
        );
        let _ = writeln!(self.0, "@@ -{old} +{new} @@");
        for (kind, line) in lines {
            let end = if line.ends_with(b"\n") {
                ""
            } else {
                "\n\\ No newline at end of file\n"
            };
            let _ = write!(
                self.0,
                "{}{}{end}",
                kind.to_prefix(),
                text::printable_lines(line)
            );
        }
        Ok(())
    }

    fn finish(self) -> String {
        self.0
    }
}
