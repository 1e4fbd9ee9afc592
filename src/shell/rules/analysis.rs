//! The risk found so far in one command line, and the ways in which a rule adds to it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::invocation::Invocation;
use super::losses::context::{FoundLosses, Surroundings};
use super::named_paths::NamedPaths;
use super::streams::Streams;
use crate::shell::footprint::{Footprint, Touch};
use crate::shell::risk::{Class, Reach, Risk, Target};
use crate::shell::syntax::dialect::Dialect;
use crate::shell::syntax::disk::PathState;
use crate::shell::syntax::env::{Env, Flow};
use crate::shell::syntax::glob::{self, FinalLink};
use crate::shell::syntax::listener::SimpleCommand;
use crate::shell::syntax::word::Word;
use crate::text;

const MAX_NESTING: usize = 64;
/// Each level of nesting reads the text inside it again. Long or deep texts may be read for this many bytes
/// in all, and [`READINGS`] times the command's length.
const SPARE_BYTES: usize = 128 * 1024;
const READINGS: usize = 3;
/// Starting on a text costs about as much as reading this many bytes.
const START_BYTES: usize = 128;
/// Texts within both of these are always read.
const SHORT_BYTES: usize = 4096;
const SHALLOW_NESTING: usize = 8;
/// Each path that is made is checked against them all. After more, the footprint counts as incomplete.
const MAX_EARLIER_TARGETS: usize = 64;
const MAX_REASON_LENGTH: usize = 200;
const TIME_LIMIT: Duration = Duration::from_secs(3);

/// Paths that can be written without changing a file. The last stands for `>(command)`.
pub(super) const SINKS: &[&str] = &[
    "/dev/null",
    "/dev/stdout",
    "/dev/stderr",
    "/dev/tty",
    "/dev/fd/1",
    "/dev/fd/2",
    "/dev/fd/63",
];

/// How a rule has what its program runs classified, without importing the parsers or the tables.
/// Rules reach it through [`Analysis::script`] and [`Analysis::command`].
pub trait Recursion {
    fn script(&self, analysis: &mut Analysis, text: &str, dialect: Dialect, env: &Env);
    fn command(&self, analysis: &mut Analysis, command: &SimpleCommand) -> Flow;
}

pub struct Analysis {
    pub risk: Risk,
    /// As yet without the risk's targets.
    pub footprint: Footprint,
    /// Whether the footprint has all that the command now being judged can do.
    is_accounted_for: bool,
    /// Where a listing such as `find` looked, for the rest of its pipeline.
    pub listed_folders: Option<Vec<PathBuf>>,
    /// Whether a pipe leads into the command now being judged.
    pub is_after_pipe: bool,
    /// Where the listings inside `$(...)` looked. Their output may end up in any later word.
    pub(super) substituted_folders: Vec<PathBuf>,
    pub(super) open_substitutions: usize,
    /// The folder that the command line starts in.
    pub start: PathBuf,
    /// Folders that the command itself creates.
    pub(super) new_folders: Vec<PathBuf>,
    /// What earlier parts of the line have put in a stash, and a later one may drop.
    pub(super) stashed: Vec<Target>,
    pub named_paths: NamedPaths,
    pub streams: Streams,
    pub surroundings: Surroundings,
    pub losses: FoundLosses,
    /// Whether zsh would read some part of the line differently from bash.
    pub shells_differ: bool,
    pub deadline: Instant,
    depth: usize,
    /// How many more bytes of long or deep texts may be read.
    allowance: usize,
    recursion: &'static dyn Recursion,
}

// Recursion and its limits.
impl Analysis {
    pub fn new(recursion: &'static dyn Recursion) -> Self {
        Self {
            risk: Risk::read_only(),
            footprint: Footprint::empty(),
            is_accounted_for: false,
            listed_folders: None,
            is_after_pipe: false,
            substituted_folders: Vec::new(),
            open_substitutions: 0,
            start: PathBuf::new(),
            new_folders: Vec::new(),
            stashed: Vec::new(),
            named_paths: NamedPaths::default(),
            streams: Streams::default(),
            surroundings: Surroundings::default(),
            losses: FoundLosses::default(),
            shells_differ: false,
            deadline: Instant::now() + TIME_LIMIT,
            depth: 0,
            allowance: SPARE_BYTES,
            recursion,
        }
    }

