"""What drift finds and says, from Python, the command line and the report."""

import datetime as dt
import json
import math

import numpy as np
import polars as pl
import pytest
from browser_pages import DARK, PHONE, draw_all, faint_texts, off_screen, opened
from playwright.sync_api import expect

from offbeat import OffbeatError
from offbeat.cli import main
from offbeat.drift import charts, compare

ROWS = 4000
HOSTILE = "<script>alert(1)</script>\x1b[31m"


def features(seed, change=ROWS, start="2024-01-01"):
    """Rows five minutes apart, in which every column but `steady` drifts from row `change` on."""
    rng, on = np.random.default_rng(seed), np.arange(ROWS) >= change
    return pl.DataFrame(
        {
            "time": np.datetime64(start, "us") + np.arange(ROWS) * np.timedelta64(5, "m"),
            "steady": rng.normal(size=ROWS),
            "level": rng.normal(50, 5, ROWS) + 10 * on,
            "spread": rng.normal(size=ROWS) * (1 + 2 * on),
            "sentinel": np.where(on & (rng.random(ROWS) < 0.1), -999, rng.normal(20, 3, ROWS)),
            "country": np.where(on & (rng.random(ROWS) < 0.2), "BR", rng.choice(["US", "DE"], ROWS)),
            "gaps": np.where(on & (rng.random(ROWS) < 0.3), np.nan, rng.random(ROWS)),
            "fraud": rng.random(ROWS) < np.where(on, 0.2, 0.01),
        }
    )


BEFORE, AFTER = features(0), features(1, change=2500, start="2024-01-15")
DRIFTING = {"level", "spread", "sentinel", "country", "gaps", "fraud"}


def verdict(before, after, **settings):
    return compare({"x": before}, {"x": after}, **settings).columns.row(0, named=True)


def test_each_kind_of_drift_is_found_ranked_explained_and_dated():
    result = compare(BEFORE, AFTER)
    drifted = result.columns.filter(status="drifted")
    assert set(result.drifted) == DRIFTING
    assert drifted["effect"].is_sorted(descending=True)
    reasons = dict(drifted.select("column", "reason").rows())
    assert reasons["level"].startswith(f"median rose from {BEFORE['level'].median():.3g}")
    assert reasons["spread"].startswith("spread (10th to 90th percentile) rose")
    assert reasons["gaps"].startswith("missing values rose from 0% to ")  # The figure has a test of its own.
    assert drifted.filter(column="country")["new_categories"].item().to_list() == ["BR"]
    assert (drifted["start"] - AFTER["time"][2500]).abs().max() < 60 * dt.timedelta(minutes=5)


def test_pandas_files_and_shuffled_rows_give_the_same_verdicts(tmp_path):
    AFTER.write_csv(tmp_path / "after.csv")
    plain = compare(BEFORE, AFTER).columns.select("column", "status", "start")
    for current in (AFTER.to_pandas().set_index("time"), AFTER.sample(fraction=1, shuffle=True, seed=0), tmp_path):
        assert compare(BEFORE, current).columns.select(plain.columns).equals(plain)


def test_a_trivial_shift_in_a_million_rows_is_no_alarm():
    before, after = np.random.default_rng(0).normal(size=(2, 1_000_000))
    result = verdict(before, after + 0.02)
    assert result["status"] == "slight"
    assert result["q_value"] < 1e-10
    assert result["effect"] == pytest.approx(0.02, abs=0.005)


def test_effects_share_one_scale():
    before, after = np.random.default_rng(0).normal(size=(2, 100_000))
    assert verdict(before, after + 0.5)["effect"] == pytest.approx(0.5, abs=0.02)
    cohens_h = 2 * (math.asin(0.05**0.5) - math.asin(0.01**0.5))
    assert verdict(before > 2.326, after > 1.645)["effect"] == pytest.approx(cohens_h, abs=0.02)


@pytest.mark.parametrize(("unit", "offset"), [(1e-300, 0), (1e300, 0), (1, 1e9), (-3, 0)])
def test_the_unit_does_not_matter(unit, offset):
    before, after = BEFORE["level"].to_numpy(), AFTER["level"].to_numpy()
    plain, scaled = verdict(before, after), verdict(before * unit + offset, after * unit + offset)
    assert (scaled["status"], scaled["start"]) == (plain["status"], plain["start"])
    assert scaled["effect"] == pytest.approx(plain["effect"], abs=0.01)


