import base64
import datetime as dt
import re
import shlex
from html import escape
from itertools import product
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from browser_pages import DARK, PHONE, chromium, draw_all, faint_texts, off_screen, opened_in
from playwright.sync_api import expect
from shown_results import HOSTILE_NAMES, beyond_ten, minutes, noise

import offbeat
from offbeat import demo
from offbeat.report import document, palette
from offbeat.report.text import visible

PLOT = "document.querySelector('.js-plotly-plot')"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def report_of(browser, tmp_path):
    def open_report(data, settings=(), **options):
        offbeat.detect(data, method=beyond_ten, **options).report(tmp_path / "report.html")
        return opened_in(browser, tmp_path / "report.html", **dict(settings))

    return open_report


def trace(page, name):
    page.wait_for_selector(".main-svg")
    return page.evaluate(f"name => {PLOT}.data.find(trace => trace.name === name)", name)


def marker_place(page, number):
    marker = page.locator(".scatterlayer .point").nth(number)
    marker.scroll_into_view_if_needed()
    box = marker.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_an_event_or_its_marker_zooms_to_it_beside_a_huge_spike_and_the_button_zooms_out(report_of):
    data = pl.DataFrame({"time": minutes(3000), "load": noise(3000, {500: 15, 1990: 9000, 2000: 20})})
    with report_of(data) as page:
        expect(page.locator(".event")).to_contain_text(["reached 15", "reached 9000", "reached 20"])
        assert trace(page, "point")["x"] == ["2025-01-02 09:10:00", "2025-01-02 09:20:00", "2025-01-01 08:20:00"]
        for _ in range(2):
            page.locator(".event").last.click()
            page.wait_for_function(f"() => {PLOT}.layout.yaxis.range[1] < 60")
            assert page.evaluate(f"{PLOT}.layout.xaxis.range") == ["2025-01-02 06:50:00", "2025-01-02 11:50:00"]
        page.get_by_text("Show all").click()
        page.wait_for_function(f"() => {PLOT}.layout.yaxis.range[1] > 9000")
        page.mouse.click(*marker_place(page, 2))
        page.wait_for_function(f"() => {PLOT}.layout.xaxis.range[0] == '2025-01-01 05:50:00'")
        page.get_by_label("Next event").click()
        expect(page.locator("output")).to_contain_text("reached 9000")
        page.wait_for_function(f"() => {PLOT}.layout.yaxis.range[1] > 9000")


def test_on_a_phone_all_is_on_screen_a_swipe_scrolls_and_a_tap_zooms(browser, tmp_path):
    offbeat.detect(demo.requests()).report(tmp_path / "report.html")
    with opened_in(browser, tmp_path / "report.html", **PHONE) as page:
        draw_all(page)
        assert (off_screen(page), faint_texts(page)) == ([], [])
        for curve in page.evaluate(f"{PLOT}.data.flatMap((trace, place) => trace.meta == 'events' ? [place] : [])"):
            page.evaluate(f"curveNumber => Plotly.Fx.hover({PLOT}, [{{curveNumber, pointNumber: 0}}])", curve)
            expect(page.locator(".hoverlayer")).to_contain_text(page.evaluate(f"{PLOT}.data[{curve}].name"))
            assert off_screen(page) == []

        touch = page.context.new_cdp_session(page)
        for phase, y in [("touchStart", 500), *(("touchMove", y) for y in range(480, 300, -30)), ("touchEnd", None)]:
            touch.send("Input.dispatchTouchEvent", {"type": phase, "touchPoints": [{"x": 200, "y": y}] if y else []})
        page.wait_for_function("() => scrollY > 100")
        assert page.evaluate(f"{PLOT}.layout.xaxis.autorange")

        page.reload()
        page.evaluate("scrollTo(0, 0)")
        draw_all(page)
        page.touchscreen.tap(*marker_place(page, 0))
        expect(page.locator("output")).to_contain_text("spiked to")
        page.wait_for_function(f"() => {PLOT}.layout.xaxis.range[0] > '2025-03-09'")
        page.locator(".event.gap").tap()
        page.wait_for_function(f"() => {PLOT}.layout.xaxis.range[0] > '2025-03-23'")
        page.wait_for_function(f"() => {PLOT}.layout.yaxis.range[1] > 900 && {PLOT}.layout.yaxis.range[1] < 1400")

        page.emulate_media(color_scheme="dark")
        page.wait_for_function(f"dark => {PLOT}._fullLayout.paper_bgcolor == dark", arg=palette.DARK[palette.CARD])
        assert faint_texts(page) == []


