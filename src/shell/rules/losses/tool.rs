//! The shape of the tables of losses. Lists of names and options have spaces between their items.

use std::path::PathBuf;

use super::call::{LossCall, LossFinding};
use super::clients::QueryClient;
use super::line::{OptionGrammar, SingleDash};
use crate::shell::out_of_reach::LossKind;

/// The files that hold a project's whole database. `None` unless that is certain.
pub type SqliteFinder = fn(&LossCall) -> Option<Vec<PathBuf>>;

#[derive(Clone, Copy, PartialEq)]
pub enum ToolScope {
    /// It works on what is the project's own, unless it is told otherwise.
    Project,
    /// It always works on a hosted service.
    Hosted,
}

#[derive(Clone, Copy)]
pub struct LossTool {
    pub names: &'static str,
    pub rules: &'static [LossRule],
    pub grammar: OptionGrammar<'static>,
    pub scope: ToolScope,
    /// Options under which it only tells what it would do, beyond those that every tool has.
    pub dry_runs: &'static str,
    /// Options that point it at another server or project.
    pub elsewhere: &'static str,
    /// Options that name a file or folder of settings, which may be another project's.
    pub settings: &'static str,
    /// The variables and options that choose an environment such as `test`. A tool with any heeds a file
    /// such as `.env.test` too, and `.env` here says that it heeds only that.
    pub stages: &'static str,
    pub sqlite: Option<SqliteFinder>,
}

#[derive(Clone, Copy)]
pub enum LossEffect {
    /// Destroys what the phrase says. `{}` in it stands for the names on the line.
    Loses(LossKind, &'static str),
    /// Runs the queries that it is given.
    Queries(QueryClient),
    Decides(fn(&LossCall) -> Vec<LossFinding>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum RuleAim {
    /// Whatever the tool works on.
    Tool,
    /// The names on the line are those of databases.
    Named,
    Elsewhere,
}

#[derive(Clone, Copy)]
pub struct LossRule {
    /// The subcommand's words. `|` separates alternatives, and `*` ends a prefix. After a leading `...`,
    /// other operands may come before each word.
    pub path: &'static str,
    pub effect: LossEffect,
    /// The rule applies only with one of these options, if there are any.
    pub needs: &'static str,
    pub unless: &'static str,
    pub condition: Option<fn(&LossCall) -> bool>,
    /// The options whose values are the names. Without them the operands are.
    pub named_by: &'static str,
    pub aim: RuleAim,
}

pub const fn tool(names: &'static str, rules: &'static [LossRule]) -> LossTool {
    LossTool {
        names,
        rules,
        grammar: OptionGrammar {
            valued: "",
            single_dash: SingleDash::Letters,
        },
        scope: ToolScope::Project,
        dry_runs: "",
        elsewhere: "",
        settings: "",
        stages: "",
        sqlite: None,
    }
}

/// For the PowerShell module of a cloud.
pub const fn cmdlet(names: &'static str, rules: &'static [LossRule]) -> LossTool {
    tool(names, rules).single_dash_names().hosted()
}

impl LossTool {
    /// Every option whose value a rule reads has to be here. Others need not be.
    pub const fn valued(mut self, options: &'static str) -> Self {
        self.grammar.valued = options;
        self
    }

    pub const fn single_dash_names(mut self) -> Self {
        self.grammar.single_dash = SingleDash::Name;
        self
    }

    pub const fn hosted(mut self) -> Self {
        self.scope = ToolScope::Hosted;
        self
    }

    pub const fn dry_runs(mut self, options: &'static str) -> Self {
        self.dry_runs = options;
        self
    }

    pub const fn elsewhere(mut self, options: &'static str) -> Self {
        self.elsewhere = options;
        self
    }

    pub const fn settings(mut self, options: &'static str) -> Self {
        self.settings = options;
        self
    }

    pub const fn stages(mut self, variables_and_options: &'static str) -> Self {
        self.stages = variables_and_options;
        self
    }

    pub const fn sqlite(mut self, find: SqliteFinder) -> Self {
        self.sqlite = Some(find);
        self
    }
}

const fn with_effect(path: &'static str, effect: LossEffect) -> LossRule {
    LossRule {
        path,
        effect,
        needs: "",
        unless: "",
        condition: None,
        named_by: "",
        aim: RuleAim::Tool,
    }
}

pub const fn loses(path: &'static str, kind: LossKind, what: &'static str) -> LossRule {
    with_effect(path, LossEffect::Loses(kind, what))
}

/// For a framework's command that empties the database in its settings.
pub const fn resets(path: &'static str) -> LossRule {
    loses(path, LossKind::Database, "the data in the app's database")
}

pub const fn queries(path: &'static str, client: QueryClient) -> LossRule {
    with_effect(path, LossEffect::Queries(client))
}

pub const fn decides(path: &'static str, find: fn(&LossCall) -> Vec<LossFinding>) -> LossRule {
    with_effect(path, LossEffect::Decides(find))
}

impl LossRule {
    pub const fn needs(mut self, options: &'static str) -> Self {
        self.needs = options;
        self
    }

    pub const fn unless(mut self, options: &'static str) -> Self {
        self.unless = options;
        self
    }

    pub const fn only_if(mut self, condition: fn(&LossCall) -> bool) -> Self {
        self.condition = Some(condition);
        self
    }

    pub const fn named_by(mut self, options: &'static str) -> Self {
        self.named_by = options;
        self
    }

    pub const fn names_databases(mut self) -> Self {
        self.aim = RuleAim::Named;
        self
    }

    pub const fn elsewhere(mut self) -> Self {
        self.aim = RuleAim::Elsewhere;
        self
    }
}
