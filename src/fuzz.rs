//! What the fuzz targets check. It is here because the parsers are private.

use std::hint::black_box;
use std::io::Write;
use std::path::Path;

use bstr::ByteSlice;

use crate::config::json_file;
use crate::shell::{self, Class, Dialect};
use crate::sqlite::CommittedPages;
use crate::store::repo_state::RepoState;
use crate::store::{BulkStamps, Journal, Modes, decode_notes, encode_notes};
use crate::{agent, capture, config, git, mcp, publish, text, timeline};

/// No command makes the classifier panic, none that is read-only has a target, and the shortcut lets
/// through only what the classifier would.
pub fn classifier(data: &[u8]) {
    let command = data.to_str_lossy();
    for dialect in [Dialect::Bash, Dialect::Powershell] {
        let risk = shell::assess(&command, dialect, Path::new("/nonexistent/project"));
        assert!(risk.class != Class::ReadOnly || risk.targets.is_empty());
        assert!(!risk.reason.contains(char::is_control));
        let takes_shortcut = dialect == Dialect::Bash && shell::is_plainly_read_only(&command);
        assert!(!takes_shortcut || risk.class == Class::ReadOnly);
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
    for position in 0..5 {
        let mut lists: [&[u8]; 5] = [b"{}", b"", b"", b"", b""];
        lists[position] = data;
        read_repo_state(lists);
    }
    assert!(Journal::parse(data.into()).sound_length() <= data.len());
    if let Ok(stamps) = BulkStamps::decode(data) {
        let again = BulkStamps::decode(&stamps.encode());
        assert_eq!(
            again.ok().map(|again| again.encode()),
            Some(stamps.encode())
        );
    }
    capture::decode_caches(data);
    publish::decode_remote_formats(data);
}

/// A state that decodes can be asked anything without a panic.
fn read_repo_state(lists: [&[u8]; 5]) {
    if let Some(state) = RepoState::decode(lists) {
        black_box(state.roots());
        black_box(state.head());
        black_box(state.path());
    }
}

/// What agents and users hand us: payloads, settings, addresses, times, commands to summarise, MCP messages
/// and SQLite logs.
pub fn inputs(data: &[u8]) {
    let written = data.to_str_lossy();
    must_not_panic(agent::parse_payload(data, None));
    must_not_panic(config::Settings::parse(Path::new("settings"), &written));
    let remote = git::Remote::parse(&written, Path::new("/nonexistent"));
    must_not_panic(remote.map(|remote| remote.to_string()));
    must_not_panic(timeline::parse_time(&written));
    assert!(!timeline::summarize(&written).contains(char::is_control));
    let unquoted = text::unquote(text::quote(data).as_bytes());
    assert_eq!(unquoted.ok(), Some(data.into()));
    must_not_panic(mcp::RpcMessage::parse(data));
    let mut database = CommittedPages::of(data);
    must_not_panic(database.write_all(data));
    must_not_panic(database.digest());
    edit_settings(&written);
}

/// Settings that have taken our hooks can always be rid of them again.
fn edit_settings(written: &str) {
    const KEY: &str = "a key that the fuzzer does not guess";
    let path = Path::new("settings");
    let add = |settings: &mut json_file::JsonObject| {
        settings.insert(KEY.into(), serde_json::json!([{"command": "a"}]));
        Ok(())
    };
    let remove = |settings: &mut json_file::JsonObject| {
        settings.shift_remove(KEY);
        Ok(())
    };
    if let Ok(added) = json_file::edited(path, written, add) {
        assert!(json_file::edited(path, &added, remove).is_ok());
    }
}

/// Takes the result of a parser, which may accept or refuse arbitrary bytes.
fn must_not_panic<T>(result: T) {
    black_box(result);
}

#[cfg(test)]
mod tests {
    /// Each input that once failed a target is a file here.
    const FINDINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/fuzz-findings");
    /// Bytes that mean something to the parsers.
    const INSERTIONS: &[u8] = b" \"'\\$({[\n\xff0";

    #[test]
    fn past_findings_and_mutations_of_them_pass() {
        let entries = std::fs::read_dir(FINDINGS).unwrap();
        let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        files.sort();
        assert!(!files.is_empty());
        let mut random = fastrand::Rng::with_seed(4);
        for file in files {
            let mut data = std::fs::read(file).unwrap();
            for _ in 0..20 {
                super::classifier(&data);
                super::stored_formats(&data);
                super::inputs(&data);
                let position = random.usize(..=data.len());
                data.insert(position, *random.choice(INSERTIONS).unwrap());
            }
        }
    }
}
