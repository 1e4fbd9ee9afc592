//! Finds the commands in a line, and expands their words as the shell would. It knows nothing of
//! what programs do to files: it reports what it finds to a [`listener::SyntaxListener`].

pub mod bash;
pub mod cmd;
pub mod dialect;
pub mod disk;
pub mod env;
pub mod glob;
pub mod listener;
pub mod powershell;
pub mod scan;
pub mod word;
