//! Git's ignore rules and attributes, as they are in force in a folder. A rule file is read only
//! when a name has to be matched against it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use bstr::{BString, ByteSlice};
use gix::attrs::{AssignmentRef, StateRef, parse};
use gix::glob::Pattern;
use gix::glob::pattern::Case;

use super::clock::ScanClock;
use crate::config::{Globs, glob_matches};
use crate::git::{self, Repository, RuleFileSetting};
use crate::platform::{self, Stat};
use crate::text;

/// Git itself gives up on a larger rule file.
const MAX_RULE_BYTES: u64 = 100 * text::MB;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleKind {
    Ignore,
    Attributes,
}

/// A rule file that is there, or may be, and cannot be read. It could say anything.
#[derive(Clone, Debug)]
pub struct UnreadableRuleFile {
    pub path: PathBuf,
    pub kind: RuleKind,
    /// The folder that it governs, as a path in the project.
    pub folder: BString,
    pub cause: String,
    /// False where its folder cannot be searched, so that there may be no such file.
    pub is_known_to_exist: bool,
    /// Whether the machine ran out of something, so that the failure says nothing about the file.
    pub is_exhaustion: bool,
}

impl UnreadableRuleFile {
    pub fn failure(&self) -> String {
        let name = text::show_path(&self.path);
        format!("could not read {name}: {}", self.cause)
    }

    pub fn warning(&self) -> String {
        let governed = match self.kind {
            RuleKind::Ignore => "untracked files",
            RuleKind::Attributes => "files",
        };
        let failure = self.failure();
        format!("{failure}. The {governed} that it governs are local-only until it can be read")
    }
}

/// What the rules answer to a question about a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleAnswer {
    Yes,
    No,
    /// It depends on a file that cannot be read.
    Unknown,
}

/// One ignore file and one attributes file, either of which may be absent, on top of those of the
/// folders above.
#[derive(Default)]
pub struct RuleLayer<'a> {
    parent: Option<&'a RuleLayer<'a>>,
    /// The folder that the patterns are relative to.
    folder: &'a [u8],
    ignore_file: Option<PathBuf>,
    attributes_file: Option<PathBuf>,
    /// Set for `info/attributes`, which overrides the attributes files in the tree.
    outranks_tree: bool,
    ignores: OnceLock<Result<Globs, UnreadableRuleFile>>,
    filters: OnceLock<Result<FilterRules, UnreadableRuleFile>>,
}

/// What an attributes file says about filters.
#[derive(Default)]
struct FilterRules {
    /// Whether each pattern turns a filter other than LFS on or off.
    patterns: Vec<(Pattern, bool)>,
    macros: HashMap<BString, bool>,
}

impl<'a> RuleLayer<'a> {
    /// A folder's own `.gitignore` and `.gitattributes`.
    pub fn of_folder(
        parent: &'a Self,
        folder: &'a [u8],
        ignore_file: Option<PathBuf>,
        attributes_file: Option<PathBuf>,
    ) -> Self {
        Self {
            parent: Some(parent),
            folder,
            ignore_file,
            attributes_file,
            ..Self::default()
        }
    }

    /// The user's global files, as `config` names them.
    pub fn of_user(
        parent: Option<&'a Self>,
        folder: &'a [u8],
        config: &gix::config::File,
        work_dir: &Path,
    ) -> Self {
        Self {
            parent,
            folder,
            ignore_file: git::user_rule_file(config, RuleFileSetting::Excludes, work_dir),
            attributes_file: git::user_rule_file(config, RuleFileSetting::Attributes, work_dir),
            ..Self::default()
        }
    }

    /// The files in the `info` folder of the repository whose working tree is `folder`.
    pub fn of_repository(parent: &'a Self, folder: &'a [u8], repository: &Repository) -> Self {
        let info = repository.common_dir.join("info");
        Self {
            parent: Some(parent),
            folder,
            ignore_file: Some(info.join("exclude")),
            attributes_file: Some(info.join("attributes")),
            outranks_tree: true,
            ..Self::default()
        }
    }

