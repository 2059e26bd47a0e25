"""Worker processes, each doing one job at a time.

The standard library's pools can't end one stuck worker without failing every job, and their workers outlive a parent
that is killed.
"""

import asyncio
import logging
import os
import pickle
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from proxy.pages.jobs import REPLY_SIZE, REQUEST_SIZES, Job, Reply
from proxy.pages.problems import Unreadable

log = logging.getLogger("sidelight")

# -P: the working directory may be someone else's project, with a `proxy` package of its own.
# -W: a library's warnings about a page are no use to the operator.
_COMMAND = (sys.executable, "-P", "-W", "ignore", "-m", "proxy.pages.worker")
# Most jobs that lose their caller are about to finish, which is cheaper than a new process.
_GRACE_S = 0.25
_START_S = 60
_FAILURES = (OSError, EOFError, RuntimeError)  # uvloop raises RuntimeError for a write to a closed pipe.


@dataclass(frozen=True, slots=True)
class _Order:
    job: Job
    chunks: Sequence[bytes]
    deadline: float
    reply: asyncio.Future[Reply]


class Pool:
    def __init__(self, size: int | None = None) -> None:
        self.size = size or min(max(os.cpu_count() or 2, 2), 4)
        self._waiting: dict[asyncio.Future[Reply], _Order] = {}
        self._ordered = asyncio.Event()
        self._keepers: list[asyncio.Task[None]] = []
        self._warnings: set[str] = set()

    def start(self) -> None:
        if not self._keepers:
            self._keepers = [asyncio.create_task(self._keep_worker()) for _ in range(self.size)]

    async def run(self, job: Job, deadline: float, chunks: Sequence[bytes] = ()) -> Reply:
        """Raises Unreadable, or TimeoutError at `deadline` on the loop's clock."""
        self.start()
        order = _Order(job, chunks, deadline, asyncio.get_running_loop().create_future())
        self._waiting[order.reply] = order
        self._ordered.set()
        try:
            async with asyncio.timeout_at(deadline):
                reply = await order.reply
        finally:
            self._waiting.pop(order.reply, None)
        if reply.warning and reply.warning not in self._warnings:
            self._warnings.add(reply.warning)
            log.warning("%s", reply.warning)
        if reply.problem:
            raise reply.problem
        return reply

    async def close(self) -> None:
        keepers, self._keepers = self._keepers, []
        for keeper in keepers:
            keeper.cancel()
        await asyncio.gather(*keepers, return_exceptions=True)

    async def _keep_worker(self) -> None:
        while True:
            try:
                await self._run_worker()
            except _FAILURES as error:
                log.error("a page worker could not start: %r", error)
                await asyncio.sleep(5)

    async def _run_worker(self) -> None:
        """Returns when the worker has crashed or got stuck, and is gone."""
        pipe = asyncio.subprocess.PIPE
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        process = await asyncio.create_subprocess_exec(*_COMMAND, stdin=pipe, stdout=pipe, env=environment)
        ended = asyncio.create_task(process.wait())
        try:
            async with asyncio.timeout(_START_S):
                await _receive(process)
            while order := await self._next_order(ended):
                if not await _carry_out(order, process):
                    break
            log.warning("a page worker crashed or ran out of time, and is being replaced")
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            # Reading to the end lets the pipes close, which `wait` waits for.
            await process.communicate()
            await ended

    async def _next_order(self, ended: asyncio.Task[int]) -> _Order | None:
        while not self._waiting and not ended.done():
            self._ordered.clear()
            await _first_of(asyncio.create_task(self._ordered.wait()), ended)
        return None if ended.done() else self._waiting.pop(next(iter(self._waiting)))


async def _first_of(task: asyncio.Task[object], other: asyncio.Future[object]) -> None:
    try:
        await asyncio.wait((task, other), return_when=asyncio.FIRST_COMPLETED)
    finally:
        task.cancel()


async def _carry_out(order: _Order, process: asyncio.subprocess.Process) -> bool:
    """Whether the worker is fit for another job."""
    exchange = asyncio.create_task(_exchange(order, process))
    reply = None
    try:
        await asyncio.wait((exchange, order.reply), return_when=asyncio.FIRST_COMPLETED)
        with suppress(*_FAILURES):
            reply = await asyncio.wait_for(exchange, _GRACE_S)
    finally:
        exchange.cancel()
        if not order.reply.done():
            order.reply.set_result(reply or Reply(problem=Unreadable("the page's reader crashed")))
    return reply is not None


async def _exchange(order: _Order, process: asyncio.subprocess.Process) -> Reply:
    assert process.stdin
    job = pickle.dumps((order.job, order.deadline - asyncio.get_running_loop().time()))
    process.stdin.write(REQUEST_SIZES.pack(len(job), sum(map(len, order.chunks))) + job)
    for chunk in order.chunks:
        await process.stdin.drain()
        process.stdin.write(chunk)
    return await _receive(process)


async def _receive(process: asyncio.subprocess.Process) -> Reply:
    assert process.stdout
    (size,) = REPLY_SIZE.unpack(await process.stdout.readexactly(REPLY_SIZE.size))
    reply: Reply = pickle.loads(await process.stdout.readexactly(size))
    return reply
