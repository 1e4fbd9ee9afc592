//! Git as people have set it up, and hosts as they answer.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::json;

use crate::sandbox::{PROJECT, Sandbox};

fn require_inert_entry(sandbox: &Sandbox) {
    let branches = sandbox.there("for-each-ref");
    let head = sandbox.run("git stash -q; git rev-parse HEAD");
    sandbox.run("git fetch -q --all; git remote update");
    assert_eq!(sandbox.run("git for-each-ref refs/remotes"), "");
    let push = sandbox.try_run("git -c push.default=current push");
    push.exits(128).says("claude-backup-is-for-fetching-only");
    assert_eq!(sandbox.there("for-each-ref"), branches);
    sandbox.run("rm notes.txt");
    sandbox.try_run("git pull --rebase").exits(1);
    assert_eq!(sandbox.run("git rev-parse HEAD"), head);
    let fetch = "git fetch -q claude-backup; git show claude-backup/backup/app:notes.txt";
    assert_eq!(sandbox.run(fetch), "notes");
}

#[test]
fn our_entry_takes_no_push_and_gives_nothing_to_pull() {
    require_inert_entry(&Sandbox::ready());
}

#[test]
fn an_entry_of_the_release_is_mended_once() {
    let sandbox = Sandbox::ready();
    sandbox.run(
        "git config --unset remote.claude-backup.pushurl
        git config --unset remote.claude-backup.fetch nothing-to-pull; cb push",
    );
    let mended = sandbox.read(".git/config");
    sandbox.ok("push");
    assert_eq!(sandbox.read(".git/config"), mended);
    require_inert_entry(&sandbox);
}

#[test]
fn an_only_remote_that_is_not_origin_stays_the_default() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} git init -q --bare ../work.git; git remote add work ../work.git"
    ));
    let plain_push = || sandbox.try_run("git -c push.default=current push --dry-run");
    let without_us = plain_push().code;
    sandbox.ok("push");
    plain_push().exits(without_us);
    assert_eq!(sandbox.run("git remote"), "work");

    // Beside a second remote, or `origin`, ours changes nothing.
    for change in ["add fork ../fork.git", "rename work origin"] {
        sandbox.run(&format!(
            "git remote {change}; cb push; git fetch -q claude-backup; git remote remove claude-backup"
        ));
        sandbox.try_run("git remote remove fork");
    }
}

/// A worker writes the entry when its first push is done, which can be during a hook's scan. With a reftable
/// the scan runs git between opening the repository and saving its config, so a stand-in writes it there.
#[cfg(unix)]
#[test]
fn an_entry_that_is_written_during_a_scan_changes_no_snapshot() {
    let sandbox = Sandbox::with(&PROJECT.replace("git init", "git init --ref-format=reftable"));
    sandbox.ok("save --no-push");
    sandbox.bash(
        r#"mkdir ~/bin; cat > ~/bin/git <<END
#!/bin/sh
case "\$*" in *--include-root-refs*)
    $(command -v git) config --file ~/app/.git/config remote.claude-backup.claudeBackup true
    $(command -v git) -C ~/app update-ref refs/remotes/claude-backup/backup/app HEAD
esac
exec $(command -v git) "\$@"
END
        chmod +x ~/bin/git; touch .git/HEAD; PATH=~/bin:$PATH cb save --no-push"#,
    );
    let mark = sandbox.run("git config remote.claude-backup.claudeBackup");
    assert_eq!(mark, "true");
    sandbox.ok("save --no-push");
    assert_eq!(sandbox.numbers(), [1]);
}

#[test]
fn a_remote_of_the_users_own_with_our_name_is_saved() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} git remote add claude-backup ../elsewhere.git"
    ));
    sandbox.run("cb push; rm -rf .git; cb restore");
    let url = sandbox.run("git config remote.claude-backup.url");
    assert_eq!(url, "../elsewhere.git");
}

/// A git before 2.54 has no such hooks, so the switches that it is given are checked too.
#[test]
fn hooks_named_in_the_users_config_do_not_run() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.run(
        r#"for name in lint "a=b it's!"; do
            git config --global "hook.$name.command" 'touch ~/ran; false'
            for event in pre-push pre-receive reference-transaction; do
                git config --global --add "hook.$name.event" $event
            done
        done"#,
    );
    sandbox.set_remote_hook(r#"git config "hook.a=b it's!.enabled" > ~/there"#);
    sandbox.ok("push");
    assert_eq!(sandbox.run("cat ~/there"), "false");
    sandbox.run(
        "test ! -e ~/ran
        git config --global trace2.configParams 'hook.*.enabled'
        git config --global trace2.normalTarget ~/trace
        echo more > more; cb push; test ! -e ~/ran",
    );
    let trace = sandbox.run("cat ~/trace");
    let mut commands = trace.split(" start ");
    let push = commands.find(|command| command.contains(" push --porcelain "));
    assert!(push.unwrap().contains("hook.lint.enabled=false"), "{trace}");
}

#[test]
fn a_remote_of_another_owner_is_not_called_unreachable() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.use_ssh(json!({}));
    sandbox.run(
        r#"echo 'cd ~/../..; GIT_TEST_ASSUME_DIFFERENT_OWNER=1 exec sh -c "$2"' > ~/transport"#,
    );
    let refused = sandbox.cb("push").exits(1);
    refused
        .says("belongs to another user")
        .says("safe.directory PATH");
    sandbox.run(r#"git config --global --add safe.directory '*'; cb push"#);
}

