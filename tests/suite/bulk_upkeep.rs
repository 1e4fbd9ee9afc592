//! What large files cost in the store and on the remote, and what becomes of them when room runs out.

use serde_json::json;

use crate::data::{MB, noise, size_of};
use crate::sandbox::Sandbox;

#[test]
fn any_edit_of_a_file_in_chunks_comes_back_and_costs_little() {
    for (path, seed) in [("bulk.db", 1), ("data/local", 2)] {
        let sandbox = Sandbox::for_data(json!({"always_save": ["data/"]}));
        let mut random = fastrand::Rng::with_seed(seed);
        let mut content = noise(seed, 5 * MB);
        content[MB..2 * MB].fill(0);
        let mut versions = Vec::new();
        for _ in 0..12 {
            let start = random.usize(..content.len());
            let end = content.len().min(start + random.usize(..9000));
            let patch = noise(random.u64(..), random.usize(..9000));
            match random.u8(..4) {
                0 => content.extend(patch),
                1 => content.truncate(content.len() - patch.len()),
                _ => drop(content.splice(start..end, patch)),
            }
            sandbox.put(path, &content);
            versions.push((sandbox.saved(), content.clone()));
        }
        assert!(size_of(&sandbox.store()) < 6 * MB);
        // Each of these hashes the file that it replaces from scratch, and fails if that gives another id.
        for (seq, content) in versions.iter().rev() {
            sandbox.ok(&format!("restore {seq} {path}"));
            sandbox.holds(path, content);
        }
        sandbox.store_is_sound();
    }
}

#[test]
fn a_large_private_file_is_pushed_in_chunks_and_rescued() {
    let sandbox = Sandbox::for_data(json!({"max_ignored_mb": 10}));
    let key = sandbox.root.join("key");
    std::fs::write(&key, sandbox.ok("keygen").out).unwrap();
    let mut content = noise(3, 4 * MB);
    for edit in 0..8 {
        content[edit * 400_000] ^= 1;
        sandbox.put("dev.db", &content);
        sandbox.saved();
    }
    assert!(size_of(&sandbox.remote) < 5 * MB);
    let copy = sandbox.root.join("copy");
    let [remote, into, key] = [&sandbox.remote, &copy, &key].map(|path| path.display());
    sandbox.ok(&format!(
        "rescue '{remote}' app '{into}' --identity '{key}'"
    ));
    assert!(std::fs::read(copy.join("dev.db")).unwrap() == content);
}

#[test]
fn a_copy_of_a_private_file_in_chunks_is_not_pushed() {
    let sandbox = Sandbox::for_data(json!({}));
    let content = noise(4, 3 * MB / 2);
    sandbox.put("dev.db", &content);
    sandbox.saved();
    sandbox.put("export.bin", &content);
    sandbox.saved();
    assert!(size_of(&sandbox.remote) < MB);
    // It goes into chunks at the next scan, which is no change to it.
    sandbox.script(|| sandbox.put("app.py", "two\n"));
    assert_eq!(sandbox.logged("", "changed"), json!([["app.py"]]));
}

#[test]
fn a_large_tracked_file_is_sent_and_kept_as_deltas() {
    let sandbox = Sandbox::for_data(json!({}));
    let mut content = noise(5, 9 * MB);
    sandbox.put("model.bin", &content);
    sandbox.git(&["add", "-N", "model.bin"]);
    for edit in 0..5 {
        content[edit * MB] ^= 1;
        sandbox.put("model.bin", &content);
        sandbox.saved();
    }
    sandbox.until(|| size_of(&sandbox.store()) < 20 * MB);
    let stored = sandbox
        .there("cat-file --batch-all-objects --batch-check=%(objectsize):%(objectsize:disk)");
    let size = content.len();
    let newest_is_a_delta = |line: &str| {
        line.strip_prefix(&format!("{size}:"))
            .is_some_and(|disk| disk.len() < 6)
    };
    assert!(stored.lines().any(newest_is_a_delta), "{stored}");
    sandbox.there("gc -q --prune=now");
    assert!(size_of(&sandbox.remote) < 10 * MB);
    assert_eq!(
        sandbox.there("rev-parse backup/app:model.bin"),
        sandbox.git(&["hash-object", "model.bin"])
    );
}

fn limit_store(sandbox: &Sandbox, megabytes: f64) {
    sandbox.configure(
        json!({"max_ignored_mb": 2, "max_data_gb": 2, "max_store_gb": megabytes / 1024.0}),
    );
    sandbox.ok("gc");
}

