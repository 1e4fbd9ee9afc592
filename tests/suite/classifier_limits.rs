//! Commands that are very long, very deep, or easy to misread.

use std::path::Path;

use claude_backup::shell::{Class, Dialect, Risk, assess, is_plainly_read_only};

use crate::sandbox::SOURCE;

fn risk(command: &str) -> Risk {
    assess(command, Dialect::Bash, Path::new(SOURCE))
}

fn threatens(risk: &Risk, path: &str) -> bool {
    let mut targets = risk.targets.iter();
    risk.class == Class::Destructive && targets.any(|target| target.path.ends_with(path))
}

#[test]
fn deep_nesting_is_given_up_on_and_hides_no_delete_beside_it() {
    for (open, close) in [
        ("$(", ")"),
        ("\"$(", ")\""),
        ("${a:-", "}"),
        ("<(", ")"),
        ("$(", ""),
    ] {
        let nest = format!("echo {}ls{}", open.repeat(5000), close.repeat(5000));
        let alone = risk(&nest);
        assert!(alone.class != Class::ReadOnly && alone.unresolved, "{open}");
        assert!(
            threatens(&risk(&format!("rm Cargo.toml; {nest}")), "Cargo.toml"),
            "{open}"
        );
    }
}

#[test]
fn braces_past_the_limits_leave_the_targets_unknown() {
    assert!(!risk("rm f{1..1000}").unresolved);
    assert_eq!(risk("echo {1..2000}").class, Class::ReadOnly);
    for word in ["f{1..2000}".into(), "{a,".repeat(5000) + &"}".repeat(5000)] {
        let risk = risk(&format!("rm Cargo.toml {word}"));
        assert!(threatens(&risk, "Cargo.toml") && risk.unresolved);
    }
}

#[test]
fn a_long_script_inside_a_shell_is_read_to_its_end() {
    let script = format!("bash -c 'echo {}; rm Cargo.toml'", "a".repeat(200_000));
    assert!(threatens(&risk(&script), "Cargo.toml"));
}

#[test]
fn a_command_over_the_limit_has_unknown_targets_and_both_ends_read() {
    let data = format!("cat > new <<'END'\n{}END\n", "some data\n".repeat(120_000));
    assert!(risk(&data).unresolved);
    for command in [
        format!("rm Cargo.toml; {data}"),
        format!("{data}rm Cargo.toml"),
        format!("echo {} && rm Cargo.toml", "é".repeat(600_000)),
    ] {
        let risk = risk(&command);
        assert!(
            threatens(&risk, "Cargo.toml") && risk.unresolved,
            "{risk:?}"
        );
    }
}

#[test]
fn a_wrapper_that_changes_folder_moves_the_targets() {
    for wrapper in [
        "sudo -D src",
        "sudo -Dsrc",
        "sudo -n --chdir=src",
        "uv run --directory src",
    ] {
        let risk = risk(&format!("{wrapper} rm lib.rs"));
        assert!(threatens(&risk, "src/lib.rs"), "{wrapper}: {risk:?}");
    }
    for wrapper in ["sudo -i", "sudo -D \"$(cat where)\"", "sudo -R /srv"] {
        let risk = risk(&format!("{wrapper} rm lib.rs"));
        assert!(
            risk.class == Class::Destructive && risk.unresolved,
            "{wrapper}: {risk:?}"
        );
    }
}

#[test]
fn a_program_with_a_blank_name_is_not_taken_for_its_argument() {
    for command in [
        "'' ls",
        "\"\" ls",
        "' ' ls",
        "'git status'",
        "git '' status",
    ] {
        assert_eq!(risk(command).class, Class::Unknown, "{command}");
        assert!(!is_plainly_read_only(command), "{command}");
    }
}

#[test]
fn find_is_narrowed_only_by_names_that_guard_every_action() {
    for (expression, sought) in [
        ("-name a -delete", "a"),
        ("\\( -name a -o -name b \\) -delete", "a b"),
        ("-name a -delete -o -name b -exec rm {} +", "a b"),
        ("-name a -o -delete", "*"),
        ("-name a -print -o -exec rm {} +", "*"),
        ("-delete -name a", "*"),
        ("-name a , -delete", "*"),
        ("\\( -name a -o -true \\) -delete", "*"),
        ("-exec rm {} -name a \\;", "*"),
    ] {
        let risk = risk(&format!("find . {expression}"));
        assert_eq!(risk.class, Class::Destructive, "{expression}");
        assert_eq!(
            Vec::from_iter(risk.sought).join(" "),
            sought,
            "{expression}"
        );
    }
}
