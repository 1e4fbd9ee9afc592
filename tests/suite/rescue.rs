use crate::git_state::RICH;
use crate::sandbox::{PROJECT, Sandbox, files, tree};

#[test]
fn private_files_travel_only_encrypted() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} echo x > hidden-name.db; git config x.token t0ken-value"
    ));
    sandbox.run("cb keygen > ../key; cb push");
    assert!(sandbox.read("../key").unwrap().contains("AGE-SECRET-KEY"));
    let settings = std::fs::read_to_string(sandbox.config()).unwrap();
    assert!(settings.contains("encrypt_to") && !settings.contains("SECRET"));
    assert!(
        ["s3cr3t", "hidden-name", "t0ken-value"]
            .iter()
            .all(|text| !sandbox.is_on_remote(text))
    );
    sandbox
        .try_run(r#"cb rescue "$REMOTE" app ../without; test -f ../without/notes.txt -a ! -e ../without/.env"#)
        .exits(0)
        .says("--identity");
    std::fs::write(
        sandbox.home.join("wrong"),
        Sandbox::empty().run("cb keygen"),
    )
    .unwrap();
    sandbox
        .try_run(r#"cb rescue "$REMOTE" app ../bad --identity ../wrong"#)
        .exits(1)
        .says("cannot decrypt");
    assert!(!sandbox.home.join("bad").exists());
}

#[test]
fn any_pushed_snapshot_can_be_chosen() {
    let sandbox = Sandbox::with(&format!("{PROJECT} cb keygen > ../key"));
    sandbox.run("cb keygen > ../key; cb save; echo second > .env; cb save; git branch third; cb save; echo fourth > notes.txt; cb save");
    let id = sandbox.json("list")[1]["id"].as_str().unwrap()[..9].to_string();
    for (at, expected) in [
        ("1", "KEY=s3cr3t-value notes main"),
        ("~2", "second notes main"),
        (&id, "second notes main third"),
        ("latest", "second fourth main third"),
    ] {
        let script = format!(
            r#"rm -rf ../b; cb rescue "$REMOTE" app ../b --at '{at}' --identity ../key >/dev/null; cd ../b; {{ cat .env notes.txt; git branch --format='%(refname:short)'; }} | xargs"#
        );
        assert_eq!(sandbox.run(&script), expected);
    }
    sandbox
        .try_run(r#"cb rescue "$REMOTE" app ../b"#)
        .exits(1)
        .says("not an empty folder");
    sandbox
        .try_run(r#"cb rescue "$REMOTE" nothing ../c"#)
        .exits(1)
        .says("Its projects: app");
}

#[cfg(unix)]
#[test]
fn a_folder_that_cannot_be_listed_is_not_taken_for_empty() {
    let sandbox = Sandbox::ready();
    sandbox.run("mkdir ../out; echo mine > ../out/mine; chmod 300 ../out");
    sandbox
        .as_a_user(r#"claude-backup rescue "$REMOTE" app ../out"#)
        .exits(1)
        .says("could not read");
    assert_eq!(sandbox.run("chmod 700 ../out; ls -A ../out"), "mine");
}

#[test]
fn a_branch_of_plain_commits_is_read_and_joined() {
    let sandbox = Sandbox::with(&format!(
        r#"{PROJECT} git push -q "$REMOTE" main:refs/heads/backup/app"#
    ));
    assert_eq!(sandbox.run(r#"cb rescue "$REMOTE" | grep -q app; cb rescue "$REMOTE" app ../b >/dev/null; cat ../b/src/app.py"#), "app");
    sandbox.ok("save -m ours");
    assert_eq!(sandbox.there("log --format=%s backup/app"), "ours\nfirst");
}

#[test]
fn a_hostile_tree_writes_nothing_outside() {
    let sandbox = Sandbox::with(
        r#"mkdir ../victim; cd "$REMOTE"; blob=$(echo evil | git hash-object -w --stdin); link=$(printf %s "$HOME/victim" | git hash-object -w --stdin)
        inner=$(printf '100755 blob %s\tconfig\n' $blob | git mktree)
        tree=$({ for name in .. .git .GIT both; do printf '040000 tree %s\t%s\n' $inner $name; done; printf '120000 blob %s\tboth\n100644 blob %s\tfine\n' $link $blob; } | git mktree)
        git update-ref refs/heads/backup/evil $(git commit-tree -m evil $tree)"#,
    );
    let before = tree(&sandbox.home, &["out"]);
    sandbox
        .try_run(r#"cb rescue "$REMOTE" evil ../out"#)
        .exits(1)
        .says("not safe");
    assert_eq!(tree(&sandbox.home, &["out"]), before);
    sandbox.run("cd ../out; test -f fine -a ! -e .git -a ! -e .GIT");
}

#[test]
fn no_hook_or_configured_program_comes_back_enabled() {
    let sandbox = Sandbox::with(&format!(
        r#"{PROJECT} git commit -qam two; git remote add origin https://example.invalid/x.git
        GIT_SEQUENCE_EDITOR='f() {{ printf "break\nexec touch $HOME/ran\n" > "$1"; }}; f' git rebase -i HEAD~
        grep -q '^exec touch' .git/rebase-merge/git-rebase-todo
        mkdir -p .git/hooks; printf '#!/bin/sh\ntouch ~/ran\n' > .git/hooks/post-commit; chmod +x .git/hooks/post-commit
        git config core.fsmonitor 'touch ~/ran'; git config alias.st '!touch ~/ran'; git remote add bad 'ext::touch ran'"#
    ));
    sandbox.run(r#"cb keygen > ../key; cb push; cb rescue "$REMOTE" app ../b --identity ../key; cd ../b; git status; git rebase --continue; git commit -q --allow-empty -m x; test ! -e ~/ran"#);
    assert_eq!(
        sandbox.run("cd ../b; grep -c touch .git/config || true; git remote get-url origin"),
        "0\nhttps://example.invalid/x.git"
    );
}

#[cfg(unix)]
pub fn follow_the_readme(sandbox: &Sandbox) {
    let readme = sandbox.there("show main:README.md");
    let steps: String = readme
        .split("```sh\n")
        .skip(1)
        .map(|block| block.split("```").next().unwrap())
        .collect();
    sandbox.bash(&format!(
        "mkdir \"$ROOT/by-hand\"; cd \"$ROOT/by-hand\"; PROJECT=app KEY=$HOME/key\n{steps}"
    ));
    let restored = sandbox.root.join("by-hand/restored");
    assert_eq!(
        (files(&restored), sandbox.git_state(&restored)),
        (files(&sandbox.project), sandbox.git_state(&sandbox.project))
    );
}

#[cfg(unix)]
#[test]
fn the_remotes_readme_works_with_git_alone() {
    let sandbox = Sandbox::with(&format!("{PROJECT} rm .env; chmod 600 notes.txt"));
    sandbox.run(&format!("cb push; {RICH} cb push"));
    follow_the_readme(&sandbox);
}

#[cfg(unix)]
#[test]
#[ignore = "needs the age program; .ci/run includes it"]
fn the_remotes_readme_works_with_git_and_age() {
    let sandbox = Sandbox::ready();
    sandbox.run(&format!("cb keygen > ../key; cb push; {RICH} seq 400000 > 'large one.db'; seq 9 300000 > tool.db; chmod +x tool.db; cb push"));
    follow_the_readme(&sandbox);
}

#[test]
fn an_older_state_gives_way_to_the_newer_files() {
    // What the last state that was accepted has, and what has taken its place since.
    let mut clashes = vec![
        ("mkdir x", "rmdir x; echo new > x", "x"),
        ("mkdir -p x/y", "rm -r x; echo new > x", "x"),
        ("echo old > x.db", "echo new > x.db", "x.db"),
        (
            "echo old > x.db",
            "rm x.db; mkdir x.db; echo new > x.db/y",
            "x.db/y",
        ),
        ("mkdir x; echo old > x/y.db", "rm -r x; echo new > x", "x"),
    ];
    if cfg!(unix) {
        clashes.push((
            "echo old > x; chmod 600 x",
            "echo new > x; chmod 700 x",
            "x",
        ));
    }
    for (before, after, path) in clashes {
        let sandbox = Sandbox::with(&format!("{PROJECT} {before}"));
        sandbox.run("cb keygen > ~/key; cb push");
        sandbox.set_remote_hook("! grep -q backup-state");
        sandbox.run(&format!("{after}; git add -f {path}; git commit -qm new"));
        sandbox.cb("push");
        let rescue = sandbox.try_run("cb rescue $REMOTE app ~/out --identity ~/key");
        let rescue = rescue.exits(0).says("are used");
        for old in ["x.db", "x/y.db"] {
            let has_given_way = before.contains(old) && old != path;
            let words = format!("{old}: newer files are in its place");
            let is_named = rescue.out.contains(&words) || rescue.err.contains(&words);
            assert_eq!(is_named, has_given_way, "{before}: {rescue:?}");
        }
        assert_eq!(
            sandbox.read(&format!("../out/{path}")).unwrap(),
            "new\n",
            "{before}"
        );
        assert!(sandbox.read("../out/.env").is_some(), "{before}");
        #[cfg(unix)]
        if after.contains("chmod") {
            sandbox.bash("[ -x ~/out/x ]");
        }
    }
}
