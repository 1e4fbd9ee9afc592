//! A project as the CLI and the MCP server see it: both turn their arguments into calls on this.

mod look;
mod recover;
mod status;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use bstr::BString;
use serde::Serialize;

pub use look::File;
pub use status::{Held, Status};

use crate::background;
use crate::capture::{self, Request};
use crate::config::{Settings, locations};
use crate::error::usage;
use crate::git::{Progress, Remote};
use crate::project::{self, Project};
use crate::publish::{self, PushStatus, RemoteReader};
use crate::store::{self, Closure, Lock, Parts, Snapshot, Store};
use crate::timeline::{self, View};
use crate::{platform, restore, text};

pub struct Workspace {
    pub project: Project,
    /// Where the user is, which relative paths start from.
    pub cwd: PathBuf,
    pub settings: Settings,
}

#[derive(Default)]
pub struct Save<'a> {
    pub message: Option<&'a str>,
    pub name: Option<&'a str>,
    pub force: bool,
    pub no_push: bool,
}

#[derive(Serialize)]
pub struct Saved {
    pub seq: u64,
    pub id: String,
    pub created: bool,
    pub files: u64,
    pub bytes: u64,
    pub pushed: bool,
    /// Why the push failed, if one was tried.
    pub error: Option<String>,
    pub warnings: Vec<String>,
}

impl Workspace {
    pub fn open(folder: &Path) -> Result<Self> {
        Self::with(folder, Project::find(folder)?, Settings::load()?)
    }

    /// For getting work back, which a broken settings file must not prevent. In the home folder it gives the
    /// files that were saved from outside any project.
    pub fn open_for_recovery(folder: &Path) -> Result<Self> {
        let settings = Settings::load().unwrap_or_else(|error| {
            let mut defaults = Settings::default();
            defaults.warnings.push(format!(
                "{error:#}. The default settings are used meanwhile"
            ));
            defaults
        });
        let is_outside =
            !project::can_be_project(&platform::resolve(folder)) && Project::outside().has_store();
        Self::with(
            folder,
            if is_outside {
                Project::outside()
            } else {
                Project::find(folder)?
            },
            settings,
        )
    }

    fn with(folder: &Path, project: Project, settings: Settings) -> Result<Self> {
        Store::open(&project)?.inspect(|store| background::close_abandoned(store, &settings));
        Ok(Self {
            project,
            cwd: platform::resolve(folder),
            settings,
        })
    }

    pub fn store(&self) -> Result<Store> {
        Store::open(&self.project)?.with_context(|| {
            format!(
                "{} has no snapshots yet. `claude-backup save` takes one, and `claude-backup projects` lists the folders that have some",
                text::show_path(&self.project.root)
            )
        })
    }

    /// The store, made if need be, for a command that saves.
    pub fn store_for_saving(&self) -> Result<Store> {
        if self.settings.skips(&self.project.root) {
            bail!(
                "{} is under skip_paths, so it is not saved. Remove it there first",
                text::show_path(&self.project.root)
            );
        }
        self.project.require_present()?;
        Store::create(&self.project)
    }

    pub fn remote(&self) -> Result<Option<Remote>> {
        publish::remote_for(&self.project, &self.settings)
    }

    pub fn require_remote(&self) -> Result<Remote> {
        self.remote()?
            .context("no remote is set up. Run `claude-backup init --remote URL`")
    }

    pub fn standing(&self, store: &Store) -> Option<PushStatus> {
        Some(PushStatus::lax_read(store, &self.remote().ok()??))
    }

