//! The tools that make, change and look at files.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::call::{Call, Tool, require};
use super::expand::{is_match, names};
use crate::system::{mode, set_mode, symlink};

pub fn tool(name: &str) -> Option<Tool> {
    Some(match name {
        "chmod" => chmod,
        "cp" => cp,
        "dd" => dd,
        "find" => find,
        "ln" => ln,
        "ls" => ls,
        "mkdir" => mkdir,
        "mv" => mv,
        "rm" => rm,
        "rmdir" => |call| call.paths().iter().try_for_each(fs::remove_dir),
        "test" | "[" => test,
        "touch" => touch,
        "truncate" => truncate,
        _ => return None,
    })
}

pub fn append(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = File::options().append(true).create(true).open(path)?;
    file.write_all(content)
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// The path and all under it, each folder before what is in it.
fn walk(path: &Path, visit: &mut dyn FnMut(&Path) -> io::Result<()>) -> io::Result<()> {
    visit(path)?;
    if is_folder(path) {
        for name in names(path, true)? {
            walk(&path.join(name), visit)?;
        }
    }
    Ok(())
}

fn chmod(call: &mut Call) -> io::Result<()> {
    call.accept("R");
    let wanted = call.operands.remove(0);
    let mut change = |path: &Path| {
        if path.is_symlink() && call.has('R') {
            return Ok(());
        }
        let new = match wanted.as_str() {
            "+x" => mode(path)? | 0o111,
            "u+w" => mode(path)? | 0o200,
            "a-w" => mode(path)? & !0o222,
            octal => u32::from_str_radix(octal, 8).unwrap(),
        };
        set_mode(path, new)
    };
    call.paths()
        .iter()
        .try_for_each(|path| match call.has('R') {
            true => walk(path, &mut change),
            false => change(path),
        })
}

/// Each source, with the path that it goes to.
fn destinations(call: &Call) -> Vec<(PathBuf, PathBuf)> {
    let (last, sources) = call.operands.split_last().unwrap();
    let last = call.folder.join(last);
    let pair = |source: &String| {
        let name = Path::new(source).file_name().filter(|_| last.is_dir());
        let destination = name.map_or(last.clone(), |name| last.join(name));
        (call.folder.join(source), destination)
    };
    sources.iter().map(pair).collect()
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_symlink() {
        return symlink(&fs::read_link(from)?, to);
    }
    if from.is_file() {
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir_all(to)?;
    for name in names(from, true)? {
        copy_tree(&from.join(&name), &to.join(&name))?;
    }
    set_mode(to, mode(from)?)
}

fn cp(call: &mut Call) -> io::Result<()> {
    call.accept("aRr");
    let is_recursive = "aRr".chars().any(|option| call.has(option));
    for (from, to) in destinations(call) {
        match () {
            () if is_recursive => copy_tree(&from, &to)?,
            () if to.exists() => fs::write(to, fs::read(from)?)?,
            () => _ = fs::copy(from, to)?,
        }
    }
    Ok(())
}

fn mv(call: &mut Call) -> io::Result<()> {
    call.accept("");
    let mut moves = destinations(call).into_iter();
    moves.try_for_each(|(from, to)| fs::rename(from, to))
}

fn ln(call: &mut Call) -> io::Result<()> {
    call.accept("s");
    let (from, to) = destinations(call).remove(0);
    match call.has('s') {
        true => symlink(Path::new(&call.operands[0]), &to),
        false => fs::hard_link(from, to),
    }
}

/// Writes the input over part of a file: `dd of=FILE bs=1 seek=OFFSET conv=notrunc`.
fn dd(call: &mut Call) -> io::Result<()> {
    let content = call.read("-")?;
    let [file, size, offset, _] = &call.operands[..] else {
        panic!("this `dd` needs `Sandbox::bash`");
    };
    assert_eq!(size, "bs=1");
    let path = call.folder.join(file.strip_prefix("of=").unwrap());
    let offset = offset.strip_prefix("seek=").unwrap().parse().unwrap();
    let mut file = File::options().write(true).open(path)?;
    file.seek(io::SeekFrom::Start(offset))?;
    file.write_all(&content)
}

/// Knows `-type f`, `-size +Nk`, `-name`, `-delete` and `-exec rm {} +`.
fn find(call: &mut Call) -> io::Result<()> {
    let words = call.operands.clone();
    let count = words.iter().take_while(|word| !word.starts_with('-'));
    let (roots, mut conditions) = words.split_at(count.count());
    let mut found = Vec::new();
    for root in roots {
        walk(&call.folder.join(root), &mut |path| {
            found.push(path.to_path_buf());
            Ok(())
        })?;
    }
    while let Some((condition, rest)) = conditions.split_first() {
        match (condition.as_str(), rest) {
            ("-delete", []) => return found.iter().try_for_each(fs::remove_file),
            ("-exec", _) if rest == ["rm", "{}", "+"] => {
                return found.iter().try_for_each(fs::remove_file);
            }
            ("-type", [kind, ..]) if kind == "f" => {
                found.retain(|path| path.is_file() && !path.is_symlink());
            }
            ("-size", [size, ..]) => {
                let least: u64 = size.trim_matches(['+', 'k']).parse().unwrap();
                found.retain(|path| path.metadata().unwrap().len() > least << 10);
            }
            ("-name", [pattern, ..]) => {
                found.retain(|path| is_match(pattern, &path.file_name().unwrap().to_string_lossy()))
            }
            _ => panic!("`find {condition}` needs `Sandbox::bash`"),
        }
        conditions = &rest[1..];
    }
    for path in found {
        let shown = path.strip_prefix(call.folder).unwrap_or(&path);
        call.say(shown.display());
    }
    Ok(())
}

fn ls(call: &mut Call) -> io::Result<()> {
    call.accept("A");
    if call.operands.is_empty() {
        call.operands.push(".".into());
    }
    for operand in call.operands.clone() {
        let path = call.folder.join(&operand);
        if path.metadata()?.is_dir() {
            for name in names(&path, call.has('A'))? {
                call.say(name);
            }
        } else {
            call.say(operand);
        }
    }
    Ok(())
}

fn mkdir(call: &mut Call) -> io::Result<()> {
    call.accept("pm:");
    for path in call.paths() {
        match call.has('p') {
            true => fs::create_dir_all(&path)?,
            false => fs::create_dir(&path)?,
        }
        if let Some(octal) = call.value('m') {
            set_mode(&path, u32::from_str_radix(octal, 8).unwrap())?;
        }
    }
    Ok(())
}

fn rm(call: &mut Call) -> io::Result<()> {
    call.accept("rf");
    for path in call.paths() {
        // A path that leads through the folder itself, as `../app` does, ends at its first removal.
        let path = match path.parent().map(dunce::canonicalize) {
            Some(Ok(parent)) => parent.join(path.file_name().unwrap()),
            _ => path,
        };
        match () {
            () if call.has('f') && path.symlink_metadata().is_err() => {}
            () if call.has('r') && is_folder(&path) => fs::remove_dir_all(path)?,
            () => fs::remove_file(path)?,
        }
    }
    Ok(())
}

fn holds(condition: &[&str], folder: &Path) -> bool {
    let number = |word: &str| word.parse::<u64>().unwrap();
    let modified = |path: &str| folder.join(path).metadata().unwrap().modified().unwrap();
    match condition {
        ["!", rest @ ..] => !holds(rest, folder),
        ["-e", path] => folder.join(path).exists(),
        ["-f", path] => folder.join(path).is_file(),
        ["-d", path] => folder.join(path).is_dir(),
        ["-L", path] => folder.join(path).is_symlink(),
        ["-z", text] => text.is_empty(),
        [newer, "-nt", older] => modified(newer) > modified(older),
        [left, "=", right] => left == right,
        [left, "-le", right] => number(left) <= number(right),
        _ => panic!("`test {condition:?}` needs `Sandbox::bash`"),
    }
}

fn test(call: &mut Call) -> io::Result<()> {
    let words = call.operands.iter().map(String::as_str);
    let words = Vec::from_iter(words.filter(|word| *word != "]"));
    let mut conditions = words.split(|word| *word == "-a");
    conditions.try_for_each(|each| require(holds(each, call.folder), each.join(" ")))
}

fn touch(call: &mut Call) -> io::Result<()> {
    call.accept("t:");
    let time = call.value('t').map_or(SystemTime::now(), |time| {
        let time = jiff::Timestamp::strptime("%Y%m%d%H%M%z", format!("{time}+0000")).unwrap();
        SystemTime::UNIX_EPOCH + Duration::from_secs(time.as_second().unsigned_abs())
    });
    for path in call.paths() {
        if !path.exists() {
            File::create(&path)?;
        }
        crate::system::open_for_times(&path)?.set_modified(time)?;
    }
    Ok(())
}

fn truncate(call: &mut Call) -> io::Result<()> {
    call.accept("s:");
    let size = call.value('s').unwrap();
    let shift = match size.chars().last() {
        Some('G') => 30,
        Some('M') => 20,
        _ => 0,
    };
    let size: u64 = size.trim_end_matches(['G', 'M']).parse().unwrap();
    let path = &call.paths()[0];
    append(path, b"")?;
    File::options()
        .write(true)
        .open(path)?
        .set_len(size << shift)
}
