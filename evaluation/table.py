from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    header: list[str]
    lines: list[list[str]]

    def __str__(self) -> str:
        rows = [self.header, ["---"] * len(self.header), *self.lines]
        return "\n".join([self.title, "", *(f"| {' | '.join(cells)} |" for cells in rows), ""])


def percent(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes) / len(outcomes):.1%}" if outcomes else "-"
