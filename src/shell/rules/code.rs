//! Inline code in other languages. It is never read-only, and calls that plainly delete or
//! overwrite make it destructive.

use super::analysis::Analysis;
use super::invocation::Invocation;
use super::{code_paths, code_quotes};
use crate::shell::risk::Reach;
use crate::shell::syntax::dialect::Dialect;
use crate::shell::syntax::scan::{before, closing};
use crate::shell::syntax::word::{Value, Word};

/// How many mentions of each kind of function are looked at.
const MAX_MENTIONS: usize = 1000;

const DELETING: &[&str] = &[
    "os.remove",
    "os.removedirs",
    "rmtree",
    "remove_tree",
    "rmdir",
    "rmdirSync",
    "unlink",
    "unlinkSync",
    "rmSync",
    "fs.rm",
    "promises.rm",
    ").rm",
    "rm_rf",
    "rm_r",
    "rm_f",
    "FileUtils.rm",
    "File.delete",
    "Deno.remove",
    "Deno.removeSync",
    "removeSync",
    "emptyDirSync",
    "send2trash",
];
/// How a list of paths may start, after a function with no parentheses.
const LISTS: &[&str] = &[
    "glob",
    "for glob",
    "foreach glob",
    "for '",
    "map ",
    "grep ",
    "Dir.",
    "Dir[",
    "File.",
    "['",
    "[\"",
];
const MOVING: &[&str] = &[
    "os.rename",
    "os.replace",
    "shutil.move",
    "renameSync",
    "File.rename",
    "FileUtils.mv",
];
const TRUNCATING: &[&str] = &["os.truncate", "truncateSync"];
const WRITING: &[&str] = &[
    "writeFileSync",
    "writeFile",
    "File.write",
    "file_put_contents",
    "write_text",
    "write_bytes",
    "writeTextFileSync",
];
const RUNNING: &[&str] = &[
    "system",
    "execSync",
    "exec",
    "spawnSync",
    "popen",
    "Popen",
    "subprocess.run",
    "subprocess.call",
    "check_call",
    "check_output",
    "shell_exec",
];

pub fn interpreter(analysis: &mut Analysis, call: &Invocation) {
    if only_prints_version(call) {
        return;
    }
    analysis.may_change(call, "runs code");
    for code in inline_code(call) {
        let code = code_quotes::made_plain(call.program, &code);
        // Code can pass on what came before it, and what the commands that it runs print.
        analysis.named_paths.note_output_taken();
        judge_code(analysis, call, &code);
        analysis.named_paths.note_output_taken();
        if analysis.risk.unresolved
            && let Value::Text(home) = call.env.get("HOME")
        {
            for path in code_paths::paths_in(&code, &home) {
                analysis.named_paths.note(&path, call.env, &analysis.start);
            }
        }
    }
}

fn only_prints_version(call: &Invocation) -> bool {
    // To Python, `-v` means verbose.
    let is_python = call.program.starts_with("py");
    let option = if is_python { "-V" } else { "-v" };
    call.stdin.is_none() && matches!(call.words, [word] if word.escaped() == option)
}

fn inline_code(call: &Invocation) -> Vec<String> {
    let values = call.arguments.values("-c -e -E -p -r --eval --print");
    let mut texts: Vec<String> = values.map(Word::text).collect();
    // As in `deno eval CODE`.
    if let [subcommand, code, ..] = call.arguments.operands.as_slice()
        && subcommand.text() == "eval"
    {
        texts.push(code.text());
    }
    texts.extend(call.stdin.map(String::from));
    texts
}

fn judge_code(analysis: &mut Analysis, call: &Invocation, code: &str) {
    let changes_folder = code.contains("chdir");
    for (names, reach) in [
        (DELETING, Reach::Whole),
        (MOVING, Reach::Moved),
        (TRUNCATING, Reach::Content),
    ] {
        for found in calls_of(names, code) {
            analysis.destroy(call, &[found.path()], reach);
            if changes_folder || (reach == Reach::Whole && found.has_more_paths()) {
                analysis.add_target(&Word::unknown(), call.env, reach);
            }
        }
    }
    for found in calls_of(WRITING, code) {
        analysis.overwrite(call.program, &found.path(), call.env);
    }
    for found in calls_of(&["open", "openSync"], code) {
        if found.has_write_mode() {
            analysis.overwrite(call.program, &found.path(), call.env);
        }
    }
    for found in calls_of(RUNNING, code) {
        analysis.script(&found.command_line(), Dialect::Bash, call.env);
    }
}

