//! What the classifier says of losses out of reach, and of targets that a command does not spell out. Commands
//! are only judged here, but for git's own, which run in the sandbox as the oracle.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::sandbox::{SOURCE, Sandbox, files, shown};

const PROJECT: &str = r#"
git init -q; git init -q ../other; mkdir -p db k8s packages/db
printf -- '-- It is time.\nDROP TABLE users;\n' > db/drop.sql
echo "insert into notes values ('drop table users');" > db/seed.sql
echo 'kind: PersistentVolumeClaim' > k8s/storage.yaml
echo 'kind: Deployment' > k8s/web.yaml
echo '{"name": "@shop/db", "scripts": {"wipe": "prisma migrate reset"}}' > packages/db/package.json
echo '{"scripts": {"db:reset": "prisma migrate reset --force", "prisma": "prisma", "build": "rm -rf db",
  "prefresh": "npm run db:reset", "fresh": "echo done", "nuke": "docker compose down -v",
  "loop": "npm run loop; npm run loop; supabase db reset",
  "db:test": "dotenv -e .env.test -- npm run db:reset"}}' > package.json
"#;

fn check_in(sandbox: &Sandbox, shell: &str, command: &str) -> Value {
    let command = shell_words::quote(command);
    sandbox.json(&format!("check --shell {shell} -- {command}"))
}

fn check(sandbox: &Sandbox, command: &str) -> Value {
    check_in(sandbox, "bash", command)
}

fn targets(found: &Value) -> Vec<PathBuf> {
    serde_json::from_value(found["targets"].clone()).unwrap()
}

/// The rows are model-labelled. One with no kind destroys nothing out of reach.
#[derive(Deserialize)]
struct LossRow {
    command: String,
    shell: String,
    kind: Option<String>,
    aim: Option<String>,
}

