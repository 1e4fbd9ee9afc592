//! Snapshots, repositories and rules that the tests of the privacy check put together.

use std::path::Path;

use super::*;
use crate::config::{Settings, keys};
use crate::store::repo_state::{About, RefValue, Staged};
use crate::store::{Commit, HistoryCopy, Note, Origin, PathList, encode_notes};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Transport {
    #[default]
    Clear,
    Encrypted,
}

#[derive(Clone, Debug, Default)]
pub struct GivenRules {
    pub local_only: Vec<&'static str>,
    pub exclude: Vec<&'static str>,
    pub refused: Vec<&'static str>,
    pub pruned: Vec<&'static str>,
    pub transport: Transport,
}

impl GivenRules {
    pub fn local_only(pattern: &'static str) -> Self {
        Self {
            local_only: vec![pattern],
            ..Self::default()
        }
    }

    pub fn pruned(path: &'static str) -> Self {
        Self {
            pruned: vec![path],
            ..Self::default()
        }
    }

    pub fn encrypted(self) -> Self {
        Self {
            transport: Transport::Encrypted,
            ..self
        }
    }
}

/// A bare repository in which snapshots are put together by hand.
pub struct ScratchStore {
    pub objects: Objects,
    pub writer: Writer,
    _folder: tempfile::TempDir,
}

