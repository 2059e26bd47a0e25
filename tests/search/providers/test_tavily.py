import pytest

URL = "https://example.com/a"


async def test_request(vendor):
    seen = await vendor.full_request()
    assert (seen.method, seen.path) == ("POST", "/search")
    assert seen.headers["Authorization"] == "Bearer vendor-k3y"
    assert seen.json == {
        "query": "tides",
        "max_results": 7,
        "include_domains": ["a.test"],
        "exclude_domains": ["b.test"],
        "language": "de",
        "country": "austria",
        "safe_search": True,
        "time_range": "week",
    }
    assert "X-Tavily-Access-Mode" not in seen.headers


async def test_full_reply(vendor):
    hit = {"url": URL, "title": "A", "content": "Short", "published_date": "Sun, 01 Mar 2026 10:00:00 GMT"}
    reply = {"results": [hit | {"raw_content": None}, {"url": f"{URL}/b", "content": "Short", "raw_content": "Whole"}]}
    assert await vendor.results(reply) == [(URL, "A", "Short", "2026-03-01"), (f"{URL}/b", "", "Whole", None)]


@pytest.mark.parametrize(
    ("status", "body", "verdict"),
    [
        (200, {"results": []}, "no_results"),
        (401, {"detail": {"error": "Unauthorized"}}, "bad_key"),
        (432, {"detail": {"error": "Plan limit"}}, "no_credit"),
        (433, {"detail": {"error": "Pay-as-you-go limit"}}, "no_credit"),
        (429, {"error": {"retry_after_seconds": 60}}, "rate_limit"),
        (422, {"detail": [{"msg": "Field required"}]}, "misconfigured"),
    ],
)
async def test_empty_replies_and_errors(vendor, status, body, verdict):
    assert await vendor.verdict(body, status) == verdict


async def test_a_plan_without_safe_search_is_not_taken_for_a_bad_key(vendor):
    [attempt] = (await vendor.outcome({"detail": {"error": "safe_search needs another plan"}}, 403)).attempts
    assert attempt.outcome == "misconfigured"
    assert "search.safe_search" in attempt.detail


async def test_a_long_query_is_cut_between_words(vendor):
    seen = await vendor.request("spring tides " * 300)
    assert 387 < len(seen.json["query"]) <= 400
    assert seen.json["query"].endswith(("spring", "tides"))
