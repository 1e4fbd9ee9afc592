//! The name of every file in a store and in a copy of git history. docs/formats.md says what they hold.
//! These names are part of the released format. Lock files are named in `lock.rs`. `project.json` is named
//! in `project/record.rs`, because a project has to be found before its store can be opened.

use std::path::{Path, PathBuf};

use crate::git::transfer;
use crate::platform;

/// One ref for each snapshot, named by its number.
pub const SNAPSHOT_REFS: &str = "refs/snapshots";
/// Refs that keep what a remote has confirmed from being collected.
pub const PUBLISHED_REFS: &str = "refs/published";
/// The branches that the last fetch brought, named by their position in the request.
pub const FETCHED_REFS: &str = transfer::FETCHED_REFS;

/// What `config` holds.
pub const GIT_CONFIG: &str = "\
[core]
\trepositoryformatversion = 0
\tbare = true
\tsharedRepository = 0600
\tlogAllRefUpdates = false
\tbigFileThreshold = 8m
[gc]
\tauto = 0
";
/// What `HEAD` holds. The branch never exists; git only needs the file.
pub const HEAD_CONTENT: &[u8] = b"ref: refs/heads/main\n";

/// What git itself knows. Stores, history copies and scratch repositories all have these.
#[derive(Clone, Copy, Debug)]
pub enum GitFile<'a> {
    Head,
    Config,
    Objects,
    Packs,
    Refs,
    /// A loose ref, or a folder of them, by its full name.
    Ref(&'a str),
    PackedRefs,
    Shallow,
    /// Git's own lock on [`Self::Shallow`], which a killed fetch leaves behind.
    ShallowLock,
    Hooks,
}

impl GitFile<'_> {
    pub fn within(self, git_dir: &Path) -> PathBuf {
        git_dir.join(match self {
            Self::Head => "HEAD",
            Self::Config => "config",
            Self::Objects => "objects",
            Self::Packs => "objects/pack",
            Self::Refs => "refs",
            Self::Ref(name) => name,
            Self::PackedRefs => "packed-refs",
            Self::Shallow => "shallow",
            Self::ShallowLock => "shallow.lock",
            Self::Hooks => transfer::HOOKS_FOLDER,
        })
    }
}

