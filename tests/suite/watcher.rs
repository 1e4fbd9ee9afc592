//! The watcher that tells hooks where to look. These need inotify, also to see which folders a hook opens.

use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::PathBuf;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use serde_json::{Value, json};

use crate::sandbox::{PROJECT, Sandbox, finish, random_edits};

const UNKNOWN: &str = "make";

/// A project with a watcher that its hooks have begun to rely on.
struct Watched {
    sandbox: Sandbox,
    /// Tells when `quiet`, in which nothing changes, is opened.
    openings: OwnedFd,
}

impl Watched {
    fn with(script: &str) -> Self {
        let sandbox = Sandbox::with_bash(&format!("{script}\nmkdir quiet; echo q > quiet/q"));
        // Without the entry in the project's config, a push in the background changes nothing there.
        sandbox.configure(json!({"watcher": "on", "remote_name": ""}));
        let watched = Self::listening_to(sandbox);
        watched.until_fed();
        watched
    }

    fn listening_to(sandbox: Sandbox) -> Self {
        let openings = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).unwrap();
        inotify::add_watch(&openings, sandbox.project.join("quiet"), WatchFlags::OPEN).unwrap();
        Self { sandbox, openings }
    }

    fn was_opened(&self) -> bool {
        let reads = std::iter::from_fn(|| rustix::io::read(&self.openings, &mut [0; 4096]).ok());
        reads.count() > 0
    }

    /// Returns whether the hook did without a scan. An audit at the same moment looks like one.
    fn hook(&self, command: &str) -> bool {
        self.was_opened();
        self.sandbox.verdict(command).exits(0);
        !self.was_opened()
    }

    fn until_fed(&self) {
        self.sandbox.until(|| self.hook(UNKNOWN));
    }

    /// The newest snapshot has to be what a scan with no cache finds. The cache is left as it was.
    #[track_caller]
    fn assert_exact(&self, case: &str) {
        let sandbox = &self.sandbox;
        let newest = sandbox.json("list")[0].clone();
        let [cache, aside] = [sandbox.store().join("cache"), sandbox.root.join("cache")];
        std::fs::rename(&cache, &aside).unwrap();
        sandbox.ok("save --no-push");
        std::fs::rename(&aside, &cache).unwrap();
        let scanned = sandbox.json("list")[0].clone();
        assert_eq!(self.describe(&newest), self.describe(&scanned), "{case}");
    }

    /// All of a snapshot. What one scan holds back as a copy, any later one holds back by its path.
    fn describe(&self, snapshot: &Value) -> String {
        let store = self.sandbox.store();
        let parts = self.sandbox.bash(&format!(
            "cd '{}'; snapshot=refs/snapshots/{}; git ls-tree -r $snapshot | grep -v '\tnotes$'
            git show $snapshot:notes 2>/dev/null | sed 's/^local copy/local was-ignored/'",
            store.display(),
            snapshot["seq"]
        ));
        format!(
            "{} files, {} bytes\n{parts}",
            snapshot["files"].as_u64().unwrap(),
            snapshot["bytes"].as_u64().unwrap()
        )
    }

    /// Makes the change, and requires the very next hook to save it.
    #[track_caller]
    fn saves(&self, change: &str) -> bool {
        self.sandbox.bash(change);
        let was_fed = self.hook(UNKNOWN);
        self.assert_exact(change);
        was_fed
    }

    fn signal(&self, signal: &str) {
        let watchers = self.sandbox.processes("watcher");
        assert!(!watchers.is_empty(), "no watcher runs");
        self.sandbox
            .bash(&format!("kill -{signal} {}", watchers.join(" ")));
    }
}

impl Sandbox {
    /// The ids of this sandbox's detached processes of one kind.
    pub fn processes(&self, mode: &str) -> Vec<String> {
        let ending = format!("\0worker\0{mode}\0{}\0", self.project.display());
        let all = std::fs::read_dir("/proc").unwrap().map(Result::unwrap);
        let own = all.filter(|process| {
            std::fs::read_to_string(process.path().join("cmdline"))
                .is_ok_and(|line| line.ends_with(&ending))
        });
        own.map(|process| process.file_name().into_string().unwrap())
            .collect()
    }
}

