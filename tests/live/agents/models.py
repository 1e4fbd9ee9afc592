"""Mock model APIs on loopback. Each asks for a list of tool calls, one a turn, and notes their results."""

import json
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import ThreadingMixIn
from typing import Any

Json = dict[str, Any]


@dataclass
class Call:
    tool: str
    # Text is for a tool with free-form input.
    input: Json | str
    # Runs in the middle of the session, just before the model asks for the call.
    prepare: Callable[[], None] | None = None
    # What the agent told the model.
    result: str = ""


class Model(ABC):
    endpoint: str
    # What follows the last event.
    ending = ""

    def __init__(self) -> None:
        self.calls: Sequence[Call] = ()
        self.answered = 0

    @abstractmethod
    def results(self, request: Json) -> list[object]:
        """Return the tool results in the conversation so far."""

    @abstractmethod
    def events(self, call: Call | None, identifier: str) -> list[Json]:
        """Return a streamed reply that makes the call or, with none, ends the turn."""

    def reply(self, request: Json) -> list[Json]:
        # A request with no tools is a side job of the agent's, such as naming the session.
        if not request.get("tools"):
            return self.events(None, "aside")
        results = self.results(request)
        for call, result in zip(self.calls, results, strict=False):
            call.result = result if isinstance(result, str) else json.dumps(result)
        self.answered = len(results)
        upcoming = self.calls[self.answered] if self.answered < len(self.calls) else None
        if upcoming and upcoming.prepare:
            upcoming.prepare()
        return self.events(upcoming, f"call_{self.answered}")


class Server(ThreadingMixIn, HTTPServer):
    daemon_threads = True

    def __init__(self, model: Model) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.model = model
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.path.partition("?")[0].endswith(self.server.model.endpoint):
            self.send_error(404)
            return
        events = self.server.model.reply(json.loads(body))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            heading = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{heading}data: {json.dumps(event)}\n\n".encode())
        self.wfile.write(self.server.model.ending.encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Keep requests out of the tests' output."""


class Messages(Model):
    """Anthropic's Messages API."""

    endpoint = "/v1/messages"

    def results(self, request: Json) -> list[object]:
        contents = [message["content"] for message in request["messages"]]
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        return [block.get("content", "") for block in blocks if block["type"] == "tool_result"]

    def events(self, call: Call | None, identifier: str) -> list[Json]:
        block: Json = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": "Finished."}
        if call:
            block = {"type": "tool_use", "id": identifier, "name": call.tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call.input)}
        usage = {"input_tokens": 10, "output_tokens": 10}
        message = {"id": f"msg_{identifier}", "type": "message", "role": "assistant", "model": "mock"}
        ending = {"stop_reason": "tool_use" if call else "end_turn"}
        return [
            {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": ending, "usage": usage},
            {"type": "message_stop"},
        ]


class Responses(Model):
    """OpenAI's Responses API."""

    endpoint = "/responses"

    def results(self, request: Json) -> list[object]:
        return [item["output"] for item in request["input"] if item.get("type", "").endswith("call_output")]

    def events(self, call: Call | None, identifier: str) -> list[Json]:
        item: Json
        if call is None:
            text = {"type": "output_text", "text": "Finished."}
            item = {"type": "message", "role": "assistant", "content": [text]}
        elif isinstance(call.input, str):
            item = {"type": "custom_tool_call", "input": call.input}
        else:
            item = {"type": "function_call", "arguments": json.dumps(call.input)}
        if call:
            item |= {"name": call.tool, "call_id": identifier}
        response = {"id": f"resp_{identifier}"}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]


class ChatCompletions(Model):
    """OpenAI's Chat Completions API."""

    endpoint = "/chat/completions"
    ending = "data: [DONE]\n\n"

    def results(self, request: Json) -> list[object]:
        return [message["content"] for message in request["messages"] if message["role"] == "tool"]

    def events(self, call: Call | None, identifier: str) -> list[Json]:
        delta: Json = {"role": "assistant", "content": "Finished."}
        if call:
            function = {"name": call.tool, "arguments": json.dumps(call.input)}
            asked = {"index": 0, "id": identifier, "type": "function", "function": function}
            delta = {"role": "assistant", "tool_calls": [asked]}
        chunk = {"id": f"chat_{identifier}", "object": "chat.completion.chunk", "created": 1, "model": "mock"}
        last = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
        usage = {"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20}
        return [
            {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
            {**chunk, "choices": [last], "usage": usage},
        ]


class GenerateContent(Model):
    """Google's Gemini API."""

    endpoint = ":streamGenerateContent"

    def results(self, request: Json) -> list[object]:
        parts = [part for content in request["contents"] for part in content["parts"]]
        return [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]

    def events(self, call: Call | None, identifier: str) -> list[Json]:
        part: Json = {"text": "Finished."}
        if call:
            part = {"functionCall": {"id": identifier, "name": call.tool, "args": call.input}}
        return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]
