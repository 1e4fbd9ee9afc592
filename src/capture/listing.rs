//! What is in one folder, with each entry's stat and cached record.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io;

use bstr::BString;

use super::cache::{EntryRecord, FolderRecord};
use super::clock::ScanClock;
use crate::platform::{self, Folder, Stat};
use crate::store::join;

/// How closely a scan looks at an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attention {
    /// Its record is taken on trust.
    None,
    /// A folder is entered only if its type or permissions have changed.
    Stat,
    Full,
}

pub struct SeenEntry<'a, 'r> {
    pub name: Cow<'a, [u8]>,
    /// The cached one, for an entry that is not looked at.
    pub stat: io::Result<Stat>,
    pub old: Option<&'r EntryRecord<'a>>,
    pub attention: Attention,
}

impl<'a, 'r> SeenEntry<'a, 'r> {
    fn as_recorded(old: &'r EntryRecord<'a>) -> Self {
        Self {
            name: old.name.clone(),
            stat: Ok(old.stat),
            old: Some(old),
            attention: Attention::None,
        }
    }
}

pub struct FolderListing<'a, 'r> {
    /// Sorted by name.
    pub entries: Vec<SeenEntry<'a, 'r>>,
    /// Whether something may have left the folder since the scan began.
    pub is_disturbed: bool,
    /// Whether the names come from the folder, and not from its record.
    is_listed: bool,
}

impl<'a, 'r> FolderListing<'a, 'r> {
    /// The names alone. [`Self::look`] adds their stats.
    pub fn of_names(
        folder: &Folder,
        stat: Stat,
        old: Option<&'r FolderRecord<'a>>,
    ) -> io::Result<Self> {
        // A folder whose own stat is unchanged has the same names, so it need not be listed.
        let unchanged = old.filter(|old| old.stat == stat);
        let entries = match unchanged {
            Some(old) => old.entries.iter().map(SeenEntry::as_recorded).collect(),
            None => {
                let unseen = |name: Vec<u8>| SeenEntry {
                    old: old.and_then(|old| old.entry(&name)),
                    name: name.into(),
                    stat: Ok(Stat::default()),
                    attention: Attention::None,
                };
                sorted_names(folder)?.into_iter().map(unseen).collect()
            }
        };
        Ok(Self {
            entries,
            is_disturbed: false,
            is_listed: unchanged.is_none(),
        })
    }

    /// Stats the entries that `attention_for` asks it to. The others are as `old` has them, if it has them.
    pub fn look(
        &mut self,
        folder: &Folder,
        old: Option<&'r FolderRecord<'a>>,
        clock: &ScanClock,
        attention_for: impl Fn(&[u8], Option<&EntryRecord>) -> Attention,
    ) -> io::Result<()> {
        let count = self.entries.len();
        self.entries.retain_mut(|seen| {
            seen.attention = attention_for(&seen.name, seen.old);
            if seen.attention == Attention::None {
                return !self.is_listed;
            }
            seen.stat = folder.stat(&seen.name);
            !seen.stat.as_ref().is_err_and(platform::is_absent)
        });
        if !self.is_listed {
            self.is_disturbed = self.entries.len() < count;
            return Ok(());
        }
        let recorded = old.iter().flat_map(|old| &old.entries);
        let trusted = recorded.filter(|old| attention_for(&old.name, Some(old)) == Attention::None);
        self.entries.extend(trusted.map(SeenEntry::as_recorded));
        self.entries.sort_by(|a, b| a.name.cmp(&b.name));
        self.is_disturbed = clock.is_racy(&folder.stat(b".")?);
        Ok(())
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
