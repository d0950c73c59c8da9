"""A session at the keyboard, in a real browser."""

import json
import re
import shutil
from collections import defaultdict
from urllib.parse import urlsplit

import pyarrow.parquet as pq
import pytest

from tests.server.review.session import browser, reviewing

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed"),
]
MARKUP = "<img src=x onerror=alert(1)>"


def spoken(page):
    """The roles in Chromium's accessibility tree, each with its nodes. Every control has a name."""
    roles = defaultdict(list)
    for node in page.context.new_cdp_session(page).send("Accessibility.getFullAXTree")["nodes"]:
        if not node["ignored"]:
            said = {key: node.get(key, {}).get("value") for key in ("name", "description")}
            said |= {it["name"]: it["value"].get("value") for it in node.get("properties", ())}
            assert said["name"] or not said.get("focusable"), node
            roles[node["role"]["value"]].append(said)
    return roles


def test_a_session_by_keyboard_survives_a_killed_server(path, unseen, tmp_path):
    pq.write_table(unseen[:5], pile := tmp_path / "pile.parquet")
    arguments, faults, hosts = (path, pile, "--order", "file"), [], set()
    expect.set_options(timeout=60_000)
    with browser() as context:
        context.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda it: "Security Policy" in it.text and faults.append(it.text))
        page = context.new_page()

        def press(*keys, then):
            for key in keys:
                page.keyboard.press(key)
            expect(page.locator("main:not([aria-busy=true])")).to_contain_text(then)

        with reviewing(*arguments) as (server, link):
            page.goto(link)
            press(then="doc-1-0")
            assert "token" not in page.url
            expect(page.locator("mark.on").first).to_be_visible()
            roles = spoken(page)
            assert all(roles[it] for it in ("main", "navigation", "status", "heading"))
            assert len(roles["mark"]) == page.locator("mark.on").count()
            (text,), (best,) = (
                roles["article"],
                [it for it in roles["checkbox"] if it["checked"] == "true"],
            )
            assert text["focused"] and text["description"] == "Ticked: Topic 00."
            assert re.match(r"Topic 00 .*\d+%", best["name"])
            other = context.new_page()
            other.goto(page.url)
            expect(other.locator(".id")).to_have_text("doc-1-1")

            second = page.locator("#choices input").nth(1).get_attribute("value")
            press("2", "Enter", then="doc-1-2")
            press("0", then="doc-1-3")
            press("u", then="doc-1-2")
            page.keyboard.press("/")
            page.keyboard.type("topic 11")
            expect(page.get_by_role("option", selected=True)).to_contain_text("Topic 11")
            assert spoken(page)["combobox"][0]["focused"]
            press("Enter", then="Topic 11")
            expect(page.locator("#choices input:checked")).to_have_value("c11")
            page.keyboard.press("m")
            page.keyboard.press("/")
            page.keyboard.type(MARKUP)
            press("Enter", then=MARKUP)
            press("c", then="Find a class")
            assert spoken(page)["heading"][0]["focused"]
            press("l", then=MARKUP)  # The ticks were kept meanwhile.
            press("Enter", then="doc-1-3")
            other.close()
            server.kill()
            server.wait()
            page.keyboard.press("0")
            expect(page.get_by_role("alert")).to_contain_text("not saved yet")

        with reviewing(*arguments, port=urlsplit(link).port):
            press(then="2 left")
            expect(page.locator("#trouble")).to_be_hidden()
            press("p", then="95% interval")
            assert spoken(page)["heading"][0]["focused"]
            with page.expect_download() as download:
                page.get_by_role("button", name="JSON Lines").press("Enter")
            rows = map(json.loads, download.value.path().read_text().splitlines())
            labels = {row["id"]: row["labels"] for row in rows if row["id"].startswith("doc-1")}
    assert labels == {"doc-1-0": [second], "doc-1-2": [MARKUP, "c11"], "doc-1-3": ["(none)"]}
    assert not faults and hosts <= {"127.0.0.1", None}
