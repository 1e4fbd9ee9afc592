//! Sorts the arguments of a cmdlet into paths, a destination and switches.

use crate::shell::syntax::env::Env;
use crate::shell::syntax::powershell::token::Token;
use crate::shell::syntax::word::Word;

const PATH_PARAMETERS: &str = "path literalpath filepath";
const DESTINATION_PARAMETERS: &str = "destinationpath newname outfile";
/// Parameters whose value is neither a path nor a destination.
const OTHER_VALUED_PARAMETERS: &str = "value encoding filter include exclude erroraction ea \
    itemtype type inputobject delimiter width uri credential stream";

#[derive(Default)]
pub struct CmdletParameters {
    /// Those given with `-Path` come first.
    pub paths: Vec<Word>,
    pub destination: Option<Word>,
    /// In lower case, without their `-`. Those in cmd's style keep their `/`.
    pub switches: Vec<String>,
}

impl CmdletParameters {
    pub fn parse(tokens: &[&Token], env: &Env) -> Self {
        let mut parsed = Self::default();
        let mut rest = tokens.iter();
        while let Some(token) = rest.next() {
            if token.is_quoted || !token.text.starts_with('-') {
                parsed.add_positional(token, env);
                continue;
            }
            let (name, attached) = match token.text[1..].split_once(':') {
                Some((name, value)) => (name, Some(value)),
                None => (&token.text[1..], None),
            };
            let name = name.to_lowercase();
            let mut take_value = || match attached {
                Some(value) => Some(token.with_text(value).to_word(env)),
                None => rest.next().map(|next| next.to_word(env)),
            };
            if is_short_for(PATH_PARAMETERS, &name) {
                parsed.paths.splice(..0, take_value());
            } else if is_short_for(DESTINATION_PARAMETERS, &name) {
                parsed.destination = take_value();
            } else if is_short_for(OTHER_VALUED_PARAMETERS, &name) {
                take_value();
            } else if attached.is_none() {
                // A switch with a value, such as `-WhatIf:$false`, may be off and is left out.
                parsed.switches.push(name);
            }
        }
        parsed
    }

    fn add_positional(&mut self, token: &Token, env: &Env) {
        let lower = token.text.to_lowercase();
        let is_one_letter = lower.starts_with('/') && lower.len() == 2;
        if is_one_letter || lower.starts_with("/a:") || lower == "/mir" {
            self.switches.push(lower);
        } else {
            self.paths.push(token.to_word(env));
        }
    }

    /// Whether the switch was given, in full or cut short.
    pub fn has(&self, switch: &str) -> bool {
        self.switches
            .iter()
            .any(|given| is_short_for(switch, given))
    }
}

/// PowerShell accepts the start of a name. One letter fits too many names to be relied on.
fn is_short_for(names: &str, given: &str) -> bool {
    given.len() > 1 && names.split_whitespace().any(|name| name.starts_with(given))
}
