use std::path::Path;

use anyhow::{Context as _, Result, bail};
use serde_json::json;

use super::context::{Context, DONE, from_shell};
use super::gaps::print_gaps;
use super::keygen::NewKey;
use super::output::{BOLD, GREEN, paint};
use super::projects::{self, PushScope};
use super::status::{self, PrivateFiles};
use super::{doctor, welcome};
use crate::config::locations::DataFile;
use crate::config::{HistoryExtent, SecretHandling, Settings};
use crate::git::transfer::{Branches, Cause};
use crate::git::{Git, Remote};
use crate::project::Project;
use crate::publish::{self, Publicity, PushOptions, PushStatus};
use crate::store::{GitFile, Store};
use crate::timeline::View;
use crate::workspace::{HeldPath, SaveRequest, Workspace};
use crate::{agent, background, platform, protection, text};

#[derive(clap::Args)]
pub struct InitArgs {
    /// A private git repository for backups alone: any URL or path. Without one, a folder on this disk
    #[arg(long, value_name = "URL")]
    remote: Option<String>,
    /// Show the host nothing but ciphertext: turn on encrypt_all, and make a key if there is none
    #[arg(long)]
    encrypt: bool,
    /// Use the remote although anybody can read it
    #[arg(long)]
    allow_public: bool,
}

pub fn run(context: &Context, mut args: InitArgs) -> Result<i32> {
    let settings = Settings::load()?;
    if context.is_interactive() && args.remote.is_none() && !settings.is_enabled() {
        args.remote = welcome::ask_for_remote(context)?;
    }
    set_up_remote(context, args, settings)?;
    if context.is_interactive() {
        welcome::offer_hooks(context)?;
        context.out.say("");
        // The remote is set up whatever this finds, and it says so itself if the user is not protected.
        doctor::run(context)?;
    }
    Ok(DONE)
}

fn set_up_remote(context: &Context, args: InitArgs, settings: Settings) -> Result<()> {
    let out = &context.out;
    // `init` also sets up the remote from a folder that is no project. It then says that no
    // snapshot was taken.
    let project = Project::find(&context.folder).ok();
    let default_path = DataFile::DefaultRemote.path()?;
    let remote = match &args.remote {
        Some(url) => Remote::parse(url.trim(), &from_shell(Path::new(".")))?,
        None => existing_remote(&settings, project.as_ref(), &default_path)?,
    };
    let is_default = remote.path.as_ref() == Some(&default_path);
    if is_default && !platform::exists(&GitFile::Head.within(&default_path))? {
        Git::init_bare(&default_path)?;
    }
    let branches = require_reachable(context, project.as_ref(), &remote)?;
    let encrypts_all = args.encrypt || settings.encrypt_all;
    if !encrypts_all {
        require_private(context, &remote, &args)?;
    }
    if !publish::encrypts(&settings) && (encrypts_all || wants_key(context)?) {
        make_key(context)?;
    }

    if args.remote.is_some() || args.encrypt || !settings.is_enabled() {
        let file = Settings::update(|changed| {
            if args.remote.is_some() || !settings.is_enabled() {
                changed.insert("remote_url".into(), json!(remote.url));
            }
            if args.encrypt {
                changed.insert("encrypt_all".into(), json!(true));
            }
            Ok(())
        })?;
        let shown = text::show_path(&file);
        out.say(format!("{}    {shown}", paint(BOLD, "Settings")));
    }
    platform::remove_if_present(&DataFile::Uninstalled.path()?)?;
    out.say(format!("{}      {remote}", paint(BOLD, "Remote")));
    if encrypts_all && let Some(leftovers) = publish::describe_leftovers(&branches, &remote) {
        out.warn(&leftovers);
    }
    if project.is_some() {
        push_first_snapshot(context, &context.workspace()?)?;
    } else {
        out.say(
            "\nThis folder is not a project, so no snapshot was taken. \
             Run `claude-backup init` in one.",
        );
        let gaps = protection::setup_gaps(None, &Settings::load()?, agent::hook_coverage);
        print_gaps(out, "Gaps", &gaps);
        out.result(&json!({"remote": remote.to_string(), "pushed": false, "gaps": gaps}))?;
    }
    projects::push_all(out, PushScope::ForNewKey)?;
    Ok(())
}

/// The one in the settings, or else the folder on this disk.
fn existing_remote(
    settings: &Settings,
    project: Option<&Project>,
    default_path: &Path,
) -> Result<Remote> {
    if settings.is_enabled() {
        let own_url = project.and_then(|project| settings.url_for(&project.root));
        return Remote::configured(own_url.unwrap_or(&settings.remote_url));
    }
    let url = default_path.to_str();
    let url = url.context("the data folder's path is not UTF-8. Give --remote")?;
    Remote::parse(url, default_path)
}

fn require_reachable(
    context: &Context,
    project: Option<&Project>,
    remote: &Remote,
) -> Result<Branches> {
    let checked = context.out.with_progress("Checking the remote", |_| {
        publish::check_reachable(project, remote)
    });
    let failure = match checked {
        Ok(branches) => return Ok(branches),
        Err(failure) => failure,
    };
    let mut advice = String::new();
    if let Some(path) = &remote.path
        && failure.cause == Cause::Missing
    {
        let path = text::shell_word(&platform::path_bytes(path));
        advice = format!(" `git init --bare {path}` creates it.");
    }
    bail!("{failure}{advice} The settings were not changed.")
}

