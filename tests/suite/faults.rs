use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Instant;

use crate::sandbox::{BINARY, PROJECT, Sandbox, files};

/// Starts the command and kills it after `delay` seconds. Returns whether it was still running.
fn kill_after(sandbox: &Sandbox, arguments: &[&str], delay: f64) -> bool {
    let mut command = sandbox.command(BINARY);
    command
        .args(arguments)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let started = Instant::now();
    while started.elapsed().as_secs_f64() < delay {
        if let Some(status) = child.try_wait().unwrap() {
            assert!(status.success(), "{arguments:?}");
            return false;
        }
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    true
}

/// Each pinned snapshot has to hold the files that it was taken of.
fn check_and_unpin(sandbox: &Sandbox, pinned: Vec<(String, BTreeMap<PathBuf, String>)>) {
    sandbox.run(&format!(
        "cb push; cb verify --remote; git -C \"$REMOTE\" fsck
        git -C '{}' fsck --no-dangling || {{ sleep 2; git -C '{0}' fsck; }}",
        sandbox.store().display()
    ));
    for (seq, expected) in pinned {
        sandbox.run(&format!(
            "rm -rf ../check; cb restore {seq} --into ../check; cb unpin {seq}"
        ));
        assert_eq!(
            files(&sandbox.home.join("check")),
            expected,
            "snapshot {seq}"
        );
    }
}

/// `KILLS=1000 cargo test --release sigkill -- --nocapture` is the long run.
#[test]
fn sigkill_at_any_point_loses_nothing() {
    const RESTORE: usize = 2;
    let kills: usize = std::env::var("KILLS").map_or(40, |count| count.parse().unwrap());
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} mkdir many; for n in $(seq 100); do echo $n > many/$n; done"
    ));
    // The remote's own housekeeping would move objects from under `git fsck`.
    sandbox.there("config receive.autogc false");
    let mut random = fastrand::Rng::with_seed(5);
    let mut pinned = Vec::new();
    let mut longest = [0.1f64; 4];
    let mut killed = 0;
    let mut round = 0;
    while killed < kills {
        round += 1;
        let last = random.u8(4..100);
        sandbox.run(&format!(
            "for n in 1 2 3 {last}; do echo {round} >> many/$n; done"
        ));
        let seq = sandbox.json("save --no-push")["seq"].to_string();
        sandbox.ok(&format!("pin {seq}"));
        let saved = files(&sandbox.project);

        let commands: [&[&str]; 4] = [
            &["save"],
            &["push"],
            &["restore", &seq, "--clean"],
            &["gc", "--keep", "2"],
        ];
        let which = random.usize(..commands.len());
        sandbox.run(match which {
            RESTORE => "rm -r many",
            _ => "echo x >> notes.txt; git commit -q --allow-empty -m x",
        });
        // The delays adapt, so that they spread over each command's whole run on any machine.
        if kill_after(&sandbox, commands[which], random.f64() * longest[which]) {
            killed += 1;
            longest[which] *= 1.1;
        } else {
            longest[which] *= 0.8;
        }
        sandbox.ok(&commands[which].join(" "));
        if which == RESTORE {
            assert_eq!(files(&sandbox.project), saved, "round {round}");
        }
        pinned.push((seq, saved));
        if round % 10 == 0 || killed == kills {
            check_and_unpin(&sandbox, std::mem::take(&mut pinned));
        }
    }
    println!("{killed} kills in {round} rounds");
}

