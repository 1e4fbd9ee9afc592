//! Commands that are out of reach, and the dumps that bring them within it. A file beside the project
//! stands for the server; `tests/live/databases` has a real one.

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox, in_gits_shell};

fn with_dump(changes: Value) -> Sandbox {
    let sandbox = Sandbox::for_data(json!({}));
    let mut dump = json!({"save": in_gits_shell("cat ../../server"), "load": in_gits_shell("cat > ../../server"), "covers": ["supabase db reset", "dropdb *"]});
    dump.as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    sandbox.configure(json!({"dumps": {"~/app": {"shop": dump}}}));
    set_server(&sandbox, "secret rows");
    sandbox
}

fn set_server(sandbox: &Sandbox, content: &str) {
    std::fs::write(sandbox.root.join("server"), content).unwrap();
}

fn server(sandbox: &Sandbox) -> String {
    std::fs::read_to_string(sandbox.root.join("server")).unwrap()
}

#[track_caller]
fn question(sandbox: &Sandbox, command: &str) -> Ran {
    sandbox.verdict(command).exits(0).says(r#""ask""#)
}

#[test]
fn it_asks_with_the_setting_that_would_spare_it_and_undo_does_not_pass_over_it() {
    let sandbox = Sandbox::for_data(json!({}));
    sandbox.agent_writes("one", "app.py", "good\n");
    let call = sandbox.begin_command("dropdb shop");
    call.end();
    sandbox.ok("log").says("not saved: the database shop");
    sandbox
        .cb("undo")
        .exits(3)
        .says("dropdb shop")
        .says("undo 1");
    sandbox.holds("app.py", b"good\n");

    question(&sandbox, "dropdb shop")
        .says("the database shop")
        .says(r#"\"dumps\": {\"~/app\":{\"shop\""#);
    question(&sandbox, "git push --force").says("out_of_reach");
    sandbox.configure(json!({"out_of_reach": "block"}));
    sandbox.verdict("terraform destroy").exits(2);
    sandbox.configure(json!({"out_of_reach": "warn"}));
    assert!(
        !sandbox
            .verdict("terraform destroy")
            .says("would destroy")
            .out
            .contains("permissionDecision")
    );
}

#[test]
fn a_covered_command_is_dumped_first_and_undo_loads_that() {
    for command in [
        "dropdb shop",
        "psql -d shop -c 'drop table users'",
        "npx supabase db reset --debug",
    ] {
        let sandbox = with_dump(json!({}));
        sandbox.agent_writes("one", "app.py", "good\n");
        sandbox.runs(command, || set_server(&sandbox, "emptied"));
        sandbox.cb("undo").exits(3).says("undo 2 --load-dumps");
        sandbox
            .ok("undo --load-dumps --dry-run")
            .says("the dump shop");
        assert_eq!(server(&sandbox), "emptied");
        sandbox.ok("undo --load-dumps");
        assert_eq!(server(&sandbox), "secret rows");
        sandbox.holds("app.py", b"good\n");

        sandbox.cb("redo").exits(1).says("--load-dumps");
        sandbox.ok("redo --load-dumps");
        assert_eq!(server(&sandbox), "emptied");
        sandbox.ok("push");
        assert!(!sandbox.is_on_remote("secret rows"));
    }
}

#[test]
fn a_dump_can_still_be_loaded_after_the_files_have_been_undone() {
    let sandbox = with_dump(json!({}));
    sandbox.runs("supabase db reset; rm app.py", || {
        set_server(&sandbox, "emptied");
        sandbox.remove("app.py");
    });
    sandbox.ok("undo").says("--load-dumps");
    sandbox.ok("undo --load-dumps");
    assert_eq!(server(&sandbox), "secret rows");
    sandbox.cb("undo --load-dumps").exits(1);
}

#[test]
fn what_a_dump_does_not_hold_is_still_asked_about() {
    let sandbox = with_dump(json!({}));
    for command in [
        "dropdb other",
        "dropdb shop; dropdb other",
        "dropdb -h db.invalid shop",
        "dropdb $NAME",
        "psql postgres://db.invalid/shop -c 'drop table users'",
        "supabase db reset --linked",
        "prisma migrate reset",
    ] {
        question(&sandbox, command);
    }
    question(
        &with_dump(json!({"save": in_gits_shell("false")})),
        "dropdb shop",
    )
    .says("The dump shop failed");
    question(
        &with_dump(json!({"save": in_gits_shell("true")})),
        "dropdb shop",
    )
    .says("empty");
    question(
        &with_dump(json!({"save": "no-such-program"})),
        "dropdb shop",
    )
    .says("could not start");
}

#[test]
fn other_settings_are_covered_only_by_a_line_that_spells_them_out() {
    let covers = [
        "prisma migrate reset",
        "manage.py flush *",
        "prisma * --schema own.prisma",
        "npm run wipe",
    ];
    let sandbox = with_dump(json!({"covers": covers}));
    let package = json!({"scripts": {"wipe": "prisma migrate reset --schema wipe.prisma"}});
    std::fs::write(sandbox.project.join("package.json"), package.to_string()).unwrap();
    for command in [
        "env $(cat .env.prod) npx prisma migrate reset",
        "env $(cat .env.prod) dropdb shop",
        "npx prisma migrate reset --schema other.prisma",
        "npx prisma migrate reset --config=other.ts",
        "npm run wipe -- --schema other.prisma",
        "python manage.py flush --settings shop.settings.dev",
        "dotenv -e .env.local -- prisma migrate reset",
        "docker compose -f other.yml exec db dropdb shop",
    ] {
        question(&sandbox, command);
    }
    for command in [
        "npx prisma migrate reset --force",
        "npx prisma migrate reset --schema ./prisma/schema.prisma",
        "npx prisma migrate reset --schema own.prisma",
        "npm run wipe",
    ] {
        sandbox.runs(command, || {});
    }
}

#[test]
fn a_dumps_name_does_not_cover_a_database_of_another_engine() {
    let sandbox = with_dump(json!({"save": in_gits_shell("sh ../../pg_dump shop")}));
    std::fs::write(sandbox.root.join("pg_dump"), "echo rows").unwrap();
    question(&sandbox, r#"mongosh shop --eval "db.dropDatabase()""#).says("covers");
    question(&sandbox, "mysql -e 'drop database shop'");
    sandbox.runs("psql shop -c 'drop table users'", || {});
}

#[test]
fn nothing_is_loaded_over_a_state_that_could_not_be_dumped_unless_forced() {
    let sandbox = with_dump(json!({"save": in_gits_shell("grep rows ../../server")}));
    sandbox.runs("dropdb shop", || set_server(&sandbox, "new work"));
    sandbox.cb("undo --load-dumps").exits(1).says("--force");
    assert_eq!(server(&sandbox), "new work");
    sandbox.ok("undo --load-dumps --force");
    assert_eq!(server(&sandbox), "secret rows\n");
}

#[test]
fn a_load_that_fails_is_a_failure_and_can_be_tried_again() {
    let sandbox =
        with_dump(json!({"load": in_gits_shell("test -e ../../up && cat > ../../server")}));
    sandbox.runs("dropdb shop", || set_server(&sandbox, "emptied"));
    sandbox
        .cb("undo --load-dumps")
        .exits(1)
        .says("exited with 1");
    std::fs::write(sandbox.root.join("up"), "").unwrap();
    sandbox.ok("undo --load-dumps");
    assert_eq!(server(&sandbox), "secret rows");
}

#[test]
fn a_command_that_hits_only_a_saved_sqlite_file_is_not_asked_about() {
    let sandbox = Sandbox::for_data(json!({}));
    let connection = rusqlite::Connection::open(sandbox.project.join("dev.db")).unwrap();
    connection
        .execute_batch("CREATE TABLE users (name)")
        .unwrap();
    let command = "sqlite3 dev.db 'drop table users'";
    sandbox.runs(command, || {});
    sandbox.configure(json!({"exclude": ["dev.db"]}));
    question(&sandbox, command);
}

#[test]
fn a_wrong_dumps_setting_is_named() {
    let sandbox = Sandbox::for_data(json!({}));
    for (dumps, complaint) in [
        (
            json!({"~/app": {"shop": {"save": "pg_dump | gzip", "load": "psql"}}}),
            "no shell",
        ),
        (json!({"~/app": {"shop": {"save": "pg_dump"}}}), "load"),
        (
            json!({"~/app": {"../x": {"save": "a", "load": "b"}}}),
            "cannot name a dump",
        ),
        (json!({"app": {}}), "full path"),
    ] {
        sandbox.configure(json!({"dumps": dumps}));
        assert_ne!(sandbox.cb("save").says(complaint).code, 0);
    }
}
