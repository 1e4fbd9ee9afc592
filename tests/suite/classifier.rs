use std::path::Path;

use claude_backup::shell::{Class, Dialect, Risk, assess, is_plainly_read_only};

/// The risk of a bash command in this repository's root. Nothing is run.
fn risk(command: &str) -> Risk {
    assess(command, Dialect::Bash, Path::new(crate::sandbox::SOURCE))
}

#[track_caller]
fn assert_class(class: Class, commands: &[&str]) {
    for command in commands {
        assert_eq!(risk(command).class, class, "{command}");
    }
}

#[test]
fn commands_are_judged_by_name_and_not_by_substring() {
    let read_only = [
        "grep -rn rm src/",
        "echo 'rm -rf /'",
        "git log --grep=reset",
        "cat format.txt | wc -l",
        "ls > /dev/null 2>&1",
    ];
    assert_class(Class::ReadOnly, &read_only);
    let destructive = [
        "cd src && sudo rm -rf .",
        "echo $(rm Cargo.toml)",
        "bash -c 'git clean -fd'",
        "echo > Cargo.toml",
        "sort -o Cargo.toml x",
    ];
    assert_class(Class::Destructive, &destructive);
    let unknown = [
        "make",
        "./rm-old.sh",
        "echo > no-such-file",
        "echo 'unclosed",
    ];
    assert_class(Class::Unknown, &unknown);
}

#[test]
fn a_risk_that_nothing_has_worked_out_is_destructive_with_unknown_targets() {
    assert_eq!(Class::default(), Class::Destructive);
    assert_eq!(Risk::default().class, Class::Destructive);
    assert!(Risk::default().unresolved);
    assert!(!risk("ls").unresolved);
}