#[cfg(unix)]
#[test]
fn a_disk_that_takes_no_more_blocks_and_loses_nothing() {
    let sandbox = Sandbox::ready();
    std::fs::write(
        sandbox.root.join("payload"),
        sandbox
            .payload(
                "PreToolUse",
                "Bash",
                serde_json::json!({"command": "rm big"}),
            )
            .to_string(),
    )
    .unwrap();
    sandbox.bash("head -c 900000 /dev/urandom > big");
    sandbox
        .try_bash(r#"ulimit -f 100; cb hook < "$ROOT/payload""#)
        .exits(2)
        .says("could not write");
    sandbox
        .try_bash(r#"ulimit -f 0; cb pause; cb hook < "$ROOT/payload""#)
        .exits(0)
        .says("systemMessage");
    sandbox.bash("cb verify; cb save; cb show big | cmp - big");
}

#[cfg(unix)]
#[test]
fn a_project_with_more_packs_than_may_be_open_is_saved_whole() {
    let sandbox = Sandbox::with_bash(
        "git init -q; for n in $(seq 150); do echo $n > f$n; done; git add -A; git commit -qm packs
         git ls-files -s | while read _ id _; do echo $id | git pack-objects -q .git/objects/pack/pack; done",
    );
    sandbox.bash("ulimit -n 100; cb save --no-push; cb restore latest --into ../copy");
    assert_eq!(files(&sandbox.home.join("copy")), files(&sandbox.project));
}

#[cfg(unix)]
#[test]
fn running_out_of_open_files_fails_a_snapshot_and_never_thins_it() {
    // The walk holds each folder on the way open, so the limit strikes at every kind of step in turn.
    let sandbox = Sandbox::with_bash(
        "git init -q; for n in $(seq 24); do
           mkdir d; cd d; echo $n > work; echo secret$n > key$n; echo \"key$n filter=crypt\" > .gitattributes
         done",
    );
    let (mut failed, mut saved) = (0, 0);
    for limit in 16..56 {
        let ran = sandbox.try_bash(&format!(
            "export CLAUDE_BACKUP_HOME=~/data/{limit}
             (ulimit -n {limit}; cb save -q --no-push); cb status latest --json"
        ));
        if ran.code != 0 {
            ran.exits(1).says("(os error 24)");
            failed += 1;
            continue;
        }
        let status = ran.json();
        assert_eq!(status["omitted"], serde_json::json!([]), "{limit}");
        assert_eq!(
            status["local_only"]
                .to_string()
                .matches("git filter")
                .count(),
            24,
            "{limit}"
        );
        saved += 1;
    }
    assert!(failed > 0 && saved > 0, "{failed} {saved}");
}

#[test]
fn a_block_over_a_damaged_copy_of_the_history_names_the_repair() {
    let sandbox = Sandbox::with(
        "git init -q; head -c 90000 /dev/urandom > a; git add -A; git commit -qm a; git rm -q a; echo b > b
         git add -A; git commit -qm b; git gc -q",
    );
    sandbox.run("cb save --no-push
        printf ZZZZ | dd of=$(ls ~/data/history/*.git/objects/pack/*.pack) bs=1 seek=40000 conv=notrunc");
    sandbox
        .verdict("rm -rf .git")
        .exits(2)
        .says("claude-backup verify --repair");
    sandbox.run("cb verify --repair; cb push");
    sandbox.verdict("rm -rf .git").exits(0);
}

#[cfg(unix)]
#[test]
fn a_read_only_store_blocks_and_can_still_be_paused_and_restored_from() {
    let sandbox = Sandbox::ready();
    std::fs::write(
        sandbox.root.join("payload"),
        sandbox
            .payload(
                "PreToolUse",
                "Bash",
                serde_json::json!({"command": "rm notes.txt"}),
            )
            .to_string(),
    )
    .unwrap();
    sandbox.run("echo x > notes.txt; rm -r src; chmod -R a-w ~/data");
    sandbox
        .as_a_user(r#"claude-backup hook < "$ROOT/payload""#)
        .exits(2);
    sandbox.as_a_user(r#"claude-backup pause; claude-backup hook < "$ROOT/payload"; claude-backup list; claude-backup restore 1 src --no-backup"#).exits(0);
    assert!(sandbox.read("src/app.py").is_some());
}

#[cfg(unix)]
#[test]
fn files_that_change_grow_or_vanish_during_a_scan_never_fail_it() {
    let sandbox = Sandbox::ready();
    sandbox.bash(
        "touch ../go; (while [ -e ../go ]; do mkdir -p d/e; head -c 1500000 /dev/urandom > d/e/f; seq 999 >> grows; : > d/e/f; rm -rf d; echo x > d; rm d; done) &
        trap 'rm -f ../go' EXIT; for n in $(seq 25); do cb save --no-push; done; rm ../go; wait; cb save; cb verify; cb restore latest --into ../out",
    );
    assert_eq!(files(&sandbox.home.join("out")), files(&sandbox.project));
}

#[test]
fn sixteen_hooks_at_once_beside_gc_and_a_push() {
    let sandbox = Sandbox::ready();
    std::thread::scope(|scope| {
        let sandbox = &sandbox;
        scope.spawn(|| sandbox.run("for n in 1 2 3; do cb gc --keep 1; done"));
        scope.spawn(|| sandbox.run("for n in 1 2 3; do cb push; done"));
        for number in 0..16 {
            scope.spawn(move || {
                sandbox.run(&format!("echo {number} > file{number}"));
                sandbox.verdict(&format!("rm file{number}")).is_silent();
                assert_eq!(
                    sandbox.there(&format!("show backup/app:file{number}")),
                    number.to_string()
                );
            });
        }
    });
    sandbox.run(&format!(
        "cb verify --remote; git -C '{}' fsck",
        sandbox.store().display()
    ));
}

#[test]
fn the_ledgers_log_stays_short_however_many_hooks_run() {
    let sandbox = Sandbox::ready();
    for number in 0..80 {
        sandbox.act(&format!("touch file{number}"));
    }
    let log =
        std::fs::metadata(sandbox.store().join("ledger.sqlite-wal")).map_or(0, |log| log.len());
    assert!(log < 400_000, "{log} bytes");
    assert_eq!(
        sandbox.json("log --limit 100").as_array().unwrap().len(),
        80
    );
}

#[test]
fn gc_waits_for_a_short_upload_and_lets_pushes_by() {
    let sandbox = Sandbox::ready();
    sandbox.run("for n in 1 2 3; do echo $n > notes.txt; cb save; done");
    let upload = std::fs::File::open(sandbox.store().join("locks/state")).unwrap();
    upload.lock().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| sandbox.run("cb gc --keep 1"));
        sandbox.until(|| sandbox.numbers().len() == 1);
        sandbox.run("sleep 1; echo 4 > notes.txt");
        sandbox.verdict("rm notes.txt").is_silent();
        assert_eq!(sandbox.there("show backup/app:notes.txt"), "4");
        drop(upload);
    });
    sandbox.run("cb verify");
}

#[cfg(unix)]
#[test]
#[ignore = "needs faketime; .ci/run includes it"]
fn the_clock_stepping_back_and_months_passing() {
    let sandbox = Sandbox::with_bash(PROJECT);
    sandbox.configure(serde_json::json!({"throttle_minutes": 0.02}));
    let at = |offset: &str, arguments: &str| {
        sandbox.bash(&format!("echo {offset} > notes.txt; NO_FAKE_STAT=1 DONT_FAKE_MONOTONIC=1 faketime -f {offset} claude-backup {arguments}"))
    };
    at("+400d", "save");
    sandbox.act("echo now >> notes.txt");
    sandbox.until(|| sandbox.there("show backup/app:notes.txt") == "+400d\nnow");
    assert_eq!(
        sandbox.bash("cb -q gc; cb show latest notes.txt; cb show 1 notes.txt"),
        "+400d\nnow\n+400d"
    );

    // Upkeep for one project reaches another, long deleted.
    sandbox.bash("git init -q ../gone; cd ../gone; for n in 1 2 3; do echo $n > f; cb save; done; cb name 1 kept; cd ..; rm -rf gone");
    at("+900d", "save");
    sandbox.until(|| {
        sandbox.bash("cb -C ../gone list --json | grep -c '\"seq\"'") == "2"
            && sandbox.numbers() == [3]
    });
}

#[test]
fn a_pack_that_only_git_cannot_read_is_not_taken_for_a_race() {
    let sandbox = Sandbox::ready();
    sandbox.run("ls ~/data/stores/app*/objects/pack/*.pack > ~/packs; echo 2 > notes.txt; cb save --no-push");
    for pack in sandbox.run("chmod u+w $(cat ~/packs); cat ~/packs").lines() {
        let mut content = std::fs::read(pack).unwrap();
        *content.last_mut().unwrap() ^= 1;
        std::fs::write(pack, content).unwrap();
    }
    sandbox.cb("push").exits(1).says("verify --repair");
    sandbox.run("cb verify --repair; cb push");
    assert_eq!(sandbox.there("show backup/app:notes.txt"), "2");
}
