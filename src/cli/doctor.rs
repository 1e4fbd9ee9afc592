use std::path::Path;

use anyhow::{Context as _, Result, anyhow, bail};
use bstr::ByteSlice;
use serde_json::json;

use super::checks::{Check, Checks, Health};
use super::context::{Context, DONE, FAILED};
use super::output::{BOLD, GREEN, PLAIN, RED, YELLOW, paint};
use super::table::table;
use super::{doctor_hooks, doctor_privacy, gaps, projects};
use crate::agent;
use crate::capture::{self, CaptureRequest, StoreLimits};
use crate::config::{Pause, Settings, locations};
use crate::git::{Git, Remote};
use crate::project::Project;
use crate::protection::{Gap, GapKind, Protection};
use crate::publish::{self, PushStatus};
use crate::restore::{self, Excerpt, RestoreOptions};
use crate::store::{Store, StoreFile, space};
use crate::timeline::Revision;
use crate::workspace::{Overview, Workspace};
use crate::{background, platform, text};

/// For `pack-objects --stdin-packs`.
const OLDEST_GIT: [u32; 2] = [2, 32];

pub fn run(context: &Context) -> Result<i32> {
    let out = &context.out;
    let Checks(checks) = run_checks(context);
    print_checks(context, &checks);
    let is_protected = checks.iter().all(|check| check.status != Health::Failed);
    let (headline, gaps) = assess(context).unwrap_or_else(|error| {
        let message = format!("It is not known what is saved: {error:#}.");
        let gap = GapKind::NotSaved.gap(message, "Correct that, then run `claude-backup status`.");
        (
            paint(YELLOW, "You are not known to be protected."),
            vec![gap],
        )
    });
    let verdict = if !is_protected {
        paint(RED, "You are not protected.")
    } else if gaps.is_empty() {
        paint(GREEN, "You are protected.")
    } else {
        headline
    };
    gaps::print_gaps(out, "Gaps", &gaps);
    out.say(format!("\n{verdict}"));
    out.result(&json!({"protected": is_protected, "checks": checks, "gaps": gaps}))?;
    Ok(if is_protected { DONE } else { FAILED })
}

/// The headline and the gaps that `status` would give here.
fn assess(context: &Context) -> Result<(String, Vec<Gap>)> {
    if !Overview::is_for(&context.folder) {
        let status = Workspace::open(&context.folder)?.status(None, agent::hook_coverage)?;
        let protection = status.protection;
        return Ok((gaps::headline(&protection), protection.gaps().to_vec()));
    }
    let overview = projects::gather(&context.out)?;
    if let Some(failure) = overview.unreadable.first() {
        bail!("{failure}");
    }
    let mut all = overview.gaps.clone();
    for row in &overview.projects {
        let gaps = row.protection.iter().flat_map(Protection::gaps);
        all.extend(
            gaps.filter(|gap| !overview.gaps.contains(gap))
                .map(|gap| Gap {
                    message: format!("{}: {}", row.path, gap.message),
                    ..gap.clone()
                }),
        );
    }
    if overview.protections().next().is_none() {
        all.push(GapKind::Unpushed.gap(
            "No project has been saved.",
            "Run `claude-backup init` in one.",
        ));
    }
    Ok((projects::headline(&overview), all))
}

fn run_checks(context: &Context) -> Checks {
    let mut checks = Checks::default();
    // In a folder that is no project, the checks that need none still run.
    let project = Project::find(&context.folder).ok();
    let project = project.as_ref();
    let settings = load_settings(&mut checks);
    checks.add("git", git());
    checks.add("binary", binary());
    doctor_hooks::check_hooks(&mut checks, project, &settings);
    if let Some(left) = Pause::Full.remaining() {
        let left = text::length(left);
        let problem = anyhow!("nothing is blocked for another {left}. Run `claude-backup resume`");
        checks.add("pause", Err(problem));
    }
    if settings.is_enabled() {
        let outcome = remote(context, &mut checks, project, &settings);
        checks.add("remote", outcome);
    }
    doctor_privacy::check_key(&mut checks, &settings);
    checks.add("disk", disk(&settings));
    match project.map(why_watcher_is_off) {
        Some(Ok(Some(reason))) => checks.warn("watcher", reason),
        Some(Err(error)) => checks.warn("watcher", format!("{error:#}")),
        Some(Ok(None)) | None => {}
    }
    checks.add("round trip", round_trip());
    checks
}

fn why_watcher_is_off(project: &Project) -> Result<Option<String>> {
    let reason = platform::read_file(&StoreFile::WatcherOff.within(&project.store_dir()?))?;
    Ok(reason.map(text::printable))
}

fn print_checks(context: &Context, checks: &[Check]) {
    let mut rows = Vec::new();
    for check in checks {
        if context.out.quiet && check.status != Health::Failed {
            continue;
        }
        let mark = match check.status {
            Health::Ok => (GREEN, "ok".into()),
            Health::Warning => (YELLOW, "note".into()),
            Health::Failed => (RED, "FAIL".into()),
        };
        rows.push(vec![
            mark,
            (BOLD, check.name.into()),
            (PLAIN, check.detail.clone()),
        ]);
    }
    if !rows.is_empty() {
        context.out.data(table(&["", "", ""], rows));
    }
}

/// If the settings cannot be read, that check fails and the others go on with the defaults.
fn load_settings(checks: &mut Checks) -> Settings {
    let settings = match Settings::load() {
        Ok(settings) => settings,
        Err(error) => {
            checks.add("config", Err(error));
            return Settings::default();
        }
    };
    checks.add("config", config(&settings));
    for warning in &settings.warnings {
        checks.warn("config", warning.clone());
    }
    settings
}

