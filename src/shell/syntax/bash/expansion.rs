//! Expands one word of bash. It reads the word's own text, so a substitution is seen wherever the
//! shell would see one, whatever the parser made of it.

use std::path::{Path, PathBuf};

use super::boundaries::{Heredoc, NO_TREE, SubstitutionEnds};
use super::subscript;
use super::word_cursor::{Quoting, WordCursor};
use super::zsh_modifiers;
use crate::shell::syntax::dialect::ShellReading;
use crate::shell::syntax::disk;
use crate::shell::syntax::env::{Env, path_value};
use crate::shell::syntax::glob::{self, FinalLink};
use crate::shell::syntax::listener::{SyntaxListener, nested};
use crate::shell::syntax::scan::{balanced, before};
use crate::shell::syntax::word::{
    NO_OPTION, OUTPUT, SPLITS, Value, Word, escape, is_marker, push_escaped, unescape,
};
use crate::text;

/// The starts of commands whose output cannot be an option.
const PRINT_NO_OPTION: &[&str] = &[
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

/// Expands words in one state of the shell, and reports the commands that it finds in them.
pub struct Expander<'a> {
    listener: &'a mut dyn SyntaxListener,
    env: &'a Env,
}

impl<'a> Expander<'a> {
    pub fn new(listener: &'a mut dyn SyntaxListener, env: &'a Env) -> Self {
        Self { listener, env }
    }

    /// The words that `raw` becomes. Wildcards are left for the rules to match.
    pub fn words(&mut self, raw: &str, ends: SubstitutionEnds) -> Vec<Word> {
        // Zsh puts the path of the program `name` in the place of `=name`.
        let names_program = raw
            .strip_prefix('=')
            .is_some_and(|name| name_length(name) > 0);
        if names_program && self.follows_zsh() {
            return vec![Word::pattern(NO_OPTION.into())];
        }
        if !raw.contains(['$', '`', '*', '?', '[', '{', '~', '<', '>', '#', '(']) {
            return remove_quotes(raw);
        }
        let escaped = self.expand(raw, ends, Quoting::Unquoted);
        let mut fields = split_fields(&escaped);
        let keeps_empty = fields.len() == 1 && raw.contains(['"', '\'']);
        if !keeps_empty {
            fields.retain(|field| !field.is_empty());
        }
        let mut words = Vec::new();
        for field in fields.iter().flat_map(|field| text::expand_braces(field)) {
            subscript::check(self.listener, &unescape(&field));
            if text::has_braces_to_expand(&field) {
                words.push(Word::unknown());
            } else {
                words.push(expand_tilde(field, raw, self.env));
            }
        }
        words
    }

    /// The value of an assignment, which is neither split nor matched.
    pub fn value(&mut self, raw: &str, ends: SubstitutionEnds) -> Value {
        let escaped = self.expand(raw, ends, Quoting::Unquoted);
        let escaped = escaped.replace(SPLITS, "");
        subscript::check(self.listener, &unescape(&escaped));
        Value::Text(expand_tilde(escaped, raw, self.env).text())
    }

    /// The input that a here-document gives its command.
    pub fn heredoc(&mut self, heredoc: Heredoc) -> String {
        if heredoc.is_quoted {
            return heredoc.body.into();
        }
        unescape(&self.expand(heredoc.body, NO_TREE, Quoting::Heredoc))
    }

    /// Reports the substitutions in text whose value is not worked out, such as arithmetic.
    pub fn report_substitutions(&mut self, text: &str) {
        let env = self.env;
        nested(self.listener, text, |listener| {
            Expander::new(listener, env).expand(text, NO_TREE, Quoting::Heredoc)
        });
    }

