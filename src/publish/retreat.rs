//! What to give up when the host refuses files, so that one snapshot never blocks the later ones.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::BString;

use super::context::PushContext;
use super::files::{FilesBatch, OfferedFile};
use super::record::FilesRecord;
use super::refusal;
use crate::git::transfer::Failure;
use crate::store::{PathList, Store};
use crate::text::{self, MB};

const MAX_REFUSALS: u32 = 40;
/// Less than this is not believed to be too large.
const SMALLEST_REFUSED_BYTES: u64 = MB / 16;

/// What has been given up so far. It becomes permanent only once a push without it is accepted.
#[derive(Default)]
pub struct Retreat {
    sends_branches_apart: bool,
    paths: BTreeSet<BString>,
    skipped_snapshots: u64,
    host_said: String,
    refusals: u32,
}

impl Retreat {
    /// After a refusal of both branches, each goes alone, which shows the one that was meant.
    pub fn send_branches_apart(&mut self) {
        self.refusals += 1;
        self.sends_branches_apart = true;
    }

    /// Whether the state has to wait until these files are on the remote.
    pub fn defers_state(&self, batch: &FilesBatch) -> bool {
        self.sends_branches_apart && batch.update.is_some()
    }

    /// Prepares another try after the files alone were refused: a smaller push, one without the
    /// paths at fault, or the newest snapshot by itself. Returns the failure if none is left.
    pub fn give_way(
        &mut self,
        context: &mut PushContext,
        record: &mut FilesRecord,
        batch: &FilesBatch,
        failure: Failure,
    ) -> Result<(), Failure> {
        self.refusals += 1;
        let mut at_fault = BTreeSet::new();
        if self.refusals < MAX_REFUSALS {
            let offered: Vec<_> = batch.files.iter().map(|file| &file.entry).collect();
            // A host that sees only ciphertext cannot mean any of our paths.
            if !context.remote.is_sealed() {
                at_fault = refusal::named_paths(&offered, &failure);
            }
            let is_too_large = at_fault.is_empty()
                && refusal::is_about_size(&failure)
                && batch.bytes() > SMALLEST_REFUSED_BYTES;
            if is_too_large {
                let [OfferedFile { entry, .. }] = &batch.files[..] else {
                    record.batch_limit = Some(batch.bytes().min(record.batch_bytes()) / 2);
                    return Ok(());
                };
                at_fault.insert(entry.name.clone());
            }
        }
        if !at_fault.is_empty() {
            let refused = at_fault
                .iter()
                .map(|path| (path.clone(), PathList::Refused));
            context.withheld.listed.extend(refused);
            self.paths.extend(at_fault);
        } else if let Some(newest) = batch.newest
            && newest > record.sent.through + 1
        {
            self.skipped_snapshots += newest - 1 - record.sent.through;
            record.sent.through = newest - 1;
        } else {
            return Err(failure);
        }
        self.host_said = refusal::quote(&failure);
        Ok(())
    }

    /// Makes what was given up permanent, and tells the user.
    pub fn confirm(&mut self, store: &Store) -> Result<()> {
        let said = &self.host_said;
        let paths = std::mem::take(&mut self.paths);
        if !paths.is_empty() {
            let names: Vec<_> = paths.iter().take(5).map(text::printable).collect();
            let remedy = if paths.iter().any(refusal::is_workflow) {
                " Give the token the workflow scope, or use SSH."
            } else {
                ""
            };
            PathList::Refused.add(store, paths)?;
            store.notify(&format!(
                "The remote refused {}, which is now local-only: kept on this machine and not \
                 pushed ({said}).{remedy} To offer it again, remove its line from {}.",
                names.join(", "),
                text::show_path(&PathList::Refused.file(store))
            ));
        }
        let skipped = std::mem::take(&mut self.skipped_snapshots);
        if skipped > 0 {
            store.notify(&format!(
                "The remote refused a push ({said}). The newest snapshot is pushed; {} stayed on \
                 this machine.",
                text::count(skipped, "older snapshot")
            ));
        }
        Ok(())
    }
}
