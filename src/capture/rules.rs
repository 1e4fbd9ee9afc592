//! The ignore rules and attributes in force in a folder. Their files are parsed only when a name is new.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::OnceLock;

use bstr::{BString, ByteSlice};
use gix::attrs::{StateRef, parse};
use gix::glob::Pattern;
use gix::glob::pattern::Case;

use crate::config::{Globs, glob_matches};
use crate::{platform, text};

/// Git itself gives up on a larger rule file.
const MAX_RULE_BYTES: u64 = 100 * text::MB;

/// One ignore file and one attributes file, either of which may be absent, over those of the folders above.
pub struct Layer<'a> {
    parent: Option<&'a Layer<'a>>,
    /// The length of the path prefix that patterns are relative to.
    base: usize,
    ignore_file: Option<PathBuf>,
    attributes_file: Option<PathBuf>,
    /// `info/attributes` outranks the files in the tree.
    outranks: bool,
    ignores: OnceLock<Globs>,
    filters: OnceLock<Filters>,
    /// Why a file that is there and may be read could not be.
    failure: OnceLock<String>,
}

#[derive(Default)]
struct Filters {
    /// Whether each pattern turns a filter other than LFS on or off.
    patterns: Vec<(Pattern, bool)>,
    macros: HashMap<BString, bool>,
}

impl<'a> Layer<'a> {
    pub fn new(
        parent: Option<&'a Layer<'a>>,
        folder: &[u8],
        ignore: Option<PathBuf>,
        attributes: Option<PathBuf>,
    ) -> Self {
        Self {
            parent,
            base: if folder.is_empty() {
                0
            } else {
                folder.len() + 1
            },
            outranks: attributes
                .as_ref()
                .is_some_and(|path| path.ends_with("info/attributes")),
            ignore_file: ignore,
            attributes_file: attributes,
            ignores: OnceLock::new(),
            filters: OnceLock::new(),
            failure: OnceLock::new(),
        }
    }

    /// Folds the state of this layer's files into `fingerprint`.
    pub fn fingerprint(&self, fingerprint: u64, clock: &super::Clock) -> u64 {
        let mut hasher = DefaultHasher::new();
        fingerprint.hash(&mut hasher);
        for file in [&self.ignore_file, &self.attributes_file] {
            let stat = file
                .as_ref()
                .and_then(|file| match platform::lstat(file).ok()? {
                    link if link.is_symlink() => platform::lstat(&platform::resolve(file)).ok(),
                    stat => Some(stat),
                });
            (
                stat,
                stat.filter(|stat| clock.is_racy(stat)).map(|_| clock.start),
            )
                .hash(&mut hasher);
        }
        hasher.finish()
    }

    fn innermost_first(&self) -> impl Iterator<Item = &Layer<'a>> {
        std::iter::successors(Some(self), |layer| layer.parent)
    }

    pub fn is_ignored(&self, path: &[u8], is_dir: bool, case: Case) -> bool {
        let verdict = |layer: &Layer| {
            layer
                .ignores()
                .verdict(path.get(layer.base..)?, is_dir, case)
        };
        self.innermost_first().find_map(verdict).unwrap_or(false)
    }

    /// Whether git would pass the file through a clean filter, which may be what encrypts it.
    pub fn is_filtered(&self, path: &[u8], case: Case) -> bool {
        let verdict = |layer: &Layer| {
            let (path, mut patterns) = (
                path.get(layer.base..)?,
                layer.filters().patterns.iter().rev(),
            );
            patterns
                .find(|(pattern, _)| glob_matches(pattern, path, false, case))
                .map(|(_, is_on)| *is_on)
        };
        let ranked = |outranks| {
            self.innermost_first()
                .filter(move |layer| layer.outranks == outranks)
        };
        ranked(true)
            .chain(ranked(false))
            .find_map(verdict)
            .unwrap_or(false)
    }

    /// Fails if a verdict may be wrong because the machine ran out of something. Verdicts are cached.
    pub fn require_read(&self) -> anyhow::Result<()> {
        let failure = self.innermost_first().find_map(|layer| layer.failure.get());
        failure.map_or(Ok(()), |failure| Err(anyhow::anyhow!("{failure}")))
    }

    fn read(&self, file: Option<&PathBuf>) -> std::io::Result<Vec<u8>> {
        read_rules(file).inspect_err(|error| {
            if let Some(file) = file.filter(|_| platform::is_exhaustion(error)) {
                let _ = self
                    .failure
                    .set(format!("could not read {}: {error}", text::show_path(file)));
            }
        })
    }

    fn ignores(&self) -> &Globs {
        self.ignores
            .get_or_init(|| match self.read(self.ignore_file.as_ref()) {
                Ok(lines) => Globs::parse(&lines),
                // It could name anything, so nothing under it may be shared on its word.
                Err(_) => Globs::parse(b"*"),
            })
    }

    fn filters(&self) -> &Filters {
        self.filters.get_or_init(|| {
            let mut filters = Filters::default();
            let lines = self.read(self.attributes_file.as_ref()).unwrap_or_default();
            for (kind, assignments, _) in parse(&lines).flatten() {
                let effect = |assignment: gix::attrs::AssignmentRef| match (
                    assignment.name.as_str(),
                    assignment.state,
                ) {
                    ("filter", StateRef::Value(driver)) => Some(driver.as_bstr() != "lfs"),
                    ("filter", _) => Some(false),
                    (name, StateRef::Set) => {
                        let inherited = self.innermost_first().skip(1).map(Layer::filters);
                        [&filters]
                            .into_iter()
                            .chain(inherited)
                            .find_map(|known| known.macros.get(name.as_bytes().as_bstr()))
                            .copied()
                    }
                    _ => None,
                };
                match (kind, assignments.flatten().filter_map(effect).last()) {
                    (parse::Kind::Pattern(pattern), Some(is_on)) => {
                        filters.patterns.push((pattern, is_on))
                    }
                    (parse::Kind::Macro(name), Some(is_on)) => {
                        _ = filters.macros.insert(name.as_str().into(), is_on)
                    }
                    (_, None) => {}
                }
            }
            filters
        })
    }
}

/// A rule file's lines. Paths in it are bytes, so it is decoded only where a byte order mark asks for that.
pub fn read_rules(file: Option<&PathBuf>) -> std::io::Result<Vec<u8>> {
    let Some(file) = file.filter(|file| {
        file.metadata()
            .is_ok_and(|metadata| metadata.len() <= MAX_RULE_BYTES)
    }) else {
        return Ok(Vec::new());
    };
    let bytes = platform::read_regular(file)?.unwrap_or_default();
    Ok(if encoding_rs::Encoding::for_bom(&bytes).is_some() {
        text::decode(&bytes).as_bytes().into()
    } else {
        bytes
    })
}
