//! Writes a snapshot as a tar archive.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use bstr::{BString, ByteSlice};
use tar::EntryType;

use crate::store::{Kind, Objects};
use crate::timeline::{Item, View};
use crate::{platform, sqlite};

const BLOCK: u64 = 512;

/// Widens the scopes so that a database and its logs go together, whichever of them is named.
pub fn with_whole_databases(view: &View, mut scopes: Vec<BString>) -> Result<Vec<BString>> {
    let mut members = Vec::new();
    for scope in &scopes {
        let database = sqlite::database_named_by(scope).unwrap_or(scope);
        if view.is_database(database)? {
            members.extend(sqlite::members_of(database));
        }
    }
    scopes.extend(members);
    Ok(scopes)
}

/// Returns the number of files.
pub fn export(view: &View, time: i64, scopes: &[BString], output: &mut dyn Write) -> Result<usize> {
    let mut items: BTreeMap<BString, Item> = BTreeMap::new();
    for scope in scopes {
        items.extend(view.files(scope)?);
        items.extend(view.listed_folders(scope));
    }
    let mut archive = tar::Builder::new(output);
    for (path, item) in &items {
        append(&mut archive, view.objects, path, *item, time)?;
    }
    archive.finish()?;
    Ok(items.values().filter(|item| !item.is_dir()).count())
}

fn append(
    archive: &mut tar::Builder<&mut dyn Write>,
    objects: &Objects,
    path: &[u8],
    item: Item,
    time: i64,
) -> Result<()> {
    let name = platform::bytes_path(path);
    let mut header = tar::Header::new_gnu();
    header.set_mode(item.mode);
    header.set_mtime(time.max(0) as u64);
    header.set_size(0);
    header.set_uid(0);
    header.set_gid(0);
    match item.kind {
        Kind::Dir | Kind::Gitlink => {
            header.set_entry_type(EntryType::Directory);
            archive.append_data(&mut header, name, io::empty())?;
        }
        Kind::Link => {
            header.set_entry_type(EntryType::Symlink);
            header.set_mode(0o777);
            let target = objects.blob(item.id)?;
            // The library tidies a target as if it were a path, so one that fits the header is set as it is.
            match header.set_link_name_literal(&target) {
                Ok(()) => archive.append_data(&mut header, name, io::empty())?,
                Err(_) => archive.append_link(&mut header, name, target.to_path_lossy())?,
            }
        }
        Kind::File | Kind::Executable | Kind::ChunkedFile | Kind::ChunkedExecutable => {
            // The header goes first with no data, and the content is streamed after it.
            let size = objects.file_size(item.id)?;
            header.set_size(size);
            archive.append_data(&mut header, name, io::empty())?;
            objects.copy_file(item.id, archive.get_mut())?;
            let padding = (size.next_multiple_of(BLOCK) - size) as usize;
            archive
                .get_mut()
                .write_all(&[0; BLOCK as usize][..padding])?;
        }
    }
    Ok(())
}
