//! Whatever is saved comes back, even at a path that the kernel refuses as a whole.

use crate::sandbox::{PROJECT, Sandbox};

/// `down` goes 45 folders and 9,000 bytes deep, and `look` describes what is there.
const DEEP: &str = r#"name=$(printf 'd%.0s' $(seq 200)); deep=deep$(for _ in $(seq 45); do printf /$name; done)
    down() { mkdir -p deep; cd deep; for _ in $(seq 45); do mkdir -p $name; cd -P $name; done; }
    fill() ( down; echo far > file; chmod 640 file; ln -s file link; mkdir -m 700 empty )
    look() ( cd "$1"; down; cat file link; ls -ld file empty | cut -c1-10 )
"#;
const EXPECTED: &str = "far\nfar\ndrwx------\n-rw-r-----";

#[test]
fn a_long_path_is_restored_recovered_rescued_and_exported() {
    let sandbox = Sandbox::with_bash(&format!("{PROJECT} {DEEP} fill"));
    sandbox.ok("push");
    for (script, folder) in [
        ("rm -r deep; cb restore 1", "."),
        ("rm -r deep; cb recover deep", "."),
        ("(down; rm file); cb recover $deep/file", "."),
        ("(down; rm file); cb recover file", "."),
        ("(down; echo changed > file); cb restore 1 $deep/file", "."),
        (
            "(down; rm file; mkdir file; touch file/x extra); cb restore 1 --clean; (down; test ! -e extra)",
            ".",
        ),
        ("(down; chmod 755 file empty); cb restore 1", "."),
        ("cb restore 1 --into ../into", "../into"),
        (r#"cb rescue "$REMOTE" app ../rescued"#, "../rescued"),
        (
            "cb export ../a.tar; cb import ../a.tar; cb restore latest --into ../imported",
            "../imported",
        ),
    ] {
        let found = sandbox.bash(&format!("{DEEP} {{ {script}; }} >&2; look {folder}"));
        assert_eq!(found, EXPECTED, "{script}");
    }
    assert_eq!(sandbox.bash(&format!("{DEEP} cb show 1 $deep/file")), "far");
}

#[test]
fn deleting_or_making_a_long_path_is_undone() {
    for folder in [".", "../outside"] {
        let sandbox = Sandbox::with_bash(&format!(
            "{PROJECT} {DEEP} mkdir -p {folder}; cd {folder}; fill"
        ));
        sandbox.act(&format!("rm -r {folder}/deep"));
        assert_eq!(
            sandbox.bash(&format!("{DEEP} cb undo >&2; look {folder}")),
            EXPECTED
        );
        sandbox.bash(&format!("cb undo 2; test ! -e {folder}/deep"));
    }
}
