"""`claude-backup mcp`, under the client of the official Python SDK."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Any

# The SDK is in the environment that run.sh makes, which a type checker may not be given.
from mcp import Client, StdioServerParameters  # type: ignore[import-not-found, unused-ignore]

import sandbox
from sandbox import COMMITTED, SECRET

READ_ONLY = {"status", "list", "files", "read_file", "diff", "find", "log"}
DESTRUCTIVE = {"restore", "recover", "undo", "redo"}
CAP = 40_000


class Server(sandbox.SandboxCase):
    def session(self, work: Callable[[Any], Awaitable[Any]], mode: str = "auto") -> Any:
        server = StdioServerParameters(
            command=str(self.box.binary), args=["mcp"], env=self.box.env, cwd=self.box.project
        )

        async def connect() -> Any:
            async with Client(server, mode=mode, read_timeout_seconds=sandbox.TIMEOUT) as client:
                return await work(client)

        return asyncio.run(connect())

    def text(self, tool: str, *, fails: bool = False, **arguments: object) -> str:
        result = self.session(lambda client: client.call_tool(tool, arguments))
        text = "".join(block.text for block in result.content)
        self.assertEqual(result.is_error, fails, text)
        return text

    def call(self, tool: str, **arguments: object) -> Any:
        return json.loads(self.text(tool, fails=False, **arguments))

    def agent_deletes(self, path: str) -> None:
        """Delete a file between the two hook events that an agent would send."""
        payload = {
            "session_id": "one",
            "cwd": str(self.box.project),
            "tool_name": "Bash",
            "tool_input": {"command": f"rm {path}"},
            "tool_use_id": path,
        }

        def hook(event: str) -> None:
            content = json.dumps({**payload, "hook_event_name": event})
            self.box.run("sh", "-c", 'printf %s "$1" | claude-backup hook', "sh", content)

        hook("PreToolUse")
        (self.box.project / path).unlink()
        hook("PostToolUse")

    def test_tools_are_annotated_and_none_can_be_forced(self) -> None:
        expected = {
            name: (name in READ_ONLY, name in DESTRUCTIVE)
            for name in {*READ_ONLY, *DESTRUCTIVE, "checkpoint"}
        }
        for mode in ("auto", "legacy"):
            with self.subTest(handshake=mode):
                tools = self.session(lambda client: client.list_tools(), mode).tools
                hints = {
                    tool.name: (tool.annotations.read_only_hint, tool.annotations.destructive_hint)
                    for tool in tools
                }
                self.assertEqual(hints, expected)
                self.assertEqual([tool for tool in tools if "force" in tool.input_schema["properties"]], [])
        self.assertIn("no argument 'force'", self.text("undo", fails=True, force=True))

    def test_a_checkpoint_is_pushed(self) -> None:
        self.box.write("src/draft.txt", "draft\n")
        saved = self.call("checkpoint", name="safe", message="before the rewrite")
        self.assertEqual((saved["created"], saved["pushed"]), (True, True))
        self.assertIn({**COMMITTED, "src/draft.txt": "draft\n"}, self.box.witnessed())
        newest = self.call("list")[0]
        self.assertEqual((newest["seq"], newest["name"]), (saved["seq"], "safe"))
        self.assertIn("before the rewrite", newest["message"])

    def test_names_are_refs(self) -> None:
        for name in ("first", "second"):
            self.box.write(f"{name}.txt", "new\n")
            self.box.write("README.md", f"{name}\n")
            self.call("checkpoint", name=name)
        self.assertEqual(self.text("read_file", path="README.md", ref="first"), "first\n")
        self.assertNotIn("second.txt", self.text("files", ref="first"))
        self.assertIn("second.txt", self.text("files", ref="second"))
        self.assertEqual(self.call("status", ref="first")["added"], ["second.txt"])
        comparison: dict[str, Any] = {"from": "first", "to": "second", "paths": ["README.md"]}
        self.assertIn("-first\n+second\n", self.text("diff", **comparison))
        self.assertIn("third", self.text("files", fails=True, ref="third"))

    def test_a_dry_run_changes_nothing_and_a_restore_does(self) -> None:
        self.call("checkpoint", name="good")
        self.box.write("README.md", "spoilt\n")
        self.box.write("extra.txt", "extra\n")

        def state() -> tuple[str | None, str | None]:
            return self.box.read("README.md"), self.box.read("extra.txt")

        plan = self.text("restore", ref="good", exact=True, dry_run=True)
        self.assertIn("README.md", plan)
        self.assertIn("extra.txt", plan)
        self.text("restore", fails=True, ref="good", dryrun=True)
        self.assertEqual(state(), ("spoilt\n", "extra\n"))
        self.call("restore", ref="good")
        self.assertEqual(state(), (COMMITTED["README.md"], "extra\n"))
        self.call("restore", ref="good", exact=True)
        self.assertEqual(state(), (COMMITTED["README.md"], None))

    def test_recover_brings_back_only_what_was_asked_for(self) -> None:
        self.agent_deletes("src/main.py")
        self.agent_deletes("README.md")
        self.assertIn("src/main.py", self.text("recover", paths=["src/main.py"], dry_run=True))
        self.assertIsNone(self.box.read("src/main.py"))
        self.call("recover", paths=["src/main.py"])
        self.assertEqual(self.box.read("src/main.py"), COMMITTED["src/main.py"])
        self.assertIsNone(self.box.read("README.md"))
        self.assertIn("never-there", self.text("recover", fails=True, paths=["never-there"]))

    def test_undo_keeps_later_work(self) -> None:
        self.agent_deletes("src/main.py")
        self.box.write("README.md", "later work\n")
        [action] = self.call("log")
        self.call("undo", action=action["id"])
        self.assertEqual(self.box.read("src/main.py"), COMMITTED["src/main.py"])
        self.assertEqual(self.box.read("README.md"), "later work\n")

    def test_undo_leaves_a_conflict_to_the_user(self) -> None:
        self.agent_deletes("src/main.py")
        self.box.write("src/main.py", "rewritten\n")
        self.assertIn("ask them", self.text("undo", fails=True))
        self.assertEqual(self.box.read("src/main.py"), "rewritten\n")

    def test_local_only_content_is_recovered_but_never_shown(self) -> None:
        self.call("checkpoint", name="start")
        self.agent_deletes(".env")
        [action] = self.call("log")
        comparison: dict[str, Any] = {"from": "start"}
        answers = [
            self.text("read_file", fails=True, path=".env"),
            self.text("read_file", fails=True, path="src/../.env", ref="start"),
            self.text("diff", paths=[".env"], **comparison),
            self.text("diff", paths=["."], **comparison),
            self.text("log", action=action["id"]),
            self.text("find", pattern=".env"),
            self.text("undo", dry_run=True),
            self.text("recover", paths=[".env"]),
        ]
        for answer in answers:
            self.assertIn(".env", answer)
            self.assertNotIn(SECRET, answer)
        self.assertEqual(self.box.read(".env"), f"TOKEN={SECRET}\n")
        # A search by content would let the secret be guessed piece by piece.
        self.assertIn("src/main.py", self.text("find", content="hello"))
        self.assertNotIn(".env", self.text("find", content="TOKEN="))

    def test_long_output_is_capped_and_says_so(self) -> None:
        long = "".join(f"第 {number} 行\n" for number in range(8_000))
        self.box.write("long.txt", long)
        for number in range(500):
            self.box.write(f"many/{number}.txt", "x")
        self.call("checkpoint")
        page = self.text("read_file", path="long.txt")
        self.assertEqual(page[:CAP], long[:CAP])
        self.assertRegex(page[CAP:], r"\A\n\[truncated .*\]\Z")
        self.assertEqual(self.text("read_file", path="long.txt", offset=CAP), long[CAP:])
        comparison: dict[str, Any] = {"from": "~1", "paths": ["long.txt"]}
        for answer in (self.text("diff", **comparison), json.dumps(self.call("files"))):
            self.assertIn("[truncated", answer)
            self.assertLess(len(answer), CAP + 200)
