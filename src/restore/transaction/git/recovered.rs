//! The name under which a ref comes back when its own is taken, and how the user can give it that back.

use std::collections::BTreeMap;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::git::Repository;
use crate::store::{Id, is_within};
use crate::{platform, text};

/// The names that a saved ref may come back under, best first. There are none for refs other than
/// branches, tags and a detached HEAD, since those are not the user's work.
pub fn names_to_try(name: &[u8]) -> Vec<BString> {
    let mut names = Vec::new();
    let (folder, short) = if name == b"HEAD" {
        ("refs/heads/", &b"detached"[..])
    } else if let Some(branch) = name.strip_prefix(b"refs/heads/") {
        ("refs/heads/", branch)
    } else if let Some(tag) = name.strip_prefix(b"refs/tags/") {
        ("refs/tags/", tag)
    } else {
        return names;
    };
    if name != b"HEAD" {
        names.push(name.into());
    }
    let mut add = |prefix: &str, suffix: &str| {
        names.push(
            [
                folder.as_bytes(),
                prefix.as_bytes(),
                short,
                suffix.as_bytes(),
            ]
            .concat()
            .into(),
        );
    };
    add("recovered/", "");
    for number in 2..50 {
        add("recovered/", &format!("-{number}"));
    }
    // A branch that is itself named `recovered` rules out all of the above.
    for number in 2..52 {
        add(&format!("recovered-{number}/"), "");
    }
    names
}

/// Refs are paths, so `a` and `a/b` cannot both exist.
pub fn is_free(name: &[u8], refs: &BTreeMap<BString, Id>) -> bool {
    !refs
        .keys()
        .any(|other| is_within(other, name) || is_within(name, other))
}

/// `name` is at `present` now, and its earlier commit is on `recovered`.
pub fn way_back(
    repository: &Repository,
    name: &[u8],
    present: Id,
    recovered: &[u8],
) -> Result<String> {
    let own = text::shell_word(short_name(name));
    let recovered = text::shell_word(short_name(recovered));
    let head = repository.git().args(["branch", "--show-current"]).read()?;
    let (command, effect) = if name.starts_with(b"refs/tags/") {
        (format!("tag -f {own} {recovered}"), "")
    } else if head.trim() == short_name(name) {
        (
            format!("reset {recovered}"),
            ", unstages all, and changes no file",
        )
    } else {
        (format!("branch -f {own} {recovered}"), "")
    };
    let is_here = std::env::current_dir().is_ok_and(|here| {
        let nearest = here.ancestors().find(|folder| folder.join(".git").exists());
        nearest.is_some_and(|root| platform::resolve(root) == repository.work_dir)
    });
    let mut place = String::new();
    if !is_here {
        place = format!(
            "-C {} ",
            text::shell_word(&platform::path_bytes(&repository.work_dir))
        );
    }
    let present = present.to_hex_with_len(8);
    Ok(format!(
        "`git {place}{command}` puts {own} back there from {present}{effect}"
    ))
}

/// Without `refs/heads/` or `refs/tags/`.
pub fn short_name(name: &[u8]) -> &[u8] {
    name.splitn_str(3, "/").last().unwrap_or(name)
}
