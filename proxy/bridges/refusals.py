"""Chat backends refuse different parts of one request. Each refusal has a mend, remembered once it has worked."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass

from proxy.dialects.chat.reader import REASONING_FIELDS
from proxy.dialects.chat.turn import function_name
from proxy.dialects.errors import OPENAI_OVERFLOW, ApiError
from proxy.jsonio import Json, dumps_text

NAMED_CHOICE = "named tool_choice"
_ROOM_FOR_AN_ANSWER = 4096


@dataclass(frozen=True, slots=True)
class Mend:
    name: str
    complaint: str
    apply: Callable[[Json], Json]
    """Returns the request itself if there is nothing to mend."""
    lasting: bool = True


def _without(*keys: str) -> Callable[[Json], Json]:
    return lambda request: {k: v for k, v in request.items() if k not in keys} if request.keys() & keys else request


def _require_the_only_tool(request: Json) -> Json:
    if not (name := function_name(request.get("tool_choice"))):
        return request
    return request | {"tool_choice": "required", "tools": [t for t in request["tools"] if function_name(t) == name]}


def _leave_the_choice(request: Json) -> Json:
    return request | {"tool_choice": "auto"} if request.get("tool_choice") == "required" else request


def _rename_limit(request: Json) -> Json:
    if "max_tokens" not in request:
        return request
    return {("max_completion_tokens" if key == "max_tokens" else key): value for key, value in request.items()}


def _ask_for_any_json(request: Json) -> Json:
    schema = request.get("response_format", {}).get("json_schema")
    if not schema:
        return request
    note = {
        "role": "user",
        "content": f"Answer with one JSON object that follows this schema: {dumps_text(schema['schema'])}",
    }
    return request | {"response_format": {"type": "json_object"}, "messages": [*request["messages"], note]}


def _each_message(change: Callable[[Json], Json]) -> Callable[[Json], Json]:
    def apply(request: Json) -> Json:
        messages = [change(message) for message in request["messages"]]
        return request if messages == request["messages"] else request | {"messages": messages}

    return apply


def _placeholder(message: Json) -> Json:
    """DeepSeek and Kimi want reasoning on every message that has calls, even where the client has lost it."""
    lost = "tool_calls" in message and message.keys().isdisjoint(REASONING_FIELDS)
    return message | {"reasoning_content": " "} if lost else message


def _nine_characters(message: Json) -> Json:
    def short(call_id: str) -> str:
        fits = len(call_id) == 9 and call_id.isascii() and call_id.isalnum()
        return call_id if fits else hashlib.sha256(ascii(call_id).encode()).hexdigest()[:9]

    if "tool_call_id" in message:
        return message | {"tool_call_id": short(message["tool_call_id"])}
    calls = [call | {"id": short(call["id"])} for call in message.get("tool_calls", [])]
    return message | {"tool_calls": calls} if calls else message


_UNWANTED = r"(?=.*(unsupported|not permitted|extra_forbidden|unrecognized|unknown))"
_MENDS = [
    Mend(NAMED_CHOICE, r"tool.?choice", _require_the_only_tool),
    Mend("required tool_choice", r"tool.?choice", _leave_the_choice),
    Mend("effort", r"reasoning.effort|support thinking|think value", _without("reasoning_effort")),
    Mend("stream_options", r"stream_options", _without("stream_options")),
    Mend("parallel_tool_calls", r"parallel_tool_calls", _without("parallel_tool_calls")),
    Mend("top_k", r"top_k", _without("top_k")),
    Mend("max_completion_tokens", r"use 'max_completion_tokens'", _rename_limit),
    # Agents ask for 32,000 tokens or more whatever the model. Without a limit the server uses its own.
    Mend(
        "max_tokens",
        r"max_(completion_)?tokens.{0,80}(too large|range|less than|at most|greater than)"
        r"|in the completion|output tokens",
        _without("max_tokens", "max_completion_tokens"),
        lasting=False,
    ),
    Mend(
        "json_schema",
        r"response_format.{0,60}(unavailable|not support)|json_schema.{0,40}not support",
        _ask_for_any_json,
    ),
    # A backend that has sent this field is taken to want it back without being asked.
    Mend("reasoning_content", r"reasoning_content", _each_message(_placeholder)),
    Mend("no reasoning", rf"^{_UNWANTED}.*\breasoning(_content)?\b", _each_message(_without(*REASONING_FIELDS))),
    Mend("nine-character ids", r"length of 9", _each_message(_nine_characters)),
]


def mended(request: Json, names: set[str]) -> Json:
    for mend in _MENDS if names else ():
        if mend.name in names:
            request = mend.apply(request)
    return request


def mend_for(error: ApiError, sent: Json, tried: set[str]) -> Mend | None:
    if error.status not in (400, 404, 422, 500):
        return None
    said = (error.body.decode(errors="replace") if error.body else error.message)[:4000]
    if error.code == OPENAI_OVERFLOW and not _prompt_leaves_room(said):
        return None
    for mend in _MENDS:
        complains = mend.name not in tried and re.search(mend.complaint, said, re.IGNORECASE | re.DOTALL)
        if complains and mend.apply(sent) is not sent:
            return mend
    return None


def _prompt_leaves_room(overflow: str) -> bool:
    """vLLM and DeepSeek count max_tokens toward the context. Compacting would not help a prompt that is short."""
    window = re.search(r"context length is (?:only )?(\d+)", overflow)
    prompt = re.search(r"(\d+) (?:in the messages|input tokens)", overflow)
    return bool(window and prompt and int(window[1]) - int(prompt[1]) >= _ROOM_FOR_AN_ANSWER)