def test_times_are_in_the_zone_of_the_input_not_of_the_browser(report_of):
    times = minutes(600, dt.datetime(2025, 3, 29, 20)).dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Paris")
    data = pl.DataFrame({"time": times, "load": noise(600, {330: 20})})
    with report_of(data, {"timezone_id": "America/Los_Angeles"}) as page:
        expect(page.locator(".event")).to_contain_text("2025-03-30 03:30")
        assert None not in trace(page, "value")["y"], "the clock change is no break"
        page.locator(".scatterlayer .point").first.hover(force=True)
        expect(page.locator(".hoverlayer")).to_contain_text("Mar 30, 2025, 03:30")
        expect(page.locator(".xtitle")).to_have_text("Europe/Paris")


def test_names_stay_text_on_the_page(report_of):
    table = pl.DataFrame({"time": minutes(300)} | {name: noise(300, {100: 20}) for name in HOSTILE_NAMES})
    with report_of(table) as page:
        page.wait_for_selector(".main-svg")
        shown = sorted(map(visible, HOSTILE_NAMES))
        assert sorted(page.locator(".series .name").all_text_contents()) == shown
        assert sorted(page.locator(".incident a").all_text_contents()) == shown
        assert page.locator("main img, main b:text-is('bold')").count() == 0


def test_names_stay_text_in_the_titles_and_hover_labels_of_charts(report_of):
    names = [*HOSTILE_NAMES[1:3], *HOSTILE_NAMES[-2:]]
    table = pl.DataFrame(
        {"time": minutes(300)} | {name: noise(300, {100 + 30 * n: 20}) for n, name in enumerate(names)}
    )
    with report_of(table, joint=True) as page:
        page.wait_for_selector(".annotation-text")
        assert page.locator(".annotation-text").all_text_contents()[:-1] == list(map(visible, names))
        markers = page.evaluate(f"{PLOT}.data.flatMap((trace, place) => trace.meta == 'events' ? [place] : [])")
        for number, name in enumerate(names):
            points = [{"curveNumber": markers[number], "pointNumber": 0}]
            page.evaluate(f"points => Plotly.Fx.hover({PLOT}, points)", points)
            expect(page.locator(".hoverlayer")).to_contain_text(f"point: {visible(name)[:12]}")
        assert page.locator(".figure a, .figure img").count() == 0


def test_every_joint_event_has_its_channels_drawn(report_of):
    columns = {f"sensor {n}": noise(600, {50 * n + 20: 40 - n}, seed=n) for n in range(9)}
    with report_of(pl.DataFrame({"time": minutes(600)} | columns), joint=True) as page:
        expect(page.locator(".annotation-text")).to_contain_text([f"sensor {n}" for n in range(6)])
        page.locator(".event").last.click()
        expect(page.locator(".close-up .annotation-text")).to_have_text("sensor 8")


def test_a_quiet_report_names_its_method_and_its_near_misses_zoom(browser, tmp_path):
    result = offbeat.detect(noise(1000, {700: 6}), method="robust-z", period="none", budget="1/1000000 points")
    assert result.events.is_empty()
    result.report(tmp_path / "report.html")
    with opened_in(browser, tmp_path / "report.html") as page:
        expect(page.locator("#method")).to_contain_text("the method robust-z")
        expect(page.locator(".miss").first).to_contain_text("was 6 where")
        draw_all(page)
        page.mouse.click(*marker_place(page, 0))
        page.wait_for_function(f"() => {PLOT}.layout.xaxis.range[0] == 550")
        _, budget = shlex.split(page.locator(".miss code").first.inner_text())
    assert 700 in offbeat.detect(noise(1000, {700: 6}), method="robust-z", period="none", budget=budget).events["start"]


def test_a_million_rows_make_a_small_page_with_full_detail_at_events_and_a_break_at_the_gap(report_of, tmp_path):
    values = noise(1_000_000, {765_432: 25})
    values[200_000:220_000] = np.nan
    with report_of(values) as page:
        line = trace(page, "value")
    assert (tmp_path / "report.html").stat().st_size < 6.5e6
    assert set(range(765_300, 765_560)) <= set(line["x"])
    assert line["x"][line["x"].index(199_999) :][:3] == [199_999, None, 220_000]


def hosts(count, eventful):
    """The first are in one incident, the weakest first. The last has no values."""
    loads = [noise(200, {90: 11 + n} if n < eventful else {}, n) for n in range(count - 1)] + [np.full(200, np.nan)]
    return pl.concat(
        pl.DataFrame({"host": f"web-{n}", "time": minutes(200), "load": load}) for n, load in enumerate(loads)
    )


