//! What a fuzz target checks of the formats on a remote, where anybody may have written anything.

use std::hint::black_box;

use bstr::ByteSlice;

use super::manifest::StateManifest;
use super::message;
use super::names::{SealedName, project_of_branch};
use super::packs::PackName;
use super::rules::TravellingRules;
use super::sealed::{SealLabel, SealedSpan};
use crate::store::{Commit, HASH};

pub fn decode_remote_formats(data: &[u8]) {
    if let Ok(manifest) = StateManifest::decode(data) {
        let again = StateManifest::decode(manifest.encode().as_bytes());
        assert_eq!(again.ok().map(|again| again.state), Some(manifest.state));
    }
    if let Ok(label) = SealLabel::decode(data) {
        let again = SealLabel::decode(label.encode().as_bytes());
        assert_eq!(again.ok().map(|again| again.tip), Some(label.tip));
    }
    if let Ok(rules) = TravellingRules::decode(data) {
        TravellingRules::default().tighten(rules);
    }
    let written = data.to_str_lossy();
    black_box(SealedName::parse(&written));
    black_box(PackName::parse(&written));
    black_box(project_of_branch(&written));
    read_trailers(&Commit {
        tree: HASH.empty_tree(),
        parents: Vec::new(),
        time: 0,
        message: written.into(),
    });
}

fn read_trailers(commit: &Commit) {
    black_box(SealedSpan::of(commit));
    black_box(message::predecessors(commit));
    black_box(message::stale_paths(commit));
    black_box(message::pruned_digests(commit));
    black_box(message::replaces(commit, commit.tree));
    black_box(message::kept_from(commit, "a"));
}
