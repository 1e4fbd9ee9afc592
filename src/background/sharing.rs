//! Lets several editor windows look after one project, each for as long as it is open.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;

use crate::store::{Lock, LockName, Store};

/// How soon a watch takes over from one that has ended.
pub(super) const TAKE_OVER: Duration = Duration::from_secs(1);

/// The pipe from an editor closes however its window ends, even by a crash.
pub(super) fn when_stdin_closes(then: impl FnOnce() + Send + 'static) {
    std::thread::spawn(move || {
        // One that cannot be read is as good as closed.
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        then();
    });
}

/// For a loop that sleeps between its rounds, and ends when stdin closes.
pub struct StdinEnd(mpsc::Receiver<()>);

impl StdinEnd {
    pub fn listen() -> Self {
        let (sender, closed) = mpsc::channel();
        when_stdin_closes(move || drop(sender));
        Self(closed)
    }

    pub fn comes_within(&self, wait: Duration) -> bool {
        self.0.recv_timeout(wait) != Err(RecvTimeoutError::Timeout)
    }
}

/// Waits until no other window watches the project. `None` if stdin closes first.
pub(super) fn wait_for_turn(store: &Store) -> Result<Option<Lock>> {
    let end = StdinEnd::listen();
    loop {
        if let Some(lock) = store.try_lock(LockName::SharedWatch)? {
            return Ok(Some(lock));
        }
        if end.comes_within(TAKE_OVER) {
            return Ok(None);
        }
    }
}
