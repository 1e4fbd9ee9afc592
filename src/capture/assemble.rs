//! Turns a walk's findings into trees, rebuilding only those above a change, and into the lists beside them.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use rayon::prelude::*;

use super::cache::{Entry, Folder};
use super::secrets::Until;
use super::walk::{Findings, Scan};
use crate::store::{HASH, Id, Keep, Kind, Modes, Note, Parts, Reason, encode_notes, join};

pub struct Assembly<'a, 'b> {
    pub scan: &'b Scan<'a>,
    pub findings: &'b mut Findings<'a>,
}

/// The whole tree, summed up.
#[derive(Default)]
pub struct Summary {
    pub files: u64,
    pub bytes: u64,
    pub folders: HashSet<BString>,
    notes: Vec<Note>,
    shared: Modes,
    local: Modes,
    /// How often shared paths have each unusual mode, and the usual one.
    unusual: [BTreeMap<u32, u64>; 3],
    usual: [u64; 3],
}

impl<'a> Assembly<'a, '_> {
    /// `usual` is a guess at the most common modes; a good one saves a second pass.
    pub fn run(mut self, usual: [u32; 3]) -> Result<(Parts, Summary)> {
        self.remember_private_content()?;
        let paths = self.findings.changed.keys();
        let above = paths.flat_map(|path| {
            path.find_iter("/")
                .map(|end| &path[..end])
                .chain([path.as_slice(), b""])
        });
        let stale: HashSet<BString> = above.map(BString::from).collect();
        let (shared, local) = self.build(b"".as_bstr(), &stale)?;

        let mut summary = self.summarize(usual)?;
        if summary.most_common() != usual {
            summary = self.summarize(summary.most_common())?;
        }
        let writer = self.scan.writer;
        let modes = |modes: &Modes| {
            if *modes == Modes::default() {
                Ok(HASH.empty_blob())
            } else {
                writer.blob(&modes.encode())
            }
        };
        let notes = if summary.notes.is_empty() {
            HASH.empty_blob()
        } else {
            writer.blob(&encode_notes(&summary.notes))?
        };
        let parts = Parts {
            shared: shared.unwrap_or(HASH.empty_tree()),
            local: local.unwrap_or(HASH.empty_tree()),
            modes: modes(&summary.shared)?,
            local_modes: modes(&summary.local)?,
            notes,
            ..Parts::default()
        };
        Ok((parts, summary))
    }

    fn with_folder<T>(
        &self,
        path: &[u8],
        read: impl FnOnce(&Folder<'a>) -> Result<T>,
    ) -> Result<T> {
        match self.findings.changed.get(path.as_bstr()) {
            Some(folder) => read(folder),
            None => read(
                &self
                    .scan
                    .cache
                    .folder(path)
                    .context("the cache lacks a folder")?,
            ),
        }
    }

    fn each_file(&self, path: &[u8], visit: &mut dyn FnMut(&[u8], &Entry)) -> Result<()> {
        self.with_folder(path, |folder| {
            folder
                .entries
                .iter()
                .try_for_each(|entry| match entry.entered {
                    true => self.each_file(&join(path, &entry.name), visit),
                    false => {
                        visit(path, entry);
                        Ok(())
                    }
                })
        })
    }

    /// Records new private content, and holds back copies of it that appeared in the same scan. Content
    /// that a shared file had first, as when a build copies a source file, is not private.
    fn remember_private_content(&mut self) -> Result<()> {
        const CLEARLY_EARLIER: i64 = 2_000_000_000;
        let is_private = |entry: &&Entry| {
            use Reason::{Filtered, Ignored, Refused, Setting, WasIgnored};
            let is_secret = matches!(
                entry.keep,
                Some(Keep::LocalOnly(
                    Ignored | WasIgnored | Filtered | Setting | Refused | Reason::Copy
                ))
            );
            is_secret && entry.fresh && entry.stat.size > 0 && !entry.stat.is_symlink()
        };
        let entries = self
            .findings
            .changed
            .values()
            .flat_map(|folder| &folder.entries)
            .filter(is_private);
        let mut private: HashMap<Id, i64> = entries
            .filter_map(|entry| Some((entry.blob?, entry.stat.mtime)))
            .collect();
        private.retain(|id, _| !self.scan.secrets().has_content(*id));
        if private.is_empty() {
            return Ok(());
        }
        let (mut copies, mut public) = (Vec::new(), HashSet::new());
        self.each_file(b"", &mut |folder, entry| {
            let twin = entry
                .blob
                .filter(|_| entry.keep == Some(Keep::Shared))
                .and_then(|id| private.get_key_value(&id));
            let Some((&id, &private_mtime)) = twin else {
                return;
            };
            let path = join(folder, &entry.name);
            let came_first =
                !entry.fresh || entry.stat.mtime.saturating_add(CLEARLY_EARLIER) < private_mtime;
            if came_first || self.is_committed(&path) || self.scan.was_shared(&path, id) {
                public.insert(id);
            } else {
                copies.push((BString::from(folder), path, id));
            }
        })?;
        private
            .keys()
            .filter(|id| !public.contains(*id))
            .for_each(|id| self.scan.secrets().add_content(*id));
        for (folder, path, id) in copies.into_iter().filter(|(.., id)| !public.contains(id)) {
            self.scan.secrets().add(&path, Until::Committed);
            let Some(folder) = self.findings.changed.get_mut(&folder) else {
                continue;
            };
            for entry in folder
                .entries
                .iter_mut()
                .filter(|entry| entry.blob == Some(id) && entry.keep == Some(Keep::Shared))
            {
                // Without a stat it is judged again next time, and so comes to depend on the repository.
                (entry.keep, entry.stat.ctime) = (
                    Some(Keep::LocalOnly(Reason::Copy)),
                    super::Clock::DISTRUSTED,
                );
            }
        }
        Ok(())
    }

    fn is_committed(&self, path: &[u8]) -> bool {
        self.findings.repositories.iter().any(|(root, repository)| {
            let inside = if root.is_empty() {
                Some(path)
            } else {
                path.strip_prefix(join(root, b"").as_slice())
            };
            inside.is_some_and(|path| repository.committed(path).is_some())
        })
    }

    /// A folder's shared and local-only trees, where it has anything for them.
    fn build(
        &mut self,
        path: &bstr::BStr,
        stale: &HashSet<BString>,
    ) -> Result<(Option<Id>, Option<Id>)> {
        if !stale.contains(path) {
            return self.with_folder(path, |folder| Ok((folder.shared_tree, folder.local_tree)));
        }
        let folder = self
            .findings
            .changed
            .remove(path)
            .or_else(|| self.scan.cache.folder(path));
        let mut folder = folder.context("the cache lacks a folder")?;
        let (mut shared, mut local) = (Vec::new(), Vec::new());
        for entry in &folder.entries {
            let ids = match entry.keep {
                _ if entry.entered => self.build(join(path, &entry.name).as_bstr(), stale)?,
                Some(Keep::Shared) => (entry.blob, None),
                _ => (None, entry.blob),
            };
            shared.extend(ids.0.map(|id| (&*entry.name, Kind::of(&entry.stat), id)));
            local.extend(ids.1.map(|id| (&*entry.name, Kind::of(&entry.stat), id)));
        }
        let write = |entries: Vec<_>| {
            (!entries.is_empty())
                .then(|| self.scan.writer.tree(entries))
                .transpose()
        };
        let trees = (write(shared)?, write(local)?);
        (folder.shared_tree, folder.local_tree) = trees;
        self.findings.changed.insert(path.into(), folder);
        Ok(trees)
    }

    fn summarize(&self, usual: [u32; 3]) -> Result<Summary> {
        self.summarize_apart(BString::default(), Some(Keep::Shared), usual)
    }

    fn summarize_apart(
        &self,
        path: BString,
        keep: Option<Keep>,
        usual: [u32; 3],
    ) -> Result<Summary> {
        let mut summary = Summary {
            shared: Modes {
                usual,
                ..Modes::default()
            },
            ..Summary::default()
        };
        self.summarize_folder(path, keep, &mut summary)?;
        Ok(summary)
    }

    /// Sums up a folder's subfolders side by side, where there are enough to pay for waking the threads.
    fn summarize_many(
        &self,
        path: &[u8],
        folder: &Folder,
        usual: [u32; 3],
    ) -> Result<Vec<Summary>> {
        const MANY: usize = 12;
        let inner = || folder.entries.iter().filter(|entry| entry.entered);
        if path.find_iter("/").nth(1).is_some()
            || self.scan.cache.folder_count() < 300
            || inner().count() < MANY
        {
            return Ok(Vec::new());
        }
        let inner: Vec<_> = inner().collect();
        let apart =
            |entry: &Entry| self.summarize_apart(join(path, &entry.name), entry.keep, usual);
        crate::platform::threads()?.install(|| inner.into_par_iter().map(apart).collect())
    }

    fn summarize_folder(
        &self,
        path: BString,
        keep: Option<Keep>,
        summary: &mut Summary,
    ) -> Result<()> {
        self.with_folder(&path, |folder| {
            let is_empty =
                folder.shared_tree.is_none() && folder.local_tree.is_none() && !path.is_empty();
            if !is_empty || matches!(keep, Some(Keep::Shared | Keep::LocalOnly(_))) {
                let is_shared = folder.shared_tree.is_some()
                    || path.is_empty()
                    || (is_empty && keep == Some(Keep::Shared));
                summary.add_mode(|| path.clone(), &folder.stat, is_shared, is_empty);
            }
            let mut ready = self
                .summarize_many(&path, folder, summary.shared.usual)?
                .into_iter();
            for entry in &folder.entries {
                let path = || join(&path, &entry.name);
                match entry.keep {
                    Some(Keep::Omitted(reason)) => summary.notes.push(Note {
                        path: path(),
                        omitted: true,
                        reason,
                    }),
                    Some(Keep::LocalOnly(reason)) if !entry.entered => {
                        summary.notes.push(Note {
                            path: path(),
                            omitted: false,
                            reason,
                        });
                    }
                    _ => {}
                }
                if entry.entered {
                    match ready.next() {
                        Some(inner) => summary.absorb(inner),
                        None => self.summarize_folder(path(), entry.keep, summary)?,
                    }
                } else if entry.blob.is_some() {
                    (summary.files, summary.bytes) =
                        (summary.files + 1, summary.bytes + entry.stat.size);
                    summary.add_mode(path, &entry.stat, entry.keep == Some(Keep::Shared), false);
                }
            }
            Ok(())
        })?;
        summary.folders.insert(path);
        Ok(())
    }
}

