//! Proves that every snapshot can be restored, and mends what cannot.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail};
use bstr::BString;
use rayon::prelude::*;
use serde::Serialize;

use super::histories;
use crate::config::Settings;
use crate::git::{Git, Progress};
use crate::publish::{self, PushStatus, RemoteReader};
use crate::store::{self, Closure, HASH, HistoryCopy, Id, Kind, Lock, Objects, Store, join};
use crate::{capture, platform, text};

#[derive(Default, Serialize)]
pub struct Verification {
    pub ok: bool,
    pub snapshots: usize,
    pub objects: usize,
    pub damaged: Vec<Damage>,
    /// Snapshots that are whole again.
    pub repaired: Vec<u64>,
    /// Those that were beyond repair.
    pub dropped: Vec<Damage>,
    /// What the comparison with the remote found.
    pub remote: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct Damage {
    pub seq: u64,
    /// One of the things that cannot be read.
    pub what: String,
    #[serde(skip)]
    is_of_history: bool,
}

pub fn verify(
    store: &Store,
    settings: &Settings,
    repair: bool,
    remote: bool,
    progress: Progress,
) -> Result<Verification> {
    let upkeep = store.lax_wait_for("upkeep", Lock::patience())?;
    progress("Rehashing");
    let mut found = inspect(store)?;
    if repair && !found.damaged.is_empty() {
        let before: BTreeSet<u64> = found.damaged.iter().map(|damage| damage.seq).collect();
        let dropped = mend(store, settings, progress)?;
        found = inspect(store)?;
        let is_left = |seq: &u64| {
            dropped
                .iter()
                .chain(&found.damaged)
                .any(|damage| damage.seq == *seq)
        };
        (found.repaired, found.dropped) = (
            before.into_iter().filter(|seq| !is_left(seq)).collect(),
            dropped,
        );
    }
    drop(upkeep);
    found.ok = found.damaged.is_empty();
    if remote {
        let mut comparison = compare_remote(store, settings, progress);
        if let (Err(_), true, Some(remote)) = (
            &comparison,
            repair,
            publish::remote_for(&store.project, settings)?,
        ) {
            publish::publish(
                store,
                settings,
                &remote,
                &publish::PushOptions {
                    check: true,
                    progress,
                    ..Default::default()
                },
            )?;
            comparison = compare_remote(store, settings, progress);
        }
        found.ok &= comparison.is_ok();
        found.remote = Some(comparison.unwrap_or_else(|error| format!("{error:#}")));
    }
    Ok(found)
}

/// Those of `ids` that are missing, or do not hash to their id.
pub fn unsound(git_dir: &Path, hash: gix::hash::Kind, ids: &[Id]) -> Result<HashSet<Id>> {
    let check = |ids: &[Id]| {
        Objects::open(git_dir, hash).map(|objects| {
            ids.iter()
                .copied()
                .filter(|id| !objects.is_sound(*id))
                .collect::<Vec<_>>()
        })
    };
    Ok(ids
        .par_chunks(4096)
        .map(check)
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect())
}

fn held(git_dir: &Path, hash: gix::hash::Kind) -> Vec<Id> {
    let indexes = store::pack_indexes(&git_dir.join("objects/pack"), hash);
    let ids = indexes
        .iter()
        .flat_map(|index| (0..index.num_objects()).map(|at| index.oid_at_index(at).to_owned()));
    ids.collect::<BTreeSet<_>>().into_iter().collect()
}

/// Walks trees, remembering the first bad path under each.
struct Inspector<'a> {
    objects: &'a Objects,
    bad: HashSet<Id>,
    trees: HashMap<Id, Option<BString>>,
    /// The bad objects that some snapshot needs.
    wanted: BTreeSet<Id>,
}

