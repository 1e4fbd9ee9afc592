//! Inline code in other languages. It is never read-only; calls that plainly delete make it destructive.

use super::apply::Use;
use super::expansion::closing;
use super::word::Word;
use super::{Analysis, Dialect, Reach};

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

pub fn interpreter(analysis: &mut Analysis, usage: &Use) {
    if matches!(usage.words, [word] if ["-V", "-v"].contains(&word.escaped()))
        && usage.stdin.is_none()
        && (usage.words[0].escaped() == "-V") == usage.program.starts_with("py")
    {
        return;
    }
    analysis.may_change(usage, "runs code");
    let inline = usage
        .arguments
        .values("-c -e -E -p -r --eval --print")
        .map(Word::text);
    let evaluated = usage
        .arguments
        .operands
        .get(1)
        .filter(|_| usage.arguments.operands[0].text() == "eval")
        .map(Word::text);
    for code in inline.chain(evaluated).chain(usage.stdin.map(String::from)) {
        inspect(analysis, usage, &code);
    }
}

fn inspect(analysis: &mut Analysis, usage: &Use, code: &str) {
    for (names, reach) in [
        (DELETING, Reach::Whole),
        (MOVING, Reach::Moved),
        (TRUNCATING, Reach::Content),
    ] {
        for call in calls(code, names) {
            analysis.destroy(usage, &[call.path()], reach);
        }
    }
    for call in calls(code, WRITING) {
        analysis.overwrite(usage.program, &call.path(), usage.env);
    }
    for call in calls(code, &["open", "openSync"]) {
        let arguments = call.after.split([')', '\n']).next().unwrap_or_default();
        if ["'w", "\"w"].iter().any(|mode| {
            arguments.split(',').skip(1).any(|argument| {
                argument
                    .trim()
                    .trim_start_matches("mode=")
                    .starts_with(mode)
            })
        }) {
            analysis.overwrite(usage.program, &call.path(), usage.env);
        }
    }
    for call in calls(code, RUNNING) {
        // One string is a command line; a list of them is its words.
        let (mut rest, mut words) = (
            call.after.trim_start_matches(['(', '[', ' ', 'f']),
            Vec::new(),
        );
        while let Some((word, after)) = string_at(rest) {
            words.push(word);
            rest = after.trim_start_matches([',', '[', ' ']);
        }
        let is_complete =
            rest.starts_with([')', ']', ';', '{']) || rest.is_empty() || rest.starts_with("shell");
        let command = if words.len() == 1 {
            words[0].to_string()
        } else {
            shell_words::join(words)
        };
        analysis.script(
            &format!("{command}{}", if is_complete { "" } else { "$(rest)" }),
            Dialect::Bash,
            usage.env,
        );
    }
}

struct Found<'a> {
    before: &'a str,
    after: &'a str,
    is_method_of_path: bool,
}

/// Each place where one of the names is called. Perl and Ruby need no parentheses.
fn calls<'a>(code: &'a str, names: &'a [&str]) -> impl Iterator<Item = Found<'a>> {
    let is_name_part = |letter: char| letter.is_alphanumeric() || letter == '_';
    let places = names
        .iter()
        .flat_map(|name| code.match_indices(name))
        .take(1000);
    places.filter_map(move |(at, name)| {
        let (before, after) = (&code[..at], &code[at + name.len()..]);
        let is_called = after.starts_with('(')
            || (after.starts_with(' ')
                && (after.trim_start().starts_with(['"', '\'', '$', '@', '<'])
                    || after.starts_with(" glob")));
        let is_whole = name.starts_with(')') || !before.ends_with(is_name_part);
        (is_called && is_whole).then_some(Found {
            before,
            after,
            is_method_of_path: name.starts_with("write_") || after.starts_with("()"),
        })
    })
}

impl Found<'_> {
    /// The first argument, or the `Path("...")` before the call, if it is a plain string.
    fn path(&self) -> Word {
        let receiver = || {
            self.before
                .strip_suffix(").")
                .and_then(|before| before.rsplit_once("Path("))
                .and_then(|(_, argument)| string_at(argument))
        };
        let found = if self.is_method_of_path {
            receiver()
        } else {
            string_at(self.after.trim_start_matches(['(', ' ']))
        };
        let is_whole = |(text, after): &(&str, &str)| {
            !text.contains(['$', '\\'])
                && after
                    .trim_start()
                    .chars()
                    .next()
                    .is_none_or(|next| ",);".contains(next))
        };
        found
            .filter(is_whole)
            .map_or(Word::unknown(), |(text, _)| Word::literal(text))
    }
}

/// The string literal that starts `text`, and what follows it.
fn string_at(text: &str) -> Option<(&str, &str)> {
    let quote = text
        .chars()
        .next()
        .filter(|quote| "'\"`".contains(*quote))?;
    let end = 1 + closing(&text[1..], quote);
    Some((&text[1..end], text.get(end + 1..)?))
}

pub fn sqlite(analysis: &mut Analysis, usage: &Use) {
    analysis.may_change(usage, "may change a database");
    let Some((database, statements)) = usage.arguments.operands.split_first() else {
        return;
    };
    let sql = statements
        .iter()
        .map(Word::text)
        .chain(usage.stdin.map(String::from))
        .collect::<Vec<_>>()
        .join(";")
        .to_lowercase();
    if sql
        .split(';')
        .filter_map(|statement| statement.split_whitespace().next())
        .any(|verb| ["drop", "delete", "update", ".restore"].contains(&verb))
    {
        analysis.destroy(usage, std::slice::from_ref(database), Reach::Content);
    }
}