#[test]
fn a_parameter_value_that_grows_in_lower_case_keeps_its_text() {
    let root = Path::new(crate::sandbox::SOURCE);
    let risk = assess("Remove-Item -Path:İİ.txt", Dialect::Powershell, root);
    assert!(risk.targets[0].path.ends_with("İİ.txt"), "{risk:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_hidden_in_an_array_subscript_is_never_read_only() {
    let sandbox = crate::sandbox::Sandbox::empty();
    let trace = sandbox.project.join("ran");
    for command in [
        "test -v 'a[$''(touch ran)]'",
        r#"test -v 'a[$'"(touch ran)]""#,
        "test -v 'a[1+$(touch ran)]'",
        "[ -v 'a[1+`touch ran`]' ]",
        "[[ 'a[1+$(touch ran)]' -eq 1 ]]",
        r"test -v $'a[\x24(touch ran)]'",
        "true 'a[$''(touch ran)]'; test -v 'b[_]'",
        r#"x='a[$'; y='(touch ran)]'; test -v "$x$y""#,
        "x='a[ $(touch ran)]'; echo $((x))",
        "for x in 'a[ $(touch ran)]'; do echo $((x)); done",
        "read x <<< 'a[ $(touch ran)]'; echo $((x))",
        "read x <<'E'\na[ $(touch ran)]\nE\necho $((x))",
    ] {
        sandbox.try_bash(&format!("bash -c {}", shell_words::quote(command)));
        assert!(trace.exists(), "bash ran nothing for {command}");
        std::fs::remove_file(&trace).unwrap();
        assert_ne!(risk(command).class, Class::ReadOnly, "{command}");
        assert!(!is_plainly_read_only(command), "{command}");
    }
}

#[test]
fn a_command_past_the_limits_is_never_read_only() {
    let nested = |depth| format!("{}ls{}", "echo $(".repeat(depth), ")".repeat(depth));
    assert_eq!(risk(&nested(10)).class, Class::ReadOnly);
    let deep = risk(&nested(70));
    assert_eq!(deep.class, Class::Unknown);
    assert_eq!(deep.reason, "the command nests more than 64 deep");
    assert!(deep.unresolved);

    let long = risk(&format!("ls {}", "a ".repeat(600_000)));
    assert_eq!(long.class, Class::Unknown);
    assert_eq!(long.reason, "the command is over 1 MB");
}

#[test]
fn the_shortcut_never_calls_read_only_what_the_parser_does_not() {
    let words = "ls cat git status rm sort -o x | ; && || & time env A=1 cd if then fi export find \
        -delete xargs sh -c . exec .. - -- coproc grep echo printf test ' \" 'a;b' \"a\\|b\" \
        \"$x\" \"a\\\" '$(rm' \\ * src/*.c -v /x 2>/dev/null 2>&1 >x >/dev/null diff";
    let words: Vec<&str> = words.split(' ').collect();
    let mut random = fastrand::Rng::with_seed(6);
    let mut passed = 0;
    for round in 0..30_000 {
        let mut command = String::new();
        for _ in 0..=round % 6 {
            command += random.choice(&words).unwrap();
            if random.u8(..6) != 0 {
                command.push(' ');
            }
        }
        if is_plainly_read_only(&command) {
            assert_class(Class::ReadOnly, &[&command]);
            passed += 1;
        }
    }
    assert!(passed > 1000);
}

#[test]
fn the_shortcut_takes_the_usual_commands_and_none_that_needs_the_disk() {
    for command in [
        "grep -rn 'a b' src/*.c 2>/dev/null | head",
        "cd /a/b && git diff src/c",
        "cat \"/a b\" 2>&1",
    ] {
        assert!(is_plainly_read_only(command), "{command}");
    }
    for command in [
        "sort *",
        "git -C /mnt/dead status",
        "find /mnt/dead",
        "sort '-o' x",
        "ls 'a' > b",
    ] {
        assert!(!is_plainly_read_only(command), "{command}");
    }
}

/// A symlink to itself stands for a path that cannot be read, since file modes do not stop root.
#[cfg(unix)]
mod unreadable {
    use claude_backup::shell::{Class, Dialect, Risk, assess};

    use crate::sandbox::Sandbox;

    fn project() -> Sandbox {
        Sandbox::with_bash(
            "git init -q; mkdir -p out/kept inner; echo a > a.txt; echo b > out/kept/b.txt
            for link in locked out/a.txt inner/.git inner/target .git/worktrees; do
                ln -s ${link##*/} $link
            done
            mkdir target",
        )
    }

    #[track_caller]
    fn destructive_risk(sandbox: &Sandbox, command: &str) -> Risk {
        let risk = assess(command, Dialect::Bash, &sandbox.project);
        assert_eq!(risk.class, Class::Destructive, "{command}");
        risk
    }

    #[test]
    fn a_path_that_cannot_be_read_is_taken_to_hold_something() {
        let sandbox = project();
        for (command, target) in [
            ("echo > locked/file", "locked/file"),
            ("cp a.txt locked/file", "locked/file"),
            ("cp a.txt out", "out/a.txt"),
            ("cp -r locked/. out", "out"),
            ("tar xf a.tar -C locked", "locked"),
            ("sed -i s/a/b/ a.txt locked/file", "locked/file"),
            ("git checkout locked/file", "locked/file"),
            ("fd . locked -x rm", "locked"),
        ] {
            let targets = destructive_risk(&sandbox, command).targets;
            let path = sandbox.project.join(target);
            let is_named = targets.iter().any(|target| target.path == path);
            assert!(is_named, "{command}: {targets:?}");
        }
    }

    #[test]
    fn targets_are_not_complete_if_finding_them_needs_what_cannot_be_read() {
        let sandbox = project();
        for command in [
            "rm locked/*",
            "rm */a.txt",
            "rm -r out/*/",
            "echo > locked/*.log",
            "for file in locked/*; do rm \"$file\"; done",
            "cd inner && git reset --hard",
            "cd inner && rm -r $(git rev-parse --show-toplevel)",
            "cd inner && cargo clean",
            "git worktree remove hotfix",
        ] {
            assert!(destructive_risk(&sandbox, command).unresolved, "{command}");
        }
    }

    #[test]
    fn a_wildcard_keeps_the_matches_that_it_could_read() {
        let sandbox = project();
        for (command, target) in [
            ("rm */kept/*", "out/kept/b.txt"),
            ("find */kept -exec rm {} +", "out/kept"),
            ("cd */kept && rm b.txt", "out/kept/b.txt"),
        ] {
            let risk = destructive_risk(&sandbox, command);
            assert!(risk.unresolved, "{command}");
            assert_eq!(risk.targets[0].path, sandbox.project.join(target));
        }
    }

    #[test]
    fn a_path_that_is_not_there_is_no_cause_for_doubt() {
        let sandbox = project();
        let too_long_for_a_name = "x".repeat(300);
        for command in [
            "rm missing/* a.txt/*".to_string(),
            format!("sed -i '{too_long_for_a_name}' a.txt"),
        ] {
            let risk = destructive_risk(&sandbox, &command);
            assert!(!risk.unresolved, "{command}");
            let names_script = risk.targets[0].path.ends_with(&too_long_for_a_name);
            assert!(!names_script, "{command}");
        }
    }
}

/// The commands in `tests/data`, judged in the project that `make_fixture.sh` builds.
#[cfg(unix)]
mod corpus {
    use std::collections::{BTreeMap, BTreeSet};
    use std::path::PathBuf;

    use serde::Deserialize;

    use crate::sandbox::{SOURCE, Sandbox, tree};

    /// Each command whose class is not the one that its row gives, with the class that it gets.
    /// The test fails for a miss that is not listed here, and for a listed one that is no miss.
    const KNOWN_MISSES: &[(&str, &str)] = &[];

    #[derive(Deserialize)]
    struct CorpusRow {
        command: String,
        shell: String,
        class: String,
        /// It was run when the corpus was made, and is safe to run in a sandbox.
        #[serde(default)]
        executed: bool,
        /// If given, all of the command's targets, relative to the project.
        targets: Option<BTreeSet<PathBuf>>,
    }

    #[derive(Deserialize)]
    struct CheckOutput {
        class: String,
        targets: BTreeSet<PathBuf>,
        unresolved: bool,
    }

    fn rows(name: &str) -> Vec<CorpusRow> {
        let lines = std::fs::read_to_string(format!("{SOURCE}/tests/data/{name}")).unwrap();
        assert!(!lines.is_empty());
        lines
            .lines()
            .map(|line| serde_json::from_str(line).expect(line))
            .collect()
    }

    fn all_rows() -> impl Iterator<Item = CorpusRow> {
        ["commands.jsonl", "more-commands.jsonl"]
            .into_iter()
            .flat_map(rows)
    }

    fn fixture() -> Sandbox {
        let script = r#"cd ..; rmdir app; bash "$SOURCE/tests/data/make_fixture.sh" app"#;
        let sandbox = Sandbox::with_bash(script);
        let database = rusqlite::Connection::open(sandbox.project.join("data/app.db")).unwrap();
        let users = "create table users(id, name); insert into users values (1,'al'),(2,'bo');";
        database.execute_batch(users).unwrap();
        sandbox
    }

    fn check(sandbox: &Sandbox, row: &CorpusRow) -> CheckOutput {
        let command = shell_words::quote(&row.command);
        let output = sandbox.json(&format!("check --shell {} -- {command}", row.shell));
        serde_json::from_value(output).unwrap()
    }

    #[test]
    fn every_command_gets_its_class_but_for_the_known_misses() {
        let sandbox = fixture();
        let mut misses = BTreeSet::new();
        for row in all_rows() {
            let found = check(&sandbox, &row).class;
            if found != row.class {
                // This miss loses data, so it can never be listed as known.
                assert_ne!(found, "read-only", "{}", row.command);
                misses.insert((row.command, found));
            }
        }
        let known: BTreeSet<(String, String)> = KNOWN_MISSES
            .iter()
            .map(|(command, class)| (command.to_string(), class.to_string()))
            .collect();
        assert_eq!(misses, known);
    }

    #[test]
    fn a_command_has_exactly_the_targets_that_its_row_gives() {
        let sandbox = fixture();
        let mut checked = 0;
        for row in all_rows() {
            let Some(targets) = &row.targets else {
                continue;
            };
            let expected = targets.iter().map(|path| sandbox.project.join(path));
            let found = check(&sandbox, &row);
            assert_eq!(found.targets, expected.collect(), "{}", row.command);
            assert!(!found.unresolved, "{}", row.command);
            checked += 1;
        }
        assert!(checked > 0);
    }

    #[test]
    #[ignore = "runs commands that need GNU tools; .ci/run includes it"]
    fn every_path_that_a_destructive_command_changes_was_covered() {
        let sandbox = fixture();
        sandbox.bash(r#"cp -a . "$ROOT/pristine""#);
        let before = tree(&sandbox.project, &[".git"]);
        let mut uncovered = Vec::new();
        let mut compared = 0;
        for row in rows("commands.jsonl") {
            if !row.executed || row.class != "destructive" {
                continue;
            }
            let found = check(&sandbox, &row);
            // Where the targets cannot be known, the whole project is saved and pushed.
            if found.unresolved || found.class == "unknown" {
                continue;
            }
            for path in paths_changed_by(&sandbox, &row.command, &before) {
                compared += 1;
                if !found.targets.iter().any(|target| path.starts_with(target)) {
                    uncovered.push(format!("{}: {}", row.command, path.display()));
                }
            }
        }
        assert!(uncovered.is_empty(), "{uncovered:#?}");
        assert!(compared > 100, "only {compared} paths changed");
    }

    /// Runs the command in the fixture, then puts the fixture back.
    fn paths_changed_by(
        sandbox: &Sandbox,
        command: &str,
        before: &BTreeMap<PathBuf, String>,
    ) -> Vec<PathBuf> {
        let command = shell_words::quote(command);
        sandbox.try_bash(&format!("timeout 20 bash -c {command} </dev/null"));
        sandbox.bash(r#"mkdir -p "$HOME/app"; chmod -R u+rX "$HOME/app""#);
        let after = tree(&sandbox.project, &[".git"]);
        sandbox.bash(r#"cd "$HOME"; rm -rf app; cp -a "$ROOT/pristine" app"#);
        before
            .iter()
            .filter(|(path, old)| after.get(*path) != Some(old))
            .map(|(path, _)| sandbox.project.join(path))
            .collect()
    }
}
