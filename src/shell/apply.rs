//! Applies the table of programs to one command, and records what it would hit.

use std::path::{Path, PathBuf};

use super::options::Arguments;
use super::rule::{self, Effect, Rule};
use super::word::Word;
use super::{Analysis, Class, Env, Flow, Reach, Target, glob};

const SYSTEM_FOLDERS: &[&str] = &[
    "/bin",
    "/sbin",
    "/usr/bin",
    "/usr/sbin",
    "/usr/local/bin",
    "/opt/homebrew/bin",
];
const SINKS: &[&str] = &[
    "/dev/null",
    "/dev/stdout",
    "/dev/stderr",
    "/dev/tty",
    "/dev/fd/1",
    "/dev/fd/2",
    "/dev/fd/63",
];
/// Variables that may be handed to a program without changing what it does to files.
const HARMLESS_VARIABLES: &[&str] = &[
    "LANG",
    "LANGUAGE",
    "TZ",
    "TERM",
    "COLUMNS",
    "LINES",
    "NO_COLOR",
    "FORCE_COLOR",
    "CLICOLOR",
    "CLICOLOR_FORCE",
    "CI",
    "IFS",
    "GIT_OPTIONAL_LOCKS",
    "GREP_COLORS",
    "LS_COLORS",
];
/// Parts of the names of variables that steer the shell, or that may be exported already.
const STEERING_VARIABLES: &[&str] = &[
    "PATH", "LD_", "GIT_", "PAGER", "ENV", "IFS", "PS4", "PROMPT", "CONFIG", "LESS", "HOME", "OPT",
    "SHELL", "BASH", "EDITOR", "TAPE", "UNZIP", "GZIP",
];

pub struct Call<'a> {
    pub words: &'a [Word],
    pub env: &'a Env,
    /// The text of a here-document or here-string.
    pub stdin: Option<&'a str>,
}

/// A call that has found its rule.
pub struct Use<'a> {
    /// With its subcommands, as in `git stash drop`.
    pub program: &'a str,
    /// The words after that.
    pub words: &'a [Word],
    pub arguments: Arguments,
    pub env: &'a Env,
    pub stdin: Option<&'a str>,
}

impl Use<'_> {
    pub fn locate(&self, word: &Word) -> Option<PathBuf> {
        glob::locate(word, self.env.cwd.as_deref(), true)
    }

    pub fn unchanged(&self) -> Flow {
        Flow::either(vec![self.env.clone()])
    }
}

impl Analysis {
    pub(super) fn call(&mut self, call: &Call) -> Flow {
        let unchanged = || Flow::either(vec![call.env.clone()]);
        let Some((first, rest)) = call.words.split_first() else {
            return unchanged();
        };
        let Some(written) = first.known().filter(|name| !first.is_glob() || name == "[") else {
            self.unknown("the program's name is not known until it runs");
            return unchanged();
        };
        let (folder, base) = written
            .rsplit_once(['/', '\\'])
            .map_or((None, written.as_str()), |(folder, base)| {
                (Some(folder), base)
            });
        let lower = base.to_lowercase();
        let name = lower.strip_suffix(".exe").unwrap_or(&lower);
        let name = name.trim_end_matches(|letter: char| {
            name.starts_with("python") && (letter.is_ascii_digit() || letter == '.')
        });
        // It ends up in a pushed subject, and a script's name can be as private as its content.
        let shown = if rule::find("", name).is_some() {
            name
        } else {
            ""
        };
        // A script that is merely called `ls` is not ls, but one called `rm` may well be rm.
        if folder.is_some_and(|folder| !SYSTEM_FOLDERS.contains(&folder))
            || lower != base
            || lower == "sort.exe"
        {
            self.raise(Class::Unknown, shown, || {
                format!("{written} is not a program that we know")
            });
        }
        if name == "git" {
            return self
                .nested(|analysis| {
                    analysis.git(&Call {
                        words: rest,
                        ..*call
                    })
                })
                .map_or_else(unchanged, |()| unchanged());
        }
        self.dispatch(
            "",
            name,
            &Call {
                words: rest,
                ..*call
            },
        )
        .unwrap_or_else(|| {
            self.raise(Class::Unknown, shown, || format!("{base} may change files"));
            unchanged()
        })
    }

    /// Applies the rule for `name` or for a subcommand of it, if there is one.
    pub(super) fn dispatch(&mut self, parent: &str, name: &str, call: &Call) -> Option<Flow> {
        let program = if parent.is_empty() {
            name.into()
        } else {
            format!("{parent} {name}")
        };
        if let Some((subcommand, words)) = call
            .words
            .split_first()
            .filter(|_| program.matches(' ').count() < 2)
            && let Some(flow) = subcommand.known().and_then(|subcommand| {
                self.dispatch(&program, &subcommand, &Call { words, ..*call })
            })
        {
            return Some(flow);
        }
        let rule = rule::find(parent, name)?;
        self.risk.uses_network |= rule.uses_network;
        if program == "ls" {
            self.note_listing(
                call.words
                    .iter()
                    .filter(|word| !word.escaped().starts_with('-')),
                call.env,
            );
        }
        let only_asks =
            matches!(call.words, [word] if matches!(word.escaped(), "--help" | "--version"));
        if rule.is_harmless() || (only_asks && !matches!(rule.effect, Effect::Builtin(_))) {
            return Some(Flow::either(vec![call.env.clone()]));
        }
        Some(self.apply(rule, &program, call))
    }

