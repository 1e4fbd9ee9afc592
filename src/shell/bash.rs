//! Follows the structure of a bash command, carrying the folders and variables that each part may run with.
//! A kind of node that is not named here makes the command unknown.

use std::ops::ControlFlow;
use std::time::Instant;

use tree_sitter::{Node, ParseOptions, Parser};

use super::apply::Call;
use super::word::{Value, Word};
use super::{Analysis, Env, Flow, MAX_STATES, glob, merge, trust};

impl Analysis {
    pub(super) fn bash(&mut self, source: &str, env: &Env) -> Flow {
        let parse = |analysis: &mut Self| {
            let mut parser = Parser::new();
            parser
                .set_language(&tree_sitter_bash::LANGUAGE.into())
                .expect("the grammar is built in");
            // Half of what time is left, so that the fallback still has some.
            let limit =
                Instant::now() + analysis.deadline.saturating_duration_since(Instant::now()) / 2;
            let mut check = |_: &_| {
                if Instant::now() > limit {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            let options = ParseOptions::new().progress_callback(&mut check);
            let tree = parser.parse_with_options(
                &mut |at, _| source.as_bytes().get(at..).unwrap_or_default(),
                None,
                Some(options),
            );
            match tree.filter(|tree| trust::is_trusted(tree.root_node(), source)) {
                Some(tree) => {
                    Some(Walk { analysis, source }.sequence(tree.root_node(), vec![env.clone()]))
                }
                None => {
                    analysis.unknown("the command could not be parsed with certainty");
                    analysis.loosely(source, env);
                    None
                }
            }
        };
        self.nested(parse)
            .flatten()
            .unwrap_or_else(|| Flow::either(vec![env.clone()]))
    }
}

struct Walk<'a> {
    analysis: &'a mut Analysis,
    source: &'a str,
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk())
        .filter(|child| child.kind() != "comment")
        .collect()
}

fn fields<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk())
        .collect()
}

