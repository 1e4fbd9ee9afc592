//! "Safe" is said only where there is no gap, and each gap's fix closes it.

use serde_json::{Value, json};

use crate::sandbox::{PROJECT, Sandbox, shown, tree};

/// With hooks, a remote on another host, and nothing private.
fn without_gaps() -> Sandbox {
    let sandbox = Sandbox::with(&format!("{PROJECT} rm .env; mkdir -p node_modules/x"));
    #[cfg(unix)]
    sandbox.run("mkfifo pipe");
    sandbox.use_ssh(json!({}));
    sandbox.run("cb install claude-code; cb push");
    sandbox
}

#[track_caller]
fn is_safe(sandbox: &Sandbox) {
    let status = sandbox.ok("status");
    assert!(status.out.starts_with("Safe:"), "{status:?}");
    assert_eq!(sandbox.json("status")["gaps"], json!([]));
}

/// Every front end has to give the same answer.
#[track_caller]
fn has_gap(sandbox: &Sandbox, kind: &str, survives: [&str; 2]) {
    let status = sandbox.json("status");
    assert_eq!(sandbox.gaps(), [kind], "{status:#}");
    let expected = json!({"deleted_file": survives[0], "deleted_project": survives[0], "lost_machine": survives[1]});
    assert_eq!(status["survives"], expected, "{kind}");
    let shown = sandbox
        .ok("status")
        .says(status["gaps"][0]["fix"].as_str().unwrap());
    assert!(shown.out.starts_with("Not "), "{shown:?}");

    let kinds = |answer: &Value| answer["gaps"][0]["kind"].clone();
    assert_eq!(kinds(&sandbox.json("projects")[0]), kind);
    assert_eq!(kinds(&sandbox.cb("--json doctor").json()), kind);
    assert!(!sandbox.cb("doctor").out.contains("You are protected"));
    assert!(sandbox.run("cd; cb status").starts_with("Not "));
}

#[test]
fn safe_is_said_by_all_when_there_is_no_gap() {
    let sandbox = without_gaps();
    is_safe(&sandbox);
    sandbox.ok("doctor").says("You are protected.");
    assert!(sandbox.run("cd; cb status").starts_with("Safe:"));
    let all = sandbox.try_run("cd /; cb status --json").exits(0).json();
    assert_eq!(all["projects"][0]["path"], shown(&sandbox.project));
    assert_eq!((&all["safe"], &all["gaps"]), (&json!(true), &json!([])));
}

#[test]
fn each_gap_is_named_and_its_fix_closes_it() {
    let sandbox = without_gaps();
    for (cause, kind, survives, fix) in [
        (
            "cb uninstall claude-code",
            "no-hooks",
            ["all", "all"],
            "cb install claude-code",
        ),
        ("cb pause", "paused", ["all", "all"], "cb resume"),
        (
            "echo more >> notes.txt",
            "unpushed",
            ["part", "part"],
            "cb push",
        ),
        ("git branch wip", "unpushed", ["part", "part"], "cb push"),
        (
            "echo x > y; cb save --no-push",
            "unpushed",
            ["all", "part"],
            "cb push",
        ),
        (
            "touch $ROOT/down z; cb save || true; rm $ROOT/down",
            "unpushed",
            ["all", "part"],
            "cb push",
        ),
        (
            "truncate -s 20M dev.db; cb push",
            "private-not-pushed",
            ["all", "part"],
            "echo dev.db > .claude-backupignore; cb push",
        ),
        (
            "truncate -s 3G huge.db; cb push",
            "not-saved",
            ["part", "part"],
            "echo '*.db' > .claude-backupignore; cb push",
        ),
        (
            "echo KEY=1 > .env; cb push",
            "private-not-pushed",
            ["all", "part"],
            "cb keygen; cb push",
        ),
    ] {
        sandbox.run(cause);
        has_gap(&sandbox, kind, survives);
        sandbox.run(fix);
        is_safe(&sandbox);
    }
}

