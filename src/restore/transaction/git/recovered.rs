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

/// The ref `name` is at `present` now, and its earlier commit `id` has come back under another name.
pub struct RecoveredRef<'a> {
    pub name: &'a [u8],
    pub present: Id,
    pub under: &'a [u8],
    pub id: Id,
}

impl RecoveredRef<'_> {
    pub fn way_back(&self, repository: &Repository) -> Result<String> {
        let own = text::shell_word(short_name(self.name));
        let recovered = text::shell_word(short_name(self.under));
        let git = git_command(repository);
        let present = self.present.to_hex_with_len(8);
        if self.name.starts_with(b"refs/tags/") {
            return Ok(format!(
                "`{git} tag -f {own} {recovered}` puts {own} back there from {present}"
            ));
        }
        let head = repository.git().args(["branch", "--show-current"]).read()?;
        let mut advice = if head.trim() == short_name(self.name) {
            format!(
                "`{git} reset {recovered}` puts {own} back there, unstages all, and changes no file"
            )
        } else {
            format!("`{git} branch -f {own} {recovered}` puts {own} back there")
        };
        // Git fails both if it is no ancestor and if it cannot tell, and either calls for the warning.
        let ancestry = [
            "merge-base",
            "--is-ancestor",
            &self.present.to_string(),
            &self.id.to_string(),
        ];
        if repository.git().args(ancestry).read().is_err() {
            advice += &format!(
                ". That takes the newer commits up to {present} off {own}; merge instead to keep both"
            );
        }
        Ok(advice)
    }
}

/// With `-C`, unless the user stands in the repository.
fn git_command(repository: &Repository) -> String {
    let is_here = std::env::current_dir().is_ok_and(|here| {
        let nearest = here.ancestors().find(|folder| folder.join(".git").exists());
        nearest.is_some_and(|root| platform::resolve(root) == repository.work_dir)
    });
    if is_here {
        return "git".into();
    }
    format!(
        "git -C {}",
        text::shell_word(&platform::path_bytes(&repository.work_dir))
    )
}

/// Without `refs/heads/` or `refs/tags/`.
pub fn short_name(name: &[u8]) -> &[u8] {
    name.splitn_str(3, "/").last().unwrap_or(name)
}
