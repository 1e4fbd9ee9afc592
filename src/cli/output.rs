//! All printing. Colour is for terminals only, and a closed pipe ends the output, never the work.

use std::cell::RefCell;
use std::io::{self, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use indicatif::ProgressBar;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::git::mask_urls;
use crate::text;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

pub fn paint(style: Style, text: impl AsRef<[u8]>) -> String {
    format!("{style}{}{style:#}", text::printable(text))
}

/// One cell of a table.
pub type Cell = (Style, String);

pub struct Output {
    pub json: bool,
    pub quiet: bool,
    failure: RefCell<Option<io::Error>>,
}

impl Output {
    pub fn new(json: bool, quiet: bool) -> Self {
        Self {
            json,
            quiet,
            failure: RefCell::default(),
        }
    }

    fn keep(&self, written: io::Result<()>) {
        if let Err(error) = written
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            self.failure.replace(Some(error));
        }
    }

    /// Fails if the output could not be written, as to a full disk.
    pub fn finish(&self) -> Result<()> {
        self.keep(io::stdout().flush());
        self.failure.take().map_or(Ok(()), |error| {
            Err(anyhow::Error::from(error).context("could not write the output"))
        })
    }

    /// What the user asked to see. Text from files and commands must have been made printable.
    pub fn data(&self, lines: impl AsRef<str>) {
        if !self.json {
            self.keep(writeln!(anstream::stdout().lock(), "{}", lines.as_ref()));
        }
    }

    /// Word of what was done.
    pub fn say(&self, lines: impl AsRef<str>) {
        if !self.quiet {
            self.data(lines);
        }
    }

    pub fn raw(&self, bytes: &[u8]) {
        self.keep(io::stdout().write_all(bytes));
    }

    /// Prints the result if JSON was asked for.
    pub fn result(&self, value: &impl Serialize) -> Result<()> {
        if self.json {
            self.raw((serde_json::to_string_pretty(value)? + "\n").as_bytes());
        }
        Ok(())
    }

    /// On stderr, where it stays out of a pipe's data.
    pub fn aside(&self, message: &str) {
        if !self.quiet {
            let _ = writeln!(anstream::stderr(), "{}", text::printable_lines(message));
        }
    }

    pub fn warn(&self, message: &str) {
        let _ = writeln!(
            anstream::stderr(),
            "{} {}",
            paint(YELLOW.bold(), "warning:"),
            text::printable_lines(message)
        );
    }

    pub fn error(&self, message: &str) {
        let _ = writeln!(
            anstream::stderr(),
            "{} {}",
            paint(RED.bold(), "error:"),
            text::printable_lines(mask_urls(message))
        );
    }

    /// Runs `work` with a spinner, which shows only on a terminal.
    pub fn with_progress<T>(&self, label: &str, work: impl FnOnce(crate::git::Progress) -> T) -> T {
        let spinner = if self.quiet {
            ProgressBar::hidden()
        } else {
            ProgressBar::new_spinner()
        }
        .with_message(label.to_string());
        if !spinner.is_hidden() {
            spinner.enable_steady_tick(Duration::from_millis(120));
        }
        let outcome = work(&|line| spinner.set_message(text::shorten(line, 70)));
        spinner.finish_and_clear();
        outcome
    }

    pub fn patch(&self, patch: &str) {
        let style = |line: &str| match line.as_bytes() {
            [b'-', b'-', b'-', b' ', ..] | [b'+', b'+', b'+', b' ', ..] => BOLD,
            [b'+', ..] => GREEN,
            [b'-', ..] => RED,
            [b'@', ..] => CYAN,
            _ => PLAIN,
        };
        if !patch.is_empty() {
            self.data(
                patch
                    .lines()
                    .map(|line| format!("{0}{line}{0:#}", style(line)))
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
        }
    }
}

/// Aligns the columns, leaving out any that is empty. A heading that starts with `>` is set to the right.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> String {
    let clean = |row: Vec<Cell>| {
        row.into_iter()
            .map(|(style, cell)| (style, text::printable(cell)))
            .collect::<Vec<_>>()
    };
    let mut rows: Vec<Vec<Cell>> = rows.into_iter().map(clean).collect();
    let shown: Vec<usize> = (0..headings.len())
        .filter(|at| rows.iter().any(|row| !row[*at].1.is_empty()))
        .collect();
    if headings.iter().any(|heading| heading.len() > 1) {
        rows.insert(
            0,
            headings
                .iter()
                .map(|heading| (DIM, heading.trim_start_matches('>').into()))
                .collect(),
        );
    }
    let widths: Vec<usize> = (0..headings.len())
        .map(|at| rows.iter().map(|row| row[at].1.width()).max().unwrap_or(0))
        .collect();
    let line = |row: &Vec<Cell>| {
        let cell = |at: &usize| {
            let ((style, cell), is_right) = (&row[*at], headings[*at].starts_with('>'));
            let (padding, cell) = (
                " ".repeat(widths[*at] - cell.width()),
                if cell.is_empty() {
                    String::new()
                } else {
                    format!("{style}{cell}{style:#}")
                },
            );
            if is_right {
                padding + &cell
            } else {
                cell + &padding
            }
        };
        shown
            .iter()
            .map(cell)
            .collect::<Vec<_>>()
            .join("  ")
            .trim_end()
            .to_string()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Indents the first `limit` lines, and counts the rest.
pub fn first_lines(lines: impl IntoIterator<Item = String>, limit: usize) -> String {
    let mut lines = lines.into_iter();
    let mut shown: Vec<_> = lines.by_ref().take(limit).collect();
    shown.extend(
        Some(lines.count())
            .filter(|more| *more > 0)
            .map(|more| paint(DIM, format!("and {more} more (--json lists all)"))),
    );
    shown
        .iter()
        .map(|line| format!("  {line}"))
        .collect::<Vec<_>>()
        .join("\n")
}

/// One line for each path that differs.
pub fn difference_lines(difference: &crate::timeline::Difference) -> Vec<String> {
    let groups = [
        (RED, "removed ", &difference.removed),
        (YELLOW, "modified", &difference.modified),
        (GREEN, "added   ", &difference.added),
    ];
    groups
        .iter()
        .flat_map(|(style, word, paths)| {
            paths
                .iter()
                .map(move |path| format!("{}  {}", paint(*style, word), text::printable(path)))
        })
        .collect()
}
