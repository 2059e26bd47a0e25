import pytest

ANTHROPIC_KEY = {"x-api-key": "sk-ant-api03-abc"}


@pytest.fixture
def ask(sidelight, http):
    async def ask(headers, path="/v1/models", method="GET", data=None, **sections):
        service = await sidelight(**sections)
        async with http.request(method, service.url + path, headers=headers, data=data) as response:
            return response

    return ask


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:8787"},
        {"Host": "localhost.rebound.example"},
        {"Origin": "https://page.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
@pytest.mark.parametrize("path", ["/v1/models", "/search?q=a", "/metrics"])
async def test_a_web_page_is_refused(ask, model, searx, headers, path):
    assert ((await ask(headers, path)).status, model.requests, searx.requests) == (403, [], [])


@pytest.mark.parametrize(
    "host", ["localhost:1", "[::1]:1", "172.17.0.1:8787", "HOST.docker.internal:8787", "llm.corp.example"]
)
async def test_local_container_and_allowed_hosts_are_served(ask, host):
    assert (await ask({"Host": host}, listen={"allowed_hosts": ["*.Corp.example"]})).status == 200


async def test_an_allowed_origin_gets_cors_for_itself(ask, model):
    origin, listen = (
        {"Origin": "https://chat.example"},
        {"allowed_origins": ["https://Chat.example/"], "api_keys": ["k"]},
    )
    preflight = await ask(origin | {"Access-Control-Request-Method": "POST"}, method="OPTIONS", listen=listen)
    served = await ask(origin | {"x-api-key": "k", "Sec-Fetch-Site": "cross-site"}, listen=listen)
    assert (preflight.status, served.status, len(model.requests)) == (204, 200, 1)
    assert served.headers["Access-Control-Allow-Origin"] == "https://chat.example"


@pytest.mark.parametrize("path", ["/v1/messages", "/api/chat"])
async def test_a_form_cannot_spend_the_stored_key(ask, model, path):
    response = await ask({"Content-Type": "text/plain"}, path, "POST", "{}", upstream={"api_key": "stored"})
    assert (response.status, model.requests) == (415, [])


@pytest.mark.parametrize(
    ("headers", "path", "status"),
    [
        ({}, "/v1/models", 401),
        ({"x-api-key": "wrong é"}, "/v1/models", 401),
        ({}, "/metrics", 401),
        ({}, "/search?q=a", 401),
        ({}, "/healthz", 200),
        ({"x-api-key": "door"}, "/v1/models", 200),
        ({"Authorization": "bearer door", "Host": "sidelight:8787"}, "/v1/models", 200),
    ],
)
async def test_the_proxys_keys_guard_it_and_stop_here(ask, model, headers, path, status):
    assert (await ask(headers, path, listen={"api_keys": ["door"]}, upstream={"forward_auth": True})).status == status
    assert not any("door" in str(seen.headers) for seen in model.requests)


@pytest.mark.parametrize(
    ("headers", "upstream", "others", "arrives"),
    [
        ({"x-api-key": "mine"}, {}, 0, {"x-api-key": "mine"}),
        ({"x-api-key": "mine"}, {}, 1, {}),
        ({"x-api-key": "mine"}, {"forward_auth": True}, 1, {"x-api-key": "mine"}),
        ({"x-api-key": "mine"}, {"forward_auth": False}, 0, {}),
        ({"x-api-key": "mine"}, {"api_key": "ours"}, 0, {"authorization": "Bearer ours"}),
        ({"anthropic-version": "1"}, {"api_key": "ours"}, 0, {"authorization": "Bearer ours", "x-api-key": "ours"}),
        (ANTHROPIC_KEY | {"Authorization": "Bearer sk-ant-oat01-abc"}, {}, 0, {}),
        (ANTHROPIC_KEY, {"forward_auth": True}, 0, ANTHROPIC_KEY),
        ({"Cookie": "sidelight_admin_8788=token; theirs=1"}, {}, 0, {"cookie": "theirs=1"}),
    ],
)
async def test_whose_key_reaches_the_model(ask, model, headers, upstream, others, arrives):
    await ask(headers, upstreams=[{"base_url": model.url, **upstream}] + [{"base_url": model.url}] * others)
    seen = model.requests[0].headers
    assert {name: seen[name] for name in ("authorization", "x-api-key", "cookie") if name in seen} == arrives


async def test_a_port_open_to_others_stays_locked_if_its_keys_are_edited_away(sidelight, http):
    service = await sidelight()
    service.runtime.exposed = True
    async with http.get(f"{service.url}/v1/models") as response:
        assert response.status == 401
