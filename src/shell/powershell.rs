//! PowerShell and cmd.exe. There is no grammar here, only statements split at operators and brackets, so
//! read-only is kept for plain calls of listed cmdlets and for expressions that call and assign nothing.

use std::path::Path;

use super::apply::{Call, Use};
use super::expansion::lookup;
use super::word::{Value, Word};
use super::{Analysis, Class, Env, Reach, files, glob};

const READING: &str = "get-childitem gci ls dir get-content gc cat type get-item gi get-itemproperty gp get-location gl pwd get-date get-process gps ps \
    get-service get-command gcm get-help get-member gm get-filehash get-acl get-alias get-variable get-psdrive get-host get-unique get-computerinfo \
    test-path resolve-path rvpa split-path join-path convert-path select-string sls select-object select where-object where ? sort-object sort \
    measure-object measure group-object group compare-object compare diff format-table ft format-list fl format-wide format-hex out-string out-host \
    out-null write-output write echo write-host write-verbose write-warning write-error convertto-json convertfrom-json convertto-csv \
    convertfrom-csv import-csv start-sleep sleep findstr if elseif else try catch finally exit return";
const DELETING: &str = "remove-item ri rm rmdir rd del erase";
const CLEARING: &str = "clear-content clc set-content sc clear-item";
const WRITING: &str = "out-file export-csv epcsv export-clixml tee-object tee";
const MOVING: &str = "move-item mi move mv rename-item rni ren rename";
const COPYING: &str = "copy-item cpi copy cp xcopy";
const CHANGING_FOLDER: &str = "set-location sl cd chdir push-location pushd";
/// Parameters whose value is neither a path nor a destination.
const VALUED: &str = "value encoding filter include exclude erroraction ea itemtype type inputobject delimiter width uri credential stream";
const HARMLESS_METHODS: &str = "tostring trim trimend trimstart split substring contains startswith endswith tolower toupper indexof round \
    adddays addhours addminutes exists readalltext readalllines getfiles getfilename";
const DESTROYING_METHODS: &str =
    "delete deletefile deletedirectory move moveto writealltext writealllines writeallbytes";

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

#[derive(Default)]
struct Statement {
    tokens: Vec<Token>,
    /// The character that ended it.
    end: char,
}

struct Token {
    text: String,
    is_quoted: bool,
    /// Single quotes keep `$` as it is.
    is_verbatim: bool,
}

impl Analysis {
    pub(super) fn powershell(&mut self, text: &str, env: &Env) {
        self.nested(|analysis| {
            let (mut env, mut inner) = (env.clone(), Vec::new());
            let statements = split(text, &mut inner);
            if statements.is_none() {
                analysis.unknown("the command could not be parsed with certainty");
            }
            inner
                .iter()
                .for_each(|text| analysis.powershell(text, &env));
            let statements = statements.unwrap_or_else(|| {
                split(&text.replace(['"', '\''], " "), &mut Vec::new()).unwrap_or_default()
            });
            for (position, statement) in statements.iter().enumerate() {
                if !analysis.is_out_of_time() {
                    analysis.statement(statement, statements.get(position + 1), &mut env);
                    analysis
                        .piped
                        .take_if(|_| matches!(statement.end, ';' | '\n' | '&'));
                }
            }
        });
    }

