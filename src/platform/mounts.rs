//! The other places where a folder can be reached, because it or one above it is mounted twice.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bstr::ByteSlice;

use super::folder_id::FolderId;
use super::paths::{bytes_path, resolve};

/// Only Linux has this list, and it is there that containers mount folders twice.
static MOUNTS: LazyLock<Vec<Mount>> = LazyLock::new(|| {
    let list = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
    list.lines().filter_map(Mount::parse).collect()
});

struct Mount {
    device: Vec<u8>,
    /// The folder that is mounted, from the root of its file system.
    source: PathBuf,
    place: PathBuf,
}

impl Mount {
    fn parse(line: &[u8]) -> Option<Self> {
        let unescaped = |field: &[u8]| {
            let escapes = [
                (r"\040", " "),
                (r"\011", "\t"),
                (r"\012", "\n"),
                (r"\134", r"\"),
            ];
            let plain = escapes.iter().fold(field.to_vec(), |text, (escape, byte)| {
                text.replace(escape, byte)
            });
            bytes_path(&plain)
        };
        let mut fields = line.split_str(" ").skip(2);
        Some(Self {
            device: fields.next()?.into(),
            source: unescaped(fields.next()?),
            place: unescaped(fields.next()?),
        })
    }
}

pub fn other_places(folder: &Path) -> Vec<PathBuf> {
    let folder = resolve(folder);
    let above = MOUNTS
        .iter()
        .filter_map(|mount| Some((mount, folder.strip_prefix(&mount.place).ok()?)));
    let Some((own, rest)) = above.max_by_key(|(mount, _)| mount.place.as_os_str().len()) else {
        return Vec::new();
    };
    let in_volume = own.source.join(rest);
    let on_volume = MOUNTS.iter().filter(|mount| mount.device == own.device);
    let place_in = |mount: &Mount| {
        let rest = in_volume.strip_prefix(&mount.source).ok()?;
        Some(PathBuf::from_iter(mount.place.join(rest).components()))
    };
    // A later mount may hide it there.
    let is_same = |place: &PathBuf| match (FolderId::of(place), FolderId::of(&folder)) {
        (Ok(there), Ok(here)) => there == here,
        _ => false,
    };
    on_volume
        .filter_map(place_in)
        .filter(|place| *place != folder && is_same(place))
        .collect()
}
