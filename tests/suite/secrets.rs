//! Credentials that nobody ignored are held back, one version at a time.

use serde_json::json;

use crate::sandbox::{PROJECT, Sandbox};

/// Each is put together here, so that no scanner takes this file for a leak.
fn token() -> String {
    format!("gh{}_{}", 'p', "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0eF3hJ5")
}

const KEY_BODY: &str = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";

fn private_key(line_end: &str) -> String {
    let label = format!("{} KEY-----", "PRIVATE");
    format!(
        "-----BEGIN {label}{line_end}{KEY_BODY}{line_end}{KEY_BODY}{line_end}-----END {label}{line_end}"
    )
}

fn write(sandbox: &Sandbox, path: &str, content: &str) {
    std::fs::write(sandbox.project.join(path), content).unwrap();
}

#[test]
fn new_credentials_are_saved_here_and_not_pushed() {
    let sandbox = Sandbox::with(PROJECT);
    let account = format!(
        r#"{{"type": "service_account", "private_key": "{}"}}"#,
        private_key(r"\n")
    );
    let held = [
        ("deploy.pem", private_key("\n")),
        ("innocent", private_key("\r\n")),
        ("account.json", account),
        (".env.production", "DATABASE=pr0duction-value\n".into()),
        ("ci.yml", format!("token: {}\n", token())),
        (
            "db.toml",
            format!(
                "url = 'postgres://app:{}@db.internal/app'\n",
                "Xk29fjs81LqP"
            ),
        ),
    ];
    for (path, content) in &held {
        write(&sandbox, path, content);
    }
    write(&sandbox, ".env.example", "DATABASE=ex4mple-value\n");
    sandbox
        .ok("push")
        .says("deploy.pem")
        .says("Committing it publishes it")
        .says("keygen");
    for secret in [KEY_BODY, "pr0duction", &token(), "Xk29fjs81LqP"] {
        assert!(!sandbox.is_on_remote(secret), "{secret}");
    }
    assert!(sandbox.is_on_remote("ex4mple-value"));
    assert!(sandbox.gaps().contains(&"private-not-pushed".into()));
    for (path, content) in &held {
        sandbox.run(&format!("rm {path}; cb recover {path}"));
        assert_eq!(sandbox.read(path).as_ref(), Some(content));
    }
}

#[test]
fn the_last_cleared_version_stands_in_until_the_secret_is_gone() {
    let sandbox = Sandbox::ready();
    let pushed = || sandbox.there("show backup/app:src/app.py");
    let first = sandbox.try_run(&format!("echo {} >> src/app.py; cb push", token()));
    first.exits(0).says("src/app.py");
    let second =
        sandbox.try_run("echo later >> src/app.py; git commit -qm more --allow-empty; cb push");
    assert!(
        !second.exits(0).err.contains("src/app.py"),
        "the user is told once"
    );

    assert_eq!(pushed(), "app\nedited");
    assert!(!sandbox.is_on_remote(&token()));
    assert!(sandbox.is_on_remote(&sandbox.run("git rev-parse HEAD")));
    assert_eq!(sandbox.json("status")["stale"], json!(["src/app.py"]));
    sandbox.ok("status").says("Stale");
    let rescued = sandbox
        .try_run("cb --json rescue $REMOTE app ~/out")
        .exits(0)
        .json();
    assert_eq!(rescued["stale"], json!(["src/app.py"]));
    sandbox.ok("verify --remote");

    sandbox.run("echo clean > src/app.py; cb push");
    assert_eq!(pushed(), "clean");
    assert_eq!(sandbox.json("status")["stale"], json!([]));
}

#[test]
fn a_secret_that_is_staged_or_stashed_is_held_and_history_goes_on() {
    for hide in [
        "git add README.md",
        "git add README.md; echo clean > README.md",
        "git stash -q",
        "mv README.md new.md; git stash -qu",
        "git add README.md; git mv README.md other.md",
    ] {
        let sandbox = Sandbox::ready();
        sandbox.run(&format!(
            "git commit -qm more --allow-empty; echo {} >> README.md; {hide}; cb push",
            token()
        ));
        assert!(!sandbox.is_on_remote(&token()), "{hide}");
        sandbox.run("cb rescue $REMOTE app ~/out; git -C ~/out fsck --connectivity-only; git -C ~/out status");
        assert_eq!(
            sandbox.run("git -C ~/out rev-parse HEAD"),
            sandbox.run("git rev-parse HEAD")
        );
    }
}