    fn statement(&mut self, statement: &Statement, next: Option<&Statement>, env: &mut Env) {
        let mut tokens = Vec::new();
        let mut rest = statement.tokens.iter();
        while let Some(token) = rest.next() {
            match token.text.as_str() {
                operator @ (">" | ">>") if !token.is_quoted => match rest.next() {
                    Some(file) if is_among("$null nul &1 &2", &file.text.to_lowercase()) => {}
                    file => self.redirect(
                        operator,
                        &file.map_or(Word::unknown(), |file| word(file, env)),
                        env,
                    ),
                },
                _ => tokens.push(token),
            }
        }
        if let Some(last) = tokens
            .last()
            .filter(|last| statement.end == '(' && !last.is_quoted)
        {
            self.method(&last.text, next.and_then(|next| next.tokens.first()), env);
        }
        let is_assignment = |token: &&Token| !token.is_quoted && token.text.ends_with('=');
        if let Some(at) = tokens
            .iter()
            .position(is_assignment)
            .filter(|_| tokens[0].text.starts_with(['$', '[', '.']) || is_assignment(&tokens[0]))
        {
            let name = tokens[0].text.to_lowercase();
            if at != 1
                || !name
                    .chars()
                    .skip(1)
                    .all(|letter| letter.is_alphanumeric() || letter == '_')
                || !name.starts_with('$')
            {
                self.unknown("an assignment may change a file or the environment");
            }
            let value = match tokens[at + 1..] {
                [only] if only.is_quoted => Value::Text(word(only, env).text()),
                _ => Value::unknown_line(),
            };
            env.set(name.trim_start_matches('$'), value);
            tokens.drain(..=at);
        }
        let is_invoked = tokens
            .first()
            .is_some_and(|first| !first.is_quoted && is_among("& .", &first.text));
        if is_invoked {
            self.unknown("the call operator runs something");
            tokens.remove(0);
        }
        let Some((first, arguments)) = tokens.split_first() else {
            return;
        };
        let is_path = first.text.starts_with("./")
            || first.text.starts_with(".\\")
            || first.text.starts_with("..");
        let is_value = first.is_quoted
            || first
                .text
                .starts_with(['$', '[', '-', '.', '@', '!', ',', '+', '*', '/'])
                && !is_path
            || first.text.parse::<f64>().is_ok();
        if is_value && !is_invoked {
            if first.text.starts_with('/') && first.text.len() > 1
                || first.text.starts_with('.') && first.text.contains(['/', '\\'])
            {
                self.unknown("a program may change files");
            }
            return;
        }
        self.cmdlet(&first.text, arguments, statement.end, env);
    }

    /// `text` is what stands before an opening parenthesis.
    fn method(&mut self, text: &str, argument: Option<&Token>, env: &Env) {
        let Some((_, name)) = text.rsplit_once(['.', ':']) else {
            return;
        };
        let name = name.to_lowercase();
        if is_among(DESTROYING_METHODS, &name) {
            self.destructive(".NET", "deletes or overwrites files");
            let path = argument.filter(|argument| argument.is_quoted && text.contains("::"));
            self.add_target(
                &path.map_or(Word::unknown(), |path| word(path, env)),
                env,
                Reach::Whole,
            );
        } else if !is_among(HARMLESS_METHODS, &name) {
            self.unknown("a method may change files");
        }
    }

