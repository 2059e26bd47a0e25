"""A client for each dialect that keeps a conversation as agents do, and reads every reply into one shape."""

import copy
import json
from dataclasses import dataclass, field

from tests.support import grammar
from tests.support.grammar import Failed

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}


@dataclass
class Reply:
    body: dict
    events: list
    text: str = ""
    searches: list = field(default_factory=list)
    """Each shown search, as (query, whether it succeeded)."""
    calls: list = field(default_factory=list)
    """Each call of a client's tool, as (id, name, arguments)."""
    cited: list = field(default_factory=list)
    stop: str = ""
    """done, tool or length."""
    usage: tuple = ()
    """Prompt, cached and output tokens."""


class Refused(Exception):
    def __init__(self, status, body, headers):
        super().__init__(status, body)
        self.status, self.body, self.headers = status, body, headers


class Agent:
    history_key = "messages"

    def __init__(self, http, url, stream=True, key="client-key"):
        self.http, self.url, self.stream = http, url, stream
        self.headers = {"Authorization": f"Bearer {key}"}
        self.history = []
        self.tools = []
        self.search = {}
        """The hosted tool's options. None declares no hosted tool."""

    def post(self, **fields):
        body = self.request() | {"model": "small-model", self.history_key: self.history, "stream": self.stream}
        return self.http.post(self.url + self.path, json=body | fields, headers=self.headers)

    async def say(self, text="When is high tide?", **fields):
        self.history.append({"role": "user", "content": text})
        return await self.go_on(**fields)

    async def go_on(self, **fields):
        async with self.post(**fields) as response:
            raw = await response.read()
        if response.status != 200:
            raise Refused(response.status, json.loads(raw), response.headers)
        assert response.content_type == ("text/event-stream" if self.stream else "application/json")
        events = grammar.parse_events(raw) if self.stream else []
        return self.read(Reply(self.check(copy.deepcopy(events)) if self.stream else json.loads(raw), events))

    async def failure(self, **fields):
        """The error that a turn ends in, whether it came as a status or as an event."""
        try:
            reply = await self.say(**fields)
        except Refused as refused:
            return refused.body["error"]
        except Failed as failed:
            return failed.error
        raise AssertionError(f"the turn succeeded: {reply.body}")


class MessagesAgent(Agent):
    path = "/v1/messages"
    check = staticmethod(grammar.messages_stream)
    limit_key = "max_tokens"
    shows_searches = True

    def request(self):
        tools = [{"name": name, "input_schema": SCHEMA} for name in self.tools]
        if self.search is not None:
            tools.append({"type": "web_search_20250305", "name": "web_search", **self.search})
        return {"max_tokens": 4000} | ({"tools": tools} if tools else {})

    def forcing_search(self):
        return {"type": "tool", "name": "web_search"}

    def read(self, reply):
        content, usage = reply.body["content"], reply.body["usage"]
        self.history.append({"role": "assistant", "content": content})
        results = {block["tool_use_id"]: block["content"] for block in content if "tool_use_id" in block}
        for block in content:
            reply.text += block.get("text", "")
            reply.cited += [citation.get("url") for citation in block.get("citations") or []]
            if block["type"] == "server_tool_use":
                reply.searches.append((block["input"].get("query", ""), "error_code" not in results[block["id"]]))
            elif block["type"] == "tool_use":
                reply.calls.append((block["id"], block["name"], block["input"]))
        reply.stop = {"end_turn": "done", "tool_use": "tool", "max_tokens": "length"}.get(reply.body["stop_reason"])
        cached = usage.get("cache_read_input_tokens", 0)
        reply.usage = usage["input_tokens"] + cached, cached, usage["output_tokens"]
        return reply

    def answer(self, reply, text="file contents"):
        results = [{"type": "tool_result", "tool_use_id": call[0], "content": text} for call in reply.calls]
        self.history.append({"role": "user", "content": results})


