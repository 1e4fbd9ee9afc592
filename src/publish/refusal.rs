//! What to give up when the host refuses a push, so that one snapshot never blocks the later ones.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::Publisher;
use super::chain::Batch;
use crate::git::transfer::Failure;
use crate::text::{self, MB};

const MAX_RETREATS: u32 = 40;

/// What has been given up so far. It becomes permanent only once a push without it is accepted.
#[derive(Default)]
pub struct Retreat {
    is_split: bool,
    paths: BTreeSet<BString>,
    skipped: u64,
    said: String,
    count: u32,
}

impl Retreat {
    /// After a refusal of both branches, each goes alone, which shows the one that was meant.
    pub fn holds_state(&self, batch: &Batch) -> bool {
        self.is_split && batch.update.is_some()
    }
}

pub fn state_refused(failure: &Failure) -> String {
    format!(
        "The files are pushed, but the remote refused the branch with the git state, modes and private files, \
         which stay on this machine: {}",
        text::shorten(&text::printable(failure.detail.replace('\n', "; ")), 300)
    )
}

pub fn is_about_size(failure: &Failure) -> bool {
    let detail = failure.detail.to_lowercase();
    [
        "exceeds maximum allowed size",
        "http 413",
        "error: 413",
        "entity too large",
    ]
    .iter()
    .any(|phrase| detail.contains(phrase))
}

impl Publisher<'_> {
    /// Prepares another try, or returns the failure if there is nothing left to give up.
    pub(super) fn retreat(
        &mut self,
        retreat: &mut Retreat,
        batch: &Batch,
        had_state: bool,
        failure: Failure,
    ) -> Result<(), Failure> {
        retreat.count += 1;
        if batch.update.is_none() {
            self.refuse_state(failure);
            return Ok(());
        }
        if had_state {
            retreat.is_split = true;
            return Ok(());
        }
        let mut named = named_paths(batch, &failure.detail);
        if named.is_empty() && is_about_size(&failure) && retreat.count < MAX_RETREATS {
            match &batch.files[..] {
                [(only, size)] if *size > MB / 16 => _ = named.insert(only.name.clone()),
                [_, _, ..] if batch.bytes > MB / 16 => {
                    self.files.batch_limit = Some(batch.bytes.min(self.batch_limit()) / 2);
                    return Ok(());
                }
                _ => {}
            }
        }
        let passed_over = batch.newest.saturating_sub(self.files.sent.through + 1);
        if !named.is_empty() && retreat.count < MAX_RETREATS {
            self.withheld.refused.extend(named.iter().cloned());
            retreat.paths.extend(named);
        } else if passed_over > 0 {
            self.files.sent.through = batch.newest - 1;
            retreat.skipped += passed_over;
        } else {
            return Err(failure);
        }
        retreat.said = text::shorten(&text::printable(failure.detail.replace('\n', "; ")), 300);
        Ok(())
    }

    pub(super) fn refuse_state(&mut self, failure: Failure) {
        self.store.notify(&state_refused(&failure));
        self.state.refusal = Some((text::now(), failure));
    }

    pub(super) fn confirm_retreat(&self, retreat: &mut Retreat) -> Result<()> {
        let (paths, said) = (std::mem::take(&mut retreat.paths), &retreat.said);
        if !paths.is_empty() {
            let names: Vec<_> = paths.iter().take(5).map(text::printable).collect();
            let is_workflow = paths.iter().any(|path| path.starts_with(WORKFLOWS));
            let remedy = if is_workflow {
                " Give the token the workflow scope, or use SSH."
            } else {
                ""
            };
            self.store.refuse(paths)?;
            self.store.notify(&format!(
                "The remote refused {}, which is now local-only: kept on this machine and not pushed ({said}).{remedy} To \
                 offer it again, remove its line from {}.",
                names.join(", "),
                text::show_path(&self.store.refused_file())
            ));
        }
        if retreat.skipped > 0 {
            let skipped = text::count(std::mem::take(&mut retreat.skipped), "older snapshot");
            self.store.notify(&format!("The remote refused a push ({said}). The newest snapshot is pushed; {skipped} stayed on this machine."));
        }
        Ok(())
    }
}

const WORKFLOWS: &[u8] = b".github/workflows/";

/// The batch's paths that the host's message names, by path or by object id.
fn named_paths(batch: &Batch, detail: &str) -> BTreeSet<BString> {
    // Git's own summary names branches and hooks, never files.
    let said: Vec<&str> = detail
        .lines()
        .filter(|line| !line.starts_with("To ") && !line.ends_with("hook declined)"))
        .collect();
    let said = said.join("\n");
    let said = said.as_bytes();
    let is_edge = |byte: Option<&u8>| {
        byte.is_none_or(|byte| byte.is_ascii_whitespace() || b"'\"`:,;()[]<>".contains(byte))
    };
    let mentions = |word: &[u8]| {
        said.find_iter(word).any(|start| {
            let after = &said[start + word.len()..];
            is_edge(said[..start].last())
                && (is_edge(after.first()) || (after[0] == b'.' && is_edge(after.get(1))))
        })
    };
    let files = || batch.files.iter().map(|(file, _)| file);
    let is_named = |file: &&crate::store::Entry| {
        mentions(&file.name) || mentions(file.id.to_string().as_bytes())
    };
    let mut named: BTreeSet<BString> = files()
        .filter(is_named)
        .map(|file| file.name.clone())
        .collect();
    // A bare word such as `file` may be the host's prose, so a name that looks like a path comes first.
    if named
        .iter()
        .any(|path| path.contains(&b'/') || path.contains(&b'.'))
    {
        named.retain(|path| path.contains(&b'/') || path.contains(&b'.'));
    }
    if named.iter().any(|path| path.starts_with(WORKFLOWS))
        && said.contains_str("refusing to allow")
    {
        named.extend(
            files()
                .filter(|file| file.name.starts_with(WORKFLOWS))
                .map(|file| file.name.clone()),
        );
    }
    named
}
