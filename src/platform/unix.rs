use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use rustix::fs::{AtFlags, Mode, OFlags};

use super::long_paths::{self, AnchoredPath};
use super::stat::{LINKED, Stat, TYPE_FILE, TYPE_MASK};

pub const IS_WINDOWS: bool = false;
pub const NULL_DEVICE: &str = "/dev/null";

/// An open folder. Looking names up in it spares the kernel from walking each file's whole path.
pub struct Folder(OwnedFd);

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        long_paths::open(path, OFlags::DIRECTORY, Mode::empty()).map(Self)
    }

    pub fn child(&self, name: &[u8]) -> io::Result<Self> {
        let flags = OFlags::DIRECTORY | OFlags::CLOEXEC | OFlags::NOFOLLOW;
        let opened = rustix::fs::openat(&self.0, name, flags, Mode::empty())?;
        Ok(Self(opened))
    }

    pub fn names(&self) -> io::Result<Vec<Vec<u8>>> {
        let mut names = Vec::new();
        for entry in rustix::fs::Dir::read_from(&self.0)? {
            let name = entry?.file_name().to_bytes().to_vec();
            if name != b"." && name != b".." {
                names.push(name);
            }
        }
        Ok(names)
    }

    pub fn stat(&self, name: &[u8]) -> io::Result<Stat> {
        let stat = rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?;
        Ok(convert(stat))
    }

    /// Neither follows a symlink nor waits on a FIFO that has taken the file's place.
    pub fn open_file(&self, name: &[u8]) -> io::Result<File> {
        let flags = OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        Ok(rustix::fs::openat(&self.0, name, flags, Mode::empty())?.into())
    }

    pub fn read_link(&self, name: &[u8]) -> io::Result<Vec<u8>> {
        Ok(rustix::fs::readlinkat(&self.0, name, Vec::new())?.into_bytes())
    }
}

#[allow(
    clippy::unnecessary_cast,
    reason = "the fields' widths differ between systems"
)]
fn convert(stat: rustix::fs::Stat) -> Stat {
    let nanos =
        |seconds: i64, fraction: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(fraction);
    let mode = stat.st_mode as u32;
    let is_linked = stat.st_nlink > 1 && mode & TYPE_MASK == TYPE_FILE;
    Stat {
        mode: mode | placeholder_mark(&stat) | if is_linked { LINKED } else { 0 },
        size: stat.st_size as u64,
        mtime: nanos(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
        ctime: nanos(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        inode: stat.st_ino as u64,
    }
}

#[cfg(target_os = "macos")]
fn placeholder_mark(stat: &rustix::fs::Stat) -> u32 {
    const SF_DATALESS: u32 = 0x4000_0000;
    match stat.st_flags & SF_DATALESS {
        0 => 0,
        _ => super::stat::PLACEHOLDER,
    }
}

#[cfg(not(target_os = "macos"))]
fn placeholder_mark(_stat: &rustix::fs::Stat) -> u32 {
    0
}

pub fn lstat(path: &Path) -> io::Result<Stat> {
    let at = AnchoredPath::new(path)?;
    let stat = rustix::fs::statat(at.folder(), at.rest, AtFlags::SYMLINK_NOFOLLOW)?;
    Ok(convert(stat))
}

pub(super) fn device_and_inode(_path: &Path, metadata: &fs::Metadata) -> io::Result<[u64; 2]> {
    Ok([metadata.dev(), metadata.ino()])
}

/// Whether writing to the path may change another: it is a symlink, or a file with several names.
pub fn may_lead_elsewhere(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|found| found.is_symlink() || (found.is_file() && found.nlink() > 1))
}

/// A parallel walk holds a folder open for each level of each thread, and macOS starts at 256.
pub fn raise_open_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(10_240);
    if limit.current.is_some_and(|current| current < wanted) {
        let raised = Rlimit {
            current: Some(wanted),
            ..limit
        };
        // A scan that then runs out of files fails, and says so.
        let _ = setrlimit(Resource::Nofile, raised);
    }
}

/// Whether the process or the machine has run out of something, so that the error says nothing about the file.
pub fn is_exhaustion(error: &io::Error) -> bool {
    matches!(
        error.raw_os_error(),
        Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM)
    )
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
}

/// Options under which a new file is readable by its owner alone.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600).read(true).write(true).create(true);
    options
}

pub fn is_ours(metadata: &fs::Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw()
}

