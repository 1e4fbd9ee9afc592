//! How volumes compare names. Those of a Mac ignore case and Unicode form, and those of Windows case.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use bstr::{BString, ByteSlice};
use gix::utils::str::{decompose, precompose};

use super::paths::{bytes_path, file_name};
use super::read::children;
use super::system::lstat;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NameMatching {
    Exact,
    Folded,
}

impl NameMatching {
    /// Asks the volume, without writing to it. A folder that is gone or empty is like the one above.
    pub fn in_folder(folder: &Path) -> Self {
        folder
            .ancestors()
            .find_map(Self::probe)
            .unwrap_or(Self::Exact)
    }

    fn probe(folder: &Path) -> Option<Self> {
        let entries = children(folder).ok()?;
        let respelled = |entry: &Path| {
            let name = entry.file_name()?;
            let spellings = [name.to_ascii_uppercase(), name.to_ascii_lowercase()];
            let mut paths = spellings.into_iter().map(|name| folder.join(name));
            paths.find(|path| !entries.contains(path))
        };
        let unlisted = entries.iter().find_map(|entry| respelled(entry))?;
        Some(lstat(&unlisted).map_or(Self::Exact, |_| Self::Folded))
    }
}

/// The same for all spellings that some volume takes for one name.
pub fn folded(path: &[u8]) -> Vec<u8> {
    match path.to_str() {
        Ok(text) if !text.is_ascii() => {
            // Going through upper case makes one of `ß` and `ss`.
            let caseless = decompose(text.into()).to_uppercase().to_lowercase();
            decompose(caseless.into()).as_bytes().replace("ς", "σ")
        }
        _ => path.to_ascii_lowercase(),
    }
}

/// The path as it is, and then in whichever of the two Unicode forms differ from that.
pub fn unicode_forms(path: &[u8]) -> Vec<BString> {
    let mut forms = vec![BString::from(path)];
    if let Ok(text) = path.to_str() {
        let both = [precompose(text.into()), decompose(text.into())];
        let others = both.iter().filter(|form| *form != text);
        forms.extend(others.map(|form| BString::from(form.as_bytes())));
    }
    forms
}

/// For a path that exists: the name that its folder lists it by, if that is spelled otherwise.
pub fn other_spelling(path: &Path) -> anyhow::Result<Option<BString>> {
    let Some(folder) = path.parent() else {
        return Ok(None);
    };
    let name = file_name(path);
    let wanted = folded(name);
    let entries = children(folder)?;
    let mut alike = Vec::from_iter(entries.iter().map(|entry| file_name(entry)));
    alike.retain(|listed| folded(listed) == wanted);
    Ok(alike
        .first()
        .filter(|_| !alike.contains(&name))
        .map(|listed| BString::from(*listed)))
}

/// Spells paths as their folders list them. Each folder is listed at most once.
#[derive(Default)]
pub struct Spellings {
    /// For each folder, its names by their folded forms.
    listed: HashMap<PathBuf, HashMap<Vec<u8>, Vec<BString>>>,
}

impl Spellings {
    /// What is not there, or is in a folder that cannot be listed, stays as it is written.
    pub fn as_listed(&mut self, path: &Path) -> PathBuf {
        let mut listed = PathBuf::new();
        for component in path.components() {
            let other = match component {
                Component::Normal(name) => self.other_than(&listed, name.as_encoded_bytes()),
                _ => None,
            };
            listed.push(other.unwrap_or(component.as_os_str().into()));
        }
        listed
    }

    fn other_than(&mut self, folder: &Path, name: &[u8]) -> Option<PathBuf> {
        let is_there = |name: &[u8]| lstat(&folder.join(bytes_path(name))).is_ok();
        let mut cases = [name.to_ascii_uppercase(), name.to_ascii_lowercase()].into_iter();
        let may_be_folded = !name.is_ascii() || cases.all(|name| is_there(&name));
        if !may_be_folded || !is_there(name) {
            return None;
        }
        let names = self.listed.entry(folder.into()).or_insert_with(|| {
            let mut names = HashMap::<_, Vec<_>>::new();
            for entry in children(folder).unwrap_or_default() {
                let name = file_name(&entry);
                names.entry(folded(name)).or_default().push(name.into());
            }
            names
        });
        let alike = names.get(&folded(name))?;
        let is_listed = alike.iter().any(|listed| listed == name);
        (!is_listed).then(|| bytes_path(&alike[0]))
    }
}
