use std::process::{Child, Stdio};

use crate::sandbox::{BINARY, Sandbox, files};

fn start(sandbox: &Sandbox, arguments: &[&str]) -> Child {
    sandbox
        .command(BINARY)
        .args(arguments)
        .stdin(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

fn is_saved(sandbox: &Sandbox, path: &str, content: &str) -> bool {
    sandbox.cb(&format!("show latest {path}")).out.trim() == content
}

#[cfg(unix)]
#[test]
fn run_passes_everything_through_and_is_one_session() {
    let sandbox = Sandbox::ready();
    let before = files(&sandbox.project);
    let script = "echo in | cb run -- sh -c 'cat; echo brief > brief; until claude-backup show brief >/dev/null 2>&1; do sleep 0.1; done; rm -r brief src; exit 7'";
    assert_eq!(sandbox.try_run(script).exits(7).out, "in\n");
    sandbox.ok(&format!(
        "undo --session {}",
        sandbox.json("log")[0]["session"]
    ));
    assert_eq!(files(&sandbox.project), before);
    sandbox.cb("run -- no-such-program").exits(127);
}

#[cfg(unix)]
#[test]
fn run_takes_its_last_snapshot_after_any_signal() {
    let sandbox = Sandbox::ready();
    for (name, number) in [("INT", 2), ("QUIT", 3), ("HUP", 1), ("TERM", 15)] {
        let mut run = start(
            &sandbox,
            &[
                "run",
                "--",
                "sh",
                "-c",
                &format!("ulimit -c 0; echo {name} > notes.txt; exec sleep 600"),
            ],
        );
        sandbox.until(|| sandbox.read("notes.txt") == Some(format!("{name}\n")));
        sandbox.bash(&format!("kill -{name} {}", run.id()));
        assert_eq!(run.wait().unwrap().code(), Some(128 + number));
        assert!(is_saved(&sandbox, "notes.txt", name));
    }
}

#[test]
fn a_second_run_is_refused_and_a_killed_one_is_closed_by_the_next_command() {
    let sandbox = Sandbox::ready();
    let script = "alias.work=!rm notes.txt; while [ -e src ]; do sleep 0.1; done";
    let mut run = start(&sandbox, &["run", "--", "git", "-c", script, "work"]);
    sandbox.until(|| sandbox.read("notes.txt").is_none());
    sandbox.cb("watch").exits(1).says("already");
    run.kill().and_then(|()| run.wait()).unwrap();
    // A child that it had just forked holds its lock until that child's exec.
    sandbox.until(|| sandbox.json("log")[0]["finished"] == true);
    sandbox.run("cb undo; test -f notes.txt");
}

#[cfg(unix)]
#[test]
fn watch_follows_new_folders_and_labels_a_mass_change() {
    let sandbox = Sandbox::ready();
    sandbox.bash("echo start > notes.txt");
    let mut watch = start(&sandbox, &["watch"]);
    sandbox.until(|| is_saved(&sandbox, "notes.txt", "start"));
    for content in ["1", "2"] {
        sandbox.bash(&format!("mkdir -p new/deep; echo {content} > new/deep/f"));
        sandbox.until(|| is_saved(&sandbox, "new/deep/f", content));
    }
    sandbox.bash("mkdir ../many; for n in $(seq 40); do echo $n > ../many/$n; done; mv ../many .");
    sandbox.until(|| {
        sandbox
            .ok("list")
            .out
            .contains("many files changed at once (+40)")
    });
    sandbox.bash(&format!("echo last > notes.txt; kill -TERM {}", watch.id()));
    assert!(watch.wait().unwrap().success() && is_saved(&sandbox, "notes.txt", "last"));
    sandbox.until(|| sandbox.there("show backup/app:notes.txt") == "last");
}
