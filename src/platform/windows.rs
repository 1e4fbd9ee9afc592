use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::windows::fs::{MetadataExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_ATTRIBUTE_OFFLINE, FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS,
    FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT,
    FILE_READ_ATTRIBUTES, FileBasicInfo, GetFileInformationByHandle, GetFileInformationByHandleEx,
};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW,
};

use super::long_paths::verbatim;
use super::paths::{bytes_path, path_bytes};
use super::stat::{LINKED, PLACEHOLDER, Stat, TYPE_DIR, TYPE_FILE, TYPE_LINK};

pub const IS_WINDOWS: bool = true;
pub const NULL_DEVICE: &str = "NUL";

pub struct Folder(PathBuf);

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        fs::canonicalize(verbatim(path)?).map(Self)
    }

    pub fn child(&self, name: &[u8]) -> io::Result<Self> {
        Ok(Self(self.0.join(bytes_path(name))))
    }

    pub fn names(&self) -> io::Result<Vec<Vec<u8>>> {
        fs::read_dir(&self.0)?
            .map(|entry| Ok(entry?.file_name().into_encoded_bytes()))
            .collect()
    }

    pub fn stat(&self, name: &[u8]) -> io::Result<Stat> {
        // An unpaired surrogate has no UTF-8 form. Failing here gets the file reported as unreadable.
        std::str::from_utf8(name).map_err(io::Error::other)?;
        lstat(&self.0.join(bytes_path(name)))
    }

    pub fn open_file(&self, name: &[u8]) -> io::Result<File> {
        File::open(self.0.join(bytes_path(name)))
    }

    pub fn read_link(&self, name: &[u8]) -> io::Result<Vec<u8>> {
        Ok(path_bytes(&fs::read_link(self.0.join(bytes_path(name)))?).into())
    }
}

fn open_for_attributes(path: &Path) -> io::Result<File> {
    OpenOptions::new()
        .access_mode(FILE_READ_ATTRIBUTES)
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT)
        .open(verbatim(path)?)
}

fn information(path: &Path) -> io::Result<BY_HANDLE_FILE_INFORMATION> {
    information_on(&open_for_attributes(path)?)
}

fn index_in(found: &BY_HANDLE_FILE_INFORMATION) -> u64 {
    (u64::from(found.nFileIndexHigh) << 32) | u64::from(found.nFileIndexLow)
}

fn information_on(file: &File) -> io::Result<BY_HANDLE_FILE_INFORMATION> {
    let mut found = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and the buffer has the type that the call fills.
    if unsafe { GetFileInformationByHandle(file.as_raw_handle(), &raw mut found) } == 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(found)
}

pub(super) fn device_and_inode(path: &Path, _metadata: &fs::Metadata) -> io::Result<[u64; 2]> {
    let found = information(path)?;
    Ok([found.dwVolumeSerialNumber.into(), index_in(&found)])
}

pub fn may_lead_elsewhere(path: &Path) -> bool {
    path.is_symlink() || information(path).is_ok_and(|found| found.nNumberOfLinks > 1)
}

