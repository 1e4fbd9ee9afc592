use serde_json::{Value, json};

use crate::sandbox::{PROJECT, Sandbox, files, in_gits_shell};

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[key].clone())
        .collect()
}

fn three_versions() -> Sandbox {
    let sandbox = Sandbox::ready();
    sandbox.run("echo two > notes.txt; cb save -m second -n good; echo x > other; cb save; echo three > notes.txt; cb save");
    sandbox
}

#[test]
fn every_kind_of_ref_resolves() {
    let sandbox = three_versions();
    let id = sandbox.json("list")[2]["id"].as_str().unwrap()[..12].to_string();
    for (reference, content) in [
        ("1", "notes"),
        ("good", "two"),
        (&id, "two"),
        ("latest", "three"),
        ("latest~3", "notes"),
        ("~1", "two"),
        ("@0s", "three"),
    ] {
        assert_eq!(
            sandbox
                .ok(&format!("show {reference} notes.txt"))
                .out
                .trim(),
            content
        );
    }
    for reference in ["99", "~9", "@1h", "nonsense"] {
        sandbox.cb(&format!("show {reference} notes.txt")).exits(1);
    }
    sandbox.cb("name 1 123").exits(2);
    sandbox.run("cb name 4 good; cb show good notes.txt | grep three; cb name 4 ''; cb show good notes.txt | grep two; cb pin 1");
    assert_eq!(column(&sandbox.json("list --pinned"), "seq"), json!([1]));
    assert_eq!(
        column(&sandbox.json("list --grep SECOND --since 1h"), "name"),
        json!(["good"])
    );
}

#[test]
fn status_and_diff_compare_with_the_working_tree() {
    let sandbox = three_versions();
    sandbox
        .ok("status --exit-code")
        .says("all of your work would survive a deleted file");
    sandbox.run("rm README.md; echo new > new; echo four > notes.txt");
    let status = sandbox.cb("status --json --exit-code").exits(1).json();
    assert_eq!(
        [&status["added"], &status["removed"], &status["modified"]],
        [
            &json!(["new"]),
            &json!(["README.md"]),
            &json!(["notes.txt"])
        ]
    );
    assert_eq!(sandbox.json("diff 1 3")["added"], json!(["other"]));
    assert_eq!(
        sandbox.ok("diff 1 wt notes.txt").out,
        "--- a/notes.txt\n+++ b/notes.txt\n@@ -1,1 +1,1 @@\n-notes\n+four\n"
    );
    assert_eq!(sandbox.numbers().len(), 4, "looking takes no snapshot");
}

#[cfg(unix)]
#[test]
fn find_gives_each_version_once_with_a_command_that_works() {
    let sandbox = three_versions();
    for pattern in ["notes.txt", "NOTE", "'*.txt'"] {
        assert_eq!(
            column(&sandbox.json(&format!("find {pattern}")), "seq"),
            json!([4, 3, 1])
        );
    }
    assert_eq!(
        column(&sandbox.json("find src"), "path"),
        json!(["src/app.py", "src/util.py"])
    );
    sandbox.bash(r#"echo odd > $'-it\'s \e[31m'; cb save; rm -- -it*"#);
    sandbox.bash(
        sandbox.json("find --content odd")[0]["restore"]
            .as_str()
            .unwrap(),
    );
    assert_eq!(sandbox.read("-it's \x1b[31m").as_deref(), Some("odd\n"));
    sandbox.act("rm ./-it* # \x1b[2J");
    for command in [
        "find it", "files 5", "diff 5", "log", "log 2", "list", "status 5", "undo",
    ] {
        assert!(!sandbox.ok(command).out.contains('\x1b'), "{command}");
    }
}

#[test]
fn bisect_finds_a_file_that_came_and_went() {
    let sandbox = Sandbox::with(
        "mkdir sub; for n in $(seq 16); do echo $n > sub/n; [ ! $n = 5 ] || touch sub/f; [ ! $n = 8 ] || rm sub/f; cb save; done",
    );
    assert_eq!(
        sandbox.run(&format!(
            "cd sub; cb bisect -- {}",
            in_gits_shell("echo noise; test -f f && rm n")
        )),
        sandbox.json("list")[9]["id"]
    );
    sandbox.cb("bisect -- git nothing").exits(1);
    assert_eq!(sandbox.read("sub/n").as_deref(), Some("16\n"));
}

#[cfg(unix)]
#[test]
fn archives_round_trip_through_tar() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} mkdir -p $(seq -s / 60); head -c 1500001 /dev/urandom > $(seq -s / 60)/deep; cb save"
    ));
    let before = files(&sandbox.project);
    sandbox.run("mkdir ../x; cb export - -z | tar -xpzf - -C ../x; COPYFILE_DISABLE=1 tar -cf - -C ../x . | cb import - --name back; cb restore back --into ../y");
    assert_eq!(
        [
            files(&sandbox.home.join("x")),
            files(&sandbox.home.join("y")),
            files(&sandbox.project)
        ],
        [before.clone(), before.clone(), before]
    );
    sandbox.ok("push");
    assert!(!sandbox.is_on_remote("s3cr3t"));
}

