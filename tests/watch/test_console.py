"""The console in a real browser, and who is let in."""

import http.client
from datetime import datetime
from urllib.parse import urlencode

import numpy as np
import pytest
from browser_pages import PHONE, chromium, draw_all, faint_texts, off_screen, opened_in
from playwright.sync_api import expect
from watch_support import START, STEP, Running, engine_on, log_of, stream, until_now, wait_until

from offbeat._core.durations import DAY, MINUTE

ODD = "<Script>alert(1)</script> Ée &"
ROWS, PODS = 700, 50
OPTIONS = {"min_change": 10, "on_change": "hold"}


def fleet():
    """The database rises, and then the pods. One of them fails outright. The odd one has had a hole and a spike."""
    values = np.random.default_rng(0).normal(100, [1, 1, *[0.1] * (PODS - 1), 3], (ROWS, PODS + 2))
    values[-41:, 0] += 90
    values[-40:, 2:] += 20
    values[-40:, -1], values[300, 1], values[400:440, 1] = 0, 300, np.nan
    names = ["db", ODD, *(f"web-{pod}" for pod in range(PODS))]
    lines = (
        f"{START + row * STEP},{name},{value:.2f}\n".encode()
        for row in range(ROWS)
        for name, value in zip(names, values[row], strict=True)
        if not np.isnan(value)
    )
    return until_now([b"time,host,cpu\n", *lines])


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def watch(tmp_path_factory):
    with Running(tmp_path_factory.mktemp("watch"), options=OPTIONS) as watch:
        watch.write(fleet())
        wait_until(watch.alerts, "the alert")
        yield watch


def asked(watch, method, path, form=None, **headers):
    connection = http.client.HTTPConnection(watch.url.removeprefix("http://"))
    connection.request(
        method, path, form and urlencode(form), {name.replace("_", "-"): text for name, text in headers.items()}
    )
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def test_the_overview_leads_to_the_incident_whose_worst_series_is_first(browser, watch):
    with opened_in(browser, watch.url) as page:
        expect(page.locator("h1")).to_have_text("1 incident")
        expect(page.locator("#health")).to_contain_text("live")
        page.locator("#incidents").get_by_role("link", name=f"db and {PODS} more").click()
        expect(page.locator("h1")).to_have_text(f"Incident 1: {PODS + 1} series")
        expect(page.locator("#first .js-plotly-plot")).to_be_visible()
        expect(page.locator("#events td.name").first).to_have_text(f"web-{PODS - 1}")
    assert f"Incident 1: {PODS + 1} series" in watch.get("/incidents/1")


def test_search_ignores_case_and_survives_a_refresh_and_names_stay_text(browser, watch):
    with opened_in(browser, watch.url) as page:
        page.get_by_role("searchbox").fill("SCRIPT> éE")
        page.keyboard.press("Enter")
        expect(page.locator("#series tr td.long")).to_have_text([ODD])
        expect(page.locator("#closed article")).to_have_count(2)
        page.get_by_role("searchbox").fill("half typed")
        page.evaluate("refresh()")
        expect(page.get_by_role("searchbox")).to_have_value("half typed")
        expect(page.get_by_role("searchbox")).to_be_focused()
        page.locator("#series").get_by_role("link", name=ODD).click()
        expect(page.locator("h1")).to_have_text(ODD)
        page.wait_for_load_state()
        for _ in range(2):
            draw_all(page)
            traces = {trace["name"]: trace for trace in page.evaluate("document.querySelector('.js-plotly-plot').data")}
            page.evaluate("refresh()")
    assert {"value", "expected range", "point", "gap"} <= set(traces)
    times = [datetime.fromisoformat(time) for time in traces["value"]["x"] if time]
    assert (times[-1] - times[0]) / STEP > ROWS - 13
    assert (traces["value"]["y"].count(None), max(filter(None, traces["value"]["y"]))) == (1, 300)


def test_each_page_can_be_read_on_a_phone(browser, watch):
    with opened_in(browser, watch.url, **PHONE) as page:
        for address in ("", "incidents/1", f"series?{urlencode({'name': ODD})}", "series", "log", "feedback"):
            page.goto(f"{watch.url}/{address}")
            draw_all(page)
            assert (address, off_screen(page), faint_texts(page)) == (address, [], [])


