"""The ways in which Chat backends stream, through the Chat turn and both bridges."""

import json

import pytest

from tests.support.model import Text, raw


@pytest.fixture(params=["chat", "messages_on_chat", "responses_on_chat"])
async def agent(request, agent_for):
    agent = await agent_for(request.param)
    agent.tools = ["read", "read_all"]
    return agent


def chunk(finish_reason=None, **delta):
    return {"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def part(name=None, arguments=None, **fields):
    return fields | {"function": {"name": name, "arguments": arguments}}


def play(*fragments, finish_reason="tool_calls"):
    chunks = [chunk(tool_calls=fragment if isinstance(fragment, list) else [fragment]) for fragment in fragments]
    return raw(
        *chunks, chunk(finish_reason), {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 2}}, "[DONE]"
    )


A, B = '{"path":"a"}', '{"path":"b"}'
ONE_CALL = {
    "a new id on every fragment": [
        part("read", index=0, id="1"),
        part("", '{"path"', index=0, id="2"),
        part("", ':"a"}', index=0, id="3"),
    ],
    "a new index on every fragment": [
        part("read", index=0, id="1"),
        part("", '{"path"', index=1),
        part("", ':"a"}', index=2),
    ],
    "the name in two pieces": [part("re", index=0, id="1"), part("ad", index=0), part(None, A, index=0)],
    "the name in every chunk": [part("read", '{"path"', index=0, id="1"), part("read", ':"a"}', index=0, id="1")],
    "a new id and a new index on every fragment": [
        part("read", '{"path"', index=0, id="1"),
        part("", ':"a"}', index=1, id="2"),
    ],
    "the name last": [part("", A, index=0, id="1"), part("read", index=0)],
    "arguments as an object": [part("read", {"path": "a"}, index=0, id="1")],
    "empty arguments first": [part("read", "{}", index=0, id="1"), part(None, A, index=0)],
    "no index": [part("read", '{"path"', id="1"), part(None, ':"a"}')],
    "the whole call twice": [part("read", A, index=0, id="1")] * 2,
}
TWO_CALLS = {
    "all at index 0": [part("read", A, index=0, id="1"), part("read", B, index=0, id="2")],
    "no index and no id": [part("read", A), part("read", B)],
    "no index, matched by id": [
        part("read", "{", id="1"),
        part("read", "{", id="2"),
        part(None, A[1:], id="1"),
        part(None, B[1:], id="2"),
    ],
    "both in one delta": [[part("read", A, index=0, id="1"), part("read", B, index=1, id="2")]],
    "interleaved": [part("read", "{", index=0, id="1"), part("read", B, index=1, id="2"), part(None, A[1:], index=0)],
    "one id for both": [part("read", A, index=0, id="call_0"), part("read", B, index=1, id="call_0")],
}


@pytest.mark.parametrize("quirk", [*ONE_CALL, *TWO_CALLS])
async def test_calls_are_assembled(agent, model, quirk):
    model.script(play(*(ONE_CALL | TWO_CALLS)[quirk]))
    reply = await agent.say()
    paths = ["a"] if quirk in ONE_CALL else ["a", "b"]
    assert [call[1:] for call in reply.calls] == [("read", {"path": path}) for path in paths]
    assert (len({call[0] for call in reply.calls}), reply.stop, reply.usage) == (len(paths), "tool", (9, 0, 2))


async def test_whose_tool_it_is_waits_for_the_whole_name(agent, model, searx):
    pieces = [part("web_", index=0, id="1"), part("search", index=0), part(None, '{"query":"tides"}', index=0)]
    model.script(play(*pieces, finish_reason="stop"), [Text("Done.")])
    assert ((await agent.say()).text, searx.queries) == ("Done.", ["tides"])


async def test_a_call_with_no_arguments(agent, model):
    model.script(play(part("read_all", "", index=0, id="1"), finish_reason="stop"))
    reply = await agent.say()
    assert ([call[1:] for call in reply.calls], reply.stop) == ([("read_all", {})], "tool")


