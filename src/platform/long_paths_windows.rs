//! File operations that take a path of any length, with names such as `nul` and `a.` as they are written.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf, Prefix};
use std::time::Duration;

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION};
use windows_sys::Win32::Storage::FileSystem::MoveFileExW;

/// The pauses between tries, which add up to a second.
const RETRY_MILLISECONDS: [u64; 7] = [5, 15, 30, 50, 100, 300, 500];

/// The form that starts with `\\?\`, in which Windows takes no name for a device and sets no limit.
pub(super) fn verbatim(path: &Path) -> io::Result<PathBuf> {
    let full = if path.is_absolute() {
        path.into()
    } else {
        std::env::current_dir()?.join(path)
    };
    let mut components = full.components();
    let Some(Component::Prefix(prefix)) = components.next() else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let mut start = OsString::from(r"\\?\");
    match prefix.kind() {
        Prefix::Disk(_) => start.push(prefix.as_os_str()),
        Prefix::UNC(server, share) => start.push(Path::new("UNC").join(server).join(share)),
        _ => return Ok(full),
    }
    // Pushing onto a verbatim path takes out `.` and `..`.
    let mut verbatim = PathBuf::from(start);
    verbatim.push(Component::RootDir);
    verbatim.extend(components);
    Ok(verbatim)
}

/// With all links followed, and spelled as people spell paths however long it is.
pub(super) fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    let real = fs::canonicalize(verbatim(path)?)?;
    let on_drive = real.to_str().and_then(|text| text.strip_prefix(r"\\?\"));
    let on_drive = on_drive.filter(|text| text.get(1..2) == Some(":"));
    Ok(on_drive.map_or(real.clone(), PathBuf::from))
}

/// Virus scanners and indexers open each new file for a moment, and Windows refuses to move it meanwhile.
fn patiently(change: impl Fn() -> io::Result<()>) -> io::Result<()> {
    for pause in RETRY_MILLISECONDS {
        let outcome = change();
        let code = outcome.as_ref().err().and_then(io::Error::raw_os_error);
        match code.map(i32::cast_unsigned) {
            Some(ERROR_SHARING_VIOLATION | ERROR_ACCESS_DENIED) => {
                std::thread::sleep(Duration::from_millis(pause));
            }
            _ => return outcome,
        }
    }
    change()
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    patiently(|| fs::rename(verbatim(from)?, verbatim(to)?))
}

pub fn remove_file(path: &Path) -> io::Result<()> {
    patiently(|| fs::remove_file(verbatim(path)?))
}

pub fn remove_dir(path: &Path) -> io::Result<()> {
    patiently(|| fs::remove_dir(verbatim(path)?))
}

pub(super) fn read_link(path: &Path) -> io::Result<PathBuf> {
    fs::read_link(verbatim(path)?)
}

pub fn open_to_read(path: &Path) -> io::Result<File> {
    File::open(verbatim(path)?)
}

/// Fails if anything is at the path.
pub(super) fn create_new(path: &Path) -> io::Result<File> {
    File::create_new(verbatim(path)?)
}

pub(super) fn open_to_overwrite(path: &Path) -> io::Result<File> {
    let path = verbatim(path)?;
    File::options().write(true).truncate(true).open(path)
}

pub fn create_dir(path: &Path, _mode: u32) -> io::Result<()> {
    fs::create_dir(verbatim(path)?)
}

/// Fails if anything is at `to`.
pub(super) fn rename_to_new(from: &Path, to: &Path) -> io::Result<()> {
    let wide = |path: PathBuf| Vec::from_iter(path.as_os_str().encode_wide().chain([0]));
    let from = wide(verbatim(from)?);
    let to = wide(verbatim(to)?);
    // SAFETY: both names end in a zero, and outlive the call.
    patiently(
        || match unsafe { MoveFileExW(from.as_ptr(), to.as_ptr(), 0) } {
            0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        },
    )
}

pub fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(verbatim(folder)?)?
        .map(|entry| Ok(folder.join(entry?.file_name())))
        .collect()
}