fn config(settings: &Settings) -> Result<String> {
    let file = locations::settings_file()
        .context("there is no home folder to keep the settings in. Set CLAUDE_BACKUP_CONFIG")?;
    let file = text::show_path(&file);
    if !settings.is_enabled() {
        bail!(
            "{file} names no remote, so the hooks do nothing. Run `claude-backup init --remote URL`"
        );
    }
    Ok(file)
}

/// Adds the checks of the last push, and then tries the remote itself.
fn remote(
    context: &Context,
    checks: &mut Checks,
    project: Option<&Project>,
    settings: &Settings,
) -> Result<String> {
    let own_url = project.and_then(|project| settings.url_for(&project.root));
    let remote = publish::configured_remote(own_url.unwrap_or(&settings.remote_url), settings)?;
    context
        .out
        .with_progress("Asking the remote", |_| recheck(checks, project, settings));
    if let Some(project) = project
        && let Err(error) = last_push(checks, project, &remote, settings)
    {
        checks.add("last push", Err(error));
    }
    context.out.with_progress("Trying the remote", |_| {
        doctor_privacy::check_remote(checks, project, &remote);
        publish::check_writable(project, &remote)
    })?;
    Ok(format!(
        "{remote} took a test commit without a prompt, gave it back, and removed it"
    ))
}

/// Brings the record of this project, or of all, in line with the remote. The gaps then show what it
/// has lost.
fn recheck(checks: &mut Checks, project: Option<&Project>, settings: &Settings) {
    let stores = match project {
        Some(project) => Store::open(project).map(Vec::from_iter),
        None => Store::all().map(|all| all.readable),
    };
    match stores {
        Ok(stores) => {
            for store in stores {
                background::recheck(&store, settings);
            }
        }
        Err(error) => checks.add("last push", Err(error)),
    }
}

fn git() -> Result<String> {
    let version = Git::anywhere()
        .arg("--version")
        .read()?
        .trim()
        .to_str_lossy()
        .into_owned();
    let numbers: Vec<u32> = version
        .split([' ', '.'])
        .filter_map(|part| part.parse().ok())
        .take(2)
        .collect();
    if numbers[..] < OLDEST_GIT[..] {
        bail!(
            "{version} is too old. Install git {}.{} or later",
            OLDEST_GIT[0],
            OLDEST_GIT[1]
        );
    }
    Ok(version)
}

fn binary() -> Result<String> {
    Ok(format!(
        "{} {}",
        text::show_path(&std::env::current_exe()?),
        env!("CARGO_PKG_VERSION")
    ))
}

fn last_push(
    checks: &mut Checks,
    project: &Project,
    remote: &Remote,
    settings: &Settings,
) -> Result<()> {
    if settings.skips(&project.root) {
        bail!("this project is under skip_paths, so it is not saved. Remove it there");
    }
    let never = "this folder has never been pushed. Run `claude-backup push`";
    let Some(store) = Store::open(project)? else {
        checks.warn("last push", never.into());
        return Ok(());
    };
    let status = PushStatus::read(&store, remote)?;
    if let Some((time, failure)) = status.failure() {
        let when = text::ago(*time);
        bail!("the last one, {when}, failed: {failure} `claude-backup push` tries again");
    }
    match status.last_push() {
        Some(time) => checks.add("last push", Ok(text::ago(time))),
        None => checks.warn("last push", never.into()),
    }
    for warning in status.state_warnings() {
        checks.warn("git state", warning);
    }
    Ok(())
}

fn disk(settings: &Settings) -> Result<String> {
    let data = locations::data_dir()?;
    let existing = data
        .ancestors()
        .find(|folder| folder.is_dir())
        .unwrap_or(Path::new("/"));
    platform::temp_file(existing).with_context(|| {
        format!(
            "{} is not writable. Correct that, or set CLAUDE_BACKUP_HOME",
            text::show_path(existing)
        )
    })?;
    space::require_room(existing)?;
    space::require_under_limit(settings)?;
    Ok(format!(
        "{} free; the stores in {} hold {}",
        text::size(fs4::available_space(existing)?),
        text::show_path(&data),
        text::size(space::total_size()?)
    ))
}

/// Saves, deletes and restores a file, in folders that are gone afterwards.
fn round_trip() -> Result<String> {
    let folder = platform::temp_dir(&std::env::temp_dir())?;
    let settings = Settings::default();
    let project = Project::at(platform::resolve(folder.path()));
    let (_scratch, store) = Store::temporary(&project)?;
    let file = project.root.join("proof");
    let content = b"one\r\ntwo\n\xff";
    std::fs::write(&file, content)?;
    let request = CaptureRequest {
        limits: StoreLimits::Ignore,
        ..CaptureRequest::new("doctor")
    };
    let snapshot = capture::snapshot_tree(&store, &settings, &request)?.snapshot;
    std::fs::remove_file(&file)?;
    let everything = Excerpt {
        revision: Revision::Saved(snapshot),
        paths: vec!["".into()],
    };
    restore::restore_from(&store, &settings, &[everything], &RestoreOptions::default())?;
    if platform::read_file(&file)?.as_deref() != Some(content) {
        bail!("a test file did not come back as it was. Check the disk and any virus scanner");
    }
    Ok("a test file was saved, deleted and restored byte for byte".into())
}
