use serde_json::{Value, json};

use crate::sandbox::{PROJECT, Sandbox, files, random_edits, tree};

/// Pushes the project. It must be left as it was, and a checkout made with plain git must equal it.
#[track_caller]
fn comes_back(sandbox: &Sandbox) {
    sandbox.configure(json!({"remote_name": ""}));
    let before = tree(&sandbox.home, &["data"]);
    sandbox.ok("push");
    assert_eq!(
        tree(&sandbox.home, &["data"]),
        before,
        "capture wrote to the project"
    );
    sandbox.run(
        r#"cd "$ROOT"; git clone -q --bare "$REMOTE" backups.git; cd backups.git; mkdir -p info
        echo '* -text -filter -ident -working-tree-encoding' > info/attributes
        git worktree add -q --detach ../restored "$(git for-each-ref --format='%(refname)' refs/heads/backup)"; git fsck --strict"#,
    );
    assert_eq!(
        files(&sandbox.root.join("restored")),
        files(&sandbox.project)
    );
    assert_eq!(sandbox.ok("verify").err, "");
}

pub const COMMITTED: &str =
    "git init -q -b main; mkdir a b; echo 1 > a/f; echo 2 > b/f; git add -A; git commit -qm one\n";
const PACKED: &str =
    "git init -q; seq 400000 > big; cp big twin; seq 2 400000 > late; seq 2000 > small; : > empty
    git add -A; git commit -qm one; git repack -adq --window=0\n";
const ORIGIN: &str = "git init -q -b main ../up; (cd ../up; for n in 1 2 3; do echo $n > f; git add f; git commit -qm $n; done)\n";

