//! Carries out one rule for one command.

use super::analysis::Analysis;
use super::effects;
use super::git::discard;
use super::invocation::Invocation;
use super::options::ParsedArguments;
use super::rule::{ProgramRule, RuleEffect};
use crate::shell::risk::Reach;
use crate::shell::syntax::env::Flow;
use crate::shell::syntax::listener::SimpleCommand;
use crate::shell::syntax::word::Word;

/// `command` holds the words after `program`.
pub fn apply(
    analysis: &mut Analysis,
    rule: &ProgramRule,
    program: &str,
    command: &SimpleCommand,
) -> Flow {
    // The wildcards after a wrapper are left for the rule of the command that it runs.
    let words = if rule.is_wrapper() {
        command.words.to_vec()
    } else {
        analysis.match_wildcards(command.words, command.env)
    };
    let call = Invocation {
        program,
        words: &words,
        arguments: rule.parse(&words),
        env: command.env,
        stdin: command.stdin,
    };
    let effect = effect_for(rule, &call.arguments);
    let judge = |analysis: &mut Analysis| {
        judge_options(analysis, rule, effect, &call);
        carry_out(analysis, effect, &call, command.words)
    };
    if effects::account_for(analysis, &call, command.words) {
        analysis.accounted_for(judge)
    } else {
        judge(analysis)
    }
}

/// The effect of the first switch that applies, or else the rule's own.
fn effect_for(rule: &ProgramRule, arguments: &ParsedArguments) -> RuleEffect {
    for &(options, effect) in rule.switches {
        // An option that is not understood could cancel the one that makes the command harmless.
        let may_be_cancelled =
            matches!(effect, RuleEffect::Reads) && !arguments.are_all_understood();
        if arguments.has(options) && !may_be_cancelled {
            return effect;
        }
    }
    let has_too_many_operands = rule
        .max_operands
        .is_some_and(|most| arguments.operands.len() > most);
    match rule.effect {
        RuleEffect::Reads if has_too_many_operands => RuleEffect::Unknown,
        effect => effect,
    }
}

/// Raises the class for what the options do, whatever the effect is.
fn judge_options(
    analysis: &mut Analysis,
    rule: &ProgramRule,
    effect: RuleEffect,
    call: &Invocation,
) {
    let arguments = &call.arguments;
    for file in arguments.values(rule.writes) {
        if !is_standard_output(file) {
            analysis.overwrite(call.program, file, call.env);
        }
    }
    if rule.is_strict
        && let Some(option) = &arguments.unknown_option
    {
        let why = format!("has an option that we do not know: {option}");
        analysis.may_change(call, &why);
    }
    if arguments.may_hide_option && !matches!(effect, RuleEffect::Builtin(_)) {
        analysis.may_change(call, "has an argument that is not known until it runs");
    }
    if rule.is_never_read_only {
        analysis.may_change(call, "may change files");
    }
}

fn is_standard_output(word: &Word) -> bool {
    word.escaped() == "-"
}

/// `patterns` are the call's words before their wildcards were matched.
fn carry_out(
    analysis: &mut Analysis,
    effect: RuleEffect,
    call: &Invocation,
    patterns: &[Word],
) -> Flow {
    match effect {
        RuleEffect::Reads => {}
        RuleEffect::Unknown => analysis.may_change(call, "may change files"),
        RuleEffect::Destroys(reach) => {
            analysis.destroy(call, &call.arguments.operands, reach);
            if matches!(reach, Reach::Whole | Reach::Moved) {
                analysis.note_emptied(patterns, call.env);
            }
        }
        RuleEffect::Overwrites(inputs) => overwrite_operands(analysis, call, inputs),
        RuleEffect::Discards => analysis.destructive(call.program, "discards data"),
        RuleEffect::DiscardsState => discard::state(analysis, call),
        RuleEffect::DiscardsWork => discard::work(analysis, call),
        RuleEffect::Wraps(own_operands) => return run_wrapped(analysis, call, own_operands),
        RuleEffect::Runs(run) => _ = analysis.nested(|analysis| run(analysis, call)),
        RuleEffect::Custom(judge) => {
            let earlier = analysis.risk.targets.len();
            analysis.nested(|analysis| judge(analysis, call));
            let added = &analysis.risk.targets[earlier..];
            if added.iter().any(|target| target.reach == Reach::Moved) {
                analysis.note_emptied(patterns, call.env);
            }
        }
        RuleEffect::Builtin(run) => return run(analysis, call),
    }
    Flow::unchanged(call.env)
}

fn overwrite_operands(analysis: &mut Analysis, call: &Invocation, inputs: usize) {
    for file in call.arguments.operands.iter().skip(inputs) {
        // To a program that takes only outputs, such as `tee`, `-` is a file's name.
        if inputs == 0 || !is_standard_output(file) {
            analysis.overwrite(call.program, file, call.env);
        }
    }
}

fn run_wrapped(analysis: &mut Analysis, call: &Invocation, own_operands: usize) -> Flow {
    let operands = &call.arguments.operands;
    let command = SimpleCommand {
        words: operands.get(own_operands..).unwrap_or_default(),
        env: call.env,
        stdin: call.stdin,
    };
    let flow = analysis.nested(|analysis| analysis.command(&command));
    flow.unwrap_or_else(|| Flow::unchanged(call.env))
}
