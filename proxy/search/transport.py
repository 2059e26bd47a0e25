"""HTTP for provider calls: through the outbound proxy, with no redirects, no cookies and a cap on the reply.

Endpoints come from the operator, so private addresses are fine here.
"""

import asyncio
import os
import ssl
from urllib.parse import urlencode
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from proxy import __version__, jsonio
from proxy.config.hosts import is_loopback
from proxy.search.failure import Failure
from proxy.search.reply import Reply
from proxy.search.vendor import Request

_MOST_REPLY_MIB = 8
_HEADERS = {"User-Agent": f"Sidelight/{__version__}", "Accept": "application/json"}


class Transport:
    def __init__(self) -> None:
        self._proxies = getproxies_environment()
        self._session: aiohttp.ClientSession | None = None

    async def send(self, request: Request, timeout_ms: int) -> Reply:
        """Raises Failure, in words that hold no URL."""
        try:
            async with asyncio.timeout(timeout_ms / 1000):
                return await self._exchange(request)
        except TimeoutError:
            raise Failure("timeout", f"no answer within search.timeout_ms ({timeout_ms} ms)") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _failure(error) from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _exchange(self, request: Request) -> Reply:
        url = URL(request.url).extend_query(request.params)
        headers, body = CIMultiDict(_HEADERS), None
        if request.form is not None:
            headers["Content-Type"], body = "application/x-www-form-urlencoded", urlencode(request.form).encode()
        elif request.json is not None:
            headers["Content-Type"], body = "application/json", jsonio.dumps(request.json)
        headers.update(request.headers)
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
            )
        async with self._session.request(
            request.method, url, headers=headers, data=body, allow_redirects=False, proxy=self._proxy_for(url)
        ) as response:
            content = bytearray()
            async for chunk in response.content.iter_any():
                content += chunk
                if len(content) > _MOST_REPLY_MIB << 20:
                    raise Failure("unavailable", f"the reply is larger than {_MOST_REPLY_MIB} MiB")
            return Reply(response.status, response.headers, bytes(content))

    def _proxy_for(self, url: URL) -> str | None:
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if not proxy or is_loopback(url.host or "") or proxy_bypass_environment(f"{url.host}:{url.port}", self._proxies):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"


def _failure(error: Exception) -> Failure:
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return Failure("unavailable", f"the outbound proxy answered HTTP {error.status}; check HTTPS_PROXY and NO_PROXY")
    if isinstance(error, ssl.SSLError):
        cause = "TLS failed; check the address's scheme, or name a private authority in SSL_CERT_FILE"
        return Failure("misconfigured", cause, str(error))
    if isinstance(error, aiohttp.ClientConnectorError):
        whom = "the outbound proxy " if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
        unresolved = isinstance(error, aiohttp.ClientConnectorDNSError)
        why = "the name does not resolve" if unresolved else os.strerror(error.errno) if error.errno else "no route"
        cause = f"cannot connect to {whom}{error.host}:{error.port} ({why}); check the address and that it is running"
        return Failure("unavailable", cause)
    if isinstance(error, ValueError):
        return Failure("misconfigured", "the request cannot be sent; check the address, the key and any outbound proxy")
    return Failure("unavailable", f"the connection broke or the reply was garbled ({type(error).__name__})")
