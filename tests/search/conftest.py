import pytest

from tests.support.providers import Searching


@pytest.fixture
def searching(home, exits):
    def start(servers=None, store=None, **settings):
        rig = Searching(home, servers or {}, settings, store)
        exits.push_async_callback(rig.close)
        return rig

    return start


@pytest.fixture
def chain(serve, searching):
    """Mock SearXNGs named a, b, c in order. Each is a handler, or a handler and its config entry."""

    async def start(*members, **settings):
        servers, providers = {}, {}
        for name, member in zip("abc", members, strict=False):
            handler, entry = member if isinstance(member, tuple) else (member, {})
            servers[name] = await serve(handler)
            providers[name] = {"type": "searxng", "base_url": servers[name].url} | entry
        return searching(servers, providers=providers, **settings)

    return start
