//! A restore or undo takes a file away only once the store is proven to have it.

#[cfg(unix)]
use crate::gate::write_unseen;
use crate::sandbox::{PROJECT, Sandbox};

#[cfg(unix)]
#[test]
fn a_file_that_a_clean_restore_deletes_is_read_afresh() {
    let sandbox = Sandbox::ready();
    sandbox.run("echo extra > extra");
    write_unseen(&sandbox, "extra");
    sandbox.run("cb restore 1 --clean; test ! -e extra; cb undo");
    assert_eq!(sandbox.read("extra").unwrap(), "2xtra\n");
}

#[cfg(unix)]
#[test]
fn a_named_file_is_restored_though_its_stat_says_that_it_is_as_saved() {
    let sandbox = Sandbox::ready();
    write_unseen(&sandbox, "notes.txt");
    sandbox.ok("restore 2 notes.txt");
    assert_eq!(sandbox.read("notes.txt").unwrap(), "1otes\n");
}

#[cfg(unix)]
#[test]
fn undo_takes_an_unseen_write_for_later_work() {
    let sandbox = Sandbox::ready();
    sandbox.act("echo 1ater > notes.txt");
    write_unseen(&sandbox, "notes.txt");
    sandbox.cb("undo").exits(3).says("notes.txt");
    sandbox.run("cb undo --force; grep -q notes notes.txt; cb undo 2");
    assert_eq!(sandbox.read("notes.txt").unwrap(), "2ater\n");
}

#[test]
fn a_file_whose_saved_copy_is_damaged_is_not_replaced() {
    let sandbox = Sandbox::with(PROJECT);
    sandbox.run("cb save --no-push; head -c 200000 /dev/urandom > .env; cp .env ../copy; sleep 0.1; cb save --no-push; rm notes.txt");
    sandbox.run(&format!(
        "largest=$(find '{}/objects' -type f -size +150k); chmod u+w $largest
         printf ZZZZ | dd of=$largest bs=1 seek=100000 conv=notrunc",
        sandbox.store().display()
    ));
    sandbox
        .cb("restore 1")
        .exits(1)
        .says("its saved copy is damaged");
    sandbox.run("cmp .env ../copy; test -f notes.txt");
}

#[test]
fn a_repository_from_outside_any_project_is_restored_with_its_git_folder() {
    let mut sandbox = Sandbox::with(
        "cd; git init -q -b main; echo rc > .zshrc; git add .zshrc; git commit -qm rc",
    );
    sandbox.project = sandbox.home.clone();
    let before = sandbox.git_state(&sandbox.home);
    sandbox.act("rm -rf ~/.git");
    sandbox.ok("recover .git");
    assert_eq!(sandbox.git_state(&sandbox.home), before);
}