    /// Removes quotes and fills in values. The result is in the escaped form that a `Word` holds.
    fn expand(&mut self, raw: &str, ends: SubstitutionEnds, quoting: Quoting) -> String {
        let mut cursor = WordCursor::new(raw, ends, quoting);
        while let Some(character) = cursor.take_character() {
            match (character, cursor.quoting) {
                ('\\', _) => cursor.copy_escaped(),
                ('\'', Quoting::Unquoted) => cursor.copy_single_quoted(),
                ('"', Quoting::Unquoted) => cursor.quoting = Quoting::Double,
                ('"', Quoting::Double) => cursor.quoting = Quoting::Unquoted,
                ('`', _) => self.backticks(&mut cursor),
                ('<' | '>', Quoting::Unquoted) if cursor.rest().starts_with('(') => {
                    self.substitute(cursor.take_parenthesized());
                    cursor.output += "/dev/fd/63";
                }
                ('$', Quoting::Unquoted) if cursor.rest().starts_with('\'') => {
                    self.ansi_c_string(&mut cursor);
                }
                // `$"text"` is a translated string, which reads like `"text"`.
                ('$', Quoting::Unquoted) if cursor.rest().starts_with('"') => {}
                ('$', _) => self.insert_dollar(&mut cursor),
                (_, Quoting::Unquoted) => cursor.output.push(character),
                _ => push_escaped(&mut cursor.output, character),
            }
        }
        cursor.output
    }

    fn backticks(&mut self, cursor: &mut WordCursor) {
        let command = cursor
            .take_until('`')
            .replace("\\`", "`")
            .replace("\\$", "$")
            .replace("\\\\", "\\");
        let value = self.substitute(&command);
        cursor.insert(&value);
    }

    /// Handles `$'...'`, with the cursor on its opening quote.
    fn ansi_c_string(&mut self, cursor: &mut WordCursor) {
        cursor.advance(1);
        let text = decode_ansi_c(cursor.take_until('\''));
        if text.contains(OUTPUT) {
            self.listener.on_doubt("an escape may spell a command");
        }
        cursor.output += &escape(&text);
    }

    /// Call it where the two shells differ. It says whether to go zsh's way.
    fn follows_zsh(&mut self) -> bool {
        self.listener.on_shells_differ();
        self.env.reading == ShellReading::Zsh
    }

    /// Zsh neither splits the value of a variable nor matches its wildcards.
    fn insert_dollar(&mut self, cursor: &mut WordCursor) {
        let is_variable = !cursor.rest().starts_with(['(', '@', '*']);
        let value = self.dollar(cursor);
        let quoting = cursor.quoting;
        if is_variable
            && quoting == Quoting::Unquoted
            && matches!(&value, Value::Text(text) if text.contains([' ', '\t', '\n', '*', '?', '[']))
            && self.follows_zsh()
        {
            cursor.quoting = Quoting::Double;
        }
        cursor.insert(&value);
        cursor.quoting = quoting;
    }

    /// The value of `$name`, with the modifiers or subscript that zsh reads after it.
    fn bare_variable(&mut self, name: &str, cursor: &mut WordCursor) -> Value {
        cursor.advance(name.len());
        let value = self.env.get(name);
        match zsh_modifiers::apply(&value, cursor.rest(), self.env) {
            Some((modified, length)) if self.follows_zsh() => {
                cursor.advance(length);
                modified
            }
            _ => value,
        }
    }

    /// The value of what follows a `$`.
    fn dollar(&mut self, cursor: &mut WordCursor) -> Value {
        let rest = cursor.rest();
        match rest.chars().next() {
            Some('(') => self.arithmetic_or_command(cursor.take_parenthesized()),
            Some('{') => self.parameter(cursor.take_braced()),
            Some('?' | '$' | '#' | '!' | '-') => {
                cursor.advance(1);
                Value::no_option()
            }
            Some('@' | '*' | '0'..='9') => self.bare_variable(&rest[..1], cursor),
            // These ask zsh to split a value, match it, or spread it over the word.
            Some('=' | '~' | '^') if name_length(&rest[1..]) > 0 && self.follows_zsh() => {
                cursor.advance(1 + name_length(&rest[1..]));
                Value::unknown_output()
            }
            _ => match name_length(rest) {
                0 => Value::Text("$".into()),
                length => self.bare_variable(&rest[..length], cursor),
            },
        }
    }

