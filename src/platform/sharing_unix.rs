//! Getting along with other programs: their locks, their open files, and their share of the machine.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::Path;

/// Locks of this kind belong to the open file. The older kind ends when any thread closes that file.
fn lock_call(file: &File, call: i32, kind: i32, bytes: Range<u64>) -> io::Result<libc::flock> {
    // SAFETY: the structure is plain numbers, for which zero is valid.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = kind as _;
    lock.l_whence = libc::SEEK_SET as _;
    lock.l_start = bytes.start as _;
    lock.l_len = (bytes.end - bytes.start) as _;
    // SAFETY: the descriptor is open, and both calls take this structure.
    match unsafe { libc::fcntl(file.as_raw_fd(), call, &raw mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock),
    }
}

/// Takes a read lock that lasts until the file is closed. False if it cannot be had just now.
pub fn try_share_bytes(file: &File, bytes: Range<u64>) -> bool {
    lock_call(file, libc::F_OFD_SETLK, libc::F_RDLCK as _, bytes).is_ok()
}

/// Whether somebody else is known to hold any lock on these bytes.
pub fn are_bytes_locked(file: &File, bytes: Range<u64>) -> bool {
    let found = lock_call(file, libc::F_OFD_GETLK, libc::F_WRLCK as _, bytes);
    found.is_ok_and(|lock| i64::from(lock.l_type) != i64::from(libc::F_UNLCK))
}

/// Whether another process is seen to have the file open, or one that was deleted from that path. Other
/// users' processes may be hidden from us.
#[cfg(not(target_os = "macos"))]
pub fn is_open_elsewhere(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;

    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    let mut deleted = path.as_os_str().to_owned();
    deleted.push(" (deleted)");
    // In a container the file has another path, so only its name is compared before its identity.
    let leads_there = |link: &Path| {
        link.read_link().is_ok_and(|target| {
            let has_name = target.file_name() == path.file_name();
            target == deleted
                || (has_name && identity(link).is_some_and(|own| Some(own) == identity(path)))
        })
    };
    let listing = |folder: &Path| folder.read_dir().into_iter().flatten().flatten();
    let is_another = |name: &str| name.parse().is_ok_and(|pid: u32| pid != std::process::id());
    listing(Path::new("/proc"))
        .filter(|process| process.file_name().to_str().is_some_and(is_another))
        .flat_map(|process| listing(&process.path().join("fd")))
        .any(|descriptor| leads_there(&descriptor.path()))
}

/// Whether another process is seen to have the file open. Other users' processes may be hidden from us.
#[cfg(target_os = "macos")]
pub fn is_open_elsewhere(path: &Path) -> bool {
    use std::ffi::{CString, c_char, c_void};

    const ALL_PROCESSES: u32 = 1;
    /// Leaves out those that only watch it for changes.
    const WITHOUT_WATCHERS: u32 = 2;
    unsafe extern "C" {
        fn proc_listpidspath(
            kind: u32,
            detail: u32,
            path: *const c_char,
            flags: u32,
            buffer: *mut c_void,
            bytes: i32,
        ) -> i32;
    }
    let Ok(path) = CString::new(path.as_os_str().as_encoded_bytes()) else {
        return false;
    };
    let mut pids = [0_u32; 64];
    let bytes = size_of_val(&pids) as i32;
    let buffer = pids.as_mut_ptr().cast();
    // SAFETY: the path ends in a zero, and the buffer has the size that is stated.
    unsafe {
        proc_listpidspath(
            ALL_PROCESSES,
            0,
            path.as_ptr(),
            WITHOUT_WATCHERS,
            buffer,
            bytes,
        )
    };
    pids.iter()
        .any(|pid| ![0, std::process::id()].contains(pid))
}

/// It must be called before any thread is started, since on Linux each has a priority of its own.
pub fn lower_priority() {
    // At the lowest it could starve while it holds a lock that a hook needs.
    // If this is refused, the work only competes with the user's.
    let _ = rustix::process::nice(10);
}
