//! Joins the parsers to the rules. A line holds commands, and a command such as `sh -c` holds a
//! line, so each side needs the other. Each declares a trait, and both are implemented here.

use std::time::Instant;

use super::rules::analysis::{Analysis, Recursion};
use super::rules::losses::context::RunSite;
use super::rules::{cmdlets, dispatch, dotnet, redirects, variables};
use super::syntax::dialect::Dialect;
use super::syntax::env::{Env, Flow};
use super::syntax::listener::{CmdletCall, SimpleCommand, SyntaxListener, VariableScope};
use super::syntax::powershell::token::Token;
use super::syntax::word::Word;
use super::syntax::{bash, powershell};

pub fn new_analysis() -> Analysis {
    Analysis::new(&Classifier)
}

struct Classifier;

impl Recursion for Classifier {
    fn script(&self, analysis: &mut Analysis, text: &str, dialect: Dialect, env: &Env) {
        match dialect {
            Dialect::Bash => bash::parse::read(analysis, text, env),
            Dialect::Powershell => {
                analysis.doubt_footprint();
                analysis.named_paths.doubt_flow();
                powershell::statement::read(analysis, text, env);
            }
        }
    }

    fn command(&self, analysis: &mut Analysis, command: &SimpleCommand) -> Flow {
        dispatch::judge(analysis, command)
    }
}

impl SyntaxListener for Analysis {
    fn on_command(&mut self, command: &SimpleCommand) -> Flow {
        let open = self.streams.open(command.stdin);
        let flow = self.command(command);
        self.streams.close(open);
        flow
    }

    fn on_substitution(&mut self, text: &str, env: &Env) {
        self.substitution(text, env);
    }

    fn on_cmdlet(&mut self, call: &CmdletCall, env: &mut Env) {
        let open = self.streams.open(None);
        cmdlets::judge(self, call, env);
        self.streams.close(open);
    }

    fn on_method(&mut self, callee: &str, first_argument: Option<&Token>, env: &Env) {
        dotnet::judge(self, callee, first_argument, env);
    }

    fn on_redirect(&mut self, operator: &str, file: &Word, env: &Env) {
        redirects::judge(self, operator, file, env);
        if self.surroundings.site == RunSite::Here {
            self.streams.redirect(operator, file, env);
        }
    }

    fn on_variable(&mut self, name: &str, scope: VariableScope) {
        variables::judge(self, name, scope);
    }

    fn on_value(&mut self, value: &str, env: &Env) {
        self.named_paths.note_value(value, env, &self.start);
    }

    fn on_piped_group(&mut self) {
        self.streams.start_group();
    }

    fn on_pipe(&mut self) {
        self.streams.pipe();
        self.is_after_pipe = true;
        self.named_paths.note_output_taken();
    }

    fn on_pipeline_end(&mut self) {
        self.streams.next = Default::default();
        self.listed_folders = None;
        self.is_after_pipe = false;
    }

    fn on_background(&mut self) {
        self.footprint.is_background = true;
    }

    fn on_loop(&mut self) {
        self.doubt_footprint();
    }

    fn on_shells_differ(&mut self) {
        self.shells_differ = true;
    }

    fn on_doubt(&mut self, reason: &str) {
        self.unknown(reason);
        self.named_paths.doubt_flow();
    }

    fn deadline(&self) -> Instant {
        self.deadline
    }

    fn must_stop(&mut self) -> bool {
        self.is_out_of_time()
    }

    fn may_read(&mut self, text: &str) -> bool {
        self.try_spend_on(text)
    }

    fn try_descend(&mut self) -> bool {
        self.try_enter_level()
    }

    fn ascend(&mut self) {
        self.leave_level();
    }
}
