//! `encrypt_all`: a wrapper round whole branches.
//!
//! The files branch and the state branch are built as ever, and never pushed. Each push packs their new
//! *inner* commits, encrypts the pack, and commits that to a sealed branch. A sealed branch has one
//! writer and is one *run*: its first pack is full, and each later one builds on those before it.

mod label;
mod seal;
mod tips;

pub use label::{LABEL_FILE, SealLabel, SealedSpan};
pub use seal::{SealedFile, Sealer};
pub use tips::SealedTips;
