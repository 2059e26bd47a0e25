"""What a Chat model is sent, and what comes back, when no search is involved."""

import json

import pytest
from aiohttp import web

from tests.support.agents import Refused, tool_names
from tests.support.model import Call, Text, raw

PNG = "data:image/png;base64,AAAA"
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
IMAGE_PART = {"type": "image_url", "image_url": {"url": PNG}}
SCHEMA = {"type": "object", "properties": {}}


@pytest.fixture
async def claude(agent_for):
    agent = await agent_for("messages_on_chat")
    agent.search = None
    return agent


@pytest.fixture
async def codex(agent_for):
    agent = await agent_for("responses_on_chat")
    agent.search = None
    return agent


def text(words):
    return {"type": "text", "text": words}


def call(call_id, name="read", arguments="{}"):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


async def test_a_messages_conversation(claude, model):
    pdf = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBE"}}
    note = {"type": "document", "title": "Note", "source": {"type": "text", "data": "Plain."}}
    uses = [{"type": "tool_use", "id": f"t{n}", "name": "read", "input": {}} for n in (1, 2)]
    results = [
        {"type": "tool_result", "tool_use_id": "t2", "content": "No such file", "is_error": True},
        {"type": "tool_result", "tool_use_id": "t1", "content": [text("A picture."), IMAGE]},
    ]
    claude.history = [
        {"role": "system", "content": "Early rule."},
        {"role": "user", "content": [note, pdf]},
        {"role": "assistant", "content": [text("Reading."), *uses]},
        {"role": "user", "content": results},
        {"role": "system", "content": [text("Late rule.")]},
    ]
    claude.headers = {"x-api-key": "client-key", "anthropic-version": "2023-06-01"}
    await claude.go_on(system=[text("x-anthropic-billing-header: cch=1;"), text("Be brief.")])
    file = {"type": "file", "file": {"filename": "document.pdf", "file_data": "data:application/pdf;base64,JVBE"}}
    assert model.bodies[0]["messages"] == [
        {"role": "system", "content": "Be brief.\n\nEarly rule."},
        {"role": "user", "content": [text("Note"), text("Plain."), file]},
        {"role": "assistant", "content": "Reading.", "tool_calls": [call("t1"), call("t2")]},
        {"role": "tool", "tool_call_id": "t1", "content": "A picture."},
        {"role": "tool", "tool_call_id": "t2", "content": "Error:\nNo such file"},
        {"role": "user", "content": [IMAGE_PART, text("Late rule.")]},
    ]
    headers = model.requests[0].headers
    assert (headers["Authorization"], "x-api-key" in headers) == ("Bearer client-key", False)


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({"stop_sequences": ["END"], "temperature": 0}, {"stop": ["END"], "temperature": 0}),
        ({"thinking": {"type": "adaptive"}, "output_config": {"effort": "max"}}, {"reasoning_effort": "high"}),
        ({"thinking": {"type": "disabled"}, "output_config": {"effort": "low"}}, {}),
        ({"thinking": {"type": "enabled", "budget_tokens": 2000}}, {"reasoning_effort": "low"}),
        ({"tool_choice": {"type": "any"}, "metadata": {"user_id": "u"}, "context_management": {}}, {}),
        (
            {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
            {"response_format": {"type": "json_schema", "json_schema": {"name": "output", "schema": SCHEMA}}},
        ),
        (
            {
                "tools": [{"name": "read", "input_schema": SCHEMA | {"$schema": "x"}, "defer_loading": True}],
                "tool_choice": {"type": "any", "disable_parallel_tool_use": True},
            },
            {
                "tools": [{"type": "function", "function": {"name": "read", "description": "", "parameters": SCHEMA}}],
                "tool_choice": "required",
                "parallel_tool_calls": False,
            },
        ),
    ],
)
async def test_messages_options(claude, model, given, sent):
    await claude.say("Hi", **given)
    always = {"model": "small-model", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 4000}
    assert model.bodies[0] == always | {"stream": True, "stream_options": {"include_usage": True}} | sent


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        ({"finish_reason": "content_filter"}, "refusal"),
        ({"finish_reason": "stop", "stop_reason": "END"}, "stop_sequence"),
    ],
)
async def test_stop_reasons_and_estimated_usage(claude, model, ending, reason):
    model.script(raw({"choices": [{"delta": {"content": "Hello there."}, **ending}]}))
    reply = await claude.say("word " * 1000)
    assert reply.body["stop_reason"] == reason and reply.usage[0] > 1000 and reply.usage[2] > 0


async def test_arguments_that_are_not_json_are_kept_for_the_model_to_see(claude, model):
    model.script([Call("read", "{path: a}")])
    assert (await claude.say()).calls[0][2] == {"invalid_json": "{path: a}"}


