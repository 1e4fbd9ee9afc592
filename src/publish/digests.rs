//! The digests that records and pack names hold. The text that is hashed is part of format 1.

use std::collections::{BTreeSet, HashSet};

use crate::store::{HASH, Id};
use crate::text;

/// Changes with anything that can keep a git history from being sent.
pub fn of_rules(withheld_digest: &str, pruned: &BTreeSet<String>) -> String {
    let quoted: Vec<String> = pruned.iter().map(|path| format!("\"{path}\"")).collect();
    text::digest(format!("{withheld_digest} {{{}}}", quoted.join(", ")))
}

/// Stands for the commits at which a history is cut off. It is empty for a whole history.
pub fn of_shallow_commits(commits: &HashSet<Id>) -> String {
    if commits.is_empty() {
        return String::new();
    }
    let sorted = BTreeSet::from_iter(commits);
    text::digest(format!("{{{}}}", list(sorted)))
}

/// Names a pack by its chunks.
pub fn of_chunks(chunks: &[Id]) -> String {
    text::digest(format!("[{}]", list(chunks)))
}

fn list<'a>(ids: impl IntoIterator<Item = &'a Id>) -> String {
    let labelled = |id: &Id| {
        let label = if id.kind() == HASH { "Sha1" } else { "Sha256" };
        format!("{label}({id})")
    };
    ids.into_iter().map(labelled).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(pair: &str, bytes: usize) -> Id {
        Id::from_hex(pair.repeat(bytes).as_bytes()).unwrap()
    }

    #[test]
    fn digests_keep_their_released_values() {
        let pruned = BTreeSet::from(["0123456789ab".into(), "ba9876543210".into()]);
        let sha1 = [id("f0", 20), id("0a", 20)];
        let sha256 = id("1b", 32);
        let digests = [
            of_rules("6036e68ffc02", &BTreeSet::new()),
            of_rules("6036e68ffc02", &pruned),
            of_shallow_commits(&sha1.into()),
            of_shallow_commits(&[sha256].into()),
            of_chunks(&sha1),
        ];
        let released = [
            "5101392c7af2",
            "99701a32855b",
            "ed96aa21f2fe",
            "d9415f67f6f9",
            "6c90b9e1e178",
        ];
        assert_eq!(digests, released);
        assert_eq!(of_shallow_commits(&HashSet::new()), "");
    }
}
