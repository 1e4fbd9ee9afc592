//! rtk shortens the output of the command after it. It has a few subcommands of its own, and runs any other
//! word as a program.

use super::analysis::Analysis;
use super::invocation::Invocation;
use super::rule::RuleEffect::{Reads, Runs, Unknown};
use super::rule::{ProgramRule, rule, under};
use super::runners;
use crate::shell::syntax::dialect::Dialect;
use crate::shell::syntax::listener::SimpleCommand;
use crate::shell::syntax::scan::is_among;
use crate::shell::syntax::word::{self, Word};

const OWN_OPTIONS: &str = "-v -u --verbose --ultra-compact --skip-env";
/// rtk takes these from among its command's words too.
const GLOBAL_OPTIONS: &str = "--ultra-compact --skip-env";

/// A line that rtk cannot parse is run as it stands, so its own readers allow only their own options.
#[rustfmt::skip]
pub static RULES: &[ProgramRule] = &[
    rule("rtk", Runs(pass_on)).only(OWN_OPTIONS).leading(OWN_OPTIONS),
    under("rtk", "proxy", Runs(proxy)).only(OWN_OPTIONS),
    under("rtk", "err test summary run", Runs(through_shell))
        .only(OWN_OPTIONS)
        .when(&[("-c= --command=", Runs(run_option)), ("--shell=", Runs(through_named_shell))]),
    under("rtk", "npm", Runs(npm)).never_read_only(),
    under("rtk", "read", Reads).only("-n -l= -m= --line-numbers --level= --max-lines= --tail-lines="),
    under("rtk", "json", Reads).only("-d= --depth= --keys-only").operands(1),
    under("rtk", "log deps smart", Reads).only("").operands(1),
    under("rtk", "gain", Reads)
        .only("-p -g -H -d -w -m -a -f= --project --graph --history --daily --weekly --monthly \
            --all --format=")
        .operands(0),
    // It may search with ripgrep.
    under("rtk", "grep", Reads).when(&[("--pre= --hostname-bin=", Unknown)]),
    under("rtk", "init config learn trust untrust telemetry verify hook rewrite pipe", Unknown),
];

fn pass_on(analysis: &mut Analysis, call: &Invocation) {
    let mut words = call.arguments.operands.clone();
    words.retain(|word| !is_among(GLOBAL_OPTIONS, word.escaped()));
    run(analysis, call, &words);
}

fn run(analysis: &mut Analysis, call: &Invocation, words: &[Word]) {
    analysis.command(&SimpleCommand {
        words,
        ..runners::wrapped(call)
    });
}

/// A single word is split as a shell would split it.
fn proxy(analysis: &mut Analysis, call: &Invocation) {
    match call.arguments.operands.as_slice() {
        [_] => through_shell(analysis, call),
        words => run(analysis, call, words),
    }
}

/// Some versions join the words for a shell, and others run them as they are.
fn through_shell(analysis: &mut Analysis, call: &Invocation) {
    let words = &call.arguments.operands;
    let is_plain = |word: &Word| {
        word.known()
            .is_some_and(|text| shell_words::quote(&text) == text)
    };
    run(analysis, call, words);
    if !words.iter().all(is_plain) {
        analysis.may_change(call, "may give its words to a shell");
        analysis.script(&word::join(words), Dialect::Bash, call.env);
    }
}

fn through_named_shell(analysis: &mut Analysis, call: &Invocation) {
    analysis.may_change(call, "chooses its shell");
    through_shell(analysis, call);
}

fn run_option(analysis: &mut Analysis, call: &Invocation) {
    analysis.may_change(call, "runs a script");
    runners::command_option(analysis, call);
}

/// `rtk npm build` may mean `npm run build`.
fn npm(analysis: &mut Analysis, call: &Invocation) {
    let program = [Word::literal("npm"), Word::literal("run")];
    run(analysis, call, &[&program[..1], call.words].concat());
    run(analysis, call, &[&program[..], call.words].concat());
}
