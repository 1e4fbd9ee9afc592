//! Upkeep of the copies of git history, each of which several stores may use.

use anyhow::Result;

use super::tidy::Freeing;
use crate::store::collector::{self, Freed, HistoryRoots};
use crate::store::{CacheFile, GitFile, HASH, HistoryCopy, HistoryFile, Lock, LockName, Store};
use crate::{platform, text};

/// Nothing is freed unless every store can be read. Notices go to `asking`, whose upkeep this is.
pub fn tidy_histories(asking: &Store, freeing: Freeing) -> Result<()> {
    let roots = HistoryRoots::read()?;
    let mut outcome = Ok(());
    for folder in platform::children(&HistoryCopy::folder()?)? {
        let key = folder.file_stem().unwrap_or_default().to_string_lossy();
        // The collector learns each copy's real hash from its roots.
        let history = HistoryCopy::named(&key, HASH)?;
        if history.dir != folder {
            continue;
        }
        // Trouble with one copy is no reason to leave the others.
        outcome = outcome.and(tidy_history(asking, &history, &roots, freeing));
    }
    outcome
}

fn tidy_history(
    asking: &Store,
    history: &HistoryCopy,
    roots: &HistoryRoots,
    freeing: Freeing,
) -> Result<()> {
    let Some(_upkeep) = Lock::try_acquire(LockName::HistoryUpkeep, &history.dir)? else {
        return Ok(());
    };
    collector::remove_old_temporaries(&history.dir)?;
    let size = || platform::tree_size(&GitFile::Objects.within(&history.dir));
    let size_when_freed = CacheFile::<Option<u64>>::at(history.path(HistoryFile::Size));
    let has_doubled = match size_when_freed.load() {
        Some(earlier) => size()? > 2 * earlier + 20 * text::MB,
        None => {
            size_when_freed.save(&Some(size()?));
            false
        }
    };
    if freeing == Freeing::Now || has_doubled || !roots.is_needed(&history.key) {
        match collector::free_history(history, roots)? {
            Freed::Done => size_when_freed.save(&Some(size()?)),
            Freed::Busy | Freed::Cramped => {}
            Freed::Damaged if roots.is_known_incomplete(&history.key) => {}
            Freed::Damaged => asking.notify(&format!(
                "The git history in {} lacks objects, so none of it was freed. `claude-backup verify` \
                 in its project names the snapshots.",
                text::show_path(&history.dir)
            )),
        }
    }
    collector::merge_history_packs(history)
}
