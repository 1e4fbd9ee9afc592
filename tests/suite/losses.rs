//! Each loss is really caused, between the real hooks, and then undone.

use serde_json::json;

use crate::sandbox::{PROJECT, Sandbox, tree};

const EXTRAS: &str = "
    git checkout -qb feature; git commit -q --allow-empty -m unpushed; git checkout -q main
    echo stashed >> README.md; git stash push -q README.md
    echo staged > src/util.py; git add src/util.py; echo unstaged > src/util.py
    echo rows > app.db; printf 'rm -rf docs notes.txt' > clean.sh; printf ': > app.db' > reset.sh
    repository() { git init -q $1; (cd $1; echo x > x; git add x; git commit -qm x; echo wip > wip; git stash -qu; echo y > x); }
    repository inner; repository ../sibling
    git worktree add -q -b hotfix .worktrees/hotfix; (cd .worktrees/hotfix; echo wip > wip; git add wip)
    mkdir -p ../plain/sub ../plain/empty; echo p > ../plain/sub/p; echo rc > ../.bashrc; chmod 600 ../.bashrc
";

#[track_caller]
fn is_saved(cause: impl Fn(&Sandbox)) {
    let sandbox = Sandbox::with(&format!("{PROJECT}{EXTRAS}"));
    let state = || {
        let repositories = [".", "inner", "../sibling", ".worktrees/hotfix"]
            .map(|path| sandbox.git_state(&sandbox.project.join(path)));
        (tree(&sandbox.home, &[".git", "data"]), repositories)
    };
    let before = state();
    cause(&sandbox);
    assert!(
        sandbox.json("log")[0]["reversible"] == true,
        "nothing was lost"
    );
    sandbox.ok("undo --session one");
    assert_eq!(state(), before);
}

macro_rules! losses {
    ($($name:ident: $($command:expr),+;)*) => { $(#[test] fn $name() { is_saved(|sandbox| { $(sandbox.act($command);)+ }); })* };
}

losses! {
    removing_source: "rm -rf src";
    git_clean: "git clean -ffdxq";
    reset_hard_with_a_staged_version: "git reset -q --hard";
    checkout_of_one_file: "git checkout -- src/app.py";
    sed_in_place: "sed -i.bak s/app/x/ src/app.py";
    a_clean_up_script: "sh clean.sh";
    a_script_that_empties_an_ignored_database: "sh reset.sh";
    removing_gitignore_and_then_cleaning: "rm .gitignore", "git clean -fdq";
    a_nested_repository: "rm -rf inner";
    a_dropped_stash: "git stash drop -q && git reflog expire --expire=now --all && git gc -q --prune=now";
    a_deleted_branch: "git branch -qD feature && git reflog expire --expire=now HEAD && git gc -q --prune=now";
    the_git_folder: "rm -rf .git";
    the_whole_project: "cd .. && rm -rf app";
    a_plain_folder: "rm -rf ../plain";
    a_removed_worktree: "git worktree remove --force .worktrees/hotfix";
    a_sibling_repository: "rm -rf ../sibling";
    a_siblings_state: "git -C ../sibling stash clear && git -C ../sibling checkout -q .";
    a_file_outside: "echo > ~/.bashrc";
    a_move_over_a_file_outside: "mv notes.txt ../plain/sub/p";
}

#[test]
fn write_over_env() {
    is_saved(|sandbox| {
        sandbox.between(
            sandbox.payload(
                "PreToolUse",
                "Write",
                json!({"file_path": sandbox.project.join(".env")}),
            ),
            "echo > .env",
        )
    });
}

#[test]
fn the_plain_folder_that_the_agent_works_in() {
    let sandbox = Sandbox::with("mkdir d; echo x > d/x; chmod 640 d/x");
    let before = tree(&sandbox.project, &[]);
    sandbox.act("rm -rf ../app");
    sandbox.ok("undo");
    assert_eq!(tree(&sandbox.project, &[]), before);
}

#[test]
fn parts_of_the_git_folder() {
    for command in [
        "rm -rf .git/refs",
        "rm -rf .git/objects",
        "rm -rf .git/hooks",
        "git remote remove origin",
        "rm -rf .git && git init -q -b main",
    ] {
        let sandbox = Sandbox::with(&format!(
            "{PROJECT} git stash -q; git remote add origin /up; mkdir -p .git/hooks; echo : > .git/hooks/pre-commit"
        ));
        let state = || {
            (
                sandbox.git_state(&sandbox.project),
                sandbox.run("git remote get-url origin; cat .git/hooks/pre-commit"),
            )
        };
        let before = state();
        sandbox.act(command);
        sandbox.ok("undo");
        assert_eq!(state(), before, "{command}");
    }
}

#[test]
fn large_files_that_a_command_does_not_name() {
    for command in [
        "find . -name '*.db' -delete",
        "find data -type f -exec rm {} +",
        "mv data $TMPDIR/x && rm -rf $TMPDIR/x",
    ] {
        let sandbox = Sandbox::with(&format!("{PROJECT} mkdir data; seq 9999 > data/big.db"));
        sandbox.configure(json!({"max_ignored_mb": 0.001}));
        sandbox.act(command);
        sandbox.run("cb undo; seq 9999 | cmp - data/big.db");
    }
}
