import pytest

URL = "https://example.com/a"


async def test_request(vendor):
    seen = await vendor.full_request()
    assert (seen.method, seen.path) == ("POST", "/api/web_search")
    assert seen.headers["Authorization"] == "Bearer vendor-k3y"
    assert seen.json == {"query": "tides", "max_results": 7}


async def test_full_reply(vendor):
    reply = {"results": [{"url": URL, "title": "A", "content": "# Tides\n\n`<b>x</b>`"}]}
    assert await vendor.results(reply) == [(URL, "A", "# Tides\n\n`<b>x</b>`", None)]


@pytest.mark.parametrize(
    ("status", "body", "verdict"),
    [
        (200, {"results": None}, "no_results"),
        (401, {"error": "unauthorized"}, "bad_key"),
        (402, {"error": "payment required"}, "no_credit"),
        (429, {"error": "limit reached"}, "rate_limit"),
    ],
)
async def test_empty_replies_and_errors(vendor, status, body, verdict):
    assert await vendor.verdict(body, status) == verdict