#[test]
fn a_path_that_azure_names_with_a_slash_stays_behind() {
    let sandbox = Sandbox::with(&format!("{PROJECT} echo x > src/keys.py; echo y > keys.py"));
    sandbox.set_remote_hook(
        "while read old new ref; do
            if git cat-file -e $new:src/keys.py 2>/dev/null; then
                echo 'VS403654: The push was rejected because it contains one or more secrets.'
                echo 'paths: /src/keys.py(1,1-9) : SEC101/003 : GoogleApiKey'; exit 1
            fi
        done",
    );
    sandbox.ok("push");
    assert_eq!(sandbox.there("show backup/app:keys.py"), "y");
    assert_eq!(sandbox.there("ls-tree backup/app src/keys.py"), "");
}

#[test]
fn a_full_repository_is_told_and_no_snapshot_is_given_up() {
    let sandbox = Sandbox::ready();
    sandbox.set_remote_hook("echo 'Repository is over the size limit (4 GB) and will not accept further additions.'; exit 1",
    );
    sandbox.run("for n in 1 2; do echo $n > notes.txt; cb save --no-push; done");
    sandbox.cb("push").exits(1).says("remote is full");
    sandbox.set_remote_hook("exit 0");
    sandbox.ok("push");
    assert_eq!(sandbox.there("show backup/app~1:notes.txt"), "1");
}

#[test]
fn a_host_that_is_over_its_quota_is_not_offered_less() {
    // The second is how Alpine words it.
    for words in ["Disk quota exceeded", "Quota exceeded"] {
        let sandbox = Sandbox::ready();
        sandbox.set_remote_hook(&format!("echo 'error: write error: {words}'; exit 1"));
        sandbox.run("for n in 1 2; do echo $n > notes.txt; cb save --no-push; done");
        let ran = sandbox.cb("push").exits(1);
        ran.says("the transfer failed").says(words);
        sandbox.set_remote_hook("exit 0");
        sandbox.ok("push");
        assert_eq!(sandbox.there("show backup/app~1:notes.txt"), "1");
    }
}

#[test]
fn the_users_conditional_settings_choose_the_key_and_the_projects_do_not() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.use_ssh(json!({}));
    sandbox.run(
        r#"git config --global core.sshCommand false
        git config --file ~/work core.sshCommand 'sh ~/transport'
        git config --global 'includeIf.gitdir:~/app/.path' ~/work
        git config core.sshCommand 'touch ~/ran; false'
        cb push; test ! -e ~/ran"#,
    );
    assert_eq!(sandbox.there("show backup/app:notes.txt"), "notes");
}

#[test]
fn a_conditional_rewrite_of_the_address_applies_unless_it_leads_to_origin() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.configure(json!({"remote_url": "work.invalid:backups"}));
    sandbox.run(
        r#"git config --file ~/work "url.$REMOTE.insteadOf" work.invalid:backups
        git config --global 'includeIf.gitdir:~/app/.path' ~/work
        git config --global core.sshCommand false
        cb push"#,
    );
    assert_eq!(sandbox.there("show backup/app:notes.txt"), "notes");
    sandbox.run("git remote add origin $REMOTE; echo more > more");
    sandbox.cb("push").exits(1).says("own origin");
}

/// Serves one request as a host that wants a token and takes no chunked body.
fn serve(mut stream: TcpStream, mut backend: Command) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
    let status = |code| format!("HTTP/1.1 {code} -\r\nConnection: close\r\n");
    if header("Authorization: ") != Some("Bearer work") {
        return write!(stream, "{}\r\n", status(401));
    }
    if header("Transfer-Encoding: ").is_some() {
        write!(stream, "{}Content-Length: 0\r\n\r\n", status(400))?;
        return std::io::copy(&mut reader, &mut std::io::sink()).map(drop);
    }
    let mut body = vec![0; header("Content-Length: ").map_or(0, |size| size.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let request: Vec<_> = head[0].split(' ').collect();
    let (path, query) = request[1].split_once('?').unwrap_or((request[1], ""));
    backend.envs([
        ("REQUEST_METHOD", request[0]),
        ("PATH_INFO", path),
        ("QUERY_STRING", query),
        ("CONTENT_TYPE", header("Content-Type: ").unwrap_or("")),
        ("REMOTE_USER", "me"),
        ("GIT_HTTP_EXPORT_ALL", "1"),
    ]);
    let mut input = tempfile::tempfile()?;
    input.write_all(&body)?;
    std::io::Seek::rewind(&mut input)?;
    stream.write_all(status(200).as_bytes())?;
    stream.write_all(&backend.stdin(input).output()?.stdout)
}

#[test]
fn a_large_push_reaches_a_host_that_takes_no_chunks() {
    let sandbox = Sandbox::with(PROJECT);
    let mut noise = vec![0; 2 << 20];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    std::fs::write(sandbox.project.join("noise.bin"), noise).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/remote.git", listener.local_addr().unwrap());
    sandbox.configure(json!({"remote_url": url}));
    sandbox.run(
        "git config --file ~/work http.extraHeader 'Authorization: Bearer work'
        git config --global 'includeIf.gitdir:~/app/.path' ~/work",
    );
    let root = sandbox.root.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut backend = Command::new("git");
            backend.arg("http-backend").env_clear();
            backend.env("PATH", std::env::var_os("PATH").unwrap());
            backend.envs([("GIT_PROJECT_ROOT", &root), ("HOME", &root)]);
            std::thread::spawn(move || serve(stream.unwrap(), backend));
        }
    });
    sandbox.ok("push");
    assert_eq!(sandbox.there("cat-file -s backup/app:noise.bin"), "2097152");
}
