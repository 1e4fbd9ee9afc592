//! Finds the newest snapshot in which a command succeeds, by running it in scratch copies.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use super::dependencies::Dependencies;
use super::disk::{Trust, under};
use super::report::RestoreReport;
use super::transaction::{Outputs, Site, Transaction, Wanted};
use crate::config::Settings;
use crate::store::{BulkParts, Parts, Snapshot, Store};
use crate::timeline::{Searched, View, newest_first};
use crate::{capture, platform, text};

/// What there is to tell while the search goes on.
pub enum BisectNews {
    /// What the copies lack. It comes before the first trial.
    Warning(String),
    Succeeds(u64),
    Fails(u64),
}

/// `folder` is where in the project the command runs.
pub fn bisect(
    store: &Store,
    settings: &Settings,
    folder: &[u8],
    command: &[OsString],
    tell: &dyn Fn(BisectNews),
) -> Result<Searched<Option<Snapshot>>> {
    let Searched {
        found: snapshots,
        damaged,
    } = distinct_snapshots(store)?;
    let scratch = platform::temp_dir(&std::env::temp_dir())?;
    let trials = platform::resolve(scratch.path()).join("trial");
    let root = trials.join(store.project.root.file_name().unwrap_or("root".as_ref()));
    let dependencies = copy_dependencies(store, settings, &root, scratch.path(), tell)?;
    let position = newest_success(snapshots.len(), &mut |at| {
        let snapshot = &snapshots[at];
        write_copy(store, snapshot, &root)?;
        let succeeded = dependencies.lend(|| run_in_copy(command, &root, folder, &dependencies))?;
        // The command may have left what cannot be removed, so the copy is first moved out of the way.
        let used = scratch.path().join(format!("used-{at}"));
        std::fs::rename(&trials, &used).context("could not clear the scratch copy")?;
        let _ = std::fs::remove_dir_all(used);
        tell(if succeeded {
            BisectNews::Succeeds(snapshot.seq)
        } else {
            BisectNews::Fails(snapshot.seq)
        });
        Ok(succeeded)
    })?;
    Ok(Searched {
        found: position.map(|at| snapshots[at].clone()),
        damaged,
    })
}

fn copy_dependencies(
    store: &Store,
    settings: &Settings,
    root: &Path,
    shelf: &Path,
    tell: &dyn Fn(BisectNews),
) -> Result<Dependencies> {
    let mut notes = Vec::new();
    if store.project.is_present()? && !store.project.is_outside() {
        let glance = capture::glance(store, settings)?;
        notes = Parts::read(&glance.objects, glance.preview.tree())?.read_notes(&glance.objects)?;
    }
    let (dependencies, warnings) =
        Dependencies::copy(&store.project.root, notes.iter(), root, shelf);
    for warning in warnings {
        tell(BisectNews::Warning(warning));
    }
    Ok(dependencies)
}

/// Newest first. Of neighbours with the same files, only the newest is kept.
fn distinct_snapshots(store: &Store) -> Result<Searched<Vec<Snapshot>>> {
    let objects = store.objects()?;
    let Searched {
        found: ids,
        mut damaged,
    } = newest_first(store)?;
    let mut found = Vec::new();
    let mut newer_files = None;
    for (seq, id) in ids {
        let read = Snapshot::read(&objects, seq, id)
            .and_then(|snapshot| Ok((snapshot.parts(&objects)?, snapshot)));
        let Ok((parts, snapshot)) = read else {
            damaged.add(seq);
            continue;
        };
        let files = Some([parts.shared, parts.local, parts.modes]);
        if files != newer_files {
            found.push(snapshot);
        }
        newer_files = files;
    }
    Ok(Searched { found, damaged })
}

