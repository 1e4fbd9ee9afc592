//! The wrappers and tools that agents use every day. The lines are model-labelled, and none is run.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use claude_backup::shell::{Class, Dialect, Risk, assess, is_plainly_read_only};

const FILES: &str = "mkdir -p sub; echo a > note; echo b > sub/note";

/// Each is as harmless as the command in the place of `{}`.
const TRANSPARENT: &str = "rtk {}|rtk -v {}|rtk --ultra-compact {}|rtk proxy {}|rtk -v proxy {}|rtk err {}|\
    rtk test {}|rtk -v test {}|rtk -- test {}|rtk summary {}|rtk run {}|gtimeout 5 {}|stdbuf -oL {}|\
    gstdbuf --output=L {}|gnice {}|genv {}";

/// Each may do more than the command in the place of `{}`.
const ACTIVE: &str = "rtk proxy '{}'|rtk err '{}'|rtk run -c '{}'|rtk test --shell sh '{}'|rtk npx {}|\
    rtk uv run {}|mise exec -- {}|mise x node@20 python -- {}|mise -q exec -c '{}'|asdf exec {}|\
    direnv exec . {}|devbox run {}|devbox run -- {}|devbox run '{}'|nix develop -c {}|\
    nix develop .#ci --impure --command {}|nix shell nixpkgs#git -c {}|nix-shell -p git --run '{}'|\
    uv run {}|uv -q run --frozen -p 3.12 --with x {}|uv run -n -- {}|uv tool run {}|poetry run {}|\
    pipenv run {}|pixi run -e dev {}|pixi run '{}'|conda run --name x --no-capture-output {}|\
    micromamba run -p env {}|bundle exec {}|dotenv {}|dotenv -- {}|dotenv -e .env -- {}|dotenv run {}|\
    dotenvx run -f .env -- {}|env-cmd -f .env {}|doppler run -- {}|doppler run -p a -c dev {}|\
    doppler run --command '{}'|op run --env-file=.env -- {}|op run {}|infisical run --new x -- {}|\
    aws-vault exec dev -- {}|sops exec-env s.yaml '{}'|envchain a {}|caffeinate -i {}|unbuffer {}|\
    chronic {}|flock -w 5 lock {}|flock lock -c '{}'|watch --interval 5 {}|hyperfine -w 1 '{}'|\
    hyperfine --prepare '{}' ls|rustup run stable {}|fnm exec --using 20 {}|volta run --node 20 {}|\
    flox activate -- {}|xcrun {}|npm exec -- {}|pnpm dlx {}|yarn exec {}|bun x {}|nvm exec 20 {}|\
    wsl {}|wsl.exe -d Ubuntu -e {}|wsl --cd . -- {}|mise exec -- rtk uv run {}";

/// A line that only looks, and after each `|` a near miss.
const LOOKS: &str = "rtk read -n -l minimal note | rtk init -g | rtk $x note
    rtk json note --depth 2 | rtk json -I -f note
    rtk grep -rn x . | rtk grep x --pre ./run | rtk -v grep x --pre=./run
    rtk git status | rtk git add . | rtk npm ls | rtk env make | rtk test make | rtk -- test make
    rtk gain --history | rtk gain --reset | rtk err echo 'a; make'
    gh api repos/a/b/pulls --paginate -q '.[].id' | gh api repos/a/b -f a=b | gh api x -Fa=b | gh api x --input f
    gh api -X GET user | gh api -XPOST user | gh api --method=PUT x | gh api -X \"$m\" x | gh api x $more
    gh api -H 'Accept: a/b' x | gh api graphql -f query='mutation{a}' | gh api -H 'X-HTTP-Method-Override: PUT' x
    gh -R a/b pr view 1 | gh -R a/b pr checkout 1 | gh pr -R list merge | gh -R * pr view
    gh workflow list | gh workflow run ci | gh run download 1
    gh auth status | gh auth login
    gh search code x | gh secret set A
    go vet -tags e2e ./... | go vet -vettool=x . | go vet . -toolexec x | go vet -mod=mod | go vet -fix . | go vet --vettool x
    go list -m -json all | go list -mod=mod all | go list -modfile x | go list -export -toolexec=x | GOFLAGS=-mod=mod go list
    go doc -all fmt | go doc -http | go mod tidy
    go env GOPATH | go env -w A=b | go env -u A
    go version -m x | go generate
    gofmt -l . | gofmt -w . | gofmt -l -cpuprofile x .
    npm view react version | npm version patch | yarn info | npm view x --logs-dir .
    npm audit --json | npm audit fix | npm audit --json fix | pnpm audit --fix
    npm config get registry | npm config set a b | npm pkg set a=b | pnpm explain | pnpm show
    pip list --outdated | pip list --log x | pip list --python ./x | pip install x
    uv pip list | uv pip sync | uv tree | cargo tree
    conda env list | conda env create
    docker compose -f a.yml ps | docker compose -f ps up | docker compose -f $f ps | docker compose config -o new
    docker-compose logs --tail 5 web | docker-compose up
    docker volume ls | docker volume create ls | docker image save -o x y
    kubectl -n a get pods --no-headers | kubectl -n get apply | kubectl --kubeconfig x get pods | kubectl get x --profile cpu
    kubectl config current-context | kubectl config use-context a | kubectl cluster-info dump --output-directory x
    helm -n a list | helm install a b
    aws --profile a s3 ls | aws s3 cp s3://a/b new
    curl -s -o /dev/null -w '%{http_code}' x | curl -w '%output{f}' x | curl -w @f x | curl -w \"$f\" x | curl -O x
    curl -X GET x | curl -X POST x | curl -d a x | curl -K f | curl gopher://x/_a | curl --trace f x
    wget -qO- x | wget x | wget -O new x | wget -O- -e a=b x
    systemctl --user status a | systemctl restart a
    journalctl -u a -n 50 --no-pager | journalctl --vacuum-time=1d | journalctl -n --rotate
    ip addr show | ip addr flush dev a | ifconfig a down | mount -a
    crontab -l | crontab -r | crontab -l -r
    ss -ltnpe | ss -K | ss -D f
    dpkg -l | dpkg -i x | brew install x
    tmux ls | tmux ls ';' new make
    env LANG=C ls * | env -u * ls
    xz -t note | xz -t -d note | bzip2 -tz note | xz -Ccrc32 note
    unzip -l a.zip | unzip a.zip -x -l
    history | history -a
    git --version | git gc
    mise --version | mise install | mise run x | nix-shell";