fn require_private(context: &Context, remote: &Remote, args: &InitArgs) -> Result<()> {
    let out = &context.out;
    match out.with_progress("Asking as a stranger", |_| publish::publicity(remote))? {
        Publicity::Leaking if args.allow_public => publish::allow_public(remote)?,
        Publicity::Leaking => bail!(
            "{remote} is public: it can be read without credentials, so anybody would see your \
             uncommitted work. Make it private, or add --encrypt to push only ciphertext, or \
             --allow-public to go ahead. The settings were not changed."
        ),
        Publicity::Unanswered(failure) => out.warn(&format!(
            "it is not known whether {remote} is private, because a request without credentials got \
             no answer: {failure}"
        )),
        _ => {}
    }
    Ok(())
}

fn wants_key(context: &Context) -> Result<bool> {
    if !context.is_interactive() {
        return Ok(false);
    }
    let question = "Without a key, .env and other private files are never pushed, and so are lost with \
                    this machine.\nMake one now? You will need a place to keep it, such as a password \
                    manager. [y/N]";
    Ok(context.ask(question)? == Some(true))
}

fn make_key(context: &Context) -> Result<()> {
    let out = &context.out;
    let key = NewKey::generate();
    if out.json {
        // The result comes only after the push, and a push that fails must not take the key with it.
        out.tell_regardless(&key.as_file());
    } else {
        key.print()?;
    }
    key.adopt(out)
}

fn push_first_snapshot(context: &Context, workspace: &Workspace) -> Result<()> {
    let out = &context.out;
    let request = SaveRequest {
        message: Some("first snapshot"),
        no_push: true,
        ..SaveRequest::default()
    };
    let saved = out.with_progress("Reading the project", |progress| {
        workspace.save(&request, progress)
    })?;
    let store = workspace.store()?;
    let remote = workspace.require_remote()?;
    let objects = store.objects()?;
    let view = View::of(&objects, &workspace.local(&store, &saved.seq.to_string())?)?;
    let local_only = HeldPath::local_only(view.notes.values());
    let omitted = HeldPath::omitted(view.notes.values());
    let destination = match remote.path {
        Some(_) => "Goes to that folder",
        None => "Leaves this machine",
    };
    out.say(format!("\n{}", paint(BOLD, destination)));
    let shared_files = objects.files(view.parts.shared)?.len() as u64;
    print_shared(context, workspace, &view, shared_files);
    let private = if publish::encrypts(&workspace.settings) {
        PrivateFiles::PushedEncrypted
    } else {
        PrivateFiles::NotPushed
    };
    status::print_bulk_paths(out, &HeldPath::bulk(view.notes.values()));
    status::print_held_paths(out, &local_only, &omitted, private);

    push(context, workspace, &store)?;
    for warning in saved.warnings.iter().chain(&store.take_notices()) {
        out.warn(warning);
    }
    let branch = PushStatus::read(&store, &remote)?.branch();
    let branch =
        branch.context("the remote has not confirmed the push. Run `claude-backup push`")?;
    out.say(format!(
        "\n{} Snapshot {} is on the branch {}.",
        paint(GREEN, "Pushed."),
        saved.seq,
        text::printable(&branch)
    ));
    let protection = workspace.status(None, agent::hook_coverage)?.protection;
    // On a terminal they come last, once the hooks are in.
    if !context.is_interactive() {
        print_gaps(out, "Gaps", protection.gaps());
    }
    out.result(&json!({
        "remote": remote.to_string(),
        "branch": branch,
        "seq": saved.seq,
        "id": saved.id,
        "files": saved.files,
        "pushed": true,
        "local_only": local_only,
        "omitted": omitted,
        "gaps": protection.gaps(),
    }))
}

fn print_shared(context: &Context, workspace: &Workspace, view: &View, shared_files: u64) {
    let out = &context.out;
    let settings = &workspace.settings;
    let manner = if settings.encrypt_all {
        "encrypted, names included"
    } else if settings.secrets == SecretHandling::Hold {
        "except new credentials of the kinds that are recognised"
    } else {
        "secrets among them included"
    };
    out.say(format!(
        "  {} that git tracks or does not ignore, {manner}",
        text::count(shared_files, "file")
    ));
    if view.parts.git.is_empty_tree() {
        return;
    }
    let extent = if workspace.settings.history == HistoryExtent::All {
        "The git history"
    } else {
        "The unpushed git history"
    };
    out.say(format!(
        "  {extent}, with branches, stashes and the index (see the `history` setting)"
    ));
}

fn push(context: &Context, workspace: &Workspace, store: &Store) -> Result<()> {
    publish::opt_in(store)?;
    context.out.with_progress("Pushing", |progress| {
        let options = PushOptions {
            check: true,
            progress,
            ..PushOptions::default()
        };
        background::push(store, &workspace.settings, &options)
    })?;
    Ok(())
}
