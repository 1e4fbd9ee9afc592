//! Loads dumps as a part of a transaction. What a load replaces is dumped first, like any file.

use std::fs::File;

use anyhow::{Context, Result, bail};

use crate::config::Dump;
use crate::dump::{DumpRunner, TakenDump};
use crate::restore::report::{RestoreReport, Skipped};
use crate::store::{Id, Objects};
use crate::timeline;

pub struct WantedDump {
    pub dump: Dump,
    pub content: Id,
    pub if_unsaved: IfUnsaved,
}

/// What to do if the present state cannot be dumped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfUnsaved {
    Refuse,
    LoadAnyway,
}

/// Dumps that have been read from the store and checked, with the state that they are going to replace.
#[derive(Default)]
pub struct ReadyDumps<'a> {
    loads: Vec<(&'a Dump, File)>,
    pub present: Vec<TakenDump>,
    notes: Vec<String>,
}

impl<'a> ReadyDumps<'a> {
    /// It changes nothing.
    pub fn prepare(
        runner: DumpRunner,
        objects: &Objects,
        wanted: &'a [WantedDump],
    ) -> Result<Self> {
        let mut ready = Self::default();
        for one in wanted {
            let name = &one.dump.name;
            let mut content = runner.scratch_file()?;
            objects
                .copy_file(one.content, &mut content)
                .with_context(|| format!("the dump {name} cannot be read"))?;
            ready.loads.push((&one.dump, content));
            match runner.save(&one.dump) {
                Ok(taken) if taken.size > 0 => ready.present.push(taken),
                Ok(_) => ready.notes.push(format!(
                    "The present dump of {name} is empty, so none is kept."
                )),
                Err(error) => ready.go_on_without(one, &format!("{error:#}"))?,
            }
        }
        Ok(ready)
    }

    pub fn is_empty(&self) -> bool {
        self.loads.is_empty()
    }

    fn go_on_without(&mut self, wanted: &WantedDump, error: &str) -> Result<()> {
        let name = &wanted.dump.name;
        let shown = timeline::summarize(error);
        if says_it_is_gone(error) {
            self.notes
                .push(format!("There was no {name} to dump first ({shown})."));
        } else if wanted.if_unsaved == IfUnsaved::LoadAnyway {
            self.notes.push(format!(
                "The present state of {name} was not saved ({shown})."
            ));
        } else {
            bail!(
                "{name} could not be dumped as it is now ({shown}). If it holds nothing that you need, add --force"
            );
        }
        Ok(())
    }

    pub fn load(self, runner: DumpRunner, report: &mut RestoreReport) {
        report.notes.extend(self.notes);
        for (dump, content) in self.loads {
            match runner.load(dump, content) {
                Ok(()) => report.dumps.push(dump.name.clone()),
                Err(error) => report.skipped.push(Skipped {
                    path: format!("the dump {}", dump.name).into(),
                    reason: timeline::summarize(&format!("{error:#}")),
                }),
            }
        }
    }
}

/// Whether it is what PostgreSQL's or MySQL's client says of a database that has been dropped.
fn says_it_is_gone(error: &str) -> bool {
    let mut after_name = error
        .split("database \"")
        .skip(1)
        .filter_map(|rest| rest.split_once('"'));
    error.contains("Unknown database")
        || after_name.any(|(_, rest)| rest.starts_with(" does not exist"))
}
