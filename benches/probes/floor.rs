//! The least that noticing a change can cost: two threads `lstat` a ready list of paths.
//! Usage: floor LIST, in the tree, where LIST is NUL-separated. Prints how many paths exist.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

fn main() {
    let list =
        std::fs::read(std::env::args_os().nth(1).expect("usage: floor LIST")).expect("no list");
    let paths: Vec<_> = list
        .split(|byte| *byte == 0)
        .filter(|path| !path.is_empty())
        .collect();
    let count = |paths: &[&[u8]]| {
        paths
            .iter()
            .filter(|path| std::fs::symlink_metadata(OsStr::from_bytes(path)).is_ok())
            .count()
    };
    let (left, right) = paths.split_at(paths.len() / 2);
    let found = std::thread::scope(|scope| {
        let other = scope.spawn(|| count(left));
        count(right) + other.join().expect("the other thread panicked")
    });
    println!("{found}");
}
