//! All printing. Colour is for terminals only, and a closed pipe ends the output, never the work.

use std::cell::{Cell, RefCell};
use std::io::{self, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use indicatif::ProgressBar;
use serde::Serialize;
use serde_json::json;

use crate::git::{Progress, mask_urls};
use crate::timeline::Difference;
use crate::{error, text};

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

#[derive(Default)]
pub struct Output {
    pub json: bool,
    pub quiet: bool,
    /// A failed write is reported at the end, so that it does not stop the work halfway.
    failure: RefCell<Option<io::Error>>,
    has_written_raw: Cell<bool>,
}

impl Output {
    fn note_failure(&self, written: io::Result<()>) {
        if let Err(error) = written
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            self.failure.replace(Some(error));
        }
    }

    /// Fails if the output could not be written, as to a full disk.
    pub fn finish(&self) -> Result<()> {
        self.note_failure(io::stdout().flush());
        match self.failure.take() {
            Some(error) => Err(anyhow::Error::from(error).context("could not write the output")),
            None => Ok(()),
        }
    }

    /// What the user asked to see. Text from files and commands must have been made printable.
    pub fn data(&self, lines: impl AsRef<str>) {
        if !self.json {
            self.note_failure(writeln!(anstream::stdout().lock(), "{}", lines.as_ref()));
        }
    }

    /// Tells what was done, unless quiet was asked for.
    pub fn say(&self, lines: impl AsRef<str>) {
        if !self.quiet {
            self.data(lines);
        }
    }

    pub fn raw(&self, bytes: &[u8]) {
        self.has_written_raw.set(true);
        self.note_failure(io::stdout().write_all(bytes));
    }

    /// Prints the result if JSON was asked for.
    pub fn result(&self, value: &impl Serialize) -> Result<()> {
        if self.json {
            self.raw((serde_json::to_string_pretty(value)? + "\n").as_bytes());
        }
        Ok(())
    }

    /// Gives a program that asked for JSON the error in place of a result. It never follows one, so that the
    /// output stays one document.
    pub fn error_as_result(&self, error: &anyhow::Error) {
        if self.json && !self.has_written_raw.get() {
            let message = mask_urls(&format!("{error:#}"));
            let result = json!({"error": {"kind": error::kind_of(error), "message": message}});
            self.raw(format!("{result:#}\n").as_bytes());
        }
    }

    /// On stderr, where it stays out of a pipe's data.
    pub fn aside(&self, message: &str) {
        if !self.quiet {
            self.tell_regardless(message);
        }
    }

    /// On stderr, even if quiet was asked for: a question, or what must not be missed.
    pub fn tell_regardless(&self, message: &str) {
        to_stderr(&text::printable_lines(message));
    }

    pub fn warn(&self, message: &str) {
        let label = paint(YELLOW.bold(), "warning:");
        to_stderr(&format!("{label} {}", text::printable_lines(message)));
    }

    pub fn warn_all(&self, messages: &[String]) {
        for message in messages {
            self.warn(message);
        }
    }

    pub fn error(&self, message: &str) {
        let label = paint(RED.bold(), "error:");
        to_stderr(&format!(
            "{label} {}",
            text::printable_lines(mask_urls(message))
        ));
    }

    /// Runs `work` with a spinner, which shows only on a terminal.
    pub fn with_progress<T>(&self, label: &str, work: impl FnOnce(Progress) -> T) -> T {
        let spinner = if self.quiet {
            ProgressBar::hidden()
        } else {
            ProgressBar::new_spinner()
        };
        spinner.set_message(label.to_string());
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
        let paint_line = |line: &str| format!("{0}{line}{0:#}", style(line));
        let lines: Vec<_> = patch.lines().map(paint_line).collect();
        if !lines.is_empty() {
            self.data(lines.join("\n"));
        }
    }
}

/// If stderr cannot be written, there is nowhere left to say so.
fn to_stderr(line: &str) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// Indents the first `limit` lines, and counts the rest.
pub fn first_lines(lines: impl IntoIterator<Item = String>, limit: usize) -> String {
    let mut lines = lines.into_iter();
    let mut shown: Vec<_> = lines.by_ref().take(limit).collect();
    let more = lines.count();
    if more > 0 {
        shown.push(paint(DIM, format!("and {more} more (--json lists all)")));
    }
    let indented: Vec<_> = shown.iter().map(|line| format!("  {line}")).collect();
    indented.join("\n")
}

/// One line for each path that differs.
pub fn difference_lines(difference: &Difference) -> Vec<String> {
    let groups = [
        (RED, "removed ", &difference.removed),
        (YELLOW, "modified", &difference.modified),
        (GREEN, "added   ", &difference.added),
    ];
    let mut lines = Vec::new();
    for (style, word, paths) in groups {
        for path in paths {
            lines.push(format!("{}  {}", paint(style, word), text::printable(path)));
        }
    }
    lines
}
