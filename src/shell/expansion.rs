//! Expands one word of bash. It reads the word's own text, so a substitution is seen wherever the shell would
//! see one, whatever the parser made of it.

use std::path::PathBuf;

use super::word::{OUTPUT, SPLITS, TAME, VARIABLE, Value, Word, escape, is_marker, unescape};
use super::{Analysis, Env};
use crate::config::locations;
use crate::{platform, text};

/// Commands whose output is tame.
const TAME_COMMANDS: &[&str] = &[
    "git merge-base",
    "git rev-parse",
    "git rev-list",
    "git describe",
    "git branch --show-current",
    "date",
    "nproc",
    "whoami",
    "id -",
    "uname",
    "wc",
    "which",
    "command -v",
    "realpath",
];

/// Where the substitution that starts at an offset ends, if the parser knows.
pub type Ends<'a> = &'a dyn Fn(usize) -> Option<usize>;

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    None,
    Double,
    /// Like double quotes, except that `"` is an ordinary character.
    Heredoc,
}

struct Expansion<'a> {
    raw: &'a str,
    at: usize,
    ends: Ends<'a>,
    env: &'a Env,
    output: String,
}

impl Analysis {
    /// The words that `raw` becomes, wildcards aside.
    pub(super) fn expand(&mut self, raw: &str, ends: Ends, env: &Env) -> Vec<Word> {
        if !raw.contains(['$', '`', '*', '?', '[', '{', '~', '<', '>', '#', '(']) {
            return shell_words::split(raw)
                .unwrap_or_else(|_| vec![raw.into()])
                .iter()
                .map(|word| Word::literal(word))
                .collect();
        }
        let escaped = self.expand_text(raw, ends, env, Quoting::None);
        let mut fields = vec![String::new()];
        let mut characters = escaped.chars();
        while let Some(character) = characters.next() {
            let field = fields.last_mut().expect("never empty");
            match character {
                '\\' => field.extend([character].into_iter().chain(characters.next())),
                ' ' | '\t' | '\n' => fields.push(String::new()),
                _ => field.push(character),
            }
        }
        let keeps_empty = fields.len() == 1 && raw.contains(['"', '\'']);
        let fields = fields
            .iter()
            .filter(|field| keeps_empty || !field.is_empty());
        fields
            .flat_map(|field| text::expand_braces(field))
            .inspect(|field| self.check_subscript(&unescape(field)))
            .map(|field| expand_tilde(field, raw, env))
            .collect()
    }

    /// The value of an assignment, which is neither split nor matched.
    pub(super) fn expand_value(&mut self, raw: &str, ends: Ends, env: &Env) -> Value {
        let escaped = self
            .expand_text(raw, ends, env, Quoting::None)
            .replace(SPLITS, "");
        self.check_subscript(&unescape(&escaped));
        Value::Text(expand_tilde(escaped, raw, env).text())
    }

    pub(super) fn expand_heredoc(&mut self, body: &str, ends: Ends, env: &Env) -> String {
        unescape(&self.expand_text(body, ends, env, Quoting::Heredoc))
    }

    fn expand_text(&mut self, raw: &str, ends: Ends, env: &Env, mut quoting: Quoting) -> String {
        let mut word = Expansion {
            raw,
            at: 0,
            ends,
            env,
            output: String::new(),
        };
        while let Some(character) = raw[word.at..].chars().next() {
            let start = word.at;
            word.at += character.len_utf8();
            let rest = &raw[word.at..];
            match (character, quoting) {
                ('\\', _) => match rest.chars().next() {
                    Some('\n') => word.at += 1,
                    Some(next) if quoting == Quoting::None || "$`\"\\".contains(next) => {
                        word.at += next.len_utf8();
                        word.output += &escape(&next.to_string());
                    }
                    _ => word.output += "\\\\",
                },
                ('\'', Quoting::None) => {
                    let content = rest.split('\'').next().unwrap_or_default();
                    word.at = (word.at + content.len() + 1).min(raw.len());
                    word.output += &escape(content);
                }
                ('"', Quoting::None) => quoting = Quoting::Double,
                ('"', Quoting::Double) => quoting = Quoting::None,
                ('`', _) => {
                    let length = closing(rest, '`');
                    word.at = (word.at + length + 1).min(raw.len());
                    let inner = rest[..length]
                        .replace("\\`", "`")
                        .replace("\\$", "$")
                        .replace("\\\\", "\\");
                    let value = self.substitute(&inner, env);
                    word.insert(&value, quoting);
                }
                ('<' | '>', Quoting::None) if rest.starts_with('(') => {
                    let inner = word.parenthesized(start);
                    self.substitute(inner, env);
                    word.output += "/dev/fd/63";
                }
                ('$', _) => self.dollar(&mut word, start, quoting),
                (_, Quoting::None) => word.output.push(character),
                _ => word.output += &escape(character.encode_utf8(&mut [0; 4])),
            }
        }
        word.output
    }