    /// Stands for all the rule files of a repository whose `.git` or config cannot be read.
    pub fn of_unreadable_repository(
        parent: &'a Self,
        folder: &'a [u8],
        dot_git: &Path,
        error: &anyhow::Error,
    ) -> Self {
        let cause = error.root_cause();
        let unreadable = |kind| UnreadableRuleFile {
            path: dot_git.into(),
            kind,
            folder: folder.into(),
            cause: cause.to_string(),
            is_known_to_exist: false,
            is_exhaustion: cause.downcast_ref().is_some_and(platform::is_exhaustion),
        };
        Self {
            parent: Some(parent),
            folder,
            // It is never read. Naming it gives the layer a fingerprint of its own.
            ignore_file: Some(dot_git.into()),
            ignores: Err(unreadable(RuleKind::Ignore)).into(),
            filters: Err(unreadable(RuleKind::Attributes)).into(),
            ..Self::default()
        }
    }

    /// Folds the state of this layer's files into `fingerprint`.
    pub fn fingerprint(&self, fingerprint: u64, clock: &ScanClock) -> u64 {
        let mut hasher = DefaultHasher::new();
        fingerprint.hash(&mut hasher);
        for file in [&self.ignore_file, &self.attributes_file] {
            // The kind of error tells a file that is absent from one that is out of reach.
            let state = file
                .as_deref()
                .map(|file| stat_through_link(file).map_err(|error| error.kind()));
            state.hash(&mut hasher);
            if matches!(state, Some(Ok(stat)) if clock.is_racy(&stat)) {
                // It could change again under the same stat, so no later scan may match.
                clock.start.hash(&mut hasher);
            }
        }
        hasher.finish()
    }

    /// Whether git ignores the path. The innermost file that speaks of it decides.
    pub fn ignores(&self, path: &[u8], is_dir: bool, case: Case) -> RuleAnswer {
        let mut otherwise = RuleAnswer::No;
        for layer in self.innermost_first() {
            let Some(inside) = layer.relative(path) else {
                continue;
            };
            match layer.ignore_rules() {
                Ok(globs) => match globs.verdict(inside, is_dir, case) {
                    Some(true) => return RuleAnswer::Yes,
                    Some(false) => return otherwise,
                    None => {}
                },
                Err(_) => otherwise = RuleAnswer::Unknown,
            }
        }
        otherwise
    }

    /// Whether git would pass the file through a clean filter, which may be what encrypts it.
    pub fn filters(&self, path: &[u8], case: Case) -> RuleAnswer {
        let outranking = self.innermost_first().filter(|layer| layer.outranks_tree);
        let others = self.innermost_first().filter(|layer| !layer.outranks_tree);
        let mut ranked = outranking.chain(others);
        if ranked.find_map(|layer| layer.own_filter(path, case)) == Some(true) {
            return RuleAnswer::Yes;
        }
        // Even a file of lower rank counts, since it may define a macro that the others use.
        let mut layers = self.innermost_first();
        if layers.any(|layer| layer.filter_rules().is_err()) {
            return RuleAnswer::Unknown;
        }
        RuleAnswer::No
    }

    /// The files, here and above, that have been tried so far and could not be read.
    pub fn unreadable_files(&self) -> impl Iterator<Item = &UnreadableRuleFile> {
        self.innermost_first().flat_map(|layer| {
            let ignore = layer.ignores.get().and_then(|read| read.as_ref().err());
            let attributes = layer.filters.get().and_then(|read| read.as_ref().err());
            ignore.into_iter().chain(attributes)
        })
    }