pub fn lstat(path: &Path) -> io::Result<Stat> {
    const UNIX_EPOCH_IN_TICKS: i64 = 116_444_736_000_000_000;
    let nanos = |ticks: i64| ticks.wrapping_sub(UNIX_EPOCH_IN_TICKS).wrapping_mul(100);
    let file = open_for_attributes(path)?;
    let metadata = file.metadata()?;
    // std does not expose the change time, the one stamp that restoring an mtime cannot hide.
    let mut basic = FILE_BASIC_INFO::default();
    let length = size_of::<FILE_BASIC_INFO>() as u32;
    // SAFETY: the handle is open, and the buffer has the type and size that `FileBasicInfo` fills.
    let succeeded = unsafe {
        GetFileInformationByHandleEx(
            file.as_raw_handle(),
            FileBasicInfo,
            (&raw mut basic).cast(),
            length,
        )
    };
    if succeeded == 0 {
        return Err(io::Error::last_os_error());
    }
    let mode = match metadata.file_type() {
        kind if kind.is_symlink() => TYPE_LINK | 0o777,
        kind if kind.is_dir() => TYPE_DIR | 0o755,
        _ if metadata.permissions().readonly() => TYPE_FILE | 0o444,
        _ => TYPE_FILE | 0o644,
    };
    // FAT has no change time.
    let changed = match basic.ChangeTime {
        0 => basic.LastWriteTime,
        ticks => ticks,
    };
    let elsewhere = FILE_ATTRIBUTE_OFFLINE | FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS;
    let is_placeholder = metadata.file_attributes() & elsewhere != 0;
    let found = information_on(&file)?;
    let is_linked = metadata.is_file() && found.nNumberOfLinks > 1;
    let linked = if is_linked { LINKED } else { 0 };
    Ok(Stat {
        mode: mode | linked | if is_placeholder { PLACEHOLDER } else { 0 },
        size: metadata.len(),
        mtime: nanos(basic.LastWriteTime),
        ctime: nanos(changed),
        inode: index_in(&found),
    })
}

/// The file is read, since one that is mapped could be neither replaced nor deleted.
pub fn map(mut file: &File) -> io::Result<impl AsRef<[u8]> + Send + Sync + use<>> {
    let mut content = Vec::new();
    io::Read::read_to_end(&mut file, &mut content)?;
    Ok(content)
}

/// A drive that is mapped to a share resolves to that share's path.
pub(super) fn is_on_local_volume(path: &Path) -> bool {
    fs::canonicalize(path).is_ok_and(|path| !path.to_string_lossy().starts_with(r"\\?\UNC\"))
}

pub fn raise_open_file_limit() {}

pub fn is_exhaustion(error: &io::Error) -> bool {
    use windows_sys::Win32::Foundation::{ERROR_NO_SYSTEM_RESOURCES, ERROR_TOO_MANY_OPEN_FILES};
    let code = error.raw_os_error().map(|code| code as u32);
    error.kind() == io::ErrorKind::OutOfMemory
        || matches!(
            code,
            Some(ERROR_TOO_MANY_OPEN_FILES | ERROR_NO_SYSTEM_RESOURCES)
        )
}

/// The user's local data folder is already private, and its children inherit that.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true);
    options
}

/// The temporary folder is per user.
pub fn is_ours(_metadata: &fs::Metadata) -> bool {
    true
}

/// What is made inherits its folder's access rules.
pub fn inherit_owner(_made: &Path, _replaced: Option<&Path>) -> io::Result<()> {
    Ok(())
}

pub fn keeping_owners<T>(_path: &Path, write: impl FnOnce() -> T) -> T {
    write()
}

pub fn set_permissions(path: &Path, mode: u32) -> io::Result<()> {
    let path = verbatim(path)?;
    let metadata = fs::metadata(&path)?;
    let mut permissions = metadata.permissions();
    permissions.set_readonly(metadata.is_file() && mode & 0o200 == 0);
    fs::set_permissions(path, permissions)
}

pub fn symlink(target: &[u8], link: &Path) -> io::Result<()> {
    let target = bytes_path(target);
    if link
        .parent()
        .is_some_and(|parent| parent.join(&target).is_dir())
    {
        std::os::windows::fs::symlink_dir(target, link)
    } else {
        std::os::windows::fs::symlink_file(target, link)
    }
}

pub fn flush(file: &File) -> io::Result<()> {
    file.sync_all()
}

/// NTFS journals renames in order, and not every file system lets a folder be flushed.
pub fn sync_dir(path: &Path) -> io::Result<()> {
    if let Ok(folder) = OpenOptions::new()
        .write(true)
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS)
        .open(path)
    {
        let _ = folder.sync_all();
    }
    Ok(())
}

pub fn isolate(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW);
}

pub fn kill_tree(child: &mut Child) {
    let mut taskkill = Command::new("taskkill");
    isolate(taskkill.args(["/T", "/F", "/PID", &child.id().to_string()]));
    // Each of these fails if the child has already ended.
    let _ = taskkill
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status();
    let _ = child.kill();
    let _ = child.wait();
}

