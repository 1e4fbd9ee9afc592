//! The shells whose commands can be read.

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Dialect {
    Bash,
    Powershell,
}
