//! What PowerShell's cmdlets do to files. Each list holds the names and their aliases. A name that
//! is in none is judged as a program.

use super::analysis::Analysis;
use super::cmdlet_parameters::CmdletParameters;
use super::invocation::Invocation;
use super::options::ParsedArguments;
use super::{copying, windows};
use crate::shell::risk::Reach;
use crate::shell::syntax::dialect::Dialect;
use crate::shell::syntax::env::Env;
use crate::shell::syntax::glob;
use crate::shell::syntax::listener::{CmdletCall, SimpleCommand};
use crate::shell::syntax::powershell::token::StatementEnd;
use crate::shell::syntax::scan::is_among;
use crate::shell::syntax::word::Word;

const LISTING: &str = "get-childitem gci ls dir";
const READING: &str = "get-content gc cat type get-item gi get-itemproperty gp get-location gl pwd \
    get-date get-process gps ps get-service get-command gcm get-help get-member gm get-filehash \
    get-acl get-alias get-variable get-psdrive get-host get-unique get-computerinfo test-path \
    resolve-path rvpa split-path join-path convert-path select-string sls select-object select \
    where-object where ? sort-object sort measure-object measure group-object group \
    compare-object compare diff format-table ft format-list fl format-wide format-hex out-string \
    out-host out-null write-output write echo write-host write-verbose write-warning write-error \
    convertto-json convertfrom-json convertto-csv convertfrom-csv import-csv start-sleep sleep \
    findstr if elseif else try catch finally exit return";
const LOOPING: &str = "foreach-object foreach %";
const DELETING: &str = "remove-item ri rm rmdir rd del erase";
const CLEARING: &str = "clear-content clc clear-item";
const WRITING: &str = "set-content sc out-file export-csv epcsv export-clixml tee-object tee";
const MOVING: &str = "move-item mi move mv rename-item rni ren rename";
const COPYING: &str = "copy-item cpi copy cp xcopy";
const DOWNLOADING: &str = "invoke-webrequest iwr invoke-restmethod irm";
const CHANGING_FOLDER: &str = "set-location sl cd chdir push-location pushd";

pub fn judge(analysis: &mut Analysis, statement: &CmdletCall, env: &mut Env) {
    let start = env.clone();
    let cmdlet = Cmdlet::new(analysis, statement, &start);
    match cmdlet.kind() {
        CmdletKind::Reads => cmdlet.note_output(analysis),
        CmdletKind::ListsIntoPipe => analysis.note_listing(cmdlet.parameters.paths.iter(), env),
        CmdletKind::Unknown => analysis.may_change(&cmdlet.call, "may change files"),
        CmdletKind::Deletes => {
            analysis.destroy(&cmdlet.call, &cmdlet.paths(), Reach::Whole);
            analysis.note_emptied(&cmdlet.parameters.paths, env);
        }
        CmdletKind::Clears => analysis.destroy(&cmdlet.call, &cmdlet.paths(), Reach::Content),
        CmdletKind::Writes => analysis.overwrite(statement.name, cmdlet.first_path(), env),
        CmdletKind::WritesAnywhere => analysis.overwrite(statement.name, &Word::unknown(), env),
        CmdletKind::Recreates => {
            analysis.may_change(&cmdlet.call, "creates a file");
            analysis.overwrite(statement.name, cmdlet.first_path(), env);
        }
        CmdletKind::Unpacks => cmdlet.unpack(analysis),
        CmdletKind::Mirrors => {
            let destination = cmdlet.parameters.paths.get(1..2).unwrap_or_default();
            analysis.destroy(&cmdlet.call, destination, Reach::Whole);
        }
        CmdletKind::Downloads => cmdlet.download(analysis),
        CmdletKind::MovesOrCopies => cmdlet.move_or_copy(analysis),
        CmdletKind::ChangesFolder => env.cwd = cmdlet.call.locate(cmdlet.first_path()),
        CmdletKind::PopsFolder => env.cwd = None,
        CmdletKind::Evaluates => cmdlet.evaluate(analysis),
        CmdletKind::StartsShell => cmdlet.start_shell(analysis),
        CmdletKind::Program => cmdlet.run_program(analysis),
    }
}

enum CmdletKind {
    Reads,
    ListsIntoPipe,
    Unknown,
    Deletes,
    Clears,
    Writes,
    /// Overwrites a file that cannot be told from its other arguments.
    WritesAnywhere,
    Recreates,
    Unpacks,
    Mirrors,
    Downloads,
    MovesOrCopies,
    ChangesFolder,
    PopsFolder,
    Evaluates,
    StartsShell,
    Program,
}

struct Cmdlet<'a> {
    statement: &'a CmdletCall<'a>,
    /// In lower case, without its module.
    name: String,
    parameters: CmdletParameters,
    /// Stands for the paths that come down the pipeline, or from an expression in parentheses.
    unwritten_paths: Word,
    /// The statement as the other rules take it. It has no words.
    call: Invocation<'a>,
}

impl<'a> Cmdlet<'a> {
    fn new(analysis: &Analysis, statement: &'a CmdletCall<'a>, env: &'a Env) -> Self {
        let name = match statement.name.rsplit_once("Management\\") {
            Some((_, name)) => name,
            None => statement.name,
        };
        let unwritten_paths = match analysis.listed_folders {
            Some(_) if statement.end != StatementEnd::OpenParenthesis => Word::listed(),
            _ => Word::unknown(),
        };
        Self {
            statement,
            name: name.to_lowercase(),
            parameters: CmdletParameters::parse(statement.arguments, env),
            unwritten_paths,
            call: Invocation {
                program: statement.name,
                words: &[],
                arguments: ParsedArguments::default(),
                env,
                stdin: None,
            },
        }
    }

