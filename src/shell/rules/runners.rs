//! Programs that run another command or a script.

use super::analysis::Analysis;
use super::invocation::Invocation;
use super::variables;
use crate::shell::risk::Reach;
use crate::shell::syntax::dialect::{Dialect, ShellReading};
use crate::shell::syntax::env::Env;
use crate::shell::syntax::listener::{SimpleCommand, VariableScope};
use crate::shell::syntax::word::{self, Value, Word, is_marker};

pub fn env(analysis: &mut Analysis, call: &Invocation) {
    let mut words = Vec::new();
    if let Some(line) = call.arguments.value("-S --split-string") {
        analysis.may_change(call, "splits its own command line");
        // `env` also refuses a line with an unclosed quote, so nothing in such a line runs.
        let split = shell_words::split(&line.text()).unwrap_or_default();
        words.extend(split.iter().map(|word| Word::literal(word)));
    }
    words.extend_from_slice(&call.arguments.operands);
    let mut env = call.env.clone();
    let mut command = words.as_slice();
    while let [first, rest @ ..] = command {
        let text = first.text();
        if let Some((name, _)) = text.split_once('=') {
            variables::judge(analysis, name, VariableScope::Exported);
            env.assign(first);
        } else if text != "-" {
            break;
        }
        command = rest;
    }
    let own_words = &call.words[..call.words.len().saturating_sub(command.len())];
    if own_words.iter().any(Word::is_glob) {
        analysis.may_change(call, "has a wildcard before its command");
    }
    let command = SimpleCommand {
        words: command,
        ..wrapped(call)
    };
    if let Some(folder) = call.arguments.value("-C --chdir") {
        env.cwd = call.locate(folder);
        return run_elsewhere(analysis, &command, &env);
    }
    analysis.command(&SimpleCommand {
        env: &env,
        ..command
    });
}

/// BSD's `env -P` says where to look for the program.
pub fn env_with_own_path(analysis: &mut Analysis, call: &Invocation) {
    analysis.may_change(call, "chooses where its program is found");
    env(analysis, call);
}

/// A wrapper with an option that names the folder for its command.
pub fn in_named_folder(analysis: &mut Analysis, call: &Invocation) {
    let folder = call.arguments.value("-D --chdir");
    let mut env = call.env.in_unknown_folder();
    env.cwd = folder.and_then(|folder| call.locate(folder));
    run_elsewhere(analysis, &wrapped(call), &env);
}

/// A wrapper that starts its command in some user's home, or under another root.
pub fn in_unknown_folder(analysis: &mut Analysis, call: &Invocation) {
    analysis.may_change(call, "runs its command in a folder that is not known");
    run_elsewhere(analysis, &wrapped(call), &call.env.in_unknown_folder());
}

/// The command that a wrapper's operands spell.
pub fn wrapped<'a>(call: &'a Invocation) -> SimpleCommand<'a> {
    SimpleCommand {
        words: &call.arguments.operands,
        env: call.env,
        stdin: call.stdin,
    }
}

/// The shell matches wildcards in its own folder, and the command takes the names to mean those in `env`'s.
pub fn run_elsewhere(analysis: &mut Analysis, call: &SimpleCommand, env: &Env) {
    let patterns = call.words;
    let earlier = analysis.risk.targets.len();
    let words = analysis.match_wildcards(patterns, call.env);
    analysis.command(&SimpleCommand {
        words: &words,
        env,
        stdin: call.stdin,
    });
    if analysis.risk.targets[earlier..]
        .iter()
        .any(|target| target.reach == Reach::Whole)
    {
        analysis.note_emptied(patterns, env);
    }
}

/// A wrapper that sets variables, which may change what its command does.
pub fn with_variables(analysis: &mut Analysis, call: &Invocation) {
    analysis.may_change(call, "sets variables for its command");
    let mut env = call.env.clone();
    for assignment in call.arguments.values("-e") {
        env.assign(assignment);
    }
    analysis.command(&SimpleCommand {
        words: &call.arguments.operands,
        env: &env,
        stdin: call.stdin,
    });
}

/// Classifies `command` with `input` in the place of `placeholder`, or else at its end.
pub fn run_with_input(
    analysis: &mut Analysis,
    command: &[Word],
    placeholder: Option<&str>,
    input: &Word,
    env: &Env,
) {
    if command.is_empty() {
        return;
    }
    let words: Vec<Word> = match placeholder {
        Some(placeholder) => command
            .iter()
            .map(|word| word.replace(placeholder, input))
            .collect(),
        // There may be several inputs, and some programs overwrite their second operand.
        None => command.iter().chain([input, input]).cloned().collect(),
    };
    analysis.command(&SimpleCommand {
        words: &words,
        env,
        stdin: None,
    });
}

