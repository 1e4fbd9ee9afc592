//! What the browser shows. A snapshot is read only once it is on the screen.

use std::collections::HashSet;

use anyhow::{Context, Result};
use bstr::BString;

use crate::project::Project;
use crate::restore::{self, Options, Report, Selection, Source, Undo};
use crate::store::{Id, Marks, Objects, Snapshot, Store};
use crate::text;
use crate::timeline::{self, Action, Change, Ledger, LogFilter, View};
use crate::workspace::Workspace;

#[derive(Clone)]
pub enum Row {
    /// With the snapshot before it.
    Snapshot(u64, Id, Option<u64>),
    Action(Box<Action>),
}

/// A changed file of the selected row.
pub struct Changed {
    pub shown: BString,
    pub change: Change,
    project: Project,
    /// The snapshot that `r` takes it from.
    source: Option<u64>,
}

pub enum Deed {
    Restore(Project, u64, BString),
    Undo(i64),
}

#[derive(Default)]
pub enum Mode {
    #[default]
    Browsing,
    Searching(String),
    /// With the lines of the preview.
    Confirming(Deed, Vec<String>),
    Helping,
}

pub struct Browser<'a> {
    pub workspace: &'a Workspace,
    store: Store,
    pub objects: Objects,
    pub marks: Marks,
    pub rows: Vec<Row>,
    pub row: usize,
    pub files: Vec<Changed>,
    pub file: usize,
    pub patch: String,
    pub scroll: usize,
    pub is_in_files: bool,
    pub mode: Mode,
    pub query: String,
    pub message: String,
    /// The row that `files` is of, and the file that `patch` is of.
    loaded: (Option<usize>, Option<usize>),
}

impl<'a> Browser<'a> {
    pub fn new(workspace: &'a Workspace) -> Result<Self> {
        let store = workspace.store()?;
        let mut browser = Self {
            workspace,
            objects: store.objects()?,
            store,
            marks: Marks::default(),
            rows: Vec::new(),
            row: 0,
            files: Vec::new(),
            file: 0,
            patch: String::new(),
            scroll: 0,
            is_in_files: false,
            mode: Mode::Browsing,
            query: String::new(),
            message: String::new(),
            loaded: (None, None),
        };
        browser.search(String::new())?;
        Ok(browser)
    }

    /// Loads the rows whose text, or one of whose changed paths, matches. The empty query matches all.
    pub fn search(&mut self, query: String) -> Result<()> {
        let ids: Vec<(u64, Id)> = self.store.snapshot_ids()?.into_iter().rev().collect();
        let mut actions = Ledger::with(&self.store, |ledger| ledger.list(&LogFilter::default()))?;
        actions.retain(|action| action.before.is_some() || !action.touched.is_empty());
        let (mut actions, mut rows) = (actions.into_iter().peekable(), Vec::new());
        for (at, (seq, id)) in ids.iter().enumerate() {
            // An action goes right above the snapshot that it started from.
            while let Some(action) = actions.next_if(|action| {
                action
                    .before
                    .is_none_or(|before| before.seq().is_none_or(|before| before >= *seq))
            }) {
                rows.push(Row::Action(Box::new(action)));
            }
            rows.push(Row::Snapshot(
                *seq,
                *id,
                ids.get(at + 1).map(|(seq, _)| *seq),
            ));
        }
        self.marks = self.store.lax_marks();
        if !query.is_empty() {
            let versions = timeline::find(
                &self.store,
                &self.workspace.pattern(query.as_ref()),
                None,
                false,
                usize::MAX,
            )?;
            // A version's last snapshot is the one before the change that ended it.
            let last_seen: HashSet<u64> = versions.iter().map(|version| version.seq).collect();
            let matches = |text: &str| text.to_lowercase().contains(&query.to_lowercase());
            rows.retain(|row| match row {
                Row::Action(action) => matches(&action.summary),
                Row::Snapshot(seq, id, previous) => {
                    previous.is_some_and(|previous| last_seen.contains(&previous))
                        || self.marks.name(*seq).is_some_and(matches)
                        || Snapshot::read(&self.objects, *seq, *id)
                            .is_ok_and(|snapshot| matches(&snapshot.subject))
                }
            });
        }
        (
            self.rows,
            self.query,
            self.row,
            self.is_in_files,
            self.loaded,
        ) = (rows, query, 0, false, (None, None));
        Ok(())
    }

    pub fn step(&mut self, by: isize) {
        if self.is_in_files {
            self.load_details();
        }
        let (at, count) = if self.is_in_files {
            (&mut self.file, self.files.len())
        } else {
            (&mut self.row, self.rows.len())
        };
        *at = at.saturating_add_signed(by).min(count.saturating_sub(1));
    }