    fn dollar(&mut self, word: &mut Expansion, start: usize, quoting: Quoting) {
        let rest = &word.raw[word.at..];
        let value = match rest.chars().next() {
            Some('(') => {
                let inner = word.parenthesized(start);
                match inner
                    .strip_prefix('(')
                    .filter(|sum| balanced(sum, '(', ')') + 1 == sum.len())
                {
                    Some(sum) => self.scan(sum, word.env),
                    None => self.substitute(inner, word.env),
                }
            }
            Some('{') => {
                let known = (word.ends)(start).and_then(|end| end.checked_sub(word.at + 2));
                let length = known
                    .filter(|length| rest.is_char_boundary(length + 1))
                    .unwrap_or_else(|| balanced(&rest[1..], '{', '}'));
                word.at = (word.at + length + 2).min(word.raw.len());
                self.parameter(&rest[1..=length], word.env)
            }
            Some('\'') if quoting == Quoting::None => {
                let length = closing(&rest[1..], '\'');
                word.at = (word.at + length + 2).min(word.raw.len());
                let text = ansi_c(&rest[1..=length]);
                if text.contains(OUTPUT) {
                    self.unknown("an escape may spell a command");
                }
                word.output += &escape(&text);
                return;
            }
            Some('"') if quoting == Quoting::None => return,
            Some('?' | '$' | '#' | '!' | '-') => {
                word.at += 1;
                Value::Text(TAME.into())
            }
            Some(special @ ('@' | '*' | '0'..='9')) => {
                word.at += 1;
                lookup(&special.to_string(), word.env)
            }
            _ => match name_length(rest) {
                0 => Value::Text("$".into()),
                length => {
                    word.at += length;
                    lookup(&rest[..length], word.env)
                }
            },
        };
        word.insert(&value, quoting);
    }

    /// Looks for substitutions in text that is otherwise beyond us, such as arithmetic.
    pub(super) fn scan(&mut self, text: &str, env: &Env) -> Value {
        self.nested(|analysis| analysis.expand_heredoc(text, &|_| None, env));
        Value::Text(TAME.into())
    }

    /// The inside of `${...}`.
    fn parameter(&mut self, inner: &str, env: &Env) -> Value {
        let (name, operation) = inner.split_at(name_length(inner));
        let current = lookup(name, env);
        if operation.is_empty() && !name.is_empty() {
            return current;
        }
        let assigns = operation.trim_start_matches(':').starts_with('=');
        if assigns
            || operation.starts_with('@')
            || inner.starts_with(['!', ' ', '|', '('])
            || inner.contains(['<', '>'])
        {
            self.unknown("a parameter expansion may assign or run something");
        }
        let known = match &current {
            Value::Text(text) if !text.contains(is_marker) => Some(text.as_str()),
            _ => None,
        };
        if let Some(fallback) = operation.strip_prefix(":-").or(operation.strip_prefix('-')) {
            self.scan(fallback, env);
            let fallback = self.nested(|analysis| analysis.expand_value(fallback, &|_| None, env));
            return if known.is_some_and(|text| !text.is_empty()) {
                current
            } else {
                fallback.unwrap_or(Value::unknown_line())
            };
        }
        self.scan(operation, env);
        let plain =
            |affix: &&str| !affix.contains(['*', '?', '[', '$', '`', '\\', '"', '\'', '%', '#']);
        match (
            known,
            operation.strip_prefix('%').filter(plain),
            operation.strip_prefix('#').filter(plain),
        ) {
            (Some(text), Some(suffix), _) => {
                Value::Text(text.strip_suffix(suffix).unwrap_or(text).into())
            }
            (Some(text), _, Some(prefix)) => {
                Value::Text(text.strip_prefix(prefix).unwrap_or(text).into())
            }
            (Some(_), ..) if operation.starts_with(":?") => current,
            // `${NAME:?}` stops the command rather than be empty.
            (None, ..) if operation.starts_with(":?") => Value::unknown_line(),
            _ if inner.starts_with('#') => Value::Text(TAME.into()),
            (None, ..) => Value::unknown(),
            _ => Value::unknown_line(),
        }
    }

    /// Analyses `$(command)`, and gives its output where that is plain to see.
    fn substitute(&mut self, command: &str, env: &Env) -> Value {
        self.bash(command, env);
        let command = command.trim();
        let path = |path: Option<PathBuf>| {
            path.map_or(Value::unknown_line(), |path| {
                Value::Text(platform::path_bytes(&path).to_string())
            })
        };
        let is_simple = !command.contains([';', '&', '|', '\n', '$', '`']);
        if let Some(found) = self.path_printed_by(command, env) {
            return path(Some(found));
        }
        match command {
            "pwd" | "pwd -P" => path(env.cwd.clone()),
            "git rev-parse --show-toplevel" => {
                path(env.cwd.as_deref().and_then(super::git::top_level))
            }
            "mktemp" | "mktemp -d" => path(Some(std::env::temp_dir().join("tmp.XXXXXXXXXX"))),
            _ if is_simple
                && TAME_COMMANDS.iter().any(|tame| command.starts_with(tame))
                && !command.contains(" -- ") =>
            {
                Value::Text(TAME.into())
            }
            _ => Value::unknown_line(),
        }
    }
}

