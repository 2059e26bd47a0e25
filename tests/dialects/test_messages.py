import json

import pytest
from aiohttp import web

from tests.support.agents import Refused, tool_names, tool_results
from tests.support.model import Call, End, Text, messages, raw, search

HOSTED_CALL = {"type": "server_tool_use", "id": "srvtoolu_01A", "name": "web_search", "input": {"query": "tides"}}
HOSTED_RESULT = {
    "type": "web_search_tool_result",
    "tool_use_id": "srvtoolu_01A",
    "content": [{"type": "web_search_result", "url": "https://a.example/", "title": "A", "encrypted_content": "Eq0x"}],
}


@pytest.fixture
async def agent(agent_for, model):
    model.script([search("tides")], [Text("Done.")])
    return await agent_for("messages")


@pytest.mark.parametrize("kind", ["web_search_20250305", "web_search_20260209", "web_search_29990101"])
async def test_every_version_of_the_tool_gives_the_native_blocks(agent, model, kind):
    nulls = dict.fromkeys(["max_uses", "allowed_domains", "blocked_domains", "user_location"])
    agent.search = {"type": kind, "cache_control": {"type": "ephemeral"}, **nulls}
    reply = await agent.say()
    call, result, _ = reply.body["content"]
    assert call["id"].startswith("srvtoolu_") and call["id"].replace("_", "").isalnum()
    assert result["content"][0].keys() == {"type", "url", "title", "encrypted_content", "page_age"}
    assert reply.body["usage"]["server_tool_use"] == {"web_search_requests": 1, "web_fetch_requests": 0}
    (tool,) = model.bodies[0]["tools"]
    assert (tool["cache_control"], tool["input_schema"]["required"]) == ({"type": "ephemeral"}, ["query"])
    assert "type" not in tool


async def test_max_uses_counts_only_the_searches_that_ran(agent, model, searx):
    model.script([search("one"), search("two")], [Text("Done.")])
    agent.search = {"max_uses": 1}
    reply = await agent.say()
    assert (reply.searches, searx.queries) == ([("one", True), ("two", False)], ["one"])
    assert reply.body["content"][3]["content"]["error_code"] == "max_uses_exceeded"
    assert reply.body["usage"]["server_tool_use"]["web_search_requests"] == 1


@pytest.mark.parametrize("lists", [{"allowed_domains": ["Example.ORG/"]}, {"blocked_domains": ["example.com/tides"]}])
async def test_domain_lists_are_enforced_on_the_results(agent, lists):
    agent.search = lists
    assert [hit["url"] for hit in (await agent.say()).body["content"][1]["content"]] == ["https://example.org/moon"]


async def test_the_users_country_reaches_the_provider(agent_for, model, searx):
    model.script([search("tides")], [Text("Done.")])
    agent = await agent_for("messages", search={"language": "de"})
    agent.search = {"user_location": {"type": "approximate", "country": "at"}}
    await agent.say()
    assert searx.requests[0].query["language"] == "de-AT"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_uses": "3"}, "max_uses"),
        ({"allowed_domains": "a.com"}, "allowed_domains"),
        ({"blocked_domains": ["*"]}, "'*'"),
    ],
)
async def test_a_bad_option_is_named(agent, model, options, cause):
    agent.search = options
    with pytest.raises(Refused) as refused:
        await agent.say()
    assert (refused.value.status, model.bodies) == (400, [])
    assert cause in refused.value.body["error"]["message"]


@pytest.mark.parametrize(
    ("limit", "thinking"), [(3000, {"type": "enabled", "budget_tokens": 1499}), (2100, {"type": "disabled"})]
)
async def test_the_thinking_budget_shrinks_with_the_limit(agent, model, limit, thinking):
    model.script([search("tides"), End(output_tokens=1500)], [Text("Done.")])
    await agent.say(max_tokens=limit, thinking={"type": "enabled", "budget_tokens": 2048})
    assert model.bodies[1]["thinking"] == thinking


async def test_unknown_fields_blocks_and_events_pass(agent, model):
    start, *_, delta, stop, _ = messages([], End(), "m")
    start["message"]["novel"] = 1
    delta["context_management"] = {"applied_edits": []}
    block = [
        {"type": "content_block_start", "index": 4, "content_block": {"type": "hologram", "depth": 3}},
        {"type": "content_block_delta", "index": 4, "delta": {"type": "future_delta", "light": "on"}},
        {"type": "content_block_stop", "index": 4},
    ]
    model.script(raw(start, {"type": "novel_event", "x": 1}, *block, delta, stop))
    reply = await agent.say(novel_field={"a": 1})
    assert model.bodies[0]["novel_field"] == {"a": 1}
    assert (reply.body["novel"], reply.body["content"]) == (1, [{"type": "hologram", "depth": 3, "light": "on"}])
    assert {"type": "novel_event", "x": 1} in reply.events and "context_management" in reply.events[-2]


async def test_a_reused_index_and_a_missing_stop_are_mended(agent, model):
    start, *thought, _, _, _, _ = messages([Text("One.")], End(), "m")
    _, *rest, _ = messages([Text("Two.")], End(), "m")
    model.script(raw(start, *thought, *rest))
    assert [block["text"] for block in (await agent.say()).body["content"]] == ["One.", "Two."]


