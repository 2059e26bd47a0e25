import pytest

URL = "https://example.com/a"


async def test_request(vendor):
    seen = await vendor.full_request()
    assert (seen.method, seen.path) == ("POST", "/search")
    assert seen.headers["Authorization"] == "Bearer vendor-k3y"
    assert seen.json == {
        "query": "tides",
        "max_results": 7,
        "search_domain_filter": ["a.test"],
        "search_language_filter": ["de"],
        "country": "AT",
        "search_recency_filter": "week",
    }


async def test_full_reply(vendor):
    reply = {
        "results": [{"url": URL, "title": "A", "snippet": "High water", "date": None, "last_updated": "2026-03-01"}]
    }
    assert await vendor.results(reply) == [(URL, "A", "High water", "2026-03-01")]


@pytest.mark.parametrize(
    ("status", "body", "verdict"),
    [
        (200, {"results": []}, "no_results"),
        (401, {"error": {"type": "invalid_api_key"}}, "bad_key"),
        (401, {"error": {"type": "insufficient_quota"}}, "no_credit"),
        (429, {}, "rate_limit"),
        (400, {"error": {"message": "Bad filter"}}, "misconfigured"),
    ],
)
async def test_empty_replies_and_errors(vendor, status, body, verdict):
    assert await vendor.verdict(body, status) == verdict


async def test_the_block_list_goes_when_there_is_no_allow_list(vendor):
    seen = await vendor.request(blocked=["b.test"])
    assert seen.json["search_domain_filter"] == ["-b.test"]
