"""Server-sent events, read and written as bytes.

Lines end at CR and LF alone. Text readers also break them at U+2028, U+2029 and U+0085, which JSON may hold raw, so we
never decode before splitting, and we escape those three for the clients that do.
"""

from collections.abc import Iterable

from proxy.jsonio import Json, dumps, loads_object

MAX_EVENT_BYTES = 64 << 20
_BOM = b"\xef\xbb\xbf"
_ESCAPES = [(character.encode(), b"\\u%04x" % ord(character)) for character in "\u2028\u2029\x85"]


class StreamError(ValueError):
    """The bytes are not a stream of JSON events."""


class Opaque(Json):
    """An event whose data is not a JSON object. It passes as it came."""

    def __init__(self, name: str, frame: bytes) -> None:
        super().__init__(type=name)
        self.frame = frame


DONE = Opaque("[DONE]", b"data: [DONE]\n\n")


class Framer:
    """Gives the same events however the bytes are split. An event without a `type` gets its SSE name as one."""

    def __init__(self) -> None:
        self._pending = bytearray()
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[Json]:
        if chunk and (self._after_cr or b"\r" in chunk):
            rest = chunk.removeprefix(b"\n") if self._after_cr else chunk
            self._after_cr = chunk.endswith(b"\r")
            chunk = rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        pending = self._pending
        if pending:
            searched = len(pending) - 1
            pending += chunk
            if pending.find(b"\n\n", searched) < 0:
                if len(pending) > MAX_EVENT_BYTES:
                    raise StreamError(f"an event is larger than {MAX_EVENT_BYTES >> 20} MiB")
                return []
            chunk = bytes(pending)
            pending.clear()
        frames = chunk.split(b"\n\n")
        pending += frames.pop()
        events = []
        for frame in frames:
            # Nearly every frame is one line of data, after at most its name.
            head, _, data = frame.partition(b"data:")
            event = loads_object(data) if not head or head[-1] == 10 else None
            if event is None or (head and "type" not in event):
                event = _parse(frame)
            if event is not None:
                events.append(event)
        return events

    def close(self) -> list[Json]:
        """Some servers leave out the last blank line. An event cut short is dropped, as the standard says."""
        try:
            return self.feed(b"\n\n")
        except StreamError:
            return []


def _parse(frame: bytes) -> Json | None:
    name, lines = "", []
    for line in frame.removeprefix(_BOM).split(b"\n"):
        field, _, value = line.partition(b":")
        if field == b"data":
            lines.append(value.removeprefix(b" "))
        elif field == b"event":
            name = value.strip().decode(errors="replace")
    data = b"\n".join(lines).strip()
    if not data:
        return None
    if data == b"[DONE]":
        return DONE
    named = name not in ("", "message")
    if (event := loads_object(data)) is not None:
        return event if "type" in event or not named else {"type": name, **event}
    if name == "error":
        return {"type": name, "error": data.decode(errors="replace")}
    if not named or data.startswith(b"{"):
        raise StreamError("an event's data is not a JSON object")
    return Opaque(name, frame.strip(b"\n") + b"\n\n")


def encode(events: Iterable[Json], *, named: bool) -> bytes:
    frames = []
    for event in events:
        if type(event) is Opaque:
            frames.append(event.frame)
        elif named:
            frames.append(b"event: %b\ndata: %b\n\n" % (dumps(event["type"])[1:-1], dumps(event)))
        else:
            frames.append(b"data: %b\n\n" % dumps(event))
    stream = b"".join(frames)
    if not stream.isascii():
        for raw, escaped in _ESCAPES:
            stream = stream.replace(raw, escaped)
    return stream
