//! An agent runs the command when its hook dies of a signal, so a hook must never die of a crash.

use std::ffi::{CString, c_char, c_int};
use std::os::unix::ffi::OsStringExt;
use std::ptr;
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, Ordering};

const CRASH_SIGNALS: [c_int; 6] = [
    libc::SIGSEGV,
    libc::SIGABRT,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGTRAP,
];
const LAST_WORDS: &str = "claude-backup crashed before the work was saved, so it blocked this command. Tell the \
                          user, who can run `claude-backup pause` to go on without it.\n";

/// The program and its arguments as `execv` takes them, or null. They are never freed.
static RESTART: AtomicPtr<*const c_char> = AtomicPtr::new(ptr::null_mut());

/// From here on, a crash ends the process with the exit code that blocks.
pub fn block_on_crash() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        // SAFETY: all zeros is a valid `sigaction`, and the handler does only what a handler may.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = handle_crash as *const () as libc::sighandler_t;
            // The thread's own stack may be what has run out. The signal stays unblocked, since the new
            // program inherits that.
            action.sa_flags = libc::SA_ONSTACK | libc::SA_NODEFER;
            for signal in CRASH_SIGNALS {
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
    });
}

/// From here on, a crash replaces the process with this program, run afresh with these arguments.
/// Where that cannot be done, it blocks.
pub fn restart_on_crash(arguments: &[&str]) {
    RESTART.store(
        command_line(arguments).unwrap_or(ptr::null_mut()),
        Ordering::SeqCst,
    );
    block_on_crash();
}

fn command_line(arguments: &[&str]) -> Option<*mut *const c_char> {
    let program = std::env::current_exe().ok()?.into_os_string().into_vec();
    let arguments = arguments
        .iter()
        .map(|argument| argument.as_bytes().to_vec());
    let mut words = Vec::new();
    for word in [program].into_iter().chain(arguments) {
        words.push(CString::new(word).ok()?.into_raw().cast_const());
    }
    words.push(ptr::null());
    Some(words.leak().as_mut_ptr())
}

extern "C" fn handle_crash(_signal: c_int) {
    let words = RESTART.load(Ordering::SeqCst);
    // SAFETY: these calls are async-signal-safe, and `words` is a null-terminated list that is never freed.
    unsafe {
        if !words.is_null() {
            libc::execv(*words, words.cast_const());
        }
        libc::write(2, LAST_WORDS.as_ptr().cast(), LAST_WORDS.len());
        libc::_exit(2);
    }
}
