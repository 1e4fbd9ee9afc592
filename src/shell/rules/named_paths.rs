//! The paths outside the project that a line names. If it deletes or overwrites something that cannot be
//! known, they are the best guess at what.

use std::path::{Path, PathBuf};

use crate::config::locations;
use crate::platform;
use crate::shell::risk::{Reach, Risk, Target};
use crate::shell::syntax::disk::{self, PathState};
use crate::shell::syntax::env::Env;
use crate::shell::syntax::glob::{self, FinalLink};
use crate::shell::syntax::scan::is_among;
use crate::shell::syntax::word::{Word, is_marker};

const MAX_NAMED: usize = 256;
const MAX_PATH_BYTES: usize = 4096;
/// Past this many matches of a wildcard, their folder stands for them.
const MAX_MATCHES: usize = 1000;
/// What is in these is not the user's work.
const SYSTEM_TREES: &str = "/dev /proc /sys /run /boot /bin /sbin /lib /lib32 /lib64 /usr /etc /nix \
    /snap /var/lib /var/log /var/run /var/cache /opt/homebrew /System /Library /Applications \
    /private/etc C:/Windows C:/ProgramData";
/// These hold the user's folders, among much else.
const SYSTEM_ROOTS: &str = "/opt /var /srv /mnt /media /tmp /Volumes /private/var /private/tmp";
/// Programs whose arguments are paths on another system.
const REMOTE_RUNNERS: &str = "ssh docker podman docker-compose kubectl";
/// Programs whose first argument is itself a program.
const SCRIPT_RUNNERS: &str = "source . sh bash zsh python node ruby perl php";
/// Programs that leave a later delete no trace of their arguments, but for what they print.
const READERS: &str = "ls du df stat file wc head tail cat grep rg diff cmp tree cp rsync tar zip";

#[derive(Clone, Copy, PartialEq)]
pub enum CommandOutput {
    Printed,
    Substituted,
}

#[derive(PartialEq)]
struct NamedPath {
    text: String,
    /// The folder that it is relative to.
    cwd: Option<PathBuf>,
    /// It is given to a reader, whose output nothing has taken so far.
    is_only_read: bool,
}

#[derive(Default)]
pub struct NamedPaths {
    named: Vec<NamedPath>,
    /// Whether output may get from one command to another in a way that is not followed.
    may_pass_output: bool,
    has_taken_output: bool,
    has_unknown_delete: bool,
    /// Whether a file is overwritten whose path may come from any of the named ones.
    has_unknown_overwrite: bool,
    /// The files that are overwritten, and of whose paths only the start is known.
    overwritten: Vec<NamedPath>,
}

impl NamedPaths {
    /// `words` start with the program, which the tables call `name`.
    pub fn note_command(
        &mut self,
        name: &str,
        words: &[Word],
        output: CommandOutput,
        env: &Env,
        start: &Path,
    ) {
        let runs_script = is_among(SCRIPT_RUNNERS, name);
        let program_words = match words.len() {
            _ if is_among(REMOTE_RUNNERS, name) => words.len(),
            2.. if runs_script => 2,
            _ => 1,
        };
        let (programs, arguments) = words.split_at(program_words);
        // A wrapper has just noted these among its own arguments.
        for program in programs.iter().map(Word::text) {
            self.named.retain(|named| named.text != program);
        }
        self.has_taken_output |= output != CommandOutput::Printed;
        let only_reads = is_among(READERS, name) && output == CommandOutput::Printed;
        for word in arguments {
            let earlier = self.named.len();
            self.note(&word.text(), env, start);
            if let Some(new) = self.named.get_mut(earlier) {
                new.is_only_read = only_reads && word.known().is_some();
            }
        }
    }

    /// A pipe or the like takes what has been printed, which may be the names of files.
    pub fn note_output_taken(&mut self) {
        self.has_taken_output = true;
        for named in &mut self.named {
            named.is_only_read = false;
        }
    }

    /// Any command's output or arguments may reach any other.
    pub fn doubt_flow(&mut self) {
        self.may_pass_output = true;
    }

    /// Takes any text, and keeps it if it may lead out of the folder that the line starts in.
    pub fn note(&mut self, text: &str, env: &Env, start: &Path) {
        if self.named.len() >= MAX_NAMED || text.len() > MAX_PATH_BYTES {
            return;
        }
        let text = match text.split_once('=') {
            Some((option, value)) if option.starts_with('-') => value,
            _ => text,
        };
        let has_left = env.cwd.as_ref().is_some_and(|cwd| !cwd.starts_with(start));
        if has_left || text.starts_with("..") || Path::new(text).has_root() {
            let named = NamedPath {
                text: text.into(),
                cwd: env.cwd.clone(),
                is_only_read: false,
            };
            if !self.named.contains(&named) {
                self.named.push(named);
            }
        }
    }

    /// A variable's value, or an array in parentheses, in which `~` is still as it was written.
    pub fn note_value(&mut self, value: &str, env: &Env, start: &Path) {
        let Some(array) = value.strip_prefix('(') else {
            return self.note(value, env, start);
        };
        for element in array.trim_end_matches(')').split_whitespace() {
            let path = locations::expand_home(Path::new(element));
            self.note(&path.to_string_lossy(), env, start);
        }
    }

