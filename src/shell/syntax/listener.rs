//! What the parsers report, and to whom.

use std::time::Instant;

use super::env::{Env, Flow};
use super::powershell::token::{StatementEnd, Token};
use super::word::Word;

/// The reason given for text that the shell might read differently from the parser.
pub(super) const UNCERTAIN_PARSE: &str = "the command could not be parsed with certainty";

/// One program with its arguments, already expanded but for wildcards.
pub struct SimpleCommand<'a> {
    pub words: &'a [Word],
    pub env: &'a Env,
    /// The text of a here-document or here-string.
    pub stdin: Option<&'a str>,
}

/// One PowerShell statement that calls a cmdlet or a program.
pub struct CmdletCall<'a> {
    /// As it was written.
    pub name: &'a str,
    pub arguments: &'a [&'a Token],
    pub end: StatementEnd,
}

#[derive(Clone, Copy)]
pub enum VariableScope {
    /// Set for the shell alone, unless it was exported before the command.
    Shell,
    /// Handed to the programs that the shell starts.
    Exported,
}

/// Is told of everything in a line that could change a file, in the order in which it would run.
pub trait SyntaxListener {
    /// Returns the states in which the command leaves the shell.
    fn on_command(&mut self, command: &SimpleCommand) -> Flow;
    /// The text inside `$(...)`, backticks or `<(...)`.
    fn on_substitution(&mut self, text: &str, env: &Env);
    fn on_cmdlet(&mut self, call: &CmdletCall, env: &mut Env);
    /// `callee` is what stands before an opening parenthesis in PowerShell.
    fn on_method(&mut self, callee: &str, first_argument: Option<&Token>, env: &Env);
    fn on_redirect(&mut self, operator: &str, file: &Word, env: &Env);
    fn on_variable(&mut self, name: &str, scope: VariableScope);
    /// Text that may reach a command through a variable or an expression.
    fn on_value(&mut self, value: &str, env: &Env);
    /// A group or loop starts, all of whose output goes into a pipe.
    fn on_piped_group(&mut self);
    /// The next command reads what the last one printed.
    fn on_pipe(&mut self);
    fn on_pipeline_end(&mut self);
    /// A statement ends in `&`.
    fn on_background(&mut self);
    /// A loop, whose later rounds may start in states that are not followed.
    fn on_loop(&mut self);
    /// Bash and zsh read this part differently.
    fn on_shells_differ(&mut self);
    /// Something is not understood, so the line cannot be called read-only.
    fn on_doubt(&mut self, reason: &str);

    fn deadline(&self) -> Instant;
    /// Whether the deadline has passed. If so, the listener notes that it has not seen everything.
    fn must_stop(&mut self) -> bool;
    /// Whether text inside the command may be read. If not, the listener notes that it has not seen everything.
    fn may_read(&mut self, text: &str) -> bool;
    /// Goes one level deeper, unless that passes a limit. Each success needs one [`Self::ascend`].
    fn try_descend(&mut self) -> bool;
    fn ascend(&mut self);
}

/// Runs `inner`, which reads `text`, one level deeper. `None` if the command is past the limits.
pub(super) fn nested<T>(
    listener: &mut dyn SyntaxListener,
    text: &str,
    inner: impl FnOnce(&mut dyn SyntaxListener) -> T,
) -> Option<T> {
    if !listener.may_read(text) || !listener.try_descend() {
        return None;
    }
    let result = inner(listener);
    listener.ascend();
    Some(result)
}
