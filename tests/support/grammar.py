"""The grammar of each dialect's stream. Every streamed reply in the suite goes through one of these checks.

Each takes the events, and returns what they add up to, or raises Failed if the stream ends in an error event.
A fault of structure is an AssertionError. Deltas that do not add up are a ValueError.
"""

import json


class Failed(Exception):
    def __init__(self, error):
        super().__init__(error)
        self.error = error


def parse_events(stream):
    text = stream.decode()
    assert text.endswith("\n\n")
    assert len(text.splitlines()) == text.count("\n"), "a character that text readers take for a line break"
    events = []
    for frame in text.split("\n\n")[:-1]:
        fields = dict(line.split(": ", 1) for line in frame.split("\n") if not line.startswith(":"))
        if fields:
            event = fields["data"] if fields["data"] == "[DONE]" else json.loads(fields["data"])
            assert fields.get("event") == (event.get("type") if isinstance(event, dict) else None)
            events.append(event)
    return events


DELTAS = {
    "text": {"text_delta", "citations_delta"},
    "thinking": {"thinking_delta", "signature_delta"},
    "tool_use": {"input_json_delta"},
    "server_tool_use": {"input_json_delta"},
}


def messages_stream(events):
    events = [event for event in events if event["type"] != "ping"]
    kinds = [event["type"] for event in events]
    if "error" in kinds:
        assert kinds.index("error") == len(kinds) - 1 and "message_stop" not in kinds
        raise Failed(events[-1]["error"])
    assert (kinds[0], *kinds[-2:]) == ("message_start", "message_delta", "message_stop")
    assert [kinds.count(kind) for kind in ("message_start", "message_delta", "message_stop")] == [1, 1, 1]
    message, open_blocks = events[0]["message"], {}
    assert {"input_tokens", "output_tokens"} <= message["usage"].keys()
    for event in events:
        index = event.get("index")
        if event["type"] == "content_block_start":
            assert index == len(message["content"])
            message["content"].append(event["content_block"])
            open_blocks[index] = ""
        elif event["type"] == "content_block_delta":
            block, delta = message["content"][index], dict(event["delta"])
            assert index in open_blocks and delta.pop("type") in DELTAS.get(block["type"], {"future_delta"})
            open_blocks[index] += delta.pop("partial_json", "")
            if "citation" in delta:
                block.setdefault("citations", []).append(delta.pop("citation"))
            for key, piece in delta.items():
                block[key] = block.get(key, "") + piece
        elif event["type"] == "content_block_stop" and (arguments := open_blocks.pop(index)):
            message["content"][index]["input"] = json.loads(arguments)
    assert not open_blocks
    calls = [block["id"] for block in message["content"] if block["type"] == "server_tool_use"]
    assert calls == [block["tool_use_id"] for block in message["content"] if "tool_use_id" in block]
    return message | events[-2]["delta"] | {"usage": message["usage"] | events[-2]["usage"]}


def responses_stream(events):
    kinds = [event["type"].removeprefix("response.") for event in events]
    assert kinds[0] == "created" and kinds.count("created") == 1
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert len({event["response"]["id"] for event in events if "response" in event}) == 1
    assert [kind for kind in kinds if kind in ("completed", "incomplete", "failed")] == [kinds[-1]]
    response = events[-1]["response"]
    if kinds[-1] == "failed":
        raise Failed(response["error"])
    added, done, texts, notes = [], {}, {}, {}
    for kind, event in zip(kinds, events, strict=True):
        index = event.get("output_index")
        if kind == "output_item.added":
            assert index == len(added) and event["item"]["id"] not in [item["id"] for item in added]
            added.append(event["item"])
        elif index is not None:
            assert index not in done and (event.get("item_id") or event["item"]["id"]) == added[index]["id"]
            if kind == "output_item.done":
                assert event["item"].get("call_id") == added[index].get("call_id")
                done[index] = event["item"]
            elif kind == "output_text.delta":
                texts[index] = texts.get(index, "") + event["delta"]
            elif kind == "output_text.annotation.added":
                notes.setdefault(index, []).append(event["annotation"])
    assert response["output"] == [done[index] for index in range(len(added))]
    for index, text in texts.items():
        part = (done[index]["content"] or [{}])[0]
        if (part.get("text"), part.get("annotations")) != (text, notes.get(index, [])):
            raise ValueError(f"the deltas do not add up to {part}")
    usage = response["usage"]
    assert usage["total_tokens"] == usage["input_tokens"] + usage["output_tokens"]
    return response


def chat_stream(events):
    if "error" in events[-1]:
        raise Failed(events[-1]["error"])
    *chunks, last = events
    assert last == "[DONE]" and len({chunk["id"] for chunk in chunks}) == 1
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    assert [bool(choice["finish_reason"]) for choice in choices] == [False] * (len(choices) - 1) + [True]
    assert ["role" in choice["delta"] for choice in choices] == [True] + [False] * (len(choices) - 1)
    message = {"content": None}
    for choice in choices:
        for key, value in choice["delta"].items():
            if key == "tool_calls":
                for call in value:
                    assert call.pop("index") == len(message.setdefault(key, []))
                    message[key].append(call)
            elif value:
                message[key] = message[key] + value if message.get(key) else value
    choice = {"message": message, "finish_reason": choices[-1]["finish_reason"]}
    return {"id": chunks[0]["id"], "choices": [choice], "usage": chunks[-1].get("usage")}
