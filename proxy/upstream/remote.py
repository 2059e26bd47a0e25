"""A model server, as one client request reaches it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import ClientResponse
from multidict import CIMultiDict

from proxy import sse
from proxy.config.schema import Upstream
from proxy.dialects.dialect import Dialect
from proxy.dialects.errors import ApiError
from proxy.dialects.model import Events
from proxy.jsonio import Json, dumps, loads_object
from proxy.upstream.advice import advise
from proxy.upstream.client import BROKEN, ModelClient, failure_of, read_bounded, read_error
from proxy.upstream.headers import end_to_end
from proxy.upstream.meter import Meter
from proxy.values import Caller, Entry

_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed", sse.DONE["type"])
# Time for the end of the body to follow the last event, which lets the connection be used again.
_LINGER_S = 0.05
_DESCRIBES_BODY = ("content-length", "content-encoding", "content-type", "etag", "content-md5", "date", "server")


@dataclass(slots=True)
class RemoteModel:
    client: ModelClient
    upstream: Upstream
    dialect: Dialect
    headers: CIMultiDict[str]
    query: str
    caller: Caller
    record: Callable[[Entry], None]
    reply_headers: CIMultiDict[str] = field(default_factory=CIMultiDict)
    """Those of the latest reply that still hold once we have rewritten its body."""

    def encode(self, request: Json) -> bytes:
        return dumps(request | {"model": self.upstream.model} if self.upstream.model else request)

    async def post(self, body: bytes, subpath: str = "") -> ClientResponse:
        target = f"/v1{self.dialect.path}{subpath}{self.query}"
        return await self.client.send(self.upstream, "POST", target, self.headers, body)

    async def refusal(self, reply: ClientResponse) -> bytes:
        body = await read_error(reply, self.upstream)
        await advise(self.client, self.upstream, self.dialect, self.caller.model, reply.status, body)
        return body

    async def ask(self, request: Json) -> Events:
        """Goes by the reply's bytes, not its Content-Type: servers stream without one, and answer whole unasked."""
        meter = Meter(self.upstream, self.caller)
        try:
            async with await self.post(self.encode(request)) as reply:
                self.reply_headers = end_to_end(reply.headers)
                for name in _DESCRIBES_BODY:
                    self.reply_headers.popall(name, None)
                if reply.status >= 300:
                    raise ApiError.from_reply(reply.status, await self.refusal(reply))
                read = reply.content.readany
                chunk = await read()
                while chunk.isspace():
                    # DeepSeek and OpenRouter keep a whole reply alive with blank lines.
                    chunk = await read()
                if chunk.lstrip().startswith(b"{"):
                    events = self._events_of(chunk + await read_bounded(reply, sse.MAX_EVENT_BYTES), meter)
                    yield events
                    return
                framer = sse.Framer()
                while chunk:
                    meter.see(chunk)
                    if events := framer.feed(chunk):
                        is_last = events[-1].get("type") in _LAST_EVENTS
                        yield events
                        if is_last:
                            await _linger(reply)
                            break
                    try:
                        chunk = await read()
                    except BROKEN as error:
                        if isinstance(error, TimeoutError):
                            raise
                        # The reader of the events knows whether the reply was complete.
                        break
                if events := framer.close():
                    yield events
                meter.outcome = "ok"
        except ApiError as error:
            meter.outcome = f"http_{error.status}"
            raise
        except sse.StreamError as error:
            meter.outcome = "garbled"
            raise ApiError(502, f"the model server's stream is garbled: {error}") from None
        except BROKEN as error:
            meter.outcome = "broken"
            raise failure_of(self.upstream, error) from None
        finally:
            self.record(meter.entry())

    def _events_of(self, body: bytes, meter: Meter) -> list[Json]:
        meter.see(body)
        if (whole := loads_object(body)) is None:
            raise ApiError(502, "the model server's reply is not valid JSON")
        meter.outcome = "ok"
        return self.dialect.events_of(whole)


async def _linger(reply: ClientResponse) -> None:
    if not reply.content.is_eof():
        with suppress(*BROKEN):
            async with asyncio.timeout(_LINGER_S):
                await reply.content.wait_eof()