#[test]
fn unsafe_or_oversized_archives_are_refused() {
    let sandbox = Sandbox::ready();
    for (name, size, complaint) in [
        ("../evil", 0, "outside"),
        ("/etc/evil", 0, "absolute"),
        ("huge", 3 << 30, "2 GB"),
        ("cut", 9000, "not a whole"),
    ] {
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(size);
        header.set_cksum();
        std::fs::write(
            sandbox.home.join("bad.tar"),
            [header.as_bytes(), &[0; 1024][..]].concat(),
        )
        .unwrap();
        sandbox.cb("import ../bad.tar").exits(1).says(complaint);
    }
    assert_eq!(sandbox.numbers(), [1]);
}

#[test]
fn the_ledger_has_every_action_and_no_credential() {
    let sandbox = Sandbox::ready();
    let write = |path: &str| {
        sandbox.payload(
            "PreToolUse",
            "Write",
            json!({"file_path": sandbox.project.join(path)}),
        )
    };
    sandbox.between(write("new.txt"), "echo a > new.txt");
    sandbox.between(write("new.txt"), "echo b > new.txt");
    sandbox.act("API_TOKEN=hunter2 rm new.txt");
    sandbox.act("ls");
    sandbox
        .hook(&sandbox.payload(
            "PostToolUseFailure",
            "WebFetch",
            json!({"url": "https://example.invalid/?token=hunter2"}),
        ))
        .is_silent();
    sandbox.ok("undo");
    let log = sandbox.json("log");
    assert_eq!(
        column(&log, "kind"),
        json!([
            "undo",
            "network",
            "command",
            "file_delete",
            "file_write",
            "file_create"
        ])
    );
    assert_eq!(
        column(&log, "reversible"),
        json!([true, false, false, true, true, true])
    );
    assert!(log[4]["changed"] == json!(["new.txt"]) && !log.to_string().contains("hunter2"));
    assert_eq!(
        column(
            &sandbox.json("log --kind network --agent claude-code --session on"),
            "failed"
        ),
        json!([true])
    );
    sandbox.ok("log 2").says("-a\n+b");
    let spans = sandbox.ok("log --otel --session one").json()["resourceSpans"][0]["scopeSpans"][0]
        ["spans"]
        .clone();
    assert_eq!(
        (&spans[0]["name"], &spans[0]["parentSpanId"]),
        (&json!("execute_tool Write"), &spans[5]["spanId"])
    );
}

#[cfg(unix)]
#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::with_bash("seq 200000 > long; cb save; echo > long");
    sandbox.try_bash("set -o pipefail; cb show 1 long | head -1 >/dev/null; cb diff 1 long | head -1 >/dev/null; cb export - | head -c 1 >/dev/null").is_silent();
}

