"""OpenCode, set up by `claude-backup install opencode`."""

import json

import scenarios
from models import Call, ChatCompletions
from sandbox import put


def shell(command: str) -> Call:
    return Call("bash", {"command": command, "description": "Work"})


class OpenCode(scenarios.AgentCase):
    agent = "opencode"
    executable = "opencode"
    api = ChatCompletions

    def setUp(self) -> None:
        super().setUp()
        self.box.env["OPENCODE_DISABLE_MODELS_FETCH"] = "1"
        self.box.env["OPENCODE_DISABLE_AUTOUPDATE"] = "1"
        # It would wait for a package of its own that it wants beside the plugins.
        self.box.env["npm_config_offline"] = "true"
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.url}/v1", "apiKey": scenarios.DUMMY_KEY},
            "models": {"mock": {}},
        }
        settings = {"provider": {"mock": provider}, "model": "mock/mock"}
        put(self.box.home / ".config/opencode/opencode.json", json.dumps(settings))
        self.box.backup("install", self.agent)

    def launch(self) -> str:
        return self.box.run(self.program, "run", *scenarios.PROMPT.split())

    def test_work_reaches_the_remote_before_a_delete(self) -> None:
        self.assert_saved_first(shell("rm -rf src"))

    def test_a_delete_is_blocked_while_the_remote_is_down(self) -> None:
        self.assert_blocked(shell("rm -rf src"), shell("cat src/draft.txt"))

    def test_a_delete_is_blocked_while_the_binary_is_missing(self) -> None:
        self.assert_blocked_without_binary(shell("rm -rf src"), shell("cat src/draft.txt"))

    def test_a_turn_is_undone(self) -> None:
        create = Call("write", {"filePath": str(self.box.project / "notes.txt"), "content": "notes\n"})
        self.assert_turn_undone(create, shell("rm README.md"), shell("touch half; ls missing"))
