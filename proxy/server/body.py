"""Reads a request's JSON, within a bound on its decoded size."""

import asyncio
import gzip
import io
import sys
import zlib
from collections.abc import Callable

from aiohttp import web

from proxy.dialects.errors import ApiError, invalid
from proxy.jsonio import Json, loads

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def _inflate(body: bytes, most_bytes: int) -> bytes:
    inflater = zlib.decompressobj()
    decoded = inflater.decompress(body, most_bytes)
    if not inflater.eof and len(decoded) < most_bytes:
        raise EOFError
    return decoded


_DECODERS: dict[str, Callable[[bytes, int], bytes]] = {
    "gzip": lambda body, most_bytes: gzip.GzipFile(fileobj=io.BytesIO(body)).read(most_bytes),
    "zstd": lambda body, most_bytes: zstd.ZstdFile(io.BytesIO(body)).read(most_bytes),
    "deflate": _inflate,
}


async def read_json(request: web.BaseRequest, most_mb: int) -> tuple[bytes, Json]:
    """The decoded body, and the object in it."""
    most_bytes = most_mb << 20
    encoding = request.headers.get("Content-Encoding", "identity").strip().lower()
    if encoding != "identity" and encoding not in _DECODERS:
        raise ApiError(415, f"Content-Encoding {encoding[:40]!r} is not supported; use gzip, deflate, zstd or none")
    _check_size(request.content_length or 0, most_mb)
    await invite_body(request)
    chunks, size = [], 0
    while chunk := await request.content.readany():
        chunks.append(chunk)
        _check_size(size := size + len(chunk), most_mb)
    body = b"".join(chunks)
    if encoding != "identity":
        try:
            body = await asyncio.to_thread(_DECODERS[encoding], body, most_bytes + 1)
        except (OSError, EOFError, zlib.error, zstd.ZstdError):
            raise invalid(f"the request's body is not valid {encoding}") from None
        _check_size(len(body), most_mb)
    try:
        document = loads(body)
    except ValueError as error:
        raise invalid(f"the request's body is not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise invalid("the request's body should be a JSON object")
    return body, document


async def invite_body(request: web.BaseRequest) -> None:
    if request.headers.get("Expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        request.writer.output_size = 0


def _check_size(size: int, most_mb: int) -> None:
    if size > most_mb << 20:
        raise ApiError(413, f"the request is larger than {most_mb} MiB (listen.max_body_mb)", "request_too_large")
