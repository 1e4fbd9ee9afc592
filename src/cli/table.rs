//! Lays text out in columns.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use crate::text;

const HEADING: Style = Style::new().dimmed();

pub type TableCell = (Style, String);

struct TableColumn {
    position: usize,
    width: usize,
    is_right_aligned: bool,
}

/// Aligns the columns, leaving out any that is empty. A heading that starts with `>` is set to the right.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<TableCell>>) -> String {
    let mut rows: Vec<Vec<TableCell>> = rows.into_iter().collect();
    for (_, content) in rows.iter_mut().flatten() {
        *content = text::printable(&content);
    }
    let mut filled: Vec<usize> = (0..headings.len()).collect();
    filled.retain(|at| rows.iter().any(|row| !row[*at].1.is_empty()));
    if headings.iter().any(|heading| heading.len() > 1) {
        let cell = |heading: &&str| (HEADING, heading.trim_start_matches('>').into());
        rows.insert(0, headings.iter().map(cell).collect());
    }
    let column = |position: usize| TableColumn {
        position,
        width: rows
            .iter()
            .map(|row| row[position].1.width())
            .max()
            .unwrap_or(0),
        is_right_aligned: headings[position].starts_with('>'),
    };
    let columns: Vec<_> = filled.into_iter().map(column).collect();
    let lines: Vec<_> = rows.iter().map(|row| line(&columns, row)).collect();
    lines.join("\n")
}

fn line(columns: &[TableColumn], row: &[TableCell]) -> String {
    let mut cells = Vec::new();
    for column in columns {
        let (style, content) = &row[column.position];
        let padding = " ".repeat(column.width - content.width());
        if content.is_empty() {
            cells.push(padding);
        } else if column.is_right_aligned {
            cells.push(format!("{padding}{style}{content}{style:#}"));
        } else {
            cells.push(format!("{style}{content}{style:#}{padding}"));
        }
    }
    cells.join("  ").trim_end().into()
}
