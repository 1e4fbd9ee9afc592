//! Finds and applies the rules for what one command destroys out of reach.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::call::{LossCall, LossFinding};
use super::line::ToolLine;
use super::tool::{LossEffect, LossRule, LossTool, RuleAim};
use super::{aim, carried, databases, frameworks, names, packages, runners, services};
use crate::shell::engine::DatabaseEngine;
use crate::shell::out_of_reach::{Aim, LossKind, OutOfReach};
use crate::shell::rules::analysis::Analysis;
use crate::shell::rules::streams::StreamPart;
use crate::shell::syntax::listener::SimpleCommand;
use crate::shell::syntax::scan::before;
use crate::shell::syntax::word::{Word, is_marker};

/// A tool that lacks one of these refuses to run with it.
const NO_ACTION: &str = "--help -help -? --dry-run --dryrun -dry-run -dryrun --pretend --what-if \
    -whatif --generate-cli-skeleton";

/// The rules for files do not take `npx.cmd` for `npx`.
const ENDINGS: &[&str] = &[".cmd", ".bat", ".ps1", ".phar"];

static TOOLS: LazyLock<HashMap<&str, Vec<&LossTool>>> = LazyLock::new(|| {
    let mut index: HashMap<&str, Vec<&LossTool>> = HashMap::new();
    let tables = [databases::TOOLS, frameworks::TOOLS, services::TOOLS];
    for tool in tables.into_iter().flatten() {
        for name in tool.names.split_whitespace() {
            index.entry(name).or_default().push(tool);
        }
    }
    index
});

/// `name` is the program's, as the rules for files have it.
pub fn judge(analysis: &mut Analysis, name: &str, command: &SimpleCommand) {
    if let Some(bare) = ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)) {
        let words = &[&[Word::literal(bare)], &command.words[1..]].concat();
        return analysis.for_losses_only(|inner| {
            inner.command(&SimpleCommand { words, ..*command });
        });
    }
    let name = tool_name(name, &command.words[0]);
    let earlier = analysis.losses.all.len();
    for tool in TOOLS.get(name.as_str()).into_iter().flatten() {
        let outcome = outcome_of(tool, analysis, command);
        for loss in outcome.losses {
            let engine = DatabaseEngine::of_program(&name);
            analysis.losses.add(OutOfReach { engine, ..loss });
        }
        if let Some(text) = outcome.printed {
            analysis.streams.printed = vec![StreamPart::Text(text.into())];
        }
    }
    carried::note_plan(analysis, &name, &command.words[1..]);
    if analysis.losses.all.len() > earlier {
        let bare = [&[Word::literal(&name)], &command.words[1..]].concat();
        return analysis.losses.spell(earlier, &bare);
    }
    runners::look_inside(analysis, &name, command);
    packages::look_inside(analysis, &name, command);
}

/// What a wrapper such as `sudo` runs may start with variables. A word that is not known may be some of those,
/// or another wrapper.
pub fn look_past_variables(analysis: &mut Analysis, command: &SimpleCommand) {
    let may_assign = |word: &&Word| {
        word.escaped()
            .contains(|letter| letter == '=' || is_marker(letter))
    };
    let count = command.words.iter().take_while(may_assign).count();
    let (assignments, words) = command.words.split_at(count);
    if assignments.is_empty() || words.is_empty() {
        return;
    }
    let mut env = command.env.clone();
    for word in assignments {
        env.assign(word);
    }
    analysis.for_losses_only(|inner| {
        inner.command(&SimpleCommand {
            words,
            env: &env,
            stdin: command.stdin,
        });
    });
}

/// Without a version, and the package's name for a file in `node_modules`.
fn tool_name(name: &str, written: &Word) -> String {
    let written = written.text();
    if let Some((_, inside)) = written.rsplit_once("node_modules/")
        && !inside.starts_with(['.', '@'])
    {
        return before(inside, &['/']).into();
    }
    before(name, &['@']).into()
}

#[derive(Default)]
struct ToolOutcome {
    losses: Vec<OutOfReach>,
    printed: Option<String>,
}

fn outcome_of(tool: &LossTool, analysis: &Analysis, command: &SimpleCommand) -> ToolOutcome {
    let line = ToolLine::parse(&command.words[1..], tool.grammar);
    if only_tells(tool, &line) {
        return ToolOutcome::default();
    }
    for rule in tool.rules {
        let Some(operands) = line.after(rule.path) else {
            continue;
        };
        let call = LossCall {
            program: &command.words[0],
            line: &line,
            operands,
            env: command.env,
            analysis,
        };
        if applies(rule, &call) {
            let findings = findings_by(rule, &call).into_iter();
            let losses = findings.filter_map(|found| settled(tool, &call, found));
            return ToolOutcome {
                losses: losses.collect(),
                printed: match rule.effect {
                    LossEffect::Queries(client) => client.output(&call),
                    _ => None,
                },
            };
        }
    }
    ToolOutcome::default()
}

fn only_tells(tool: &LossTool, line: &ToolLine) -> bool {
    let is_bare_h = |(name, value): &(String, Option<String>)| name == "-h" && value.is_none();
    let operands = || line.operands.iter().map(|word| word.text.as_str());
    line.has(NO_ACTION)
        || line.has(tool.dry_runs)
        || line.options.iter().any(is_bare_h)
        || operands().next() == Some("help")
        || (tool.names.starts_with("aws") && operands().next_back() == Some("help"))
}

fn applies(rule: &LossRule, call: &LossCall) -> bool {
    (rule.needs.is_empty() || call.line.has(rule.needs))
        && !call.line.has(rule.unless)
        && rule.condition.is_none_or(|holds| holds(call))
}

fn findings_by(rule: &LossRule, call: &LossCall) -> Vec<LossFinding> {
    match rule.effect {
        LossEffect::Loses(kind, phrase) => vec![plain_finding(rule, call, kind, phrase)],
        LossEffect::Queries(client) => client.findings(call),
        LossEffect::Decides(find) => find(call),
    }
}

fn plain_finding(rule: &LossRule, call: &LossCall, kind: LossKind, phrase: &str) -> LossFinding {
    let given = match rule.named_by {
        "" => call.names(),
        options => call.line.values(options).collect(),
    };
    // A name such as `postgres://host/shop` or `host=db dbname=shop` says more than which database.
    let is_plain = |name: &&str| !name.contains([':', '=', '/']);
    let aim = match rule.aim {
        RuleAim::Tool => Aim::Default,
        RuleAim::Named if !given.is_empty() && given.iter().all(is_plain) => {
            Aim::Databases(given.iter().map(|name| name.to_string()).collect())
        }
        RuleAim::Named | RuleAim::Elsewhere => Aim::Elsewhere,
    };
    LossFinding {
        kind,
        what: names::fill(phrase, &given),
        aim,
    }
}

fn settled(tool: &LossTool, call: &LossCall, found: LossFinding) -> Option<OutOfReach> {
    Some(OutOfReach {
        kind: found.kind,
        what: found.what,
        spellings: Vec::new(),
        aim: aim::settle(tool, call, found.aim)?,
        chosen_settings: aim::chosen_settings(tool, call),
        engine: None,
    })
}
