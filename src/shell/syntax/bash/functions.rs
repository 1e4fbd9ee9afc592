//! The functions that a script has defined, so that each call can be read with its own arguments.

use std::collections::HashMap;
use std::ops::Range;

use crate::shell::syntax::env::Env;
use crate::shell::syntax::word::{self, Value, Word};

/// Functions may call each other without end, and pass on more than they were given.
const MAX_CALLS: usize = 32;
const MAX_ARGUMENT_BYTES: usize = 16 * 1024;
const NUMBERED_ARGUMENTS: usize = 9;

#[derive(Default)]
pub struct DefinedFunctions {
    /// Where the body of each is in the script.
    bodies: HashMap<String, Range<usize>>,
    calls: usize,
}

impl DefinedFunctions {
    pub fn define(&mut self, name: &str, source: &str, body: Range<usize>) {
        // What these do to the arguments is not followed.
        let renumbers = |word: &str| matches!(word, "shift" | "set");
        let mut words = source[body.clone()].split(|letter: char| !letter.is_alphanumeric());
        if words.any(renumbers) {
            self.bodies.remove(name);
        } else {
            self.bodies.insert(name.into(), body);
        }
    }

    /// The body that the command runs and the state that it starts in, if the call can be followed.
    pub fn call(&mut self, words: &[Word], env: &Env) -> Option<(Range<usize>, Env)> {
        let (name, arguments) = words.split_first()?;
        let body = self.bodies.get(name.escaped())?;
        let escaped: Vec<&str> = arguments.iter().map(Word::escaped).collect();
        let all = escaped.join(" ");
        if self.calls >= MAX_CALLS || all.len() > MAX_ARGUMENT_BYTES {
            return None;
        }
        self.calls += 1;
        let mut env = env.clone();
        // After a word that may become several, the numbers are not known.
        let is_single = |word: &&Word| !word.may_split() && !word.is_glob();
        let mut single = arguments.iter().take_while(is_single).fuse();
        for number in 1..=NUMBERED_ARGUMENTS {
            let value = single.next().map(|word| Value::Text(word.text()));
            env.set(&number.to_string(), value.unwrap_or_else(Value::unknown));
        }
        env.set("@", Value::Matches(Word::pattern(all)));
        env.set("*", Value::Text(word::join(arguments)));
        Some((body.clone(), env))
    }
}
