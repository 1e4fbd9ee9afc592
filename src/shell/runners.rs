//! Programs that run other commands, and builtins that change the shell itself.

use super::apply::{Call, Use};
use super::expansion::lookup;
use super::word::{Value, Word};
use super::{Analysis, Dialect, Env, Flow, Reach, glob};

pub fn change_folder(analysis: &mut Analysis, usage: &Use) -> Flow {
    let variable = |name| match lookup(name, usage.env) {
        Value::Text(text) => Word::literal(&text),
        Value::Matches(word) => word,
    };
    let folder = match usage.arguments.operands.first() {
        Some(word) if word.text() == "-" => variable("OLDPWD"),
        Some(word) => word.clone(),
        None => variable("HOME"),
    };
    let mut moved = usage.env.clone();
    moved.earlier_dirs.push(usage.env.cwd.clone());
    // The shell takes `..` to undo the last name, even if that was a symlink.
    let text = folder.known().filter(|_| !folder.is_glob());
    let logical = text.zip(usage.env.cwd.as_ref()).and_then(|(text, cwd)| {
        gix::path::normalize(cwd.join(text).into(), cwd).map(|path| path.into_owned())
    });
    moved.cwd = logical
        .filter(|path| path.is_dir())
        .or_else(|| usage.locate(&folder).filter(|_| !folder.is_glob()));
    // An unquoted variable that is empty sends `cd` home, and a quoted one leaves it where it is.
    let if_unset = folder.if_unset().map(|bare| match bare.escaped() {
        "" if folder.may_split() => variable("HOME"),
        "" => Word::literal("."),
        _ => bare,
    });
    let from = usage
        .env
        .cwd
        .as_deref()
        .or(usage.env.cwd_if_unset.as_deref());
    moved.cwd_if_unset = if_unset
        .filter(|_| moved.cwd.is_none())
        .and_then(|folder| glob::locate(&folder, from, true));
    let is_sure = moved.cwd.as_ref().is_some_and(|path| {
        path.is_dir() || analysis.made.iter().any(|made| made.starts_with(path))
    });
    Flow {
        succeeded: vec![moved],
        failed: if is_sure {
            Vec::new()
        } else {
            vec![usage.env.clone()]
        },
    }
}

pub fn pop_folder(_: &mut Analysis, usage: &Use) -> Flow {
    let mut env = usage.env.clone();
    env.cwd = env.earlier_dirs.pop().flatten();
    Flow::either(vec![env])
}

pub fn exit(_: &mut Analysis, _: &Use) -> Flow {
    Flow::default()
}

pub fn read(analysis: &mut Analysis, usage: &Use) -> Flow {
    let value = if analysis.piped.is_some() {
        Value::Matches(Word::found())
    } else {
        Value::unknown_line()
    };
    assign(analysis, usage, usage.arguments.operands.iter(), &value)
}

pub fn printf(analysis: &mut Analysis, usage: &Use) -> Flow {
    assign(
        analysis,
        usage,
        usage.arguments.values("-v"),
        &Value::unknown_line(),
    )
}

fn assign<'a>(
    analysis: &mut Analysis,
    usage: &Use,
    names: impl Iterator<Item = &'a Word>,
    value: &Value,
) -> Flow {
    let mut env = usage.env.clone();
    for name in names {
        analysis.check_variable(&name.known().unwrap_or("PATH".into()), false);
        env.set(&name.text(), value.clone());
    }
    Flow::either(vec![env])
}

/// An operand that is no `+format` sets the clock.
pub fn date(analysis: &mut Analysis, usage: &Use) {
    if !usage.arguments.has("-j")
        && usage
            .arguments
            .operands
            .iter()
            .any(|word| !word.text().starts_with('+'))
    {
        analysis.may_change(usage, "sets the clock");
    }
}