async def test_the_hosted_apis_blocks_fall_back_to_title_and_url(agent, model):
    cited = {
        "type": "text",
        "text": "So.",
        "citations": [{"type": "web_search_result_location", "encrypted_index": "E"}],
    }
    agent.history = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": [HOSTED_CALL, HOSTED_RESULT, cited]},
    ]
    await agent.say()
    assert "A\nhttps://a.example/" in tool_results(model.bodies[0])[0]
    assert model.bodies[0]["messages"][3]["content"] == [{"type": "text", "text": "So."}]


async def test_the_hosted_apis_blocks_go_back_to_it_untouched(agent_for, model):
    agent = await agent_for("messages", upstream={"intercept": False})
    agent.history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": [HOSTED_CALL, HOSTED_RESULT]}]
    await agent.say()
    assert model.bodies[0]["messages"] == agent.history[:3]


@pytest.mark.parametrize("answered_later", [True, False])
async def test_a_call_that_its_own_message_does_not_answer(agent, model, answered_later):
    agent.history = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": [HOSTED_CALL, {"type": "tool_use", "id": "t1", "name": "read", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1", "content": "file"}]},
        {"role": "assistant", "content": [HOSTED_RESULT] * answered_later + [{"type": "text", "text": "So."}]},
    ]
    await agent.say()
    ours, theirs = tool_results(model.bodies[0])
    assert ("a.example" in ours, ours.startswith("Error"), theirs) == (answered_later, not answered_later, "file")


@pytest.mark.parametrize("damage", ["sl1.!!!", "sl1.AAAA", "sl1.W10=", "sl1.eyJ0ZXh0Ijo3fQ==", "sl2.e30="])
async def test_a_damaged_envelope_falls_back_to_title_and_url(agent, model, damage):
    await agent.say()
    agent.history[1]["content"][1]["content"][0]["encrypted_content"] = damage
    await agent.say("More.")
    assert "Tides\nhttps://example.com/tides\n" in tool_results(model.bodies[2])[0]


async def test_an_envelope_of_version_one_opens(agent, model):
    sealed = "sl1.eyJ0ZXh0IjoiWzFdIEFcbmh0dHBzOi8vYS5leGFtcGxlL1xuS2VwdC4iLCJwYXNzYWdlcyI6W1syNSwzMF1dfQ=="
    call = HOSTED_CALL | {"id": "srvtoolu_sl1s000000000000000000000000_callZ3a0"}
    result = HOSTED_RESULT | {
        "tool_use_id": call["id"],
        "content": [HOSTED_RESULT["content"][0] | {"encrypted_content": sealed}],
    }
    agent.history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": [call, result]}]
    model.script([Text("See https://a.example")])
    reply = await agent.say()
    assert model.bodies[0]["messages"][1]["content"][0]["id"] == "call:0"
    assert reply.body["content"][0]["citations"][0]["cited_text"] == "Kept."


async def test_deferred_tools_become_plain_ones(agent, model):
    reference = {
        "type": "tool_result",
        "tool_use_id": "t1",
        "content": [{"type": "tool_reference", "tool_name": "WebSearch"}],
    }
    agent.history = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "t1", "name": "ToolSearch", "input": {}}]},
        {"role": "user", "content": [reference]},
    ]
    model.script([Text("Done.")])
    await agent.go_on(tools=[{"name": "WebSearch", "input_schema": {}, "defer_loading": True}])
    assert model.bodies[0]["tools"] == [{"name": "WebSearch", "input_schema": {}}]
    assert "WebSearch is loaded" in tool_results(model.bodies[0])[0][0]["text"]


async def test_count_tokens_gets_the_same_rewrite_and_never_searches(agent, model, searx):
    await agent.say()
    agent.path = "/v1/messages/count_tokens?beta=true"
    async with agent.post() as response:
        assert await response.json() == {"input_tokens": 42}
    assert model.requests[-1].target == agent.path
    assert (tool_results(model.bodies[2]), tool_names(model.bodies[2])) == (
        tool_results(model.bodies[1]),
        ["web_search"],
    )
    assert searx.queries == ["tides"]


@pytest.mark.parametrize("pair", ["messages", "messages_on_chat"])
async def test_count_tokens_is_estimated_where_the_server_cannot_count(agent_for, serve, pair):
    async def missing(request):
        return web.Response(status=404, text="404 page not found")

    agent = await agent_for(pair, upstream={"base_url": (await serve(missing)).url})
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "A" * 900_000}}
    agent.history = [{"role": "user", "content": [{"type": "text", "text": "word " * 4000}, image]}]
    agent.path += "/count_tokens"
    async with agent.post() as response:
        assert 5600 < json.loads(await response.read())["input_tokens"] < 10_000


async def test_unknown_keys_on_a_call_of_our_tool_go_back_to_the_model(agent, model):
    *events, _ = messages([search("tides")], End(), "m")
    events[1]["content_block"]["thought_signature"] = "c2ln"
    model.script(raw(*events), [Text("Done.")])
    await agent.say()
    await agent.say("More.")
    assert [body["messages"][1]["content"][0]["thought_signature"] for body in model.bodies[1:]] == ["c2ln"] * 2


async def test_an_id_that_anthropic_would_refuse_is_not_sent_to_it(agent, agent_for, model):
    model.script([Call("web_search", {"query": "tides"}, "functions.web_search:0")], [Text("Done.")])
    await agent.say()
    agent.url = (await agent_for("messages", upstream={"intercept": False})).url
    await agent.say("More.")
    assert model.bodies[2]["messages"][1]["content"][0]["id"].replace("_", "").isalnum()
