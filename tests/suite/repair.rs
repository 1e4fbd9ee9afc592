//! `verify --repair` keeps all that is intact, names what is lost, and leaves a store that works.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::sandbox::{PROJECT, Sandbox, files, tree};

/// A private file that only snapshot 1 has, which is pinned and named, and a second that is deleted with it.
const TWO_DELETED: &str = "
    mkdir keys; echo keys/ >> .gitignore; echo one > keys/one; echo two > keys/two
    head -c 50000 /dev/urandom > lost.db; echo precious > intact.db; cp -a . ../before
    cb save; cb pin 1; cb name 1 first";

/// Flips a bit in the middle of every stored copy of the object that git calls `name`.
fn damage_object(sandbox: &Sandbox, git_dir: &Path, name: &str) {
    let id = sandbox.run(&format!(
        "git -C '{}' rev-parse '{name}'",
        git_dir.display()
    ));
    let mut copies = 0;
    for entry in git_dir.join("objects/pack").read_dir().unwrap() {
        let index = entry.unwrap().path();
        if index.extension().is_none_or(|extension| extension != "idx") {
            continue;
        }
        let listing = sandbox.run(&format!("git show-index < '{}'", index.display()));
        let offset = |line: &str| line.split(' ').next().unwrap().parse::<usize>().unwrap();
        let mut lines = Vec::from_iter(listing.lines());
        lines.sort_by_key(|line| offset(line));
        let mut from_object = lines.into_iter().skip_while(|line| !line.contains(&id));
        let Some(start) = from_object.next().map(offset) else {
            continue;
        };
        let pack = index.with_extension("pack");
        let mut bytes = std::fs::read(&pack).unwrap();
        let end = from_object.next().map_or(bytes.len() - 20, offset);
        bytes[start.midpoint(end)] ^= 0x10;
        replace(&pack, &bytes);
        copies += 1;
    }
    assert!(copies > 0, "{name} is in no pack");
}

fn replace(path: &Path, bytes: &[u8]) {
    std::fs::remove_file(path).unwrap();
    std::fs::write(path, bytes).unwrap();
}

fn after_deleting_two() -> Sandbox {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.run(TWO_DELETED);
    sandbox.act("rm -r lost.db intact.db keys");
    sandbox.ok("push");
    sandbox
}

fn lost_paths(report: &Value) -> Vec<&str> {
    let lost = report["lost"].as_array().unwrap().iter();
    lost.filter_map(|loss| loss["path"].as_str()).collect()
}

#[test]
fn one_lost_file_costs_a_snapshot_nothing_else() {
    let sandbox = after_deleting_two();
    damage_object(&sandbox, &sandbox.store(), "refs/snapshots/1:local/lost.db");
    let report = sandbox.json("verify --repair");
    assert_eq!(
        report["lost"],
        json!([{"seq": 1, "path": "lost.db", "what": "lost.db"}])
    );
    assert_eq!(report["dropped"], json!([]));
    let again = sandbox.ok("verify").says("gaps in snapshot 1");
    assert!(!format!("{again:?}").contains("Sound"));

    sandbox.cb("gc 1").exits(1).says("pinned");
    sandbox.ok("gc");
    sandbox
        .ok("restore first --into ../copy")
        .says("in the store: lost.db");
    sandbox.run("rm ../before/lost.db");
    let expected = files(&sandbox.home.join("before"));
    assert_eq!(files(&sandbox.home.join("copy")), expected);
    sandbox.ok("undo").says("lost.db");
    assert_eq!(files(&sandbox.project), expected);
}

#[test]
fn a_loss_is_never_called_sound_nor_taken_for_a_deletion() {
    let sandbox = after_deleting_two();
    damage_object(&sandbox, &sandbox.store(), "refs/snapshots/1:local/lost.db");
    let ran = sandbox.ok("verify --repair").says("snapshot 1: lost.db");
    assert!(!format!("{ran:?}").contains("Sound"));
    sandbox.run("echo newer > lost.db; cb restore 1 --clean");
    assert_eq!(sandbox.read("lost.db").unwrap(), "newer\n");
}

#[cfg(unix)]
#[test]
fn whatever_takes_from_an_incomplete_snapshot_warns_even_when_quiet() {
    let sandbox = after_deleting_two();
    damage_object(&sandbox, &sandbox.store(), "refs/snapshots/1:local/lost.db");
    sandbox.ok("verify --repair");
    assert_eq!(sandbox.ok("-q restore 1 intact.db --into ../one").err, "");
    for command in [
        "restore 1 --into ../copy",
        "export ../copy.tar 1",
        "undo",
        "restore 1",
    ] {
        let warned = sandbox.ok(&format!("-q {command}")).err;
        assert!(warned.contains("lost.db"), "{command}: {warned}");
    }
    sandbox.bash("echo newer > lost.db");
    sandbox
        .ok("restore 1")
        .says("lost.db")
        .says("all that can be brought back");
}

