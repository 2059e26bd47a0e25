from datetime import UTC, datetime, timedelta

import pytest

URL = "https://example.com/a"


async def test_request(vendor):
    seen = await vendor.full_request()
    since = datetime.now(UTC).date() - timedelta(7)
    assert (seen.method, seen.path) == ("POST", "/search")
    assert seen.headers["x-api-key"] == "vendor-k3y"
    assert seen.json == {
        "query": "tides",
        "numResults": 7,
        "includeDomains": ["a.test"],
        "userLocation": "AT",
        "moderation": True,
        "startPublishedDate": f"{since}T00:00:00.000Z",
        "contents": {"highlights": True},
    }


async def test_full_reply(vendor):
    hit = {"url": URL, "title": None, "highlights": ["High", "Low"], "publishedDate": "2026-03-01T00:00:00.000Z"}
    reply = {"results": [hit, {"url": f"{URL}/b", "title": "B", "text": "The page."}]}
    assert await vendor.results(reply) == [(URL, "", "High\nLow", "2026-03-01"), (f"{URL}/b", "B", "The page.", None)]


@pytest.mark.parametrize(
    ("status", "body", "verdict"),
    [
        (200, {"results": []}, "no_results"),
        (401, {"error": "Invalid API key"}, "bad_key"),
        (402, {"tag": "NO_MORE_CREDITS"}, "no_credit"),
        (429, {"error": "Slow down"}, "rate_limit"),
        (400, {"tag": "INVALID_REQUEST_BODY"}, "misconfigured"),
    ],
)
async def test_empty_replies_and_errors(vendor, status, body, verdict):
    assert await vendor.verdict(body, status) == verdict


async def test_the_block_list_goes_when_there_is_no_allow_list(vendor):
    seen = await vendor.request(blocked=["b.test"])
    assert seen.json["excludeDomains"] == ["b.test"]


async def test_a_huge_text_is_cut_to_the_passages_that_answer(vendor):
    text = "Nothing of note happened here today.\n\n" * 4000 + "The tides turn at noon.\n\n" + "Nor here.\n\n" * 2000
    vendor.rig.change(pages={"count": 0, "timeout_ms": 60_000})
    [result] = (await vendor.outcome({"results": [{"url": URL, "text": text}]})).results
    assert sum(map(len, result.content)) <= 3000
    assert "turn at noon" in "".join(result.content)


async def test_page_text_is_asked_for_only_when_pages_are_read(vendor):
    vendor.rig.change(pages={"count": 3})
    assert "text" in (await vendor.request()).json["contents"]
    assert "text" not in (await vendor.request(read_pages=False)).json["contents"]
