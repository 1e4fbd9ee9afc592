//! Programs whose targets depend on more than one argument: copying, moving, archives.

use std::path::{Path, PathBuf};

use super::apply::Use;
use super::options::Arguments;
use super::rule::{Effect, Rule, rule};
use super::word::Word;
use super::{Analysis, Reach, Target, glob};

pub fn make_folders(analysis: &mut Analysis, usage: &Use) {
    analysis.may_change(usage, "creates a folder");
    analysis.made.extend(
        usage
            .arguments
            .operands
            .iter()
            .filter_map(|word| usage.locate(word)),
    );
}

/// The operands that are files get rewritten; the others are the script.
pub fn edit_in_place(analysis: &mut Analysis, usage: &Use) {
    let operands = &usage.arguments.operands;
    let has_script_option = usage.arguments.has("-e -E --expression -f");
    let is_file = |(position, word): &(usize, &Word)| match usage.locate(word) {
        Some(path) => path.is_file(),
        None => !word.escaped().is_empty() && (*position > 0 || has_script_option),
    };
    let files: Vec<Word> = operands
        .iter()
        .enumerate()
        .filter(is_file)
        .map(|(_, word)| word.clone())
        .collect();
    analysis.destructive(usage.program, "rewrites files in place");
    analysis.destroy(usage, &files, Reach::Content);
    analysis.risk.unresolved |= files.is_empty();
}

pub fn somewhere_here(analysis: &mut Analysis, usage: &Use) {
    analysis.destroy(usage, &[Word::literal(".")], Reach::Part);
}

pub fn cmd_delete(analysis: &mut Analysis, usage: &Use) {
    let is_switch = |text: &str| {
        text.trim_start_matches('/').len() == 1 && text.starts_with('/')
            || text.to_lowercase().starts_with("/a:")
    };
    let paths: Vec<Word> = usage
        .words
        .iter()
        .filter(|word| !is_switch(&word.text()))
        .cloned()
        .collect();
    analysis.destroy(usage, &paths, Reach::Whole);
}

pub fn cargo_clean(analysis: &mut Analysis, usage: &Use) {
    let workspace = usage
        .env
        .cwd
        .iter()
        .flat_map(|cwd| cwd.ancestors())
        .find(|folder| folder.join("target").is_dir());
    analysis.destructive(usage.program, "deletes build output");
    analysis.risk.targets.extend(workspace.map(|folder| Target {
        path: folder.join("target"),
        reach: Reach::Whole,
    }));
    analysis.risk.unresolved |= !usage.words.is_empty() || workspace.is_none();
}

/// gzip and its kin replace each file with its other form.
pub fn compress(analysis: &mut Analysis, usage: &Use) {
    let arguments = &usage.arguments;
    let to_stdout = arguments.has("-c --stdout --to-stdout");
    if !arguments.operands.is_empty() && !arguments.has("-k --keep") && !to_stdout {
        analysis.destroy(usage, &arguments.operands, Reach::Whole);
    }
    analysis.may_change(usage, "creates a file");
    for text in arguments
        .operands
        .iter()
        .map(Word::text)
        .filter(|_| arguments.has("-f --force") && !to_stdout)
    {
        let plain = [".gz", ".bz2", ".xz"]
            .iter()
            .find_map(|suffix| text.strip_suffix(suffix));
        let suffix = [("bz", "bz2"), ("xz", "xz")]
            .iter()
            .find(|(start, _)| usage.program.starts_with(start))
            .map_or("gz", |known| known.1);
        analysis.overwrite(
            usage.program,
            &Word::literal(&plain.map_or(format!("{text}.{suffix}"), String::from)),
            usage.env,
        );
    }
}

pub fn dd(analysis: &mut Analysis, usage: &Use) {
    analysis.destructive(usage.program, "overwrites its output");
    for word in usage
        .words
        .iter()
        .filter(|word| word.text().starts_with("of=") && word.text() != "of=/dev/null")
    {
        let path = word.skip(3).text();
        let path = crate::config::locations::expand_home(Path::new(&path));
        analysis.add_target(
            &Word::literal(&path.to_string_lossy()),
            usage.env,
            Reach::Content,
        );
    }
}