    /// Makes room for reading a whole command line.
    pub fn allow_for(&mut self, command: &str) {
        self.allowance += READINGS * command.len();
    }

    /// Whether the text may be read. If not, the risk is marked as incomplete.
    pub fn try_spend_on(&mut self, text: &str) -> bool {
        if text.len() <= SHORT_BYTES && self.depth <= SHALLOW_NESTING {
            return true;
        }
        self.try_spend(text.len())
    }

    fn try_spend(&mut self, bytes: usize) -> bool {
        let Some(left) = self.allowance.checked_sub(bytes + START_BYTES) else {
            self.give_up("the command nests too much text too deep");
            return false;
        };
        self.allowance = left;
        true
    }

    /// Classifies text that a shell would run, such as the argument of `sh -c`.
    pub fn script(&mut self, text: &str, dialect: Dialect, env: &Env) {
        let recursion = self.recursion;
        recursion.script(self, text, dialect, env);
    }

    /// Classifies the text inside `$(...)`, whose output becomes part of a word.
    pub fn substitution(&mut self, text: &str, env: &Env) {
        self.open_substitutions += 1;
        let next = std::mem::take(&mut self.streams.next);
        self.script(text, Dialect::Bash, env);
        self.streams.next = next;
        self.streams.substituted = std::mem::take(&mut self.streams.printed);
        self.open_substitutions -= 1;
    }

    /// Classifies a command that is already split into words, such as the rest of a `sudo` line.
    pub fn command(&mut self, command: &SimpleCommand) -> Flow {
        // Each wrapper in a chain goes through all the words after it.
        let length = command.words.iter().map(|word| word.escaped().len()).sum();
        if self.depth > SHALLOW_NESTING && length > SHORT_BYTES && !self.try_spend(length) {
            return Flow::unchanged(command.env);
        }
        let recursion = self.recursion;
        recursion.command(self, command)
    }

    /// Has a command judged for what it destroys out of reach. All else but what it prints is dropped.
    pub(super) fn for_losses_only(&mut self, judge: impl FnOnce(&mut Self)) {
        let mut inner = Self {
            start: self.start.clone(),
            streams: self.streams.clone(),
            surroundings: self.surroundings.clone(),
            losses: std::mem::take(&mut self.losses),
            deadline: self.deadline,
            depth: self.depth,
            allowance: self.allowance,
            ..Self::new(self.recursion)
        };
        // A file of settings that the line has changed must not be trusted in there either.
        let latest = self.risk.targets.iter().rev().take(MAX_EARLIER_TARGETS);
        inner.risk.targets.extend(latest.cloned());
        inner.nested(judge);
        self.losses = inner.losses;
        self.streams.printed = inner.streams.printed;
        self.allowance = inner.allowance;
    }

    /// Runs `inner` one level deeper. `None` if the command is past the limits.
    pub(super) fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if !self.try_enter_level() {
            return None;
        }
        let result = inner(self);
        self.leave_level();
        Some(result)
    }

    pub fn try_enter_level(&mut self) -> bool {
        if self.depth > MAX_NESTING {
            self.give_up("the command nests more than 64 deep");
            return false;
        }
        if self.is_out_of_time() {
            return false;
        }
        self.depth += 1;
        true
    }

    pub fn leave_level(&mut self) {
        self.depth -= 1;
    }

    /// If so, the risk is marked as incomplete.
    pub fn is_out_of_time(&mut self) -> bool {
        let is_late = Instant::now() > self.deadline;
        if is_late {
            self.give_up("the command takes too long to analyse");
        }
        is_late
    }

    /// Notes that part of the command could not be analysed, so its targets are not all known.
    pub fn give_up(&mut self, reason: &str) {
        self.unknown(reason);
        self.risk.unresolved = true;
    }
}

// Raising the class.
impl Analysis {
    /// The first finding of the highest class gives the reason. `program` may be empty.
    pub fn raise(&mut self, class: Class, program: &str, reason: &str) {
        if !self.is_accounted_for {
            self.doubt_footprint();
        }
        if class > self.risk.class {
            self.risk.class = class;
            self.risk.program = program.into();
            self.risk.reason = text::shorten(&text::printable(reason), MAX_REASON_LENGTH);
        } else if class == self.risk.class && self.risk.program.is_empty() {
            self.risk.program = program.into();
        }
    }

