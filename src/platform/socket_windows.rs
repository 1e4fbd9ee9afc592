//! Named pipes between our own processes, which only their owner can open.

use std::io;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use interprocess::local_socket::prelude::*;
use interprocess::local_socket::{GenericNamespaced, ListenerOptions, Name, Stream};
use interprocess::os::windows::local_socket::ListenerOptionsExt;
use interprocess::os::windows::security_descriptor::SecurityDescriptor;
use xxhash_rust::xxh3::xxh3_128;

use super::channel;
use super::paths::path_bytes;

/// A pipe is no file, so any path can stand for one.
pub fn is_fit_for_socket(_socket: &Path) -> bool {
    true
}

fn pipe_name(address: &Path) -> io::Result<Name<'static>> {
    let digest = xxh3_128(&path_bytes(address));
    format!("claude-backup-{digest:032x}").to_ns_name::<GenericNamespaced>()
}

/// It answers until the process ends.
pub struct Listener(());

impl Listener {
    /// Answers on other threads. The caller holds a lock that makes the address its own.
    pub fn open(
        address: &Path,
        respond: impl Fn(&[u8]) -> Vec<u8> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let owner_alone = SecurityDescriptor::deserialize(widestring::u16cstr!("D:P(A;;GA;;;OW)"))?;
        let listener = ListenerOptions::new()
            .name(pipe_name(address)?)
            .security_descriptor(owner_alone)
            .create_sync()?;
        let respond = Arc::new(respond);
        std::thread::Builder::new().spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                // A pipe has no time limit, so a caller that says nothing must hold up only its own thread.
                let respond = respond.clone();
                std::thread::spawn(move || channel::answer(stream, &*respond));
            }
        })?;
        Ok(Self(()))
    }
}

pub fn ask(address: &Path, question: &[u8], patience: Duration) -> io::Result<Vec<u8>> {
    let name = pipe_name(address)?;
    let question = question.to_vec();
    let (sender, answer) = mpsc::channel();
    let exchange = move || channel::exchange(Stream::connect(name)?, &question);
    std::thread::Builder::new().spawn(move || sender.send(exchange()))?;
    answer.recv_timeout(patience).map_err(io::Error::other)?
}

/// Asks an empty question. What is written to a pipe may be lost if it is closed at once, so this waits a little.
pub fn knock(address: &Path) -> io::Result<()> {
    ask(address, b"", Duration::from_millis(100)).map(drop)
}