#[test]
fn what_is_staged_or_stashed_is_searched_again_whenever_the_answer_may_differ() {
    let held = |sandbox: &Sandbox| {
        sandbox.run("git branch b$RANDOM; cb save --no-push");
        let about = sandbox.run(r#"cd ~/data/stores/app*
            newest=$(git for-each-ref --sort=-v:refname --count=1 --format='%(refname)' refs/snapshots)
            git show $newest:git/$(git ls-tree --name-only $newest:git)/about"#);
        let about: serde_json::Value = serde_json::from_str(&about).unwrap();
        ["private_staged", "private_stashes"].map(|list| about[list].as_array().unwrap().len())
    };
    let leak = format!("echo {} >> README.md", token());

    let sandbox = Sandbox::with(PROJECT);
    sandbox.configure(json!({"secrets": "push"}));
    sandbox.run(&format!("{leak}; git stash -q; {leak}; git add README.md"));
    assert_eq!(held(&sandbox), [0, 0]);
    sandbox.configure(json!({}));
    assert_eq!(held(&sandbox), [1, 1]);
    assert_eq!(held(&sandbox), [1, 1]);

    let sandbox = Sandbox::with(PROJECT);
    sandbox.run(&format!(
        "{leak}; git commit -qam leak; echo more >> README.md; git add README.md"
    ));
    assert_eq!(held(&sandbox), [0, 0]);
    sandbox.run("git reset -q --soft HEAD~");
    assert_eq!(held(&sandbox), [1, 0]);
}

#[test]
fn what_the_last_commit_has_is_no_reason_to_hold_a_file() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} echo {} > fixture; git add fixture; git commit -qm fixture; echo ed1ted >> fixture",
        token()
    ));
    sandbox.ok("push");
    assert!(sandbox.there("show backup/app:fixture").contains("ed1ted"));
    let other = token().replace("aB3", "zZ9");
    sandbox.run(&format!("echo {other} >> fixture; cb push"));
    assert!(!sandbox.is_on_remote(&other));
    sandbox.run("git commit -qam again; cb push");
    assert!(sandbox.there("show backup/app:fixture").contains(&other));
}

#[test]
fn a_secret_deep_in_a_large_file_is_found() {
    let sandbox = Sandbox::ready();
    sandbox.run(&format!(
        "{{ seq 1500000; echo {}; seq 9000; }} > big.log; cb push",
        token()
    ));
    assert!(!sandbox.is_on_remote(&token()));
}

#[test]
fn with_a_key_the_held_version_travels_encrypted() {
    let sandbox = Sandbox::ready();
    sandbox.run(&format!(
        "cb keygen > ~/key; echo {} >> src/app.py; git add src; cb push",
        token()
    ));
    assert!(!sandbox.is_on_remote(&token()));
    let rescued = sandbox
        .try_run("cb --json rescue $REMOTE app ~/out --identity ~/key")
        .exits(0);
    assert_eq!(rescued.json()["stale"], json!([]));
    sandbox.run("cmp src/app.py ~/out/src/app.py");
    assert_eq!(
        sandbox.git_state(&sandbox.home.join("out")),
        sandbox.git_state(&sandbox.project)
    );
}

#[test]
fn holding_can_be_turned_off_and_on() {
    let sandbox = Sandbox::with(&format!("{PROJECT} echo {} > ci.yml", token()));
    sandbox.ok("push");
    sandbox.configure(json!({"secrets": "push"}));
    sandbox.ok("push");
    assert!(sandbox.is_on_remote(&token()));
    sandbox.configure(json!({"secrets": "never"}));
    sandbox.cb("push").exits(1).says("`hold` or `push`");
}

#[test]
fn a_notebook_under_a_filter_is_a_gap_until_there_is_a_key() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} git config filter.strip.clean 'grep -v output'; echo '*.ipynb filter=strip' > .gitattributes
        printf 'cell\\noutput\\n' > study.ipynb; git add .gitattributes study.ipynb; git commit -qm study"
    ));
    sandbox.ok("push");
    let gaps = || sandbox.json("status")["gaps"].to_string();
    assert!(gaps().contains("study.ipynb"), "{}", gaps());
    sandbox.run("cb keygen > ~/key");
    assert!(!gaps().contains("study.ipynb"), "{}", gaps());
}

#[test]
fn pruning_a_tracked_file_says_what_stops_and_how_to_resume() {
    let sandbox = Sandbox::ready();
    sandbox
        .ok("prune --path README.md --yes")
        .says("push --allow README.md");
    sandbox.run("echo newer > README.md; git commit -qam more; cb push");
    let status = sandbox.ok("status").says("pruned").says("push --allow");
    assert!(
        !status.out.contains("refused by the remote"),
        "{}",
        status.out
    );
    let head = sandbox.run("git rev-parse HEAD");
    assert!(!sandbox.is_on_remote("newer") && !sandbox.is_on_remote(&format!("{head} commit")));

    sandbox.ok("push --allow README.md");
    assert_eq!(sandbox.there("show backup/app:README.md"), "newer");
    assert_eq!(
        sandbox
            .run("cb -q rescue $REMOTE app ~/out; git -C ~/out rev-parse HEAD")
            .lines()
            .last(),
        Some(&head[..])
    );
}

