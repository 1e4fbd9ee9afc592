//! Which bulk files a destructive command has to wait for.

use bstr::{BString, ByteSlice};
use globset::GlobSet;

use super::targets::{sought_names, targets_of};
use crate::capture::BulkNeed;
use crate::platform;
use crate::project::Project;
use crate::shell::{Reach, Risk};
use crate::store::{Reason, is_within};

/// A command's targets in one project.
pub struct BulkTargets {
    targets: Vec<(BString, Reach)>,
    sought: Option<GlobSet>,
    /// For a file that no target names.
    otherwise: BulkNeed,
}

impl BulkTargets {
    pub fn new(risk: &Risk, project: &Project) -> Self {
        let mut targets = Vec::new();
        for target in targets_of(risk) {
            let is_above = project.root.starts_with(&target.path);
            let path = project
                .relative(&target.path)
                .or(is_above.then(BString::default));
            targets.extend(path.map(|path| (path, target.reach)));
        }
        let may_hit_anything = risk.unresolved || risk.targets.is_empty();
        Self {
            targets,
            sought: sought_names(risk),
            otherwise: if may_hit_anything {
                BulkNeed::Awaited
            } else {
                BulkNeed::None
            },
        }
    }

    pub fn need_for(&self, path: &[u8], reason: Reason) -> BulkNeed {
        let around = self
            .targets
            .iter()
            .filter(|(scope, _)| is_within(path, scope));
        let needs = around.map(|(scope, reach)| self.need_under(scope, *reach, path, reason));
        needs.fold(self.otherwise, BulkNeed::max)
    }

    fn need_under(&self, scope: &[u8], reach: Reach, path: &[u8], reason: Reason) -> BulkNeed {
        let is_hit = match (reach, &self.sought) {
            (Reach::Whole | Reach::Content | Reach::UntrackedAndIgnored, _) => true,
            (Reach::Untracked, _) => reason == Reason::LargeUntracked || scope == path,
            (Reach::Tracked, _) => scope == path,
            (Reach::Part, Some(sought)) => path
                .split_str("/")
                .any(|name| sought.is_match(platform::bytes_path(name))),
            // Unpacking an archive at the root is no reason to go past the limit.
            (Reach::Part, None) if scope.is_empty() => return BulkNeed::Awaited,
            (Reach::Part, None) => true,
            (Reach::Moved | Reach::GitState, _) => false,
        };
        if is_hit {
            BulkNeed::Threatened
        } else {
            BulkNeed::None
        }
    }
}
