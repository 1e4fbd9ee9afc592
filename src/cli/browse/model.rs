//! The browser's state, and what can be done from it. It knows nothing of the terminal.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use bstr::BString;

use super::rows::{self, ChangedFile, TimelineRow};
use crate::restore::{
    self, Excerpt, RestoreOptions, RunMode, UndoReport, UndoRequest, UndoSelection,
};
use crate::store::{Marks, Objects, Snapshot, Store};
use crate::text;
use crate::timeline::{self, DamagedSnapshots, Disclosure, Ledger, Revision, VersionQuery};
use crate::workspace::{Viewer, Workspace};

/// A change that the user has asked for, and has yet to confirm.
pub enum Proposal {
    Restore {
        store: Box<Store>,
        seq: u64,
        path: BString,
    },
    Undo(UndoSelection),
}

#[derive(Default)]
pub enum BrowserMode {
    #[default]
    Browsing,
    Searching(String),
    Confirming {
        proposal: Proposal,
        preview: Vec<String>,
    },
    Helping,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Timeline,
    Files,
}

impl Pane {
    pub fn other(self) -> Self {
        match self {
            Self::Timeline => Self::Files,
            Self::Files => Self::Timeline,
        }
    }
}

pub struct Browser<'a> {
    pub workspace: &'a Workspace,
    store: Store,
    pub objects: Objects,
    pub marks: Marks,
    pub rows: Vec<TimelineRow>,
    /// The selected one of `rows`.
    pub row: usize,
    pub files: Vec<ChangedFile>,
    /// The selected one of `files`.
    pub file: usize,
    pub patch: String,
    pub scroll: usize,
    pub focus: Pane,
    pub mode: BrowserMode,
    pub query: String,
    pub message: String,
    /// The row that `files` was loaded for.
    loaded_row: Option<usize>,
    /// The file that `patch` was loaded for.
    loaded_file: Option<usize>,
}

