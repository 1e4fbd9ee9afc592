//! Checks that the disk has what each step was to leave there.
//!
//! A file's bytes were hashed as they were written, so it is read back only if the file at its path is no
//! longer that one, or has been touched since.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, bail};
use rayon::prelude::*;

use super::apply::{StepAttempt, WriteProof};
use crate::platform::{self, Stat};
use crate::restore::disk::{OnDisk, under};
use crate::restore::report::{RestoreReport, Skipped, Step, Verb};
use crate::store::{Kind, prefixes};
use crate::text;
use crate::timeline::Item;

const DIFFERS: &str =
    "it was written, but is not what the snapshot has now. Another program may be changing it";
const IS_BACK: &str = "it was deleted, but is there again. Another program may be writing it";

#[derive(Debug, PartialEq)]
enum StepCheck {
    AsPlanned,
    /// The content is right and the permissions are not, as on a file system that stores none.
    OtherMode,
}

/// Sorts the attempts into the changes that were made, and those that failed or did not last.
pub fn check(root: &Path, attempts: Vec<StepAttempt>) -> RestoreReport {
    let refilled = RefilledPaths::of(&attempts);
    let checked: Vec<_> = attempts
        .into_par_iter()
        .map(|StepAttempt { step, outcome }| {
            (
                step,
                outcome.and_then(|proof| check_step(root, step, &proof, &refilled)),
            )
        })
        .collect();
    let mut report = RestoreReport::default();
    let mut other_modes = Vec::new();
    for (step, check) in checked {
        if matches!(check, Ok(StepCheck::OtherMode)) {
            other_modes.push(&step.path);
        }
        match check {
            Ok(_) => report.changes.push(step.clone()),
            Err(error) => report.skipped.push(Skipped::because(&step.path, &error)),
        }
    }
    if let Some(first) = other_modes.first() {
        report.warnings.push(format!(
            "the file system did not keep the permissions of {}, such as {}",
            text::count(other_modes.len(), "file"),
            text::printable(first)
        ));
    }
    report
}

/// Where the plan put something after a removal, so that the removed path may rightly exist again.
#[derive(Default)]
struct RefilledPaths {
    /// Folded, since some volumes take other spellings for the same name.
    files: HashSet<Vec<u8>>,
    folders: HashSet<Vec<u8>>,
    /// For volumes that fold names in some other way.
    inodes: HashSet<u64>,
}

impl RefilledPaths {
    fn of(attempts: &[StepAttempt]) -> Self {
        let mut refilled = Self::default();
        for StepAttempt { step, outcome } in attempts {
            match step.verb {
                Verb::Create => _ = refilled.files.insert(platform::folded(&step.path)),
                Verb::CreateFolder => _ = refilled.folders.insert(platform::folded(&step.path)),
                _ => {}
            }
            if let Ok(WriteProof::Hashed(stat)) = outcome {
                refilled.inodes.insert(stat.inode);
            }
        }
        refilled
    }

    /// A link in the place of a folder above the path makes the path lead somewhere else.
    fn covers(&self, path: &[u8]) -> bool {
        let path = platform::folded(path);
        self.folders.contains(&path) || prefixes(&path).any(|prefix| self.files.contains(prefix))
    }
}

fn check_step(
    root: &Path,
    step: &Step,
    proof: &WriteProof,
    refilled: &RefilledPaths,
) -> Result<StepCheck> {
    let path = under(root, &step.path);
    if matches!(step.verb, Verb::Delete | Verb::RemoveFolder) {
        if !refilled.covers(&step.path)
            && let Some(stat) = platform::stat_if_present(&path)?
            && !refilled.inodes.contains(&stat.inode)
        {
            bail!(IS_BACK);
        }
        return Ok(StepCheck::AsPlanned);
    }
    let Some(stat) = platform::stat_if_present(&path)? else {
        bail!(DIFFERS);
    };
    match step.new {
        Some(item) if !item.is_dir() => {
            // A change of mode leaves the bytes alone.
            if step.verb != Verb::SetMode
                && !is_untouched(proof, &stat)
                && !OnDisk::has(&path, item)?
            {
                bail!(DIFFERS);
            }
            Ok(check_mode(item, &stat))
        }
        _ if stat.is_dir() => Ok(StepCheck::AsPlanned),
        _ => bail!(DIFFERS),
    }
}

