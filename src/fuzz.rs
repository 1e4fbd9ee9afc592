//! What the fuzz targets check. It is here because the parsers are private.

use std::path::Path;

use bstr::ByteSlice;

use crate::shell::{self, Class, Dialect};
use crate::store::repo_state::RepoState;
use crate::store::{Journal, Modes, decode_notes, encode_notes};
use crate::{agent, capture, config, git, text, timeline};

/// No command makes the classifier panic, and none that is read-only has a target.
pub fn classifier(data: &[u8]) {
    for dialect in [Dialect::Bash, Dialect::Powershell] {
        let risk = shell::assess(
            &data.to_str_lossy(),
            dialect,
            Path::new("/nonexistent/project"),
        );
        assert!(risk.class != Class::ReadOnly || risk.targets.is_empty());
        assert!(!risk.reason.contains(char::is_control));
    }
}

/// The formats of a store and a remote: what decodes also survives being encoded again.
pub fn stored_formats(data: &[u8]) {
    if let Ok(modes) = Modes::decode(data) {
        assert_eq!(Modes::decode(&modes.encode()).ok(), Some(modes));
    }
    if let Ok(notes) = decode_notes(data) {
        assert_eq!(decode_notes(&encode_notes(&notes)).ok(), Some(notes));
    }
    for list in 0..5 {
        let mut lists: [&[u8]; 5] = [b"{}", b"", b"", b"", b""];
        lists[list] = data;
        RepoState::decode(lists).inspect(|state| _ = (state.roots(), state.head(), state.path()));
    }
    assert!(Journal::parse(data.into()).sound_length() <= data.len());
    capture::decode_caches(data);
}

/// What agents and users hand us: payloads, settings, addresses, times and commands to summarise.
pub fn inputs(data: &[u8]) {
    let _ = agent::parse_payload(data, None);
    let written = data.to_str_lossy();
    let _ = config::Settings::parse(Path::new("settings"), &written);
    let _ =
        git::Remote::parse(&written, Path::new("/nonexistent")).map(|remote| remote.to_string());
    let _ = timeline::parse_time(&written);
    assert!(!timeline::summarize(&written).contains(char::is_control));
    assert_eq!(
        text::unquote(text::quote(data).as_bytes()).ok(),
        Some(data.into())
    );
}

#[cfg(test)]
mod tests {
    /// Each input that once failed a target is a file in `tests/data/fuzz-findings`.
    #[test]
    fn past_findings_and_mutations_of_them_pass() {
        let mut random = fastrand::Rng::with_seed(4);
        let files = crate::platform::lax_children(
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/fuzz-findings").as_ref(),
        );
        assert!(!files.is_empty());
        for mut data in files.iter().map(|file| std::fs::read(file).unwrap()) {
            for _ in 0..20 {
                [super::classifier, super::stored_formats, super::inputs]
                    .iter()
                    .for_each(|target| target(&data));
                data.insert(
                    random.usize(..=data.len()),
                    *random.choice(b" \"'\\$({[\n\xff0").unwrap(),
                );
            }
        }
    }
}
