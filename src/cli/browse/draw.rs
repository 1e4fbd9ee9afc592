//! Draws the browser. It fits in 80 columns by 24 lines.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear, Paragraph, Wrap};

use super::model::{Browser, Changed, Mode, Row};
use crate::store::Snapshot;
use crate::text;

const KEYS: &str = " ↑↓ move  tab files  space diff  / search  r restore  u undo  ? help  q quit";
const HELP: &[&str] = &[
    "↑ ↓ j k g G   move, or jump to either end",
    "tab ← →       switch between the timeline and its files",
    "space b       scroll the diff (also PgDn, PgUp)",
    "/             search commands, names and paths; esc clears",
    "r             restore the selected file, after a preview",
    "u             undo the selected action, after a preview",
    "q             quit",
    "",
    "$ is an action, ! a destructive one, a number a snapshot.",
];

pub fn draw(frame: &mut Frame, browser: &mut Browser) {
    let footer_height =
        1 + (browser.message.len() / usize::from(frame.area().width.max(1))).min(3) as u16;
    let [main, footer] = Layout::vertical([Constraint::Fill(1), Constraint::Length(footer_height)])
        .areas(frame.area());
    let [left, right] =
        Layout::horizontal([Constraint::Percentage(45), Constraint::Fill(1)]).areas(main);
    let files_height = (browser
        .files
        .len()
        .clamp(1, usize::from(main.height / 3).max(1))
        + 2) as u16;
    let [top, bottom] =
        Layout::vertical([Constraint::Length(files_height), Constraint::Fill(1)]).areas(right);

    let title = match browser.query.as_str() {
        "" => format!(" {} ", browser.workspace.project.folder_name()),
        query => format!(
            " /{}: {} found ",
            text::printable(query),
            browser.rows.len()
        ),
    };
    list(
        frame,
        left,
        &title,
        !browser.is_in_files,
        (browser.row, browser.rows.len()),
        &|at| timeline_line(browser, &browser.rows[at]),
    );
    let title = format!(" {} changed ", text::count(browser.files.len(), "file"));
    list(
        frame,
        top,
        &title,
        browser.is_in_files,
        (browser.file, browser.files.len()),
        &|at| file_line(&browser.files[at]),
    );

    let height = usize::from(bottom.height.saturating_sub(2));
    browser.scroll = browser
        .scroll
        .min(browser.patch.lines().count().saturating_sub(2 + height));
    let lines = browser
        .patch
        .lines()
        .skip(2 + browser.scroll)
        .take(height)
        .map(patch_line);
    frame.render_widget(
        Paragraph::new(lines.collect::<Vec<_>>()).block(
            Block::bordered()
                .title(" diff ")
                .border_style(Style::new().dim()),
        ),
        bottom,
    );

    let line = match &browser.mode {
        Mode::Searching(query) => Line::from(format!(" /{}█", text::printable(query))),
        _ if !browser.message.is_empty() => Line::from(text::printable(&browser.message)).yellow(),
        _ => Line::from(KEYS).dim(),
    };
    frame.render_widget(Paragraph::new(line).wrap(Wrap { trim: false }), footer);
    match &browser.mode {
        Mode::Confirming(_, lines) => popup(
            frame,
            " Preview: y goes ahead, any other key cancels ",
            lines.iter().map(text::printable).collect(),
        ),
        Mode::Helping => popup(
            frame,
            " Keys ",
            HELP.iter().map(|line| line.to_string()).collect(),
        ),
        _ => {}
    }
}

/// Makes only the lines that are in view.
fn list(
    frame: &mut Frame,
    area: Rect,
    title: &str,
    has_focus: bool,
    (selected, count): (usize, usize),
    line: &dyn Fn(usize) -> Line<'static>,
) {
    let height = usize::from(area.height.saturating_sub(2));
    let first = selected
        .saturating_sub(height / 2)
        .min(count.saturating_sub(height));
    let marked = if has_focus {
        Style::new().reversed()
    } else {
        Style::new().underlined()
    };
    let lines: Vec<_> = (first..count.min(first + height))
        .map(|at| {
            if at == selected {
                line(at).patch_style(marked)
            } else {
                line(at)
            }
        })
        .collect();
    let block = Block::bordered().title(title.to_string());
    let block = if has_focus {
        block.border_type(BorderType::Thick)
    } else {
        block.border_style(Style::new().dim())
    };
    frame.render_widget(Paragraph::new(lines).block(block), area);
}

fn timeline_line(browser: &Browser, row: &Row) -> Line<'static> {
    match row {
        Row::Action(action) if action.destructive => {
            Line::from(format!("   ! {}", text::printable(&action.summary)))
                .red()
                .bold()
        }
        Row::Action(action) => {
            Line::from(format!("   $ {}", text::printable(&action.summary))).cyan()
        }
        Row::Snapshot(seq, id, _) => {
            let Ok(snapshot) = Snapshot::read(&browser.objects, *seq, *id) else {
                return Line::from(format!("{seq:>4} damaged")).red();
            };
            let age = text::span(text::now().saturating_sub(snapshot.time).max(0) as u64);
            let age = age.split_once(' ').map_or(age.clone(), |(number, unit)| {
                format!("{number}{}", &unit[..1])
            });
            let name = browser
                .marks
                .name(*seq)
                .map(|name| format!("[{}] ", text::printable(name)))
                .unwrap_or_default();
            Line::from(vec![
                format!("{seq:>4} ").bold(),
                format!("{age:>4} ").dim(),
                name.yellow(),
                text::printable(&snapshot.subject).into(),
            ])
        }
    }
}

fn file_line(file: &Changed) -> Line<'static> {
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
