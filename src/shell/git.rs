//! What git's subcommands do to files and to the repository.

use std::path::{Path, PathBuf};

use super::apply::{Call, Use};
use super::options::Arguments;
use super::rule::Effect::{Custom, Discards, DiscardsState, DiscardsWork, Reads, Unknown};
use super::rule::{Rule, rule, under};
use super::word::Word;
use super::{Analysis, Class, Dialect, Env, Reach, files, glob};

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    under("git", "status rev-parse ls-files ls-tree describe merge-base name-rev show-ref show-branch for-each-ref count-objects", Reads),
    under("git", "check-ignore check-attr check-ref-format cherry var version verify-commit verify-tag verify-pack", Reads),
    under("git", "log show diff shortlog whatchanged rev-list blame annotate diff-tree diff-index diff-files range-diff reflog", Reads)
        .with("-S= -G= -L= -n= --grep= --author= --since= --until= --text").writes("--output=").when(&[("--ext-diff", Unknown)]),
    under("git stash|git reflog", "list show", Reads).writes("--output=").when(&[("--ext-diff", Unknown)]),
    under("git", "grep", Reads).with("-e= -f= -A= -B= -C= -m= --or --only-matching").when(&[("-O? --open-files-in-pager?", Unknown)]),
    under("git", "cat-file", Reads).when(&[("--filters --textconv", Unknown)]),
    under("git", "fsck", Reads).when(&[("--lost-found", Unknown)]),
    under("git", "hash-object", Reads).only("-t= --stdin --no-filters"),
    under("git", "ls-remote", Reads).only("-h -t -q --heads --tags --refs --symref --get-url").network(),
    under("git", "symbolic-ref", Reads).only("-q --short --quiet").operands(1).when(&[("-d --delete", DiscardsState)]),
    under("git", "help", Reads).only("-a --all"),
    under("git", "config", Reads).only("--global --local --system --worktree --show-origin --show-scope --name-only --bool --int -z -f= --file=").operands(1)
        .when(&[("--unset --unset-all --add --replace-all -e --edit --remove-section --rename-section", Unknown), ("-l --list --get --get-all --get-regexp", Reads)]),
    under("git config", "get list", Reads),
    under("git config", "edit", Unknown),
    under("git", "remote", Reads).only("-v --verbose").operands(0),
    under("git remote", "get-url show", Reads),
    under("git remote", "remove rm prune", DiscardsState),
    under("git", "branch", Reads).operands(0).only("-a -r -v -i -q --all --remotes --verbose --show-current --sort= --format= --color? --no-color --column? --no-column --abbrev?")
        .when(&[("-d -D -M -C -f --delete --force", DiscardsState), ("-m -c -u --move --copy --set-upstream-to= --unset-upstream --edit-description", Unknown),
            ("-l --list --merged --no-merged --contains --no-contains --points-at", Reads)]),
    under("git", "tag", Reads).operands(0).only("-n? -i --sort= --format= --column?")
        .when(&[("-d -f --delete --force", DiscardsState), ("-a -s -m= -F=", Unknown), ("-l --list --merged --no-merged --contains --no-contains --points-at", Reads)]),
    under("git worktree|git notes|git sparse-checkout", "list", Reads),
    under("git notes", "show", Reads),
    under("git submodule", "status summary", Reads),
    under("git lfs", "ls-files status env", Reads),
    under("git bisect", "log", Reads),

    under("git", "add init clone worktree submodule bisect notes lfs bundle format-patch repack maintenance sparse-checkout", Unknown),
    under("git", "fetch", Unknown).network(),
    under("git", "pull", Unknown).network().when(&[("-f --force", DiscardsWork)]),
    under("git", "archive", Unknown).writes("-o= --output="),
    under("git", "commit", Unknown).with("-m= -F= -C= -c= --message= --file= --all --author=").when(&[("--amend", DiscardsState)]),
    under("git", "merge cherry-pick revert am", Unknown).with("-m= --squash --signoff").when(&[("--abort --skip", DiscardsWork)]),
    under("git", "rebase", DiscardsWork).when(&[("--continue --edit-todo", Unknown), ("--show-current-patch", Reads)]),
    under("git", "apply", Unknown).with("-p= -v").when(&[("-R --reverse", DiscardsWork), ("--apply", Unknown), ("--check --stat --numstat --summary", Reads)]),
    under("git", "switch", Unknown).with("-c= --create= --detach").when(&[("-f --force --discard-changes -C= --force-create=", DiscardsWork)]),
    under("git", "checkout", Custom(checkout)).with("-b= -B= -f -p --orphan= --force --patch --ours --theirs --pathspec-from-file="),
    under("git", "restore", Custom(restore)).with("-s= -S -W --source= --staged --worktree"),
    under("git", "reset", DiscardsState).when(&[("--hard --merge --keep", DiscardsWork)]),
    under("git", "clean", Custom(clean)).with("-d -f -x -X -q -e= --force --quiet --exclude=").when(&[("-n --dry-run", Reads)]),
    under("git", "rm", Custom(restore)).with("-r -f -q --cached --force").when(&[("-n --dry-run", Reads)]),
    under("git", "mv", Custom(files::rename)).with("-f -k -v").when(&[("-n --dry-run", Reads)]),
    under("git", "stash", Custom(stash)).with("-m= -u -a --message= --include-untracked --all"),
    under("git stash", "apply create store", Unknown),
    under("git stash", "drop clear", DiscardsState),
    under("git stash", "pop branch", DiscardsWork),
    under("git reflog", "expire delete drop", DiscardsState),
    under("git reflog", "write", Unknown),
    under("git", "update-ref prune", DiscardsState).when(&[("-n --dry-run", Reads)]),
    under("git", "gc", Unknown).when(&[("--prune?", DiscardsState)]),
    under("git", "update-index", Unknown).when(&[("--remove --force-remove", DiscardsState)]),
    under("git", "checkout-index", Unknown).when(&[("-f --force", DiscardsWork)]),
    under("git", "read-tree filter-branch filter-repo", DiscardsWork),
    under("git sparse-checkout", "set init reapply clean", DiscardsWork),
    under("git notes|git lfs|git worktree", "prune", DiscardsState),
    under("git notes", "remove", DiscardsState),
    under("git lfs", "migrate", DiscardsWork),
    under("git worktree", "remove", Custom(remove_worktree)),
    under("git worktree", "move", Custom(files::rename)),
    under("git submodule", "deinit", DiscardsWork),
    under("git submodule", "update", Unknown).when(&[("-f --force", DiscardsWork)]),
    under("git submodule", "foreach", Custom(in_each_submodule)).with("+ --recursive -q --quiet").opaque(),
    under("git", "push", Custom(push)).network().with("-o= --follow-tags")
        .when(&[("-n --dry-run", Unknown), ("-f -d --force --force-with-lease? --delete --mirror --prune", Discards)]),
];

