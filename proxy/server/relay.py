"""Requests and replies that pass byte for byte."""

from aiohttp import ClientResponse

from proxy.config.schema import Upstream
from proxy.server.body import invite_body
from proxy.server.exchange import Exchange
from proxy.upstream.client import BROKEN, read_error
from proxy.upstream.headers import end_to_end
from proxy.upstream.meter import Meter


async def relay(exchange: Exchange, upstream: Upstream | None = None, decoded_body: bytes | None = None) -> None:
    request, upstream = exchange.request, upstream or exchange.config.upstreams[0]
    headers = exchange.headers_for(upstream)
    if decoded_body is None:
        await invite_body(request)
    else:
        headers.popall("Content-Encoding", None)
        headers.popall("Content-Length", None)
    body = decoded_body or (request.content if request.body_exists else None)
    target = request.raw_path if request.raw_path.startswith("/") else request.rel_url.raw_path_qs
    async with await exchange.runtime.models.send(
        upstream, request.method, target, headers, body, decode=False
    ) as reply:
        if reply.status >= 400 and upstream.api_key and "Content-Encoding" not in reply.headers:
            await pass_refusal(exchange, reply, await read_error(reply, upstream))
        else:
            await pass_reply(exchange, reply)


async def pass_reply(exchange: Exchange, reply: ClientResponse, meter: Meter | None = None) -> None:
    """`meter` is given for a model round, whose reply the client library has decoded."""
    outlet, headers = exchange.outlet, end_to_end(reply.headers)
    if meter and headers.popall("Content-Encoding", None):
        headers.popall("Content-Length", None)
    await outlet.begin(reply.status, headers)
    while True:
        try:
            chunk = await reply.content.readany()
        except BROKEN:
            exchange.note += " broken off by the model server"
            outlet.break_off()
            outcome = "broken"
            break
        if not chunk:
            outcome = "ok"
            break
        if meter:
            meter.see(chunk)
        await outlet.write(chunk)
    if meter:
        meter.outcome = outcome


async def pass_refusal(exchange: Exchange, reply: ClientResponse, body: bytes) -> None:
    headers = end_to_end(reply.headers)
    headers.popall("Content-Encoding", None)
    headers.popall("Content-Length", None)
    await exchange.outlet.whole(reply.status, body, headers)
