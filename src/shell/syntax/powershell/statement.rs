//! Reads PowerShell statements: their redirects, method calls, assignments and commands.

use super::lexer::{self, Statement};
use super::loops::{self, LiteralLoop};
use super::token::{StatementEnd, Token};
use crate::shell::syntax::env::Env;
use crate::shell::syntax::listener::{CmdletCall, SyntaxListener, UNCERTAIN_PARSE, nested};
use crate::shell::syntax::scan::is_among;
use crate::shell::syntax::word::{Value, Word};

/// Where output can be sent without touching a file.
const SINKS: &str = "$null nul &1 &2";

/// Tells the listener of everything that the script does.
pub fn read(listener: &mut dyn SyntaxListener, text: &str, env: &Env) {
    nested(listener, text, |listener| {
        let script = lexer::split(text);
        if script.statements.is_none() {
            listener.on_doubt(UNCERTAIN_PARSE);
        }
        for subexpression in &script.subexpressions {
            read(listener, subexpression, env);
        }
        let statements = script
            .statements
            .unwrap_or_else(|| split_ignoring_quotes(text));
        read_in_turn(listener, &statements, &mut env.clone());
    });
}

/// A second try for a script that is already unknown. It can only find more that is destructive.
fn split_ignoring_quotes(text: &str) -> Vec<Statement> {
    let script = lexer::split(&text.replace(['"', '\''], " "));
    script.statements.unwrap_or_default()
}

fn read_in_turn(listener: &mut dyn SyntaxListener, statements: &[Statement], env: &mut Env) {
    let mut position = 0;
    while let Some(statement) = statements.get(position) {
        if listener.must_stop() {
            return;
        }
        let tokens = read_redirects(listener, &statement.tokens, env);
        if statement.end == StatementEnd::OpenParenthesis
            && let Some(callee) = tokens.last()
            && !callee.is_quoted
        {
            let next = statements.get(position + 1);
            let first_argument = next.and_then(|next| next.tokens.first());
            listener.on_method(&callee.text, first_argument, env);
        }
        report_values(listener, &tokens, env);
        let command = read_assignment(listener, &tokens, env);
        read_command(listener, command, statement.end, env);
        match statement.end {
            StatementEnd::Separator => listener.on_pipeline_end(),
            StatementEnd::Pipe => listener.on_pipe(),
            _ => {}
        }
        if let Some(found) = loops::opened_at(statements, position)
            && nested(listener, "", |listener| read_rounds(listener, &found, env)).is_some()
        {
            position += found.body.len();
        }
        position += 1;
    }
}

fn read_rounds(listener: &mut dyn SyntaxListener, found: &LiteralLoop, env: &mut Env) {
    let items: Vec<Word> = found.items.iter().map(|item| item.to_word(env)).collect();
    for item in items {
        env.set(&found.variable, Value::Text(item.text()));
        read_in_turn(listener, found.body, env);
    }
    env.set(&found.variable, Value::unknown_output());
}

/// Any token but a command's name may be a path.
fn report_values(listener: &mut dyn SyntaxListener, tokens: &[&Token], env: &Env) {
    let is_name = |first: &&&Token| !first.is_quoted;
    let name = tokens.first().filter(is_name);
    let values = &tokens[usize::from(name.is_some())..];
    let words = values.iter().map(|token| token.to_word(env).text());
    let mut texts: Vec<String> = words.collect();
    if name.is_some_and(|name| name.text == "&") {
        texts.drain(..texts.len().min(1));
    }
    // As in `$folder = Join-Path $HOME photos`.
    let is_join = |token: &&Token| token.text.eq_ignore_ascii_case("join-path");
    if let Some(at) = tokens.iter().position(is_join) {
        let parts = texts.split_off(texts.len().saturating_sub(tokens.len() - at - 1));
        let parts: Vec<String> = parts
            .into_iter()
            .filter(|part| !part.starts_with('-'))
            .collect();
        texts.push(parts.join("/"));
    }
    for text in texts {
        listener.on_value(&text, env);
    }
}