    /// The order matters: a switch such as `-WhatIf` overrides only the arms after it.
    fn kind(&self) -> CmdletKind {
        let is = |names: &str| is_among(names, &self.name);
        let has = |switch: &str| self.parameters.has(switch);
        let end = self.statement.end;
        // The statements in a block are judged by themselves.
        let has_only_block = self.statement.arguments.is_empty() && end == StatementEnd::OpenBrace;
        match self.name.as_str() {
            "sort" if self.has_output_option() => CmdletKind::WritesAnywhere,
            _ if is(LISTING) && end == StatementEnd::Pipe => CmdletKind::ListsIntoPipe,
            _ if is(LISTING) || is(READING) => CmdletKind::Reads,
            _ if is(LOOPING) && has_only_block => CmdletKind::Reads,
            _ if has("whatif") => CmdletKind::Unknown,
            _ if is(DELETING) => CmdletKind::Deletes,
            _ if is(CLEARING) => CmdletKind::Clears,
            _ if has("append") || has("noclobber") => CmdletKind::Unknown,
            _ if is(WRITING) => CmdletKind::Writes,
            "new-item" | "ni" if has("force") => CmdletKind::Recreates,
            "expand-archive" if has("force") => CmdletKind::Unpacks,
            "robocopy" if has("/mir") => CmdletKind::Mirrors,
            _ if is(DOWNLOADING) => CmdletKind::Downloads,
            _ if is(MOVING) || is(COPYING) => CmdletKind::MovesOrCopies,
            _ if is(CHANGING_FOLDER) => CmdletKind::ChangesFolder,
            "pop-location" | "popd" => CmdletKind::PopsFolder,
            "invoke-expression" | "iex" => CmdletKind::Evaluates,
            _ if is("cmd cmd.exe powershell powershell.exe pwsh pwsh.exe") => {
                CmdletKind::StartsShell
            }
            _ => CmdletKind::Program,
        }
    }

    /// `sort` is an alias only on Windows. As a program it writes a file with `-o` or `/OUTPUT`.
    fn has_output_option(&self) -> bool {
        let CmdletParameters {
            switches, paths, ..
        } = &self.parameters;
        switches.iter().any(|switch| is_among("o /o", switch))
            || paths.iter().any(|path| path.text().starts_with('/'))
    }

    fn paths(&self) -> Vec<Word> {
        self.with_unwritten(&self.parameters.paths)
    }

    fn with_unwritten(&self, written: &[Word]) -> Vec<Word> {
        let mut paths = written.to_vec();
        if paths.is_empty() || self.statement.end == StatementEnd::OpenParenthesis {
            paths.push(self.unwritten_paths.clone());
        }
        paths
    }

    fn first_path(&self) -> &Word {
        let written = self.parameters.paths.first();
        written.unwrap_or(&self.unwritten_paths)
    }

    fn note_output(&self, analysis: &mut Analysis) {
        let program = match self.name.as_str() {
            "write-output" | "write" | "echo" => "echo",
            "get-content" | "gc" | "cat" | "type" => "cat",
            _ => return,
        };
        let arguments = SimpleCommand {
            words: &self.parameters.paths,
            env: self.call.env,
            stdin: None,
        };
        analysis.streams.note_output(program, &arguments);
    }

    fn unpack(&self, analysis: &mut Analysis) {
        let here = Word::here();
        let named = self.parameters.destination.as_ref();
        let folder = named.or(self.parameters.paths.get(1)).unwrap_or(&here);
        copying::fill_folder(analysis, &self.call, folder);
    }

    fn download(&self, analysis: &mut Analysis) {
        analysis.risk.uses_network = true;
        analysis.for_losses_only(|inner| self.run_program(inner));
        analysis.may_change(&self.call, "may change files");
        if let Some(file) = &self.parameters.destination {
            analysis.overwrite(self.call.program, file, self.call.env);
        }
    }

    fn move_or_copy(&self, analysis: &mut Analysis) {
        let mut paths = self.parameters.paths.clone();
        let destination = match &self.parameters.destination {
            Some(named) => named.clone(),
            None => paths.pop().unwrap_or_else(Word::unknown),
        };
        let mut sources = Vec::new();
        for path in self.with_unwritten(&paths) {
            sources.extend(glob::expand_or_unknown(&path, self.call.env.cwd.as_deref()));
        }
        if is_among(MOVING, &self.name) {
            analysis.destroy(&self.call, &sources, Reach::Moved);
        }
        analysis.may_change(&self.call, "creates files");
        copying::overwrite_destination(analysis, &self.call, &sources, &destination);
    }

    fn evaluate(&self, analysis: &mut Analysis) {
        analysis.may_change(&self.call, "runs text");
        for token in self.statement.arguments {
            analysis.script(&token.text, Dialect::Powershell, self.call.env);
        }
    }

    fn start_shell(&self, analysis: &mut Analysis) {
        let tokens = self.statement.arguments.iter();
        let words: Vec<Word> = tokens.map(|token| Word::literal(&token.text)).collect();
        let call = Invocation {
            program: self.name.trim_end_matches(".exe"),
            words: &words,
            arguments: ParsedArguments::default(),
            ..self.call
        };
        if call.program == "cmd" {
            windows::cmd(analysis, &call);
        } else {
            windows::powershell(analysis, &call);
        }
    }

    fn run_program(&self, analysis: &mut Analysis) {
        let env = self.call.env;
        let mut words = vec![Word::literal(self.statement.name)];
        for token in self.statement.arguments {
            words.push(Word::literal(&token.to_word(env).text()));
        }
        if self.statement.end == StatementEnd::OpenParenthesis {
            words.push(Word::unknown());
        }
        analysis.command(&SimpleCommand {
            words: &words,
            env,
            stdin: None,
        });
    }
}
