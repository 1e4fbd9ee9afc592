//! Follows the statements of a bash script, carrying the states that each may run in.
//! A kind of node that is not named here makes the command unknown.

use tree_sitter::Node;

use super::chain::{ChainLink, CommandChain};
use super::functions::DefinedFunctions;
use super::loose;
use super::nodes::{children, children_of_kind, fields, operator};
use super::parts::PartReader;
use crate::shell::syntax::env::{Env, Flow, merge};
use crate::shell::syntax::listener::{
    SimpleCommand, SyntaxListener, UNCERTAIN_PARSE, VariableScope,
};
use crate::shell::syntax::scan::before;
use crate::shell::syntax::word::{Value, Word};

const LOOPS: [&str; 3] = ["while_statement", "for_statement", "c_style_for_statement"];

/// Reads a tree that `trust` has passed.
pub fn read(listener: &mut dyn SyntaxListener, root: Node, source: &str, env: &Env) {
    let reader = PartReader { listener, source };
    let mut walk = StatementWalk {
        reader,
        root,
        functions: DefinedFunctions::default(),
    };
    walk.sequence(&children(root), vec![env.clone()]);
}

/// In its methods, `envs` are the states in which a node may start, and `start` those in which the
/// statement around it did.
struct StatementWalk<'a> {
    reader: PartReader<'a>,
    root: Node<'a>,
    functions: DefinedFunctions,
}

