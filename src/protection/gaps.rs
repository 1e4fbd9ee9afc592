//! Every way in which the user may not be protected, each with its next step. What the user has excluded,
//! and what a build makes again, is no gap.

use std::path::Path;

use super::evidence::{HookCoverage, HookLookup, ProjectEvidence, TreeEvidence};
use super::gap::{Gap, GapKind};
use crate::config::{Pause, Settings, locations};
use crate::git::Remote;
use crate::publish::{self, Confirmed, PushStatus};
use crate::store::{Note, Reason};
use crate::text;

const NAMED_PATHS: usize = 3;
const RUN_PUSH: &str = "Run `claude-backup push`.";
const CHOOSE_REMOTE: &str =
    "Run `claude-backup init --remote URL` with a private repository on another machine.";

pub fn of_setup(root: Option<&Path>, settings: &Settings, hooks: HookLookup) -> Vec<Gap> {
    let mut gaps = Vec::from_iter(of_remote(root, settings));
    gaps.extend(of_hooks(hooks(root, settings)));
    for (pause, effect) in [
        (Pause::Full, "Blocks are only warnings"),
        (Pause::Offline, "Commands do not wait for their push"),
    ] {
        if let Some(left) = pause.remaining() {
            let message = format!("{effect} for another {}.", text::length(left));
            gaps.push(GapKind::Paused.gap(message, "Run `claude-backup resume`."));
        }
    }
    if !settings.block_on_push_failure {
        gaps.push(GapKind::NotBlocking.gap(
            "A destructive command runs even if its backup fails.",
            "Remove block_on_push_failure from the settings.",
        ));
    }
    gaps
}

fn of_remote(root: Option<&Path>, settings: &Settings) -> Option<Gap> {
    if !settings.is_enabled() {
        let message = "No remote is set up, so the hooks are off.";
        return Some(GapKind::NoRemote.gap(message, CHOOSE_REMOTE));
    }
    let url = match root {
        Some(root) => settings.url_for(root),
        None => Some(settings.remote_url.as_str()),
    };
    let Some(url) = url else {
        let message = "The remotes setting gives this project none, so nothing is pushed.";
        return Some(GapKind::NoRemote.gap(message, CHOOSE_REMOTE));
    };
    let remote = match Remote::configured(url) {
        Ok(remote) => remote,
        Err(error) => return Some(GapKind::NoRemote.gap(format!("{error:#}."), CHOOSE_REMOTE)),
    };
    let path = remote.path.as_ref()?;
    // Git also finds a repository by its name without the `.git`.
    if !path.exists() && !path.with_added_extension("git").exists() {
        return Some(GapKind::RemoteMissing.gap(
            format!("The remote {remote} is not there."),
            "Mount its drive or correct remote_url, then run `claude-backup push`.",
        ));
    }
    let work = root.map(Path::to_path_buf).or_else(locations::home)?;
    let message = format!("The remote {remote} is on the same disk as your work.");
    may_share_a_disk(path, &work).then(|| GapKind::SameDisk.gap(message, CHOOSE_REMOTE))
}

/// The volumes of one APFS container or btrfs pool have device numbers of their own, but all report its
/// size. A size that cannot be read may be the same.
fn may_share_a_disk(one: &Path, other: &Path) -> bool {
    let size = |path: &Path| fs4::total_space(path.ancestors().find(|at| at.exists())?).ok();
    match (size(one), size(other)) {
        (Some(one), Some(other)) => one == other,
        _ => true,
    }
}

fn of_hooks(hooks: HookCoverage) -> Vec<Gap> {
    if !hooks.is_any_in_force && hooks.broken.is_empty() {
        return vec![GapKind::NoHooks.gap(
            "No agent has the hooks, so nothing is saved before a command runs.",
            "Run `claude-backup install`, or install the plugin.",
        )];
    }
    let gap = |why| GapKind::NoHooks.gap("An agent does not run the hooks.", why);
    hooks.broken.into_iter().map(gap).collect()
}