async def test_a_clients_call_cut_off_by_length_is_dropped(agent, model):
    model.script(play(part("read", A, index=0, id="1"), part("read", '{"pa', index=1, id="2"), finish_reason="length"))
    reply = await agent.say()
    assert ([call[2] for call in reply.calls], reply.stop) == ([{"path": "a"}], "length")


async def test_empty_values_change_nothing(agent, model):
    thoughts = [
        chunk(reasoning_content="Hm", content=""),
        chunk(content="", tool_calls=[]),
        chunk(reasoning_content="m."),
    ]
    model.script(raw(*thoughts, chunk(content="Hi", tool_calls=[], reasoning_content=None), chunk("stop", content=".")))
    reply = await agent.say()
    assert reply.text == "Hi." and len(reply.body.get("content") or reply.body.get("output") or "12") == 2


@pytest.mark.parametrize("ending", [[chunk("stop")], ["[DONE]"]])
async def test_either_ending_is_enough(agent, model, ending):
    model.script(raw(b": OPENROUTER PROCESSING\n\n", chunk(content="Hi."), *ending))
    reply = await agent.say()
    assert (reply.text, reply.stop) == ("Hi.", "done")


async def test_neither_ending_is_an_error(agent, model):
    model.script(raw(chunk(content="Hi")))
    assert "before it was complete" in (await agent.failure())["message"]


async def test_vllms_error_object(agent, model):
    model.script(raw(chunk(content="Hi"), {"object": "error", "message": "Out of memory.", "code": 500}))
    assert (await agent.failure())["message"] == "Out of memory."


@pytest.mark.parametrize("beside_client_call", [False, True])
@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
async def test_reasoning_and_signatures_are_echoed_as_they_came(agent, model, field, beside_client_call):
    signed = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    details = [{"type": "reasoning.text", "index": 0, "text": piece} for piece in ("Hm", "m.")]
    calls = [part("web_search", '{"query":"tides"}', index=0, id="1", **signed)]
    calls += [part("read", A, index=1, id="2", **signed)] * beside_client_call
    thoughts = [chunk(**{field: detail["text"]}, reasoning_details=[detail]) for detail in details]
    model.script(raw(*thoughts, chunk(tool_calls=calls), chunk("tool_calls")), [Text("Done.")])
    reply = await agent.say()
    if beside_client_call:
        agent.answer(reply)
        await agent.go_on()
    said = model.bodies[1]["messages"][1]
    assert said.keys() == {"role", "content", "tool_calls", "reasoning_details", field}
    assert (said[field], said["reasoning_details"]) == ("Hmm.", [details[0] | {"text": "Hmm."}])
    assert [(call["id"], call["extra_content"]) for call in said["tool_calls"]] == [
        (call["id"], signed["extra_content"]) for call in calls
    ]
    assert "sl1" not in json.dumps(model.bodies[1])


@pytest.mark.parametrize(("name", "path"), [("read", "a" * 5000), ("undeclared", "a")])
async def test_whole_calls_without_ids_stay_apart(agent, model, name, path):
    model.script(play(part(name, json.dumps({"path": path})), part("read", B)))
    assert [call[1:] for call in (await agent.say()).calls] == [(name, {"path": path}), ("read", {"path": "b"})]


async def test_a_chat_clients_custom_call_passes(agent_for, model):
    call = {"id": "1", "type": "custom", "custom": {"name": "patch", "input": "{}"}}
    model.script(play({"index": 0, **call}, {"index": 0, "custom": {"input": " more"}}))
    async with (await agent_for("chat", stream=False)).post() as response:
        (sent,) = (await response.json())["choices"][0]["message"]["tool_calls"]
    assert sent == call | {"custom": {"name": "patch", "input": "{} more"}}
