"""Builds Chat messages in the one order that every backend and chat template accepts.

- One system message, at the start. Later ones become user text where they stand, which keeps the prefix cacheable.
- A round's reasoning, text and calls are one assistant message.
- Each call is followed directly by its result, or by a stand-in if it has none.
- A tool message holds only text, so a result's images follow in a user message.
"""

from dataclasses import dataclass, field
from typing import Any

from proxy.dialects import envelope, ids
from proxy.dialects.chat.reader import REASONING_FIELDS
from proxy.dialects.ids import Kind
from proxy.jsonio import Json

_NO_RESULT = "The call was interrupted and has no result."


@dataclass(slots=True)
class _Round:
    texts: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: dict[str, Json] = field(default_factory=dict)
    results: dict[str, list[Json]] = field(default_factory=dict)
    extras: Json = field(default_factory=dict)
    call_extras: Json = field(default_factory=dict)
    reasoning_field: str = REASONING_FIELDS[0]


class Conversation:
    def __init__(self) -> None:
        self._system: list[str] = []
        self._entries: list[_Round | list[Json]] = []
        self._speaking: _Round | None = None
        self._round_of_call: dict[str, _Round] = {}

    @property
    def call_ids(self) -> set[str]:
        return set(self._round_of_call)

    def system(self, parts: list[Json]) -> None:
        if self._entries or any(part["type"] != "text" for part in parts):
            self.user(parts)
        else:
            self._system += [part["text"] for part in parts if part["text"]]

    def user(self, parts: list[Json]) -> None:
        self._speaking = None
        last = self._entries[-1] if self._entries else None
        if isinstance(last, list):
            last += parts
        elif parts:
            self._entries.append(list(parts))

    def text(self, text: str) -> None:
        if text:
            self._round().texts.append(text)

    def reasoning(self, text: str, sealed: Any) -> None:
        """`sealed` may be an envelope of ours, with what the backend wants back."""
        carried = envelope.unseal(sealed) or {}
        if text or carried:
            said = self._round()
            said.reasoning.append(text)
            said.extras |= carried.get("message", {})
            said.call_extras |= carried.get("calls", {})
            if carried.get("field") in REASONING_FIELDS:
                said.reasoning_field = carried["field"]

    def call(self, call_id: str, name: str, arguments: str) -> None:
        said = self._round_of_call[call_id] = self._round()
        function = {"name": name, "arguments": arguments}
        said.calls[call_id] = {"id": ids.original(call_id, Kind.UNIQUE), "type": "function", "function": function}

    def result(self, call_id: str, parts: list[Json]) -> None:
        self._speaking = None
        if said := self._round_of_call.get(call_id):
            said.results.setdefault(call_id, []).extend(parts)
        else:
            self.user([text_part("The result of an earlier tool call:"), *parts])

    def messages(self) -> list[Json]:
        messages: list[Json] = [{"role": "system", "content": "\n\n".join(self._system)}] if self._system else []
        attachments: list[Json] = []
        for entry in self._entries:
            if isinstance(entry, list):
                messages.append(_user([*attachments, *entry]))
                attachments = []
                continue
            if attachments:
                messages.append(_user(attachments))
            messages.append(_assistant(entry))
            attachments = []
            for call_id, call in entry.calls.items():
                parts = entry.results.get(call_id, [text_part(_NO_RESULT)])
                files = [part for part in parts if part["type"] != "text"]
                texts = [part["text"] for part in parts if part["type"] == "text"]
                content = "\n".join(texts) or ("The result is attached below." if files else "")
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})
                attachments += files
        return [*messages, _user(attachments)] if attachments else messages

    def _round(self) -> _Round:
        if self._speaking is None:
            self._speaking = _Round()
            self._entries.append(self._speaking)
        return self._speaking


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def _user(parts: list[Json]) -> Json:
    only_text = all(part["type"] == "text" for part in parts)
    return {"role": "user", "content": "\n\n".join(part["text"] for part in parts) if only_text else parts}


def _assistant(said: _Round) -> Json:
    message = said.extras | {"role": "assistant", "content": "\n\n".join(said.texts) or (None if said.calls else "")}
    if reasoning := "".join(said.reasoning):
        message[said.reasoning_field] = reasoning
    if said.calls:
        message["tool_calls"] = [call | said.call_extras.get(call["id"], {}) for call in said.calls.values()]
    return message
