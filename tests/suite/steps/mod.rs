//! Carries out the steps of a fixture with the standard library, so that no test needs a shell.
//!
//! Steps are written as shell commands are, since the hook is given the same text. The first that
//! fails ends them. A variable is always one word. Anything that is not understood panics.

mod call;
mod expand;
mod files;
mod parse;
mod text;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use call::{Call, Streams, require};
use parse::{Part, Redirect, Step, Word, parse};

use crate::sandbox::{BINARY, Ran, Sandbox, output};

pub fn run(sandbox: &Sandbox, steps: &str) -> Ran {
    let command = sandbox.command("git");
    let text = |text: &std::ffi::OsStr| text.to_str().unwrap().to_string();
    let variables = command.get_envs();
    let mut runner = Runner {
        folder: command.get_current_dir().unwrap().into(),
        variables: variables
            .map(|(name, value)| (text(name), text(value.unwrap())))
            .collect(),
        functions: BTreeMap::new(),
    };
    let mut streams = Streams::default();
    let code = runner.step(&parse(steps), &mut streams);
    Ran {
        code,
        out: String::from_utf8_lossy(&streams.out).into(),
        err: String::from_utf8_lossy(&streams.err).into(),
    }
}

#[derive(Clone)]
struct Runner {
    folder: PathBuf,
    /// Programs are given all of them.
    variables: BTreeMap<String, String>,
    functions: BTreeMap<String, Step>,
}

impl Runner {
    /// Returns the exit code.
    fn step(&mut self, step: &Step, streams: &mut Streams) -> i32 {
        match step {
            Step::Sequence(steps) => {
                first_failure(steps.iter().map(|step| self.step(step, streams)))
            }
            Step::And(first, second) => match self.step(first, streams) {
                0 => self.step(second, streams),
                code => code,
            },
            Step::Or(first, second) => match self.step(first, streams) {
                0 => 0,
                _ => self.step(second, streams),
            },
            Step::Not(step) => i32::from(self.step(step, streams) == 0),
            Step::Pipe(first, second) => {
                streams.input = self.output_of(first, streams);
                let code = self.clone().step(second, streams);
                streams.input.clear();
                code
            }
            Step::Apart(step) => self.clone().step(step, streams),
            Step::For(name, words, body) => {
                first_failure(self.words(words, streams).into_iter().map(|value| {
                    self.variables.insert(name.clone(), value);
                    self.step(body, streams)
                }))
            }
            Step::Define(name, body) => {
                self.functions.insert(name.clone(), *body.clone());
                0
            }
            Step::Redirected(step, redirect) => {
                let outcome = self.redirected(step, redirect, streams);
                exit_code(outcome, "redirect", streams)
            }
            Step::Command(variables, words) => self.command(variables, words, streams),
        }
    }

    fn output_of(&self, step: &Step, streams: &mut Streams) -> Vec<u8> {
        let start = streams.out.len();
        self.clone().step(step, streams);
        streams.out.split_off(start)
    }

    fn redirected(
        &mut self,
        step: &Step,
        redirect: &Redirect,
        streams: &mut Streams,
    ) -> io::Result<i32> {
        let path = match redirect {
            Redirect::Input(word) | Redirect::Replace(word) | Redirect::Append(word) => {
                let path = self.words(std::slice::from_ref(word), streams).remove(0);
                (path != "/dev/null").then(|| self.folder.join(path))
            }
            _ => None,
        };
        match (redirect, &path) {
            (Redirect::Input(_), Some(path)) => streams.input = std::fs::read(path)?,
            (Redirect::Replace(_), Some(path)) => std::fs::write(path, "")?,
            _ => {}
        }
        let [out, err] = [streams.out.len(), streams.err.len()];
        let code = self.step(step, streams);
        match redirect {
            Redirect::Input(_) => streams.input.clear(),
            Redirect::Replace(_) | Redirect::Append(_) => {
                let content = streams.out.split_off(out);
                path.map_or(Ok(()), |path| files::append(&path, &content))?;
            }
            Redirect::DropErrors => streams.err.truncate(err),
            Redirect::ErrorsToOutput => streams.out.extend(streams.err.split_off(err)),
            Redirect::OutputToErrors => streams.err.extend(streams.out.split_off(out)),
        }
        Ok(code)
    }

    fn variable(&self, name: &str) -> String {
        let text = match name {
            "PWD" => self.folder.to_str().unwrap().into(),
            "RANDOM" => fastrand::u32(..).to_string(),
            _ => self.variables.get(name).expect(name).clone(),
        };
        text.replace(std::path::MAIN_SEPARATOR, "/")
    }

