//! Snapshots to tar archives and back. Neither touches the working tree.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read, Write};

use anyhow::{Context, Result, bail};
use bstr::{BString, ByteSlice};
use tar::EntryType;

use super::plan::is_safe_path;
use crate::platform;
use crate::store::{Draft, Entry, HASH, Kind, Lock, Modes, Parts, Snapshot, Store, prefixes};
use crate::text::{self, MB};
use crate::timeline::{Item, View};

const MAX_BYTES: u64 = 2048 * MB;
const MAX_ENTRIES: usize = 500_000;
const MAX_DEPTH: usize = 200;

/// Returns the number of files.
pub fn export(view: &View, time: i64, scopes: &[BString], output: &mut dyn Write) -> Result<usize> {
    let mut items: BTreeMap<BString, Item> = BTreeMap::new();
    for scope in scopes {
        items.extend(
            view.files(scope)?
                .into_iter()
                .chain(view.listed_folders(scope)),
        );
    }
    let mut archive = tar::Builder::new(output);
    for (path, item) in &items {
        let mut header = tar::Header::new_gnu();
        header.set_mode(if item.kind == Kind::Link {
            0o777
        } else {
            item.mode
        });
        header.set_mtime(time.max(0) as u64);
        header.set_size(0);
        header.set_uid(0);
        header.set_gid(0);
        let name = platform::bytes_path(path);
        match item.kind {
            Kind::Dir | Kind::Gitlink => {
                header.set_entry_type(EntryType::Directory);
                archive.append_data(&mut header, name, io::empty())?;
            }
            Kind::Link => {
                header.set_entry_type(EntryType::Symlink);
                let target = view.objects.blob(item.id)?;
                // The library tidies a target as if it were a path, so a short one is set as it is.
                match header.set_link_name_literal(&target) {
                    Ok(()) => archive.append_data(&mut header, name, io::empty())?,
                    Err(_) => archive.append_link(&mut header, name, target.to_path_lossy())?,
                }
            }
            Kind::File | Kind::Executable => {
                // The header goes first with no data, and the content is streamed after it.
                let size = view.objects.size(item.id)?;
                header.set_size(size);
                archive.append_data(&mut header, name, io::empty())?;
                view.objects.copy_blob(item.id, archive.get_mut())?;
                archive
                    .get_mut()
                    .write_all(&[0; 512][..(size.next_multiple_of(512) - size) as usize])?;
            }
        }
    }
    archive.finish()?;
    Ok(items.values().filter(|item| !item.is_dir()).count())
}

