from tests.support.servers import free_port


async def test_a_test_runs_the_unsaved_form_and_saves_nothing(admin, brave, home):
    admin, vendor = await admin(), await brave("unsaved-key")
    before = admin.on_disk
    admin.form["search"]["providers"] = {
        "wrong": {"type": "brave", "base_url": vendor.url, "api_key": "wrong-key"},
        "brave": {"base_url": vendor.url, "api_key": "unsaved-key"},
    }
    _, report = await admin.test_search()
    wrong, right = report["attempts"]
    assert (wrong["outcome"], right["outcome"], right["results"]) == ("bad_key", "ok", 1)
    assert wrong["detail"] and wrong["ms"] > 0
    assert admin.on_disk == before and not (home / "secrets.json").exists()
    assert (await admin.get("status"))["health"] == {}


async def test_the_context_is_what_a_model_gets(admin, http):
    admin = await admin(search={"template": "{{title}} says {{content}}"})
    _, report = await admin.test_search()
    served = await (await http.get(f"{admin.service.url}/search?q=tides&format=json")).json()
    assert "Tides says The moon" in report["context"] and report["context"] == served["context"]


async def test_one_provider_can_be_tested_alone_even_outside_the_chain(admin, brave, searx):
    spare = {"base_url": (await brave("key")).url, "api_key": "other"}
    admin = await admin(search={"active": "searxng", "providers": {"searxng": {"base_url": searx.url}, "brave": spare}})
    _, report = await admin.test_search(provider="brave")
    assert report["error"] == "unavailable" and searx.requests == []
    assert (await admin.test_search(provider="duckduckgo"))[0] == 400
    assert (await admin.test_search(query=" "))[0] == 400


async def test_a_test_obeys_the_first_upstreams_class(admin, searx):
    admin = await admin(upstream={"environment_class": 1})
    _, report = await admin.test_search()
    assert "class 1" in report["reason"] and searx.requests == []


async def test_an_upstream_is_tested_with_its_unsaved_key(admin, model):
    admin = await admin()
    admin.form["upstreams"][0]["api_key"] = "unsaved-key"
    _, report = await admin.call("POST", "test/upstream", form=admin.form, index=0)
    assert (report["models"], report["error"]) == (["small-model"], None) and "chat" in report["dialects"]
    assert "unsaved-key" in str(model.requests[-1].headers)


async def test_an_upstream_that_is_down_is_explained(admin):
    port = free_port()
    admin = await admin(upstream={"base_url": f"http://127.0.0.1:{port}"})
    _, report = await admin.call("POST", "test/upstream", form=admin.form, index=0)
    assert str(port) in report["error"]
    assert (await admin.call("POST", "test/upstream", form=admin.form, index=1))[0] == 400
