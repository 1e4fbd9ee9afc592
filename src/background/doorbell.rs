//! Wakes a sleeping worker. The request itself is a file, so a ring that is not heard only delays it.

use std::sync::mpsc;
use std::time::Duration;

use crate::platform::{self, Listener};
use crate::store::{LockName, Store};

/// How often a worker that is not rung looks whether it is still needed.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
/// The same where no socket can be made.
const SLEEP_WITHOUT_BELL: Duration = Duration::from_secs(1);

pub(super) fn ring(store: &Store) {
    if let Some(socket) = store.socket_of(LockName::Worker) {
        // A worker that does not listen yet looks for requests once it does.
        let _ = platform::knock(&socket);
    }
}

pub(super) struct Doorbell {
    listener: Option<Listener>,
    rings: mpsc::Receiver<()>,
    /// Keeps the wait from ending at once where there is no listener.
    _bell: mpsc::SyncSender<()>,
}

impl Doorbell {
    /// The caller holds the worker's lock.
    pub(super) fn put_up(store: &Store) -> Self {
        let (bell, rings) = mpsc::sync_channel(1);
        let pulled = bell.clone();
        let respond = move |_: &[u8]| {
            _ = pulled.try_send(());
            Vec::new()
        };
        let socket = store.socket_of(LockName::Worker);
        let listener = socket.and_then(|socket| Listener::open(&socket, respond).ok());
        Self {
            listener,
            rings,
            _bell: bell,
        }
    }

    /// Sleeps for `wanted` at most, and returns whether it was rung.
    pub(super) fn sleep(&self, wanted: Duration) -> bool {
        let longest = if self.listener.is_some() {
            LONGEST_SLEEP
        } else {
            SLEEP_WITHOUT_BELL
        };
        self.rings.recv_timeout(wanted.min(longest)).is_ok()
    }
}
