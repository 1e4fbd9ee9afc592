//! Follows the command of a program in `runner_table`. One that works on our files is judged in full, and any
//! other for its losses alone.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::aim;
use super::context::{AppStage, RunSite};
use super::line::{self, OptionGrammar, SingleDash, ToolLine};
use super::runner_table::RunnerForm::{
    AfterDashes, AfterOption, InOption, Input, Module, Script, Words, WordsOrDashes, WordsOrScript,
};
use super::runner_table::RunnerPlace::{
    Container, Here, Local, Remote, Subsystem, WithFile, WithSecrets,
};
use super::runner_table::{CommandRunner, KUBECTL_VALUED, RUNNERS, RunnerPlace, VARIABLE_LOADERS};
use super::services::{COMPOSE_ELSEWHERE, COMPOSE_SETTINGS, COMPOSE_VALUED};
use crate::shell::risk::Class;
use crate::shell::rules::analysis::Analysis;
use crate::shell::rules::runners::run_elsewhere;
use crate::shell::rules::streams::StreamPart;
use crate::shell::syntax::dialect::Dialect;
use crate::shell::syntax::env::Env;
use crate::shell::syntax::glob::{self, FinalLink};
use crate::shell::syntax::listener::SimpleCommand;
use crate::shell::syntax::scan::{before, is_among};
use crate::shell::syntax::word::{self, Value, Word};

const FILE_OPTIONS: &str = "-e -f --file --env-file";

static INDEX: LazyLock<HashMap<&str, Vec<&CommandRunner>>> = LazyLock::new(|| {
    let mut index: HashMap<&str, Vec<&CommandRunner>> = HashMap::new();
    for runner in RUNNERS {
        for name in runner.names.split_whitespace() {
            index.entry(name).or_default().push(runner);
        }
    }
    index
});

pub fn loads_variables(name: &str) -> bool {
    is_among(VARIABLE_LOADERS, name)
}

/// A runner's line, in its three parts.
struct RunnerLine<'w> {
    /// The options before the subcommand.
    global: ToolLine,
    own: ToolLine,
    /// The host or container, if it names one.
    place: Option<String>,
    command: &'w [Word],
}

pub fn look_inside(analysis: &mut Analysis, name: &str, call: &SimpleCommand) {
    let mut runners = INDEX.get(name).into_iter().flatten();
    let Some((runner, line)) = runners.find_map(|one| Some((one, one.split(&call.words[1..])?)))
    else {
        return;
    };
    // The rules for files have read a shell's here-document already.
    let is_read = runner.form == Input && call.stdin.is_some();
    if is_read || line.own.has("--help") {
        return;
    }
    if runner.place.shares_files() {
        analysis.nested(|analysis| runner.run_locally(analysis, &line, call));
        return;
    }
    let input = analysis.streams.input.clone();
    analysis.for_losses_only(|inner| {
        let env = runner.enter(inner, &line, call.env);
        runner.run(inner, &line, &env, &input);
    });
}

