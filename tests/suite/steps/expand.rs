//! Braces and wildcards. Each character is paired with whether it stood outside quotes.

use std::path::Path;

pub type Letters = Vec<(char, bool)>;

pub fn quoted(text: &str) -> impl Iterator<Item = (char, bool)> {
    text.chars().map(|letter| (letter, false))
}

pub fn plain(letters: &[(char, bool)]) -> String {
    letters.iter().map(|(letter, _)| letter).collect()
}

/// `{a,b}` and `{1..9}`, not nested.
pub fn braces(letters: Letters) -> Vec<Letters> {
    let place = |wanted| letters.iter().position(|letter| *letter == (wanted, true));
    let (Some(open), Some(close)) = (place('{'), place('}')) else {
        return vec![letters];
    };
    let inside = plain(&letters[open + 1..close]);
    let choices: Vec<String> = match inside.split_once("..") {
        Some((first, last)) => (first.parse::<u32>().unwrap()..=last.parse().unwrap())
            .map(|number| number.to_string())
            .collect(),
        None if inside.contains(',') => inside.split(',').map(String::from).collect(),
        None => return vec![letters],
    };
    let with = |choice: &String| {
        let choice = Vec::from_iter(quoted(choice));
        braces([&letters[..open], &choice, &letters[close + 1..]].concat())
    };
    choices.iter().flat_map(with).collect()
}

fn is_wild(letter: &(char, bool)) -> bool {
    matches!(letter, ('*' | '?', true))
}

pub fn is_match(pattern: &str, name: &str) -> bool {
    let glob = globset::Glob::new(pattern).unwrap();
    glob.compile_matcher().is_match(name)
}

/// Sorted, and without those that start with a dot unless `all` are wanted.
pub fn names(folder: &Path, all: bool) -> std::io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.retain(|name| all || !name.starts_with('.'));
    names.sort();
    Ok(names)
}

/// The paths that match, or the word itself if none does.
pub fn wildcards(letters: &Letters, folder: &Path) -> Vec<String> {
    if !letters.iter().any(is_wild) {
        return vec![plain(letters)];
    }
    let mut paths = vec![String::new()];
    for component in letters.split(|(letter, _)| *letter == '/') {
        let pattern = plain(component);
        let under = |path: &String| {
            let mut found = vec![pattern.clone()];
            if component.iter().any(is_wild) {
                found = names(&folder.join(path), pattern.starts_with('.')).unwrap_or_default();
                found.retain(|name| is_match(&pattern, name));
            }
            Vec::from_iter(found.iter().map(|name| format!("{path}{name}/")))
        };
        paths = paths.iter().flat_map(under).collect();
    }
    paths.iter_mut().for_each(|path| _ = path.pop());
    paths.retain(|path| folder.join(path).symlink_metadata().is_ok());
    match paths.is_empty() {
        true => vec![plain(letters)],
        false => paths,
    }
}
