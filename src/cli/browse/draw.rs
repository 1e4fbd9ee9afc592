//! Draws the browser. It fits in 80 columns by 24 lines.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear, Paragraph, Wrap};

use super::model::{Browser, BrowserMode, Pane};
use super::rows::{ChangedFile, TimelineRow};
use crate::store::{Id, Snapshot};
use crate::text;

const KEYS: &str = " ↑↓ move  tab files  space diff  / search  r restore  u undo  ? help  q quit";
const HELP: &[&str] = &[
    "↑ ↓ j k g G   move, or jump to either end",
    "tab ← →       switch between the timeline and its files",
    "space b       scroll the diff (also PgDn, PgUp)",
    "/             search prompts, commands, names and paths; esc clears",
    "r             restore the selected file, after a preview",
    "u             undo the selected action or turn, after a preview",
    "q             quit",
    "",
    "> is a turn, $ an action, ! a destructive one, a number a snapshot.",
];

/// The lines with the file's name that start each patch. The list of files shows that already.
const PATCH_HEADER_LINES: usize = 2;
/// The lines that a pane's border takes.
const BORDERS: u16 = 2;

pub fn draw(frame: &mut Frame, browser: &mut Browser) {
    let screen = frame.area();
    let wrapped_lines = browser.message.len() / usize::from(screen.width.max(1));
    let footer_height = 1 + wrapped_lines.min(3) as u16;
    let [main, footer] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(footer_height)]).areas(screen);
    let [left, right] =
        Layout::horizontal([Constraint::Percentage(45), Constraint::Fill(1)]).areas(main);
    let most_files = usize::from(main.height / 3).max(1);
    let files_height = browser.files.len().clamp(1, most_files) as u16 + BORDERS;
    let [top, bottom] =
        Layout::vertical([Constraint::Length(files_height), Constraint::Fill(1)]).areas(right);

    draw_timeline(frame, left, browser);
    draw_files(frame, top, browser);
    draw_patch(frame, bottom, browser);
    draw_footer(frame, footer, browser);
    match &browser.mode {
        BrowserMode::Confirming { preview, .. } => {
            let title = " Preview: y goes ahead, any other key cancels ";
            popup(frame, title, preview.iter().map(text::printable).collect());
        }
        BrowserMode::Helping => popup(
            frame,
            " Keys ",
            HELP.iter().map(ToString::to_string).collect(),
        ),
        BrowserMode::Browsing | BrowserMode::Searching(_) => {}
    }
}

fn draw_timeline(frame: &mut Frame, area: Rect, browser: &Browser) {
    let title = match browser.query.as_str() {
        "" => format!(" {} ", browser.workspace.project.folder_name()),
        query => format!(
            " /{}: {} found ",
            text::printable(query),
            browser.rows.len()
        ),
    };
    let list = ListPane {
        title,
        items: &browser.rows,
        selected: browser.row,
        has_focus: browser.focus == Pane::Timeline,
    };
    list.draw(frame, area, |row| timeline_line(browser, row));
}

fn draw_files(frame: &mut Frame, area: Rect, browser: &Browser) {
    let list = ListPane {
        title: format!(" {} changed ", text::count(browser.files.len(), "file")),
        items: &browser.files,
        selected: browser.file,
        has_focus: browser.focus == Pane::Files,
    };
    list.draw(frame, area, file_line);
}

/// Also keeps the scroll position within the patch, since only here is the pane's height known.
fn draw_patch(frame: &mut Frame, area: Rect, browser: &mut Browser) {
    let height = usize::from(area.height.saturating_sub(BORDERS));
    let body = browser.patch.lines().skip(PATCH_HEADER_LINES);
    browser.scroll = browser
        .scroll
        .min(body.clone().count().saturating_sub(height));
    let lines: Vec<_> = body
        .skip(browser.scroll)
        .take(height)
        .map(patch_line)
        .collect();
    let block = Block::bordered()
        .title(" diff ")
        .border_style(Style::new().dim());
    frame.render_widget(Paragraph::new(lines).block(block), area);
}

fn draw_footer(frame: &mut Frame, area: Rect, browser: &Browser) {
    let line = if let BrowserMode::Searching(query) = &browser.mode {
        Line::from(format!(" /{}█", text::printable(query)))
    } else if browser.message.is_empty() {
        Line::from(KEYS).dim()
    } else {
        Line::from(text::printable(&browser.message)).yellow()
    };
    frame.render_widget(Paragraph::new(line).wrap(Wrap { trim: false }), area);
}

