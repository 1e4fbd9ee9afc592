//! Finds a rule in the tables.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::rule::ProgramRule;
use super::{git, programs, rtk, tools};

/// By parent and name. A long script asks many thousands of times.
type RuleIndex = HashMap<(&'static str, &'static str), &'static ProgramRule>;

static INDEX: LazyLock<RuleIndex> = LazyLock::new(|| {
    let mut index = RuleIndex::new();
    for rule in all_rules() {
        for parent in rule.parents.split('|') {
            for name in rule.names.split_whitespace() {
                index.entry((parent, name)).or_insert(rule);
            }
        }
    }
    index
});

fn all_rules() -> impl Iterator<Item = &'static ProgramRule> {
    [programs::RULES, tools::RULES, rtk::RULES, git::table::RULES]
        .into_iter()
        .flatten()
}

/// The rule for `name` after the words `parent`, of which there are none for a program.
pub(super) fn find(parent: &str, name: &str) -> Option<&'static ProgramRule> {
    INDEX.get(&(parent, name)).copied()
}

/// Whether the program only reads, whatever its arguments and subcommands.
pub fn is_always_harmless(name: &str) -> bool {
    let is_for_subcommand =
        |rule: &ProgramRule| rule.parents.split(['|', ' ']).any(|parent| parent == name);
    find("", name).is_some_and(ProgramRule::is_harmless) && !all_rules().any(is_for_subcommand)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_rule_is_hidden_by_an_earlier_one() {
        for rule in all_rules() {
            for parent in rule.parents.split('|') {
                for name in rule.names.split_whitespace() {
                    let is_reached =
                        find(parent, name).is_some_and(|first| std::ptr::eq(first, rule));
                    assert!(is_reached, "the rule for '{parent} {name}' is never used");
                }
            }
        }
    }
}
