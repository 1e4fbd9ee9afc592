//! PowerShell. There is no grammar here, only statements split at operators and brackets. So only
//! plain calls, and expressions that call and assign nothing, can be read-only.

mod lexer;
mod loops;
pub mod statement;
pub mod token;
