"""What one call to a model used, read from the bytes that crossed the route."""

import email.utils
import http.client
import io
import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

# English has about four, and code three. So an estimate errs on the high side.
BYTES_PER_TOKEN = 3
_MODEL_IN_PATH = re.compile(r"models/([^/:]+):(?:stream)?[gG]enerate")
# The names that providers give their counts. A stream may repeat one as it grows.
_COUNTS = {
    "input": "prompt_tokens|input_tokens|promptTokenCount",
    "output": "completion_tokens|output_tokens|candidatesTokenCount",
    "thoughts": "thoughtsTokenCount",
    "cached_within": "cached_tokens|cachedContentTokenCount",
    "cached_beside": "cache_read_input_tokens",
    "cache_written": "cache_creation_input_tokens",
}


class Tokens(NamedTuple):
    input: int = 0
    """Without those that were read from a cache."""
    output: int = 0
    cached: int = 0


@dataclass(frozen=True)
class Exchange:
    """A call to a model, once it is over."""

    provider: str
    model: str
    is_local: bool
    status: int
    tokens: Tokens
    is_estimate: bool
    """Whether the provider reported no usage."""
    error: str
    retry_at: float | None


class _Recorded:
    def __init__(self, answer: bytes) -> None:
        self._answer = answer

    def makefile(self, _mode: str) -> io.BytesIO:
        return io.BytesIO(self._answer)


def exchange_of(
    provider: str, is_local: bool, path: str, request: bytes, answer: bytes
) -> Exchange | None:
    """None if no model was asked for a reply, or no answer began."""
    if not (model := _model_of(path, request)):
        return None
    response = http.client.HTTPResponse(_Recorded(answer))  # type: ignore[arg-type]
    try:
        response.begin()
        body = response.read()
    except http.client.IncompleteRead as cut:
        body = cut.partial
    except (http.client.HTTPException, ValueError):
        return None
    text = body.decode(errors="replace")
    if response.status != http.HTTPStatus.OK:
        retry_at = retry_time(response.getheader("Retry-After"))
        return Exchange(
            provider, model, is_local, response.status, Tokens(), False, message_in(text), retry_at
        )
    tokens = _reported(text)
    estimate = Tokens(len(request) // BYTES_PER_TOKEN, _written(text) // BYTES_PER_TOKEN)
    return Exchange(provider, model, is_local, 200, tokens or estimate, tokens is None, "", None)


def retry_time(retry_after: str | None) -> float | None:
    """From a `Retry-After` header, which holds seconds or a date."""
    if retry_after and re.fullmatch(r"\d{1,9}(\.\d*)?", retry_after):
        return time.time() + float(retry_after)
    with suppress(ValueError):
        return email.utils.parsedate_to_datetime(retry_after or "").timestamp()
    return None


def message_in(error: str) -> str:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        error = str(json.loads(error)["error"]["message"])
    return " ".join(error.split())[:500]


def _model_of(path: str, request: bytes) -> str | None:
    if found := _MODEL_IN_PATH.search(path):
        return found[1]
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        model: Any = json.loads(request)["model"]
        return None if path.endswith("_tokens") else str(model)[:200]
    return None


def _reported(text: str) -> Tokens | None:
    counts = {
        kind: max(map(int, re.findall(rf'"(?:{names})"\s*:\s*(\d{{1,12}})', text)), default=0)
        for kind, names in _COUNTS.items()
    }
    tokens = Tokens(
        max(counts["input"] - counts["cached_within"], 0) + counts["cache_written"],
        counts["output"] + counts["thoughts"],
        counts["cached_within"] + counts["cached_beside"],
    )
    return tokens if any(tokens) else None


def _written(text: str) -> int:
    """The bytes that the model wrote, without the frames that they came in."""
    keys = "content|text|delta|arguments|partial_json|thinking|reasoning|reasoning_content"
    return sum(map(len, re.findall(rf'"(?:{keys})"\s*:\s*"((?:[^"\\]|\\.)*+)"', text)))
