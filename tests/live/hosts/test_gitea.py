"""Against Gitea, over HTTP with a token. Unless a test says otherwise, a credential helper supplies it."""

import scenarios
from scenarios import CREDENTIALS, MISSING, OUTAGE
from servers import Gitea


class GiteaTest(scenarios.Scenarios[Gitea]):
    kind = Gitea

    def drop_helper(self) -> None:
        self.user.git("config", "--global", "--unset", "credential.helper")
        (self.user.folder / "bin/git-credential-own").unlink()

    def test_gits_own_credential_store_keeps_working(self) -> None:
        self.user.git("config", "--global", "credential.helper", "store")
        (self.user.home / ".git-credentials").write_text(f"{self.server.url(self.name, self.server.token)}\n")
        self.init()
        self.assert_protected()

    def test_with_no_credentials_it_blocks_and_does_not_prompt(self) -> None:
        self.init()
        self.drop_helper()
        self.assert_blocked(CREDENTIALS)

    def test_a_token_that_cannot_write_is_a_matter_of_credentials(self) -> None:
        self.init()
        self.server.give_token(self.user, self.server.reader)
        self.assert_blocked(CREDENTIALS)

    def test_a_token_in_the_url_works_and_is_never_shown(self) -> None:
        self.drop_helper()
        self.url = self.server.url(self.name, self.server.token)
        self.init()
        self.assert_protected()
        self.user.backup("verify", "--remote")
        self.user.backup("rescue", self.url)
        self.user.backup("rescue", self.url, "project", self.user.folder / "rescued")
        self.user.backup("-C", self.user.folder / "rescued", "restore", "1", "--dry-run")
        self.assert_kept_secret(self.server.token)

        self.server.stop()
        self.assert_blocked(OUTAGE)
        self.assert_kept_secret(self.server.token)
        self.server.start()
        self.user.set_remote(self.server.url("absent", self.server.token))
        self.assert_blocked(MISSING)
        self.assert_kept_secret(self.server.token)

    def test_a_wrong_password_in_the_url_is_never_shown(self) -> None:
        self.drop_helper()
        self.user.set_remote(self.server.url(self.name, "hunter2-secret"))
        self.assert_blocked(CREDENTIALS)
        self.assert_kept_secret("hunter2-secret")

    def public_url(self) -> str:
        name = f"{self.name}-public"
        self.server.api("user/repos", {"name": name, "private": False})
        return self.server.url(name)

    def test_a_private_repository_is_found_to_be_so(self) -> None:
        self.init()
        self.user.backup("install", "claude-code")
        self.assertIn("cannot be read without credentials", self.user.backup("doctor").stdout)

    def test_a_public_repository_is_refused_until_the_user_insists(self) -> None:
        url = self.public_url()
        self.assertIn("is public", self.user.backup("init", "--remote", url, code=1).stderr)
        self.assertEqual(self.user.git("ls-remote", url), "")
        self.user.set_remote(url)
        self.assertIn("is public", self.user.backup("doctor", code=1).stdout)
        self.user.backup("init", "--allow-public")
        self.assertIn("backup/project", self.user.git("ls-remote", url))

    def test_a_public_repository_may_hold_ciphertext(self) -> None:
        url = self.public_url()
        key = self.user.folder / "key"
        key.write_text(self.user.backup("init", "--remote", url, "--encrypt").stdout)
        self.user.edit()
        self.assertNotIn("permissionDecision", self.user.before_delete().stdout)
        self.assertNotIn("project", self.user.git("ls-remote", url))
        rescued = self.user.folder / "rescued"
        self.user.backup("rescue", url, "--all", rescued, "--identity", key)
        self.assertEqual(
            self.user.git("hash-object", rescued / "project/src/work.txt"),
            self.user.git("hash-object", "src/work.txt"),
        )
