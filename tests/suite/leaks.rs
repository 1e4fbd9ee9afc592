//! What is private stays off the remote, however it came to be private and wherever it is written.

use serde_json::json;

use crate::sandbox::{PROJECT, Sandbox};

const PRIVATE: &str = "pr1vate-content";

/// The script makes `hidden.txt` private. A shared file beside it shows that the push did its work.
#[track_caller]
fn assert_stays_here(script: &str) {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} {script}
        echo {PRIVATE} > hidden.txt; echo sh4red-content > shared.txt"
    ));
    sandbox.ok("push");
    assert!(sandbox.is_on_remote("sh4red-content"), "{script}");
    assert!(!sandbox.is_on_remote(PRIVATE), "{script}");
    sandbox.run("rm hidden.txt; cb recover hidden.txt");
    assert_eq!(sandbox.read("hidden.txt").unwrap().trim(), PRIVATE);
}

#[test]
fn a_folder_in_place_of_a_tracked_file_or_link_is_ignored() {
    for make in ["echo x > secrets", "ln -s docs secrets"] {
        let sandbox = Sandbox::with(&format!(
            "{PROJECT} echo secrets/ >> .gitignore; {make}; git add secrets .gitignore; git commit -qm more"
        ));
        sandbox.ok("push");
        sandbox.act("rm secrets; mkdir -p secrets/deep; sed s/notes/opuft/ notes.txt | tee secrets/a > secrets/deep/b");
        sandbox.ok("push");
        assert!(!sandbox.is_on_remote("opuft"), "{make}");
        assert_eq!(sandbox.ok("show latest secrets/a").out.trim(), "opuft");
    }
}

#[test]
fn our_ignore_file_may_have_any_line_ends() {
    for content in [
        r"one\rhidden.txt\rtwo\r",
        r"one\r\nhidden.txt\r\n",
        r"\357\273\277hidden.txt\rtwo",
    ] {
        let sandbox = Sandbox::with(&format!(
            "{PROJECT} printf '{content}' > .claude-backupignore; echo {PRIVATE} > hidden.txt"
        ));
        sandbox.ok("push");
        assert!(!sandbox.is_on_remote(PRIVATE), "{content}");
    }
}

#[test]
fn the_global_ignore_file_counts_however_git_finds_it() {
    let included = |condition: &str| {
        format!(
            r#"echo hidden.txt > ~/rules; printf '[core]\nexcludesFile = ~/rules\n' > ~/more
            git config --global 'includeIf.{condition}.path' ~/more; git remote add origin https://h.example/me/x"#
        )
    };
    for script in [
        "echo hidden.txt > ../rules; git config core.excludesFile ../rules".into(),
        "echo hidden.txt > src/rules; git config --global core.excludesFile src/rules".into(),
        #[cfg(unix)]
        r#"echo hidden.txt > ~/rules; git config core.excludesFile "%(prefix)/../../../../..$HOME/rules""#.into(),
        included("gitdir:~/app/"),
        included("gitdir/i:APP/"),
        included("onbranch:main"),
        included("hasconfig:remote.*.url:https://h.example/**"),
    ] {
        assert_stays_here(&format!("{script}; git check-ignore -q hidden.txt"));
    }
    // Only a recent git knows this form, and an older one must not undo what the user meant by it.
    assert_stays_here(
        r#"echo hidden.txt > ~/rules; git config core.excludesFile ":(optional)$HOME/rules""#,
    );
}

/// Puts a `git` before the real one, which runs `script` for `check-ignore`.
#[cfg(unix)]
fn wrap_check_ignore(sandbox: &Sandbox, script: &str) {
    sandbox.bash(&format!(
        r#"mkdir ~/bin; cat > ~/bin/git <<END
#!/bin/sh
case "\$*" in *check-ignore*) {script} ;; esac
exec $(command -v git) "\$@"
END
        chmod +x ~/bin/git"#
    ));
}

#[cfg(unix)]
#[test]
fn git_has_the_last_word_on_a_new_path() {
    let sandbox = Sandbox::ready();
    let ignore_more = r#"set -- -c core.excludesFile=$HOME/known-to-git-alone "\$@""#;
    wrap_check_ignore(&sandbox, ignore_more);
    sandbox.bash(&format!(
        "echo hidden.txt > ~/known-to-git-alone; echo {PRIVATE} > hidden.txt; echo sh4red > new.txt
        PATH=~/bin:$PATH cb save --no-push; mv ~/app ~/gone; cd; cb -C ~/app push"
    ));
    assert!(sandbox.is_on_remote("sh4red") && !sandbox.is_on_remote(PRIVATE));
}

