//! Tells options from operands, the way getopt does.

use super::rule::Rule;
use super::word::Word;

#[derive(Default)]
pub struct Arguments {
    /// Each under its full name, with its value.
    pub options: Vec<(String, Option<Word>)>,
    pub operands: Vec<Word>,
    /// How many operands came before `--`, if there was one.
    pub before_separator: Option<usize>,
    /// An option that the rule does not name.
    pub stranger: Option<String>,
    /// A word that is not known and might be an option.
    pub has_doubt: bool,
}

impl Arguments {
    /// A wrapper's options end at its first operand; most programs take them anywhere.
    pub fn parse(words: &[Word], rule: &Rule, stops_at_operand: bool) -> Self {
        let (mut parsed, mut rest) = (Self::default(), words.iter());
        while let Some(word) = rest.next() {
            let text = word.text();
            if text == "--" {
                parsed.before_separator = Some(parsed.operands.len());
                // An option that we do not know may have taken `--` as its value.
                parsed.has_doubt |= parsed.stranger.is_some()
                    && rest.clone().any(|word| word.text().starts_with('-'));
                break;
            }
            parsed.has_doubt |= word.may_be_option();
            if text.len() > 1 && text.starts_with('-') {
                parsed.option(word, &text, rule, &mut rest);
                continue;
            }
            parsed.operands.push(word.clone());
            if stops_at_operand {
                break;
            }
        }
        parsed.operands.extend(rest.cloned());
        parsed
    }

    fn option(&mut self, word: &Word, text: &str, rule: &Rule, rest: &mut std::slice::Iter<Word>) {
        let bare = |known: &'static str| known.trim_end_matches(['=', '?']);
        let exactly = |name: &str| rule.known_options().find(|known| bare(known) == name);
        let mut add = |this: &mut Self, known: &'static str, attached: Option<Word>| {
            let value =
                attached.or_else(|| known.ends_with('=').then(|| rest.next().cloned()).flatten());
            this.has_doubt |= value.as_ref().is_some_and(Word::may_split);
            this.options.push((bare(known).into(), value));
        };
        let name = text.split('=').next().unwrap_or_default();
        if text.starts_with("--") || (name.len() > 2 && exactly(name).is_some()) {
            // Long options may be cut short. Those that write come first, so that they win a tie.
            let is_short_for = |known: &&'static str| known.starts_with(name);
            let shortened = || {
                rule.writes
                    .split_whitespace()
                    .find(is_short_for)
                    .or_else(|| rule.known_options().filter(is_short_for).last())
            };
            match exactly(name).or_else(|| shortened().filter(|_| name.len() > 2)) {
                Some(known) => add(
                    self,
                    known,
                    (name != text).then(|| word.skip(name.len() + 1)),
                ),
                None => self.stranger = Some(name.into()),
            }
            return;
        }
        for (at, letter) in text.char_indices().skip(1) {
            let end = at + letter.len_utf8();
            match exactly(&format!("-{letter}")) {
                Some(known) if known.ends_with(['=', '?']) => {
                    return add(self, known, (end < text.len()).then(|| word.skip(end)));
                }
                Some(known) => add(self, known, None),
                None if letter.is_ascii_digit() => {}
                None => self.stranger = Some(format!("-{letter}")),
            }
        }
    }

    pub fn has(&self, options: &str) -> bool {
        self.options.iter().any(|(name, _)| is_among(name, options))
    }

    pub fn values<'a>(&'a self, options: &'a str) -> impl Iterator<Item = &'a Word> {
        self.options
            .iter()
            .filter(move |(name, _)| is_among(name, options))
            .filter_map(|(_, value)| value.as_ref())
    }

    pub fn value<'a>(&'a self, options: &'a str) -> Option<&'a Word> {
        self.values(options).last()
    }
}

fn is_among(name: &str, options: &str) -> bool {
    options
        .split_whitespace()
        .any(|known| known.trim_end_matches(['=', '?']) == name)
}
