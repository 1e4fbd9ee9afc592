//! The shape of one line in a table of programs.

use super::analysis::Analysis;
use super::invocation::Invocation;
use super::options::{KnownOptions, OptionPlace, ParsedArguments};
use crate::shell::risk::Reach;
use crate::shell::syntax::env::Flow;
use crate::shell::syntax::word::Word;

#[derive(Clone, Copy)]
pub enum RuleEffect {
    /// Changes no file.
    Reads,
    /// May change anything, but is not known to destroy.
    Unknown,
    /// Destroys its operands, whether or not they exist yet.
    Destroys(Reach),
    /// Overwrites those of its operands that exist, after skipping this many.
    Overwrites(usize),
    /// Destroys something that no path names, such as a remote's branch.
    Discards,
    /// Discards git's refs, stashes or staged changes.
    DiscardsState,
    /// Discards those, and changes to tracked files anywhere in the repository.
    DiscardsWork,
    /// Runs the rest of the line as a command, after skipping this many operands of its own.
    Wraps(usize),
    /// A function finds the command that it runs. Wildcards are left for that command's rule.
    Runs(fn(&mut Analysis, &Invocation)),
    /// A function decides. The command is read-only unless it says otherwise.
    Custom(fn(&mut Analysis, &Invocation)),
    /// A builtin that changes the shell's folder or variables.
    Builtin(fn(&mut Analysis, &Invocation) -> Flow),
}

/// Lists of names and options are written with spaces between them, as in `-v --verbose`. An option
/// that takes a value ends in `=`, and one that takes a value only when it is attached ends in `?`.
#[derive(Clone, Copy)]
pub struct ProgramRule {
    /// The words before the name, such as `git stash`. `|` separates alternatives.
    pub parents: &'static str,
    pub names: &'static str,
    pub effect: RuleEffect,
    options: &'static str,
    option_place: OptionPlace,
    /// Harmless options that may stand before a subcommand.
    leading: &'static str,
    /// Any option that the rule does not name makes the command unknown.
    pub is_strict: bool,
    /// Options whose value is a file that gets overwritten.
    pub writes: &'static str,
    /// Options that change the effect. The first that applies wins.
    pub switches: &'static [(&'static str, RuleEffect)],
    /// More operands than this make a command that reads unknown.
    pub max_operands: Option<usize>,
    /// The command is at least unknown, whatever its effect.
    pub is_never_read_only: bool,
    pub uses_network: bool,
}

/// A rule for programs.
pub const fn rule(names: &'static str, effect: RuleEffect) -> ProgramRule {
    under("", names, effect)
}

/// A rule for subcommands.
pub const fn under(parents: &'static str, names: &'static str, effect: RuleEffect) -> ProgramRule {
    ProgramRule {
        parents,
        names,
        effect,
        options: "",
        option_place: OptionPlace::Anywhere,
        leading: "",
        is_strict: false,
        writes: "",
        switches: &[],
        max_operands: None,
        is_never_read_only: false,
        uses_network: false,
    }
}

impl ProgramRule {
    /// Options that have to be known to read the line correctly. Others are allowed.
    pub const fn with(mut self, options: &'static str) -> Self {
        self.options = options;
        self
    }

    /// The only options allowed. It takes the place of [`Self::with`].
    pub const fn only(mut self, options: &'static str) -> Self {
        self.options = options;
        self.is_strict = true;
        self
    }

    /// The program's options end at its first operand.
    pub const fn options_first(mut self) -> Self {
        self.option_place = OptionPlace::BeforeOperands;
        self
    }

    pub const fn leading(mut self, options: &'static str) -> Self {
        self.leading = options;
        self
    }

    pub const fn writes(mut self, options: &'static str) -> Self {
        self.writes = options;
        self
    }

    pub const fn when(mut self, switches: &'static [(&'static str, RuleEffect)]) -> Self {
        self.switches = switches;
        self
    }

    pub const fn operands(mut self, most: usize) -> Self {
        self.max_operands = Some(most);
        self
    }

    pub const fn never_read_only(mut self) -> Self {
        self.is_never_read_only = true;
        self
    }

    pub const fn network(mut self) -> Self {
        self.uses_network = true;
        self
    }

    /// Whether no argument at all can make the program write.
    pub fn is_harmless(&self) -> bool {
        let has_limits = self.is_strict
            || !self.writes.is_empty()
            || !self.switches.is_empty()
            || self.max_operands.is_some();
        matches!(self.effect, RuleEffect::Reads) && !has_limits && !self.is_never_read_only
    }

    pub fn is_wrapper(&self) -> bool {
        matches!(self.effect, RuleEffect::Wraps(_) | RuleEffect::Runs(_))
    }

    /// The words from the subcommand on. If anything before it is in doubt, they are all the words.
    pub fn past_leading_options<'w>(&self, words: &'w [Word]) -> &'w [Word] {
        if self.leading.is_empty() {
            return words;
        }
        let known = KnownOptions {
            all: self.leading.split_whitespace().collect(),
            writing: Vec::new(),
            place: OptionPlace::BeforeOperands,
        };
        let parsed = ParsedArguments::parse(words, &known);
        let (skipped, rest) = words.split_at(words.len() - parsed.operands.len());
        if parsed.are_all_understood() && !skipped.iter().any(Word::is_glob) {
            rest
        } else {
            words
        }
    }

    /// Sorts the words into the options that this rule names, and operands.
    pub fn parse(&self, words: &[Word]) -> ParsedArguments {
        let writing: Vec<&str> = self.writes.split_whitespace().collect();
        let mut all: Vec<&str> = self.options.split_whitespace().collect();
        all.extend(&writing);
        for (options, _) in self.switches {
            all.extend(options.split_whitespace());
        }
        let place = if self.is_wrapper() {
            OptionPlace::BeforeOperands
        } else {
            self.option_place
        };
        let known = KnownOptions {
            all,
            writing,
            place,
        };
        ParsedArguments::parse(words, &known)
    }
}