fn risk(sandbox: &Sandbox, line: &str) -> Risk {
    assess(line, Dialect::Bash, &sandbox.project)
}

fn check(sandbox: &Sandbox, line: &str) -> Value {
    sandbox.json(&format!(
        "check --shell bash -- {}",
        shell_words::quote(line)
    ))
}

fn wrappers() -> impl Iterator<Item = &'static str> {
    TRANSPARENT.split('|').chain(ACTIVE.split('|'))
}

#[test]
fn a_tool_is_read_only_when_it_only_looks() {
    let sandbox = Sandbox::with(FILES);
    let mut wrong = Vec::new();
    for row in LOOKS.lines() {
        for (position, line) in row.trim().split(" | ").enumerate() {
            let is_read_only = risk(&sandbox, line).class == Class::ReadOnly;
            if is_read_only != (position == 0) || (is_plainly_read_only(line) && !is_read_only) {
                wrong.push(line);
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn only_a_wrapper_that_does_nothing_itself_can_be_read_only() {
    let sandbox = Sandbox::with(FILES);
    for (wrappers, class) in [(TRANSPARENT, Class::ReadOnly), (ACTIVE, Class::Unknown)] {
        for wrapper in wrappers.split('|') {
            let line = wrapper.replace("{}", "git status");
            assert_eq!(risk(&sandbox, &line).class, class, "{line}");
        }
    }
}

#[test]
fn a_wrapped_command_keeps_its_class_and_targets() {
    let sandbox = Sandbox::with("git init -q; mkdir -p sub; echo a > note; echo b > sub/note");
    let mut wrong = Vec::new();
    for command in [
        "rm note",
        "rm -r sub/*",
        "git reset --hard",
        "git checkout -- note",
    ] {
        let bare = risk(&sandbox, command);
        for wrapper in wrappers() {
            let line = wrapper.replace("{}", command);
            let found = risk(&sandbox, &line);
            let is_same =
                found.targets == bare.targets && found.emptied.first() == bare.emptied.first();
            if found.class != Class::Destructive || !is_same {
                wrong.push(line);
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_wrapped_command_keeps_its_loss() {
    let sandbox = Sandbox::with(FILES);
    let lines = wrappers().map(|wrapper| wrapper.replace("{}", "dropdb shop"));
    for line in lines.chain(["rtk gh api -X DELETE repos/a/b".into()]) {
        let found = check(&sandbox, &line);
        assert_eq!(found["would_lose"].as_array().unwrap().len(), 1, "{line}");
    }
}

#[test]
fn a_wrappers_option_can_name_the_folder() {
    let sandbox = Sandbox::with(FILES);
    for line in [
        "mise -C sub exec -- rm note",
        "mise x --cd sub -c 'rm note'",
        "uv --directory sub run rm note",
        "poetry -C sub run rm note",
        "conda run --cwd sub rm note",
    ] {
        let path = &risk(&sandbox, line).targets[0].path;
        assert_eq!(*path, sandbox.project.join("sub/note"), "{line}");
    }
    assert!(risk(&sandbox, "mise -C \"$unset\" x -- rm note").unresolved);
}

#[test]
fn a_wrappers_secrets_end_with_its_command() {
    let sandbox = Sandbox::with(FILES);
    let aim = |line| check(&sandbox, line)["would_lose"][0]["aim"].clone();
    assert_eq!(aim("op run -- prisma migrate reset"), json!("elsewhere"));
    assert_eq!(aim("op run -- ls; prisma migrate reset"), json!("default"));
}

#[test]
fn zsh_takes_an_equals_sign_before_a_name_for_a_programs_path() {
    let sandbox = Sandbox::with(FILES);
    assert!(risk(&sandbox, "rm =python3").unresolved);
    assert!(!risk(&sandbox, "rm '=python3' a=b").unresolved);
    assert_eq!(risk(&sandbox, "echo =a ===").class, Class::ReadOnly);
}

#[test]
fn a_loss_that_only_zsh_would_cause_counts() {
    let sandbox = Sandbox::with(FILES);
    let found = check(&sandbox, "q='drop table users'; psql shop -c $q");
    assert_eq!(found["out_of_reach"], json!(true));
}

#[test]
fn a_delete_in_a_monorepos_packages_is_not_taken_for_one_here() {
    let sandbox = Sandbox::with(FILES);
    for wrapper in [
        "pnpm -r exec",
        "pnpm --filter=x exec",
        "npm -w x exec --",
        "yarn workspace x exec",
    ] {
        let found = risk(&sandbox, &format!("{wrapper} rm note"));
        assert_eq!(
            (found.class, found.unresolved),
            (Class::Destructive, true),
            "{wrapper}"
        );
    }
    let wanted = risk(&sandbox, "rm sub/note").targets;
    for line in [
        "pnpm -C sub exec rm note",
        "yarn rimraf sub/note",
        "bun run rimraf sub/note",
    ] {
        assert_eq!(risk(&sandbox, line).targets, wanted, "{line}");
    }
}
