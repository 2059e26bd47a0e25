"""Counts a model round for the ledger from the two ends of its bytes, so that a relayed stream need not be parsed."""

import json
import re
import time

from proxy.config.schema import Upstream
from proxy.dialects.turn import tokens
from proxy.jsonio import Json
from proxy.values import Caller, Entry

_END_BYTES = 4096
_USAGE = re.compile(r'"usage"\s*:\s*(?=\{)')
_read_value = json.JSONDecoder().raw_decode


class Meter:
    def __init__(self, upstream: Upstream, caller: Caller) -> None:
        self.outcome = "cancelled"
        self._upstream = upstream
        self._caller = caller
        self._started = time.monotonic()
        self._head = b""
        self._tail = b""

    def see(self, chunk: bytes) -> None:
        if len(self._head) < _END_BYTES:
            room = _END_BYTES - len(self._head)
            self._head += chunk[:room]
            chunk = chunk[room:]
        self._tail = (self._tail + chunk[-_END_BYTES:])[-_END_BYTES:]

    def entry(self) -> Entry:
        text = (self._head + self._tail).decode("latin-1")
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