impl<'a> Expansion<'a> {
    /// The inside of the parentheses that open at `self.at`, which moves past them.
    fn parenthesized(&mut self, start: usize) -> &'a str {
        let (raw, from) = (self.raw, self.at + 1);
        let known =
            (self.ends)(start).filter(|end| *end > from && raw.get(end - 1..*end) == Some(")"));
        let to = known.map_or_else(|| from + balanced(&raw[from..], '(', ')'), |end| end - 1);
        self.at = (to + 1).min(raw.len());
        &raw[from..to]
    }

    fn insert(&mut self, value: &Value, quoting: Quoting) {
        match value {
            Value::Matches(word) => self.output += word.escaped(),
            // A value that doubles with each assignment must not exhaust memory.
            Value::Text(text) if self.output.len() + text.len() > super::MAX_BYTES => {
                self.output.extend([OUTPUT, SPLITS])
            }
            Value::Text(text) if quoting != Quoting::None => self.output += &escape(text),
            Value::Text(text) => {
                for character in text.chars() {
                    self.output.extend(
                        matches!(character, '\\' | '{' | '}' | ',')
                            .then_some('\\')
                            .into_iter()
                            .chain([character]),
                    );
                    self.output
                        .extend(matches!(character, VARIABLE | OUTPUT).then_some(SPLITS));
                }
            }
        }
    }
}

pub fn lookup(name: &str, env: &Env) -> Value {
    let path = |path: PathBuf| platform::path_bytes(&path).to_string();
    let inherited = || match name {
        "PWD" => env.cwd.clone().map(path),
        "OLDPWD" => env.earlier_dirs.last()?.clone().map(path),
        "HOME" => locations::home().map(path),
        "RANDOM" | "SECONDS" | "LINENO" | "UID" => Some(TAME.into()),
        "_" | "" => None,
        _ => std::env::var(name)
            .ok()
            .filter(|value| !value.contains(is_marker)),
    };
    env.variables
        .get(name)
        .cloned()
        .or_else(|| inherited().map(Value::Text))
        .unwrap_or_else(Value::unknown)
}

fn expand_tilde(field: String, raw: &str, env: &Env) -> Word {
    let is_unquoted = raw.starts_with('~') || (raw.starts_with('{') && raw.contains('~'));
    let Some(rest) = field.strip_prefix('~').filter(|_| is_unquoted) else {
        return Word::pattern(field);
    };
    let (user, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let is_us = ["USER", "LOGNAME"]
        .iter()
        .any(|name| std::env::var(name).is_ok_and(|us| us == user));
    let home = match lookup(if user == "+" { "PWD" } else { "HOME" }, env) {
        Value::Text(home) if user.is_empty() || user == "+" || is_us => escape(&home),
        _ => TAME.into(),
    };
    Word::pattern(home + rest)
}

fn name_length(text: &str) -> usize {
    text.find(|character: char| !character.is_ascii_alphanumeric() && character != '_')
        .unwrap_or(text.len())
}

/// The offset of the first `end` with no backslash before it, or the text's length.
pub fn closing(text: &str, end: char) -> usize {
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            _ if character == end => return at,
            _ => {}
        }
    }
    text.len()
}

/// The offset of the bracket that closes one opened just before `text`, or the text's length.
pub fn balanced(text: &str, open: char, close: char) -> usize {
    let (mut depth, mut quote, mut characters) = (0, None, text.char_indices());
    while let Some((at, character)) = characters.next() {
        match (character, quote) {
            ('\\', None | Some('"')) => _ = characters.next(),
            ('\'' | '"', None) => quote = Some(character),
            (_, Some(open_quote)) => quote = quote.filter(|_| character != open_quote),
            _ if character == open => depth += 1,
            _ if character == close && depth == 0 => return at,
            _ if character == close => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

/// The inside of `$'...'`. Escapes beyond the everyday ones make the word unknown.
fn ansi_c(content: &str) -> String {
    let mut characters = content.chars();
    let next = || match characters.next()? {
        '\\' => Some(match characters.next()? {
            'n' => '\n',
            't' => '\t',
            'r' => '\r',
            same @ ('\\' | '\'' | '"') => same,
            _ => OUTPUT,
        }),
        character => Some(character),
    };
    std::iter::from_fn(next).collect()
}
