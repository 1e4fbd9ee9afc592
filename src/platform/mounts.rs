//! What is mounted where, and so the other places where a folder can be reached.

use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bstr::ByteSlice;

use super::folder_id::FolderId;
use super::paths::{bytes_path, resolve};

/// Only Linux has this list, and it is there that containers mount folders twice.
static LIST: LazyLock<Vec<u8>> =
    LazyLock::new(|| std::fs::read("/proc/self/mountinfo").unwrap_or_default());
static MOUNTS: LazyLock<Vec<Mount>> =
    LazyLock::new(|| LIST.lines().filter_map(Mount::parse).collect());

#[derive(Hash)]
pub struct Mount {
    device: Vec<u8>,
    /// The folder that is mounted, from the root of its file system.
    source: PathBuf,
    pub place: PathBuf,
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

/// What was mounted inside the folder when this process first looked.
pub fn mounts_within(folder: &Path) -> impl Iterator<Item = &'static Mount> {
    let is_inside = move |mount: &&Mount| mount.place.starts_with(folder) && mount.place != folder;
    MOUNTS.iter().filter(is_inside)
}

/// Differs between processes that have other mounts or another network.
pub fn surroundings() -> impl Hash {
    (&*LIST, std::fs::read_link("/proc/self/ns/net").ok())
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
