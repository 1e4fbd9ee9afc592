//! A folder's name, made fit for a branch and for a store's folder.

use std::path::Path;

const LONGEST_BYTES: usize = 90;

/// The folder's name as one component of a ref, which is also a file name on the remote's system.
pub fn legal_name(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let mut legal = String::new();
    for character in name.chars() {
        let is_second_dot = character == '.' && legal.ends_with('.');
        if !is_second_dot && legal.len() < LONGEST_BYTES {
            legal.push(if is_legal(character) { character } else { '-' });
        }
    }
    let legal = legal.trim_matches(['.', '-']);
    if let Some(stem) = legal.strip_suffix(".lock") {
        format!("{stem}-lock")
    } else if legal.is_empty() {
        "project".into()
    } else if gix::validate::path::component_is_windows_device(legal.into()) {
        format!("project-{legal}")
    } else {
        legal.into()
    }
}

fn is_legal(character: char) -> bool {
    if character.is_ascii() {
        return character.is_ascii_alphanumeric() || "-_.+".contains(character);
    }
    !character.is_control()
        && !character.is_whitespace()
        && character != char::REPLACEMENT_CHARACTER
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
