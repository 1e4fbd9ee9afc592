//! The second step: a snapshot of every project that the command reaches, and a copy of the targets
//! that are in none.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use super::audit::audit;
use super::cover::Cover;
use super::edits::{paths_to_save, sole_targets};
use super::hook_run::HookRun;
use super::out_of_reach::{Dumps, LossCover};
use super::places::is_scratch;
use super::threat::{Threat, threat_to};
use super::unthreatened::unthreatened_paths;
use super::warning::Warnings;
use crate::capture::{self, CaptureOutcome, CaptureRequest};
use crate::dump::TakenDump;
use crate::project::Project;
use crate::shell::{Class, Reach, Target};
use crate::store::{Store, space};
use crate::timeline::{Ledger, LedgerOpening, View};
use crate::{background, platform};

#[derive(Default)]
pub struct Saved {
    pub projects: Vec<SavedProject>,
    pub outside: Option<SavedOutside>,
    /// The home folder's settings.
    pub home: Option<SavedOutside>,
    /// They are in the snapshot of the agent's own project.
    pub dumps: Dumps,
    /// The ledger of the agent's own project, opened beside the scan.
    pub ledger: Option<LedgerOpening>,
}

pub struct SavedProject {
    pub store: Store,
    pub capture: CaptureOutcome,
    pub threat: Threat,
    /// Whether the agent works in it, rather than reaching into it.
    pub is_own: bool,
}

pub struct SavedOutside {
    pub seq: u64,
    pub paths: Vec<PathBuf>,
}

/// Fails if the agent's own project cannot be saved. Anything else that cannot is added to `cover`.
pub fn save(
    hook: &HookRun,
    own: Option<&Project>,
    cover: &mut Cover,
    warnings: &mut Warnings,
) -> Result<Saved> {
    let mut saved = Saved::default();
    while let Some((project, targets)) = cover.next_project() {
        let is_known = saved
            .projects
            .iter()
            .any(|known| known.store.project == project);
        if !is_known && own == Some(&project) {
            save_own(hook, &project, &mut saved, warnings)?;
        } else if !is_known {
            match save_other(hook, &project, warnings) {
                Ok(other) => saved.projects.push(other),
                Err(error) => cover.cannot_save(&project.root, &format!("{error:#}")),
            }
        }
        let snapshot = saved
            .projects
            .iter_mut()
            .find(|known| known.store.project == project);
        if let Some(snapshot) = snapshot {
            if hook.risk.class == Class::Destructive {
                let dumps = if snapshot.is_own {
                    &saved.dumps.taken[..]
                } else {
                    &[]
                };
                snapshot.prove(hook, &targets, dumps, cover, warnings)?;
            }
            snapshot.examine(&targets, cover)?;
        }
    }
    match save_home(hook, own) {
        Ok(home) => saved.home = home,
        Err(error) => warnings.once(
            "home",
            format!("The settings in your home folder were not saved: {error:#}."),
        ),
    }
    save_outside_targets(hook, cover, &mut saved, warnings);
    Ok(saved)
}

fn save_home(hook: &HookRun, own: Option<&Project>) -> Result<Option<SavedOutside>> {
    let is_needless = match own {
        Some(own) => sole_targets(hook, own).is_some(),
        None => hook.settings.skips(&platform::resolve(&hook.event.cwd)),
    };
    if is_needless {
        return Ok(None);
    }
    let paths = capture::home_files(hook.settings, own.map(|own| own.root.as_path()))?;
    if paths.is_empty() {
        return Ok(None);
    }
    let seq = capture::save_home(hook.settings, &paths, hook.deadline)?;
    Ok(Some(SavedOutside { seq, paths }))
}

fn save_outside_targets(
    hook: &HookRun,
    cover: &mut Cover,
    saved: &mut Saved,
    warnings: &mut Warnings,
) {
    let threatened = cover.outside_paths.clone();
    let has_threatened_files = !cover.outside_files.is_empty();
    let roots = saved
        .projects
        .iter()
        .map(|project| project.store.project.root.clone());
    for path in unthreatened_paths(hook, &Vec::from_iter(roots.chain(threatened.clone()))) {
        cover.add_unthreatened(path);
    }
    if has_threatened_files || cover.outside_paths.len() > threatened.len() {
        match save_outside(hook, cover) {
            Ok(outside) => saved.outside = Some(outside),
            Err(error) if !has_threatened_files => {
                let message =
                    format!("`undo` will not know what this does outside the project: {error:#}.");
                warnings.once("outside", message);
            }
            Err(error) => {
                for path in threatened {
                    cover.cannot_save(&path, &format!("{error:#}"));
                }
            }
        }
    }
}

