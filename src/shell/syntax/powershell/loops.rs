//! Finds the loops whose items are all written out as strings.

use super::lexer::Statement;
use super::token::{PIPED_ITEM, StatementEnd, Token};
use crate::shell::syntax::env::MAX_STATES;
use crate::shell::syntax::scan::is_among;

/// A loop's head is split into no more statements than this, blank ones included.
const MAX_HEAD: usize = 8;

pub struct LiteralLoop<'a> {
    pub variable: String,
    pub items: &'a [Token],
    pub body: &'a [Statement],
}

/// The loop whose body opens at the end of `statements[position]`.
pub fn opened_at(statements: &[Statement], position: usize) -> Option<LiteralLoop<'_>> {
    if statements[position].end != StatementEnd::OpenBrace {
        return None;
    }
    let (earlier, later) = statements.split_at(position + 1);
    let mut head: Vec<&Statement> = earlier.iter().rev().take(MAX_HEAD).collect();
    head.retain(|statement| {
        !statement.tokens.is_empty() || statement.end == StatementEnd::OpenParenthesis
    });
    let (variable, items) = foreach_head(&head).or_else(|| piped_head(earlier))?;
    if items.is_empty() || items.len() > MAX_STATES || !items.iter().all(|item| item.is_quoted) {
        return None;
    }
    let body = block(later)?;
    // An inner block may give `$_` another meaning.
    let has_block = body
        .iter()
        .any(|inner| inner.end == StatementEnd::OpenBrace);
    if variable == PIPED_ITEM && has_block {
        return None;
    }
    Some(LiteralLoop {
        variable,
        items,
        body,
    })
}

fn is_only(statement: &Statement, names: &str) -> bool {
    matches!(&statement.tokens[..], [only] if is_among(names, &only.text.to_lowercase()))
}

/// `foreach ($f in 'a', 'b')` or `foreach ($f in @('a', 'b'))`, given its statements last first.
fn foreach_head<'a>(head: &[&'a Statement]) -> Option<(String, &'a [Token])> {
    let keyword = head.iter().position(|part| is_only(part, "foreach"))?;
    let (binding, inner) = head[..keyword].split_last()?;
    let [name, word, written @ ..] = &binding.tokens[..] else {
        return None;
    };
    let items = match (written, inner) {
        (_, []) => written,
        ([sign], [list]) if sign.text == "@" => &list.tokens[..],
        ([], [list]) => &list.tokens[..],
        _ => return None,
    };
    let name = name.text.strip_prefix('$')?.to_lowercase();
    word.text
        .eq_ignore_ascii_case("in")
        .then_some((name, items))
}

/// `'a', 'b' | ForEach-Object`
fn piped_head(earlier: &[Statement]) -> Option<(String, &[Token])> {
    let [.., list, call] = earlier else {
        return None;
    };
    let is_loop = list.end == StatementEnd::Pipe && is_only(call, "foreach-object foreach %");
    is_loop.then(|| (PIPED_ITEM.into(), &list.tokens[..]))
}

/// The statements up to the brace that closes one opened just before them.
fn block(statements: &[Statement]) -> Option<&[Statement]> {
    let mut depth = 0;
    for (position, statement) in statements.iter().enumerate() {
        match statement.end {
            StatementEnd::OpenBrace => depth += 1,
            StatementEnd::CloseBrace if depth == 0 => return Some(&statements[..=position]),
            StatementEnd::CloseBrace => depth -= 1,
            _ => {}
        }
    }
    None
}