def test_a_drift_that_was_there_all_along_starts_on_the_first_row():
    rng = np.random.default_rng(0)
    assert {verdict(rng.normal(size=500), rng.normal(0.6, 1, 500))["start"] for _ in range(20)} == {0}


def test_a_passing_episode_does_not_hide_behind_its_own_dependence():
    before, after = np.random.default_rng(0).normal(size=(2, 3000))
    after[1000:1600] = np.nan
    assert (verdict(before, after)["status"], verdict(before, after)["start"]) == ("drifted", 1000)


def test_a_large_shift_is_found_in_a_seasonal_column():
    wave = np.sin(np.arange(4032) * 2 * np.pi / 288) + np.random.default_rng(0).normal(0, 0.2, 4032)
    assert verdict(wave[:2016], wave[2016:])["status"] == "steady"
    assert verdict(wave[:2016], wave[2016:] + 1.5)["status"] == "drifted"


def test_too_little_evidence_is_unclear_and_never_steady():
    assert verdict([1.0, 2.0, 3.0], [3.5, 4.5, 6.0])["status"] == "unclear"
    assert verdict([1.0, 2.0, 3.0], [50.0])["status"] == "skipped"
    assert verdict([1.0, 2.0, 3.0], [1.0, 2.0, 3.0])["status"] == "skipped"


def test_ids_and_clocks_are_skipped_but_can_go_missing():
    def table(first):
        rows = np.arange(first, first + 500)
        scrambled = rows * 7919 % 100_003
        stamps = np.datetime64("2024-01-01", "us") + scrambled * np.timedelta64(1, "m") + np.timedelta64(first, "D")
        columns = {"order_id": scrambled + 400 * first, "token": [f"t{row}x" for row in rows], "total": rows**2}
        return pl.DataFrame({"time": stamps[0] + rows * np.timedelta64(1, "s"), "shipped": stamps, **columns})

    assert compare(table(0), table(500)).columns["status"].unique().to_list() == ["skipped"]
    assert compare(table(0), table(500).with_columns(token=None)).drifted == ["token"]


@pytest.mark.parametrize("names", [["time"], ["year", "month"], ["born", "joined"], ["left_at"]], ids=str)
def test_features_that_look_like_times_lose_no_row_and_no_column(names):
    def table(seed):
        rng = np.random.default_rng(seed)
        days = pl.Series(rng.integers(10_000, size=500)).cast(pl.Date)
        columns = {"time": rng.choice(["Lunch", "Dinner"], 500), "year": rng.integers(2000, 2020, 500)}
        columns |= {"month": rng.integers(1, 13, 500), "born": days, "joined": days.reverse()}
        columns["left_at"] = days.clone().scatter(np.arange(0, 500, 2), None)
        return pl.DataFrame(columns).select(names).with_columns(x=rng.normal(seed, 1, 500))

    result = compare(table(0), table(1))
    assert (set(result.columns["column"]), result.drifted) == ({*names, "x"}, ["x"])
    assert "in 500 rows" in result.summary


def test_a_few_rows_without_a_time_are_left_out_with_a_note():
    holed = AFTER.with_columns(AFTER["time"].clone().scatter([5, 6], None))
    assert "Left out 2 rows without a time." in compare(BEFORE, holed).notes


def test_a_sorted_table_is_not_taken_for_a_slow_signal():
    rng = np.random.default_rng(0)
    assert verdict(np.sort(rng.normal(size=500)), np.sort(rng.normal(0.6, 1, 500)))["status"] == "drifted"
    assert verdict(["a"] * 300 + ["b"] * 200, ["a"] * 100 + ["b"] * 400)["status"] == "drifted"


