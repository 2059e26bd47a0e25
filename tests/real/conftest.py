import pytest

from tests.real.agents import ClaudeCode, Codex
from tests.real.sandbox import Sandbox
from tests.support.real_searx import real_searx


@pytest.fixture(params=["same", "chat"], ids=["native", "bridged"])
def api(request):
    """The test runs on a model of the client's own dialect, and again on one that speaks only Chat Completions."""
    return request.param


@pytest.fixture
async def url(sidelight, api):
    """The proxy, over the mock SearXNG."""
    return (await sidelight(upstream={"api": api})).url


@pytest.fixture
async def url_over_real_searx(sidelight, api, searx, exits, tmp_path):
    """The proxy, over Debian's searx. The `searx` fixture is then the web behind that."""
    engine = await exits.enter_async_context(real_searx(tmp_path, searx.url))
    search = {"providers": {"searxng": {"base_url": engine}}, "timeout_ms": 60_000}
    return (await sidelight(upstream={"api": api}, search=search)).url


@pytest.fixture
def sandbox(tmp_path):
    return Sandbox(tmp_path)


@pytest.fixture
def claude(sandbox):
    return ClaudeCode(sandbox)


@pytest.fixture
def codex(sandbox):
    return Codex(sandbox)