impl Inspector<'_> {
    fn is_bad(&mut self, id: Id) -> bool {
        let is_bad = !id.is_empty_tree() && (self.bad.contains(&id) || !self.objects.has(id));
        self.wanted.extend(is_bad.then_some(id));
        is_bad
    }

    fn tree(&mut self, id: Id) -> Option<BString> {
        if let Some(known) = self.trees.get(&id) {
            return known.clone();
        }
        let mut first = None;
        match (!self.is_bad(id))
            .then(|| self.objects.tree(id).ok())
            .flatten()
        {
            None => first = Some(BString::default()),
            Some(entries) => {
                for entry in entries {
                    let bad = match entry.kind {
                        Kind::Dir => self.tree(entry.id).map(|path| {
                            if path.is_empty() {
                                entry.name.clone()
                            } else {
                                join(&entry.name, &path)
                            }
                        }),
                        Kind::Gitlink => None,
                        _ => self.is_bad(entry.id).then_some(entry.name),
                    };
                    first = first.or(bad);
                }
            }
        }
        self.trees.insert(id, first.clone());
        first
    }
}

/// The damage to the store's own objects, the ids that would mend it, and how many were rehashed.
fn inspect_objects(store: &Store) -> Result<(BTreeMap<u64, String>, BTreeSet<Id>, usize)> {
    let (snapshots, ids, objects) = (
        store.snapshot_ids()?,
        held(&store.dir, HASH),
        store.objects()?,
    );
    let mut inspector = Inspector {
        objects: &objects,
        bad: unsound(&store.dir, HASH, &ids)?,
        trees: HashMap::new(),
        wanted: BTreeSet::new(),
    };
    let mut damaged: BTreeMap<u64, String> = store
        .damaged_refs()
        .into_iter()
        .map(|seq| (seq, "its ref".into()))
        .collect();
    for (seq, id) in snapshots {
        let tree = (!inspector.is_bad(id))
            .then(|| objects.commit(id).ok())
            .flatten()
            .map(|commit| commit.tree);
        let path = tree.map_or(Some(BString::default()), |tree| inspector.tree(tree));
        damaged.extend(path.map(|path| {
            match path
                .strip_prefix(b"files/")
                .or(path.strip_prefix(b"local/"))
            {
                Some(file) => (seq, text::printable(file)),
                None => (
                    seq,
                    format!("its own records {}", text::printable(path))
                        .trim_end()
                        .into(),
                ),
            }
        }));
    }
    Ok((damaged, inspector.wanted, ids.len()))
}

fn inspect(store: &Store) -> Result<Verification> {
    let (damaged, _, mut count) = inspect_objects(store)?;
    let mut damaged: BTreeMap<_, _> = damaged
        .into_iter()
        .map(|(seq, what)| {
            (
                seq,
                Damage {
                    seq,
                    what,
                    is_of_history: false,
                },
            )
        })
        .collect();
    let (objects, mut checked) = (store.objects()?, HashMap::new());
    // Damage to the store's own objects has been reported above.
    for (state, snapshots) in histories::states_in(store, &objects).unwrap_or_default() {
        let history = HistoryCopy::named(&state.about.history, state.hash())?;
        let (bad, good): &mut (HashSet<Id>, HashSet<Id>) = match checked.entry(history.key.clone())
        {
            std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
            std::collections::hash_map::Entry::Vacant(new) => {
                let ids = held(&history.dir, history.hash);
                count += ids.len();
                new.insert((unsound(&history.dir, history.hash, &ids)?, HashSet::new()))
            }
        };
        let walk = || {
            let (saved, is_known) = (history.objects()?, |id| good.contains(&id));
            let mut closure = Closure::new(&saved);
            closure.is_known = &is_known;
            closure.add(state.roots(), &state.shallow(&objects)?)?;
            closure
                .missing
                .retain(|id| !id.is_empty_blob() && state.about.promisor.is_none());
            anyhow::Ok(
                (closure.missing.is_empty() && !closure.found.iter().any(|id| bad.contains(id)))
                    .then_some(closure.found),
            )
        };
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(walk)) {
            Ok(Ok(Some(found))) => good.extend(found),
            _ => snapshots.into_iter().for_each(|seq| {
                _ = damaged.entry(seq).or_insert(Damage {
                    seq,
                    what: "its git history".into(),
                    is_of_history: true,
                })
            }),
        }
    }
    Ok(Verification {
        snapshots: store.snapshot_ids()?.len(),
        objects: count,
        damaged: damaged.into_values().collect(),
        ..Verification::default()
    })
}

