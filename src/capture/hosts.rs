//! Names and contents that git hosts refuse. One of them in a commit would fail the whole push.

use bstr::ByteSlice;
use gix::validate::path::component;

use crate::store::Reason;
use crate::text::MB;

/// GitLab refuses this size and up, GitHub anything over it.
pub const FILE_LIMIT: u64 = 100 * MB;
const LFS_POINTER_LIMIT: usize = 1024;
const ATTRIBUTES_LINE_LIMIT: usize = 2048;

/// Whether `git fsck` objects to the name, which some file system would take for `.git` or the like.
pub fn is_unwelcome_name(name: &[u8], is_symlink: bool, is_dir: bool) -> bool {
    let options = component::Options {
        protect_windows: false,
        protect_hfs: true,
        protect_ntfs: true,
    };
    let mode = is_symlink.then_some(component::Mode::Symlink);
    let is_refused = |part: &[u8]| {
        !matches!(part, b"" | b"." | b"..") && component(part.as_bstr(), mode, options).is_err()
    };
    let must_be_file: &[&[u8]] = &[b".gitmodules", b".gitattributes"];
    let must_not_be_link: &[&[u8]] = &[b".gitignore", b".mailmap"];
    let is_any = |names: &[&[u8]]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    name.split_str("\\").any(is_refused)
        || ((is_symlink || is_dir) && is_any(must_be_file))
        || (is_symlink && is_any(must_not_be_link))
}

pub fn objection(name: &[u8], content: &[u8]) -> Option<Reason> {
    let is_pointer = content.len() < LFS_POINTER_LIMIT
        && content.starts_with(b"version https://git-lfs.github.com/spec/");
    if is_pointer && content.contains_str("\noid sha256:") {
        return Some(Reason::LfsPointer);
    }
    let is_unwelcome = if name.eq_ignore_ascii_case(b".gitattributes") {
        content
            .lines()
            .any(|line| line.len() >= ATTRIBUTES_LINE_LIMIT)
    } else {
        name.eq_ignore_ascii_case(b".gitmodules") && content.lines().any(is_unsafe_submodule_line)
    };
    is_unwelcome.then_some(Reason::Unwelcome)
}

fn is_unsafe_submodule_line(line: &[u8]) -> bool {
    if let Some(name) = line.trim().strip_prefix(b"[submodule") {
        return name
            .split(|byte| b"/\\\"".contains(byte))
            .any(|part| part == b"..");
    }
    line.split_once_str("=").is_some_and(|(key, value)| {
        let value = value.trim().trim_start_with(|character| character == '"');
        match key.trim().to_ascii_lowercase().as_slice() {
            b"url" => value.starts_with(b"-") || value.to_ascii_lowercase().contains_str("%0a"),
            b"path" => value.starts_with(b"-"),
            b"update" => value.starts_with(b"!"),
            _ => false,
        }
    })
}
