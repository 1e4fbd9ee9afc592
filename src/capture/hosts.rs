//! Names and contents that git hosts refuse. One of them in a commit would fail the whole push.

use bstr::ByteSlice;
use gix::validate::path::component;

use crate::platform::Stat;
use crate::store::Reason;
use crate::text::MB;

/// GitLab refuses this size and up, GitHub anything over it.
pub const FILE_LIMIT: u64 = 100 * MB;
const LFS_POINTER_LIMIT: usize = 1024;
const ATTRIBUTES_LINE_LIMIT: usize = 2048;

const MUST_BE_FILE: &[&[u8]] = &[b".gitmodules", b".gitattributes"];
const MUST_NOT_BE_LINK: &[&[u8]] = &[b".gitignore", b".mailmap"];

/// Whether `git fsck` objects to the name, which some file system would take for `.git` or the like.
pub fn is_unwelcome_name(name: &[u8], stat: &Stat) -> bool {
    let options = component::Options {
        protect_windows: false,
        protect_hfs: true,
        protect_ntfs: true,
    };
    let mode = stat.is_symlink().then_some(component::Mode::Symlink);
    let is_refused = |part: &[u8]| {
        !matches!(part, b"" | b"." | b"..") && component(part.as_bstr(), mode, options).is_err()
    };
    let is_among = |names: &[&[u8]]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    if name.split_str("\\").any(is_refused) {
        return true;
    }
    if stat.is_symlink() {
        return is_among(MUST_BE_FILE) || is_among(MUST_NOT_BE_LINK);
    }
    stat.is_dir() && is_among(MUST_BE_FILE)
}

/// Why a host would refuse a file with this content, if it would.
pub fn objection(name: &[u8], content: &[u8]) -> Option<Reason> {
    if is_lfs_pointer(content) {
        return Some(Reason::LfsPointer);
    }
    let mut lines = content.lines();
    let is_unwelcome = if name.eq_ignore_ascii_case(b".gitattributes") {
        lines.any(|line| line.len() >= ATTRIBUTES_LINE_LIMIT)
    } else {
        name.eq_ignore_ascii_case(b".gitmodules") && lines.any(is_unsafe_submodule_line)
    };
    is_unwelcome.then_some(Reason::Unwelcome)
}

fn is_lfs_pointer(content: &[u8]) -> bool {
    content.len() < LFS_POINTER_LIMIT
        && content.starts_with(b"version https://git-lfs.github.com/spec/")
        && content.contains_str("\noid sha256:")
}

fn is_unsafe_submodule_line(line: &[u8]) -> bool {
    if let Some(name) = line.trim().strip_prefix(b"[submodule") {
        let mut parts = name.split(|byte| b"/\\\"".contains(byte));
        return parts.any(|part| part == b"..");
    }
    let Some((key, value)) = line.split_once_str("=") else {
        return false;
    };
    let value = value.trim().trim_start_with(|character| character == '"');
    match key.trim().to_ascii_lowercase().as_slice() {
        b"url" => value.starts_with(b"-") || value.to_ascii_lowercase().contains_str("%0a"),
        b"path" => value.starts_with(b"-"),
        b"update" => value.starts_with(b"!"),
        _ => false,
    }
}
