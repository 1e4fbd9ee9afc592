//! What a repository's last commit has.

use anyhow::Result;
use bstr::ByteSlice;
use gix::ObjectId;
use gix::hash::Kind::Sha1;
use gix::objs::FindExt;
use gix::objs::tree::{EntryKind, EntryMode};

use super::repository::Repository;

impl Repository {
    /// The file or link that the last commit has at the path.
    pub fn committed(&self, path: &[u8]) -> Result<Option<ObjectId>> {
        let entry = self.committed_entry(path)?;
        Ok(entry
            .filter(|(mode, _)| mode.is_blob_or_symlink())
            .map(|(_, id)| id))
    }

    /// Whether it has a folder or a submodule there.
    pub fn has_committed_folder(&self, path: &[u8]) -> Result<bool> {
        let entry = self.committed_entry(path)?;
        Ok(entry.is_some_and(|(mode, _)| !mode.is_blob_or_symlink()))
    }

    /// The content of the plain or executable file that it has there.
    pub fn committed_file(&self, path: &[u8]) -> Result<Option<(EntryKind, Vec<u8>)>> {
        match self.committed_entry(path)? {
            Some((mode, id)) if mode.is_blob() => Ok(Some((mode.kind(), self.blob(id)?))),
            _ => Ok(None),
        }
    }

    fn committed_entry(&self, path: &[u8]) -> Result<Option<(EntryMode, ObjectId)>> {
        let Some(root) = self.head_tree()? else {
            return Ok(None);
        };
        let objects = self.objects()?;
        let mut buffer = Vec::new();
        let mut found = (EntryMode::from(EntryKind::Tree), root);
        for name in self.spelling(path).split_str("/") {
            let (mode, id) = found;
            if !mode.is_tree() {
                return Ok(None);
            }
            let mut entries = objects.find_tree_iter(&id, &mut buffer)?;
            let next = entries.find(|entry| match entry {
                Ok(entry) => entry.filename == name,
                Err(_) => true,
            });
            let Some(entry) = next.transpose()? else {
                return Ok(None);
            };
            found = (entry.mode, entry.oid.to_owned());
        }
        Ok(Some(found))
    }

    pub fn blob(&self, id: ObjectId) -> Result<Vec<u8>> {
        let mut buffer = Vec::new();
        Ok(self.objects()?.find_blob(&id, &mut buffer)?.data.to_vec())
    }

    /// The id that one of this repository's blobs has in a store.
    pub fn as_sha1(&self, blob: ObjectId) -> Result<ObjectId> {
        if self.hash == Sha1 {
            return Ok(blob);
        }
        let kind = gix::objs::Kind::Blob;
        Ok(gix::objs::compute_hash(Sha1, kind, &self.blob(blob)?)?)
    }
}