    /// The value of `$(inner)`, which is arithmetic if one more pair of parentheses encloses it.
    fn arithmetic_or_command(&mut self, inner: &str) -> Value {
        match inner.strip_prefix('(') {
            Some(sum) if balanced(sum, '(', ')') + 1 == sum.len() => {
                self.report_substitutions(sum);
                Value::no_option()
            }
            _ => self.substitute(inner),
        }
    }

    /// The value of `${inner}`.
    fn parameter(&mut self, inner: &str) -> Value {
        let (name, operation) = inner.split_at(name_length(inner));
        let current = self.env.get(name);
        if operation.is_empty() && !name.is_empty() {
            return current;
        }
        if let Some((modified, length)) = zsh_modifiers::apply(&current, operation, self.env)
            && length == operation.len()
            && self.follows_zsh()
        {
            return modified;
        }
        if may_assign_or_run(inner, operation) {
            let reason = "a parameter expansion may assign or run something";
            self.listener.on_doubt(reason);
        }
        if let Some(fallback) = operation.strip_prefix(":-").or(operation.strip_prefix('-')) {
            let fallback = self.fallback(fallback);
            let is_set = known_text(&current).is_some_and(|text| !text.is_empty());
            return if is_set { current } else { fallback };
        }
        self.report_substitutions(operation);
        match known_text(&current) {
            Some(text) => apply_operation(text, operation),
            // `${NAME:?}` stops the command if the variable is empty, so the value never is.
            None if operation.starts_with(":?") => Value::unknown_output(),
            // `${#NAME}` is a length.
            None if inner.starts_with('#') => Value::no_option(),
            None => Value::unknown(),
        }
    }

    /// The value of `raw` in `${NAME:-raw}`.
    fn fallback(&mut self, raw: &str) -> Value {
        self.report_substitutions(raw);
        let env = self.env;
        let value = nested(self.listener, raw, |listener| {
            Expander::new(listener, env).value(raw, NO_TREE)
        });
        value.unwrap_or_else(Value::unknown_output)
    }

    /// Reports the command of `$(command)`, and gives its output where that is plain to see.
    fn substitute(&mut self, command: &str) -> Value {
        self.listener.on_substitution(command, self.env);
        let command = command.trim();
        if let Some(path) = self.path_printed_by(command) {
            return path_value(&path);
        }
        let cwd = self.env.cwd.as_deref();
        let path = match command {
            "pwd" | "pwd -P" => cwd.map(PathBuf::from),
            "git rev-parse --show-toplevel" => match cwd.map(disk::git_top_level) {
                Some(Ok(root)) => root,
                Some(Err(_)) | None => return Value::unknown_output(),
            },
            "mktemp" | "mktemp -d" => Some(std::env::temp_dir().join("tmp.XXXXXXXXXX")),
            _ if prints_no_option(command) => return Value::no_option(),
            _ => None,
        };
        path.map_or_else(Value::unknown_output, |path| path_value(&path))
    }

    /// The output of `dirname X`, `realpath X` or `cd X && pwd`, where X is one known word.
    fn path_printed_by(&mut self, command: &str) -> Option<PathBuf> {
        let (program, rest) = command.split_once(' ')?;
        let argument = match program {
            "dirname" | "realpath" => rest,
            "cd" => {
                let before_pwd = rest.strip_suffix("pwd")?.trim_end();
                before_pwd.trim_end_matches(['&', ';']).trim_end()
            }
            _ => return None,
        };
        if argument.contains(['(', '`', ';', '&', '|', '<', '>', '\n']) {
            return None;
        }
        let words = self.words(argument, NO_TREE);
        let [word] = &words[..] else { return None };
        let written = word.known()?;
        if written.starts_with('-') || word.is_glob() {
            return None;
        }
        if program != "dirname" {
            return glob::locate(word, self.env.cwd.as_deref(), FinalLink::Follow);
        }
        match Path::new(&written).parent()? {
            parent if parent.as_os_str().is_empty() => Some(".".into()),
            parent => Some(parent.into()),
        }
    }
}

