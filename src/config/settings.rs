//! The settings file: its keys, their defaults, and the checks on their values.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::always_save::AlwaysSave;
use super::dumps::DumpSettings;
use super::globs::Globs;
use super::json_file::{self, JsonObject};
use super::place::PlacePattern;
use super::plugin_option::PluginOption;
use super::{keys, locations};
use crate::error::Refusal;
use crate::text::{self, MB};

#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub remote_url: String,
    #[serde(deserialize_with = "remote_name")]
    pub remote_name: String,
    #[serde(deserialize_with = "amount")]
    throttle_minutes: f64,
    pub block_on_push_failure: bool,
    #[serde(deserialize_with = "amount")]
    max_file_mb: f64,
    pub skip_paths: Vec<PlacePattern>,
    #[serde(deserialize_with = "remotes")]
    remotes: Vec<(PlacePattern, String)>,
    #[serde(deserialize_with = "positive")]
    deadline_seconds: f64,
    #[serde(deserialize_with = "amount")]
    max_ignored_mb: f64,
    #[serde(deserialize_with = "amount")]
    max_data_gb: f64,
    pub always_save: AlwaysSave,
    pub exclude: Globs,
    pub local_only: Globs,
    pub uncovered: Uncovered,
    pub out_of_reach: Uncovered,
    pub dumps: DumpSettings,
    pub history: HistoryExtent,
    #[serde(deserialize_with = "amount")]
    max_history_mb: f64,
    #[serde(deserialize_with = "recipients")]
    pub encrypt_to: Vec<String>,
    pub encrypt_all: bool,
    pub secrets: SecretHandling,
    #[serde(deserialize_with = "amount")]
    keep_days: f64,
    #[serde(deserialize_with = "positive")]
    max_store_gb: f64,
    pub watcher: WatcherUse,
    /// One line for each key that we do not know.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// The file's content, as the user wrote it.
    #[serde(skip)]
    pub written: JsonObject,
}

/// What becomes of a version of a file with a credential that the last commit's version lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SecretHandling {
    Hold,
    Push,
}

/// What happens to a command that would destroy something that cannot be saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Uncovered {
    Ask,
    Block,
    Warn,
}

/// How much of a repository's history a snapshot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HistoryExtent {
    All,
    Unpushed,
    Off,
}

/// Whether hooks ask a watcher what has changed, in place of a scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WatcherUse {
    Auto,
    On,
    Off,
}

const KEYS: &[&str] = &[
    "remote_url",
    "remote_name",
    "throttle_minutes",
    "block_on_push_failure",
    "max_file_mb",
    "skip_paths",
    "remotes",
    "deadline_seconds",
    "max_ignored_mb",
    "max_data_gb",
    "always_save",
    "exclude",
    "local_only",
    "uncovered",
    "out_of_reach",
    "dumps",
    "history",
    "max_history_mb",
    "encrypt_to",
    "encrypt_all",
    "secrets",
    "keep_days",
    "max_store_gb",
    "watcher",
];

impl Default for Settings {
    fn default() -> Self {
        Self {
            remote_url: String::new(),
            remote_name: "claude-backup".into(),
            throttle_minutes: 5.0,
            block_on_push_failure: true,
            max_file_mb: 50.0,
            skip_paths: Vec::new(),
            remotes: Vec::new(),
            deadline_seconds: 45.0,
            max_ignored_mb: 10.0,
            max_data_gb: 2.0,
            always_save: AlwaysSave::default(),
            exclude: Globs::default(),
            local_only: Globs::default(),
            uncovered: Uncovered::Ask,
            out_of_reach: Uncovered::Ask,
            dumps: DumpSettings::default(),
            history: HistoryExtent::All,
            max_history_mb: 500.0,
            encrypt_to: Vec::new(),
            encrypt_all: false,
            secrets: SecretHandling::Hold,
            keep_days: 30.0,
            max_store_gb: 5.0,
            watcher: WatcherUse::Auto,
            warnings: Vec::new(),
            written: JsonObject::new(),
        }
    }
}

impl Settings {
    /// A remote that was given to the plugin and has not been taken is an error, so that the hooks do
    /// not pass for unconfigured and stay silent.
    pub fn load() -> Result<Self> {
        let settings = Self::from_file()?;
        if !settings.is_enabled()
            && let Some(option) = PluginOption::confirmed()?
        {
            bail!(option.explain_disuse()?);
        }
        Ok(settings)
    }

    /// The defaults, if there is no file.
    pub fn from_file() -> Result<Self> {
        let Some(path) = locations::settings_file() else {
            return Ok(Self::default());
        };
        let read = || match json_file::read(&path)? {
            Some(content) => Self::parse(&path, &content),
            None => Ok(Self::default()),
        };
        read().map_err(|error| Refusal::BadSettings(format!("{error:#}")).into())
    }

    pub fn parse(path: &Path, content: &str) -> Result<Self> {
        let object: JsonObject = json_file::parse(path, content)?;
        let mut settings: Self = json_file::parse(path, content)?;
        settings.remote_url = settings.remote_url.trim().into();
        for key in object.keys() {
            if !KEYS.contains(&key.as_str()) && key != "$schema" {
                settings.warnings.push(unknown_key_warning(path, key));
            }
        }
        // Whoever set a size limit before there was bulk data meant that nothing larger be kept.
        let has_size_limit =
            object.contains_key("max_file_mb") || object.contains_key("max_ignored_mb");
        if has_size_limit && !object.contains_key("max_data_gb") {
            settings.max_data_gb = 0.0;
        }
        settings.written = object;
        Ok(settings)
    }

