//! A disk with no byte free: a small tmpfs in a mount namespace of the test's own. Where the system
//! allows no user namespaces, these tests fail.

use crate::sandbox::{PROJECT, Ran, Sandbox, finish};

const FIVE_VERSIONS: &str =
    "for n in 1 2 3 4 5; do head -c 1000000 /dev/urandom > big.db; cb save; done";

/// Runs `before`, fills the disk that has the stores and the temporary folder, and runs `after`.
fn on_a_full_disk(before: &str, after: &str) -> Ran {
    let sandbox = Sandbox::with_bash(PROJECT);
    let script = format!(
        r#"cb() {{ claude-backup "$@"; }}
        free() {{ df -k --output=avail ~/data | tail -1; }}
        mkdir ~/data; mount -t tmpfs -o size=20m none ~/data; mkdir ~/data/tmp; export TMPDIR=~/data/tmp
        {before}
        store=$(echo ~/data/stores/app-*); flock $store/locks/worker true
        cat /dev/zero > ~/data/filler 2>/dev/null || test $(free) = 0
        set -x; {after}"#
    );
    let mut command = sandbox.command("unshare");
    command.args(["--map-root-user", "--mount", "bash", "-ec", &script]);
    finish(command, b"").exits(0)
}

#[test]
fn gc_makes_room() {
    // In a pack each, with packed refs, and all in one pack.
    for packing in ["true", "cb gc 1", "cb gc"] {
        let before = format!("cb save; {FIVE_VERSIONS}; echo 2 > notes.txt; cb save; {packing}");
        on_a_full_disk(
            &before,
            "cb gc --keep 1; test $(free) -gt 3500; git -C $store fsck
            cb verify; cb show latest big.db | cmp - big.db; echo 3 > notes.txt; cb save",
        );
    }
}

#[test]
fn gc_says_so_when_it_cannot_make_room() {
    on_a_full_disk(
        "head -c 1000000 /dev/urandom > a.db; cb save; head -c 1000000 /dev/urandom > z.db; cb save; rm a.db; cb save; cb gc",
        "cb gc --keep 1; cb verify; rm ~/data/filler; cb gc; test $(du -sk $store | cut -f1) -lt 1500",
    )
    .says("too full");
}

#[test]
fn looking_needs_no_room() {
    let acted = r#"echo '{"session_id":"s","cwd":"'$PWD'","hook_event_name":"PreToolUse","tool_name":"Bash",
        "tool_input":{"command":"rm README.md"}}' | cb hook; rm README.md; cb save"#;
    let without_index = format!("{acted}; rm -f ~/data/stores/*/ledger.sqlite-shm");
    for before in ["true", acted, &without_index] {
        on_a_full_disk(
            &format!("cb save; {before}"),
            "echo new > new; git commit -qam more
            for command in status list log files projects stats verify diff 'diff 1' 'find notes.txt' \
                'show 1 notes.txt' 'gc --dry-run' 'export ../out.tar 1' 'diff -p'; do cb $command; done
            mkdir ../unsaved; cb -C ../unsaved status",
        )
        .says("nearly full");
    }
}