/// What root makes would be root's. This gives it the owner of `replaced`, or else of its folder.
pub fn inherit_owner(made: &Path, replaced: Option<&Path>) -> io::Result<()> {
    if !rustix::process::geteuid().is_root() {
        return Ok(());
    }
    let owner_of = |path: &Path| -> io::Result<_> {
        let at = AnchoredPath::new(path)?;
        let stat = rustix::fs::statat(at.folder(), at.rest, AtFlags::SYMLINK_NOFOLLOW)?;
        Ok((stat.st_uid, stat.st_gid))
    };
    let (user, group) = match replaced.map(owner_of) {
        Some(Ok(owner)) => owner,
        _ => owner_of(&made.with_file_name("."))?,
    };
    let at = AnchoredPath::new(made)?;
    let user = rustix::fs::Uid::from_raw(user);
    let group = rustix::fs::Gid::from_raw(group);
    // Where root may not give files away, as on a network or FAT volume, the bytes matter more.
    let _ = rustix::fs::chownat(
        at.folder(),
        at.rest,
        Some(user),
        Some(group),
        AtFlags::SYMLINK_NOFOLLOW,
    );
    Ok(())
}

/// Runs `write`, and has what that made at or under `path` inherit its owner. It is for git, which cannot be
/// told whose files it writes.
pub fn keeping_owners<T>(path: &Path, write: impl FnOnce() -> T) -> T {
    // File times lag behind the clock by up to a tick.
    let since = SystemTime::now() - Duration::from_millis(20);
    let written = write();
    if rustix::process::geteuid().is_root() {
        // What cannot be given away is still there, and right.
        let _ = give_away_new(path, since);
    }
    written
}

fn give_away_new(path: &Path, since: SystemTime) -> io::Result<()> {
    let found = path.symlink_metadata()?;
    let is_new = found.created().or(found.modified())? >= since;
    if is_new && found.uid() == 0 && (found.is_dir() || found.nlink() == 1) {
        inherit_owner(path, None)?;
    }
    if found.is_dir() && path.symlink_metadata()?.uid() != 0 {
        for entry in fs::read_dir(path)? {
            give_away_new(&entry?.path(), since)?;
        }
    }
    Ok(())
}

pub fn set_permissions(path: &Path, mode: u32) -> io::Result<()> {
    let at = AnchoredPath::new(path)?;
    let mode = Mode::from_raw_mode(mode as _);
    Ok(rustix::fs::chmodat(
        at.folder(),
        at.rest,
        mode,
        AtFlags::empty(),
    )?)
}

pub fn symlink(target: &[u8], link: &Path) -> io::Result<()> {
    let at = AnchoredPath::new(link)?;
    Ok(rustix::fs::symlinkat(target, at.folder(), at.rest)?)
}

/// Hands a file's data to the drive. On macOS the drive's own cache is emptied by the [`sync_dir`] that
/// follows, so that a batch of files pays for that slow step once.
pub fn flush(file: &File) -> io::Result<()> {
    Ok(rustix::fs::fsync(file)?)
}

/// Makes a folder's entries, and every file flushed before, survive a power cut.
pub fn sync_dir(path: &Path) -> io::Result<()> {
    match File::open(path)?.sync_all() {
        // Some network file systems cannot sync a folder.
        Err(error) if matches!(error.raw_os_error(), Some(libc::EINVAL | libc::ENOTSUP)) => Ok(()),
        result => result,
    }
}

/// Gives the child a session of its own: it has no terminal to prompt on, and [`kill_tree`] can end it.
pub fn isolate(command: &mut Command) {
    // SAFETY: `setsid` is async-signal-safe.
    unsafe {
        command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?));
    }
}

/// Ends a child started under [`isolate`], with everything it started.
pub fn kill_tree(child: &mut Child) {
    let group = rustix::process::Pid::from_child(child);
    // SIGTERM lets git remove its lock files; a failure means that the group is already gone.
    let _ = rustix::process::kill_process_group(group, rustix::process::Signal::TERM);
    std::thread::sleep(Duration::from_millis(50));
    let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
    let _ = child.wait();
}

/// Starts a process that is nobody's descendant. Agents kill a hook's descendants, even across `setsid`.
pub fn spawn_detached(command: &mut Command) -> io::Result<Option<std::process::ChildStdout>> {
    // SAFETY: every call between fork and exec is async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            // Our caller may wait for a pipe or lock that we inherited, and the child outlives us.
            close_fds::set_fds_cloexec(libc::STDERR_FILENO + 1, &[]);
            rustix::process::setsid()?;
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => Ok(()),
                _ => libc::_exit(0),
            }
        });
    }
    let mut middle = command.spawn()?;
    let stdout = middle.stdout.take();
    middle.wait()?;
    Ok(stdout)
}

