import openai
import pytest
from openai.types.chat import ChatCompletion
from openai.types.responses import ResponseOutputItem
from pydantic import TypeAdapter

from tests.real.transcript import ANSWER, FINDING, QUERY, SOURCE, history, holds, only_route, routes, searching_turn
from tests.support.model import Call, End, Text, refuse, search

SEARCH = {"type": "web_search"}
NOTE = {"name": "note", "parameters": {"type": "object", "properties": {}}, "strict": True}
QUESTION = {"role": "user", "content": "Why are there tides?"}
AGAIN = {"role": "user", "content": "Again."}


@pytest.fixture(params=[True, False], ids=["streamed", "whole"])
def streamed(request):
    return request.param


@pytest.fixture
async def client(url, exits):
    return await exits.enter_async_context(openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0))


@pytest.fixture
def respond(client, streamed):
    async def create(*items, **fields):
        fields |= {"model": "small-model", "input": items}
        if streamed:
            async with client.responses.stream(**fields) as stream:
                response = await stream.get_final_response()
        else:
            response = await client.responses.create(**fields)
        # The SDK builds its objects without checking them.
        TypeAdapter(list[ResponseOutputItem]).validate_python(response.to_dict(warnings=False)["output"])
        return response

    return create


@pytest.fixture
def complete(client, streamed):
    async def create(*messages, **fields):
        fields |= {"model": "small-model", "messages": messages, "web_search_options": {}}
        if streamed:
            async with client.chat.completions.stream(**fields) as stream:
                completion = await stream.get_final_completion()
        else:
            completion = await client.chat.completions.create(**fields)
        (choice,) = ChatCompletion.model_validate(completion.to_dict(warnings=False)).choices
        return choice

    return create


async def test_searches_cites_and_remembers(respond, api, model, searx):
    look, answer = searching_turn()
    model.script([*look, End(100, 10)], [*answer, End(400, 20)], [Text("Still the moon.")])

    first = await respond(QUESTION, tools=[SEARCH], include=["web_search_call.action.sources"], store=False)
    second = await respond(QUESTION, *first.output, AGAIN, store=False)

    _, call, message = first.output
    assert (call.type, call.status, call.action.query) == ("web_search_call", "completed", QUERY)
    assert [source.url for source in call.action.sources] == [found["url"] for found in searx.results]
    (part,) = message.content
    (citation,) = part.annotations
    assert (part.text, citation.url, citation.title) == (ANSWER, SOURCE, "Tides")
    assert SOURCE in part.text[citation.start_index : citation.end_index]
    assert (first.usage.input_tokens, first.usage.output_tokens, first.usage.total_tokens) == (400, 30, 430)

    assert second.output_text == "Still the moon."
    assert searx.queries == [QUERY]
    assert routes(model) == only_route(api, "/v1/responses")
    _, searched, next_turn = model.bodies
    assert holds(searched, FINDING)
    assert history(searched)[-1] in history(next_turn)


async def test_previous_response_id_brings_the_results(respond, model):
    model.script(*searching_turn(), [Text("Still the moon.")])

    first = await respond(QUESTION, tools=[SEARCH])
    second = await respond(AGAIN, tools=[SEARCH], previous_response_id=first.id)

    assert second.output_text == "Still the moon."
    assert all(holds(model.bodies[-1], text) for text in (QUESTION["content"], FINDING, ANSWER, "Again."))


async def test_a_search_beside_a_function_call(respond, model):
    tools = [SEARCH, {"type": "function", **NOTE}]
    model.script([search(QUERY), Call("note", {})], [Text("Noted.")])

    first = await respond(QUESTION, tools=tools)
    (call,) = [item for item in first.output if item.type == "function_call"]
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "Saved."}
    second = await respond(QUESTION, *first.output, result, tools=tools)

    assert (call.name, second.output_text) == ("note", "Noted.")
    assert holds(model.bodies[-1], FINDING) and holds(model.bodies[-1], "Saved.")


async def test_the_models_refusal_is_raised(respond, model):
    model.script(refuse(429, {"error": {"type": "rate_limit_error", "message": "Slow down."}}))

    with pytest.raises(openai.RateLimitError, match="Slow down"):
        await respond(QUESTION, tools=[SEARCH])


async def test_a_chat_completion_searches_and_cites(complete, model):
    model.script([search(QUERY)], [Text(ANSWER)])

    choice = await complete(QUESTION)

    assert (choice.finish_reason, choice.message.content, choice.message.tool_calls) == ("stop", ANSWER, None)
    assert [annotation.url_citation.url for annotation in choice.message.annotations] == [SOURCE]
    assert holds(model.bodies[-1], FINDING)


async def test_a_chat_search_beside_a_tool_call(complete, model):
    tools = [{"type": "function", "function": NOTE}]
    model.script([search(QUERY), Call("note", {})], [Text("Noted.")])

    first = await complete(QUESTION, tools=tools)
    (call,) = first.message.tool_calls
    result = {"role": "tool", "tool_call_id": call.id, "content": "Saved."}
    second = await complete(QUESTION, first.message, result, tools=tools)

    assert (first.finish_reason, call.function.name, second.message.content) == ("tool_calls", "note", "Noted.")
    assert holds(model.bodies[-1], FINDING) and holds(model.bodies[-1], "Saved.")
