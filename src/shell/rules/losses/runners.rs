//! Programs that run a command which the rules for files do not follow, since it runs in a container, on
//! another host or with other settings. It is judged for its losses alone.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::aim;
use super::context::{AppStage, RunSite};
use super::line::{self, OptionGrammar, SingleDash, ToolLine};
use super::services::{COMPOSE_ELSEWHERE, COMPOSE_SETTINGS, COMPOSE_VALUED};
use crate::shell::rules::analysis::Analysis;
use crate::shell::rules::streams::StreamPart;
use crate::shell::syntax::dialect::Dialect;
use crate::shell::syntax::env::Env;
use crate::shell::syntax::listener::SimpleCommand;
use crate::shell::syntax::scan::is_among;
use crate::shell::syntax::word::{self, Value, Word};

use RunnerForm::{AfterDashes, InOption, Input, Module, Script, Words};
use RunnerPlace::{Container, Here, Remote, WithFile, WithSecrets};

#[derive(Clone, Copy, PartialEq)]
enum RunnerPlace {
    Here,
    /// Here, with variables from the files that its options name.
    WithFile,
    /// Here, with variables from a service.
    WithSecrets,
    Container,
    Remote,
}

/// How the command is given.
#[derive(Clone, Copy, PartialEq)]
enum RunnerForm {
    Words,
    /// Words, which start after a `--` if there is one.
    AfterDashes,
    /// Words, of which the first may be the value of `-m`.
    Module,
    /// The words are joined and given to a shell. With none, the shell reads the input.
    Script,
    /// A shell's own input.
    Input,
    InOption(&'static str),
}

struct CommandRunner {
    names: &'static str,
    path: &'static str,
    /// How many operands of its own come before the command.
    own_operands: usize,
    place: RunnerPlace,
    form: RunnerForm,
    /// Its options that take a value, after `path`.
    valued: &'static str,
}

const fn runner(
    names: &'static str,
    path: &'static str,
    own_operands: usize,
    place: RunnerPlace,
    form: RunnerForm,
    valued: &'static str,
) -> CommandRunner {
    CommandRunner {
        names,
        path,
        own_operands,
        place,
        form,
        valued,
    }
}

const ENGINES: &str = "docker podman nerdctl finch";
const CONTAINER_VALUED: &str = "-e --env --env-file -u --user -w --workdir -v --volume -p --publish \
    --name --network --net --entrypoint --mount --platform -l --label --add-host --link --hostname \
    -m --memory --cpus --pull --volumes-from --index --detach-keys";
const SSH_VALUED: &str = "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -R -S -W -w";
const KUBECTL_VALUED: &str = "-n --namespace -c --container --context --kubeconfig";
const FILE_OPTIONS: &str = "-e -f --file --env-file";
const VARIABLE_LOADERS: &str = "dotenv dotenv-cli dotenvx env-cmd";

#[rustfmt::skip]
static RUNNERS: &[CommandRunner] = &[
    runner(ENGINES, "exec|run", 1, Container, Words, CONTAINER_VALUED),
    runner(ENGINES, "compose|container exec|run", 1, Container, Words, CONTAINER_VALUED),
    runner("docker-compose podman-compose", "exec|run", 1, Container, Words, CONTAINER_VALUED),
    runner("ddev", "exec", 0, Container, Script, "-s --service -d --dir"),
    runner("sail ddev lando", "", 0, Container, Words, ""),
    runner("kubectl oc k", "exec|run|rsh", 1, Remote, AfterDashes, KUBECTL_VALUED),
    runner("ssh", "", 1, Remote, Script, SSH_VALUED),
    runner("sshpass", "", 0, Here, Words, "-p -f"),
    runner("heroku", "run|run:detached", 0, Remote, Script, "-a --app -r --remote -s --size -e --env"),
    runner("fly flyctl", "ssh console", 0, Remote, InOption("-C --command"), "-C --command"),
    runner("gcloud", "compute ssh", 0, Remote, InOption("--command"), "--command"),
    runner("vagrant", "ssh", 0, Remote, InOption("-c --command"), "-c --command"),
    runner("wsl", "", 0, Remote, Words, "-d --distribution -u --user --cd"),
    runner("railway", "run", 0, WithSecrets, AfterDashes, "-s --service -e --environment"),
    runner("doppler op infisical", "run", 0, WithSecrets, AfterDashes, ""),
    runner("aws-vault chamber", "exec", 1, WithSecrets, AfterDashes, ""),
    runner("direnv", "exec", 1, WithSecrets, Words, ""),
    runner("dotenv dotenvx", "run", 0, WithFile, AfterDashes, "-f --file --env-file -e --env"),
    runner(VARIABLE_LOADERS, "", 0, WithFile, AfterDashes, "-e -f --file -c -v"),
    runner("mise rtx asdf rbenv pyenv", "exec|x", 0, Here, AfterDashes, ""),
    runner("pixi rye devbox micromamba mamba pipx", "run", 0, Here, Words, "-n -e"),
    runner("composer", "exec", 0, Here, Words, ""),
    runner("runuser", "", 0, Here, AfterDashes, "-u -g"),
    runner("gosu su-exec", "", 1, Here, Words, ""),
    runner("spring symfony blitz rw redwood minikube microk8s", "", 0, Here, Words, ""),
    runner("python py", "", 0, Here, Module, "-m -c -W -X"),
    runner("php", "", 0, Here, Words, "-d -c -r"),
    runner("node ruby tsx ts-node", "", 0, Here, Words, "-r --require -e -p -P --project --import"),
    runner("sh bash zsh dash", "", 0, Here, Input, "-c -o"),
];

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
            let valued = if self.place == WithFile {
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
            Here => {}
            WithSecrets => around.stage = AppStage::Other,
            WithFile => around.stage = around.stage.max(stage_of_files(line)),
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
            .filter(|_| self.place != Here);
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

    fn run(&self, analysis: &mut Analysis, line: &RunnerLine, env: &Env, input: &[StreamPart]) {
        let script = match self.form {
            InOption(options) => line.own.value(options).map(String::from),
            Script if !line.command.is_empty() => Some(word::join(line.command)),
            Input if !line.command.is_empty() || line.own.has("-c -n") => None,
            Script | Input => {
                analysis.streams.input.clear();
                Some(analysis.streams.text_of(input))
            }
            Words | AfterDashes | Module => return run_words(analysis, line.command, env),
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
        Here | WithSecrets | Remote => ("", "--env-file"),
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
