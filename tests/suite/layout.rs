//! The shape of the source that docs/architecture.md promises.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::sandbox::SOURCE;

fn sources(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(sources(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            found.insert(path.clone(), std::fs::read_to_string(path).unwrap());
        }
    }
    found
}

/// Each module's row in the page's first table, counted from the top.
fn documented_rows() -> BTreeMap<String, usize> {
    let page = std::fs::read_to_string(format!("{SOURCE}/docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| `cli`"));
    let mut rows = BTreeMap::new();
    for (row, line) in table.take_while(|line| line.starts_with('|')).enumerate() {
        let modules = line
            .split('|')
            .nth(1)
            .unwrap()
            .split('`')
            .skip(1)
            .step_by(2);
        rows.extend(modules.map(|module| (module.to_string(), row)));
    }
    rows
}

/// The first name after each `crate::`, and all the names in a `crate::{...}`.
fn modules_used(source: &str) -> BTreeSet<&str> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut used = BTreeSet::new();
    for rest in source.split("crate::").skip(1) {
        let names = match rest.strip_prefix('{') {
            Some(list) => list.split('}').next().unwrap().split(',').collect(),
            None => vec![rest],
        };
        let names = names.into_iter().map(str::trim_start);
        used.extend(names.filter_map(|name| name.split(|letter| !is_in_name(letter)).next()));
    }
    used
}

#[test]
fn no_module_uses_one_on_a_higher_row() {
    let rows = documented_rows();
    let src = Path::new(SOURCE).join("src");
    for (path, source) in sources(&src) {
        let top = path.strip_prefix(&src).unwrap().iter().next().unwrap();
        let module = top.to_str().unwrap().trim_end_matches(".rs");
        if ["lib", "main", "fuzz"].contains(&module) {
            continue;
        }
        for used in modules_used(&source)
            .into_iter()
            .filter(|used| !used.is_empty())
        {
            assert!(rows[used] >= rows[module], "{} uses {used}", path.display());
        }
    }
}

#[test]
fn no_two_types_share_a_name() {
    let mut homes = BTreeMap::new();
    for (path, source) in sources(&Path::new(SOURCE).join("src")) {
        // Each system has its own version of the same types.
        let twins = ["windows.rs", "socket_windows.rs", "watcher_other.rs"];
        if twins
            .iter()
            .any(|twin| path.ends_with(Path::new("platform").join(twin)))
        {
            continue;
        }
        for line in source.lines().filter(|line| !line.starts_with([' ', '/'])) {
            let words = line.split([' ', '<', '(', ';', ':']);
            let mut words =
                words.skip_while(|word| !["struct", "enum", "trait", "type"].contains(word));
            if let Some(name) = words.nth(1) {
                let other = homes.insert(name.to_string(), path.clone());
                assert_eq!(other, None, "{name} is also in {}", path.display());
            }
        }
    }
    assert!(homes.contains_key("Store"));
}
