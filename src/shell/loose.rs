//! The fallback for text whose tree is not trusted: split it at operators and judge each piece as a command.
//! The class is already `unknown` by then, so this can only raise it.

use super::apply::Call;
use super::expansion::{Ends, balanced, closing};
use super::{Analysis, Env};

const KEYWORDS: &[&str] = &[
    "{", "}", "!", "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "coproc",
];

/// The length of the word at the start of `text`, or `None` if a quote in it is never closed.
pub fn word_length(text: &str, ends: Ends) -> Option<usize> {
    let (mut at, mut in_double_quotes) = (0, false);
    while let Some(character) = text.get(at..)?.chars().next() {
        let rest = &text[at + character.len_utf8()..];
        let bracketed = |open, close| {
            ends(at)
                .filter(|end| *end > at)
                .unwrap_or_else(|| at + 3 + balanced(&rest[1..], open, close))
        };
        at = match character {
            '\\' => at + 1 + rest.chars().next().map_or(0, char::len_utf8),
            '`' => at + 2 + closing(rest, '`'),
            '$' if rest.starts_with('(') => bracketed('(', ')'),
            '$' if rest.starts_with('{') => bracketed('{', '}'),
            '"' => {
                in_double_quotes = !in_double_quotes;
                at + 1
            }
            _ if in_double_quotes => at + character.len_utf8(),
            '$' if rest.starts_with('\'') => at + 3 + closing(&rest[1..], '\''),
            '\'' => at + 2 + rest.find('\'')?,
            '<' | '>' if rest.starts_with('(') => bracketed('(', ')'),
            ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>' => break,
            _ => at + character.len_utf8(),
        };
    }
    (!in_double_quotes).then_some(at)
}

/// The body that starts `text`, and the offset after its closing line.
pub fn heredoc_body<'a>(text: &'a str, delimiter: &str, strips_tabs: bool) -> (&'a str, usize) {
    let delimiter = shell_words::split(delimiter).unwrap_or_default().concat();
    let mut at = 0;
    for line in text.split_inclusive('\n') {
        let content = line.trim_end_matches('\n');
        if delimiter
            == if strips_tabs {
                content.trim_start_matches('\t')
            } else {
                content
            }
        {
            return (&text[..at], at + line.len());
        }
        at += line.len();
    }
    (text, text.len())
}

#[derive(Default)]
struct Piece<'a> {
    words: Vec<&'a str>,
    /// Operator and word.
    redirects: Vec<(&'a str, &'a str)>,
    stdin: Option<(&'a str, bool)>,
}

impl Analysis {
    pub(super) fn loosely(&mut self, text: &str, env: &Env) {
        let mut envs = vec![env.clone()];
        for piece in split(text) {
            if self.is_out_of_time() {
                return;
            }
            // Which `cd` was undone by a closing parenthesis is not known, so every folder so far stays possible.
            let after: Vec<Env> = envs
                .iter()
                .flat_map(|env| self.piece(&piece, env))
                .collect();
            envs = super::merge([after, envs].concat());
        }
    }

    fn piece(&mut self, piece: &Piece, env: &Env) -> Vec<Env> {
        let mut env = env.clone();
        for (operator, raw) in &piece.redirects {
            self.expand(raw, &|_| None, &env)
                .iter()
                .for_each(|word| self.redirect(operator, word, &env));
        }
        let stdin = piece.stdin.map(|(body, is_quoted)| {
            if is_quoted {
                body.into()
            } else {
                self.expand_heredoc(body, &|_| None, &env)
            }
        });
        let mut raw = piece
            .words
            .iter()
            .copied()
            .skip_while(|word| KEYWORDS.contains(word))
            .peekable();
        let is_name = |name: &str| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        };
        while let Some((name, value)) = raw
            .peek()
            .and_then(|word| word.split_once('='))
            .filter(|(name, _)| is_name(name))
        {
            let value = self.expand_value(value, &|_| None, &env);
            env.set(name, value);
            raw.next();
        }
        let words: Vec<_> = raw
            .flat_map(|raw| self.expand(raw, &|_| None, &env))
            .collect();
        self.call(&Call {
            words: &words,
            env: &env,
            stdin: stdin.as_deref(),
        })
        .all()
    }
}

fn split(text: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut rest) = (vec![Piece::default()], text);
    let (mut heredocs, mut operator): (Vec<(usize, &str, bool)>, _) = (Vec::new(), None);
    // An unclosed quote costs a scan to the end, so their number is bounded.
    let mut stray_quotes = 0;
    while let Some(character) = rest.chars().next() {
        let current = pieces.len() - 1;
        let redirect = [
            "<<<", "<<-", "<<", "&>>", "&>", ">>", ">|", ">&", "<&", "<>", ">", "<",
        ]
        .into_iter()
        .find(|known| rest.starts_with(known));
        let length = match (character, redirect) {
            (' ' | '\t' | '\r', _) => 1,
            ('\\', _) if rest.starts_with("\\\n") => 2,
            ('#', _) => rest.find('\n').unwrap_or(rest.len()),
            (_, Some(found)) if !rest[1..].starts_with('(') => operator.insert(found).len(),
            ('\n' | ';' | '&' | '|' | '(' | ')', _) => {
                pieces.push(Piece::default());
                let mut length = 1;
                for (piece, delimiter, strips_tabs) in if character == '\n' {
                    std::mem::take(&mut heredocs)
                } else {
                    Vec::new()
                } {
                    let (body, after) = heredoc_body(&rest[length..], delimiter, strips_tabs);
                    pieces[piece].stdin = Some((body, delimiter.contains(['\'', '"', '\\'])));
                    length += after;
                }
                length
            }
            _ => {
                let whole = (stray_quotes < 100)
                    .then(|| word_length(rest, &|_| None))
                    .flatten();
                stray_quotes += usize::from(whole.is_none());
                let length = whole
                    .unwrap_or_else(|| rest.find([' ', '\t', '\n', ';']).unwrap_or(rest.len()))
                    .max(character.len_utf8());
                let word = &rest[..length];
                let is_descriptor = word.bytes().all(|byte| byte.is_ascii_digit())
                    && rest[length..].starts_with(['<', '>']);
                match operator.take() {
                    Some(heredoc @ ("<<" | "<<-")) => {
                        heredocs.push((current, word, heredoc == "<<-"))
                    }
                    Some("<<<") => {
                        pieces[current].stdin =
                            Some((word.trim_matches(['\'', '"']), word.starts_with('\'')))
                    }
                    Some(operator) => pieces[current].redirects.push((operator, word)),
                    None if is_descriptor => {}
                    None => pieces[current].words.push(word),
                }
                length
            }
        };
        rest = &rest[length..];
    }
    pieces.retain(|piece| {
        !piece.words.is_empty() || !piece.redirects.is_empty() || piece.stdin.is_some()
    });
    pieces
}