/// Rewrites the packs with the sound objects alone, so that a good copy of the others can be added.
fn purge(git_dir: &Path, hash: gix::hash::Kind) -> Result<()> {
    let is_pack = |path: &std::path::PathBuf| {
        path.extension()
            .is_some_and(|extension| extension == "pack")
    };
    let old: Vec<_> = platform::lax_children(&git_dir.join("objects/pack"))
        .into_iter()
        .filter(is_pack)
        .collect();
    for pack in &old {
        // A whole pack gives its index back, whatever happened to that.
        let index = pack.with_file_name(format!("{}index.idx", platform::TEMP_PREFIX));
        if Git::at(git_dir)
            .config("pack.writeReverseIndex=false")
            .args(["index-pack", "-o"])
            .arg(&index)
            .arg(pack)
            .read()
            .is_ok()
        {
            std::fs::rename(&index, pack.with_extension("idx"))?;
        }
    }
    let mut ids = held(git_dir, hash);
    let bad = unsound(git_dir, hash, &ids)?;
    ids.retain(|id| !bad.contains(id));
    let scratch = platform::temp_dir(git_dir)?;
    let fresh = scratch.path().join("fresh.pack");
    let mut file = std::io::BufWriter::new(platform::private_file().open(&fresh)?);
    store::write_pack(&Objects::open(git_dir, hash)?, hash, &ids, &mut file)?;
    platform::flush(&file.into_inner()?)?;
    Git::at(git_dir)
        .config("core.fsync=pack-metadata")
        .arg("index-pack")
        .arg(&fresh)
        .read()?;
    let name = git_dir.join(format!(
        "objects/pack/pack-{}",
        text::digest(fastrand::u64(..).to_le_bytes())
    ));
    for extension in ["pack", "idx"] {
        std::fs::rename(
            fresh.with_extension(extension),
            name.with_extension(extension),
        )?;
    }
    platform::sync_dir(&git_dir.join("objects/pack"))?;
    store::remove_packs(old);
    Ok(())
}

/// Returns what had to be dropped.
fn mend(store: &Store, settings: &Settings, progress: Progress) -> Result<Vec<Damage>> {
    let locks = store
        .quiet()?
        .context("an upload is under way. Try again once it has ended")?;
    progress("Repairing from the working tree");
    purge(&store.dir, HASH)?;
    let mut histories = BTreeMap::new();
    for (state, _) in histories::states_in(store, &store.objects()?).unwrap_or_default() {
        histories.insert(
            state.about.history.clone(),
            HistoryCopy::named(&state.about.history, state.hash())?,
        );
    }
    for history in histories.values() {
        history.create()?;
        let _alone = history
            .exclude_users()?
            .context("the git history is in use. Try again in a moment")?;
        purge(&history.dir, history.hash).and_then(|()| history.forget_mirrored())?;
    }
    capture::forget_cache(store);
    if store.project.root.is_dir() && !store.project.is_outside() {
        capture::lax_preview(store, settings, &locks[0])?;
    }
    if let Some(repository) = store
        .project
        .repository()
        .filter(|repository| repository.hash == HASH)
    {
        take_wanted(store, &repository.common_dir)?;
    }
    let remote = publish::remote_for(&store.project, settings)?;
    let name = remote
        .as_ref()
        .and_then(|remote| PushStatus::lax_read(store, remote).name().map(String::from));
    if let Some((remote, name)) = remote
        .zip(name)
        .filter(|_| inspect(store).is_ok_and(|found| !found.damaged.is_empty()))
    {
        let unreachable = "the remote may have what is missing, so nothing was dropped. Try again once it can be reached";
        let mut archive =
            RemoteReader::connect(&remote, &store.dir, progress).context(unreachable)?;
        if !archive.branches_of(&name).is_empty() {
            let points = archive.points(&name).context(unreachable)?;
            if let Some(own) = points
                .iter()
                .position(|point| point.store == store.record.id)
            {
                archive.open(&points, own, &Vec::new())?;
            }
            take_wanted(store, archive.dir())?;
            for history in histories.values() {
                let (fetched, saved) = (
                    HistoryCopy::within(&archive.histories(), &history.key, history.hash),
                    history.objects()?,
                );
                let lacking: Vec<_> = held(&fetched.dir, history.hash)
                    .into_iter()
                    .filter(|id| !saved.has(*id))
                    .collect();
                store::copy_objects(&fetched.dir, &history.dir, &lacking)?;
            }
        }
    }
    // One whose files are whole is worth keeping, even without its git history.
    let mut lost = inspect(store)?.damaged;
    lost.retain(|damage| !damage.is_of_history);
    store.drop_snapshots(&locks[0], &lost.iter().map(|damage| damage.seq).collect())?;
    drop(locks);
    let objects = store.objects()?;
    for (name, id) in store.refs_in("refs/published")? {
        let mut closure = Closure::new(&objects);
        if closure.add([id], &HashSet::from([id])).is_err() || !closure.missing.is_empty() {
            store.hold(&format!("refs/published/{name}"), None)?;
        }
    }
    store.collect()?;
    Ok(lost)
}

