//! Stores and remotes of each format, as the version that brought it in wrote them. Their modes need Unix.

use serde_json::Value;

use crate::sandbox::{Sandbox, files};

/// Makes the fixture's stores this machine's, and returns the path of its first project.
fn unpack(sandbox: &Sandbox, format: &str) -> Value {
    sandbox.run(&format!(
        r#"cd "$ROOT"; tar -xpzf "$SOURCE/tests/data/{format}.tar.gz"; mv {format}/data "$HOME/data""#
    ));
    sandbox.json("projects")[0]["path"].clone()
}

#[test]
fn a_store_and_a_remote_of_format_1_still_open() {
    let sandbox = Sandbox::empty();
    let project = unpack(&sandbox, "format-1");
    sandbox.run(&format!(
        "cd \"$ROOT\"; cb -C {project} verify; cb -C {project} log | grep 'rm notes.txt'
        cb -C {project} restore first --git --into local
        cb rescue format-1/remote.git app rescued --at 1 --identity format-1/key"
    ));
    let expected = sandbox.root.join("format-1/expected");
    for copy in ["local", "rescued"].map(|name| sandbox.root.join(name)) {
        assert_eq!(files(&copy), files(&expected));
        assert_eq!(sandbox.git_state(&copy), sandbox.git_state(&expected));
    }
}

/// It has a file in chunks, bulk data with a `.git` in it, a held credential and a turn.
#[test]
fn a_store_and_both_kinds_of_remote_of_format_2_still_open() {
    let sandbox = Sandbox::empty();
    let project = unpack(&sandbox, "format-2");
    sandbox.run(&format!(
        "cd \"$ROOT\"; cb -C {project} verify; cb -C {project} log --turns | grep 'tidy up'
        cb -C {project} restore first --git --into local
        git -C local/vendor/clone log | grep vendored
        cb rescue format-2/remote.git app plain --at 1 --identity format-2/key
        cb rescue format-2/sealed.git app sealed --at 1 --identity format-2/key"
    ));
    let expected = sandbox.root.join("format-2/expected");
    assert_eq!(files(&sandbox.root.join("local")), files(&expected));
    let mut pushed = files(&expected);
    pushed.retain(|path, _| !path.starts_with("big.db"));
    for copy in ["plain", "sealed"].map(|name| sandbox.root.join(name)) {
        assert_eq!(files(&copy), pushed);
        assert_eq!(sandbox.git_state(&copy), sandbox.git_state(&expected));
    }
}
