use std::path::Path;

use anyhow::{Context as _, Result};
use serde_json::json;

use super::output::{BOLD, GREEN, paint};
use super::{Context, DONE, from_shell, status};
use crate::agent::{self, Agent, Presence};
use crate::background;
use crate::config::{HistoryExtent, Settings, locations};
use crate::git::transfer::Cause;
use crate::git::{Git, Remote};
use crate::project::Project;
use crate::timeline::View;
use crate::workspace::{Held, Save, Workspace};
use crate::{platform, publish, text};

#[derive(clap::Args)]
pub struct Args {
    /// A private git repository for backups alone: any URL or path. Without one, a folder on this disk
    #[arg(long, value_name = "URL")]
    remote: Option<String>,
}

pub fn run(context: &Context, args: Args) -> Result<i32> {
    let (out, settings, project) = (
        &context.out,
        Settings::load()?,
        Project::find(&context.folder),
    );
    let own = locations::data_dir()?.join("remote.git");
    let remote = match &args.remote {
        Some(url) => Remote::parse(url.trim(), &from_shell(Path::new(".")))?,
        None if settings.is_enabled() => Remote::configured(
            project
                .as_ref()
                .ok()
                .and_then(|project| settings.url_for(&project.root))
                .unwrap_or(&settings.remote_url),
        )?,
        None => Remote::parse(
            own.to_str()
                .context("the data folder's path is not UTF-8. Give --remote")?,
            &own,
        )?,
    };
    let is_own = remote.path.as_ref() == Some(&own);
    if is_own && !own.join("HEAD").exists() {
        Git::init_bare(&own)?;
    }
    out.with_progress("Checking the remote", |_| {
        publish::check_writable(project.as_ref().ok(), &remote, false)
    })
    .map_err(|failure| {
        let create = remote
            .path
            .as_ref()
            .filter(|_| failure.cause == Cause::Missing);
        let create = create.map(|path| {
            format!(
                " `git init --bare {}` creates it.",
                text::shell_word(&platform::path_bytes(path))
            )
        });
        anyhow::anyhow!(
            "{failure}{} The settings were not changed.",
            create.unwrap_or_default()
        )
    })?;
    if args.remote.is_some() || !settings.is_enabled() {
        let file = Settings::update(|settings| {
            settings.insert("remote_url".into(), json!(remote.url));
            Ok(())
        })?;
        out.say(format!(
            "{}    {}",
            paint(BOLD, "Settings"),
            text::show_path(&file)
        ));
    }
    out.say(format!("{}      {remote}", paint(BOLD, "Remote")));
    if is_own {
        out.say(
            "            It is on this disk: it survives a deleted project, but not a lost disk.",
        );
        out.say("            For that, run `claude-backup init --remote URL` with a private repository.");
    }
    let Ok(workspace) = project.and_then(|_| context.workspace()) else {
        out.say("\nThis folder is not a project, so no snapshot was taken. Run `claude-backup init` in one.");
        return out
            .result(&json!({"remote": remote.to_string(), "pushed": false}))
            .map(|()| DONE);
    };

    let mut saved = out.with_progress("Reading the project", |progress| {
        workspace.save(
            &Save {
                message: Some("first snapshot"),
                no_push: true,
                ..Save::default()
            },
            progress,
        )
    })?;
    let store = workspace.store()?;
    let objects = store.objects()?;
    let view = View::of(&objects, &workspace.local(&store, &saved.seq.to_string())?)?;
    let (local_only, omitted) = (Held::all(&view, false), Held::all(&view, true));
    out.say(format!("\n{}", paint(BOLD, "Leaves this machine")));
    out.say(format!(
        "  {} that git tracks or does not ignore, secrets among them included",
        text::count(saved.files - local_only.len() as u64, "file")
    ));
    if !view.parts.git.is_empty_tree() {
        let extent = if workspace.settings.history == HistoryExtent::All {
            "The git history"
        } else {
            "The unpushed git history"
        };
        out.say(format!(
            "  {extent}, with branches, stashes and the index (see the `history` setting)"
        ));
    }
    status::print_held(
        out,
        &local_only,
        &omitted,
        !workspace.settings.encrypt_to.is_empty(),
    );

    publish::opt_in(&store)?;
    out.with_progress("Pushing", |progress| {
        background::push(
            &store,
            &workspace.settings,
            &publish::PushOptions {
                check: true,
                progress,
                ..Default::default()
            },
        )
    })?;
    saved.warnings.extend(store.take_notices());
    saved.warnings.iter().for_each(|warning| out.warn(warning));
    let branch = workspace
        .standing(&store)
        .and_then(|standing| standing.branch())
        .unwrap_or_default();
    out.say(format!(
        "\n{} Snapshot {} is on the branch {}.",
        paint(GREEN, "Pushed."),
        saved.seq,
        text::printable(&branch)
    ));
    if !has_hooks(&workspace) {
        out.say(
            "Next: `claude-backup install claude-code` (or codex, gemini, cursor) adds the hooks.",
        );
    }
    let remote = workspace.require_remote()?.to_string();
    out.result(&json!({"remote": remote, "branch": branch, "seq": saved.seq, "id": saved.id, "files": saved.files, "pushed": true, "local_only": local_only, "omitted": omitted}))?;
    Ok(DONE)
}

fn has_hooks(workspace: &Workspace) -> bool {
    Agent::ALL.into_iter().any(|agent| {
        matches!(
            agent::presence(agent, Some(&workspace.project.root), &workspace.settings),
            Presence::Installed(_)
        )
    })
}
