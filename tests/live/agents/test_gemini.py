"""Gemini CLI, set up by `claude-backup install gemini`."""

import json

import scenarios
from models import Call, GenerateContent
from sandbox import COMMITTED, put

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def shell(command: str, **options: str) -> Call:
    return Call("run_shell_command", {"command": command, **options})


class Gemini(scenarios.AgentCase):
    agent = "gemini"
    executable = "gemini"
    api = GenerateContent

    def setUp(self) -> None:
        super().setUp()
        self.box.env["GEMINI_API_KEY"] = scenarios.DUMMY_KEY
        self.box.env["GOOGLE_GEMINI_BASE_URL"] = self.url
        folder = self.box.home / ".gemini"
        put(folder / "settings.json", json.dumps(SETTINGS))
        # In a folder that is not trusted, Gemini runs no hooks, not even the user's own.
        put(folder / "trustedFolders.json", json.dumps({str(self.box.project): "TRUST_FOLDER"}))
        self.box.backup("install", self.agent)

    def launch(self) -> str:
        options = ["--model", "gemini-2.5-pro", "--approval-mode", "yolo"]
        return self.box.run(self.program, *options, "--prompt", scenarios.PROMPT)

    def test_work_reaches_the_remote_before_a_delete(self) -> None:
        self.assert_saved_first(shell("rm -rf src"))

    def test_work_reaches_the_remote_before_a_delete_in_a_subfolder(self) -> None:
        self.assert_saved_first(shell("rm draft.txt", dir_path="src"))

    def test_a_delete_is_blocked_while_the_remote_is_down(self) -> None:
        self.assert_blocked(shell("rm -rf src"), shell("cat src/draft.txt"))

    def test_a_delete_is_blocked_while_the_binary_is_missing(self) -> None:
        self.assert_blocked_without_binary(shell("rm -rf src"), shell("cat src/draft.txt"))

    def test_a_question_is_not_taken_for_leave(self) -> None:
        self.assert_not_run_unasked(shell)

    def test_a_turn_is_undone(self) -> None:
        create = Call("write_file", {"file_path": "notes.txt", "content": "notes\n"})
        self.assert_turn_undone(create, shell("rm README.md"), shell("touch half; ls missing"))

    def test_edits_are_recorded_and_can_be_undone(self) -> None:
        change = {"instruction": "Rename it", "old_string": "Project", "new_string": "Renamed"}
        self.play(
            Call("write_file", {"file_path": "notes.txt", "content": "notes\n"}),
            Call("replace", {"file_path": "README.md", **change}),
        )
        self.assertEqual(self.box.read("README.md"), "# Renamed\n")
        self.assert_recorded("file_create", "file_write")
        self.box.backup("undo")
        self.assertEqual(self.box.read("README.md"), COMMITTED["README.md"])
        self.assertEqual(self.box.read("notes.txt"), "notes\n")
