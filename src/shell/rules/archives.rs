//! Programs that pack and unpack files.

use super::analysis::Analysis;
use super::copying::fill_folder;
use super::invocation::Invocation;
use super::rule::{ProgramRule, RuleEffect, rule};
use crate::shell::risk::Reach;
use crate::shell::syntax::word::Word;

/// gzip and the like replace each file with its packed or unpacked form.
pub fn compress(analysis: &mut Analysis, call: &Invocation) {
    let arguments = &call.arguments;
    let writes_files = !arguments.has("-c --stdout --to-stdout");
    if writes_files && !arguments.has("-k --keep") && !arguments.operands.is_empty() {
        analysis.destroy(call, &arguments.operands, Reach::Whole);
    }
    analysis.may_change(call, "creates a file");
    if writes_files && arguments.has("-f --force") {
        for input in &arguments.operands {
            let output = other_form(call.program, &input.text());
            analysis.overwrite(call.program, &Word::literal(&output), call.env);
        }
    }
}

/// The name of a packed file once it is unpacked, or the reverse.
fn other_form(program: &str, name: &str) -> String {
    for suffix in [".gz", ".bz2", ".xz"] {
        if let Some(unpacked) = name.strip_suffix(suffix) {
            return unpacked.into();
        }
    }
    if program.starts_with("bz") {
        format!("{name}.bz2")
    } else if program.starts_with("xz") {
        format!("{name}.xz")
    } else {
        format!("{name}.gz")
    }
}

pub fn unzip(analysis: &mut Analysis, call: &Invocation) {
    let here = Word::here();
    fill_folder(analysis, call, call.arguments.value("-d").unwrap_or(&here));
}

pub fn seven_zip(analysis: &mut Analysis, call: &Invocation) {
    match call.words.first().map(Word::text).as_deref() {
        Some("l" | "t") => {}
        Some("x" | "e") => {
            let option = call.words.iter().find(|word| word.text().starts_with("-o"));
            let folder = option.map_or_else(Word::here, |word| word.skip("-o".len()));
            fill_folder(analysis, call, &folder);
        }
        _ if call.has_word(&["-sdel"]) => {
            // The first two operands are the command and the archive.
            let inputs = call.arguments.operands.get(2..).unwrap_or_default();
            analysis.destroy(call, inputs, Reach::Whole);
        }
        _ => analysis.may_change(call, "may change files"),
    }
}

const TAR_OPTIONS: ProgramRule = rule("tar", RuleEffect::Unknown).with(
    "-c -x -t -r -u -z -j -J -v -p -k -O -f= -C= --create --extract --get --list --gzip --bzip2 \
     --xz --zstd --verbose --wildcards --file= --directory= --exclude= --strip-components= \
     --keep-old-files --skip-old-files --to-stdout --remove-files --delete",
);

pub fn tar(analysis: &mut Analysis, call: &Invocation) {
    let arguments = TAR_OPTIONS.parse(&with_dashes(call.words));
    let here = Word::here();
    let folder = arguments.value("-C --directory").unwrap_or(&here);
    if arguments.has("--remove-files") {
        let operands = arguments.operands.iter();
        let inputs: Vec<Word> = operands.map(|name| path_in(folder, name)).collect();
        analysis.destroy(call, &inputs, Reach::Whole);
    }
    if arguments.has("-c --create --delete")
        && let Some(archive) = arguments.value("-f --file")
        && archive.text() != "-"
    {
        analysis.overwrite(call.program, archive, call.env);
    }
    let unpacks = arguments.has("-x --extract --get") && !arguments.has("-O --to-stdout");
    if unpacks && !arguments.has("-k --keep-old-files --skip-old-files") {
        fill_folder(analysis, call, folder);
    }
    let packs = arguments.has("-c -r -u --create --delete");
    if unpacks || packs || arguments.unknown_option.is_some() {
        analysis.may_change(call, "may change files");
    }
}

/// Rewrites `xzf FILE` as `-x -z -f FILE`. Without a dash, the values follow in the letters' order.
fn with_dashes(words: &[Word]) -> Vec<Word> {
    let letters = match words.first().map(Word::text) {
        Some(first) if !first.starts_with('-') => first,
        _ => return words.to_vec(),
    };
    let mut rest = words[1..].iter().cloned();
    let mut rewritten = Vec::new();
    for letter in letters.chars() {
        rewritten.push(Word::literal(&format!("-{letter}")));
        if matches!(letter, 'f' | 'C') {
            rewritten.extend(rest.next());
        }
    }
    rewritten.extend(rest);
    rewritten
}

fn path_in(folder: &Word, name: &Word) -> Word {
    if name.text().starts_with('/') {
        return name.clone();
    }
    Word::literal(&format!("{}/{}", folder.text(), name.text()))
}