/// For a word with nothing to expand. One with an unclosed quote stays as it is.
fn remove_quotes(raw: &str) -> Vec<Word> {
    match shell_words::split(raw) {
        Ok(words) => words.iter().map(|word| Word::literal(word)).collect(),
        Err(_) => vec![Word::literal(raw)],
    }
}

/// Splits at the blanks that have no backslash before them.
fn split_fields(escaped: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = escaped.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => {
                field.push(character);
                field.extend(characters.next());
            }
            ' ' | '\t' | '\n' => fields.push(std::mem::take(&mut field)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

fn may_assign_or_run(parameter: &str, operation: &str) -> bool {
    let assigns = operation.trim_start_matches(':').starts_with('=');
    assigns
        || operation.starts_with('@')
        || parameter.starts_with(['!', ' ', '|', '('])
        || parameter.contains(['<', '>'])
}

fn known_text(value: &Value) -> Option<&str> {
    match value {
        Value::Text(text) if !text.contains(is_marker) => Some(text),
        _ => None,
    }
}

/// Works out `${NAME%suffix}`, `${NAME#prefix}` and `${NAME:?}` for a variable that holds `text`.
fn apply_operation(text: &str, operation: &str) -> Value {
    let is_plain =
        |affix: &&str| !affix.contains(['*', '?', '[', '$', '`', '\\', '"', '\'', '%', '#']);
    if let Some(suffix) = operation.strip_prefix('%').filter(is_plain) {
        Value::Text(text.strip_suffix(suffix).unwrap_or(text).into())
    } else if let Some(prefix) = operation.strip_prefix('#').filter(is_plain) {
        Value::Text(text.strip_prefix(prefix).unwrap_or(text).into())
    } else if operation.starts_with(":?") {
        Value::Text(text.into())
    } else {
        Value::unknown_output()
    }
}

fn prints_no_option(command: &str) -> bool {
    let is_simple = !command.contains([';', '&', '|', '\n', '$', '`']);
    let is_listed = PRINT_NO_OPTION
        .iter()
        .any(|start| command.starts_with(start));
    is_simple && is_listed && !command.contains(" -- ")
}

/// Fills in a leading `~`, `~+` or `~user`, if it was not quoted in `raw`.
fn expand_tilde(field: String, raw: &str, env: &Env) -> Word {
    let is_unquoted = raw.starts_with('~') || (raw.starts_with('{') && raw.contains('~'));
    if !is_unquoted || !field.starts_with('~') {
        return Word::pattern(field);
    }
    let user = before(&field[1..], &['/']);
    let rest = &field[1 + user.len()..];
    let folder = match user {
        "+" => env.get("PWD"),
        _ if user.is_empty() || is_current_user(user) => env.get("HOME"),
        _ => Value::no_option(),
    };
    match folder {
        Value::Text(folder) => Word::pattern(escape(&folder) + rest),
        Value::Matches(_) => Word::pattern(format!("{NO_OPTION}{rest}")),
    }
}

fn is_current_user(user: &str) -> bool {
    ["USER", "LOGNAME"]
        .iter()
        .any(|name| std::env::var(name).is_ok_and(|current| current == user))
}

fn name_length(text: &str) -> usize {
    text.find(|character: char| !character.is_ascii_alphanumeric() && character != '_')
        .unwrap_or(text.len())
}

/// Decodes the inside of `$'...'`. Escapes beyond the everyday ones make the word unknown.
fn decode_ansi_c(content: &str) -> String {
    let mut text = String::new();
    let mut characters = content.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            text.push(character);
            continue;
        }
        match characters.next() {
            Some('n') => text.push('\n'),
            Some('t') => text.push('\t'),
            Some('r') => text.push('\r'),
            Some(same @ ('\\' | '\'' | '"')) => text.push(same),
            Some(_) => text.push(OUTPUT),
            None => {}
        }
    }
    text
}