/// Reports the redirects, and returns the other tokens.
fn read_redirects<'t>(
    listener: &mut dyn SyntaxListener,
    tokens: &'t [Token],
    env: &Env,
) -> Vec<&'t Token> {
    let mut others = Vec::new();
    let mut rest = tokens.iter();
    while let Some(token) = rest.next() {
        if token.is_quoted || !is_among("> >>", &token.text) {
            others.push(token);
            continue;
        }
        match rest.next() {
            Some(file) if is_among(SINKS, &file.text.to_lowercase()) => {}
            Some(file) => listener.on_redirect(&token.text, &file.to_word(env), env),
            None => listener.on_redirect(&token.text, &Word::unknown(), env),
        }
    }
    others
}

/// Sets the variable of an assignment and returns its right side. Returns other statements whole.
fn read_assignment<'a, 't>(
    listener: &mut dyn SyntaxListener,
    tokens: &'a [&'t Token],
    env: &mut Env,
) -> &'a [&'t Token] {
    let is_sign = |token: &&Token| !token.is_quoted && token.text.ends_with('=');
    let Some(sign) = tokens.iter().position(is_sign) else {
        return tokens;
    };
    if sign > 0 && !tokens[0].text.starts_with(['$', '[', '.']) {
        return tokens;
    }
    let name = tokens[0].text.to_lowercase();
    if sign != 1 || !is_plain_variable(&name) {
        listener.on_doubt("an assignment may change a file or the environment");
    }
    let right = &tokens[sign + 1..];
    let value = match right {
        [only] if only.is_quoted => Value::Text(only.to_word(env).text()),
        _ => Value::unknown_output(),
    };
    env.set(name.trim_start_matches('$'), value);
    right
}

/// Whether it is `$name`, and not a property, an index or something like `$env:NAME`.
fn is_plain_variable(text: &str) -> bool {
    let is_name_part = |letter: char| letter.is_alphanumeric() || letter == '_';
    text.strip_prefix('$')
        .is_some_and(|name| name.chars().all(is_name_part))
}

fn read_command(
    listener: &mut dyn SyntaxListener,
    tokens: &[&Token],
    end: StatementEnd,
    env: &mut Env,
) {
    let command = match tokens {
        [first, rest @ ..] if !first.is_quoted && is_among("& .", &first.text) => {
            listener.on_doubt("the call operator runs something");
            rest
        }
        // A string by itself is printed.
        [only] if only.is_quoted && !may_be_program_path(&only.text) => {
            let call = CmdletCall {
                name: "write-output",
                arguments: tokens,
                end,
            };
            return listener.on_cmdlet(&call, env);
        }
        [first, ..] if starts_expression(first) => {
            if may_be_program_path(&first.text) {
                listener.on_doubt("a program may change files");
            }
            return;
        }
        _ => tokens,
    };
    if let [name, arguments @ ..] = command {
        let call = CmdletCall {
            name: &name.text,
            arguments,
            end,
        };
        listener.on_cmdlet(&call, env);
    }
}

/// Whether a statement that starts with this token gives a value, and does not run a command.
fn starts_expression(token: &Token) -> bool {
    let text = &token.text;
    let is_relative_path = ["./", ".\\", ".."]
        .iter()
        .any(|start| text.starts_with(start));
    let starts_with_sign = text.starts_with(['$', '[', '-', '.', '@', '!', ',', '+', '*', '/']);
    let is_number = text.parse::<f64>().is_ok();
    token.is_quoted || (starts_with_sign && !is_relative_path) || is_number
}

/// `/bin/x` and `.venv\x` start like a division and a property, but are programs.
fn may_be_program_path(text: &str) -> bool {
    let is_absolute = text.starts_with('/') && text.len() > 1;
    let is_in_dot_folder = text.starts_with('.') && text.contains(['/', '\\']);
    is_absolute || is_in_dot_folder
}