macro_rules! projects {
    ($($name:ident: $script:expr;)*) => { $(#[test] fn $name() { comes_back(&Sandbox::with(&$script)); })* };
}

projects! {
    crlf_under_text_auto: r"git init -q; git config core.safecrlf true; echo '* text=auto' > .gitattributes; printf 'a\r\nb\n' > f";
    ident_and_utf16: r"git init -q; printf 'f ident\ng working-tree-encoding=UTF-16\n' > .gitattributes; echo '$Id: x $' > f; printf '\377\376a\0' > g";
    lfs_content: "git init -q; git config filter.lfs.clean 'touch ran; echo pointer'; echo '*.bin filter=lfs' > .gitattributes; echo real > a.bin";
    nested_repository_with_no_commit: format!("{COMMITTED} git init -q inner; echo x > inner/x");
    dirty_submodule: format!("{ORIGIN}{COMMITTED} git -c protocol.file.allow=always submodule -q add ../up sub; echo dirty > sub/f; echo new > sub/g");
    linked_worktree: format!("{ORIGIN} git -C ../up worktree add -q ../app; echo wip > wip");
    unborn: "git init -q; echo x > x; git add x";
    shallow: format!("{ORIGIN} git clone -q --depth 1 \"file://$HOME/up\" .");
    sparse: format!("{COMMITTED} git sparse-checkout set --sparse-index a");
    sha256: COMMITTED.replace("init", "init --object-format=sha256");
    reftable: COMMITTED.replace("init", "init --ref-format=reftable");
    merge_in_conflict: format!("{COMMITTED} git checkout -qb other; echo x > a/f; git commit -qam x; git checkout -q main; echo y > a/f; git commit -qam y; ! git merge other");
    held_index_lock: format!("{COMMITTED} touch .git/index.lock; echo x > new");
    force_added_ignored_file: format!("{COMMITTED} echo dist > .gitignore; mkdir dist; echo x > dist/x; git add -f dist/x");
    dangling_and_looping_links: "git init -q; ln -s nowhere a; ln -s b b; ln -s .. up";
    plain_folder: "echo x > x; mkdir d; echo y > d/y";
    configured_programs_never_run: format!("{COMMITTED} git config core.fsmonitor 'touch ran'; printf '#!/bin/sh\\ntouch ran' > h; chmod +x h; git config core.hooksPath .; cp h pre-push");
    packed_files: format!("{PACKED} git repack -adq");
    packed_files_that_differ_on_disk_at_the_same_size: format!("{PACKED} for f in big small; do printf x | dd of=$f bs=1 seek=3000 conv=notrunc; done; printf x | dd of=late bs=1 seek=2000000 conv=notrunc");
    packed_files_that_git_converted: format!("git init -q; echo '* text=auto' > .gitattributes; seq -s '\r\n' 300000 > crlf; {PACKED}");
    a_large_file: "git init -q; head -c 3000000 /dev/urandom > big";
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_text() {
    let script = r#"git init -q; echo x > $'\xff\xfe'; echo y > $'a\nb'; echo z > '"q"'"#;
    comes_back(&Sandbox::with_bash(script));
}

/// Why `status` has the path in the list.
#[track_caller]
pub fn reason<'a>(status: &'a Value, list: &str, path: &str) -> &'a str {
    let mut listed = status[list].as_array().unwrap().iter();
    let Some(found) = listed.find(|held| held["path"] == path) else {
        panic!("{path} is not in {list}: {status:#}");
    };
    found["reason"].as_str().unwrap()
}

#[test]
fn an_edit_that_keeps_size_and_mtime_is_seen() {
    let sandbox = Sandbox::with("git init -q; echo aaa > f; touch -t 202001010000 f; sleep 0.1");
    sandbox.ok("save");
    sandbox.run("echo bbb > f; touch -t 202001010000 f; cb save");
    assert_eq!(sandbox.there("show backup/app:f"), "bbb");
    assert_eq!(sandbox.json("save")["created"], false);
}

#[cfg(unix)]
#[test]
fn what_is_held_back_has_a_reason_and_stays_off_the_remote() {
    let sandbox = Sandbox::with(&format!(
        "{PROJECT} mkdir -p node_modules/x pipes; echo m > node_modules/x/i.js; mkfifo pipes/.gitignore; echo kept > pipes/f
        head -c 2000000 /dev/zero > big.bin; head -c 2000000 /dev/zero > big.db; echo hush-1 > key.pem; echo hush-2 > skip.tmp
        echo '*.crypt filter=git-crypt' > .gitattributes; echo hush-3 > a.crypt; echo hush-4 > git~1; echo '*.tmp' > .claude-backupignore"
    ));
    sandbox.configure(json!({"max_file_mb": 1, "max_ignored_mb": 1, "local_only": ["*.pem"]}));
    sandbox.ok("push");
    let status = sandbox.json("status");
    for (list, path, why) in [
        ("local_only", ".env", "ignored by git"),
        ("local_only", "key.pem", "local_only"),
        ("local_only", "a.crypt", "git filter"),
        ("local_only", "git~1", "hosts refuse"),
        ("omitted", "node_modules", "rebuildable"),
        ("omitted", "pipes/.gitignore", "FIFO"),
        ("omitted", "big.bin", "max_file_mb"),
        ("omitted", "big.db", "max_ignored_mb"),
        ("omitted", "skip.tmp", "exclude"),
    ] {
        assert!(reason(&status, list, path).contains(why), "{path}");
    }
    assert!(sandbox.is_on_remote("kept"));
    assert!(!sandbox.is_on_remote("hush-"));
    assert!(!sandbox.is_on_remote("s3cr3t"));
}

#[test]
fn a_secret_stays_private_when_it_is_unignored_moved_staged_or_stashed() {
    let sandbox = Sandbox::ready();
    for step in [
        "git stash -q -a",
        "git stash apply -q",
        "cp .env copy.txt",
        "rm .gitignore",
        "git add -A",
        "mv .env env.old",
    ] {
        sandbox.run(&format!("{step}; cb push"));
        assert!(!sandbox.is_on_remote("s3cr3t"), "after {step}");
    }
    sandbox.run("git add -A; git commit -qm meant; cb push");
    assert_eq!(sandbox.there("show backup/app:env.old"), "KEY=s3cr3t-value");
}

#[cfg(unix)]
#[test]
fn an_unreadable_file_is_reported_and_the_rest_is_saved() {
    let sandbox = Sandbox::with("echo a > a; echo b > b; mkdir shut; chmod 000 b shut");
    let ran = sandbox.with_modes("cb -q save; cb status --json");
    let status = ran.exits(0).json();
    assert_eq!(reason(&status, "omitted", "b"), "unreadable");
    assert_eq!(reason(&status, "omitted", "shut"), "unreadable");
    assert_eq!(sandbox.ok("show a").out, "a\n");
}

#[test]
fn any_folder_name_gets_a_branch_and_namesakes_are_kept_apart() {
    let sandbox = Sandbox::with("");
    for (at, name) in [
        "my project",
        ".dotfiles",
        "x.lock",
        "專案",
        "one/api",
        "two/api",
    ]
    .iter()
    .enumerate()
    {
        sandbox.run(&format!("mkdir -p \"$HOME/{name}\"; cd \"$HOME/{name}\"; git init -q; echo {at} > f; git add f; git commit -qm {at}; cb push"));
    }
    let mut contents: Vec<_> = sandbox
        .there("for-each-ref --format=%(refname) refs/heads/backup")
        .lines()
        .map(|branch| sandbox.there(&format!("show {branch}:f")))
        .collect();
    contents.sort();
    assert_eq!(contents, ["0", "1", "2", "3", "4", "5"]);
}

#[test]
fn a_snapshot_after_random_edits_equals_a_scan_from_scratch() {
    for seed in 0..4 {
        let sandbox = Sandbox::with("git init -q");
        let mut random = fastrand::Rng::with_seed(seed);
        for round in 0..8 {
            sandbox.run(&format!(
                "{}\necho {round} > round; sleep 0.03",
                random_edits(&mut random, 8)
            ));
            let seq = sandbox.json("save --no-push")["seq"].clone();
            std::fs::remove_file(sandbox.store().join("cache")).unwrap();
            assert_eq!(
                sandbox.json("save --no-push")["seq"],
                seq,
                "seed {seed}, round {round}"
            );
            sandbox.ok(&format!(
                "restore latest --into '{}/{round}'",
                sandbox.root.display()
            ));
            assert_eq!(
                files(&sandbox.root.join(round.to_string())),
                files(&sandbox.project),
                "seed {seed}, round {round}"
            );
        }
    }
}

#[test]
fn a_newer_store_is_refused() {
    let sandbox = Sandbox::ready();
    std::fs::write(sandbox.store().join("project.json"), r#"{"format": 3}"#).unwrap();
    sandbox.cb("save").exits(1).says("Upgrade");
    sandbox.verdict("rm notes.txt").exits(2);
}

#[test]
fn private_content_does_not_get_out_by_a_side_door() {
    let conditional = r#"git remote add origin https://example.invalid/x; echo '*.key' > ~/ignore; printf '[core]\nexcludesFile=~/ignore' > ~/extra
        printf '[includeIf "hasconfig:remote.*.url:https://example.invalid/**"]\npath=~/extra' > ~/.gitconfig; echo s3cr3t > a.key"#;
    for script in [
        "echo s3cr3t > creds; cb save --no-push; echo creds >> .gitignore",
        "echo A=1 >> .env; cp .env .env.bak; echo B=2 >> .env",
        "{ echo s3cr3t; seq 9999; } > big.db; cb save; mv big.db renamed",
        "git config x.token s3cr3t; cp -R .git spare",
        "cb export all.tar",
        conditional,
    ] {
        let sandbox = Sandbox::ready();
        sandbox.configure(json!({"max_ignored_mb": 0.001}));
        sandbox.run(&format!("{script}; cb push"));
        sandbox.act("echo x > x; ./s3cr3t.sh 2>/dev/null || true");
        sandbox.ok("push");
        assert!(!sandbox.is_on_remote("s3cr3t"), "{script}");
    }
}

#[test]
fn a_damaged_pack_of_the_project_never_spoils_a_file() {
    let sandbox = Sandbox::with(PACKED);
    sandbox.configure(json!({"history": "off", "remote_name": ""}));
    let expected = files(&sandbox.project);
    let mut random = fastrand::Rng::with_seed(8);
    for round in 0..16 {
        let path = sandbox.run(&format!(
            "chmod u+w .git/objects/pack/*; ls .git/objects/pack/*.{}",
            ["pack", "idx"][round % 2]
        ));
        let path = sandbox.project.join(path.trim());
        let sound = std::fs::read(&path).unwrap();
        let mut damaged = sound.clone();
        // An index's offsets are near its end.
        let from = if round % 2 == 0 { 12 } else { sound.len() - 64 };
        for _ in 0..4 {
            damaged[random.usize(from..sound.len())] ^= 0x80;
        }
        if round == 0 {
            damaged.truncate(sound.len() / 2);
        }
        std::fs::write(&path, damaged).unwrap();
        // A worker may still be writing in it.
        sandbox.until(|| sandbox.try_run("rm -rf ../data").code == 0);
        sandbox.run("cb save --no-push; cb verify");
        sandbox.ok(&format!("restore latest --into ../copy{round}"));
        assert_eq!(
            files(&sandbox.home.join(format!("copy{round}"))),
            expected,
            "round {round}"
        );
        std::fs::write(&path, sound).unwrap();
    }
}

#[test]
fn what_git_has_packed_is_not_compressed_again() {
    let sandbox = Sandbox::with(&format!(
        "{PACKED} git -c pack.compression=0 repack -adqF --window=0"
    ));
    sandbox.ok("save --no-push");
    let sizes = |git_dir: &str| {
        sandbox.run(&format!("git rev-parse HEAD:big HEAD:small | git --git-dir '{git_dir}' cat-file --batch-check='%(objectsize:disk)'"))
    };
    assert_eq!(sizes(sandbox.store().to_str().unwrap()), sizes(".git"));
}

#[test]
fn a_wide_tree_is_summed_up_the_same_in_parallel() {
    let sandbox = Sandbox::with(
        "git init -q; echo '*.key' > .gitignore; mkdir -p d{1..20}/e{1..20} d3/node_modules
        for d in d*/e1?; do echo $d > $d/f; done; for d in d*/e12; do echo $d > $d/a.key; done; chmod 700 d*/e13",
    );
    sandbox.ok("save --no-push");
    for edit in ["chmod 600 d2/e11/f; rm -r d4", "chmod 640 d*/e*/f"] {
        let saved = sandbox.run(&format!("{edit}; sleep 0.03; cb save --no-push --json"));
        std::fs::remove_file(sandbox.store().join("cache")).unwrap();
        let saved: Value = serde_json::from_str(&saved).unwrap();
        let afresh = sandbox.json("save --no-push");
        assert_eq!(saved["seq"], afresh["seq"], "{edit}");
        let on_disk = sandbox.run("find .gitignore d* -type f | wc -l");
        assert_eq!(sandbox.json("list")[0]["files"].to_string(), on_disk.trim());
    }
}