struct ListPane<'a, T> {
    title: String,
    items: &'a [T],
    selected: usize,
    has_focus: bool,
}

impl<T> ListPane<'_, T> {
    /// Makes only the lines that are in view, with the selected one in the middle where it can be.
    fn draw(self, frame: &mut Frame, area: Rect, line: impl Fn(&T) -> Line<'static>) {
        let height = usize::from(area.height.saturating_sub(BORDERS));
        let last_page = self.items.len().saturating_sub(height);
        let first = self.selected.saturating_sub(height / 2).min(last_page);
        let mut lines = Vec::new();
        for (at, item) in self.items.iter().enumerate().skip(first).take(height) {
            let mut line = line(item);
            if at == self.selected {
                line = if self.has_focus {
                    line.reversed()
                } else {
                    line.underlined()
                };
            }
            lines.push(line);
        }
        let block = Block::bordered().title(self.title);
        let block = if self.has_focus {
            block.border_type(BorderType::Thick)
        } else {
            block.border_style(Style::new().dim())
        };
        frame.render_widget(Paragraph::new(lines).block(block), area);
    }
}

fn timeline_line(browser: &Browser, row: &TimelineRow) -> Line<'static> {
    let action = match row {
        TimelineRow::Snapshot { seq, id, .. } => return snapshot_line(browser, *seq, *id),
        TimelineRow::Turn(turn) => {
            let prompt = turn
                .start
                .prompt
                .as_deref()
                .unwrap_or("(prompt not recorded)");
            return Line::from(format!("> {} {}", turn.id, text::printable(prompt)))
                .magenta()
                .bold();
        }
        TimelineRow::Action(action) => action,
    };
    let summary = text::printable(&action.summary);
    if action.destructive {
        Line::from(format!("   ! {summary}")).red().bold()
    } else {
        Line::from(format!("   $ {summary}")).cyan()
    }
}

fn snapshot_line(browser: &Browser, seq: u64, id: Id) -> Line<'static> {
    let Ok(snapshot) = Snapshot::read(&browser.objects, seq, id) else {
        return Line::from(format!("{seq:>4} damaged")).red();
    };
    let name = match browser.marks.name(seq) {
        Some(name) => format!("[{}] ", text::printable(name)),
        None => String::new(),
    };
    Line::from(vec![
        format!("{seq:>4} ").bold(),
        format!("{:>4} ", short_age(snapshot.time)).dim(),
        name.yellow(),
        text::printable(&snapshot.subject).into(),
    ])
}

/// Such as `5m` for five minutes.
fn short_age(time: i64) -> String {
    let age = text::span(text::now().saturating_sub(time).max(0) as u64);
    match age.split_once(' ') {
        Some((number, unit)) => format!("{number}{}", &unit[..1]),
        None => age,
    }
}

fn file_line(file: &ChangedFile) -> Line<'static> {
    let line = |sign| Line::from(format!("{sign} {}", text::printable(&file.shown)));
    match file.change.files() {
        [None, _] => line('+').green(),
        [_, None] => line('-').red(),
        _ => line('~').yellow(),
    }
}

fn patch_line(line: &str) -> Line<'static> {
    let shown = Line::from(text::shorten(line.trim_end_matches("\\r"), 500).replace('\t', "    "));
    match line.as_bytes().first() {
        Some(b'+') => shown.green(),
        Some(b'-') => shown.red(),
        Some(b'@') => shown.cyan(),
        _ => shown,
    }
}

fn popup(frame: &mut Frame, title: &str, mut lines: Vec<String>) {
    let room = usize::from(frame.area().height.saturating_sub(6)).max(2);
    if lines.len() > room {
        let more = lines.drain(room - 1..).count();
        lines.push(format!("and {more} more"));
    }
    let area = frame.area().centered(
        Constraint::Max(72),
        Constraint::Length(lines.len() as u16 + 3),
    );
    let block = Block::bordered()
        .border_type(BorderType::Double)
        .title(title.to_string());
    frame.render_widget(Clear, area);
    frame.render_widget(
        Paragraph::new(lines.join("\n"))
            .wrap(Wrap { trim: false })
            .block(block),
        area,
    );
}
