//! A restore keeps a file's other names, and never writes through a link that the action made.

use std::fs::hard_link;

use serde_json::json;

use crate::sandbox::Sandbox;

#[test]
fn undoing_an_edit_reaches_every_name_of_the_file() {
    let sandbox = Sandbox::for_data(json!({}));
    let outside = sandbox.home.join("elsewhere.py");
    hard_link(sandbox.project.join("app.py"), &outside).unwrap();
    hard_link(&outside, sandbox.project.join("twin.py")).unwrap();
    sandbox.script(|| sandbox.put("app.py", "two\n"));
    sandbox.ok("undo");
    assert_eq!(std::fs::read(&outside).unwrap(), b"one\n");
    sandbox.holds("app.py", b"one\n");
    sandbox.put("app.py", "three\n");
    sandbox.holds("twin.py", b"three\n");
}

#[test]
fn undoing_a_link_leaves_the_file_that_it_led_to() {
    for edit in [None, Some("both\n")] {
        let sandbox = Sandbox::for_data(json!({}));
        sandbox.put("other.py", "other\n");
        sandbox.script(|| {
            sandbox.remove("app.py");
            hard_link(
                sandbox.project.join("other.py"),
                sandbox.project.join("app.py"),
            )
            .unwrap();
            edit.inspect(|content| sandbox.put("app.py", content));
        });
        sandbox.ok("undo");
        sandbox.holds("app.py", b"one\n");
        sandbox.holds("other.py", b"other\n");
    }
}
