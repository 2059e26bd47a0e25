"""Reading pages: what it costs, and what it does to other streams."""

import asyncio
from itertools import pairwise
from statistics import quantiles

from benchmarks.client import WrongReply
from benchmarks.cost import cost
from benchmarks.orders import PAGE_MARK, Order, new_ticket
from benchmarks.peers import SIDELIGHT
from benchmarks.report import Table, Target
from benchmarks.wire import PAIRS

_DEFAULT_PAGES = 3
_LARGE_PAGES = 10
_SNIPPET_CHARS = 200
_SECONDS = 5


async def search(lab):
    """GET /search, reading three pages that it has not seen."""
    columns = ["Pages", "Read", "Median, ms", "Slowest, ms", "CPU ms, workers included"]
    table = Table("`GET /search` with default settings, nothing cached", columns)
    peer = await lab.peer(SIDELIGHT)
    kinds = {"gone": "404", "typical": "150 KB", "large": "1.5 MB"} | ({"saved": "saved"} if lab.saved_pages else {})
    for kind, label in kinds.items():
        spent = await cost(peer, lambda peer, kind=kind: lab.client.search(peer, new_ticket(), kind), seconds=2)
        top = [result for found in spent.outcomes for result in found.results[:_DEFAULT_PAGES]]
        read = sum(len(result["content"]) > _SNIPPET_CHARS for result in top)
        if kind == "typical" and read < len(top):
            raise WrongReply(f"only {read} of {len(top)} pages were read")
        table.add(label, f"{read} of {len(top)}", spent.ms, max(found.ms for found in spent.outcomes), spent.cpu_ms)
    yield table


async def extraction(lab):
    """The gaps in other streams while ten large pages are extracted."""
    columns = ["Quiet p99, ms", "Extracting p99, ms", "Longest, ms", "p99 is longer by", "Ten pages take, ms"]
    table = Table("Gaps between tokens sent 10 ms apart, while ten 1.5 MB pages are extracted", columns)
    # No page may be spared by the time limit.
    async with lab.sidelight(pages={"count": _LARGE_PAGES, "timeout_ms": 120_000}) as peer:

        async def read_pages(peer):
            found = await lab.client.search(peer, new_ticket(), "large", count=_LARGE_PAGES)
            if sum(PAGE_MARK in result["content"] for result in found.results) != _LARGE_PAGES:
                raise WrongReply("not every page was read")
            return found

        quiet, _ = await _gaps_during(lab, peer, asyncio.sleep(_SECONDS))
        busy, spent = await _gaps_during(lab, peer, cost(peer, read_pages, rounds=1, seconds=_SECONDS))
    table.add(_p99(quiet), _p99(busy), max(busy), Target(_p99(busy) - _p99(quiet), "<", 20, " ms"), spent.ms)
    yield table


async def _gaps_during(lab, peer, work):
    """A stream of each pair runs for as long as the work does. Returns their gaps in ms, and the work's result."""
    task, gaps = asyncio.create_task(work), []

    async def keep_streaming(pair):
        while not task.done():
            turn = await lab.client.turn(peer, pair, Order(tokens=30, gap_ms=10))
            gaps.extend((later - earlier) * 1000 for earlier, later in pairwise(turn.token_times))

    await asyncio.gather(*map(keep_streaming, PAIRS))
    return gaps, await task


def _p99(values):
    return quantiles(values, n=100)[-1]
