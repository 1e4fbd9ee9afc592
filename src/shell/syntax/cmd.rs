//! Respells a line of Windows' `cmd` as PowerShell, whose aliases have the names of its commands.

use super::scan::is_among;

/// These take switches such as `/s/q`, and `*.*` means every name to them.
const FILE_COMMANDS: &str = "rd rmdir del erase move copy ren rename cd chdir";

pub fn to_powershell(line: &str) -> String {
    // `cmd /c` drops a pair of quotes around the whole line.
    let inner = line
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    let line = inner.filter(|inner| inner.starts_with('"')).unwrap_or(line);
    let mut speller = CmdSpeller::default();
    let mut characters = line.chars().peekable();
    let mut is_quoted = false;
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => speller.word.push(character),
            '^' => speller.word.extend(characters.next()),
            '>' => {
                let appends = characters.next_if_eq(&'>').is_some();
                speller.start_redirect(if appends { ">>" } else { ">" });
                speller.word.extend(characters.next_if_eq(&'&'));
            }
            '|' if characters.next_if_eq(&'|').is_none() => speller.end_command("|"),
            '&' | '|' | '\n' => speller.end_command(";"),
            '(' if speller.word.is_empty() => {
                speller.open_groups += 1;
                speller.end_command(";");
            }
            ')' if speller.open_groups > 0 => {
                speller.open_groups -= 1;
                speller.end_command(";");
            }
            ' ' | '\t' | '\r' | ',' | ';' => speller.end_word(),
            _ => speller.word.push(character),
        }
    }
    speller.end_command("");
    speller.script
}

#[derive(Default)]
struct CmdSpeller {
    script: String,
    word: String,
    words: Vec<String>,
    /// A redirect that still needs its file.
    operator: Option<&'static str>,
    redirects: String,
    open_groups: usize,
}

impl CmdSpeller {
    fn start_redirect(&mut self, operator: &'static str) {
        if is_among("1 2", &self.word) {
            self.word.clear();
        }
        self.end_word();
        self.operator = Some(operator);
    }

    fn end_word(&mut self) {
        let word = std::mem::take(&mut self.word);
        if word.is_empty() {
            return;
        }
        match self.operator.take() {
            Some(operator) => self.redirects += &format!(" {operator} {}", spell(&word)),
            None => self.words.push(word),
        }
    }

    fn end_command(&mut self, separator: &str) {
        self.end_word();
        let words = std::mem::take(&mut self.words);
        if let [name, arguments @ ..] = without_conditions(&words) {
            self.script += &spell_command(name.trim_start_matches('@'), arguments);
        }
        self.script += &std::mem::take(&mut self.redirects);
        self.script += separator;
    }
}

/// The command that an `if`, `else`, `do` or `call` leads to. Every branch is taken to run.
fn without_conditions(mut words: &[String]) -> &[String] {
    let mut is_in_condition = false;
    while let Some(first) = words.first() {
        let lower = first.trim_start_matches('@').to_lowercase();
        let length = match lower.as_str() {
            "if" | "else" | "do" | "call" => 1,
            _ if !is_in_condition => break,
            "not" | "/i" => 1,
            "exist" | "defined" | "errorlevel" => 2,
            _ if lower.contains("==") => 1,
            _ => 3,
        };
        is_in_condition = is_among("if not /i", &lower);
        words = &words[length.min(words.len())..];
    }
    words
}

fn spell_command(written: &str, arguments: &[String]) -> String {
    let lower = written.to_lowercase();
    // A switch needs no space before it, as in `rd/s`.
    let (name, attached) = lower.split_at(lower.find('/').unwrap_or(lower.len()));
    if !is_among(FILE_COMMANDS, name) {
        let spelled: Vec<String> = arguments.iter().map(|word| spell(word)).collect();
        return format!("& {} {}", spell(written), spelled.join(" "));
    }
    let (switches, mut paths): (Vec<String>, Vec<String>) =
        arguments.iter().cloned().partition(|word| is_switch(word));
    let switches = switches.concat().to_lowercase() + attached;
    let goes_deep = is_among("del erase", name) && switches.contains("/s");
    // `cd` needs no quotes around a name with spaces.
    if is_among("cd chdir", name) {
        paths = vec![paths.join(" ")];
    }
    // With no destination, these use the current folder.
    if is_among("move copy", name) && paths.len() == 1 {
        paths.push(".".into());
    }
    let mut command = name.to_string();
    for path in paths {
        let path = path.replace("*.*", "*");
        command += &format!(" {}", spell(&path));
        if goes_deep {
            let (folder, file) = path.split_at(path.rfind(['\\', '/']).map_or(0, |at| at + 1));
            command += &format!(" {}", spell(&format!("{folder}**/{file}")));
        }
    }
    command
}

/// Such as `/s`, `/s/q`, `/-y` or `/a:h`.
fn is_switch(word: &str) -> bool {
    let is_one = |part: &str| {
        part.trim_start_matches('-').len() == 1 || part.to_lowercase().starts_with("a:")
    };
    word.starts_with('/') && word.trim_start_matches('/').split('/').all(is_one)
}

/// The word as one PowerShell token, with `%NAME%` as a variable.
fn spell(word: &str) -> String {
    let mut text = String::new();
    let mut rest = word;
    while let Some((start, after)) = rest.split_once('%') {
        text += start;
        rest = match after.split_once('%') {
            Some((name, later)) if name.eq_ignore_ascii_case("cd") => {
                text += "${pwd}";
                later
            }
            Some((name, later)) => {
                text += &format!("${{env:{name}}}");
                later
            }
            // The variable of a `for` loop, whose value is not followed.
            None => {
                text += "${}";
                after
            }
        };
    }
    text += rest;
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_./\\:*?".contains(letter);
    if text.chars().all(is_plain) {
        text
    } else {
        format!("\"{text}\"")
    }
}
