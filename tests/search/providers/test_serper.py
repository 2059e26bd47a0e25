import pytest

URL = "https://example.com/a"


async def test_request(vendor):
    seen = await vendor.full_request()
    assert (seen.method, seen.path) == ("POST", "/search")
    assert seen.headers["X-API-KEY"] == "vendor-k3y"
    assert seen.json == {"q": "tides site:a.test -site:b.test", "num": 7, "hl": "de", "gl": "at", "tbs": "qdr:w"}


async def test_full_reply(vendor):
    reply = {"organic": [{"link": URL, "title": "A", "snippet": "High water", "date": "2 days ago"}]}
    assert await vendor.results(reply) == [(URL, "A", "High water", "2 days ago")]


@pytest.mark.parametrize(
    ("status", "body", "verdict"),
    [
        (200, {"organic": []}, "no_results"),
        (200, {}, "no_results"),
        (403, {"message": "Unauthorized."}, "bad_key"),
        (400, {"message": "Not enough credits"}, "no_credit"),
        (400, {"message": "Query pattern not allowed"}, "misconfigured"),
        (429, {}, "rate_limit"),
    ],
)
async def test_empty_replies_and_errors(vendor, status, body, verdict):
    assert await vendor.verdict(body, status) == verdict


async def test_at_most_ten_results_from_any_allowed_site(vendor):
    vendor.rig.change(max_results=20)
    seen = await vendor.request(count=20, allowed=["a.test", "b.test"])
    assert seen.json == {"q": "tides (site:a.test OR site:b.test)", "num": 10}
