//! The shape of one line in the table of programs.

use super::apply::Use;
use super::{Analysis, Flow, Reach};

#[derive(Clone, Copy)]
pub enum Effect {
    /// Changes no file.
    Reads,
    /// May change anything, but is not known to destroy.
    Unknown,
    /// Destroys its operands, whether or not they exist yet.
    Destroys(Reach),
    /// Overwrites those of its operands that exist, but for the first so many.
    Overwrites(usize),
    /// Destroys something that no path names, such as a remote's branch.
    Discards,
    /// Discards refs, stashes or staged changes.
    DiscardsState,
    /// Discards those, and changes to tracked files anywhere in the repository.
    DiscardsWork,
    /// Runs the rest of the line as a command, after so many operands of its own.
    Wraps(usize),
    /// Has logic of its own.
    Custom(fn(&mut Analysis, &Use)),
    /// A builtin that changes the shell's folder or variables.
    Builtin(fn(&mut Analysis, &Use) -> Flow),
}

/// Options are written as `-v --verbose`. One that takes a value ends in `=`; one that takes a value only
/// when it is attached ends in `?`.
#[derive(Clone, Copy)]
pub struct Rule {
    /// The words before the name, such as `git stash`.
    pub parent: &'static str,
    pub names: &'static str,
    pub effect: Effect,
    pub options: &'static str,
    /// Any option that the rule does not name makes the command unknown.
    pub strict: bool,
    /// Options whose value is a file that gets overwritten.
    pub writes: &'static str,
    /// Options that change the effect. The first that applies wins.
    pub switches: &'static [(&'static str, Effect)],
    /// More operands than this make the command unknown.
    pub max_operands: usize,
    /// Even at its mildest the command is unknown.
    pub never_read_only: bool,
    pub uses_network: bool,
}

pub const fn rule(names: &'static str, effect: Effect) -> Rule {
    under("", names, effect)
}

pub const fn under(parent: &'static str, names: &'static str, effect: Effect) -> Rule {
    let max_operands = usize::MAX;
    Rule {
        parent,
        names,
        effect,
        options: "",
        strict: false,
        writes: "",
        switches: &[],
        max_operands,
        never_read_only: false,
        uses_network: false,
    }
}

impl Rule {
    /// Options that have to be known to read the line correctly.
    pub const fn with(self, options: &'static str) -> Self {
        Self { options, ..self }
    }

    /// The only options allowed.
    pub const fn only(self, options: &'static str) -> Self {
        Self {
            options,
            strict: true,
            ..self
        }
    }

    pub const fn writes(self, writes: &'static str) -> Self {
        Self { writes, ..self }
    }

    pub const fn when(self, switches: &'static [(&'static str, Effect)]) -> Self {
        Self { switches, ..self }
    }

    pub const fn operands(self, max_operands: usize) -> Self {
        Self {
            max_operands,
            ..self
        }
    }

    pub const fn opaque(self) -> Self {
        Self {
            never_read_only: true,
            ..self
        }
    }

    pub const fn network(self) -> Self {
        Self {
            uses_network: true,
            ..self
        }
    }

    /// Whether no argument at all can make the program write.
    pub fn is_harmless(&self) -> bool {
        let has_limits = self.strict
            || !self.writes.is_empty()
            || !self.switches.is_empty()
            || self.max_operands != usize::MAX;
        matches!(self.effect, Effect::Reads) && !has_limits && !self.never_read_only
    }

    pub fn known_options(&self) -> impl Iterator<Item = &'static str> + Clone {
        let switches = self.switches.iter().map(|(options, _)| *options);
        [self.options, self.writes]
            .into_iter()
            .chain(switches)
            .flat_map(str::split_whitespace)
    }
}

pub fn find(parent: &str, name: &str) -> Option<&'static Rule> {
    let table = if parent.starts_with("git") {
        super::git::RULES
    } else {
        super::programs::RULES
    };
    let is_among = |list: &str, word: &str| list.split_whitespace().any(|known| known == word);
    table.iter().find(|rule| {
        (rule.parent == parent || rule.parent.split('|').any(|known| known == parent))
            && is_among(rule.names, name)
    })
}

/// Whether the program only reads, whatever its arguments and subcommands.
pub fn is_always_harmless(name: &str) -> bool {
    let is_parent = |rule: &Rule| rule.parent.split(['|', ' ']).any(|parent| parent == name);
    find("", name).is_some_and(Rule::is_harmless) && !super::programs::RULES.iter().any(is_parent)
}
