//! Keeps each SQLite database that a walk has read together with its logs. The walk judges and reads every
//! file by itself, so a log may have been given a laxer verdict, or be from another moment.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io;

use anyhow::Result;
use bstr::BString;

use super::cache::{EntryRecord, FolderRecord};
use super::clock::never_matching;
use super::context::ScanContext;
use super::once_private::PrivateUntil;
use super::read::{self, FileToStore, StoredContent};
use super::walked::WalkedTree;
use crate::platform::{self, Folder};
use crate::sqlite::{self, DatabaseFile};
use crate::store::{Keep, Reason, join};

pub fn keep_together(context: &ScanContext, walked: &mut WalkedTree) -> Result<()> {
    for (folder, record) in &mut walked.changed {
        for name in database_names(context, folder, record) {
            let mut database = DatabaseRecords {
                context,
                folder,
                name: &name,
                record,
            };
            database.settle()?;
        }
        hold_back_orphans(context, folder, record)?;
    }
    Ok(())
}

/// A log whose database is gone has rows of it, and nothing is left to say how private they were.
fn hold_back_orphans(
    context: &ScanContext,
    folder: &[u8],
    record: &mut FolderRecord,
) -> Result<()> {
    for entry in &mut record.entries {
        let Some(database) = sqlite::database_named_by(&entry.name) else {
            continue;
        };
        let path = join(folder, &entry.name);
        if entry.keep == Some(Keep::Shared)
            && sqlite::is_log(&context.policy.on_disk(&path))
            && !sqlite::is_database(&context.policy.on_disk(&join(folder, database)))
        {
            context.once_private()?.add(&path, PrivateUntil::Committed);
            entry.keep = Some(Keep::LocalOnly(Reason::Ignored));
        }
    }
    Ok(())
}

fn database_names(
    context: &ScanContext,
    folder: &[u8],
    record: &FolderRecord,
) -> BTreeSet<BString> {
    let mut names = BTreeSet::new();
    for entry in &record.entries {
        let is_database =
            |name: &&[u8]| sqlite::is_database(&context.policy.on_disk(&join(folder, name)));
        if entry.is_database && entry.fresh {
            names.insert(entry.name[..].into());
        } else if let Some(name) = sqlite::database_named_by(&entry.name).filter(is_database) {
            names.insert(name.into());
        }
    }
    names
}

/// The entries of one database in its folder's record.
struct DatabaseRecords<'a, 'r> {
    context: &'a ScanContext<'a>,
    folder: &'a [u8],
    name: &'a [u8],
    record: &'a mut FolderRecord<'r>,
}

