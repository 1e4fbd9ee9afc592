//! What cannot be read is never taken for empty by a scan.

use serde_json::Value;

use crate::capture::{COMMITTED, reason};
use crate::sandbox::Sandbox;

const UNREADABLE_RULES: &str = "under an ignore or attributes file that cannot be read";

/// `rule_file` keeps `sub/a.key` private, and is made unreadable before the first scan. Nothing
/// under `sub` may be pushed until it is readable again, and the key not even then.
#[track_caller]
fn holds_back_what_it_governs(rule_file: &str, shut: &str, open: &str) {
    let rule = if rule_file.ends_with("attributes") {
        "*.key filter=git-crypt"
    } else {
        "*.key"
    };
    let sandbox = Sandbox::with(&format!(
        "git init -q; mkdir -p sub ~/.config/git; echo hush > sub/a.key; echo plain > sub/work
        echo '{rule}' > {rule_file}"
    ));
    // The waits let the cache trust the stats, so that it is what has to notice each change.
    let ran = sandbox.with_modes(&format!(
        r#"file={rule_file}
            step() {{ sleep 0.05; cb push; cb status --json > "$ROOT/$1"; }}
            {shut}; step shut
            git -C "$REMOTE" ls-tree -r --name-only backup/app > "$ROOT/pushed"
            {open}; step open
            {shut}; step shut-again
            {open}; step open-again"#
    ));
    let name = rule_file.rsplit('/').next().unwrap();
    ran.exits(0)
        .says(&format!("{name}: "))
        .says("local-only until");
    let recorded = |name| std::fs::read_to_string(sandbox.root.join(name)).unwrap();
    let status = |name| serde_json::from_str::<Value>(&recorded(name)).unwrap();
    for step in ["shut", "shut-again"] {
        assert_eq!(
            reason(&status(step), "local_only", "sub/work"),
            UNREADABLE_RULES
        );
    }
    for step in ["open", "open-again"] {
        let local_only = status(step)["local_only"].to_string();
        assert!(!local_only.contains("sub/work"), "{local_only}");
    }
    assert!(!recorded("pushed").contains("sub/"));
    assert_eq!(sandbox.there("show backup/app:sub/work"), "plain");
    assert_eq!(sandbox.ok("show 1 sub/a.key").out, "hush\n");
    assert!(!sandbox.is_on_remote("hush"));
}

#[test]
fn an_unreadable_attributes_file_makes_what_it_governs_local_only() {
    for file in [
        ".gitattributes",
        "sub/.gitattributes",
        ".git/info/attributes",
        "~/.config/git/attributes",
    ] {
        holds_back_what_it_governs(file, "chmod 000 $file", "chmod 644 $file");
    }
}

#[test]
fn an_unreadable_ignore_file_makes_what_it_governs_local_only() {
    for file in [
        ".gitignore",
        "sub/.gitignore",
        ".git/info/exclude",
        "~/.config/git/ignore",
    ] {
        holds_back_what_it_governs(file, "chmod 000 $file", "chmod 644 $file");
    }
}

#[test]
fn a_rule_file_that_is_out_of_reach_or_too_large_counts_as_unreadable() {
    for file in ["~/.config/git/attributes", "~/.config/git/ignore"] {
        holds_back_what_it_governs(file, "chmod 000 ~/.config/git", "chmod 755 ~/.config/git");
        holds_back_what_it_governs(
            file,
            "cp $file ~/small; dd if=/dev/null of=$file bs=1 seek=105000000 2>/dev/null",
            "cp ~/small $file",
        );
    }
}

#[test]
fn an_unreadable_ignore_file_leaves_tracked_files_and_other_folders_shared() {
    let sandbox = Sandbox::with(&format!(
        "{COMMITTED} echo edited > a/f; echo new > b/new; : > a/.gitignore; chmod 000 a/.gitignore
        git init -q a/inner; (cd a/inner; echo hush > x; git add x; git commit -qm x)"
    ));
    sandbox.with_modes("cb push").exits(0);
    assert_eq!(sandbox.there("show backup/app:a/f"), "edited");
    assert_eq!(sandbox.there("show backup/app:b/new"), "new");
    assert!(!sandbox.is_on_remote("hush"));
}