impl ScratchStore {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let repository = HistoryCopy::within(folder.path(), "ab", HASH);
        repository.create().unwrap();
        Self {
            objects: Objects::open(&repository.dir, HASH).unwrap(),
            writer: Writer::new(&repository.dir),
            _folder: folder,
        }
    }

    pub fn under<T>(&self, rules: &GivenRules, ask: impl FnOnce(&PrivacyCheck) -> T) -> T {
        let recipients = match rules.transport {
            Transport::Clear => Vec::new(),
            Transport::Encrypted => vec![keys::generate().1],
        };
        let json = serde_json::json!({
            "local_only": rules.local_only,
            "exclude": rules.exclude,
            "encrypt_to": recipients,
        });
        let settings = Settings::parse(Path::new("settings"), &json.to_string()).unwrap();
        let withheld = Withheld {
            matching: crate::platform::NameMatching::Exact,
            settings: &settings,
            listed: rules
                .refused
                .iter()
                .map(|path| ((*path).into(), PathList::Refused))
                .collect(),
        };
        self.writer.finish().unwrap();
        ask(&PrivacyCheck {
            objects: &self.objects,
            withheld: &withheld,
            pruned: &rules.pruned.iter().map(text::digest).collect(),
            rules: b"",
        })
    }

    pub fn blob(&self, content: impl AsRef<[u8]>) -> Id {
        self.writer.blob(content.as_ref()).unwrap()
    }

    pub fn file(&self, path: &str, content: &str) -> Entry {
        Entry {
            name: path.into(),
            kind: Kind::File,
            id: self.blob(content),
        }
    }

    /// Each file holds its own path.
    pub fn tree(&self, paths: &[&str]) -> Id {
        let files = paths.iter().map(|path| self.file(path, path));
        self.writer.nested_tree(files.collect()).unwrap()
    }

    pub fn sharing(&self, paths: &[&str]) -> Parts {
        Parts {
            shared: self.tree(paths),
            ..Parts::default()
        }
    }

    pub fn notes(&self, notes: &[(&str, Reason)]) -> Id {
        let note = |&(path, reason): &(&str, Reason)| Note {
            path: path.into(),
            omitted: false,
            reason,
        };
        self.blob(encode_notes(&Vec::from_iter(notes.iter().map(note))))
    }

    pub fn modes(&self, keys: &[&str]) -> Id {
        let mut modes = Modes::default();
        modes
            .listed
            .extend(keys.iter().map(|&key| (key.into(), 0o700)));
        self.blob(modes.encode())
    }

    /// A snapshot that was taken under other rules than today's.
    pub fn snapshot(&self, parts: Parts) -> Snapshot {
        Snapshot {
            first_id: HASH.null(),
            seq: 1,
            id: HASH.null(),
            tree: parts.write(&self.writer).unwrap(),
            time: 0,
            subject: "before rm".into(),
            files: 0,
            bytes: 0,
            store: String::new(),
            origin: Origin::WorkingTree {
                policy: "earlier".into(),
            },
        }
    }

    pub fn taken_under(&self, rules: &GivenRules, parts: Parts) -> Snapshot {
        let policy = self.under(rules, |check| check.withheld.digest());
        Snapshot {
            origin: Origin::WorkingTree { policy },
            ..self.snapshot(parts)
        }
    }

    /// A repository whose index and one commit hold these paths.
    pub fn repository(&self, base: &str, paths: &[&str]) -> RepoState {
        let commit = Commit {
            tree: self.tree(paths),
            parents: Vec::new(),
            time: 0,
            message: "one\n".into(),
        };
        let head = RefValue::Object(self.writer.commit(&commit).unwrap());
        let staged = |&path: &&str| Staged {
            path: path.into(),
            stage: 0,
            mode: 0o100_644,
            id: self.blob(path),
            flags: 0,
        };
        RepoState {
            about: About {
                path: base.into(),
                ..About::default()
            },
            refs: [("HEAD".into(), head)].into(),
            stashes: Vec::new(),
            index: paths.iter().map(staged).collect(),
            needs: BTreeSet::new(),
            files: HASH.empty_tree(),
            private: self.tree(&["config"]),
        }
    }

    pub fn git_tree(&self, states: &[RepoState]) -> Id {
        let names = Vec::from_iter(
            states
                .iter()
                .map(|state| RepoState::entry_name(&state.path())),
        );
        let ids = states
            .iter()
            .map(|state| state.write(&self.writer).unwrap());
        let entries = names
            .iter()
            .zip(ids)
            .map(|(name, id)| (name.as_bytes(), Kind::Dir, id));
        self.writer.tree(entries).unwrap()
    }

    pub fn paths(&self, tree: Id) -> Vec<String> {
        let files = self.objects.files(tree).unwrap();
        sorted(files.iter().map(|file| &file.name))
    }

    pub fn written_paths(&self, tree: Id) -> Vec<String> {
        self.writer.finish().unwrap();
        self.paths(tree)
    }

    pub fn sent_files(&self, rules: &GivenRules, old: &Snapshot, newest: &Snapshot) -> Vec<String> {
        let clear = |check: &PrivacyCheck| {
            check.files(
                &self.writer,
                old,
                newest,
                HASH.empty_tree(),
                &Default::default(),
            )
        };
        self.paths(self.under(rules, clear).unwrap().id())
    }

    pub fn sent_state(&self, rules: &GivenRules, snapshot: &Snapshot) -> Parts {
        let tree = self.under(rules, |check| check.state(&self.writer, snapshot));
        self.writer.finish().unwrap();
        Parts::read(&self.objects, tree.unwrap().id()).unwrap()
    }

    pub fn sent_repositories(&self, rules: &GivenRules, states: &[RepoState]) -> Vec<RepoState> {
        let snapshot = self.snapshot(Parts {
            git: self.git_tree(states),
            ..Parts::default()
        });
        RepoState::read_all(&self.objects, self.sent_state(rules, &snapshot).git).unwrap()
    }

    pub fn mode_keys(&self, parts: Parts) -> Vec<String> {
        sorted(parts.all_modes(&self.objects).unwrap().listed.keys())
    }

    /// The path that keeps the history back. With none, all of the history has to be cleared.
    pub fn obstacle(&self, rules: &GivenRules, state: &RepoState) -> Option<BString> {
        let walk = |check: &PrivacyCheck| check.history(Closure::new(&self.objects), state);
        match self.under(rules, walk).unwrap() {
            HistoryVerdict::Private(path) => Some(path),
            HistoryVerdict::Unfinished => panic!("the walk had no limit"),
            HistoryVerdict::Cleared(objects) => {
                let ids: HashSet<Id> = objects.iter().map(Cleared::id).collect();
                assert!(state.roots().iter().all(|root| ids.contains(root)));
                None
            }
        }
    }
}

pub fn sorted(paths: impl Iterator<Item = impl ToString>) -> Vec<String> {
    let mut paths: Vec<String> = paths.map(|path| path.to_string()).collect();
    paths.sort();
    paths
}
