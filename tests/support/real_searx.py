"""Debian's searx, SearXNG's predecessor, whose only engine asks a loopback fixture."""

import asyncio
import json
import os
import secrets
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import yaml

from tests.support.programs import end, require
from tests.support.servers import free_port
from tests.support.waiting import until

# `use_default_settings` crashes in this package, so the whole example is copied.
_EXAMPLE = Path("/usr/share/doc/searx/examples/settings.yml")


def searx_program():
    return require("searx-run", "apt-get install searx")


def searx_settings(port, engine_url):
    """`engine_url` is a `tests.support.servers.Searx`, which stands for the web."""
    settings = yaml.safe_load(_EXAMPLE.read_bytes())
    settings["server"] |= {"port": port, "bind_address": "127.0.0.1", "secret_key": secrets.token_hex()}
    engine = {"name": "fixture", "shortcut": "fx", "engine": "json_engine", "categories": "general", "timeout": 30}
    engine |= {"search_url": f"{engine_url}/?q={{query}}", "enable_http": True, "results_query": "results"}
    engine |= {"url_query": "url", "title_query": "title", "content_query": "content"}
    return settings | {"engines": [engine]}


@asynccontextmanager
async def real_searx(folder, engine_url):
    """Yields its base URL."""
    program, port = searx_program(), free_port()
    settings, log = folder / "searx.yml", folder / "searx.log"
    settings.write_text(json.dumps(searx_settings(port, engine_url)))
    environment = {"PATH": os.defpath, "SEARX_SETTINGS_PATH": str(settings)}
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(program, env=environment, stdout=output, stderr=output)
    try:
        await healthy(f"http://127.0.0.1:{port}/healthz", process, log)
        yield f"http://127.0.0.1:{port}"
    finally:
        await end(process)


async def healthy(url, process, log):
    async def answers():
        assert process.returncode is None, f"it ended:\n{log.read_text()}"
        try:
            async with aiohttp.request("GET", url) as response:
                return response.ok
        except aiohttp.ClientConnectionError:
            return False

    await until(answers, within_s=90)
