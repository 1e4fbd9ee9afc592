//! Under `encrypt_all` the host sees only ciphertext, and everything still comes back.

use serde_json::json;

use crate::git_state::RICH;
use crate::leaks::new_laptop;
#[cfg(unix)]
use crate::rescue::follow_the_readme;
use crate::sandbox::{PROJECT, Sandbox, files};

/// The key is in `~/key`.
pub fn sealed(script: &str) -> Sandbox {
    let sandbox = Sandbox::with(script);
    sandbox.run("cb init --encrypt | grep AGE-SECRET-KEY > ~/key");
    sandbox
}

/// What a fresh clone of the remote would have to fetch.
fn remote_bytes(sandbox: &Sandbox) -> u64 {
    sandbox.run("git -C $REMOTE pack-objects -q --all --stdout < /dev/null > $ROOT/pack");
    sandbox.root.join("pack").metadata().unwrap().len()
}

#[track_caller]
fn assert_comes_back(sandbox: &Sandbox) {
    let new = new_laptop(sandbox);
    new.run("cb rescue $REMOTE app ~/app --identity ~/key");
    assert_eq!(files(&new.project), files(&sandbox.project));
    assert_eq!(
        new.git_state(&new.project),
        sandbox.git_state(&sandbox.project)
    );
}

#[cfg(unix)]
#[test]
fn the_host_sees_only_age_files_and_the_readme() {
    let sandbox = sealed(PROJECT);
    sandbox.bash(&format!(
        "{RICH} git branch t3lling-branch; cb save -m t3lling-subject; cb doctor || true"
    ));
    let branches = sandbox.there("for-each-ref --format=%(refname:short)");
    for branch in branches.lines().filter(|branch| *branch != "main") {
        let name = branch.strip_prefix("sealed/").unwrap();
        assert!(
            name.bytes()
                .all(|byte| byte.is_ascii_hexdigit() || byte == b'/'),
            "{branch}"
        );
    }
    let seen = sandbox.bash(r#"cd $REMOTE; readme=$(git rev-parse main:README.md)
        git cat-file --batch-all-objects --batch-check | while read -r id kind _; do
            case $kind in
                blob) [ $id = $readme ] || git cat-file blob $id | head -c 21 | grep -qx age-encryption.org/v1 || echo CLEAR ;;
                *) git cat-file -p $id ;;
            esac
        done"#);
    for text in [
        "CLEAR",
        "t3lling",
        "notes",
        "src",
        " app",
        "/app",
        "Snapshot-Id",
        "Store-Id",
    ] {
        assert!(!seen.contains(text), "{text} in {seen}");
    }
    assert_eq!(
        sandbox.bash("grep -rl AGE-SECRET-KEY-1 ~ | grep -v '/key$' || true"),
        ""
    );
    assert_comes_back(&sandbox);
}

#[cfg(unix)]
#[test]
#[ignore = "needs the age program; .ci/run includes it"]
fn the_remotes_readme_opens_a_sealed_project() {
    let sandbox = sealed(PROJECT);
    sandbox.run(&format!(
        "{RICH} cb push; mkdir ~/other; cd ~/other; echo x > f; cb init"
    ));
    follow_the_readme(&sandbox);
    sandbox.run("rm -rf $ROOT/by-hand; sleep 2; echo later > notes.txt; cb push; cb prune --older-than 1s --yes");
    follow_the_readme(&sandbox);
    sandbox.run(
        r#"sed -i.bak 's/"encrypt_all": true/"encrypt_all": false/' ~/.claude/backup-config.json
        rm -rf $ROOT/by-hand; echo last | tee notes.txt > .env; cb push"#,
    );
    follow_the_readme(&sandbox);
}

#[test]
fn the_gate_needs_no_key_and_still_blocks() {
    let sandbox = sealed(PROJECT);
    sandbox.use_ssh(serde_json::from_slice(&std::fs::read(sandbox.config()).unwrap()).unwrap());
    sandbox.run("echo fresh > notes.txt");
    sandbox.act("rm -rf src notes.txt");
    sandbox.run("echo unsent > docs/guide.md; touch $ROOT/down");
    sandbox.verdict("rm -rf docs").exits(2);
    let found =
        sandbox.run("cb -q rescue $REMOTE app ~/out --identity ~/key --at 2; cat ~/out/notes.txt");
    assert_eq!(found, "fresh");
}

#[test]
fn a_one_line_edit_adds_less_than_8_kb() {
    let sandbox = sealed(&format!(
        "{PROJECT} mkdir wide; for n in $(seq 1500); do echo $n > wide/file-$n; done
        head -c 200000 /dev/urandom > wide/long; git add -A; git commit -qm wide"
    ));
    for path in [
        "wide/file-7",
        "wide/long",
        "src/app.py",
        ".env",
        "wide/long",
    ] {
        let before = remote_bytes(&sandbox);
        sandbox.run(&format!("echo one more line >> {path}; cb push"));
        let added = remote_bytes(&sandbox) - before;
        assert!((1..8000).contains(&added), "{path}: {added}");
    }
    assert_comes_back(&sandbox);
}

