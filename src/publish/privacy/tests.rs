use std::path::Path;

use super::*;
use crate::config::{Settings, keys};
use crate::store::repo_state::{About, RefValue, Staged, Stash};
use crate::store::{Commit, HistoryCopy, Note, Origin, PathList, encode_notes};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Transport {
    #[default]
    Clear,
    Encrypted,
}

#[derive(Clone, Debug, Default)]
struct GivenRules {
    local_only: Vec<&'static str>,
    exclude: Vec<&'static str>,
    refused: Vec<&'static str>,
    pruned: Vec<&'static str>,
    transport: Transport,
}

impl GivenRules {
    fn local_only(pattern: &'static str) -> Self {
        Self {
            local_only: vec![pattern],
            ..Self::default()
        }
    }

    fn pruned(path: &'static str) -> Self {
        Self {
            pruned: vec![path],
            ..Self::default()
        }
    }

    fn encrypted(self) -> Self {
        Self {
            transport: Transport::Encrypted,
            ..self
        }
    }
}

/// A bare repository in which snapshots are put together by hand.
struct ScratchStore {
    objects: Objects,
    writer: Writer,
    _folder: tempfile::TempDir,
}

impl ScratchStore {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let repository = HistoryCopy::within(folder.path(), "ab", HASH);
        repository.create().unwrap();
        Self {
            objects: Objects::open(&repository.dir, HASH).unwrap(),
            writer: Writer::new(&repository.dir),
            _folder: folder,
        }
    }

    fn under<T>(&self, rules: &GivenRules, ask: impl FnOnce(&PrivacyCheck) -> T) -> T {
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

    fn blob(&self, content: impl AsRef<[u8]>) -> Id {
        self.writer.blob(content.as_ref()).unwrap()
    }

    fn file(&self, path: &str, content: &str) -> Entry {
        Entry {
            name: path.into(),
            kind: Kind::File,
            id: self.blob(content),
        }
    }

    /// Each file holds its own path.
    fn tree(&self, paths: &[&str]) -> Id {
        let files = paths.iter().map(|path| self.file(path, path));
        self.writer.nested_tree(files.collect()).unwrap()
    }

    fn sharing(&self, paths: &[&str]) -> Parts {
        Parts {
            shared: self.tree(paths),
            ..Parts::default()
        }
    }

    fn notes(&self, notes: &[(&str, Reason)]) -> Id {
        let note = |&(path, reason): &(&str, Reason)| Note {
            path: path.into(),
            omitted: false,
            reason,
        };
        self.blob(encode_notes(&Vec::from_iter(notes.iter().map(note))))
    }

    fn modes(&self, keys: &[&str]) -> Id {
        let mut modes = Modes::default();
        modes
            .listed
            .extend(keys.iter().map(|&key| (key.into(), 0o700)));
        self.blob(modes.encode())
    }

    /// A snapshot that was taken under other rules than today's.
    fn snapshot(&self, parts: Parts) -> Snapshot {
        Snapshot {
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

    fn taken_under(&self, rules: &GivenRules, parts: Parts) -> Snapshot {
        let policy = self.under(rules, |check| check.withheld.digest());
        Snapshot {
            origin: Origin::WorkingTree { policy },
            ..self.snapshot(parts)
        }
    }

    /// A repository whose index and one commit hold these paths.
    fn repository(&self, base: &str, paths: &[&str]) -> RepoState {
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

    fn git_tree(&self, states: &[RepoState]) -> Id {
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

    fn paths(&self, tree: Id) -> Vec<String> {
        let files = self.objects.files(tree).unwrap();
        sorted(files.iter().map(|file| &file.name))
    }

    fn written_paths(&self, tree: Id) -> Vec<String> {
        self.writer.finish().unwrap();
        self.paths(tree)
    }

    fn sent_files(&self, rules: &GivenRules, old: &Snapshot, newest: &Snapshot) -> Vec<String> {
        let clear =
            |check: &PrivacyCheck| check.files(&self.writer, old, newest, HASH.empty_tree());
        self.paths(self.under(rules, clear).unwrap().id())
    }

    fn sent_state(&self, rules: &GivenRules, snapshot: &Snapshot) -> Parts {
        let tree = self.under(rules, |check| check.state(&self.writer, snapshot));
        self.writer.finish().unwrap();
        Parts::read(&self.objects, tree.unwrap().id()).unwrap()
    }

    fn sent_repositories(&self, rules: &GivenRules, states: &[RepoState]) -> Vec<RepoState> {
        let snapshot = self.snapshot(Parts {
            git: self.git_tree(states),
            ..Parts::default()
        });
        RepoState::read_all(&self.objects, self.sent_state(rules, &snapshot).git).unwrap()
    }

    fn mode_keys(&self, parts: Parts) -> Vec<String> {
        sorted(parts.all_modes(&self.objects).unwrap().listed.keys())
    }

    /// The path that keeps the history back. With none, all of the history has to be cleared.
    fn obstacle(&self, rules: &GivenRules, state: &RepoState) -> Option<BString> {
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

fn sorted(paths: impl Iterator<Item = impl ToString>) -> Vec<String> {
    let mut paths: Vec<String> = paths.map(|path| path.to_string()).collect();
    paths.sort();
    paths
}

fn staged_paths(state: &RepoState) -> Vec<String> {
    sorted(state.index.iter().map(|entry| &entry.path))
}

#[test]
fn random_rules_let_out_exactly_what_they_allow() {
    const FILES: [&str; 6] = ["a", "ab", "d/a", "d/e/b", "de/b", "z"];
    const NAMED: [&str; 6] = ["a", "d", "d/a", "d/e", "de/b", "z"];
    const PATTERNS: [&str; 5] = ["/a", "/d/", "/d/e/", "/de/b", "/z"];
    let covers = |rules: &[&str], path: &str| {
        let mut names = rules.iter().map(|rule| rule.trim_matches('/'));
        names.any(|name| path == name || path.starts_with(&format!("{name}/")))
    };
    let store = ScratchStore::new();
    let repository = store.repository("", &FILES);
    let snapshot = store.snapshot(Parts {
        local: store.tree(&FILES),
        modes: store.modes(&FILES),
        git: store.git_tree(std::slice::from_ref(&repository)),
        ..store.sharing(&FILES)
    });
    for seed in 0..48 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut pick = |choices: &[&'static str]| {
            let count = random.usize(0..2);
            random.choose_multiple(choices.iter().copied(), count)
        };
        let rules = GivenRules {
            local_only: pick(&PATTERNS),
            exclude: pick(&PATTERNS),
            refused: pick(&NAMED),
            pruned: pick(&NAMED),
            transport: [Transport::Clear, Transport::Encrypted][seed as usize % 2],
        };
        let all_but =
            |lists: &[&[&str]]| sorted(FILES.iter().filter(|path| !covers(&lists.concat(), path)));
        let private = [&rules.local_only[..], &rules.refused, &rules.pruned].concat();
        let files = store.sent_files(&rules, &snapshot, &snapshot);
        assert_eq!(files, all_but(&[&private, &rules.exclude]), "{rules:?}");

        let state = store.sent_state(&rules, &snapshot);
        let allowed = match rules.transport {
            Transport::Clear => all_but(&[&private]),
            Transport::Encrypted => all_but(&[&rules.pruned]),
        };
        if rules.transport == Transport::Clear {
            let sent = RepoState::read_all(&store.objects, state.git).unwrap();
            assert_eq!(staged_paths(&sent[0]), allowed, "{rules:?}");
            assert_eq!(store.mode_keys(state), allowed, "{rules:?}");
            assert!(state.local.is_empty_tree(), "{rules:?}");
        } else {
            assert_eq!(store.paths(state.local), allowed, "{rules:?}");
        }
        let is_withheld = store.obstacle(&rules, &repository).is_some();
        assert_eq!(is_withheld, allowed.len() < FILES.len(), "{rules:?}");
    }
}

#[test]
fn a_snapshot_taken_under_todays_rules_is_not_walked_again() {
    let store = ScratchStore::new();
    let rules = GivenRules::local_only("key");
    let parts = Parts {
        modes: store.modes(&["key"]),
        ..store.sharing(&["a", "key"])
    };
    let snapshot = store.taken_under(&rules, parts);
    assert_eq!(store.sent_files(&rules, &snapshot, &snapshot), ["a", "key"]);
    assert_eq!(store.sent_state(&rules, &snapshot).modes, parts.modes);
}

#[test]
fn a_prune_applies_to_a_snapshot_taken_under_todays_rules() {
    let store = ScratchStore::new();
    let rules = GivenRules::pruned("d");
    let parts = Parts {
        modes: store.modes(&["a", "d/", "d/key"]),
        ..store.sharing(&["a", "d/key"])
    };
    let snapshot = store.taken_under(&rules, parts);
    assert_eq!(store.sent_files(&rules, &snapshot, &snapshot), ["a"]);
    assert_eq!(store.mode_keys(store.sent_state(&rules, &snapshot)), ["a"]);
}

#[test]
fn what_was_ignored_while_a_snapshot_waited_stays_behind() {
    let store = ScratchStore::new();
    let rules = GivenRules::default();
    let then = Parts {
        notes: store.notes(&[("noted/", Reason::Special), ("noted", Reason::Ignored)]),
        ..store.sharing(&["deleted", "ignored", "large", "noted/a", "tracked/a"])
    };
    let now = Parts {
        notes: store.notes(&[
            ("ignored", Reason::Ignored),
            ("large", Reason::LargeUntracked),
            ("new", Reason::Ignored),
            ("noted", Reason::Ignored),
            ("tracked", Reason::Ignored),
        ]),
        ..store.sharing(&["tracked/a"])
    };
    let waiting = store.taken_under(&rules, then);
    let sent = store.sent_files(&rules, &waiting, &store.snapshot(now));
    assert_eq!(sent, ["deleted", "large", "noted/a", "tracked/a"]);
}

#[test]
fn a_stand_in_goes_in_the_place_of_a_held_version_unless_its_path_is_private() {
    let store = ScratchStore::new();
    let now = store.snapshot(Parts {
        local: store.tree(&["d/held", "new"]),
        stand_ins: store.tree(&["d/held"]),
        notes: store.notes(&[("d/held", Reason::Secret), ("new", Reason::Secret)]),
        ..store.sharing(&["d/a"])
    });
    let rules = GivenRules::default();
    assert_eq!(store.sent_files(&rules, &now, &now), ["d/a", "d/held"]);
    let private = GivenRules::local_only("held");
    assert_eq!(store.sent_files(&private, &now, &now), ["d/a"]);

    let unscreened = store.taken_under(&rules, store.sharing(&["d/a", "new"]));
    assert_eq!(store.sent_files(&rules, &unscreened, &now), ["d/a"]);
}

#[test]
fn only_an_encrypted_state_holds_the_local_parts() {
    let store = ScratchStore::new();
    let parts = Parts {
        local: store.tree(&[".env"]),
        modes: store.modes(&["a"]),
        local_modes: store.modes(&[".env"]),
        notes: store.notes(&[(".env", Reason::Ignored)]),
        ..store.sharing(&["a"])
    };
    let snapshot = store.snapshot(parts);
    let clear = GivenRules::default();
    let only_modes = Parts {
        modes: parts.modes,
        ..Parts::default()
    };
    assert_eq!(store.sent_state(&clear, &snapshot), only_modes);
    let encrypted = GivenRules::default().encrypted();
    let all_but_shared = Parts {
        shared: HASH.empty_tree(),
        ..parts
    };
    assert_eq!(store.sent_state(&encrypted, &snapshot), all_but_shared);

    let subject = |rules| store.under(rules, |check| check.state_subject(&snapshot));
    assert_eq!(subject(&clear), "before rm");
    assert_eq!(subject(&encrypted), "private files or git state");
}

#[test]
fn a_rule_for_folders_hides_the_mode_of_a_folder_and_not_of_a_file() {
    let store = ScratchStore::new();
    let snapshot = store.snapshot(Parts {
        modes: store.modes(&["/", "a/keys", "keys/"]),
        ..Parts::default()
    });
    let state = store.sent_state(&GivenRules::local_only("keys/"), &snapshot);
    assert_eq!(store.mode_keys(state), ["/", "a/keys"]);
}

#[test]
fn private_stashes_staged_files_and_git_settings_leave_only_encrypted() {
    let store = ScratchStore::new();
    let stash = |message: &str| Stash {
        id: store.blob(message),
        time: 0,
        message: message.into(),
    };
    let mut state = store.repository("", &["a", "key", "pruned"]);
    state.stashes = vec![stash("open"), stash("secret")];
    state.about.private_stashes = [stash("secret").id.to_string()].into();
    state.about.private_staged = ["key".into()].into();
    let states = [state];
    let rules = GivenRules::pruned("pruned");

    let clear = &store.sent_repositories(&rules, &states)[0];
    assert_eq!(clear.stashes, [stash("open")]);
    assert_eq!(staged_paths(clear), ["a"]);
    assert!(clear.about.private_staged.is_empty());
    assert!(clear.private.is_empty_tree());

    let git = store.git_tree(&states);
    let encrypted = store.under(&rules.encrypted(), |check| check.repositories(git));
    let encrypted = &encrypted.unwrap()[0];
    assert_eq!(encrypted.stashes, states[0].stashes);
    assert_eq!(staged_paths(encrypted), ["a", "key"]);
    assert_eq!(encrypted.private, states[0].private);
}

#[test]
fn a_repository_in_a_private_folder_stays_behind() {
    let store = ScratchStore::new();
    let states = ["", "open", "private/inner"].map(|base| store.repository(base, &["a"]));
    let bases = |pattern| {
        let sent = store.sent_repositories(&GivenRules::local_only(pattern), &states);
        sorted(sent.iter().map(RepoState::path))
    };
    assert_eq!(bases("inner/"), ["", "open"]);
    assert_eq!(bases("*"), [""]);
}

#[test]
fn a_stopped_rebase_keeps_back_its_patches_of_private_files() {
    let store = ScratchStore::new();
    let mut state = store.repository("sub", &["a"]);
    let files = vec![
        store.file("added", "--- /dev/null\n+++ b/key\n+secret\n"),
        store.file("message", "about b/key\n"),
        store.file("other", "--- a/a\n+++ b/a\n"),
        store.file("removed", "--- \"a/key\"\t\n+++ /dev/null\n-secret\n"),
    ];
    state.files = store.writer.nested_tree(files).unwrap();
    let states = [state];
    for rules in [
        GivenRules::local_only("/sub/key"),
        GivenRules::pruned("sub/key"),
    ] {
        let sent = store.sent_repositories(&rules, &states);
        assert_eq!(store.paths(sent[0].files), ["message", "other"]);
    }
    let sent = store.sent_repositories(&GivenRules::default(), &states);
    assert_eq!(sent[0].files, states[0].files);
}

#[test]
fn a_history_is_judged_by_its_paths_in_the_project() {
    let store = ScratchStore::new();
    let state = store.repository("sub", &["a", "key"]);
    let obstacle = |rules: GivenRules| store.obstacle(&rules, &state);
    assert_eq!(obstacle(GivenRules::local_only("/key")), None);
    assert_eq!(
        obstacle(GivenRules::local_only("/sub/key")).unwrap(),
        "sub/key"
    );
    assert_eq!(
        obstacle(GivenRules::pruned("sub/key").encrypted()).unwrap(),
        "sub/key"
    );
    let pruned_elsewhere = GivenRules {
        pruned: vec!["elsewhere"],
        ..GivenRules::local_only("key")
    };
    assert_eq!(obstacle(pruned_elsewhere.encrypted()), None);
}

#[test]
fn a_walk_that_was_cut_short_clears_nothing() {
    let store = ScratchStore::new();
    let state = store.repository("", &["a", "b"]);
    let mut closure = Closure::new(&store.objects);
    closure.limit = 1;
    let verdict = store.under(&GivenRules::default(), |check| {
        check.history(closure, &state)
    });
    assert!(matches!(verdict.unwrap(), HistoryVerdict::Unfinished));
}

#[test]
fn the_rules_digest_follows_settings_and_prunes() {
    let store = ScratchStore::new();
    let all = [
        GivenRules::default(),
        GivenRules::local_only("a"),
        GivenRules::pruned("a"),
    ];
    let digests = all.map(|rules| store.under(&rules, |check| check.rules_digest()));
    assert_eq!(BTreeSet::from(digests).len(), 3);
}

#[test]
fn a_prune_clears_all_but_its_paths_and_packs() {
    let store = ScratchStore::new();
    let tree = store.tree(&["a", "d/key", "d/keys"]);
    store.writer.finish().unwrap();
    let pruned =
        |paths: &[BString]| pruned_trees(&store.objects, &store.writer, paths)(tree).unwrap();
    assert_eq!(
        store.written_paths(pruned(&["d/key".into()]).id()),
        ["a", "d/keys"]
    );
    assert_eq!(pruned(&[]).id(), tree);

    let part = pruned(&[]).without(&store.objects, &store.writer, &["a".into()].into());
    assert_eq!(store.written_paths(part.unwrap().id()), ["d/key", "d/keys"]);

    let dropped = BTreeSet::from(["one.ab".to_string()]);
    let is_kept = |path| kept_file(&store.file(path, "chunk"), &dropped).is_some();
    assert!(!is_kept("packs/one.ab/00000"));
    assert!(is_kept("packs/two.ab/00000"));
    assert!(is_kept("manifest"));
}
