//! The snapshots of the machine that a project was rescued from. They are fetched when a search first
//! needs them, into a store of their own inside the project's.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};

use super::open::Workspace;
use crate::git::Remote;
use crate::platform;
use crate::publish::{self, FetchedParts, KeyFit, RemoteAccess, RemoteReader};
use crate::store::{
    self, Closure, Draft, Id, InheritedSnapshot, Lineage, Lock, Origin, Store, StoreFile,
};
use crate::timeline::Revision;

/// The file in that store that holds the recipients of the keys that it was fetched with.
const FETCHED_WITH: &str = "fetched-with";
/// Exists there if those keys left some private files encrypted.
const PARTLY_CLOSED: &str = "partly-closed";

impl Workspace {
    /// `None` if the project has none, or they cannot be fetched. [`Self::inherited_warning`] then says why.
    pub(super) fn inherited_store(&self) -> Option<&Store> {
        let fetch = || self.open_inherited().map_err(|error| format!("{error:#}"));
        self.inherited.get_or_init(fetch).as_ref().ok()?.as_ref()
    }

    pub(super) fn inherited_warning(&self) -> Option<String> {
        match self.inherited.get()? {
            Err(cause) => Some(format!("the old machine's snapshots were not searched: {cause}")),
            Ok(store) => store.as_ref()?.dir.join(PARTLY_CLOSED).exists().then(|| {
                "the old machine's private files were not searched. Pass --identity FILE, with the key \
                 that they are encrypted to".into()
            }),
        }
    }

    /// A snapshot of the inherited store, with its files copied to the project's own.
    pub(super) fn inherited_revision(&self, store: &Store, seq: u64) -> Result<Revision> {
        let inherited = self.inherited_store();
        let inherited = inherited.with_context(|| self.inherited_warning().unwrap_or_default())?;
        let objects = inherited.objects()?;
        let snapshot = inherited.snapshot(&objects, seq)?;
        let snapshot =
            snapshot.with_context(|| format!("the remote no longer has snapshot {seq}"))?;
        copy_tree(&inherited.dir, store, snapshot.tree)?;
        Ok(Revision::Fetched {
            tree: snapshot.tree,
            number: Some(seq),
            time: snapshot.time,
        })
    }

    fn open_inherited(&self) -> Result<Option<Store>> {
        let Some(own) = Store::open(&self.project)? else {
            return Ok(None);
        };
        let listed = own.inherited_snapshots()?;
        let Some(lineage) = own
            .lineage()?
            .filter(|lineage| !lineage.predecessors.is_empty())
        else {
            return Ok(None);
        };
        let inherited = Store {
            dir: own.path(StoreFile::InheritedStore),
            ..own.clone()
        };
        let keys = self.identities.recipients().join(" ");
        let fetched_with = platform::read_file(&inherited.dir.join(FETCHED_WITH))?;
        if !fetched_with.is_some_and(|earlier| keys.is_empty() || earlier == keys.as_bytes()) {
            self.fetch_inherited(&own, &lineage, &listed)?;
            platform::write_durably(&inherited.dir.join(FETCHED_WITH), keys.as_bytes())?;
        }
        Ok(Some(inherited))
    }

    /// The lineage has no credentials, so the settings' address is used if it is the same repository's.
    fn inherited_remote(&self, own: &Store, lineage: &Lineage) -> Result<Remote> {
        let recorded = Remote::parse(&lineage.remote, &own.dir)?;
        Ok(match publish::remote_for(&self.project, &self.settings)? {
            Some(configured) if configured.identity == recorded.identity => configured.unsealed(),
            _ => recorded,
        })
    }

    fn fetch_inherited(
        &self,
        own: &Store,
        lineage: &Lineage,
        listed: &[InheritedSnapshot],
    ) -> Result<()> {
        let remote = self.inherited_remote(own, lineage)?;
        let access = RemoteAccess::new(&remote, &self.identities);
        let mut reader = RemoteReader::connect(&access, &own.dir, &|_| {})?;
        let by_id: HashMap<&str, &InheritedSnapshot> =
            listed.iter().map(|one| (one.id.as_str(), one)).collect();
        let mut points = reader.points(&lineage.project)?;
        points.retain(|point| by_id.contains_key(point.snapshot.as_deref().unwrap_or("")));
        if let Some(advice) = access.advice_on_unopened()
            && points.len() < listed.len()
            && self.identities.is_empty()
        {
            anyhow::bail!(advice);
        }
        let all_parts = reader.open_files(&points)?;
        let scratch = Store {
            dir: reader.dir().into(),
            ..own.clone()
        };
        let writer = scratch.writer();
        let mut drafts = BTreeMap::new();
        for (point, FetchedParts { mut parts, key }) in points.iter().zip(all_parts) {
            if key == KeyFit::Fails {
                platform::write_disposable(&scratch.dir.join(PARTLY_CLOSED), b"")?;
            }
            parts.git = store::HASH.empty_tree();
            let known = by_id[point.snapshot.as_deref().unwrap_or("")];
            let draft = Draft {
                tree: parts.write(&writer)?,
                subject: known.subject.clone(),
                files: known.files,
                bytes: known.bytes,
                origin: Origin::Imported,
            };
            drafts.insert(known.seq, (draft, known.time));
        }
        platform::create_private_dir(
            &store::GitFile::Ref(store::layout::SNAPSHOT_REFS).within(&scratch.dir),
        )?;
        scratch.amend_snapshots(&scratch.lock(Lock::patience())?, &writer, drafts)?;
        own.forget_inherited_content()?;
        Ok(std::fs::rename(
            &scratch.dir,
            own.path(StoreFile::InheritedStore),
        )?)
    }
}

/// Copies a tree, with all that is in it, from the repository `from`.
pub(super) fn copy_tree(from: &std::path::Path, store: &Store, tree: Id) -> Result<()> {
    let objects = store::Objects::open(from, store::HASH)?;
    let mut closure = Closure::new(&objects);
    closure.add([tree], &Default::default())?;
    let _lock = store.lock(Lock::patience())?;
    let held = store.objects()?.frozen();
    closure.found.retain(|id| !held.is_sound(*id));
    store::copy_objects(from, &store.dir, &closure.found).map(drop)
}