def test_each_action_can_be_taken_and_undone_by_keyboard(browser, watch):
    def press(name):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.innerText").startswith(name):
                page.evaluate("refresh()")  # It must not cost the focus.
                with page.expect_navigation():
                    return page.keyboard.press("Enter")
        pytest.fail(f"{name} cannot be reached.")

    def open_events():
        return sum(event["open"] and event["series"] == "db" for event in log_of(watch.state))

    with opened_in(browser, f"{watch.url}/series?name=db") as page:
        for action, said in (
            ("Dismiss", "Dismissed db#"),
            ("Accept", "db has a new normal"),
            ("Ignore", "for 1 series"),
        ):
            press(action)
            expect(page.locator("#said")).to_contain_text(said)
            expect(page.locator("#feedback")).to_contain_text(action.lower())
            assert open_events() == 0
            press("Undo")
            assert open_events() == 1


def test_a_page_says_so_when_the_watch_is_gone(browser, tmp_path):
    page = browser.new_page()
    with Running(tmp_path, options={}) as watch:
        page.goto(watch.url)
    page.evaluate("refresh()")
    expect(page.locator("#unreachable")).to_be_visible()
    page.close()


def test_other_sites_can_neither_read_nor_act(watch):
    form = {"target": "1h"}
    for path in ("/", "/metrics"):
        assert asked(watch, "GET", path, Host="rebound.example")[0] == 403
    for headers in ({"Origin": "http://elsewhere.example"}, {"Origin": "null"}, {"Sec_Fetch_Site": "cross-site"}):
        assert asked(watch, "POST", "/ignore", form, **headers)[0] == 403
    assert "need a token" in asked(watch, "POST", "/ignore", form, X_Forwarded_For="192.0.2.1")[1]
    assert asked(watch, "GET", "/ignore?target=1h")[0] == asked(watch, "POST", "/", form)[0] == 405
    assert "None is in force" in watch.get("/feedback")
    for path in ("/events/999999", "/incidents/9", "/series?name=nothing", "/events/" + "9" * 30, "/nowhere"):
        assert asked(watch, "GET", path)[0] == 404


@pytest.mark.parametrize("has_token", [False, True])
def test_beyond_loopback_an_action_needs_the_token(browser, tmp_path, monkeypatch, has_token):
    monkeypatch.setattr("offbeat.watch.server.is_local", lambda _: False)
    (tmp_path / "token").write_text("open sesame\n")
    config = '[console]\nhosts = ["offbeat"]\n' + 'token_file = "token"' * has_token
    with Running(tmp_path, config, OPTIONS) as watch:
        watch.write(until_now(stream(rows=30)))
        assert asked(watch, "GET", "/", Host="offbeat:9753")[0] == asked(watch, "GET", "/metrics", Host="any")[0] == 200
        for token in ({}, {"token": "guess"}):
            assert asked(watch, "POST", "/ignore", {"target": "1h", **token})[0] == 403
        if has_token:
            page = browser.new_page()
            page.goto(f"{watch.url}/feedback")
            page.get_by_role("button", name="Ignore").click()
            page.get_by_label("Token").fill("open sesame")
            page.keyboard.press("Enter")
            page.get_by_role("button", name="Undo").click()
            expect(page.locator("#said")).to_contain_text("Undid feedback 1")
            assert "sesame" not in page.content()
            page.close()


def test_two_weeks_are_kept_with_their_extremes_and_holes(tmp_path):
    values = np.random.default_rng(0).normal(50, 1, 16 * 1440).round(2)
    values[[5000, 22_000, 23_000]] = 99, 5, 77
    lines = [f"{1_700_000_000 + 60 * row},{value}\n" for row, value in enumerate(values) if not 9000 <= row < 9300]
    with engine_on(tmp_path) as (engine, source):
        source.take("".join(["time,cpu\n", *lines]).encode())
        rows = engine.groups["-"].shard_of("cpu").recent.rows("cpu", MINUTE, dated=True)
    kept = rows[~np.isnan(rows["value"])]
    places = (kept["tick"] - 1_700_000_000 * 10**6) // MINUTE
    assert np.array_equal(kept["value"], values[places].astype(np.float32))
    assert {5000, 22_000, 23_000} <= set(places)
    assert 13.9 * DAY < rows["tick"][-1] - rows["tick"][0] <= 14 * DAY
    assert (np.diff(rows["tick"]) > 0).all()
    assert len(rows) - len(kept) == 1
