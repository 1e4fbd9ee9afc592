//! Setting a variable such as `PATH` or `GIT_PAGER` can make a harmless program run any other.

use super::analysis::Analysis;
use crate::shell::syntax::listener::VariableScope;

/// Variables that may be handed to a program without changing what it does to files.
const HARMLESS_VARIABLES: &[&str] = &[
    "LANG",
    "LANGUAGE",
    "TZ",
    "TERM",
    "COLUMNS",
    "LINES",
    "NO_COLOR",
    "FORCE_COLOR",
    "CLICOLOR",
    "CLICOLOR_FORCE",
    "CI",
    "IFS",
    "GIT_OPTIONAL_LOCKS",
    "GREP_COLORS",
    "LS_COLORS",
];
/// Parts of the names of variables that steer the shell, or that may be exported already.
const STEERING_VARIABLES: &[&str] = &[
    "PATH", "LD_", "GIT_", "PAGER", "ENV", "IFS", "PS4", "PROMPT", "CONFIG", "LESS", "HOME", "OPT",
    "SHELL", "BASH", "EDITOR", "TAPE", "UNZIP", "GZIP",
];

pub fn judge(analysis: &mut Analysis, name: &str, scope: VariableScope) {
    let is_harmless = match scope {
        VariableScope::Exported => HARMLESS_VARIABLES.contains(&name) || name.starts_with("LC_"),
        VariableScope::Shell => !may_steer(name),
    };
    if !is_harmless {
        analysis.unknown(&format!("setting {name} may change what programs do"));
    }
}

fn may_steer(name: &str) -> bool {
    // zsh ties `path` to PATH, and a subscript can run a command.
    name == "path"
        || name.contains('[')
        || STEERING_VARIABLES.iter().any(|part| name.contains(part))
}
