//! Describing a tree of files, and changing one at random.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::system::mode;

/// Every path under `root` with its mode and content, leaving out anything named in `without`.
pub fn tree(root: &Path, without: &[&str]) -> BTreeMap<PathBuf, String> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![root.to_path_buf()]);
    while let Some(folder) = pending.pop() {
        for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let (path, metadata) = (entry.path(), entry.metadata().unwrap());
            let description = match () {
                () if without.iter().any(|name| entry.file_name() == *name) => continue,
                () if metadata.is_symlink() => {
                    format!("-> {:?}", std::fs::read_link(&path).unwrap())
                }
                () if metadata.is_file() => {
                    format!(
                        "{:o} {}",
                        mode(&path).unwrap(),
                        std::fs::read(&path).unwrap().escape_ascii()
                    )
                }
                () => format!("{:o} {}", mode(&path).unwrap(), metadata.is_dir()),
            };
            pending.extend(metadata.is_dir().then(|| path.clone()));
            found.insert(path.strip_prefix(root).unwrap().into(), description);
        }
    }
    found
}

pub fn files(root: &Path) -> BTreeMap<PathBuf, String> {
    tree(root, &[".git"])
}

/// Random edits to a small tree, in which names collide on purpose.
pub fn random_edits(random: &mut fastrand::Rng, count: usize) -> String {
    let edit = |_| {
        let mut path = || {
            (0..random.usize(1..4))
                .map(|_| random.choice(["a", "b", "c d", "x.db"]).unwrap())
                .collect::<Vec<_>>()
                .join("/")
        };
        let (path, other, number) = (path(), path(), random.u32(..));
        // Links are never followed, so that no edit leaves the tree.
        let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        let make_folder =
            |folder| format!("[ -d '{folder}' ] || rm -f '{folder}'; mkdir -p '{folder}'; ");
        let make_room = String::from_iter(folders.map(make_folder)) + &format!("rm -rf '{path}'");
        match random.u8(0..12) {
            0..4 => format!("{make_room}; echo {number} > '{path}'"),
            4 => format!("{make_room}; mkdir '{path}'"),
            5 => format!("{make_room}; ln -s 'nowhere/{other}' '{path}'"),
            6 | 7 => format!("rm -rf '{path}'"),
            8 => format!(
                "[ ! -e '{path}' ] || chmod {} '{path}'",
                random.choice(["700", "755", "750"]).unwrap()
            ),
            9 => format!(
                "[ ! -f '{path}' ] || chmod {} '{path}'",
                random.choice(["600", "644"]).unwrap()
            ),
            10 => format!("mv '{path}' '{other}' 2>/dev/null || true"),
            _ => format!("[ ! -f '{path}' ] || echo {number} >> '{path}'"),
        }
    };
    (0..count)
        .map(edit)
        .map(|line| format!("{{ {line}; }} 2>/dev/null || true\n"))
        .collect()
}