    fn cmdlet(&mut self, written: &str, tokens: &[&Token], end: char, env: &mut Env) {
        let name = written
            .rsplit("Management\\")
            .next()
            .unwrap_or(written)
            .to_lowercase();
        let (mut paths, mut destination, mut switches) = (Vec::new(), None, Vec::new());
        let mut rest = tokens.iter();
        while let Some(token) = rest.next() {
            let lower = token.text.to_lowercase();
            let Some(parameter) = lower.strip_prefix('-').filter(|_| !token.is_quoted) else {
                let is_cmd_switch = lower.starts_with('/')
                    && (lower.len() == 2 || lower.starts_with("/a:") || lower == "/mir");
                if is_cmd_switch {
                    switches.push(lower)
                } else {
                    paths.push(word(token, env))
                }
                continue;
            };
            let (parameter, attached) = parameter
                .split_once(':')
                .map_or((parameter, None), |(name, value)| (name, Some(value.len())));
            let attached = attached.map(|length| {
                word(
                    &Token {
                        text: token.text[token.text.len().saturating_sub(length)..].into(),
                        ..**token
                    },
                    env,
                )
            });
            let is_short_for = |names: &str| {
                parameter.len() > 1
                    && names
                        .split_whitespace()
                        .any(|known| known.starts_with(parameter))
            };
            let mut value = || {
                attached
                    .clone()
                    .or_else(|| rest.next().map(|token| word(token, env)))
            };
            match () {
                () if is_short_for("path literalpath filepath") => {
                    paths.splice(..0, value()).for_each(drop)
                }
                () if is_short_for("destinationpath newname outfile") => destination = value(),
                () if is_short_for(VALUED) && !is_short_for("force") => _ = value(),
                () => switches.push(if attached.is_some() {
                    lower.clone()
                } else {
                    parameter.to_string()
                }),
            }
        }
        let has = |switch: &str| {
            switches
                .iter()
                .any(|given| given.len() > 1 && switch.starts_with(given.as_str()))
        };
        let start = env.clone();
        let usage = Use {
            program: written,
            words: &[],
            arguments: Default::default(),
            env: &start,
            stdin: None,
        };
        // Paths can also come down the pipeline, or from an expression in parentheses.
        let piped = if self.piped.is_some() && end != '(' {
            Word::found()
        } else {
            Word::unknown()
        };
        let or_unknown = |paths: &[Word]| {
            if paths.is_empty() || end == '(' {
                [paths, std::slice::from_ref(&piped)].concat()
            } else {
                paths.to_vec()
            }
        };
        let first = or_unknown(&paths[..paths.len().min(1)]);
        match name.as_str() {
            // Outside Windows PowerShell's own aliases, this is the program, which can write.
            "sort"
                if switches
                    .iter()
                    .any(|switch| switch == "o" || switch == "/o")
                    || paths.iter().any(|path| path.text().starts_with('/')) =>
            {
                self.overwrite(written, &Word::unknown(), env)
            }
            "get-childitem" | "gci" | "ls" | "dir" if end == '|' => {
                self.note_listing(paths.iter(), env)
            }
            _ if is_among(READING, &name) => {}
            "foreach-object" | "foreach" | "%" if tokens.is_empty() && end == '{' => {}
            _ if has("whatif") => self.may_change(&usage, "may change files"),
            _ if is_among(DELETING, &name) => {
                self.destroy(&usage, &or_unknown(&paths), Reach::Whole);
                self.note_sweeps(&paths, env, Reach::Whole);
            }
            _ if is_among(CLEARING, &name) && !name.starts_with('s') => {
                self.destroy(&usage, &or_unknown(&paths), Reach::Content)
            }
            _ if has("append") || has("noclobber") => self.may_change(&usage, "may change files"),
            _ if is_among(CLEARING, &name) || is_among(WRITING, &name) => {
                self.overwrite(written, &first[0], env)
            }
            "new-item" | "ni" if has("force") => {
                self.may_change(&usage, "creates a file");
                self.overwrite(written, &first[0], env);
            }
            "expand-archive" if has("force") => files::extract_into(
                self,
                &usage,
                destination
                    .as_ref()
                    .or(paths.get(1))
                    .unwrap_or(&Word::literal(".")),
            ),
            "robocopy" if has("/mir") => {
                self.destroy(&usage, paths.get(1..2).unwrap_or_default(), Reach::Whole)
            }
            "invoke-webrequest" | "iwr" | "invoke-restmethod" | "irm" => {
                self.risk.uses_network = true;
                self.may_change(&usage, "may change files");
                destination
                    .iter()
                    .for_each(|file| self.overwrite(written, file, env));
            }
            _ if is_among(MOVING, &name) || is_among(COPYING, &name) => {
                let destination = destination
                    .or_else(|| paths.pop())
                    .unwrap_or(Word::unknown());
                let sources: Vec<Word> = or_unknown(&paths)
                    .iter()
                    .flat_map(|path| {
                        glob::expand(path, env.cwd.as_deref()).unwrap_or(vec![Word::unknown()])
                    })
                    .collect();
                if is_among(MOVING, &name) {
                    self.destroy(&usage, &sources, Reach::Moved);
                }
                self.may_change(&usage, "creates files");
                files::land(self, &usage, &sources, &destination);
            }
            _ if is_among(CHANGING_FOLDER, &name) => env.cwd = usage.locate(&first[0]),
            "pop-location" | "popd" => env.cwd = None,
            "invoke-expression" | "iex" => {
                self.may_change(&usage, "runs text");
                tokens
                    .iter()
                    .for_each(|token| self.powershell(&token.text, env));
            }
            "cmd" | "cmd.exe" | "powershell" | "powershell.exe" | "pwsh" | "pwsh.exe" => {
                let words: Vec<Word> = tokens
                    .iter()
                    .map(|token| Word::literal(&token.text))
                    .collect();
                from_bash(
                    self,
                    &Use {
                        program: name.trim_end_matches(".exe"),
                        words: &words,
                        ..usage
                    },
                );
            }
            _ => {
                let extra = (end == '(').then(Word::unknown);
                let words = [Word::literal(written)]
                    .into_iter()
                    .chain(
                        tokens
                            .iter()
                            .map(|token| Word::literal(&word(token, env).text())),
                    )
                    .chain(extra);
                self.call(&Call {
                    words: &words.collect::<Vec<_>>(),
                    env,
                    stdin: None,
                });
            }
        }
    }
}