    pub fn save(&self, request: &Save, progress: Progress) -> Result<Saved> {
        request.name.map_or(Ok(()), timeline::check_name)?;
        let store = self.store_for_saving()?;
        let subject = request
            .message
            .filter(|message| !message.trim().is_empty())
            .unwrap_or("manual save");
        let capture = capture::capture(
            &store,
            &self.settings,
            &Request {
                force: request.force,
                progress,
                ..Request::new(subject)
            },
        )?;
        background::note_vanished(&store, &capture);
        let Snapshot {
            seq,
            id,
            files,
            bytes,
            ..
        } = capture.snapshot;
        request
            .name
            .map_or(Ok(()), |name| store.set_name(seq, name))?;
        let is_wanted =
            !request.no_push && self.remote()?.is_some() && publish::lax_is_opted_in(&store);
        let pushed = is_wanted.then(|| {
            background::push(
                &store,
                &self.settings,
                &publish::PushOptions {
                    progress,
                    ..Default::default()
                },
            )
        });
        background::request_upkeep(&store, &self.settings)?;
        Ok(Saved {
            seq,
            id: id.to_string(),
            created: capture.created,
            files,
            bytes,
            pushed: self
                .standing(&store)
                .is_some_and(|standing| standing.is_pushed(seq)),
            error: pushed
                .and_then(Result::err)
                .map(|failure| failure.to_string()),
            warnings: capture
                .warnings
                .into_iter()
                .chain(store.take_notices())
                .collect(),
        })
    }

    /// Where an argument points. A link at its end is not followed.
    pub fn absolute(&self, argument: &Path) -> PathBuf {
        platform::resolve_parent(&self.cwd.join(locations::expand_home(argument)))
    }

    /// An argument as a path in the project. A folder on the way may have been replaced by a link since.
    pub fn relative(&self, argument: &Path) -> Option<BString> {
        let written = platform::normalize(&self.cwd.join(locations::expand_home(argument)));
        self.project
            .relative(&written)
            .or_else(|| self.project.relative(&self.absolute(argument)))
    }

    /// The path that an argument means in one of the views: from the current folder, else from the root.
    pub fn locate(&self, argument: &Path, views: &[&View]) -> Result<Option<BString>> {
        let shown = text::show_path(argument);
        let from_here = self.relative(argument).ok_or_else(|| {
            usage(format!(
                "{shown} is outside the project {}",
                text::show_path(&self.project.root)
            ))
        })?;
        let from_root = self
            .project
            .relative(&platform::normalize(&self.project.root.join(argument)));
        let is_known = |path: &BString| {
            path == ".git"
                || views
                    .iter()
                    .any(|view| view.item(path).is_ok_and(|item| item.is_some()))
        };
        Ok([Some(from_here), from_root]
            .into_iter()
            .flatten()
            .find(is_known))
    }

    /// Like [`Self::locate`] for each argument, all of which must be there. None means everything.
    pub fn scopes(
        &self,
        arguments: &[PathBuf],
        views: &[&View],
        place: &str,
    ) -> Result<Vec<BString>> {
        let scope = |argument: &PathBuf| {
            self.locate(argument, views)?.ok_or_else(|| {
                let word = text::shell_word(&platform::path_bytes(argument));
                match self.relative(argument).and_then(|path| views[0].omission(&path)) {
                    Some(note) => anyhow!("{word} is not in {place}: {}", note.reason.explanation()),
                    None => anyhow!("{word} is not in {place}. `claude-backup recover {word}` takes it from the newest snapshot that has it"),
                }
            })
        };
        if arguments.is_empty() {
            Ok(vec![BString::default()])
        } else {
            arguments.iter().map(scope).collect()
        }
    }

    /// A path in the project as the user would type it here.
    pub fn typed(&self, path: &[u8]) -> String {
        let full = self.project.path_of(path);
        text::shell_word(&platform::path_bytes(
            full.strip_prefix(&self.cwd).unwrap_or(&full),
        ))
    }

    /// The working tree as a snapshot. `None` if it is gone.
    pub fn present(&self, store: &Store) -> Result<Option<Snapshot>> {
        restore::present(store, &self.settings, &store.lock(Lock::patience())?, &[])
    }

    /// A snapshot on this machine.
    pub fn local(&self, store: &Store, reference: &str) -> Result<Snapshot> {
        timeline::resolve(store, &store.objects()?, reference)?.ok_or_else(|| unknown(reference))
    }