pub fn of_project(evidence: &ProjectEvidence, settings: &Settings) -> Vec<Gap> {
    let root = &evidence.project.root;
    if settings.skips(root) {
        let message = "This project is under skip_paths, so it is not saved.";
        return vec![GapKind::Skipped.gap(message, "Remove it from skip_paths in the settings.")];
    }
    let mut gaps = Vec::new();
    if settings.url_for(root).is_some() {
        gaps.extend(of_pushes(evidence, settings));
    }
    match &evidence.tree {
        Ok(tree) => {
            gaps.extend(of_private_files(evidence, tree, settings));
            gaps.extend(of_omissions(tree));
        }
        Err(error) => gaps.push(GapKind::NotSaved.gap(
            format!("The working tree cannot be compared with a snapshot: {error:#}."),
            "Correct that, then run `claude-backup save`.",
        )),
    }
    if let Some(why) = &evidence.no_room {
        gaps.push(GapKind::NoRoom.gap(
            "No snapshot can be added.",
            format!("{}.", capitalised(why)),
        ));
    }
    if !evidence.kept_past_limit.is_empty() {
        let kept = text::first_names(&evidence.kept_past_limit, NAMED_PATHS);
        gaps.push(GapKind::NoRoom.gap(
            format!("The stores are past max_store_gb, since they keep the last copy of {kept} for a week."),
            "Raise max_store_gb, or let it go now with `claude-backup gc --keep 1`.",
        ));
    }
    if !evidence.damaged.is_empty() || evidence.was_found_damaged {
        let message = "The store on this machine is damaged.";
        gaps.push(GapKind::Damaged.gap(message, "Run `claude-backup verify --repair`."));
    }
    gaps
}

/// The one thing that most needs a push.
fn of_pushes(evidence: &ProjectEvidence, settings: &Settings) -> Option<Gap> {
    if !evidence.is_opted_in {
        let message =
            "This is a plain folder, which stays on this machine until it is pushed once.";
        return Some(GapKind::NotPublished.gap(message, RUN_PUSH));
    }
    let pushes = evidence.pushes.as_ref();
    if let Some((time, failure)) = pushes.and_then(PushStatus::failure) {
        let message = format!(
            "The last push, {}, failed: {}.",
            text::ago(*time),
            failure.headline()
        );
        let mut fix = format!("{} `claude-backup push` tries at once.", failure.remedy());
        if failure.cause.may_be_offline() && Pause::Offline.remaining().is_none() {
            fix += " Until then, `claude-backup pause --offline` lets an agent go on.";
        }
        return Some(GapKind::Unpushed.gap(message, fix));
    }
    let is_new = pushes.and_then(PushStatus::name).is_none();
    let message = if is_new && settings.encrypt_all {
        "This project has not been pushed under encrypt_all, for today's keys.".into()
    } else if is_new {
        "This project has never been pushed.".into()
    } else if evidence.confirmed == Confirmed::Nothing {
        format!(
            "The remote lacks {}.",
            text::count(evidence.unpushed.max(1), "snapshot")
        )
    } else if evidence.tree.is_ok() && !evidence.is_saved() {
        "There are changes since the last snapshot.".into()
    } else if pushes.and_then(PushStatus::state_refusal).is_some() {
        return Some(GapKind::Unpushed.gap(
            "The remote refused the branch with the git state, modes and private files.",
            "Let it take branches named backup-state/*, then run `claude-backup push`.",
        ));
    } else if evidence.confirmed == Confirmed::Files {
        "The remote has the files, but not yet their git state, modes and private files.".into()
    } else if evidence.confirmed == Confirmed::State {
        "The upload of the git history is not finished.".into()
    } else {
        return None;
    };
    Some(GapKind::Unpushed.gap(message, RUN_PUSH))
}

