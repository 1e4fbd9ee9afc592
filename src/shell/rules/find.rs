//! `find` and `fd`, which list files and can act on each.

use std::path::PathBuf;

use super::analysis::Analysis;
use super::invocation::Invocation;
use super::runners::run_with_input;
use crate::shell::risk::Reach;
use crate::shell::syntax::disk::PathState;
use crate::shell::syntax::scan::is_among;
use crate::shell::syntax::word::Word;

/// These come before the folders. BSD's `find` takes several after one dash.
const LEADING_FLAGS: [char; 8] = ['H', 'L', 'P', 'E', 'X', 'd', 's', 'x'];
/// Tests narrow down which files are acted on.
const TESTS_WITH_VALUE: &str = "-name -iname -path -ipath -wholename -iwholename -regex -iregex \
    -lname -ilname -size -perm -user -group -uid -gid -links -inum -mtime -mmin -atime -amin \
    -ctime -cmin -newer -anewer -cnewer -newermt -newerct -samefile -fstype";
const PLAIN_TESTS: &str = "-empty -readable -writable -executable -nouser -nogroup";
/// With only these, `find` may still take all that a folder holds.
const OPTIONS_WITH_VALUE: &str = "-type -xtype -maxdepth -mindepth -regextype -printf";
const PLAIN_OPTIONS: &str = "( ) ! , -a -o -and -or -not -print -print0 -ls -prune -quit -depth \
    -xdev -mount -follow -true -false -daystart -noleaf";
const RUNNING_ACTIONS: &str = "-exec -execdir -ok -okdir";
const OTHER_ACTIONS: &str = "-delete -print -print0 -printf -ls -fprint -fprint0 -fprintf -fls";

pub fn find(analysis: &mut Analysis, call: &Invocation) {
    let (roots, expression) = split_roots(call.words);
    let folders: Option<Vec<PathBuf>> = roots.iter().map(|root| call.locate(root)).collect();
    analysis.set_listed_folders(folders.clone());
    analysis.risk.sought.extend(sought_names(expression));
    let mut search = FindExpression {
        call,
        roots,
        folders,
        rest: expression.iter(),
        reach: Reach::Whole,
    };
    while let Some(word) = search.rest.next() {
        search.take(analysis, &word.text());
    }
}

/// The folders to search, and the words after them.
fn split_roots(words: &[Word]) -> (Vec<Word>, &[Word]) {
    let mut roots = Vec::new();
    let mut rest = words;
    while let [first, after @ ..] = rest {
        let text = first.text();
        let letters = text.strip_prefix('-').filter(|letters| !letters.is_empty());
        rest = match (
            letters.map(|all| all.trim_start_matches(LEADING_FLAGS)),
            after,
        ) {
            (Some("" | "-" | "O0" | "O1" | "O2" | "O3"), _) => after,
            (Some("D"), [_, later @ ..]) => later,
            // BSD's way to name a folder.
            (Some("f"), [root, later @ ..]) => {
                roots.push(root.clone());
                later
            }
            _ => break,
        };
    }
    let is_root = |word: &&Word| !word.text().starts_with('-') && !is_among("( !", &word.text());
    let (named, expression) = rest.split_at(rest.iter().take_while(is_root).count());
    roots.extend_from_slice(named);
    if roots.is_empty() {
        roots.push(Word::here());
    }
    (roots, expression)
}

/// Patterns of which everything that is acted on matches one. `*` if the names do not decide.
fn sought_names(expression: &[Word]) -> Vec<String> {
    match names_that_decide(expression) {
        Some(names) if !names.is_empty() => names,
        _ => vec!["*".into()],
    }
}

/// One pair of parentheses, or the whole expression. A file is *named* once a `-name` has matched it.
#[derive(Clone, Copy)]
struct FindGroup {
    starts_named: bool,
    /// Whether each alternative before the present one lets only named files through.
    others_are_named: bool,
    is_named: bool,
}

impl FindGroup {
    fn new(starts_named: bool) -> Self {
        Self {
            starts_named,
            others_are_named: true,
            is_named: starts_named,
        }
    }

    fn ends_named(self) -> bool {
        self.others_are_named && self.is_named
    }
}

/// `None` if a file can get to an action without matching one of the names.
fn names_that_decide(expression: &[Word]) -> Option<Vec<String>> {
    let mut names = Vec::new();
    let mut outer = Vec::new();
    let mut group = FindGroup::new(false);
    let mut has_action = false;
    let mut rest = expression.iter();
    while let Some(word) = rest.next() {
        let word = word.known()?;
        match word.as_str() {
            "!" | "-not" | "-prune" => return None,
            "(" => {
                outer.push(group);
                group = FindGroup::new(group.is_named);
            }
            ")" => {
                let is_named = group.ends_named();
                group = FindGroup {
                    is_named,
                    ..outer.pop()?
                };
            }
            "-o" | "-or" => {
                group.others_are_named = group.ends_named();
                group.is_named = group.starts_named;
            }
            "," => group = FindGroup::new(group.starts_named),
            "-name" | "-iname" => {
                names.push(rest.next()?.text());
                group.is_named = true;
            }
            _ if is_among(RUNNING_ACTIONS, &word) || is_among(OTHER_ACTIONS, &word) => {
                if !group.is_named {
                    return None;
                }
                has_action = true;
                if is_among(RUNNING_ACTIONS, &word) {
                    take_command(&mut rest);
                }
            }
            _ if is_among(TESTS_WITH_VALUE, &word) || is_among(OPTIONS_WITH_VALUE, &word) => {
                _ = rest.next()
            }
            _ => {}
        }
    }
    // With no action, all that passes is printed.
    (has_action || group.ends_named()).then_some(names)
}

