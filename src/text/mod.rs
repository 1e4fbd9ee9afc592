//! Small conversions between values and the text that people read or type.

mod amounts;
mod braces;
mod bytes;
mod time;

pub use amounts::*;
pub use braces::{expand_braces, has_braces_to_expand};
pub use bytes::*;
pub use time::*;