impl CommandRunner {
    /// `None` if the words are not this runner's subcommand.
    fn split<'w>(&self, words: &'w [Word]) -> Option<RunnerLine<'w>> {
        let mut global = ToolLine::default();
        let mut rest = words;
        let before_path = format!("{COMPOSE_VALUED} {KUBECTL_VALUED}");
        for pattern in self.path.split_whitespace() {
            let valued = if self.place.shares_files() {
                self.valued
            } else {
                &before_path
            };
            let (first, later) = skip_options(&mut global, rest, valued).split_first()?;
            line::fits(pattern, &first.text()).then_some(())?;
            rest = later;
        }
        let mut own = ToolLine::default();
        let mut place = None;
        let dashes = rest.iter().position(|word| word.escaped() == "--");
        match (self.form, dashes) {
            (InOption(_), _) => own = ToolLine::parse(rest, grammar(self.valued)),
            (AfterDashes, Some(at)) => {
                own = ToolLine::parse(&rest[..at], grammar(self.valued));
                rest = &rest[at + 1..];
            }
            (WordsOrDashes, Some(at)) if !starts_command(&rest[..at], self.valued) => {
                own = ToolLine::parse(&rest[..at], grammar(self.valued));
                rest = &rest[at + 1..];
            }
            (AfterOption(options), _) => {
                let at = rest
                    .iter()
                    .position(|word| is_among(options, word.escaped()))?;
                rest = &rest[at + 1..];
            }
            (Module, _) if let Some(at) = module_at(rest) => rest = &rest[at..],
            _ => {
                for _ in 0..self.own_operands {
                    let (operand, later) =
                        skip_options(&mut own, rest, self.valued).split_first()?;
                    place = Some(operand.text());
                    rest = later;
                }
                rest = skip_options(&mut own, rest, self.valued);
            }
        }
        Some(RunnerLine {
            global,
            own,
            place,
            command: rest,
        })
    }

    /// Changes the surroundings to the command's, and returns its folder and variables.
    fn enter(&self, analysis: &mut Analysis, line: &RunnerLine, outer: &Env) -> Env {
        let start = &analysis.start;
        let around = &mut analysis.surroundings;
        around
            .chosen_settings
            .extend(settings_chosen(self.place, line));
        let mut env = outer.clone();
        match self.place {
            Here | Local => {}
            WithSecrets => around.stage = AppStage::Other,
            WithFile => around.stage = around.stage.max(stage_of_files(line)),
            Subsystem => around.site = RunSite::Remote,
            Remote => {
                around.site = RunSite::Remote;
                env = Env::default();
            }
            Container => {
                let mut settings = line.global.values(COMPOSE_SETTINGS);
                let is_other_folder = |cwd| aim::is_in_other_project(cwd, start);
                let is_foreign = line.global.has(COMPOSE_ELSEWHERE)
                    || line.place.as_deref().is_some_and(aim::may_be_deployed)
                    || aim::sets_server(outer)
                    || settings.any(|path| aim::is_foreign(path, outer, start))
                    || outer.cwd.as_deref().is_none_or(is_other_folder);
                let site = if is_foreign {
                    RunSite::Remote
                } else {
                    RunSite::Container
                };
                around.site = around.site.max(site);
                around.mounts = line.own.values("-v --volume").map(String::from).collect();
                // A test environment out here is not the container's.
                if around.stage == AppStage::Test {
                    around.stage = AppStage::Other;
                }
                env = Env::default();
            }
        }
        let given = line
            .own
            .values("-e --env -v")
            .filter(|_| !matches!(self.place, Here | Local | Subsystem));
        for (name, value) in given.filter_map(|pair| pair.split_once('=')) {
            env.set(name, Value::Text(value.into()));
        }
        // `-e NAME` hands on the variable as it is out here.
        for name in line
            .own
            .values("-e --env")
            .filter(|name| !name.contains('='))
        {
            if self.place == Container {
                env.set(name, outer.get(name));
            }
        }
        env
    }

    /// The runner's settings last only as long as its command.
    fn run_locally(&self, analysis: &mut Analysis, line: &RunnerLine, call: &SimpleCommand) {
        let outer = analysis.surroundings.clone();
        let mut env = self.enter(analysis, line, call.env);
        let folder = line
            .own
            .value(self.folders)
            .or(line.global.value(self.folders));
        if let Some(folder) = folder {
            env = env.in_unknown_folder();
            env.cwd = glob::locate(
                &Word::literal(folder),
                call.env.cwd.as_deref(),
                FinalLink::Follow,
            );
        }
        let words = line.command;
        let is_roaming = |word: &Word| is_among(self.roams, before(&word.text(), &['=']));
        let roams = call.words[..call.words.len() - words.len()]
            .iter()
            .any(is_roaming);
        if roams {
            env = env.in_unknown_folder();
        }
        let script = match (self.form, words) {
            (InOption(options), _) => line.own.value(options).map(String::from),
            (WordsOrScript, [only]) => Some(only.text()),
            _ => line.own.value(self.scripts).map(String::from),
        };
        let command = SimpleCommand { words, ..*call };
        match script {
            Some(script) => analysis.script(&script, Dialect::Bash, &env),
            None if matches!(self.form, InOption(_)) => {}
            None if folder.is_some() || roams => run_elsewhere(analysis, &command, &env),
            None => {
                _ = analysis.command(&SimpleCommand {
                    env: &env,
                    ..command
                })
            }
        }
        analysis.risk.unresolved |=
            self.place == Subsystem && analysis.risk.class == Class::Destructive;
        analysis.surroundings.site = outer.site;
        analysis.surroundings.stage = outer.stage;
        analysis.surroundings.chosen_settings = outer.chosen_settings;
    }

    fn run(&self, analysis: &mut Analysis, line: &RunnerLine, env: &Env, input: &[StreamPart]) {
        let script = match self.form {
            InOption(options) => line.own.value(options).map(String::from),
            Script if !line.command.is_empty() => Some(word::join(line.command)),
            Input if !line.command.is_empty() || line.own.has("-c -n") => None,
            Script | Input => {
                analysis.streams.input.clear();
                Some(analysis.streams.text_of(input))
            }
            Words | AfterDashes | WordsOrDashes | WordsOrScript | AfterOption(_) | Module => {
                return run_words(analysis, line.command, env);
            }
        };
        if let Some(script) = script {
            analysis.script(&script, Dialect::Bash, env);
        }
    }
}

