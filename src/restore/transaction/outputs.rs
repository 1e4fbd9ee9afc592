//! Keeps a build's output from passing for fresh because it has just been restored. Snapshots have no
//! modification times, so every file that git ignores is taken for an output, and every other for a source.

use std::collections::HashMap;

use bstr::BString;

use crate::restore::report::{Step, Verb};
use crate::timeline::{Change, View};

/// The ignored files among those that are wanted, each with the time of the snapshot that it comes from.
#[derive(Default)]
pub struct Outputs(HashMap<BString, i64>);

impl Outputs {
    pub fn add<'a>(
        &mut self,
        source: &View,
        time: i64,
        changes: impl IntoIterator<Item = &'a Change>,
    ) {
        if source.notes.is_empty() {
            return;
        }
        let ignored = changes
            .into_iter()
            .filter(|change| source.is_ignored(&change.path));
        self.0
            .extend(ignored.map(|change| (change.path.clone(), time)));
    }

    /// An ignored file that is replaced with no source beside it may itself be one, such as a local setting.
    /// It keeps the present time, so that a build sees the change.
    pub(super) fn backdate(&self, steps: &mut [Step]) {
        let is_written = |step: &Step| matches!(step.verb, Verb::Create | Verb::Replace);
        let has_source = steps
            .iter()
            .any(|step| is_written(step) && !self.0.contains_key(&step.path));
        for step in steps {
            if has_source || step.verb == Verb::Create {
                step.older_than = self.0.get(&step.path).copied();
            }
        }
    }
}
