//! A scratch repository into which a remote's branches are fetched.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;

use crate::git::transfer::{Branches, Connection, FetchExtent, Fetched};
use crate::git::{Git, Progress, Remote};
use crate::store::layout::FETCHED_REFS;
use crate::store::{GitFile, HASH, Id, Objects};
use crate::{platform, text};

/// A command line has a limit.
const BRANCHES_PER_FETCH: usize = 100;

pub struct Download<'a> {
    scratch: tempfile::TempDir,
    pub remote: &'a Remote,
    pub progress: Progress<'a>,
    pub listed: Branches,
    fetched: Branches,
}

impl<'a> Download<'a> {
    /// The scratch repository lies in `folder` until this is dropped.
    pub fn connect(remote: &'a Remote, folder: &Path, progress: Progress<'a>) -> Result<Self> {
        let scratch = platform::temp_dir(folder)
            .with_context(|| format!("could not write in {}", text::show_path(folder)))?;
        Git::init_bare(scratch.path())?;
        let mut download = Self {
            scratch,
            remote,
            progress,
            listed: Branches::new(),
            fetched: Branches::new(),
        };
        download.listed = download.connection().branches()?;
        Ok(download)
    }

    pub fn dir(&self) -> &Path {
        self.scratch.path()
    }

    pub fn objects(&self) -> Result<Objects> {
        Objects::open(self.dir(), HASH)
    }

    pub fn connection(&self) -> Connection<'_> {
        Connection {
            git_dir: self.dir(),
            remote: self.remote,
            patience: Duration::from_secs(60),
            is_in_the_way: &|| false,
            progress: self.progress,
        }
    }

    pub fn fetch(&mut self, branches: &[String], extent: FetchExtent) -> Result<()> {
        let mut new: Vec<&str> = branches.iter().map(String::as_str).collect();
        new.retain(|branch| !self.fetched.contains_key(*branch));
        for group in new.chunks(BRANCHES_PER_FETCH) {
            if self.connection().fetch(group, extent)? == Fetched::BranchMissing {
                bail!("a branch was removed from the remote just now. Try again");
            }
            for (at, branch) in group.iter().enumerate() {
                let name = format!("{FETCHED_REFS}/{at}");
                let line = std::fs::read(GitFile::Ref(&name).within(self.dir()))?;
                let tip = Id::from_hex(line.trim_end())?;
                self.fetched.insert((*branch).into(), tip);
            }
        }
        Ok(())
    }

    /// The branch must have been fetched.
    pub fn tip(&self, branch: &str) -> Id {
        self.fetched[branch]
    }
}