#[test]
fn a_copy_of_a_file_that_its_name_gave_away_is_held_too() {
    for copy in [
        "cb push; mv",
        "cb push; cp",
        "cp",
        "cb push; git stash -qu; git stash pop -q; cp",
    ] {
        let sandbox = Sandbox::ready();
        sandbox.run(&format!(
            "echo PW=z0rk > .env.production; {copy} .env.production kept; git add kept; cb push"
        ));
        assert!(!sandbox.is_on_remote("z0rk"), "{copy}");
    }
    let sandbox = Sandbox::with(&format!("{PROJECT} echo PW=f1ll-in > .env.example"));
    sandbox.run("cb push; cp .env.example .env.production; cb push; touch .env.example; cb push");
    assert_eq!(sandbox.there("show backup/app:.env.example"), "PW=f1ll-in");
}

#[test]
fn a_secret_in_gits_own_files_stays_here() {
    let patch = r"From: a <a@b>\nSubject: s\n\n---\n--- a/README.md\n+++ b/README.md\n@@ -1 +1 @@\n-none\n+%s\n";
    for script in [
        "echo $T > u; git add u; git commit -qm oops; git reset -q HEAD~".into(),
        "echo $T > u; git add u; git commit -qm oops; git reset -q --hard HEAD~".into(),
        "git stash -qm \"with $T\"".into(),
        format!("printf '{patch}' $T > ~/patch; git am ~/patch || true"),
    ] {
        let sandbox = Sandbox::ready();
        sandbox.run(&format!("T={}; {script}; cb push", token()));
        assert!(!sandbox.is_on_remote(&token()), "{script}");
        sandbox.run("cb rescue $REMOTE app ~/out; git -C ~/out fsck --connectivity-only");
    }
}

#[test]
fn a_held_stash_is_announced_once_and_is_a_gap() {
    let sandbox = Sandbox::ready();
    let stashed = sandbox.try_run(&format!(
        "echo {} >> README.md; git stash -q; cb push",
        token()
    ));
    stashed.exits(0).says("Held back the stash");
    assert!(
        !sandbox
            .try_run("git branch more; cb push")
            .exits(0)
            .err
            .contains("stash")
    );
    sandbox.ok("status").says("Only this machine has the stash");
}

#[test]
fn snapshots_that_were_never_searched_are_searched_before_they_leave() {
    let fixture = token().replace("aB3", "zZ9");
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} echo {fixture} > fixture; git add fixture; git commit -qm fixture"
    ));
    sandbox.configure(json!({"secrets": "push"}));
    sandbox.run(&format!(
        "echo {} | tee gone > edited; echo 1 >> fixture; cb save --no-push",
        token()
    ));
    sandbox.configure(json!({}));
    let pushed = sandbox.try_run("rm gone; echo more | tee -a fixture >> edited; cb push");
    pushed.exits(0).says("may be on the remote already");
    assert!(!sandbox.is_on_remote(&token()));
    assert_eq!(
        sandbox.there("show backup/app~:fixture"),
        format!("{fixture}\n1")
    );
}

#[test]
fn a_stand_in_is_never_restored_as_if_it_were_the_file() {
    let sandbox = Sandbox::ready();
    sandbox.run(&format!("echo {} >> src/app.py; echo 2 > notes.txt; cb push; echo 3 > notes.txt; cb push; cb gc --keep 1", token()));
    let before = sandbox.read("src/app.py");
    sandbox
        .cb("restore 2 src/app.py")
        .exits(1)
        .says("credential");
    sandbox.ok("restore 2");
    assert_eq!(
        (sandbox.read("src/app.py"), sandbox.read("notes.txt")),
        (before, Some("2\n".into()))
    );
}

#[test]
fn a_credential_is_found_in_a_coloured_log_and_in_awkward_urls() {
    let sandbox = Sandbox::ready();
    write(&sandbox, "log", &format!("\x1b[1;32m{}\x1b[0m", token()));
    for (name, slashes, password) in [
        ("a", "//", "z0rk,1"),
        ("b", "//", "z0rk(2"),
        ("c", r"\/\/", "z0rk3"),
    ] {
        write(
            &sandbox,
            name,
            &format!("postgres:{slashes}app:{password}@db.internal"),
        );
    }
    sandbox.ok("push");
    assert!(!sandbox.is_on_remote(&token()) && !sandbox.is_on_remote("z0rk"));
}