#[test]
fn what_reads_the_remote_asks_for_the_key_and_changes_nothing() {
    let sandbox = sealed(PROJECT);
    let stranger = Sandbox::empty();
    std::fs::write(sandbox.home.join("wrong"), stranger.run("cb keygen")).unwrap();
    let before = sandbox.there("for-each-ref");
    for command in [
        "verify --remote",
        "prune --path notes.txt --yes",
        "rescue $REMOTE",
        "rescue $REMOTE app",
        "rescue $REMOTE app ~/out",
        "rescue $REMOTE --all ~/out",
    ] {
        sandbox
            .try_run(&format!("cb {command}"))
            .exits(1)
            .says("--identity");
        sandbox
            .try_run(&format!("cb {command} --identity ~/wrong"))
            .exits(1)
            .says("cannot decrypt");
    }
    assert_eq!(sandbox.there("for-each-ref"), before);
    assert!(!sandbox.home.join("out").exists());
    sandbox.run("cb verify --remote --identity ~/key; cb push; cb rescue $REMOTE --identity ~/key | grep '^app'");
    assert!(sandbox.run("cb files").contains("notes.txt"));
}

#[test]
fn a_damaged_store_is_repaired_from_the_sealed_remote() {
    let sandbox = sealed(PROJECT);
    let store = sandbox.store();
    sandbox.run(&format!(
        "rm notes.txt .env; find '{}/objects' -type f -delete",
        store.display()
    ));
    sandbox.cb("verify --repair").exits(1).says("--identity");
    sandbox.run("cb verify --repair --identity ~/key; cb restore 1");
    assert_eq!(sandbox.run("cat notes.txt .env"), "notes\nKEY=s3cr3t-value");
}

#[test]
fn without_a_recipient_nothing_is_pushed() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.configure(json!({"encrypt_all": true}));
    sandbox.cb("push").exits(1).says("keygen");
    sandbox.verdict("rm -rf src").exits(2);
    assert_eq!(sandbox.there("for-each-ref"), "");
}

#[test]
fn switching_it_on_names_what_is_left_in_the_clear_and_prune_removes_that() {
    let sandbox = Sandbox::ready();
    sandbox
        .cb("prune --unencrypted --yes")
        .exits(1)
        .says("only backup");
    let switched = sandbox
        .ok("init --encrypt")
        .says("backup/app")
        .says("prune --unencrypted");
    std::fs::write(sandbox.home.join("key"), switched.out).unwrap();
    sandbox.run("echo aft3rwards > notes.txt; cb push");
    assert!(!sandbox.is_on_remote("aft3rwards"));
    assert_comes_back(&sandbox);
    sandbox.cb("doctor").says("prune --unencrypted");

    sandbox.ok("prune --unencrypted --yes");
    assert!(!sandbox.there("for-each-ref").contains("backup"));
    assert!(!sandbox.cb("doctor").out.contains("--unencrypted"));
    assert_comes_back(&sandbox);
}

#[test]
fn a_remote_that_has_lost_its_branches_gets_them_again() {
    let sandbox = sealed(PROJECT);
    sandbox.run("rm -rf $REMOTE; git init -q --bare $REMOTE; echo more > notes.txt");
    sandbox.act("rm -r docs");
    sandbox.ok("push");
    assert_comes_back(&sandbox);
}

#[test]
fn pruning_by_age_frees_packs_however_they_are_wrapped() {
    let key = "cb keygen > ~/key";
    let encrypt_all = "cb init --encrypt | grep AGE-SECRET-KEY > ~/key";
    for (setup, change) in [
        (key, "head -c 300000 /dev/urandom > data.db"),
        (encrypt_all, "head -c 300000 /dev/urandom > data.db"),
        (encrypt_all, "head -c 300000 /dev/urandom > data.bin"),
        (
            key,
            "head -c 300000 /dev/urandom > data.bin; git add data.bin",
        ),
    ] {
        let sandbox = Sandbox::with(PROJECT);
        sandbox.run(&format!(
            "{setup}; for n in 1 2 3 4 5; do {change}; cb push; done; sleep 2; echo x > f; cb push"
        ));
        assert!(remote_bytes(&sandbox) > 1_500_000);
        sandbox.ok("prune --older-than 1s --yes");
        let left = remote_bytes(&sandbox);
        assert!(left < 700_000, "{setup}; {change}: {left}");
        sandbox
            .run("echo y > f; git commit -qam more; cb push; cb verify --remote --identity ~/key");
        assert_comes_back(&sandbox);
    }
}