/// What a snapshot's ref can be damaged into: the id of a commit that is lost, and no id at all.
const DAMAGED_REFS: [&str; 2] = ["1234567890123456789012345678901234567890\n", "garbage"];

fn damage(sandbox: &Sandbox, seq: u64, content: &str) {
    std::fs::write(
        sandbox.store().join(format!("refs/snapshots/{seq}")),
        content,
    )
    .unwrap();
}

#[test]
fn searches_go_on_past_a_damaged_snapshot_and_say_so() {
    for content in DAMAGED_REFS {
        let sandbox = Sandbox::ready();
        sandbox.act("echo two > notes.txt; echo x > brief");
        sandbox.act("rm notes.txt brief");
        sandbox.act("touch later");
        damage(&sandbox, 2, content);
        let warned = |command: &str, code: i32| {
            let ran = sandbox.cb(command).exits(code);
            assert!(
                ran.err.contains("snapshot 2 is damaged"),
                "{command}: {ran:?}"
            );
            ran
        };
        assert_eq!(
            column(&warned("--json list", 0).json(), "seq"),
            json!([4, 3, 1])
        );
        assert_eq!(
            column(&warned("--json find notes", 0).json(), "seq"),
            json!([1])
        );
        assert_eq!(warned("show notes.txt", 0).out, "notes\n");
        warned(
            &format!("bisect -- {}", in_gits_shell("test -f notes.txt")),
            0,
        );
        warned("find brief", 1).says("No readable snapshot");
        warned("show brief", 1).says("no readable snapshot");
        warned("recover brief", 1).says("no readable snapshot");

        let log = sandbox
            .ok("log")
            .says("what action 2 changed cannot be read");
        assert!(
            log.out.contains("unknown")
                && log.out.contains("later")
                && !log.out.contains("nothing")
        );
        sandbox.cb("undo 2").exits(1).says("cannot be read");

        assert_eq!(
            sandbox.ok("show later").err,
            "",
            "an older snapshot cannot have a newer version"
        );
        warned("-q recover notes.txt", 0);
        assert_eq!(sandbox.read("notes.txt").as_deref(), Some("notes\n"));
    }
}

#[test]
fn an_older_snapshot_never_stands_in_for_a_damaged_one() {
    for content in DAMAGED_REFS {
        let sandbox = three_versions();
        damage(&sandbox, 4, content);
        for command in [
            "show ~0 notes.txt",
            "show @0s notes.txt",
            "restore latest~0",
        ] {
            sandbox.cb(command).exits(1).says("snapshot 4 is damaged");
        }
        assert_eq!(sandbox.ok("show ~1 notes.txt").out, "two\n");
        assert_eq!(sandbox.read("notes.txt").as_deref(), Some("three\n"));
    }
}

#[test]
fn commands_that_default_to_the_newest_snapshot_fail_if_it_is_damaged() {
    for content in DAMAGED_REFS {
        let sandbox = three_versions();
        damage(&sandbox, 4, content);
        for command in [
            "restore",
            "restore notes.txt",
            "restore latest",
            "files",
            "diff",
            "status",
            "export ../out.tar",
        ] {
            sandbox.cb(command).exits(1).says("damaged");
        }
        assert_eq!(sandbox.read("notes.txt").as_deref(), Some("three\n"));
        sandbox.ok("restore 1");
        assert_eq!(sandbox.read("notes.txt").as_deref(), Some("notes\n"));
    }
}

#[cfg(unix)]
#[test]
fn snapshots_that_cannot_be_listed_are_not_taken_for_none() {
    let sandbox = three_versions();
    let refs = sandbox.store().join("refs/snapshots");
    for command in ["list", "find notes", "recover notes"] {
        let script = format!("chmod 000 '{}'; claude-backup {command}", refs.display());
        sandbox.as_a_user(&script).exits(1).says("could not read");
    }
}