    fn innermost_first(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |layer| layer.parent)
    }

    fn relative<'p>(&self, path: &'p [u8]) -> Option<&'p [u8]> {
        path.get(prefix_length(self.folder)..)
    }

    /// Whether this layer turns a filter on or off for the path. `None` if it does neither.
    fn own_filter(&self, path: &[u8], case: Case) -> Option<bool> {
        let inside = self.relative(path)?;
        let rules = self.filter_rules().as_ref().ok()?;
        let is_dir = false;
        let mut last_first = rules.patterns.iter().rev();
        let (_, is_on) =
            last_first.find(|(pattern, _)| glob_matches(pattern, inside, is_dir, case))?;
        Some(*is_on)
    }

    fn ignore_rules(&self) -> &Result<Globs, UnreadableRuleFile> {
        self.ignores
            .get_or_init(|| Ok(Globs::parse(&self.read(RuleKind::Ignore)?)))
    }

    fn filter_rules(&self) -> &Result<FilterRules, UnreadableRuleFile> {
        self.filters
            .get_or_init(|| Ok(self.parse_filters(&self.read(RuleKind::Attributes)?)))
    }

    fn read(&self, kind: RuleKind) -> Result<Vec<u8>, UnreadableRuleFile> {
        let file = match kind {
            RuleKind::Ignore => &self.ignore_file,
            RuleKind::Attributes => &self.attributes_file,
        };
        let Some(file) = file else {
            return Ok(Vec::new());
        };
        match read_rule_file(file) {
            Ok(lines) => Ok(lines.unwrap_or_default()),
            Err(error) => Err(UnreadableRuleFile {
                path: file.clone(),
                kind,
                folder: self.folder.into(),
                cause: error.to_string(),
                is_known_to_exist: file.is_file(),
                is_exhaustion: platform::is_exhaustion(&error),
            }),
        }
    }

    /// Malformed lines and assignments are skipped, as git skips them.
    fn parse_filters(&self, lines: &[u8]) -> FilterRules {
        let mut rules = FilterRules::default();
        for (subject, assignments, _) in parse(lines).flatten() {
            let effects = assignments
                .flatten()
                .filter_map(|assignment| self.effect_on_filter(assignment, &rules));
            let Some(is_on) = effects.last() else {
                continue;
            };
            match subject {
                parse::Kind::Pattern(pattern) => rules.patterns.push((pattern, is_on)),
                parse::Kind::Macro(name) => {
                    rules.macros.insert(name.as_str().into(), is_on);
                }
            }
        }
        rules
    }

    /// Whether the assignment turns a filter on or off. `above` holds this file's earlier lines.
    fn effect_on_filter(&self, assignment: AssignmentRef, above: &FilterRules) -> Option<bool> {
        match (assignment.name.as_str(), assignment.state) {
            ("filter", StateRef::Value(driver)) => Some(driver.as_bstr() != "lfs"),
            ("filter", _) => Some(false),
            (name, StateRef::Set) => {
                let outer_layers = self.innermost_first().skip(1);
                let outer = outer_layers.filter_map(|layer| layer.filter_rules().as_ref().ok());
                let mut known = std::iter::once(above).chain(outer);
                known.find_map(|rules| rules.macros.get(name.as_bytes().as_bstr()).copied())
            }
            _ => None,
        }
    }
}

/// How many bytes the paths inside `folder` start with: its own path and a slash.
pub fn prefix_length(folder: &[u8]) -> usize {
    if folder.is_empty() {
        0
    } else {
        folder.len() + 1
    }
}

/// How the repository's rules treat upper and lower case.
pub fn case_of(repository: &Repository) -> Case {
    if repository.flag("core.ignoreCase") {
        Case::Fold
    } else {
        Case::Sensitive
    }
}

fn stat_through_link(file: &Path) -> io::Result<Stat> {
    let stat = platform::lstat(file)?;
    if !stat.is_symlink() {
        return Ok(stat);
    }
    platform::lstat(&dunce::canonicalize(file)?)
}

/// A rule file's lines. As for git, anything but a regular file is no rule file, so that
/// `core.excludesFile` can be `/dev/null`.
pub fn read_rule_file(file: &Path) -> io::Result<Option<Vec<u8>>> {
    let metadata = match file.metadata() {
        Ok(metadata) => metadata,
        Err(error) if platform::is_absent(&error) => return Ok(None),
        Err(error) => return Err(error),
    };
    if !metadata.is_file() {
        return Ok(None);
    }
    if metadata.len() > MAX_RULE_BYTES {
        return Err(io::Error::other("it is larger than 100 MB"));
    }
    let mut bytes = std::fs::read(file)?;
    // Paths in it are bytes, so it is decoded only where a byte order mark asks for that.
    if encoding_rs::Encoding::for_bom(&bytes).is_some() {
        bytes = text::decode(&bytes).as_bytes().into();
    }
    Ok(Some(with_line_feeds(bytes)))
}

/// Some editors end a line with a lone CR. One just before another line end stays, since the rule for
/// macOS's `Icon\r` file is written so.
fn with_line_feeds(mut bytes: Vec<u8>) -> Vec<u8> {
    for at in 0..bytes.len() {
        if bytes[at] == b'\r' && !matches!(bytes.get(at + 1), Some(b'\r' | b'\n' | b']')) {
            bytes[at] = b'\n';
        }
    }
    bytes
}