#[cfg(unix)]
#[test]
fn files_outlive_the_list_that_named_them() {
    let sandbox = after_deleting_two();
    damage_object(&sandbox, &sandbox.store(), "refs/snapshots/1:local/keys");
    let report = sandbox.json("verify --repair");
    assert_eq!(lost_paths(&report), ["keys"]);
    let command = report["found"]["command"].as_str().unwrap();
    let found = sandbox.bash(&format!(
        "cb -q gc; cd ~; {command}; tar -xOf found.tar | sort"
    ));
    assert_eq!(found, "one\ntwo");
    assert_eq!(sandbox.run("cb show 1 intact.db"), "precious");
}

#[test]
fn a_snapshot_outlives_its_commit_and_its_outermost_tree() {
    for name in ["refs/snapshots/1", "refs/snapshots/1^{tree}"] {
        let sandbox = after_deleting_two();
        damage_object(&sandbox, &sandbox.store(), name);
        assert_eq!(lost_paths(&sandbox.json("verify --repair")), [""; 0]);
        sandbox.run("cb gc; cb undo");
        let expected = files(&sandbox.home.join("before"));
        assert_eq!(files(&sandbox.project), expected, "{name}");
    }
}

#[test]
fn a_tree_that_a_diff_left_behind_never_passes_for_a_snapshot() {
    let sandbox = after_deleting_two();
    sandbox.run("echo other > notes.txt; cb diff");
    let store = sandbox.store();
    let root = sandbox.git(&[
        "-C",
        store.to_str().unwrap(),
        "rev-parse",
        "refs/snapshots/1^{tree}",
    ]);
    damage_object(&sandbox, &store, "refs/snapshots/1");
    damage_object(&sandbox, &store, &root);
    sandbox
        .ok("verify --repair")
        .says("its local-only files")
        .says("found.tar");
    assert_eq!(sandbox.run("cb show first notes.txt"), "notes");
    sandbox.ok("restore 1 --clean");
    assert!(sandbox.read(".env").is_some());
}

#[test]
fn an_unreachable_remote_holds_up_only_what_it_may_have() {
    let sandbox = after_deleting_two();
    sandbox.run("echo other > notes.txt; cb save; mv $REMOTE $ROOT/away");
    damage_object(&sandbox, &sandbox.store(), "refs/snapshots/1:local/lost.db");
    sandbox.ok("verify --repair").says("snapshot 1: lost.db");
    damage_object(
        &sandbox,
        &sandbox.store(),
        "refs/snapshots/1:files/notes.txt",
    );
    sandbox
        .cb("verify --repair")
        .exits(1)
        .says("can be reached");
    sandbox.run("mv $ROOT/away $REMOTE; cb verify --repair");
    assert_eq!(sandbox.run("cb show 1 notes.txt"), "notes");
}

#[cfg(unix)]
#[test]
fn lost_permissions_leave_a_private_file_private() {
    let sandbox = after_deleting_two();
    damage_object(&sandbox, &sandbox.store(), "refs/snapshots/1:local-modes");
    sandbox.bash("chmod 640 .env");
    sandbox.ok("verify --repair").says("permissions");
    sandbox.bash("cb restore 1 --into ../copy; test -z \"$(find ../copy/.env -perm -040)\"");
}

#[test]
fn a_file_is_mended_from_any_place_that_has_its_bytes() {
    let places = [
        "git add -f big; git commit -qm big; git rm -q big; git commit -qm gone",
        "echo big > .claude-backupignore",
        "mv big elsewhere",
    ];
    for place in places {
        let sandbox = Sandbox::with(&format!(
            "{PROJECT} echo big >> .gitignore; head -c 50000 /dev/urandom > big; cp big ../big"
        ));
        sandbox.run(&format!("cb save --no-push; {place}"));
        damage_object(&sandbox, &sandbox.store(), "refs/snapshots/1:local/big");
        sandbox.ok("verify --repair").says("Sound");
        sandbox.run("cb show 1 big | cmp - ../big");
    }
}

#[test]
fn a_lost_ref_is_damage_and_its_snapshot_is_not_freed() {
    let sandbox = after_deleting_two();
    std::fs::remove_file(sandbox.store().join("refs/snapshots/1")).unwrap();
    sandbox.cb("gc").exits(1).says("verify --repair");
    sandbox.cb("verify").exits(1).says("snapshot 1");
    sandbox.ok("verify --repair").says("Sound");
    assert_eq!(sandbox.run("cb show first intact.db"), "precious");
}

