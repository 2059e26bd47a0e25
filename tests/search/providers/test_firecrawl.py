import pytest

URL = "https://example.com/a"


async def test_request(vendor):
    seen = await vendor.full_request()
    assert (seen.method, seen.path) == ("POST", "/v2/search")
    assert seen.headers["Authorization"] == "Bearer vendor-k3y"
    assert seen.json == {
        "query": "tides",
        "limit": 7,
        "includeDomains": ["a.test"],
        "country": "AT",
        "safe": True,
        "tbs": "qdr:w",
    }


async def test_full_reply(vendor):
    reply = {"success": True, "data": {"web": [{"url": URL, "title": "A", "description": "High water"}]}}
    assert await vendor.results(reply) == [(URL, "A", "High water", None)]


@pytest.mark.parametrize(
    ("status", "body", "verdict"),
    [
        (200, {"success": True, "data": {}}, "no_results"),
        (401, {"success": False, "error": "Unauthorized"}, "bad_key"),
        (402, {"success": False, "error": "Payment required"}, "no_credit"),
        (429, {"success": False, "error": "Slow down"}, "rate_limit"),
        (408, {"success": False, "error": "Timed out"}, "timeout"),
        (200, {"success": False, "error": "Broken"}, "unavailable"),
    ],
)
async def test_empty_replies_and_errors(vendor, status, body, verdict):
    assert await vendor.verdict(body, status) == verdict


async def test_a_long_query_is_cut_between_words(vendor):
    seen = await vendor.request("spring tides " * 300)
    assert 487 < len(seen.json["query"]) <= 500
    assert seen.json["query"].endswith(("spring", "tides"))


async def test_the_block_list_goes_when_there_is_no_allow_list(vendor):
    seen = await vendor.request(blocked=["b.test"])
    assert seen.json["excludeDomains"] == ["b.test"]
