//! Finds the dumps that `undo --load-dumps` loads.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use super::choose::UndoChoice;
use super::request::OnConflict;
use crate::config::Settings;
use crate::restore::transaction::{IfUnsaved, WantedDump};
use crate::store::Id;
use crate::text;
use crate::timeline::{Action, Checkpoint, ProjectHistory};

/// Of each name, the one from before the oldest of the chosen actions.
pub fn dumps_to_load(
    history: &ProjectHistory,
    settings: &Settings,
    choice: &UndoChoice,
    on_conflict: OnConflict,
) -> Result<Vec<WantedDump>> {
    let mut oldest = BTreeMap::new();
    for action in choice.suspects.iter().map(|suspect| &suspect.action) {
        oldest.extend(action.dumps().iter().map(|name| (name, action)));
    }
    if oldest.is_empty() {
        bail!("{}", no_dump(history, &choice.suspects[0].action));
    }
    let if_unsaved = match on_conflict {
        OnConflict::Overwrite => IfUnsaved::LoadAnyway,
        OnConflict::Refuse | OnConflict::Skip => IfUnsaved::Refuse,
    };
    let mut wanted = Vec::new();
    for (name, action) in oldest {
        let shown = text::printable(name);
        let mut configured = settings.dumps.of(&history.store.project.root);
        let dump = configured.find(|dump| dump.name == *name).with_context(|| {
            format!("the dumps setting no longer has {shown} for this project, so nothing was changed. \
                 Put it back, with its load command")
        })?;
        let content = content_of(history, action, name)?.with_context(|| {
            format!(
                "the dump {shown} from before action {} is no longer kept",
                action.id
            )
        })?;
        wanted.push(WantedDump {
            dump: dump.clone(),
            content,
            if_unsaved,
        });
    }
    Ok(wanted)
}

fn content_of(history: &ProjectHistory, action: &Action, name: &str) -> Result<Option<Id>> {
    let Some(view) = action
        .before
        .and_then(Checkpoint::seq)
        .map(|seq| history.view_at(seq))
        .transpose()?
        .flatten()
    else {
        return Ok(None);
    };
    Ok(view
        .objects
        .lookup(view.parts.dumps, name.as_bytes())?
        .map(|entry| entry.id))
}

fn no_dump(history: &ProjectHistory, chosen: &Action) -> String {
    let start = format!(
        "no dump was taken before {}, so nothing was changed",
        chosen.title()
    );
    match history
        .actions
        .iter()
        .rfind(|action| !action.dumps().is_empty())
    {
        Some(other) => format!(
            "{start}. The newest is from before {}: run `claude-backup undo {} --load-dumps`",
            other.title(),
            other.id
        ),
        None => format!("{start}. The dumps setting has them taken"),
    }
}
