"""Markdown tables, and the verdict on each target."""

import operator
from dataclasses import dataclass, field

from benchmarks.client import WrongReply
from benchmarks.peers import LITELLM

_RELATIONS = {"<": operator.lt, "≤": operator.le, "≥": operator.ge}
_WARM_UPS = 2


@dataclass(frozen=True)
class Target:
    value: float | None
    """None if the peer to compare with was left out, or failed."""
    relation: str
    limit: float
    unit: str = ""

    @property
    def verdict(self):
        if self.value is None:
            return "not compared"
        return "met" if _RELATIONS[self.relation](self.value, self.limit) else "missed"

    def __str__(self):
        if self.value is None:
            return self.verdict
        verdict = "**missed**" if self.verdict == "missed" else self.verdict
        return f"{cell(self.value)}{self.unit} ({self.relation} {self.limit:g}{self.unit}) {verdict}"


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[tuple] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, *cells):
        self.rows.append(cells)

    async def able(self, peers, work, case):
        """Warms each peer up with `await work(peer)`. If LiteLLM replies wrongly, it is left out, with a note."""
        able = []
        for peer in peers:
            try:
                for _ in range(_WARM_UPS):
                    await work(peer)
                able.append(peer)
            except WrongReply as wrong:
                if peer.name != LITELLM:
                    raise WrongReply(f"{peer.name}, {case}: {wrong}") from None
                self.notes.append(f"LiteLLM replied wrongly ({case}): `{' '.join(str(wrong).split())}`")
        return able

    @property
    def targets(self):
        return [value for row in self.rows for value in row if isinstance(value, Target)]

    def __str__(self):
        rows = [self.columns, ["---"] * len(self.columns), *self.rows]
        grid = "\n".join(f"| {' | '.join(map(cell, row))} |" for row in rows)
        return "\n\n".join([f"### {self.title}", grid, *dict.fromkeys(self.notes)]) + "\n"


def ratio(numerator, denominator):
    return None if numerator is None or denominator is None else numerator / denominator


def cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"
    return "–" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
