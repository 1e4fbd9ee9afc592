//! What a project is called on the remote, and how its clones are told from its namesakes.

use std::path::{Path, PathBuf};

use super::names::legal_name;
use super::root::Project;
use crate::git::Repository;
use crate::text;

impl Project {
    /// The `<project>` of `backup/<project>`, before any suffix.
    pub fn branch_name(&self) -> String {
        let own = legal_name(&self.root);
        match main_worktree(&self.root) {
            Some(main) => format!("{}@{own}", legal_name(&main)),
            None => own,
        }
    }
}

/// For a linked worktree, the folder that its repository is named after.
fn main_worktree(root: &Path) -> Option<PathBuf> {
    // A repository that cannot be read fails the push before its name is used.
    let git_dir = Repository::locate(root).ok()??;
    let common_dir = Repository::common_dir_of(&git_dir).ok()?;
    if common_dir == git_dir {
        return None;
    }
    // That is the folder around `.git`. A bare repository has only its own name, such as `app.git`.
    if common_dir.file_name()?.as_encoded_bytes().starts_with(b".") {
        Some(common_dir.with_file_name(""))
    } else {
        Some(common_dir.with_extension(""))
    }
}

/// The same in every clone: the first commit, else a hash of `origin`, else the store's own id.
pub fn project_id(project: &Project, store_id: &str) -> String {
    let Ok(Some(repository)) = project.repository() else {
        return store_id.into();
    };
    // A damaged history must not stop the push. The worst that comes of another id is a branch
    // with a suffix.
    if let Ok(Some(first_commit)) = repository.root_commit() {
        return first_commit;
    }
    match repository.remote("origin") {
        Ok(Some(origin)) => text::digest(origin.identity),
        Ok(None) | Err(_) => store_id.into(),
    }
}
