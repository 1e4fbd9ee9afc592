//! Finds local-only content in a repository's stashes and index, where the walk of the files cannot see it.

use anyhow::Result;
use bstr::ByteSlice;
use gix::glob::pattern::Case;

use super::rules::Layer;
use super::secrets::Until;
use super::walk::{Scan, user_layer};
use crate::config::Globs;
use crate::git::Repository;
use crate::platform;
use crate::store::{Entry, Id, Objects, join, prefixes};

pub struct Privacy<'a> {
    pub scan: &'a Scan<'a>,
    pub repository: &'a Repository,
    pub objects: &'a Objects,
    /// The repository's path in the project.
    pub base: &'a [u8],
}

impl Privacy<'_> {
    /// For a version that the last commit does not have.
    pub fn is_private(&self, path: &[u8], id: Id) -> bool {
        let (secrets, full) = (self.scan.secrets(), join(self.base, path));
        let was_ignored = prefixes(&full).any(|prefix| {
            matches!(
                secrets.until(prefix),
                Some(Until::Committed | Until::EachFileCommitted)
            )
        });
        let policy = &self.scan.policy;
        (was_ignored && self.repository.committed(path).is_none())
            || secrets.has_content(self.repository.as_sha1(id).unwrap_or(id))
            || policy.settings.local_only.covers(&full, false)
            || prefixes(&full).any(|prefix| {
                policy.is_refused(prefix) || policy.is_excluded(prefix, prefix.len() < full.len())
            })
    }

    pub fn is_private_stash(&self, id: Id) -> Result<bool> {
        let stash = self.objects.commit(id)?;
        let tree_of = |at: usize| {
            stash
                .parents
                .get(at)
                .map(|parent| self.objects.commit(*parent).map(|commit| commit.tree))
                .transpose()
        };
        let [base, staged, untracked] = [tree_of(0)?, tree_of(1)?, tree_of(2)?]
            .map(|tree| tree.unwrap_or(id.kind().empty_tree()));
        let mut changed = Vec::new();
        for tree in [stash.tree, staged] {
            self.objects
                .diff(base, tree, &mut |_, new| changed.extend(new))?;
        }
        let untracked = self.objects.files(untracked)?;
        // `git stash -a` takes an untracked `.gitignore` away along with what it ignores.
        let stashed_rules = |file: &Entry| {
            let folder = file.name.strip_suffix(b".gitignore")?.to_vec();
            Some((folder, Globs::parse(&self.objects.blob(file.id).ok()?)))
        };
        let stashed_rules: Vec<_> = untracked
            .iter()
            .chain(&changed)
            .filter_map(stashed_rules)
            .collect();
        let is_ignored = |file: &Entry| {
            let covers = |(folder, rules): &(Vec<u8>, Globs)| {
                file.name
                    .strip_prefix(folder.as_slice())
                    .is_some_and(|rest| rules.covers(rest, false))
            };
            stashed_rules.iter().any(covers) || self.is_ignored(&file.name)
        };
        Ok(changed
            .iter()
            .chain(&untracked)
            .any(|file| self.is_private(&file.name, file.id))
            || untracked.iter().any(is_ignored))
    }

    fn is_ignored(&self, path: &[u8]) -> bool {
        let user = user_layer(None, b"", &self.repository.config);
        let own = Layer::new(
            Some(&user),
            b"",
            Some(self.repository.common_dir.join("info/exclude")),
            None,
        );
        self.is_ignored_under(&own, b"", path)
    }

    fn is_ignored_under(&self, above: &Layer, folder: &[u8], path: &[u8]) -> bool {
        let file = self
            .repository
            .work_dir
            .join(platform::bytes_path(folder))
            .join(".gitignore");
        let rules = Layer::new(Some(above), folder, Some(file), None);
        let case = if self.repository.flag("core.ignoreCase") {
            Case::Fold
        } else {
            Case::Sensitive
        };
        match path.find_iter("/").find(|end| *end > folder.len()) {
            Some(end) => {
                rules.is_ignored(&path[..end], true, case)
                    || self.is_ignored_under(&rules, &path[..end], path)
            }
            None => rules.is_ignored(path, false, case),
        }
    }
}