pub fn env(analysis: &mut Analysis, usage: &Use) {
    let mut env = usage.env.clone();
    let split = usage
        .arguments
        .value("-S --split-string")
        .map(|line| shell_words::split(&line.text()));
    if split.is_some() {
        analysis.may_change(usage, "splits its own command line");
    }
    let mut words: Vec<Word> = split
        .and_then(Result::ok)
        .unwrap_or_default()
        .iter()
        .map(|word| Word::literal(word))
        .collect();
    words.extend(usage.arguments.operands.iter().cloned());
    let assignments = words
        .iter()
        .take_while(|word| word.text().contains('=') || word.text() == "-")
        .count();
    for (name, value) in words[..assignments].iter().filter_map(|word| {
        word.text()
            .split_once('=')
            .map(|(name, value)| (name.to_string(), value.to_string()))
    }) {
        analysis.check_variable(&name, true);
        env.set(&name, Value::Text(value));
    }
    if let Some(folder) = usage.arguments.value("-C --chdir") {
        env.cwd = usage.locate(folder);
    }
    analysis.call(&Call {
        words: &words[assignments..],
        env: &env,
        stdin: usage.stdin,
    });
}

fn run_with_input(
    analysis: &mut Analysis,
    usage: &Use,
    command: &[Word],
    placeholder: Option<&str>,
    input: &Word,
) {
    let words: Vec<Word> = match placeholder {
        Some(placeholder) => command
            .iter()
            .map(|word| word.replace(placeholder, input))
            .collect(),
        // Twice, since there may be several: the second operand of some programs is their output.
        None => command.iter().chain([input, input]).cloned().collect(),
    };
    if !command.is_empty() {
        analysis.call(&Call {
            words: &words,
            env: usage.env,
            stdin: None,
        });
    }
}

pub fn xargs(analysis: &mut Analysis, usage: &Use) {
    let arguments = &usage.arguments;
    let placeholder = arguments
        .value("-I -J -i --replace")
        .map(Word::text)
        .or(arguments.has("-i --replace").then(|| "{}".into()));
    let input = if analysis.piped.is_some() {
        Word::found()
    } else {
        Word::unknown()
    };
    run_with_input(
        analysis,
        usage,
        &arguments.operands,
        placeholder.as_deref().filter(|text| !text.is_empty()),
        &input,
    );
}

pub fn parallel(analysis: &mut Analysis, usage: &Use) {
    let command = usage
        .arguments
        .operands
        .iter()
        .map(Word::text)
        .take_while(|word| !word.starts_with(":::"));
    let command = command
        .collect::<Vec<_>>()
        .join(" ")
        .replace("{}", "$input");
    analysis.script(&format!("{command} $input"), Dialect::Bash, usage.env);
}

pub fn shell(analysis: &mut Analysis, usage: &Use) {
    let operands = &usage.arguments.operands;
    let script = match operands.first() {
        Some(script) if usage.arguments.has("-c") => Some(script.text()),
        Some(_) if !usage.arguments.has("-s") => None,
        _ => usage.stdin.map(String::from),
    };
    let Some(script) = script else {
        return analysis.may_change(usage, "runs a script");
    };
    if script.contains(super::word::is_marker) {
        analysis.may_change(usage, "runs text that is not known until then");
    }
    // The new shell has the exported variables only, and which those are is not tracked.
    let mut env = usage.env.clone();
    for (position, word) in operands.iter().skip(1).enumerate() {
        env.set(&position.to_string(), Value::Matches(word.clone()));
    }
    if let [_, _, only] | [_, _, only, _] = operands.as_slice()
        && (operands.len() == 3 || only.is_found())
    {
        env.set("@", Value::Matches(only.clone()));
    }
    analysis.script(&script, Dialect::Bash, &env);
}

/// `-n` reads a script without running it.
pub fn check_syntax(analysis: &mut Analysis, usage: &Use) {
    if usage.arguments.has("-c") || usage.words.iter().any(|word| word.text().starts_with('+')) {
        analysis.may_change(usage, "may run a script");
    }
}

pub fn command_option(analysis: &mut Analysis, usage: &Use) {
    usage
        .arguments
        .values("-c --command")
        .for_each(|script| analysis.script(&script.text(), Dialect::Bash, usage.env));
}

pub fn evaluate(analysis: &mut Analysis, usage: &Use) {
    let words = usage
        .arguments
        .operands
        .iter()
        .take(if usage.program == "trap" {
            1
        } else {
            usize::MAX
        });
    analysis.script(
        &words.map(Word::text).collect::<Vec<_>>().join(" "),
        Dialect::Bash,
        usage.env,
    );
}