impl<'r> DatabaseRecords<'_, 'r> {
    fn settle(&mut self) -> Result<()> {
        let Some(keep) = self.entry("").and_then(|database| database.keep) else {
            return Ok(());
        };
        if let Some(index) = self.entry(sqlite::INDEX)
            && (keep != Keep::Shared || index.keep != Some(Keep::Shared))
        {
            set_keep(index, None);
        }
        for suffix in sqlite::LOGS {
            self.follow(suffix, keep)?;
        }
        if matches!(keep, Keep::Omitted(_)) || self.is_as_walked() {
            return Ok(());
        }
        match self.read_again()? {
            Ok(files) => self.replace_all(files),
            Err(error) if platform::is_absent(&error) => {}
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
                self.omit_all(Reason::Busy)
            }
            Err(_) => self.omit_all(Reason::Unreadable),
        }
        Ok(())
    }

    fn name_with(&self, suffix: &str) -> Vec<u8> {
        sqlite::with_suffix(self.name, suffix).into()
    }

    fn place(&self, suffix: &str) -> Result<usize, usize> {
        let name = self.name_with(suffix);
        self.record
            .entries
            .binary_search_by(|entry| (*entry.name).cmp(&name))
    }

    fn entry(&mut self, suffix: &str) -> Option<&mut EntryRecord<'r>> {
        let place = self.place(suffix).ok()?;
        Some(&mut self.record.entries[place]).filter(|entry| !entry.stat.is_dir())
    }

    /// A log holds the database's rows, so it is as private as that, and is saved whenever that is.
    fn follow(&mut self, suffix: &str, database: Keep) -> Result<()> {
        let path = join(self.folder, &self.name_with(suffix));
        let context = self.context;
        let Some(log) = self.entry(suffix) else {
            return Ok(());
        };
        let is_left_for_size = match log.keep {
            Some(Keep::Omitted(reason)) if !reason.makes_bulk() => return Ok(()),
            Some(Keep::Omitted(_)) | None => true,
            Some(Keep::Shared | Keep::LocalOnly(_)) => false,
        };
        let is_hidden = !matches!(database, Keep::Shared | Keep::LocalOnly(Reason::Secret));
        if is_hidden && log.keep == Some(Keep::Shared) {
            context.once_private()?.add(&path, PrivateUntil::Committed);
        }
        match database {
            Keep::Shared if is_left_for_size => {
                set_keep(log, Some(Keep::LocalOnly(Reason::Ignored)))
            }
            Keep::Shared => {}
            private => set_keep(log, Some(private)),
        }
        Ok(())
    }

    /// Whether none of the files has changed since before the walk read any.
    fn is_as_walked(&mut self) -> bool {
        sqlite::MEMBERS.into_iter().all(|suffix| {
            let path = self
                .context
                .policy
                .on_disk(&join(self.folder, &self.name_with(suffix)));
            let now = platform::lstat(&path).ok();
            match self.entry(suffix) {
                Some(entry) if matches!(entry.keep, Some(Keep::Omitted(_))) => true,
                Some(entry) => entry.blob.is_some() && now == Some(entry.stat),
                None => now.is_none_or(|stat| !stat.is_file()),
            }
        })
    }

    /// The verdict on a file, also on a log that has appeared since the walk. Git has not been asked about that.
    fn keep_of(&mut self, suffix: &str) -> Option<Keep> {
        match self.entry(suffix) {
            Some(entry) => entry.keep,
            None => match self.entry("")?.keep? {
                Keep::Shared => Some(Keep::LocalOnly(Reason::Ignored)),
                private => Some(private),
            },
        }
    }

    fn read_again(&mut self) -> Result<io::Result<Vec<DatabaseFile<Option<StoredContent>>>>> {
        let context = self.context;
        let folder = match Folder::open(&context.policy.on_disk(self.folder)) {
            Ok(folder) => folder,
            Err(error) => return Ok(Err(error)),
        };
        let database = context.policy.on_disk(&join(self.folder, self.name));
        sqlite::read_steadily(&database, &mut |suffix, _, stat| {
            let keep = self.keep_of(suffix);
            if matches!(keep, Some(Keep::Omitted(_))) {
                return Ok(Ok(None));
            }
            let name = self.name_with(suffix);
            let source = FileToStore {
                folder: &folder,
                name: &name,
                path: &join(self.folder, &name),
                stat,
                repository: None,
                is_screened: keep == Some(Keep::Shared) && context.policy.holds_secrets(),
                likely: None,
                keep,
            };
            Ok(read::store_file(context, source)?.map(Some))
        })
    }

    fn replace_all(&mut self, files: Vec<DatabaseFile<Option<StoredContent>>>) {
        for suffix in sqlite::LOGS {
            if self.entry(suffix).is_some() && files.iter().all(|file| file.suffix != suffix) {
                self.record
                    .entries
                    .remove(self.place(suffix).expect("it has an entry"));
            }
        }
        let mut has_new_credential = false;
        for DatabaseFile {
            suffix,
            stat,
            taken,
        } in files
        {
            let Some(content) = taken else { continue };
            let keep = self.keep_of(suffix);
            if let Err(place) = self.place(suffix) {
                let name = Cow::Owned(self.name_with(suffix));
                self.record.entries.insert(place, EntryRecord::blank(name));
            }
            let Some(entry) = self.entry(suffix) else {
                continue;
            };
            has_new_credential |= entry.blob != Some(content.id) && !content.credentials.is_empty();
            entry.keep = keep;
            entry.stat = never_matching(stat);
            entry.stat.size = content.size;
            entry.blob = Some(content.id);
            entry.chunks = content.chunks;
            entry.is_database = content.is_database;
            entry.fresh = true;
        }
        if has_new_credential {
            self.set_all(Keep::LocalOnly(Reason::Secret));
        }
        // Its names may no longer be those of the folder when that had this stat.
        self.record.stat = never_matching(self.record.stat);
    }

    fn omit_all(&mut self, reason: Reason) {
        self.set_all(Keep::Omitted(reason));
    }

    /// The next scan judges them again.
    fn set_all(&mut self, keep: Keep) {
        for suffix in sqlite::MEMBERS {
            if let Some(entry) = self
                .entry(suffix)
                .filter(|entry| !matches!(entry.keep, Some(Keep::Omitted(_))))
            {
                set_keep(entry, Some(keep));
                entry.stat = never_matching(entry.stat);
            }
        }
    }
}

fn set_keep(entry: &mut EntryRecord, keep: Option<Keep>) {
    entry.keep = keep;
    if !matches!(keep, Some(Keep::Shared | Keep::LocalOnly(_))) {
        entry.blob = None;
        entry.chunks = None;
    }
}