fn folder_changes(random: &mut fastrand::Rng) -> String {
    let mut folder = || {
        random
            .choice(["a", "b", "a/b", "b/a", "n", "n/1/2", "node_modules"])
            .unwrap()
    };
    let (one, other, number) = (folder(), folder(), random.u32(..));
    let change = match random.u8(0..8) {
        0 | 1 => format!("mkdir -p {one}/x/y; echo {number} > {one}/x/y/f"),
        2 | 3 => format!("mv -T {one} {other}; echo {number} >> {other}/x/y/f"),
        4 => format!("mv -T {one} ../out; echo {number} > ../out/f; mv -T ../out {one}"),
        5 => format!("mv -T {one} swap; mv -T {other} {one}; mv -T swap {other}"),
        6 => format!("ln {one}/x/y/f {other}/link; echo {number} >> {other}/link"),
        _ => random
            .choice([
                "git add -A",
                "git commit -qm c",
                "echo b > .gitignore",
                "rm .gitignore",
            ])
            .unwrap()
            .into(),
    };
    format!("{{ {change}; }} >/dev/null 2>&1 || true\n")
}

/// `WATCHER_SEEDS=100` makes it a long test.
#[test]
fn after_random_changes_the_fed_snapshot_equals_a_scan_from_scratch() {
    let seeds = std::env::var("WATCHER_SEEDS").map_or(3, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let watched = Watched::with("git init -q; echo node_modules > .git/info/exclude");
        let mut random = fastrand::Rng::with_seed(seed);
        let mut fed = 0;
        for round in 0..16 {
            let mut script = format!("# seed {seed}, round {round}\n");
            for _ in 0..random.usize(1..5) {
                script += &random_edits(&mut random, 1);
                script += &folder_changes(&mut random);
            }
            if round == 12 {
                watched.signal("KILL");
            }
            fed += usize::from(watched.saves(&script));
        }
        assert!(fed >= 2, "seed {seed}: only {fed} hooks did without a scan");
    }
}

#[test]
fn everyday_changes_are_saved_without_a_scan() {
    let watched = Watched::with(PROJECT);
    let changes = [
        "echo more >> src/app.py",
        "chmod 700 docs",
        "chmod 750 .",
        "mkdir -p new/deep; echo 1 > new/deep/f",
        "echo 2 >> new/deep/f",
        "mv new src/moved",
        "echo 3 >> src/moved/deep/f",
        "rm -r src/moved; mkdir -p src/moved/deep",
        "echo 4 > src/moved/deep/f",
        "echo KEY=another > docs/.env",
        "git add -f docs/.env",
        "git commit -qm tracked",
        "git init -q docs/inner; git -C docs/inner commit -q --allow-empty -m first",
        "git -C docs/inner branch later",
    ];
    let scanned = changes.iter().filter(|change| !watched.saves(change));
    let scanned = Vec::from_iter(scanned);
    assert!(
        scanned.len() <= 4,
        "more than audits and a busy machine explain: {scanned:?}"
    );
}

#[test]
fn what_no_event_tells_of_is_still_looked_at() {
    let watched = Watched::with(
        "git init -q; mkdir -p a b c d/cached; echo 1 > a/linked; ln a/linked ../elsewhere
        printf 'SQLite format 3\\0%100s' > b/state; echo secret > ../rules; ln -s ../../rules c/.gitignore
        echo x > c/later; echo cached > .gitignore; touch d/cached/CACHEDIR.TAG d/cached/work; sleep 0.1",
    );
    watched.saves("echo 2 >> ../elsewhere");
    watched.saves("ln b/state ../state; echo rows >> ../state; rm ../state");
    watched.saves("echo later > ../rules");
    watched.saves("rm d/cached/CACHEDIR.TAG");
    watched.saves("echo 1 > a/first");
    watched.saves("sleep 0.1");
    watched.saves("ln a/first b/second; echo 2 >> b/second");
}

#[test]
fn an_overflow_a_stop_and_a_damaged_cache_each_lead_to_a_scan() {
    let watched = Watched::with(PROJECT);
    watched.signal("STOP");
    assert!(!watched.saves("echo 1 > docs/unheard"));
    watched.sandbox.bash(
        "for n in $(seq $(cat /proc/sys/fs/inotify/max_queued_events)); do : >> src/app.py; : >> src/util.py; done
        mv docs moved; echo 2 > moved/after-overflow",
    );
    watched.signal("CONT");
    assert!(!watched.saves(""));
    watched.until_fed();
    watched.saves("echo 3 >> moved/after-overflow");

    let cache = watched.sandbox.store().join("cache");
    for share in 1..12 {
        let mut content = std::fs::read(&cache).unwrap();
        let at = content.len().saturating_sub(share * 130);
        content[at] ^= 0x10;
        std::fs::write(watched.sandbox.root.join("harmed"), content).unwrap();
        std::fs::rename(watched.sandbox.root.join("harmed"), &cache).unwrap();
        watched.saves(&format!("echo {share} >> src/app.py"));
    }
}