const FIND_TESTS: &str = "-name -iname -path -ipath -wholename -iwholename -regex -iregex -lname -ilname -size -perm -user -group -uid -gid -links \
    -inum -mtime -mmin -atime -amin -ctime -cmin -newer -anewer -cnewer -newermt -newerct -samefile -fstype";
const FIND_WITH_VALUE: &str = "-type -xtype -maxdepth -mindepth -regextype -printf";
const FIND_PLAIN: &str = "( ) ! , -a -o -and -or -not -print -print0 -ls -prune -quit -depth -xdev -mount -follow -true -false -daystart -noleaf";
const FIND_PLAIN_TESTS: &str = "-empty -readable -writable -executable -nouser -nogroup";

pub fn find(analysis: &mut Analysis, usage: &Use) {
    let is_among = |list: &str, word: &str| list.split_whitespace().any(|known| known == word);
    let mut words = usage
        .words
        .iter()
        .skip_while(|word| is_among("-H -L -P -E -x -s", &word.text()))
        .peekable();
    let is_root = |word: &&Word| !word.text().starts_with('-') && !is_among("( !", &word.text());
    let mut roots: Vec<Word> = std::iter::from_fn(|| words.next_if(is_root))
        .cloned()
        .collect();
    if roots.is_empty() {
        roots.push(Word::literal("."));
    }
    let found_in = roots
        .iter()
        .map(|root| usage.locate(root))
        .collect::<Option<Vec<_>>>();
    analysis.piped.clone_from(&found_in);
    let texts: Vec<String> = usage.words.iter().map(Word::text).collect();
    let has = |list: &str| texts.iter().any(|text| is_among(list, text));
    let names: Vec<_> = texts
        .windows(2)
        .filter(|pair| is_among("-name -iname", &pair[0]))
        .map(|pair| pair[1].clone())
        .collect();
    let tests = texts
        .iter()
        .filter(|text| is_among(FIND_TESTS, text) || is_among(FIND_PLAIN_TESTS, text))
        .count();
    let is_by_name =
        !names.is_empty() && !has("! -not -prune") && (tests == names.len() || !has("-o -or ,"));
    analysis
        .risk
        .sought
        .extend(if is_by_name { names } else { vec!["*".into()] });
    let mut is_narrowed = false;
    while let Some(word) = words.next() {
        match word.text().as_str() {
            "-delete" => analysis.destroy(
                usage,
                &roots,
                if is_narrowed {
                    Reach::Part
                } else {
                    Reach::Whole
                },
            ),
            "-fprint" | "-fprint0" | "-fls" | "-fprintf" => {
                words
                    .next()
                    .into_iter()
                    .for_each(|file| analysis.overwrite(usage.program, file, usage.env));
                words.next_if(|_| word.text() == "-fprintf");
            }
            action @ ("-exec" | "-execdir" | "-ok" | "-okdir") => {
                let mut command: Vec<Word> = Vec::new();
                for word in words.by_ref() {
                    let ends_batch = word.text() == "+"
                        && command.last().is_some_and(|last| last.text() == "{}");
                    if ends_batch {
                        command.push(Word::literal("{}"));
                    }
                    if ends_batch || word.text() == ";" {
                        break;
                    }
                    command.push(word.clone());
                }
                let env = Env {
                    cwd: usage.env.cwd.clone().filter(|_| !action.ends_with("dir")),
                    ..usage.env.clone()
                };
                let before = analysis.risk.targets.len();
                let inner = Use {
                    env: &env,
                    arguments: Default::default(),
                    ..*usage
                };
                run_with_input(analysis, &inner, &command, Some("{}"), &Word::found());
                analysis.piped.clone_from(&found_in);
                if !is_narrowed
                    && command
                        .first()
                        .is_some_and(|program| program.text().ends_with("rm"))
                {
                    analysis.risk.targets[before..]
                        .iter_mut()
                        .for_each(|target| target.reach = Reach::Whole);
                }
            }
            test if is_among(FIND_TESTS, test) => {
                is_narrowed |= words.next().is_some_and(|value| value.text() != "*")
            }
            option if is_among(FIND_WITH_VALUE, option) => _ = words.next(),
            test if is_among(FIND_PLAIN_TESTS, test) => is_narrowed = true,
            option if is_among(FIND_PLAIN, option) => {}
            other => analysis.may_change(
                usage,
                &format!("has an argument that we do not know: {other}"),
            ),
        }
    }
}

