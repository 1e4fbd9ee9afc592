"""Against OpenSSH, with a key."""

import shlex

import scenarios
from relay import LOOPBACK
from scenarios import CREDENTIALS, HOST_KEY
from servers import OpenSsh
from user import write_script


class OpenSshTest(scenarios.Scenarios[OpenSsh]):
    kind = OpenSsh

    def configure_ssh(self, lines: str) -> None:
        self.user.ssh_config.write_text(self.user.ssh_config.read_text() + lines)

    def logins_of_two_deletes(self) -> list[int]:
        self.init()
        self.end_strays()
        logins = []
        for _ in range(2):
            before = self.server.logins()
            self.assert_protected()
            logins.append(self.server.logins() - before)
        return logins

    def own_command(self) -> str:
        """From here on, the only way in."""
        self.server.admit(self.user, is_valid=False)
        self.assert_names(CREDENTIALS, self.user.backup("init", "--remote", self.url, code=1).stderr)
        return shlex.join(["ssh", "-i", str(self.server.folder / "user")])

    def test_an_unknown_host_key_is_named_and_not_accepted(self) -> None:
        self.init()
        self.server.introduce(self.user, None)
        self.assert_blocked(HOST_KEY)
        self.assertEqual((self.user.home / ".ssh/known_hosts").read_text(), "")
        self.server.introduce(self.user, "host")
        self.assert_protected()

    def test_a_changed_host_key_is_named(self) -> None:
        self.init()
        self.server.introduce(self.user, "stranger")
        self.assert_blocked(HOST_KEY)

    def test_git_ssh_command_keeps_working(self) -> None:
        self.user.env["GIT_SSH_COMMAND"] = self.own_command()
        self.assertEqual(self.logins_of_two_deletes(), [1, 0])

    def test_core_ssh_command_keeps_working(self) -> None:
        self.user.git("config", "--global", "core.sshCommand", self.own_command())
        self.assertEqual(self.logins_of_two_deletes(), [1, 0])

    def test_a_program_in_git_ssh_keeps_working_and_is_left_alone(self) -> None:
        script = write_script(self.user.folder / "bin/tunnel", f'exec {self.own_command()} "$@"')
        self.user.env["GIT_SSH"] = str(script)
        self.user.git("config", "--global", "ssh.variant", "ssh")
        self.assertEqual(self.logins_of_two_deletes(), [1, 1])

    def test_a_second_delete_reuses_the_connection(self) -> None:
        self.assertEqual(self.logins_of_two_deletes(), [1, 0])

    def test_no_connection_is_shared_if_the_user_says_no(self) -> None:
        self.configure_ssh("ControlMaster no\n")
        self.assertEqual(self.logins_of_two_deletes(), [1, 1])

    def test_the_users_own_shared_connection_is_the_one_used(self) -> None:
        theirs = self.user.folder / "master"
        self.configure_ssh(f"ControlMaster auto\nControlPersist 300\nControlPath {theirs}\n")
        self.assertEqual(self.logins_of_two_deletes(), [1, 0])
        self.assertEqual([path for path in self.user.folder.rglob("*") if path.is_socket()], [theirs])

    def test_a_password_in_the_url_is_never_shown(self) -> None:
        # Git hands ssh `user:password` as the user's name, so this can only fail.
        # It also misreads a port in such a URL.
        self.configure_ssh(f"Port {self.server.port}\n")
        self.user.set_remote(f"ssh://someone:hunter2-secret@{LOOPBACK}{self.repository}")
        self.assert_blocked(CREDENTIALS)
        self.assert_kept_secret("hunter2-secret")
