//! Lets several editor windows look after one project, each for as long as it is open.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;

use crate::store::{Lock, LockName, Store};

/// How soon a watch takes over from one that has ended.
pub(super) const TAKE_OVER: Duration = Duration::from_secs(1);

/// The pipe from an editor closes however its window ends, even by a crash.
pub fn when_stdin_closes(then: impl FnOnce() + Send + 'static) {
    std::thread::spawn(move || {
        // One that cannot be read is as good as closed.
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        then();
    });
}

/// Waits until no other window watches the project. `None` if stdin closes first.
pub(super) fn wait_for_turn(store: &Store) -> Result<Option<Lock>> {
    let (sender, closed) = mpsc::channel::<()>();
    when_stdin_closes(move || drop(sender));
    loop {
        if let Some(lock) = store.try_lock(LockName::SharedWatch)? {
            return Ok(Some(lock));
        }
        if closed.recv_timeout(TAKE_OVER) != Err(RecvTimeoutError::Timeout) {
            return Ok(None);
        }
    }
}
