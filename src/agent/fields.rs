//! A payload's JSON. Fields that we do not need are skipped unparsed, however large or deep.

use std::collections::HashMap;

use bstr::BString;
use serde_json::value::RawValue;

/// A JSON object whose values are parsed on demand. A value of the wrong type counts as missing.
#[derive(Default)]
pub(super) struct PayloadFields<'a>(HashMap<String, &'a RawValue>);

impl<'a> PayloadFields<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text).map(Self)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn is_set(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|raw| raw.get() != "null")
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|raw| raw.get() == "true")
    }

    /// Read as bytes, so that half a surrogate pair costs one character and not the whole command.
    pub fn text(&self, key: &str) -> Option<String> {
        let raw = self.0.get(key)?.get();
        // A list of numbers would pass for bytes too.
        if !raw.starts_with('"') {
            return None;
        }
        let bytes: BString = serde_json::from_str(raw).ok()?;
        Some(bytes.to_string())
    }

    /// The first of these keys that holds some text.
    pub fn first(&self, keys: &[&str]) -> Option<String> {
        keys.iter()
            .find_map(|key| self.text(key).filter(|value| !value.is_empty()))
    }

    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        serde_json::from_str(self.0.get(key)?.get()).ok()
    }

    pub fn object(&self, key: &str) -> Self {
        let Some(raw) = self.0.get(key) else {
            return Self::default();
        };
        Self::parse(raw.get()).unwrap_or_default()
    }

    pub fn objects(&self, key: &str) -> Vec<Self> {
        let listed = self
            .0
            .get(key)
            .and_then(|raw| serde_json::from_str(raw.get()).ok());
        let listed: Vec<HashMap<_, _>> = listed.unwrap_or_default();
        listed.into_iter().map(Self).collect()
    }

    /// An object with the value at `key` as its only one, under the name `new`.
    pub fn only(&self, key: &str, new: &str) -> Self {
        Self(
            self.0
                .get(key)
                .map(|raw| (new.into(), *raw))
                .into_iter()
                .collect(),
        )
    }
}