/// The sources, and the last operand or the `-t` folder.
fn ends(arguments: &Arguments) -> Option<(&[Word], &Word)> {
    match arguments.value("-t --target-directory") {
        Some(folder) => Some((&arguments.operands, folder)),
        None => arguments
            .operands
            .split_last()
            .map(|(last, sources)| (sources, last))
            .filter(|(sources, last)| !sources.is_empty() || last.may_split()),
    }
}

/// `host:path` is on another machine; `C:` is a drive.
fn is_remote(word: &Word) -> bool {
    word.text()
        .split('/')
        .next()
        .is_some_and(|first| first.find(':').is_some_and(|at| at > 1))
}

pub fn rename(analysis: &mut Analysis, usage: &Use) {
    let sources =
        ends(&usage.arguments).map_or(&usage.arguments.operands[..], |(sources, _)| sources);
    analysis.destroy(usage, sources, Reach::Moved);
    if !usage.arguments.has("-n --no-clobber") {
        copy(analysis, usage);
    }
}

pub fn copy(analysis: &mut Analysis, usage: &Use) {
    analysis.may_change(usage, "creates files");
    if let Some((sources, destination)) =
        ends(&usage.arguments).filter(|(_, destination)| !is_remote(destination))
    {
        land(analysis, usage, sources, destination);
    }
}

/// Records what is already there where the sources will land.
pub fn land(analysis: &mut Analysis, usage: &Use, sources: &[Word], destination: &Word) {
    let replaces_link = usage.program == "ln" && usage.arguments.has("-n -h --no-dereference -T");
    let link =
        glob::locate(destination, usage.env.cwd.as_deref(), false).filter(|path| path.is_symlink());
    if let Some(path) =
        link.filter(|path| replaces_link || (usage.program != "cp" && !path.is_dir()))
    {
        return hit(analysis, usage, path, Reach::Whole);
    }
    let Some(folder) = usage.locate(destination).filter(|path| path.is_dir()) else {
        return analysis.overwrite(usage.program, destination, usage.env);
    };
    for source in sources {
        let (text, from) = (
            source.text(),
            usage.locate(source).filter(|_| !is_remote(source)),
        );
        // `dir/.` means its contents everywhere, and `dir/` does to rsync and on macOS.
        let is_contents = text.ends_with("/.")
            || text == "."
            || text.ends_with('/')
            || usage.arguments.has("-T --no-target-directory");
        let mut names: Vec<PathBuf> = Path::new(&text)
            .file_name()
            .map(PathBuf::from)
            .into_iter()
            .collect();
        match from
            .as_ref()
            .filter(|_| is_contents && usage.program != "mv")
            .map(std::fs::read_dir)
        {
            Some(listing) => names.extend(
                listing
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| entry.file_name().into()),
            ),
            None if source.known().is_none() || (from.is_none() && is_contents) => {
                extract_into(analysis, usage, destination)
            }
            None => {}
        }
        for path in names
            .iter()
            .map(|name| crate::platform::resolve(&folder.join(name)))
            .filter(|path| path.exists())
        {
            let reach = if path.is_dir() {
                Reach::Part
            } else {
                Reach::Content
            };
            hit(analysis, usage, path, reach);
        }
    }
}

fn hit(analysis: &mut Analysis, usage: &Use, path: PathBuf, reach: Reach) {
    analysis.destructive(
        usage.program,
        &format!(
            "overwrites {}",
            path.file_name().unwrap_or_default().display()
        ),
    );
    analysis.risk.targets.push(Target { path, reach });
}