pub fn fd(analysis: &mut Analysis, usage: &Use) {
    let runs = |word: &Word| {
        let text = word.text();
        text.starts_with("--exec")
            || (text.starts_with('-') && !text.starts_with("--") && text.contains(['x', 'X']))
    };
    let Some(at) = usage.words.iter().position(runs) else {
        return;
    };
    if !["-x", "-X", "--exec", "--exec-batch"].contains(&usage.words[at].text().as_str())
        || usage.words.iter().any(|word| word.text() == ";")
    {
        analysis.may_change(usage, "may run a command");
    }
    let folders = usage.words[..at]
        .iter()
        .filter_map(|word| usage.locate(word))
        .filter(|path| path.is_dir());
    analysis.piped = Some(folders.chain(usage.env.cwd.clone()).collect());
    let command = &usage.words[at + 1..];
    let has_placeholder = command.iter().any(|word| word.text().contains("{}"));
    if command
        .iter()
        .any(|word| word.text().replace("{}", "").contains('{'))
    {
        analysis.may_change(usage, "builds a command from the names it finds");
    }
    run_with_input(
        analysis,
        usage,
        command,
        has_placeholder.then_some("{}"),
        &Word::found(),
    );
}

pub fn ourselves(analysis: &mut Analysis, usage: &Use) {
    let subcommand = usage
        .arguments
        .operands
        .first()
        .map(Word::text)
        .unwrap_or_default();
    match subcommand.as_str() {
        "" | "status" | "list" | "files" | "show" | "diff" | "find" | "log" | "projects"
        | "check" | "stats" | "help" => {}
        "run" | "bisect" => {
            analysis.may_change(usage, "runs a command");
            let env = Env {
                cwd: usage.env.cwd.clone().filter(|_| subcommand == "run"),
                ..usage.env.clone()
            };
            analysis.call(&Call {
                words: &usage.arguments.operands[1..],
                env: &env,
                stdin: usage.stdin,
            });
        }
        _ => analysis.may_change(usage, "may change files"),
    }
    let is_forced_undo = subcommand == "undo" && usage.arguments.has("--force");
    let is_plan = usage
        .words
        .iter()
        .any(|word| ["--dry-run", "--help", "-h"].contains(&word.text().as_str()));
    if (is_forced_undo
        || ["pause", "prune", "gc", "uninstall", "keygen"].contains(&subcommand.as_str()))
        && !is_plan
    {
        analysis.risk.weakens = Some(format!(
            "claude-backup {subcommand}{}",
            if is_forced_undo { " --force" } else { "" }
        ));
    }
}

impl Analysis {
    /// The output of `dirname X`, `realpath X` or `cd X && pwd`, where X is plain to see.
    pub(super) fn path_printed_by(
        &mut self,
        command: &str,
        env: &Env,
    ) -> Option<std::path::PathBuf> {
        let (program, rest) = command
            .split_once(' ')
            .filter(|(_, rest)| !rest.contains(['(', '`']))?;
        let argument = match program {
            "dirname" | "realpath" => rest,
            "cd" => rest
                .strip_suffix("pwd")?
                .trim_end()
                .trim_end_matches(['&', ';'])
                .trim_end(),
            _ => return None,
        };
        let words = (!argument.contains([';', '&', '|', '<', '>', '\n']))
            .then(|| self.expand(argument, &|_| None, env))?;
        let [word] = &words[..] else { return None };
        let written = word
            .known()
            .filter(|text| !text.starts_with('-') && !word.is_glob())?;
        match program {
            "dirname" => std::path::Path::new(&written).parent().map(|parent| {
                if parent.as_os_str().is_empty() {
                    ".".into()
                } else {
                    parent.into()
                }
            }),
            _ => glob::locate(word, env.cwd.as_deref(), true),
        }
    }
}

/// A wrapper that sets variables, which may change what its command does.
pub fn with_variables(analysis: &mut Analysis, usage: &Use) {
    analysis.may_change(usage, "sets variables for its command");
    analysis.call(&Call {
        words: &usage.arguments.operands,
        env: usage.env,
        stdin: usage.stdin,
    });
}
