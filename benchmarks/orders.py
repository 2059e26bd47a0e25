"""How the client tells the mock model what to do, and how the model proves what reached it.

An order rides in the last user message. The answer is numbered tokens and then a receipt, which the client can work
out for itself. So a peer that drops history, the tool, a result or a token, or that swaps two turns, is caught.
"""

import secrets
import zlib
from dataclasses import astuple, dataclass, field

import msgspec

FILLER_MARK = "filler-line"
RESULT_MARK = "found-"
PAGE_MARK = "estuary"


def token(number):
    """Seven characters, which the scripted model sends as one event. They vary, since LiteLLM cuts off repeats."""
    return f"t{number % 100_000:05d} "


def new_ticket():
    return secrets.token_hex(8)


def query_for(ticket, pages="typical"):
    """The mock provider reads the last two words: what to put in its titles, and the kind of page to point to."""
    return f"tide tables {ticket} {pages}"


@dataclass(frozen=True)
class Order:
    tokens: int = 10
    gap_ms: int = 0
    search: bool = False
    pages: str = "typical"
    crowd: int = 1
    """The model holds its first round until this many have arrived."""
    ticket: str = field(default_factory=new_ticket)

    def __str__(self):
        return f"(order {' '.join(map(str, astuple(self)))})"

    @classmethod
    def found_in(cls, body):
        start = body.rindex(b"(order ")
        _, *words = body[start : body.index(b")", start)].decode().split()
        return cls(*msgspec.convert(words, tuple[int, int, bool, str, int, str], strict=False))

    def answer(self, *, fillers, tickets_found, tool_offered):
        seen = zlib.crc32(" ".join(sorted(tickets_found)).encode())
        receipt = f"ticket={self.ticket} history={fillers} results={len(tickets_found)}:{seen} tool={tool_offered}"
        return "".join(map(token, range(self.tokens))) + receipt
