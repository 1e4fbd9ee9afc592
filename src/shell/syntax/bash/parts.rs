//! Reads the nodes that hold no statements: words, assignments, tests and redirects.

use tree_sitter::Node;

use super::expansion::Expander;
use super::nodes::{children, fields, operator, substitution_ends};
use super::{loose, subscript, trust};
use crate::shell::syntax::env::{Env, MAX_STATES};
use crate::shell::syntax::glob;
use crate::shell::syntax::listener::{SyntaxListener, UNCERTAIN_PARSE, VariableScope};
use crate::shell::syntax::scan::{balanced, before};
use crate::shell::syntax::word::{self, Value, Word};

/// The values of a pager variable that turn the pager off, as they may be written.
const NO_PAGER: &[&str] = &["cat", "", "''", "\"\""];

/// What the redirects of a command hand to it.
#[derive(Default)]
pub struct RedirectedInput {
    /// Arguments that come after a redirect. The grammar files them under it.
    pub arguments: Vec<Word>,
    pub stdin: Option<String>,
}

pub struct PartReader<'a> {
    pub listener: &'a mut dyn SyntaxListener,
    pub source: &'a str,
}

impl<'a> PartReader<'a> {
    pub fn text(&self, node: Node) -> &'a str {
        &self.source[node.byte_range()]
    }

    pub fn words(&mut self, nodes: &[Node], env: &Env) -> Vec<Word> {
        let mut words = Vec::new();
        for &node in nodes {
            let raw = self.text(node);
            let ends = substitution_ends(node, node.start_byte());
            words.extend(Expander::new(self.listener, env).words(raw, &ends));
        }
        words
    }

    /// Reports the substitutions in a node whose value does not matter, such as a `case` pattern.
    pub fn report_substitutions(&mut self, node: Node, env: &Env) {
        let text = self.text(node);
        Expander::new(self.listener, env).report_substitutions(text);
    }

    /// The values that the variable of a `for` loop takes.
    pub fn loop_values(&mut self, node: Node, env: &Env) -> Vec<Value> {
        let mut values = Vec::new();
        for word in self.words(&fields(node, "value"), env) {
            self.listener.on_value(&word.text(), env);
            match glob::expand(&word, env.cwd.as_deref()) {
                Some(matches) if matches.words.len() <= MAX_STATES => {
                    let words = matches.with_missed();
                    values.extend(words.iter().map(|word| Value::Text(word.text())));
                }
                _ => values.push(Value::Matches(word)),
            }
        }
        if values.is_empty() {
            values.push(Value::unknown_output());
        }
        values
    }

    /// Reads a test or arithmetic.
    pub fn expression(&mut self, node: Node, env: &Env) {
        let text = self.text(node);
        if !text.starts_with("[[") && !text.starts_with("((") {
            // To the shell, `[` is a command like any other, so a `>` in it is a redirect.
            return loose::read(self.listener, text, env);
        }
        self.report_substitutions(node, env);
        // `((` opens two subshells if its parentheses do not close together.
        let is_subshell =
            text.starts_with("((") && balanced(&text[2..], '(', ')') + 4 != text.len();
        if is_subshell || text.contains("<(") || text.contains(">(") {
            self.listener.on_doubt(UNCERTAIN_PARSE);
            loose::read(self.listener, text, env);
        }
    }

    /// Reads `NAME=value`, and sets the variable.
    pub fn assign(&mut self, node: Node, env: &mut Env, scope: VariableScope) {
        let (left, raw) = self.text(node).split_once('=').unwrap_or_default();
        let ends = substitution_ends(node, node.start_byte() + left.len() + 1);
        let mut expander = Expander::new(self.listener, env);
        let value = expander.value(raw, &ends);
        expander.report_substitutions(left);
        let name = before(left, &['+', '[']);
        let turns_pager_off = name.ends_with("PAGER") && NO_PAGER.contains(&raw);
        if !turns_pager_off {
            self.listener.on_variable(name, scope);
        }
        if let Value::Text(text) = &value
            && !name.ends_with("PATH")
        {
            self.listener.on_value(text, env);
        }
        if let Some(array) = children(node)
            .into_iter()
            .find(|part| part.kind() == "array")
        {
            self.report_elements(array, env);
        }
        let is_array_or_append = raw.starts_with('(') || left.ends_with(['+', ']']);
        if is_array_or_append {
            env.set(name, Value::unknown_output());
        } else {
            env.set(name, value);
        }
    }

    /// In an array's whole text, an element with a space in it would pass for two.
    fn report_elements(&mut self, array: Node, env: &Env) {
        for element in children(array) {
            // Its substitutions have been read with the whole.
            if !self.text(element).contains(['(', '`']) {
                for word in self.words(&[element], env) {
                    self.listener.on_value(&word.text(), env);
                }
            }
        }
    }

    /// Reads `export`, `declare`, `local`, `unset` and the like.
    pub fn declare(&mut self, node: Node, env: &mut Env) {
        let scope = if self.text(node).starts_with("local ") {
            VariableScope::Shell
        } else {
            VariableScope::Exported
        };
        for part in children(node) {
            let text = self.text(part);
            match part.kind() {
                "variable_assignment" => self.assign(part, env, scope),
                "variable_name" if node.kind() == "unset_command" => {
                    self.listener.on_variable(text, VariableScope::Shell);
                    env.set(text, Value::Text(String::new()));
                }
                _ if text == "-p" => {}
                _ => {
                    let words = self.words(&[part], env);
                    for word in words.iter().filter(|word| word.known().is_none()) {
                        env.assign(word);
                    }
                    let reason = "a declaration may change how programs behave";
                    self.listener.on_doubt(reason);
                }
            }
        }
    }

    pub fn redirects(&mut self, nodes: &[Node], env: &Env) -> RedirectedInput {
        let mut input = RedirectedInput::default();
        for &node in nodes {
            match node.kind() {
                "file_redirect" => input.arguments.extend(self.file_redirect(node, env)),
                "herestring_redirect" => {
                    let words = self.words(&redirect_operands(node), env);
                    input.stdin = Some(word::join(&words));
                }
                "heredoc_redirect" => self.heredoc_redirect(node, env, &mut input),
                _ => self.listener.on_doubt("a redirect is not understood"),
            }
        }
        input
    }

    /// Reports the redirect, and returns the arguments that follow it.
    fn file_redirect(&mut self, node: Node, env: &Env) -> Vec<Word> {
        let operator = operator(node).unwrap_or_default();
        let operands = redirect_operands(node);
        // `>&-` and `<&-` close a descriptor, and name no file.
        if operator.ends_with('-') {
            return self.words(&operands, env);
        }
        let Some((&destination, arguments)) = operands.split_first() else {
            return Vec::new();
        };
        for file in self.words(&[destination], env) {
            self.listener.on_redirect(operator, &file, env);
        }
        self.words(arguments, env)
    }

    fn heredoc_redirect(&mut self, node: Node, env: &Env, input: &mut RedirectedInput) {
        let heredoc = trust::heredoc(node, self.source).expect("checked before the walk");
        let body = Expander::new(self.listener, env).heredoc(heredoc);
        subscript::check(self.listener, &body);
        input.stdin = Some(body);
        let arguments = self.words(&fields(node, "argument"), env);
        input.arguments.extend(arguments);
        let later = self.redirects(&fields(node, "redirect"), env);
        input.arguments.extend(later.arguments);
    }
}

fn redirect_operands(node: Node) -> Vec<Node> {
    let mut operands = children(node);
    operands.retain(|child| child.kind() != "file_descriptor");
    operands
}