def test_a_new_category_is_named_even_when_it_is_no_alarm():
    before, after = np.random.default_rng(0).choice(["a", "b"], (2, 1000)).tolist()
    result = verdict(before, [*after, "c"])
    assert (result["status"], result["new_categories"], result["reason"]) == ("steady", ["c"], "new: 'c'")


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ([5.0] * 100, [5.0] * 100, "steady"),
        ([5.0] * 100, [7.0] * 100, "drifted"),
        (np.random.default_rng(0).normal(size=100), [0.0] * 100, "drifted"),
        ([0.0] * 100, np.random.default_rng(0).normal(size=100), "drifted"),
        ([None] * 100, [None] * 100, "skipped"),
        ([None] * 100, [1.5, 2.5] * 50, "drifted"),
        ([1.5, 2.5] * 50, [math.inf] * 100, "drifted"),
        ([1, 2] * 50, [1.0, 2.0] * 50, "steady"),
        ([True, False] * 50, [1, 0] * 50, "steady"),
        (np.random.default_rng(0).normal(size=100), ["error", "timeout"] * 50, "drifted"),
        ([0, 1] * 100, [0, 1] * 60 + ["unknown", 0] * 40, "drifted"),
    ],
)
def test_constants_gaps_and_changes_of_type(before, after, status):
    assert verdict(before, after)["status"] == status


def test_a_column_that_only_one_table_has_is_a_drift():
    result = compare(BEFORE.select("steady", "level"), AFTER.select("steady", "spread"))
    assert result.drifted == ["level", "spread"]


def test_successive_windows_follow_the_calendar_and_share_one_start():
    whole = pl.concat([BEFORE, AFTER])
    result = compare(whole, value=["level", "steady"])
    level = result.windows.filter(column="level")
    assert (result.window, result.drifted) == ("1 day", ["level"])
    assert (level["first"].dt.time() == dt.time(0)).all()
    assert (level["status"] == "drifted").to_list() == (level["last"] >= AFTER["time"][2500]).to_list()
    (start,) = level["start"].drop_nulls().unique()
    assert abs(start - AFTER["time"][2500]) < dt.timedelta(hours=1)
    stepwise = compare(whole, value="level", against="previous", window="1d", reference="2024-01-10")
    assert 1 <= stepwise.windows.filter(status="drifted").height <= 2


def test_a_drift_that_begins_late_in_a_window_is_dated_within_it():
    starts = compare(BEFORE, AFTER, window="2d").columns["start"].drop_nulls()
    assert len(starts) == len(DRIFTING)
    assert (starts - AFTER["time"][2500]).abs().max() < dt.timedelta(hours=6)


def test_a_current_table_can_be_cut_into_rows():
    windows = compare(BEFORE.drop("time"), AFTER.drop("time"), window=500, value="level").windows
    assert windows.filter(status="drifted")["first"].to_list() == [2500, 3000, 3500]


@pytest.mark.parametrize(
    ("tables", "settings", "cause"),
    [
        ((BEFORE, AFTER.clear()), {}, "current table has no rows"),
        (({"a": [1, 2]}, {"b": [1, 2]}), {}, "share no column"),
        ((BEFORE, AFTER), {"value": "absent"}, "no column 'absent'"),
        ((BEFORE, AFTER), {"fdr": 5}, "fdr"),
        ((BEFORE, AFTER), {"min_effect": -1}, "min_effect"),
        ((BEFORE, AFTER), {"reference": 10}, "first is the reference"),
        ((BEFORE,), {"window": "1y"}, "nothing to compare"),
        ((BEFORE,), {"window": 2}, "limit is 1,000"),
        ((BEFORE,), {"window": 0}, "at least 2 rows"),
        ((BEFORE.drop("time"),), {"window": "1d"}, "needs dates"),
    ],
)
def test_bad_input_names_its_cause(tables, settings, cause):
    with pytest.raises(OffbeatError, match=cause):
        compare(*tables, **settings)


@pytest.fixture
def files(tmp_path):
    hostile = pl.col("country").replace("BR", HOSTILE).alias(HOSTILE)
    for name, table in (("before", BEFORE), ("after", AFTER)):
        table.with_columns(hostile).write_parquet(tmp_path / f"{name}.parquet")
    return [str(tmp_path / f"{name}.parquet") for name in ("before", "after")]


def test_the_command_prints_a_table_or_json_and_checks(files, capsys):
    assert main(["drift", *files]) == 0
    out = capsys.readouterr().out
    assert out.startswith("7 of 8 columns drifted")
    assert "\x1b" not in out
    assert main(["drift", *files, "--format", "json", "--check"]) == 1
    assert [json.loads(line)["status"] for line in capsys.readouterr().out.splitlines()] == ["drifted"] * 7 + ["steady"]
    assert main(["drift", files[0], "--check", "--window", "1d"]) == 0
    assert main(["drift", *files, "--report", files[0]]) == 2


