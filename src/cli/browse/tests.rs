//! Drives the browser by its keys, on a temporary project and store.

use std::path::PathBuf;

use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{KeyCode, KeyEvent};
use tempfile::TempDir;

use super::model::{Browser, BrowserMode, Pane};
use super::rows::TimelineRow;
use super::{draw, keys};
use crate::capture::{self, CaptureRequest, StoreLimits};
use crate::config::Settings;
use crate::platform;
use crate::project::Project;
use crate::store::Store;
use crate::timeline::{Action, Checkpoint, Ledger, TurnStart};
use crate::workspace::Workspace;

struct BrowseFixture {
    workspace: Workspace,
    store: Store,
    _folders: [TempDir; 2],
}

impl BrowseFixture {
    /// Snapshot 1 has `a` and `b`, snapshot 2 edits `a`, and snapshot 3 removes `b` and adds `c`.
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = platform::resolve(folder.path());
        let project = Project::at(root.clone());
        let (scratch, store) = Store::temporary(&project).unwrap();
        let workspace = Workspace::new(project, root, Settings::default());
        let fixture = Self {
            workspace,
            store,
            _folders: [folder, scratch],
        };
        fixture.write("a", "one\n");
        fixture.write("b", "kept\n");
        fixture.save("first");
        fixture.write("a", "two\n");
        fixture.save("second");
        std::fs::remove_file(fixture.path("b")).unwrap();
        fixture.write("c", "new\n");
        fixture.save("third");
        fixture
    }

    fn path(&self, name: &str) -> PathBuf {
        self.workspace.project.root.join(name)
    }

    fn write(&self, name: &str, content: &str) {
        std::fs::write(self.path(name), content).unwrap();
    }

    fn save(&self, subject: &str) {
        let request = CaptureRequest {
            limits: StoreLimits::Ignore,
            ..CaptureRequest::new(subject)
        };
        capture::snapshot_tree(&self.store, &self.workspace.settings, &request).unwrap();
    }

    fn record(&self, summary: &str, before: Option<u64>) {
        let action = Action {
            summary: summary.into(),
            before: before.map(Checkpoint::Snapshot),
            ..Action::default()
        };
        Ledger::with(&self.store, |ledger| ledger.add(&action)).unwrap();
    }

    fn browser(&self) -> Browser<'_> {
        Browser::new(&self.workspace, self.store.clone()).unwrap()
    }
}

/// Presses each key, and returns whether the last one quit.
fn press(browser: &mut Browser, typed: &str) -> bool {
    let mut has_quit = false;
    for letter in typed.chars() {
        let code = match letter {
            '\n' => KeyCode::Enter,
            '\t' => KeyCode::Tab,
            '\x1b' => KeyCode::Esc,
            '\x08' => KeyCode::Backspace,
            _ => KeyCode::Char(letter),
        };
        has_quit = keys::press(browser, KeyEvent::from(code)).is_break();
    }
    has_quit
}

fn labels(browser: &Browser) -> Vec<String> {
    let label = |row: &TimelineRow| match row {
        TimelineRow::Snapshot { seq, .. } => seq.to_string(),
        TimelineRow::Turn(turn) => format!("turn {}", turn.id),
        TimelineRow::Action(action) => action.summary.clone(),
    };
    browser.rows.iter().map(label).collect()
}

#[test]
fn an_action_goes_above_the_snapshot_that_it_started_from() {
    let fixture = BrowseFixture::new();
    fixture.record("edit", Some(1));
    fixture.record("ls", None);
    fixture.record("rm b", Some(2));
    assert_eq!(labels(&fixture.browser()), ["3", "rm b", "2", "edit", "1"]);
}

#[test]
fn the_selection_stops_at_the_ends_and_the_details_follow_it() {
    let fixture = BrowseFixture::new();
    let mut browser = fixture.browser();
    press(&mut browser, "k\tjjj");
    browser.load_details();
    assert_eq!(
        (browser.row, browser.focus, browser.file),
        (0, Pane::Files, 1)
    );
    assert!(browser.patch.contains("+new"), "{}", browser.patch);

    press(&mut browser, "hGk");
    browser.load_details();
    assert_eq!((browser.row, browser.file), (1, 0));
    assert!(browser.patch.contains("-one\n+two"), "{}", browser.patch);
}

