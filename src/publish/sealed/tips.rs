//! Which sealed commit stands for which inner one. The store knows that of the commits that it made, so
//! pushing needs no key.

use std::cell::RefCell;

use anyhow::Result;

use super::label::SealedSpan;
use crate::git::Remote;
use crate::git::transfer::Branches;
use crate::publish::names::{Cargo, SealedName};
use crate::store::layout::PUBLISHED_REFS;
use crate::store::{HASH, Id, Objects, Store};

pub struct SealedTips<'a> {
    store: &'a Store,
    remote: &'a Remote,
    /// As the remote last listed them.
    listed: RefCell<Branches>,
}

impl<'a> SealedTips<'a> {
    pub fn new(store: &'a Store, remote: &'a Remote) -> Self {
        Self {
            store,
            remote,
            listed: RefCell::default(),
        }
    }

    /// The listing with the inner tip of each sealed branch, or the null id where that is not known.
    pub fn see_through(&self, objects: &Objects, mut branches: Branches) -> Branches {
        self.listed.replace(branches.clone());
        for (name, tip) in &mut branches {
            if SealedName::parse(name).is_some() {
                let inner = inner_of(objects, *tip).filter(|inner| objects.has(*inner));
                *tip = inner.unwrap_or(HASH.null());
            }
        }
        branches
    }

    /// The sealed commit that carries `inner`, which is taken to be the branch's tip.
    pub fn carrier(&self, objects: &Objects, branch: &str, cargo: Cargo, inner: Id) -> Option<Id> {
        let listed = self.listed.borrow().get(branch).copied();
        // Without the ref, the remote is asked.
        let held = self.store.read_ref(&self.holder(cargo)).unwrap_or(None);
        let mut known = listed.into_iter().chain(held);
        known.find(|sealed| inner_of(objects, *sealed) == Some(inner))
    }

    /// Keeps a commit that the remote has taken, since the next one builds on it.
    pub fn hold(&self, cargo: Cargo, sealed: Id) -> Result<()> {
        self.store.hold(&self.holder(cargo), Some(sealed))
    }

    fn holder(&self, cargo: Cargo) -> String {
        format!(
            "{PUBLISHED_REFS}/{}-sealed{}",
            self.remote.key(),
            cargo as u8
        )
    }
}

/// `None` for a commit that the store did not make, or no longer has.
fn inner_of(objects: &Objects, sealed: Id) -> Option<Id> {
    Some(SealedSpan::of(&objects.commit(sealed).ok()?)?.inner)
}
