"""Counts a model round for the ledger by finding its usage in the bytes, so a relayed stream is never parsed."""

import json
import re
import time

from proxy.config.schema import Upstream
from proxy.dialects.turn import tokens
from proxy.jsonio import Json
from proxy.values import Caller, Entry

_WINDOW_BYTES = 1024
_KEY = b'"usage"'
_USAGE = re.compile(r'"usage"\s*:\s*(?=\{)')
_read_value = json.JSONDecoder().raw_decode


class Meter:
    def __init__(self, upstream: Upstream, caller: Caller) -> None:
        self.outcome = "cancelled"
        self._upstream = upstream
        self._caller = caller
        self._started = time.monotonic()
        self._head = b""
        self._last = b""
        self._carried = b""

    def see(self, chunk: bytes) -> None:
        """Messages gives its input counts first, and every dialect gives its other counts last."""
        if len(self._head) < _WINDOW_BYTES:
            self._head += chunk[:_WINDOW_BYTES]
        text = self._carried + chunk
        at = text.rfind(_KEY)
        if at >= 0:
            self._last = text[at : at + _WINDOW_BYTES]
        self._carried = text[at:] if 0 <= at > len(text) - _WINDOW_BYTES else text[-len(_KEY) :]

    def entry(self) -> Entry:
        text = (self._head + b"\n" + self._last).decode("latin-1")
        usage: Json = {}
        for match in _USAGE.finditer(text):
            try:
                usage |= {name: count for name, count in _read_value(text, match.end())[0].items() if count}
            except (ValueError, RecursionError):
                continue
        # Messages counts cached tokens apart from the rest of the prompt.
        parts = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        prompt = tokens(usage, "prompt_tokens") or sum(tokens(usage, part) for part in parts)
        output = tokens(usage, "completion_tokens") or tokens(usage, "output_tokens")
        prices = self._upstream.usd_per_million
        return Entry(
            time.time(),
            "model",
            self._caller.client,
            self._caller.model,
            self._upstream.name,
            self.outcome,
            (time.monotonic() - self._started) * 1000,
            prompt,
            output,
            (prompt * prices.input + output * prices.output) / 1e6,
        )
