use super::*;

const USUAL: GatePolicy = GatePolicy {
    block_on_push_failure: true,
    uncovered: Uncovered::Ask,
    out_of_reach: Uncovered::Ask,
    pause: None,
    offline: None,
};

/// Every combination of facts and settings, with what has to come of it. The first row that fits counts,
/// and `*` fits anything. `local` is saved and not pushed. `gap` means that a target cannot be saved, and a
/// `mute` agent cannot ask. `warn` lets the command run with a warning, and `run` in silence.
const TABLE: &str = "
    danger  backup  forbidden  cover  pause    on-failure  uncovered  agent  outcome
    *       done    no         full   *        *           *          *      run
    *       *       yes        *      *        *           *          *      block
    *       *       maybe      *      *        *           block      *      block
    *       *       maybe      *      *        *           ask        mute   block
    *       done    maybe      full   *        *           ask        asks   ask
    *       *       maybe      *      on       *           ask        asks   ask+warn
    *       *       *          *      on       *           *          *      warn
    work    failed  *          *      *        block       *          *      block
    work    local   *          *      off      block       *          *      block
    *       *       no         full   *        *           *          *      warn
    *       *       *          *      *        *           warn       *      warn
    *       *       *          gap    *        *           block      *      block
    *       *       *          gap    *        *           ask        mute   block
    *       done    *          gap    *        *           ask        asks   ask
    *       *       *          *      *        *           ask        asks   ask+warn";

fn not_pushed(cause: Cause) -> Backup {
    Backup::NotPushed(Unconfirmed {
        whereabouts: "It is here.".into(),
        failure: Some(Failure::new(cause, "")),
        earlier_failure: Some(Failure::new(Cause::Locked, "a.lock")),
    })
}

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
        ("local", not_pushed(Cause::Refused)),
        ("local", Backup::NotPushed(Unconfirmed::default())),
    ];
    let home = || Some("it takes home".to_string());
    let forbidden = [
        ("no", [None, None]),
        ("yes", [home(), None]),
        ("maybe", [None, home()]),
    ];
    let covers = [("full", vec![]), ("gap", vec!["big".to_string()])];
    let left = Some(Duration::from_secs(90));
    let pauses = [
        ("off", [None, None]),
        ("on", [left, None]),
        ("on", [left, left]),
        ("offline", [None, left]),
    ];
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
    cases = times(cases, &forbidden, |facts, _, value| {
        [facts.forbidden, facts.maybe_forbidden] = value
    });
    cases = times(cases, &covers, |facts, _, value| facts.uncovered = value);
    cases = times(cases, &pauses, |_, policy, value| {
        [policy.pause, policy.offline] = value
    });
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

#[track_caller]
fn block_message(facts: &Facts) -> String {
    match decide(facts, &USUAL).verdict {
        Verdict::Block(message) => message,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_block_gives_the_gravest_reason_and_the_way_out() {
    let mut facts = Facts {
        forbidden: Some("it takes home.".into()),
        uncovered: vec!["a is too large".into(), "b is a device".into()],
        backup: not_pushed(Cause::Unreachable),
        ..Facts::default()
    };
    let message = block_message(&facts);
    assert!(message.starts_with("claude-backup blocked this command: it takes home. "));
    assert!(message.contains("themselves") && !message.contains("pause"));

    facts.forbidden = None;
    let message = block_message(&facts);
    assert!(message.contains("cannot be reached") && message.contains("It is here."));
    assert!(message.contains("`claude-backup pause --offline`") && !message.contains("a.lock"));

    facts.backup = not_pushed(Cause::Deadline);
    assert!(block_message(&facts).contains("a.lock"));
    facts.backup = not_pushed(Cause::Refused);
    assert!(block_message(&facts).contains("`claude-backup pause`"));

    facts.backup = Backup::Done;
    assert!(block_message(&facts).contains(": a is too large; b is a device. "));
}

#[test]
fn a_question_gives_every_reason() {
    let facts = Facts {
        maybe_forbidden: Some("it may take home".into()),
        uncovered: vec!["a is too large".into()],
        backup: Backup::Done,
        can_ask: true,
        ..Facts::default()
    };
    let question = "claude-backup: it may take home. Also, a is too large. Run it anyway?";
    assert_eq!(
        decide(&facts, &USUAL).verdict,
        Verdict::Ask(question.into())
    );
}

#[test]
fn a_warning_gives_the_reason_and_what_is_left_of_the_pause() {
    let facts = Facts {
        backup: Backup::NotPushed(Unconfirmed {
            whereabouts: "It is here.".into(),
            ..Unconfirmed::default()
        }),
        ..Facts::default()
    };
    let left = Some(Duration::from_secs(120));
    for (pause, offline, note) in [
        (None, None, ""),
        (left, None, " (paused for another 2 minutes)"),
        (None, left, " (offline for up to 2 minutes)"),
    ] {
        let policy = GatePolicy {
            block_on_push_failure: false,
            pause,
            offline,
            ..USUAL
        };
        let expected = format!(
            "Letting this run without a full backup{note}: the push was not waited for. It is here."
        );
        assert_eq!(decide(&facts, &policy).warnings.into_all(), [expected]);
    }
}

#[test]
fn what_is_out_of_reach_follows_its_setting_and_is_never_blocked_for_want_of_a_question() {
    let pause = Some(Duration::from_secs(60));
    for (out_of_reach, can_ask, pause, expected) in [
        (Uncovered::Ask, true, None, "ask"),
        (Uncovered::Ask, false, None, "warn"),
        (Uncovered::Ask, true, pause, "warn"),
        (Uncovered::Block, true, None, "block"),
        (Uncovered::Block, false, pause, "warn"),
        (Uncovered::Warn, true, None, "warn"),
    ] {
        let facts = Facts {
            danger: Danger::NotDestructive,
            backup: Backup::Done,
            out_of_reach: Some("it would destroy the database shop.".into()),
            can_ask,
            ..Facts::default()
        };
        let decision = decide(
            &facts,
            &GatePolicy {
                out_of_reach,
                pause,
                ..USUAL
            },
        );
        let (outcome, message) = match decision.verdict {
            Verdict::Proceed => ("warn", decision.warnings.into_all().concat()),
            Verdict::Ask(message) => ("ask", message),
            Verdict::Block(message) => ("block", message),
        };
        assert_eq!(outcome, expected);
        assert!(message.contains("the database shop"), "{message}");
    }
}