    fn apply(&mut self, rule: &Rule, program: &str, call: &Call) -> Flow {
        let keeps_wildcards = matches!(rule.effect, Effect::Wraps(_));
        let mut words = Vec::new();
        for word in call.words {
            let matches = if keeps_wildcards {
                None
            } else {
                glob::expand(word, call.env.cwd.as_deref())
            };
            words.extend(matches.unwrap_or_else(|| vec![word.clone()]));
        }
        let arguments = Arguments::parse(
            &words,
            rule,
            keeps_wildcards || rule.options.starts_with('+'),
        );
        let is_sure = arguments.stranger.is_none() && !arguments.has_doubt;
        // An option that we do not know could cancel one that makes the command harmless.
        let applies = |(options, effect): &&(&str, Effect)| {
            arguments.has(options) && (is_sure || !matches!(effect, Effect::Reads))
        };
        let effect = rule
            .switches
            .iter()
            .find(applies)
            .map_or(rule.effect, |(_, effect)| *effect);
        let is_switched = rule.switches.iter().any(|switch| applies(&switch));
        let usage = Use {
            program,
            words: &words,
            arguments,
            env: call.env,
            stdin: call.stdin,
        };
        let arguments = &usage.arguments;

        arguments
            .values(rule.writes)
            .filter(|word| word.escaped() != "-")
            .for_each(|word| self.overwrite(program, word, call.env));
        if let Some(option) = arguments.stranger.as_ref().filter(|_| rule.strict) {
            self.may_change(
                &usage,
                &format!("has an option that we do not know: {option}"),
            );
        }
        if arguments.has_doubt && !matches!(effect, Effect::Builtin(_)) {
            self.may_change(&usage, "has an argument that is not known until it runs");
        }
        if rule.never_read_only {
            self.may_change(&usage, "may change files");
        }
        match effect {
            Effect::Reads if arguments.operands.len() <= rule.max_operands || is_switched => {}
            Effect::Reads | Effect::Unknown => self.may_change(&usage, "may change files"),
            Effect::Destroys(reach) => {
                self.destroy(&usage, &arguments.operands, reach);
                self.note_sweeps(call.words, call.env, reach);
            }
            Effect::Overwrites(skipped) => {
                let outputs = arguments
                    .operands
                    .iter()
                    .skip(skipped)
                    .filter(|word| word.escaped() != "-" || skipped == 0);
                outputs.for_each(|word| self.overwrite(program, word, call.env));
            }
            Effect::Discards => self.destructive(program, "discards data"),
            Effect::DiscardsState | Effect::DiscardsWork => {
                self.discard(&usage, matches!(effect, Effect::DiscardsWork))
            }
            Effect::Wraps(skipped) => {
                let words = arguments.operands.get(skipped..).unwrap_or_default();
                return self
                    .nested(|analysis| analysis.call(&Call { words, ..*call }))
                    .unwrap_or_else(|| usage.unchanged());
            }
            Effect::Custom(judge) => {
                let before = self.risk.targets.len();
                self.nested(|analysis| judge(analysis, &usage));
                if self.risk.targets[before..]
                    .iter()
                    .any(|target| target.reach == Reach::Moved)
                {
                    self.note_sweeps(call.words, call.env, Reach::Moved);
                }
            }
            Effect::Builtin(run) => return run(self, &usage),
        }
        usage.unchanged()
    }

    pub(super) fn may_change(&mut self, usage: &Use, why: &str) {
        self.raise(Class::Unknown, usage.program, || {
            format!("{} {why}", usage.program)
        });
    }

    pub(super) fn destructive(&mut self, program: &str, what: &str) {
        self.raise(Class::Destructive, program, || format!("{program} {what}"));
    }

    pub(super) fn destroy(&mut self, usage: &Use, words: &[Word], reach: Reach) {
        let what = match reach {
            Reach::Whole | Reach::Untracked | Reach::UntrackedAndIgnored => "deletes files",
            Reach::Moved => "moves files",
            Reach::Tracked | Reach::GitState => "discards changes",
            Reach::Content | Reach::Part => "overwrites or deletes files",
        };
        self.destructive(usage.program, what);
        words
            .iter()
            .for_each(|word| self.add_target(word, usage.env, reach));
    }

