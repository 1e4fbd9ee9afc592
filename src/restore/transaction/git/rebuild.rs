//! Rebuilds a repository that is missing. It is built in a scratch folder, and moved into place whole.

use std::path::Path;

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};

use super::backup::GitBackup;
use super::configure::{RepositoryRole, configure};
use super::index;
use super::write::{git_at, is_real_folder, push_stash};
use crate::git::Git;
use crate::restore::disk::{NameCheck, under};
use crate::store::repo_state::{RefValue, RepoState};
use crate::store::{Objects, join};
use crate::{platform, text};

/// What was at `.git` before is kept in the new git folder, under this name.
const REPLACED: &str = "replaced";
/// The folder in the scratch folder where the repository is built.
const BUILT: &str = "git";

fn scratch_prefix() -> String {
    format!("{}git-", platform::TEMP_PREFIX)
}

/// Removes the scratch folders of rebuilds that were killed, except one that has taken in an old `.git`.
pub fn remove_leftovers(work_dir: &Path) -> Result<()> {
    for path in platform::children(work_dir)? {
        if platform::file_name(&path).starts_with(scratch_prefix().as_bytes())
            && !platform::exists(&path.join(BUILT).join(REPLACED))?
        {
            // It does no harm where it cannot be removed.
            let _ = std::fs::remove_dir_all(path);
        }
    }
    Ok(())
}

pub fn rebuild(
    backup: &GitBackup,
    root: &Path,
    work_dir: &Path,
    state: &RepoState,
) -> Result<Vec<String>> {
    let scratch = tempfile::Builder::new()
        .prefix(&scratch_prefix())
        .tempdir_in(work_dir)?;
    platform::set_permissions(scratch.path(), 0o700)?;
    let built = scratch.path().join(BUILT);
    initialize(&built, state)?;
    let history_notes = backup.copy_history(&built, state, state)?;
    backup.write_progress(&built, state)?;
    backup.write_shallow(&built, state)?;
    let mut done = vec![write_refs_stashes_and_index(&built, state)?];
    done.extend(history_notes);

    let submodule = submodule_folder(root, state)?;
    let role = match submodule {
        Some(_) => RepositoryRole::Submodule,
        None => RepositoryRole::Standalone,
    };
    done.extend(configure(backup, &built, state, role)?);

    let dot_git = work_dir.join(".git");
    let destination = submodule
        .as_ref()
        .map_or(dot_git.clone(), |folder| under(root, folder));
    let link = submodule.map(|folder| {
        let up = "../".repeat(state.path().split_str("/").count());
        [b"gitdir: ", up.as_bytes(), &folder, b"\n"].concat()
    });
    move_into_place(scratch, &dot_git, &destination, link.as_deref())?;
    if destination.join(REPLACED).is_dir() {
        done.push("what was left of the old .git is in .git/replaced".into());
    }
    Ok(done)
}

fn initialize(git_dir: &Path, state: &RepoState) -> Result<()> {
    let mut init = Git::at(git_dir)
        .env("GIT_DEFAULT_REF_FORMAT", "files")
        .args(["init", "-q", "--bare", "--template="])
        .arg(format!("--object-format={}", state.hash()));
    if state.about.reftable {
        init = init.arg("--ref-format=reftable");
    }
    init.read()?;
    Ok(())
}

/// Writes those whose objects came back, and returns a line that counts them.
fn write_refs_stashes_and_index(git_dir: &Path, state: &RepoState) -> Result<String> {
    let objects = Objects::open(git_dir, state.hash())?.frozen();
    let refs = text::count(write_refs(git_dir, state, &objects)?, "ref");
    let mut stashes = 0;
    for stash in state.stashes.iter().filter(|stash| objects.has(stash.id)) {
        push_stash(git_dir, stash)?;
        stashes += 1;
    }
    let base = state
        .about
        .index_base
        .filter(|tree| objects.has(*tree) || tree.is_empty_tree());
    let entries = index::expand(&objects, base, &state.index)?;
    index::write(git_dir, state.hash(), &entries, None)?;
    let noun = if stashes == 1 { "stash" } else { "stashes" };
    Ok(format!(
        "rebuilt .git, with {refs}, {stashes} {noun} and the index"
    ))
}

