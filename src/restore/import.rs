//! Makes a snapshot of a tar archive. It does not touch the working tree.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, Read};

use anyhow::{Context, Result, bail};
use bstr::{BString, ByteSlice};
use tar::EntryType;

use super::archive::{self, NOT_WHOLE};
use super::disk::{NameCheck, is_safe_path};
use crate::store::{
    Draft, Entry, HASH, Id, Kind, Lock, Modes, Origin, Parts, Snapshot, Store, Writer, prefixes,
};
use crate::text::{self, MB};
use crate::timeline::Item;

const MAX_BYTES: u64 = 2048 * MB;
const MAX_ENTRIES: usize = 500_000;
const MAX_DEPTH: usize = 200;

/// Takes a tar or tar.gz archive, and returns the snapshot with the names that it passed over.
pub fn import(store: &Store, input: impl Read, subject: &str) -> Result<(Snapshot, Vec<BString>)> {
    let input = archive::open(io::BufReader::new(input))?;
    let lock = store.lock(Lock::patience())?;
    let writer = store.writer();
    let mut importer = Importer {
        writer: &writer,
        members: BTreeMap::new(),
        passed_over: Vec::new(),
    };
    importer.read_archive(input)?;
    importer.require_real_folders()?;
    let members = importer.members.values();
    let draft = Draft {
        tree: importer.write_tree()?,
        subject: subject.into(),
        files: members
            .clone()
            .filter(|member| !member.item.is_dir())
            .count() as u64,
        bytes: members.map(|member| member.size).sum(),
        origin: Origin::Imported,
    };
    let snapshot = store.add_snapshot(&lock, &writer, draft)?;
    Ok((snapshot, importer.passed_over))
}

#[derive(Clone, Copy)]
struct TarMember {
    item: Item,
    size: u64,
}

struct Importer<'a> {
    writer: &'a Writer,
    members: BTreeMap<BString, TarMember>,
    passed_over: Vec<BString>,
}

impl Importer<'_> {
    fn read_archive(&mut self, input: impl Read) -> Result<()> {
        // The library reads a long name into memory whatever size it claims, so the stream is capped as well.
        let allowance = Cell::new(MB);
        let mut archive = tar::Archive::new(CappedReader {
            input,
            allowance: &allowance,
        });
        let mut bytes = 0u64;
        for (count, entry) in archive.entries()?.enumerate() {
            let mut entry = entry.map_err(archive::unreadable_header)?;
            bytes = bytes.saturating_add(entry.size());
            if bytes > MAX_BYTES || count >= MAX_ENTRIES {
                bail!(
                    "the archive is past the limit of 2 GB or 500,000 entries, so nothing was imported"
                );
            }
            allowance.set(entry.size() + MB);
            self.add(&mut entry)?;
        }
        allowance.set(MAX_BYTES);
        archive::require_end(archive.into_inner())
    }

    fn add(&mut self, entry: &mut tar::Entry<impl Read>) -> Result<()> {
        let written = BString::from(&*entry.path_bytes());
        let path = inner_path(&written)?;
        if path.is_empty() || entry.header().entry_type() == EntryType::XGlobalHeader {
            return Ok(());
        }
        archive::refuse_pax_sparse(entry)?;
        if is_safe_path(&path, NameCheck::AnySystem)
            && let Some(member) = self.store_member(entry)?
        {
            self.members.insert(path, member);
        } else {
            self.passed_over.push(written);
        }
        Ok(())
    }

    /// `None` for what a snapshot cannot hold, such as a device.
    fn store_member(&self, entry: &mut tar::Entry<impl Read>) -> Result<Option<TarMember>> {
        // Some writers leave the mode blank.
        let mode = entry.header().mode().unwrap_or(0o644) & 0o777;
        let target = entry.link_name_bytes().unwrap_or_default().into_owned();
        let member = match entry.header().entry_type() {
            EntryType::Directory => TarMember {
                item: Item::folder(mode),
                size: 0,
            },
            EntryType::Symlink => {
                let id = self.writer.blob(&target)?;
                TarMember {
                    item: Item {
                        kind: Kind::Link,
                        id,
                        mode: 0,
                    },
                    size: target.len() as u64,
                }
            }
            EntryType::Link => return Ok(self.members.get(&inner_path(&target)?).copied()),
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let size = entry.size();
                let kind = if mode & 0o100 == 0 {
                    Kind::File
                } else {
                    Kind::Executable
                };
                let id = self.writer.stream(entry, size)?.context(NOT_WHOLE)?;
                TarMember {
                    item: Item { kind, id, mode },
                    size,
                }
            }
            _ => return Ok(None),
        };
        Ok(Some(member))
    }

    /// Refuses a path that lies under a file or a link.
    fn require_real_folders(&self) -> Result<()> {
        let is_file = |path: &[u8]| {
            self.members
                .get(path.as_bstr())
                .is_some_and(|member| !member.item.is_dir())
        };
        for path in self.members.keys() {
            if let Some(file) = prefixes(path).find(|above| above != path && is_file(above)) {
                bail!(
                    "the archive has {} under the file or link {}, so nothing was imported",
                    text::printable(path),
                    text::printable(file)
                );
            }
        }
        Ok(())
    }

    fn write_tree(&self) -> Result<Id> {
        let mut files = Vec::new();
        let mut modes = Modes::default();
        for (path, TarMember { item, .. }) in &self.members {
            let has_unusual_mode =
                Modes::slot(item.kind).is_some_and(|slot| modes.usual[slot] != item.mode);
            if item.is_dir() || has_unusual_mode {
                modes.listed.insert(Modes::key(path, item.kind), item.mode);
            }
            if !item.is_dir() {
                files.push(Entry {
                    name: path.clone(),
                    kind: item.kind,
                    id: item.id,
                });
            }
        }
        let shared = if files.is_empty() {
            HASH.empty_tree()
        } else {
            self.writer.nested_tree(files)?
        };
        let parts = Parts {
            shared,
            modes: self.writer.blob(&modes.encode())?,
            ..Parts::default()
        };
        parts.write(self.writer)
    }
}

/// A member's name without `.` and empty components.
fn inner_path(written: &[u8]) -> Result<BString> {
    let is_absolute = matches!(written, [b'/' | b'\\', ..] | [_, b':', b'/' | b'\\', ..]);
    let leads_up = written
        .split(|byte| b"/\\".contains(byte))
        .any(|name| name == b"..");
    if is_absolute || leads_up {
        bail!(
            "the archive has the path {}, which is absolute or leads outside it, so nothing was imported",
            text::printable(written)
        );
    }
    let names: Vec<&[u8]> = written
        .split_str("/")
        .filter(|name| !matches!(*name, b"" | b"."))
        .collect();
    // The last name is the file's own.
    if names.len() > MAX_DEPTH + 1 {
        bail!("the archive has a path more than {MAX_DEPTH} folders deep, so nothing was imported");
    }
    Ok(bstr::join("/", names).into())
}

/// Fails once more has been read than `allowance`, which the caller renews for each member.
struct CappedReader<'a, R> {
    input: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for CappedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        let Some(left) = self.allowance.get().checked_sub(length as u64) else {
            return Err(io::Error::other("a header is over 1 MB"));
        };
        self.allowance.set(left);
        Ok(length)
    }
}
