"""Codex, set up by `claude-backup install codex`."""

import json
import subprocess
import threading
from typing import Any

import scenarios
from models import Call, Json, Responses
from sandbox import TIMEOUT, put

# Codex offers apply_patch only to a model that it knows.
CONFIG = """
model = "gpt-5.5"
model_provider = "mock"

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_API_KEY"
request_max_retries = 0
stream_max_retries = 0
"""


def shell(command: str, **options: str) -> Call:
    return Call("exec_command", {"cmd": command, "login": False, **options})


def delete_by_patch() -> Call:
    return Call("apply_patch", "*** Begin Patch\n*** Delete File: src/draft.txt\n*** End Patch\n")


class Codex(scenarios.AgentCase):
    agent = "codex"
    executable = "codex"
    api = Responses

    def setUp(self) -> None:
        super().setUp()
        self.box.env["MOCK_API_KEY"] = scenarios.DUMMY_KEY
        self.box.backup("install", self.agent)
        self.config = put(self.box.home / ".codex/config.toml", CONFIG.format(url=self.url))
        self.trust_hooks()

    def launch(self) -> str:
        return self.box.run(self.program, "exec", "--sandbox", "workspace-write", scenarios.PROMPT)

    def ask_app_server(self, method: str, parameters: Json) -> Any:
        client = {"clientInfo": {"name": "live-suite", "version": "1"}}
        requests = [("initialize", client), (method, parameters)]
        with subprocess.Popen(
            [self.program, "app-server"],
            cwd=self.box.project,
            env=self.box.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as server:
            assert server.stdin and server.stdout
            watchdog = threading.Timer(TIMEOUT, server.terminate)
            watchdog.start()
            self.addCleanup(watchdog.cancel)
            for number, (name, params) in enumerate(requests):
                request = {"id": number, "method": name, "params": params}
                print(json.dumps(request), file=server.stdin, flush=True)
                reply = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == number)
                self.assertIn("result", reply)
        return reply["result"]

    def hooks(self) -> list[Json]:
        [found] = self.ask_app_server("hooks/list", {"cwds": [str(self.box.project)]})["data"]
        self.assertEqual((found["warnings"], found["errors"]), ([], []))
        return list(found["hooks"])

    def trust_hooks(self) -> None:
        """Record the user's trust as the /hooks screen does."""
        with self.config.open("a") as config:
            for hook in self.hooks():
                config.write(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')

    def test_every_hook_loads_and_stays_trusted_after_a_second_install(self) -> None:
        self.box.backup("install", self.agent)
        events = ["sessionStart", "userPromptSubmit", "preToolUse", "postToolUse", "stop", "sessionEnd"]
        found = [(hook["eventName"], hook["trustStatus"]) for hook in self.hooks()]
        self.assertCountEqual(found, [(event, "trusted") for event in events])

    def test_work_reaches_the_remote_before_a_delete(self) -> None:
        self.assert_saved_first(shell("rm -r src"))

    def test_work_reaches_the_remote_before_a_delete_in_a_subfolder(self) -> None:
        self.assert_saved_first(shell("rm draft.txt", workdir="src"))

    def test_work_reaches_the_remote_before_a_patch_deletes_it(self) -> None:
        self.assert_saved_first(delete_by_patch())

    def test_a_delete_is_blocked_while_the_remote_is_down(self) -> None:
        self.assert_blocked(shell("rm -r src"), shell("cat src/draft.txt"))

    def test_a_delete_is_blocked_while_the_binary_is_missing(self) -> None:
        self.assert_blocked_without_binary(shell("rm -r src"), shell("cat src/draft.txt"))

    def test_it_ignores_hooks_beside_a_comment_and_we_say_so(self) -> None:
        file = self.box.home / ".codex/hooks.json"
        put(file, "// mine\n" + file.read_text())
        self.assertIn("has comments", self.box.backup("status"))
        self.play(shell("touch made"))
        self.assert_recorded()

    def test_a_deleting_patch_is_blocked_while_the_remote_is_down(self) -> None:
        self.assert_blocked(delete_by_patch(), shell("cat src/draft.txt"))
