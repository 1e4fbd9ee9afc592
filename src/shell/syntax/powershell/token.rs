//! The tokens of a PowerShell statement, and the paths that they name.

use std::path::Path;

use crate::config::locations;
use crate::platform;
use crate::shell::syntax::env::Env;
use crate::shell::syntax::word::{VARIABLE, Value, WildcardCase, Word};

/// The name under which the value of `$_` is kept. No script can assign to it.
pub(super) const PIPED_ITEM: &str = "|item";

/// What follows the last token of a statement.
#[derive(Clone, Copy, PartialEq)]
pub enum StatementEnd {
    /// `|`
    Pipe,
    /// `(`, whose content is one more argument.
    OpenParenthesis,
    /// `{`
    OpenBrace,
    /// `}`
    CloseBrace,
    /// `;`, `&` or a line feed, each of which ends a pipeline.
    Separator,
    /// A closing parenthesis, a carriage return or the end of the text.
    Other,
}

pub struct Token {
    pub text: String,
    /// It starts with a quote.
    pub is_quoted: bool,
    /// Single quotes keep `$` as it is.
    pub(super) is_verbatim: bool,
}

impl Token {
    /// Another text, quoted as this token is.
    pub fn with_text(&self, text: &str) -> Self {
        Self {
            text: text.into(),
            ..*self
        }
    }

    /// The token as a path, with variables filled in and `/` for `\`.
    pub fn to_word(&self, env: &Env) -> Word {
        let text = if self.is_verbatim {
            self.text.clone()
        } else {
            fill_variables(&self.text, env)
        };
        let path = locations::expand_home(Path::new(&text.replace('\\', "/")));
        let text = path.to_string_lossy();
        let mut word = if platform::IS_WINDOWS {
            Word::with_wildcards(&text.replace('\\', "/"))
        } else {
            Word::with_wildcards(&text)
        };
        word.case = WildcardCase::Ignored;
        word
    }
}

fn fill_variables(text: &str, env: &Env) -> String {
    let mut parts = text.split('$');
    let mut filled = parts.next().unwrap_or_default().to_string();
    for part in parts {
        let (name, rest) = split_name(part);
        match variable(name, env) {
            Value::Text(value) => filled += &value,
            Value::Matches(_) => filled.push(VARIABLE),
        }
        filled += rest;
    }
    filled
}

/// Splits what follows a `$` into the variable's name and the rest.
fn split_name(text: &str) -> (&str, &str) {
    if let Some(braced) = text.strip_prefix('{')
        && let Some(split) = braced.split_once('}')
    {
        return split;
    }
    let ends_name = |letter: char| !letter.is_alphanumeric() && !"_:".contains(letter);
    text.split_at(text.find(ends_name).unwrap_or(text.len()))
}

fn variable(name: &str, env: &Env) -> Value {
    let lower = name.to_lowercase();
    match lower.as_str() {
        "home" | "env:userprofile" | "env:home" => env.get("HOME"),
        "pwd" => env.get("PWD"),
        "" => Value::unknown_output(),
        "_" | "psitem" => env
            .variables
            .get(PIPED_ITEM)
            .cloned()
            .unwrap_or_else(Value::unknown_output),
        _ if lower.starts_with("env:") => env.get(&name["env:".len()..]),
        _ => match env.variables.get(&lower) {
            Some(value) => value.clone(),
            None => Value::unknown(),
        },
    }
}
