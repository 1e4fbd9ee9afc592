//! What a command destroys that no file snapshot covers. It is dumped first where the user has said how,
//! and is otherwise something for `decide` to object to.

use std::path::{Path, PathBuf};

use super::hook_run::HookRun;
use crate::config::{Dump, locations};
use crate::dump::{DumpRunner, TakenDump};
use crate::shell::{Aim, DatabaseEngine, LossKind, OutOfReach};
use crate::store::Store;
use crate::{platform, text, timeline};

const NAMED_LOSSES: usize = 5;
const WORD_ENDS: [char; 4] = [' ', '=', '*', ';'];
const ONLY_WARN: &str =
    r#"With the setting "out_of_reach": "warn" such commands would run unasked."#;

#[derive(Default)]
pub struct Dumps {
    pub taken: Vec<TakenDump>,
    /// Each one's name, and what went wrong.
    failed: Vec<(String, String)>,
}

impl Dumps {
    /// Runs each dump that covers a part of the command.
    pub fn take(hook: &HookRun, store: &Store) -> Self {
        let mut dumps = Self::default();
        let runner = DumpRunner {
            root: &store.project.root,
            scratch: &store.dir,
            deadline: Some(hook.deadline - hook.settings.deadline() / 3),
        };
        let configured = Vec::from_iter(hook.settings.dumps.of(runner.root));
        let losses = hook.footprint.out_of_reach.iter();
        let mut wanted = Vec::from_iter(losses.flat_map(|loss| covering(loss, &configured)));
        wanted.sort_by_key(|dump| &dump.name);
        wanted.dedup_by_key(|dump| &dump.name);
        for dump in wanted {
            let name = dump.name.clone();
            match runner.save(dump) {
                Ok(taken) if taken.size > 0 => dumps.taken.push(taken),
                Ok(_) => dumps.failed.push((name, "it was empty".into())),
                Err(error) => dumps
                    .failed
                    .push((name, timeline::summarize(&format!("{error:#}")))),
            }
        }
        dumps
    }
}

/// The dumps that together hold what the command destroys. There are none if a part would be left.
fn covering<'a>(loss: &OutOfReach, configured: &[&'a Dump]) -> Vec<&'a Dump> {
    let patterns = |dump: &'a Dump| lines_covering(loss, dump);
    match &loss.aim {
        Aim::Elsewhere | Aim::SqliteFiles(_) => Vec::new(),
        Aim::Default => configured
            .iter()
            .copied()
            .filter(|dump| !patterns(dump).is_empty())
            .collect(),
        Aim::Databases(names) => {
            // A pattern such as `dropdb *` says nothing of which databases the dump holds.
            let holds = |dump: &'a Dump, name: &String| {
                (dump.name == *name && name_is_enough(loss, dump))
                    || patterns(dump).iter().any(|pattern| has_word(pattern, name))
            };
            let holder = |name| configured.iter().copied().find(|dump| holds(dump, name));
            names
                .iter()
                .map(holder)
                .collect::<Option<_>>()
                .unwrap_or_default()
        }
    }
}

/// The lines of `covers` that match the command, and spell out each of the settings that it chooses.
fn lines_covering<'a>(loss: &OutOfReach, dump: &'a Dump) -> Vec<&'a String> {
    let mut lines = Vec::new();
    for (position, spelling) in loss.spellings.iter().enumerate() {
        // A line such as `npm run reset` stands for whatever that script chooses.
        let is_inside_script = |chosen: &str| {
            let mut inner = loss.spellings[..position].iter();
            !spelling.contains(chosen) && inner.any(|inner| inner.contains(chosen))
        };
        let spells_out = |line: &&String| {
            let mut settings = loss.chosen_settings.iter();
            settings.all(|chosen| has_value(line, chosen) || is_inside_script(chosen))
        };
        lines.extend(
            dump.patterns_matching(spelling)
                .into_iter()
                .filter(spells_out),
        );
    }
    lines
}

/// Under other settings, or on another kind of server, the same name is another database.
fn name_is_enough(loss: &OutOfReach, dump: &Dump) -> bool {
    let dumped = DatabaseEngine::named_in(&dump.save);
    let may_be_dumped = |engine| dumped.is_empty() || dumped.contains(&engine);
    loss.chosen_settings.is_empty() && loss.engine.is_none_or(may_be_dumped)
}