#[cfg(unix)]
#[test]
fn pruning_by_age_keeps_the_younger_snapshots_whole() {
    let sandbox = sealed(PROJECT);
    sandbox.bash("for n in 2 3 4; do head -c 300000 /dev/urandom > data.db; cb push; done; sleep 3
        date +%s > ~/cutoff; sleep 1; cp data.db ~/kept
        for n in 5 6; do echo $n > notes.txt; cb push; done
        cb prune --older-than $(( $(date +%s) - $(cat ~/cutoff) + 1 ))s --yes
        cb rescue $REMOTE app ~/out --at 5 --identity ~/key; cmp ~/kept ~/out/data.db; grep -x 5 ~/out/notes.txt");
}

#[test]
fn a_path_can_be_pruned_with_the_key() {
    let sandbox = sealed(PROJECT);
    sandbox.run("echo 2 > other; cb push; cb prune --path notes.txt --yes --identity ~/key");
    let points = sandbox
        .try_run("cb --json rescue $REMOTE app --identity ~/key")
        .exits(0)
        .json();
    for point in points.as_array().unwrap() {
        sandbox.run(&format!(
            "rm -rf ~/out; cb rescue $REMOTE app ~/out --identity ~/key --at {}; test -e ~/out/README.md -a ! -e ~/out/notes.txt",
            point["id"]
        ));
    }
}

#[cfg(unix)]
#[test]
fn the_readme_of_a_remote_that_the_first_release_started_is_brought_up_to_date() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.run(r#"cd $ROOT; tar -xpzf "$SOURCE/tests/data/format-1.tar.gz"; rm -rf $REMOTE; mv format-1/remote.git $REMOTE"#);
    assert!(!sandbox.there("show main:README.md").contains("sealed"));
    sandbox.ok("init --encrypt");
    assert!(sandbox.there("show main:README.md").contains("sealed"));
}

#[test]
fn a_readme_of_the_users_own_is_left_alone() {
    let sandbox = Sandbox::with(&format!("{PROJECT} git push -q $REMOTE main"));
    sandbox.ok("init --encrypt");
    assert_eq!(sandbox.there("show main:README.md"), "readme");
}

#[test]
fn removing_what_is_in_the_clear_spares_other_peoples_backups() {
    for (make, is_clone) in [
        ("git init -q; git commit -qm own --allow-empty", false),
        ("git clone -q $MINE .", true),
    ] {
        let mine = Sandbox::with(PROJECT);
        let mut theirs = Sandbox::empty();
        theirs.remote = mine.remote.clone();
        theirs.run(&format!(
            "MINE='{}'; {make}; echo thesis > t; cb init --remote $REMOTE",
            mine.project.display()
        ));
        if is_clone {
            mine.ok("push");
        }
        mine.ok("init --encrypt");
        mine.ok("prune --unencrypted --yes").says("backup/app");
        assert_eq!(
            mine.there("for-each-ref refs/heads/backup-state")
                .lines()
                .count(),
            1
        );
        theirs.ok("verify --remote");
    }
}

#[test]
fn a_pruned_path_is_taken_out_or_said_to_be_left() {
    let sandbox = sealed(PROJECT);
    sandbox.run("git worktree add -q ../wt; cd ../wt; cb push");
    let pruned = sandbox.try_run("cb prune --path README.md --yes --identity ~/key");
    pruned.exits(0).says("app@wt");

    sandbox.run(r#"sed -i.bak 's/"encrypt_all": true/"encrypt_all": false/' ~/.claude/backup-config.json; echo 2 > f; cb push"#);
    sandbox
        .cb("prune --path notes.txt --yes")
        .exits(1)
        .says("--identity");
    sandbox.run("cb prune --path notes.txt --yes --identity ~/key
        cb rescue $REMOTE app ~/out --at 1 --identity ~/key; test -e ~/out/run.sh -a ! -e ~/out/notes.txt");
}

#[test]
fn a_snapshot_that_is_sent_again_is_listed_once() {
    let sandbox = sealed(PROJECT);
    let numbers = sandbox.run(
        r#"echo 1 > a; cb -q push; sleep 2; cb -q prune --older-than 1s --yes; cb -q push --all
        cb rescue $REMOTE app --identity ~/key --json | grep '"seq"' | grep -o '[0-9]' | xargs"#,
    );
    assert_eq!(numbers, "2 1");
    assert_comes_back(&sandbox);
}

#[test]
fn sealed_pushes_are_split_to_fit_the_hosts_limit() {
    let sandbox = sealed(
        r#"git init -q
        for n in $(seq 12); do head -c 500000 /dev/urandom > f$n; done
        git add -A; git commit -qm big
        git -C "$REMOTE" config receive.maxInputSize 2000000"#,
    );
    assert_eq!(sandbox.ok("push").err, "");
    assert_comes_back(&sandbox);

    sandbox.run("for n in $(seq 8); do head -c 500000 /dev/urandom > f$n; done");
    sandbox.verdict("git checkout .").exits(0);
    assert_comes_back(&sandbox);
}

#[test]
fn a_file_larger_than_one_sealed_chunk_comes_back() {
    let sandbox = sealed("git init -q; head -c 12000000 /dev/urandom > big; git add big");
    sandbox.ok("push");
    let names = sandbox.there("log --all --format= --name-only");
    assert!(names.contains("00002.age"), "{names}");
    assert_comes_back(&sandbox);
}