    /// Makes the command unknown, for a reason that is no one program's.
    pub fn unknown(&mut self, reason: &str) {
        self.raise(Class::Unknown, "", reason);
    }

    /// Makes the command unknown. `why` follows the program's name in the reason.
    pub(super) fn may_change(&mut self, call: &Invocation, why: &str) {
        let program = call.program;
        self.raise(Class::Unknown, program, &format!("{program} {why}"));
    }

    /// Makes the command destructive, and adds no target.
    pub(super) fn destructive(&mut self, program: &str, what: &str) {
        self.raise(Class::Destructive, program, &format!("{program} {what}"));
    }

    /// Makes the command destructive, with each of the words as a target.
    pub(super) fn destroy(&mut self, call: &Invocation, words: &[Word], reach: Reach) {
        let what = match reach {
            Reach::Whole | Reach::Untracked | Reach::UntrackedAndIgnored => "deletes files",
            Reach::Moved => "moves files",
            Reach::Tracked | Reach::GitState => "discards changes",
            Reach::Content | Reach::Part => "overwrites or deletes files",
        };
        self.destructive(call.program, what);
        for word in words {
            if reach == Reach::Content && word.known().is_none() {
                self.named_paths.note_unknown_delete(call.env, &self.start);
            }
            self.add_target(word, call.env, reach);
        }
    }

    /// Writing a file is destructive only if one is there, or might be. Otherwise it is unknown.
    pub(super) fn overwrite(&mut self, program: &str, word: &Word, env: &Env) {
        if SINKS.contains(&word.escaped()) {
            return;
        }
        if !self.is_accounted_for {
            self.note_write(word, env);
        }
        let cwd = env.cwd.as_deref();
        for file in glob::expand_or_unknown(word, cwd) {
            let path = glob::locate(&file, cwd, FinalLink::Follow);
            let name = match path.as_deref().map(PathState::at) {
                Some(PathState::Absent | PathState::Folder) => {
                    let reason = format!("{program} creates {}", file.text());
                    self.raise(Class::Unknown, program, &reason);
                    continue;
                }
                Some(PathState::File | PathState::Special | PathState::Unreadable) => file.text(),
                None => {
                    self.named_paths.note_unknown_overwrite(&file, env);
                    "a file that is not known until it runs".into()
                }
            };
            self.destructive(program, &format!("overwrites {name}"));
            self.add_target(&file, env, Reach::Content);
        }
    }
}

// The footprint. Whatever raises the class makes it incomplete, unless it has been accounted for.
impl Analysis {
    pub fn doubt_footprint(&mut self) {
        self.footprint.is_complete = false;
    }

    /// `judge` must run no other command, since that would count as accounted for too.
    pub(super) fn accounted_for<T>(&mut self, judge: impl FnOnce(&mut Self) -> T) -> T {
        self.is_accounted_for = true;
        let result = judge(self);
        self.is_accounted_for = false;
        result
    }

    /// Wildcards are matched before anything runs, and so miss what an earlier command makes.
    pub(super) fn may_match_more(&self, pattern: &Word, env: &Env) -> bool {
        if !pattern.is_glob() || self.footprint.paths.is_empty() {
            return false;
        }
        let folder = glob::locate(&glob::base(pattern), env.cwd.as_deref(), FinalLink::Follow);
        let mut made = self.footprint.paths.iter().map(|made| &made.path);
        pattern.escaped().contains("..")
            || folder.is_none_or(|folder| {
                made.any(|path| path.starts_with(&folder) || folder.starts_with(path))
            })
    }

    pub(super) fn note_write(&mut self, word: &Word, env: &Env) {
        if SINKS.contains(&word.escaped()) {
            return;
        }
        match glob::locate(word, env.cwd.as_deref(), FinalLink::Follow) {
            Some(path) if !word.is_glob() => self.note_touch(path, Touch::Writes, None),
            _ => self.doubt_footprint(),
        }
    }

