//! The small JSON files in which state is kept.

use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::platform;
use crate::text::show_path;

const CHECKSUM: &str = "crc32";

/// What a readable place turned out to hold. The caller has to say what damage means to it.
#[derive(Debug, PartialEq, Eq)]
pub enum Stored<T> {
    Absent,
    Damaged,
    Whole(T),
}

/// A file that cannot be read is an error.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Stored<T>> {
    let Some(bytes) = platform::read_file(path)? else {
        return Ok(Stored::Absent);
    };
    Ok(unseal(&bytes).map_or(Stored::Damaged, Stored::Whole))
}

/// Adds a checksum to an object, since a flipped bit often leaves JSON well formed.
pub fn sealed_json(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut value = serde_json::to_value(value)?;
    let checksum = crc32fast::hash(&serde_json::to_vec(&value)?);
    if let Some(fields) = value.as_object_mut() {
        fields.insert(CHECKSUM.into(), checksum.into());
    }
    Ok(serde_json::to_vec_pretty(&value)?)
}

/// `None` if it is damaged. Caches, and the files of the first release, have no checksum.
fn unseal<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let mut value: serde_json::Value = serde_json::from_slice(bytes).ok()?;
    if let Some(fields) = value.as_object_mut()
        && let Some(stated) = fields.shift_remove(CHECKSUM)
        && stated != crc32fast::hash(&serde_json::to_vec(&value).ok()?)
    {
        return None;
    }
    serde_json::from_value(value).ok()
}

/// The content is on disk when this returns.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let bytes = sealed_json(value)?;
    let failed = || format!("could not write {}", show_path(path));
    platform::create_private_dir(&path.with_file_name("")).with_context(failed)?;
    platform::write_durably(path, &bytes).with_context(failed)
}

/// A file whose loss costs only time, because its default means "work everything out again".
/// This is the one kind of JSON file that reads as empty when it cannot be read.
pub struct CacheFile<T> {
    path: PathBuf,
    content: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned + Default> CacheFile<T> {
    pub fn at(path: PathBuf) -> Self {
        Self {
            path,
            content: PhantomData,
        }
    }

    pub fn load(&self) -> T {
        match read_json(&self.path) {
            Ok(Stored::Whole(value)) => value,
            Ok(Stored::Absent | Stored::Damaged) | Err(_) => T::default(),
        }
    }

    /// A cache that cannot be written leaves the next run more to do, which is no failure of this one.
    pub fn save(&self, value: &T) {
        if let Ok(bytes) = serde_json::to_vec(value) {
            let _ = platform::write_disposable(&self.path, &bytes);
        }
    }
}

/// Reads and writes an optional id as hex, for `#[serde(with)]`.
pub mod hex {
    use gix::ObjectId as Id;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(id: &Option<Id>, output: S) -> Result<S::Ok, S::Error> {
        id.map(|id| id.to_string()).serialize(output)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Id>, D::Error> {
        let Some(hex) = Option::<String>::deserialize(input)? else {
            return Ok(None);
        };
        let id = Id::from_hex(hex.as_bytes()).map_err(serde::de::Error::custom)?;
        Ok(Some(id))
    }
}
