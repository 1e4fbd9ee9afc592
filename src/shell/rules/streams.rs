//! Follows known text through pipes, redirects and files, so that a rule can tell what a program is fed.

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::shell::syntax::disk;
use crate::shell::syntax::env::Env;
use crate::shell::syntax::glob::{self, FinalLink};
use crate::shell::syntax::listener::SimpleCommand;
use crate::shell::syntax::word::{self, Word};

/// How many of the files that a line writes are followed, and how many that one word may match are read.
const MAX_FILES: usize = 256;

/// A file as a command names it. Most are never read, so it is looked up only then.
#[derive(Clone)]
pub struct NamedFile {
    word: Word,
    cwd: Option<PathBuf>,
}

impl NamedFile {
    pub fn new(word: &Word, env: &Env) -> Self {
        Self {
            word: word.clone(),
            cwd: env.cwd.clone(),
        }
    }

    fn paths(&self) -> Vec<PathBuf> {
        let cwd = self.cwd.as_deref();
        let words = glob::expand_or_unknown(&self.word, cwd);
        let locate = |word| glob::locate(word, cwd, FinalLink::Follow);
        words.iter().take(MAX_FILES).filter_map(locate).collect()
    }
}

#[derive(Clone)]
pub enum StreamPart {
    Text(Rc<str>),
    File(NamedFile),
}

/// The parts of a stream that are known.
pub type KnownStream = Vec<StreamPart>;

#[derive(Clone, Copy, PartialEq)]
pub enum WriteMode {
    Replace,
    Append,
}

#[derive(Clone)]
struct WrittenFile {
    file: NamedFile,
    mode: WriteMode,
    content: KnownStream,
}

/// What a pipe and redirects have set up for the command that comes next.
#[derive(Clone, Default)]
pub struct NextStreams {
    input: Option<KnownStream>,
    outputs: Vec<(NamedFile, WriteMode)>,
}

#[derive(Clone, Default)]
pub struct Streams {
    /// That of the command now being judged, and of those that it runs.
    pub input: KnownStream,
    pub next: NextStreams,
    /// What the last command printed.
    pub printed: KnownStream,
    /// What the last `$(...)` printed.
    pub substituted: KnownStream,
    /// All that a group or loop has printed so far, if a pipe follows it.
    group: Option<KnownStream>,
    written: Rc<Vec<WrittenFile>>,
}

/// What has to be remembered while a command is judged.
pub struct OpenStreams {
    outer_input: KnownStream,
    outputs: Vec<(NamedFile, WriteMode)>,
}

impl Streams {
    pub fn start_group(&mut self) {
        self.group = Some(Vec::new());
    }

    pub fn pipe(&mut self) {
        let printed = std::mem::take(&mut self.printed);
        self.next.input = Some(self.group.take().unwrap_or(printed));
    }

    pub fn redirect(&mut self, operator: &str, file: &Word, env: &Env) {
        let file = NamedFile::new(file, env);
        match operator {
            "<" => self.next.input = Some(vec![StreamPart::File(file)]),
            ">" | ">|" => self.next.outputs.push((file, WriteMode::Replace)),
            ">>" => self.next.outputs.push((file, WriteMode::Append)),
            _ => {}
        }
    }

    /// A command with no input of its own has that of the command around it.
    pub fn open(&mut self, here_document: Option<&str>) -> OpenStreams {
        let next = std::mem::take(&mut self.next);
        let outer_input = self.input.clone();
        let own = here_document.map(|text| vec![StreamPart::Text(text.into())]);
        if let Some(input) = own.or(next.input) {
            self.input = input;
        }
        self.printed.clear();
        OpenStreams {
            outer_input,
            outputs: next.outputs,
        }
    }

    pub fn close(&mut self, open: OpenStreams) {
        self.input = open.outer_input;
        if let Some(group) = self.group.as_mut().filter(|group| group.len() < MAX_FILES) {
            group.extend(self.printed.iter().cloned());
        }
        for (file, mode) in open.outputs {
            self.write(file, mode);
        }
    }

    fn write(&mut self, file: NamedFile, mode: WriteMode) {
        if self.written.len() < MAX_FILES && !file.word.escaped().starts_with("/dev/") {
            Rc::make_mut(&mut self.written).push(WrittenFile {
                file,
                mode,
                content: self.printed.clone(),
            });
        }
    }

    /// Works out what the program prints, if it is one that only passes text on.
    pub fn note_output(&mut self, program: &str, arguments: &SimpleCommand) {
        let is_option =
            |word: &&Word| word.escaped().starts_with('-') && !word.escaped().contains(' ');
        let operands = arguments.words.iter().filter(|word| !is_option(word));
        let file = |word| NamedFile::new(word, arguments.env);
        match program {
            "echo" | "printf" => {
                let words: Vec<Word> = operands.cloned().collect();
                let text = match words.split_first() {
                    Some((format, values)) if program == "printf" => formatted(format, values),
                    _ => word::join(&words),
                };
                self.printed = vec![StreamPart::Text(text.replace("\\n", "\n").into())];
            }
            "cat" => {
                self.printed = operands.map(file).map(StreamPart::File).collect();
                if self.printed.is_empty() {
                    self.printed = self.input.clone();
                }
            }
            "tee" => {
                self.printed = self.input.clone();
                for output in operands.map(file) {
                    self.write(output, WriteMode::Append);
                }
            }
            _ => {}
        }
    }

    /// The text of a stream. What cannot be read is left out, as is all that programs compute.
    pub fn text_of(&self, stream: &[StreamPart]) -> String {
        join_parts(stream, |path| self.file_text(path))
    }

    /// What a file holds by now, as far as that is known.
    fn file_text(&self, path: &Path) -> io::Result<Option<String>> {
        let mut text = disk::small_text(path);
        for written in self.writes_to(path) {
            let new = join_parts(&written.content, disk::small_text);
            text = match text {
                Ok(Some(old)) if written.mode == WriteMode::Append => Ok(Some(old + &new)),
                _ => Ok(Some(new)),
            };
        }
        text
    }

    fn writes_to(&self, path: &Path) -> impl Iterator<Item = &WrittenFile> {
        let is_at_path = move |written: &&WrittenFile| written.file.paths() == [path];
        self.written.iter().filter(is_at_path)
    }

    pub fn has_written(&self, path: &Path) -> bool {
        self.writes_to(path).next().is_some()
    }
}

fn join_parts(stream: &[StreamPart], read: impl Fn(&Path) -> io::Result<Option<String>>) -> String {
    let mut whole = String::new();
    for part in stream.iter().take(MAX_FILES) {
        match part {
            StreamPart::Text(text) => whole = whole + text + "\n",
            StreamPart::File(file) => {
                for path in file.paths() {
                    // A file that cannot be read leaves the command unknown, as any script does.
                    if whole.len() <= disk::MAX_SMALL_BYTES
                        && let Ok(Some(text)) = read(&path)
                    {
                        whole = whole + &text + "\n";
                    }
                }
            }
        }
    }
    whole
}

/// What `printf` prints. Values that are left over go on lines of their own.
fn formatted(format: &Word, values: &[Word]) -> String {
    let format = format.text();
    let mut values = values.iter().map(Word::text);
    let mut pieces = format.split("%s");
    let mut text = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        text.extend(values.next());
        text += piece;
    }
    text.extend(values.map(|value| value + "\n"));
    text
}
