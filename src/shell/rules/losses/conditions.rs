//! Conditions on a command's operands that the tables need.

use super::call::{LossCall, LossFinding};
use super::names;
use crate::shell::out_of_reach::{Aim, LossKind};
use crate::shell::syntax::scan::{before, is_among};
use crate::shell::syntax::word::is_marker;

const KUBERNETES_STORAGE: &str = "pvc pv ns namespace namespaces persistentvolumeclaim \
    persistentvolumeclaims persistentvolume persistentvolumes";
/// Where the usual images and packages of database servers keep their data.
const DATA_FOLDERS: &str = "/data /data/db /var/lib/postgresql /var/lib/postgresql/data /var/lib/mysql \
    /var/lib/mongodb /var/lib/redis /var/lib/clickhouse /var/lib/docker/volumes /bitnami/postgresql \
    /usr/share/elasticsearch/data";

pub fn has_operand(call: &LossCall) -> bool {
    !call.operands.is_empty()
}

/// The subcommand comes last, after a driver and a connection.
pub fn ends_line(call: &LossCall) -> bool {
    let mut all = call.line.operands.iter();
    call.operands.is_empty() && !all.any(|word| word.text == "create")
}

/// Whether migrations are taken back to before the first.
pub fn goes_to_start(call: &LossCall) -> bool {
    let mut targets = call.operand_texts();
    targets.any(|target| is_among("base zero 0 first", target) || target.ends_with("@base"))
}

pub fn sets_version_zero(call: &LossCall) -> bool {
    call.variable("VERSION").as_deref() == Some("0")
}

pub fn has_no_count(call: &LossCall) -> bool {
    call.operands.is_empty()
}

pub fn has_wildcard(call: &LossCall) -> bool {
    call.operand_texts().any(|path| path.ends_with('*'))
}

/// Whether the destination is a URL, as `s3://site` is, or may turn out to be one.
pub fn ends_at_url(call: &LossCall) -> bool {
    let operands = call.operands.iter().enumerate();
    let mut later = operands.filter(|(position, _)| *position > 0);
    later.any(|(_, word)| word.text.contains("://") || word.text.starts_with(is_marker))
}

/// rclone writes `remote:path`. One letter before the colon is a drive.
pub fn ends_at_remote(call: &LossCall) -> bool {
    call.operand_texts().next_back().is_some_and(|path| {
        let first = before(path, &['/']);
        first.contains(is_marker) || first.find(':').is_some_and(|at| at != 1)
    })
}

/// A filter makes a delete a matter of some files.
pub fn is_whole_remote(call: &LossCall) -> bool {
    let filters = "--min-age --max-age --min-size --max-size --include --files-from";
    ends_at_remote(call) && !call.line.has(filters)
}

/// MinIO's client takes a local path too, and an alias looks like a folder.
pub fn ends_at_alias(call: &LossCall) -> bool {
    let last = call.operand_texts().next_back();
    last.is_some_and(|path| !path.starts_with(['.', '/']))
}

/// The root of a Realtime Database, or one of the trees under it.
pub fn is_top_of_tree(call: &LossCall) -> bool {
    let path = call.operand(0);
    path.is_some_and(|path| !path.trim_matches('/').contains('/'))
}

/// As in `pvc data`, `pvc/data` or `deploy,pvc`.
pub fn names_storage(call: &LossCall) -> bool {
    let is_storage =
        |kind: &str| is_among(KUBERNETES_STORAGE, &before(kind, &['/']).to_lowercase());
    let first = call.operands.iter().position(|word| !word.may_be_value);
    let mut words = call.operand_texts().enumerate();
    words.any(|(position, word)| {
        let may_be_kind = position == 0 || Some(position) == first || word.contains('/');
        may_be_kind && word.split(',').any(is_storage)
    })
}

pub fn kubernetes_storage(call: &LossCall) -> Vec<LossFinding> {
    let named = call.operand_texts().collect::<Vec<_>>().join(" ");
    vec![LossFinding {
        kind: LossKind::Volume,
        what: names::fill("the data in the Kubernetes {}", &[named]),
        aim: Aim::Elsewhere,
    }]
}

pub fn manifest_has_storage(call: &LossCall) -> bool {
    let is_storage = |line: &str| {
        let kind = line.strip_prefix("kind:");
        kind.is_some_and(|kind| is_among(KUBERNETES_STORAGE, &kind.trim().to_lowercase()))
    };
    call.line.values("-f --filename").any(|path| {
        let in_folder = call.script_files(path, "*.y*ml");
        (call.script_file(path) + &in_folder)
            .lines()
            .any(is_storage)
    })
}

/// Heroku's add-ons that hold data. One that is called by its own name starts with its service's.
pub fn names_data_addon(call: &LossCall) -> bool {
    let names = call.operand_texts().collect::<String>().to_lowercase();
    let mut services = "postgres redis mysql jawsdb cleardb mongo kafka database".split(' ');
    services.any(|service| names.contains(service))
}

pub fn applies_destroy_plan(call: &LossCall) -> bool {
    let plans = &call.analysis.losses.destroy_plans;
    call.operand_texts()
        .any(|file| plans.iter().any(|plan| plan == file))
}

/// Otherwise the options and the input are those of a script or module.
pub fn has_no_script(call: &LossCall) -> bool {
    call.operand(0).is_none_or(|first| first == "-") && !call.line.has("-m")
}

/// Whether a delete in a container or on another host takes a whole volume, or all of a server's data.
pub fn empties_volume(call: &LossCall) -> bool {
    let holds_data = |path: &str| {
        let folder = path.trim_end_matches(['*', '/']);
        let mut mounts = call.analysis.surroundings.mounts.iter();
        match mounts.find(|mount| mount.split(':').nth(1) == Some(folder)) {
            // A source that is a path is no volume.
            Some(mount) => {
                mount.starts_with(char::is_alphanumeric)
                    && !before(mount, &[':']).contains('/')
                    && !folder.ends_with("node_modules")
                    && !mount.contains("cache")
            }
            None => is_among(DATA_FOLDERS, folder),
        }
    };
    !call.is_here() && call.operand_texts().any(holds_data)
}