    /// Also takes `wt`, and fetches a snapshot that only the remote still has.
    pub fn snapshot(&self, store: &Store, reference: &str) -> Result<Snapshot> {
        if reference == "wt" {
            self.project.require_present()?;
            return self.present(store)?.context("there is no working tree");
        }
        match timeline::resolve(store, &store.objects()?, reference)? {
            Some(snapshot) => Ok(snapshot),
            None => self
                .fetch(store, reference)?
                .ok_or_else(|| unknown(reference)),
        }
    }

    /// Splits arguments that may start with a REF.
    pub fn split_reference<'a>(
        &self,
        store: &Store,
        arguments: &'a [PathBuf],
    ) -> Result<(Option<Snapshot>, &'a [PathBuf])> {
        let Some((word, rest)) = arguments
            .split_first()
            .and_then(|(first, rest)| Some((first.to_str()?, rest)))
        else {
            return Ok((None, arguments));
        };
        let objects = store.objects()?;
        if let Some(snapshot) = timeline::resolve(store, &objects, word)? {
            return Ok((Some(snapshot), rest));
        }
        let is_path = || {
            anyhow::Ok(
                self.locate(
                    word.as_ref(),
                    &[&View::of_any(
                        &objects,
                        store.lax_latest(&objects)?.as_ref(),
                    )?],
                )?
                .is_some(),
            )
        };
        let is_reference = could_be_remote(word)
            || word == "wt"
            || word.starts_with("latest") && !word.contains(['.', '/'])
            || word.starts_with('~') && !word.contains('/');
        if is_reference && !is_path().unwrap_or(false) {
            Ok((Some(self.snapshot(store, word)?), rest))
        } else {
            Ok((None, arguments))
        }
    }

    /// Its git state is left to `rescue`, which knows not to trust it.
    fn fetch(&self, store: &Store, reference: &str) -> Result<Option<Snapshot>> {
        let Some(remote) = self.remote()?.filter(|_| could_be_remote(reference)) else {
            return Ok(None);
        };
        let standing = PushStatus::lax_read(store, &remote);
        let is_unused_number =
            reference.len() < 7 && reference.parse().is_ok_and(|seq| !standing.is_pushed(seq));
        let Some(name) = standing.name().filter(|_| !is_unused_number) else {
            return Ok(None);
        };
        let mut archive = RemoteReader::connect(&remote, &store.dir, &|_| {})
            .with_context(|| format!("{} The remote may have it, but", unknown(reference)))?;
        let points = archive.points(name)?;
        let Some(at) = restore::pick_point(&points, reference, Some(&store.record.id)) else {
            return Ok(None);
        };
        let parts = Parts {
            git: store::HASH.empty_tree(),
            ..archive.open(&points, at, &Vec::new())?.parts
        };
        let fetched = archive.objects()?;
        let mut closure = Closure::new(&fetched);
        closure.add([parts.shared, parts.modes], &Default::default())?;
        let (_lock, writer) = (store.lock(Lock::patience())?, store.writer());
        store::copy_objects(archive.dir(), &store.dir, &closure.found)?;
        let tree = parts.write(&writer)?;
        writer.finish()?;
        let point = &points[at];
        let draft = store::Draft {
            tree,
            subject: point.subject.clone(),
            files: 0,
            bytes: 0,
            origin: crate::store::Origin::Imported,
        };
        Ok(Some(Snapshot {
            seq: point.number.unwrap_or(0),
            time: point.time,
            ..draft.lax_unnumbered()
        }))
    }
}

fn could_be_remote(word: &str) -> bool {
    let is_time = word
        .strip_prefix('@')
        .is_some_and(|time| timeline::parse_time(time).is_ok());
    is_time
        || word.parse::<u64>().is_ok()
        || (word.len() >= 6 && word.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn unknown(reference: &str) -> anyhow::Error {
    anyhow!(
        "no snapshot goes by '{}'. `claude-backup list` shows them.",
        text::shorten(&text::printable(reference), 80)
    )
}
