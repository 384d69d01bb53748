"""A language model played by a script, served on loopback to any of the agents."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from delegate.harness.backends.scripted.play import SHELLS, Reply, Request, Script
from delegate.harness.backends.scripted.wires import Wire, wire_at
from delegate.harness.isolation.route import KEY_HEADERS
from delegate.runtime.files import write_atomically

MODEL = "scripted/no-model"
_SWITCHED_OFF = (
    *("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE"),
    "EXTERNAL_SKILLS",
)


__all__ = ["MODEL", "Reply", "Request", "Script", "scripted_model"]


@contextmanager
def scripted_model(script: Script, home: Path, price: float = 0) -> Iterator[dict[str, str]]:
    """Serve `script`, and yield the variables under which an agent uses it and nothing else.

    It keeps its own files in `home`. opencode is told `price`, in dollars for a million tokens.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not (wire := wire_at(self.path)):
                return self.send_error(404)
            messages, tools = wire.read(body)
            keys = filter(None, map(self.headers.get, KEY_HEADERS))
            key, session = (
                next(keys, "").removeprefix("Bearer "),
                self.headers["x-opencode-session-id"],
            )
            reply = _for_shell(script(Request(messages, session, tools, key)), tools)
            kind = "text/event-stream" if reply.status == 200 else "application/json"
            with suppress(ConnectionError):  # An agent hangs up on a turn that is aborted.
                self.send_response(reply.status)
                for header in {"Content-Type": kind, **reply.headers}.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(_body(reply, wire).encode())
            return None

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield _variables(server.server_port, home, price)
        finally:
            server.shutdown()


def _for_shell(reply: Reply, tools: list[str]) -> Reply:
    name = next((each for each in SHELLS if each in tools), None)
    if reply.tool != "bash" or name in (None, "bash"):
        return reply
    arguments = dict(reply.arguments)
    arguments[SHELLS[str(name)]] = arguments.pop("command")
    return replace(reply, tool=name, arguments=arguments)


def _body(reply: Reply, wire: Wire) -> str:
    if reply.status != 200:
        return json.dumps({"error": {"message": reply.text, "code": reply.status}})
    return "".join(
        (f"event: {each['type']}\n" if "type" in each else "") + f"data: {json.dumps(each)}\n\n"
        for each in wire.stream(reply)
    )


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
    # For the models that it knows, Codex offers tools that take JavaScript.
    write_atomically(home / ".codex/config.toml", f'model = "{name}"')
    return {
        "OPENCODE_MODELS_PATH": str(home / "models.json"),
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "HOME": str(home),
        **{f"XDG_{k}_HOME": str(home / k.lower()) for k in ("CONFIG", "DATA", "STATE", "CACHE")},
        **{f"OPENCODE_DISABLE_{feature}": "1" for feature in _SWITCHED_OFF},
        **dict.fromkeys(
            ("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), f"http://127.0.0.1:{port}"
        ),
        "OPENAI_BASE_URL": options["baseURL"],
        **{f"{name}_API_KEY": "none" for name in ("ANTHROPIC", "OPENAI", "GEMINI")},
        "npm_config_offline": "true",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
