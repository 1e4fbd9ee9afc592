//! The fallback for text whose tree is not trusted: split it at operators, and report each piece as
//! a command. It finds the plainly destructive commands in a line that is at least unknown.

use super::boundaries::{Heredoc, HeredocOpener, NO_TREE, word_length};
use super::expansion::Expander;
use crate::shell::syntax::env::{Env, merge};
use crate::shell::syntax::listener::{SimpleCommand, SyntaxListener};
use crate::shell::syntax::scan::before;

const KEYWORDS: &[&str] = &[
    "{", "}", "!", "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "coproc",
];
/// An operator comes before any other that it starts with.
const REDIRECTS: &[&str] = &[
    "<<<", "<<-", "<<", "&>>", "&>", ">>", ">|", ">&", "<&", "<>", ">", "<",
];
/// Each unclosed quote costs a scan to the end of the text. Past this many, quotes are ignored.
const MAX_UNCLOSED_QUOTES: usize = 100;

pub fn read(listener: &mut dyn SyntaxListener, text: &str, env: &Env) {
    let mut envs = vec![env.clone()];
    for piece in split(text) {
        if listener.must_stop() {
            return;
        }
        let mut after = Vec::new();
        for env in &envs {
            after.extend(read_piece(listener, &piece, env.clone()));
        }
        // A closing parenthesis may have undone any `cd`, so every earlier state stays possible.
        envs = merge(&[&after, &envs]);
    }
}

/// The text between two operators.
#[derive(Default)]
struct LoosePiece<'a> {
    words: Vec<&'a str>,
    /// Each operator with its word.
    redirects: Vec<(&'a str, &'a str)>,
    stdin: Option<Heredoc<'a>>,
}

impl LoosePiece<'_> {
    fn is_empty(&self) -> bool {
        self.words.is_empty() && self.redirects.is_empty() && self.stdin.is_none()
    }
}

/// Returns the states in which the piece can end.
fn read_piece(listener: &mut dyn SyntaxListener, piece: &LoosePiece, mut env: Env) -> Vec<Env> {
    for (operator, raw) in &piece.redirects {
        for file in Expander::new(listener, &env).words(raw, NO_TREE) {
            listener.on_redirect(operator, &file, &env);
        }
    }
    let stdin = piece
        .stdin
        .map(|heredoc| Expander::new(listener, &env).heredoc(heredoc));
    let mut raw_words = piece.words.as_slice();
    while let [first, rest @ ..] = raw_words
        && KEYWORDS.contains(first)
    {
        raw_words = rest;
    }
    while let [first, rest @ ..] = raw_words
        && let Some((name, raw)) = as_assignment(first)
    {
        let value = Expander::new(listener, &env).value(raw, NO_TREE);
        env.set(name, value);
        raw_words = rest;
    }
    let mut words = Vec::new();
    for raw in raw_words {
        words.extend(Expander::new(listener, &env).words(raw, NO_TREE));
    }
    let command = SimpleCommand {
        words: &words,
        env: &env,
        stdin: stdin.as_deref(),
    };
    listener.on_command(&command).all()
}

/// The two sides of `NAME=value`.
fn as_assignment(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once('=')?;
    let is_name_part = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    if name.is_empty() || !name.chars().all(is_name_part) {
        return None;
    }
    Some((name, value))
}

fn split(text: &str) -> Vec<LoosePiece<'_>> {
    let mut splitter = LooseSplitter::default();
    let mut rest = text;
    while let Some(character) = rest.chars().next() {
        rest = &rest[splitter.take(character, rest)..];
    }
    let mut pieces = splitter.done;
    pieces.push(splitter.current);
    pieces.retain(|piece| !piece.is_empty());
    pieces
}

#[derive(Default)]
struct LooseSplitter<'a> {
    done: Vec<LoosePiece<'a>>,
    current: LoosePiece<'a>,
    /// A redirect that still needs its word.
    operator: Option<&'static str>,
    /// The here-documents whose bodies start on the next line, each with the index of its piece.
    heredocs: Vec<(usize, HeredocOpener<'a>)>,
    unclosed_quotes: usize,
}

impl<'a> LooseSplitter<'a> {
    /// Takes what starts `rest`, whose first character is `character`. Returns its length.
    fn take(&mut self, character: char, rest: &'a str) -> usize {
        if let Some(operator) = REDIRECTS.iter().find(|known| rest.starts_with(**known))
            && !rest[1..].starts_with('(')
        {
            self.operator = Some(operator);
            return operator.len();
        }
        match character {
            ' ' | '\t' | '\r' => 1,
            '\\' if rest.starts_with("\\\n") => 2,
            '#' => before(rest, &['\n']).len(),
            ';' | '&' | '|' | '(' | ')' => {
                self.end_piece();
                1
            }
            '\n' => {
                self.end_piece();
                1 + self.take_heredocs(&rest[1..])
            }
            _ => {
                let length = self.next_word_length(rest).max(character.len_utf8());
                self.add_word(&rest[..length], &rest[length..]);
                length
            }
        }
    }

    fn end_piece(&mut self) {
        self.done.push(std::mem::take(&mut self.current));
    }

    /// Takes the bodies that start `text`, and returns their length.
    fn take_heredocs(&mut self, text: &'a str) -> usize {
        let mut at = 0;
        for (index, opener) in std::mem::take(&mut self.heredocs) {
            let (heredoc, length) = opener.read(&text[at..]);
            self.done[index].stdin = Some(heredoc);
            at += length;
        }
        at
    }

    fn next_word_length(&mut self, rest: &str) -> usize {
        if self.unclosed_quotes < MAX_UNCLOSED_QUOTES
            && let Some(length) = word_length(rest, NO_TREE)
        {
            return length;
        }
        self.unclosed_quotes += 1;
        before(rest, &[' ', '\t', '\n', ';']).len()
    }

    fn add_word(&mut self, word: &'a str, after: &str) {
        let is_descriptor =
            word.bytes().all(|byte| byte.is_ascii_digit()) && after.starts_with(['<', '>']);
        match self.operator.take() {
            Some(operator @ ("<<" | "<<-")) => {
                let opener = HeredocOpener {
                    delimiter: word,
                    strips_tabs: operator == "<<-",
                };
                self.heredocs.push((self.done.len(), opener));
            }
            Some("<<<") => {
                self.current.stdin = Some(Heredoc {
                    body: word.trim_matches(['\'', '"']),
                    is_quoted: word.starts_with('\''),
                });
            }
            Some(operator) => self.current.redirects.push((operator, word)),
            None if is_descriptor => {}
            None => self.current.words.push(word),
        }
    }
}