impl<'a> Browser<'a> {
    pub fn new(workspace: &'a Workspace, store: Store) -> Result<Self> {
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
            focus: Pane::Timeline,
            mode: BrowserMode::Browsing,
            query: String::new(),
            message: String::new(),
            loaded_row: None,
            loaded_file: None,
        };
        browser.search(String::new())?;
        Ok(browser)
    }

    /// Loads the rows whose text, or one of whose changed paths, matches. The empty query matches all.
    pub fn search(&mut self, query: String) -> Result<()> {
        let mut snapshots = timeline::newest_first(&self.store)?;
        let actions = Ledger::with(&self.store, |ledger| ledger.all())?;
        let turns = Ledger::with(&self.store, |ledger| ledger.turns())?;
        let mut rows = rows::group_by_turn(rows::interleave(&snapshots.found, actions), &turns);
        self.marks = self.store.marks()?;
        if !query.is_empty() {
            snapshots
                .damaged
                .include(self.keep_matching(&mut rows, &query)?);
        }
        self.message = snapshots.damaged.warning().unwrap_or_default();
        self.rows = rows;
        self.query = query;
        self.row = 0;
        self.focus = Pane::Timeline;
        self.loaded_row = None;
        Ok(())
    }

    /// Returns the snapshots that could not be searched.
    fn keep_matching(&self, rows: &mut Vec<TimelineRow>, query: &str) -> Result<DamagedSnapshots> {
        let pattern = self.workspace.pattern(query.as_ref());
        let versions = timeline::find_versions(&self.store, &VersionQuery::all(&pattern))?;
        // A version is last seen in the snapshot before the one that changed or removed it.
        let last_seen: HashSet<u64> = versions.found.iter().map(|version| version.seq).collect();
        let query = query.to_lowercase();
        let matches = |text: &str| text.to_lowercase().contains(&query);
        rows.retain(|row| match row {
            TimelineRow::Action(action) => matches(&action.summary),
            TimelineRow::Turn(turn) => turn.start.prompt.as_deref().is_some_and(matches),
            TimelineRow::Snapshot { seq, id, previous } => {
                previous.is_some_and(|previous| last_seen.contains(&previous))
                    || self.marks.name(*seq).is_some_and(matches)
                    || Snapshot::read(&self.objects, *seq, *id)
                        .is_ok_and(|snapshot| matches(&snapshot.subject))
            }
        });
        Ok(versions.damaged)
    }

    /// Moves the selection in the pane that has the focus, and stops at its ends.
    pub fn step(&mut self, by: isize) {
        let moved =
            |at: usize, count: usize| at.saturating_add_signed(by).min(count.saturating_sub(1));
        match self.focus {
            Pane::Timeline => self.row = moved(self.row, self.rows.len()),
            Pane::Files => {
                self.load_details();
                self.file = moved(self.file, self.files.len());
            }
        }
    }

    /// Brings `files` and `patch` up to date with the selection.
    pub fn load_details(&mut self) {
        if self.loaded_row != Some(self.row) {
            self.files = self.changed_files().unwrap_or_else(|error| {
                self.message = format!("{error:#}");
                Vec::new()
            });
            let pattern = self.workspace.pattern(self.query.as_ref());
            let searched_for = self
                .files
                .iter()
                .position(|file| pattern.matches(&file.shown));
            self.file = searched_for.unwrap_or(0);
            self.loaded_row = Some(self.row);
            self.loaded_file = None;
        }
        if self.loaded_file != Some(self.file) {
            self.patch = self.selected_patch().unwrap_or_else(|error| {
                self.message = format!("{error:#}");
                String::new()
            });
            self.scroll = 0;
            self.loaded_file = Some(self.file);
        }
    }

    fn changed_files(&self) -> Result<Vec<ChangedFile>> {
        match self.rows.get(self.row) {
            Some(row) => row.changed_files(&self.store, &self.objects, &self.workspace.settings),
            None => Ok(Vec::new()),
        }
    }

    fn selected_patch(&self) -> Result<String> {
        match self.files.get(self.file) {
            Some(file) => {
                timeline::patch(&file.store.objects()?, &file.change, Disclosure::Content)
            }
            None => Ok(String::new()),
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
        let proposal = Proposal::Restore {
            store: Box::new(file.store.clone()),
            seq,
            path: file.change.path.clone(),
        };
        self.propose(proposal, title)
    }

    pub fn propose_undo(&mut self) -> Result<()> {
        let (selection, title) = match self.rows.get(self.row) {
            Some(TimelineRow::Action(action)) => (
                UndoSelection::Action(action.id),
                format!("Undo action {}: {}?", action.id, action.summary),
            ),
            Some(TimelineRow::Turn(turn)) => (
                UndoSelection::Turn(turn.id),
                format!("Undo all of turn {}?", turn.id),
            ),
            _ => {
                bail!("select an action, marked with $ or !, or a turn, marked with >, to undo it")
            }
        };
        self.propose(Proposal::Undo(selection), title)
    }

    fn propose(&mut self, proposal: Proposal, title: String) -> Result<()> {
        let UndoReport {
            report, presumed, ..
        } = self.perform(&proposal, RunMode::DryRun)?;
        if report.is_empty() {
            bail!("nothing to do: it is that way already");
        }
        // The popup may have room for only the first lines, so the plain steps come last.
        let mut preview = vec![title];
        for skipped in &report.skipped {
            preview.push(format!("skip     {}", skipped.reason));
        }
        preview.extend(report.git.iter().cloned());
        if !presumed.is_empty() {
            preview.push(format!("presumed {}", text::first_names(&presumed, 3)));
        }
        for step in report.notable_changes() {
            preview.push(format!("{:8} {}", step.verb.word(), step.shown_path()));
        }
        preview.extend(report.notes);
        self.mode = BrowserMode::Confirming { proposal, preview };
        Ok(())
    }

    pub fn carry_out(&mut self, proposal: &Proposal) -> Result<()> {
        let report = self.perform(proposal, RunMode::Write)?.report;
        self.search(String::new())?;
        self.message = if let Some(skipped) = report.skipped.first() {
            skipped.message()
        } else if let Some(problem) = report.unrecorded.first().or(report.warnings.first()) {
            problem.clone()
        } else {
            let paths = text::count(report.notable_changes().len(), "path");
            let git = report.git.iter().map(|line| format!(" Git: {line}."));
            format!(
                "Done: {paths} changed. It is the newest action, and can be undone.{}",
                String::from_iter(git)
            )
        };
        Ok(())
    }

    /// A restore fills only the part that it has in common with an undo.
    fn perform(&self, proposal: &Proposal, mode: RunMode) -> Result<UndoReport> {
        let settings = &self.workspace.settings;
        match proposal {
            Proposal::Undo(selection) => {
                let request = UndoRequest {
                    selection: selection.clone(),
                    mode,
                    agent: "cli",
                    ..UndoRequest::default()
                };
                self.workspace
                    .undo(&self.store, &request, Viewer::User, None)
            }
            Proposal::Restore { store, seq, path } => {
                let excerpt = Excerpt {
                    revision: Revision::Saved(self.workspace.local(store, &seq.to_string())?),
                    paths: vec![path.clone()],
                };
                let options = RestoreOptions {
                    mode,
                    agent: "cli",
                    ..RestoreOptions::default()
                };
                Ok(UndoReport {
                    report: restore::restore_from(store, settings, &[excerpt], &options)?,
                    ..UndoReport::default()
                })
            }
        }
    }
}
