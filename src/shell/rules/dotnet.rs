//! .NET methods that are called from PowerShell, such as `[IO.File]::Delete("a")`.

use super::analysis::Analysis;
use crate::shell::risk::Reach;
use crate::shell::syntax::env::Env;
use crate::shell::syntax::powershell::token::Token;
use crate::shell::syntax::scan::is_among;
use crate::shell::syntax::word::Word;

const HARMLESS_METHODS: &str = "tostring trim trimend trimstart split substring contains \
    startswith endswith tolower toupper indexof round adddays addhours addminutes exists \
    readalltext readalllines getfiles getfilename";
const DESTROYING_METHODS: &str =
    "delete deletefile deletedirectory move moveto writealltext writealllines writeallbytes";

/// `callee` is what stands before an opening parenthesis.
pub fn judge(analysis: &mut Analysis, callee: &str, first_argument: Option<&Token>, env: &Env) {
    let Some((_, method)) = callee.rsplit_once(['.', ':']) else {
        return;
    };
    let method = method.to_lowercase();
    if is_among(DESTROYING_METHODS, &method) {
        analysis.destructive(".NET", "deletes or overwrites files");
        // Only a static method is given its path. Any other acts on its object.
        let path = match first_argument {
            Some(token) if token.is_quoted && callee.contains("::") => token.to_word(env),
            _ => Word::unknown(),
        };
        analysis.add_target(&path, env, Reach::Whole);
    } else if !is_among(HARMLESS_METHODS, &method) {
        analysis.unknown("a method may change files");
    }
}