    /// More than one only for a command's lines.
    fn substitute(&self, word: &Word, streams: &mut Streams) -> Vec<expand::Letters> {
        let mut printed = |step| {
            let input = std::mem::take(&mut streams.input);
            let out = self.output_of(step, streams);
            streams.input = input;
            String::from_utf8(out).unwrap().trim_end().to_string()
        };
        let mut words = vec![Vec::new()];
        for (at, part) in word.iter().enumerate() {
            let texts = match part {
                Part::Bare('~') if at == 0 => vec![self.variable("HOME")],
                Part::Bare(letter) => {
                    words.last_mut().unwrap().push((*letter, true));
                    continue;
                }
                Part::Quoted(text) => vec![text.clone()],
                Part::Variable(name) => vec![self.variable(name)],
                Part::Output(step) => vec![printed(step)],
                Part::Lines(step) => printed(step).lines().map(String::from).collect(),
            };
            if texts.is_empty() && word.len() == 1 {
                return Vec::new();
            }
            for (line, text) in texts.iter().enumerate() {
                words.extend((line > 0).then(Vec::new));
                words.last_mut().unwrap().extend(expand::quoted(text));
            }
        }
        words
    }

    fn words(&self, words: &[Word], streams: &mut Streams) -> Vec<String> {
        words
            .iter()
            .flat_map(|word| self.substitute(word, streams))
            .flat_map(expand::braces)
            .flat_map(|letters| expand::wildcards(&letters, &self.folder))
            .collect()
    }

    fn command(&mut self, set: &[(String, Word)], words: &[Word], streams: &mut Streams) -> i32 {
        let before = self.variables.clone();
        let words = self.words(words, streams);
        for (name, word) in set {
            let lines = self.substitute(word, streams);
            let lines = Vec::from_iter(lines.iter().map(|line| expand::plain(line)));
            self.variables.insert(name.clone(), lines.join("\n"));
        }
        let Some((name, arguments)) = words.split_first() else {
            return 0;
        };
        let outcome = self.call(name, arguments, streams);
        if !set.is_empty() {
            self.variables = before;
        }
        exit_code(outcome, &words.join(" "), streams)
    }

    fn call(&mut self, name: &str, words: &[String], streams: &mut Streams) -> io::Result<i32> {
        if let Some(body) = self.functions.get(name).cloned() {
            for (at, word) in words.iter().enumerate() {
                self.variables.insert((at + 1).to_string(), word.clone());
            }
            return Ok(self.step(&body, streams));
        }
        if let Some(tool) = files::tool(name).or(text::tool(name)) {
            return tool(&mut Call::new(&self.folder, words, streams)).map(|()| 0);
        }
        match (name, words) {
            ("true" | ":", _) => {}
            ("cd", []) => self.folder = self.variables["HOME"].clone().into(),
            ("cd", [folder]) => {
                self.folder = dunce::canonicalize(self.folder.join(folder))?;
                require(self.folder.is_dir(), "not a folder")?;
            }
            ("sleep", [time]) => std::thread::sleep(Duration::from_secs_f64(time.parse().unwrap())),
            ("unset", names) => self.variables.retain(|name, _| !names.contains(name)),
            ("export", [setting]) => {
                let (name, value) = setting.split_once('=').unwrap();
                self.variables.insert(name.into(), value.into());
            }
            ("eval", _) => return Ok(self.step(&parse(&words.join(" ")), streams)),
            ("sh", [option, steps]) if option == "-c" => {
                return Ok(self.clone().step(&parse(steps), streams));
            }
            ("sh", [file]) => {
                let steps = std::fs::read_to_string(self.folder.join(file))?;
                return Ok(self.clone().step(&parse(&steps), streams));
            }
            ("cb" | "claude-backup", _) => return Ok(self.start(BINARY, words, streams)),
            ("git", _) => return Ok(self.start(name, words, streams)),
            #[cfg(unix)]
            ("mkfifo" | "tar", _) => return Ok(self.start(name, words, streams)),
            _ if name.starts_with("./") => require(false, "it is not run")?,
            _ => panic!("`{name}` needs `Sandbox::bash`"),
        }
        Ok(0)
    }

    fn start(&self, program: &str, words: &[String], streams: &mut Streams) -> i32 {
        let mut command = std::process::Command::new(program);
        command.args(words).env_clear().envs(&self.variables);
        // A shell goes on in a folder that has been deleted.
        let mut folders = self.folder.ancestors();
        command.current_dir(folders.find(|folder| folder.is_dir()).unwrap());
        let ended = output(command, &std::mem::take(&mut streams.input));
        streams.out.extend(ended.stdout);
        streams.err.extend(ended.stderr);
        ended.status.code().unwrap_or(-1)
    }
}

fn first_failure(mut codes: impl Iterator<Item = i32>) -> i32 {
    codes.find(|code| *code != 0).unwrap_or(0)
}

fn exit_code(outcome: io::Result<i32>, what: &str, streams: &mut Streams) -> i32 {
    outcome.unwrap_or_else(|error| {
        streams
            .err
            .extend(format!("{what}: {error}\n").into_bytes());
        1
    })
}
