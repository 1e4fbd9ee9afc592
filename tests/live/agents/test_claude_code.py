"""Claude Code, with the plugin installed from its marketplace."""

import json
import shutil

import scenarios
from models import Call, Messages
from sandbox import REPOSITORY, put

PLUGIN = "agent-backup@claude-backup"
RECOVER = "mcp__plugin_agent-backup_backup__recover"


def bash(command: str) -> Call:
    return Call("Bash", {"command": command})


class ClaudeCode(scenarios.AgentCase):
    agent = "claude-code"
    executable = "claude"
    api = Messages

    def setUp(self) -> None:
        super().setUp()
        self.box.env["ANTHROPIC_BASE_URL"] = self.url
        self.box.env["ANTHROPIC_API_KEY"] = scenarios.DUMMY_KEY
        self.box.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        self.marketplace = self.box.root / "marketplace"

    def launch(self) -> str:
        permissions = ["--permission-mode", "default", f"--allowedTools=Bash,Write,{RECOVER}"]
        return self.box.run(self.program, "-p", scenarios.PROMPT, *permissions)

    def install_plugin(self) -> None:
        # Installing copies ignored files too, so the marketplace holds only what a clone would.
        listing = self.box.run("git", "-c", "safe.directory=*", "-C", REPOSITORY, "ls-files", "-z")
        for path in filter(None, listing.split("\0")):
            if (REPOSITORY / path).exists():
                (self.marketplace / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(REPOSITORY / path, self.marketplace / path)
        self.box.run(self.program, "plugin", "marketplace", "add", self.marketplace)
        self.box.run(self.program, "plugin", "install", PLUGIN)

    def test_the_plugin_validates_and_installs(self) -> None:
        self.install_plugin()
        for manifest in ("marketplace.json", "plugin.json"):
            path = self.marketplace / ".claude-plugin" / manifest
            report = self.box.run(self.program, "plugin", "validate", "--strict", path)
            self.assertIn("Validation passed", report)
        plugins = json.loads(self.box.run(self.program, "plugin", "list", "--json"))
        version = self.box.backup("--version").split()[1]
        found = [(plugin["id"], plugin["version"], plugin["enabled"]) for plugin in plugins]
        self.assertIn((PLUGIN, version, True), found)
        self.assertIn("agent-backup plugin", self.box.backup("doctor"))

    def test_work_reaches_the_remote_before_a_delete(self) -> None:
        self.install_plugin()
        self.assert_saved_first(bash("rm -rf src"))
        self.assertIn("rm -rf src", [action["summary"] for action in self.box.actions()])

    def test_a_delete_is_blocked_while_the_remote_is_down(self) -> None:
        self.install_plugin()
        self.assert_blocked(bash("rm -rf src"), bash("cat src/draft.txt"))

    def test_the_manual_install_protects_without_the_plugin(self) -> None:
        self.box.backup("install", self.agent)
        self.assert_saved_first(bash("rm -rf src"))

    def test_it_ignores_settings_with_comments_and_we_say_so(self) -> None:
        put(self.box.home / ".claude/settings.json", "{\n  // mine\n}\n")
        self.assertIn("not in force", self.box.attempt(self.box.binary, "install", self.agent)[2])
        self.assertIn("has comments", self.box.backup("status"))
        self.play(bash("touch made"))
        self.assert_recorded()

    def test_a_delete_is_blocked_while_the_binary_is_missing(self) -> None:
        self.box.backup("install", self.agent)
        self.assert_blocked_without_binary(bash("rm -rf src"), bash("cat src/draft.txt"))

    def test_doctor_runs_the_plugin_and_uninstall_turns_it_off(self) -> None:
        self.install_plugin()
        self.assertIn("it blocked a test command", self.box.backup("doctor"))
        self.assertIn("plugin marketplace remove", self.box.backup("uninstall", "--all"))
        self.assertNotIn("backup", (self.box.home / ".claude/settings.json").read_text())
        self.box.take_remote_down()
        self.play(bash("rm -rf src"))
        self.assertIsNone(self.box.read("src/main.py"))

    def test_the_model_recovers_a_file_through_the_mcp_tool(self) -> None:
        self.install_plugin()
        self.write_draft()
        seen: list[str | None] = []
        recover = Call(RECOVER, {"paths": ["src/draft.txt"]})
        recover.prepare = lambda: seen.append(self.box.read("src/draft.txt"))
        self.play(bash("rm src/draft.txt"), recover)
        self.assertEqual(seen, [None])
        self.assertIn("src/draft.txt", recover.result)
        self.assert_work_intact()

    def test_plugin_and_manual_install_record_each_action_once(self) -> None:
        self.install_plugin()
        self.box.backup("install", self.agent)
        self.play(
            Call("Write", {"file_path": str(self.box.project / "notes.txt"), "content": "notes\n"}),
            bash("cat README.md"),
            bash("cat README.md"),
            bash("touch made.txt && false"),
            bash("rm -rf src"),
        )
        self.assert_recorded("file_create", "command", "command", "command", "file_delete")
        changed = [action["changed"] for action in self.box.actions()]
        self.assertEqual(changed, [["notes.txt"], [], [], ["made.txt"], ["src/main.py"]])
