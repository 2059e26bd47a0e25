"""Loopback servers for tests."""

import json
import socket
from dataclasses import dataclass

from aiohttp import web
from multidict import CIMultiDict


@dataclass
class Seen:
    method: str
    path: str
    target: str
    query: dict
    headers: CIMultiDict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Server:
    """Answers every request with `await handler(request)`, and keeps what it saw in `requests`."""

    def __init__(self, handler=None):
        self.handler = handler
        self.requests = []
        self.open_requests = 0
        self.url = None

    async def start(self):
        app = web.Application(client_max_size=1 << 28)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(
            app, handler_cancellation=True, shutdown_timeout=0.05, access_log=None, auto_decompress=False
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def stop(self):
        await self._runner.cleanup()

    async def _handle(self, request):
        body = await request.read()
        headers = CIMultiDict(request.headers)
        self.requests.append(Seen(request.method, request.path, request.raw_path, dict(request.query), headers, body))
        self.open_requests += 1
        try:
            return await self.handler(request)
        finally:
            self.open_requests -= 1


class Searx(Server):
    """Answers as SearXNG does. Set `results`, or `handler` for anything else."""

    def __init__(self):
        super().__init__(self.answer)
        self.results = [
            {"url": "https://example.com/tides", "title": "Tides", "content": "The moon pulls the sea twice a day."},
            {"url": "https://example.org/moon", "title": "The Moon", "content": "It orbits in about 27 days."},
        ]

    @property
    def queries(self):
        return [seen.query.get("q") for seen in self.requests]

    async def answer(self, request):
        return web.json_response({"query": request.query.get("q"), "results": self.results, "unresponsive_engines": []})


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
