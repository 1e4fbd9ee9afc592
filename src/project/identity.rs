//! What a project is called on the remote, and how its clones are told from its namesakes.

use std::path::Path;

use super::Project;
use crate::git::Repository;
use crate::text;

impl Project {
    /// The `<project>` of `backup/<project>`, before any suffix.
    pub fn branch_name(&self) -> String {
        let main = Repository::locate(&self.root).and_then(|git_dir| {
            let common = Repository::common_dir_of(&git_dir);
            // The main working tree is the folder around `.git`; a bare repository has only its own name.
            let is_hidden = common.file_name()?.as_encoded_bytes().starts_with(b".");
            (common != git_dir).then(|| {
                if is_hidden {
                    common.with_file_name("")
                } else {
                    common.with_extension("")
                }
            })
        });
        match main {
            Some(main) => format!("{}@{}", legal_name(&main), legal_name(&self.root)),
            None => legal_name(&self.root),
        }
    }
}

/// The same in every clone: the first commit, else a hash of `origin`, else the store's own id.
pub fn project_id(project: &Project, store_id: &str) -> String {
    let from_git = project.repository().and_then(|repository| {
        let first_commit = repository.root_commit().ok().flatten();
        first_commit.or_else(|| Some(text::digest(repository.remote("origin")?.identity)))
    });
    from_git.unwrap_or_else(|| store_id.into())
}

/// The folder's name as one component of a ref, which also has to be a file name on the remote's system.
pub fn legal_name(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_kept = |character: char| {
        character.is_ascii_alphanumeric()
            || "-_.+".contains(character)
            || !(character.is_ascii()
                || character.is_control()
                || character.is_whitespace()
                || character == '\u{fffd}')
    };
    let mut legal = String::new();
    for character in name
        .chars()
        .map(|character| if is_kept(character) { character } else { '-' })
    {
        let is_repeat = legal.ends_with(character) && character == '.';
        if !is_repeat && legal.len() < 90 {
            legal.push(character);
        }
    }
    let legal = legal.trim_matches(['.', '-']);
    match legal.strip_suffix(".lock") {
        Some(stem) => format!("{stem}-lock"),
        None if legal.is_empty() => "project".into(),
        None if gix::validate::path::component_is_windows_device(legal.into()) => {
            format!("project-{legal}")
        }
        None => legal.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_folder_name_makes_a_legal_branch() {
        let pieces = [
            ".", "..", "lock", ".lock", "@{", " ", "-", "中", "a", "\\", "~", "\n", "*", "aux", "@",
        ];
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let name: String = (0..random.usize(1..6))
                .map(|_| random.choice(pieces).unwrap())
                .collect();
            let branch = format!(
                "refs/heads/backup/{}",
                legal_name(&Path::new("/x").join(&name))
            );
            assert!(
                gix::validate::reference::name(branch.as_str().into()).is_ok(),
                "{name:?} gave {branch}"
            );
        }
    }
}
