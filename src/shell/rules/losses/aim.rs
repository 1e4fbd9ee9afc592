//! Works out from a command's options, variables and folder what its loss is aimed at.

use std::path::Path;

use super::call::{LossCall, variables_set};
use super::context::{AppStage, RunSite};
use super::line::ToolLine;
use super::tool::{LossTool, ToolScope};
use crate::platform;
use crate::shell::out_of_reach::Aim;
use crate::shell::syntax::disk;
use crate::shell::syntax::env::Env;
use crate::shell::syntax::glob::{self, FinalLink};
use crate::shell::syntax::scan::is_among;
use crate::shell::syntax::word::{Word, is_marker};

/// Parts of the names of variables that choose a server.
const SERVER_VARIABLES: &str = "HOST PORT URL URI DSN SERVICE SOCK CONTEXT CONNECTION DBSTRING \
    COMPOSE_PROJECT COMPOSE_FILE PGCLUSTER";
/// Parts of the names of variables that choose what a command works on when it names nothing.
const DEFAULT_VARIABLES: &str =
    "DB DATABASE SCHEMA PROFILE PROJECT WORKSPACE SETTINGS CONFIG REGION";
/// Variables and options that say who connects, and not to what.
const LOGIN_VARIABLES: &str = "PASS PWD USER TOKEN SECRET DISABLE_";
const LOGIN_OPTIONS: &str = "-p -u -U -P -a --password --user --username --pass";
/// What tools take when no option names their settings or environment.
const USUAL_SETTINGS: &str = ". .env development prisma/schema.prisma prisma.config.ts drizzle.config.ts \
    knexfile.js knexfile.ts alembic.ini diesel.toml wrangler.toml compose.yaml compose.yml \
    docker-compose.yaml docker-compose.yml";
const DEPLOYED_STAGES: &str = "prod stag live remote";

/// `None` if what is lost is a test environment's, and so made to be thrown away.
pub fn settle(tool: &LossTool, call: &LossCall, own: Aim) -> Option<Aim> {
    if matches!(own, Aim::SqliteFiles(_) | Aim::Elsewhere) {
        return Some(own);
    }
    let stage = stage_of(tool, call);
    if is_pointed_away(tool, call) || stage == AppStage::Other {
        return Some(Aim::Elsewhere);
    }
    if stage == AppStage::Test {
        let is_throwaway = own == Aim::Default && keeps_to_test_database(tool, call);
        return (!is_throwaway).then_some(Aim::Elsewhere);
    }
    if own == Aim::Default
        && stage == AppStage::Usual
        && call.is_here()
        && let Some(files) = tool.sqlite.and_then(|find| find(call))
    {
        return Some(Aim::SqliteFiles(files));
    }
    let is_by_default = own == Aim::Default;
    let is_in_other_folder = match call.env.cwd.as_deref() {
        Some(cwd) => is_in_other_project(cwd, &call.analysis.start),
        None => is_by_default && call.is_here(),
    };
    let is_redirected = call.analysis.surroundings.may_be_redirected
        || sets_server(call.env)
        || (is_by_default && sets_default(call));
    if is_in_other_folder || is_redirected {
        return Some(Aim::Elsewhere);
    }
    Some(own)
}

/// These may lead to another database than the project's usual one. Only the user can say that they do not.
pub fn chosen_settings(tool: &LossTool, call: &LossCall) -> Vec<String> {
    let own = call
        .line
        .values(tool.settings)
        .chain(call.line.values(tool.stages));
    let mut chosen = unusual_settings(own);
    chosen.extend_from_slice(&call.analysis.surroundings.chosen_settings);
    chosen
}

pub fn unusual_settings<'a>(values: impl Iterator<Item = &'a str>) -> Vec<String> {
    let is_unusual = |value: &&str| !is_among(USUAL_SETTINGS, value.trim_start_matches("./"));
    values.filter(is_unusual).map(String::from).collect()
}

fn is_pointed_away(tool: &LossTool, call: &LossCall) -> bool {
    let mut settings = call.line.values(tool.settings);
    tool.scope == ToolScope::Hosted
        || call.analysis.surroundings.site == RunSite::Remote
        || call.line.has(tool.elsewhere)
        || has_unknown_word(call.line)
        || call.env.may_set_any_variable()
        || settings.any(|path| is_foreign(path, call.env, &call.analysis.start))
}

