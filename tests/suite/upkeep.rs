use std::collections::BTreeSet;

use serde_json::json;

use crate::data::size_of;
use crate::sandbox::{PROJECT, Sandbox};

const FIVE_LARGE: &str = "for n in 1 2 3 4 5; do head -c 1000000 /dev/urandom > big; cp big ../big$n; cb save -m $n; done";

fn kilobytes(sandbox: &Sandbox) -> usize {
    size_of(&sandbox.data.join("stores")) / 1024
}

/// Flips bytes in the middle of the largest pack.
fn corrupt(sandbox: &Sandbox) {
    let packs = std::fs::read_dir(sandbox.store().join("objects/pack"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pack = packs
        .max_by_key(|path| path.metadata().unwrap().len())
        .unwrap();
    let mut bytes = std::fs::read(&pack).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle..middle + 8]
        .iter_mut()
        .for_each(|byte| *byte ^= 0xff);
    std::fs::remove_file(&pack)
        .and_then(|()| std::fs::write(&pack, bytes))
        .unwrap();
}

#[test]
fn gc_frees_pushed_data_and_a_dropped_snapshot_is_fetched_on_demand() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.run(&format!("{FIVE_LARGE}; cb pin 2; cb gc --keep 1 --dry-run"));
    let listed = sandbox.json("list");
    sandbox.cb("gc 2").exits(1).says("pinned");
    assert!(
        sandbox.json("gc --keep 1")["freed_bytes"].as_u64().unwrap() > 2_900_000
            && kilobytes(&sandbox) < 2600
    );
    assert_eq!(
        (sandbox.numbers(), &sandbox.json("list")[1]["id"]),
        (vec![5, 2], &listed[3]["id"])
    );
    sandbox.run(&format!(
        "git -C '{}' fsck; cb show 1 big | cmp - ../big1; cb restore {} big; cmp big ../big3; cb push",
        sandbox.store().display(),
        listed[2]["id"]
    ));
    assert_eq!(sandbox.there("rev-list --count backup/app"), "6");
    sandbox.run("cb gc 6; echo x > x");
    assert_eq!(sandbox.json("save")["seq"], 7, "a number is never reused");
}

#[test]
fn upkeep_packs_and_clears_leftovers_by_itself() {
    let sandbox = Sandbox::ready();
    let packs = sandbox.store().join("objects/pack");
    sandbox.run(&format!("touch -t 202001010000 '{}/tmp_pack_x'; for n in $(seq 45); do echo $n > notes.txt; cb save --no-push; done", packs.display()));
    sandbox.until(|| packs.read_dir().unwrap().count() < 70 && !packs.join("tmp_pack_x").exists());
    assert_eq!(sandbox.json("verify")["snapshots"], 46);
}

#[test]
fn the_size_limit_drops_the_oldest_and_then_stops_growth() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.run(FIVE_LARGE);
    sandbox.configure(json!({"max_store_gb": 0.0035}));
    sandbox.ok("gc");
    assert_eq!(sandbox.numbers(), [5, 4, 3]);
    sandbox.configure(json!({"max_store_gb": 0.0015}));
    sandbox.run("cb name 3 kept; cb gc; echo x > x");
    assert_eq!(sandbox.numbers(), [5, 3]);
    sandbox.cb("save").exits(1).says("max_store_gb");
    sandbox.verdict("rm x").exits(2);
    sandbox.run("cb restore 3 big; cmp big ../big3");
    sandbox.configure(json!({}));
    sandbox.verdict("rm x").exits(0);
}

#[test]
fn a_snapshot_that_waits_for_a_push_is_not_dropped() {
    let sandbox = Sandbox::ready();
    sandbox.run("for n in 2 3; do echo $n > notes.txt; cb save --no-push; done");
    sandbox.ok("gc --older-than 0s").says("not pushed yet");
    assert_eq!(sandbox.numbers(), [3, 2]);
}

#[test]
fn old_git_history_is_freed_with_the_snapshots_that_needed_it() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} git checkout -qb big; head -c 2000000 /dev/urandom > big; git add big; git commit -qm big; git checkout -q main"
    ));
    sandbox.run("cb save; git branch -qD big; cb save; cb gc --keep 1");
    assert!(sandbox.json("stats")["history_bytes"].as_u64().unwrap() < 100_000);
    sandbox.run(
        "git branch back 'HEAD@{1}'; cb save; cb verify; rm -rf .git; cb restore; git cat-file -e back:big",
    );
}

