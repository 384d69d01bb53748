"""A language model played by a script, served on loopback in the OpenAI chat format."""

import json
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

MODEL = "scripted/no-model"
_SWITCHED_OFF = (
    *("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE"),
    "EXTERNAL_SKILLS",
)


@dataclass(frozen=True)
class Request:
    messages: list[dict[str, Any]]
    session: str
    tools: list[str]
    key: str

    @property
    def prompts(self) -> list[str]:
        contents = (message["content"] for message in self.messages if message["role"] == "user")
        return [
            each if isinstance(each, str) else "".join(part.get("text", "") for part in each)
            for each in contents
        ]

    @property
    def step(self) -> int:
        """How many replies the last prompt has had."""
        roles = [message["role"] for message in reversed(self.messages)]
        return roles[: roles.index("user")].count("assistant")


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tool: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    finish: str | None = "stop"
    """None breaks the stream off unfinished."""
    tokens: int = 0
    status: int = 200
    """With any other, `text` is the provider's error."""
    headers: dict[str, str] = field(default_factory=dict)


Script = Callable[[Request], Reply]


@contextmanager
def scripted_model(script: Script, home: Path, price: float = 0) -> Iterator[dict[str, str]]:
    """Serve `script`, and yield the variables under which opencode uses it and nothing else.

    opencode keeps its own files in `home`. `price` is in dollars for a million tokens.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            tools = [tool["function"]["name"] for tool in body.get("tools", [])]
            key = self.headers.get("Authorization", "").removeprefix("Bearer ")
            session = self.headers["x-opencode-session-id"]
            reply = script(Request(body["messages"], session, tools, key))
            with suppress(ConnectionError):  # opencode hangs up on a turn that is aborted.
                self.send_response(reply.status)
                for header in {"Content-Type": "text/event-stream", **reply.headers}.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(_body(reply).encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield _variables(server.server_port, home, price)
        finally:
            server.shutdown()


def _body(reply: Reply) -> str:
    if reply.status != 200:
        return json.dumps({"error": {"message": reply.text}})
    delta: dict[str, Any] = {"role": "assistant", "content": reply.text}
    if reply.tool:
        call = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        identity = f"call_{secrets.token_hex(8)}"
        delta["tool_calls"] = [{"index": 0, "id": identity, "type": "function", "function": call}]
    chunks: list[dict[str, Any]] = [{"choices": [{"index": 0, "delta": delta}]}]
    if reply.finish:
        finish = "tool_calls" if reply.tool else reply.finish
        usage = {"prompt_tokens": reply.tokens, "completion_tokens": 0}
        chunks += [
            {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage}
        ]
    return "".join(f"data: {data}\n\n" for data in [*map(json.dumps, chunks), "[DONE]"])


def _variables(port: int, home: Path, price: float) -> dict[str, str]:
    provider, name = MODEL.split("/")
    model = {
        "tool_call": True,
        "cost": {"input": price, "output": price},
        "limit": {"context": 1_000_000, "output": 4000},
    }
    options = {"baseURL": f"http://127.0.0.1:{port}/v1", "apiKey": "none"}
    config = {
        "model": MODEL,
        "enabled_providers": [provider],
        "lsp": False,
        "formatter": False,
        "provider": {
            provider: {
                "npm": "@ai-sdk/openai-compatible",
                "options": options,
                "models": {name: model},
            }
        },
    }
    # With these in place, opencode does not try to install its plugin package.
    folder = home / "config" / "opencode"
    (folder / "node_modules").mkdir(parents=True, exist_ok=True)
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    (folder / "package-lock.json").write_text(json.dumps(lock))
    # Reading its catalogue of the world's models is a third of opencode's start.
    (home / "models.json").write_text("{}")
    return {
        "OPENCODE_MODELS_PATH": str(home / "models.json"),
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "HOME": str(home),
        **{f"XDG_{k}_HOME": str(home / k.lower()) for k in ("CONFIG", "DATA", "STATE", "CACHE")},
        **{f"OPENCODE_DISABLE_{feature}": "1" for feature in _SWITCHED_OFF},
        "npm_config_offline": "true",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
