//! Bash. tree-sitter gives the structure, and words are read from their own text.

mod boundaries;
mod chain;
mod expansion;
mod functions;
mod loose;
mod nodes;
pub mod parse;
mod parts;
pub mod subscript;
mod trust;
mod walk;
mod word_cursor;
mod zsh_modifiers;
mod zsh_syntax;