impl<'a> Walk<'a> {
    fn text(&self, node: Node) -> &'a str {
        &self.source[node.byte_range()]
    }

    fn sequence(&mut self, node: Node, envs: Vec<Env>) -> Flow {
        self.in_turn(&children(node), envs)
    }

    fn in_turn(&mut self, statements: &[Node], envs: Vec<Env>) -> Flow {
        let mut flow = Flow::either(envs.clone());
        for statement in statements {
            let before = flow.all();
            flow = self.reached(*statement, before.clone(), &envs, &[]);
            if self.source[statement.end_byte()..]
                .trim_start_matches([' ', '\t'])
                .starts_with('&')
            {
                flow = Flow::either(before);
            }
        }
        flow
    }

    /// A statement that no state reaches is still judged, in `otherwise`, but leads nowhere.
    fn reached(
        &mut self,
        node: Node,
        envs: Vec<Env>,
        otherwise: &[Env],
        redirects: &[Node],
    ) -> Flow {
        if envs.is_empty() {
            self.statement(node, otherwise.to_vec(), redirects);
            return Flow::default();
        }
        self.statement(node, envs, redirects)
    }

    /// The grammar hangs a redirect on a whole list or pipeline. `redirects` takes it down to the last command.
    fn statement(&mut self, node: Node, envs: Vec<Env>, redirects: &[Node]) -> Flow {
        if self.analysis.is_out_of_time() {
            return Flow::either(envs);
        }
        match node.kind() {
            "list" | "pipeline" | "redirected_statement" | "negated_command" => {
                self.chain(node, envs, redirects)
            }
            "command" => self.each(envs, |walk, env| walk.command(node, env, redirects)),
            _ => {
                let redirects = [redirects, &fields(node, "redirect")].concat();
                for env in &envs {
                    if !self.redirects(&redirects, env).0.is_empty() {
                        self.analysis.unknown("words follow a redirect");
                    }
                }
                let source = self.source;
                let inner = |analysis: &mut Analysis| {
                    Walk { analysis, source }.compound(node, envs.clone())
                };
                let flow = self
                    .analysis
                    .nested(inner)
                    .unwrap_or_else(|| Flow::either(envs));
                self.after_heredocs(&redirects, flow)
            }
        }
    }

    fn each(&mut self, envs: Vec<Env>, mut run: impl FnMut(&mut Self, Env) -> Flow) -> Flow {
        let mut flow = Flow::default();
        envs.into_iter().for_each(|env| flow.add(run(self, env)));
        flow
    }

    /// `a && b | c > f || d` leans to the left in the tree, and can be thousands long, so it is not recursed into.
    fn chain(&mut self, node: Node, envs: Vec<Env>, redirects: &[Node]) -> Flow {
        let (mut first, mut redirects, mut later) = (Some(node), redirects.to_vec(), Vec::new());
        while let Some(node) = first {
            first = match node.kind() {
                "redirected_statement" => {
                    let body = node.child_by_field_name("body");
                    redirects.splice(
                        ..0,
                        children(node)
                            .into_iter()
                            .filter(|child| Some(*child) != body),
                    );
                    body
                }
                "list" | "pipeline" | "negated_command" => {
                    let parts = children(node);
                    later.push((node, std::mem::take(&mut redirects)));
                    if node.kind() == "negated_command" {
                        redirects = later
                            .last_mut()
                            .map(|(_, own)| std::mem::take(own))
                            .unwrap_or_default();
                    }
                    parts.first().copied()
                }
                _ => break,
            };
        }
        let mut flow = match first {
            Some(first) => self.statement(first, envs.clone(), &redirects),
            None => self.each(envs.clone(), |walk, env| {
                walk.simple(Vec::new(), env, &redirects)
            }),
        };
        for (node, redirects) in later.into_iter().rev() {
            let parts = children(node);
            let operator = node
                .children(&mut node.walk())
                .find(|child| !child.is_named())
                .map(|child| child.kind());
            flow = match (operator, parts.get(1)) {
                (Some(operator @ ("&&" | "||")), Some(right)) => {
                    self.join(flow, operator, *right, &envs, &redirects)
                }
                (Some("!"), _) => Flow {
                    succeeded: flow.failed,
                    failed: flow.succeeded,
                },
                _ => self.pipe(flow, &parts[1..], &envs, &redirects),
            };
        }
        flow
    }

    fn join(
        &mut self,
        left: Flow,
        operator: &str,
        right: Node,
        start: &[Env],
        redirects: &[Node],
    ) -> Flow {
        let (going_on, mut flow) = match operator {
            "&&" => (
                left.succeeded,
                Flow {
                    failed: left.failed,
                    ..Flow::default()
                },
            ),
            _ => (
                left.failed,
                Flow {
                    succeeded: left.succeeded,
                    ..Flow::default()
                },
            ),
        };
        flow.add(self.deeper(right, going_on, start, redirects));
        flow
    }

    /// The stages after the first. They run in subshells, so they change nothing for what follows.
    fn pipe(&mut self, first: Flow, stages: &[Node], start: &[Env], redirects: &[Node]) -> Flow {
        let before = merge([first.all(), start.to_vec()].concat());
        let mut flow = Flow::either(before.clone());
        for (position, stage) in stages.iter().enumerate() {
            let own = if position + 1 == stages.len() {
                redirects
            } else {
                &[]
            };
            let after = self.deeper(*stage, before.clone(), start, own);
            // After a here-document the grammar puts the rest of the line inside the last stage.
            if stage.kind() == "list" {
                flow.add(after);
            }
        }
        self.analysis.piped = None;
        flow
    }

    fn deeper(
        &mut self,
        node: Node,
        envs: Vec<Env>,
        otherwise: &[Env],
        redirects: &[Node],
    ) -> Flow {
        let source = self.source;
        let inner = |analysis: &mut Analysis| {
            Walk { analysis, source }.reached(node, envs.clone(), otherwise, redirects)
        };
        self.analysis
            .nested(inner)
            .unwrap_or_else(|| Flow::either(envs))
    }

    fn compound(&mut self, node: Node, envs: Vec<Env>) -> Flow {
        let text = self.text(node);
        match node.kind() {
            "subshell" => _ = self.sequence(node, envs.clone()),
            // `((` also opens two subshells, if what follows is no arithmetic.
            "compound_statement" if text.starts_with("((") => self.expression(node, &envs),
            "compound_statement" | "do_group" | "else_clause" | "variable_assignments" => {
                return self.sequence(node, envs);
            }
            "test_command" => self.expression(node, &envs),
            "variable_assignment" => {
                return self.each(envs, |walk, env| {
                    Flow::either(vec![walk.assign(node, env, false)])
                });
            }
            "declaration_command" | "unset_command" => {
                return self.each(envs, |walk, env| walk.declare(node, env));
            }
            "if_statement"
            | "elif_clause"
            | "while_statement"
            | "case_statement"
            | "case_item"
            | "c_style_for_statement" => {
                return self.branches(node, envs);
            }
            "for_statement" => return self.for_loop(node, envs),
            "function_definition" => {
                self.analysis.unknown("the command defines a function");
                fields(node, "body")
                    .into_iter()
                    .for_each(|body| _ = self.statement(body, envs.clone(), &[]));
            }
            kind => {
                self.analysis
                    .unknown(&format!("the syntax '{kind}' is not understood"));
                envs.iter().for_each(|env| self.analysis.loosely(text, env));
            }
        }
        Flow::either(envs)
    }

    /// Any part may or may not run, so each starts from every state that the ones before it can leave.
    fn branches(&mut self, node: Node, envs: Vec<Env>) -> Flow {
        let patterns: Vec<Node> = ["value", "initializer", "update"]
            .iter()
            .flat_map(|name| fields(node, name))
            .collect();
        let conditions = fields(node, "condition");
        let (mut possible, mut current) = (envs.clone(), Flow::either(envs));
        let mut is_first_of_body = true;
        for part in children(node) {
            if patterns.contains(&part)
                || (node.kind() == "c_style_for_statement" && conditions.contains(&part))
            {
                possible
                    .iter()
                    .for_each(|env| _ = self.analysis.scan(self.text(part), env));
                continue;
            }
            let is_alternative = matches!(part.kind(), "elif_clause" | "else_clause" | "case_item");
            let follows_test =
                node.kind() == "if_statement" && is_first_of_body && !conditions.contains(&part);
            is_first_of_body &= conditions.contains(&part);
            let start = match () {
                () if is_alternative => possible.clone(),
                () if follows_test => current.succeeded.clone(),
                () => merge([current.succeeded.clone(), current.failed.clone()].concat()),
            };
            current = self.reached(part, start, &possible, &[]);
            possible = merge([&possible[..], &current.succeeded, &current.failed].concat());
        }
        Flow::either(possible)
    }

    fn for_loop(&mut self, node: Node, envs: Vec<Env>) -> Flow {
        let name = node
            .child_by_field_name("variable")
            .map_or("", |name| self.text(name));
        self.analysis.check_variable(name, false);
        let mut after = envs.clone();
        for env in envs {
            let words = self.words(&fields(node, "value"), &env);
            let values = |word: &Word| match glob::expand(word, env.cwd.as_deref()) {
                Some(matches) if matches.len() <= MAX_STATES => matches
                    .iter()
                    .map(|word| Value::Text(word.text()))
                    .collect(),
                _ => vec![Value::Matches(word.clone())],
            };
            let values: Vec<Value> = words.iter().flat_map(values).collect();
            for value in if values.is_empty() {
                vec![Value::unknown_line()]
            } else {
                values
            } {
                let mut round = env.clone();
                round.set(name, value);
                let ends = self.in_turn(&fields(node, "body"), vec![round]).all();
                after = merge([after, ends].concat());
            }
        }
        // Forgetting the loop's variable keeps the number of states down.
        after
            .iter_mut()
            .for_each(|env| env.set(name, Value::unknown_line()));
        Flow::either(merge(after))
    }

    /// A test or arithmetic: harmless but for substitutions, and for `>` between single brackets.
    fn expression(&mut self, node: Node, envs: &[Env]) {
        let text = self.text(node);
        for env in envs {
            if text.starts_with("[[") || text.starts_with("((") {
                self.analysis.scan(text, env);
                let hides_command = text.starts_with("((")
                    && super::expansion::balanced(&text[2..], '(', ')') + 4 != text.len();
                if hides_command || text.contains("<(") || text.contains(">(") {
                    self.analysis
                        .unknown("the command could not be parsed with certainty");
                    self.analysis.loosely(text, env);
                }
            } else {
                // To the shell it is a command like any other, with redirects and operators.
                self.analysis.loosely(text, env);
            }
        }
    }

    fn assign(&mut self, node: Node, mut env: Env, is_exported: bool) -> Env {
        let (name, raw) = self.text(node).split_once('=').unwrap_or_default();
        let start = node.start_byte() + name.len() + 1;
        let ends =
            |offset: usize| trust::substitution_end(node, start + offset).map(|end| end - start);
        let value = self.analysis.expand_value(raw, &ends, &env);
        self.analysis.scan(name, &env);
        let is_plain = !raw.starts_with('(') && !name.ends_with(['+', ']']);
        let name = name.split(['+', '[']).next().unwrap_or_default();
        let is_pager_off = name.ends_with("PAGER") && ["cat", "", "''", "\"\""].contains(&raw);
        if !is_pager_off {
            self.analysis.check_variable(name, is_exported);
        }
        env.set(
            name,
            if is_plain {
                value
            } else {
                Value::unknown_line()
            },
        );
        env
    }

    fn declare(&mut self, node: Node, mut env: Env) -> Flow {
        let is_exported = !self.text(node).starts_with("local ");
        for part in children(node) {
            match part.kind() {
                "variable_assignment" => env = self.assign(part, env, is_exported),
                "variable_name" if node.kind() == "unset_command" => {
                    self.analysis.check_variable(self.text(part), false);
                    env.set(self.text(part), Value::Text(String::new()));
                }
                _ if self.text(part) == "-p" => {}
                _ => {
                    self.words(&[part], &env);
                    self.analysis
                        .unknown("a declaration may change how programs behave");
                }
            }
        }
        Flow::either(vec![env])
    }

    fn command(&mut self, node: Node, env: Env, outer: &[Node]) -> Flow {
        let (mut words, mut redirects, mut inner) = (Vec::new(), Vec::new(), env.clone());
        for part in node
            .children(&mut node.walk())
            .filter(|part| part.kind() != "comment")
        {
            match part.kind() {
                "variable_assignment" => inner = self.assign(part, inner, true),
                "file_redirect" | "herestring_redirect" => redirects.push(part),
                "subshell" => {
                    self.statement(part, vec![env.clone()], &[]);
                    if words.len() != 1 || self.text(words[0]) != "time" {
                        self.analysis
                            .unknown("the command could not be parsed with certainty");
                    }
                }
                _ => words.push(part),
            }
        }
        let words = self.words(&words, &env);
        redirects.extend(outer);
        let has_prefix = inner != env;
        let mut flow = self.simple(words, inner, &redirects);
        if has_prefix {
            // `NAME=value command` lasts for that command only, unlike what `read` sets.
            for after in flow.succeeded.iter_mut().chain(&mut flow.failed) {
                for part in children(node)
                    .into_iter()
                    .filter(|part| part.kind() == "variable_assignment")
                {
                    let name = self
                        .text(part)
                        .split(['=', '+', '['])
                        .next()
                        .unwrap_or_default();
                    after.set(name, super::expansion::lookup(name, &env));
                }
            }
        }
        flow
    }

    fn simple(&mut self, mut words: Vec<Word>, env: Env, redirects: &[Node]) -> Flow {
        let (more, stdin) = self.redirects(redirects, &env);
        words.extend(more);
        let flow = self.analysis.call(&Call {
            words: &words,
            env: &env,
            stdin: stdin.as_deref(),
        });
        self.after_heredocs(redirects, flow)
    }

    fn words(&mut self, nodes: &[Node], env: &Env) -> Vec<Word> {
        let expand = |node: &Node| {
            let start = node.start_byte();
            let ends = |offset: usize| {
                trust::substitution_end(*node, start + offset).map(|end| end - start)
            };
            self.analysis
                .expand(&self.source[node.byte_range()], &ends, env)
        };
        nodes.iter().flat_map(expand).collect()
    }

    /// Judges the redirects. Returns the arguments that the grammar filed under them, and the input's text.
    fn redirects(&mut self, nodes: &[Node], env: &Env) -> (Vec<Word>, Option<String>) {
        let (mut arguments, mut stdin) = (Vec::new(), None);
        for node in nodes {
            let operator = node
                .children(&mut node.walk())
                .find(|child| !child.is_named())
                .map_or("", |child| child.kind());
            let operands: Vec<Node> = children(*node)
                .into_iter()
                .filter(|child| child.kind() != "file_descriptor")
                .collect();
            match node.kind() {
                "file_redirect" if operator.ends_with('-') => {
                    arguments.extend(self.words(&operands, env))
                }
                "file_redirect" => {
                    let (destination, rest) = operands.split_at(operands.len().min(1));
                    self.words(destination, env)
                        .iter()
                        .for_each(|word| self.analysis.redirect(operator, word, env));
                    arguments.extend(self.words(rest, env));
                }
                "herestring_redirect" => {
                    stdin = Some(
                        self.words(&operands, env)
                            .iter()
                            .map(Word::text)
                            .collect::<Vec<_>>()
                            .join(" "),
                    )
                }
                "heredoc_redirect" => {
                    let heredoc =
                        trust::heredoc(*node, self.source).expect("checked before the walk");
                    let expanded = (!heredoc.is_quoted)
                        .then(|| self.analysis.expand_heredoc(heredoc.body, &|_| None, env));
                    stdin = Some(expanded.unwrap_or_else(|| heredoc.body.into()));
                    self.analysis
                        .check_subscript(stdin.as_deref().unwrap_or_default());
                    arguments.extend(self.words(&fields(*node, "argument"), env));
                    arguments.extend(self.redirects(&fields(*node, "redirect"), env).0);
                }
                _ => self.analysis.unknown("a redirect is not understood"),
            }
        }
        (arguments, stdin)
    }

    /// The grammar puts the `| b` or `&& b` of `a <<EOF | b` inside the redirect.
    fn after_heredocs(&mut self, redirects: &[Node], mut flow: Flow) -> Flow {
        for node in redirects
            .iter()
            .filter(|node| node.kind() == "heredoc_redirect")
        {
            let start = merge([flow.succeeded.clone(), flow.failed.clone(), vec![]].concat());
            let start = if start.is_empty() {
                vec![Env::default()]
            } else {
                start
            };
            let right = node.child_by_field_name("right");
            if let (Some(operator), Some(right)) = (node.child_by_field_name("operator"), right) {
                flow = self.join(flow, operator.kind(), right, &start, &[]);
            }
            for pipeline in children(*node)
                .into_iter()
                .filter(|child| child.kind() == "pipeline" && Some(*child) != right)
            {
                flow = self.pipe(flow, &children(pipeline), &start, &[]);
            }
        }
        flow
    }
}