fn of_private_files(
    evidence: &ProjectEvidence,
    tree: &TreeEvidence,
    settings: &Settings,
) -> Vec<Gap> {
    const MAKE_KEY: &str = "Run `claude-backup keygen`, which has such things pushed encrypted.";
    let mut gaps = Vec::new();
    let mut add = |message, fix: &str| gaps.push(GapKind::PrivateNotPushed.gap(message, fix));
    let private = tree.notes.iter().filter(|note| note.is_local_only());
    let (pruned, private): (Vec<_>, Vec<_>) =
        private.partition(|note| note.reason == Reason::Pruned);
    if !private.is_empty() && !publish::encrypts(settings) {
        add(only_here(private), MAKE_KEY);
    }
    if !tree.private_git_state.is_empty() && !publish::encrypts(settings) {
        let named = text::first_names(&tree.private_git_state, NAMED_PATHS);
        add(
            format!("Only this machine has {named}, for the local-only content in it."),
            MAKE_KEY,
        );
    }
    let bulk = Vec::from_iter(tree.notes.iter().filter(|note| note.is_bulk()));
    if !bulk.is_empty() {
        let fix = "Bulk data is never pushed. What always_save names is, once `claude-backup keygen` has made a key.";
        add(
            format!("Only this machine has the bulk data {}.", names(&bulk)),
            fix,
        );
    }
    if !pruned.is_empty() {
        let fix = "Once the secret is out of it, run `claude-backup push --allow PATH`.";
        add(only_here(pruned), fix);
    }
    if evidence.confirmed == Confirmed::HistoryInPart {
        let message =
            "Only this machine has the git history, since it holds a path that may not be pushed.";
        for advice in evidence
            .pushes
            .iter()
            .flat_map(PushStatus::withheld_histories)
        {
            add(message.into(), &advice);
        }
    }
    gaps
}

/// Names the first few files of each kind, so that a notebook is not lost among ignored files.
fn only_here(mut notes: Vec<&Note>) -> String {
    notes.sort_by_key(|note| note.reason);
    let describe =
        |alike: &[&Note]| format!("{} ({})", names(alike), alike[0].reason.explanation());
    let kinds = Vec::from_iter(notes.chunk_by(|a, b| a.reason == b.reason).map(describe));
    format!("Only this machine has {}.", kinds.join("; "))
}

fn of_omissions(tree: &TreeEvidence) -> Vec<Gap> {
    let mut omitted: Vec<_> = tree.notes.iter().filter(|note| note.omitted).collect();
    omitted.sort_by_key(|note| note.reason);
    let mut gaps = Vec::new();
    for notes in omitted.chunk_by(|a, b| a.reason == b.reason) {
        let reason = notes[0].reason;
        if let Some(step) = step_to_save(reason) {
            gaps.push(GapKind::NotSaved.gap(
                format!(
                    "No snapshot has {}: {}.",
                    names(notes),
                    reason.explanation()
                ),
                format!("{step}. If you can do without it, list it in .claude-backupignore."),
            ));
        }
    }
    for shortfall in &tree.shortfalls {
        let message = format!("{}.", capitalised(shortfall));
        gaps.push(GapKind::NotSaved.gap(message, "Correct that, then run `claude-backup save`."));
    }
    gaps
}

/// `None` for what is left out on purpose.
fn step_to_save(reason: Reason) -> Option<&'static str> {
    Some(match reason {
        Reason::Rebuildable | Reason::Excluded | Reason::Special | Reason::Ours => return None,
        Reason::LargeIgnoredFile | Reason::LargeIgnoredFolder | Reason::LargeUntracked => {
            "Set max_data_gb in the settings, or name it in always_save"
        }
        Reason::PastDataLimit => "Raise max_data_gb in the settings",
        Reason::NoRoom => "Raise max_store_gb in the settings, or free some of the disk",
        Reason::TooManyFiles => "Name what matters of it in always_save",
        Reason::Behind | Reason::Busy => "Run `claude-backup save`, which waits for it",
        Reason::Unreadable => "Make it readable",
        Reason::Placeholder => "Have your cloud drive keep it downloaded",
        Reason::GitFolder => {
            "Run `claude-backup push` in that repository, mending it first if need be"
        }
        _ => "Back it up in another way",
    })
}

fn names(notes: &[&Note]) -> String {
    text::first_names(
        &Vec::from_iter(notes.iter().map(|note| &note.path)),
        NAMED_PATHS,
    )
}

/// Our errors start with a lower-case word, or with a path, which stays as it is.
fn capitalised(clause: &str) -> String {
    match clause.strip_prefix("the ") {
        Some(rest) => format!("The {rest}"),
        None => clause.into(),
    }
}