pub fn rsync(analysis: &mut Analysis, usage: &Use) {
    copy(analysis, usage);
    let Some((sources, destination)) = ends(&usage.arguments) else {
        return;
    };
    if usage.arguments.has("--remove-source-files") {
        analysis.destroy(usage, sources, Reach::Moved);
    }
    if usage
        .arguments
        .options
        .iter()
        .any(|(name, _)| name.starts_with("--del"))
    {
        let mirror = |source: &Word| match (source.text(), Path::new(&source.text()).file_name()) {
            (text, Some(name)) if !text.ends_with('/') && !text.ends_with("/.") => {
                Word::literal(&format!("{}/{}", destination.text(), name.display()))
            }
            _ => Word::literal(&format!("{}/", destination.text())),
        };
        let mirrors: Vec<Word> = sources
            .iter()
            .filter(|_| !is_remote(destination))
            .map(mirror)
            .collect();
        analysis.destroy(usage, &mirrors, Reach::Whole);
    }
}

/// Unpacking may overwrite anything in the folder, so it is harmless only where there is nothing.
pub fn extract_into(analysis: &mut Analysis, usage: &Use, folder: &Word) {
    let is_occupied =
        |path: PathBuf| std::fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some());
    match usage.locate(folder).is_none_or(is_occupied) {
        true => analysis.destroy(usage, std::slice::from_ref(folder), Reach::Part),
        false => analysis.may_change(usage, "creates files"),
    }
}

pub fn unzip(analysis: &mut Analysis, usage: &Use) {
    extract_into(
        analysis,
        usage,
        usage.arguments.value("-d").unwrap_or(&Word::literal(".")),
    );
}

pub fn seven_zip(analysis: &mut Analysis, usage: &Use) {
    let folder = usage
        .words
        .iter()
        .find(|word| word.text().starts_with("-o"))
        .map_or(Word::literal("."), |word| word.skip(2));
    match usage.words.first().map(Word::text).as_deref() {
        Some("l" | "t") => {}
        Some("x" | "e") => extract_into(analysis, usage, &folder),
        _ if usage.words.iter().any(|word| word.text() == "-sdel") => analysis.destroy(
            usage,
            usage.arguments.operands.get(2..).unwrap_or_default(),
            Reach::Whole,
        ),
        _ => analysis.may_change(usage, "may change files"),
    }
}

const TAR: Rule = rule("tar", Effect::Unknown).with(
    "-c -x -t -r -u -z -j -J -v -p -k -O -f= -C= --create --extract --get --list --gzip --bzip2 --xz --zstd --verbose --wildcards --file= \
     --directory= --exclude= --strip-components= --keep-old-files --skip-old-files --to-stdout --remove-files --delete",
);

pub fn tar(analysis: &mut Analysis, usage: &Use) {
    // In `tar xzf FILE` the letters have no dash, and their values follow in order.
    let mut words = Vec::new();
    let mut rest = usage.words.iter().cloned().peekable();
    for letter in rest
        .next_if(|first| !first.text().starts_with('-'))
        .map(|first| first.text())
        .unwrap_or_default()
        .chars()
    {
        words.push(Word::literal(&format!("-{letter}")));
        words.extend("fC".contains(letter).then(|| rest.next()).flatten());
    }
    words.extend(rest);
    let arguments = Arguments::parse(&words, &TAR, false);
    let folder = arguments
        .value("-C --directory")
        .cloned()
        .unwrap_or(Word::literal("."));
    if arguments.has("--remove-files") {
        let inside = |word: &Word| {
            if word.text().starts_with('/') {
                word.clone()
            } else {
                Word::literal(&format!("{}/{}", folder.text(), word.text()))
            }
        };
        analysis.destroy(
            usage,
            &arguments.operands.iter().map(inside).collect::<Vec<_>>(),
            Reach::Whole,
        );
    }
    if let Some(archive) = arguments
        .value("-f --file")
        .filter(|archive| archive.text() != "-" && arguments.has("-c --create --delete"))
    {
        analysis.overwrite(usage.program, archive, usage.env);
    }
    let unpacks = arguments.has("-x --extract --get") && !arguments.has("-O --to-stdout");
    if unpacks && !arguments.has("-k --keep-old-files --skip-old-files") {
        extract_into(analysis, usage, &folder);
    }
    if unpacks || arguments.has("-c -r -u --create --delete") || arguments.stranger.is_some() {
        analysis.may_change(usage, "may change files");
    }
}