def test_the_report_draws_every_column_offline(files, tmp_path):
    assert main(["drift", *files, "--window", "2d", "--report", str(tmp_path / "drift.html")]) == 0
    with opened(tmp_path / "drift.html", **PHONE, **DARK) as page:
        draw_all(page)
        assert (off_screen(page), faint_texts(page)) == ([], [])
        assert page.locator(".panel:has(.barlayer .trace)").count() == 8
        sentinel = page.locator(".panel", has_text="the value -999")
        assert "-999" in sentinel.locator(".x2tick").all_text_contents()
        expect(sentinel.locator(".legend").last).to_contain_text("share of -999")
        expect(page.locator("#windows .heatmaplayer")).to_have_count(1)
        assert "<script>alert(1)</script>" in page.inner_text("#columns")


def test_the_course_of_a_column_is_not_drawn_through_a_hole():
    result = compare(BEFORE, pl.concat([AFTER[:1000], AFTER[1500:]]), value="level")
    _, course = charts.of_column(result.entries()[0].verdict, result._after)
    times = next(trace["x"] for trace in course["data"] if trace["name"] == "median")
    before, _, after = times[times.index(None) - 1 :][:3]
    assert (times.count(None), before <= str(AFTER["time"][999]), after >= str(AFTER["time"][1500])) == (1, True, True)


def test_names_match_in_any_letter_case():
    assert compare(BEFORE.rename(str.upper), AFTER).drifted == [name.upper() for name in compare(BEFORE, AFTER).drifted]


@pytest.mark.parametrize("window", [None, "2d"])
def test_the_figures_describe_the_rows_since_the_start(window):
    result = compare(BEFORE, AFTER, window=window).columns
    assert result["end"].null_count() == result.height
    level, gaps = (result.filter(column=name).row(0, named=True) for name in ("level", "gaps"))
    assert level["reason"].endswith(f"to {AFTER.filter(pl.col('time') >= level['start'])['level'].median():.3g}")
    missing = AFTER.filter(pl.col("time") >= gaps["start"])["gaps"].is_nan().mean()
    assert gaps["reason"].endswith(f"to {missing:.0%} of the rows")
    assert level["effect"] > 1.5


@pytest.mark.parametrize("window", [None, "2d"])
def test_a_drift_that_has_ended_says_so_and_describes_its_own_rows(window):
    passing = pl.concat([features(1, change=1500, start="2024-01-15")[:2500], features(2, start="2024-01-15")[2500:]])
    result = compare(BEFORE, passing, window=window)
    drifted = result.columns.filter(status="drifted")
    assert set(result.drifted) == DRIFTING
    assert (drifted["end"] - passing["time"][2499]).abs().max() < dt.timedelta(hours=6)
    assert drifted["reason"].str.ends_with("it has ended").all()
    assert float(drifted.filter(column="level")["reason"].item().split()[5].rstrip(";")) == pytest.approx(60, abs=1)
    assert result.summary.endswith("In 6 of them the drift has ended.")


def test_a_drift_that_shrinks_or_returns_has_not_ended():
    before, after = np.random.default_rng(0).normal(size=(2, 4000))
    assert verdict(before, after + np.repeat([0, 5, 1, 1], 1000))["end"] is None
    result = compare({"x": before}, {"x": after + np.repeat([0, 5, 0, 0, 0, 0, 1, 1], 500)}, window=500)
    assert result.columns["reason"].item().endswith("it ended, but drifted again in 2 later windows")
    assert "ended" not in result.summary


@pytest.mark.parametrize(("code", "share"), [(-999, 0.02), (-999, 0.7), (0, 0.3), (65535, 0.1)])
def test_a_sentinel_is_named_and_the_other_values_are_judged_without_it(code, share):
    before, after = np.random.default_rng(0).normal(20, 3, size=(2, 5000))
    is_code = np.random.default_rng(1).permutation(5000) < share * 5000
    named = f"the value {code} rose from 0% to {share:.0%} of the rows"
    assert verdict(before, np.where(is_code, code, after))["reason"] == named
    assert verdict(before, np.where(is_code, code, after + 5))["reason"].startswith(f"{named}; without it, median rose")
