//! What of a git folder may come back from a remote: nothing that makes git run a program.

use std::path::Path;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::write::{add_setting, parse_settings, replace_setting};
use crate::store::repo_state::Promisor;

/// Settings that are only data. `*` stands for a subsection.
const INERT_KEYS: &[&str] = &[
    "user.name",
    "user.email",
    "core.autocrlf",
    "core.eol",
    "core.safecrlf",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "pull.rebase",
    "pull.ff",
    "push.default",
    "remote.*.url",
    "remote.*.pushurl",
    "remote.*.fetch",
    "remote.*.tagopt",
    "branch.*.remote",
    "branch.*.merge",
    "branch.*.rebase",
    "submodule.*.url",
    "submodule.*.active",
    "submodule.active",
];
/// Settings that `git init` writes, whose loss is not worth telling.
const MADE_BY_INIT: &[&str] = &[
    "repositoryformatversion",
    "filemode",
    "bare",
    "logallrefupdates",
    "ignorecase",
    "precomposeunicode",
    "symlinks",
];
const BUILT_IN_STRATEGIES: &[&[u8]] = &[
    b"ort",
    b"recursive",
    b"resolve",
    b"octopus",
    b"ours",
    b"subtree",
];
const MAX_SETTINGS: usize = 500;

/// `ext::` runs a command, and any other `name::` a helper program.
fn is_inert_value(value: &str) -> bool {
    let is_helper = value
        .split_once("::")
        .is_some_and(|(scheme, _)| !scheme.contains(['/', '[']));
    !is_helper && !value.starts_with(['-', '!']) && !value.contains(char::is_control)
}

/// Copies the inert settings of `config.rescued` into the config. Returns whether it had others that matter.
pub fn adopt_inert_settings(git_dir: &Path) -> Result<bool> {
    let rescued = parse_settings(std::fs::read(git_dir.join("config.rescued"))?)?;
    let mut has_others = false;
    for (key, value) in rescued.iter().take(MAX_SETTINGS) {
        let (section, rest) = key.split_once('.').unwrap_or_default();
        let shape = match rest.rsplit_once('.') {
            Some((_subsection, name)) => format!("{section}.*.{name}"),
            None => key.clone(),
        };
        if INERT_KEYS.contains(&shape.as_str()) && is_inert_value(value) {
            add_setting(git_dir, key, value)?;
        } else if section != "extensions" && !MADE_BY_INIT.contains(&rest) {
            has_others = true;
        }
    }
    Ok(has_others)
}

/// Makes the repository a partial clone of its old remote again, unless that could run a program.
pub fn set_promisor(git_dir: &Path, promisor: &Promisor) -> Result<()> {
    let Promisor { name, url, filter } = promisor;
    if ![name, url, filter]
        .iter()
        .all(|value| is_inert_value(value))
    {
        return Ok(());
    }
    replace_setting(git_dir, "core.repositoryformatversion", "1")?;
    let refspec = format!("+refs/heads/*:refs/remotes/{name}/*");
    for (key, value) in [
        ("url", url.as_str()),
        ("fetch", &refspec),
        ("promisor", "true"),
        ("partialclonefilter", filter),
    ] {
        if !value.is_empty() {
            replace_setting(git_dir, &format!("remote.{name}.{key}"), value)?;
        }
    }
    Ok(())
}

/// A file of an operation in progress, with the commands in it disabled. `None` leaves it out.
pub fn disarm(path: &[u8], content: Vec<u8>) -> Option<Vec<u8>> {
    let name = path
        .rsplit_str("/")
        .next()
        .unwrap_or(path)
        .to_ascii_lowercase();
    let names_program = |line: &[u8]| {
        ["strategy", "gpg", "include"]
            .iter()
            .any(|word| line.contains_str(word))
    };
    let is_exec = |line: &[u8]| matches!(line.fields().next(), Some(b"exec" | b"x"));
    match name.as_slice() {
        b"strategy" if BUILT_IN_STRATEGIES.contains(&content.trim()) => Some(content),
        b"strategy" | b"cmd" | b"gpg_sign_opt" => None,
        b"opts" => Some(comment_out(&content, names_program)),
        _ if name.contains_str("todo") => Some(comment_out(&content, is_exec)),
        _ => Some(content),
    }
}

/// `is_armed` is given each line trimmed and in lower case.
fn comment_out(content: &[u8], is_armed: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut disarmed = Vec::new();
    for line in content.lines_with_terminator() {
        if is_armed(&line.trim().to_ascii_lowercase()) {
            disarmed.extend(b"# ");
        }
        disarmed.extend(line);
    }
    disarmed
}

/// Where a private file of the git folder goes. `None` leaves it out.
pub fn place_private(path: &[u8]) -> Option<BString> {
    match path {
        b"config" => Some("config.rescued".into()),
        b"info/exclude" | b"info/attributes" => Some(path.into()),
        _ if path.starts_with(b"git-crypt/keys/") => Some(path.into()),
        _ => path
            .strip_prefix(b"hooks/")
            .map(|name| [b"hooks.rescued/", name].concat().into()),
    }
}