impl StatementWalk<'_> {
    fn doubt(&mut self, reason: &str) {
        self.reader.listener.on_doubt(reason);
    }

    /// Runs `inner` one level deeper. Past the limits, the states stay as they are.
    fn nested(&mut self, envs: Vec<Env>, inner: impl FnOnce(&mut Self, Vec<Env>) -> Flow) -> Flow {
        if !self.reader.listener.try_descend() {
            return Flow::either(envs);
        }
        let flow = inner(self, envs);
        self.reader.listener.ascend();
        flow
    }

    fn in_each_state(&mut self, envs: Vec<Env>, run: impl Fn(&mut Self, Env) -> Flow) -> Flow {
        let mut flow = Flow::default();
        for env in envs {
            flow.add(run(self, env));
        }
        flow
    }

    fn sequence(&mut self, statements: &[Node], start: Vec<Env>) -> Flow {
        let mut flow = Flow::either(start.clone());
        for &statement in statements {
            let envs = flow.all();
            flow = self.even_if_unreachable(statement, envs.clone(), &start, &[]);
            // A statement that runs in the background changes nothing for the next.
            let after = &self.reader.source[statement.end_byte()..];
            if after.trim_start_matches([' ', '\t']).starts_with('&') {
                self.reader.listener.on_background();
                flow = Flow::either(envs);
            }
        }
        flow
    }

    /// A statement that no state reaches, such as one after `exit`, is still read, in the states of
    /// `start`. The states in which it ends are dropped.
    fn even_if_unreachable(
        &mut self,
        node: Node,
        envs: Vec<Env>,
        start: &[Env],
        redirects: &[Node],
    ) -> Flow {
        if envs.is_empty() {
            self.statement(node, start.to_vec(), redirects);
            return Flow::default();
        }
        self.statement(node, envs, redirects)
    }

    /// `redirects` are those of the statements around this one.
    fn statement(&mut self, node: Node, envs: Vec<Env>, redirects: &[Node]) -> Flow {
        if self.reader.listener.must_stop() {
            return Flow::either(envs);
        }
        match node.kind() {
            "list" | "pipeline" | "redirected_statement" | "negated_command" => {
                self.chain(&CommandChain::flatten(node, redirects), envs)
            }
            "command" => self.in_each_state(envs, |walk, env| walk.command(node, env, redirects)),
            _ => self.redirected_compound(node, envs, redirects),
        }
    }

    fn chain(&mut self, chain: &CommandChain, start: Vec<Env>) -> Flow {
        let redirects = &chain.first_redirects;
        let is_piped = matches!(&chain.links[..], [link, ..] if link.node.kind() == "pipeline");
        if is_piped && chain.first.is_some_and(|first| first.kind() != "command") {
            self.reader.listener.on_piped_group();
        }
        let mut flow = match chain.first {
            Some(first) => self.statement(first, start.clone(), redirects),
            None => self.in_each_state(start.clone(), |walk, env| {
                walk.simple_command(Vec::new(), &env, redirects)
            }),
        };
        for ChainLink { node, redirects } in &chain.links {
            let parts = children(*node);
            flow = match (operator(*node), parts.get(1)) {
                (Some(operator @ ("&&" | "||")), Some(&right)) => {
                    self.and_or(flow, operator, right, &start, redirects)
                }
                (Some("!"), _) => flow.negated(),
                _ => self.pipe(&flow, &parts[1..], &start, redirects),
            };
        }
        flow
    }

    /// The right side of `&&` or `||`, after the left side has ended in `flow`.
    fn and_or(
        &mut self,
        mut flow: Flow,
        operator: &str,
        right: Node,
        start: &[Env],
        redirects: &[Node],
    ) -> Flow {
        let envs = if operator == "&&" {
            std::mem::take(&mut flow.succeeded)
        } else {
            std::mem::take(&mut flow.failed)
        };
        flow.add(self.nested(envs, |walk, envs| {
            walk.even_if_unreachable(right, envs, start, redirects)
        }));
        flow
    }

    /// The stages after the first. They run in subshells, so they change nothing for what follows.
    fn pipe(&mut self, first: &Flow, stages: &[Node], start: &[Env], redirects: &[Node]) -> Flow {
        let envs = merge(&[&first.all(), start]);
        let mut flow = Flow::either(envs.clone());
        for (position, &stage) in stages.iter().enumerate() {
            let is_last = position + 1 == stages.len();
            let own_redirects = if is_last { redirects } else { &[] };
            self.reader.listener.on_pipe();
            let after = self.nested(envs.clone(), |walk, envs| {
                walk.even_if_unreachable(stage, envs, start, own_redirects)
            });
            // After a here-document the grammar puts the rest of the line inside the last stage.
            if stage.kind() == "list" {
                flow.add(after);
            }
        }
        self.reader.listener.on_pipeline_end();
        flow
    }

    fn redirected_compound(&mut self, node: Node, envs: Vec<Env>, outer: &[Node]) -> Flow {
        let redirects = [outer, &fields(node, "redirect")].concat();
        for env in &envs {
            let input = self.reader.redirects(&redirects, env);
            if !input.arguments.is_empty() {
                self.doubt("words follow a redirect");
            }
        }
        let flow = self.nested(envs, |walk, envs| walk.compound(node, envs));
        self.after_heredocs(&redirects, flow)
    }

    fn compound(&mut self, node: Node, envs: Vec<Env>) -> Flow {
        if LOOPS.contains(&node.kind()) {
            self.reader.listener.on_loop();
        }
        match node.kind() {
            "subshell" => {
                self.sequence(&children(node), envs.clone());
                Flow::either(envs)
            }
            "test_command" => self.expression(node, envs),
            "compound_statement" if self.reader.text(node).starts_with("((") => {
                self.expression(node, envs)
            }
            "compound_statement" | "do_group" | "else_clause" | "variable_assignments" => {
                self.sequence(&children(node), envs)
            }
            "variable_assignment" => self.in_each_state(envs, |walk, mut env| {
                walk.reader.assign(node, &mut env, VariableScope::Shell);
                Flow::either(vec![env])
            }),
            "declaration_command" | "unset_command" => self.in_each_state(envs, |walk, mut env| {
                walk.reader.declare(node, &mut env);
                Flow::either(vec![env])
            }),
            "if_statement"
            | "elif_clause"
            | "while_statement"
            | "case_statement"
            | "case_item"
            | "c_style_for_statement" => self.branches(node, envs),
            "for_statement" => self.for_loop(node, envs),
            "function_definition" => self.function(node, envs),
            _ => self.not_understood(node, envs),
        }
    }

    fn expression(&mut self, node: Node, envs: Vec<Env>) -> Flow {
        for env in &envs {
            self.reader.expression(node, env);
        }
        Flow::either(envs)
    }

    /// Not every call of a function is followed, so its body is also read as if it ran here.
    fn function(&mut self, node: Node, envs: Vec<Env>) -> Flow {
        self.doubt("the command defines a function");
        for body in fields(node, "body") {
            self.statement(body, envs.clone(), &[]);
            if let Some(name) = node.child_by_field_name("name") {
                let name = self.reader.text(name);
                self.functions
                    .define(name, self.reader.source, body.byte_range());
            }
        }
        Flow::either(envs)
    }

    fn follow_call(&mut self, words: &[Word], env: &Env) {
        if let Some((range, env)) = self.functions.call(words, env)
            && let Some(body) = self.root.descendant_for_byte_range(range.start, range.end)
        {
            self.statement(body, vec![env], &[]);
        }
    }

    fn not_understood(&mut self, node: Node, envs: Vec<Env>) -> Flow {
        self.doubt(&format!("the syntax '{}' is not understood", node.kind()));
        let text = self.reader.text(node);
        for env in &envs {
            loose::read(self.reader.listener, text, env);
        }
        Flow::either(envs)
    }

    /// Any part may or may not run, so each starts from every state that earlier ones can leave.
    fn branches(&mut self, node: Node, envs: Vec<Env>) -> Flow {
        let expressions = expressions_in(node);
        let conditions = fields(node, "condition");
        let mut possible = envs.clone();
        let mut previous = Flow::either(envs);
        let mut follows_if_condition = node.kind() == "if_statement";
        for part in children(node) {
            if expressions.contains(&part) {
                for env in &possible {
                    self.reader.report_substitutions(part, env);
                }
                continue;
            }
            let is_condition = conditions.contains(&part);
            let envs = if matches!(part.kind(), "elif_clause" | "else_clause" | "case_item") {
                possible.clone()
            } else if follows_if_condition && !is_condition {
                previous.succeeded.clone()
            } else {
                previous.all()
            };
            follows_if_condition &= is_condition;
            previous = self.even_if_unreachable(part, envs, &possible, &[]);
            possible = merge(&[&possible, &previous.succeeded, &previous.failed]);
        }
        Flow::either(possible)
    }

    fn for_loop(&mut self, node: Node, envs: Vec<Env>) -> Flow {
        let variable = node.child_by_field_name("variable");
        let name = variable.map_or("", |variable| self.reader.text(variable));
        self.reader.listener.on_variable(name, VariableScope::Shell);
        let body = fields(node, "body");
        let mut after = envs.clone();
        for env in envs {
            for value in self.reader.loop_values(node, &env) {
                let mut round = env.clone();
                round.set(name, value);
                let ends = self.sequence(&body, vec![round]).all();
                after = merge(&[&after, &ends]);
            }
        }
        // Forgetting the loop's variable keeps the number of states down.
        for env in &mut after {
            env.set(name, Value::unknown_output());
        }
        Flow::either(merge(&[&after]))
    }

    fn command(&mut self, node: Node, env: Env, outer_redirects: &[Node]) -> Flow {
        let mut word_nodes = Vec::new();
        let mut redirects = Vec::new();
        let mut own_env = env.clone();
        for part in node.children(&mut node.walk()) {
            match part.kind() {
                "comment" => {}
                "variable_assignment" => {
                    self.reader
                        .assign(part, &mut own_env, VariableScope::Exported);
                }
                "file_redirect" | "herestring_redirect" => redirects.push(part),
                "subshell" => self.subshell_after_words(part, &word_nodes, &env),
                _ => word_nodes.push(part),
            }
        }
        let words = self.reader.words(&word_nodes, &env);
        redirects.extend(outer_redirects);
        let mut flow = self.simple_command(words, &own_env, &redirects);
        if own_env != env {
            self.undo_assignments(node, &env, &mut flow);
        }
        flow
    }

    /// The grammar accepts `word (list)`. The shell does so only if the word is `time`.
    fn subshell_after_words(&mut self, subshell: Node, words: &[Node], env: &Env) {
        self.statement(subshell, vec![env.clone()], &[]);
        if !matches!(words, [only] if self.reader.text(*only) == "time") {
            self.doubt(UNCERTAIN_PARSE);
        }
    }

    /// `NAME=value command` lasts for that command only. Other variables that it sets stay.
    fn undo_assignments(&self, command: Node, earlier: &Env, flow: &mut Flow) {
        for assignment in children_of_kind(command, "variable_assignment") {
            let name = before(self.reader.text(assignment), &['=', '+', '[']);
            for env in flow.succeeded.iter_mut().chain(&mut flow.failed) {
                env.set(name, earlier.get(name));
            }
        }
    }

    fn simple_command(&mut self, mut words: Vec<Word>, env: &Env, redirects: &[Node]) -> Flow {
        let input = self.reader.redirects(redirects, env);
        words.extend(input.arguments);
        let flow = self.reader.listener.on_command(&SimpleCommand {
            words: &words,
            env,
            stdin: input.stdin.as_deref(),
        });
        self.follow_call(&words, env);
        self.after_heredocs(redirects, flow)
    }

    /// The grammar puts the `| b` or `&& b` of `a <<EOF | b` inside the redirect.
    fn after_heredocs(&mut self, redirects: &[Node], mut flow: Flow) -> Flow {
        for &node in redirects {
            if node.kind() != "heredoc_redirect" {
                continue;
            }
            let mut start = flow.all();
            if start.is_empty() {
                start.push(Env::default());
            }
            let right = node.child_by_field_name("right");
            if let Some(right) = right
                && let Some(operator) = node.child_by_field_name("operator")
            {
                flow = self.and_or(flow, operator.kind(), right, &start, &[]);
            }
            for pipeline in children_of_kind(node, "pipeline") {
                if Some(pipeline) != right {
                    flow = self.pipe(&flow, &children(pipeline), &start, &[]);
                }
            }
        }
        flow
    }
}

/// The children of a branch or loop that are no statements: patterns and arithmetic.
fn expressions_in(node: Node) -> Vec<Node> {
    let mut names = vec!["value", "initializer", "update"];
    if node.kind() == "c_style_for_statement" {
        names.push("condition");
    }
    names.iter().flat_map(|name| fields(node, name)).collect()
}
