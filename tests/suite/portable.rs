//! The main job, with no shell, for every platform.

use serde_json::json;

use crate::sandbox::{Sandbox, files};

#[test]
fn work_is_pushed_before_a_delete_and_comes_back() {
    let sandbox = Sandbox::empty();
    sandbox.git(&["init", "-q"]);
    std::fs::create_dir(sandbox.project.join("src")).unwrap();
    sandbox.ok(&format!("init --remote '{}'", sandbox.remote.display()));
    std::fs::write(sandbox.project.join("src/new.txt"), "one\r\ntwo\n").unwrap();
    let before = files(&sandbox.project);

    let mut payload = sandbox.payload(
        "PreToolUse",
        "PowerShell",
        json!({"command": "Remove-Item -Recurse src"}),
    );
    sandbox.hook(&payload).is_silent();
    assert_eq!(sandbox.there("show backup/app:src/new.txt"), "one\r\ntwo");
    std::fs::remove_dir_all(sandbox.project.join("src")).unwrap();
    payload["hook_event_name"] = json!("PostToolUse");
    sandbox.hook(&payload).is_silent();
    sandbox.ok("undo");
    assert_eq!(files(&sandbox.project), before);

    let rescued = sandbox.root.join("rescued");
    sandbox.ok(&format!(
        "rescue '{}' app '{}'",
        sandbox.remote.display(),
        rescued.display()
    ));
    assert_eq!(files(&rescued), before);

    sandbox.configure(json!({"remote_url": sandbox.root.join("missing.git")}));
    sandbox
        .verdict("rm -rf src")
        .exits(2)
        .says("claude-backup pause");
}
