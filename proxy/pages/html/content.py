"""Chooses the blocks that are a page's main content, and joins them as Markdown."""

from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from itertools import pairwise

from proxy import jsonio
from proxy.pages.html.blocks import Block, Layout
from proxy.pages.html.evidence import Evidence, chance, context_evidence, own_evidence

Weights = dict[str, dict[str, float]]
"""By round, `own` and `context`, and then by the evidence's name."""

# Below 1 errs toward keeping a block: a lost answer costs more than a stray line.
_LENIENCE = 0.85


@cache
def fitted_weights() -> Weights:
    weights: Weights = jsonio.loads((files(__package__) / "weights.json").read_bytes())
    return weights


def scores(evidence: Iterable[Evidence], weights: dict[str, float]) -> list[float]:
    return [sum([weights.get(name, 0) * value for name, value in each.items()]) for each in evidence]


def main_content(layout: Layout, title: str, weights: Weights) -> str:
    blocks = layout.blocks
    if not blocks:
        return ""
    own = scores(own_evidence(layout, title), weights["own"])
    chances = list(map(chance, scores(context_evidence(layout, own), weights["context"])))
    bar = _LENIENCE * _break_even(blocks, chances)
    kept = [each >= bar for each in chances]
    _keep_headings(blocks, kept)
    return _joined([block for block, keep in zip(blocks, kept, strict=True) if keep])


def _break_even(blocks: list[Block], chances: list[float]) -> float:
    """Half of the best F1 that can be expected, which is the chance above which a block raises it.

    So the bar falls on a page where nothing looks much like an article, such as a listing, and it isn't lost.
    """
    ranked = sorted(zip(chances, (block.size for block in blocks), strict=True), reverse=True)
    expected = sum(share * size for share, size in ranked)
    best = right = taken = 0.0
    for share, size in ranked:
        right += share * size
        taken += size
        best = max(best, right / (taken + expected))
    return best


def _keep_headings(blocks: list[Block], kept: list[bool]) -> None:
    """A heading goes with the text right under it."""
    for index in reversed(range(len(blocks) - 1)):
        if blocks[index].kind == "heading" and kept[index + 1]:
            kept[index] = True


def _joined(blocks: list[Block]) -> str:
    parts = [blocks[0].marker.lstrip(), blocks[0].text]
    for previous, block in pairwise(blocks):
        in_list = all(each.marker.endswith(("- ", ". ")) for each in (previous, block))
        parts += ("\n" if in_list else "\n\n", block.marker, block.text)
    return "".join(parts)
