"""Series that end before the rest of their fleet."""

import datetime as dt
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from detection_inputs import Plain, noise, table, times

from offbeat import detect, io
from offbeat.cli import main


def fleet(*whens):
    return pl.concat(table(noise(len(when)), when).with_columns(host=pl.lit(f"h{n}")) for n, when in enumerate(whens))


def gaps(data, **options):
    events = detect(data, method=Plain(), **options).events
    assert events["open"].all()
    return events.select("series", "start", "end").rows()


def test_a_series_that_ends_early_has_the_gap_that_empty_rows_would_give():
    when = times(600)
    result = detect(fleet(when, when[:400], when[:595]), method=Plain())
    padded = detect(table(np.r_[noise(400), np.full(200, np.nan)]), method=Plain())
    assert result.events.drop("id", "series").equals(padded.events.drop("id", "series"))
    assert result.ranking.select("series", "kind", "open").rows() == [("h1", "gap", True)]
    assert result.points.height == 1595


def test_silence_changes_no_verdict():
    frame = fleet(times(600), times(400))
    together, alone = (detect(rows, by="host", budget="1/day") for rows in (frame, frame.filter(host="h1")))
    assert together.points_of("h1").equals(alone.points)


def test_most_of_a_fleet_may_fall_silent():
    assert len(gaps(fleet(*[times(300)] * 3, *[times(200)] * 7))) == 7


def test_a_series_that_was_brief_is_still_silent():
    assert len(gaps(fleet(times(12_000), times(100)))) == 1


def test_a_wrong_clock_does_not_silence_the_others():
    stray = np.r_[times(300), np.datetime64("2099-01-01")]
    assert gaps(fleet(times(300), stray)) == []
    assert gaps(fleet(times(300), times(300, start="2031-01-01"))) == []


def test_series_of_unrelated_lengths_or_without_times_are_not_silent():
    assert gaps(fleet(*(times(100 * count) for count in range(1, 13)))) == []
    assert gaps(fleet(times(300), times(100)).drop("time")) == []


def test_a_slow_series_is_judged_by_its_own_step():
    assert gaps(fleet(times(12 * 288), times(8, minutes=1440))) == []


def test_an_office_is_not_silent_at_the_weekend():
    when = times(21 * 288)
    stamps = pd.DatetimeIndex(when)
    office = when[(stamps.day_of_week < 5) & (stamps.hour >= 9) & (stamps.hour < 17)]
    assert gaps(fleet(when, office)) == []
    assert len(gaps(fleet(when, office[:-200]))) == 1


@pytest.mark.parametrize("frequency", ["MS", "ME", "B", "YS"])
def test_the_gap_follows_the_calendar(frequency):
    when = pd.date_range("1950-01-02", periods=62, freq=frequency, unit="us").to_numpy()
    assert gaps(fleet(when, when[:41])) == [("h1", when[41].item(), when[-1].item())]


@pytest.mark.parametrize("options", [{"absent": "zero"}, {"ignore": "2024-01-08 08:00..2024-02-01"}])
def test_options_excuse_it(options):
    assert gaps(fleet(times(300), times(100)), **options) == []


def test_until_says_when_rows_are_due(tmp_path, capsys):
    assert gaps(fleet(times(300), times(100)), until="2024-01-08") == []
    due = dt.datetime(2024, 1, 9)
    assert gaps(table(noise(100)), until=due) == [("value", times(101)[-1].item(), due)]
    table(noise(100)).write_csv(tmp_path / "a.csv")
    assert main(["detect", str(tmp_path / "a.csv"), "--until", "2024-01-09"]) == 0
    printed = capsys.readouterr().out
    assert "no data for the last 15.8 hours" in printed
    assert "░" * 40 in printed


@pytest.mark.parametrize("parts", [["host"], ["day"], []])
def test_files_in_batches_give_the_gaps_of_one_table(tmp_path, monkeypatch, parts):
    monkeypatch.setattr(io, "read_batches", partial(io.read_batches, size=1000))
    frame = fleet(times(300), *[times(800)] * 5, times(700)).with_columns(day=pl.col("time").dt.day())
    for number, part in enumerate(frame.partition_by(parts) if parts else [frame]):
        part.drop("day").write_parquet(tmp_path / f"metrics-{number}.parquet")
    assert gaps(tmp_path) == gaps(frame.drop("day"))
    assert [name for name, _, _ in gaps(tmp_path)] == ["h0", "h6"]


@pytest.mark.parametrize(
    ("whens", "silent"),
    [
        ([times(300), times(300), times(200)], ["c"]),
        ([times(300), times(200)], []),
        ([times(300), times(400), times(200)], []),
        ([times(300), times(300), times(200, start="2014-01-01")], []),
    ],
)
def test_separate_files_are_a_fleet_only_if_most_end_together(tmp_path, whens, silent):
    for name, when in zip("abc", whens, strict=False):
        table(noise(len(when)), when).write_csv(tmp_path / f"{name}.csv")
    assert [name for name, _, _ in gaps(tmp_path)] == silent
