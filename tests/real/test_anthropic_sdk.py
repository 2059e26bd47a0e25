import anthropic
import pytest
from aiohttp import web
from anthropic.types import Message

from tests.real.transcript import ANSWER, FINDING, QUERY, SOURCE, extends, holds, only_route, routes, searching_turn
from tests.support.model import Call, End, Text, Thinking, refuse, search

SEARCH = {"type": "web_search_20250305", "name": "web_search"}
QUESTION = {"role": "user", "content": "Why are there tides?"}


@pytest.fixture(params=[True, False], ids=["streamed", "whole"])
def ask(request):
    async def create(url, *messages, **fields):
        fields |= {"model": "small-model", "max_tokens": 1000, "messages": messages}
        async with anthropic.AsyncAnthropic(base_url=url, api_key="dummy", max_retries=0) as client:
            if request.param:
                async with client.messages.stream(**fields) as stream:
                    message = await stream.get_final_message()
            else:
                message = await client.messages.create(**fields)
        # The SDK builds its objects without checking them.
        Message.model_validate(message.to_dict())
        return message

    return create


def said(message):
    return {"role": "assistant", "content": message.content}


def text_of(blocks):
    return "".join(block.text for block in blocks if block.type == "text")


async def test_searches_cites_and_remembers(ask, url_over_real_searx, api, model, searx):
    look, answer = searching_turn()
    model.script([Thinking("Better look."), *look, End(100, 10)], [*answer, End(400, 20)], [Text("Still the moon.")])

    first = await ask(url_over_real_searx, QUESTION, tools=[SEARCH])
    second = await ask(url_over_real_searx, QUESTION, said(first), {"role": "user", "content": "Again."})

    thinking, preamble, call, result, *rest = first.content
    assert (thinking.thinking, preamble.text) == ("Better look.", "Let me look.")
    assert (call.type, call.name, call.input) == ("server_tool_use", "web_search", {"query": QUERY})
    assert result.tool_use_id == call.id
    assert [found.url for found in result.content] == [found["url"] for found in searx.results]
    assert text_of(rest) == ANSWER
    (citation,) = [citation for block in rest for citation in block.citations or []]
    assert (citation.url, citation.title) == (SOURCE, "Tides")
    assert citation.cited_text and citation.cited_text in FINDING
    assert first.stop_reason == "end_turn"
    assert (first.usage.input_tokens, first.usage.output_tokens) == (400, 30)
    assert first.usage.server_tool_use.web_search_requests == 1

    assert text_of(second.content) == "Still the moon."
    assert searx.queries == [QUERY]
    assert routes(model) == only_route(api, "/v1/messages")
    _, searched, next_turn = model.bodies
    assert holds(searched, FINDING)
    assert extends(next_turn, searched)
    assert not holds(next_turn, "encrypted_index")


async def test_a_search_beside_a_tool_call(ask, url, model):
    tools = [SEARCH, {"name": "note", "input_schema": {"type": "object"}}]
    model.script([search(QUERY), Call("note", {"text": "tides"})], [Text("Noted.")])

    first = await ask(url, QUESTION, tools=tools)
    (call,) = [block for block in first.content if block.type == "tool_use"]
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": "Saved."}]}
    second = await ask(url, QUESTION, said(first), result, tools=tools)

    assert (first.stop_reason, call.name, call.input) == ("tool_use", "note", {"text": "tides"})
    assert text_of(second.content) == "Noted."
    assert holds(model.bodies[-1], FINDING) and holds(model.bodies[-1], "Saved.")


async def test_a_failed_search(ask, url, model, searx):
    searx.handler = refuse(500, {})
    model.script([search(QUERY)], [Text("The web was not reached.")])

    _, result, answer = (await ask(url, QUESTION, tools=[SEARCH])).content

    assert result.content.error_code == "unavailable"
    assert answer.text == "The web was not reached."


async def test_fetches_a_page(ask, sidelight, api, model, serve):
    async def almanac(request):
        return web.Response(text="High water is at noon.")

    page = f"{(await serve(almanac)).url}/almanac"
    proxy = await sidelight(upstream={"api": api}, search={"pages": {"count": 0, "allow_private": ["127.0.0.1"]}})
    model.script([Call("web_fetch", {"url": page})], [Text("At noon.")], [Text("Still noon.")])
    question = {"role": "user", "content": f"Read {page} for me."}

    first = await ask(proxy.url, question, tools=[{"type": "web_fetch_20250910", "name": "web_fetch"}])
    await ask(proxy.url, question, said(first), {"role": "user", "content": "Again."})

    call, result, answer = first.content
    assert (call.name, result.content.url, answer.text) == ("web_fetch", page, "At noon.")
    assert result.content.content.source.data == "High water is at noon."
    assert first.usage.server_tool_use.web_fetch_requests == 1
    _, fetched, next_turn = model.bodies
    assert holds(fetched, "High water is at noon.")
    assert extends(next_turn, fetched)


async def test_the_models_refusal_is_raised(ask, url, model):
    model.script(refuse(429, {"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down."}}))

    with pytest.raises(anthropic.RateLimitError, match="Slow down"):
        await ask(url, QUESTION, tools=[SEARCH])


async def test_counts_tokens(url):
    async with anthropic.AsyncAnthropic(base_url=url, api_key="dummy") as client:
        counted = await client.messages.count_tokens(model="small-model", messages=[QUESTION], tools=[SEARCH])

    assert counted.input_tokens > 0