fn write_copy(store: &Store, snapshot: &Snapshot, root: &Path) -> Result<()> {
    std::fs::create_dir_all(root)?;
    let mut transaction = Transaction::default();
    transaction.plan(Site::in_folder(root, store)?, |site| {
        // Bulk data would be written anew for every trial. It is lent like a dependency, or said to be missing.
        let parts = Parts {
            bulk: BulkParts::default(),
            ..snapshot.parts(site.objects())?
        };
        let target = View::new(site.objects(), parts)?;
        let changes = site.present()?.changes(&target)?;
        let mut outputs = Outputs::default();
        outputs.add(&target, snapshot.time, &changes);
        Ok(Wanted {
            changes,
            outputs,
            trust: Trust::Own,
            repositories: Vec::new(),
        })
    })?;
    let mut written = RestoreReport::default();
    transaction.commit(None)?.add_to(&mut written);
    if let Some(skipped) = written.skipped.first() {
        bail!(
            "could not write {} of snapshot {}: {}",
            text::printable(&skipped.path),
            snapshot.seq,
            skipped.reason
        );
    }
    Ok(())
}

/// Returns whether the command succeeds. It fails in a snapshot where its folder cannot be entered.
fn run_in_copy(
    command: &[OsString],
    root: &Path,
    folder: &[u8],
    dependencies: &Dependencies,
) -> Result<bool> {
    let work_dir = under(root, folder);
    // A link could lead back into the real project.
    let is_inside = platform::resolve(&work_dir).starts_with(platform::resolve(root));
    if !is_inside || std::fs::create_dir_all(&work_dir).is_err() {
        return Ok(false);
    }
    let redirect = |word: &OsString| dependencies.redirect(word.as_ref()).into_os_string();
    let command = Vec::from_iter(command.iter().map(redirect));
    let (program, arguments) = command
        .split_first()
        .context("there is no command to run")?;
    let is_own_script = Path::new(program).components().count() > 1;
    let mut child = Command::new(platform::program_in(&work_dir, program.as_ref()));
    // An activated virtual environment would otherwise lead to the real project's programs.
    for name in ["PATH", "VIRTUAL_ENV"] {
        if let Some(paths) = std::env::var_os(name) {
            let moved = std::env::split_paths(&paths).map(|path| dependencies.redirect(&path));
            child.env(name, std::env::join_paths(moved)?);
        }
    }
    child
        .args(arguments)
        .current_dir(&work_dir)
        .env("PWD", &work_dir)
        .env("GIT_CEILING_DIRECTORIES", root.parent().unwrap_or(root))
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .env_remove("GIT_INDEX_FILE")
        .stdin(Stdio::null())
        .stdout(std::io::stderr());
    match child.status() {
        Ok(status) => Ok(status.success()),
        // The project's own script may not exist yet in this snapshot.
        Err(_) if is_own_script => Ok(false),
        Err(error) => Err(error).context(format!(
            "could not run {}",
            text::printable(program.as_encoded_bytes())
        )),
    }
}

/// Position 0 is the newest. Success need not reach back to the oldest, so it probes ever more finely for
/// any success, and then halves the gap to the nearest newer failure.
fn newest_success(
    count: usize,
    test: &mut dyn FnMut(usize) -> Result<bool>,
) -> Result<Option<usize>> {
    let mut failed = BTreeSet::new();
    for probe in probes(count) {
        if failed.contains(&probe) {
            continue;
        }
        if !test(probe)? {
            failed.insert(probe);
            continue;
        }
        let mut good = probe;
        let mut untested = failed.range(..probe).next_back().map_or(probe, |at| at + 1);
        while untested < good {
            let middle = (untested + good) / 2;
            if test(middle)? {
                good = middle;
            } else {
                untested = middle + 1;
            }
        }
        return Ok(Some(good));
    }
    Ok(None)
}

/// Both ends, and then every position, in strides that halve. Positions repeat.
fn probes(count: usize) -> Vec<usize> {
    let Some(oldest) = count.checked_sub(1) else {
        return Vec::new();
    };
    let mut probes = vec![0, oldest];
    let mut stride = count.next_power_of_two();
    while stride > 0 {
        probes.extend((0..count).step_by(stride));
        stride /= 2;
    }
    probes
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
