use std::path::Path;

use anyhow::{Context as _, Result, bail};
use bstr::ByteSlice;
use serde::Serialize;
use serde_json::json;

use super::output::{BOLD, GREEN, PLAIN, RED, YELLOW, paint, table};
use super::{Context, DONE, FAILED};
use crate::agent::{self, Agent, Presence};
use crate::capture::{self, Request};
use crate::config::{Settings, locations, pause};
use crate::git::{Git, Remote};
use crate::project::Project;
use crate::publish::{self, PushStatus};
use crate::store::{Store, retention};
use crate::{platform, restore, text};

/// For `pack-objects --stdin-packs`.
const OLDEST_GIT: [u32; 2] = [2, 32];

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Health {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    status: Health,
    /// For a failure, with its remedy.
    detail: String,
}

#[derive(Default)]
struct Checks(Vec<Check>);

impl Checks {
    fn add(&mut self, name: &'static str, outcome: Result<String>) {
        let status = if outcome.is_ok() {
            Health::Ok
        } else {
            Health::Failed
        };
        self.0.push(Check {
            name,
            status,
            detail: outcome.unwrap_or_else(|error| format!("{error:#}")),
        });
    }

    fn warn(&mut self, name: &'static str, detail: String) {
        self.0.push(Check {
            name,
            status: Health::Warning,
            detail,
        });
    }
}

pub fn run(context: &Context) -> Result<i32> {
    let (mut checks, project, loaded) = (
        Checks::default(),
        Project::find(&context.folder).ok(),
        Settings::load(),
    );
    let settings = loaded.as_ref().ok().cloned().unwrap_or_default();
    checks.add("config", loaded.and_then(|settings| config(&settings)));
    settings
        .warnings
        .iter()
        .for_each(|warning| checks.warn("config", warning.clone()));
    checks.add("git", git());
    checks.add("binary", binary());
    hooks(&mut checks, project.as_ref(), &settings);
    if let Some(left) = pause::remaining() {
        checks.add(
            "pause",
            Err(anyhow::anyhow!(
                "nothing is blocked for another {}. Run `claude-backup resume`",
                text::span(left.as_secs())
            )),
        );
    }
    let url = project
        .as_ref()
        .and_then(|project| settings.url_for(&project.root))
        .unwrap_or(&settings.remote_url);
    if settings.is_enabled() {
        let remote = Remote::configured(url);
        if let (Some(project), Ok(remote)) = (&project, &remote) {
            last_push(&mut checks, project, remote, &settings)
                .unwrap_or_else(|error| checks.add("last push", Err(error)));
        }
        let check = |remote: Remote| {
            publish::check_writable(project.as_ref(), &remote, true)?;
            Ok(format!(
                "{remote} took a test commit without a prompt, gave it back, and removed it"
            ))
        };
        checks.add(
            "remote",
            context
                .out
                .with_progress("Trying the remote", |_| remote.and_then(check)),
        );
    }
    checks.add("disk", disk(&settings));
    checks.add("round trip", round_trip());

    let is_protected = checks.0.iter().all(|check| check.status != Health::Failed);
    let row = |check: &Check| {
        let (style, word) = [(GREEN, "ok"), (YELLOW, "note"), (RED, "FAIL")][check.status as usize];
        vec![
            (style, word.into()),
            (BOLD, check.name.into()),
            (PLAIN, check.detail.clone()),
        ]
    };
    let shown = checks
        .0
        .iter()
        .filter(|check| !context.out.quiet || check.status == Health::Failed)
        .map(row)
        .collect::<Vec<_>>();
    if !shown.is_empty() {
        context.out.data(table(&["", "", ""], shown));
    }
    context.out.say(if is_protected {
        format!("\n{}", paint(GREEN, "You are protected."))
    } else {
        format!("\n{}", paint(RED, "You are not protected."))
    });
    context
        .out
        .result(&json!({"protected": is_protected, "checks": checks.0}))?;
    Ok(if is_protected { DONE } else { FAILED })
}

fn config(settings: &Settings) -> Result<String> {
    let file = text::show_path(&locations::settings_file().unwrap_or_default());
    if !settings.is_enabled() {
        bail!(
            "{file} names no remote, so the hooks do nothing. Run `claude-backup init --remote URL`"
        );
    }
    Ok(file)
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

fn hooks(checks: &mut Checks, project: Option<&Project>, settings: &Settings) {
    let before = checks.0.len();
    for agent in Agent::ALL {
        let title = agent.adapter().title;
        match agent::presence(
            agent,
            project.map(|project| project.root.as_path()),
            settings,
        ) {
            Presence::Absent => continue,
            Presence::Installed(place) => {
                checks.add("hooks", Ok(format!("{title}, through {place}")))
            }
            Presence::Broken(why) => checks.add("hooks", Err(anyhow::anyhow!("{title}: {why}"))),
        }
    }
    if checks.0.len() == before {
        // `--plugin-dir` leaves no trace in the settings, but the plugin's launcher tells us.
        let remedy = "no agent has them. Run `claude-backup install claude-code` (or codex, gemini, cursor), or install the plugin";
        checks.add(
            "hooks",
            std::env::var("CLAUDE_BACKUP_PLUGIN")
                .map(|root| format!("the plugin at {}", text::printable(root)))
                .ok()
                .context(remedy),
        );
    }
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
    let store = Store::open(project)?;
    let standing = store
        .as_ref()
        .map(|store| PushStatus::lax_read(store, remote));
    if let Some((time, failure)) = standing.as_ref().and_then(PushStatus::failure) {
        bail!(
            "the last one, {}, failed: {failure} `claude-backup push` tries again",
            text::ago(*time)
        );
    }
    match standing.as_ref().and_then(PushStatus::last_push) {
        Some(time) => checks.add("last push", Ok(text::ago(time))),
        None => checks.warn(
            "last push",
            "this folder has never been pushed. Run `claude-backup push`".into(),
        ),
    }
    standing
        .iter()
        .flat_map(PushStatus::state_warnings)
        .for_each(|warning| checks.warn("git state", warning));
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
    retention::require_room(existing).and_then(|()| retention::require_under_limit(settings))?;
    Ok(format!(
        "{} free; the stores in {} hold {}",
        text::size(fs4::available_space(existing)?),
        text::show_path(&data),
        text::size(crate::store::space::total_size()?)
    ))
}

/// Saves, deletes and restores a file, in folders that are gone afterwards.
fn round_trip() -> Result<String> {
    let (folder, settings) = (
        platform::temp_dir(&std::env::temp_dir())?,
        Settings::default(),
    );
    let project = Project::at(platform::resolve(folder.path()));
    let ((_scratch, store), file, content) = (
        Store::temporary(&project)?,
        project.root.join("proof"),
        b"one\r\ntwo\n\xff",
    );
    std::fs::write(&file, content)?;
    let snapshot = capture::capture(
        &store,
        &settings,
        &Request {
            respects_limits: false,
            ..Request::new("doctor")
        },
    )?
    .snapshot;
    std::fs::remove_file(&file)?;
    restore::restore(
        &store,
        &settings,
        &[restore::Source {
            snapshot,
            paths: vec!["".into()],
        }],
        &restore::Options::default(),
    )?;
    if std::fs::read(&file).ok().as_deref() != Some(content) {
        bail!("a test file did not come back as it was. Check the disk and any virus scanner");
    }
    Ok("a test file was saved, deleted and restored byte for byte".into())
}
