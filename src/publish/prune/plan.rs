//! Works out a prune, and carries it out once the user has agreed.

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::clear::{self, ClearPrune};
use super::request::{PruneCounts, PruneRequest};
use super::scope;
use super::sealed::{self, SealedPrune};
use crate::config::keys::Identities;
use crate::git::transfer::{Branches, PushReply};
use crate::publish::destination::require_key;
use crate::publish::names::SealedName;
use crate::publish::options::PushOptions;
use crate::publish::outgoing;
use crate::publish::push::publish;
use crate::publish::read::{RemoteAccess, RemoteReader};
use crate::publish::record::FilesRecord;
use crate::publish::runs::Afresh;
use crate::publish::status::{Confirmed, PushStatus};
use crate::store::PathList;

/// What a prune would do. Carrying it out looks at the remote again.
#[derive(Default, Serialize)]
pub struct PrunePlan {
    /// Those that are rewritten or removed.
    pub branches: Vec<String>,
    /// Those of them that are removed.
    pub removed: Vec<String>,
    #[serde(flatten)]
    pub counts: PruneCounts,
    /// Whether the newest snapshot is first sent whole again.
    pub starts_afresh: bool,
    /// What stays on the remote although the user may take it for gone.
    pub left: Vec<String>,
}

/// A prune that is ready to be pushed.
struct PreparedPrune<'a> {
    request: &'a PruneRequest<'a>,
    /// Each has the new commits of one kind of branch. The second exists only if any is sealed.
    clear_reader: RemoteReader<'a>,
    sealed_reader: Option<RemoteReader<'a>>,
    clear: ClearPrune,
    sealed: SealedPrune,
    /// The branches that are removed for being in the clear.
    unencrypted: Branches,
    left: Vec<String>,
    counts: PruneCounts,
}

pub fn plan_prune(request: &PruneRequest) -> Result<PrunePlan> {
    with_prepared(request, |prepared| Ok(prepared.into_plan()))
}

impl PrunePlan {
    /// Nothing is removed before what replaces it is on the remote.
    pub fn apply(&self, request: &PruneRequest) -> Result<()> {
        PathList::Pruned.add(request.store, request.paths.iter().cloned())?;
        if self.branches.is_empty() {
            return Ok(());
        }
        let wanted_start = with_prepared(request, |prepared| match prepared.clear.wanted_start {
            Some(extent) => Ok(Some(extent)),
            None => prepared.carry_out().map(|()| None),
        })?;
        if wanted_start.is_some() {
            push_first(request, wanted_start)?;
            with_prepared(request, |prepared| prepared.carry_out())?;
        }
        if let Some(cutoff) = request.cutoff {
            request.store.forget_inherited_before(cutoff)?;
        }
        push(request, None)
    }
}

fn with_prepared<T>(
    request: &PruneRequest,
    work: impl FnOnce(PreparedPrune) -> Result<T>,
) -> Result<T> {
    let PruneRequest { store, remote, .. } = *request;
    require_possible(request)?;
    let clear_name = scope::clear_name(request)?;
    let has_pushed = PushStatus::read(store, remote)?.name().is_some();
    if clear_name.is_none() && !has_pushed && scope::predecessors(request)?.is_empty() {
        bail!("this project has not been pushed to {remote}, so there is nothing to prune");
    }
    let unsealed = remote.unsealed();
    let no_keys = Identities::default();
    let clear_access = RemoteAccess::new(&unsealed, &no_keys);
    let sealed_access = RemoteAccess::new(remote, request.identities);
    let mut prepared = PreparedPrune {
        request,
        clear_reader: RemoteReader::connect(&clear_access, &store.dir, &|_| {})?,
        sealed_reader: None,
        clear: ClearPrune::default(),
        sealed: SealedPrune::default(),
        unencrypted: Branches::new(),
        counts: PruneCounts::default(),
        left: Vec::new(),
    };
    let reader = &mut prepared.clear_reader;
    if request.unencrypted {
        ensure!(
            has_pushed,
            "--unencrypted would remove the only backup. Run `claude-backup push` first"
        );
        let (listed, name) = (&reader.download.listed, clear_name.as_deref());
        prepared.unencrypted = scope::unencrypted(request, listed, name, &mut prepared.left)?;
    } else if let Some(name) = clear_name {
        prepared.clear = clear::plan(request, reader, &name, &mut prepared.counts)?;
    }
    let is_sealed = |branch: &String| SealedName::parse(branch).is_some();
    if prepared.clear_reader.download.listed.keys().any(is_sealed) {
        let mut reader = RemoteReader::connect(&sealed_access, &store.dir, &|_| {})?;
        prepared.sealed = sealed::plan(request, &mut reader, &mut prepared.counts)?;
        prepared.sealed_reader = Some(reader);
    }
    work(prepared)
}

