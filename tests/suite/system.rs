//! What fixtures do differently on Unix and on Windows.

pub use current::*;

#[cfg(unix)]
mod current {
    use std::fs::{self, File};
    use std::io;
    use std::os::unix::fs::PermissionsExt;
    use std::path::Path;

    pub fn mode(path: &Path) -> io::Result<u32> {
        Ok(fs::metadata(path)?.permissions().mode() & 0o7777)
    }

    pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        fs::set_permissions(path, fs::Permissions::from_mode(mode))
    }

    pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(target, link)
    }

    pub fn open_for_times(path: &Path) -> io::Result<File> {
        File::open(path)
    }

    /// So that modes do not depend on who runs the tests.
    pub fn use_default_permissions() {
        // SAFETY: the call cannot fail, and every test sets the same mask.
        unsafe { libc::umask(0o022) };
    }
}

#[cfg(windows)]
mod current {
    use std::fs::{self, File};
    use std::io;
    use std::os::windows::fs::OpenOptionsExt;
    use std::path::Path;

    use windows_sys::Win32::Storage::FileSystem::{
        FILE_FLAG_BACKUP_SEMANTICS, FILE_WRITE_ATTRIBUTES,
    };

    pub fn mode(path: &Path) -> io::Result<u32> {
        let is_read_only = fs::metadata(path)?.permissions().readonly();
        Ok(if is_read_only { 0o444 } else { 0o644 })
    }

    /// All that Windows keeps of a mode is whether a file is read-only.
    pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        assert!(mode & 0o400 != 0, "only Unix has modes that forbid reading");
        let mut permissions = fs::metadata(path)?.permissions();
        permissions.set_readonly(path.is_file() && mode & 0o200 == 0);
        fs::set_permissions(path, permissions)
    }

    /// Few accounts may make symlinks, so a fixture has what git checks out in a link's place.
    pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
        fs::write(link, target.to_str().unwrap())
    }

    pub fn open_for_times(path: &Path) -> io::Result<File> {
        File::options()
            .access_mode(FILE_WRITE_ATTRIBUTES)
            .custom_flags(FILE_FLAG_BACKUP_SEMANTICS)
            .open(path)
    }

    pub fn use_default_permissions() {}
}
