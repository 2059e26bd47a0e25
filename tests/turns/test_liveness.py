"""Nothing waits that need not, and a client that leaves takes its work with it."""

import asyncio

from tests.support.grammar import parse_events
from tests.support.model import Call, Text, Wait, search
from tests.support.waiting import until


async def read_until(response, word):
    seen = b""
    async with asyncio.timeout(10):
        while word not in seen:
            chunk = await response.content.readany()
            assert chunk, seen
            seen += chunk
    return seen


def hold(searx):
    """Keeps every search waiting until the returned event is set."""
    released = asyncio.Event()

    async def slow(request):
        await released.wait()
        return await searx.answer(request)

    searx.handler = slow
    return released


async def test_every_round_streams_as_it_arrives(streaming_agent, model):
    first, second = asyncio.Event(), asyncio.Event()
    model.script([Text("Early"), Wait(first), search("tides")], [Text("Later"), Wait(second), Text("End")])
    async with (await streaming_agent()).post() as response:
        await read_until(response, b"Early")
        first.set()
        await read_until(response, b"Later")
        second.set()
        await read_until(response, b"End")


async def test_searches_start_before_the_round_ends_and_run_at_once(streaming_agent, model, searx):
    released, round_ends = hold(searx), asyncio.Event()
    model.script([Text("Hm"), Call("read", {"path": "a"}), search("one"), search("two"), Wait(round_ends)])
    agent = await streaming_agent()
    agent.tools = ["read"]
    async with agent.post() as response:
        await until(lambda: searx.open_requests == 2)
        if agent.shows_searches:
            await read_until(response, b"two")
        released.set()
        round_ends.set()
        await read_until(response, b'"read"')


async def test_heartbeats_fill_the_silence_before_the_model_and_during_a_search(streaming_agent, model, searx):
    released, prefilled = hold(searx), asyncio.Event()

    async def slow_to_start(request):
        await prefilled.wait()
        return await model.play(request)

    model.handler = slow_to_start
    model.script([search("tides")], [Text("Done.")])
    agent = await streaming_agent(listen={"heartbeat_ms": 20})
    beat = b"response.in_progress" if agent.path.endswith("responses") else b"ping"
    async with agent.post() as response:
        seen = await read_until(response, beat)
        prefilled.set()
        await until(lambda: searx.open_requests)
        seen += response.content.read_nowait()
        for _ in range(3):
            seen += await read_until(response, beat)
        released.set()
        seen += await response.content.read()
    assert "Done." in str(agent.check(parse_events(seen)))


async def test_a_client_that_leaves_cancels_the_model_and_the_search(streaming_agent, model, searx):
    hold(searx)
    model.script([Text("Hm"), search("tides"), Wait(asyncio.Event())])
    async with (await streaming_agent()).post() as response:
        await until(lambda: searx.open_requests and model.open_requests)
        response.close()
    await until(lambda: not searx.open_requests and not model.open_requests)
    assert len(model.bodies) == 1