#[test]
fn a_destructive_command_scans_and_the_audit_ends_a_watcher_that_missed() {
    let watched = Watched::with(PROJECT);
    let sandbox = &watched.sandbox;
    assert!(!watched.hook("rm notes.txt"));

    sandbox.bash("ln docs/guide.md ../link; echo unheard >> ../link; rm ../link");
    watched.hook(UNKNOWN);
    sandbox.until(|| {
        sandbox
            .ok("show latest docs/guide.md")
            .out
            .contains("unheard")
    });
    sandbox.until(|| sandbox.processes("watcher").is_empty());
    sandbox
        .verdict(UNKNOWN)
        .says("The watcher missed a change to docs/guide.md");
    assert!(!watched.hook(UNKNOWN));
    assert_eq!(sandbox.processes("watcher"), [""; 0]);
    sandbox.cb("doctor").says("The watcher missed");
}

#[test]
fn the_setting_and_the_size_decide_whether_there_is_one() {
    let sandbox = Sandbox::with_bash("git init -q; mkdir quiet many; touch quiet/q");
    let watched = Watched::listening_to(sandbox);
    let sandbox = &watched.sandbox;
    assert!((0..3).all(|_| !watched.hook(UNKNOWN)));
    assert_eq!(sandbox.processes("watcher"), [""; 0]);

    sandbox.bash("cd many; touch $(seq 5000)");
    watched.until_fed();
    let sockets = std::fs::read_dir(sandbox.data.join("ssh")).unwrap();
    let sockets = Vec::from_iter(sockets.map(|socket| socket.unwrap().path()));
    let is_private_socket = |path: &PathBuf| {
        let found = path.metadata();
        found.is_ok_and(|found| {
            found.file_type().is_socket() && found.permissions().mode() & 0o77 == 0
        })
    };
    assert!(sockets.iter().any(is_private_socket));
    assert_eq!(
        crate::system::mode(&sandbox.data.join("ssh")).unwrap(),
        0o700
    );

    sandbox.configure(json!({"watcher": "off"}));
    assert!(!watched.hook(UNKNOWN));
    sandbox.until(|| sandbox.processes("watcher").is_empty());
}

/// Runs the script in namespaces of its own, where `hook` is a hook and `saved FILE TEXT` a check.
fn in_namespaces(script: &str) {
    let sandbox = Sandbox::with_bash(PROJECT);
    sandbox.configure(json!({"watcher": "on"}));
    let payload = sandbox.payload("PreToolUse", "Bash", json!({"command": UNKNOWN}));
    let script = format!(
        r#"hook() {{ echo '{payload}' | claude-backup hook; }}
        warm_up() {{ for n in 1 2 3 4 5; do hook; sleep 0.3; done; }}
        saved() {{ hook; test "$(claude-backup show latest "$1")" = "$2"; }}
        set -x; {script}"#
    );
    let mut command = sandbox.command("unshare");
    command.args(["--map-root-user", "--mount", "bash", "-ec", &script]);
    finish(command, b"").exits(0);
}

#[test]
fn past_the_limit_on_watches_hooks_scan() {
    in_namespaces(
        "echo 5 > /proc/sys/user/max_inotify_watches; warm_up
        mkdir 1 2 3 4 5 6; warm_up
        for n in 1 2 3 4 5 6; do echo $n > $n/f; saved $n/f $n; done",
    );
}

#[test]
fn what_is_mounted_in_the_project_is_looked_at() {
    in_namespaces(
        "warm_up; mkdir ../other; echo 1 > ../other/f; echo 1 > ../single
        mount --bind ../other docs; mount --bind ../single src/util.py; saved docs/f 1; warm_up
        echo 2 > ../single; saved src/util.py 2
        umount docs src/util.py; saved docs/guide.md guide; warm_up
        echo 3 > docs/guide.md; saved docs/guide.md 3",
    );
}

#[test]
fn another_folder_in_the_projects_place_is_scanned() {
    let watched = Watched::with(PROJECT);
    watched.saves("cd ..; cp -a app copy; mv app $ROOT/tmp; mv copy app");
    for round in 0..4 {
        watched.saves(&format!("echo {round} >> docs/guide.md; sleep 0.1"));
    }
}

#[test]
fn the_audit_takes_no_change_that_waits_for_the_next_hook_for_a_miss() {
    let watched = Watched::with(PROJECT);
    let sandbox = &watched.sandbox;
    watched.saves("sleep 0.1");
    watched.hook(UNKNOWN);
    sandbox.bash(
        "mkdir -p new/deep; ln src/util.py new/deep/link; echo more >> new/deep/link
        mv docs moved; rm notes.txt; chmod 700 src; echo more >> README.md",
    );
    sandbox.until(|| watched.was_opened());
    // The audit asks once more after a second, before it gives up.
    sandbox.bash("sleep 2");
    watched.saves("");
    assert!(!sandbox.store().join("watcher-off").exists());
}
