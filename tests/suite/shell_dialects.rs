//! Zsh, BSD's tools, cmd and PowerShell. Only zsh is ever run, and only in a sandbox.

use std::path::Path;

use crate::sandbox::{Sandbox, files, finish};
use claude_backup::shell::{Class, Dialect, Risk, assess};

const FILES: &str = "mkdir -p 'My Notes' old/deep/er; for f in 'My Notes/a' old/a.txt old/deep/er/b.txt \
    old/.hidden log1 log03 log9 note note.md IMG_1.JPG \"it's\" 'a&b'; do echo data > \"$f\"; done";

/// Each line, with a file that zsh loses by it.
const ZSH: &[(&str, &str)] = &[
    ("D='My Notes'; rm -rf $D", "My Notes/a"),
    ("D='My Notes'; cd ${D} && rm a", "My Notes/a"),
    ("for d in My*; do rm -r $d; done", "My Notes/a"),
    ("zsh -c 'D=\"My Notes\"; rm -r $D'", "My Notes/a"),
    ("echo x >! note", "note"),
    ("echo x >!note", "note"),
    ("echo x &>! note", "note"),
    ("echo x >&! note", "note"),
    ("cat <<E >! note\nit's\nE\necho x >! log1", "log1"),
    ("f=old/a.txt; rm -r $f:h", "old/.hidden"),
    ("f=old/deep/er; rm -r \"${f:h:h}\"", "old/a.txt"),
    ("f=x/note; rm $f:t", "note"),
    ("f=x/note.md; rm $f:t:r", "note"),
    ("rm log<1-5>", "log03"),
    ("echo $(rm log<->)", "log9"),
    ("rm **/*.txt", "old/deep/er/b.txt"),
    ("rm ***/*.txt", "old/deep/er/b.txt"),
    ("rm old/**/*(.)", "old/deep/er/b.txt"),
    ("rm -r old/*(D)", "old/.hidden"),
    ("rm log(1|9)", "log9"),
    ("rm (note|x).md", "note.md"),
];

fn covers(risk: &Risk, path: &Path) -> bool {
    let mut targets = risk.targets.iter();
    risk.class == Class::Destructive && targets.any(|target| path.starts_with(&target.path))
}

#[track_caller]
fn assert_covered(dialect: Dialect, rows: &[(&str, &str)]) {
    let sandbox = Sandbox::with(FILES);
    let mut wrong = Vec::new();
    for (line, lost) in rows {
        let risk = assess(line, dialect, &sandbox.project);
        let has = |name| covers(&risk, &sandbox.project.join(name));
        if !has(*lost) || has("bystander") {
            wrong.push(format!("{line}: {risk:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_line_is_read_as_zsh_too() {
    assert_covered(Dialect::Bash, ZSH);
    assert_covered(Dialect::Bash, &[("F='log1 log9'; rm $F", "log9")]);
}

#[test]
#[ignore = "needs zsh; .ci/run includes it"]
fn all_that_real_zsh_destroys_is_a_target() {
    for (line, lost) in ZSH {
        let sandbox = Sandbox::with(FILES);
        let project = &sandbox.project;
        let risk = assess(line, Dialect::Bash, project);
        let before = files(project);
        let mut zsh = sandbox.command("zsh");
        zsh.current_dir(project).args(["-f", "-c", line]);
        finish(zsh, b"").exits(0);
        assert_ne!(sandbox.read(lost).as_deref(), Some("data\n"), "{line}");
        let after = files(project);
        for (path, content) in &before {
            let is_kept = after.get(path) == Some(content);
            assert!(
                is_kept || covers(&risk, &project.join(path)),
                "{line}: {path:?}"
            );
        }
    }
}

#[test]
fn what_zsh_works_out_as_it_runs_is_unresolved() {
    let sandbox = Sandbox::with(FILES);
    for line in [
        "rm -r old/*(:h)",
        "rm log*(+pick)",
        "f=a; rm $f:s/a/note/",
        "f=note; rm $=f",
    ] {
        assert!(
            assess(line, Dialect::Bash, &sandbox.project).unresolved,
            "{line}"
        );
    }
}

#[test]
fn zsh_syntax_in_quotes_or_for_another_shell_adds_nothing() {
    let sandbox = Sandbox::with(FILES);
    let risk = |line| assess(line, Dialect::Bash, &sandbox.project);
    assert_eq!(
        risk("echo '>! note' \"<1-5>\" # >! note").class,
        Class::ReadOnly
    );
    assert_eq!(risk("echo x >>! note").class, Class::Unknown);
    let in_bash = risk("bash -c 'D=\"My Notes\"; rm -r $D'");
    assert!(!covers(&in_bash, &sandbox.project.join("My Notes")));
}

#[test]
fn bsd_options_hide_no_target() {
    let rows = [
        ("sed -l -i '' s/a/b/ note", "note"),
        ("sed -li '' s/a/b/ note", "note"),
        ("sed -I '' s/a/b/ note", "note"),
        ("sed -l 5 'w note' log1", "note"),
        ("find -d old -delete", "old"),
        ("find -Exs old -delete", "old"),
        ("find -X -f old -delete", "old"),
        ("find -df old note -delete", "note"),
        ("find old | xargs -I{} -S 999 rm {}", "old"),
        ("env -P /bin rm note", "note"),
        ("caffeinate -w 1 rm note", "note"),
        ("script -q /dev/null rm -r old", "old"),
    ];
    assert_covered(Dialect::Bash, &rows);
}

#[test]
fn cmd_is_read_by_its_own_rules() {
    let rows = [
        (r#"cmd /c 'rd /s /q "My Notes"'"#, "My Notes"),
        ("cmd //c 'if exist old rd/s/q old 2>nul'", "old"),
        (
            "cmd /c 'if not exist x (echo a) else (@RD /S/Q old)'",
            "old",
        ),
        (r"cmd /c 'del /s old\*.txt'", "old/deep/er/b.txt"),
        ("cmd /c \"erase it's\"", "it's"),
        ("cmd /c 'del a^&b'", "a&b"),
        ("cmd /c 'cd /d My Notes && del *.*'", "My Notes/a"),
        (r"cmd /c 'move /y log1 %CD%\note'", "note"),
        ("cmd /c 'echo x>note'", "note"),
    ];
    assert_covered(Dialect::Bash, &rows);
    let sandbox = Sandbox::with(FILES);
    sandbox
        .ok("check --shell cmd 'rd /s /q old'")
        .says("destructive");
    sandbox
        .ok("check --shell zsh 'echo >! note'")
        .says("destructive");
}

#[test]
fn powershell_follows_literal_loops_and_ignores_case() {
    let rows = [
        (
            "foreach ($f in 'log1', 'old') { Remove-Item -Recurse $f }",
            "old",
        ),
        (
            "foreach ($F in @('log1', 'old'))\n{ if ($x) { echo a }; rm $f }",
            "log1",
        ),
        ("'log1', 'note' | ForEach-Object { Remove-Item $_ }", "note"),
        ("Remove-Item *.jpg", "IMG_1.JPG"),
        ("cmd /c \"rd /s /q old\"", "old"),
    ];
    assert_covered(Dialect::Powershell, &rows);
    let sandbox = Sandbox::with(FILES);
    let rebound = "'old' | % { Get-Content $_ | % { Remove-Item $_ } }";
    assert!(assess(rebound, Dialect::Powershell, &sandbox.project).unresolved);
}