/// `powershell -Command ...`, or a cmdlet typed straight into bash.
pub fn from_bash(analysis: &mut Analysis, usage: &Use) {
    if usage.program == "cmd" {
        return cmd(analysis, usage);
    }
    let words: Vec<String> = usage.words.iter().map(Word::text).collect();
    if usage.program.contains('-') {
        let quoted = words.iter().map(|word| {
            if word.contains(' ') {
                format!("'{word}'")
            } else {
                word.clone()
            }
        });
        analysis.may_change(usage, "may change files");
        return analysis.powershell(
            &format!("{} {}", usage.program, quoted.collect::<Vec<_>>().join(" ")),
            usage.env,
        );
    }
    let is_command = |word: &String| word.len() > 1 && "-command".starts_with(&word.to_lowercase());
    let is_plain = |word: &String| {
        is_among(
            "-noprofile -nop -nologo -noninteractive",
            &word.to_lowercase(),
        )
    };
    let start = words.iter().position(is_command).map(|at| at + 1);
    if start.is_none_or(|start| !words[..start - 1].iter().all(is_plain)) {
        analysis.may_change(usage, "runs a script");
    }
    let start = start.unwrap_or_else(|| words.iter().take_while(|word| is_plain(word)).count());
    analysis.powershell(&words[start..].join(" "), usage.env);
}

/// cmd's commands are close enough to PowerShell's aliases, but not to be called read-only.
pub fn cmd(analysis: &mut Analysis, usage: &Use) {
    analysis.raise(Class::Unknown, "cmd", || "cmd runs a command".into());
    let words = usage
        .words
        .iter()
        .map(Word::text)
        .skip_while(|word| !is_among("/c /k //c", &word.to_lowercase()))
        .skip(1)
        .collect::<Vec<_>>();
    let quoted = words.iter().map(|word| {
        if words.len() > 1 && word.contains(' ') {
            format!("\"{word}\"")
        } else {
            word.clone()
        }
    });
    let line = quoted.collect::<Vec<_>>().join(" ").replace('&', ";");
    let parts = line.split('%').enumerate().map(|(position, part)| {
        if position % 2 == 1 {
            format!("${{env:{part}}}")
        } else {
            part.into()
        }
    });
    analysis.powershell(&parts.collect::<String>(), usage.env);
}

/// A token as a path: variables filled in, `\` as `/`.
fn word(token: &Token, env: &Env) -> Word {
    let mut parts = token.text.split('$');
    let mut text = if token.is_verbatim {
        token.text.clone()
    } else {
        parts.next().unwrap_or_default().to_string()
    };
    for part in parts.filter(|_| !token.is_verbatim) {
        let (name, rest) = match part
            .strip_prefix('{')
            .and_then(|braced| braced.split_once('}'))
        {
            Some(split) => split,
            None => part.split_at(
                part.find(|letter: char| !letter.is_alphanumeric() && !"_:".contains(letter))
                    .unwrap_or(part.len()),
            ),
        };
        let lower = name.to_lowercase();
        let value = match lower.as_str() {
            "home" | "env:userprofile" | "env:home" => lookup("HOME", env),
            "pwd" => lookup("PWD", env),
            "" | "_" | "psitem" => Value::unknown_line(),
            _ if lower.starts_with("env:") => lookup(&name[4..], env),
            _ => env
                .variables
                .get(&lower)
                .cloned()
                .unwrap_or_else(Value::unknown),
        };
        match value {
            Value::Text(value) => text += &value,
            Value::Matches(_) => text.push(Word::unknown_variable()),
        }
        text += rest;
    }
    let text = crate::config::locations::expand_home(Path::new(&text.replace('\\', "/")))
        .to_string_lossy()
        .into_owned();
    Word::with_wildcards(&if crate::platform::IS_WINDOWS {
        text.replace('\\', "/")
    } else {
        text
    })
}

