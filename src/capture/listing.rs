//! What is in one folder, with each entry's stat and cached record.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io;

use bstr::BString;

use super::cache::{EntryRecord, FolderRecord};
use super::clock::ScanClock;
use crate::platform::{self, Folder, Stat};
use crate::store::join;

pub struct SeenEntry<'a, 'r> {
    pub name: Cow<'a, [u8]>,
    pub stat: io::Result<Stat>,
    pub old: Option<&'r EntryRecord<'a>>,
}

pub struct FolderListing<'a, 'r> {
    /// Sorted by name.
    pub entries: Vec<SeenEntry<'a, 'r>>,
    /// Whether something may have left the folder since the scan began.
    pub is_disturbed: bool,
}

impl<'a, 'r> FolderListing<'a, 'r> {
    pub fn read(
        folder: &Folder,
        stat: Stat,
        old: Option<&'r FolderRecord<'a>>,
        clock: &ScanClock,
    ) -> io::Result<Self> {
        let old_entries = old.map_or(&[][..], |old| &old.entries);
        let look_at = |name: Cow<'a, [u8]>, old| match folder.stat(&name) {
            Err(error) if platform::is_absent(&error) => None,
            stat => Some(SeenEntry { name, stat, old }),
        };
        // A folder whose own stat is unchanged has the same names, so it need not be listed.
        if old.is_some_and(|old| old.stat == stat) {
            let entries: Vec<_> = old_entries
                .iter()
                .filter_map(|old| look_at(old.name.clone(), Some(old)))
                .collect();
            let is_disturbed = entries.len() < old_entries.len();
            return Ok(Self {
                entries,
                is_disturbed,
            });
        }
        let names = sorted_names(folder)?;
        let mut entries = Vec::with_capacity(names.len());
        for name in names {
            let position = old_entries.binary_search_by(|old| (*old.name).cmp(&name));
            let old = position.ok().map(|position| &old_entries[position]);
            entries.extend(look_at(name.into(), old));
        }
        let is_disturbed = clock.is_racy(&folder.stat(b".")?);
        Ok(Self {
            entries,
            is_disturbed,
        })
    }

    /// Has the entries of this folder that are among `paths` treated as never seen before.
    pub fn forget(&mut self, folder: &[u8], paths: &HashSet<BString>) {
        for entry in &mut self.entries {
            if paths.contains(&join(folder, &entry.name)) {
                entry.old = None;
            }
        }
    }

    pub fn has(&self, name: &[u8]) -> bool {
        self.entries
            .binary_search_by(|entry| (*entry.name).cmp(name))
            .is_ok()
    }

    pub fn looks_like_git_folder(&self) -> bool {
        let names = ["HEAD", "objects", "refs", "config"];
        names.iter().all(|name| self.has(name.as_bytes()))
    }
}

pub fn sorted_names(folder: &Folder) -> io::Result<Vec<Vec<u8>>> {
    let mut names = folder.names()?;
    // Such a file is half written by a restore, and its content may be private.
    names.retain(|name| !name.starts_with(platform::TEMP_PREFIX.as_bytes()));
    names.sort_unstable();
    names.dedup();
    Ok(names)
}