    /// Changes the file, keeping the keys that `change` leaves alone, and returns where it is.
    pub fn update(change: impl FnOnce(&mut JsonObject) -> Result<()>) -> Result<PathBuf> {
        let path = locations::settings_file()
            .context("there is no home folder to keep the settings in. Set CLAUDE_BACKUP_CONFIG")?;
        json_file::edit(&path, change)?;
        Ok(path)
    }

    pub fn is_enabled(&self) -> bool {
        !self.remote_url.is_empty()
    }

    /// The URL for the project at `root`: the most specific entry in `remotes`, else `remote_url`.
    pub fn url_for(&self, root: &Path) -> Option<&str> {
        let matching = self
            .remotes
            .iter()
            .filter_map(|(place, url)| Some((place.depth_of(root)?, url)));
        let url = match matching.max_by_key(|(depth, _)| *depth) {
            Some((_, url)) => url,
            None => &self.remote_url,
        };
        (!url.is_empty()).then_some(url)
    }

    pub fn all_urls(&self) -> impl Iterator<Item = &str> {
        let specific = self.remotes.iter().map(|(_, url)| url.as_str());
        let all = specific.chain([self.remote_url.as_str()]);
        all.filter(|url| !url.is_empty())
    }

    pub fn skips(&self, resolved: &Path) -> bool {
        self.skip_paths.iter().any(|place| place.contains(resolved))
    }

    pub fn throttle(&self) -> Duration {
        Duration::from_secs_f64(self.throttle_minutes * 60.0)
    }

    pub fn deadline(&self) -> Duration {
        Duration::from_secs_f64(self.deadline_seconds)
    }

    pub fn max_file_bytes(&self) -> u64 {
        (self.max_file_mb * MB as f64) as u64
    }

    pub fn max_history_bytes(&self) -> u64 {
        (self.max_history_mb * MB as f64) as u64
    }

    pub fn max_store_bytes(&self) -> u64 {
        (self.max_store_gb * (1024 * MB) as f64) as u64
    }

    pub fn max_data_bytes(&self) -> u64 {
        (self.max_data_gb * (1024 * MB) as f64) as u64
    }

    pub fn keep_seconds(&self) -> i64 {
        (self.keep_days * 86_400.0) as i64
    }

    pub fn max_ignored_bytes(&self) -> u64 {
        (self.max_ignored_mb * MB as f64) as u64
    }
}

fn unknown_key_warning(path: &Path, key: &str) -> String {
    let file = text::show_path(path);
    let key = text::shorten(&text::printable(key), 60);
    let distance = |known: &&&str| strsim::damerau_levenshtein(known, &key.to_lowercase());
    let nearest = KEYS.iter().min_by_key(distance).unwrap_or(&"");
    format!("{file} has an unknown key \"{key}\", which is ignored. Did you mean \"{nearest}\"?")
}

fn amount<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    match serde_json::Number::deserialize(input)?.as_f64() {
        Some(number) if (0.0..=1e9).contains(&number) => Ok(number),
        _ => Err(D::Error::custom("expected a number from 0 to 1e9")),
    }
}

fn positive<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    let number = amount(input)?;
    if number <= 0.0 {
        return Err(D::Error::custom("expected a number above 0"));
    }
    Ok(number)
}

fn remote_name<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let name = String::deserialize(input)?;
    let example_ref = format!("refs/remotes/{name}/x");
    let is_legal = gix::validate::reference::name(example_ref.as_str().into()).is_ok();
    if name.is_empty() || (is_legal && !name.starts_with('-')) {
        return Ok(name);
    }
    Err(D::Error::custom(format!(
        "git does not accept \"{}\" as the name of a remote",
        text::printable(name)
    )))
}

fn remotes<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<(PlacePattern, String)>, D::Error> {
    let mut remotes = Vec::new();
    for (place, url) in BTreeMap::<String, String>::deserialize(input)? {
        let url = url.trim();
        if url.is_empty() {
            return Err(D::Error::custom(format!(
                "the URL for '{place}' is empty (skip_paths is what leaves a project alone)"
            )));
        }
        let place = PlacePattern::try_from(place).map_err(D::Error::custom)?;
        remotes.push((place, url.to_string()));
    }
    Ok(remotes)
}

/// The error never repeats the value, which may be a secret key pasted by mistake.
fn recipients<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let expected = || {
        D::Error::custom("encrypt_to takes a list of public age recipients, which start with age1")
    };
    let mut recipients = Vec::new();
    for line in Vec::<String>::deserialize(input).map_err(|_| expected())? {
        let line = line.trim();
        if keys::recipient(line).is_none() {
            return Err(expected());
        }
        recipients.push(line.to_string());
    }
    Ok(recipients)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_schema_has_every_key_and_the_true_defaults() {
        let schema = include_str!("../../settings.schema.json");
        let schema: serde_json::Value = serde_json::from_str(schema).unwrap();
        let mut properties = schema["properties"].as_object().unwrap().clone();
        properties.remove("$schema");
        let keys = BTreeSet::from_iter(properties.keys().map(String::as_str));
        assert_eq!(keys, BTreeSet::from_iter(KEYS.iter().copied()));

        let defaults = properties
            .iter()
            .map(|(key, about)| (key, about["default"].clone()));
        let from_schema = Settings::deserialize(serde_json::Value::from_iter(defaults)).unwrap();
        assert_eq!(
            format!("{from_schema:?}"),
            format!("{:?}", Settings::default())
        );
    }
}