/// `None` if a quote is never closed. The text of each `$(...)` inside a string goes to `inner`.
fn split(text: &str, inner: &mut Vec<String>) -> Option<Vec<Statement>> {
    // PowerShell takes typographic quotes and dashes for plain ones.
    let text = text
        .replace(['\u{2018}', '\u{2019}', '\u{201a}', '\u{201b}'], "'")
        .replace(['\u{201c}', '\u{201d}', '\u{201e}'], "\"")
        .replace(['\u{2013}', '\u{2014}'], "-");
    let (mut statements, mut rest) = (vec![Statement::default()], text.as_str());
    let mut is_joined = false;
    while let Some(character) = rest.chars().next() {
        let current = statements.last_mut()?;
        let mut push = |text: &str, quote: Option<char>, joins: bool| match current
            .tokens
            .last_mut()
            .filter(|_| joins)
        {
            Some(last) => (last.text += text, last.is_verbatim &= quote == Some('\'')).0,
            None => current.tokens.push(Token {
                text: text.into(),
                is_quoted: quote.is_some(),
                is_verbatim: quote == Some('\''),
            }),
        };
        let was_joined = std::mem::replace(&mut is_joined, false);
        let length = match character {
            '<' if rest.starts_with("<#") => rest.find("#>")? + 2,
            '#' if !was_joined => rest.find(['\n', '\r']).unwrap_or(rest.len()),
            '@' if rest[1..].starts_with(['\'', '"']) => {
                let end = rest.find(&format!("\n{}@", &rest[1..2]))?;
                inner.extend(
                    rest[..end]
                        .split_once("$(")
                        .filter(|_| &rest[1..2] == "\"")
                        .map(|(_, after)| after.to_string()),
                );
                push(&rest[2..end], Some('\''), false);
                end + 3
            }
            '\'' | '"' => {
                let mut characters = rest.char_indices().skip(1);
                let end = loop {
                    match characters.next()? {
                        (_, '`') if character == '"' => _ = characters.next(),
                        (at, '$') if character == '"' && rest[at + 1..].starts_with('(') => {
                            let length = super::expansion::balanced(
                                &rest[at + 2..].replace('\\', "/"),
                                '(',
                                ')',
                            );
                            inner.push(rest[at + 2..at + 2 + length].into());
                            characters.find(|(next, _)| *next >= at + 2 + length)?;
                        }
                        (at, found) if found == character => break at,
                        _ => {}
                    }
                };
                push(&rest[1..end], Some(character), was_joined);
                is_joined = true;
                end + 1
            }
            '`' => {
                let escaped = rest[1..]
                    .chars()
                    .next()
                    .map_or("", |next| &rest[1..=next.len_utf8()]);
                is_joined = !escaped.starts_with(['\n', '\r']);
                if is_joined {
                    push(escaped, None, was_joined);
                }
                1 + escaped.len() + usize::from(rest[1..].starts_with("\r\n"))
            }
            '$' if rest.starts_with("${") => {
                let end = rest.find('}')? + 1;
                push(&rest[..end], None, was_joined);
                is_joined = true;
                end
            }
            '>' | '1'..='6' | '*'
                if character == '>' || (!was_joined && rest[1..].starts_with('>')) =>
            {
                let start = usize::from(character != '>');
                let end = start
                    + if rest[start..].starts_with(">>") {
                        2
                    } else {
                        1
                    };
                push(&rest[start..end], None, false);
                let merges = rest[end..].starts_with("&1") || rest[end..].starts_with("&2");
                if merges {
                    push("&1", None, false);
                }
                end + 2 * usize::from(merges)
            }
            '&' if current.tokens.is_empty() && !rest.starts_with("&&") => {
                current.tokens.push(Token {
                    text: "&".into(),
                    is_quoted: false,
                    is_verbatim: false,
                });
                1
            }
            ';' | '|' | '&' | '\n' | '\r' | '(' | ')' | '{' | '}' => {
                current.end = character;
                statements.push(Statement::default());
                if rest.starts_with("&&") { 2 } else { 1 }
            }
            ',' => 1,
            _ if character.is_whitespace() => character.len_utf8(),
            _ => {
                // In `$a=1` the sign stands alone; in `--format=x` it does not.
                let assigns = character == '='
                    && current.tokens.len() == 1
                    && current.tokens[0].text.starts_with(['$', '[']);
                match current.tokens.last_mut().filter(|_| was_joined && !assigns) {
                    Some(last) => last.text.push(character),
                    None => current.tokens.push(Token {
                        text: character.into(),
                        is_quoted: false,
                        is_verbatim: false,
                    }),
                }
                is_joined = !assigns;
                character.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    Some(statements)
}
