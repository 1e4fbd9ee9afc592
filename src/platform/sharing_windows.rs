//! Getting along with other programs: their locks, their open files, and their share of the machine.

use std::fs::{File, OpenOptions};
use std::ops::Range;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{LOCKFILE_FAIL_IMMEDIATELY, LockFileEx};
use windows_sys::Win32::System::IO::OVERLAPPED;
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, IDLE_PRIORITY_CLASS, SetPriorityClass,
};

/// Takes a read lock that lasts until the file is closed. False if it cannot be had just now.
pub fn try_share_bytes(file: &File, bytes: Range<u64>) -> bool {
    let mut place = OVERLAPPED::default();
    place.Anonymous.Anonymous.Offset = bytes.start as u32;
    let length = (bytes.end - bytes.start) as u32;
    let handle = file.as_raw_handle();
    // SAFETY: the handle is open, and the call has ended by the time that it returns.
    unsafe {
        LockFileEx(
            handle,
            LOCKFILE_FAIL_IMMEDIATELY,
            0,
            length,
            0,
            &raw mut place,
        ) != 0
    }
}

/// Windows cannot be asked without taking the lock, which would get in its holder's way.
pub fn are_bytes_locked(_file: &File, _bytes: Range<u64>) -> bool {
    false
}

pub fn is_open_elsewhere(path: &Path) -> bool {
    let opened = OpenOptions::new().read(true).share_mode(0).open(path);
    opened.is_err_and(|error| error.raw_os_error() == Some(ERROR_SHARING_VIOLATION as i32))
}

pub fn lower_priority() {
    // SAFETY: the handle stands for this process. If this is refused, the work only competes with the user's.
    unsafe { SetPriorityClass(GetCurrentProcess(), IDLE_PRIORITY_CLASS) };
}