#[cfg(unix)]
#[test]
fn git_is_asked_once_and_only_about_new_paths() {
    let sandbox = Sandbox::ready();
    wrap_check_ignore(&sandbox, "echo asked >> $HOME/asked");
    let asked = |edit: &str| {
        sandbox.bash(&format!(
            ": > ~/asked; {edit}; PATH=~/bin:$PATH cb save -q --no-push; grep -c . ~/asked || true"
        ))
    };
    assert_eq!(asked("echo more >> notes.txt"), "0");
    assert_eq!(
        asked("mkdir -p a/b; echo 1 > a/b/c; echo 2 > d; echo 3 > src/e"),
        "1"
    );
}

#[test]
fn asking_git_runs_nothing_that_the_project_configures() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} git config core.fsmonitor 'touch ~/ran; false'; git config core.pager 'touch ~/ran'
        git config pager.check-ignore 'touch ~/ran'"
    ));
    sandbox.ok("push");
    assert!(!sandbox.home.join("ran").exists());
}

#[cfg(unix)]
#[test]
fn a_fifo_in_place_of_an_ignore_file_hangs_nothing() {
    assert_stays_here(
        "echo hidden.txt >> .gitignore; mkfifo src/.gitignore; echo new > src/new.py",
    );
}

#[test]
fn the_projects_own_origin_is_refused_under_any_alias() {
    for (origin, url, rewriting) in [
        (
            "$REMOTE",
            "short:remote.git",
            "--global url.$ROOT/.insteadOf short:",
        ),
        (
            "short:remote.git",
            "$REMOTE",
            "--global url.$ROOT/.insteadOf short:",
        ),
        ("short:remote.git", "$REMOTE", "url.$ROOT/.insteadOf short:"),
        (
            "$REMOTE",
            "short:remote.git",
            "--global url.$ROOT/.pushInsteadOf short:",
        ),
    ] {
        let sandbox = Sandbox::with(&format!(
            "{PROJECT} git remote add origin {origin}; git config {rewriting}"
        ));
        sandbox.configure(
            json!({"remote_url": url.replace("$REMOTE", sandbox.remote.to_str().unwrap())}),
        );
        sandbox.cb("push").exits(1).says("own");
        assert_eq!(sandbox.there("for-each-ref"), "", "{rewriting}");
    }
}

/// A second machine with the same remote, and the first one's key.
pub fn new_laptop(old: &Sandbox) -> Sandbox {
    let mut new = Sandbox::empty();
    new.remote = old.remote.clone();
    new.run(&format!(
        "rmdir ~/app; cp '{}/key' ~/key 2>/dev/null || true",
        old.home.display()
    ));
    new
}

#[test]
fn what_was_private_on_the_lost_machine_stays_private_on_the_next() {
    for make_repository in [PROJECT, "echo app > app.py;"] {
        let old = Sandbox::with(&format!(
            "{make_repository} echo '*.mine' > ~/rules; git config --global core.excludesFile ~/rules
            mkdir vault; echo {PRIVATE}-1 > a.mine; echo {PRIVATE}-2 > vault/b"
        ));
        old.configure(json!({"local_only": ["vault/**"], "throttle_minutes": 7}));
        old.run("cb keygen > ~/key; cb push");

        let new = new_laptop(&old);
        new.try_run("cb rescue $REMOTE app ~/app --identity ~/key")
            .exits(0)
            .says("throttle_minutes");
        assert_eq!(new.read("a.mine").unwrap().trim(), format!("{PRIVATE}-1"));
        new.run(&format!(
            "cb init --remote $REMOTE; echo {PRIVATE}-3 > new.mine; echo {PRIVATE}-4 > vault/new
            echo {PRIVATE}-5 >> a.mine; echo sh4red > open.txt; cb push"
        ));
        assert!(new.is_on_remote("sh4red") && !new.is_on_remote(PRIVATE));
        let settings = std::fs::read_to_string(new.config()).unwrap();
        assert!(
            settings.contains("age1") && !settings.contains("throttle"),
            "{settings}"
        );
    }
}

#[test]
fn a_private_file_stays_private_when_it_is_restored_without_its_rule() {
    let sandbox = Sandbox::ready();
    sandbox.run(
        "rm .env; git rm -q .gitignore; cb save; cb recover .env; cb push
        cb restore 1 .env --into ~/copy; cd ~/copy; echo sh4red > open.txt; cb init",
    );
    assert!(sandbox.is_on_remote("sh4red") && !sandbox.is_on_remote("s3cr3t"));
}

#[test]
fn a_copy_that_is_staged_before_any_scan_has_seen_the_original_stays_here() {
    let sandbox = Sandbox::ready();
    sandbox.run(&format!(
        "echo {PRIVATE} > new.db; cp new.db kept; git add kept; cb push"
    ));
    assert!(!sandbox.is_on_remote(PRIVATE));
}
