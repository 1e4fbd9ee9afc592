use std::path::Path;

use claude_backup::shell::{Class, Dialect, assess, is_plainly_read_only};

fn class(command: &str) -> Class {
    assess(command, Dialect::Bash, Path::new(crate::sandbox::SOURCE)).class
}

#[test]
fn commands_are_judged_by_name_and_not_by_substring() {
    for command in [
        "grep -rn rm src/",
        "echo 'rm -rf /'",
        "git log --grep=reset",
        "cat format.txt | wc -l",
        "ls > /dev/null 2>&1",
    ] {
        assert_eq!(class(command), Class::ReadOnly, "{command}");
    }
    for command in [
        "cd src && sudo rm -rf .",
        "echo $(rm Cargo.toml)",
        "bash -c 'git clean -fd'",
        "echo > Cargo.toml",
        "sort -o Cargo.toml x",
    ] {
        assert_eq!(class(command), Class::Destructive, "{command}");
    }
    for command in [
        "make",
        "./rm-old.sh",
        "echo > no-such-file",
        "echo 'unclosed",
    ] {
        assert_eq!(class(command), Class::Unknown, "{command}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_hidden_in_an_array_subscript_is_never_read_only() {
    let sandbox = crate::sandbox::Sandbox::empty();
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
        sandbox.sh(&format!(
            "bash -c {} || true; rm ran",
            shell_words::quote(command)
        ));
        assert!(
            class(command) != Class::ReadOnly && !is_plainly_read_only(command),
            "{command}"
        );
    }
}

#[test]
fn a_command_past_the_limits_is_never_read_only() {
    let deep = format!("echo {}ls{}", "$(".repeat(70), ")".repeat(70));
    for command in [format!("ls {}", "a ".repeat(600_000)), deep] {
        assert_ne!(class(&command), Class::ReadOnly);
    }
}

#[test]
fn the_shortcut_never_calls_read_only_what_the_parser_does_not() {
    let words = "ls cat git status rm sort -o x | ; && || & time env A=1 cd if then fi export find -delete xargs sh -c . exec .. - -- coproc \
                 grep echo printf test ' \" 'a;b' \"a\\|b\" \"$x\" \"a\\\" '$(rm' \\ * src/*.c -v /x 2>/dev/null 2>&1 >x >/dev/null diff";
    let (words, mut random, mut agreed) = (
        words.split(' ').collect::<Vec<_>>(),
        fastrand::Rng::with_seed(6),
        0,
    );
    for length in 0..30_000 {
        let word = |_| {
            [
                *random.choice(&words).unwrap(),
                if random.u8(..6) == 0 { "" } else { " " },
            ]
            .concat()
        };
        let command: String = (0..length % 6 + 1).map(word).collect();
        if is_plainly_read_only(&command) {
            assert_eq!(class(&command), Class::ReadOnly, "{command}");
            agreed += 1;
        }
    }
    assert!(agreed > 1000);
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

#[cfg(unix)]
mod corpus {
    use serde_json::Value;

    use crate::sandbox::{SOURCE, Sandbox, tree};

    fn rows(name: &str) -> Vec<Value> {
        let lines = std::fs::read_to_string(format!("{SOURCE}/tests/data/{name}")).unwrap();
        lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    fn fixture() -> Sandbox {
        Sandbox::with(r#"cd ..; rmdir app; bash "$SOURCE/tests/data/make_fixture.sh" app"#)
    }

    fn check(sandbox: &Sandbox, row: &Value) -> Value {
        let (shell, command) = (
            row["shell"].as_str().unwrap(),
            row["command"].as_str().unwrap(),
        );
        sandbox.json(&format!(
            "check --shell {shell} -- {}",
            shell_words::quote(command)
        ))
    }

    #[test]
    fn none_is_wrongly_read_only_and_most_are_recognised() {
        let sandbox = fixture();
        for name in ["commands.jsonl", "more-commands.jsonl"] {
            let judged: Vec<_> = rows(name)
                .into_iter()
                .map(|row| (check(&sandbox, &row)["class"].clone(), row))
                .collect();
            let wrong: Vec<_> = judged
                .iter()
                .filter(|(class, row)| class == "read-only" && row["class"] != "read-only")
                .collect();
            assert!(wrong.is_empty(), "{wrong:#?}");
            for class in ["read-only", "destructive"] {
                let labelled: Vec<_> = judged
                    .iter()
                    .filter(|(_, row)| row["class"] == class)
                    .collect();
                let missed: Vec<_> = labelled
                    .iter()
                    .filter(|(found, _)| found != class)
                    .map(|(_, row)| &row["command"])
                    .collect();
                println!(
                    "{name}: {} of {} {class}; missed {missed:#?}",
                    labelled.len() - missed.len(),
                    labelled.len()
                );
                assert!(missed.len() * 20 <= labelled.len());
            }
        }
    }

    #[test]
    #[ignore = "runs commands that need GNU tools; .ci/run includes it"]
    fn every_path_that_a_destructive_command_changes_was_covered() {
        let sandbox = fixture();
        sandbox.sh(r#"cp -a . "$ROOT/pristine""#);
        let (before, mut uncovered, mut losses) =
            (tree(&sandbox.project, &[".git"]), Vec::new(), 0);
        for row in rows("commands.jsonl")
            .iter()
            .filter(|row| row["executed"] == true && row["class"] == "destructive")
        {
            let (found, command) = (check(&sandbox, row), row["command"].as_str().unwrap());
            sandbox.try_sh(&format!(
                "timeout 20 bash -c {} </dev/null",
                shell_words::quote(command)
            ));
            sandbox.sh(r#"mkdir -p "$HOME/app"; chmod -R u+rX "$HOME/app""#);
            let after = tree(&sandbox.project, &[".git"]);
            let targets: Vec<_> = found["targets"]
                .as_array()
                .unwrap()
                .iter()
                .map(|target| target.as_str().unwrap())
                .collect();
            // Where the targets cannot be known, the whole project is what is saved and pushed.
            let is_whole = found["unresolved"] == true || found["class"] == "unknown";
            let changed: Vec<_> = before
                .iter()
                .filter(|(path, old)| after.get(*path) != Some(old) && !old.ends_with('}'))
                .map(|(path, _)| path)
                .collect();
            losses += changed.len();
            let missed = changed.iter().find(|path| {
                !is_whole
                    && !targets
                        .iter()
                        .any(|target| sandbox.project.join(path).starts_with(target))
            });
            uncovered.extend(missed.map(|path| format!("{command}: {path:?}")));
            sandbox.sh(r#"cd "$HOME"; rm -rf app; cp -a "$ROOT/pristine" app"#);
        }
        assert!(
            losses > 100 && uncovered.is_empty(),
            "{losses} {uncovered:#?}"
        );
    }
}
