//! A command's targets, as the steps that save them read them.

use globset::{GlobBuilder, GlobSet};

use crate::shell::{Reach, Risk, Target};

/// What is moved lives on, unless the same command deletes something, which may be its new place.
pub fn targets_of(risk: &Risk) -> Vec<Target> {
    let deletes = |target: &Target| matches!(target.reach, Reach::Whole | Reach::Part);
    let may_delete_moved = risk.unresolved || risk.targets.iter().any(deletes);
    let mut targets = risk.targets.clone();
    for target in &mut targets {
        if target.reach == Reach::Moved && may_delete_moved {
            target.reach = Reach::Whole;
        }
    }
    targets
}

/// `None` if the command has no `find`. A pattern that we cannot read stands for every name.
pub fn sought_names(risk: &Risk) -> Option<GlobSet> {
    if risk.sought.is_empty() {
        return None;
    }
    let compile = |names: &[String]| {
        let globs = names
            .iter()
            .map(|name| GlobBuilder::new(name).case_insensitive(true).build());
        GlobSet::new(globs.collect::<Result<Vec<_>, _>>()?)
    };
    let every_name = || compile(&["*".into()]).expect("a star is a valid pattern");
    Some(compile(&risk.sought).unwrap_or_else(|_| every_name()))
}
