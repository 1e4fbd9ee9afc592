//! The rules for development and system tools, in the notation of `programs`. Most are unknown but for the
//! subcommands that only look. Any tool with a rule is read-only with a lone `--help` or `--version`.

use super::rule::RuleEffect::{Custom, Discards, Reads, Unknown};
use super::rule::{ProgramRule, rule, under};
use super::{files, requests};

const COMPOSE_OPTIONS: &str = "-f= -p= --file= --project-name= --profile= --env-file=";
const AWS_OPTIONS: &str = "--profile= --region= --output= --no-cli-pager";

#[rustfmt::skip]
pub static RULES: &[ProgramRule] = &[
    // Languages and their packages.
    rule("npm pnpm yarn cargo rustc rustup go pip pip3 pipx uv poetry pipenv pdm hatch conda mamba \
        micromamba pixi gem java javac mvn gradle dotnet swift zig g++ clang++ cc ninja just \
        protoc rustfmt golangci-lint", Unknown),
    rule("mise asdf direnv devbox nix nix-shell fnm volta pyenv rbenv corepack flock", Unknown),
    under("npm|pnpm|yarn|java|javac", "-v -version", Reads).operands(0),
    under("cargo|rustc|rustup|pip|pip3|uv", "-V", Reads).operands(0),
    under("cargo", "clean", Custom(files::cargo_clean)),
    under("rustup toolchain|rustup target|rustup component", "list", Reads).only("-v --installed"),
    // Go's long options have one dash, so a letter that takes a value would hide all that start with it.
    under("go", "version", Reads).only("-m -v"),
    under("go", "env", Reads).only("-json -changed"),
    under("go", "vet", Reads).only("-v -all -json -race -tags= -C="),
    under("go", "doc", Reads).only("-all -c -cmd -short -src -u -C="),
    under("go", "list", Reads).only("-m -e -u -f= -json? -deps -test -find -versions -tags= -C="),
    under("go", "help", Reads).only(""),
    rule("gofmt", Reads).only("-l -d -e -s"),
    rule("shellcheck", Reads),
    // pnpm runs the project's script for a name that is not one of its own.
    under("npm|pnpm", "ls list root prefix why", Reads)
        .only("-g -a -l -p -r --global --depth= --all --json --long --parseable --prod --dev --omit= \
            --recursive --workspaces --workspace= --filter="),
    under("npm", "explain", Reads).only("--json"),
    under("npm|pnpm", "view info outdated", Reads).only("-g --global --json --long").network(),
    under("npm", "show search whoami", Reads).only("--json --parseable").network(),
    under("npm|pnpm", "audit", Reads).only("--json --audit-level= --omit= --prod").operands(0).network(),
    under("npm config|pnpm config", "get list", Reads).only("-g -l --global --json"),
    under("npm pkg", "get", Reads).only("--json"),
    under("pip|pip3|uv pip", "list show freeze check", Reads)
        .only("-f -o -e -v --files --format= --outdated --editable --user --verbose"),
    under("uv python|uv tool", "list", Reads).only("--only-installed"),
    under("conda env|mamba env|micromamba env", "list", Reads).only("--json"),
    under("conda|mamba|micromamba", "list info", Reads).only("-n= -e --name= --envs --json"),
    under("pyenv|rbenv", "version versions", Reads).only("--bare").operands(0),

    // Containers and clouds.
    rule("docker podman", Unknown).leading("--context="),
    rule("docker-compose", Unknown).leading(COMPOSE_OPTIONS),
    under("docker", "compose", Unknown).leading(COMPOSE_OPTIONS),
    under("docker|podman|kubectl|helm|terraform|tofu|gh", "version", Reads)
        .only("--client --short")
        .operands(0),
    under("docker|podman", "ps images logs inspect info top port history stats diff", Reads),
    under("docker container|docker image|docker volume|docker network|docker context|\
        podman container|podman image|podman volume|podman network", "ls list inspect", Reads),
    under("docker container|podman container", "logs top port stats", Reads),
    under("docker system|podman system", "df info", Reads),
    under("docker compose|docker-compose", "ps logs ls images top port version", Reads)
        .only("-a -f -q -t -n= --all --follow --quiet --timestamps --tail= --since= --until= \
            --format= --services --status= --no-color --no-log-prefix --short"),
    under("docker compose|docker-compose", "config", Reads)
        .writes("-o= --output=")
        .only("-q --quiet --services --volumes --images --profiles --format="),
    rule("kubectl", Unknown).leading("-n= --namespace= --context="),
    under("kubectl", "get describe logs top explain events api-resources api-versions \
        cluster-info", Reads)
        .only("-n= -o= -l= -c= -L= -A -f -p -w --namespace= --output= --selector= --container= \
            --all-namespaces --all-containers --tail= --since= --context= --field-selector= \
            --sort-by= --show-labels --no-headers --follow --previous --timestamps --watch \
            --ignore-not-found --recursive"),
    under("kubectl config", "current-context get-contexts view", Reads).only("-o= --minify"),
    under("kubectl rollout", "status history", Reads).only("-n= --namespace= --context= --timeout="),
    rule("helm", Unknown).leading("-n= --namespace= --kube-context="),
    under("helm", "list ls status history", Reads)
        .only("-a -A -n= -o= --all --all-namespaces --namespace= --output= --kube-context="),
    rule("terraform tofu gcloud az", Unknown),
    rule("aws", Unknown).leading(AWS_OPTIONS),
    under("aws sts", "get-caller-identity", Reads).only("--profile= --region= --output= --query=").network(),
    under("aws s3", "ls", Reads)
        .only("--profile= --region= --recursive --human-readable --summarize")
        .network(),
    rule("psql mysql mongosh redis-cli", Unknown),
    rule("pg_isready", Reads),

    // GitHub.
    rule("gh", Unknown).leading("-R= --repo="),
    under("gh", "pr issue run repo release workflow", Unknown).leading("-R= --repo=").network(),
    under("gh pr|gh issue|gh run|gh repo|gh release", "list ls view status diff checks", Reads)
        .network(),
    under("gh workflow|gh gist|gh project", "list view", Reads).network(),
    under("gh label|gh cache|gh secret|gh variable", "list", Reads).network(),
    under("gh search", "code commits issues prs repos", Reads).network(),
    under("gh run", "watch", Reads).network(),
    under("gh|gh auth", "status", Reads).network(),
    under("gh repo|gh release", "delete", Discards).network(),
    under("gh", "api", Custom(requests::fetch))
        .only("-i -X= -H= -q= -t= -p= --method= --header= --jq= --template= --preview= --include \
            --paginate --slurp --silent --verbose --hostname= --cache=")
        .network(),

    // The system.
    rule("brew apt apt-get ffmpeg tmux", Unknown),
    under("brew", "list ls leaves --prefix", Reads).only("--versions --formula --cask"),
    under("apt|apt-cache", "list show search policy", Reads).only("--installed --upgradable"),
    under("dpkg", "-l -L -s -S", Reads).only(""),
    under("tmux", "ls list-sessions -V", Reads).only("").operands(0),
    rule("systemctl", Unknown).leading("--user --no-pager"),
    under("systemctl", "status show cat is-active is-enabled is-failed list-units list-timers \
        list-unit-files", Reads)
        .only("-a -l -q -n= -p= -t= --user --no-pager --all --full --quiet --failed --lines= \
            --property= --type= --state="),
    rule("journalctl", Reads)
        .only("-b -e -f -k -r -x -n? -u= -p= -o= -g= --user --no-pager --unit= --since= --until= \
            --lines? --priority= --grep="),
    rule("dmesg", Reads).only("-T -H --ctime"),
    rule("findmnt lsmod lsmem system_profiler", Reads),
    rule("mount", Reads).only("").operands(0),
    rule("ifconfig", Reads).only("-a").operands(1),
    under("ip", "a addr address r route link", Reads).only("").operands(0),
    under("ip a|ip addr|ip address|ip route|ip link", "show", Reads).only(""),
    rule("nvidia-smi", Reads).only("-L -q --query-gpu= --format=").operands(0),
    under("crontab", "-l", Reads).only("").operands(0),
    under("launchctl|diskutil", "list", Reads).only(""),
    under("defaults", "read", Reads).only("-g"),
    under("xcode-select", "-p --print-path", Reads).only("").operands(0),
];
