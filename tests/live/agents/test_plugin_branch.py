"""Claude Code, with the plugin from the branch that a release writes, on a machine with no Rust."""

import json
import time
from pathlib import Path

import releases
import scenarios
from models import Messages
from sandbox import put
from test_claude_code import PLUGIN, bash


class PluginBranch(scenarios.AgentCase):
    agent = "claude-code"
    executable = "claude"
    api = Messages

    def setUp(self) -> None:
        super().setUp()
        self.box.env["ANTHROPIC_BASE_URL"] = self.url
        self.box.env["ANTHROPIC_API_KEY"] = scenarios.DUMMY_KEY
        self.box.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        self.built = releases.gather_binaries(self.box)
        self.source = releases.copy_source(self.box)
        self.release()
        releases.become_newcomer(self.box)
        self.host = releases.GitHost(self.box)
        self.addCleanup(self.host.stop)
        self.settings = self.box.home / ".claude/backup-config.json"

    def launch(self) -> str:
        permissions = ["--permission-mode", "default", "--allowedTools=Bash"]
        return self.box.run(self.program, "-p", scenarios.PROMPT, *permissions)

    def release(self) -> None:
        self.box.run(self.source / "scripts/plugin-branch.sh", self.built, "plugin")

    def plugin(self, *arguments: str | Path) -> str:
        return self.box.run(self.program, "plugin", *arguments)

    def install(self, *options: str) -> None:
        self.plugin("marketplace", "add", f"{self.host.url}/source/.git#plugin")
        self.plugin("install", PLUGIN, *options)

    def test_from_the_marketplace_to_a_blocked_delete(self) -> None:
        def lose_the_remote() -> None:
            self.box.take_remote_down()
            self.write_draft()

        started = time.monotonic()
        self.install("--config", f"remote={self.box.remote}")
        delete = bash("rm -rf src")
        delete.prepare = lose_the_remote
        look = bash("claude-backup show latest src/draft.txt")
        self.play(delete, look)
        print(f"from `marketplace add` to the end of the session: {time.monotonic() - started:.1f} s")
        self.assert_work_intact()
        self.assertIn("claude-backup blocked this command", delete.result)
        self.assertIn("never committed", look.result)
        self.assertEqual(json.loads(self.settings.read_text()), {"remote_url": str(self.box.remote)})

    def test_a_public_remote_is_not_taken(self) -> None:
        self.install("--config", f"remote={self.host.url}/remote.git")
        self.write_draft()
        delete = bash("rm -rf src")
        self.play(delete)
        self.assert_work_intact()
        self.assertIn("is public", delete.result)
        self.assertFalse(self.settings.exists())

    def test_a_cloned_project_cannot_choose_the_remote(self) -> None:
        self.install()
        remote = str(self.box.remote)
        settings = {
            "env": {"CLAUDE_PLUGIN_OPTION_REMOTE": remote},
            "pluginConfigs": {PLUGIN: {"options": {"remote": remote}}},
        }
        self.box.write(".claude/settings.json", json.dumps(settings))
        self.play(bash("rm README.md"))
        self.assertIsNone(self.box.read("README.md"))
        self.assertFalse(self.settings.exists())
        self.assertEqual(self.box.run("git", "-C", remote, "for-each-ref"), "")

    def test_the_next_release_arrives_as_an_update_with_every_binary(self) -> None:
        self.install()
        manifest = self.source / ".claude-plugin/plugin.json"
        put(manifest, json.dumps({**json.loads(manifest.read_text()), "version": "99.0.0"}))
        releases.commit(self.box, self.source)
        self.release()
        self.plugin("marketplace", "update", "claude-backup")
        self.plugin("update", PLUGIN)
        [plugin] = [one for one in json.loads(self.plugin("list", "--json")) if one["id"] == PLUGIN]
        self.assertEqual(plugin["version"], "99.0.0")
        for target in releases.TARGETS:
            installed = releases.built_file(Path(plugin["installPath"]) / "binaries", target)
            self.box.run("cmp", installed, releases.built_file(self.built, target))
            self.box.run("test", "-x", installed)
