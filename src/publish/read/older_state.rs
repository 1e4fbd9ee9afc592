//! If the remote took a snapshot's files and not its state, an older state stands in. That may have a
//! private file or an empty folder where the files now have something else, and then has to give way.

use std::collections::BTreeMap;

use anyhow::Result;
use bstr::BString;

use crate::store::{Id, Kind, Modes, Objects, Parts, TreeFilter, Writer, prefixes};

const OWNER_EXECUTES: u32 = 0o100;
const ANYBODY_EXECUTES: u32 = 0o111;

pub struct FittedParts {
    pub parts: Parts,
    /// The private files that gave way, other than to a newer version of themselves.
    pub displaced: Vec<BString>,
}

/// `parts` without all that contradicts its shared files.
pub fn fitted_to_files(objects: &Objects, writer: &Writer, parts: Parts) -> Result<FittedParts> {
    let listed = objects.files(parts.shared)?.into_iter();
    let files = NewerFiles(listed.map(|file| (file.name, file.kind)).collect());
    let is_displaced = |path: &[u8], is_dir: bool| {
        files.has_file_on_way_to(path) || (!is_dir && files.has_folder(path))
    };
    let fitted = Parts {
        local: TreeFilter::new(objects, writer, is_displaced).apply(parts.local)?,
        modes: files.fit_modes(objects, writer, parts.modes)?,
        local_modes: files.fit_modes(objects, writer, parts.local_modes)?,
        ..parts
    };
    writer.finish()?;
    let private = objects.files(parts.local)?.into_iter();
    let displaced = private
        .map(|file| file.name)
        .filter(|path| is_displaced(path, false) && !files.0.contains_key(path));
    Ok(FittedParts {
        parts: fitted,
        displaced: displaced.collect(),
    })
}

struct NewerFiles(BTreeMap<BString, Kind>);

impl NewerFiles {
    /// The path itself counts too.
    fn has_file_on_way_to(&self, path: &[u8]) -> bool {
        prefixes(path).any(|prefix| self.0.contains_key(prefix))
    }

    fn has_folder(&self, path: &[u8]) -> bool {
        let start = Modes::key(path, Kind::Dir);
        let next = self.0.range(start.clone()..).next();
        next.is_some_and(|(file, _)| file.starts_with(&start))
    }

    fn fit_modes(&self, objects: &Objects, writer: &Writer, list: Id) -> Result<Id> {
        let mut modes = Modes::decode(&objects.blob(list)?)?;
        modes.listed.retain(|key, _| {
            let folder = key.strip_suffix(b"/");
            !folder.is_some_and(|folder| self.has_file_on_way_to(folder))
        });
        for (path, mode) in &mut modes.listed {
            match self.0.get(path) {
                Some(Kind::Executable) => *mode |= OWNER_EXECUTES,
                Some(Kind::File) if *mode & OWNER_EXECUTES != 0 => *mode &= !ANYBODY_EXECUTES,
                _ => {}
            }
        }
        writer.blob(&modes.encode())
    }
}
