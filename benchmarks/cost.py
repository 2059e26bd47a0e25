"""What one repeated piece of work costs each peer."""

import asyncio
import time
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Cost:
    cpu_ms: float
    """The mean, so that occasional work such as a ledger write or a garbage collection counts."""
    outcomes: list

    @property
    def ms(self):
        return median(outcome.ms for outcome in self.outcomes)


async def costs(peers, work, *, rounds=5, seconds=0.5):
    """By name. The peers take turns, so that a change in the machine's speed falls on all alike.

    In each round a peer runs `await work(peer)`, one at a time, at least once and for its share of `seconds`.
    """
    before = await _counters(peers)
    outcomes = {peer.name: [] for peer in peers}
    for peer in peers * rounds:
        deadline = time.monotonic() + seconds / rounds
        outcomes[peer.name].append(await work(peer))
        while time.monotonic() < deadline:
            outcomes[peer.name].append(await work(peer))
    after = await _counters(peers)
    return {name: Cost((after[name] - before[name]) / len(done), done) for name, done in outcomes.items()}


async def cost(peer, work, **amount):
    return (await costs([peer], work, **amount))[peer.name]


async def _counters(peers):
    readings = await asyncio.gather(*(peer.server.settled_cpu_ms() for peer in peers))
    return {peer.name: reading for peer, reading in zip(peers, readings, strict=True)}