/// Each place where one of the names is called.
fn calls_of<'a>(names: &'a [&str], code: &'a str) -> impl Iterator<Item = FunctionCall<'a>> {
    let mentions = names.iter().flat_map(|name| code.match_indices(name));
    mentions
        .take(MAX_MENTIONS)
        .map(|(at, name)| FunctionCall {
            before: &code[..at],
            name,
            after: &code[at + name.len()..],
        })
        .filter(|mention| mention.is_whole_name() && mention.has_arguments())
}

/// A function's name, with all the code on either side of it.
struct FunctionCall<'a> {
    before: &'a str,
    name: &'a str,
    after: &'a str,
}

impl FunctionCall<'_> {
    fn is_whole_name(&self) -> bool {
        let is_name_part = |letter: char| letter.is_alphanumeric() || letter == '_';
        self.name.starts_with(')') || !self.before.ends_with(is_name_part)
    }

    /// Perl and Ruby need no parentheses.
    fn has_arguments(&self) -> bool {
        match self.after.strip_prefix(' ') {
            Some(rest)
                if LISTS
                    .iter()
                    .any(|start| rest.trim_start().starts_with(start)) =>
            {
                true
            }
            Some(rest) => rest.trim_start().starts_with(['"', '\'', '$', '@', '<']),
            None => self.after.starts_with('('),
        }
    }

    /// The first argument, or the `Path("...")` before the call, if it is a plain string.
    fn path(&self) -> Word {
        let is_method_of_path = self.name.starts_with("write_") || self.after.starts_with("()");
        let string = if is_method_of_path {
            self.receiver()
        } else {
            string_at(self.after.trim_start_matches(['(', ' ']))
        };
        let Some((text, after)) = string else {
            return Word::unknown();
        };
        let after = after.trim_start();
        let is_whole_argument = after.is_empty() || after.starts_with([',', ')', ';']);
        if is_whole_argument && !text.contains(['$', '\\']) {
            Word::literal(text)
        } else {
            Word::unknown()
        }
    }

    /// Perl's `unlink` and Ruby's `File.delete` take any number of paths.
    fn has_more_paths(&self) -> bool {
        let first = string_at(self.after.trim_start_matches(['(', ' ']));
        let later = first.and_then(|(_, after)| after.trim_start().strip_prefix(','));
        later.is_some_and(|later| later.trim_start().starts_with(['\'', '"', '$', '@']))
    }

    /// The string in `Path("...").name`, and what follows it.
    fn receiver(&self) -> Option<(&str, &str)> {
        let (_, argument) = self.before.strip_suffix(").")?.rsplit_once("Path(")?;
        string_at(argument).filter(|(_, after)| after.trim().is_empty())
    }

    /// Whether an argument after the first is a mode such as `"w"` or `mode='wb'`.
    fn has_write_mode(&self) -> bool {
        let arguments = before(self.after, &[')', '\n']);
        arguments.split(',').skip(1).any(|argument| {
            let mode = argument.trim().trim_start_matches("mode=");
            mode.starts_with("'w") || mode.starts_with("\"w")
        })
    }

    /// The command that the call runs. One string is a command line, and several are its words.
    fn command_line(&self) -> String {
        let mut rest = self.after.trim_start_matches(['(', '[', ' ', 'f']);
        let mut strings = Vec::new();
        while let Some((string, after)) = string_at(rest) {
            strings.push(string);
            rest = after.trim_start_matches([',', '[', ' ']);
        }
        let command = match strings[..] {
            [line] => line.to_string(),
            _ => shell_words::join(strings),
        };
        let is_complete =
            rest.is_empty() || rest.starts_with([')', ']', ';', '{']) || rest.starts_with("shell");
        // A substitution stands for the part that the code computes.
        if is_complete {
            command
        } else {
            command + "$(rest)"
        }
    }
}

/// The string literal that starts `text`, and what follows it.
fn string_at(text: &str) -> Option<(&str, &str)> {
    let quote = text.chars().next()?;
    if !matches!(quote, '\'' | '"' | '`') {
        return None;
    }
    let end = 1 + closing(&text[1..], quote);
    Some((&text[1..end], text.get(end + 1..)?))
}

pub fn sqlite(analysis: &mut Analysis, call: &Invocation) {
    analysis.may_change(call, "may change a database");
    let Some((database, statements)) = call.arguments.operands.split_first() else {
        return;
    };
    let mut scripts: Vec<String> = statements.iter().map(Word::text).collect();
    scripts.extend(call.stdin.map(String::from));
    let sql = scripts.join(";").to_lowercase();
    let mut verbs = sql
        .split(';')
        .filter_map(|statement| statement.split_whitespace().next());
    if verbs.any(|verb| matches!(verb, "drop" | "delete" | "update" | ".restore")) {
        analysis.destroy(call, std::slice::from_ref(database), Reach::Content);
    }
}