/// Our own files in a project's store.
#[derive(Clone, Copy, Debug)]
pub enum StoreFile<'a> {
    /// The highest snapshot number given out.
    Sequence,
    Marks,
    Pin(u64),
    Name(u64),
    /// The paths that were once private, and stay so.
    PrivatePaths,
    /// The older part of that list, as fingerprints.
    OlderPrivatePaths,
    /// The paths that a remote has refused.
    RefusedPaths,
    /// The paths that have been pruned from a remote.
    PrunedPaths,
    /// The paths that were under `local_only` where they came from.
    InheritedPaths,
    /// The lines of the global ignore file of the machine that the project was rescued from.
    InheritedIgnores,
    /// Where the project was rescued from.
    Lineage,
    /// The list of the snapshots that the remote had of it then.
    InheritedSnapshots,
    /// A repository with those snapshots, once they have been fetched. It can be fetched again.
    InheritedStore,
    /// The project's name and id on remotes, fixed at its first push.
    Identity,
    /// Exists once the user has asked for the project to be pushed, which a plain folder needs.
    OptedIn,
    Remotes,
    /// What one branch of one remote has confirmed, by the record's name.
    RemoteRecord(&'a str),
    /// What snapshots of an edit's targets have shared since the last scan of the whole tree.
    Unchecked,
    /// Those of these files that were copies of private ones.
    LateCopies,
    ScanCache,
    GitStateCache,
    /// The stat and the id of each bulk file that has been copied.
    BulkCache,
    /// Exists from when a snapshot lacks bulk data that is due until that has been copied.
    BulkBehind,
    /// How many bytes of the file in hand have been copied.
    BulkProgress,
    BulkAllowance,
    /// Clones of bulk files that wait to be cut into chunks.
    Shelf,
    /// Which snapshot has the files of the home folder as they are.
    HomeCache,
    /// Counts the workers that did not end by themselves.
    WorkerStarts,
    /// Names the worker that is to serve, and the surroundings that it was started in.
    WorkerTicket,
    /// Exists once the watcher has missed a change, and says which.
    WatcherOff,
    /// Where a watcher makes the files whose events are its barrier.
    WatcherMarkers,
    /// The store's size at its last upkeep.
    Tidied,
    /// Exists from when a snapshot is dropped until its objects are freed.
    Unfreed,
    /// Exists from when `verify` finds damage until it finds none.
    FoundDamaged,
    /// The last few days on which upkeep has run.
    Days,
    Ledger,
    /// SQLite's write-ahead log.
    LedgerLog,
    /// SQLite's index of that log.
    LedgerLogIndex,
    /// A ledger that was set aside.
    DamagedLedger,
    Inbox,
    /// A message for the user, by a digest of its text.
    Notice(&'a str),
    /// A job for the worker, by its name.
    Request(&'a str),
    /// Exists while a `run` has an open action.
    Running,
    /// The restores that have begun and not succeeded.
    UnfinishedRestores,
    WorkerLog,
    OldWorkerLog,
}

impl StoreFile<'_> {
    pub fn within(self, store_dir: &Path) -> PathBuf {
        let name = match self {
            Self::Sequence => "sequence",
            Self::Marks => "marks",
            Self::Pin(seq) => &format!("marks/{seq}.pin"),
            Self::Name(seq) => &format!("marks/{seq}.name"),
            Self::PrivatePaths => "private",
            Self::OlderPrivatePaths => "private-older",
            Self::Unfreed => "unfreed",
            Self::FoundDamaged => "found-damaged",
            Self::Days => "days.json",
            Self::RefusedPaths => "refused",
            Self::PrunedPaths => "pruned",
            Self::InheritedPaths => "inherited-local-only",
            Self::InheritedIgnores => "inherited-ignore",
            Self::Lineage => "lineage.json",
            Self::InheritedSnapshots => "inherited.json",
            Self::InheritedStore => "inherited.git",
            Self::Identity => "identity.json",
            Self::OptedIn => "opted-in",
            Self::Remotes => "remotes",
            Self::RemoteRecord(name) => &format!("remotes/{name}.json"),
            Self::Unchecked => "unchecked",
            Self::LateCopies => "late-copies",
            Self::ScanCache => "cache",
            Self::GitStateCache => "git-cache.json",
            Self::BulkCache => "bulk-cache",
            Self::BulkBehind => "bulk-behind",
            Self::BulkProgress => "bulk-progress.json",
            Self::BulkAllowance => "bulk-allowance.json",
            Self::Shelf => "shelf",
            Self::HomeCache => "home-cache.json",
            Self::WorkerStarts => "worker-starts",
            Self::WorkerTicket => "worker-ticket",
            Self::WatcherOff => "watcher-off",
            Self::WatcherMarkers => "watcher-markers",
            Self::Tidied => "tidied.json",
            Self::Ledger => "ledger.sqlite",
            Self::LedgerLog => "ledger.sqlite-wal",
            Self::LedgerLogIndex => "ledger.sqlite-shm",
            Self::DamagedLedger => "ledger.damaged",
            Self::Inbox => "inbox",
            Self::Notice(digest) => &format!("inbox/{digest}"),
            Self::Request(job) => &format!("requests/{job}"),
            Self::Running => "running",
            Self::UnfinishedRestores => "unfinished.json",
            Self::WorkerLog => "worker.log",
            Self::OldWorkerLog => "worker.log.old",
        };
        store_dir.join(name)
    }
}

/// Our own files in a copy of git history.
#[derive(Clone, Copy, Debug)]
pub enum HistoryFile<'a> {
    /// Which of the repository's packs and folders have been copied.
    Mirrored,
    /// Rewritten whenever objects are freed, so that the next scan copies again.
    Collected,
    /// Its size when objects were last freed.
    Size,
    Sent,
    /// The ids of the objects that one remote has, by the remote's key and the audience.
    SentObjects(&'a str),
    /// The state commits that hold those objects there.
    SentHolders(&'a str),
}

impl HistoryFile<'_> {
    pub fn within(self, history_dir: &Path) -> PathBuf {
        let name = match self {
            Self::Mirrored => "mirrored.json",
            Self::Collected => "collected",
            Self::Size => "size.json",
            Self::Sent => "sent",
            Self::SentObjects(name) => &format!("sent/{name}"),
            Self::SentHolders(name) => &format!("sent/{name}.json"),
        };
        history_dir.join(name)
    }
}

/// The folders of a store or history copy in which a killed process can leave a temporary file.
pub fn folders_with_temporaries(git_dir: &Path) -> [PathBuf; 10] {
    [
        git_dir.to_path_buf(),
        GitFile::Packs.within(git_dir),
        GitFile::Ref(SNAPSHOT_REFS).within(git_dir),
        GitFile::Ref(PUBLISHED_REFS).within(git_dir),
        GitFile::Hooks.within(git_dir),
        StoreFile::Remotes.within(git_dir),
        StoreFile::Marks.within(git_dir),
        StoreFile::Inbox.within(git_dir),
        StoreFile::Shelf.within(git_dir),
        HistoryFile::Sent.within(git_dir),
    ]
}

/// Whether the files without which git refuses a repository are as we wrote them.
pub(super) fn is_laid_out(git_dir: &Path, config: &str) -> anyhow::Result<bool> {
    let read = |file: GitFile| platform::read_file(&file.within(git_dir));
    Ok(
        read(GitFile::Head)?.is_some_and(|head| head == HEAD_CONTENT)
            && read(GitFile::Config)?.is_some_and(|found| found == config.as_bytes()),
    )
}