pub fn xargs(analysis: &mut Analysis, call: &Invocation) {
    let arguments = &call.arguments;
    let placeholder = match arguments.value("-I -J -i --replace").map(Word::text) {
        Some(text) if text.is_empty() => None,
        None if arguments.has("-i --replace") => Some("{}".into()),
        given => given,
    };
    let input = match analysis.listed_folders {
        Some(_) => Word::listed(),
        None => Word::unknown(),
    };
    let command = &arguments.operands;
    run_with_input(analysis, command, placeholder.as_deref(), &input, call.env);
}

/// `parallel` gives its command to a shell. An unset variable stands for the input.
pub fn parallel(analysis: &mut Analysis, call: &Invocation) {
    let operands = &call.arguments.operands;
    let inputs_start = operands
        .iter()
        .position(|word| word.text().starts_with(":::"))
        .unwrap_or(operands.len());
    let command = word::join(&operands[..inputs_start]).replace("{}", "$input");
    analysis.script(&format!("{command} $input"), Dialect::Bash, call.env);
}

pub fn shell(analysis: &mut Analysis, call: &Invocation) {
    let operands = &call.arguments.operands;
    let script = match operands.first() {
        Some(script) if call.arguments.has("-c") => Some(script.text()),
        Some(_) if !call.arguments.has("-s") => None,
        _ => {
            // The shell has used up its input, so the commands in it get none.
            if call.stdin.is_some() {
                analysis.streams.input.clear();
            }
            call.stdin.map(String::from)
        }
    };
    let Some(script) = script else {
        return analysis.may_change(call, "runs a script");
    };
    if script.contains(is_marker) {
        analysis.may_change(call, "runs text that is not known until then");
    }
    // Which variables are exported is not tracked, so the new shell is given all of them.
    let mut env = call.env.clone();
    if call.program != "zsh" {
        env.reading = ShellReading::Bash;
    }
    set_positional(&mut env, operands.get(1..).unwrap_or_default());
    analysis.script(&script, Dialect::Bash, &env);
}

/// Sets `$0`, `$1` and so on. `$@` is set only where one word can stand for all of it.
fn set_positional(env: &mut Env, arguments: &[Word]) {
    for (position, word) in arguments.iter().enumerate() {
        env.set(&position.to_string(), Value::Matches(word.clone()));
    }
    match arguments {
        [_, only] => env.set("@", Value::Matches(only.clone())),
        // `find` and `xargs` are taken to pass their input twice.
        [_, first, _] if first.is_listed() => env.set("@", Value::Matches(first.clone())),
        _ => {}
    }
}

/// `sh -n` reads a script without running it, unless a later `+n` turns that off.
pub fn check_syntax(analysis: &mut Analysis, call: &Invocation) {
    let turns_option_off = call.words.iter().any(|word| word.text().starts_with('+'));
    if call.arguments.has("-c") || turns_option_off {
        analysis.may_change(call, "may run a script");
    }
}

/// The value of `-c` is a script.
pub fn command_option(analysis: &mut Analysis, call: &Invocation) {
    for script in call.arguments.values("-c --command") {
        analysis.script(&script.text(), Dialect::Bash, call.env);
    }
}

/// Each operand is a script, and so is the value of each option that the rule names.
pub fn each_operand(analysis: &mut Analysis, call: &Invocation) {
    let options = call.arguments.options.iter();
    let values = options.filter_map(|(_, value)| value.as_ref());
    for script in values.chain(&call.arguments.operands) {
        analysis.script(&script.text(), Dialect::Bash, call.env);
    }
}

/// BSD's `script` runs the words after its file, where Linux's takes `-c`.
pub fn record_session(analysis: &mut Analysis, call: &Invocation) {
    command_option(analysis, call);
    let is_file = |word: &Word| Some(word) == call.arguments.operands.first();
    if let Some(file) = call.words.iter().position(is_file) {
        analysis.command(&SimpleCommand {
            words: &call.words[file + 1..],
            env: call.env,
            stdin: call.stdin,
        });
    }
}

/// The operands together are a script. Those of `trap` after the first are signals.
pub fn evaluate(analysis: &mut Analysis, call: &Invocation) {
    let words = match call.arguments.operands.as_slice() {
        [first, ..] if call.program == "trap" => std::slice::from_ref(first),
        all => all,
    };
    analysis.script(&word::join(words), Dialect::Bash, call.env);
}
