"""Qwen Code, set up by `claude-backup install qwen`."""

import scenarios
from models import Call, ChatCompletions


def shell(command: str) -> Call:
    return Call("run_shell_command", {"command": command, "is_background": False})


class Qwen(scenarios.AgentCase):
    agent = "qwen"
    executable = "qwen"
    api = ChatCompletions

    def setUp(self) -> None:
        super().setUp()
        self.box.env["OPENAI_API_KEY"] = scenarios.DUMMY_KEY
        self.box.env["OPENAI_BASE_URL"] = f"{self.url}/v1"
        self.box.env["OPENAI_MODEL"] = "mock"
        self.box.backup("install", self.agent)

    def launch(self) -> str:
        return self.box.run(self.program, "--yolo", "--auth-type", "openai", "-p", scenarios.PROMPT)

    def test_work_reaches_the_remote_before_a_delete(self) -> None:
        self.assert_saved_first(shell("rm -rf src"))

    def test_a_delete_is_blocked_while_the_remote_is_down(self) -> None:
        self.assert_blocked(shell("rm -rf src"), shell("cat src/draft.txt"))

    def test_a_delete_is_blocked_while_the_binary_is_missing(self) -> None:
        self.assert_blocked_without_binary(shell("rm -rf src"), shell("cat src/draft.txt"))

    def test_a_question_is_not_taken_for_leave(self) -> None:
        self.assert_not_run_unasked(shell)

    def test_a_turn_is_undone(self) -> None:
        create = Call("write_file", {"file_path": str(self.box.project / "notes.txt"), "content": "notes\n"})
        self.assert_turn_undone(create, shell("rm README.md"), shell("touch half; ls missing"))
