//! A few small trees on a remote can stand for billions of files. Nothing that reads a remote walks them.

use crate::sandbox::{PROJECT, Sandbox};

/// Shell functions for the remote. `nest LEVELS WIDTH` makes a tree, and `retree BRANCH TREE` gives the
/// branch's newest commit that tree.
const TOOLS: &str = r#"cd "$REMOTE"
    nest() {
        entry="100644 blob $(echo x | git hash-object -w --stdin)"
        for _ in $(seq $1); do
            tree=$(for n in $(seq $2); do printf '%s\t%s\n' "$entry" $n; done | git mktree); entry="040000 tree $tree"
        done
        echo $tree
    }
    retree() { git update-ref "refs/heads/$1" $(git log -1 --format=%B "$1" | git commit-tree $2 $(git log -1 --format=%P "$1" | sed 's/^./-p &/')); }
    STATE=$(git for-each-ref --format='%(refname:short)' refs/heads/backup-state)
"#;

#[track_caller]
fn is_refused(sandbox: &Sandbox, command: &str) {
    sandbox.try_run(command).exits(1).says("past the limit");
}

#[test]
fn a_bomb_on_the_files_branch_is_refused_by_each_reader() {
    for shape in ["10 10", "70 2", "300 1"] {
        let sandbox = Sandbox::ready();
        sandbox.run(&format!("{TOOLS} retree backup/app $(nest {shape})"));
        let commit = sandbox.there("rev-parse backup/app");
        for command in [
            r#"cb rescue "$REMOTE" app ../out"#,
            "cb verify --remote",
            "cb prune --path notes.txt --yes",
            &format!("cb restore {commit}"),
            &format!("cb diff {commit}"),
            &format!("cb export ../out {commit}"),
        ] {
            is_refused(&sandbox, command);
        }
        assert!(!sandbox.home.join("out").exists());
        sandbox.run(r#"cb rescue "$REMOTE"; cb rescue "$REMOTE" app"#);
    }
}

#[test]
fn a_bomb_on_a_state_branch_is_refused() {
    let sandbox = Sandbox::ready();
    sandbox.run(&format!(
        r#"{TOOLS} retree $STATE $({{ git ls-tree $STATE; printf '040000 tree %s\tmore\n' $(nest 10 10); }} | git mktree)"#
    ));
    is_refused(&sandbox, r#"cb rescue "$REMOTE" app ../out"#);
    is_refused(&sandbox, "cb prune --path notes.txt --yes");
    is_refused(&sandbox, "cb prune --older-than 1d --yes");
}

#[test]
fn a_bomb_that_a_manifest_names_is_refused() {
    let sandbox = Sandbox::ready();
    sandbox.run(&format!(
        r#"{TOOLS} state=$(printf '040000 tree %s\tlocal\n' $(nest 10 10) | git mktree)
        manifest=$(echo "state $state" | git hash-object -w --stdin)
        retree $STATE $(printf '100644 blob %s\tmanifest\n040000 tree %s\tkeep\n' $manifest $state | git mktree)"#
    ));
    is_refused(&sandbox, r#"cb rescue "$REMOTE" app ../out"#);
}

#[test]
fn pushes_go_on_past_a_bomb_and_the_snapshots_around_it_can_be_rescued() {
    let sandbox = Sandbox::ready();
    sandbox.run(&format!(
        "{TOOLS} git update-ref refs/heads/backup/app $(git commit-tree -m bomb -p backup/app $(nest 10 10))"
    ));
    sandbox.run(r#"echo later > notes.txt; cb push; cb rescue "$REMOTE" app ../new; cb rescue "$REMOTE" app ../old --at 1"#);
    assert_eq!(
        sandbox.run("cat ../new/notes.txt ../old/notes.txt"),
        "later\nnotes"
    );
}

#[test]
fn a_project_with_copies_of_a_folder_is_no_bomb() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} {TOOLS} git update-ref refs/heads/backup/app $(git commit-tree -m copies $(nest 3 10))"
    ));
    assert_eq!(
        sandbox.run(
            r#"cb -q rescue "$REMOTE" app ../out > /dev/null; find ../out -type f | wc -l | xargs"#
        ),
        "1000"
    );
}
