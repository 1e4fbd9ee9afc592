//! The `dumps` setting: for each project, the commands that save and load what is out of our reach.

use std::collections::BTreeMap;
use std::path::Path;

use gix::glob::wildmatch;
use serde::Deserialize;

use super::place::PlacePattern;
use crate::text;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, BTreeMap<String, WrittenDump>>")]
pub struct DumpSettings(Vec<(PlacePattern, Dump)>);

#[derive(Clone, Debug)]
pub struct Dump {
    pub name: String,
    /// Each is a program and its arguments.
    pub save: Vec<String>,
    pub load: Vec<String>,
    covers: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenDump {
    save: String,
    load: String,
    #[serde(default)]
    covers: Vec<String>,
}

impl DumpSettings {
    /// Those of the project at `root`. A project in a folder of another has none of that one's.
    pub fn of(&self, root: &Path) -> impl Iterator<Item = &Dump> {
        let depth = Some(root.components().count());
        let own = self
            .0
            .iter()
            .filter(move |(place, _)| place.depth_of(root) == depth);
        own.map(|(_, dump)| dump)
    }
}

impl Dump {
    /// The lines of `covers` that match the command, or its first words.
    pub fn patterns_matching(&self, command: &str) -> Vec<&String> {
        let matches = move |pattern: &str| {
            wildmatch(pattern.into(), command.into(), wildmatch::Mode::empty())
        };
        self.covers
            .iter()
            .filter(move |pattern| matches(pattern) || matches(&format!("{pattern} *")))
            .collect()
    }

    fn read(name: String, written: WrittenDump) -> Result<Self, String> {
        let shown = text::printable(&name);
        let is_plain = |letter: char| letter.is_alphanumeric() || "_-.$ ".contains(letter);
        if name.is_empty() || name.starts_with('.') || !name.chars().all(is_plain) {
            return Err(format!(
                "\"{shown}\" cannot name a dump. Use letters, digits, - and _"
            ));
        }
        let split = |role: &str, line: &str| {
            split_command(line)
                .map_err(|why| format!("the {role} command of the dump \"{shown}\" {why}"))
        };
        let tidy = |pattern: &String| Vec::from_iter(pattern.split_whitespace()).join(" ");
        Ok(Self {
            save: split("save", &written.save)?,
            load: split("load", &written.load)?,
            covers: written.covers.iter().map(tidy).collect(),
            name,
        })
    }
}

/// The error never repeats the line, which may hold a password.
fn split_command(line: &str) -> Result<Vec<String>, &'static str> {
    let words = shell_words::split(line).map_err(|_| "has a quote that is not closed")?;
    let is_operator = |word: &str| ["|", "||", "&&", ";", ">", ">>", "<"].contains(&word);
    if words.is_empty() {
        return Err("is empty");
    }
    if words.iter().any(|word| is_operator(word)) {
        return Err("is run with no shell. For a pipe or a redirection, write sh -c '...'");
    }
    Ok(words)
}

impl TryFrom<BTreeMap<String, BTreeMap<String, WrittenDump>>> for DumpSettings {
    type Error = String;

    fn try_from(projects: BTreeMap<String, BTreeMap<String, WrittenDump>>) -> Result<Self, String> {
        let mut all = Vec::new();
        for (place, dumps) in projects {
            let place = PlacePattern::try_from(place)?;
            for (name, written) in dumps {
                all.push((place.clone(), Dump::read(name, written)?));
            }
        }
        Ok(Self(all))
    }
}