fn require_possible(request: &PruneRequest) -> Result<()> {
    let is_sealed = request.remote.is_sealed();
    if request.unencrypted && !is_sealed {
        bail!(
            "--unencrypted would remove the only backup. Run `claude-backup init --encrypt` first"
        );
    }
    if !request.paths.is_empty() {
        let fit = require_key(request.store, request.settings, request.identities);
        fit.context("nothing was pruned")?;
    }
    Ok(())
}

impl PreparedPrune<'_> {
    fn into_plan(self) -> PrunePlan {
        let removed = self.unencrypted.keys().chain(self.sealed.removals.keys());
        let removed = Vec::from_iter(removed.cloned());
        let updates = self.clear.updates.iter().chain(&self.sealed.updates);
        let mut branches = Vec::from_iter(updates.map(|update| update.branch.clone()));
        branches.extend(removed.clone());
        branches.extend(
            self.clear
                .branch_to_restart
                .filter(|own| !branches.contains(own)),
        );
        PrunePlan {
            branches,
            removed,
            counts: self.counts,
            left: [self.left, self.sealed.left].concat(),
            starts_afresh: self.sealed.starts_afresh || self.clear.wanted_start.is_some(),
        }
    }

    fn carry_out(&self) -> Result<()> {
        let request = self.request;
        if self.sealed.starts_afresh || !self.unencrypted.is_empty() {
            push_first(request, self.sealed.starts_afresh.then_some(Afresh::All))?;
        }
        let connection = self.clear_reader.download.connection();
        if !self.clear.updates.is_empty() {
            require_accepted(outgoing::replace(&connection, &self.clear.updates)?)?;
        }
        if let Some(reader) = &self.sealed_reader
            && !self.sealed.updates.is_empty()
        {
            let connection = reader.download.connection();
            require_accepted(outgoing::replace(&connection, &self.sealed.updates)?)?;
        }
        let mut removals = self.unencrypted.clone();
        removals.extend(self.sealed.removals.clone());
        if !removals.is_empty() {
            require_accepted(connection.remove(&removals)?)?;
        }
        FilesRecord::amend(request.store, request.remote, |record| {
            record.sent.forget_before(self.sealed.gone_before);
        })
    }
}

fn push(request: &PruneRequest, afresh: Option<Afresh>) -> Result<()> {
    let options = PushOptions {
        check: true,
        afresh,
        ..PushOptions::default()
    };
    publish(request.store, request.settings, request.remote, &options)?;
    Ok(())
}

/// A history that holds a pruned path stays behind by design.
fn push_first(request: &PruneRequest, afresh: Option<Afresh>) -> Result<()> {
    push(request, afresh)?;
    let status = PushStatus::read(request.store, request.remote)?;
    let confirmed = status.confirmed(status.offered_through(), request.settings);
    ensure!(
        confirmed >= Confirmed::HistoryInPart && status.state_refusal().is_none(),
        "nothing was pruned, because the remote has not taken all of the newest snapshot. \
         `claude-backup status` says why"
    );
    Ok(())
}

fn require_accepted(reply: PushReply) -> Result<()> {
    match reply {
        PushReply::Accepted { .. } => Ok(()),
        PushReply::Moved => bail!(
            "something was pushed while the plan was being made, so the prune was stopped. Run it again"
        ),
        PushReply::Refused(failure) => bail!(
            "the prune was stopped: the host has to allow a forced push. {}",
            failure.detail.trim().replace('\n', "; ")
        ),
    }
}
