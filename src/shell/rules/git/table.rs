//! The rules for git's subcommands, in the same notation as those for other programs.

use super::subcommands;
use crate::shell::rules::copying;
use crate::shell::rules::rule::RuleEffect::{
    Custom, Discards, DiscardsState, DiscardsWork, Reads, Unknown,
};
use crate::shell::rules::rule::{ProgramRule, under};

#[rustfmt::skip]
pub static RULES: &[ProgramRule] = &[
    // Mostly used to look.
    under("git", "status rev-parse ls-files ls-tree describe merge-base name-rev show-ref \
        show-branch for-each-ref count-objects", Reads),
    under("git", "check-ignore check-attr check-ref-format cherry var version verify-commit \
        verify-tag verify-pack", Reads),
    under("git", "log show diff shortlog whatchanged rev-list blame annotate diff-tree diff-index \
        diff-files range-diff reflog", Reads)
        .with("-S= -G= -L= -n= --grep= --author= --since= --until= --text")
        .writes("--output=")
        .when(&[("--ext-diff", Unknown)]),
    under("git stash|git reflog", "list show", Reads)
        .writes("--output=")
        .when(&[("--ext-diff", Unknown)]),
    under("git", "grep", Reads)
        .with("-e= -f= -A= -B= -C= -m= --or --only-matching")
        .when(&[("-O? --open-files-in-pager?", Unknown)]),
    under("git", "cat-file", Reads).when(&[("--filters --textconv", Unknown)]),
    under("git", "fsck", Reads).when(&[("--lost-found", Unknown)]),
    under("git", "hash-object", Reads).only("-t= --stdin --no-filters"),
    under("git", "ls-remote", Reads)
        .only("-h -t -q --heads --tags --refs --symref --get-url")
        .network(),
    under("git", "symbolic-ref", Reads)
        .only("-q --short --quiet")
        .operands(1)
        .when(&[("-d --delete", DiscardsState)]),
    under("git", "help", Reads).only("-a --all"),
    under("git", "config", Reads)
        .only("--global --local --system --worktree --show-origin --show-scope --name-only --bool \
            --int -z -f= --file=")
        .operands(1)
        .when(&[
            ("--unset --unset-all --add --replace-all -e --edit --remove-section \
              --rename-section", Unknown),
            ("-l --list --get --get-all --get-regexp", Reads),
        ]),
    under("git config", "get list", Reads),
    under("git config", "edit", Unknown),
    under("git", "remote", Reads).only("-v --verbose").operands(0),
    under("git remote", "get-url show", Reads),
    under("git remote", "remove rm prune", DiscardsState),
    under("git", "branch", Reads)
        .operands(0)
        .only("-a -r -v -i -q --all --remotes --verbose --show-current --sort= --format= --color? \
            --no-color --column? --no-column --abbrev?")
        .when(&[
            ("-d -D -M -C -f --delete --force", DiscardsState),
            ("-m -c -u --move --copy --set-upstream-to= --unset-upstream \
              --edit-description", Unknown),
            ("-l --list --merged --no-merged --contains --no-contains --points-at", Reads),
        ]),
    under("git", "tag", Reads)
        .operands(0)
        .only("-n? -i --sort= --format= --column?")
        .when(&[
            ("-d -f --delete --force", DiscardsState),
            ("-a -s -m= -F=", Unknown),
            ("-l --list --merged --no-merged --contains --no-contains --points-at", Reads),
        ]),
    under("git worktree|git notes|git sparse-checkout", "list", Reads),
    under("git notes", "show", Reads),
    under("git submodule", "status summary", Reads),
    under("git lfs", "ls-files status env", Reads),
    under("git bisect", "log", Reads),

    // Mostly used to change something.
    under("git", "add init clone worktree submodule bisect notes lfs bundle format-patch repack \
        maintenance sparse-checkout", Unknown),
    under("git", "fetch", Unknown).network(),
    under("git", "pull", Unknown).network().when(&[("-f --force", DiscardsWork)]),
    under("git", "archive", Unknown).writes("-o= --output="),
    under("git", "commit", Unknown)
        .with("-m= -F= -C= -c= --message= --file= --all --author=")
        .when(&[("--amend", DiscardsState)]),
    under("git", "merge cherry-pick revert am", Unknown)
        .with("-m= --squash --signoff")
        .when(&[("--abort --skip", DiscardsWork)]),
    under("git", "rebase", DiscardsWork)
        .when(&[("--continue --edit-todo", Unknown), ("--show-current-patch", Reads)]),
    under("git", "apply", Unknown)
        .with("-p= -v")
        .when(&[
            ("-R --reverse", DiscardsWork),
            ("--apply", Unknown),
            ("--check --stat --numstat --summary", Reads),
        ]),
    under("git", "switch", Unknown)
        .with("-c= --create= --detach")
        .when(&[("-f --force --discard-changes -C= --force-create=", DiscardsWork)]),
    under("git", "checkout", Custom(subcommands::checkout))
        .with("-b= -B= -f -p --orphan= --force --patch --ours --theirs --pathspec-from-file="),
    under("git", "restore", Custom(subcommands::restore))
        .with("-s= -S -W --source= --staged --worktree"),
    under("git", "reset", DiscardsState).when(&[("--hard --merge --keep", DiscardsWork)]),
    under("git", "clean", Custom(subcommands::clean))
        .with("-d -f -x -X -q -e= --force --quiet --exclude=")
        .when(&[("-n --dry-run", Reads)]),
    under("git", "rm", Custom(subcommands::restore))
        .with("-r -f -q --cached --force")
        .when(&[("-n --dry-run", Reads)]),
    under("git", "mv", Custom(copying::rename)).with("-f -k -v").when(&[("-n --dry-run", Reads)]),
    under("git", "stash", Custom(subcommands::stash))
        .with("-m= -u -a --message= --include-untracked --all"),
    under("git stash", "apply create store", Unknown),
    under("git stash", "drop clear", Custom(subcommands::drop_stash)),
    under("git stash", "pop branch", DiscardsWork),
    under("git reflog", "expire delete drop", Custom(subcommands::drop_stash)),
    under("git reflog", "write", Unknown),
    under("git", "update-ref", Custom(subcommands::drop_stash)).when(&[("-n --dry-run", Reads)]),
    under("git", "prune", DiscardsState).when(&[("-n --dry-run", Reads)]),
    under("git", "gc", Unknown).when(&[("--prune?", DiscardsState)]),
    under("git", "update-index", Unknown).when(&[("--remove --force-remove", DiscardsState)]),
    under("git", "checkout-index", Unknown).when(&[("-f --force", DiscardsWork)]),
    under("git", "read-tree filter-branch filter-repo", DiscardsWork),
    under("git sparse-checkout", "set init reapply clean", DiscardsWork),
    under("git notes|git lfs|git worktree", "prune", DiscardsState),
    under("git notes", "remove", DiscardsState),
    under("git lfs", "migrate", DiscardsWork),
    under("git worktree", "remove", Custom(subcommands::remove_worktree)),
    under("git worktree", "move", Custom(copying::rename)),
    under("git submodule", "deinit", DiscardsWork),
    under("git submodule", "update", Unknown).when(&[("-f --force", DiscardsWork)]),
    under("git submodule", "foreach", Custom(subcommands::in_each_submodule))
        .options_first()
        .with("--recursive -q --quiet")
        .never_read_only(),
    under("git", "push", Custom(subcommands::push))
        .network()
        .with("-o= --follow-tags")
        .when(&[
            ("-n --dry-run", Unknown),
            ("-f -d --force --force-with-lease? --delete --mirror --prune", Discards),
        ]),
];
