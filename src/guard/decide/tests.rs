use super::*;
use crate::git::transfer::Cause;

const USUAL: GatePolicy = GatePolicy {
    block_on_push_failure: true,
    uncovered: Uncovered::Ask,
    pause: None,
};

/// Every combination of facts and settings, with what has to come of it. The first row that fits counts,
/// and `*` fits anything. `gap` means that a target cannot be saved, and a `mute` agent cannot ask. `warn`
/// lets the command run with a warning, and `run` in silence.
const TABLE: &str = "
    danger  backup  forbidden  cover  pause  on-failure  uncovered  agent   outcome
    *       done    no         full   *      *           *          *       run
    *       *       *          *      on     *           *          *       warn
    *       *       yes        *      *      *           *          *       block
    work    failed  *          *      *      block       *          *       block
    *       *       *          full   *      *           *          *       warn
    *       *       *          gap    *      *           warn       *       warn
    *       *       *          gap    *      *           block      *       block
    *       *       *          gap    *      *           ask        mute    block
    *       done    *          gap    *      *           ask        asks    ask
    *       failed  *          gap    *      *           ask        asks    ask+warn";

type Case = (Vec<&'static str>, Facts, GatePolicy);

/// Repeats each case once for each choice.
fn times<T: Clone>(
    cases: Vec<Case>,
    choices: &[(&'static str, T)],
    set: fn(&mut Facts, &mut GatePolicy, T),
) -> Vec<Case> {
    let mut all = Vec::new();
    for case in cases {
        for (label, value) in choices {
            let (mut labels, mut facts, mut policy) = case.clone();
            labels.push(label);
            set(&mut facts, &mut policy, value.clone());
            all.push((labels, facts, policy));
        }
    }
    all
}

fn every_case() -> Vec<Case> {
    let dangers = [
        ("none", Danger::NotDestructive),
        ("none", Danger::NothingAtRisk),
        ("work", Danger::WorkAtRisk),
    ];
    let backups = [
        ("done", Backup::Done),
        ("failed", Backup::Unfinished),
        ("failed", Backup::BrokenSettings("a comma".into())),
        (
            "failed",
            Backup::NotSaved(Failure::new(Cause::Deadline, "")),
        ),
        ("failed", Backup::NotPushed("offline.".into())),
    ];
    let forbidden = [("no", None), ("yes", Some("it takes home.".to_string()))];
    let covers = [("full", vec![]), ("gap", vec!["big".to_string()])];
    let pauses = [("off", None), ("on", Some(Duration::from_secs(90)))];
    let on_failure = [("block", true), ("warn", false)];
    let on_gap = [
        ("ask", Uncovered::Ask),
        ("block", Uncovered::Block),
        ("warn", Uncovered::Warn),
    ];
    let agents = [("asks", true), ("mute", false)];

    let mut cases = vec![(Vec::new(), Facts::default(), USUAL)];
    cases = times(cases, &dangers, |facts, _, value| facts.danger = value);
    cases = times(cases, &backups, |facts, _, value| facts.backup = value);
    cases = times(cases, &forbidden, |facts, _, value| facts.forbidden = value);
    cases = times(cases, &covers, |facts, _, value| facts.uncovered = value);
    cases = times(cases, &pauses, |_, policy, value| policy.pause = value);
    cases = times(cases, &on_failure, |_, policy, value| {
        policy.block_on_push_failure = value
    });
    cases = times(cases, &on_gap, |_, policy, value| policy.uncovered = value);
    times(cases, &agents, |facts, _, value| facts.can_ask = value)
}

fn outcome(facts: &Facts, policy: &GatePolicy) -> &'static str {
    let decision = decide(facts, policy);
    let is_silent = decision.warnings.into_all().is_empty();
    match decision.verdict {
        Verdict::Block(_) => "block",
        Verdict::Ask(_) if is_silent => "ask",
        Verdict::Ask(_) => "ask+warn",
        Verdict::Proceed if is_silent => "run",
        Verdict::Proceed => "warn",
    }
}

#[test]
fn every_case_ends_as_the_table_says() {
    let rows = TABLE.trim().lines().skip(1);
    let rows: Vec<Vec<&str>> = rows.map(|row| row.split_whitespace().collect()).collect();
    let mut is_used = vec![false; rows.len()];
    for (labels, facts, policy) in every_case() {
        let fits = |row: &Vec<&str>| {
            labels
                .iter()
                .zip(row)
                .all(|(label, cell)| *cell == "*" || cell == label)
        };
        let at = rows.iter().position(fits).unwrap();
        is_used[at] = true;
        assert_eq!(
            outcome(&facts, &policy),
            rows[at][labels.len()],
            "{facts:?} {policy:?}"
        );
    }
    assert!(is_used.iter().all(|is_used| *is_used), "{is_used:?}");
}

#[test]
fn a_hook_that_knows_nothing_blocks() {
    assert_eq!(outcome(&Facts::default(), &USUAL), "block");
}

#[test]
fn a_block_gives_the_gravest_reason_and_the_way_out() {
    let mut facts = Facts {
        forbidden: Some("it takes home.".into()),
        uncovered: vec!["a is too large".into(), "b is a device".into()],
        backup: Backup::NotPushed("the remote is down.".into()),
        ..Facts::default()
    };
    let blocked = |reason| {
        Verdict::Block(format!(
            "claude-backup blocked this command: {reason} {ADVICE}"
        ))
    };
    assert_eq!(decide(&facts, &USUAL).verdict, blocked("it takes home."));
    facts.forbidden = None;
    assert_eq!(
        decide(&facts, &USUAL).verdict,
        blocked("the remote is down.")
    );
    facts.backup = Backup::Done;
    assert_eq!(
        decide(&facts, &USUAL).verdict,
        blocked("a is too large; b is a device.")
    );
}

#[test]
fn a_warning_gives_the_reason_and_what_is_left_of_the_pause() {
    let facts = Facts {
        backup: Backup::NotPushed("the remote is down.".into()),
        ..Facts::default()
    };
    let warnings = |policy| decide(&facts, &policy).warnings.into_all();
    assert_eq!(
        warnings(GatePolicy {
            block_on_push_failure: false,
            ..USUAL
        }),
        ["Letting this run without a full backup: the remote is down."]
    );
    assert_eq!(
        warnings(GatePolicy {
            pause: Some(Duration::from_secs(120)),
            ..USUAL
        }),
        [
            "Letting this run without a full backup (paused for another 2 minutes): the remote is down."
        ]
    );
}
