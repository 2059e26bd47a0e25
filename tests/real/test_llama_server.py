"""Search turns on a real llama-server. The model is far too small to answer well: this proves the wire."""

import asyncio
from pathlib import Path

import anthropic
import openai
import pytest

from tests.support.programs import end
from tests.support.real_searx import healthy
from tests.support.servers import free_port

LLAMA = Path(__file__).parents[2] / ".cache" / "llama"
QUESTION = [{"role": "user", "content": "Call web_search once, with the query: ocean tides"}]
TOKENS = 150

pytestmark = [
    pytest.mark.skipif(not (LLAMA / "model.gguf").exists(), reason="optional: run tests/real/install_llama.sh"),
    pytest.mark.timeout(900),
]


@pytest.fixture
async def llama(exits, tmp_path):
    port, log = free_port(), tmp_path / "llama.log"
    command = [LLAMA / "bin" / "llama-server", "--offline", "--model", LLAMA / "model.gguf", "--port", port]
    command += ["--jinja", "--chat-template-file", Path(__file__).with_name("chatml.jinja")]
    command += ["--temp", 0, "--ctx-size", 4096, "--parallel", 1, "--threads", 1]
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(*map(str, command), env={}, stdout=output, stderr=output)
    exits.push_async_callback(end, process)
    await healthy(f"http://127.0.0.1:{port}/health", process, log)
    return f"http://127.0.0.1:{port}"


async def rounds_of(proxy):
    """The prompt size of each model round, oldest first."""
    entries = await proxy.runtime.store.recent(["model"], 20)
    assert {entry.outcome for entry in entries} == {"ok"}
    return [entry.input_tokens for entry in reversed(entries)]


async def test_a_messages_turn(sidelight, llama, api, searx):
    proxy = await sidelight(upstream={"base_url": llama, "api": api})
    tool = {"type": "web_search_20250305", "name": "web_search", "max_uses": 1}

    async with (
        anthropic.AsyncAnthropic(base_url=proxy.url, api_key="dummy", max_retries=0) as client,
        client.messages.stream(
            model="small",
            max_tokens=TOKENS,
            messages=QUESTION,
            tools=[tool],
            tool_choice={"type": "any", "disable_parallel_tool_use": True},
        ) as stream,
    ):
        message = await stream.get_final_message()

    call, result = [block for block in message.content if block.type != "text"][:2]
    assert (call.type, len(searx.queries)) == ("server_tool_use", 1)
    assert [found.url for found in result.content] == [found["url"] for found in searx.results]
    assert "text" in [block.type for block in message.content[message.content.index(result) :]]
    before, after, *_ = await rounds_of(proxy)
    assert after > before


async def test_a_responses_turn_through_the_bridge(sidelight, llama, searx):
    proxy = await sidelight(upstream={"base_url": llama, "api": "chat"})

    async with openai.AsyncOpenAI(base_url=f"{proxy.url}/v1", api_key="dummy", max_retries=0) as client:
        stream = await client.responses.create(
            model="small",
            max_output_tokens=TOKENS,
            input=QUESTION,
            tools=[{"type": "web_search"}],
            tool_choice="required",
            parallel_tool_calls=False,
            max_tool_calls=1,
            stream=True,
        )
        *_, closing = [event async for event in stream]

    call = next(item for item in closing.response.output if item.type == "web_search_call")
    assert (call.status, len(searx.queries)) == ("completed", 1)
    assert "message" in [item.type for item in closing.response.output[closing.response.output.index(call) :]]
    before, after, *_ = await rounds_of(proxy)
    assert after > before