fn save_own(
    hook: &HookRun,
    project: &Project,
    saved: &mut Saved,
    warnings: &mut Warnings,
) -> Result<()> {
    let store = Store::create(project)?;
    let mut ledger = None;
    let targets = paths_to_save(hook, &store, &mut ledger);
    saved.ledger = Some(ledger.map_or_else(|| Ledger::open_ahead(&store), LedgerOpening::done));
    saved.dumps = Dumps::take(hook, &store);
    let subject = hook.subject("before");
    let request = CaptureRequest {
        dumps: &saved.dumps.taken,
        ..hook.request(&subject, targets.as_deref())
    };
    let capture = hook.snapshot_with(&store, request, warnings)?;
    background::note_vanished(&store, &capture);
    let threat = if hook.has_unknown_targets() {
        Threat::Files
    } else {
        Threat::Nothing
    };
    saved.projects.push(SavedProject {
        store,
        capture,
        threat,
        is_own: true,
    });
    Ok(())
}

fn save_other(hook: &HookRun, project: &Project, warnings: &mut Warnings) -> Result<SavedProject> {
    let store = Store::create(project)?;
    let capture = hook.snapshot(&store, &hook.subject("before"), warnings)?;
    Ok(SavedProject {
        store,
        capture,
        threat: Threat::Nothing,
        is_own: false,
    })
}

fn save_outside(hook: &HookRun, cover: &Cover) -> Result<SavedOutside> {
    let store = Store::outside()?;
    space::require_room(&store.dir)?;
    let lock = store.lock(hook.deadline)?;
    let paths = cover.outside_paths.clone();
    let subject = hook.subject("before");
    let snapshot = capture::capture_outside(&store, &lock, &cover.outside_files, &paths, &subject)?;
    if hook.risk.class == Class::Destructive {
        // These files have all just been read, but content that the store had already was not written.
        let targets: Vec<_> = paths
            .iter()
            .map(|path| target(path, Reach::Whole))
            .collect();
        audit(&store, &snapshot, &targets)
            .map_err(|error| anyhow!("{error:#}. Run `claude-backup -C ~ verify --repair`"))?;
    }
    Ok(SavedOutside {
        seq: snapshot.seq,
        paths,
    })
}

fn target(path: &Path, reach: Reach) -> Target {
    let path = path.into();
    Target { path, reach }
}

impl Saved {
    /// What the command would destroy that is neither dumped nor a saved file, in sentences.
    pub fn out_of_reach(&self, hook: &HookRun) -> Option<String> {
        let own = self.projects.iter().find(|project| project.is_own);
        let cover = LossCover {
            root: own.map(|own| own.store.project.root.as_path()),
            dumps: &self.dumps,
            holds_file: &|path| self.holds(path),
        };
        cover.objection(hook)
    }

    /// A file that is not there, or is a scratch file, needs no copy.
    fn holds(&self, path: &Path) -> bool {
        let mut outside = self.outside.iter().flat_map(|outside| &outside.paths);
        let is_own = self
            .projects
            .iter()
            .any(|project| project.store.project.relative(path).is_some());
        matches!(platform::exists(path), Ok(false))
            || (is_scratch(path) && !is_own)
            || self
                .projects
                .iter()
                .any(|project| matches!(project.holds(path), Ok(true)))
            || outside.any(|saved| path.starts_with(saved))
    }
}

impl SavedProject {
    fn holds(&self, path: &Path) -> Result<bool> {
        let Some(path) = self.store.project.relative(path) else {
            return Ok(false);
        };
        let objects = self.store.objects()?;
        Ok(View::of(&objects, &self.capture.snapshot)?
            .item(&path)?
            .is_some())
    }

    /// Makes sure that the snapshot holds the targets as they are, with another scan if need be.
    fn prove(
        &mut self,
        hook: &HookRun,
        targets: &[Target],
        dumps: &[TakenDump],
        cover: &mut Cover,
        warnings: &mut Warnings,
    ) -> Result<()> {
        let root = &self.store.project.root;
        let mut targets = targets.to_vec();
        if self.is_own && hook.has_unknown_targets() {
            targets.push(target(root, Reach::Part));
        }
        if targets.is_empty() {
            return Ok(());
        }
        let stale = audit(&self.store, &self.capture.snapshot, &targets)?;
        if !stale.is_empty() {
            let subject = hook.subject("before");
            let request = CaptureRequest {
                reread: Some(&stale),
                dumps,
                ..CaptureRequest::new(&subject)
            };
            self.capture = hook.snapshot_with(&self.store, request, warnings)?;
        }
        if let Some(path) = &self.capture.on_the_move {
            let path = self.store.project.path_of(path);
            cover.cannot_save(&path, "it kept moving while the snapshot was taken");
        }
        Ok(())
    }

    fn examine(&mut self, targets: &[Target], cover: &mut Cover) -> Result<()> {
        if targets.is_empty() {
            return Ok(());
        }
        let objects = self.store.objects()?;
        let view = View::of(&objects, &self.capture.snapshot)?;
        let repositories = &self.capture.repositories;
        let found = threat_to(&self.store.project, &view, repositories, targets, cover)?;
        self.threat = self.threat.max(found);
        Ok(())
    }
}