fn has_word(pattern: &str, name: &str) -> bool {
    pattern.split(WORD_ENDS).any(|word| word == name)
}

/// An option's value may have several words, or be attached as in `-cother.ini`.
fn has_value(pattern: &str, value: &str) -> bool {
    let is_option = |start: &str| start.len() == 2 && start.starts_with('-');
    let is_attached = |word: &str| word.strip_suffix(value).is_some_and(is_option);
    value.split(WORD_ENDS).all(|word| has_word(pattern, word))
        || pattern.split(WORD_ENDS).any(is_attached)
}

/// What has been saved for the command so far. At first that is nothing.
pub struct LossCover<'a> {
    pub root: Option<&'a Path>,
    pub dumps: &'a Dumps,
    pub holds_file: &'a dyn Fn(&PathBuf) -> bool,
}

impl LossCover<'_> {
    /// Sentences on all that is still out of reach. `None` if nothing is.
    pub fn objection(&self, hook: &HookRun) -> Option<String> {
        if hook.settings.skips(&platform::resolve(&hook.event.cwd)) {
            return None;
        }
        let configured = Vec::from_iter(
            self.root
                .into_iter()
                .flat_map(|root| hook.settings.dumps.of(root)),
        );
        let mut left = Vec::from_iter(&hook.footprint.out_of_reach);
        left.retain(|loss| !self.covers(loss, &configured));
        let first = left.first()?;
        let mut lost = Vec::from_iter(left.iter().map(|loss| &loss.what));
        lost.dedup();
        let mut objection = format!(
            "it would destroy {}, which no snapshot can bring back.",
            text::first_names(&lost, NAMED_LOSSES)
        );
        for (name, why) in &self.dumps.failed {
            objection += &format!(" The dump {} failed: {why}.", text::printable(name));
        }
        if covering(first, &configured).is_empty() {
            objection += &format!(" {}", self.sparing_setting(first, &configured));
        }
        Some(objection)
    }

    fn covers(&self, loss: &OutOfReach, configured: &[&Dump]) -> bool {
        if let Aim::SqliteFiles(files) = &loss.aim {
            return files.iter().all(self.holds_file);
        }
        let needed = covering(loss, configured);
        let is_taken = |dump: &&Dump| self.dumps.taken.iter().any(|taken| taken.name == dump.name);
        !needed.is_empty() && needed.iter().all(is_taken)
    }

    fn sparing_setting(&self, loss: &OutOfReach, configured: &[&Dump]) -> String {
        let can_be_dumped = matches!(loss.kind, LossKind::Database | LossKind::Volume);
        let Some(root) = self.root.filter(|_| can_be_dumped) else {
            return ONLY_WARN.into();
        };
        let mut dump = serde_json::json!({"save": "COMMAND", "load": "COMMAND"});
        let has_settings = |spelling: &&String| {
            loss.chosen_settings
                .iter()
                .all(|chosen| spelling.contains(chosen))
        };
        let is_free = |name: &String| configured.iter().all(|dump| dump.name != *name);
        let name = match (&loss.aim, loss.spellings.iter().find(has_settings)) {
            (Aim::Databases(names), _)
                if loss.chosen_settings.is_empty()
                    && let Some(name) = names.iter().find(|name| is_free(name)) =>
            {
                name.as_str()
            }
            (Aim::Default | Aim::Databases(_), Some(command)) => {
                dump["covers"] = vec![timeline::summarize(command)].into();
                "db"
            }
            _ => return ONLY_WARN.into(),
        };
        let setting = serde_json::json!({as_typed(root): {text::shorten(name, 64): dump}});
        format!(
            "With this setting it would be dumped first and run unasked: \"dumps\": {}.",
            text::printable(setting.to_string())
        )
    }
}

fn as_typed(root: &Path) -> String {
    let home = locations::home().map(|home| platform::resolve(&home));
    match home.and_then(|home| root.strip_prefix(home).ok()) {
        Some(inside) => format!("~/{}", platform::path_bytes(inside)),
        None => platform::path_bytes(root).to_string(),
    }
}