    pub(super) fn add_target(&mut self, word: &Word, env: &Env, reach: Reach) {
        let follows = !matches!(reach, Reach::Whole | Reach::Moved);
        if word.is_glob() && word.known().is_some() && env.cwd.is_some() {
            return match glob::expand(word, env.cwd.as_deref()) {
                Some(matches) => matches
                    .iter()
                    .for_each(|word| self.add_target(word, env, reach)),
                None => self.add_target(
                    &glob::base(word),
                    env,
                    if glob::sweeps(word) {
                        reach
                    } else {
                        Reach::Part
                    },
                ),
            };
        }
        if let Some(path) = glob::locate(word, env.cwd.as_deref(), follows) {
            return self.risk.targets.push(Target { path, reach });
        }
        match &self.piped {
            Some(roots) if word.is_found() => {
                self.risk.targets.extend(roots.iter().map(|path| Target {
                    path: path.clone(),
                    reach: Reach::Part,
                }));
                // Only `find` prints whole paths. What `ls` prints may be taken from another folder.
                self.risk.unresolved |= self.risk.sought.is_empty();
            }
            _ if word.escaped().is_empty() => {}
            _ => self.risk.unresolved = true,
        }
        let bare = word
            .if_unset()
            .filter(|_| matches!(reach, Reach::Whole | Reach::Moved | Reach::Part));
        let bare = bare
            .filter(|bare| !bare.is_glob() || glob::sweeps(bare))
            .map(|bare| {
                if bare.is_glob() {
                    glob::base(&bare)
                } else {
                    bare
                }
            });
        let cwd = env.cwd.as_deref().or(env.cwd_if_unset.as_deref());
        self.risk
            .if_unset
            .extend(bare.and_then(|bare| glob::locate(&bare, cwd, follows)));
    }

    /// Remembers where a listing looked, for a delete further down the pipeline.
    pub(super) fn note_listing<'w>(&mut self, paths: impl Iterator<Item = &'w Word>, env: &Env) {
        let mut folders: Vec<Word> = paths
            .map(|word| {
                if word.is_glob() {
                    glob::base(word)
                } else {
                    word.clone()
                }
            })
            .collect();
        folders.extend(folders.is_empty().then(|| Word::literal(".")));
        self.piped = folders
            .iter()
            .map(|word| glob::locate(word, env.cwd.as_deref(), true))
            .collect();
    }

    pub(super) fn note_sweeps(&mut self, words: &[Word], env: &Env, reach: Reach) {
        let sweeps = words
            .iter()
            .filter(|word| matches!(reach, Reach::Whole | Reach::Moved) && glob::sweeps(word));
        self.risk.emptied.extend(
            sweeps.filter_map(|word| glob::locate(&glob::base(word), env.cwd.as_deref(), true)),
        );
    }

    /// Writing to a path destroys only if something is there, or might be.
    pub(super) fn overwrite(&mut self, program: &str, word: &Word, env: &Env) {
        if SINKS.contains(&word.escaped()) {
            return;
        }
        let paths = glob::expand(word, env.cwd.as_deref()).unwrap_or_else(|| vec![Word::unknown()]);
        for word in &paths {
            let is_taken = |path: &Path| path.metadata().is_ok_and(|found| !found.is_dir());
            match glob::locate(word, env.cwd.as_deref(), true) {
                Some(path) if !is_taken(&path) => self.raise(Class::Unknown, program, || {
                    format!("{program} creates {}", word.text())
                }),
                found => {
                    let what = if found.is_some() {
                        word.text()
                    } else {
                        "a file that is not known until it runs".into()
                    };
                    self.destructive(program, &format!("overwrites {what}"));
                    self.add_target(word, env, Reach::Content);
                }
            }
        }
    }

    pub(super) fn redirect(&mut self, operator: &str, word: &Word, env: &Env) {
        let text = word.text();
        let is_descriptor = text == "-"
            || (!text.is_empty()
                && text
                    .trim_end_matches('-')
                    .bytes()
                    .all(|byte| byte.is_ascii_digit()));
        match operator {
            "<" | "<&" => {}
            ">&" if is_descriptor => {}
            _ if SINKS.contains(&text.as_str()) => {}
            ">>" | "&>>" | "<>" => self.raise(Class::Unknown, "redirect", || {
                format!("a redirect appends to {text}")
            }),
            _ => self.overwrite("redirect", word, env),
        }
    }

    /// Setting a variable can turn a harmless program into any other.
    pub(super) fn check_variable(&mut self, name: &str, is_exported: bool) {
        let is_harmless = match is_exported {
            true => HARMLESS_VARIABLES.contains(&name) || name.starts_with("LC_"),
            // zsh ties `path` to PATH.
            false => {
                name != "path"
                    && !name.contains('[')
                    && !STEERING_VARIABLES.iter().any(|part| name.contains(part))
            }
        };
        if !is_harmless {
            self.unknown(&format!("setting {name} may change what programs do"));
        }
    }
}