pub fn spawn_detached(command: &mut Command) -> io::Result<Option<std::process::ChildStdout>> {
    // A child inherits every inheritable handle, and the agent waits for ours to close.
    for handle in [
        io::stdin().as_raw_handle(),
        io::stdout().as_raw_handle(),
        io::stderr().as_raw_handle(),
    ] {
        // SAFETY: the call only changes a flag, and fails harmlessly on a null handle.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
    let flags = CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW;
    // Leaving the agent's job object is refused where the job forbids it.
    let mut child = command
        .creation_flags(flags | CREATE_BREAKAWAY_FROM_JOB)
        .spawn()
        .or_else(|_| command.creation_flags(flags).spawn())?;
    Ok(child.stdout.take())
}

/// A crash leaves no chance to choose the exit code.
pub fn block_on_crash() {}

pub fn restart_on_crash(_arguments: &[&str]) {}

pub fn survive_file_size_limit() {}

/// Catches Ctrl+C and Ctrl+Break. The console sends them to the child as well.
pub fn on_stop_signal(
    _child: std::sync::Arc<std::sync::atomic::AtomicU32>,
    notify: impl Fn() + Send + 'static,
) -> io::Result<()> {
    static NOTIFY: std::sync::Mutex<Option<Box<dyn Fn() + Send>>> = std::sync::Mutex::new(None);
    unsafe extern "system" fn handle(_: u32) -> windows_sys::core::BOOL {
        if let Ok(notify) = NOTIFY.lock()
            && let Some(notify) = notify.as_ref()
        {
            notify();
        }
        1
    }
    *NOTIFY.lock().map_err(|_| io::ErrorKind::Other)? = Some(Box::new(notify));
    // SAFETY: the handler is a plain function that lives as long as the process.
    match unsafe { windows_sys::Win32::System::Console::SetConsoleCtrlHandler(Some(handle), 1) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

pub fn exit_code(status: std::process::ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

pub fn set_file_permissions(file: &File, mode: u32) -> io::Result<()> {
    let mut permissions = file.metadata()?.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    file.set_permissions(permissions)
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    std::os::windows::fs::FileExt::seek_read(file, buffer, offset)
}

/// Empty if the system does not say.
pub fn host_name() -> String {
    let name = std::env::var_os("COMPUTERNAME").unwrap_or_default();
    name.to_string_lossy().into()
}

/// Windows itself adds only `.exe` to a name, while tools such as `npm` are `.cmd` files.
pub fn program_in(folder: &Path, name: &Path) -> PathBuf {
    let own = folder.join(name);
    let places = match std::env::var_os("PATH") {
        _ if name.components().count() > 1 => vec![own.clone()],
        search => std::env::split_paths(&search.unwrap_or_default())
            .map(|folder| folder.join(name))
            .collect(),
    };
    let with_extensions =
        |place| ["exe", "com", "cmd", "bat"].map(|end| Path::with_added_extension(place, end));
    let found = places
        .iter()
        .map(PathBuf::as_path)
        .flat_map(with_extensions)
        .find(|file| file.is_file());
    found.unwrap_or(if name.components().count() > 1 {
        own
    } else {
        name.into()
    })
}

pub const CLAUDE_MANAGED_FOLDER: &str = r"C:\Program Files\ClaudeCode";

/// Git for Windows brings one, and puts only its `cmd` folder on `PATH`.
pub fn posix_shell() -> PathBuf {
    let git = program_in(Path::new(""), Path::new("git"));
    let mut places = git
        .ancestors()
        .skip(2)
        .map(|folder| folder.join(r"bin\sh.exe"));
    places.find(|place| place.is_file()).unwrap_or("sh".into())
}

/// An agent hides its hooks' console, so there is no telling.
pub fn may_have_terminal() -> bool {
    true
}

/// Windows does not show one process the command line of another.
pub fn callers() -> Vec<String> {
    Vec::new()
}
