"""The four formats in which agents call a model: reading a request, and streaming a reply."""

import json
import secrets
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from delegate.harness.backends.scripted.play import Reply, text_in

Body = dict[str, Any]
Heard = tuple[list[Body], list[str]]
"""The messages, and the names of the tools."""


class Wire(NamedTuple):
    read: Callable[[Body], Heard]
    stream: Callable[[Reply], Iterator[Body]]


def wire_at(path: str) -> Wire | None:
    wires = {
        "/chat/completions": Wire(_read_chat, _stream_chat),
        "/messages": Wire(_read_messages, _stream_messages),
        "/responses": Wire(_read_responses, _stream_responses),
        ":streamGenerateContent": Wire(_read_gemini, _stream_gemini),
    }
    return next((wire for end, wire in wires.items() if path.partition("?")[0].endswith(end)), None)


def _said(role: str, content: Any) -> Body:
    return {"role": role, "content": text_in(content)}


def _call_id() -> str:
    return f"call_{secrets.token_hex(8)}"


def _read_chat(body: Body) -> Heard:
    return body["messages"], [tool["function"]["name"] for tool in body.get("tools", [])]


def _stream_chat(reply: Reply) -> Iterator[Body]:
    delta: Body = {"role": "assistant", "content": reply.text}
    if reply.tool:
        call = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        delta["tool_calls"] = [{"index": 0, "id": _call_id(), "type": "function", "function": call}]
    yield {"choices": [{"index": 0, "delta": delta}]}
    if reply.finish:
        finish = "tool_calls" if reply.tool else reply.finish
        usage = {"prompt_tokens": reply.tokens, "completion_tokens": 0}
        yield {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage}


def _read_messages(body: Body) -> Heard:
    messages = [_said("system", body.get("system"))]
    for message in body["messages"]:
        content = message["content"]
        blocks = content if isinstance(content, list) else []
        results = [block for block in blocks if block["type"] == "tool_result"]
        messages += (_said("tool", block.get("content")) for block in results)
        if not results or text_in(content):
            messages.append(_said(message["role"], content))
    return messages, [tool["name"] for tool in body.get("tools", [])]


def _stream_messages(reply: Reply) -> Iterator[Body]:
    usage = {"input_tokens": reply.tokens, "output_tokens": 0}
    message = {"id": _call_id(), "type": "message", "role": "assistant", "model": "no-model"}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    block: Body = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": reply.text}
    if reply.tool:
        block = {"type": "tool_use", "id": _call_id(), "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    if reply.finish:
        yield {"type": "content_block_stop", "index": 0}
        stop = {"stop_reason": "tool_use" if reply.tool else "end_turn"}
        yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 0}}
        yield {"type": "message_stop"}


def _read_responses(body: Body) -> Heard:
    messages = [_said("system", body.get("instructions"))]
    for item in body["input"]:
        if item.get("type") == "function_call_output":
            messages.append(_said("tool", item["output"]))
        elif item.get("type") == "function_call" or "role" in item:
            messages.append(_said(item.get("role", "assistant"), item.get("content")))
    return messages, [tool.get("name", tool["type"]) for tool in body.get("tools", [])]


def _stream_responses(reply: Reply) -> Iterator[Body]:
    response, item_id = {"id": _call_id()}, _call_id()
    yield {"type": "response.created", "response": response}
    if reply.tool:
        item: Body = {"type": "function_call", "call_id": _call_id(), "name": reply.tool}
        item["arguments"] = json.dumps(reply.arguments)
    else:
        item = {"type": "message", "id": item_id, "role": "assistant", "content": []}
        yield {"type": "response.output_item.added", "output_index": 0, "item": item}
        yield {"type": "response.output_text.delta", "item_id": item_id, "delta": reply.text}
        item = item | {"content": [{"type": "output_text", "text": reply.text}]}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    if reply.finish:
        usage = {"input_tokens": reply.tokens, "output_tokens": 0, "total_tokens": reply.tokens}
        yield {"type": "response.completed", "response": response | {"usage": usage}}


def _read_gemini(body: Body) -> Heard:
    messages = [_said("system", body.get("systemInstruction", {}).get("parts"))]
    for content in body["contents"]:
        parts = content["parts"]
        results = [
            part["functionResponse"]["response"] for part in parts if "functionResponse" in part
        ]
        messages += (_said("tool", each.get("output") or each.get("error")) for each in results)
        if not results or text_in(parts):
            messages.append(_said("user" if content["role"] == "user" else "assistant", parts))
    declared = (
        each for tool in body.get("tools", []) for each in tool.get("functionDeclarations", [])
    )
    return messages, [each["name"] for each in declared]


def _stream_gemini(reply: Reply) -> Iterator[Body]:
    call = {"functionCall": {"name": reply.tool, "args": reply.arguments}}
    candidate: Body = {
        "content": {"role": "model", "parts": [call if reply.tool else {"text": reply.text}]}
    }
    if reply.finish:
        candidate["finishReason"] = "STOP"
    usage = {"promptTokenCount": reply.tokens, "candidatesTokenCount": 0}
    yield {"candidates": [candidate], "usageMetadata": usage | {"totalTokenCount": reply.tokens}}