    pub fn note_unknown_delete(&mut self, env: &Env, start: &Path) {
        self.has_unknown_delete = true;
        self.note(".", env, start);
    }

    /// A path whose start is known, such as `logs/$name`, is not one of the others that the line names. Nor
    /// is the log in `job ~/data > "$LOG"`, where no output can have become that path.
    pub fn note_unknown_overwrite(&mut self, file: &Word, env: &Env) {
        let mut text = file.text();
        if text.starts_with(is_marker) || (env.cwd.is_none() && !Path::new(&text).has_root()) {
            self.has_unknown_overwrite |= self.may_pass_output || self.has_taken_output;
            text = ".".into();
        }
        if self.overwritten.len() < MAX_NAMED && text.len() <= MAX_PATH_BYTES {
            self.overwritten.push(NamedPath {
                text,
                cwd: env.cwd.clone(),
                is_only_read: false,
            });
        }
    }

    fn may_be_hit(&self, named: &NamedPath) -> bool {
        (self.has_unknown_delete || self.has_unknown_overwrite)
            && (self.may_pass_output || !named.is_only_read)
    }

    /// They are hit in part: a path that is only named must not count as wiped out.
    pub fn add_to(&self, risk: &mut Risk, start: &Path) {
        let guessed = self.named.iter().filter(|named| self.may_be_hit(named));
        let hit = Vec::from_iter(guessed.chain(&self.overwritten));
        if hit.is_empty() || !risk.unresolved {
            return;
        }
        let project = match disk::git_top_level(start) {
            Ok(Some(root)) if !holds_users_home(&root) => platform::resolve(&root),
            _ => platform::resolve(start),
        };
        // A line that starts in the home folder has no project around it.
        let is_in_project = |path: &Path| path.starts_with(&project) && !holds_users_home(&project);
        let known = risk.targets.len();
        for named in hit {
            for path in paths_meant(&named.text, named.cwd.as_deref()) {
                let is_new = !risk.targets[..known].iter().any(|old| old.path == path);
                if is_new && !is_in_project(&path) && may_be_users_data(&path) {
                    let reach = Reach::Part;
                    risk.targets.push(Target { path, reach });
                }
            }
        }
        // The names that a `find` looks for say nothing about what is deleted in these.
        let mut added = risk.targets[known..].iter();
        if !risk.sought.is_empty() && added.any(|new| !is_sought_in(new, &risk.targets[..known])) {
            risk.sought.push("*".into());
        }
    }
}

/// Whether it lies in a folder that is a target already, as one that `find` skips does.
fn is_sought_in(target: &Target, known: &[Target]) -> bool {
    known.iter().any(|old| target.path.starts_with(&old.path))
}

/// The path, or else what the text may match up to the end of its first name that is not plain.
fn paths_meant(text: &str, cwd: Option<&Path>) -> Vec<PathBuf> {
    let is_open = |letter: char| is_marker(letter) || "*?[{".contains(letter);
    let locate = |word: &Word| glob::locate(word, cwd, FinalLink::Follow);
    let Some(open_at) = text.find(is_open) else {
        return Vec::from_iter(locate(&Word::literal(text)));
    };
    let end = text[open_at..]
        .find('/')
        .map_or(text.len(), |at| open_at + at);
    let pattern = match text[..end].split_once(['[', '{']) {
        Some((plain, _)) => format!("{plain}*"),
        None => text[..end].into(),
    };
    let pattern = Word::with_wildcards(&pattern.replace(is_marker, "*"));
    let folder = Vec::from_iter(locate(&glob::base(&pattern)));
    if glob::matches_everything(&pattern) {
        return folder;
    }
    match glob::expand(&pattern, cwd) {
        Some(found) if found.words.len() <= MAX_MATCHES => {
            found.words.iter().filter_map(locate).collect()
        }
        _ => folder,
    }
}

fn users_home() -> Option<PathBuf> {
    locations::home().map(|home| platform::resolve(&home))
}

fn holds_users_home(path: &Path) -> bool {
    path.parent().is_none() || users_home().is_some_and(|home| home.starts_with(path))
}

fn may_be_users_data(path: &Path) -> bool {
    let is_in_home = users_home().is_some_and(|home| path.starts_with(home));
    let mut trees = SYSTEM_TREES.split_whitespace();
    let is_systems = trees.any(|tree| path.starts_with(tree))
        || is_among(SYSTEM_ROOTS, &path.to_string_lossy())
        || path.to_string_lossy().contains("Program Files");
    let is_content = match PathState::at(path) {
        PathState::Folder | PathState::Unreadable => true,
        PathState::File => !path.parent().is_some_and(|folder| folder.ends_with("bin")),
        PathState::Absent | PathState::Special => false,
    };
    is_content && (is_in_home || !is_systems) && !holds_users_home(path) && !may_be_backup(path)
}

/// A command that hits the backups is refused, which naming them is no reason for. A local remote is a
/// bare repository.
fn may_be_backup(path: &Path) -> bool {
    let is_bare_repository = |folder: &Path| {
        let has = |name| PathState::at(&folder.join(name)).surely_exists();
        has("HEAD") && has("objects") && !folder.ends_with(".git")
    };
    locations::data_dir().is_ok_and(|ours| path.starts_with(ours))
        || path.ancestors().any(is_bare_repository)
}