/// Makes a write past `ulimit -f` an ordinary error.
pub fn survive_file_size_limit() {
    // Registering fails only for the signals that cannot be caught.
    let _ = signal_hook::flag::register(libc::SIGXFSZ, std::sync::Arc::default());
}

/// Catches the signals that ask us to stop. `child` gets those that did not reach it through the terminal.
pub fn on_stop_signal(
    child: std::sync::Arc<AtomicU32>,
    notify: impl Fn() + Send + 'static,
) -> io::Result<()> {
    use signal_hook::iterator::{SignalsInfo, exfiltrator::WithOrigin};
    let mut signals =
        SignalsInfo::<WithOrigin>::new([libc::SIGINT, libc::SIGQUIT, libc::SIGHUP, libc::SIGTERM])?;
    std::thread::spawn(move || {
        for origin in signals.forever() {
            let is_typed = origin.process.is_none_or(|sender| sender.pid == 0)
                && matches!(origin.signal, libc::SIGINT | libc::SIGQUIT);
            let pid = rustix::process::Pid::from_raw(child.load(Ordering::SeqCst) as i32);
            let signal = rustix::process::Signal::from_named_raw(origin.signal);
            if !is_typed && let (Some(pid), Some(signal)) = (pid, signal) {
                // It fails only if the child has just ended.
                let _ = rustix::process::kill_process(pid, signal);
            }
            notify();
        }
    });
    Ok(())
}

/// The status as a shell reports it.
pub fn exit_code(status: std::process::ExitStatus) -> i32 {
    status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .unwrap_or(1)
}

pub fn set_file_permissions(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(fs::Permissions::from_mode(mode))
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    std::os::unix::fs::FileExt::read_at(file, buffer, offset)
}

/// The content of a file that is replaced or added to, and never cut short.
pub fn map(file: &File) -> io::Result<impl AsRef<[u8]> + Send + Sync + use<>> {
    // SAFETY: its readers check each part against a checksum, and trust no byte to stay as it was.
    unsafe { memmap2::Mmap::map(file) }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn is_on_local_volume(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|volume| volume.f_flags & libc::MNT_LOCAL as u32 != 0)
}

/// Empty if the system does not say.
pub fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the length is that of the buffer, less one byte that stays zero.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    let length = name.iter().take_while(|byte| **byte != 0).count();
    String::from_utf8_lossy(&name[..length]).into()
}

/// What to start for a program that is to run in `folder`. Systems differ in where a relative path starts.
pub fn program_in(folder: &Path, name: &Path) -> PathBuf {
    match name.components().count() {
        0 | 1 => name.into(),
        _ => folder.join(name),
    }
}

pub const CLAUDE_MANAGED_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

pub fn posix_shell() -> PathBuf {
    "/bin/sh".into()
}

pub fn may_have_terminal() -> bool {
    File::open("/dev/tty").is_ok()
}

/// The command lines of our parent and of its parent, which are a hook's shell and its agent. They are a hint, so
/// one that cannot be read is left out.
pub fn callers() -> Vec<String> {
    let shell = process_numbered(&std::os::unix::process::parent_id().to_string());
    let agent = shell
        .as_ref()
        .and_then(|shell| process_numbered(&shell.parent));
    let found = agent.into_iter().chain(shell);
    found.map(|process| process.command_line).collect()
}

struct Process {
    parent: String,
    command_line: String,
}

/// Many containers have no `ps`, or BusyBox's, which cannot pick a process.
#[cfg(target_os = "linux")]
fn process_numbered(number: &str) -> Option<Process> {
    let read = |name: &str| {
        let bytes = fs::read(format!("/proc/{number}/{name}")).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    let status = read("status")?;
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
    Some(Process {
        parent: parent.trim().into(),
        command_line: read("cmdline")?.replace('\0', " "),
    })
}

#[cfg(not(target_os = "linux"))]
fn process_numbered(number: &str) -> Option<Process> {
    let field = |name: &str| {
        let listed = Command::new("ps")
            .args(["-ww", "-o", name, "-p", number])
            .output()
            .ok()?;
        Some(String::from_utf8_lossy(&listed.stdout).trim().to_string())
    };
    Some(Process {
        parent: field("ppid=")?,
        command_line: field("args=")?,
    })
}