#[test]
fn history_that_no_place_has_is_named_and_blocks_nothing() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} git checkout -qb side; seq 999 > side; git add side; git commit -qm side; git checkout -q main"
    ));
    let blob = sandbox.git(&["rev-parse", "side:side"]);
    sandbox.run("cb save --no-push; git branch -qD side; git reflog expire --expire=now --all; git gc -q --prune=now");
    let history = PathBuf::from(sandbox.run("echo ~/data/history/*.git"));
    damage_object(&sandbox, &history, &blob);
    sandbox
        .ok("verify --repair")
        .says("a part of the git history");
    sandbox.run("cb verify; cb push; cb gc");
    sandbox.verdict("rm -rf .git").exits(0);
}

#[derive(Clone, Copy, Debug)]
enum Harm {
    Cut,
    Flip,
    Empty,
    Delete,
}

impl Harm {
    fn apply(self, file: &Path, random: &mut fastrand::Rng) {
        let mut bytes = std::fs::read(file).unwrap();
        match self {
            Self::Delete => return std::fs::remove_file(file).unwrap(),
            Self::Empty => bytes.clear(),
            Self::Cut => bytes.truncate(random.usize(..bytes.len())),
            Self::Flip => {
                let at = random.usize(..bytes.len());
                bytes[at] ^= 1 << random.u8(..8);
            }
        }
        replace(file, &bytes);
    }
}

/// A store with a file of every kind: packed and loose refs, marks, a fetch, and a long private list.
fn well_used() -> Sandbox {
    let sandbox = Sandbox::with(&format!("{PROJECT} git branch wip; mkdir many.db"));
    sandbox.run(
        "for n in $(seq 600); do echo > many.db/$n-$(printf %0230d 0); done; cb save; rm -r many.db
        echo 2 > notes.txt; cb save; cb pin 2; cb name 2 second; cb gc 1
        git clone -q . ../other/app; CLAUDE_BACKUP_HOME=~/theirs cb -C ../other/app save",
    );
    sandbox.act("rm README.md");
    sandbox.run("git commit -qam second; cb push");
    assert!(sandbox.store().join("private-older").exists());
    sandbox
}

/// Holding the locks of the worker and of a push shows that neither is running.
const WHEN_IDLE: &str =
    "flock $(echo ~/data/stores/app-*)/locks/worker flock $(echo ~/data/stores/app-*)/locks/push";

/// By default a pack meets every harm, and any other file one. `HARMS=4 SEED=n` tries all, at other places.
#[cfg(unix)]
#[test]
fn after_a_repair_all_works_whichever_file_was_harmed() {
    let setting = |name, usual| std::env::var(name).map_or(usual, |value| value.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(setting("SEED", 1) as u64);
    let sandbox = well_used();
    let kept = "home/app home/data remote.git";
    sandbox.bash(&format!("cd $ROOT; {WHEN_IDLE} tar -cf kept.tar {kept}"));
    let has_content = |file: &PathBuf| file.is_file() && file.metadata().unwrap().len() > 0;
    let all = tree(&sandbox.data, &[]).into_keys();
    let victims: Vec<_> = all
        .map(|path| sandbox.data.join(path))
        .filter(has_content)
        .collect();
    assert!(victims.len() > 30, "{victims:?}");

    let mut failures = Vec::new();
    for file in victims {
        let mut harms = [Harm::Cut, Harm::Flip, Harm::Empty, Harm::Delete];
        random.shuffle(&mut harms);
        let is_pack = file
            .extension()
            .is_some_and(|extension| extension == "pack");
        let count = if is_pack {
            harms.len()
        } else {
            setting("HARMS", 1)
        };
        for harm in &harms[..count] {
            sandbox.bash(&format!(
                "cd $ROOT; {WHEN_IDLE} rm -rf {kept}; tar -xpf kept.tar"
            ));
            harm.apply(&file, &mut random);
            let works = std::panic::catch_unwind(|| check_all_works(&sandbox));
            failures.extend(
                works
                    .is_err()
                    .then(|| format!("{harm:?} {}", file.display())),
            );
        }
    }
    assert_eq!(failures, [""; 0]);
}

fn check_all_works(sandbox: &Sandbox) {
    let repaired = sandbox.cb("verify --repair");
    if repaired.err.contains("Upgrade claude-backup") {
        // The bit was in the number of the store's format, which nothing may overrule.
        return drop(repaired.exits(1));
    }
    // Each shared file is on the remote.
    assert!(
        !repaired.out.contains(".md") && !repaired.out.contains(".py"),
        "{repaired:?}"
    );
    repaired.exits(0);
    sandbox.run("echo 3 > notes.txt; rm .gitignore");
    sandbox.act("rm .env notes.txt; git branch -D wip");
    sandbox.run(
        "cb undo; grep -q s3cr3t .env; git rev-parse wip; cb push; cb gc --keep 1; cb verify --remote
        test $(git -C $REMOTE show backup/app:notes.txt) = 3
        test -z \"$(git -C $REMOTE log --format=%H backup/app -- .env)\"",
    );
}