/// The change time is left out, because renaming the file into place sets it.
fn is_untouched(proof: &WriteProof, now: &Stat) -> bool {
    let WriteProof::Hashed(written) = proof else {
        return false;
    };
    written.inode == now.inode && written.size == now.size && written.mtime == now.mtime
}

fn check_mode(item: Item, stat: &Stat) -> StepCheck {
    if platform::IS_WINDOWS || item.kind == Kind::Link || stat.permissions() == item.mode {
        StepCheck::AsPlanned
    } else {
        StepCheck::OtherMode
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Writer;

    fn step(path: &str, verb: Verb, content: Option<&str>) -> Step {
        let file = |content: &str| Item {
            kind: Kind::File,
            id: Writer::hash(&mut content.as_bytes(), content.len() as u64).unwrap(),
            mode: 0o600,
        };
        Step {
            path: path.into(),
            verb,
            old: None,
            new: content.map(file),
            older_than: None,
        }
    }

    /// Writes a file as a transaction would, and returns the proof of that.
    fn write(root: &Path, name: &str, content: &str) -> WriteProof {
        let path = root.join(name);
        std::fs::write(&path, content).unwrap();
        platform::set_permissions(&path, 0o600).unwrap();
        WriteProof::Hashed(platform::lstat(&path).unwrap())
    }

    fn check_one(root: &Path, step: &Step, proof: WriteProof) -> RestoreReport {
        check(
            root,
            vec![StepAttempt {
                step,
                outcome: Ok(proof),
            }],
        )
    }

    #[test]
    fn a_file_that_changes_or_vanishes_after_the_write_is_a_failure() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let create = step("a", Verb::Create, Some("saved"));

        let report = check_one(root, &create, write(root, "a", "saved"));
        assert!(report.is_success() && report.changes.len() == 1 && report.warnings.is_empty());

        let proof = write(root, "a", "saved");
        std::fs::write(root.join("a"), "saved, and more").unwrap();
        let report = check_one(root, &create, proof);
        assert!(report.changes.is_empty());
        assert_eq!(report.skipped[0].reason, DIFFERS);

        let proof = write(root, "a", "saved");
        std::fs::remove_file(root.join("a")).unwrap();
        assert_eq!(check_one(root, &create, proof).skipped[0].reason, DIFFERS);
    }

    #[test]
    fn another_file_with_the_same_bytes_passes() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        write(root, "a", "saved");
        let create = step("a", Verb::Create, Some("saved"));
        assert!(check_one(root, &create, write(root, "other", "saved")).is_success());
    }

    #[test]
    fn a_deleted_path_may_exist_again_only_if_the_plan_filled_it() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        std::fs::create_dir(root.join("a")).unwrap();
        let delete = step("a", Verb::Delete, None);
        assert_eq!(
            check_one(root, &delete, WriteProof::None).skipped[0].reason,
            IS_BACK
        );

        let make = step("a", Verb::CreateFolder, None);
        let attempts = [&delete, &make].map(|step| StepAttempt {
            step,
            outcome: Ok(WriteProof::None),
        });
        assert!(check(root, attempts.into()).is_success());
    }

    #[test]
    #[cfg(unix)]
    fn a_mode_that_did_not_last_is_a_warning() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let proof = write(root, "a", "saved");
        platform::set_permissions(&root.join("a"), 0o644).unwrap();
        let report = check_one(root, &step("a", Verb::Create, Some("saved")), proof);
        assert!(report.is_success());
        assert!(report.warnings[0].contains("permissions of 1 file"));
    }
}