#[test]
fn settings_that_leave_a_gap() {
    let sandbox = without_gaps();
    sandbox.use_ssh(json!({"block_on_push_failure": false}));
    has_gap(&sandbox, "not-blocking", ["all", "all"]);
    sandbox.use_ssh(json!({"skip_paths": ["~/app"]}));
    has_gap(&sandbox, "skipped", ["part", "part"]);
    sandbox.configure(json!({"remote_url": ""}));
    has_gap(&sandbox, "no-remote", ["all", "none"]);

    sandbox.configure(json!({}));
    let init = sandbox.ok("init").says("same disk");
    assert!(!init.out.contains("Leaves this machine"));
    has_gap(&sandbox, "same-disk", ["all", "none"]);
    assert_eq!(sandbox.json("status")["safe"], true);
    assert_eq!(sandbox.json("doctor")["protected"], true);
    sandbox.run("mv $REMOTE $ROOT/away");
    has_gap(&sandbox, "remote-missing", ["all", "none"]);

    sandbox.run("echo '{' > ~/.claude/backup-config.json");
    sandbox.ok("projects").says("backup-config.json");
}

#[test]
fn a_plain_folder_is_a_gap_until_it_is_pushed() {
    let sandbox = Sandbox::with("echo a > a");
    sandbox.use_ssh(json!({}));
    sandbox.ok("install claude-code");
    assert_eq!(sandbox.gaps(), ["not-published"]);
    sandbox.act("touch b");
    has_gap(&sandbox, "not-published", ["all", "none"]);
    sandbox.ok("init").says("Leaves this machine");
    is_safe(&sandbox);
}

#[cfg(unix)]
#[test]
fn looking_adds_nothing_to_the_store_and_needs_no_room() {
    let sandbox = without_gaps();
    sandbox.bash("echo more >> notes.txt; head -c 2000000 /dev/urandom > new; git add new; git commit -qm new; rm -r docs");
    let objects = sandbox.store().join("objects");
    let before = tree(&objects, &[]);
    for limit in ["0", "unlimited"] {
        sandbox.bash("git commit -q --allow-empty -m more");
        let status = sandbox
            .try_bash(&format!("ulimit -f {limit}; cb status --json"))
            .exits(0)
            .json();
        assert_eq!(
            json!([
                status["added"],
                status["modified"],
                status["removed"],
                status["safe"]
            ]),
            json!([["new"], ["notes.txt"], ["docs/guide.md"], false])
        );
    }
    assert_eq!(tree(&objects, &[]), before);
}

#[test]
fn what_the_remote_has_lost_is_found_without_a_push() {
    let sandbox = without_gaps();
    for loss in [
        "rm -rf $REMOTE; git init -q --bare -b main $REMOTE",
        "cd $REMOTE; git branch -qD $(git branch --list 'backup-state/*' --format='%(refname:short)')",
    ] {
        sandbox.run(loss);
        assert!(!sandbox.cb("doctor").out.contains("You are protected"));
        assert_eq!(sandbox.gaps(), ["unpushed"]);
        sandbox.ok("push");
        sandbox.run(&format!("({loss}); cb projects --push; cb verify --remote"));
        is_safe(&sandbox);
    }
    sandbox.run("touch $ROOT/down; cb doctor || rm $ROOT/down");
    assert_eq!(sandbox.gaps(), ["unpushed"]);
    sandbox.ok("doctor").says("You are protected");
}

#[test]
fn damage_that_has_been_found_is_a_gap_until_it_is_mended() {
    let sandbox = without_gaps();
    sandbox.run("echo $REMOTE/objects/$(git hash-object notes.txt | sed 's|..|&/|') > ../object; mv $(cat ../object) ../away");
    sandbox.cb("verify --remote").exits(1).says("damaged");
    sandbox.cb("push").exits(1).says("new, empty repository");
    assert_eq!(sandbox.gaps(), ["unpushed"]);
    sandbox.verdict("rm notes.txt").exits(2).says("damaged");
    sandbox.run("mv ../away $(cat ../object); cb verify --remote");
    is_safe(&sandbox);

    let packs = sandbox.store().join("objects/pack");
    sandbox.run(&format!(
        "echo 2 > notes.txt; cb push; pack=$(ls '{}'/*.pack | head -1); chmod u+w $pack; echo x >> $pack",
        packs.display()
    ));
    sandbox.cb("verify").exits(1);
    assert!(sandbox.gaps().contains(&"damaged".into()));
    sandbox.run("cb verify --repair; cb push");
    is_safe(&sandbox);
}

#[test]
fn hooks_that_leave_out_the_shell_are_a_gap() {
    let sandbox = without_gaps();
    sandbox.run("sed -i.old 's/Bash|//' ~/.claude/settings.json");
    has_gap(&sandbox, "no-hooks", ["all", "all"]);
    sandbox.ok("install claude-code");
    is_safe(&sandbox);

    sandbox.use_ssh(json!({"history": "off"}));
    sandbox.try_run("cb push; cb status").says("no git history");
}