/// Nothing can be freed during an upload, so the store stays as large whatever it gives up.
#[test]
fn a_store_that_cannot_be_freed_does_not_give_up_all_its_bulk_data() {
    let sandbox = Sandbox::for_data(json!({}));
    for seed in 7..10 {
        sandbox.put("live.db", noise(seed, 3 * MB));
        sandbox.saved();
    }
    let upload = std::fs::File::create(sandbox.store().join("locks/state")).unwrap();
    upload.lock().unwrap();
    sandbox.configure(json!({"max_ignored_mb": 2, "max_data_gb": 2, "max_store_gb": 5.0 / 1024.0}));
    // Another project's upkeep keeps all stores within the limit.
    sandbox.run("mkdir ~/other; cd ~/other; echo a > a; cb save; cb gc");
    assert_eq!(sandbox.json("find live.db").as_array().unwrap().len(), 2);
}

#[test]
fn bulk_data_goes_before_any_snapshot_and_a_last_copy_stays_without_blocking() {
    let sandbox = Sandbox::for_data(json!({}));
    let deleted = noise(6, 4 * MB);
    sandbox.put("deleted.db", &deleted);
    for seed in 7..10 {
        sandbox.put("live.db", noise(seed, 3 * MB));
        sandbox.saved();
    }
    sandbox.script(|| sandbox.remove("deleted.db"));
    sandbox.saved();
    let numbers = sandbox.numbers();

    limit_store(&sandbox, 9.0);
    assert_eq!(sandbox.json("find live.db").as_array().unwrap().len(), 1);
    assert_eq!(sandbox.json("status")["bulk"]["saved_bytes"], 3 * MB);

    limit_store(&sandbox, 2.0);
    assert_eq!(sandbox.numbers(), numbers);
    assert!(size_of(&sandbox.store()) < 5 * MB);
    assert_eq!(sandbox.logged("", "changed"), json!([["deleted.db"]]));
    assert_eq!(sandbox.logged("", "unsaved"), json!([[]]));
    sandbox.runs("rm app.py", || sandbox.remove("app.py"));
    assert!(size_of(&sandbox.store()) < 5 * MB);
    assert!(sandbox.gaps().contains(&"no-room".into()));
    sandbox.ok("recover deleted.db");
    sandbox.holds("deleted.db", &deleted);
    sandbox.store_is_sound();
}

#[test]
fn gc_frees_dropped_chunks_and_keeps_the_others() {
    let sandbox = Sandbox::for_data(json!({}));
    let kept = noise(10, 10 * MB);
    sandbox.put("kept.db", &kept);
    sandbox.saved();
    sandbox.put("gone.db", noise(11, 10 * MB));
    sandbox.saved();
    sandbox.remove("gone.db");
    let last = sandbox.saved();
    sandbox.ok("gc --keep 1");
    assert!(size_of(&sandbox.store()) < 11 * MB);
    sandbox.remove("kept.db");
    sandbox.ok(&format!("restore {last}"));
    sandbox.holds("kept.db", &kept);
    sandbox.store_is_sound();
}

#[test]
fn a_damaged_chunk_is_found_and_mended_from_the_disk_or_given_up() {
    for is_on_disk in [true, false] {
        let sandbox = Sandbox::for_data(json!({}));
        let content = noise(12, 3 * MB);
        sandbox.put("dev.db", &content);
        let seq = sandbox.saved();
        let packs = std::fs::read_dir(sandbox.store().join("objects/pack")).unwrap();
        let pack = packs
            .map(|entry| entry.unwrap().path())
            .max_by_key(|path| size_of(path))
            .unwrap();
        let mut bytes = std::fs::read(&pack).unwrap();
        bytes[MB] ^= 1;
        std::fs::remove_file(&pack).unwrap();
        std::fs::write(&pack, bytes).unwrap();
        sandbox.cb("verify").exits(1).says("dev.db");
        if is_on_disk {
            sandbox.verdict("rm dev.db").exits(2).says("damaged");
            sandbox.ok("verify --repair");
            sandbox.remove("dev.db");
            sandbox.ok(&format!("restore {seq}"));
            sandbox.holds("dev.db", &content);
        } else {
            sandbox.remove("dev.db");
            sandbox.cb("recover dev.db").exits(1);
            assert!(!sandbox.has("dev.db"));
            sandbox.cb("verify --repair").says("dev.db");
        }
        sandbox.ok("verify");
    }
}