impl Summary {
    fn absorb(&mut self, other: Self) {
        (self.files, self.bytes) = (self.files + other.files, self.bytes + other.bytes);
        self.folders.extend(other.folders);
        self.notes.extend(other.notes);
        self.shared.listed.extend(other.shared.listed);
        self.local.listed.extend(other.local.listed);
        for (slot, counts) in other.unusual.into_iter().enumerate() {
            self.usual[slot] += other.usual[slot];
            counts
                .into_iter()
                .for_each(|(mode, count)| *self.unusual[slot].entry(mode).or_default() += count);
        }
    }

    fn add_mode(
        &mut self,
        path: impl FnOnce() -> BString,
        stat: &crate::platform::Stat,
        is_shared: bool,
        always: bool,
    ) {
        let (kind, mode) = (Kind::of(stat), stat.permissions());
        let Some(slot) = Modes::slot(kind) else {
            return;
        };
        let is_usual = mode == self.shared.usual[slot];
        if is_shared {
            *(if is_usual {
                &mut self.usual[slot]
            } else {
                self.unusual[slot].entry(mode).or_default()
            }) += 1;
        }
        if always || !is_usual {
            let modes = if is_shared {
                &mut self.shared
            } else {
                &mut self.local
            };
            modes.listed.insert(Modes::key(&path(), kind), mode);
        }
    }

    /// The result depends on the tree alone, not on the guess. A mode has to be common to displace the default.
    fn most_common(&self) -> [u32; 3] {
        const COMMON: u64 = 16;
        std::array::from_fn(|slot| {
            let counts = self.unusual[slot]
                .iter()
                .chain([(&self.shared.usual[slot], &self.usual[slot])]);
            let most = counts
                .filter(|(_, count)| **count >= COMMON)
                .max_by_key(|(mode, count)| (**count, **mode));
            most.map_or(Modes::default().usual[slot], |(mode, _)| *mode)
        })
    }
}