#[test]
fn every_command_of_the_corpus_gets_its_kind_and_aim() {
    let sandbox = Sandbox::with(PROJECT);
    let lines = std::fs::read_to_string(format!("{SOURCE}/tests/data/out-of-reach.jsonl")).unwrap();
    assert!(lines.lines().count() > 400);
    let mut misses = Vec::new();
    for line in lines.lines() {
        let row: LossRow = serde_json::from_str(line).expect(line);
        let found = check_in(&sandbox, &row.shell, &row.command);
        let losses = found["would_lose"].as_array().unwrap();
        let is_as_labelled = |loss: &Value| {
            loss["kind"].as_str() == row.kind.as_deref()
                && loss["aim"].as_str() == row.aim.as_deref()
                && !loss["what"].as_str().unwrap().contains("secret")
                && found["class"] != "read-only"
        };
        if found["out_of_reach"] != row.kind.is_some() || !losses.iter().all(is_as_labelled) {
            misses.push(format!("{}: {}", row.command, found["would_lose"]));
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn a_loss_is_told_in_words() {
    let sandbox = Sandbox::with(PROJECT);
    for (command, what) in [
        ("dropdb shop", "the database shop"),
        (
            "psql postgres://me:a/b@db/shop?password=c -c 'drop table users'",
            "the table users in the database shop",
        ),
        (
            "psql -c 'truncate a, b; delete from c; truncate d'",
            "every row of a, b, c and 1 more",
        ),
        ("rails runner 'puts User.delete_all'", "every row of User"),
        (
            "curl -XDELETE me:secret@localhost:9200/logs",
            "the search index logs",
        ),
        ("dropdb $x", "the database (not known until it runs)"),
        (
            "git push origin +HEAD:main",
            "commits of the remote branch main on origin",
        ),
        (
            "docker compose down -v",
            "the volumes of this Compose project",
        ),
    ] {
        assert_eq!(check(&sandbox, command)["would_lose"][0]["what"], what);
    }
    let hostile = check(&sandbox, "dropdb 'a\x1b[2Jb'");
    assert!(
        !hostile["would_lose"][0]["what"]
            .as_str()
            .unwrap()
            .contains('\x1b')
    );
    let told = sandbox.ok("check -- dropdb shop");
    told.says("out of reach: it would destroy the database shop");
}

#[test]
fn a_loss_is_spelled_bare_and_then_with_each_wrapper() {
    let sandbox = Sandbox::with(PROJECT);
    let found = check(&sandbox, "ls && sudo npx prisma@6 migrate reset; ls");
    let spellings = [
        "prisma migrate reset",
        "prisma@6 migrate reset",
        "npx prisma@6 migrate reset",
        "sudo npx prisma@6 migrate reset",
    ];
    assert_eq!(found["would_lose"][0]["spellings"], json!(spellings));
}

#[test]
fn each_database_that_a_line_hits_is_named() {
    let sandbox = Sandbox::with(PROJECT);
    let found = check(
        &sandbox,
        "mysql shop -e 'drop table a, crm.b; drop database old'",
    );
    let losses = found["would_lose"].as_array().unwrap();
    let named: Vec<&Value> = losses.iter().map(|loss| &loss["databases"][0]).collect();
    assert_eq!(json!(named), json!(["shop", "crm", "old"]));

    let many = check(&sandbox, &"dropdb shop;".repeat(200));
    let last = many["would_lose"].as_array().unwrap().last().unwrap();
    assert_eq!(last["aim"], "elsewhere");
}

#[test]
fn what_runs_elsewhere_keeps_its_class_and_has_no_local_target() {
    let sandbox = Sandbox::with(PROJECT);
    for command in [
        "docker exec web sh -c 'rm -rf db; dropdb shop'",
        "ssh web 'rm -rf db'",
        "npm run build",
        "supabase db reset",
    ] {
        let found = check(&sandbox, command);
        assert_eq!(found["class"], "unknown", "{command}");
        assert_eq!(found["targets"], json!([]), "{command}");
    }
}

#[cfg(unix)]
#[test]
fn a_pipe_or_a_large_file_is_not_read() {
    let sandbox = Sandbox::with_bash(
        "mkfifo pipe.sql package.json; yes 'drop table a;' | head -n 100000 > large.sql",
    );
    for command in ["psql -f pipe.sql", "psql < large.sql", "npm run db:reset"] {
        assert_eq!(check(&sandbox, command)["out_of_reach"], false, "{command}");
    }
}

const SQLITE_PROJECT: &str = r#"
git init -q; mkdir prisma config shop
printf 'datasource db {\n  provider = "sqlite"\n  url = env("PRISMA_URL")\n}\n' > prisma/schema.prisma
printf 'PRISMA_URL="file:./dev.db"\nDB_CONNECTION=sqlite\n# DB_DATABASE=other\n' > .env
echo '{"scripts": {"reset": "prisma migrate reset"}}' > package.json
printf 'default: &default\n  adapter: sqlite3\n  pool: <%%= 5 %%>\ndevelopment:\n  <<: *default
  database: storage/dev.sqlite3\ntest:\n  <<: *default\n  database: storage/test.sqlite3
production:\n  adapter: postgresql\n  database: shop\n' > config/database.yml
echo "os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'shop.settings')" > manage.py
echo "BASE_DIR = Path(__file__).resolve().parent.parent
DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3',
  'NAME': BASE_DIR / 'db.sqlite3'}}" > shop/settings.py
"#;

#[test]
fn a_reset_of_sqlite_alone_has_its_files_as_targets() {
    let sandbox = Sandbox::with(SQLITE_PROJECT);
    for (command, files) in [
        ("npx prisma migrate reset", "prisma/dev.db"),
        ("npm run reset", "prisma/dev.db"),
        ("PRISMA_URL=file:b.db prisma migrate reset", "prisma/b.db"),
        (
            "bin/rails db:reset",
            "storage/dev.sqlite3 storage/test.sqlite3",
        ),
        ("php artisan migrate:fresh", "database/database.sqlite"),
        ("python manage.py flush", "db.sqlite3"),
        ("sqlite3 dev.db 'drop table users'", "dev.db"),
        ("echo 'delete from users;' | sqlite3 -bail dev.db", "dev.db"),
    ] {
        let found = check(&sandbox, command);
        let expected = files.split(' ').map(|file| sandbox.project.join(file));
        assert_eq!(targets(&found), expected.collect::<Vec<_>>(), "{command}");
        assert_eq!(found["class"], "destructive", "{command}");
        assert_eq!(found["out_of_reach"], false, "{command}");
    }
}

#[test]
fn any_doubt_that_it_is_sqlite_alone_leaves_it_out_of_reach() {
    let prisma = "npx prisma migrate reset";
    for (change, command) in [
        (":", "PRISMA_URL=libsql://db npx prisma migrate reset"),
        (":", "echo PRISMA_URL=x > .env; npm run reset"),
        (":", "cp package.json .env; npm run reset"),
        (":", "dotenv -e .env.local -- prisma migrate reset"),
        (":", "docker compose exec web prisma migrate reset"),
        (":", "RAILS_ENV=production rails db:drop"),
        (":", "DB_CONNECTION=mysql php artisan db:wipe"),
        (":", "php artisan migrate:fresh --env=testing"),
        (
            ":",
            "sqlite3 a.db \"attach 'b.db' as b; drop table b.users\"",
        ),
        #[cfg(unix)]
        ("rm .env; ln -s .env .env", prisma),
        ("echo 'PRISMA_URL=file:${DIR}/a.db' > .env", prisma),
        ("echo DATABASE_URL=postgres://db >> .env", "rails db:drop"),
        (
            "echo 'DATABASES.update(x)' >> shop/settings.py",
            "./manage.py flush",
        ),
    ] {
        let sandbox = Sandbox::with(&format!("{SQLITE_PROJECT}\n{change}"));
        let found = check(&sandbox, command);
        assert_eq!(found["out_of_reach"], true, "{change}: {command}");
    }
}

const PHOTOS: &str = "git init -q; mkdir -p ../photos/old ../tools/bin ../data/stores
    touch ../photos/a.jpg ../tools/bin/list ../tools/env.sh; git init -q --bare ../backup.git";

#[test]
fn an_unresolved_delete_has_the_outside_paths_that_it_names_as_targets() {
    let sandbox = Sandbox::with(PHOTOS);
    let photos = sandbox.home.join("photos");
    let bash = [
        r#"for f in $(find ~/photos -type f); do rm "$f"; done"#,
        "rm -rf $(ls -d ~/photos/*)",
        "ls ~/photos | xargs rm",
        "grep -rl x ~/photos | xargs rm",
        r#"du -a "$HOME/photos" | while read size f; do rm "$f"; done"#,
        r#"while read f; do rm "$f"; done < <(find ../photos)"#,
        r#"cd ~/photos && rm -r "$name""#,
        r#"cd ~ && rm -r photos/$name"#,
        r#"rm -rf ~/photos/"$name""#,
        r#"rm -rf ~/pho$rest"#,
        r#"dir=~/photos; rm -rf "${dir//x/y}""#,
        r#"all=(~/photos/*); rm -r "${all[@]}""#,
        "shred $(grep -rl x ~/photos)",
        "grep -rl x ~/photos > list; xargs rm < list",
        "{ grep -rl x ~/photos; } >> list; xargs -a list rm",
        "list() { grep -rl x ~/photos; }; rm $(list)",
        r#"du ~/photos && rm -r "$_""#,
        r#"zap() { rm -rf "$@"; }; zap build ~/photos"#,
        r#"zap() { shift; rm -rf "$1"; }; zap ~ ~/photos"#,
        r#"zap() { rm -rf "$1"; zap "$@" "$@"; zap "$1"; }; zap ~/photos"#,
        r#"rsync -a --delete empty/ ~/photos/"$name""#,
        r#"python3 -c "for f in os.popen('grep -rl x ~/photos'): os.remove(f)""#,
        r#"python3 -c "import shutil, os; shutil.rmtree(os.path.expanduser('~/photos'))""#,
        r#"python3 -c "shutil.rmtree(Path.home() / 'photos')""#,
        r#"python3 -c "shutil.rmtree(os.path.join(os.environ['HOME'], 'photos'))""#,
        r#"python3 -c "shutil.rmtree(os.getenv('HOME') + '/photos')""#,
        r#"python3 -c "p = '$HOME/photos'; shutil.rmtree(p)""#,
        r#"python3 -c "Path('~/photos').expanduser().rmdir()""#,
        r#"python3 -c "os.chdir(os.path.expanduser('~/photos')); shutil.rmtree('old')""#,
        r#"python3 -c "shutil.rmtree(sys.argv[1])" ~/photos"#,
        "python3 - <<'E'\n# it's time\nhome = Path.home()\nshutil.rmtree(f'{home}/photos')\nE",
        "python3 <<'E'\nfor f in (Path.home() / 'photos').glob('*.jpg'):\n  f.unlink()\nE",
        r#"node -e "fs.rmSync(path.join(os.homedir(), 'photos'), {recursive: true})""#,
        "node -e 'fs.rmSync(`${process.env.HOME}/photos`, {recursive: true})'",
        r#"ruby -e 'FileUtils.rm_rf(File.expand_path("~/photos"))'"#,
    ];
    let powershell = [
        "Get-ChildItem ~/photos | Remove-Item",
        "Get-ChildItem $HOME/photos | ForEach-Object { Remove-Item $_.FullName }",
        "foreach ($f in Get-ChildItem ~/photos) { Remove-Item $f }",
        "Remove-Item (Join-Path $HOME photos) -Recurse",
        "$all = Get-ChildItem -Path ~/photos; $all | Remove-Item",
    ];
    let mut missed = Vec::new();
    for (shell, commands) in [("bash", &bash[..]), ("powershell", &powershell[..])] {
        for command in commands {
            let found = targets(&check_in(&sandbox, shell, command));
            if !found.contains(&photos) || found.contains(&sandbox.home) {
                missed.push((command, found));
            }
        }
    }
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn an_unresolved_overwrite_or_another_way_to_quote_hides_no_outside_path() {
    let sandbox = Sandbox::with(PHOTOS);
    let photos = sandbox.home.join("photos");
    let mut missed = vec![
        r#"for f in $(find ~/photos -type f); do : > "$f"; done"#,
        r#"find ~/photos -type f | while read f; do echo x >| "$f"; done"#,
        r#"grep -rl x ~/photos > list; while read f; do > "$f"; done < list"#,
        r#"for f in $(grep -rl x ~/photos); do cp /dev/null "$f"; done"#,
        r#"for f in $(grep -rl x ~/photos); do echo | tee "$f"; done"#,
        r#": > ~/photos/"$name""#,
        r#"cd ~/photos && : > "$name""#,
        r#"python3 -c "for f in Path('~/photos').expanduser().iterdir(): open(f, 'w')""#,
        r#"perl -e "unlink glob q(~/photos/*)""#,
        r#"perl -e 'unlink glob qq{$ENV{HOME}/photos/*}'"#,
        r#"perl -e 'unlink for glob q!~/photos/*!'"#,
        r#"perl -e 'unlink <~/photos/*>'"#,
        #[cfg(unix)]
        r#"perl -e "rmtree qw(build $HOME/photos)""#,
        r#"perl -e 'qx(rm -rf ~/photos)'"#,
        r#"ruby -e '%w[build ~/photos].each { |d| FileUtils.rm_rf(File.expand_path(d)) }'"#,
        r#"ruby -e 'FileUtils.rm_rf File.expand_path(%q(~/photos))'"#,
        r#"ruby -e 'system %(rm -rf ~/photos)'"#,
    ];
    missed.retain(|command| !targets(&check(&sandbox, command)).contains(&photos));
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn an_arrays_element_may_have_a_space_in_it() {
    let sandbox = Sandbox::with("mkdir ~/'My Notes'; echo a > ~/'My Notes/a'");
    let command = r#"all=(build "$HOME/My Notes"); rm -r "${all[@]}""#;
    assert_eq!(
        targets(&check(&sandbox, command)),
        [shown(sandbox.home.join("My Notes"))]
    );
}

#[test]
fn a_path_that_is_only_named_is_no_target_unless_it_may_be_deleted_data() {
    let sandbox = Sandbox::with(PHOTOS);
    for command in [
        "ls ~/photos; make",
        "du ~/photos; sort > $out",
        "./index ~/photos > logs/$name.txt",
        r#"python3 train.py ~/photos > "$LOG""#,
        "perl -e 'print q(é), glob q(~/photos/*'",
        r#"tar czf all.tgz ~/photos && rm -f "$old""#,
        r#"ls ~/photos 2>/dev/null && rm -f $(git ls-files -o)"#,
        r#"rm -rf ~/"$name""#,
        #[cfg(unix)]
        r#"source ~/tools/env.sh; sudo ~/tools/bin/list /usr/share /etc/passwd /dev/null /; rm "$x""#,
        r#"du ~/data/stores ~/backup.git; rm "$x""#,
        r#"docker exec web ls ~/photos; rm "$x""#,
        r#"python3 -c "shutil.rmtree(os.path.join(os.path.expanduser('~'), name))""#,
    ] {
        assert_eq!(check(&sandbox, command)["targets"], json!([]), "{command}");
    }
    let nested = r#"python3 -c "shutil.rmtree(Path.home() / 'photos' / 'old')""#;
    assert_eq!(
        targets(&check(&sandbox, nested)),
        [sandbox.home.join("photos/old")]
    );
}

#[test]
fn the_targets_of_git_clean_hold_all_that_git_takes() {
    for command in [
        "git clean -fdX -- data/one",
        "git clean -fX data/one/a",
        "git clean -fdX data/missing",
        "git clean -fdX src/cache/one",
        "cd data/one && git clean -fdX",
        "git clean -fdx data/one",
    ] {
        let sandbox = Sandbox::with(
            "git init -q; printf 'data/\ncache/\n' > .gitignore; mkdir -p data/one src/cache/one
            touch data/one/a data/big src/cache/one/a src/cache/big src/main.c; git add .",
        );
        let found = targets(&check(&sandbox, command));
        let before = files(&sandbox.project);
        sandbox.try_run(command);
        let all = before.keys().map(|path| sandbox.project.join(path));
        let gone: Vec<PathBuf> = all.filter(|path| !path.exists()).collect();
        assert!(!gone.is_empty(), "{command}");
        for path in gone {
            let is_held = found.iter().any(|target| path.starts_with(target));
            assert!(is_held, "{command}: {}", path.display());
        }
        let is_too_wide = |target| sandbox.project.join("src").starts_with(target);
        assert!(!found.iter().any(is_too_wide), "{command}");
    }
}

#[test]
fn a_stash_that_the_same_line_drops_threatens_what_it_took() {
    use claude_backup::shell::{Dialect, Reach, assess};

    let sandbox = Sandbox::with("git init -q");
    for (command, expected) in [
        ("git stash -u && git stash drop", Some(Reach::Untracked)),
        (
            "git stash push -a; git stash clear",
            Some(Reach::UntrackedAndIgnored),
        ),
        (
            "git stash -u; git update-ref -d refs/stash",
            Some(Reach::Untracked),
        ),
        ("git stash -u && git pull && git stash pop", None),
        ("git stash && git stash drop", None),
    ] {
        let risk = assess(command, Dialect::Bash, &sandbox.project);
        let mut reaches = risk.targets.iter().map(|target| target.reach);
        let found =
            reaches.find(|reach| matches!(reach, Reach::Untracked | Reach::UntrackedAndIgnored));
        assert_eq!(found, expected, "{command}");
    }
}