/// The options before the subcommand.
const GLOBAL: Rule = rule("git", Unknown).only(
    "-C= -c= -P -v --no-pager --git-dir= --work-tree= --no-optional-locks --literal-pathspecs --no-replace-objects --version --help",
);
/// Settings that only change how output looks.
const COSMETIC: &[&str] = &[
    "color.",
    "core.quotepath=",
    "core.abbrev=",
    "core.pager=cat",
    "log.date=",
    "diff.renames=",
    "safe.directory=",
];

pub fn top_level(folder: &Path) -> Option<PathBuf> {
    folder
        .ancestors()
        .find(|folder| folder.join(".git").exists())
        .map(Path::to_path_buf)
}

impl Analysis {
    pub(super) fn git(&mut self, call: &Call) {
        let arguments = Arguments::parse(call.words, &GLOBAL, true);
        let is_cosmetic = |setting: &Word| {
            setting.known().is_some_and(|setting| {
                COSMETIC.iter().any(|known| {
                    setting.to_lowercase().starts_with(known)
                        && (!known.ends_with("cat") || setting.len() == known.len())
                })
            })
        };
        if arguments.stranger.is_some()
            || arguments.has_doubt
            || !arguments.values("-c").all(is_cosmetic)
        {
            self.raise(Class::Unknown, "git", || {
                "git has an option that may make it run something".into()
            });
        }
        let mut env = call.env.clone();
        let assigned = match env.variables.get("GIT_WORK_TREE") {
            Some(super::word::Value::Text(folder)) => Some(Word::literal(folder)),
            _ => None,
        };
        let git_dir = arguments
            .value("--git-dir")
            .map(|folder| Word::literal(&format!("{}/..", folder.text())));
        let work_tree = arguments
            .value("--work-tree")
            .or(assigned.as_ref())
            .or(git_dir.as_ref());
        for folder in arguments
            .values("-C")
            .chain(work_tree)
            .filter(|folder| !folder.escaped().is_empty())
        {
            env.cwd = glob::locate(folder, env.cwd.as_deref(), true);
        }
        let Some((subcommand, words)) = arguments.operands.split_first() else {
            return;
        };
        if subcommand
            .known()
            .and_then(|name| {
                self.dispatch(
                    "git",
                    &name,
                    &Call {
                        words,
                        env: &env,
                        ..*call
                    },
                )
            })
            .is_none()
        {
            self.raise(Class::Unknown, "git", || {
                format!("git {} may change files", subcommand.text())
            });
        }
    }

    pub(super) fn discard(&mut self, usage: &Use, and_work: bool) {
        self.destructive(
            usage.program,
            if and_work {
                "discards changes"
            } else {
                "discards git state"
            },
        );
        let root = whole_tree(usage.env);
        self.add_target(&root, usage.env, Reach::GitState);
        if and_work {
            self.add_target(&root, usage.env, Reach::Tracked);
        }
    }