fn has_unknown_word(line: &ToolLine) -> bool {
    let is_unknown_option = |(name, value): &(String, Option<String>)| {
        let is_unknown = value.as_ref().is_some_and(|text| text.contains(is_marker));
        name.contains(is_marker) || (is_unknown && !is_among(LOGIN_OPTIONS, name))
    };
    let mut operands = line.operands.iter();
    operands.any(|word| word.text.contains(is_marker)) || line.options.iter().any(is_unknown_option)
}

/// An option overrides a variable, and that a file of variables.
fn stage_of(tool: &LossTool, call: &LossCall) -> AppStage {
    let mut variables = tool.stages.split_whitespace();
    let by_option = call.line.value(tool.stages).map(String::from);
    let chosen = by_option.or_else(|| variables.find_map(|name| call.variable(name)));
    let loaded = call.analysis.surroundings.stage;
    // Django's is a module, such as `shop.settings.test` or `shop.test_settings`.
    let stage_in = |text: &str| {
        let mut parts = text.rsplit(['.', '_']);
        AppStage::named(parts.find(|part| *part != "settings").unwrap_or(text))
    };
    match chosen.as_deref().map(stage_in) {
        Some(AppStage::Usual) if tool.stages.contains("--settings") && loaded != AppStage::Test => {
            loaded.max(AppStage::Variant)
        }
        Some(AppStage::Usual) if loaded == AppStage::Test => AppStage::Other,
        Some(stage) => stage.max(loaded),
        None => loaded,
    }
}

/// A URL overrides a test environment's settings. And without `.env.testing`, Laravel quietly takes `.env`.
fn keeps_to_test_database(tool: &LossTool, call: &LossCall) -> bool {
    let is_other_url = |(name, value): &(String, String)| {
        name.contains("URL")
            && has_part(name, "DB DATABASE")
            && !value.to_lowercase().contains("test")
    };
    let lacks = |name| {
        let path = call.locate(name);
        path.is_some_and(|path| !disk::PathState::at(&path).may_exist())
    };
    let falls_back = tool.names == "artisan" && lacks(".env.testing") && !lacks(".env");
    !tool.stages.is_empty() && !falls_back && !call.variables().iter().any(is_other_url)
}

fn has_part(name: &str, parts: &str) -> bool {
    parts.split_whitespace().any(|part| name.contains(part))
}

/// Whether the line sets a variable that may choose another server.
pub fn sets_server(env: &Env) -> bool {
    let variables = variables_set(env);
    let mut names = variables.iter().map(|(name, _)| name);
    env.may_set_any_variable()
        || names.any(|name| has_part(name, SERVER_VARIABLES) && !has_part(name, LOGIN_VARIABLES))
}

fn sets_default(call: &LossCall) -> bool {
    call.variables().iter().any(|(name, value)| {
        let is_stage = name.ends_with("ENV") || name.ends_with("ENVIRONMENT");
        let is_other_stage = is_stage && AppStage::named(value) != AppStage::Usual;
        let chooses = has_part(name, DEFAULT_VARIABLES) || has_part(name, SERVER_VARIABLES);
        is_other_stage || (chooses && !has_part(name, LOGIN_VARIABLES))
    })
}

/// Whether a container may be a deployment's, going by its name.
pub fn may_be_deployed(name: &str) -> bool {
    name.contains(is_marker) || has_part(&name.to_lowercase(), DEPLOYED_STAGES)
}

/// Whether a file or folder of settings may be those of a deployment, or of another project.
pub fn is_foreign(path: &str, env: &Env, start: &Path) -> bool {
    let name = path.rsplit('/').take(2).collect::<String>();
    let cwd = env.cwd.as_deref().or(Some(start));
    let found = glob::locate(&Word::literal(path), cwd, FinalLink::Follow);
    may_be_deployed(&name) || found.is_none_or(|path| is_in_other_project(&path, start))
}

pub fn is_in_other_project(path: &Path, start: &Path) -> bool {
    let path = platform::resolve(path);
    let start = platform::resolve(start);
    let folder = match disk::PathState::at(&path) {
        disk::PathState::File => path.parent().unwrap_or(&path),
        _ => &path,
    };
    match (disk::git_top_level(folder), disk::git_top_level(&start)) {
        (Ok(Some(root)), Ok(Some(own))) => root != own,
        (Ok(None), Ok(None)) => folder != start,
        _ => true,
    }
}
