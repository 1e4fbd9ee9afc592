//! Finds the newest snapshot in which a command succeeds, by running it in scratch copies.

use std::ffi::OsString;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use super::Report;
use super::plan::Plan;
use crate::store::{Snapshot, Store};
use crate::timeline::View;
use crate::{platform, text};

pub struct Trial<'a> {
    pub snapshot: &'a Snapshot,
    pub succeeded: bool,
}

/// `folder` is where in the project the command runs.
pub fn bisect(
    store: &Store,
    folder: &[u8],
    command: &[OsString],
    report: &dyn Fn(Trial),
) -> Result<Option<Snapshot>> {
    let objects = store.objects()?;
    let mut snapshots = store.lax_snapshots_after(&objects, 0)?;
    snapshots.reverse();
    snapshots.dedup_by_key(|snapshot| {
        snapshot
            .parts(&objects)
            .map(|parts| (parts.shared, parts.local, parts.modes))
            .ok()
    });
    let found = newest_success(snapshots.len(), &mut |at| {
        let snapshot = &snapshots[at];
        let scratch = platform::temp_dir(&std::env::temp_dir())?;
        let (root, nothing, mut written) = (
            scratch
                .path()
                .join(store.project.root.file_name().unwrap_or("root".as_ref())),
            View::of_any(&objects, None)?,
            Report::default(),
        );
        std::fs::create_dir(&root)?;
        Plan::new(
            &root,
            &nothing,
            nothing.changes(&View::of(&objects, snapshot)?)?,
            false,
        )?
        .apply(&store.dir, &mut written)?;
        if let Some(skipped) = written.skipped.first() {
            bail!(
                "could not write {} of snapshot {}: {}",
                text::printable(&skipped.path),
                snapshot.seq,
                skipped.reason
            );
        }
        let place = root.join(platform::bytes_path(folder));
        // A link could lead back into the real project.
        let is_inside = platform::resolve(&place).starts_with(platform::resolve(&root))
            && std::fs::create_dir_all(&place).is_ok();
        let is_local = std::path::Path::new(&command[0]).components().count() > 1;
        let mut child = Command::new(if is_local {
            place.join(&command[0]).into()
        } else {
            command[0].clone()
        });
        child
            .args(&command[1..])
            .current_dir(&place)
            .env("PWD", &place)
            .stdin(Stdio::null())
            .stdout(std::io::stderr());
        ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"]
            .iter()
            .for_each(|name| _ = child.env_remove(name));
        let succeeded = is_inside
            && match child
                .env("GIT_CEILING_DIRECTORIES", scratch.path())
                .status()
            {
                // The project's own script may not exist yet in this snapshot.
                Err(_) if is_local => false,
                status => status
                    .with_context(|| {
                        format!(
                            "could not run {}",
                            text::printable(command[0].as_encoded_bytes())
                        )
                    })?
                    .success(),
            };
        report(Trial {
            snapshot,
            succeeded,
        });
        Ok(succeeded)
    })?;
    Ok(found.map(|at| snapshots[at].clone()))
}

/// Position 0 is the newest. Success need not reach back to the oldest, so it probes ever more finely for
/// any success, and then halves the gap to the nearest newer failure.
fn newest_success(
    count: usize,
    test: &mut dyn FnMut(usize) -> Result<bool>,
) -> Result<Option<usize>> {
    let mut failed = std::collections::BTreeSet::new();
    let strides = std::iter::successors(Some(count.next_power_of_two()), |stride| {
        Some(stride / 2).filter(|half| *half > 0)
    });
    let probes = strides
        .flat_map(|stride| (0..count).step_by(stride))
        .chain(count.checked_sub(1));
    for probe in [0, count.saturating_sub(1)]
        .into_iter()
        .filter(|_| count > 0)
        .chain(probes)
    {
        if failed.contains(&probe) {
            continue;
        }
        if !test(probe)? {
            failed.insert(probe);
            continue;
        }
        let (mut newer, mut good) = (
            failed.range(..probe).next_back().map_or(probe, |at| at + 1),
            probe,
        );
        while newer < good {
            let middle = (newer + good) / 2;
            if test(middle)? {
                good = middle
            } else {
                newer = middle + 1
            }
        }
        return Ok(Some(good));
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_newest_end_of_any_stretch_in_few_runs() {
        for count in 1..70usize {
            for (newest, oldest) in
                (0..count).flat_map(|newest| (newest..count).map(move |oldest| (newest, oldest)))
            {
                let mut runs_since_match = 0;
                let mut test = |at| {
                    let is_match = (newest..=oldest).contains(&at);
                    runs_since_match += u32::from(is_match || runs_since_match > 0);
                    Ok(is_match)
                };
                assert_eq!(newest_success(count, &mut test).unwrap(), Some(newest));
                assert!(runs_since_match <= count.ilog2() + 2);
            }
            assert_eq!(newest_success(count, &mut |_| Ok(false)).unwrap(), None);
        }
    }
}
