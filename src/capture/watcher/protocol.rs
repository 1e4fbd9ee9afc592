//! What a scan asks the project's watcher, and what that answers.

use std::hash::Hash;
use std::time::Duration;

use bstr::BString;
use xxhash_rust::xxh3::Xxh3;

use crate::capture::cache::{CacheImage, ScanCache, VERSION, WatchToken};
use crate::capture::fields::{FieldReader, put_field};
use crate::config::{Settings, WatcherUse};
use crate::platform::{self, FolderWatcher};
use crate::store::{LockName, Store, StoreFile};

/// With fewer files, a scan takes a few milliseconds at most.
const WORTHWHILE_FILES: u64 = 5000;
/// A watcher that is busy or stopped is not waited for any longer.
const PATIENCE: Duration = Duration::from_millis(250);

/// Whether the project is to have a watcher.
pub fn is_wanted(store: &Store, settings: &Settings) -> bool {
    let image = CacheImage::open(&store.path(StoreFile::ScanCache));
    is_wanted_for(store, settings, &ScanCache::of(&image))
}

pub fn is_wanted_for(store: &Store, settings: &Settings, cache: &ScanCache) -> bool {
    let files = cache.summary(b"").map_or(0, |root| root.files);
    let is_asked_for = match settings.watcher {
        WatcherUse::Auto => FolderWatcher::IS_PROVED && files >= WORTHWHILE_FILES,
        WatcherUse::On => true,
        WatcherUse::Off => false,
    };
    is_asked_for
        && matches!(
            platform::exists(&store.path(StoreFile::WatcherOff)),
            Ok(false)
        )
        && FolderWatcher::hears_all_writes(&store.project.root)
}

/// `None` if there is no watcher, or it gives no answer.
pub fn ask(store: &Store, since: WatchToken) -> Option<WatchReport> {
    let question = WatchQuestion {
        viewpoint: WatchQuestion::viewpoint_on(store),
        since,
    };
    let socket = store.socket_of(LockName::Watcher)?;
    WatchReport::decode(&platform::ask(&socket, &question.encode(), PATIENCE).ok()?)
}

pub struct WatchQuestion {
    pub viewpoint: u64,
    pub since: WatchToken,
}

impl WatchQuestion {
    /// The same for two processes of one version that see the same folders as the project.
    pub fn viewpoint_on(store: &Store) -> u64 {
        let root = &store.project.root;
        let mut hasher = Xxh3::new();
        (
            env!("CARGO_PKG_VERSION"),
            VERSION,
            root,
            store.project.folder_id(),
        )
            .hash(&mut hasher);
        platform::mounts_within(root).for_each(|mount| mount.hash(&mut hasher));
        hasher.digest()
    }

    fn encode(&self) -> Vec<u8> {
        let numbers = [self.viewpoint, self.since.watcher, self.since.tick];
        numbers.map(u64::to_le_bytes).concat()
    }

    pub fn decode(message: &[u8]) -> Option<Self> {
        let mut input = FieldReader::new(message);
        Some(Self {
            viewpoint: input.number()?,
            since: take_token(&mut input)?,
        })
    }
}

/// What has changed since a token.
#[derive(Debug, Default, PartialEq)]
pub struct WatchReport {
    /// Every change that was made before it was given out is in this report, or in an earlier one.
    pub token: WatchToken,
    /// The folders in which an entry has changed.
    pub altered: Vec<BString>,
    /// The paths at or under which anything may have. In any doubt, that is the root.
    pub replaced: Vec<BString>,
    pub has_moves: bool,
}

impl WatchReport {
    pub fn encode(&self) -> Vec<u8> {
        let numbers = [self.token.watcher, self.token.tick];
        let mut output = numbers.map(u64::to_le_bytes).concat();
        output.push(self.has_moves.into());
        for paths in [&self.altered, &self.replaced] {
            output.extend((paths.len() as u64).to_le_bytes());
            paths.iter().for_each(|path| put_field(&mut output, path));
        }
        output
    }

    fn decode(message: &[u8]) -> Option<Self> {
        let mut input = FieldReader::new(message);
        Some(Self {
            token: take_token(&mut input)?,
            has_moves: input.take()? != [0],
            altered: take_paths(&mut input)?,
            replaced: take_paths(&mut input)?,
        })
    }
}

fn take_token(input: &mut FieldReader) -> Option<WatchToken> {
    Some(WatchToken {
        watcher: input.number()?,
        tick: input.number()?,
    })
}

fn take_paths(input: &mut FieldReader) -> Option<Vec<BString>> {
    let count = input.number()?;
    (0..count)
        .map(|_| input.field().map(BString::from))
        .collect()
}

#[cfg(any(test, fuzzing))]
pub fn decode_messages(data: &[u8]) {
    WatchQuestion::decode(data);
    if let Some(report) = WatchReport::decode(data) {
        assert_eq!(WatchReport::decode(&report.encode()), Some(report));
    }
}