#[test]
fn prune_removes_a_leaked_path_everywhere_and_for_good() {
    let sandbox = Sandbox::ready();
    sandbox.run(r#"echo leaked-value > src/key; git add src/key; git commit -qm oops; cb save; git clone -q . ../other/app; cb -C ../other/app save; echo 2 > notes.txt; cb save"#);
    sandbox.cb("prune --path src/key").exits(1).says("--yes");
    assert!(sandbox.is_on_remote("leaked-value"));
    sandbox.ok("prune --path src/key --yes").says("may retain");
    assert!(!sandbox.is_on_remote("leaked-value"));
    sandbox.run("echo 3 > notes.txt; cb save; cb push --all; cd ../other/app; echo theirs > theirs; cb save; cb push --all; cb verify --remote");
    assert!(
        !sandbox.is_on_remote("leaked-value")
            && sandbox.there("show backup/app:theirs") == "theirs"
    );
}

#[test]
fn prune_by_age_keeps_the_newest_whole_and_others_do_not_undo_it() {
    let sandbox = Sandbox::with(&format!("{PROJECT} git clone -q . ../other/app"));
    sandbox.run("echo ancient > old; cb save; (cd ../other/app; cb save); rm old; sleep 3; cb save; cb prune --older-than 2s --yes");
    assert_eq!(
        sandbox.there("rev-list --count backup/app"),
        "2",
        "one for each machine"
    );
    sandbox.run(r#"cb rescue "$REMOTE" app ../back; git -C ../back log; echo x > x; cb save; cd ../other/app; echo y > y; cb save"#);
    assert!(
        !sandbox.is_on_remote("ancient") && sandbox.there("rev-list --count backup/app") == "4"
    );
}

#[test]
fn damage_is_found_and_healed_from_the_working_tree_or_the_remote() {
    for since in ["true", "rm big; cb save"] {
        let sandbox = Sandbox::with(&format!(
            "{PROJECT} head -c 300000 /dev/urandom > big; cp big ../big"
        ));
        sandbox.run(&format!("cb save; {since}"));
        corrupt(&sandbox);
        sandbox.cb("verify").exits(1).says("big");
        sandbox.cb("gc").exits(1).says("damaged");
        sandbox.run(&format!(
            "cb verify --repair; cb verify --remote; cb show 1 big | cmp - ../big; git -C '{}' fsck",
            sandbox.store().display()
        ));
    }
}

#[test]
fn verify_remote_notices_a_lost_backup() {
    let sandbox = Sandbox::ready();
    sandbox
        .run(r#"echo 2 > notes.txt; cb save; git -C "$REMOTE" update-ref refs/heads/backup/app backup/app~"#);
    sandbox
        .cb("verify --remote")
        .exits(1)
        .says("claude-backup push");
}

#[test]
fn damaged_caches_ledger_and_state_are_rebuilt_and_all_is_private() {
    let sandbox = Sandbox::ready();
    sandbox.act("rm README.md");
    let store = sandbox.store();
    sandbox.run(&format!("cd '{}'; for file in cache private sequence ledger.sqlite* *.json remotes/*; do head -c 5000 /dev/urandom > $file; done", store.display()));
    sandbox.run("rm .gitignore");
    sandbox.act("rm notes.txt");
    sandbox.run("cb undo; cb recover README.md; cb push; cb verify --remote; cb gc");
    assert!(
        !sandbox.is_on_remote("s3cr3t") && sandbox.there("branch").matches("backup").count() == 2
    );
    #[cfg(unix)]
    assert_eq!(
        sandbox.bash(r"find ~/data \( -perm -040 -o -perm -004 \)"),
        ""
    );
}

#[cfg(unix)]
#[test]
fn packs_written_during_upkeep_are_merged_by_the_next() {
    let sandbox = Sandbox::with_bash(
        r#"mkdir ~/bin; cat > ~/bin/git <<END
#!/bin/sh
case "\$*" in *--stdin-packs*) mkdir ~/once && (
    cd ~/app; for n in \$(seq 40); do echo late \$n > f; claude-backup save -q --no-push; done; touch ~/done
) </dev/null >/dev/null
esac
exec $(command -v git) "\$@"
END
        chmod +x ~/bin/git"#,
    );
    sandbox.until(|| {
        sandbox
            .bash("PATH=~/bin:$PATH; [ -d ~/once ] || { echo $RANDOM >> f; cb save --no-push; }");
        sandbox.home.join("done").exists()
    });
    let packs = sandbox.store().join("objects/pack");
    sandbox.until(|| {
        sandbox.ok("save --no-push");
        std::fs::read_dir(&packs).unwrap().count() < 40
    });
}

#[test]
fn a_large_first_snapshot_is_not_packed_again_while_all_of_it_is_needed() {
    let sandbox = Sandbox::with("git init -q; mkdir many");
    // Each thread writes a pack of its own, and one of them has to get 2,000 objects.
    let threads = std::thread::available_parallelism().unwrap().get().min(8);
    for number in 0..2000 * threads {
        let file = sandbox.project.join(format!("many/{number}"));
        std::fs::write(file, format!("content {number}")).unwrap();
    }
    sandbox.run("git add -A; git commit -qm many; cb save --no-push");
    let first_packs = || {
        let files = sandbox.store().join("objects/pack").read_dir().unwrap();
        let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
        BTreeSet::from_iter(names.filter(|name| name.starts_with("first-")))
    };
    let before = first_packs();
    assert!(!before.is_empty());
    sandbox.run("echo more > notes.txt; cb save; cb gc");
    assert_eq!(first_packs(), before);

    std::fs::remove_file(sandbox.store().join("packed-refs")).ok();
    std::fs::remove_dir_all(sandbox.store().join("refs/snapshots")).ok();
    sandbox.ok("verify --repair");
    assert_eq!(sandbox.numbers(), [2, 1]);
    assert_eq!(sandbox.run("cb show 1 many/7"), "content 7");

    sandbox.run("rm -r many; cb save; cb gc 1 2; cb verify");
    assert_eq!(first_packs(), BTreeSet::new());
}