/// Returns the number of refs under `refs/`.
fn write_refs(git_dir: &Path, state: &RepoState, objects: &Objects) -> Result<usize> {
    let mut under_refs = Vec::new();
    let mut heads = Vec::new();
    for (name, value) in state.refs.iter().filter(|(name, _)| is_legal_ref(name)) {
        match value {
            RefValue::Object(id) if objects.has(*id) => {
                let batch = if name.starts_with(b"refs/") {
                    &mut under_refs
                } else {
                    &mut heads
                };
                batch.push([b"update ", name.as_slice(), format!(" {id}\n").as_bytes()].concat());
            }
            RefValue::Symbolic(target) if is_legal_ref(target) => {
                git_at(git_dir)
                    .args(["symbolic-ref", "--"])
                    .arg(name.to_os_str_lossy())
                    .arg(target.to_os_str_lossy())
                    .read()?;
            }
            _ => {}
        }
    }
    // Git refuses to update HEAD and the branch that it names in one batch.
    for batch in [&under_refs, &heads] {
        if !batch.is_empty() {
            git_at(git_dir)
                .args(["update-ref", "--no-deref", "--stdin"])
                .input(batch.concat())
                .read()?;
        }
    }
    Ok(under_refs.len())
}

fn is_legal_ref(name: &BString) -> bool {
    let is_capitals = name
        .iter()
        .all(|byte| byte.is_ascii_uppercase() || *byte == b'_');
    let is_root_ref = is_capitals && name.ends_with(b"HEAD");
    (is_root_ref || name.starts_with(b"refs/"))
        && gix::validate::reference::name(name.as_bstr()).is_ok()
}

/// Where a submodule's git folder goes: a free place under the `modules` of a repository that exists.
/// Without such a place it becomes a repository of its own.
fn submodule_folder(root: &Path, state: &RepoState) -> Result<Option<BString>> {
    let Some(Ok(folder)) = state
        .about
        .git_dir
        .as_ref()
        .map(|quoted| text::unquote(quoted.as_bytes()))
    else {
        return Ok(None);
    };
    let Some((above, name)) = folder.split_once_str(".git/modules/") else {
        return Ok(None);
    };
    let outer_work_dir = match above.strip_suffix(b"/") {
        Some(path) => path,
        None if above.is_empty() => above,
        None => return Ok(None),
    };
    if state.path().is_empty() || !is_real_folder(root, outer_work_dir, NameCheck::AnySystem)? {
        return Ok(None);
    }
    let outer = under(root, outer_work_dir).join(".git");
    let place = join(b"modules", name);
    let is_usable = platform::stat_if_present(&outer)?.is_some_and(|stat| stat.is_dir())
        && is_real_folder(&outer, &place, NameCheck::AnySystem)?
        && !platform::exists(&under(&outer, &place))?;
    Ok(is_usable.then_some(folder))
}

/// Whatever is at `dot_git` moves into the new git folder, unless it is an empty folder. A submodule's
/// `link` is written before its git folder appears, or a kill would leave that folder taken and unused.
fn move_into_place(
    scratch: tempfile::TempDir,
    dot_git: &Path,
    destination: &Path,
    link: Option<&[u8]>,
) -> Result<()> {
    let built = scratch.path().join(BUILT);
    let place = || {
        if let Some(link) = link {
            std::fs::write(dot_git, link)?;
        }
        std::fs::rename(&built, destination)
    };
    std::fs::create_dir_all(destination.with_file_name(""))?;
    let has_remains = platform::exists(dot_git)? && std::fs::remove_dir(dot_git).is_err();
    if !has_remains {
        return Ok(place()?);
    }
    let remains = built.join(REPLACED);
    std::fs::rename(dot_git, &remains)?;
    let moved = place();
    if moved.is_err() && std::fs::rename(&remains, dot_git).is_err() {
        // The scratch folder now holds the only copy of the old `.git`, so it must not be removed.
        let _ = scratch.keep();
        return moved.with_context(|| format!("the old .git is now {}", text::show_path(&remains)));
    }
    Ok(moved?)
}