def test_a_fleet_can_be_searched_charts_every_eventful_series_and_overlays_an_incident(report_of):
    with report_of(hosts(80, eventful=60), PHONE | DARK, by="host") as page:
        expect(page.locator(".lead")).to_contain_text("60 events in 60 of 80 series")
        assert page.locator(".series .name").all_text_contents()[:60] == [f"web-{n}" for n in range(59, -1, -1)]
        assert page.locator("#rest").count() == 0
        expect(page.locator(".incident summary")).to_contain_text("web-59 moved first, in the same row as 59 others")
        page.locator(".incident summary").click()
        draw_all(page)
        assert (off_screen(page), faint_texts(page)) == ([], [])
        members = {f"web-{n}" for n in range(60)}
        assert set(page.evaluate(f"{PLOT}.data.flatMap(trace => trace.text ?? [])")) == members
        assert set(page.locator(".incident a").all_text_contents()) == members

        page.locator(".incident a").last.click()
        expect(page.locator("#series-60 .main-svg").first).to_be_in_viewport()
        for text, told in {
            "WEB-70": "no eventsJudged on 200 rows",
            "79": "failedNot judged. The series has no",
        }.items():
            page.fill("#search", text)
            expect(page.locator(".listed")).to_contain_text([told])
            expect(page.locator("#found")).to_have_text("1 of 80 series")


def test_a_fleet_past_the_size_of_a_page_says_how_to_draw_the_rest(tmp_path, monkeypatch):
    result = offbeat.detect(hosts(30, eventful=28), by="host", method=beyond_ten)
    monkeypatch.setattr(document, "MOST_BYTES", 200_000)
    drawn, skip, pages = [], 0, 0
    while skip is not None:
        document.write(tmp_path / "report.html", result, skip=skip, command="offbeat detect hosts.csv")
        body = re.search("<main>(.*)</main>", (tmp_path / "report.html").read_text(encoding="utf-8"), re.DOTALL)[1]
        counted = re.findall('<details.*?</details>|data-packed=".*?"', body, re.DOTALL)
        assert sum(map(len, counted)) <= document.MOST_BYTES
        drawn += re.findall(r'class="series".*?class="name">(.*?)<', body, re.DOTALL)
        rest = re.search(r"offbeat detect hosts.csv --report more.html --report-skip (\d+)", body)
        skip, pages = rest and int(rest[1]), pages + 1
    assert pages > 1
    assert drawn[:28] == [f"web-{n}" for n in range(27, -1, -1)]


def test_a_notebook_shows_the_chart_and_the_events_without_a_script(browser, tmp_path):
    table = pl.DataFrame({"time": minutes(300)} | {name: noise(300, {100: 20}) for name in HOSTILE_NAMES})
    html = offbeat.detect(table, method=beyond_ten)._repr_html_()
    assert len(html) < 200_000
    (tmp_path / "cell.html").write_text(f'<meta charset="utf-8">{html}', encoding="utf-8")
    with opened_in(browser, tmp_path / "cell.html") as page:
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [900]
        assert page.locator("script").count() == 0
        assert sorted(page.locator("td:nth-child(2)").all_text_contents()) == sorted(map(visible, HOSTILE_NAMES))
        picture = ElementTree.fromstring(base64.b64decode(page.get_attribute("img", "src").partition(",")[2]))
    assert len(picture.findall(f"{{*}}circle[@fill='{palette.ALERT}']")) == 4
    assert HOSTILE_NAMES[0] in [text.text for text in picture.findall("{*}text")]


def test_a_forecast_shows_its_limit_and_zooms_to_when_it_is_due(browser, tmp_path):
    disk = pl.DataFrame({"time": minutes(3000), "disk": np.linspace(20, 80, 3000) + noise(3000) / 10})
    result = offbeat.detect(disk, limit=95, horizon="1d", budget="1/100years")
    result.report(tmp_path / "report.html")
    due = str(result.events.filter(kind="forecast")["due"].item())
    with opened_in(browser, tmp_path / "report.html") as page:
        assert trace(page, "limit 95")["y"] == [95, 95]
        assert (trace(page, "due")["x"][1], trace(page, "due")["y"][1]) == (due, 95)
        page.locator(".event.forecast").click()
        page.wait_for_function(f"due => {PLOT}.layout.xaxis.range[1] == due", arg=due)
        page.wait_for_function(f"() => {PLOT}.layout.yaxis.range[0] > 20 && {PLOT}.layout.yaxis.range[1] > 95")


def test_an_event_of_a_total_lists_its_segments_as_text(tmp_path):
    parts = [
        pl.DataFrame(
            {"time": minutes(600), "country": country, "device": device, "orders": 100 + noise(600, seed=seed)}
        )
        for seed, (country, device) in enumerate(product([HOSTILE_NAMES[0], "US", "FR"], ["ios", "web"]))
    ]
    parts[0] = parts[0].with_columns(orders=100 + noise(600, dict.fromkeys(range(400, 410), -90)))
    offbeat.detect(pl.concat(parts), by=["country", "device"], total=True).report(tmp_path / "report.html")
    page = " ".join((tmp_path / "report.html").read_text(encoding="utf-8").split())
    segment = re.escape(f"country={escape(HOSTILE_NAMES[0])}, device=ios")
    share, expected = re.search(rf"<b>(\d+)%</b> {segment}: 10 instead of ([\d.]+)", page).groups()
    assert (int(share), float(expected)) == pytest.approx((100, 100), abs=5)