class ResponsesAgent(Agent):
    """Keeps history as Codex does: items in the order that they finish, and searches without their results."""

    path = "/v1/responses"
    check = staticmethod(grammar.responses_stream)
    history_key = "input"
    limit_key = "max_output_tokens"
    shows_searches = True

    def request(self):
        tools = [{"type": "function", "name": name, "parameters": SCHEMA} for name in self.tools]
        if self.search is not None:
            tools.append({"type": "web_search", "external_web_access": False, **self.search})
        return {"store": False, "tools": tools}

    def forcing_search(self):
        return {"type": "web_search"}

    def read(self, reply):
        finished = [event["item"] for event in reply.events if event["type"] == "response.output_item.done"]
        for item in finished or reply.body["output"]:
            is_search = item["type"] == "web_search_call"
            self.history.append({key: item[key] for key in ("type", "id", "status", "action")} if is_search else item)
        for item in reply.body["output"]:
            if item["type"] == "message":
                reply.text += item["content"][0]["text"]
                reply.cited += [note["url"] for note in item["content"][0]["annotations"]]
            elif item["type"] == "web_search_call":
                reply.searches.append((item["action"].get("query"), item["status"] == "completed"))
            elif item["type"] == "function_call":
                reply.calls.append((item["call_id"], item["name"], json.loads(item["arguments"])))
        reply.stop = "length" if reply.body["status"] == "incomplete" else "tool" if reply.calls else "done"
        usage = reply.body["usage"]
        reply.usage = usage["input_tokens"], usage["input_tokens_details"]["cached_tokens"], usage["output_tokens"]
        return reply

    def answer(self, reply, text="file contents"):
        self.history += [{"type": "function_call_output", "call_id": call[0], "output": text} for call in reply.calls]


class ChatAgent(Agent):
    path = "/v1/chat/completions"
    check = staticmethod(grammar.chat_stream)
    limit_key = "max_tokens"
    shows_searches = False

    def request(self):
        request = {"stream_options": {"include_usage": True}} if self.stream else {}
        if self.tools:
            request["tools"] = [{"type": "function", "function": {"name": n, "parameters": SCHEMA}} for n in self.tools]
        return request if self.search is None else request | {"web_search_options": self.search}

    def forcing_search(self):
        return "required"

    def read(self, reply):
        (choice,), usage = reply.body["choices"], reply.body["usage"]
        message = choice["message"]
        self.history.append({key: value for key, value in message.items() if key != "annotations"})
        reply.text = message["content"] or ""
        reply.cited = [note["url_citation"]["url"] for note in message.get("annotations", [])]
        for call in message.get("tool_calls", []):
            reply.calls.append((call["id"], call["function"]["name"], json.loads(call["function"]["arguments"])))
        reply.stop = {"stop": "done", "tool_calls": "tool", "length": "length"}[choice["finish_reason"]]
        cached = usage.get("prompt_tokens_details", {}).get("cached_tokens", 0)
        reply.usage = usage["prompt_tokens"], cached, usage["completion_tokens"]
        return reply

    def answer(self, reply, text="file contents"):
        self.history += [{"role": "tool", "tool_call_id": call[0], "content": text} for call in reply.calls]


PAIRS = {
    "messages": (MessagesAgent, "same"),
    "responses": (ResponsesAgent, "same"),
    "chat": (ChatAgent, "same"),
    "messages_on_chat": (MessagesAgent, "chat"),
    "responses_on_chat": (ResponsesAgent, "chat"),
}


def conversation(body):
    """What a model was sent, in any dialect."""
    return body.get("messages") or body["input"]


def tool_names(body):
    return [tool.get("function", tool)["name"] for tool in body.get("tools", [])]


def tool_results(body):
    """The text of each result that a model was sent, after checking that every call has one, in order."""
    calls, results = [], []
    for entry in conversation(body):
        blocks = entry["content"] if isinstance(entry.get("content"), list) else []
        calls += [block["id"] for block in blocks if block["type"] == "tool_use"]
        results += [(block["tool_use_id"], block["content"]) for block in blocks if block["type"] == "tool_result"]
        calls += [call["id"] for call in entry.get("tool_calls", [])]
        if entry.get("role") == "tool":
            results.append((entry["tool_call_id"], entry["content"]))
        elif entry.get("type") == "function_call":
            calls.append(entry["call_id"])
        elif entry.get("type") == "function_call_output":
            results.append((entry["call_id"], entry["output"]))
    assert calls == [call_id for call_id, _ in results]
    return [text for _, text in results]
