//! The programs that run a command in a container, on another host or with other settings, and how each is
//! given its command.

use RunnerForm::{
    AfterDashes, AfterOption, InOption, Input, Module, Script, Words, WordsOrDashes, WordsOrScript,
};
use RunnerPlace::{Container, Here, Local, Remote, Subsystem, WithFile, WithSecrets};

#[derive(Clone, Copy, PartialEq)]
pub enum RunnerPlace {
    /// Here, but the words are a subcommand or a script's name, and not a program's.
    Here,
    /// Here, on the same files as a command with no runner.
    Local,
    /// Local, with variables from the files that its options name.
    WithFile,
    /// Local, with variables from a service.
    WithSecrets,
    /// In the same folder, but with its own servers and its own way to write an absolute path.
    Subsystem,
    Container,
    Remote,
}

impl RunnerPlace {
    pub fn shares_files(self) -> bool {
        matches!(self, Local | WithFile | WithSecrets | Subsystem)
    }
}

/// How the command is given.
#[derive(Clone, Copy, PartialEq)]
pub enum RunnerForm {
    Words,
    /// Words, which start after a `--` if there is one.
    AfterDashes,
    /// Words. If the first may be an option's value, they start after a later `--`.
    WordsOrDashes,
    /// Words, or one word that is a script.
    WordsOrScript,
    /// Words, which start after one of these options.
    AfterOption(&'static str),
    /// Words, of which the first may be the value of `-m`.
    Module,
    /// The words are joined and given to a shell. With none, the shell reads the input.
    Script,
    /// A shell's own input.
    Input,
    InOption(&'static str),
}

pub struct CommandRunner {
    pub names: &'static str,
    pub path: &'static str,
    /// How many operands of its own come before the command.
    pub own_operands: usize,
    pub place: RunnerPlace,
    pub form: RunnerForm,
    /// Its options that take a value, after `path`.
    pub valued: &'static str,
    /// Those among them whose value is a script.
    pub scripts: &'static str,
    /// Those among them that name the command's folder.
    pub folders: &'static str,
    /// The words that have it run in folders which the line does not name, such as a monorepo's packages.
    pub roams: &'static str,
}

const fn runner(
    names: &'static str,
    path: &'static str,
    own_operands: usize,
    place: RunnerPlace,
    form: RunnerForm,
    valued: &'static str,
) -> CommandRunner {
    CommandRunner {
        names,
        path,
        own_operands,
        place,
        form,
        valued,
        scripts: "",
        folders: "",
        roams: "",
    }
}

impl CommandRunner {
    const fn scripts(mut self, options: &'static str) -> Self {
        self.scripts = options;
        self
    }

    const fn folders(mut self, options: &'static str) -> Self {
        self.folders = options;
        self
    }

    const fn roams(mut self, words: &'static str) -> Self {
        self.roams = words;
        self
    }
}

const ENGINES: &str = "docker podman nerdctl finch";
const CONTAINER_VALUED: &str = "-e --env --env-file -u --user -w --workdir -v --volume -p --publish \
    --name --network --net --entrypoint --mount --platform -l --label --add-host --link --hostname \
    -m --memory --cpus --pull --volumes-from --index --detach-keys";
const SSH_VALUED: &str = "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -R -S -W -w";
pub const KUBECTL_VALUED: &str = "-n --namespace -c --container --context --kubeconfig";
const UV_VALUED: &str = "-p -w -i -f -P -C --python --with --with-editable --with-requirements --from \
    --project --directory --package --env-file --extra --no-extra --group --no-group --only-group \
    --index --index-url --default-index --extra-index-url --find-links --cache-dir --config-file \
    --color --link-mode --resolution --prerelease --exclude-newer --python-preference";
pub const VARIABLE_LOADERS: &str = "dotenv dotenv-cli dotenvx env-cmd";

#[rustfmt::skip]
pub static RUNNERS: &[CommandRunner] = &[
    runner(ENGINES, "exec|run", 1, Container, Words, CONTAINER_VALUED),
    runner(ENGINES, "compose|container exec|run", 1, Container, Words, CONTAINER_VALUED),
    runner("docker-compose podman-compose", "exec|run", 1, Container, Words, CONTAINER_VALUED),
    runner("ddev", "exec", 0, Container, Script, "-s --service -d --dir"),
    runner("sail ddev lando", "", 0, Container, Words, ""),
    runner("kubectl oc k", "exec|run|rsh", 1, Remote, AfterDashes, KUBECTL_VALUED),
    runner("ssh", "", 1, Remote, Script, SSH_VALUED),
    runner("sshpass", "", 0, Local, Words, "-p -f"),
    runner("heroku", "run|run:detached", 0, Remote, Script, "-a --app -r --remote -s --size -e --env"),
    runner("fly flyctl", "ssh console", 0, Remote, InOption("-C --command"), "-C --command"),
    runner("gcloud", "compute ssh", 0, Remote, InOption("--command"), "--command"),
    runner("vagrant", "ssh", 0, Remote, InOption("-c --command"), "-c --command"),
    runner("wsl", "", 0, Subsystem, Words, "-d --distribution -u --user --cd --shell-type").folders("--cd"),
    runner("railway", "run", 0, WithSecrets, WordsOrDashes, "-s --service -e --environment"),
    runner("doppler", "run", 0, WithSecrets, WordsOrDashes, "-p --project -c --config -t --token --command")
        .scripts("--command"),
    runner("infisical", "run", 0, WithSecrets, WordsOrDashes, "-e --env --path --projectId -c --command")
        .scripts("-c --command"),
    runner("op", "run", 0, WithSecrets, WordsOrDashes, "--env-file --account"),
    runner("aws-vault chamber", "exec", 1, WithSecrets, AfterDashes, ""),
    runner("direnv", "exec", 1, WithSecrets, Words, ""),
    runner("envchain", "", 1, WithSecrets, Words, ""),
    runner("sops", "exec-env", 1, WithSecrets, WordsOrScript, "--user"),
    runner("dotenv dotenvx", "run", 0, WithFile, WordsOrDashes, "-f --file --env-file -e --env"),
    runner(VARIABLE_LOADERS, "", 0, WithFile, WordsOrDashes, "-e -f --file -c -v"),
    runner("mise rtx", "exec|x", 0, Local, AfterDashes, "-c --command -C --cd -E --env -j --jobs")
        .scripts("-c --command")
        .folders("-C --cd"),
    runner("asdf rbenv pyenv nodenv goenv jenv composer", "exec", 0, Local, Words, ""),
    runner("fnm opam stack cabal", "exec", 0, Local, WordsOrDashes, "--using --switch"),
    runner("npm", "exec|x", 0, Local, Words, "-w --workspace --prefix -p --package -c --call")
        .scripts("-c --call")
        .roams("-w --workspace --workspaces -ws --prefix"),
    runner("pnpm", "exec|dlx", 0, Local, WordsOrScript, "-C --dir -F --filter --package")
        .folders("-C --dir")
        .roams("-r --recursive -F --filter -w --workspace-root"),
    runner("yarn bun", "exec|dlx|x", 0, Local, WordsOrScript, "--cwd -p --package").folders("--cwd"),
    runner("yarn", "workspace", 2, Local, WordsOrScript, "").roams("workspace"),
    runner("lerna", "exec", 0, Local, AfterDashes, "--scope --ignore").roams("exec"),
    runner("nvm", "exec", 1, Local, Words, ""),
    runner("volta", "run", 0, Local, Words, "--node --npm --pnpm --yarn --env"),
    runner("rustup", "run", 1, Local, Words, ""),
    runner("uv", "run", 0, Local, Words, UV_VALUED).folders("--directory"),
    runner("uv", "tool run", 0, Local, Words, UV_VALUED).folders("--directory"),
    runner("poetry", "run", 0, Local, Words, "-C --directory -P --project").folders("-C --directory"),
    runner("pipenv pdm hatch rye pipx", "run", 0, Local, Words, "-p --project -e --env --venv --python --spec"),
    runner("conda mamba micromamba", "run", 0, Local, Words, "-n --name -p --prefix -r -e --cwd")
        .folders("--cwd"),
    runner("pixi", "run|r|exec", 0, Local, WordsOrScript, "-e --environment --manifest-path -s --spec"),
    runner("devbox", "run", 0, Local, WordsOrScript, "-c --config -e --env --env-file --environment"),
    runner("devenv", "shell", 0, Local, Words, ""),
    runner("flox guix", "activate|shell", 0, Local, AfterOption("--"), ""),
    runner("nix", "develop|shell", 0, Local, AfterOption("-c --command"),
        "--extra-experimental-features --experimental-features"),
    runner("nix-shell", "", 0, Local, InOption("--run --command"), "--run --command"),
    runner("flock", "", 1, Local, Words, "-w --wait --timeout -E --conflict-exit-code -c --command")
        .scripts("-c --command"),
    runner("corepack xcrun proxychains proxychains4 torsocks dbus-run-session tini dumb-init valgrind",
        "", 0, Local, Words, "-f --sdk --toolchain"),
    runner("sandbox-exec", "", 0, Local, Words, "-f -n -p -D"),
    runner("runuser", "", 0, Local, AfterDashes, "-u -g"),
    runner("gosu su-exec", "", 1, Local, Words, ""),
    runner("spring symfony blitz rw redwood minikube microk8s", "", 0, Here, Words, ""),
    runner("python py", "", 0, Here, Module, "-m -c -W -X"),
    runner("php", "", 0, Here, Words, "-d -c -r"),
    runner("node ruby tsx ts-node", "", 0, Here, Words, "-r --require -e -p -P --project --import"),
    runner("sh bash zsh dash", "", 0, Here, Input, "-c -o"),
];
