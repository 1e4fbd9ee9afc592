//! A detached process, from its arguments to its work.

use std::io;
use std::path::Path;

use anyhow::{Context, Result};

use super::bulk::copy_bulk;
use super::job::Job;
use super::launch::replace_or_wake_worker;
use super::push::{push, retry_others};
use super::serve::serve;
use super::spawn::WorkerMode;
use super::ticket;
use super::watcher::serve_changes;
use crate::config::Settings;
use crate::git::transfer::Failure;
use crate::project::Project;
use crate::publish::{LargeHistory, PushOptions, Pusher};
use crate::store::Store;
use crate::{text, upkeep};

/// `answer` gives a waiting hook its line.
pub fn run_worker(mode: &str, root: &Path, answer: &dyn Fn(&str)) -> Result<()> {
    let mode = WorkerMode::from_argument(mode).context("the worker has no such mode")?;
    let project = Project::from_stored_name(&text::quote_path(root))?;
    let store = match Store::open(&project)? {
        Some(store) => store,
        None if mode == WorkerMode::CatchUp => Store::create(&project)?,
        None => return Ok(()),
    };
    let outcome = run_mode(mode, &store, answer);
    outcome.inspect_err(|error| store.log(&format!("the worker stopped: {error:#}")))
}

fn run_mode(mode: WorkerMode, store: &Store, answer: &dyn Fn(&str)) -> Result<()> {
    match mode {
        WorkerMode::Serve => serve(store),
        WorkerMode::CatchUp => {
            Job::Capture.leave(store, "after a slow hook")?;
            replace_or_wake_worker(store, ticket::owner(store)?)
        }
        WorkerMode::Watcher => serve_changes(store),
        WorkerMode::Upkeep => upkeep::run(store, &Settings::load()?),
        WorkerMode::CopyBulk => copy_bulk(store),
        WorkerMode::RetryOthers => retry_others(store, &Settings::load()?),
        WorkerMode::Push | WorkerMode::PushWithHistory => {
            let outcome = push_once(store, mode);
            answer(&serde_json::to_string(&outcome)?);
            Ok(())
        }
    }
}

fn push_once(store: &Store, mode: WorkerMode) -> Result<(), Failure> {
    let history = if mode == WorkerMode::PushWithHistory {
        LargeHistory::Upload
    } else {
        LargeHistory::Defer
    };
    // The hook holds our input open for as long as it waits.
    let input = std::thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    let is_hook_waiting = || !input.is_finished();
    let options = PushOptions {
        history,
        pusher: Pusher::Hook(&is_hook_waiting),
        ..PushOptions::default()
    };
    push(store, &Settings::load()?, &options)
}
