//! The shells whose commands can be read.

/// `Bash` stands for zsh too. Where the two differ, the risk covers both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Dialect {
    Bash,
    Powershell,
}

/// Which shell a line of [`Dialect::Bash`] is being read as. The hook cannot know which will run it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ShellReading {
    #[default]
    Bash,
    Zsh,
}