    /// Paths are found on the disk as it is before the command. Where an earlier part of it has removed or
    /// replaced something, they may lead elsewhere by the time that they are used.
    pub(super) fn note_touch(&mut self, path: PathBuf, touch: Touch, moved_from: Option<PathBuf>) {
        if self.footprint.is_complete {
            let removes = |target: &Target| {
                let is_on_the_way = path.starts_with(&target.path) || target.path.is_symlink();
                matches!(target.reach, Reach::Whole | Reach::Moved) && is_on_the_way
            };
            let mut earlier = self.footprint.paths.iter();
            self.footprint.is_complete = self.risk.targets.len() <= MAX_EARLIER_TARGETS
                && !self.risk.targets.iter().any(removes)
                && !earlier.any(|made| made.touch == Touch::Fills && path.starts_with(&made.path));
        }
        self.footprint.add(path, touch, moved_from);
    }
}

// Recording targets.
impl Analysis {
    /// Adds the paths that the word names. If they cannot be known, the risk is unresolved.
    pub(super) fn add_target(&mut self, word: &Word, env: &Env, reach: Reach) {
        if word.is_glob() && word.known().is_some() && env.cwd.is_some() {
            return self.add_matches(word, env, reach);
        }
        match glob::locate(word, env.cwd.as_deref(), final_link_for(reach)) {
            Some(path) => self.risk.targets.push(Target { path, reach }),
            None => {
                self.add_unknown_target(word);
                if matches!(reach, Reach::Whole | Reach::Part) {
                    self.named_paths.note_unknown_delete(env, &self.start);
                }
                if reach == Reach::Whole && word.is_output() {
                    self.add_sources_of_output(env);
                }
                self.risk.if_unset.extend(path_if_unset(word, env, reach));
            }
        }
    }

    fn add_matches(&mut self, pattern: &Word, env: &Env, reach: Reach) {
        match glob::expand(pattern, env.cwd.as_deref()) {
            Some(matches) => {
                for word in &matches.with_missed() {
                    self.add_target(word, env, reach);
                }
            }
            // There are too many to list, so the folder that holds them is the target.
            None if glob::matches_everything(pattern) => {
                self.add_target(&glob::base(pattern), env, reach);
            }
            None => self.add_target(&glob::base(pattern), env, Reach::Part),
        }
    }

    fn add_unknown_target(&mut self, word: &Word) {
        match &self.listed_folders {
            Some(folders) if word.is_listed() => {
                self.risk.targets.extend(folders.iter().map(|path| Target {
                    path: path.clone(),
                    reach: Reach::Part,
                }));
                // Only `find` prints whole paths, and only it fills `sought`. The bare names that
                // `ls` prints may be used in another folder.
                self.risk.unresolved |= self.risk.sought.is_empty();
            }
            _ if word.escaped().is_empty() => {}
            _ => self.risk.unresolved = true,
        }
    }

    /// A name that a command prints is most likely one that a listing found, or one in the current
    /// folder. An unresolved command is taken to hit the folder that it starts in anyway.
    fn add_sources_of_output(&mut self, env: &Env) {
        let piped = self.listed_folders.iter().flatten();
        let piped = piped.filter(|_| self.is_after_pipe);
        let listed = self.substituted_folders.iter().chain(piped);
        let moved_to = env.cwd.iter().filter(|cwd| !cwd.starts_with(&self.start));
        let target = |path: &PathBuf| Target {
            path: path.clone(),
            reach: Reach::Part,
        };
        self.risk.targets.extend(listed.chain(moved_to).map(target));
    }
}

fn final_link_for(reach: Reach) -> FinalLink {
    match reach {
        Reach::Whole | Reach::Moved => FinalLink::Keep,
        _ => FinalLink::Follow,
    }
}

/// What would be deleted if the unknown variables were empty, such as `/` for `"$DIR"/*`.
fn path_if_unset(word: &Word, env: &Env, reach: Reach) -> Option<PathBuf> {
    if !matches!(reach, Reach::Whole | Reach::Moved | Reach::Part) {
        return None;
    }
    let mut bare = word.if_unset()?;
    if bare.is_glob() {
        if !glob::matches_everything(&bare) {
            return None;
        }
        bare = glob::base(&bare);
    }
    glob::locate(&bare, env.folder_if_unset(), final_link_for(reach))
}
