"""Start-up and idle memory."""

import asyncio
import time
from statistics import median

from benchmarks.client import WrongReply
from benchmarks.orders import RESULT_MARK, new_ticket, query_for
from benchmarks.peers import LITELLM, RELAY, SIDELIGHT, SIDELIGHT_COMMAND
from benchmarks.processes import environment
from benchmarks.report import Table, Target, ratio
from benchmarks.wire import PAIRS
from tests.support.programs import run_program

_STARTS = {RELAY: 3, SIDELIGHT: 5, LITELLM: 2}
_COMMAND_RUNS = 5


async def start_up(lab):
    """Start-up, and the idle memory of the server process and its workers."""
    start_s, idle_mb, used_mb, workers_mb = {}, {}, {}, {}
    # The shared peers have started by then, so that no start here pays for compiling or for a cold disk.
    for shared in await lab.peers(*_STARTS):
        name, starts = shared.name, []
        for _ in range(_STARTS[name]):
            async with lab.fresh(name) as peer:
                await asyncio.sleep(1)
                await peer.server.until_idle()
                starts.append(peer.server.start_s)
                idle_mb[name], workers_mb[name] = peer.server.memory_mb(), peer.server.workers_memory_mb()
                for pair in PAIRS:
                    await lab.client.turn(peer, pair, declare=False)
                used_mb[name] = peer.server.memory_mb()
        start_s[name] = median(starts)

    table = Table("Start-up and memory", ["", *_STARTS, "Less than LiteLLM"])
    for label, figures, goal in (("Start-up, s", start_s, 8), ("Idle server process, MB", idle_mb, 4)):
        less = Target(ratio(figures.get(LITELLM), figures[SIDELIGHT]), "≥", goal, "×")
        table.add(label, *map(figures.get, _STARTS), less)
    table.add("After a turn of each pair, MB", *map(used_mb.get, _STARTS), None)
    workers = (" + ".join(f"{mb:.0f}" for mb in workers_mb.get(name, [])) or None for name in _STARTS)
    table.add("Idle workers, MB", *workers, None)
    yield table


async def commands(lab):
    """How long the commands take, from start to exit."""
    folder, ticket = lab.folder(), new_ticket()
    lab.configure(folder)
    table = Table("Commands", ["Command", "Time, ms"])
    for label, expected in {
        "--version": "sidelight",
        "--help": "serve",
        "secrets list": "",
        "approvals": "",
        "usage": "",
        "search QUERY --json": RESULT_MARK + ticket,
    }.items():
        arguments = [query_for(ticket) if word == "QUERY" else word for word in label.split()]
        times = []
        for _ in range(_COMMAND_RUNS):
            started = time.monotonic()
            finished = await run_program(SIDELIGHT_COMMAND, *arguments, env=environment(folder), cwd=folder)
            times.append((time.monotonic() - started) * 1000)
            if finished.status or expected not in finished.stdout:
                raise WrongReply(f"sidelight {label}: {finished}")
        table.add(f"`sidelight {label}`", median(times))
    yield table