struct FindExpression<'a> {
    call: &'a Invocation<'a>,
    roots: Vec<Word>,
    /// The paths of the roots, if all are known.
    folders: Option<Vec<PathBuf>>,
    rest: std::slice::Iter<'a, Word>,
    /// How much of the roots a delete would take. It is `Whole` until a test narrows it.
    reach: Reach,
}

impl FindExpression<'_> {
    /// Takes one test, option or action, with its values.
    fn take(&mut self, analysis: &mut Analysis, word: &str) {
        let call = self.call;
        match word {
            "-delete" => analysis.destroy(call, &self.roots, self.reach),
            "-fprint" | "-fprint0" | "-fls" | "-fprintf" => {
                if let Some(file) = self.rest.next() {
                    analysis.overwrite(call.program, file, call.env);
                }
                if word == "-fprintf" {
                    self.skip_value();
                }
            }
            _ if is_among(RUNNING_ACTIONS, word) => self.execute(analysis, word),
            _ if is_among(TESTS_WITH_VALUE, word) => {
                if self.rest.next().is_some_and(|value| value.text() != "*") {
                    self.reach = Reach::Part;
                }
            }
            _ if is_among(PLAIN_TESTS, word) => self.reach = Reach::Part,
            _ if is_among(OPTIONS_WITH_VALUE, word) => self.skip_value(),
            _ if is_among(PLAIN_OPTIONS, word) => {}
            _ => {
                let why = format!("has an argument that we do not know: {word}");
                analysis.may_change(call, &why);
            }
        }
    }

    fn skip_value(&mut self) {
        self.rest.next();
    }

    fn execute(&mut self, analysis: &mut Analysis, action: &str) {
        let command = take_command(&mut self.rest);
        // `-execdir` and `-okdir` run in the folder of each file.
        let env = if action.ends_with("dir") {
            self.call.env.in_unknown_folder()
        } else {
            self.call.env.clone()
        };
        let earlier = analysis.risk.targets.len();
        run_with_input(analysis, &command, Some("{}"), &Word::listed(), &env);
        // The command may have held a listing or a pipeline of its own.
        analysis.listed_folders.clone_from(&self.folders);
        let is_rm = command
            .first()
            .is_some_and(|name| name.text().ends_with("rm"));
        if is_rm && self.reach == Reach::Whole {
            for target in &mut analysis.risk.targets[earlier..] {
                target.reach = Reach::Whole;
            }
        }
    }
}

/// The words up to `;` or `{} +`.
fn take_command(rest: &mut std::slice::Iter<Word>) -> Vec<Word> {
    let mut command: Vec<Word> = Vec::new();
    for word in rest {
        match word.text().as_str() {
            ";" => break,
            "+" if command.last().is_some_and(|last| last.text() == "{}") => {
                // A batch has several files, and some programs overwrite their second operand.
                command.push(Word::literal("{}"));
                break;
            }
            _ => command.push(word.clone()),
        }
    }
    command
}

pub fn fd(analysis: &mut Analysis, call: &Invocation) {
    let Some(at) = call.words.iter().position(may_be_exec_option) else {
        return;
    };
    let option = call.words[at].text();
    if !is_among("-x -X --exec --exec-batch", &option) || call.has_word(&[";"]) {
        analysis.may_change(call, "may run a command");
    }
    // Any word before the command may be a folder to search.
    let mut folders: Vec<PathBuf> = call.words[..at]
        .iter()
        .filter_map(|word| call.locate(word))
        .filter(|path| PathState::at(path).may_be_folder())
        .collect();
    folders.extend(call.env.cwd.clone());
    analysis.listed_folders = Some(folders);

    let command = &call.words[at + 1..];
    let texts: Vec<String> = command.iter().map(Word::text).collect();
    // Placeholders such as `{.}` and `{//}` give other paths than those that were found.
    let derives_path = |text: &String| text.replace("{}", "").contains('{');
    if texts.iter().any(derives_path) {
        analysis.may_change(call, "builds a command from the names it finds");
    }
    let has_placeholder = texts.iter().any(|text| text.contains("{}"));
    let placeholder = if has_placeholder { Some("{}") } else { None };
    run_with_input(analysis, command, placeholder, &Word::listed(), call.env);
}

fn may_be_exec_option(word: &Word) -> bool {
    let text = word.text();
    match text.strip_prefix("--") {
        Some(name) => name.starts_with("exec"),
        None => text.starts_with('-') && text.contains(['x', 'X']),
    }
}
