//! Sockets between our own processes. Each is in a folder that only the user can open.

use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::channel;
use super::system::{create_private_dir, is_ours, lstat, set_permissions};

/// How long a caller that says nothing can keep the others waiting.
const CALLER_PATIENCE: Duration = Duration::from_secs(1);

/// Whether a socket may be made at this path, or one there be trusted. It makes the folder.
pub fn is_fit_for_socket(socket: &Path) -> bool {
    // A socket's path may have 104 bytes on macOS, and ssh adds 17 while it creates one.
    const LONGEST_PATH: usize = 86;
    let folder = socket.with_file_name("");
    let folder = folder.components().as_path();
    socket.as_os_str().len() <= LONGEST_PATH
        && create_private_dir(folder).is_ok()
        && lstat(folder).is_ok_and(|stat| stat.is_dir() && stat.permissions() == 0o700)
        && folder.symlink_metadata().is_ok_and(|found| is_ours(&found))
}

/// Nobody can connect once it is dropped.
pub struct Listener(PathBuf);

impl Listener {
    /// Answers on another thread. The caller holds a lock that makes the address its own.
    pub fn open(
        address: &Path,
        respond: impl Fn(&[u8]) -> Vec<u8> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        // One that was killed has left its socket. If that stays, the next step fails.
        let _ = std::fs::remove_file(address);
        let listener = UnixListener::bind(address)?;
        set_permissions(address, 0o600)?;
        let serve = move |stream: UnixStream| {
            // macOS refuses this once the caller has hung up, and then no read can wait.
            let _ = be_impatient(&stream, CALLER_PATIENCE);
            channel::answer(stream, &respond)
        };
        std::thread::Builder::new().spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                // A caller that gets no answer does without.
                let _ = serve(stream);
            }
        })?;
        Ok(Self(address.into()))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

pub fn ask(address: &Path, question: &[u8], patience: Duration) -> io::Result<Vec<u8>> {
    let stream = connect(address)?;
    be_impatient(&stream, patience)?;
    channel::exchange(stream, question)
}

/// Asks an empty question, and waits for no answer.
pub fn knock(address: &Path) -> io::Result<()> {
    channel::send(&mut connect(address)?, b"")
}

/// Linux would have a caller wait for ever once a stopped listener's queue is full.
#[cfg(target_os = "linux")]
fn connect(address: &Path) -> io::Result<UnixStream> {
    use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    rustix::net::connect(&socket, &SocketAddrUnix::new(address)?)?;
    let stream = UnixStream::from(socket);
    stream.set_nonblocking(false)?;
    Ok(stream)
}

#[cfg(not(target_os = "linux"))]
fn connect(address: &Path) -> io::Result<UnixStream> {
    UnixStream::connect(address)
}

fn be_impatient(stream: &UnixStream, patience: Duration) -> io::Result<()> {
    stream.set_read_timeout(Some(patience))?;
    stream.set_write_timeout(Some(patience))
}