    /// Git matches wildcards and `:magic` itself, at any depth.
    fn destroy_pathspecs(&mut self, usage: &Use, pathspecs: &[Word], reach: Reach) {
        let widen = |word: &Word| match word.text() {
            text if text.starts_with(':') => whole_tree(usage.env),
            text if text.contains(['*', '?', '['])
                && !usage.locate(word).is_some_and(|path| path.exists()) =>
            {
                glob::base(&Word::with_wildcards(&text.replace('[', "*")))
            }
            _ => word.clone(),
        };
        let words = if pathspecs.is_empty() {
            vec![whole_tree(usage.env)]
        } else {
            pathspecs.iter().map(widen).collect()
        };
        self.destroy(usage, &words, reach);
    }
}

fn whole_tree(env: &Env) -> Word {
    let root = env.cwd.as_deref().and_then(top_level);
    let mut word = Word::literal(if env.cwd.is_some() { "." } else { "" });
    word.exact = root;
    if env.cwd.is_some() {
        word
    } else {
        Word::unknown()
    }
}

fn checkout(analysis: &mut Analysis, usage: &Use) {
    let Arguments {
        operands,
        before_separator,
        ..
    } = &usage.arguments;
    if usage
        .arguments
        .has("-f --force -B -p --patch --pathspec-from-file")
    {
        return analysis.discard(usage, true);
    }
    // A lone word is a branch, unless there is a file of that name or no telling.
    let is_path = |word: &Word| {
        word.text().contains(['*', ':']) || usage.locate(word).is_none_or(|path| path.exists())
    };
    let first_path = match before_separator {
        Some(count) => *count,
        None if usage.arguments.has("-b --orphan") => operands.len(),
        None => usize::from(!operands.first().is_some_and(is_path)),
    };
    match operands.get(first_path..).filter(|paths| !paths.is_empty()) {
        Some(paths) => analysis.destroy_pathspecs(usage, paths, Reach::Tracked),
        None => return analysis.may_change(usage, "may change files"),
    }
    if first_path > 0 {
        analysis.discard(usage, false);
    }
}

fn restore(analysis: &mut Analysis, usage: &Use) {
    let arguments = &usage.arguments;
    let is_index_only = arguments.has("--cached")
        || (arguments.has("-S --staged") && !arguments.has("-W --worktree"));
    if !is_index_only {
        analysis.destroy_pathspecs(usage, &arguments.operands, Reach::Tracked);
    }
    if is_index_only || arguments.has("-S --staged -f --force") {
        analysis.discard(usage, false);
    }
}

fn clean(analysis: &mut Analysis, usage: &Use) {
    let reach = if usage.arguments.has("-x -X") {
        Reach::UntrackedAndIgnored
    } else {
        Reach::Untracked
    };
    let here = [Word::literal(".")];
    let operands = &usage.arguments.operands;
    analysis.destroy_pathspecs(
        usage,
        if operands.is_empty() { &here } else { operands },
        reach,
    );
}

/// What a stash takes out of the working tree stays in the repository, so large files are not at risk.
fn stash(analysis: &mut Analysis, usage: &Use) {
    let reach = if usage.arguments.has("-u -a --include-untracked --all") {
        Reach::Part
    } else {
        Reach::Tracked
    };
    analysis.destructive(usage.program, "takes changes out of the working tree");
    analysis.add_target(&whole_tree(usage.env), usage.env, reach);
}

fn remove_worktree(analysis: &mut Analysis, usage: &Use) {
    // Git also accepts the last components of a worktree's path.
    let by_name = |word: &Word| {
        let git_dir = crate::git::Repository::locate(&top_level(usage.env.cwd.as_deref()?)?)?;
        let listed =
            std::fs::read_dir(crate::git::Repository::common_dir_of(&git_dir).join("worktrees"))
                .ok()?;
        let folders = listed
            .flatten()
            .filter_map(|entry| std::fs::read_to_string(entry.path().join("gitdir")).ok());
        let found = folders
            .map(|line| Path::new(line.trim_end()).with_file_name(""))
            .find(|folder| folder.ends_with(word.text()))?;
        Some(Word::literal(
            found.components().collect::<PathBuf>().to_str()?,
        ))
    };
    let named = |word: &Word| {
        if usage.locate(word).is_some_and(|path| path.exists()) {
            None
        } else {
            by_name(word)
        }
    };
    let words: Vec<Word> = usage
        .arguments
        .operands
        .iter()
        .map(|word| named(word).unwrap_or_else(|| word.clone()))
        .collect();
    analysis.destroy(usage, &words, Reach::Whole);
}

fn in_each_submodule(analysis: &mut Analysis, usage: &Use) {
    let command: Vec<String> = usage.arguments.operands.iter().map(Word::text).collect();
    analysis.script(
        &command.join(" "),
        Dialect::Bash,
        &Env {
            cwd: None,
            ..usage.env.clone()
        },
    );
}

fn push(analysis: &mut Analysis, usage: &Use) {
    if usage
        .arguments
        .operands
        .iter()
        .any(|refspec| refspec.text().starts_with(['+', ':']))
    {
        analysis.destructive(usage.program, "overwrites or deletes a remote branch");
    }
    analysis.may_change(usage, "changes refs");
}