#[test]
fn deleting_a_rule_file_that_was_never_read_publishes_nothing() {
    for (file, rule) in [
        (".gitignore", "*.key"),
        (".gitattributes", "*.key filter=x"),
    ] {
        let sandbox = Sandbox::with(&format!(
            "git init -q; echo hush > a.key; echo '{rule}' > {file}; chmod 000 {file}"
        ));
        let script = format!("cb push; rm -f {file}; cb push; echo later > new; cb push");
        sandbox.with_modes(&script).exits(0);
        assert_eq!(sandbox.there("show backup/app:new"), "later");
        assert!(!sandbox.is_on_remote("hush"), "{file}");
    }
}

#[test]
fn what_git_stages_or_stashes_without_its_attributes_is_private() {
    let sandbox = Sandbox::with(&format!(
        "{COMMITTED} echo '*.key filter=git-crypt' > .gitattributes; chmod 000 .gitattributes
        echo hush-1 > a.key; git add a.key; git stash -q; echo hush-2 > b.key; git add b.key"
    ));
    sandbox.with_modes("cb push").exits(0);
    assert!(!sandbox.is_on_remote("hush-"));
}

#[test]
fn an_unreadable_claude_backupignore_stops_the_snapshot() {
    for shut in [
        "chmod 000 .claude-backupignore",
        "dd if=/dev/null of=.claude-backupignore bs=1 seek=105000000",
        "mkdir -m 000 ~/shut; ln -sf ~/shut/list .claude-backupignore",
    ] {
        let sandbox = Sandbox::with_bash(&format!(
            "echo x > x; echo x > .claude-backupignore; {shut}"
        ));
        let ran = sandbox.with_modes("cb save");
        ran.exits(1)
            .says("could not read")
            .says(".claude-backupignore");
    }
}

/// With this file of the store unreadable a snapshot fails, and the file is left as it is.
#[track_caller]
fn stops_the_snapshot(store_file: &str) {
    let sandbox = Sandbox::with("echo hush > .env; echo .env > .gitignore; cb save; rm .gitignore");
    let file = sandbox.store().join(store_file);
    sandbox.run(&format!("touch '{}'", file.display()));
    let before = std::fs::read(&file).unwrap();
    let script = format!("chmod 200 '{}'; cb save", file.display());
    let ran = sandbox.with_modes(&script);
    ran.exits(1).says("could not read").says(store_file);
    sandbox.run(&format!("chmod 600 '{}'", file.display()));
    assert_eq!(std::fs::read(&file).unwrap(), before);
    assert_eq!(sandbox.numbers(), [1]);
}

#[test]
fn an_unreadable_list_of_private_paths_stops_the_snapshot() {
    stops_the_snapshot("private");
}

#[test]
fn an_unreadable_list_of_refused_paths_stops_the_snapshot() {
    stops_the_snapshot("refused");
}

#[test]
fn an_unreadable_store_record_stops_the_snapshot() {
    stops_the_snapshot("project.json");
}

#[test]
fn a_garbled_list_of_private_paths_is_rebuilt() {
    let sandbox = Sandbox::ready();
    std::fs::write(sandbox.store().join("private"), "garbled").unwrap();
    sandbox.run("rm .gitignore; cp .env copy; echo later > new; cb push");
    assert_eq!(sandbox.there("show backup/app:new"), "later");
    assert!(!sandbox.is_on_remote("s3cr3t"));
}

#[test]
fn rules_behind_an_unreadable_git_folder_or_config_still_hold() {
    let cases = [
        ("echo '*.key' > .git/info/exclude", ".git"),
        ("git config core.excludesFile ~/rules", ".git/config"),
        (
            "git config --global core.excludesFile ~/rules",
            "~/.gitconfig",
        ),
    ];
    for (ignore, file) in cases {
        let sandbox = Sandbox::with(&format!(
            "git init -q; echo '*.key' > ~/rules; {ignore}; echo hush > a.key"
        ));
        let script =
            format!("chmod 000 {file}; cb save --no-push; chmod 700 {file}; rm a.key; cb push");
        sandbox
            .with_modes(&script)
            .exits(0)
            .says("local-only until");
        assert_eq!(sandbox.ok("show 1 a.key").out, "hush\n");
        assert!(!sandbox.is_on_remote("hush"), "{file}");
    }
}
