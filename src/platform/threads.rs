//! The process's one pool of threads. Starting and ending a pool is a large part of a small hook.

use std::fs::File;
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Enough to walk a tree that is nested as deep as git allows.
const STACK_BYTES: usize = 32 << 20;

static POOL: OnceLock<Result<ThreadPool, String>> = OnceLock::new();

/// Starts the pool at its first use.
pub fn threads() -> Result<&'static ThreadPool> {
    let pool = POOL.get_or_init(|| start(ThreadPoolBuilder::new()));
    pool.as_ref()
        .map_err(|cause| anyhow!("could not start threads: {cause}"))
}

/// Starts the pool with the caller as one of its threads, which saves handing work over and back. The
/// caller must have as large a stack, and be the only one to give the pool work.
pub fn join_threads() {
    POOL.get_or_init(|| start(ThreadPoolBuilder::new().use_current_thread()));
}

fn start(builder: ThreadPoolBuilder) -> Result<ThreadPool, String> {
    let count = std::thread::available_parallelism()
        .map_or(2, usize::from)
        .min(8);
    // Without a handler, a panic in a detached job would abort the process.
    let builder = builder
        .num_threads(count)
        .stack_size(STACK_BYTES)
        .panic_handler(drop);
    builder.build().map_err(|error| error.to_string())
}

/// Does two things that mostly wait for the disk. It takes several flushes at once about as fast as one.
fn side_by_side<T>(
    aside: impl FnOnce() -> Result<()> + Send,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    std::thread::scope(|scope| {
        let aside = std::thread::Builder::new().spawn_scoped(scope, aside)?;
        let outcome = work()?;
        aside.join().map_err(|_| anyhow!("a thread panicked"))??;
        Ok(outcome)
    })
}

pub type DiskJob<'a> = Box<dyn FnOnce() -> Result<()> + Send + 'a>;

/// The same for any number of them. The first runs on the caller's thread.
pub fn all_at_once(mut jobs: Vec<DiskJob>) -> Result<()> {
    match jobs.pop() {
        None => Ok(()),
        Some(only) if jobs.is_empty() => only(),
        Some(last) => side_by_side(last, || all_at_once(jobs)),
    }
}

pub fn while_flushing<T>(file: &File, work: impl FnOnce() -> Result<T>) -> Result<T> {
    side_by_side(|| Ok(super::flush(file)?), work)
}