fn grammar(valued: &str) -> OptionGrammar<'_> {
    OptionGrammar {
        valued,
        single_dash: SingleDash::Letters,
    }
}

/// Adds the leading options to the line, and returns the words after them.
pub fn skip_options<'w>(line: &mut ToolLine, mut words: &'w [Word], valued: &str) -> &'w [Word] {
    while let Some(first) = words.first().filter(|first| line::is_option(first)) {
        if first.escaped() == "--" {
            return &words[1..];
        }
        words = line.take_option(words, grammar(valued));
    }
    words
}

/// Whether the words hold an operand that is surely no option's value.
fn starts_command(words: &[Word], valued: &str) -> bool {
    let rest = skip_options(&mut ToolLine::default(), words, valued);
    let options = &words[..words.len() - rest.len()];
    let may_take_value = |word: &Word| line::is_option(word) && !word.escaped().contains('=');
    !rest.is_empty() && !options.last().is_some_and(may_take_value)
}

fn module_at(words: &[Word]) -> Option<usize> {
    let mut options = words.iter().take_while(|word| line::is_option(word));
    Some(options.position(|word| word.escaped() == "-m")? + 1)
}

fn stage_of_files(line: &RunnerLine) -> AppStage {
    let files = line
        .global
        .values(FILE_OPTIONS)
        .chain(line.own.values(FILE_OPTIONS));
    let files = files.filter(|file| !file.contains('='));
    let by_file = files.map(|file| AppStage::of_file(file).unwrap_or(AppStage::Other));
    let by_name = line.own.values("-c").map(AppStage::named);
    let stages = by_file.chain(by_name.map(|stage| stage.max(AppStage::Variant)));
    stages.max().unwrap_or_default()
}

/// The files of settings, or the environment, that a runner's options choose.
fn settings_chosen(place: RunnerPlace, line: &RunnerLine) -> Vec<String> {
    let (global, own) = match place {
        Container => (COMPOSE_SETTINGS, "--env-file"),
        WithFile => (FILE_OPTIONS, "-e -f --file --env-file -c"),
        Here | Local | WithSecrets | Subsystem | Remote => ("", "--env-file"),
    };
    let values = line.global.values(global).chain(line.own.values(own));
    aim::unusual_settings(values.filter(|value| !value.contains('=')))
}

fn run_words(analysis: &mut Analysis, words: &[Word], env: &Env) {
    analysis.command(&SimpleCommand {
        words,
        env,
        stdin: None,
    });
}