/// Copies the missing objects that another repository has. A tree that comes back may reveal more.
fn take_wanted(store: &Store, from: &Path) -> Result<()> {
    let source = Objects::open(from, HASH)?;
    loop {
        let (objects, wanted) = (store.objects()?, inspect_objects(store)?.1);
        let is_held = |id| objects.has(id);
        let mut closure = Closure::new(&source);
        closure.is_known = &is_held;
        closure.add(wanted, &HashSet::new())?;
        if store::copy_objects(from, &store.dir, &closure.found)?.is_none() {
            return Ok(());
        }
    }
}

/// Fetches into an empty repository, where git rehashes everything, so equal ids mean equal bytes.
fn compare_remote(store: &Store, settings: &Settings, progress: Progress) -> Result<String> {
    let remote = publish::remote_for(&store.project, settings)?
        .context("no remote is set up. Run `claude-backup init`")?;
    let standing = PushStatus::lax_read(store, &remote);
    let name = standing
        .name()
        .context("nothing has been pushed yet. Run `claude-backup push`")?;
    let resend = "`claude-backup push` sends the newest snapshot again";
    let mut archive = RemoteReader::connect(&remote, &store.dir, progress)?;
    let points = archive.points(name).context(resend)?;
    let (objects, fetched) = (store.objects()?, archive.objects()?);
    let pushed = store
        .lax_snapshots_after(&objects, 0)?
        .into_iter()
        .rfind(|snapshot| standing.is_pushed(snapshot.seq) && !snapshot.is_imported());
    let Some(pushed) = pushed else {
        bail!("none of the snapshots here has been pushed. {resend}")
    };
    let is_its = |point: &publish::Point| {
        point.store == store.record.id && point.number.is_some_and(|number| number <= pushed.seq)
    };
    let own = (0..points.len())
        .filter(|at| is_its(&points[*at]))
        .max_by_key(|at| points[*at].number);
    let at =
        own.with_context(|| format!("the remote no longer has snapshot {}. {resend}", pushed.seq))?;
    let (withheld, here, there) = (
        store.lax_withheld(settings),
        objects.files(pushed.parts(&objects)?.shared)?,
        fetched.files(points[at].files)?,
    );
    let key = |file: &store::Entry| (file.name.clone(), file.kind, file.id);
    let (here, there): (BTreeSet<_>, BTreeSet<_>) = (
        here.iter().map(key).collect(),
        there.iter().map(key).collect(),
    );
    let is_owed = |(path, ..): &&(BString, Kind, Id)| {
        !withheld.covers(path, false) && !settings.exclude.covers(path, false)
    };
    if let Some((path, ..)) = here.symmetric_difference(&there).find(is_owed) {
        bail!(
            "the remote's copy of snapshot {} differs at {}. {resend}",
            pushed.seq,
            text::printable(path)
        );
    }
    let mut state = "";
    if standing.has_state(pushed.seq, settings) {
        if !standing.state_tip().is_some_and(|tip| fetched.has(tip)) {
            bail!(
                "the remote has the files of snapshot {}, but no longer its git state. {resend}",
                pushed.seq
            );
        }
        state = ", and so is its state branch";
    }
    Ok(format!(
        "snapshot {} was fetched afresh from {remote} and is identical{state}",
        pushed.seq
    ))
}
