//! What of a git folder may come back from a remote: nothing that makes git run a program.

use std::path::Path;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use crate::git::Git;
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
const MAX_SETTINGS: usize = 500;

/// `ext::` runs a command, and any other `name::` a helper program.
fn is_inert_value(value: &str) -> bool {
    let is_helper = value
        .split_once("::")
        .is_some_and(|(scheme, _)| !scheme.contains(['/', '[']));
    !is_helper && !value.starts_with(['-', '!']) && !value.contains(char::is_control)
}

pub fn set_config(git_dir: &Path, mode: &str, key: &str, value: &str) -> Result<()> {
    Git::anywhere()
        .args(["config", "--file"])
        .arg(git_dir.join("config"))
        .args([mode, "--", key, value])
        .read()
        .map(drop)
}

/// Copies the inert settings of `config.rescued` into the config. Returns whether it had others that matter.
pub fn adopt_inert_settings(git_dir: &Path) -> Result<bool> {
    let listed = Git::anywhere()
        .args(["config", "--no-includes", "--list", "-z", "--file"])
        .arg(git_dir.join("config.rescued"))
        .read()?;
    let mut has_others = false;
    for line in listed
        .split_str("\0")
        .filter(|line| !line.is_empty())
        .take(MAX_SETTINGS)
    {
        let line = line.to_str_lossy();
        let (key, value) = line.split_once('\n').unwrap_or((&line, "true"));
        let (section, rest) = key.split_once('.').unwrap_or_default();
        let shape = rest
            .rsplit_once('.')
            .map_or(key.into(), |(_, name)| format!("{section}.*.{name}"));
        let made_by_init = [
            "repositoryformatversion",
            "filemode",
            "bare",
            "logallrefupdates",
            "ignorecase",
            "precomposeunicode",
            "symlinks",
        ];
        if INERT_KEYS.contains(&shape.as_str()) && is_inert_value(value) {
            set_config(git_dir, "--add", key, value)?;
        } else {
            has_others |= section != "extensions" && !made_by_init.contains(&rest);
        }
    }
    Ok(has_others)
}

pub fn set_promisor(git_dir: &Path, Promisor { name, url, filter }: &Promisor) -> Result<()> {
    if [name, url, filter]
        .iter()
        .all(|value| is_inert_value(value))
    {
        set_config(
            git_dir,
            "--replace-all",
            "core.repositoryformatversion",
            "1",
        )?;
        let refspec = format!("+refs/heads/*:refs/remotes/{name}/*");
        for (key, value) in [
            ("url", url.as_str()),
            ("fetch", &refspec),
            ("promisor", "true"),
            ("partialclonefilter", filter),
        ] {
            if !value.is_empty() {
                set_config(
                    git_dir,
                    "--replace-all",
                    &format!("remote.{name}.{key}"),
                    value,
                )?;
            }
        }
    }
    Ok(())
}

/// A file of an operation in progress, with the commands in it disabled. `None` leaves it out.
pub fn disarm(path: &[u8], content: Vec<u8>) -> Option<Vec<u8>> {
    let built_in: &[&[u8]] = &[
        b"ort",
        b"recursive",
        b"resolve",
        b"octopus",
        b"ours",
        b"subtree",
    ];
    let name = path
        .rsplit_str("/")
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    let comment_out = |is_armed: &dyn Fn(&[u8]) -> bool| {
        let line = |line: &[u8]| {
            [
                if is_armed(&line.trim().to_ascii_lowercase()) {
                    &b"# "[..]
                } else {
                    b""
                },
                line,
            ]
            .concat()
        };
        content.lines_with_terminator().flat_map(line).collect()
    };
    match name.as_slice() {
        b"strategy" => built_in.contains(&content.trim()).then_some(content),
        b"cmd" | b"gpg_sign_opt" => None,
        b"opts" => Some(comment_out(&|line| {
            line.contains_str("strategy")
                || line.contains_str("gpg")
                || line.contains_str("include")
        })),
        _ if name.contains_str("todo") => Some(comment_out(&|line| {
            matches!(line.fields().next(), Some(b"exec" | b"x"))
        })),
        _ => Some(content),
    }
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
