use super::scratch::{GivenRules, ScratchStore, Transport, sorted};
use super::*;
use crate::store::repo_state::Stash;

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
