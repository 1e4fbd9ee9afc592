//! The names of our branches on a remote, and of the packs on a state branch.

use crate::text;

pub const FILES_PREFIX: &str = "backup/";
pub const STATE_PREFIX: &str = "backup-state/";
pub const SEALED_PREFIX: &str = "sealed/";
/// The folder of a state commit that holds the chunks of packs.
pub const PACKS_FOLDER: &str = "packs/";
/// The owner of the packs that hold state trees. Any other owner is the key of a git history.
pub const STATE_OWNER: &str = "state";

/// People also give a project by the name of its branch.
pub fn project_of_branch(name: &str) -> &str {
    name.strip_prefix(FILES_PREFIX).unwrap_or(name)
}

pub fn files_branch(project: &str) -> String {
    format!("{FILES_PREFIX}{project}")
}

/// What the names of all of a project's state branches start with.
pub fn state_folder(project: &str) -> String {
    format!("{STATE_PREFIX}{project}/")
}

/// Each store has a state branch of its own, so it never has to merge there.
pub fn state_branch(project: &str, store_id: &str) -> String {
    state_folder(project) + store_id
}

pub fn random_name() -> String {
    text::digest(fastrand::u128(..).to_le_bytes())
}

/// Which of a project's two branches a sealed one carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cargo {
    Files,
    State,
}

/// What the name of a sealed branch says: `sealed/<owner>/<run's number><random><cargo>`.
#[derive(Clone, Copy)]
pub struct SealedName<'a> {
    /// What the names of all of one store's sealed branches start with.
    pub folder: &'a str,
    pub cargo: Cargo,
}

impl<'a> SealedName<'a> {
    pub fn parse(branch: &'a str) -> Option<Self> {
        let (_, own) = branch.strip_prefix(SEALED_PREFIX)?.split_once('/')?;
        let cargo = match own.as_bytes().last()? {
            b'0' => Cargo::Files,
            b'1' => Cargo::State,
            _ => return None,
        };
        run_of(own).map(|_| Self {
            folder: &branch[..branch.len() - own.len()],
            cargo,
        })
    }
}

const RUN_DIGITS: usize = 6;

fn run_of(chain: &str) -> Option<u64> {
    chain.get(..RUN_DIGITS)?.parse().ok()
}

pub fn sealed_folder(store_id: &str) -> String {
    format!(
        "{SEALED_PREFIX}{}/",
        text::digest(format!("sealed {store_id}"))
    )
}

pub fn sealed_branch(store_id: &str, chain: &str, cargo: Cargo) -> String {
    format!("{}{chain}{}", sealed_folder(store_id), cargo as u8)
}

/// The name of a new chain that sorts after `previous`, and after those of the store's `branches`.
pub fn next_sealed_chain<'b>(
    store_id: &str,
    previous: &str,
    branches: impl IntoIterator<Item = &'b String>,
) -> String {
    let folder = sealed_folder(store_id);
    let own = branches
        .into_iter()
        .filter_map(|name| name.strip_prefix(&folder));
    let last = own.chain([previous]).filter_map(run_of).max().unwrap_or(0);
    format!("{:0RUN_DIGITS$}{}", last + 1, random_name())
}
