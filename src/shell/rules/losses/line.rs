//! Splits the arguments of a tool of which only a few options are known. Unlike the rules for files it keeps
//! every option, and takes none for an abbreviation.

use crate::shell::syntax::scan::is_among;
use crate::shell::syntax::word::Word;

const SWITCHES: &str = "-f --force -r -R --recursive -y --yes -v --volumes";

/// What `-abc` means.
#[derive(Clone, Copy, PartialEq)]
pub enum SingleDash {
    Letters,
    /// One option, whose case and number of dashes do not matter. The tables write it `-abc`.
    Name,
}

#[derive(Clone, Copy)]
pub struct OptionGrammar<'a> {
    /// The options that take a value. One whose value has to be attached ends in `?`.
    pub valued: &'a str,
    pub single_dash: SingleDash,
}

#[derive(Clone)]
pub struct LineOperand {
    pub text: String,
    /// It follows an option that may take a value, for all we know.
    pub may_be_value: bool,
    /// That option hardly ever takes one.
    pub follows_switch: bool,
}

#[derive(Default)]
pub struct ToolLine {
    pub options: Vec<(String, Option<String>)>,
    pub operands: Vec<LineOperand>,
}

pub fn is_option(word: &Word) -> bool {
    let escaped = word.escaped();
    escaped.len() > 1 && escaped.starts_with('-')
}

impl ToolLine {
    pub fn parse(words: &[Word], grammar: OptionGrammar) -> Self {
        let mut line = Self::default();
        let mut may_be_value = false;
        let mut rest = words;
        while let [word, later @ ..] = rest {
            if word.escaped() == "--" {
                rest = later;
                may_be_value = false;
            } else if is_option(word) {
                rest = line.take_option(rest, grammar);
                may_be_value = matches!(line.options.last(), Some((_, None)));
            } else {
                let last = line.options.last();
                line.operands.push(LineOperand {
                    text: word.text(),
                    may_be_value,
                    follows_switch: last.is_some_and(|(name, _)| is_among(SWITCHES, name)),
                });
                rest = later;
                may_be_value = false;
            }
        }
        line
    }

    /// Takes the option that `words` start with, and returns the words after it and its value.
    pub fn take_option<'w>(&mut self, words: &'w [Word], grammar: OptionGrammar) -> &'w [Word] {
        let text = words[0].text();
        let (name, attached) = match text.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (text.as_str(), None),
        };
        if grammar.single_dash == SingleDash::Name {
            let name = format!("-{}", name.trim_start_matches('-').to_lowercase());
            return self.add(name, attached, &words[1..], grammar);
        }
        if name.starts_with("--") || (name.len() > 2 && is_among(grammar.valued, name)) {
            return self.add(name.into(), attached, &words[1..], grammar);
        }
        for (at, letter) in text.char_indices().skip(1) {
            let name = format!("-{letter}");
            let after = &text[at + letter.len_utf8()..];
            if after.is_empty() {
                return self.add(name, None, &words[1..], grammar);
            }
            if is_among(grammar.valued, &name) || is_among(grammar.valued, &format!("{name}?")) {
                let value = after.strip_prefix('=').unwrap_or(after);
                return self.add(name, Some(value), &words[1..], grammar);
            }
            self.options.push((name, None));
        }
        &words[1..]
    }

    fn add<'w>(
        &mut self,
        name: String,
        attached: Option<&str>,
        later: &'w [Word],
        grammar: OptionGrammar,
    ) -> &'w [Word] {
        match later {
            [value, rest @ ..] if attached.is_none() && is_among(grammar.valued, &name) => {
                self.options.push((name, Some(value.text())));
                rest
            }
            _ => {
                self.options.push((name, attached.map(String::from)));
                later
            }
        }
    }

    /// Whether any of the options is given, and not turned off as in `--dry-run=none`.
    pub fn has(&self, options: &str) -> bool {
        self.options.iter().any(|(name, value)| {
            is_among(options, name) && !matches!(value.as_deref(), Some("false" | "none"))
        })
    }

    pub fn values<'a>(&'a self, options: &'a str) -> impl Iterator<Item = &'a str> {
        let given = self.options.iter();
        given
            .filter(move |(name, _)| is_among(options, name))
            .filter_map(|(_, value)| value.as_deref())
    }

    pub fn value<'a>(&'a self, options: &'a str) -> Option<&'a str> {
        self.values(options).last()
    }

    /// The operands after the subcommand, if it is the one that `path` describes. See `LossRule::path`.
    pub fn after(&self, path: &str) -> Option<&[LineOperand]> {
        let (path, is_anywhere) = match path.strip_prefix("... ") {
            Some(path) => (path, true),
            None => (path, false),
        };
        let mut rest = self.operands.as_slice();
        for pattern in path.split_whitespace() {
            let at = rest.iter().position(|word| fits(pattern, &word.text))?;
            if !is_anywhere && !rest[..at].iter().all(|word| word.may_be_value) {
                return None;
            }
            rest = &rest[at + 1..];
        }
        Some(rest)
    }
}

/// Whether the word is one of the alternatives in the pattern, each of which may end in `*`.
pub fn fits(pattern: &str, word: &str) -> bool {
    // As in `mix do ecto.drop, ecto.create`.
    let word = word.trim_end_matches(',');
    pattern.split('|').any(|one| match one.strip_suffix('*') {
        Some(start) => word.starts_with(start),
        None => word == one,
    })
}
