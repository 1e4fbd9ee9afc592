//! Writes the plugin's `remote` option to settings that name no remote, after the checks that `init` makes.

use std::path::Path;

use anyhow::{Result, anyhow};

use super::publicity::{Publicity, publicity};
use super::{destination, probe};
use crate::config::{OptionRefusal, PluginOption, Settings};
use crate::git::Remote;
use crate::project::Project;
use crate::{platform, text};

/// A host that does not answer would otherwise hold up every hook.
const RETRY_SECONDS: i64 = 60;

enum Hindrance {
    /// It stands in other projects too, where the same check would pass.
    Lasting(anyhow::Error),
    Passing(anyhow::Error),
}

impl From<anyhow::Error> for Hindrance {
    fn from(error: anyhow::Error) -> Self {
        Self::Passing(error)
    }
}

/// A refusal is recorded, for `Settings::load` to report. `folder` is where the agent works.
pub fn adopt_plugin_option(folder: &Path) -> Result<()> {
    if !PluginOption::is_offered() {
        return Ok(());
    }
    let settings = Settings::from_file()?;
    if settings.is_enabled() {
        return Ok(());
    }
    let Some(option) = PluginOption::confirmed()? else {
        return Ok(());
    };
    if let Some(refusal) = option.refusal()?
        && refusal.retry_at.is_none_or(|time| text::now() < time)
    {
        return Ok(());
    }
    let (error, retry_at) = match adopt(&option, &settings, folder) {
        Ok(()) => return Ok(()),
        Err(Hindrance::Lasting(error)) => (error, None),
        Err(Hindrance::Passing(error)) => (error, Some(text::now() + RETRY_SECONDS)),
    };
    let reason = format!("{error:#}");
    option.refuse(&OptionRefusal { reason, retry_at })
}

fn adopt(option: &PluginOption, settings: &Settings, folder: &Path) -> Result<(), Hindrance> {
    let remote = Remote::configured(&option.url)?;
    // As for `init`, a folder that is no project has no origin to compare with.
    let project = Project::find(folder).ok();
    if let Some(project) = &project {
        // The project may have pointed CLAUDE_CONFIG_DIR at a folder of its own.
        if platform::resolve(&option.source).starts_with(&project.root) {
            let source = text::show_path(&option.source);
            return Err(anyhow!("it is named in {source}, which is part of this project").into());
        }
        destination::require_separate(project, &remote).map_err(Hindrance::Lasting)?;
    }
    probe::check_reachable(project.as_ref(), &remote).map_err(|failure| anyhow!("{failure}"))?;
    if !settings.encrypt_all {
        require_private(&remote)?;
    }
    Settings::update(|written| {
        // The user may have run `init` while the remote was being checked.
        let present = written.get("remote_url").and_then(|url| url.as_str());
        if present.is_none_or(|url| url.trim().is_empty()) {
            written.insert("remote_url".into(), remote.url.as_str().into());
        }
        Ok(())
    })?;
    Ok(())
}

fn require_private(remote: &Remote) -> Result<(), Hindrance> {
    let error = match publicity(remote)? {
        Publicity::Leaking => anyhow!(
            "{remote} is public, so anybody would see your uncommitted work. Make it private"
        ),
        // `init` warns and goes on, but here nobody is asked.
        Publicity::Unanswered(failure) => {
            anyhow!("it is not known whether {remote} is private: {failure}")
        }
        _ => return Ok(()),
    };
    Err(Hindrance::Passing(error))
}