#[test]
fn a_search_matches_messages_names_commands_and_changed_paths() {
    let fixture = BrowseFixture::new();
    fixture.record("make all", Some(3));
    fixture.store.set_name(1, "good").unwrap();
    let mut browser = fixture.browser();
    for (query, found) in [
        ("SECOND", "2"),
        ("good", "1"),
        ("makx\x08e", "make all"),
        ("b", "3"),
    ] {
        press(&mut browser, &format!("/{query}\n"));
        assert_eq!(labels(&browser), [found], "{query}");
    }
    assert!(
        !press(&mut browser, "\x1b"),
        "the first escape only clears the search"
    );
    assert_eq!(browser.rows.len(), 4);
    assert!(press(&mut browser, "\x1b"));
}

#[test]
fn a_search_with_no_match_leaves_nothing_to_act_on() {
    let fixture = BrowseFixture::new();
    let mut browser = fixture.browser();
    press(&mut browser, "/nowhere\njr");
    assert_eq!(browser.message, "there is no changed file here to restore");
    press(&mut browser, "u");
    assert!(browser.message.starts_with("select an action"));
}

#[test]
fn a_restore_is_previewed_and_happens_only_on_yes() {
    let fixture = BrowseFixture::new();
    let mut browser = fixture.browser();
    press(&mut browser, "r");
    let BrowserMode::Confirming { preview, .. } = &browser.mode else {
        panic!("no preview: {}", browser.message);
    };
    assert_eq!(preview, &["Restore b from snapshot 2?", "create   b"]);
    press(&mut browser, "n");
    assert!(!fixture.path("b").exists());

    press(&mut browser, "ry");
    assert_eq!(
        std::fs::read_to_string(fixture.path("b")).unwrap(),
        "kept\n"
    );
    assert!(
        browser.message.starts_with("Done: 1 path"),
        "{}",
        browser.message
    );
    assert_eq!(labels(&browser), ["4", "restore 2 b", "3", "2", "1"]);
}

#[test]
fn a_file_that_is_already_there_is_not_proposed() {
    let fixture = BrowseFixture::new();
    let mut browser = fixture.browser();
    press(&mut browser, "\tjr");
    assert!(matches!(browser.mode, BrowserMode::Browsing));
    assert!(browser.message.starts_with("nothing to do"));
}

#[test]
fn it_draws_on_any_screen() {
    let fixture = BrowseFixture::new();
    let mut browser = fixture.browser();
    press(&mut browser, "  ?");
    browser.load_details();
    let mut screen = |width, height| {
        let mut terminal = ratatui::Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal
            .draw(|frame| draw::draw(frame, &mut browser))
            .unwrap();
        terminal.backend().to_string()
    };
    let usual = screen(80, 24);
    assert!(usual.contains("third") && usual.contains("2 files changed") && usual.contains("Keys"));
    assert_eq!(screen(1, 1).lines().count(), 1);
}

#[test]
fn a_turn_heads_its_actions_and_is_undone_whole() {
    let fixture = BrowseFixture::new();
    let turn = TurnStart::new("one", "agent", Some("make it so"));
    for (summary, before) in [("edit", 1), ("replace", 2)] {
        let action = Action {
            summary: summary.into(),
            ended: Some(0),
            before: Some(Checkpoint::Snapshot(before)),
            after: Some(Checkpoint::Snapshot(before + 1)),
            ..Action::default()
        };
        Ledger::with(&fixture.store, |ledger| ledger.add_in(Some(&turn), &action)).unwrap();
    }
    let mut browser = fixture.browser();
    assert_eq!(
        labels(&browser),
        ["turn 1", "3", "replace", "2", "edit", "1"]
    );
    browser.load_details();
    assert_eq!(browser.files.len(), 3);
    press(&mut browser, "uy");
    assert_eq!(std::fs::read_to_string(fixture.path("a")).unwrap(), "one\n");
    assert!(fixture.path("b").exists() && !fixture.path("c").exists());
}