async def test_a_responses_conversation(codex, model):
    codex.history = [
        {"role": "developer", "content": [{"type": "input_text", "text": "Rule one."}]},
        {"type": "message", "role": "user", "content": [{"type": "input_image", "image_url": PNG, "detail": "auto"}]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hmm."}], "content": None},
        {"type": "function_call", "call_id": "c1", "name": "read", "arguments": "{}"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Reading."}]},
        {"type": "function_call", "call_id": "c2", "name": "read", "arguments": "{broken"},
        {"role": "developer", "content": "Late rule."},
        {"type": "function_call_output", "call_id": "c1", "output": [{"type": "input_image", "image_url": PNG}]},
        {"type": "function_call_output", "call_id": "orphan", "output": "Stray."},
    ]
    wanted = {"type": "json_schema", "name": "n", "schema": SCHEMA, "strict": True}
    await codex.go_on(instructions="Be brief.", text={"format": wanted}, reasoning={"effort": "low"})
    calls = [call("c1"), call("c2", arguments='{"invalid_json":"{broken"}')]
    assert model.bodies[0]["messages"] == [
        {"role": "system", "content": "Be brief.\n\nRule one."},
        {"role": "user", "content": [IMAGE_PART]},
        {"role": "assistant", "content": "Reading.", "reasoning_content": "Hmm.", "tool_calls": calls},
        {"role": "tool", "tool_call_id": "c1", "content": "The result is attached below."},
        {"role": "tool", "tool_call_id": "c2", "content": "The call was interrupted and has no result."},
        {
            "role": "user",
            "content": [IMAGE_PART, text("Late rule."), text("The result of an earlier tool call:"), text("Stray.")],
        },
    ]
    assert model.bodies[0]["response_format"]["json_schema"] == {"name": "n", "schema": SCHEMA, "strict": True}
    assert model.bodies[0]["reasoning_effort"] == "low"


async def test_custom_namespace_and_searched_tools(codex, model):
    patch = {
        "type": "custom",
        "name": "apply_patch",
        "format": {"type": "grammar", "syntax": "lark", "definition": "start: x"},
    }
    space = {"type": "namespace", "name": "mcp__files__", "tools": [{"type": "function", "name": "list"}]}
    finder = {"type": "tool_search", "execution": "client", "parameters": SCHEMA}
    codex.history = [{"type": "additional_tools", "role": "developer", "tools": [space]}]
    calls = [
        Call("apply_patch", {"input": '*** "Patch"\n'}),
        Call("mcp__files__list", {}),
        Call("tool_search", {"query": "q"}),
    ]
    model.script(calls, [Text("Done.")])
    custom, spaced, searched = (await codex.say(tools=[patch, finder])).body["output"]
    assert tool_names(model.bodies[0]) == ["apply_patch", "tool_search", "mcp__files__list"]
    assert "start: x" in model.bodies[0]["tools"][0]["function"]["description"]
    assert (custom["type"], custom["input"], custom["id"][:4]) == ("custom_tool_call", '*** "Patch"\n', "ctc_")
    assert (spaced["namespace"], spaced["name"]) == ("mcp__files__", "list")
    assert (searched["type"], searched["arguments"]) == ("tool_search_call", {"query": "q"})

    codex.history += [
        {"type": "custom_tool_call_output", "call_id": custom["call_id"], "output": "Patched."},
        {"type": "function_call_output", "call_id": spaced["call_id"], "output": "a b"},
        {
            "type": "tool_search_output",
            "call_id": searched["call_id"],
            "tools": [{"type": "function", "name": "found"}],
        },
    ]
    await codex.go_on(tools=[patch, finder])
    _, said, *results = model.bodies[1]["messages"]
    assert [(c["function"]["name"], json.loads(c["function"]["arguments"])) for c in said["tool_calls"]] == [
        (made.name, made.arguments) for made in calls
    ]
    assert [result["content"] for result in results] == ["Patched.", "a b", "These tools are loaded: found"]
    assert tool_names(model.bodies[1])[-1] == "found"


async def test_text_that_resumes_after_a_call_is_a_new_item(codex, model):
    codex.tools = ["read"]
    model.script([Text("Before."), Call("read", {"path": "a"}), Text("After.")])
    assert [item["type"] for item in (await codex.say()).body["output"]] == ["message", "function_call", "message"]


@pytest.mark.parametrize(
    ("pair", "fields", "named"),
    [
        ("messages", {"tools": [{"type": "bash_20250124", "name": "bash"}]}, "bash_20250124"),
        ("messages", {"messages": [{"role": "user", "content": [{"type": "hologram"}]}]}, "hologram"),
        ("messages", {"messages": [{"role": "user", "content": [{"type": "image"}]}]}, "source"),
        ("responses", {"tools": [{"type": "code_interpreter"}]}, "code_interpreter"),
        ("responses", {"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "f"}]}]}, "input_file"),
        ("responses", {"input": [{"type": "item_reference", "id": "msg_theirs"}]}, "msg_theirs"),
        ("responses", {"previous_response_id": "resp_theirs"}, "resp_theirs"),
    ],
)
async def test_what_cannot_be_translated_is_named(agent_for, model, pair, fields, named):
    with pytest.raises(Refused) as refused:
        await (await agent_for(f"{pair}_on_chat")).say(**fields)
    assert (refused.value.status, model.bodies) == (400, [])
    assert named in refused.value.body["error"]["message"]


async def test_errors_are_in_the_clients_format(claude, model):
    async def gateway(request):
        return web.Response(status=503, text="<h1>Down</h1>")

    model.script(gateway)
    with pytest.raises(Refused) as refused:
        await claude.say()
    assert refused.value.body == {"type": "error", "error": {"type": "api_error", "message": "<h1>Down</h1>"}}


@pytest.mark.parametrize("pair", ["messages_on_chat", "responses_on_chat"])
async def test_recurring_ids_are_unique_for_the_client_and_the_backends_own_for_it(agent_for, model, pair):
    model.script([Call("read", {"path": "a"}, "functions.read:0")])
    agent, seen = await agent_for(pair), set()
    agent.tools = ["read"]
    for _ in range(3):
        reply = await agent.go_on()
        agent.answer(reply)
        seen.add(reply.calls[0][0])
    assert len(seen) == 3 and all(call_id.replace("_", "").isalnum() for call_id in seen)
    assert [m["tool_call_id"] for m in model.bodies[2]["messages"] if m["role"] == "tool"] == ["functions.read:0"] * 2
