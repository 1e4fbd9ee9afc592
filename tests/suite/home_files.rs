//! The home folder's settings, which are saved around every action.

use serde_json::json;

use crate::sandbox::Sandbox;

fn write_at_home(sandbox: &Sandbox, path: &str, content: &str) {
    let path = sandbox.home.join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

fn at_home(sandbox: &Sandbox, path: &str) -> Option<String> {
    std::fs::read_to_string(sandbox.home.join(path)).ok()
}

#[test]
fn undo_has_the_listed_files_and_no_keys() {
    let sandbox = Sandbox::for_data(json!({"always_save": ["~/.config/tool/*.toml", "~/notes"]}));
    let listed = [
        ".zshrc",
        ".ssh/config",
        ".config/tool/a.toml",
        "notes/deep/b.txt",
    ];
    let others = [".ssh/id_ed25519", ".config/tool/cache.bin"];
    let write_all = |content| {
        listed
            .iter()
            .chain(&others)
            .for_each(|path| write_at_home(&sandbox, path, content))
    };
    write_all("mine");
    sandbox.script(|| {
        write_all("theirs");
        write_at_home(&sandbox, ".bashrc", "new");
    });
    sandbox.script(|| {});
    sandbox.ok("undo");
    for path in listed {
        assert_eq!(at_home(&sandbox, path).unwrap(), "mine", "{path}");
    }
    for path in others {
        assert_eq!(at_home(&sandbox, path).unwrap(), "theirs", "{path}");
    }
    assert_eq!(at_home(&sandbox, ".bashrc"), None);
    sandbox.ok("push");
    assert_eq!(
        sandbox.there("ls-tree -r --name-only backup/app"),
        ".gitignore\napp.py"
    );
}

#[test]
fn the_users_own_edit_is_not_the_agents() {
    let sandbox = Sandbox::for_data(json!({}));
    write_at_home(&sandbox, ".zshrc", "one");
    sandbox.script(|| sandbox.put("app.py", "two\n"));
    write_at_home(&sandbox, ".zshrc", "two");
    let edit = sandbox.begin(
        "one",
        "Write",
        json!({"file_path": sandbox.project.join("app.py")}),
    );
    sandbox.put("app.py", "three\n");
    write_at_home(&sandbox, ".zshrc", "three");
    edit.end();
    sandbox.ok("undo --session one");
    sandbox.holds("app.py", b"one\n");
    assert_eq!(at_home(&sandbox, ".zshrc").unwrap(), "three");
}

#[test]
fn a_listed_file_that_is_also_a_target_comes_back_once() {
    let sandbox = Sandbox::for_data(json!({}));
    write_at_home(&sandbox, ".zshrc", "mine");
    sandbox.runs("rm ~/.zshrc", || {
        std::fs::remove_file(sandbox.home.join(".zshrc")).unwrap()
    });
    assert_eq!(sandbox.json("undo")["changes"].as_array().unwrap().len(), 1);
    assert_eq!(at_home(&sandbox, ".zshrc").unwrap(), "mine");
}

#[cfg(unix)]
#[test]
fn a_linked_file_comes_back_through_its_link() {
    let sandbox = Sandbox::for_data(json!({}));
    write_at_home(&sandbox, "dotfiles/zshrc", "mine");
    std::os::unix::fs::symlink("dotfiles/zshrc", sandbox.home.join(".zshrc")).unwrap();
    sandbox.script(|| write_at_home(&sandbox, ".zshrc", "theirs"));
    sandbox.ok("undo");
    assert_eq!(at_home(&sandbox, "dotfiles/zshrc").unwrap(), "mine");
    assert!(sandbox.home.join(".zshrc").is_symlink());
}

#[test]
fn paths_that_an_unresolved_delete_names_come_back() {
    for command in [
        r#"for f in $(find ~/photos -type f); do rm "$f"; done"#,
        "rm -rf $(ls -d ~/photos/*)",
        r#"python3 -c "import shutil, os; shutil.rmtree(os.path.expanduser('~/photos'))""#,
    ] {
        let sandbox = Sandbox::for_data(json!({}));
        write_at_home(&sandbox, "photos/a.jpg", "cat");
        sandbox.runs(command, || {
            std::fs::remove_file(sandbox.home.join("photos/a.jpg")).unwrap()
        });
        sandbox.ok("undo");
        assert_eq!(at_home(&sandbox, "photos/a.jpg").unwrap(), "cat");
    }
}
