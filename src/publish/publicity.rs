//! Whether strangers can read the remote, and whether that matters.

use anyhow::Result;

use crate::config::locations::{self, DataFile};
use crate::git::transfer::Failure;
use crate::git::{self, Exposure, Remote};
use crate::platform;

pub enum Publicity {
    Private,
    /// Anybody can read the user's files there.
    Leaking,
    /// Anybody can read it, and all that they get is ciphertext.
    PublicButSealed,
    /// Anybody can read it, as the user has insisted.
    PublicByChoice,
    /// Its address gives no way to ask as a stranger.
    Unaskable,
    Unanswered(Failure),
}

pub fn publicity(remote: &Remote) -> Result<Publicity> {
    Ok(match git::exposure(remote)? {
        Exposure::Private => Publicity::Private,
        Exposure::Unaskable => Publicity::Unaskable,
        Exposure::Unanswered(failure) => Publicity::Unanswered(failure),
        Exposure::Public if remote.is_sealed() => Publicity::PublicButSealed,
        Exposure::Public if platform::exists(&consent_file(remote)?)? => Publicity::PublicByChoice,
        Exposure::Public => Publicity::Leaking,
    })
}

pub fn allow_public(remote: &Remote) -> Result<()> {
    platform::create_private_dir(&locations::data_dir()?)?;
    Ok(platform::write_durably(&consent_file(remote)?, b"")?)
}

fn consent_file(remote: &Remote) -> Result<std::path::PathBuf> {
    DataFile::PublicAllowed(&remote.unsealed().key()).path()
}
