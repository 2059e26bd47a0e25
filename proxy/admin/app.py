"""The Admin UI's routes."""

from aiohttp import web

from proxy.admin.access import Access, add_security_headers
from proxy.admin.assets import asset
from proxy.runtime import Runtime


def create_app(runtime: Runtime, token: str) -> web.Application:
    app = web.Application(middlewares=[Access(token).check])
    app.on_response_prepare.append(add_security_headers)
    app.router.add_get("/", _page)
    return app


async def _page(request: web.Request) -> web.Response:
    return asset("index.html")
