//! A result that comes with reasons to doubt it.

use crate::timeline::Searched;

/// A front end has to show the warnings along with the value.
#[must_use]
pub struct Answer<T> {
    pub value: T,
    pub warnings: Vec<String>,
}

impl<T> Answer<T> {
    pub fn certain(value: T) -> Self {
        Self {
            value,
            warnings: Vec::new(),
        }
    }
}

impl<T> From<Searched<T>> for Answer<T> {
    fn from(searched: Searched<T>) -> Self {
        Self {
            value: searched.found,
            warnings: Vec::from_iter(searched.damaged.warning()),
        }
    }
}
