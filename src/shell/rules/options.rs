//! Tells options from operands, the way getopt does.

use crate::shell::syntax::scan::before;
use crate::shell::syntax::word::Word;

#[derive(Clone, Copy, PartialEq)]
pub enum OptionPlace {
    /// Most programs take options after operands too.
    Anywhere,
    /// The words after a wrapper's first operand belong to the command that it runs.
    BeforeOperands,
}

/// The options of one program, each written as in a rule: `-v`, `--output=` or `--color?`.
pub struct KnownOptions {
    pub all: Vec<&'static str>,
    /// Those among them that name a file to write.
    pub writing: Vec<&'static str>,
    pub place: OptionPlace,
}

impl KnownOptions {
    fn exactly(&self, name: &str) -> Option<&'static str> {
        self.all.iter().copied().find(|known| bare(known) == name)
    }

    /// Long options may be cut short. If several fit, one that writes a file is assumed.
    fn abbreviated(&self, name: &str) -> Option<&'static str> {
        if name.len() <= "--".len() {
            return None;
        }
        let fits = |known: &&str| known.starts_with(name);
        let writing = self.writing.iter().copied().find(fits);
        writing.or_else(|| self.all.iter().copied().rfind(fits))
    }
}

/// The name of an option, without the mark that says that it takes a value.
fn bare(known: &str) -> &str {
    known.trim_end_matches(['=', '?'])
}

#[derive(Default)]
pub struct ParsedArguments {
    /// Each under its full name, with its value.
    pub options: Vec<(&'static str, Option<Word>)>,
    pub operands: Vec<Word>,
    /// How many operands came before `--`, if there was one.
    pub before_separator: Option<usize>,
    /// The last option that the rule does not name.
    pub unknown_option: Option<String>,
    /// Some word might turn out to be an option when the command runs.
    pub may_hide_option: bool,
}

type RemainingWords<'a> = std::slice::Iter<'a, Word>;

impl ParsedArguments {
    pub fn parse(words: &[Word], known: &KnownOptions) -> Self {
        let mut parsed = Self::default();
        let mut rest = words.iter();
        while let Some(word) = rest.next() {
            let text = word.text();
            if text == "--" {
                parsed.note_separator(rest.as_slice());
                break;
            }
            parsed.may_hide_option |= word.may_be_option();
            if text.len() > 1 && text.starts_with('-') {
                parsed.take_option(word, known, &mut rest);
                continue;
            }
            parsed.operands.push(word.clone());
            if known.place == OptionPlace::BeforeOperands {
                break;
            }
        }
        parsed.operands.extend(rest.cloned());
        parsed
    }

    fn note_separator(&mut self, later: &[Word]) {
        self.before_separator = Some(self.operands.len());
        // An unknown option may have taken `--` as its value, and then more options can follow.
        if self.unknown_option.is_some() {
            self.may_hide_option |= later.iter().any(|word| word.text().starts_with('-'));
        }
    }

    fn take_option(&mut self, word: &Word, known: &KnownOptions, rest: &mut RemainingWords) {
        let text = word.text();
        let name = before(&text, &['=']);
        // Some programs have long options with one dash, such as `-plist`.
        let is_long = text.starts_with("--") || (name.len() > 2 && known.exactly(name).is_some());
        if !is_long {
            return self.take_letters(word, known, rest);
        }
        match known.exactly(name).or_else(|| known.abbreviated(name)) {
            Some(option) if name == text => self.add(option, None, rest),
            Some(option) => self.add(option, Some(word.skip(name.len() + 1)), rest),
            None => self.unknown_option = Some(name.into()),
        }
    }

    /// Takes a group such as `-rf` or `-n5`.
    fn take_letters(&mut self, word: &Word, known: &KnownOptions, rest: &mut RemainingWords) {
        let text = word.text();
        for (at, letter) in text.char_indices().skip(1) {
            let name = format!("-{letter}");
            let end = at + letter.len_utf8();
            match known.exactly(&name) {
                Some(option) if option.ends_with(['=', '?']) && end < text.len() => {
                    return self.add(option, Some(word.skip(end)), rest);
                }
                Some(option) => self.add(option, None, rest),
                // A count, as in `head -5`.
                None if letter.is_ascii_digit() => {}
                None => self.unknown_option = Some(name),
            }
        }
    }

    fn add(&mut self, option: &'static str, attached: Option<Word>, rest: &mut RemainingWords) {
        let value = match attached {
            None if option.ends_with('=') => rest.next().cloned(),
            attached => attached,
        };
        self.may_hide_option |= value.as_ref().is_some_and(Word::may_split);
        self.options.push((bare(option), value));
    }

    /// Whether every option on the line is one that the rule names.
    pub fn are_all_understood(&self) -> bool {
        self.unknown_option.is_none() && !self.may_hide_option
    }

    /// Whether any of the options, such as `"-f --force"`, was given. The rule has to name them.
    pub fn has(&self, options: &str) -> bool {
        self.options
            .iter()
            .any(|(name, _)| is_one_of(name, options))
    }

    pub fn values<'a>(&'a self, options: &'a str) -> impl Iterator<Item = &'a Word> {
        self.options
            .iter()
            .filter(move |(name, _)| is_one_of(name, options))
            .filter_map(|(_, value)| value.as_ref())
    }

    /// The last of the [`values`](Self::values).
    pub fn value<'a>(&'a self, options: &'a str) -> Option<&'a Word> {
        self.values(options).last()
    }
}

fn is_one_of(name: &str, options: &str) -> bool {
    options.split_whitespace().any(|known| bare(known) == name)
}
