use super::*;

/// Git's own merge, or `None` if it finds a conflict.
fn by_git(contents: Versions<&[u8]>) -> Option<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let names = ["now", "after", "before"];
    for (name, content) in names
        .iter()
        .zip([contents.now, contents.after, contents.before])
    {
        std::fs::write(folder.path().join(name), content).unwrap();
    }
    let output = std::process::Command::new("git")
        .env_clear()
        .envs(
            ["PATH", "SYSTEMROOT"]
                .iter()
                .filter_map(|name| Some((name, std::env::var_os(name)?))),
        )
        .env("HOME", folder.path())
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .current_dir(folder.path())
        .args(["merge-file", "-p"])
        .args(names)
        .output()
        .unwrap();
    assert!(matches!(output.status.code(), Some(0..=127)), "{output:?}");
    output.status.success().then_some(output.stdout)
}

fn edit(
    random: &mut fastrand::Rng,
    lines: &[Vec<u8>],
    new_line: &mut impl FnMut(&mut fastrand::Rng) -> Vec<u8>,
) -> Vec<Vec<u8>> {
    let mut lines = lines.to_vec();
    for _ in 0..random.usize(1..3) {
        let at = random.usize(..=lines.len());
        let end = lines.len().min(at + random.usize(..3));
        let added: Vec<_> = (0..random.usize(..3)).map(|_| new_line(random)).collect();
        lines.splice(at..end, added);
    }
    lines
}

/// Lines are like those of source code: most are one of a kind, and some repeat.
#[test]
fn it_agrees_with_git_on_what_merges_and_on_every_byte() {
    let mut random = fastrand::Rng::with_seed(15);
    let mut clean = 0;
    let mut overlapping = 0;
    for case in 0..400 {
        let ending: &[u8] = random.choice([&b"\n"[..], b"\r\n", b" \xe9\n"]).unwrap();
        let mut new_line = |random: &mut fastrand::Rng| match random.u8(..8) {
            0 => [b"}", ending].concat(),
            1 => ending.into(),
            _ => [format!("\tline {}", random.u32(..)).as_bytes(), ending].concat(),
        };
        let before: Vec<_> = (0..random.usize(..30))
            .map(|_| new_line(&mut random))
            .collect();
        let after = edit(&mut random, &before, &mut new_line);
        let now = edit(&mut random, &after, &mut new_line);
        let [before, after, now] = [before, after, now].map(|lines| {
            let mut content = lines.concat();
            if random.u8(..10) == 0 {
                content.pop();
            }
            content
        });
        let contents = Versions {
            before: &before[..],
            after: &after[..],
            now: &now[..],
        };
        let shown = [&before, &after, &now].map(|content| content.as_bstr());
        match (revert_text(contents), by_git(contents)) {
            (MergeOutcome::Clean(ours), Some(gits)) if ours == gits => clean += 1,
            (MergeOutcome::Overlap { lines, .. }, None) if !lines.is_empty() => overlapping += 1,
            (ours, gits) => panic!("case {case}: {shown:#?} gave {ours:?}, and git {gits:?}"),
        }
    }
    assert!(clean > 100 && overlapping > 50, "{clean} {overlapping}");
}

#[test]
fn utf_16_is_text_and_a_nul_is_not() {
    for form in [TextForm::Utf16LittleEndian, TextForm::Utf16BigEndian] {
        let [before, after, now, wanted] = [
            "一\r\n2\r\n3\r\n4 𝄞\r\n",
            "2\r\n3\r\n4 𝄞\r\n",
            "2\r\n3\r\n四 𝄞\r\n",
            "一\r\n2\r\n3\r\n四 𝄞\r\n",
        ]
        .map(|text| form.encode(text.into()));
        let mut contents = Versions {
            before: &before[..],
            after: &after[..],
            now: &now[..],
        };
        assert_eq!(revert_text(contents), MergeOutcome::Clean(wanted));
        contents.now = &now[..now.len() - 1];
        assert_eq!(revert_text(contents), MergeOutcome::Binary);
    }
    let contents = Versions {
        before: &b"1\n2\n3\n\0"[..],
        after: b"2\n3\n\0",
        now: b"2\n3\n\0more",
    };
    assert_eq!(revert_text(contents), MergeOutcome::Binary);
}