    pub fn load_details(&mut self) {
        if self.loaded.0 != Some(self.row) {
            self.files = self
                .changed_files()
                .map_err(|error| self.message = format!("{error:#}"))
                .unwrap_or_default();
            let pattern = self.workspace.pattern(self.query.as_ref());
            self.file = self
                .files
                .iter()
                .position(|file| pattern.matches(&file.shown))
                .unwrap_or(0);
            self.loaded = (Some(self.row), None);
        }
        if self.loaded.1.replace(self.file) != Some(self.file) {
            let patch = |file: &Changed| {
                timeline::patch(
                    &Store::create(&file.project)?.objects()?,
                    &file.change,
                    false,
                )
            };
            self.patch = self
                .files
                .get(self.file)
                .map(|file| patch(file).unwrap_or_else(|error| format!("{error:#}")))
                .unwrap_or_default();
            self.scroll = 0;
        }
    }

    fn changed_files(&self) -> Result<Vec<Changed>> {
        match self.rows.get(self.row) {
            None => Ok(Vec::new()),
            Some(Row::Snapshot(seq, id, previous)) => {
                let old =
                    previous.map_or(Ok(None), |seq| self.store.snapshot(&self.objects, seq))?;
                let changes = View::of_any(&self.objects, old.as_ref())?.changes(&View::of(
                    &self.objects,
                    &Snapshot::read(&self.objects, *seq, *id)?,
                )?)?;
                let changed = |change: Change| {
                    let source = if change.files()[1].is_some() {
                        Some(*seq)
                    } else {
                        *previous
                    };
                    Changed {
                        shown: change.path.clone(),
                        change,
                        project: self.store.project.clone(),
                        source,
                    }
                };
                Ok(changes
                    .into_iter()
                    .filter(Change::is_of_file)
                    .map(changed)
                    .collect())
            }
            Some(Row::Action(action)) => self.workspace.with_effects(&self.store, |effects| {
                let mut files = Vec::new();
                for effect in effects
                    .of(action)?
                    .context("the snapshots around this action are no longer kept")?
                {
                    for change in effect
                        .changes
                        .iter()
                        .filter(|change| change.is_of_file())
                        .cloned()
                    {
                        let source = if change.files()[0].is_some() {
                            &effect.before
                        } else {
                            &effect.after
                        }
                        .as_ref()
                        .map(|snapshot| snapshot.seq);
                        files.push(Changed {
                            shown: effects.show(&effect, &change.path),
                            change,
                            project: effect.store.project.clone(),
                            source,
                        });
                    }
                }
                Ok(files)
            }),
        }
    }

    pub fn propose_restore(&mut self) -> Result<()> {
        self.load_details();
        let file = self
            .files
            .get(self.file)
            .context("there is no changed file here to restore")?;
        let seq = file.source.context("no snapshot has that file")?;
        let title = format!(
            "Restore {} from snapshot {seq}?",
            text::printable(&file.shown)
        );
        self.propose(
            Deed::Restore(file.project.clone(), seq, file.change.path.clone()),
            title,
        )
    }

    pub fn propose_undo(&mut self) -> Result<()> {
        let Some(Row::Action(action)) = self.rows.get(self.row) else {
            anyhow::bail!("select an action, marked with $ or !, to undo it")
        };
        self.propose(
            Deed::Undo(action.id),
            format!("Undo action {}: {}?", action.id, action.summary),
        )
    }

    fn propose(&mut self, deed: Deed, title: String) -> Result<()> {
        let report = self.perform(&deed, true)?;
        if report.is_empty() {
            anyhow::bail!("nothing to do: it is that way already");
        }
        let changes = report
            .notable_changes()
            .into_iter()
            .map(|step| format!("{:8} {}", step.verb.word(), step.shown_path()));
        let skipped = report
            .skipped
            .iter()
            .map(|skipped| format!("skip     {}", skipped.reason));
        self.mode = Mode::Confirming(
            deed,
            [title]
                .into_iter()
                .chain(skipped)
                .chain(changes)
                .chain(report.git.clone())
                .collect(),
        );
        Ok(())
    }

    pub fn carry_out(&mut self, deed: &Deed) -> Result<()> {
        let report = self.perform(deed, false)?;
        self.search(String::new())?;
        self.message = match report.skipped.first() {
            Some(skipped) => {
                format!(
                    "{} was not restored: {}",
                    text::printable(&skipped.path),
                    skipped.reason
                )
            }
            None => format!(
                "Done: {} changed. It is the newest action, and can be undone.",
                text::count(report.notable_changes().len(), "path")
            ),
        };
        Ok(())
    }

    fn perform(&self, deed: &Deed, dry_run: bool) -> Result<Report> {
        let settings = &self.workspace.settings;
        match deed {
            Deed::Undo(id) => Ok(restore::undo(
                &self.store,
                settings,
                &Undo {
                    selection: Selection::Action(*id),
                    dry_run,
                    force: false,
                    agent: "cli",
                },
            )?
            .1),
            Deed::Restore(project, seq, path) => {
                let store = Store::create(project)?;
                let source = Source {
                    snapshot: self.workspace.local(&store, &seq.to_string())?,
                    paths: vec![path.clone()],
                };
                restore::restore(
                    &store,
                    settings,
                    &[source],
                    &Options {
                        dry_run,
                        agent: "cli",
                        ..Options::default()
                    },
                )
            }
        }
    }
}
