//! Damage in a project's own git objects is not copied, blocks nothing, and is told.

use serde_json::json;

use crate::sandbox::{PROJECT, Sandbox};

/// The large file is only in the history. `$loose` is its object, until that is packed.
const HISTORY: &str = "
    git init -q -b main; head -c 90000 /dev/urandom > a; cp a ../a; git add -A; git commit -qm a
    git update-ref refs/remotes/origin/main $(git commit-tree -m other $(git mktree </dev/null))
    loose=.git/objects/$(git rev-parse HEAD:a | sed 's|..|&/|')
    git rm -q a; echo b > b; git add -A; git commit -qm b; echo c > c
    flip() { printf ZZZZ | dd of=$1 bs=1 seek=$2 conv=notrunc; }
    ready() { cp -a .git ../sound; chmod -R u+w .git/objects; }
    packed() { git gc -q; ready; pack=$(ls .git/objects/pack/*.pack); index=$(ls .git/objects/pack/*.idx); }";

fn with_damage(harm: &str, history: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!("{HISTORY}\n{harm}"));
    sandbox.configure(json!({"history": history}));
    sandbox
}

#[test]
fn what_is_sound_is_saved_and_the_rest_follows_once_it_is_mended() {
    let harms = [
        "packed; flip $pack 40000",
        "packed; truncate -s 40000 $pack",
        "packed; : > $pack",
        "ready; flip $loose 40000",
        "ready; : > $loose",
    ];
    for history in ["all", "unpushed"] {
        for harm in harms {
            eprintln!("{history}: {harm}");
            let sandbox = with_damage(harm, history);
            sandbox.verdict("rm c").exits(0).says("is saved without");
            sandbox.run("cb verify; cb push; cb gc");
            sandbox.ok("status").says("is saved without");
            sandbox.verdict("rm -rf .git").exits(0);

            sandbox.run("rm -rf .git; mv ../sound .git");
            sandbox.verdict("rm -rf .git").exits(0);
            sandbox.run("cb rescue $REMOTE app ../back; git -C ../back show HEAD~:a | cmp - ../a");
        }
    }
}

#[test]
fn a_pack_whose_objects_are_all_whole_is_saved_whole() {
    for harm in [
        "flip $pack 0",
        "flip $index 1040",
        ": > $index",
        "truncate -s 1100 $index",
    ] {
        let sandbox = with_damage(&format!("packed; {harm}"), "all");
        sandbox.verdict("rm -rf .git").exits(0);
        sandbox.run("cb verify; rm -rf .git; cb restore; git fsck; git show HEAD~:a | cmp - ../a");
    }
}

#[test]
fn an_object_with_another_ones_content_is_not_copied() {
    let harm = "cp .git/objects/$(git rev-parse HEAD:b | sed 's|..|&/|') $loose";
    let sandbox = with_damage(&format!("ready; {harm}"), "all");
    sandbox.ok("save").says("is saved without");
    sandbox.ok("verify");
}

#[cfg(unix)]
#[test]
fn a_fifo_among_the_objects_is_never_opened() {
    for place in [
        "ready; file=$loose",
        "packed; file=$pack",
        "packed; file=$index",
    ] {
        let sandbox = with_damage(&format!("{place}; rm $file; mkfifo $file"), "all");
        sandbox
            .verdict("rm c")
            .exits(0)
            .says("is not a regular file");
        sandbox.run("cb push; cb verify --repair");
        let whole = sandbox.verdict("rm -rf .git");
        whole.says("its git state cannot be read");
    }
}

#[test]
fn no_flipped_bit_in_a_pack_blocks_a_delete_or_reaches_the_store() {
    let mut random = fastrand::Rng::with_seed(4);
    for round in 0..24 {
        let sandbox = Sandbox::with(&format!(
            "{PROJECT} git stash -q; git add notes.txt; git update-ref refs/remotes/origin/main HEAD; git gc -q"
        ));
        let history = ["all", "all", "unpushed"][round % 3];
        sandbox.configure(json!({"history": history}));
        let kind = ["pack", "idx"][round % 2];
        let file = sandbox.run(&format!(
            "chmod u+w .git/objects/pack/*; ls $PWD/.git/objects/pack/*.{kind}"
        ));
        let mut bytes = std::fs::read(&file).unwrap();
        // Most of a small index is its first table.
        let at = random.usize([0, 1000][round % 2]..bytes.len());
        bytes[at] ^= 1 << random.u8(..8);
        std::fs::write(&file, bytes).unwrap();
        eprintln!("round {round}: byte {at}");
        sandbox.verdict("rm -rf .git").exits(0);
        sandbox.ok("verify");
    }
}