/// Makes a snapshot of a tar or tar.gz archive, and returns it with the names that it passed over.
pub fn import(store: &Store, input: impl Read, subject: &str) -> Result<(Snapshot, Vec<BString>)> {
    let mut input = io::BufReader::new(input);
    let input: Box<dyn Read> = match input.fill_buf()? {
        [] => bail!("the archive is empty"),
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        _ => Box::new(input),
    };
    let (lock, writer) = (store.lock(Lock::patience())?, store.writer());
    let unreadable = "it is not a whole tar or tar.gz archive, so nothing was imported";
    let (mut items, mut passed_over, mut bytes) =
        (BTreeMap::<BString, (Item, u64)>::new(), Vec::new(), 0u64);
    // The library reads a long name into memory whatever size it claims, so the stream is capped as well.
    let budget = std::cell::Cell::new(MB);
    let mut archive = tar::Archive::new(Budgeted {
        input,
        budget: &budget,
    });
    for (count, entry) in archive.entries()?.enumerate() {
        let mut entry = entry.context(unreadable)?;
        let (written, kind, size) = (
            BString::from(&*entry.path_bytes()),
            entry.header().entry_type(),
            entry.size(),
        );
        bytes = bytes.saturating_add(size);
        if bytes > MAX_BYTES || count >= MAX_ENTRIES {
            bail!(
                "the archive is past the limit of 2 GB or 500,000 entries, so nothing was imported"
            );
        }
        budget.set(size + MB);
        let path = inner_path(&written)?;
        let mode = entry.header().mode().unwrap_or(0o644) & 0o777;
        let target = BString::from(entry.link_name_bytes().unwrap_or_default().as_ref());
        let item = match kind {
            _ if path.is_empty() || kind == EntryType::XGlobalHeader => continue,
            _ if !is_safe_path(&path, true) => None,
            EntryType::Directory => Some((Item::folder(mode), 0)),
            EntryType::Symlink => Some((
                Item {
                    kind: Kind::Link,
                    id: writer.blob(&target)?,
                    mode: 0,
                },
                target.len() as u64,
            )),
            EntryType::Link => items.get(&inner_path(&target)?).copied(),
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let kind = if mode & 0o100 == 0 {
                    Kind::File
                } else {
                    Kind::Executable
                };
                Some((
                    Item {
                        kind,
                        id: writer.stream(&mut entry, size)?.context(unreadable)?,
                        mode,
                    },
                    size,
                ))
            }
            _ => None,
        };
        match item {
            Some(item) => _ = items.insert(path, item),
            None => passed_over.push(written),
        }
    }
    budget.set(MAX_BYTES);
    // The end of a gzip stream is where its checksum is.
    io::copy(&mut archive.into_inner(), &mut io::sink()).context(unreadable)?;

    let (mut files, mut modes) = (Vec::new(), Modes::default());
    for (path, (item, _)) in &items {
        if let Some(file) = prefixes(path).find(|above| {
            above != path
                && items
                    .get(above.as_bstr())
                    .is_some_and(|(item, _)| !item.is_dir())
        }) {
            bail!(
                "the archive has {} under the file or link {}, so nothing was imported",
                text::printable(path),
                text::printable(file)
            );
        }
        if Modes::slot(item.kind)
            .is_some_and(|slot| item.is_dir() || modes.usual[slot] != item.mode)
        {
            modes.listed.insert(Modes::key(path, item.kind), item.mode);
        }
        files.extend((!item.is_dir()).then(|| Entry {
            name: path.clone(),
            kind: item.kind,
            id: item.id,
        }));
    }
    let (count, bytes) = (
        files.len() as u64,
        items.values().map(|(_, size)| size).sum(),
    );
    let shared = if files.is_empty() {
        HASH.empty_tree()
    } else {
        writer.nested_tree(files)?
    };
    let tree = Parts {
        shared,
        modes: writer.blob(&modes.encode())?,
        ..Parts::default()
    }
    .write(&writer)?;
    let draft = Draft {
        tree,
        subject: subject.into(),
        files: count,
        bytes,
        origin: crate::store::Origin::Imported,
    };
    Ok((store.add_snapshot(&lock, &writer, draft)?, passed_over))
}

fn inner_path(written: &[u8]) -> Result<BString> {
    let names: Vec<&[u8]> = written
        .split_str("/")
        .filter(|name| !matches!(*name, b"" | b"."))
        .collect();
    let is_absolute = written.starts_with(b"/")
        || written.starts_with(b"\\")
        || matches!(written, [_, b':', b'/' | b'\\', ..]);
    if is_absolute
        || written
            .split(|byte| b"/\\".contains(byte))
            .any(|name| name == b"..")
    {
        bail!(
            "the archive has the path {}, which is absolute or leads outside it, so nothing was imported",
            text::printable(written)
        );
    }
    if names.len() > MAX_DEPTH {
        bail!("the archive has a path more than {MAX_DEPTH} folders deep, so nothing was imported");
    }
    Ok(bstr::join("/", names).into())
}

struct Budgeted<'a> {
    input: Box<dyn Read + 'a>,
    budget: &'a std::cell::Cell<u64>,
}

impl Read for Budgeted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.budget.set(
            self.budget
                .get()
                .checked_sub(length as u64)
                .ok_or(io::Error::other("a header is over 1 MB"))?,
        );
        Ok(length)
    }
}
